"""Problems from LIBSVM and .npz files. Nothing is unpickled."""

import bz2
import gzip
import lzma
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

import numpy as np

from shufflecheck_problems.base import Problem
from shufflecheck_problems.errors import InputError, TooLarge, unknown
from shufflecheck_problems.rational import Array

LOSSES = ("logistic", "squared")
MAX_BYTES = 2**32
MAX_LINE = 2**26
_LAYOUTS = (("X", "y"), ("A", "B", "C", "u", "v", "x0", "y0"), ("A", "b", "w0"))
_DAMAGE = (OSError, EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile)
_OPENERS: dict[str, Any] = {".bz2": bz2.open, ".gz": gzip.open, ".xz": lzma.open}
_FORMATS = (
    "Data is read from LIBSVM text, with lines such as '1 3:0.5 7:2', plain or named .bz2, .gz or .xz, "
    "and from the file that numpy.savez('data.npz', X=X, y=y) writes"
)


class _Lines:
    """A file as scikit-learn's parser reads it, which remembers the line for error messages."""

    def __init__(self, text: IO[str]) -> None:
        self.read, self._text, self.number, self.line = text.read, text, 0, ""

    def __iter__(self) -> Iterator[bytes]:
        size = 0
        while line := self._text.readline(MAX_LINE):
            self.number, self.line, size = self.number + 1, line, size + len(line)
            if size > MAX_BYTES or len(line) == MAX_LINE:
                raise TooLarge(f"a data file is limited to {MAX_BYTES >> 30} GiB, and a line to {MAX_LINE >> 20} MiB")
            yield line.encode()


def read_libsvm(path: Path) -> tuple[Any, Array]:
    from sklearn.datasets import load_svmlight_file

    opener = _OPENERS.get(path.suffix.lower(), open)
    with opener(path, "rt", encoding="utf-8-sig") as text:
        lines = _Lines(text)
        try:
            X, y = load_svmlight_file(lines, zero_based="auto")
        except UnicodeDecodeError:
            raise InputError(f"the file is not UTF-8 text. {_FORMATS}") from None
        except InputError:
            raise
        except (ValueError, OverflowError) as error:
            shown = f"line {lines.number}, {lines.line.strip()[:60]!r},"
            if "sorted" in str(error):
                raise InputError(f"{shown} must have its indices sorted, and each only once") from None
            raise InputError(f"{shown} is not 'label index:value ...'. {_FORMATS}") from None
    if not len(y):
        raise InputError("the file has no rows")
    if not X.nnz:
        raise InputError(f"the file has labels but no features. {_FORMATS}")
    bad_rows = [
        *np.flatnonzero(~np.isfinite(y)),
        *(X.indptr.searchsorted(np.flatnonzero(~np.isfinite(X.data)), "right") - 1),
    ]
    if bad_rows:
        raise InputError(f"row {min(bad_rows) + 1} holds NaN or an infinity")
    return X, y


def read_arrays(path: Path) -> dict[str, Array]:
    with zipfile.ZipFile(path) as archive:
        if sum(member.file_size for member in archive.infolist()) > MAX_BYTES:
            raise TooLarge(f"an .npz file is limited to {MAX_BYTES >> 30} GiB unpacked")
    with np.load(path, allow_pickle=False) as arrays:
        layout = max(_LAYOUTS, key=lambda keys: len(set(keys) & set(arrays)) / len(set(keys) | set(arrays)))
        if missing := [key for key in layout if key not in arrays]:
            layouts = "; or ".join(", ".join(keys) for keys in _LAYOUTS)
            raise InputError(f"it has {', '.join(arrays) or 'nothing'} but no {missing[0]}. It needs {layouts}")
        try:
            return {key: arrays[key] for key in (*layout, "w0") if key in arrays and (key in layout or "X" in layout)}
        except (ValueError, MemoryError) as error:
            raise InputError(f"its arrays must be plain numbers, and whole: {error}") from None


def from_data(X: Any, y: Any, w0: Any = None, *, loss: str | None, name: str) -> Problem:
    from shufflecheck_problems.least_squares import LeastSquares
    from shufflecheck_problems.logistic import Logistic

    if loss not in (None, *LOSSES):
        raise unknown("loss", str(loss), LOSSES)
    return (LeastSquares if loss == "squared" else Logistic)(X, y, w0, name=name)


def read_problem(path: Path, *, loss: str | None = None) -> Problem:
    from shufflecheck_problems.game import QuadraticGame
    from shufflecheck_problems.quadratic import Quadratic

    try:
        if path.suffix.lower() != ".npz":
            return from_data(*read_libsvm(path), loss=loss, name=path.name)
        arrays = read_arrays(path)
    except _DAMAGE as error:
        raise InputError(getattr(error, "strerror", None) or f"the file is damaged: {error}") from None
    if "X" in arrays:
        return from_data(**arrays, loss=loss, name=path.name)
    if loss is not None:
        raise InputError("--loss applies to data (X, y), and this file holds a quadratic")
    return (QuadraticGame if "C" in arrays else Quadratic)(**arrays, name=path.name)
