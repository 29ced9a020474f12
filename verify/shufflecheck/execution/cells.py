"""Cells, and the runner that spreads them over processes."""

import traceback
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, Executor, Future, as_completed
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from pydantic import BaseModel

from shufflecheck.execution.store import cell_path, keep, kept
from shufflecheck.execution.workers import cores, executor, one_blas_thread
from shufflecheck.progress import progress_bar
from shufflecheck_problems.errors import InputError

Result = TypeVar("Result", bound=BaseModel)


@dataclass(frozen=True)
class Cell(Generic[Result]):
    """`work()` must depend on nothing but what `key` spells out, and must write no files."""

    label: str
    work: Callable[[], Result]
    result_type: type[Result]
    key: str


@dataclass(frozen=True)
class Crash:
    label: str
    message: str

    def __str__(self) -> str:
        return f"{self.label}: {self.message}"


def _attempt(label: str, work: Callable[[], BaseModel]) -> str | Crash:
    try:
        # BLAS rounds differently with threads of its own, and a result must not depend on where it was made.
        with one_blas_thread():
            return work().model_dump_json()
    except InputError:
        raise
    except Exception as error:
        return Crash(label, "".join(traceback.format_exception_only(error)).strip())


@dataclass(frozen=True)
class Runner:
    """Where cells run: `jobs` local processes (default: every core), or a dask `scheduler`."""

    jobs: int | None = None
    scheduler: str | None = None
    cache: bool = True
    progress: bool = False

    def __post_init__(self) -> None:
        if self.jobs is not None and self.jobs < 1:
            raise InputError("jobs must be at least 1")

    @property
    def in_process(self) -> bool:
        return self.scheduler is None and (self.jobs or cores()) == 1

    def run(self, cells: Sequence[Cell[Any]], title: str = "working") -> list[Any]:
        """Each cell's result, or a `Crash`, in order. Put the slowest cells first."""
        results = {index: found for index, cell in enumerate(cells) if (found := self._kept(cell)) is not None}
        missing = {index: cell for index, cell in enumerate(cells) if index not in results}
        with progress_bar(title, len(cells), self.progress) as advance:
            for index, outcome in self._outcomes(missing):
                cell = cells[index]
                if isinstance(outcome, Crash):
                    results[index] = outcome
                else:
                    # Always through JSON, so that a kept result is the same as a fresh one.
                    results[index] = cell.result_type.model_validate_json(outcome)
                    if self.cache:
                        keep(cell_path(cell.key), outcome.encode())
                advance(len(results))
        return [results[index] for index in range(len(cells))]

    def _kept(self, cell: Cell[Result]) -> Result | None:
        content = kept(cell_path(cell.key)) if self.cache else None
        return None if content is None else cell.result_type.model_validate_json(content)

    def _outcomes(self, cells: dict[int, Cell[Any]]) -> Iterator[tuple[int, str | Crash]]:
        if self.in_process or not cells:
            yield from ((index, _attempt(cell.label, cell.work)) for index, cell in cells.items())
            return
        lost = []
        with executor(self.jobs, self.scheduler) as (pool, _):
            for index, outcome in _gather(pool, cells):
                if outcome is None:
                    lost.append(index)
                else:
                    yield index, outcome
        # A process that dies takes the whole pool's work along. Alone, only the culprit dies again.
        for index in lost:
            with executor(self.jobs, self.scheduler) as (pool, _):
                [(_, outcome)] = _gather(pool, {index: cells[index]})
            yield index, outcome or Crash(cells[index].label, "its process died")


def _gather(pool: Executor, cells: dict[int, Cell[Any]]) -> Iterator[tuple[int, str | Crash | None]]:
    """Outcomes as they finish; None where the worker died."""
    futures: dict[Future[str | Crash], int] = {}
    for index, cell in cells.items():
        try:
            futures[pool.submit(_attempt, cell.label, cell.work)] = index
        except BrokenExecutor:
            yield index, None
    for future in as_completed(futures):
        error = future.exception()
        died = isinstance(error, BrokenExecutor) or type(error).__name__ == "KilledWorker"
        yield futures[future], None if died else future.result()
