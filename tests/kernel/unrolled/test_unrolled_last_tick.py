"""A lemma about a run of T ticks is proved t by t, so it must be known that no later t is left."""

import pytest
from small_windows import statement

from shufflecheck.kernel.unrolled.identities import goals
from shufflecheck.kernel.unrolled.last_tick import ends_before
from shufflecheck.kernel.unrolled.statement import Layout
from shufflecheck_problems.errors import Unsupported

LETS = {"a(0)": "0", "a(t)": "a(t - 1) + F(w(t))", "z(0)": "0", "z(t)": "F(w(9 - t))", "h": ["0", "0", "0", "3", "0"]}


def lemma(quantity, *require, **keys):
    return statement({"T": 2}, quantity=quantity, bound="t", require=list(require), let=LETS, **keys)


@pytest.mark.parametrize(
    "quantity",
    [
        "F(w(t))",
        "F(w(0)) + F(w(t))",
        "F(w(t - 1))",
        "F(w(2*t + 1))",
        "F(w(t*n))",
        "F(w(floor(3*t/4)))",
        "F(w(Max(t, 1)))",
        "F(w(t, 1))",
        "f(pick(t, 1), w(0))",
        "Abs(t - 9)*F(w(t))",
        "Sum(F(w(k)), (k, 0, t))",
        "Sum(F(w(t - k)), (k, 0, t))",
        "Sum(F(w(k)), (k, t - 1, t + 1))",
        "Sum(F(w(T - t)), (t, 0, T)) + F(w(t))",
        "Sum(eta(k), (k, t, T))*F(w(t))",
        "a(t)",
    ],
)
def test_a_lemma_that_looks_ever_further_ends_once_it_is_beyond_the_run(quantity):
    assert ends_before(4, lemma(quantity))


def test_the_entry_of_a_table_is_not_a_time():
    table = {"start": {"p[j]": "w"}, "step": ["w = w"]}
    assert ends_before(4, lemma("F(p(t, 1)[Max(2 - t, 1)])", method=table))


def test_it_does_not_end_while_it_is_within_the_run():
    assert [ends_before(t, lemma("F(w(t))")) for t in range(5)] == [False, False, False, True, True]


@pytest.mark.parametrize(
    ("quantity", "back"),
    [
        ("F(w(Abs(t - 10)))", 10),
        ("F(w(Min(t, Abs(t - 10))))", 10),
        ("F(w(0)) + F(w(10 - t))", 10),
        ("F(w(10 + (-1)*t))", 10),
        ("F(w(10 + t*(-1)))", 10),
        ("F(w(floor(40/t)))", 40),
        ("F(w(floor(100*t/t**2)))", 100),
        ("F(w(0, Max(10 - t, 0)))", 10),
        ("F(w(h[t]))", 5),
        ("Sum(F(w(k)), (k, t, 9))", 10),
        ("Sum(F(w(k)), (k, 0, 9 - t))", 9),
        ("Sum(F(w(9 - k)), (k, t, t))", 9),
        ("Sum(F(w(9 + k*t)), (k, -1, -1))", 9),
        ("Sum(F(w(9 + k*(1 - 2))), (k, t, t))", 9),
        ("Sum(Sum(F(w(9 + k*m)), (m, t, t)), (k, -1, -1))", 9),
        ("a(9 - t)", 9),
        ("z(t)", 9),
    ],
)
def test_one_that_comes_back_into_the_run_does_not_end(quantity, back):
    found = lemma(quantity)
    assert found.setting.with_values(t=4).reach > 2 >= found.setting.with_values(t=back).reach
    assert not ends_before(4, found)


def test_the_bound_may_come_back_too():
    assert not ends_before(4, statement({"T": 2}, quantity="t", bound="F(w(10 - t))"))


@pytest.mark.parametrize(
    ("require", "ends"),
    [
        ("t <= 3", True),
        ("t <= 4", False),
        ("t < 4", True),
        ("t < 5", False),
        ("t == 3", True),
        ("3 == t", True),
        ("5 == t", False),
        ("t*L <= 1", True),
        ("t <= T", True),
        ("t >= 5", False),
        ("Abs(t - 4) >= 1", False),
        ("Abs(t - 9) <= 1", False),
        ("t + 9 <= t*t", False),
        ("t <= c", False),
        ("t*eta(t) <= 1", False),
    ],
)
def test_a_requirement_ends_it_only_if_it_fails_at_every_later_t(require, ends):
    assert ends_before(4, lemma("F(w(0))", "L <= 1", require, parameters=["c"], schedule="any")) == ends


@pytest.mark.parametrize(("index", "require"), [("Min(t, Abs(t - 10))", []), ("floor(t/3)", ["Abs(t - 2) >= 1"])])
def test_a_lemma_that_is_false_only_when_it_comes_back_has_no_goals(index, require):
    """It holds at t = 0 and t = 1, says nothing at t = 2, and has a negative bound after that."""
    keys = {"quantity": f"norm(w({index}) - w_star)**2", "bound": "(2 - t)*R**2", "require": require}
    with pytest.raises(Unsupported, match="require a limit on t"):
        goals(statement(assume=["smooth", "convex"], **keys), Layout())
