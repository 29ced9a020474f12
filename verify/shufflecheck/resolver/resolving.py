"""Choosing a value for each parameter in turn, within what the earlier ones leave to it."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from fractions import Fraction

import numpy as np

from shufflecheck.language.arithmetic import Irrational, Undefined
from shufflecheck.language.claim import Claim
from shufflecheck.language.deadline import check_time
from shufflecheck.language.formula import TOLERANCE
from shufflecheck.language.orders import Order
from shufflecheck.language.plan import validate_epochs
from shufflecheck.language.setting import Inapplicable, Setting
from shufflecheck.resolver.conditions import LARGEST, SMALLEST, Condition, conditions, ends
from shufflecheck.resolver.intervals import narrowed, nearest_miss, rationals_near
from shufflecheck.resolver.policy import Policy, Preference, largest_step, shape_for, smallest_ratio
from shufflecheck_problems.rational import Real, show

GIVEN, REQUIRED, PREFERRED, DEFAULT, LIMIT = "given", "required", "preferred", "default", "at a limit"
_USUAL_PREFERENCES: dict[str, Preference] = {"eta": largest_step, "r": smallest_ratio}
_MOST = {"n": 1e7, "b": 1e7, "d": 1e7, "T": 1e12, "t": 1e12}
_PASSES = 6


@dataclass(frozen=True)
class Resolved:
    setting: Setting
    origins: Mapping[str, str]
    """For each parameter: "given", "required" by an equation, "preferred", "default", or "at a limit" that the
    requirements set. A result shows them, so that no value is chosen silently."""


class _Stuck(Exception):
    def __init__(self, condition: Condition) -> None:
        self.condition = condition


class _Resolution:
    def __init__(self, claim: Claim, policy: Policy) -> None:
        self.claim, self.policy = claim, policy
        shape = policy.steps or shape_for(claim)
        shape = replace(shape, **{name: policy.given[name] for name in ("lam", "rho") if name in policy.given})  # type: ignore[arg-type]
        order = policy.order or Order("ig" if claim.order.adversarial else claim.order.name)
        self.given = {name: value for name, value in policy.given.items() if name in claim.parameters}
        self.lr = None if "lr" in claim.parameters else policy.given.get("lr")
        known = frozenset(self.given) | (frozenset() if self.lr is None else {"eta"})
        defined = claim.solutions(known, shape.kind).defined
        self.free = [name for name in claim.parameters if name not in known | defined]
        self.preferred = {**_USUAL_PREFERENCES, **policy.preferred}
        self.origins = dict.fromkeys(defined, REQUIRED) | dict.fromkeys(known, GIVEN)
        # Until its turn comes, a parameter stands at its default.
        self.chosen: dict[str, Real] = {name: Fraction(1) for name in claim.parameters if name not in defined}
        self.chosen |= self.given
        self.template = Setting(claim, self.chosen, shape, order)
        self.conditions = conditions(self.template, policy.limits)

    def setting(self, *, exact: bool, **changes: Real) -> Setting:
        chosen = self.chosen | changes
        if not exact:
            chosen = {name: float(value) for name, value in chosen.items()}
        setting = replace(self.template, chosen=chosen)
        if self.lr is None:
            return setting
        return setting.with_values(eta=self.lr * setting.n / setting.batch)

    def default(self, name: str) -> Real:
        parameter = self.claim.parameters[name]
        if name == "T" and self.template.shape.weights:
            return Fraction(len(self.template.shape.weights))
        default = Fraction(1) if parameter.default is None else parameter.default
        if name == "L" or "L" not in self.claim.constants or parameter.default is None or not parameter.scaling:
            return default
        smoothness = self.setting(exact=self.policy.exact).values["L"]
        usable = 0 < smoothness < math.inf and not isinstance(smoothness, Irrational)
        return default * smoothness**parameter.scaling if usable else default

    def interval(self, name: str) -> tuple[float, float]:
        low, high = ends(self.claim.parameters[name].domain, self.policy.limits.get(name))
        if name == "T" and self.template.shape.kind != "constant":
            return 2 if self.template.shape.kind == "cosine" else 1, min(high, 10**5)
        return max(low, SMALLEST), max(min(high, _MOST.get(name, LARGEST)), SMALLEST)

    def allowed(self, name: str, led: list[Condition]) -> tuple[float, float]:
        """Raises `_Stuck` at the first condition that leaves nothing."""
        low, high = self.interval(name)
        whole = self.claim.parameters[name].domain.whole
        for condition in led:

            def excess(x: float, condition: Condition = condition) -> float:
                return condition.excess(self.setting(exact=False, **{name: round(x) if whole else x}))

            found = narrowed(excess, low, high, equation=condition.equation)
            if found is None:
                # An earlier parameter has to give way, and the less so the nearer this one is.
                self.chosen[name] = Fraction(nearest_miss(excess, low, high, whole))
                raise _Stuck(condition)
            low, high = found
        if whole:
            low, high = self._whole_near(name, low, led), self._whole_near(name, high, led)
        return (0.0 if low <= 1e-130 else low), (math.inf if high >= LARGEST else high)

    def _whole_near(self, name: str, end: float, led: list[Condition]) -> int:
        return min(math.floor(end), math.ceil(end), key=lambda whole: self._failure(name, whole, led))

    def _failure(self, name: str, value: Real, led: list[Condition]) -> float:
        """0 if all the conditions hold at this value."""
        if value not in self.claim.parameters[name].domain:
            return math.inf
        setting = self.setting(exact=False, **{name: value})
        excesses = (abs(c.excess(setting)) if c.equation else c.excess(setting) for c in led)
        return max((excess for excess in excesses if excess > TOLERANCE), default=0.0)

    def choose(self, name: str, led: list[Condition]) -> None:
        default = self.default(name)
        preference = self.preferred.get(name, default)
        self.origins[name] = PREFERRED if name in self.policy.preferred else DEFAULT
        if callable(preference):
            low, high = self.allowed(name, led)
            wanted = preference(low, high, default)
        else:
            low, high = self.interval(name)
            wanted = self._within_limits(name, preference)
            if not self._failure(name, wanted, led) and self._accept(name, wanted, led):
                return
            low, high = self.allowed(name, led)
        value = min(max(wanted, low), high)
        if value in (low, high):
            self.origins[name] = LIMIT
        if not any(self._accept(name, near, led) for near in self._candidates(name, value, low, default)):
            self.chosen[name] = self._within_limits(name, Fraction(float(value)))

    def _within_limits(self, name: str, value: Real) -> Real:
        low, high = self.policy.limits.get(name, (0, math.inf))
        return min(max(value, low), high)

    def _candidates(self, name: str, value: Real, low: float, unit: Real) -> Iterator[Real]:
        if self.claim.parameters[name].domain.whole:
            yield Fraction(round(value))
        elif value <= 1e-130 and 0 in self.claim.parameters[name].domain:
            yield Fraction(0)
        if isinstance(value, Fraction) or not self.policy.exact:
            yield value
        if not self.policy.exact or not 0 < value < math.inf:
            return
        below = value > low
        for side in (below, not below):
            for near in rationals_near(float(value), below=side, unit=unit or 1, digits=self.policy.digits):
                yield self._within_limits(name, near)

    def _accept(self, name: str, value: Real, led: list[Condition]) -> bool:
        """Takes the value if the conditions hold at it: certainly, where the policy is exact."""
        if self.policy.exact:
            value = Fraction(float(value)) if isinstance(value, float) else Fraction(value)
            setting = self.setting(exact=True, **{name: value})
            if value not in self.claim.parameters[name].domain or not all(self._certain(c, setting) for c in led):
                return False
        self.chosen[name] = value
        return True

    def _certain(self, condition: Condition, setting: Setting) -> bool:
        try:
            if condition.requirement is not None:
                return setting.meets(condition.requirement)
            return (
                condition.excess(setting) <= TOLERANCE
                and _outside_limits(setting, self.policy, condition.roots) is None
            )
        except (Undefined, Inapplicable):
            return False

    def one_pass(self) -> None:
        for name in self.free:
            preference = self.preferred.get(name)
            first = self.default(name) if preference is None or callable(preference) else preference
            self.chosen[name] = self._rational(self._within_limits(name, first))
        for place, name in enumerate(self.free):
            check_time()
            later = set(self.free[place + 1 :])
            self.choose(name, [c for c in self.conditions if name in c.roots and not c.roots & later])
            if name in ("n", "b"):
                self._whole_batches(name)
            if name == "t" and "t" not in self.policy.preferred:
                self._last_tick()

    def _rational(self, value: Real) -> Real:
        return Fraction(float(value)) if self.policy.exact and isinstance(value, float) else value

    def _whole_batches(self, name: str) -> None:
        """Where the batch must divide n, b falls to a divisor, or else n rises to a multiple."""
        claim = self.claim
        if claim.text.batch is None or not (claim.order.permutes or claim.clock == "epochs"):
            return
        setting = self.setting(exact=False)
        if name == "b":
            n, most = setting.n, min(setting.batch, setting.n)
            pairs = ((k, n // k) for k in range(1, math.isqrt(n) + 1) if n % k == 0)
            self.chosen["b"] = Fraction(max(b for pair in pairs for b in pair if b <= most))
        elif "b" not in self.free:
            self.chosen["n"] = Fraction(math.ceil(setting.n / setting.batch) * setting.batch)

    def _last_tick(self) -> None:
        """The latest t at which the lemma stays within T, and meets what is required of t."""
        about_t = [c for c in self.conditions if "t" in c.roots and not c.roots & ({"eta", "r"} & set(self.free))]
        low, high = self.allowed("t", about_t)
        last = int(min(high, self.setting(exact=False).T))
        for _ in range(64):
            setting = self.setting(exact=False, t=last)
            if last <= low or setting.reach <= setting.T:
                break
            last = max(int(low), min(last - 1, last * setting.T // setting.reach))
        self.chosen["t"] = Fraction(last)

    def give_way(self, stuck: Condition) -> bool:
        """Moves one earlier parameter that can meet the condition alone, and keeps it there in the next pass.

        That is a size if one will do, and otherwise the latest that will."""
        earlier = [name for name in self.free if name in stuck.roots][:-1]
        for name in sorted(earlier, key=lambda name: (name not in ("T", "n"), -earlier.index(name))):
            before = self.chosen[name]
            try:
                low, high = self.allowed(name, [stuck])
            except _Stuck:
                self.chosen[name] = before
                continue
            value = min(max(before, low), high)
            # A little room, so that rounding does not undo it.
            slack = 1 if self.claim.parameters[name].domain.whole else 1 + (1e-6 if value == low else -1e-6)
            inside = min(max(float(value) * slack, low), high)
            self.preferred[name] = next(self._candidates(name, inside, low, 1))
            return True
        return False


def _outside_limits(setting: Setting, policy: Policy, roots: frozenset[str] | None = None) -> str | None:
    """With `roots`, only the defined parameters that depend on nothing else are looked at."""
    depends = {d.name: d.value.names for d in setting.solutions.definitions}
    slack = 0 if policy.exact else 1e-11
    for name, (low, high) in policy.limits.items():
        if name not in setting.values or (roots is not None and not (name in depends and depends[name] <= roots)):
            continue
        value = setting.values[name]
        if not low * (1 - slack) <= value <= high * (1 + slack):
            best = low if value < low else high
            return f"{name} = {float(value):.7g} is not certified; the best is {float(best):.7g}"
    return None


def _check_first_step(setting: Setting, given: Mapping[str, Real]) -> None:
    """Steps that the claim spells out leave nothing to choose, so a given eta must be the first of them."""
    if "eta" in given and setting.schedule.rules:
        first = setting.schedule.steps(1)[0]
        if not math.isclose(first, given["eta"], rel_tol=1e-12):
            raise Inapplicable(f"the claim spells out its steps, with the first {first:.7g}, not {show(given['eta'])}")


def resolve(claim: Claim, policy: Policy) -> Resolved:
    """Raises `Inapplicable` if it finds no values that the claim covers, naming what stood in the way."""
    for name, (low, high) in policy.limits.items():
        if low > high:
            raise Inapplicable(f"no value of {name} is valid")
    resolution = _Resolution(claim, policy)
    if "T" in resolution.given and policy.runs:
        validate_epochs(int(resolution.given["T"]), resolution.template.shape.constant)
    with np.errstate(all="ignore"):
        for _ in range(_PASSES):
            try:
                resolution.one_pass()
                break
            except _Stuck as stuck:
                if not resolution.give_way(stuck.condition):
                    raise Inapplicable(_why_stuck(resolution, stuck.condition)) from None
        resolution.chosen = {name: resolution._rational(value) for name, value in resolution.chosen.items()}
        setting = resolution.setting(exact=policy.exact)
        if policy.exact:
            reason = setting.unmet(policy.ignoring, runs=policy.runs)
        else:
            failed = (c for c in resolution.conditions if (abs if c.equation else float)(c.excess(setting)) > TOLERANCE)
            reason = next((f"the requirement {condition.text} is not met" for condition in failed), None)
        if reason := reason or _outside_limits(setting, policy):
            raise Inapplicable(reason)
        _check_first_step(setting, policy.given)
    return Resolved(setting, {name: resolution.origins[name] for name in claim.parameters})


def _why_stuck(resolution: _Resolution, condition: Condition) -> str:
    fixed = [f"{name} = {float(value):.7g}" for name, value in resolution.given.items() if name in condition.roots]
    where = f" ({', '.join(fixed)})" if fixed else ""
    extreme = any(value > math.sqrt(LARGEST) for value in resolution.chosen.values())
    tried = f" from {SMALLEST:g} to {LARGEST:g}" if extreme else ""
    return f"the requirement {condition.text} is not met{where} by any values{tried} that meet the rest"
