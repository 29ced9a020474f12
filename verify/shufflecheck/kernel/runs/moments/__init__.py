"""Exact expectations where the method and the gradients are affine.

The state u of the method, with a 1 appended, then moves by u ↦ Mu, where the matrix M depends on the batch. The second
moment E[uuᵀ] obeys a linear recurrence, and gives the expectation of whatever is quadratic along the run. No path is
listed, and steps that repeat are taken by squaring. The same code runs on balls, which enclose the true values, and on
float64, which only a search may trust."""
