"""Pasted Unicode and LaTeX mean what the typed spelling means, or are refused."""

import re
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from shufflecheck import InputError, make_claim
from shufflecheck.language.arithmetic import FLOATS
from shufflecheck.language.schedules import Schedule
from shufflecheck.language.setting import bind
from shufflecheck.typesetting import spell, text_latex

KEYS = {
    "method": "smg",
    "order": "rr",
    "assume": ["smooth", "bounded-below", "variance", "strongly-convex", "pl"],
    "quantity": "last-gap",
    "bound": "L",
}
AT = {"n": 3, "T": 5, "beta": 0.25, "L": 3.5, "Delta": 2, "sigma": 1.25, "Theta": 0.375, "mu": 0.625}
AT |= {"sigma_star": 1.75, "mu_pl": 0.3, "R": 1.1, "g0": 0.7}


def claim(**changes):
    return make_claim(KEYS | changes)


def value(text, **changes):
    with np.errstate(all="ignore"):
        return claim(bound=text, **changes).bound.floats(bind(AT, Schedule("constant", Fraction(1, 8)), FLOATS))


@pytest.mark.parametrize(
    ("pasted", "typed"),
    [
        (r"$\frac{4\Delta}{\eta(1-\beta)T}$", "4*Delta/(eta*(1 - beta)*T)"),
        ("4·Δ/(η·(1 − β)·T) + η²·L²·σ²/n", "4*Delta/(eta*(1 - beta)*T) + eta**2*L**2*sigma**2/n"),
        ("4Δ/(ηT) + η²L²σ²/n", "4*Delta/(eta*T) + eta**2*L**2*sigma**2/n"),
        ("(1 − ηµ)ᵀR² + σ⋆²/(nT)", "(1 - eta*mu)**T*R**2 + sigma_star**2/(n*T)"),
        ("σ*² + σ*L + σ_star + μ_pl + g₀", "sigma_star**2 + sigma*L + sigma_star + mu_pl + g0"),
        ("1/√T + √(1 + Θ)L + ½L + T⁻¹ + ∛n", "1/sqrt(T) + sqrt(1 + Theta)*L + L/2 + 1/T + cbrt(n)"),
        (r"$\sigma_*^2 + \sigma^2_\star + \mu_{PL} + g_0^2$", "2*sigma_star**2 + mu_pl + g0**2"),
        (r"$\frac12 L^2 T^{-2/3} + \sqrt[3]{n} + \sqrt2 L$", "L**2/2*T**(-2/3) + n**(1/3) + sqrt(2)*L"),
        (r"$\left(1-\frac{\mu}{L}\right)^{nT} \max\{L, 2\} e^{-\eta}$", "(1 - mu/L)**(n*T)*Max(L, 2)*exp(-eta)"),
        (r"$\frac{\log^2 T}{T} + \log(nT) + \log_2 n$", "log(T)**2/T + log(n*T) + log(n, 2)"),
        (r"$\sum_{t=1}^T \eta_t^2 t + L(1+\beta)$", "Sum(eta**2*t, (t, 1, T)) + L*(1 + beta)"),
        (r"$R^2 \prod_{t=1}^T (1-\mu\eta_t)^2 + L$", "R**2*(1 - mu*eta)**(2*T) + L"),
        (r"2*$L + n$**2", "2*(L + n)**2"),
        ("(1 − β)2ᵀ + η₁ᵀ + βᵀ", "(1 - beta)*2**T + eta**T + beta**T"),
        ("σ*·n + √n/T + log(L)/μ", "sigma_star*n + sqrt(n)/T + log(L)/mu"),
        (r"$\sum_{t=1}^T t \cdot L/\sum_{t=1}^T \eta_t t$", "L/eta"),
        (r"$\lceil n/2 \rceil |1 - L|$", "ceiling(n/2)*Abs(1 - L)"),
    ],
)
def test_pasted_text_has_the_typed_value(pasted, typed):
    assert value(pasted) == pytest.approx(value(typed), rel=1e-14)


@pytest.mark.parametrize(
    ("pasted", "typed"),
    [
        (r"$\mathbb{E}\|w_T - w^*\|^2$", "Expect(norm(w(T) - w_star)**2)"),
        ("‖∇F(w_T)‖² + F(w₀) − F*", "norm(grad_F(w(T)))**2 + F(w(0)) - F_star"),
        (r"$\min_{0 \le t \le T} \|\nabla F(w_t)\|^2$", "Min(norm(grad_F(w(t)))**2, (t, 0, T))"),
        (r"$\sum_{j=1}^n \langle \nabla f_j(w_{T-1}), m_T \rangle$", "Sum(dot(grad_f(j, w(T - 1)), m(T)), (j, 1, n))"),
    ],
)
def test_pasted_quantities(pasted, typed):
    assert spell(claim(quantity=pasted).quantity.expr) == typed


def test_requirements_lets_and_methods_can_be_pasted():
    method = {"start": {"m": "0"}, "step": [r"$m \leftarrow \beta m + \mathrm{grad}(w)$", "w ← w − γ·m"]}
    pasted = claim(method=method, require=["0 < γ ≤ 1/(2L)", "$n = 1$"], let={"γ": "η/n", "κ": "L/μ"}, bound="κ²")
    assert [r.relation for r in pasted.require] == ["<", "<=", "=="]
    assert spell(pasted.bound.expr) == "(L/mu)**2"
    assert [spell(a.value) for a in pasted.method.program.assignments[1:]] == ["beta*m + grad(w)", "w - lr/share/n*m"]


@pytest.mark.parametrize(
    ("text", "readings"),
    [
        ("1/2L", ["1/(2*L)", "(1/2)*L"]),
        ("$1/2L$", ["1/(2*L)", "(1/2)*L"]),
        ("Δ/ηT", ["Delta/(eta*T)", "(Delta/eta)*T"]),
        ("√2L", ["sqrt(2*L)", "sqrt(2)*L"]),
        (r"$\log nT$", ["log(n*T)", "log(n)*T"]),
        (r"$\log L/\mu$", ["log(L/...)", "log(L)/..."]),
        ("√1/T", ["sqrt(1/...)", "sqrt(1)/..."]),
        (r"$\Delta/\sum_{t=1}^T \eta_t \cdot L$", ["Sum(eta(t)*...)", "Sum(eta(t))*..."]),
        (r"$1/\mathbb{E} F(w_T) \cdot L$", ["Expect(F(w(T))*...)", "Expect(F(w(T)))*..."]),
        ("‖w_T‖2", ["norm(w(T))**2", "norm(w(T))*2"]),
        (r"$\eta^{T-1}$", ["eta(T - 1), a time", "a power"]),
        (r"$\|m_0^{(T)}\|$", ["a time", "a power"]),
        ("$2^10$", ["^{10}", "^{1}0"]),
        (r"$2\frac12$", ["plus", "times"]),
        ("$1e-8$", ["10**", "E plus"]),
        (r"$\|w_T^2\|$", ["inside an epoch", "norm"]),
        ("η^2L", ["(2*L)", "2*L"]),
        ("E‖w(T) − w_star‖²", ["expectation", "Euler"]),
        (r"$E\left(F(w_T) - F^*\right)$", ["expectation", "Euler"]),
        (r"$E F(w_T)$", ["expectation", "Euler"]),
        (r"$\mathbb{E}{\|w_T\|}^2$", ["Expect((norm(w(T)))**2)", "Expect((norm(w(T))))**2"]),
        (r"$\prod_{t=1}^T (1-\mu\eta_t) R^2$", ["*..., (t, 1, T))", "(t, 1, T))*..."]),
    ],
)
def test_two_readings_are_both_named(text, readings):
    with pytest.raises(InputError) as refusal:
        claim(bound=text)
    assert all(reading in str(refusal.value) for reading in readings)


@pytest.mark.parametrize(
    "text",
    ["η(1 − β)", "2L", r"$L \foo$", "$L", r"$L'$", "$n!$", r"$\|w_T\|_1$", "$\frac{1}{2}$", "L ∈ n", "$L_$", "$$"],
)
def test_nothing_is_skipped(text):
    with pytest.raises(InputError):
        claim(bound=text)


@pytest.mark.parametrize("letter", "𝓛ℒ𝔏𝕃")
def test_a_letter_of_another_alphabet_is_not_the_plain_one(letter):
    assert value("2𝐿") == value("2*L")
    with pytest.raises(InputError, match="is not L"):
        claim(bound=f"2{letter}")


@pytest.mark.parametrize("iterate", ["w⁰", "$w^t$", "w^0", "w^t", "w^1", "$w^{(0)}$"])
def test_an_iterate_with_a_superscript_is_not_a_power_of_every_point(iterate):
    assert claim(assume=["smooth", "norm(w**3) <= L*norm(w)**3"]).written_out
    with pytest.raises(InputError, match=r"as in w\(0\)|a time"):
        claim(assume=["smooth", f"norm({iterate} - w_star) <= L"])


LEAVES = st.sampled_from(["eta", "L", "mu", "beta", "T", "n", "Delta", "sigma_star", "g0", "2", "3", "0.5", "12"])
FORMS = ["({} + {})", "({} - {})", "({}*{})", "({}/{})", "({})**2*{}", "sqrt({})*{}", "Max({}, {})", "(log(1 + {})/{})"]
FORMS += ["(Sum(t*{}, (t, 1, T))*{})", "(({})**(1/3) - {})"]
TYPED = st.recursive(LEAVES, lambda parts: st.builds(str.format, st.sampled_from(FORMS), parts, parts), max_leaves=8)
UNICODE = {"**2": "²", "eta": "η", "bη": "β", "mu": "μ", "Delta": "Δ", "sigma_star": "σ⋆", "g0": "g₀", "sqrt": "√"}


@settings(max_examples=200)
@given(TYPED)
def test_generated_expressions_agree_in_all_three_spellings(typed):
    try:
        expected = value(typed)
    except InputError:
        return
    unicode = typed
    for plain, sign in UNICODE.items():
        unicode = unicode.replace(plain, sign)
    unicode = re.sub(r"(?<!\*)\*(?!\*)", "·", unicode).replace("-", "−")
    for text in (unicode, f"${text_latex(typed)}$", spell(claim(bound=typed).bound.expr)):
        assert value(text) == pytest.approx(expected, rel=1e-12, nan_ok=True), text
