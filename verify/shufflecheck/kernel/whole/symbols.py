"""A claim's parameters as variables, and its requirements as a region.

What is not a rational function of the parameters, such as sqrt(K) or (1 − γμ)^T, becomes an *atom*: one more variable,
of which only a few true things are kept. A proof for every value that those allow is a proof for the atom's real value.
A claim speaks only of parameters at which its expressions have values, so a root's argument is taken to be at least 0.

The steps are variables too. During tick number `now` + 1 the step is `eta`, and the one before it is `BEFORE`. So a run
gives one allowed point for each tick."""

import re
from dataclasses import dataclass, field, replace
from fractions import Fraction

from flint import arb, fmpq

from shufflecheck.kernel.whole.box import Box, Interval
from shufflecheck.kernel.whole.ratio import MAX_DEGREE, ONE, ZERO, Ratio, polynomial_terms
from shufflecheck.kernel.whole.region import Condition, Region
from shufflecheck.language.claim import Claim
from shufflecheck.language.parameters import Domain
from shufflecheck_problems.errors import Unsupported

STEP, BEFORE, FIRST, TICK = "eta", "_eta_before", "_eta_first", "_tick"
FALLING = ("nonincreasing", "diminishing", "exponential", "cosine")

NONNEGATIVE = Interval(fmpq(0))
POSITIVE = Interval(fmpq(0), has_low=False)


@dataclass(frozen=True)
class Atom:
    word: str
    arguments: tuple[Ratio, ...]
    below: tuple[Ratio, ...] = ()
    above: tuple[Ratio, ...] = ()
    """Functions of earlier variables that are at most, and at least, the atom."""


@dataclass
class Symbols:
    claim: Claim
    names: dict[str, Ratio] = field(default_factory=dict)
    intervals: dict[str, Interval] = field(default_factory=dict)
    atoms: dict[str, Atom] = field(default_factory=dict)
    conditions: list[Condition] = field(default_factory=list)
    promises: list[Ratio] = field(default_factory=list)
    """What has been taken to be nonnegative in every tick. The proof must show it, and that it has a value."""
    presumed: set[str] = field(default_factory=set)
    """The atoms that are positive only by a promise. Nothing may tie them to what the promise speaks of."""

    def __post_init__(self) -> None:
        for index, (name, parameter) in enumerate(self.claim.parameters.items()):
            # A name that starts or ends with _ is one of ours.
            variable = name if re.fullmatch(r"[A-Za-z](\w*[A-Za-z0-9])?", name, re.ASCII) else f"_own{index}"
            self.names[name] = self.variable(variable, _interval(parameter.domain))
        self.now = self.names["t"] if self.claim.lemma else self.variable(TICK, NONNEGATIVE)
        if not self.constant_steps:
            # A step may be 0, but not all of them.
            self.intervals |= {STEP: NONNEGATIVE, BEFORE: NONNEGATIVE}
            self.intervals[FIRST] = POSITIVE if self.falling_steps else NONNEGATIVE
            step = (Ratio.symbol(STEP),) if self.falling_steps else ()
            self.atoms[BEFORE] = Atom(BEFORE, (Ratio.symbol(BEFORE),), below=step)
            self.atoms[FIRST] = Atom(FIRST, (), below=step)

    @property
    def box(self) -> Box:
        return Box(self.intervals)

    @property
    def constant_steps(self) -> bool:
        return self.claim.schedule == "constant"

    @property
    def falling_steps(self) -> bool:
        """A lemma may speak of ticks after T, where the cosine rises again."""
        return self.claim.schedule in FALLING and not (self.claim.lemma and self.claim.schedule == "cosine")

    @property
    def varying(self) -> frozenset[str]:
        """What changes from one tick to the next."""
        return frozenset({TICK} if self.constant_steps else {TICK, STEP, BEFORE})

    def variable(self, name: str, interval: Interval) -> Ratio:
        self.intervals[name] = interval
        return Ratio.symbol(name)

    def is_whole(self, ratio: Ratio) -> bool:
        counts = {name for name, parameter in self.claim.parameters.items() if parameter.domain.whole}
        integral = ratio.bottom.is_one() and all(coefficient.q == 1 for coefficient in ratio.top.coeffs())
        return integral and ratio.variables <= counts | self.now.variables

    def step(self, tick: Ratio) -> Ratio:
        """The oracle eta."""
        if self.constant_steps or tick == self.now + 1:
            return Ratio.symbol(STEP)
        if tick == self.now:
            return Ratio.symbol(BEFORE)
        if tick in (ZERO, ONE):
            return Ratio.symbol(FIRST)
        raise Unsupported("a step other than the present one, the one before it and the first")

    def atom(self, atom: Atom, interval: Interval | None) -> Ratio:
        """Without an interval it is in no box, so nothing can be proved that depends on its value."""
        if any(argument.variables - self.intervals.keys() - self.atoms.keys() for argument in atom.arguments):
            raise Unsupported("a function of a component's number")
        for name, known in self.atoms.items():
            if (known.word, known.arguments) == (atom.word, atom.arguments):
                return Ratio.symbol(name)
        name = f"_{atom.word}{len(self.atoms)}"
        self.atoms[name] = atom
        return Ratio.symbol(name) if interval is None else self.variable(name, interval)

    def _constant(self, word: str, arguments: tuple[Ratio, ...], ball: arb) -> Ratio:
        if not (ball.is_finite() and abs(ball) < 10**9):
            raise Unsupported(f"a {word} that is undefined or very large")
        low = fmpq(int((ball * 10**7).lower().floor().unique_fmpz()) - 1, 10**7)
        high = fmpq(int((ball * 10**7).upper().ceil().unique_fmpz()) + 1, 10**7)
        return self.atom(Atom(word, arguments, (Ratio.of(low),), (Ratio.of(high),)), Interval(low, high))

    def _ball(self, ratio: Ratio) -> arb | None:
        """An enclosure, if it is a number."""
        if self.depends_on(ratio) or not self.box.defined(ratio):
            return None
        totals = []
        for polynomial in (ratio.top, ratio.bottom):
            totals.append(arb(0))
            for powers, coefficient in polynomial_terms(polynomial):
                term = arb(coefficient)
                for name, power in powers.items():
                    interval = self.intervals[name]
                    if interval.high is None:
                        return None
                    term *= arb(interval.low).union(arb(interval.high)) ** power
                totals[-1] += term
        return totals[0] / totals[1]

    def depends_on(self, ratio: Ratio) -> frozenset[str]:
        """The parameters and steps that it is a function of."""
        found: set[str] = set()
        for name in ratio.variables:
            atom = self.atoms.get(name)
            if atom is None or atom.word == name:
                found.add(name)
            elif atom.word == "sum":
                found |= (self.depends_on(atom.arguments[0]) - self.varying) | {"T"}
            else:
                found = found.union(*map(self.depends_on, atom.arguments))
        return frozenset(found)

    def lasts(self, ratio: Ratio) -> bool:
        """Whether it is a function of variables that have intervals and keep their values from tick to tick."""
        return ratio.variables <= self.intervals.keys() and not self.depends_on(ratio) & self.varying

    def pi(self) -> Ratio:
        return self._constant("pi", (), arb.pi())

    def root(self, base: Ratio, degree: int) -> Ratio:
        arguments, number = (base, Ratio.of(degree)), base.number
        if number is not None and number >= 0:
            guess = fmpq(number.p.root(degree), number.q.root(degree))
            if guess**degree == number:
                return Ratio.of(guess)
        ball = self._ball(base)
        if ball is not None and ball > 0:
            return self._constant("root", arguments, ball.root(degree))
        if self.box.nonnegative(base - 1):
            return self.atom(Atom("root", arguments), Interval(fmpq(1)))
        return self.atom(Atom("root", arguments), POSITIVE if self.box.positive(base) else NONNEGATIVE)

    def refuse_changing_roots(self, known: frozenset[str]) -> None:
        """For a tick that the run need not have. There the argument of a root that is not `known` may be negative."""
        changing = self.varying | self.now.variables
        bases = [atom.arguments[0] for name, atom in self.atoms.items() if atom.word == "root" and name not in known]
        if any(self.depends_on(base) & changing and not self.box.nonnegative(base) for base in bases):
            raise Unsupported("a root that changes from tick to tick, in a tick that the run need not have")

    def power(self, base: Ratio, exponent: Ratio) -> Ratio:
        """With an exponent k·e + c, where k and c are whole, this is (base^e)^k·base^c."""
        number = exponent.number
        if number is not None:
            if max(abs(number.p), number.q) > MAX_DEGREE or max(base.degrees.values(), default=0) > MAX_DEGREE:
                raise Unsupported(f"the power {number}")
            return self.reduced((base if number.q == 1 else self.root(base, int(number.q))) ** int(number.p))
        multiple, constant = self._whole_parts(base, exponent)
        if multiple * constant < 0 and not self.box.positive(base):
            # At a base of 0 the product is 0/0, though the power may be 0⁰ = 1. So the proof must keep the base from 0,
            # as it does if it shows that this has a value.
            self.promises.append(1 / base.numerator**2)
        atom = self._power_atom(base, (exponent - constant) / multiple)
        return self.power(atom, Ratio.of(multiple)) * self.power(base, Ratio.of(constant))

    def _whole_parts(self, base: Ratio, exponent: Ratio) -> tuple[int, int]:
        """The k and c of `power`. They are 1 and 0 if the exponent is to stay in one piece."""
        constant = fmpq(0)
        if exponent.bottom.is_one():
            constant = sum((c for powers, c in polynomial_terms(exponent.top) if not powers), constant)
        multiple = exponent.top.leading_coefficient()
        if constant.q != 1 or multiple.q != 1:
            return 1, 0
        rest = (exponent - constant) / multiple
        # Where the base is negative and e is a fraction, the power may have a value though base^e has none.
        if abs(multiple) > 1 and not (self.box.nonnegative(base) or self.is_whole(rest)):
            return 1, 0
        if not self.box.positive(base):
            # The same goes where the base is 0 and e is negative.
            has_value = bool(base) and self.box.nonnegative(rest)
            if (constant > 0 or multiple < 0) and not has_value:
                return 1, 0
            # A base such as β does reach 0. Only a rate needs the pieces.
            if multiple * constant < 0 and self.box.nonnegative(base) and "T" not in exponent.variables:
                return 1, 0
        return int(multiple.p), int(constant.p)

    def _power_atom(self, base: Ratio, exponent: Ratio) -> Ratio:
        box, arguments = self.box, (base, exponent)
        if not box.nonnegative(base):
            return self.atom(Atom("power", arguments), None)
        interval = POSITIVE if box.positive(base) else NONNEGATIVE
        at_most_one = box.nonnegative(1 - base) and box.nonnegative(exponent)
        if at_most_one:
            below_one = box.positive(1 - base) and box.positive(exponent)
            interval = replace(interval, high=fmpq(1), has_high=not below_one)
        if not box.nonnegative(exponent - 1):
            return self.atom(Atom("power", arguments), interval)
        bernoulli = 1 + exponent * (base - 1)
        return self.atom(Atom("power", arguments, (bernoulli,), (base,) if at_most_one else ()), interval)

    def exp(self, argument: Ratio) -> Ratio:
        """exp(c·T) is exp(c)^T, so that it is seen to be a rate."""
        ball, ticks = self._ball(argument), self.names["T"]
        if ball is not None:
            return self._constant("exp", (argument,), ball.exp()) if argument else ONE
        if "T" in argument.variables and "T" not in self.depends_on(argument / ticks):
            return self.power(self.exp(argument / ticks), ticks)
        above = (1 / (1 - argument),) if self.box.positive(1 - argument) else ()
        return self.atom(Atom("exp", (argument,), (1 + argument,), above), POSITIVE)

    def log(self, argument: Ratio) -> Ratio:
        ball = self._ball(argument)
        if ball is not None:
            return ZERO if argument == 1 else self._constant("log", (argument,), ball.log())
        for sign in (1, -1):
            large = argument**sign
            if self.box.nonnegative(large - 1):
                return self.atom(Atom("log", (large,), (1 - 1 / large,), (large - 1,)), NONNEGATIVE) * sign
        return self.atom(Atom("log", (argument,)), None)

    def wave(self, word: str, argument: Ratio) -> Ratio:
        return self.atom(Atom(word, (argument,)), Interval(fmpq(-1), fmpq(1)))

    def extreme(self, word: str, a: Ratio, b: Ratio) -> Ratio:
        """Max or Min."""
        a, b = sorted((a, b), key=repr)
        for small, large in ((a, b), (b, a)):
            if self.box.nonnegative_where_defined(large - small):
                return large if word == "Max" else small
        enough = any if word == "Max" else all
        interval = NONNEGATIVE if enough(map(self.box.nonnegative_where_defined, (a, b))) else None
        if enough(map(self.box.positive, (a, b))):
            interval = POSITIVE
        sides = ((a, b), ()) if word == "Max" else ((), (a, b))
        return self.atom(Atom(word, (a, b), *sides), interval)

    def reduced(self, ratio: Ratio) -> Ratio:
        """With each root's full powers replaced by its argument."""
        for name, atom in reversed(self.atoms.items()):
            if atom.word == "root" and name in ratio.variables:
                base, degree = atom.arguments[0], _degree(atom)
                parts = [
                    sum(
                        (c * base ** (k // degree) * Ratio.symbol(name) ** (k % degree) for k, c in enumerate(cs)), ZERO
                    )
                    for cs in (ratio.numerator.coefficients(name), ratio.denominator.coefficients(name))
                ]
                ratio = parts[0] / parts[1]
        return ratio

    def require(self, value: Ratio, strict: bool = False) -> None:
        """Notes that value ≥ 0 at each allowed point, and what follows from that without its last atom."""
        # The denominator is not 0 there, so a factor of it whose sign is known can go, and any other can move up.
        # The exception is 0⁰, which `power` may write as 0/0. The numerator is then 0.
        if any(self.atoms[name].word == "power" for name in value.variables & self.atoms.keys()):
            strict = strict and self.box.defined(value)
        polynomial = value.numerator
        constant, factors = value.bottom.factor()
        polynomial *= 1 if constant > 0 else -1
        for factor in (Ratio(factor) for factor, power in factors if power % 2 == 1):
            if not self.box.nonnegative(factor):
                polynomial *= -ONE if self.box.nonnegative(-factor) else factor
        if Condition(polynomial, strict) in self.conditions or len(self.conditions) > 200:
            return
        self.conditions.append(Condition(polynomial, strict))
        name = next((name for name in reversed(self.atoms) if name in polynomial.variables), None)
        if name is None:
            return
        atom, (rest, *middle, leading) = self.atoms[name], polynomial.coefficients(name)
        if atom.word == "root" and not any(middle):
            # Two nonnegative sides keep their order when both are raised to the root's degree.
            power = atom.arguments[0] ** (len(middle) + 1)
            if self.box.nonnegative(-leading):
                self.require(rest, strict)
                self.require(rest ** _degree(atom) - (-leading) ** _degree(atom) * power, strict)
                return
            if self.box.nonnegative(leading) and self.box.nonnegative(-rest):
                self.require(leading ** _degree(atom) * power - (-rest) ** _degree(atom), strict)
                return
        # A polynomial that falls on all of [0, ∞) is no smaller at a smaller value there, and likewise if it rises.
        slope, anywhere = polynomial.derivative(name), Box({**self.intervals, name: NONNEGATIVE})
        for sign, others in ((-1, atom.below), (1, atom.above)):
            if self.box.nonnegative(Ratio.symbol(name)) and anywhere.nonnegative(slope * sign):
                for other in filter(self.box.nonnegative_where_defined, others):
                    self.require(polynomial.at(name, other), strict)

    def region(self, used: frozenset[str]) -> Region:
        """Without the conditions on atoms that the variables `used` do not need."""
        related = [c.value for c in self.conditions] + [a for atom in self.atoms.values() for a in atom.arguments]
        if any(value.variables & self.presumed for value in related):
            raise Unsupported("a requirement on, or a function of, a sum whose sign is still to be shown")
        needed = set(used)
        conditions = list(self.conditions)
        spoken_of = used.union(*(condition.value.variables for condition in conditions)) - self.atoms.keys()
        for name, atom in reversed(self.atoms.items()):
            if name in needed:
                symbol = Ratio.symbol(name)
                known = [symbol - low for low in atom.below] + [high - symbol for high in atom.above]
                if atom.word == "root":
                    known += [sign * (symbol ** _degree(atom) - atom.arguments[0]) for sign in (1, -1)]
                # A relation to a symbol of which nothing else speaks would only add a variable.
                known = [v for v in known if v.variables <= used or self.depends_on(v.at(name, 1)) <= spoken_of | used]
                conditions += map(Condition, known)
                needed = needed.union(*(value.variables for value in known))
        unused = self.atoms.keys() - needed
        kept = [c for c in conditions if self.box.defined(c.value) and not c.value.variables & unused]
        origins = {name: self.depends_on(Ratio.symbol(name)) for name in self.atoms}
        return Region(Box(dict(self.intervals)), tuple(kept), origins=origins)


def _degree(root: Atom) -> int:
    return int(root.arguments[1].top.leading_coefficient().p)


def _interval(domain: Domain) -> Interval:
    high = None if domain.high == float("inf") else Ratio.of(Fraction(domain.high)).number
    return Interval(fmpq(domain.low), high, domain.has_low, domain.has_high)
