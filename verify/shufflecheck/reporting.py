"""Writing a report into a folder without losing anything, and rebuilding one from its results.json.

A folder holds one report, and its results.json says which files belong to that report. A new report replaces one of
the same origin, whole or not at all. If another origin's is there, it goes into a subfolder. A file that belongs to no
report is never replaced.
"""

import json
import re
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict

from shufflecheck.execution import Cell, Crash, Runner
from shufflecheck.files import (
    digest,
    in_the_way,
    naming,
    read_json,
    read_stored,
    require_folder,
    safe_name,
    validated,
    write_together,
)
from shufflecheck_problems.errors import InputError, InvalidEvidence
from shufflecheck_reports.bundle import figure_files, named_figures, site_files
from shufflecheck_reports.schema import ATTACHMENT, Figure, Results, Section, Text

PAGE = "index.html"
RESULTS = "results.json"
_OUR_PAGE = b'<body class="shufflecheck"'


def _from_version_1(data: dict[str, Any], folder: Path) -> Results:
    """Version 1 named its attachments and kept them beside it, and did not say what wrote it."""
    attachments = {}
    for name in sorted(set(re.findall(ATTACHMENT, json.dumps(data, ensure_ascii=False)))):
        path = folder / name
        # A link could pull any of the reader's files into a page that is then passed on.
        if path.resolve().is_relative_to(folder.resolve()):
            with suppress(OSError, UnicodeDecodeError):
                attachments[name] = path.read_bytes().decode()
    results = validated(Results, data | {"version": 2, "attachments": attachments})
    # `check` and `falsify` gave a report the title of its one theorem.
    if results.theorems and [theorem.title for theorem in results.theorems] != [results.title]:
        results.origin = "verify"
    return results


def load_results(path: Path | str) -> Results:
    """Results of any version, in the latest."""
    path = Path(path)
    with naming(path):
        data = read_stored(path, ("shufflecheck-results",), "this is not a results.json of shufflecheck", latest=2)
        return _from_version_1(data, path.parent) if data["version"] == 1 else validated(Results, data)


def _rechecked(results: Results) -> Results:
    """The first release could give a wrong verdict. One whose own evidence does not replay is withdrawn."""
    from shufflecheck.replaying import replay

    results = results.model_copy(deep=True)
    for theorem in results.theorems:
        texts = [block.text for section in theorem.sections for block in section.blocks if isinstance(block, Text)]
        names = dict.fromkeys(re.findall(ATTACHMENT, " ".join(texts)))
        failures = []
        for name in (name for name in names if name in results.attachments and name.endswith(".json")):
            with tempfile.TemporaryDirectory() as folder:
                copy = Path(folder) / "evidence.json"
                copy.write_bytes(results.attachments[name].encode())
                try:
                    replay(copy)
                except (InputError, InvalidEvidence) as error:
                    failures.append(Text(text=f"{name}: {str(error).removeprefix(f'{copy}: ')}"))
        if failures:
            theorem.scope = f"The first release said {theorem.verdict}, on evidence that does not re-check."
            theorem.verdict, theorem.ratio, theorem.bracket = "inconclusive", None, None
            theorem.sections.insert(0, Section(title="Evidence below that is wrong", blocks=[*failures]))
    return results


def _origin(results: Results) -> str:
    return results.origin or results.title


def _report_in(folder: Path) -> Results | None:
    """The results of the report that is there. Raises if a file of the user's has the name of a report's."""
    page, earlier = folder / PAGE, None
    if (folder / RESULTS).exists():
        try:
            earlier = load_results(folder / RESULTS)
        except InputError:
            raise in_the_way(folder / RESULTS) from None
    if page.exists() and _OUR_PAGE not in _content(page):
        raise in_the_way(page)
    return earlier


def _content(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError:
        raise in_the_way(path) from None


def _files_of(results: Results | None, folder: Path) -> set[str]:
    """The files that belong to the report there. An attachment that was edited has become the user's."""
    if results is None:
        return {PAGE}
    present = (name for name in results.attachments if (folder / name).is_file())
    unchanged = (name for name in present if _content(folder / name) == results.attachments[name].encode())
    return {PAGE, RESULTS, *named_figures(results), *unchanged}


@contextmanager
def _alone_in(folder: Path) -> Iterator[None]:
    """Two runs into one folder take turns, so the page and the results are of the same run."""
    from filelock import FileLock

    with ExitStack() as stack:
        with suppress(OSError):
            lock = Path(tempfile.gettempdir()) / f"shufflecheck-{digest(str(folder.resolve()))}.lock"
            stack.enter_context(FileLock(lock))
        yield


def _free_folder(out: Path, origin: str) -> Path:
    earlier = _report_in(require_folder(out))
    if earlier is None or _origin(earlier) == origin:
        return out
    return _free_folder(out / safe_name(origin.replace(" ", "-")), origin)


def report_folder(out: Path, origin: str) -> Path:
    """Where a report of this origin would go. Asking first finds a mistake in --out before the work."""
    with _alone_in(out):
        return _free_folder(out, origin)


class _Drawn(BaseModel):
    model_config = ConfigDict(ser_json_bytes="base64", val_json_bytes="base64")

    files: list[bytes]


def _drawn(figure: Figure) -> _Drawn:
    return _Drawn(files=figure_files(figure))


def _rendered(results: Results, runner: Runner | None) -> dict[str, bytes]:
    def draw(figures: Sequence[Figure]) -> list[list[bytes]]:
        cells = [Cell(f.title, partial(_drawn, f), _Drawn, f"figure {f.model_dump_json()}") for f in figures]
        drawn = (runner or Runner(None if len(figures) > 20 else 1)).run(cells, "drawing")
        for crash in drawn:
            if isinstance(crash, Crash):
                raise RuntimeError(f"could not draw {crash}")
        return [figure.files for figure in drawn]

    return site_files(results, draw)


def _replace(folder: Path, files: dict[str, bytes], *, keep: Sequence[str] = ()) -> Path:
    own = _files_of(_report_in(folder), folder)
    for name in files.keys() - own:
        if (folder / name).exists() and _content(folder / name) != files[name]:
            raise in_the_way(folder / name)
    write_together(folder, {name: files[name] for name in files if name not in keep}, stale=own - {*keep})
    return folder / PAGE


def write_report(results: Results, out: Path, runner: Runner | None = None) -> Path:
    """Gives the path of index.html."""
    files = _rendered(results, runner)
    with _alone_in(out):
        return _replace(_free_folder(out, _origin(results)), files)


def remove_report(folder: Path, origin: str) -> None:
    """Removes the report there, if it is of this origin."""
    with _alone_in(folder), suppress(InputError):
        earlier = _report_in(folder)
        if earlier is not None and _origin(earlier) == origin:
            write_together(folder, {}, stale=_files_of(earlier, folder))


def report(results: Path | str, *, out: Path | str | None = None) -> Path:
    """Rebuilds the page, the figures and the attachments, by default beside `results`. No results are replaced."""
    source = Path(results)
    stored = load_results(source)
    shown = _rechecked(stored) if read_json(source)["version"] == 1 else stored
    folder = require_folder(source.parent if out is None else Path(out))
    files = _rendered(shown, None)
    with _alone_in(folder):
        if _report_in(folder) not in (None, stored, shown):
            folder /= f"{safe_name(source.stem)}-{digest(files[RESULTS])[:6]}"
            if _report_in(folder) not in (None, shown):
                raise in_the_way(folder / RESULTS)
        return _replace(folder, files, keep=[RESULTS] if (folder / RESULTS).exists() else [])
