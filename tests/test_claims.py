"""The claim language reads what people write, refuses the rest, and never runs it."""

import math
from fractions import Fraction

import numpy as np
import pytest
from flint import arb
from hypothesis import given, settings
from hypothesis import strategies as st

from shufflecheck import InputError, Schedule, load_claim, make_claim, save_claim
from shufflecheck.language.arithmetic import FLOATS, RIGOROUS
from shufflecheck.language.orders import Order
from shufflecheck.language.setting import Setting, bind
from shufflecheck.library import built_in_claims
from shufflecheck.resolver import Policy, resolve
from shufflecheck.symbolic import symbolic
from shufflecheck.typesetting import statement

KEYS = {"method": "smg", "order": "rr", "assume": ["smooth", "bounded-below"], "quantity": "mean-grad-sq", "bound": "L"}
AT = {"n": 3, "T": 5, "beta": Fraction(1, 4), "r": 1, "L": Fraction(7, 2), "Delta": 2}
STEP = Schedule("constant", Fraction(1, 8))


def claim(**changes):
    return make_claim(KEYS | changes)


def bound(text, steps=STEP, arithmetic=FLOATS, **changes):
    formula = claim(bound=text, **changes).bound
    return (formula.floats if arithmetic is FLOATS else formula.rigorous)(bind(AT, steps, arithmetic))


def combined(parts):
    return st.one_of(
        st.builds("({} + {})".format, parts, parts),
        st.builds("({} * {})".format, parts, parts),
        st.builds("({} / {})".format, parts, parts),
        st.builds("Max({}, {})".format, parts, parts),
        st.builds("sqrt({})".format, parts),
        st.builds("log(2 + {})".format, parts),
        st.builds("({})**{}".format, parts, st.sampled_from(["2", "-1", "(1/3)", "0.5", "beta"])),
    )


@given(st.recursive(st.sampled_from(["L", "n", "T", "eta", "beta", "2", "0.1", "1e-2"]), combined, max_leaves=8))
@settings(max_examples=150)
def test_an_expression_means_what_python_would_make_of_it(text):
    names = {name: float(value) for name, value in AT.items()} | {"eta": 0.125}
    expected = eval(text, {"Max": max, "sqrt": math.sqrt, "log": math.log}, names)
    assert bound(text) == pytest.approx(expected, rel=1e-10)
    assert float(arb(bound(text, arithmetic=RIGOROUS))) == pytest.approx(expected, rel=1e-10)


TOKENS = [
    "L",
    "n",
    "T",
    "t",
    "eta",
    "(",
    ")",
    ",",
    "*",
    "**",
    "/",
    "+",
    "-",
    "0",
    "9",
    "99999",
    "1e308",
    ".5",
    "sqrt",
    "exp",
    "log",
    "Max",
    "Sum",
    "[",
    "]",
    ".",
    "<=",
    "lambda",
    ":",
    "if",
    "_",
    "pi",
]


@given(st.text(max_size=30) | st.lists(st.sampled_from(TOKENS), max_size=12).map(" ".join))
@settings(max_examples=500)
def test_any_text_is_read_or_refused(text):
    try:
        assert claim(bound=text).bound.names <= {"L", "n", "T", "eta", "beta", "r"}
    except InputError as error:
        assert str(error).startswith("bound:")


@pytest.mark.parametrize(
    "text",
    [
        "__import__('os').system('true')",
        "L.__class__",
        "(lambda: 1)()",
        "[L for L in (1,)]",
        "9**9**9",
        "(2*L)**(10**9)",
        "((9**300)**300)**300",
        "exp(10**9*log(9*L))",
        "Max(exp(exp(exp(100))), 1)",
        "1e999999999",
        "1/0",
        "sqrt(-1)",
        "Sum(1/t, (t, 1, 10**12))",
        "(" * 500 + "L" + ")" * 500,
        "-" * 5000 + "L",
        "L # + 1",
    ],
)
def test_code_and_monsters_are_refused(text):
    with pytest.raises(InputError):
        claim(bound=text)


def test_lets_cannot_blow_up_or_loop():
    doubling = {"a0": "L + n"} | {f"a{k + 1}": f"sqrt(a{k}) + log(a{k})" for k in range(60)}
    with pytest.raises(InputError, match=r"nodes|depth"):
        claim(bound="a60", let=doubling)
    with pytest.raises(InputError, match="itself"):
        claim(bound="a", let={"a": "b", "b": "a"})


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"bound": "Detla"}, "did you mean 'Delta'"),
        ({"bound": "sigma"}, "needs 'variance'"),
        ({"bound": "sqr(L)"}, "did you mean 'sqrt'"),
        ({"bound": "L/t"}, "outside a Sum"),
        ({"bound": "eta", "schedule": "cosine"}, r"eta\(t\)"),
        ({"requires": []}, "did you mean 'require'"),
        ({"require": ["L"]}, "not a comparison"),
        ({"method": "smgg"}, "did you mean 'smg'"),
        ({"assume": ["smoth"]}, "did you mean 'smooth'"),
        ({"quantity": "last-potential"}, "not defined"),
        ({"let": {"L": "2"}}, "already has a meaning"),
        ({"version": 3}, "version"),
    ],
)
def test_mistakes_are_named(changes, message):
    with pytest.raises(InputError, match=message):
        claim(**changes)


def test_numbers_are_exact():
    assert bound("0.1 + 0.2 - 3/10 + sqrt(9/4)*L^2", arithmetic=RIGOROUS) * 8 == 147


@pytest.mark.parametrize("kind", ["diminishing", "exponential", "cosine"])
def test_sums_follow_the_schedule(kind):
    t = np.arange(1, 6)
    raw = {"diminishing": (t + 1) ** (-1 / 3), "exponential": 0.1 ** (t / 5), "cosine": 1 + np.cos(t * np.pi / 5)}[kind]
    steps = raw / raw[0] / 8
    expected = (steps[0] ** 3 + np.sum(steps[:-1] ** 3)) / steps.sum() + np.sum(np.cumsum(steps))
    text = "Sum(eta(t - 1)**3, (t, 1, T))/Sum(eta(t), (t, 1, T)) + Sum(Sum(eta(s), (s, 1, t)), (t, 1, T))"
    for arithmetic in (FLOATS, RIGOROUS):
        assert float(bound(text, Schedule(kind, Fraction(1, 8)), arithmetic, schedule=kind)) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("require", "expected"),
    [("eta <= 1/L", Fraction(2, 7)), ("eta == 2/(L + n)", Fraction(4, 13)), ("0 < eta*(1 + eta) <= 6", 2)],
)
def test_the_largest_step_is_exact_when_it_can_be(require, expected):
    assert resolve(claim(require=[require]), Policy(AT)).setting.values["eta"] == expected


@pytest.mark.parametrize("require", ["eta < 1/L", "eta**2 <= 1/(L*n)"])
def test_an_open_or_irrational_limit_is_met_from_the_safe_side(require):
    limited = claim(require=[require])
    setting = resolve(limited, Policy(AT)).setting
    assert setting.unmet() is None
    assert setting.with_values(eta=setting.values["eta"] * Fraction(100_001, 100_000)).unmet() is not None


def test_a_requirement_with_t_covers_every_epoch():
    limited = claim(schedule="any", require=["eta(t) <= 1/L"])
    values = resolve(limited, Policy(AT)).setting.values
    for largest, covered in ((0.2, True), (0.3, False)):
        steps = Schedule.given([0.1, 0.1, largest, 0.1, 0])
        assert (Setting(limited, values | {"eta": steps.eta}, steps, Order("rr")).unmet() is None) == covered


@pytest.mark.parametrize("name", built_in_claims())
def test_claims_survive_saving_with_a_byte_order_mark_and_crlf(name, tmp_path):
    path = tmp_path / "saved.toml"
    save_claim(load_claim(name), path)
    path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n"))
    assert symbolic(load_claim(path).bound) == symbolic(load_claim(name).bound)
    assert statement(load_claim(path)) == statement(load_claim(name))


def test_the_theorems_are_the_papers():
    at = AT | {"Theta": 1, "sigma": 2, "G": 3, "g0": 1}
    steps, (L, beta) = np.array([0.05, 0.04, 0.04, 0.01, 0.01]), (3.5, 0.25)
    values, total, cubes = bind(at, Schedule.given(steps), FLOATS), steps.sum(), 0.05**3 + np.sum(steps[:-1] ** 3)
    first, noise = 8 / ((1 - beta) * total), 4 * L**2 * (5 - 3 * beta) / (1 - beta) * cubes / total
    delta1 = 4 + (1 / L + 0.05) + 2 * L * 0.05**2 * 9
    third = delta1 / ((1 - beta**3) * total) + L**2 * 9 * cubes / total + 36 * beta**3 / (1 - beta**3)
    for name, expected in (("smg-1", first + 9 * noise), ("smg-2", first + 2 * noise), ("smg-3", third)):
        assert load_claim(name).bound.floats(values) == pytest.approx(expected)
