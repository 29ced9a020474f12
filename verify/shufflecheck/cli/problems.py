"""The commands about problems and methods: list, certify and run."""

from pathlib import Path
from typing import Annotated, Any, NoReturn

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


def _several(texts: list[str] | None, numbers_are_one_value: bool = False) -> list[str]:
    """The values of an option that was repeated, or that has commas. A given order, like given steps, is one value."""
    values = []
    for text in texts or ():
        if numbers_are_one_value and not text.lstrip()[:1].isalpha():
            values.append(text)
        else:
            values += [part.strip() for part in text.split(",")]
    return list(dict.fromkeys(values))


def run(
    problem: o.ProblemArgument,
    method: Annotated[list[str], typer.Option(metavar="M", help="See `shufflecheck list`; or a claim file.")],
    eta: Annotated[list[str] | None, typer.Option(metavar="E", help="The epoch step η₁, such as 0.1 or 1/6.")] = None,
    order: Annotated[
        list[str] | None,
        typer.Option(metavar="O", help="ig, so, rr (the default), iid, subsets, flip-flop, or 2,0,1/0,1,2."),
    ] = None,
    epochs: o.Epochs = None,
    beta: Annotated[list[str] | None, typer.Option(metavar="B", help="Momentum [default: 0.5].")] = None,
    ratio: Annotated[list[str] | None, typer.Option(metavar="R", help="In a game, y's step over x's.")] = None,
    schedule: Annotated[
        list[str] | None, typer.Option(metavar="S", help="constant, diminishing, exponential, cosine, or 0.3,0.2.")
    ] = None,
    batch: Annotated[list[int] | None, typer.Option(metavar="B", help="Components in a step [default: 1].")] = None,
    measure: Annotated[
        str | None, typer.Option(metavar="NAME", help="Draw this: gap, loss, grad_sq, dist_sq or potential.")
    ] = None,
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
    """Run a method on a problem.

    Several methods, orders or steps, as in --method sgd,smg --eta 0.1,0.5, are drawn in one figure, with a CSV."""
    from shufflecheck.catalog import load_problem
    from shufflecheck.language.orders import read_order
    from shufflecheck.language.schedules import read_schedule
    from shufflecheck.plugins import load_plugins
    from shufflecheck.running import run

    load_plugins(plugin)
    schedules = {text: read_schedule(text) for text in _several(schedule, True) or ["constant"]}
    choices: dict[str, dict[str, Any]] = {
        "method": {text: text for text in _several(method)},
        "order": {text: read_order(text) for text in _several(order, True) or ["rr"]},
        "eta": {text: text for text in _several(eta)},
        "beta": {text: text for text in _several(beta)},
        "ratio": {text: text for text in _several(ratio)},
        "schedule": schedules,
        "batch": {str(size): size for size in batch or ()},
    }
    choices = {name: labelled for name, labelled in choices.items() if labelled}
    loaded = load_problem(problem, loss=loss, start=start, regulariser=regulariser)
    shared: dict[str, Any] = {
        "epochs": min(o.epochs_for(epochs, steps) for steps in schedules.values()),
        "set": o.assignments(values),
        "seeds": seeds,
        "exact": exact,
        "seed": seed,
        "engine": engine,
    }
    if measure is None and all(len(labelled) == 1 for labelled in choices.values()):
        result = run(loaded, **shared, **{name: next(iter(labelled.values())) for name, labelled in choices.items()})
        _finish(result.as_json() if as_json or out else {}, str(result), "run", out, as_json)

    from shufflecheck.comparing import compare
    from shufflecheck.files import DEFAULT_OUT, require_folder

    folder = require_folder(out or DEFAULT_OUT)
    options: dict[str, Any] = shared | choices
    compared = compare(loaded, measure=measure, **options)
    files = compared.write(folder)
    data = compared.as_json() | {"figure": str(files.figure), "csv": str(files.csv)}
    o.finish(data, f"{compared}\nFigure: {files.figure}\nNumbers: {files.csv}", as_json=as_json, report=files.report)
