"""What is kept of an atom and of a requirement is what docs/whole-proofs.md lists, and is true."""

import math
from contextlib import nullcontext
from functools import cache

import pytest
from flint import fmpq

from shufflecheck.kernel.whole.box import UNIT, Interval
from shufflecheck.kernel.whole.ratio import MAX_DEGREE, ONE, ZERO, Ratio
from shufflecheck.kernel.whole.region import Condition
from shufflecheck.kernel.whole.symbols import BEFORE, FIRST, NONNEGATIVE, POSITIVE, STEP, TICK, Atom, Symbols
from shufflecheck.library import make_claim
from shufflecheck_problems.errors import Unsupported

# n and T are at least 1, L and eta are positive, a and c are at least 0, and 0 ≤ beta < 1.
n, T, L, eta, a, c, beta = map(Ratio.symbol, ("n", "T", "L", "eta", "a", "c", "beta"))
tick, before, first = map(Ratio.symbol, (TICK, BEFORE, FIRST))
HALF, TWO = Ratio.of(fmpq(1, 2)), Ratio.of(2)
FROM_ONE = Interval(fmpq(1))
BELOW_ONE = Interval(fmpq(0), fmpq(1), has_high=False)


@cache
def claim(schedule="constant", time="T", own=("a", "c")):
    keys = {"method": "sgd", "order": "rr", "assume": ["smooth"], "schedule": schedule, "parameters": list(own)}
    return make_claim(keys | {"quantity": f"norm(w({time}))**2", "bound": " + ".join([*own, "beta"])})


@pytest.fixture
def symbols():
    return Symbols(claim())


def name_of(atom):
    (name,) = atom.variables
    assert atom == Ratio.symbol(name)
    return name


def kept(symbols, atom):
    """Its interval, and what lies below and above it."""
    name = name_of(atom)
    return symbols.intervals.get(name), set(symbols.atoms[name].below), set(symbols.atoms[name].above)


def test_a_parameter_ranges_over_its_domain(symbols):
    ends = {name: (i.low, i.has_low, i.high) for name, i in symbols.intervals.items()}
    assert ends == {
        **dict.fromkeys(("n", "T"), (1, True, None)),
        **dict.fromkeys(("L", "eta"), (0, False, None)),
        **dict.fromkeys(("a", "c", TICK), (0, True, None)),
        "beta": (0, True, 1),
    }
    assert symbols.intervals["beta"] == BELOW_ONE


def test_a_parameter_cannot_take_the_name_of_one_of_our_variables():
    symbols = Symbols(claim(own=("_tick", "eta_")))
    assert not (symbols.names["_tick"] + symbols.names["eta_"]).variables & {TICK, "eta_"}
    assert symbols.names["_tick"] != symbols.names["eta_"]


@pytest.mark.parametrize(
    ("schedule", "time", "falling"),
    [("any", "T", False), ("nonincreasing", "t", True), ("cosine", "T", True), ("cosine", "t", False)],
)
def test_earlier_steps_are_larger_only_if_the_steps_fall(schedule, time, falling):
    symbols, below = Symbols(claim(schedule, time)), {eta} if falling else set()
    assert symbols.intervals[STEP] == NONNEGATIVE
    assert kept(symbols, before) == (NONNEGATIVE, below, set())
    assert kept(symbols, first) == (POSITIVE if falling else NONNEGATIVE, below, set())


def test_a_polynomial_in_counts_is_whole(symbols):
    assert symbols.is_whole(n * T - 2 * tick)
    assert not any(map(symbols.is_whole, (n + T / 2, n / T, n + L)))


def test_the_steps_that_can_be_named(symbols):
    assert (symbols.step(T), symbols.varying) == (eta, {TICK})
    symbols = Symbols(claim("any"))
    assert symbols.varying == {TICK, STEP, BEFORE}
    assert [symbols.step(at) for at in (tick + 1, tick, ONE, ZERO)] == [eta, before, first, first]
    for at in (tick + 2, tick - 1, TWO, T):
        with pytest.raises(Unsupported, match="a step other than"):
            symbols.step(at)


def test_only_equal_expressions_share_an_atom(symbols):
    atoms = [symbols.root(a, 2), symbols.root(c, 2), symbols.root(a, 3), symbols.wave("cos", a), symbols.wave("sin", a)]
    assert len(set(atoms)) == 5
    assert symbols.root(a, 2) == atoms[0]


def test_an_atom_is_a_function_of_known_variables_only(symbols):
    symbols.root(symbols.log(a), 2)
    with pytest.raises(Unsupported, match="component's number"):
        symbols.extreme("Max", a, Ratio.symbol("j"))


@pytest.mark.parametrize(
    ("make", "value"),
    [
        (lambda s: s.pi(), math.pi),
        (lambda s: s.root(TWO, 2), 2**0.5),
        (lambda s: s.root(Ratio.of(fmpq(4, 9)), 3), (4 / 9) ** (1 / 3)),
        (lambda s: s.exp(-TWO), math.exp(-2)),
        (lambda s: s.exp(10 * TWO), math.exp(20)),
        (lambda s: s.log(HALF), math.log(0.5)),
        (lambda s: s.log((3 * s.pi() ** 2 + 1) / (s.pi() + 2)), math.log((3 * math.pi**2 + 1) / (math.pi + 2))),
    ],
)
def test_a_number_is_enclosed_to_six_places(symbols, make, value):
    interval, below, above = kept(symbols, make(symbols))
    assert value - 1e-6 < float(interval.low) < value < float(interval.high) < value + 1e-6
    assert (below, above) == ({Ratio.of(interval.low)}, {Ratio.of(interval.high)})


def test_an_enclosure_lies_one_unit_outside_the_seventh_place(symbols):
    assert kept(symbols, symbols.pi())[0] == Interval(fmpq(31415925, 10**7), fmpq(31415928, 10**7))


def test_a_function_of_a_wide_atom_is_enclosed_at_all_its_values(symbols):
    wide = symbols.atom(Atom("wide", ()), Interval(fmpq(1), fmpq(2)))
    interval, _, _ = kept(symbols, symbols.exp(wide))
    assert float(interval.low) < math.e and math.e**2 < float(interval.high)


def test_a_number_without_an_enclosure_is_treated_as_a_variable(symbols):
    assert kept(symbols, symbols.root(symbols.wave("cos", ONE), 2))[0] == NONNEGATIVE
    assert kept(symbols, symbols.exp(1 / symbols.wave("cos", ONE)))[0] == POSITIVE
    assert kept(symbols, symbols.exp(symbols.root(symbols.wave("cos", ONE), 2)))[0] == POSITIVE
    assert kept(symbols, symbols.root(-ONE, 2))[0] == NONNEGATIVE


@pytest.mark.parametrize(("word", "argument"), [("log", 0), ("log", -1), ("exp", 21)])
def test_an_undefined_or_huge_number_is_refused(symbols, word, argument):
    with pytest.raises(Unsupported, match="undefined or very large"):
        getattr(symbols, word)(Ratio.of(argument))


def test_rational_values_are_exact(symbols):
    assert [symbols.root(ZERO, 2), symbols.root(Ratio.of(fmpq(8, 27)), 3)] == [0, fmpq(2, 3)]
    assert [symbols.exp(ZERO), symbols.log(ONE), symbols.power(ZERO, ZERO), symbols.power(a, ZERO)] == [1, 0, 1, 1]
    assert not symbols.atoms


@pytest.mark.parametrize(("base", "interval"), [(n, FROM_ONE), (L, POSITIVE), (a, NONNEGATIVE), (a - c, NONNEGATIVE)])
def test_the_interval_of_a_root(symbols, base, interval):
    assert kept(symbols, symbols.root(base, 2)) == (interval, set(), set())


def test_full_powers_of_roots_are_reduced(symbols):
    inner = symbols.root(a, 3)
    outer = symbols.root(inner + 1, 2)
    assert symbols.reduced((5 * inner**7 + inner**2) / (inner**3 + 1)) == (5 * a**2 * inner + inner**2) / (a + 1)
    assert symbols.reduced(outer**6) == a + 3 * inner**2 + 3 * inner + 1
    assert symbols.power(a, Ratio.of(fmpq(-4, 3))) == 1 / (a * inner)
    wave = symbols.wave("cos", a)
    assert symbols.reduced(wave**4) == wave**4


def test_the_largest_power(symbols):
    limit = Ratio.of(MAX_DEGREE)
    assert symbols.power(a, -limit) == a**-MAX_DEGREE
    assert symbols.power(a**MAX_DEGREE, ONE) == a**MAX_DEGREE
    for base, exponent in ((a, -limit - 1), (a, 1 / (limit + 1)), (c * a ** (MAX_DEGREE + 1), TWO)):
        with pytest.raises(Unsupported, match="the power"):
            symbols.power(base, exponent)


@pytest.mark.parametrize(
    ("base", "exponent", "rest", "multiple", "constant"),
    [
        (L, 2 * n + 3, n, 2, 3),
        (L, 1 - a + c, a - c, -1, 1),
        (L, n - 1, n, 1, -1),
        (L, (2 * n + 2) / L, (n + 1) / L, 2, 0),
        (L, n / 2 + 1, n / 2 + 1, 1, 0),
        (L, 2 * n + HALF, 2 * n + HALF, 1, 0),
        (beta, 2 * n + 3, n, 2, 3),
        (beta, -2 * n - 1, n, -2, -1),
        (beta, 2 * n, n, 2, 0),
        (beta, -n, n, -1, 0),
        (beta, 2 * a - 2 * c, a - c, 2, 0),
        # At β = 0 and a − c = −1 these have a value, and β^(a − c) has none.
        (beta, a - c + 1, a - c + 1, 1, 0),
        (beta, c - a, c - a, 1, 0),
        (ZERO, 1 - a, 1 - a, 1, 0),
        (ZERO, n + 1, n + 1, 1, 0),
        # A negative base has the power 2c at c = 1/2, but not the power c.
        (a - 1, 2 * c, 2 * c, 1, 0),
        (a - 1, -2 * c, -2 * c, 1, 0),
        (a - 1, 2 * T + n, 2 * T + n, 1, 0),
        (a - 1, 2 * T + 2, T, 2, 2),
        (a - 1, c + 1, c, 1, 1),
        # In pieces these would be 0/0 at β = 0.
        (beta, n - 1, n - 1, 1, 0),
        (beta, 2 - n, 2 - n, 1, 0),
    ],
)
def test_the_pieces_of_a_power(symbols, base, exponent, rest, multiple, constant):
    power = symbols.power(base, exponent)
    ((name, atom),) = symbols.atoms.items()
    assert (atom.word, atom.arguments) == ("power", (base, rest))
    assert power == Ratio.symbol(name) ** multiple * base**constant
    assert not symbols.promises


@pytest.mark.parametrize(
    ("base", "rest", "multiple", "constant"), [(beta, T, 1, -1), (beta, T, -1, 2), ((a - c) / L, n, 2, -2)]
)
def test_a_rate_that_may_be_0_to_the_0_must_keep_its_base_from_0(symbols, base, rest, multiple, constant):
    assert symbols.power(base, multiple * rest + constant) == symbols.power(base, rest) ** multiple * base**constant
    assert symbols.promises == [1 / base.numerator**2]


@pytest.mark.parametrize(
    ("base", "exponent", "interval", "below", "above"),
    [
        (a - c, n, None, set(), set()),
        (a, c, NONNEGATIVE, set(), set()),
        (L, a - c, POSITIVE, set(), set()),
        (a, n, NONNEGATIVE, {1 + n * (a - 1)}, set()),
        (beta, n, BELOW_ONE, {1 + n * (beta - 1)}, {beta}),
        (1 / n, T, Interval(fmpq(0), fmpq(1), has_low=False), {1 + T * (1 / n - 1)}, {1 / n}),
        (beta, L, BELOW_ONE, set(), set()),
        (1 + beta, n, POSITIVE, {1 + n * beta}, set()),
        (beta, n - 1, UNIT, set(), set()),
        (beta, a - c, NONNEGATIVE, set(), set()),
    ],
)
def test_what_is_kept_of_a_power(symbols, base, exponent, interval, below, above):
    assert kept(symbols, symbols.power(base, exponent)) == (interval, below, above)


def test_what_is_kept_of_an_exponential(symbols):
    assert kept(symbols, symbols.exp(a)) == (POSITIVE, {1 + a}, set())
    assert kept(symbols, symbols.exp(beta)) == (POSITIVE, {1 + beta}, {1 / (1 - beta)})
    assert kept(symbols, symbols.exp(1 + beta)) == (POSITIVE, {2 + beta}, set())
    assert kept(symbols, symbols.exp(1 / n)) == (POSITIVE, {1 + 1 / n}, set())


def test_only_a_multiple_of_T_makes_an_exponential_a_rate(symbols):
    assert symbols.exp(-a * T) == symbols.power(symbols.exp(-a), T)
    for argument in (T**2, T + 1, T * symbols.root(T, 2), a / T):
        assert symbols.atoms[name_of(symbols.exp(argument))].arguments == (argument,)


def test_what_is_kept_of_a_logarithm_and_of_a_wave(symbols):
    assert kept(symbols, symbols.log(n)) == (NONNEGATIVE, {1 - 1 / n}, {n - 1})
    assert symbols.log(1 / n) == -symbols.log(n)
    assert kept(symbols, symbols.log(L)) == (None, set(), set())
    assert kept(symbols, symbols.wave("sin", a)) == (Interval(fmpq(-1), fmpq(1)), set(), set())


def test_an_evident_extreme_is_no_atom(symbols):
    for pair in ((n, beta), (beta, n), (1 / a, ZERO)):
        larger, smaller = pair if pair[0] != beta else pair[::-1]
        assert (symbols.extreme("Max", *pair), symbols.extreme("Min", *pair)) == (larger, smaller)


@pytest.mark.parametrize(
    ("one", "other", "of_max", "of_min"),
    [
        (L, eta, POSITIVE, POSITIVE),
        (L, a, POSITIVE, NONNEGATIVE),
        (a, c, NONNEGATIVE, NONNEGATIVE),
        (a, c - 1, NONNEGATIVE, None),
        (a - 1, c - 1, None, None),
    ],
)
def test_what_is_kept_of_an_extreme(symbols, one, other, of_max, of_min):
    assert kept(symbols, symbols.extreme("Max", one, other)) == (of_max, {one, other}, set())
    assert kept(symbols, symbols.extreme("Min", one, other)) == (of_min, set(), {one, other})
    assert symbols.extreme("Max", one, other) == symbols.extreme("Max", other, one)


def test_an_atom_depends_on_its_arguments_and_a_sum_on_T_in_place_of_the_tick():
    symbols = Symbols(claim("nonincreasing"))
    nested = symbols.root(symbols.extreme("Max", before, a) + first, 2)
    assert symbols.depends_on(nested * c) == {BEFORE, FIRST, "a", "c"}
    assert symbols.depends_on(symbols.atom(Atom("sum", (eta * nested / (tick + 1),)), None)) == {FIRST, "a", "T"}


@pytest.mark.parametrize(
    ("time", "base", "refused"),
    [("T", T - tick, True), ("t", 1 - Ratio.symbol("t"), True), ("T", tick + 1, False), ("T", a - c, False)],
)
def test_a_root_that_may_lose_its_value_in_a_later_tick(time, base, refused):
    symbols = Symbols(claim(time=time))
    symbols.wave("cos", -symbols.now)
    symbols.root(n, 2)
    root = symbols.root(base, 2)
    symbols.refuse_changing_roots(known=root.variables)
    with pytest.raises(Unsupported, match="a root that changes") if refused else nullcontext():
        symbols.refuse_changing_roots(known=frozenset())


def consequences(symbols, value, strict=False):
    """The conditions that a requirement gives, besides itself."""
    symbols.conditions.clear()
    symbols.require(value, strict)
    assert all(condition.strict == strict for condition in symbols.conditions)
    return {condition.value for condition in symbols.conditions[1:]}


@pytest.mark.parametrize(
    ("value", "polynomial"),
    [
        (1 / L - eta, 1 - eta * L),
        ((a - 1) / (beta - 1), 1 - a),
        ((a - 1) / (beta - 1) ** 2, a - 1),
        ((a - 1) / (beta - 1) ** 3, 1 - a),
        ((a - 1) / (c - 1), (a - 1) * (c - 1)),
        ((a - 1) / (1 - c) ** 2, a - 1),
    ],
)
@pytest.mark.parametrize("strict", [False, True])
def test_a_requirement_loses_its_denominator(symbols, value, polynomial, strict):
    symbols.require(value, strict)
    symbols.require(value, strict)
    assert symbols.conditions == [Condition(polynomial, strict)]


def test_a_requirement_on_a_power_is_strict_only_if_it_cannot_be_0_over_0(symbols):
    power, root = symbols.power(beta, T), symbols.root(a, 2)
    for value, strict in ((power - HALF, True), (root / beta - 1, True), (power / beta - root, False)):
        symbols.conditions.clear()
        symbols.require(value, strict=True)
        assert symbols.conditions[0].strict == strict


@pytest.mark.parametrize("strict", [False, True])
def test_a_root_is_taken_out_of_a_requirement(symbols, strict):
    root = symbols.root(a, 3)
    assert consequences(symbols, c - 1 - L * root, strict) == {c - 1, (c - 1) ** 3 - L**3 * a}
    assert consequences(symbols, c - 1 - L * root**2, strict) == {c - 1, (c - 1) ** 3 - L**3 * a**2}
    assert consequences(symbols, L * root**2 - c, strict) == {L**3 * a**2 - c**3}


def test_a_root_stays_if_the_sides_may_have_either_sign(symbols):
    root = symbols.root(a, 2)
    for value in (L * root + c - 1, (L - 1) * root - c, 1 - root - root**2):
        assert not consequences(symbols, value)


def test_only_a_root_is_raised_to_a_power(symbols):
    assert not consequences(symbols, 1 - symbols.power(a, c))


def test_an_atom_is_replaced_by_what_lies_on_its_safe_side(symbols):
    largest, least = symbols.extreme("Max", a, c), symbols.extreme("Min", a, c)
    assert consequences(symbols, 1 - eta * largest**2, strict=True) == {1 - eta * a**2, 1 - eta * c**2}
    assert consequences(symbols, least - eta) == {a - eta, c - eta}
    assert not consequences(symbols, largest - eta)
    assert not consequences(symbols, 1 - eta * least)


def test_an_atom_stays_where_the_requirement_is_not_monotone_between_it_and_its_bounds(symbols):
    """Max(1, c − 5) = 1 meets 4 − z² ≥ 0, but c − 5 may be −5. Likewise for the others."""
    assert consequences(symbols, 4 - symbols.extreme("Max", ONE, c - 5) ** 2) == {Ratio.of(3)}
    assert not consequences(symbols, symbols.extreme("Min", a, c - 5) ** 2 - 4)
    power = symbols.power(beta, n)
    assert not consequences(symbols, 2 * power - power**2 - HALF)


def test_the_step_rule_of_the_manual(symbols):
    root = symbols.root(symbols.extreme("Max", a, c), 2)
    assert consequences(symbols, 1 / (L * root) - eta) >= {1 - eta**2 * L**2 * a, 1 - eta**2 * L**2 * c}


def test_a_limit_on_the_first_step_binds_only_steps_that_fall():
    assert consequences(Symbols(claim("nonincreasing")), 1 - L * first) == {1 - L * eta}
    assert not consequences(Symbols(claim("any")), 1 - L * first)


def test_the_number_of_conditions_is_limited(symbols):
    for size in range(250):
        symbols.require(a + size)
    assert len(symbols.conditions) == 201


def conditions(symbols, *used):
    region = symbols.region(frozenset().union(*(ratio.variables for ratio in used)))
    assert not any(condition.strict for condition in region.conditions)
    return {condition.value for condition in region.conditions}


def test_a_region_has_the_relations_of_the_atoms_that_are_needed(symbols):
    largest, least = symbols.extreme("Max", a, c), symbols.extreme("Min", a, c)
    root = symbols.root(largest, 3)
    of_largest = {largest - a, largest - c}
    assert conditions(symbols, a, c) == set()
    assert conditions(symbols, least, a, c) == {a - least, c - least}
    assert conditions(symbols, root, a, c) == {root**3 - largest, largest - root**3} | of_largest
    assert symbols.region(root.variables).depends_on(root) == {"a", "c"}


def test_a_relation_is_left_out_if_nothing_else_speaks_of_its_parameter(symbols):
    largest = symbols.extreme("Max", a, c)
    root = symbols.root(largest, 2)
    assert conditions(symbols, largest, a) == {largest - a}
    assert conditions(symbols, root, largest) == {root**2 - largest, largest - root**2}
    symbols.require(1 - c)
    assert conditions(symbols, largest) == {1 - c, largest - c}


def test_a_condition_is_left_out_if_its_atom_is_not_needed_or_if_it_may_have_no_value(symbols):
    wave, largest = symbols.wave("cos", a), symbols.extreme("Max", 1 / a, c)
    symbols.require(wave - c)
    assert conditions(symbols, wave) == {wave - c}
    assert conditions(symbols, largest, a, c) == {largest - c}


def test_nothing_may_speak_of_a_sum_that_is_only_presumed_positive():
    for speak in (lambda s, total: s.require(-total), lambda s, total: s.root(total, 2)):
        symbols = Symbols(claim("any"))
        total = symbols.atom(Atom("sum", (eta - 1,)), POSITIVE)
        symbols.presumed |= total.variables
        symbols.region(total.variables)
        speak(symbols, total)
        with pytest.raises(Unsupported, match="still to be shown"):
            symbols.region(total.variables)
