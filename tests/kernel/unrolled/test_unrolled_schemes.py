"""The blocks of each scheme, with the weights that it documents, meet its equations for any sequence of links."""

from fractions import Fraction

import pytest
from small_windows import expression, method, read, same, statement, with_order

from shufflecheck.kernel.gram.linear import ONE, UNIT, scalar
from shufflecheck.kernel.unrolled import schemes
from shufflecheck.kernel.unrolled.monomials import HORIZON, NO_FACTOR, Monomial
from shufflecheck.kernel.unrolled.statement import Layout
from shufflecheck.kernel.unrolled.window import Held
from shufflecheck.language.expr import Name, Series, apply, number
from shufflecheck.language.orders import ORDER_KINDS, Law, OrderKind
from shufflecheck_problems.errors import TooLarge, Unsupported
from shufflecheck_problems.rational import from_fmpq

OVER_T = HORIZON.raised(Fraction(-1))
DELAYED = method("w = w - c", "c = b", "b = a", "a = grad(w)", start={"a": "0", "b": "0", "c": "0"})


def potential(t):
    """It stands for F(w(t)), which may be any sequence."""
    return Fraction(7 * t**3 + 1, t + 2)


def at_horizon(polynomial, horizon):
    total = 0
    for monomial, value in polynomial.terms.items():
        total += from_fmpq(value) * monomial.base**horizon * Fraction(horizon) ** sum(p for _, p in monomial.powers)
    return total


def on_a_run(pieces, weights):
    """The sum of forms in F(w), if each block adds up its windows from the ticks t with the `weights[name][t]`."""
    total = 0
    for block, form in pieces:
        samples = block.window.problem.objective.samples
        ahead = {f"F({name})": place for place, name in enumerate(samples)}
        for t, weight in weights[block.name].items():
            total += weight * sum(from_fmpq(c) * potential(t + ahead[name]) for name, c in form.scalars.items())
    return total


def assert_covers_the_run(scheme, weights, horizon, equations):
    assert [block.name for block in scheme.blocks] == list(weights)
    assert not any(block.window.steps for block in scheme.blocks if block.name.startswith("end"))
    assert [at_horizon(block.weight, horizon) for block in scheme.blocks] == [sum(w.values()) for w in weights.values()]
    sums = {name: on_a_run(own.pieces, weights) for name, own in scheme.equations.items() if name.endswith(": F(w)")}
    assert sums == {f"{name}: F(w)": 0 for name in equations}


def placed(scheme, of, text, weights, horizon):
    """The value of a reading on that run."""
    pieces, factor = scheme.place(expression(of, text) if isinstance(text, str) else text)
    return on_a_run(pieces, weights) / at_horizon(schemes.single(factor), horizon)


def total(of, body, first, last):
    return Series("Sum", expression(of, body), "t", first, apply("+", Name("T"), number(last)))


@pytest.mark.parametrize("horizon", [1, 5])
def test_the_mean_scheme_telescopes(horizon):
    found, share = statement(free=["T"]), Fraction(1, horizon)
    scheme = schemes.mean(found, Layout("mean"), OVER_T)
    weights = {"start": {0: share}, "ticks": dict.fromkeys(range(horizon), share), "end": {horizon: share}}
    assert_covers_the_run(scheme, weights, horizon, ["potential"])
    readings = [
        ("F(w(0))", potential(0)),
        ("F(w(T))", potential(horizon)),
        (total(found, "F(w(t))", number(0), -1), sum(map(potential, range(horizon)))),
        (total(found, "F(w(t))", number(1), 0), sum(map(potential, range(1, horizon + 1)))),
        (total(found, "F(w(t - 3))", number(3), 2), sum(map(potential, range(horizon)))),
    ]
    assert all(placed(scheme, found, reading, weights, horizon) == value for reading, value in readings)


@pytest.mark.parametrize("horizon", [1, 4])
@pytest.mark.parametrize("ratios", [["1/3"], ["1"], ["3"], ["1/3", "3/4"], ["1/3", "1", "2"]], ids=str)
def test_the_geometric_scheme_telescopes_at_each_ratio(ratios, horizon):
    found, ratios = statement(free=["T"]), tuple(map(Fraction, ratios))
    scheme = schemes.geometric(found, Layout("geometric", ratios=ratios))

    def gain(place, power):
        return ratios[place] ** power - (ratios[place - 1] ** power if place else 0)

    weights = {f"start at the ratio {q}": {0: gain(place, horizon - 1)} for place, q in enumerate(ratios)}
    for place, q in enumerate(ratios):
        weights[f"ticks at the ratio {q}"] = {t: gain(place, horizon - 1 - t) for t in range(1, horizon)}
    weights["end"] = {horizon: 1}
    assert_covers_the_run(scheme, weights, horizon, [f"potential at the ratio {q}" for q in ratios])
    assert placed(scheme, found, "F(w(1)) - F(w(0))", weights, horizon) == potential(1) - potential(0)
    assert placed(scheme, found, "F(w(T))", weights, horizon) == potential(horizon)


@pytest.mark.parametrize("horizon", [1, 5])
def test_the_harmonic_scheme_telescopes_twice(horizon):
    found, share = statement(free=["T"]), Fraction(1, horizon)
    scheme = schemes.harmonic(found, Layout("harmonic"))
    weights = {
        "start": {0: share},
        "ticks, times t/T": {t: t * share for t in range(1, horizon)},
        "ticks, over T": dict.fromkeys(range(1, horizon), share),
        "end": {horizon: 1},
        "end, over T": {horizon: share},
    }
    assert_covers_the_run(scheme, weights, horizon, ["potential", "second potential"])
    assert placed(scheme, found, "F(w(0))", weights, horizon) == potential(0)
    assert scheme.place(expression(found, "F(w(T))"))[1] == NO_FACTOR
    assert placed(scheme, found, "F(w(T))", weights, horizon) == potential(horizon)


@pytest.mark.parametrize("ratios", [[], [0], [-1], [0, 1], [2, 1], [1, 1]], ids=str)
def test_no_ratios_give_a_block_a_negative_weight(ratios):
    with pytest.raises(Unsupported, match="positive and increasing"):
        schemes.geometric(statement(free=["T"]), Layout("geometric", ratios=tuple(map(Fraction, ratios))))


def sums_that_are_not_of_every_tick(of):
    body, last = expression(of, "F(w(t))"), apply("+", Name("T"), number(-1))
    yield expression(of, "F(w(T)) - F(w(0))")
    yield Series("Mean", body, "t", number(0), last)
    yield Series("Sum", body, "t", Name("T"), last)
    yield Series("Sum", body, "t", apply("sqrt", number(2)), last)
    yield total(of, "F(w(t))", number(0), 0)
    for text in ("T*F(w(t))", "F(w(t + T))", "t*F(w(t))", "F(w(t)) - F(w(0))"):
        yield total(of, text, number(0), -1)


def test_for_every_horizon_a_sum_must_have_one_like_term_for_each_tick():
    found = statement(free=["T"])
    scheme = schemes.mean(found, Layout("mean"), NO_FACTOR)
    for reading in sums_that_are_not_of_every_tick(found):
        with pytest.raises(Unsupported, match="each tick in the same way"):
            scheme.place(reading)
    with pytest.raises(Unsupported, match="each tick in the same way"):
        schemes.harmonic(found, Layout("harmonic")).place(total(found, "F(w(t))", number(0), -1))


@pytest.mark.parametrize(
    ("keys", "reason"),
    [
        ({"clock": "steps"}, "T may end inside an epoch"),
        ({"method": method("w = w - k*grad(w)")}, "change with time"),
        ({"method": method("c = c + 1", "w = w", start={"c": "0"})}, "the number c"),
        ({"method": method("m = 2*m", "w = w", start={"m": "w"})}, "grow apart"),
    ],
)
def test_one_tick_stands_for_all_only_if_they_are_alike(keys, reason):
    with pytest.raises(Unsupported, match=reason):
        schemes.mean(statement({"n": 2}, free=["T"], **keys), Layout("mean"), NO_FACTOR)


def test_a_buffer_that_is_zero_for_some_ticks_is_unknown_at_any_tick():
    found = statement(method=DELAYED, free=["T"])
    assert schemes._steady_boundary(found, Layout(), schemes.lemma(found, Layout(), 0, 0).blocks[0].window) == {
        ("w", 1): Held(1, True, False),
        **{(name, 1): Held(0, False, False) for name in "abc"},
    }


@pytest.mark.parametrize(
    ("order", "law"),
    [
        ("so", Law.REPEAT),
        ("ig", Law.REPEAT),
        ("rr", Law.SHUFFLE),
        ("iid", Law.REPLACEMENT),
        ("flip-flop", Law.ADVERSARY),
    ],
)
def test_one_law_covers_every_epoch(order, law):
    assert set(map(schemes._steady_law(ORDER_KINDS[order]), (1, 2, 3))) == {law}


def test_an_order_that_settles_late_is_covered_only_if_it_permutes():
    assert schemes._steady_law(OrderKind("twice", "", (Law.SHUFFLE,) * 2, (Law.REPEAT,)))(1) is Law.ADVERSARY
    with pytest.raises(Unsupported, match="no one law"):
        schemes._steady_law(OrderKind("mixed", "", (), (Law.SHUFFLE, Law.REPLACEMENT)))


@pytest.mark.parametrize(
    ("first", "last", "steps", "unknown"),
    [(0, 1, range(1), ""), (3, 4, range(2, 4), "ab"), (4, 7, range(4, 7), "abc"), (None, 3, range(3), "abc")],
)
def test_a_lemma_starts_at_a_period_with_what_is_known_there(first, last, steps, unknown):
    found = statement({"n": 2}, method=DELAYED)
    scheme = schemes.lemma(found, Layout("lemma"), first, last)
    [block] = scheme.blocks
    state = block.window.paths[0].moments[0].state
    assert (block.window.steps, "".join(name for name in "abc" if state[name])) == (steps, unknown)
    text = f"F(w({steps.start // 2}, 1))"
    [(_, form)], factor = scheme.place(expression(found, text))
    assert same(form, read(block.window, text)) and factor == Monomial()


def test_the_numbers_of_a_state_are_carried_to_where_a_lemma_starts():
    found = statement({"n": 2}, method=method("c = c + k", "w = w", start={"c": "0"}))
    [(_, form)], _ = schemes.lemma(found, Layout("lemma"), 4, 4).place(expression(found, "c(2)"))
    assert same(form, scalar(UNIT) * (1 + 2 + 3 + 4))


@pytest.mark.parametrize(
    ("span", "last", "starts"), [(1, 0, [0]), (1, 1, [0]), (1, 4, [0, 1, 2, 3]), (2, 5, [0, 2, 4])]
)
def test_a_chain_has_each_step_in_one_window_and_ties_each_to_the_next(span, last, starts):
    found = statement(method=method("w = w - k*grad(w)"))
    scheme = schemes.chain(found, Layout(span=span), last)
    assert [block.window.steps for block in scheme.blocks] == [range(t, min(t + span, last)) for t in starts]
    weights = {f"from step {start}": {start: 1} for start in starts}
    assert_covers_the_run(scheme, weights, 1, [f"after step {start}" for start in starts[1:]])
    assert "last link" not in scheme.blocks[-1].window.problem.objective.samples
    for t in range(last + 1):
        assert placed(scheme, found, f"F(w({t}))", weights, 1) == potential(t)
    assert scheme.place(expression(found, "n"))[0][0][0] is scheme.blocks[0]


@pytest.mark.parametrize(
    ("keys", "starts"),
    [
        ({}, [0, 2, 2, 2, 8]),
        ({"order": "flip-flop"}, [0, 2, 4, 6, 8]),
        ({"method": DELAYED}, [0, 2, 4, 4, 8]),
        ({"schedule": "diminishing"}, [0, 2, 4, 6, 8]),
    ],
)
def test_a_window_is_used_again_only_from_a_like_state_with_the_same_laws_and_steps(keys, starts):
    scheme = schemes.chain(statement({"n": 2, "T": 5}, **keys), Layout(), 9)
    assert [block.window.steps.start for block in scheme.blocks] == starts


def test_so_an_order_that_settles_late_gets_a_new_window_where_it_does():
    found = with_order(statement({"n": 2}), OrderKind("late", "", (Law.SHUFFLE,) * 3, (Law.REPEAT,)))
    assert [block.window.steps.start for block in schemes.chain(found, Layout(), 10).blocks] == [0, 2, 2, 6, 6]


def test_a_window_that_is_used_again_is_read_at_its_place_in_the_run():
    found = statement({"T": 5})
    scheme = schemes.chain(found, Layout(span=2), 8)
    weights = {f"from step {start}": {start: 1} for start in (0, 2, 4, 6)}
    assert_covers_the_run(scheme, weights, 1, [f"after step {start}" for start in (2, 4, 6)])
    assert [placed(scheme, found, f"F(w({t}))", weights, 1) for t in range(9)] == list(map(potential, range(9)))


def test_a_chain_is_measured_in_periods():
    scheme = schemes.chain(statement({"n": 3}), Layout(span=2), 7)
    assert [block.window.steps for block in scheme.blocks] == [range(6), range(6, 7)]


def test_too_many_windows_are_refused(monkeypatch):
    monkeypatch.setattr(schemes, "MAX_WINDOWS", 3)
    assert len(schemes.chain(statement(), Layout(), 3).blocks) == 3
    with pytest.raises(TooLarge, match="more than 3 windows"):
        schemes.chain(statement(), Layout(), 4)


def test_an_entry_is_equated_only_if_every_link_has_it():
    scheme, x = schemes.Scheme([], None), scalar("x")
    scheme.equate("e", [("one", ONE, {"a": x, "b": x}), ("other", ONE * 2, {"a": x, "c": x})])
    [(name, spread)] = scheme.equations.items()
    assert (name, [(block, form.scalars) for block, form in spread.pieces]) == (
        "e: a",
        [("one", {"x": 1}), ("other", {"x": 2})],
    )
