"""SMG against its baselines on LeNet-300-100 and LeNet-5."""

from importlib.util import find_spec
from typing import NamedTuple

from shufflecheck.experiments.figures import by_epoch, outcome_table, tuning_section
from shufflecheck.experiments.images import DATA_SETS, fetch, read_images
from shufflecheck.experiments.momentum import READING, beta_arms, beta_finding, method_arms, method_findings
from shufflecheck.experiments.request import Account, Request
from shufflecheck.experiments.study import Size, Study
from shufflecheck_problems.errors import InputError
from shufflecheck_reports.schema import Section, Text


class Scale(NamedTuple):
    size: Size
    samples: int
    batch: int


AUTHORS_BATCH = 256
FULL = Size(epochs=200, seeds=10, trials=7, tuning_seeds=2)
DEFAULTS = {
    "fashion-mnist": Scale(Size(epochs=20, seeds=5, trials=6, tuning_seeds=1), 10_000, AUTHORS_BATCH),
    # With the authors' batch, so short a run would end after 200 steps, having barely left the start.
    "cifar10": Scale(Size(epochs=14, seeds=5, trials=6, tuning_seeds=1), 4000, 64),
}
NO_THEOREM = "A ReLU network is not smooth, so no theorem applies: these runs neither support nor refute one."


def run(name: str, request: Request) -> Account:
    if find_spec("torch") is None:
        raise InputError(f"{name} needs PyTorch: install shufflecheck with its `torch` extra")
    from shufflecheck.experiments.networks import NetworkTrainer, validate_device

    validate_device(request.device)
    source, default = DATA_SETS[name], DEFAULTS[name]
    path = (request.data or fetch(name)).absolute()
    images = read_images(name, path)
    available = len(images.x_train)
    samples = min(available, request.sizes.get("samples", available if request.full else default.samples))
    batch = min(samples, AUTHORS_BATCH if request.full else default.batch)
    size = request.size(default.size, FULL)

    methods = method_arms(size.epochs, batch, confined=False)
    arms = {"SMG against SGD, SGD-M and Adam": methods, "SMG by β": beta_arms(methods[0])}
    trainer = NetworkTrainer(name, path, samples, images.digest, request.device)
    groups = Study(trainer, size, request.seed, request.runner).run_groups(arms)
    by_method, by_beta = groups.values()

    subset = samples < source.count
    where = f"{source.title}{f' (subset of {samples:,})' * subset}, {source.network}"
    amount = f"a subset, {samples:,} of the {source.count:,}" if subset else f"{samples:,}"
    setup = (
        f"{source.network} with cross-entropy, in float32, on standardised images. Every method is "
        f"reshuffled, with a constant step and batches of {batch} (the authors use {AUTHORS_BATCH}); SMG and "
        "SGD-M have β = 0.5. The search for each step begins at the ends of the authors' range for that "
        "method, and may leave it."
    )
    extra = {"accuracy": f"accuracy on {len(images.x_test):,} test images"} if len(images.x_test) else {}
    sections = [
        Section(
            title=title,
            blocks=[
                by_epoch(where, "training loss", {o.arm.label: o.measures["loss"] for o in group}),
                outcome_table(group, "training loss", extra),
            ],
        )
        for title, group in groups.items()
    ]
    return Account(
        title=f"SMG on {where}",
        data=f"{amount} training images of {source.title} ({source.credit}), in batches of {batch}",
        size=size,
        theory=NO_THEOREM,
        findings=[*method_findings(by_method), beta_finding(by_beta)],
        outcomes=[outcome for group in groups.values() for outcome in group],
        sections=[
            *sections,
            Section(title="Set-up", blocks=[Text(text=setup), Text(text=READING)]),
            tuning_section(groups, size, "training loss"),
        ],
    )
