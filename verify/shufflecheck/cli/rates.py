"""The commands `rates` and `budget`."""

from pathlib import Path
from typing import Annotated

import typer

from shufflecheck.cli import options
from shufflecheck.cli.options import assignments, finish
from shufflecheck_problems.errors import InputError


def rates(
    claim: Annotated[
        str | None,
        typer.Argument(metavar="[CLAIM]", help="A built-in name or a TOML file [default: both papers' rates]."),
    ] = None,
    settings: options.Set = None,
    plugin: options.Plugin = None,
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="Also write a report with the plots here.")] = None,
    seed: options.Seed = 0,
    jobs: options.Jobs = None,
    scheduler: options.Scheduler = None,
    cache: options.Cache = True,
    as_json: options.Json = False,
) -> None:
    """Measure exponents in T and n, beside those derived from the bound."""
    from shufflecheck import slopes
    from shufflecheck.execution import Runner
    from shufflecheck.plugins import load_plugins

    load_plugins(plugin)
    runner = Runner(jobs, scheduler, cache, progress=True)
    result = slopes.rates(claim, set=assignments(settings), seed=seed, runner=runner)
    # A report that lacks a study must not replace a good one.
    page = None if out is None or result.failures else str(result.write(out))
    text = str(result) if page is None else f"{result}\nreport: {page}"
    finish(result.as_json() | {"report": page}, text, as_json=as_json, status=3 if result.failures else 0)


def budget(
    claim: options.ClaimArgument,
    problem: Annotated[
        str | None, typer.Argument(metavar="[PROBLEM]", help="Take the constants from its certificate.")
    ] = None,
    epochs: Annotated[
        int | None, typer.Option(metavar="T", help="Find the best step for T epochs [default: 100].")
    ] = None,
    epsilon: Annotated[
        str | None, typer.Option(metavar="E", help="Find the epochs that bring the bound down to E².")
    ] = None,
    beta: options.Beta = None,
    ratio: options.Ratio = None,
    schedule: Annotated[
        str | None, typer.Option(metavar="S", help="For a claim about general steps [default: constant].")
    ] = None,
    settings: options.Set = None,
    start: options.Start = None,
    loss: options.Loss = None,
    plugin: options.Plugin = None,
    as_json: options.Json = False,
) -> None:
    """The best step for a number of epochs, and the epochs needed for an accuracy."""
    from shufflecheck import derivations
    from shufflecheck.plugins import load_plugins

    load_plugins(plugin)
    values = assignments(settings) | {k: v for k, v in (("beta", beta), ("r", ratio)) if v is not None}
    loaded = None
    if problem is not None:
        from shufflecheck.catalog import load_problem

        loaded = load_problem(problem, loss=loss, start=start)
    elif start is not None or loss is not None:
        raise InputError("--start and --loss need a PROBLEM")
    result = derivations.budget(claim, loaded, epochs=epochs, epsilon=epsilon, schedule=schedule, set=values)
    finish(result.as_json(), str(result), as_json=as_json, status=0 if result.answered else 4)
