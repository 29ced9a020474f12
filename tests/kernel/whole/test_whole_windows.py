"""The obligations for momentum under a repeated order are those of docs/whole-proofs.md."""

import pytest

from shufflecheck.kernel.gram.linear import UNIT, basis_vector, scalar, square
from shufflecheck.kernel.whole import windows
from shufflecheck.kernel.whole.ratio import ONE, Ratio
from shufflecheck.kernel.whole.symbols import BEFORE
from shufflecheck.kernel.whole.system import KNOWN
from shufflecheck.library import make_claim
from shufflecheck_problems.errors import Unsupported

n, L, G, eta, beta, c, before = map(Ratio.symbol, ("n", "L", "G", "eta", "beta", "c", BEFORE))
w, error, older = map(basis_vector, ("the iterate", "e", "B"))
AVERAGE = "m = beta*m + (1 - beta)*grad(w)"


def momentum(*lines, start="0*w", **more):
    return {"start": {"m": start}, "step": list(lines)} | more


def claim(**keys):
    usual = {"method": momentum(AVERAGE, "w = w - lr*m"), "order": "so", "parameters": ["c"], "bound": "0"}
    usual |= {"assume": ["smooth", "bounded-gradient", "bounded-below"]}
    return make_claim(usual | {"quantity": "Sum(norm(grad_F(w(t - 1)))**2, (t, 1, T))"} | keys)


def derived(**keys):
    return windows.derive(claim(**keys), windows.WindowsPlan()).origin


def same_form(left, right):
    difference = left - right
    return not difference.entries() and not difference.scalars


def move(induction, obligation):
    """The gradient at the epoch's start, and the way from there to its end."""
    start, end = induction.problems[obligation].mean.samples
    return start.gradient, end.point - start.point


@pytest.mark.parametrize(
    ("method", "total", "factor", "exponent"),
    [
        (momentum(AVERAGE, "w = w - lr*m"), ONE, ONE, n),
        (momentum("g = grad(w)", "m = beta*m + 3*g", "w = w - lr*(2*m + c*g)"), c + 6 / (1 - beta), 6 / (1 - beta), n),
        (momentum("g = grad(w)", "w = w - lr*c*m", "m = beta*m + 2*g"), 2 * c / (1 - beta), 2 * c / (1 - beta), n - 1),
    ],
)
def test_the_moves_of_an_epoch_and_the_facts_about_its_windows(method, total, factor, exponent):
    """The windows from the n-th on have the weight factor·β^exponent, which is 1 and not 0/0 at 0⁰."""
    induction = derived(method=method)
    tail, limit = factor * induction.symbols.power(beta, exponent), scalar(UNIT) * G**2
    gradient, way = move(induction, "epoch")
    assert not way + ((gradient + error) * (total - tail) + older * tail) * eta
    assert not move(induction, "first epoch")[1] + older * (total * eta)
    facts = {
        ("epoch", "recent windows"): limit * (L * total * eta / 2) ** 2 - square(error),
        ("epoch", "mean of recent windows"): limit - square(gradient + error),
        ("epoch", "mean gradient"): limit - square(gradient),
        ("epoch", "older windows"): limit - square(older),
        ("first epoch", "older windows"): limit - square(older),
    }
    for (obligation, name), form in facts.items():
        assert same_form(induction.obligations.parts[obligation][f"{obligation}: {name}"], -form)


def test_an_epoch_of_batches_has_fewer_steps():
    induction = derived(batch="b")
    tail = induction.symbols.power(beta, n / Ratio.symbol("b"))
    gradient, way = move(induction, "epoch")
    assert not way + ((gradient + error) * (1 - tail) + older * tail) * eta


@pytest.mark.parametrize("schedule", ["nonincreasing", "any"])
def test_a_window_reaches_as_far_as_the_larger_of_two_steps(schedule):
    induction = derived(schedule=schedule)
    larger = before if schedule == "nonincreasing" else induction.symbols.extreme("Max", eta, before)
    fact = scalar(UNIT) * (G * L * larger / 2) ** 2 - square(error)
    assert same_form(induction.obligations.parts["epoch"]["epoch: recent windows"], -fact)


@pytest.mark.parametrize(("schedule", "larger"), [("nonincreasing", "eta(t - 1)"), ("any", "Max(eta(t), eta(t - 1))")])
def test_the_obligations_telescope(schedule, larger):
    quantity = "Sum(norm(grad_F(w(t - 1)))**2 + F(w(t)), (t, 1, T)) - F(w(0))"
    bound = f"c + Sum(eta(t - 1) + 2*{larger}, (t, 1, T))"
    induction = derived(quantity=quantity, bound=bound, schedule=schedule)
    parts = induction.obligations.parts
    larger = before if schedule == "nonincreasing" else induction.symbols.extreme("Max", eta, before)
    assert list(parts) == ["epoch", "first epoch", "finish"]

    start, end = induction.problems["epoch"].mean.samples
    assert same_form(parts["epoch"][KNOWN], scalar(UNIT) * (before + 2 * larger) - square(start.gradient) - end.value)
    assert same_form(parts["epoch"]["V[the gap]"], start.value - end.value)

    start, end = induction.problems["first epoch"].mean.samples
    known = scalar(UNIT) * (c + 3 * eta) + start.value - square(start.gradient) - end.value
    assert same_form(parts["first epoch"][KNOWN], known)
    assert same_form(parts["first epoch"]["V[the gap]"], scalar("the infimum") - end.value)


def test_the_potential_is_a_function_of_the_iterate_and_only_the_first_epoch_knows_the_start():
    unknowns = derived(bound="Delta", schedule="nonincreasing").obligations.unknowns
    assert [name for name in unknowns if name.startswith("V[")] == ["V[the gap]"]
    assert not any(name.startswith("smaller step") for name in unknowns)


def test_the_gap_at_the_start_is_bounded_in_the_first_epoch_alone():
    parts = derived(bound="Delta").obligations.parts
    has_delta = {
        name for name in parts for unknown, form in parts[name].items() if unknown != KNOWN and _delta_in(form)
    }
    assert has_delta == {"first epoch"}


def _delta_in(form):
    return "Delta" in Ratio.of(form.scalars.get(UNIT, 0)).variables


@pytest.mark.parametrize("order", ["so", "ig", "fixed"])
def test_the_orders_that_repeat(order):
    assert windows.applies_to(claim(order=order, assume=["smooth", "bounded-gradient"]))


@pytest.mark.parametrize(
    "keys",
    [
        {"order": "rr"},
        {"order": "any"},
        {"order": "iid"},
        {"clock": "steps"},
        {"assume": ["smooth"]},
        {"assume": ["bounded-gradient"]},
    ],
)
def test_other_orders_and_assumptions_are_refused(keys):
    with pytest.raises(Unsupported, match="an order that does not repeat"):
        derived(**keys)


@pytest.mark.parametrize(
    ("method", "message"),
    [
        ("sgd", "not one buffer"),
        ({"start": {"m": "0*w", "z": "w"}, "step": [AVERAGE, "w = w - lr*m"]}, "not one buffer"),
        (momentum(AVERAGE, "w = w - lr*m", end_epoch=["m = 0*m"]), "not one buffer"),
        (momentum("m = beta*m + grad(w - lr*m)", "w = w - lr*m"), "not taken at w"),
        (momentum(AVERAGE, "w = w - lr*m", start="grad_F(w)"), "not an average"),
        (momentum(AVERAGE, "w = w - lr*(m + w)"), "not an average"),
        (momentum("g = grad(w)", "z = w", "w = w - lr*m", "m = beta*m + g + z"), "not an average"),
        (momentum(AVERAGE, "w = w - lr*m/t"), "not an average"),
        (momentum(AVERAGE, "w = w + lr*m"), "not an average"),
        (momentum("g = grad(w)", "m = beta*m + g", "w = w - lr*(m - 2*g)"), "not an average"),
        (momentum("m = m/n + grad(w)", "w = w - lr*m"), "not an average"),
        (momentum("m = -beta*m + grad(w)", "w = w - lr*m"), "not an average"),
    ],
)
def test_other_methods_are_refused(method, message):
    with pytest.raises(Unsupported, match=message):
        derived(method=method)


@pytest.mark.parametrize("quantity", ["norm(grad_F(w(T)))**2", "Sum(norm(m(t))**2 + norm(w(t))**2, (t, 1, T))"])
def test_other_claims_are_refused(quantity):
    with pytest.raises(Unsupported, match="not about a sum over the iterates"):
        derived(quantity=quantity)
