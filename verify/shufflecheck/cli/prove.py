"""shufflecheck prove"""

from typing import Annotated

import typer

from shufflecheck.cli import options
from shufflecheck_problems.errors import InputError


def prove(
    claim: options.ClaimArgument,
    n: Annotated[int, typer.Option("--n", metavar="N", help="The number of components.")],
    epochs: Annotated[str, typer.Option(metavar="T|all", help="The number of epochs, or all for every T.")],
    eta: options.Eta = None,
    beta: options.Beta = None,
    ratio: options.Ratio = None,
    set_: options.Set = None,
    plugin: options.Plugin = None,
    out: options.Out = None,
    seed: options.Seed = 0,
    json: options.Json = False,
) -> None:
    """Prove a claim for every function of its class, and bracket its worst-case value / bound."""
    from shufflecheck.checks.verdict import exit_status
    from shufflecheck.files import DEFAULT_OUT
    from shufflecheck.plugins import load_plugins
    from shufflecheck.proofs import prove as proving

    if epochs != "all" and not (epochs.isascii() and epochs.isdigit() and len(epochs) < 100):
        raise InputError(f"--epochs takes a positive whole number or all, not {epochs[:40]!r}")
    settings = options.assignments(set_)
    if ratio is not None and settings.setdefault("r", ratio) != ratio:
        raise InputError("r is given twice")
    load_plugins(plugin)
    result = proving.prove(
        claim,
        n=n,
        epochs="all" if epochs == "all" else int(epochs),
        eta=eta,
        beta=beta,
        set=settings,
        out=out or DEFAULT_OUT,
        seed=seed,
    )
    options.finish(result.as_json(), str(result), as_json=json, status=exit_status(result.verdict))
