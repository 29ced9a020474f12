"""Proofs at given parameters, in which the method's steps are written out on unknown vectors.

docs/why-a-verdict-is-right.md has the whole argument."""
