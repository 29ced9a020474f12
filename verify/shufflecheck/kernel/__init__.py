"""The trusted kernel: all that the verdicts `proved` and `refuted` rest on, beside the language."""
