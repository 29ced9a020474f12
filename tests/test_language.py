"""A claim is read as written, or refused, and a symbol has one value throughout."""

import math
import re
from fractions import Fraction

import numpy as np
import pytest
from flint import fmpq
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from shufflecheck import InputError, load_claim, make_claim, save_claim
from shufflecheck.language.arithmetic import FLOATS, RIGOROUS, Irrational, Undefined
from shufflecheck.language.evaluate import Scope
from shufflecheck.language.expr import Shape
from shufflecheck.language.orders import ORDER_KINDS, Order
from shufflecheck.language.program import Interpreter, Tick
from shufflecheck.language.schedules import Schedule
from shufflecheck.language.setting import Inapplicable, Setting
from shufflecheck.resolver import Policy, resolve
from shufflecheck.typesetting import spell
from shufflecheck_problems.errors import Unsupported

KEYS = {"method": "sgd", "order": "rr", "assume": ["smooth", "strongly-convex"], "quantity": "last-gap", "bound": "L"}


def claim(**changes):
    return make_claim(KEYS | changes)


def resolved(given=(), **changes):
    return resolve(claim(**changes), Policy({name: Fraction(value) for name, value in dict(given).items()})).setting


def bound(given=(), **changes):
    setting = resolved(given, **changes)
    return setting.claim.bound.rigorous(setting.scope(RIGOROUS))


AT = {"n": 3, "T": 4, "L": "7/2", "mu": "1/3", "R": "5/4", "eta": "1/8"}
LEAVES = st.sampled_from([*AT, "lr", "2", "0.3", "7"])
FORMS = ["({} + {})", "({} - {})", "{}*{}", "{}/({})", "-{} + {}", "({})**2/({})", "Max({}, {})", "Min({}, 1, {})"]
# What people type by mistake: a missing *, a missing operand, a second argument.
SLIPS = ["eta({} + {})", "lr({}*{})", "L({} - {})", "{} {}", "({})({})", "sqrt({}, {})", "{}, {}", "eta(T)*{}/{}"]


def expressions(forms):
    return st.recursive(LEAVES, lambda parts: st.builds(str.format, st.sampled_from(forms), parts, parts), max_leaves=7)


def by_python(text):
    """Python's own reading, in rationals."""
    names = {name: Fraction(value) for name, value in AT.items()} | {"Max": max, "Min": min, "Q": Fraction}
    return eval(re.sub(r"\d+\.?\d*", r'Q("\g<0>")', text), names | {"lr": names["eta"] / names["n"]})


@settings(max_examples=150)
@given(expressions(FORMS))
def test_an_expression_has_the_value_that_python_gives_it(text):
    try:
        expected = by_python(text)
    except ZeroDivisionError:
        assume(False)
    assert bound(AT, bound=text) == fmpq(*expected.as_integer_ratio())


@settings(max_examples=150)
@given(expressions(FORMS + SLIPS))
def test_no_name_in_an_expression_is_dropped(text):
    try:
        read = spell(claim(bound=text).bound.expr)
    except InputError:
        return
    typed = re.findall(r"[A-Za-z]+", text.replace("lr", "eta/n"))
    operands = [name for name in typed if name in AT]
    assert [name for name in re.findall(r"[A-Za-z]+", read) if name in AT] == operands


@given(
    st.sampled_from(["diminishing", "exponential", "cosine", "constant"]),
    st.sampled_from(["lam", "rho", "gamma", "beta", "lr"]),
    st.sampled_from(["1/5", "0.9", "1/(2 + L)", "1/sqrt(1 + T)"]),
    st.sampled_from(["smg", "sgd-momentum"]),
)
def test_a_let_has_one_value_in_the_bound_the_schedule_and_the_run(schedule, name, value, method):
    shapes = {"lam": ["diminishing"], "rho": ["exponential"], "gamma": ["diminishing", "exponential", "cosine"]}
    assume(schedule in shapes.get(name, ["constant"]))
    setting = resolved({"T": 5, "n": 4}, method=method, schedule=schedule, bound=name, let={name: value})
    in_bound, plan = float(setting.claim.bound.floats(setting.scope(FLOATS))), setting.plan
    first, second = plan.schedule.steps(5)[:2]
    profile = {"diminishing": 2 ** (-1 / 3), "exponential": 0.1**0.2 / 5 ** (1 / 3)}
    in_run = {
        "lam": lambda: 1 / ((first / second) ** 3 - 1) - 1,
        "rho": lambda: (second / first) ** 5,
        "gamma": lambda: first / profile.get(schedule, (1 + math.cos(math.pi / 5)) / 5 ** (1 / 3)),
        "beta": lambda: float(plan.beta),
        "lr": lambda: first / 4,
    }
    assert in_run[name]() == pytest.approx(in_bound, rel=1e-9)


def test_gamma_with_constant_steps_needs_a_definition_unless_the_file_is_of_version_1(tmp_path):
    with pytest.raises(InputError) as refusal:
        claim(bound="1/gamma")
    pasted = re.findall(r'gamma = "(.*?)"', str(refusal.value))
    assert [bound({"eta": 1, "T": 8, "n": 2}, bound="gamma", let={"gamma": line}) for line in pasted] == [fmpq(1, 2), 2]
    old = claim(bound="gamma", version=1)
    assert bound({"eta": 1, "T": 8}, bound="gamma", version=1) == 2
    save_claim(old, tmp_path / "old.toml")
    assert load_claim(tmp_path / "old.toml").bound == old.bound


def test_a_written_method_with_its_own_lr_has_that_step_wherever_the_claim_names_eta():
    own = {"method": {"step": "w = w - lr*grad(w)"}, "let": {"lr": "1/(8*L)"}}
    assert bound({"n": 3, "L": 1}, bound="eta", **own) == fmpq(3, 8)
    own = {"method": {"step": "w = w - lr(t)*grad(w)"}, "let": {"lr(t)": "1/t"}}
    weighted = resolved({"n": 2, "T": 3}, schedule="any", quantity="mean-grad-sq", **own)
    assert list(weighted.schedule.steps(3)) == pytest.approx([2, 1, 2 / 3])


def test_adam_has_one_beta():
    assert resolved(method="adam", bound="beta").values["beta"] == Fraction(9, 10)
    with pytest.raises(Inapplicable, match=r"beta == 0\.9"):
        resolved({"beta": 0}, method="adam", bound="beta")
    assert bound(method="adam", bound="beta", let={"beta": "0.9"}) == fmpq(9, 10)
    with pytest.raises(Inapplicable, match="beta"):
        resolved(method="adam", bound="beta", let={"beta": "1/2"})


@pytest.mark.parametrize(
    ("name", "changes"),
    [
        ("R", {"assume": ["smooth", "convex", "norm(grad_f(j, w)) <= R"]}),
        ("rho", {"schedule": "exponential", "assume": ["smooth", "norm(grad_f(j, w)) <= rho*norm(grad_F(w))"]}),
        ("mu", {"method": {"start": {"m": "0"}, "step": ["m = mu*m + grad(w)", "w = w - lr*m"]}}),
    ],
)
def test_a_parameter_of_the_claim_is_not_taken_for_a_constant_of_the_same_name(name, changes):
    assert name in claim(**changes).parameters
    assert claim(parameters=["R"], bound="R").own == ()
    with pytest.raises(InputError, match=f"{name} comes with the"):
        claim(parameters=[name], **changes)


def test_beta_in_an_assumption_is_below_1_only_where_it_is_the_momentum():
    assume = ["smooth", "norm(grad_F(w) - grad_F(v)) <= beta*norm(w - v)"]
    assert claim(assume=assume, parameters=["beta"]).own == ("beta",)
    assert claim(assume=assume, method="smg").has_momentum
    with pytest.raises(InputError, match="put yours in parameters"):
        claim(assume=assume)


def test_a_requirement_on_the_next_step_binds_in_the_last_epoch_too():
    setting = resolved({"T": 1}, schedule="diminishing", require="eta(t + 1) <= 1/L")
    assert float(setting.values["eta"]) == pytest.approx(1.5 ** (1 / 3), rel=1e-6)
    assert "is not met" in setting.with_values(eta=Fraction(100)).unmet()


@pytest.mark.parametrize(
    "changes",
    [
        {"bound": "eta(T + 1)"},
        {"bound": "Sum(eta(s + 1), (s, 1, T))"},
        {"bound": "Sum(eta(T + 2 - s), (s, 1, T))"},
        {"bound": "a(T)", "let": {"a(0)": "0", "a(t)": "a(t - 1) + eta(t + 1)"}},
        {"method": {"step": "w = w - lr(t + 1)*grad(w)"}},
    ],
)
def test_a_step_after_T_meets_the_requirements_if_the_claim_speaks_of_it(changes):
    ahead = claim(schedule="any", require="eta(t) <= 1/L", **changes)
    values = {"n": 2, "T": 1, "L": 1, "mu": 1, "R": 1, "sigma_star": 1, "eta": 1}
    assert Setting(ahead, values, Schedule.given([1, 1]), Order("rr")).unmet() is None
    assert "is not met" in Setting(ahead, values | {"eta": 2}, Schedule.given([1, 2]), Order("rr")).unmet()


def test_in_a_lemma_a_requirement_on_the_next_step_binds_the_first_unless_that_has_its_own():
    lemma = {"schedule": "any", "quantity": "F(w(t + 1))", "bound": "F(w(t))"}
    values = {"n": 2, "T": 2, "t": 0, "L": 1, "mu": 1, "R": 1, "sigma_star": 1, "eta": 2}

    def unmet(*require):
        return Setting(claim(require=require, **lemma), values, Schedule.given([2, 1]), Order("rr")).unmet()

    assert "is not met" in unmet("eta(t + 1) <= 1/L")
    assert unmet("eta(t + 1) <= 1/L", "eta(1) <= 2/L") is None
    spelled = resolved({"T": 3}, require="eta(t + 1) == 1/(t + 8)", **lemma)
    assert list(spelled.schedule.steps(3)) == pytest.approx([1 / 8, 1 / 9, 1 / 10])


def test_a_lemma_with_a_constant_step_may_not_count_a_changing_limit_from_0():
    lemma = {"quantity": "F(w(t + 1))", "bound": "F(w(t))"}
    with pytest.raises(InputError, match="changes with t"):
        claim(require="lr(t + 1) <= 2/(L*(t + 2))", **lemma)
    assert claim(require=["lr(t + 1) <= 1/L", "lr(t) <= 2/(L*(t + 1))"], **lemma).lemma


def test_a_theorem_that_counts_its_steps_from_0_binds_the_first():
    keys = {"schedule": "any", "let": {"h(t)": "eta(t + 1)"}, "require": "h(t) <= 1/L"}
    values = {"n": 2, "T": 2, "L": 1, "mu": 1, "R": 1, "sigma_star": 1, "eta": 2}
    assert "is not met" in Setting(claim(**keys), values, Schedule.given([2, 1]), Order("rr")).unmet()
    assert Setting(claim(version=1, **keys), values, Schedule.given([2, 1]), Order("rr")).unmet() is None


def test_a_constant_step_may_restrict_the_tick_of_a_lemma():
    late = resolved({"T": 9, "eta": "1/4"}, require="t >= 1/eta", quantity="F(w(t))")
    assert late.with_values(t=4).unmet() is None
    assert "is not met" in late.with_values(t=3).unmet()


def test_floats_do_not_go_through_every_tick_of_a_very_long_run():
    setting = resolved({"T": 2}, schedule="any", require="eta(t) <= 1/t")
    assert setting.claim.require[0].excess(setting.scope(FLOATS), 10**12) == pytest.approx(math.log(10**12 / 2))


def test_a_run_that_is_longer_than_T_meets_the_requirements_to_its_end():
    longer = claim(schedule="any", require="eta(t) <= 1/L", quantity="norm(w(T + 1) - w_star)**2")
    values = {"n": 2, "T": 1, "L": 1, "mu": 1, "R": 1, "sigma_star": 1, "eta": 1}
    assert Setting(longer, values, Schedule.given([1, 1]), Order("rr")).unmet() is None
    assert "is not met" in Setting(longer, values | {"eta": 2}, Schedule.given([1, 2]), Order("rr")).unmet()


@pytest.mark.parametrize(
    ("require", "given", "expected"),
    [
        (["L == 25*mu", "eta == 25/(9*L)"], {}, {"mu": "1/25", "eta": "25/9"}),
        (["L == 25*mu", "eta == 25/(9*L)"], {"mu": 2}, {"L": 50, "eta": "1/18"}),
        (["eta*L == 1", "eta == 1/4"], {}, {"L": 4}),
        (["1/lr == 2*(mu*n + L)"], {"n": 4}, {"eta": "2/3"}),
        (["eta*L + eta*mu == 2"], {}, {"eta": "4/3"}),
        (["eta**2*T == 4/L**2"], {"T": 9}, {"eta": "2/3"}),
        (["T == n**2", "n == 3"], {}, {"T": 9}),
        (["sigma_star == 0", "eta < 1/L"], {}, {"sigma_star": 0, "eta": "0.9999999"}),
        (["T >= 40*L/mu", "eta == 1/L"], {"T": 50}, {"mu": "4/5"}),
        (["n >= 7*L/mu"], {"L": 1, "mu": "1/2"}, {"n": 14}),
    ],
)
def test_requirements_are_solved_exactly(require, given, expected):
    values = resolved(given, require=require).values
    assert {name: values[name] for name in expected} == {name: Fraction(v) for name, v in expected.items()}


def test_an_irrational_step_is_exact_and_never_passes_for_a_rational():
    setting = resolved(require="eta == sqrt(2)/L", bound="eta**2")
    assert isinstance(setting.values["eta"], Irrational) and setting.unmet() is None
    assert setting.claim.bound.rigorous(setting.scope(RIGOROUS)).contains(2)
    with pytest.raises(Unsupported):
        Fraction(setting.values["eta"])
    assert "is not met" in setting.with_values(eta=Fraction(math.sqrt(2))).unmet()


@pytest.mark.parametrize(
    ("changes", "steps"),
    [
        ({"require": "eta(t) == h[t]/L", "let": {"h": ["sqrt(2)", 2, "sqrt(2)"]}}, [2**0.5, 2, 2**0.5]),
        ({"require": ["eta(1) == sqrt(2)/L", "eta(2) == 2/L", "eta(3) == 1/L"]}, [2**0.5, 2, 1]),
        ({"require": ["eta(t) == eta(1)*(T - t + 1)/T", "eta(1) <= 3/L"]}, [3, 2, 1]),
        ({"require": ["eta(1) == 1/(2*L)", "eta(t + 1) == eta(t)*(1 - eta(t))"]}, [1 / 2, 1 / 4, 3 / 16]),
        ({"require": ["eta(t) == eta(t - 1)/sqrt(2)", "eta(t) <= 2"]}, [2, 2**0.5, 1]),
        ({"require": "lr(t) == 1/a(t)", "let": {"a(1)": 1, "a(t + 1)": "a(t) + t"}}, [2, 1, 1 / 2]),
        ({"require": "eta(t) == a(t)", "let": {"a(T)": 1, "a(t)": "2*a(t + 1)"}}, [4, 2, 1]),
    ],
)
def test_steps_may_be_listed_irrational_or_recursive(changes, steps):
    setting = resolved({"T": 3}, schedule="any", **changes)
    assert setting.schedule.steps(3) == pytest.approx(steps, rel=1e-6)


@pytest.mark.parametrize(
    ("changes", "given"),
    [
        ({"require": "eta(t) == t/L", "schedule": "nonincreasing"}, {"T": 3}),
        ({"require": "eta(t) == 2 - t", "schedule": "any"}, {"T": 3}),
        ({"require": "eta(t) == 0*t", "schedule": "any"}, {"T": 3}),
        ({"require": "eta(t) == h[t]", "schedule": "any", "let": {"h": [1, 2]}}, {"T": 3}),
        ({"require": "eta == 1 - 2*L"}, {"L": 1}),
        ({"require": "eta*R == R + 1"}, {"R": 0}),
        ({"require": "n == sqrt(2)"}, {}),
        ({"require": ["eta <= 1/L", "eta >= 2/L"]}, {}),
        ({"batch": 2}, {"n": 3}),
        ({"batch": "b", "order": "subsets", "clock": "steps"}, {"n": 3, "b": 4}),
        ({"quantity": "F(w(t + 1))", "bound": "F(w(t))"}, {"T": 3, "t": 3}),
    ],
)
def test_values_that_the_claim_does_not_cover_are_inapplicable(changes, given):
    with pytest.raises(Inapplicable):
        resolved(given, **changes)


def test_a_setting_in_floats_or_with_another_order_is_not_covered():
    setting = resolved(order="fixed", schedule="nonincreasing")
    assert setting.unmet() is None
    assert setting.with_values(eta=0.5).unmet() is not None
    for shape, order in (
        (setting.shape, Order("rr")),
        (setting.shape, Order.given([[0, 1], [1, 0]])),
        (Schedule.given([1] * 99 + [2]), setting.order),
    ):
        assert "not of the claim's kind" in Setting(setting.claim, setting.chosen, shape, order).unmet()
    assert Order.given([[0, 1], [1, 0]]).is_of(ORDER_KINDS["any"], 2, 5)


def test_a_lemma_is_resolved_at_its_last_tick_and_may_restrict_it():
    lemma = {"quantity": "F(w(t + 2))", "bound": "F(w(t, 1))"}
    assert resolved({"T": 9}, **lemma).values["t"] == 7
    assert resolved({"T": 9}, require="t <= 4", **lemma).values["t"] == 4


def test_an_index_is_never_captured():
    lets = {"A(s)": "Sum(s*t, (t, 1, 2))", "B": "t**2", "C(t)": "B + 1"}
    assert bound(bound="Sum(A(t), (t, 1, 3))", let=lets) == 18
    assert bound(bound="Sum(B, (t, 1, 3)) + C(10)", let=lets) == 115
    assert bound({"n": 5}, bound="Sum(m, (n, 1, 3))", let={"m": "n"}) == 15


def test_a_long_recurrence_needs_no_deep_stack_and_a_missing_term_is_undefined():
    lets = {"a(0)": 0, "a(t)": "a(t - 1) + b(t)", "b(0)": 1, "b(t)": "b(t - 1)", "h": [1, 2]}
    assert bound({"T": 3000}, bound="a(T)", let=lets) == 3000
    for text in ("h[3]", "a(-1)", "h[T/200]", "Mean(t, (t, 1, 0))"):
        with pytest.raises(Undefined):
            bound(bound=text, let=lets)


def test_a_let_or_a_parameter_hides_a_word_but_not_inside_a_named_method_or_assumption():
    hidden = claim(method="adam", parameters=["k", "v", "d"], bound="F + k*v*d + norm", let={"F": "2", "norm": "3"})
    assert hidden.own == ("k", "v", "d") and "F" in hidden.quantity.words
    assert "k" not in hidden.method.program.parameters
    assert all("v" not in inequality.names for inequality in hidden.inequalities)
    assert resolve(hidden, Policy()).setting.dimension is None


def test_the_shape_of_a_buffer_follows_from_what_it_is_given():
    lines = ["w = w - lr*m/sqrt(1 + a)", "g = grad(w)", "m = g", "a += norm(g)**2", "p[i] = g"]
    program = claim(method={"start": {"m": 0, "a": 0, "p[j]": 0}, "step": lines}).method.program
    assert [slot.shape for slot in program.slots] == [Shape.PRIMAL, Shape.PRIMAL, Shape.SCALAR, Shape.PRIMAL]
    scope = Scope({"n": np.float64(2)}, {"grad": lambda w: 2 * w, "dot": np.dot})
    run, tick = Interpreter(program, FLOATS), Tick(np.float64(0.5), np.float64(0.5), i=np.float64(2))
    state = run.step(run.step(run.start((np.ones(2),), scope, tick), scope, tick), scope, tick)
    assert state["w"] == pytest.approx([2 / 3] * 2) and state["a"] == pytest.approx(8 + 32 / 9)
    assert np.array(state["p"]) == pytest.approx(np.array([[0, 0], [4 / 3, 4 / 3]]))


@pytest.mark.parametrize(
    ("changes", "symmetric"),
    [
        ({"quantity": "Mean(f(j, w(T)), (j, 1, n)) + f(pick(0, 1), w(1))"}, True),
        ({"quantity": "f(1, w(T))"}, False),
        ({"quantity": "Sum(j*f(j, w(T)), (j, 1, n))"}, False),
        ({"quantity": "Sum(f(j, w(T)), (j, 2, n))"}, False),
        ({"quantity": "pick(0, 1)"}, False),
        ({"method": {"step": "w = w - lr*i*grad(w)"}}, False),
        ({"method": {"step": "w = w - lr*grad_f(i, w)"}}, True),
    ],
)
def test_a_claim_knows_whether_its_components_can_be_renumbered(changes, symmetric):
    assert claim(**changes).symmetric == symmetric


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"quantity": "w(T) - w_star"}, r"is a vector, but a scalar is needed: did you mean norm\(w\(T\) - w_star\)"),
        ({"quantity": "norm(w(T) - R)"}, "adds a scalar and a vector"),
        ({"quantity": "norm(F(w(T)))"}, "takes a vector"),
        ({"quantity": "F(w)"}, "needs its time"),
        ({"quantity": "psi(w(T))"}, "needs 'regulariser'"),
        ({"quantity": "Phi(w(T))"}, "outside a game"),
        ({"quantity": "F(w(norm(w(0))))"}, "not on the run"),
        ({"quantity": "last-gapp"}, "did you mean 'last-gap'"),
        ({"bound": "R**2/(eta(T + 1))"}, r"eta\*\(T \+ 1\)"),
        ({"bound": "R/eta(n)", "schedule": "any"}, r"eta\*\(n\)"),
        ({"bound": "1/t"}, "t stands outside a Sum"),
        ({"bound": "b"}, "needs the key batch"),
        ({"require": "F(w(0)) <= 1"}, "cannot stand in a requirement"),
        ({"assume": ["smooth", "norm(grad_f(j, w)) <= j"]}, "different constant for each"),
        ({"assume": ["smooth", "norm(grad_f(1, w)) <= 1"]}, "different constant for each"),
        ({"bound": "L[1]"}, "different L for each"),
        ({"bound": "Pr(L)"}, "high-probability"),
        ({"workers": 4}, "several workers"),
        ({"lower_bound": "1"}, "lower bounds"),
        ({"method": {"step": "w = w - lr*grad(w) + normal(0, 1)"}}, "randomness inside a method"),
        ({"method": {"step": "w = w - lr*norm(grad(w))"}}, "a term of this is a scalar"),
        ({"method": {"step": "x = x - lr*grad(x)"}}, "called w"),
        ({"method": {"step": "w = w - lr*m"}}, "goes in the method's start"),
        ({"method": {"step": ["d = beta*d + grad(w)", "w = w - lr*d"]}}, "d is used before it is assigned"),
        ({"method": {"step": "w = w - lr(t)*grad(w)"}, "schedule": "any", "clock": "steps"}, r"write lr or lr\(k\)"),
        ({"method": {"step": "w = w - lr(k)*grad(w)"}, "schedule": "any"}, r"write lr or lr\(t\)"),
        ({"let": {"gamma": "1/(2*L)"}, "bound": "R**2/(gamma*T)"}, "nothing ties gamma to the step"),
        ({"parameters": ["gamma"], "require": "gamma <= 1/L"}, "nothing ties gamma to the step"),
        ({"method": {"step": ["L = 2", "w = w - grad(w)/L"]}}, "already has a meaning"),
        ({"method": {"step": ["beta = 0.5", "w = beta*w"]}, "bound": "beta"}, "also a parameter"),
        ({"method": {"step": "w = w", "end_epoch": "w = grad(w)"}}, "only in a method's step"),
        ({"method": {"step": "w = w - grad_f(i, w)"}, "batch": 2}, "no meaning with a batch"),
        ({"method": {"step": "w = w", "bound": "1"}}, r"bound is under \[method\]"),
        ({"let": {"a(t)": "a(t - 1)"}, "bound": "a(T)"}, "needs a first term"),
    ],
)
def test_a_mistake_is_named(changes, message):
    with pytest.raises(InputError, match=message):
        claim(**changes)


def test_a_mistake_in_a_file_has_its_line_and_its_place(tmp_path):
    lines = ['method = "sgd"', 'order = "rr"', 'assume = "smooth"', 'quantity = "last-gap"', 'bound = "2*c"', "[let]"]
    (tmp_path / "c.toml").write_text("\n".join([*lines, 'c = "L*(1 + Thta)"']))
    with pytest.raises(InputError) as refusal:
        load_claim(tmp_path / "c.toml")
    assert "line 7, bound: unknown symbol 'Thta'" in str(refusal.value)
    assert str(refusal.value).endswith("\n    L*(1 + Thta)\n           ^^^^")


def test_only_the_start_of_an_iterate_is_known_before_the_run():
    method = {"start": {"x": "grad_F(w)"}, "step": "w = w - lr*x"}
    assumed = ["smooth", "norm(w(0)) <= 1", "norm(x(0)) <= 1", "norm(w(0, 1)) <= 1", "norm(w(T)) <= 1"]
    assert [one.on_the_run for one in claim(method=method, assume=assumed).written_out] == [False, True, True, True]
