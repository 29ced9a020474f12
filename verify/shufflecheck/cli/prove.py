"""shufflecheck prove"""

from typing import Annotated, Literal

import typer

from shufflecheck.cli import options
from shufflecheck_problems.errors import InputError


def _count(option: str, text: str | None) -> int | Literal["all"] | None:
    if text is None:
        return None
    if text == "all":
        return "all"
    if not (text.isascii() and text.isdigit() and len(text) < 100):
        raise InputError(f"{option} takes a positive whole number or all, not {text[:40]!r}")
    return int(text)


def prove(
    claim: options.ClaimArgument,
    n: Annotated[str | None, typer.Option("--n", metavar="N|all", help="The number of components.")] = None,
    epochs: Annotated[str | None, typer.Option(metavar="T|all", help="The number of epochs.")] = None,
    eta: options.Eta = None,
    beta: Annotated[
        str | None, typer.Option(metavar="B|all", help="Momentum: every value, or 0.5 with --n and --epochs.")
    ] = None,
    ratio: options.Ratio = None,
    set_: options.Set = None,
    seconds: Annotated[
        float | None, typer.Option(metavar="S", help="How long to work: by default 60 on a claim as a whole.")
    ] = None,
    rounds: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="Search this many rounds instead: repeatable.")
    ] = None,
    latex: Annotated[bool, typer.Option("--latex", help="Also write the proof as a LaTeX document.")] = False,
    plugin: options.Plugin = None,
    out: options.Out = None,
    seed: options.Seed = 0,
    json: options.Json = False,
) -> None:
    """Prove a claim for all its parameters, or refute it.

    With --n and --epochs, bracket its worst-case value / bound there. Both, and --eta and --beta, also take all."""
    from shufflecheck.checks.verdict import exit_status
    from shufflecheck.files import DEFAULT_OUT
    from shufflecheck.plugins import load_plugins
    from shufflecheck.whole import deciding
    from shufflecheck.whole.result import WholeResult

    settings = options.assignments(set_)
    if ratio is not None and settings.setdefault("r", ratio) != ratio:
        raise InputError("r is given twice")
    if latex and n not in (None, "all") and epochs is not None and "all" not in (eta, beta, *settings.values()):
        raise InputError("--latex writes a proof for all parameters: leave out --n and --epochs")
    load_plugins(plugin)
    result = deciding.prove(
        claim,
        n=_count("--n", n),
        epochs=_count("--epochs", epochs),
        seconds=seconds,
        rounds=rounds,
        eta=eta,
        beta=beta,
        set=settings,
        out=out or DEFAULT_OUT,
        seed=seed,
    )
    if latex and isinstance(result, WholeResult):
        result = result.with_appendix()
    options.finish(result.as_json(), str(result), as_json=json, status=exit_status(result.verdict))
