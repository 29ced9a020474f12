"""Suites: many claims on many problems, and the report that they make."""
