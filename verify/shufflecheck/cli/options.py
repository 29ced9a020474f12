"""Options that several commands share, and how a result is printed."""

import json
import unicodedata
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, NoReturn

import typer

from shufflecheck.cli.frame import Finished
from shufflecheck_problems.errors import InputError

ClaimArgument = Annotated[str, typer.Argument(metavar="CLAIM", help="A built-in name or a TOML file.")]
ProblemArgument = Annotated[
    str, typer.Argument(metavar="PROBLEM", help="A built-in name, a LIBSVM or .npz file, or file.py:name.")
]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON object and nothing else.")]
Out = Annotated[Path | None, typer.Option(metavar="DIR", help="Where files go [default: shufflecheck-out].")]
Seed = Annotated[int, typer.Option(min=0, max=2**63 - 1, metavar="N", help="Fixes all randomness.")]
Eta = Annotated[str | None, typer.Option(metavar="E", help="The epoch step η₁, such as 0.1 or 1/6.")]
Epochs = Annotated[int | None, typer.Option(metavar="T", help="Epochs [default: 100].")]
ScheduleName = Annotated[
    str | None,
    typer.Option("--schedule", metavar="S", help="constant, diminishing, exponential, cosine, or steps: 0.3,0.2."),
]
Beta = Annotated[str | None, typer.Option(metavar="B", help="Momentum [default: 0.5].")]
Ratio = Annotated[str | None, typer.Option(metavar="R", help="In a game, y's step over x's.")]
Set = Annotated[list[str] | None, typer.Option("--set", metavar="NAME=VALUE", help="Override a default.")]
Plugin = Annotated[
    list[Path] | None, typer.Option(metavar="FILE.py", help="Run this file first, to register its methods.")
]
Start = Annotated[str | None, typer.Option(metavar="X", help="Fill the start with X.")]
Loss = Annotated[str | None, typer.Option(metavar="NAME", help="For a data file: logistic or squared.")]
Regulariser = Annotated[
    str | None, typer.Option(metavar="TERMS", help="Add a regulariser, as in l1=0.1,ridge=0.01,box=-1:1.")
]
Jobs = Annotated[int | None, typer.Option(min=1, metavar="N", help="Processes [default: every core].")]
Scheduler = Annotated[str | None, typer.Option(metavar="ADDRESS", help="Run on this dask cluster.")]
Cache = Annotated[bool, typer.Option(help="Reuse and keep finished cells.")]


def assignments(pairs: list[str] | None) -> dict[str, str]:
    """The values of --set."""
    values = {}
    for pair in pairs or ():
        name, equals, value = pair.partition("=")
        if not equals:
            raise InputError(f"--set takes NAME=VALUE, not {pair!r}")
        values[name.strip()] = value
    return values


def epochs_for(epochs: int | None, schedule: object) -> int:
    """The value of --epochs, whose default is the number of steps where they are given."""
    return (len(getattr(schedule, "weights", ())) or 100) if epochs is None else epochs


def finish(
    data: Mapping[str, Any], text: str, *, as_json: bool, status: int = 0, report: Path | None = None
) -> NoReturn:
    """Ends a command with its result, for a program or for a person. Nothing else reaches standard output."""
    if report is not None:
        data, text = {**data, "report": str(report)}, f"{text}\nReport: {report}"
    # A claim's title must not steer the terminal.
    plain = "".join(" " if unicodedata.category(c) == "Cc" and c != "\n" else c for c in text)
    raise Finished(json.dumps(data, allow_nan=False) if as_json else plain, status)
