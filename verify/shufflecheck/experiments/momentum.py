"""The comparisons of Tran, Nguyen and Tran-Dinh, which logistic regression and the networks share."""

from collections.abc import Sequence
from dataclasses import replace

from shufflecheck.experiments.findings import Finding, is_lower
from shufflecheck.experiments.study import Arm, Outcome, Setting

AUTHORS_STEPS = {
    "smg": ("SMG", (0.05, 0.5)),
    "sgd": ("SGD", (0.2, 0.5)),
    "sgd-momentum": ("SGD-M", (0.005, 0.05)),
    "adam": ("Adam", (0.0005, 0.002)),
}
BETAS = (0.1, 0.2, 0.3, 0.4, 0.5)
READING = (
    "The slides show these comparisons as figures and put no ranking into words. The claims are this "
    "project's reading of them: that SMG trains best, and that more momentum helps it."
)


def method_arms(epochs: int, batch: int, *, confined: bool) -> list[Arm]:
    """SMG comes first."""
    return [
        Arm(label, Setting(method, epochs, batch=batch), steps, confined)
        for method, (label, steps) in AUTHORS_STEPS.items()
    ]


def beta_arms(smg: Arm) -> list[Arm]:
    return [replace(smg, label=f"SMG, β = {beta}", setting=smg.setting._replace(beta=beta)) for beta in BETAS]


def method_findings(outcomes: Sequence[Outcome], condition: str = "") -> list[Finding]:
    smg, *others = outcomes
    return [
        is_lower(
            f"SMG ends with a lower training loss than {other.arm.label}{condition}",
            f"SMG / {other.arm.label}",
            smg.scores,
            other.scores,
        )
        for other in others
    ]


def beta_finding(outcomes: Sequence[Outcome], condition: str = "") -> Finding:
    least, *_, most = outcomes
    high, low = (f"β = {outcome.setting.beta}" for outcome in (most, least))
    return is_lower(
        f"SMG ends lower with {high} than with {low}{condition}", f"{high} / {low}", most.scores, least.scores
    )
