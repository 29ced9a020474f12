"""The papers' experiments, each claim beside what was measured."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from shufflecheck.execution import Runner
from shufflecheck.experiments import game, logistic, vision
from shufflecheck.experiments.findings import Finding
from shufflecheck.experiments.request import Account, Request
from shufflecheck.experiments.result import Experiment, as_results
from shufflecheck.files import DEFAULT_OUT, require_folder
from shufflecheck.reporting import report_folder, write_report
from shufflecheck_problems.errors import InputError, unknown

__all__ = ["EXPERIMENTS", "Experiment", "Finding", "experiment"]

EXPERIMENTS: dict[str, Callable[[Request], Account]] = {
    "quadratic-game": game.run,
    "logistic": logistic.run,
    **{name: partial(vision.run, name) for name in vision.DEFAULTS},
}


def experiment(
    name: str,
    *,
    data: str | Path | None = None,
    full: bool = False,
    out: str | Path | None = None,
    seed: int = 0,
    runner: Runner = Runner(),  # noqa: B008 (it is frozen)
    epochs: int | None = None,
    seeds: int | None = None,
    trials: int | None = None,
    samples: int | None = None,
    device: str = "cpu",
) -> Experiment:
    """Runs one of `EXPERIMENTS`, and writes its report into `out` (default: shufflecheck-out/NAME).

    `full` is the paper's size. `epochs`, `seeds`, `trials` (the steps that each method tries) and `samples`
    override either size. `device` is where a network is trained."""
    if name not in EXPERIMENTS:
        raise unknown("experiment", name, EXPERIMENTS)
    if device != "cpu" and name not in vision.DEFAULTS:
        raise InputError(f"{name} runs on the CPU; only the networks take a device")
    given = {"epochs": epochs, "seeds": seeds, "trials": trials, "samples": samples}
    sizes = {key: value for key, value in given.items() if value is not None}
    request = Request(None if data is None else Path(data), full, seed, runner, device, sizes)
    folder = require_folder(DEFAULT_OUT / name if out is None else Path(out))
    report_folder(folder, name)
    account = EXPERIMENTS[name](request)
    return Experiment(name, account, write_report(as_results(account), folder, runner=runner))
