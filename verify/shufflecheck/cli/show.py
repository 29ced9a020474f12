"""shufflecheck show"""

from typing import Annotated

import typer

from shufflecheck.cli import options


def show(
    claim: options.ClaimArgument,
    latex: Annotated[bool, typer.Option("--latex", help="Print a theorem environment.")] = False,
    plugin: options.Plugin = None,
    as_json: options.Json = False,
) -> None:
    """Print a claim as it was read, with every symbol defined."""
    from shufflecheck import showing
    from shufflecheck.plugins import load_plugins

    load_plugins(plugin)
    shown = showing.show(claim)
    options.finish(shown.as_json() if as_json else {}, shown.latex if latex else str(shown), as_json=as_json)
