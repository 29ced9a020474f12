"""shufflecheck experiment"""

from pathlib import Path
from typing import Annotated

import typer

from shufflecheck.cli.options import Cache, Jobs, Json, Out, Scheduler, Seed, finish

Name = Annotated[str, typer.Argument(metavar="NAME", help="quadratic-game, logistic, fashion-mnist or cifar10.")]
Data = Annotated[Path | None, typer.Option(metavar="PATH", help="The data. Without it, images are downloaded.")]


def experiment(
    name: Name,
    data: Data = None,
    full: Annotated[bool, typer.Option("--full", help="The paper's size. Networks then take hours.")] = False,
    epochs: Annotated[int | None, typer.Option(metavar="T", help="Epochs in a run.")] = None,
    seeds: Annotated[int | None, typer.Option(metavar="S", help="Reported runs of each method.")] = None,
    trials: Annotated[int | None, typer.Option(metavar="K", help="Steps that each method tries.")] = None,
    samples: Annotated[int | None, typer.Option(metavar="N", help="Use N samples or components.")] = None,
    device: Annotated[str, typer.Option(metavar="NAME", help="Where a network is trained, such as cuda.")] = "cpu",
    jobs: Jobs = None,
    scheduler: Scheduler = None,
    cache: Cache = True,
    seed: Seed = 0,
    out: Out = None,
    as_json: Json = False,
) -> None:
    """Rerun a paper's experiment, and report which of its claims are reproduced."""
    from shufflecheck import experiments
    from shufflecheck.execution import Runner

    result = experiments.experiment(
        name,
        data=data,
        full=full,
        out=out,
        seed=seed,
        runner=Runner(jobs, scheduler, cache, progress=not as_json),
        epochs=epochs,
        seeds=seeds,
        trials=trials,
        samples=samples,
        device=device,
    )
    finish(result.as_json(), str(result), as_json=as_json)
