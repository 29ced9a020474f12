"""The commands that write the report: verify and report."""

from pathlib import Path
from typing import Annotated

import typer

from shufflecheck.cli import options as o


def verify(
    suite: Annotated[
        Path | None, typer.Argument(metavar="[SUITE.toml]", help="Selects claims, problems and grids.")
    ] = None,
    data: Annotated[list[Path] | None, typer.Option(metavar="FILE", help="Add a data file to the problems.")] = None,
    library: Annotated[bool, typer.Option("--library", help="Add the published theorems and lemmas.")] = False,
    loss: o.Loss = None,
    seed: o.Seed = 0,
    plugin: o.Plugin = None,
    jobs: o.Jobs = None,
    scheduler: o.Scheduler = None,
    cache: o.Cache = True,
    out: o.Out = None,
    as_json: o.Json = False,
) -> None:
    """Prove, search and check each theorem, and write the report."""
    from shufflecheck.execution import Runner
    from shufflecheck.files import DEFAULT_OUT
    from shufflecheck.suite.verifying import verify

    runner = Runner(jobs, scheduler, cache, progress=True)
    result = verify(
        suite,
        data=data or (),
        loss=loss,
        plugins=plugin or (),
        library=library,
        seed=seed,
        out=out or DEFAULT_OUT,
        runner=runner,
    )
    o.finish(result.as_json(), str(result), as_json=as_json, status=result.status)


def report(
    results: Annotated[Path, typer.Argument(metavar="RESULTS.json")],
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Where files go [default: beside the results].")
    ] = None,
    seed: o.Seed = 0,
    as_json: o.Json = False,
) -> None:
    """Rebuild the HTML report and the figures from stored results."""
    from shufflecheck.reporting import report

    page = report(results, out=out)
    o.finish({"report": str(page)}, str(page), as_json=as_json)
