"""Running independent cells of work: on all cores or a cluster, and keeping what is finished."""

from shufflecheck.execution.cells import Cell, Crash, Runner

__all__ = ["Cell", "Crash", "Runner"]
