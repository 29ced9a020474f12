"""Which times of the run an expression speaks of, and how they move with t."""

import pytest
from written import read, stated

from shufflecheck.kernel.unrolled.expressions import (
    is_random,
    moves_with,
    names_outside_ticks,
    over_components,
    steps_of,
)

LETS = {"z(0)": "w(0)", "z(k)": "z(k - 1) + w(k)", "h": ["1", "2"]}
LEMMA = {"quantity": "D(t + 1)", "bound": "D(t)", "let": LETS}
EPOCHS, STEPS = stated(n=4, **LEMMA), stated(n=4, clock="steps", **LEMMA)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Sum(f(j, w(0)) + R, (j, 1, n))", True),
        ("Sum(f(1, w(s)), (s, 1, n))", False),
        ("2*Sum(f(j, w(0)), (j, 1, n))", False),
    ],
)
def test_a_series_is_over_components_if_its_index_names_one(text, expected):
    assert over_components(read(text)) is expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [("R + G(1)", True), ("pick(0, 1)", True), ("Expect(G(1))*G(2)", True), ("Expect(G(1))", False), ("F_star", False)],
)
def test_what_may_depend_on_the_order(text, expected):
    assert is_random(read(text)) is expected


@pytest.mark.parametrize(
    ("text", "names"),
    [("R*F(w(t))", {"R"}), ("F(w(T, t))", {"t"}), ("pick(T, t)", {"t"}), ("f(pick(t, 1), w(T))", set())],
)
def test_names_outside_ticks(text, names):
    assert names_outside_ticks(read(text, EPOCHS)) == names


@pytest.mark.parametrize(
    ("text", "in_epochs", "in_steps"),
    [
        ("R*D(t) + F(w(t + 1)) + F(w(1 + t - n))", True, True),
        ("Sum(h[1]*D(t - s), (s, 0, 2))", True, True),
        ("F(w(t, 1))", True, False),
        ("f(pick(t, 1), w(t))", True, False),
        ("t*D(t)", False, False),
        ("D(t) + D(0)", False, False),
        ("D(T)", False, False),
        ("D(2*t)", False, False),
        ("D(t + t)", False, False),
        ("D(T - t)", False, False),
        ("D(t - t)", False, False),
        ("F(w(t, t))", False, False),
        ("Sum(D(t), (t, 0, 2))", False, False),
        ("Sum(D(s), (s, 0, t))", False, False),
        ("F(y(1))", False, False),
    ],
)
def test_what_only_moves_with_t(text, in_epochs, in_steps):
    """y is a list that speaks of the problem."""
    expr = read(text, stated(**LEMMA | {"let": LETS | {"y(0)": "w_star", "y(k)": "y(k - 1)/2"}}))
    assert (moves_with(expr, "t", EPOCHS), moves_with(expr, "t", STEPS)) == (in_epochs, in_steps)


@pytest.mark.parametrize(
    ("text", "in_epochs", "in_steps"),
    [
        ("R + F(w_star) + h[1]", None, None),
        ("D(1) + D(T)", (4, 12), (1, 3)),
        ("Sum(D(s + 1), (s, 1, 2))", (8, 12), (2, 3)),
        ("Sum(D(s), (s, 1, 0))", None, None),
        ("Sum(F_star, (s, 1, c))", None, None),
        ("F(w(2, 0))", (8, 8), (8, 8)),
        ("F(w(2, 3))", (10, 11), (10, 11)),
        ("f(pick(2, 1), w(1))", (4, 9), (1, 9)),
        ("F(z(1))", (0, 12), (0, 3)),
    ],
)
def test_the_first_and_the_last_step_that_it_looks_at(text, in_epochs, in_steps):
    """An epoch has 4 steps, and T is 3. What step i did needs the window that holds step i."""
    expr, theorem = read(text, EPOCHS), {"n": 4, "let": LETS}
    assert steps_of(expr, stated(**theorem)) == in_epochs
    assert steps_of(expr, stated(clock="steps", **theorem)) == in_steps


def test_the_entry_of_a_table_is_not_a_time():
    statement = stated(method={"start": {"p[j]": "w"}, "step": ["p[i] = w", "w = w - lr*grad(w)"]})
    assert steps_of(read("F(p(1, 1)[2])", statement), statement) == (2, 3)
