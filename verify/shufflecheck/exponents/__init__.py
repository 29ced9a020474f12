"""Measuring the exponents of a claim in T and n on exact runs, beside those derived from its bound."""
