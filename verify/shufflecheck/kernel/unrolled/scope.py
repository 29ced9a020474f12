"""What a statement covers, in words."""

from fractions import Fraction

from shufflecheck.kernel.unrolled.statement import Statement
from shufflecheck_problems.rational import Real, show

_GREEK = {"beta": "β", "Theta": "Θ", "eta": "η", "lam": "λ", "rho": "ρ"}
_FIRST = ("n", "b", "T", "eta", "beta", "r")


def fixed_values(statement: Statement) -> dict[str, Real]:
    """Every symbol that has one value, the sizes and the step first."""
    setting, schedule = statement.setting, statement.setting.schedule
    values = {name: value for name, value in setting.values.items() if name not in statement.free}
    if schedule.kind == "spelled":
        # The steps that no equation of the claim defines are η.
        values = {name: value for name, value in values.items() if name != "eta" or not _spells_every_step(statement)}
    values |= {"diminishing": {"lam": schedule.lam}, "exponential": {"rho": schedule.rho}}.get(schedule.kind, {})
    return {name: values[name] for name in _FIRST if name in values} | values


def _spells_every_step(statement: Statement) -> bool:
    setting = statement.setting
    other = setting.with_values(eta=setting.values["eta"] * 2) if "eta" in setting.chosen else setting
    return bool((setting.schedule.steps(setting.ticks) == other.schedule.steps(setting.ticks)).all())


def _short(value: Real) -> str:
    if isinstance(value, Fraction) and value.denominator < 100:
        return str(value)
    return show(value)


def fixed_text(statement: Statement) -> str:
    """As in "n = 2, T = 14, η = 1/2"."""
    return ", ".join(f"{_GREEK.get(name, name)} = {_short(value)}" for name, value in fixed_values(statement).items())


def _kind_of_problem(statement: Statement) -> str:
    """A proof takes F to be stationary at w*, unless a named convexity allows for a kink there."""
    claim = statement.claim
    if claim.game:
        return "game"
    says_which = any(name.endswith(("smooth", "convex")) for name in claim.assume)
    if "w_star" in claim.words and not says_which:
        return "differentiable function"
    return "function"


def covers(statement: Statement) -> str:
    claim, kind = statement.claim, statement.setting.schedule.kind
    ticks = ["every T"] if "T" in statement.free else []
    if claim.lemma:
        ticks = ["every t" if ticks else "every t at which it looks no further than T"]
    steps = {"constant": "constant steps", "spelled": "the steps that the claim spells out"}
    problems = f"every {_kind_of_problem(statement)} of the class in every dimension"
    if constants := [name for name in claim.parameters if name in statement.free - {"T", "t", "d"}]:
        problems += f", with any {', '.join(constants)}"
    parts = [", ".join([fixed_text(statement), *ticks]), steps.get(kind, f"{kind} steps from η"), claim.order.meaning]
    parts.append(problems)
    on_free = [r for r in claim.require if (r.names - ({"t"} if r.every_tick else set())) & statement.free]
    if on_free:
        parts.append(f"provided that {' and '.join(dict.fromkeys(requirement.text for requirement in on_free))}")
    return "; ".join(parts)
