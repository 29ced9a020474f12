"""Worst cases over a whole function class, from above: semidefinite programs with exact certificates."""
