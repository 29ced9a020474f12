"""Inequalities between inner products of unknown vectors, and the test that one holds for all of them."""
