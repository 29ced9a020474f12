"""The commands about one claim: check, falsify and replay."""

import shlex
import sys
from pathlib import Path
from typing import Annotated

import typer

from shufflecheck.cli import options as o


def check(
    claim: o.ClaimArgument,
    problem: o.ProblemArgument,
    epochs: o.Epochs = None,
    eta: o.Eta = None,
    beta: o.Beta = None,
    ratio: o.Ratio = None,
    schedule: o.ScheduleName = None,
    start: o.Start = None,
    loss: o.Loss = None,
    regulariser: o.Regulariser = None,
    values: o.Set = None,
    seed: o.Seed = 0,
    plugin: o.Plugin = None,
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="Also write a report there.")] = None,
    as_json: o.Json = False,
) -> None:
    """Hold a claim's bound against a run on one problem."""
    from shufflecheck.catalog import load_problem
    from shufflecheck.checks.check import check
    from shufflecheck.checks.verdict import exit_status
    from shufflecheck.language.schedules import read_schedule
    from shufflecheck.library import load_claim
    from shufflecheck.plugins import load_plugins

    load_plugins(plugin)
    steps = None if schedule is None else read_schedule(schedule)
    result = check(
        load_claim(claim),
        load_problem(problem, loss=loss, start=start, regulariser=regulariser),
        epochs=epochs,
        eta=eta,
        beta=beta,
        ratio=ratio,
        schedule=steps,
        set=o.assignments(values),
        seed=seed,
        progress=True,
    )
    page = None
    if out is not None:
        from shufflecheck.reporting import write_report
        from shufflecheck.suite.presenting import single_check

        page = write_report(single_check(result, shlex.join(["shufflecheck", *sys.argv[1:]])), out)
    o.finish(result.as_json(), str(result), as_json=as_json, status=exit_status(result.verdict), report=page)


def falsify(
    claim: o.ClaimArgument,
    seconds: Annotated[float, typer.Option(metavar="S", help="How long to search.")] = 20.0,
    rounds: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="Search this many rounds instead: repeatable.")
    ] = None,
    family: Annotated[
        str | None, typer.Option(metavar="FILE.py:NAME", help="Search your own family of problems.")
    ] = None,
    values: o.Set = None,
    report: Annotated[bool, typer.Option("--report", help="Also write an HTML report, with a plot.")] = False,
    seed: o.Seed = 0,
    plugin: o.Plugin = None,
    jobs: o.Jobs = None,
    scheduler: o.Scheduler = None,
    out: o.Out = None,
    as_json: o.Json = False,
) -> None:
    """Search for a counterexample to a claim."""
    from shufflecheck.checks.verdict import exit_status
    from shufflecheck.execution import Runner
    from shufflecheck.files import DEFAULT_OUT
    from shufflecheck.plugins import load_plugins
    from shufflecheck.search.falsify import falsify

    load_plugins(plugin)
    result = falsify(
        claim,
        seconds=seconds,
        rounds=rounds,
        family=family,
        set=o.assignments(values),
        seed=seed,
        out=out or DEFAULT_OUT,
        runner=Runner(jobs, scheduler, progress=True),
    )
    page = None
    if report:
        from shufflecheck.reporting import write_report
        from shufflecheck.suite.presenting import single_search

        page = write_report(single_search(result), out or DEFAULT_OUT)
    o.finish(result.as_json(), str(result), as_json=as_json, status=exit_status(result.verdict), report=page)


def replay(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="A counterexample or a proof.")],
    latex: Annotated[bool, typer.Option("--latex", help="Print a counterexample as LaTeX, after its claim.")] = False,
    seed: o.Seed = 0,
    out: o.Out = None,
    as_json: o.Json = False,
) -> None:
    """Re-check a stored counterexample or proof from scratch."""
    from shufflecheck.checks.verdict import exit_status
    from shufflecheck.replaying import replay

    result = replay(file)
    data, text = result.as_json(), str(result)
    if latex:
        from shufflecheck.search.describe import counterexample_latex
        from shufflecheck_problems.errors import InputError

        if (found := getattr(result, "instance", None)) is None:
            raise InputError(f"--latex writes out a counterexample, and {file} is a proof")
        data["latex"] = text = counterexample_latex(found)
    o.finish(data, text, as_json=as_json, status=exit_status(result.verdict))
