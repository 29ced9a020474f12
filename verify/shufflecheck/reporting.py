"""Writing a report, and rebuilding one from its results.json."""

from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path

from pydantic import BaseModel, ConfigDict

from shufflecheck.execution import Cell, Crash, Runner
from shufflecheck.execution.store import cache_folder, digest
from shufflecheck.files import naming, read_stored, validated, write_atomically
from shufflecheck_reports.schema import Plot, Results


class _Figure(BaseModel):
    model_config = ConfigDict(ser_json_bytes="base64", val_json_bytes="base64")

    files: list[bytes]


def _figure(plot: Plot) -> _Figure:
    from shufflecheck_reports.bundle import figure_files

    return _Figure(files=figure_files(plot))


def write_report(
    results: Results, out: Path, attachments: Mapping[str, str] | None = None, runner: Runner | None = None
) -> Path:
    """Gives the path of index.html. All is rendered before anything is written, so a failure loses nothing."""
    from filelock import FileLock

    from shufflecheck_reports.bundle import site_files

    def draw(plots: Sequence[Plot]) -> list[list[bytes]]:
        cells = [Cell(p.title, partial(_figure, p), _Figure, f"figure {p.model_dump_json()}") for p in plots]
        drawn = (runner or Runner(None if len(plots) > 20 else 1)).run(cells, "drawing")
        for crash in drawn:
            if isinstance(crash, Crash):
                raise RuntimeError(f"could not draw {crash}")
        return [figure.files for figure in drawn]

    files: dict[str, str | bytes] = {**(attachments or {}), **site_files(results, draw)}
    # Two runs into one folder take turns, so the page and the results are of the same run.
    with FileLock(cache_folder() / "locks" / digest(str(out.resolve()))):
        for name, content in files.items():
            write_atomically(out / name, content)
    return out / "index.html"


def load_results(path: Path | str) -> Results:
    with naming(Path(path)):
        data = read_stored(Path(path), ("shufflecheck-results",), "this is not a results.json of shufflecheck")
        return validated(Results, data)


def report(results: Path | str, *, out: Path | str | None = None) -> Path:
    """Rebuilds the page and the figures, by default beside `results`."""
    return write_report(load_results(results), Path(results).parent if out is None else Path(out))
