"""What the source of the plain loop calls."""

from typing import Any

import numpy as np

from shufflecheck.engines.addresses import call
from shufflecheck.engines.intrinsics import moved
from shufflecheck.engines.jit import bare
from shufflecheck_problems.rational import Array


@bare
def record(state: Any, spans: Array, written: Any) -> Any:
    """Copies these spans of the state, and gives the place after them."""
    for span in range(len(spans)):
        first, length = spans[span, 0], spans[span, 1]
        for j in range(length):
            written[j] = state[first + j]
        written = moved(written, length)
    return written


@bare
def snapped(x: float) -> float:
    """As in `FLOATS`, floor(3*(1/3)) must not depend on the last bit."""
    nearest: float = np.rint(x)
    return nearest if abs(x - nearest) <= 4e-16 * abs(x) else x


@bare
def looked_up(terms: Array, oracles: Array, sequence: int, index: float, scratch: Any) -> float:
    """A term of a sequence. The interpreter is asked for it once, and `terms` is nan until then."""
    kept = 0 <= index < terms.shape[1] and index == np.rint(index)
    if kept and not np.isnan(terms[sequence, int(index)]):
        return float(terms[sequence, int(index)])
    row = len(oracles) - len(terms) + sequence
    term: float = call(oracles[row, 0], oracles[row, 1], 0, index, scratch, scratch)
    if kept:
        terms[sequence, int(index)] = term
    return term
