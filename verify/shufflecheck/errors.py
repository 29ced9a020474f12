"""The two errors that the Python API raises. `shufflecheck_problems.errors` defines them."""

from shufflecheck_problems.errors import InputError, InvalidEvidence

__all__ = ["InputError", "InvalidEvidence"]
