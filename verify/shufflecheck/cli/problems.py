"""The commands about problems and methods: list, certify and run."""

from pathlib import Path
from typing import Annotated, NoReturn

import typer

from shufflecheck.cli import options as o


def list_all(as_json: o.Json = False, plugin: o.Plugin = None) -> None:
    """Show the built-in claims, problems and methods."""
    from shufflecheck.listing import listing
    from shufflecheck.plugins import load_plugins

    load_plugins(plugin)
    result = listing()
    o.finish(result.as_json(), str(result), as_json=as_json)


def certify(
    problem: o.ProblemArgument,
    loss: o.Loss = None,
    regulariser: o.Regulariser = None,
    start: o.Start = None,
    radius: Annotated[
        str | None, typer.Option(metavar="R", help="Allow constants that hold only on this ball.")
    ] = None,
    values: o.Set = None,
    seed: o.Seed = 0,
    out: o.Out = None,
    as_json: o.Json = False,
) -> None:
    """Show a problem's constants, and how each is known."""
    from shufflecheck.catalog import load_problem
    from shufflecheck.checks.certify import certify

    result = certify(
        load_problem(problem, loss=loss, start=start, regulariser=regulariser), set=o.assignments(values), radius=radius
    )
    _finish(result.as_json(), str(result), "certificate", out, as_json)


def _finish(data: dict[str, object], text: str, kind: str, out: Path | None, as_json: bool) -> NoReturn:
    if out is not None:
        from shufflecheck.files import write_stored

        path = write_stored(out / f"{kind}.json", kind, data)
        data, text = data | {"file": str(path)}, f"{text}\nSaved to {path}"
    o.finish(data, text, as_json=as_json)


def run(
    problem: o.ProblemArgument,
    method: Annotated[str, typer.Option(metavar="M", help="See `shufflecheck list`.")],
    eta: o.Eta = None,
    order: Annotated[str, typer.Option(metavar="O", help="ig, so, rr, iid, flip-flop, or given: 2,0,1/0,1,2.")] = "rr",
    epochs: o.Epochs = None,
    beta: o.Beta = None,
    ratio: o.Ratio = None,
    schedule: o.ScheduleName = None,
    batch: Annotated[int, typer.Option(metavar="B", help="Components in a step.")] = 1,
    start: o.Start = None,
    loss: o.Loss = None,
    regulariser: o.Regulariser = None,
    seeds: Annotated[int | None, typer.Option(metavar="S", help="Runs to average [default: 16].")] = None,
    exact: Annotated[bool, typer.Option("--exact", help="The expectation itself, with no sampling.")] = False,
    engine: Annotated[str | None, typer.Option(metavar="NAME", help="compiled (the default) or reference.")] = None,
    values: o.Set = None,
    seed: o.Seed = 0,
    plugin: o.Plugin = None,
    out: o.Out = None,
    as_json: o.Json = False,
) -> None:
    """Run a method on a problem."""
    from shufflecheck.catalog import load_problem
    from shufflecheck.language.orders import read_order
    from shufflecheck.language.schedules import read_schedule
    from shufflecheck.plugins import load_plugins
    from shufflecheck.running import run

    load_plugins(plugin)
    steps = read_schedule(schedule or "constant")
    result = run(
        load_problem(problem, loss=loss, start=start, regulariser=regulariser),
        method=method,
        order=read_order(order),
        epochs=o.epochs_for(epochs, steps),
        eta=eta,
        beta="0.5" if beta is None else beta,
        ratio="1" if ratio is None else ratio,
        schedule=steps,
        set=o.assignments(values),
        batch=batch,
        seeds=seeds,
        exact=exact,
        seed=seed,
        engine=engine,
        progress=True,
    )
    data = result.as_json() if as_json or out else {}
    _finish(data, str(result), "run", out, as_json)
