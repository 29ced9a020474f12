"""Ceilings against PEPit, against known tight results, and on claims that are false."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from shufflecheck.library import THEOREMS, load_claim, make_claim
from shufflecheck.library.methods import _REGISTERED as METHODS
from shufflecheck.methods import Method, register
from shufflecheck.proofs import interior
from shufflecheck.proofs.bracket import bracket
from shufflecheck.proofs.layouts import layouts
from shufflecheck.proofs.statement import make_question
from shufflecheck.proofs.trials import ceiling_under, first_proof

PEPIT = sorted((Path(__file__).parent / "claims" / "pepit").glob("*.toml"))


def ceiling(claim, n, epochs, span=None, **settings):
    statement = make_question(load_claim(claim), n, epochs, settings).statement
    return (
        first_proof(statement)
        if span is None
        else ceiling_under(statement, replace(next(layouts(statement)), span=span))
    )


def descent(assume, quantity, bound, **keys):
    usual = {"method": "sgd", "order": "ig", "require": ["eta <= 1/L"]}
    return make_claim(usual | {"assume": ["smooth", *assume], "quantity": quantity, "bound": bound} | keys)


NONCONVEX = descent(["bounded-below"], "mean-grad-sq", "Delta/(eta*T*(1 - eta*L/2))")
CONVEX = descent(["convex"], "last-gap", "L*R**2/(4*T*eta*L + 2)")
STRONGLY_CONVEX = descent(["strongly-convex"], "last-dist-sq", "(1 - eta*mu)**(2*T)*R**2")


def pepit_ratio(name, n, epochs, beta, eta):
    """The same program, written for PEPit from the papers' statements."""
    pepit = pytest.importorskip("PEPit")
    from PEPit.functions import SmoothFunction

    problem = pepit.PEP()
    parts = [problem.declare_function(SmoothFunction, L=1.0) for _ in range(n)]
    w, least, noise = problem.set_initial_point(), pepit.Expression(), pepit.Expression()
    momentum, quantity = 0 * w, 0
    for epoch in range(epochs):
        gradients, values = zip(*(part.oracle(w) for part in parts), strict=True)
        gradient, value = sum(gradients[1:], gradients[0]) / n, sum(values[1:], values[0]) / n
        problem.add_constraint(value - gradient**2 / 2 >= least)
        if name == "smg-1":
            problem.add_constraint(sum((g - gradient) ** 2 for g in gradients) / n <= noise)
        if epoch == 0:
            gap, first = value - least, gradient**2
        quantity, seen = quantity + gradient**2 / epochs, []
        for part in parts if epoch < epochs - 1 else ():
            seen.append(part.gradient(w))
            direction = beta * momentum + (1 - beta) * seen[-1]
            w, momentum = w - eta / n * direction, momentum if name == "smg-1" else direction
        if name == "smg-1" and seen:
            momentum = sum(seen[1:], seen[0]) / n
        for g in (*gradients, *seen) if name == "smg-3" else ():
            problem.add_constraint(g**2 <= noise)
    if name == "smg-1":
        bound = 4 * gap / ((1 - beta) * eta * epochs) + 9 * (5 - 3 * beta) / (1 - beta) * eta**2 * noise
    else:
        start, kept = 2 * gap + (1 + eta) * first + 2 * eta**2 * noise, beta**n
        bound = start / ((1 - kept) * eta * epochs) + (eta**2 + 4 * kept / (1 - kept)) * noise
    problem.set_initial_condition(bound <= 1)
    problem.set_performance_metric(quantity)
    return problem.solve(verbose=0, solver="CLARABEL")


@pytest.mark.parametrize(
    ("name", "n", "epochs", "beta", "eta"),
    [("smg-1", 2, 4, 0, 0.1), ("smg-1", 3, 3, 0.5, 1.5), ("smg-1", 2, 4, 0.3, 2), ("smg-3", 2, 4, 0.5, 0.7)],
)
def test_one_window_in_file_order_is_pepits_program(name, n, epochs, beta, eta):
    claim = load_claim(name).edited(order="ig", require=[])
    whole = ceiling(claim, n, epochs, epochs, beta=beta, eta=eta).value
    assert whole == pytest.approx(pepit_ratio(name, n, epochs, beta, eta), abs=1e-5)
    assert ceiling(claim.edited(order="any"), n, epochs, 1, beta=beta, eta=eta).value >= whole - 1e-6


@pytest.mark.parametrize(
    ("name", "n", "epochs", "beta", "reference"),
    [
        ("smg-1", 2, 4, 0, 0.19879),
        ("smg-1", 2, 8, 0.5, 0.12951),
        ("smg-1", 3, 6, 0.5, 0.11788),
        ("smg-1", 2, 14, 0, 0.27627),
        ("smg-3", 2, 8, 0, 0.36068),
    ],
)
def test_linked_windows_lose_nothing_against_pepits_values(name, n, epochs, beta, reference):
    assert ceiling(name, n, epochs, beta=beta).value == pytest.approx(reference, abs=1e-5)


@pytest.mark.parametrize(
    ("claim", "epochs", "eta"),
    [
        *((claim, epochs, 1) for claim in (NONCONVEX, CONVEX, STRONGLY_CONVEX) for epochs in (1, 7)),
        (CONVEX, 4, "1/2"),
        (NONCONVEX, "all", "3/10"),
        (STRONGLY_CONVEX, "all", "3/10"),
    ],
)
def test_a_tight_bound_is_proved_and_nothing_below_it_is(claim, epochs, eta):
    assert ceiling(claim, 1, epochs, eta=eta).value == 1
    for factor in ("0.999", "0.999999999"):
        assert not ceiling(claim.edited(bound=f"{factor}*({claim.text.bound})"), 1, epochs, eta=eta).proves
    loose = ceiling(claim.edited(bound=f"1.25*({claim.text.bound})"), 1, epochs, eta=eta)
    assert loose.proves
    assert epochs == "all" or loose.value == pytest.approx(0.8, abs=1e-5)


@pytest.mark.parametrize("n", [1, 2, 4])
@pytest.mark.parametrize("name", THEOREMS)
def test_every_theorem_is_proved_for_every_horizon(name, n):
    claim = load_claim(name)
    for variant in [claim, claim.edited(method="alt-sgda")] if claim.game else [claim]:
        always = ceiling(variant, n, "all")
        assert always.proves
        assert ceiling(variant, n, 3).value <= always.value + 1e-6


def test_the_rate_one_over_t_of_a_last_iterate_is_proved_for_every_horizon():
    assert ceiling(CONVEX.edited(bound="R**2/(2*eta*T)"), 1, "all").proves
    assert not ceiling(CONVEX.edited(bound="R**2/(5*eta*T)"), 1, "all").proves


@pytest.mark.parametrize(
    "settings", [{"eta": "1e-5"}, {"L": 1000}, {"beta": "0.99", "Theta": 2}, {"sigma": 0}, {"sigma": 2, "Delta": 1}]
)
def test_badly_scaled_parameters_are_proved(settings):
    assert ceiling("smg-1", 2, 10, **settings).proves


@pytest.mark.parametrize("schedule", ["diminishing", "exponential", "cosine"])
def test_irrational_steps_give_the_ceiling_of_their_float_values(schedule):
    """In one dimension L·w²/2 is a worst case at these sizes, and its run is a product."""
    claim = NONCONVEX.edited(schedule=schedule, require=[], bound="Delta")
    found = ceiling(claim, 1, 3, eta="1/10")
    steps = found.statement.setting.schedule.steps(3)
    gradients = np.cumprod([1, *(1 - steps[:-1])])
    assert found.value == pytest.approx(2 * steps @ gradients**2 / steps.sum(), abs=1e-6)


def test_orders_are_told_apart():
    """This bound holds when reshuffling, and not with replacement."""
    bound = "(1 - eta*mu/n)**(n*T)*R**2 + eta**2*L*sigma_star**2/(2*n*mu)"
    claim = STRONGLY_CONVEX.edited(bound=bound)
    found = {o: ceiling(claim.edited(order=o), 3, 12, 1).value for o in ("rr", "so", "ig", "any", "iid")}
    assert found["rr"] < found["so"] <= found["ig"] + 1e-6 <= found["any"] + 2e-6
    # (w ± 1)²/4 drawn with replacement settles at E w² = (1/3)²/(1 - (5/6)²), against a bound of 1/3.
    assert found["iid"] > 3 * (1 / 3) ** 2 / (1 - (5 / 6) ** 2) > 1 > found["any"] / 2


SMG, SGDA = load_claim("smg-1").edited(schedule="constant"), load_claim("sgda-2")
FALSE = {
    "no noise term": (SMG.edited(bound="4*Delta/((1 - beta)*S1)"), 2, 4, {}),
    "step too large": (SMG.edited(require=["eta <= 3/L"]), 1, 4, {"beta": 0}),
    "last iterate": (SMG.edited(quantity="last-grad-sq"), 2, 150, {}),
    "with replacement": (load_claim("smg-2").edited(order="iid"), 2, "all", {"eta": "0.002"}),
    "one timescale": (SGDA.edited(require=["eta <= 1/(6*L)", "r >= 1"]), 1, 40, {"L": 2, "mu1": 1, "mu2": 0.5}),
    "large mu2": (SGDA.edited(require=SGDA.text.require[:2]), 1, 2, {"mu2": 14, "mu1": 1}),
    "sigma for its square": (SMG.edited(bound="4*Delta/((1 - beta)*S1) + 1000*sigma"), 2, 4, {}),
    "a constant for the noise": (SMG.edited(bound="4*Delta/((1 - beta)*S1) + 1000"), 2, 4, {}),
    "negative for a large start": (SMG.edited(bound=f"{SMG.text.bound} - g0**4"), 2, 4, {}),
    "negative after many epochs": (SMG.edited(bound=f"{SMG.text.bound} - 1e-9*T*Delta"), 2, "all", {}),
    "too fast a rate": (NONCONVEX.edited(bound="1000*Delta/(eta*T**1.01)"), 1, "all", {}),
    "the smaller of two": (NONCONVEX.edited(bound="Min(9*Delta, g0**2/9)"), 1, 3, {}),
    "an irrational just too small": (NONCONVEX.edited(bound="2*Delta*cos(1e-20)/T"), 1, 3, {}),
}


@pytest.mark.parametrize("name", FALSE)
def test_a_false_claim_is_not_proved(name):
    claim, n, epochs, settings = FALSE[name]
    assert not ceiling(claim, n, epochs, 1 if epochs in (40, 150) else None, **settings).proves
    assert not ceiling(claim, n, "all", **settings).proves


def test_bounds_and_requirements_in_the_free_constants():
    start = "4*Delta/((1 - beta)*S1)"
    capped = SMG.edited(bound=f"{start} + 1", require=[*SMG.text.require, "sigma <= 1"])
    assert ceiling(capped, 2, 4).proves
    assert not ceiling(capped.edited(require=[*SMG.text.require, "sigma >= 1"]), 2, 4).proves
    assert ceiling(SMG.edited(bound=start, require=[*SMG.text.require, "sigma**2 <= L*Delta"]), 2, 4).proves
    assert ceiling(SMG.edited(bound=f"Max({start}, sigma**2)"), 2, "all").proves
    assert ceiling(SMG.edited(bound=f"(sqrt({start}) + sigma)**2"), 2, "all").proves
    concave = SMG.edited(bound="10*sqrt(Delta)*sigma")
    assert not ceiling(concave, 2, 4).proves
    assert ceiling(concave, 2, 4, Delta=1, sigma=1).proves


@pytest.fixture
def methods():
    before = dict(METHODS)
    yield
    METHODS.clear()
    METHODS.update(before)


def test_a_users_method_is_proved_from_its_definition(methods):
    @register
    class TwoHalves(Method):
        name = "two-halves"

        def step(self, s, grad, p):
            middle = s.w - p.lr / 2 * grad(s.w)
            return s.replace(w=middle - p.lr / 2 * grad(middle))

    @register
    class Decay(Method):
        name = "decay"

        def step(self, s, grad, p):
            return s.replace(w=0.9 * s.w - p.lr * grad(s.w))

    assert ceiling(CONVEX.edited(method="two-halves"), 1, 3, eta=1).value == pytest.approx(1, abs=1e-5)
    assert ceiling(CONVEX.edited(method="decay"), 1, 3).value is None
    with_origin = CONVEX.edited(method="decay", bound="R**2 + L*norm(w_star)**2")
    assert ceiling(with_origin, 1, 3).proves
    assert ceiling(with_origin, 1, "all").proves
    assert "not linear" in ceiling(CONVEX.edited(method="adam"), 1, 3).obstacle


def test_a_wrong_answer_of_the_solver_is_no_ceiling(monkeypatch):
    honest = interior.solve

    def optimistic(problem, *others, **options):
        solution = honest(problem, *others, **options)
        for y in solution.feasible:
            y[problem.cost > 0] = 0.9 * problem.cost @ solution.feasible[-1]
        return solution

    monkeypatch.setattr(interior, "solve", optimistic)
    found = ceiling("smg-1", 2, 4)
    assert found.value is None or found.value == 1


@pytest.mark.parametrize("smoothness", ["1e-30", "1e-4", "1e4", "1e30"])
def test_nothing_depends_on_the_scale_of_the_functions(smoothness):
    looser = CONVEX.edited(bound=f"1.001*({CONVEX.text.bound})")
    assert ceiling(looser, 1, 5, L=smoothness).value == pytest.approx(1 / 1.001, abs=1e-7)
    assert ceiling("smg-1", 2, 8, L=smoothness).value == pytest.approx(0.1295142, abs=1e-6)


@pytest.mark.parametrize("path", PEPIT, ids=lambda path: path.stem)
def test_pepits_examples(path):
    """Each bound is PEPit's value. That of the PŁ examples is not attained, nor that of SAGA by a table of a run."""
    claim = load_claim(path)
    sizes = dict(requirement.text.split(" == ") for requirement in claim.require)
    attained = path.stem not in ("pl-naive-1", "pl-naive-3", "saga")
    for factor in (1.001, 0.99) if attained else (1.001,):
        scaled = claim.edited(bound=f"{factor}*({claim.text.bound})")
        statement = make_question(scaled, int(sizes["n"]), int(sizes.get("T", 2)), {}).statement
        upper, lower = bracket(statement, rounds=0)
        assert upper.value == pytest.approx(1 / factor, abs=1e-4)
        assert (upper.proves, lower.refutes) == (factor > 1, factor < 1)


def test_a_proof_that_needs_all_pairs_of_points_reaches_the_known_worst_case():
    """After 2ᵏ − 1 silver steps that is L·R²/(4ρᵏ − 2), with ρ = 1 + √2. There are more facts than inner products."""
    [silver] = [load_claim(path) for path in PEPIT if path.stem == "silver7"]
    require = [line for line in silver.text.require if line != "T == 7"]
    claim = silver.edited(require=require, bound="1.001*L*R**2/(4*(1 + sqrt(2))**4 - 2)")
    found = first_proof(make_question(claim, 1, 15, {}).statement)
    assert found.proves and not found.banded
    assert found.value == pytest.approx(1 / 1.001, abs=1e-6)


def test_the_least_ceiling_is_found_where_the_error_falls_by_twelve_orders():
    """The bound of the triple momentum method is tight, and shrinks by (1 − √(μ/L))² in each step."""
    [triple] = [load_claim(path) for path in PEPIT if path.stem == "tmm"]
    [horizon] = [line for line in triple.text.require if line.startswith("T ==")]
    require = [line for line in triple.text.require if line != horizon]
    bound = f"2*(1 - sqrt(1/10))**(2*(37 - {horizon.removeprefix('T == ')}))*({triple.text.bound})"
    found = first_proof(make_question(triple.edited(require=require, bound=bound), 1, 37, {}).statement)
    assert found.value == pytest.approx(1 / 2, abs=1e-4)


def test_a_layout_gives_a_ceiling_only_if_it_beats_the_known_one():
    statement = make_question(load_claim("smg-1"), 2, 4, {}).statement
    layout = next(layouts(statement))
    least = float(ceiling_under(statement, layout).value)
    assert ceiling_under(statement, layout, to_beat=1.001 * least).value == pytest.approx(least)
    assert ceiling_under(statement, layout, to_beat=least).value is None


HEAVY_BALL = {"start": {"m": "0"}, "step": ["m = beta*m - lr*grad(w)", "w = w + m"]}
AT_THE_ITERATE = {"start": {"m": "0"}, "step": ["m = beta*m - lr*grad(w + beta*m)", "w = w + m"]}
AT_THE_QUERY = {"start": {"m": "0"}, "step": ["g = lr*grad(w)", "m = beta*m - g", "w = w - g + beta*m"]}
TRIPLE = {
    "start": {"m": "0"},
    "step": ["m = q**2/(2 - q)*m - (1 + q)*lr*grad(w + q**2/((1 + q)*(2 - q))*m)", "w = w + m"],
}


@pytest.mark.parametrize(
    ("method", "settings", "rate"),
    [
        (TRIPLE, {"mu": "1/10", "eta": 1}, "(1 - sqrt(1/10))**2"),
        # On μw²/2 the iterate shrinks by the larger root of z² − (1 + β − ημ)z + β, which here is 0.9.
        (HEAVY_BALL, {"mu": "1/10", "eta": "2/3", "beta": "3/10"}, "0.81"),
    ],
)
def test_a_known_rate_is_reached_for_every_horizon(method, settings, rate):
    claim = STRONGLY_CONVEX.edited(method=method, require=[], let={"q": "1 - sqrt(mu/L)"})
    assert ceiling(claim.edited(bound=f"100*(1.001*{rate})**T*R**2"), 1, "all", **settings).proves
    assert not ceiling(claim.edited(bound=f"100*(0.999*{rate})**T*R**2"), 1, "all", **settings).proves


@pytest.mark.parametrize("method", [AT_THE_ITERATE, AT_THE_QUERY])
def test_it_does_not_matter_which_point_is_called_w(method):
    claim = descent(["pl", "bounded-below"], "last-gap", "100*0.498039**T*Delta", method=method)
    assert ceiling(claim, 1, "all", eta="0.996363636364", beta="49/99").proves
