"""The states of some runs at the times that an expression looks at, in bounded memory.

The times are cut into pages. A page is made when it is first asked for, and only the latest few are kept. A run is a
function of its seed, so a page that is wanted again is made again."""

import numpy as np

from shufflecheck.engines.machine import NEW, Machine, States
from shufflecheck.engines.machines import check_stop
from shufflecheck.engines.permutations import Draws
from shufflecheck_problems.rational import Array

PAGE = 2**18
"""Floats."""
_PAGES_KEPT = 8
_SMALL_STATE = 2**12
"""A copy of so few floats is kept at the start of every page."""


class Recording:
    def __init__(self, machine: Machine, draws: Draws, runs: range, times: Array, columns: int) -> None:
        self._machine, self._draws, self._runs, self._times = machine, draws, runs, times
        firsts = np.arange(0, len(times), max(2, PAGE // (len(runs) * max(columns, 1))))
        if len(firsts) > 1:
            # The two times of one step lie on one page.
            firsts[1:] -= times[firsts[1:]] // 2 == times[firsts[1:] - 1] // 2
        self._firsts = [*firsts.tolist(), len(times)]
        self._pages: dict[int, Array] = {}
        self._starts: dict[int, States] = {}
        """The states at the start of some pages."""
        self.reach = 0.0

    def at(self, times: Array, columns: slice) -> Array:
        """(times, runs, columns), for a flat array of times."""
        places = self._times.searchsorted(times)
        if len(self._firsts) == 2:
            return self._taken(0, places, columns)
        pages = np.searchsorted(self._firsts, places, side="right") - 1
        if pages.min() == pages.max():
            return self._taken(int(pages[0]), places, columns)
        result = np.empty((len(times), len(self._runs), columns.stop - columns.start))
        for page in np.unique(pages).tolist():
            result[pages == page] = self._taken(page, places[pages == page], columns)
        return result

    def _taken(self, page: int, places: Array, columns: slice) -> Array:
        rows = places - self._firsts[page]
        if rows[-1] - rows[0] == len(rows) - 1 and (len(rows) < 3 or (rows[1:] > rows[:-1]).all()):
            return self._page(page)[:, rows[0] : rows[-1] + 1, columns].swapaxes(0, 1)
        return self._page(page)[:, rows, columns].swapaxes(0, 1)

    def _page(self, page: int) -> Array:
        if page not in self._pages:
            for missing in range(max((start for start in self._starts if start <= page), default=0), page + 1):
                self._make(missing)
        self._pages[page] = self._pages.pop(page)
        return self._pages[page]

    def _make(self, page: int) -> None:
        check_stop()
        if page == 0:
            states, done = self._machine.start(self._runs), NEW
        else:
            states, done = self._starts.pop(page), int(self._times[self._firsts[page] - 1]) // 2
            if states.size <= _SMALL_STATE:
                self._starts[page] = states.copy()
        times = self._times[self._firsts[page] : self._firsts[page + 1]]
        self._pages.pop(page, None)
        self._pages[page] = self._machine.record(states, self._runs, done, times, self._draws)
        self._starts[page + 1] = states
        self.reach = float(np.maximum(self.reach, self._machine.reach(states)))
        if len(self._pages) > _PAGES_KEPT:
            del self._pages[next(iter(self._pages))]
