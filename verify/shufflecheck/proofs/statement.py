"""From a claim and a user's options to the statement that is to be proved: which symbols are fixed, and at what."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Literal, TypeAlias

from shufflecheck.kernel.unrolled.expressions import moves_with
from shufflecheck.kernel.unrolled.statement import Statement
from shufflecheck.language.claim import Claim
from shufflecheck.language.expr import Call, Expr, Name, Series, apply, children, free_names
from shufflecheck.language.method import WrittenMethod, parameters_of
from shufflecheck.language.parameters import Role
from shufflecheck.language.schedules import PROFILES
from shufflecheck.language.setting import Inapplicable
from shufflecheck.language.words import WORDS, is_static
from shufflecheck.resolver import Policy, Resolved, read_given, resolve, shape_for
from shufflecheck_problems.errors import InputError, Unsupported
from shufflecheck_problems.rational import Real, round_near, show

Epochs: TypeAlias = int | Literal["all"]
Settings: TypeAlias = Mapping[str, Real | str]


@dataclass(frozen=True)
class Question:
    statement: Statement
    origins: Mapping[str, str]
    """Why each symbol has its value."""
    obstacle: str
    """Why no proof is to be looked for, if so."""


def _factors_of_the_run(expr: Expr) -> frozenset[str]:
    """The names that multiply, or stand inside, what the run or the functions give. No proof is linear in those."""
    if is_static(expr) or isinstance(expr, Name):
        return frozenset()
    linear = isinstance(expr, Series) or (
        isinstance(expr, Call) and expr.word in ("+", "-", "neg", "Min", "Max", "Expect")
    )
    if linear or (isinstance(expr, Call) and not WORDS[expr.word].oracle and expr.word in ("*", "/")):
        found = frozenset[str]().union(*map(_factors_of_the_run, children(expr)))
        factors = [] if linear else [free_names(child) for child in children(expr) if is_static(child)]
        return found.union(*factors)
    return free_names(expr)


def may_stay_free(claim: Claim, given: frozenset[str], steps: str) -> frozenset[str]:
    """The constants in which the claim is linear, or which it only bounds other such constants by."""
    parameters = claim.parameters
    free = {name for name, p in parameters.items() if p.degree is not None or p.role is Role.OWN or name == "d"}
    free -= given | set(parameters_of(claim.method))
    for inequality in claim.inequalities:
        free -= _factors_of_the_run(inequality.small.expr) | _factors_of_the_run(inequality.large.expr)
    for side in (claim.quantity, claim.bound):
        # A factor of a constant of the start, such as ‖w(0) − w*‖², could stay free. A value for it is simpler.
        free -= _factors_of_the_run(side.expr)
    solutions = claim.solutions(given, steps)
    for rule in solutions.step_rules:
        free -= rule.value.names
    for definition in reversed(solutions.definitions):
        if definition.name not in free:
            free -= definition.value.names
    for definition in solutions.definitions:
        if not definition.value.names & free:
            free.discard(definition.name)
    return frozenset(free)


def check_sizes(n: int, epochs: Epochs) -> None:
    if isinstance(n, bool) or not isinstance(n, int):
        raise InputError(f"n must be a whole number, not {n!r}")
    if epochs != "all" and (isinstance(epochs, bool) or not isinstance(epochs, int)):
        raise InputError(f"epochs must be a whole number or 'all', not {epochs!r}")
    if n < 1 or (epochs != "all" and epochs < 1):
        raise InputError(f"{'n' if n < 1 else 'epochs'} must be at least 1")


def _hidden_horizon(statement: Statement, origins: Mapping[str, str]) -> str:
    """For every T, why a value that was chosen would be right only for the T that stood in."""
    if "T" not in statement.free:
        return ""
    try:
        statement.validate()
    except Unsupported as error:
        return str(error)
    for requirement in statement.claim.require:
        chosen = sorted(name for name in requirement.names - statement.free if origins.get(name) == "at a limit")
        if "T" in requirement.names and chosen:
            return (
                f"the requirement {requirement.text} limits {chosen[0]} differently at each T: "
                f"give a number of epochs, or a value of {chosen[0]}"
            )
    return ""


def _short_of_a_strict_limit(claim: Claim, policy: Policy) -> Resolved:
    """Under lr < 1/L there is no largest step, and the bound is often infinite at 1/L. The step is then 1% less."""
    resolved = resolve(claim, policy)
    setting, strict = resolved.setting, [requirement for requirement in claim.require if requirement.relation == "<"]
    if resolved.origins["eta"] != "at a limit" or not strict:
        return resolved
    step = Fraction(setting.chosen["eta"])
    beyond = setting.with_values(eta=step * Fraction(100_001, 100_000))
    if all(map(beyond.meets, strict)):
        return resolved
    again = resolve(claim, replace(policy, preferred={"eta": round_near(step * Fraction(99, 100), 4)}))
    return Resolved(again.setting, resolved.origins)


def _resolved(claim: Claim, policy: Policy) -> Resolved:
    """A default gives way to the claim's requirements, but not to a value that the user chose.

    So L is settled first, then the other constants and β, and only then are the user's step and r looked at."""
    sizes = {name: value for name, value in policy.given.items() if name in ("n", "T", "b", "L", "L_F")}
    constants = {name: value for name, value in policy.given.items() if name not in ("eta", "lr", "r")}
    defaults: dict[str, Real] = {}
    for given, settled in ((sizes, {"L", "L_F"}), (constants, {*claim.constants, "beta"} - policy.ignoring)):
        if given != policy.given:
            with suppress(Inapplicable):
                early = resolve(claim, replace(policy, given=defaults | given))
                names = [name for name in settled - policy.given.keys() if early.origins.get(name) == "default"]
                defaults |= {name: early.setting.chosen[name] for name in names}
    # An equation that the user's values can no longer meet by themselves may still define a default.
    known = frozenset(policy.given).intersection(claim.parameters)
    defined = claim.solutions(known, None if policy.steps is None else policy.steps.kind).defined
    defaults = {name: value for name, value in defaults.items() if name not in defined}
    found = _short_of_a_strict_limit(claim, replace(policy, given=defaults | dict(policy.given)))
    return Resolved(found.setting, dict(found.origins) | dict.fromkeys(defaults, "default"))


def _is_timeless_lemma(statement: Statement) -> bool:
    """Such a lemma is not called proved on the strength of its first few ticks."""
    claim = statement.claim
    if not (claim.lemma and isinstance(claim.method, WrittenMethod)) or "T" in claim.names | claim.method.program.names:
        return False
    return statement.autonomous and moves_with(apply("-", claim.bound.expr, claim.quantity.expr), "t", statement)


def make_question(claim: Claim, n: int, epochs: Epochs, settings: Settings) -> Question:
    """Raises `Inapplicable` if the claim covers no such values, or no function has them."""
    check_sizes(n, epochs)
    given = read_given(claim, {name: value for name, value in settings.items() if name != "schedule"})
    for name, value in {"n": n, "T": epochs}.items():
        if name in given and given[name] != value:
            raise InputError(f"{name} is given twice")
        if value != "all":
            given[name] = Fraction(value)
    if claim.lemma and "t" in given:
        raise InputError("a lemma is proved for every t, so t cannot be set")
    steps = shape_for(claim, str(settings["schedule"]) if "schedule" in settings else None)
    if "schedule" in settings and steps.kind not in ([claim.schedule] if claim.schedule in PROFILES else PROFILES):
        raise InputError(f"the claim is not about the schedule {steps.kind!r}")
    if epochs == "all" and steps.kind in PROFILES and not steps.constant:
        raise InputError(f"the steps of the {steps.kind} schedule vary: give a number of epochs")

    known = frozenset("eta" if name == "lr" else name for name in given).intersection(claim.parameters)
    free = may_stay_free(claim, known, steps.kind)
    free |= {"T"} if epochs == "all" else set()
    # A step that a requirement ties to a free constant is chosen for that constant's default.
    resolved = _resolved(claim, Policy(given, steps=steps, ignoring=free))
    values = resolved.setting.constants
    for smoothness in {"L", "L_F"} & values.keys():
        if values.get("mu", 0) > values[smoothness]:
            raise Inapplicable(f"no function has mu = {show(values['mu'])} > {smoothness} = {show(values[smoothness])}")
    free |= {"t"} if claim.lemma else set()
    statement = Statement(resolved.setting, free)
    if _is_timeless_lemma(statement):
        statement = Statement(resolved.setting, free | {"T"})
    return Question(statement, resolved.origins, _hidden_horizon(statement, resolved.origins))
