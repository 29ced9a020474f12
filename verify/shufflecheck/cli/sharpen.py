"""shufflecheck sharpen"""

from typing import Annotated

import typer

from shufflecheck.cli import options


def sharpen(
    claim: options.ClaimArgument,
    name: Annotated[str, typer.Option("--for", metavar="NAME", help="The let to vary. It must be a number.")],
    seconds: Annotated[float, typer.Option(metavar="S", help="How long to work.")] = 60.0,
    rounds: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="Search this many rounds at each value instead: repeatable.")
    ] = None,
    plugin: options.Plugin = None,
    out: options.Out = None,
    seed: options.Seed = 0,
    json: options.Json = False,
) -> None:
    """Bracket the best value of one constant: proved for all parameters at one end, and refuted at the other."""
    from shufflecheck.checks.verdict import exit_status
    from shufflecheck.files import DEFAULT_OUT
    from shufflecheck.plugins import load_plugins
    from shufflecheck.whole import sharpening

    load_plugins(plugin)
    result = sharpening.sharpen(claim, name, seconds=seconds, rounds=rounds, out=out or DEFAULT_OUT, seed=seed)
    options.finish(result.as_json(), str(result), as_json=json, status=exit_status(result.verdict))
