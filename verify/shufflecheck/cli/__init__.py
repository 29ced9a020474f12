"""The command line. Commands import what they need when they run, so that --help is instant."""

import atexit
import gc
import io
import os
import sys
from pathlib import Path

import typer
from platformdirs import user_cache_path

from shufflecheck.cli import checks, experiment, problems, prove, rates, sharpen, show, suite
from shufflecheck.cli.frame import exit_status, framed

app = typer.Typer(
    help="Check, falsify and prove convergence theorems for shuffling gradient methods.",
    add_completion=False,
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)


for command in (
    suite.verify,
    problems.list_all,
    show.show,
    problems.certify,
    problems.run,
    checks.check,
    rates.rates,
    rates.budget,
    checks.falsify,
    prove.prove,
    sharpen.sharpen,
    checks.replay,
    experiment.experiment,
    suite.report,
):
    name = command.__name__.removesuffix("_all")
    app.command(name)(framed(command, name))


def main() -> None:
    # Hypothesis would otherwise leave a folder of its own wherever a search is run.
    cache = Path(os.environ.get("SHUFFLECHECK_CACHE") or user_cache_path("shufflecheck"))
    os.environ.setdefault("HYPOTHESIS_STORAGE_DIRECTORY", str(cache / "hypothesis"))
    # Collecting garbage among the objects that the libraries load would be much of a short command.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    sys.exit(exit_status(app))
