"""Claims that need no epoch: true ones are proved for all their parameters, and false ones are not."""

import json
import shutil
import subprocess
from dataclasses import replace
from fractions import Fraction
from functools import cache
from pathlib import Path

import pytest

from shufflecheck import load_claim, replay, sharpen
from shufflecheck.kernel.whole.anytime import as_theorem
from shufflecheck.kernel.whole.box import UNIT, Box, Interval
from shufflecheck.kernel.whole.certificate import derive, replay_whole_proof
from shufflecheck.kernel.whole.ratio import ONE, ZERO, Ratio
from shufflecheck.kernel.whole.squares import is_sum_of_squares
from shufflecheck.kernel.whole.step import StepPlan
from shufflecheck.kernel.whole.values import Symbolic
from shufflecheck.library import save_claim
from shufflecheck.whole.appendix import appendix
from shufflecheck.whole.covering import find_proof
from shufflecheck.whole.elimination import NoProof
from shufflecheck_problems.errors import InputError, InvalidEvidence, Unsupported

SGD, GD, AVERAGE = map(load_claim, ("sgd-strongly-convex", "gd-strongly-convex", "sgd-subgradient"))
FLOOR = "2*lr*sigma_star**2/mu"
STEPS = "Sum(lr(t), (t, 1, T))"
VARIANTS = {
    "up to t": SGD.edited(quantity="norm(w(t) - w_star)**2", bound=f"(1 - lr*mu)**t*norm(w(0) - w_star)**2 + {FLOOR}"),
    "mean up to t": AVERAGE.edited(quantity="F(Mean(w(s), (s, 0, t - 1))) - F_star", bound="R**2/(2*lr*t) + lr*G**2/2"),
    "exponential": SGD.edited(bound=f"exp(-lr*mu*T)*R**2 + {FLOOR}"),
    "epochs": SGD.edited(clock="epochs", bound=f"(1 - lr*mu)**(n*T)*R**2 + {FLOOR}"),
    "interpolation": SGD.edited(
        assume=["smooth", "strongly-convex"], require=["sigma_star == 0", "lr == 1/L"], bound="(1 - mu/L)**T*R**2"
    ),
    "distance": GD.edited(quantity="norm(w(T) - w_star)", bound="(1 - lr*mu)**T*R"),
    "any steps": AVERAGE.edited(
        schedule="any",
        quantity=f"F(Sum(lr(t)*w(t - 1), (t, 1, T))/{STEPS}) - F_star",
        bound=f"(R**2 + G**2*Sum(lr(t)**2, (t, 1, T)))/(2*{STEPS})",
    ),
    "weights t": AVERAGE.edited(
        schedule="any",
        assume=["mean-strongly-convex", "bounded-gradient"],
        require=["lr(t) == 2/(mu*(t + 1))"],
        quantity="F(2/(T*(T + 1))*Sum(t*w(t - 1), (t, 1, T))) - F_star",
        bound="2*G**2/(mu*(T + 1))",
    ),
    "any batch": load_claim("sgd-nonconvex").edited(
        order="subsets",
        batch="b",
        parameters=[],
        assume=["smooth", "bounded-below", "variance"],
        require=["Theta == 0", "lr <= 1/L"],
        bound="2*Delta/(lr*T) + L*lr*sigma**2/b",
    ),
}
PUBLISHED = (
    *("sgd-convex-average", "sgd-pl-own-assumption", "saga", "extragradient", "gd-convex", "gd-strongly-convex"),
    *("nesterov-potential", "nesterov-strongly-convex", "past-extragradient-field", "prox-sgd", "sgd-nonconvex"),
    *("sgd-strongly-convex", "sampling-without-replacement", "sgd-convex-step", "sgd-subgradient", "heavy-ball"),
)


@cache
def proof_of(name):
    return find_proof(VARIANTS.get(name) or load_claim(name), effort=10)


@pytest.mark.parametrize("name", [*PUBLISHED, *VARIANTS])
def test_a_theorem_is_proved_whole_and_its_file_is_checked_again(name):
    assert replay_whole_proof(json.loads(proof_of(name).text())).scope == "whole"


RATE = "(1 - lr*mu)**T*R**2"
FAR_OUT = {
    # With replacement the floor is of the order of the step, whatever n and T are.
    "n above a million": f"{RATE} + {FLOOR}*10**7/n",
    "steps below a millionth": f"{RATE} + {FLOOR}*10**7*lr*L",
    "long runs": f"{RATE} + {FLOOR}*10**9/T",
    "n == 7": f"{RATE} + {FLOOR}*(n - 7)**2",
    "lr*L == 1/3": f"{RATE} + {FLOOR}*10**20*(3*lr*L - 1)**2",
}


@pytest.mark.parametrize("where", FAR_OUT)
def test_a_claim_that_fails_only_far_out_is_not_proved(where):
    with pytest.raises(NoProof):
        find_proof(SGD.edited(bound=FAR_OUT[where]), effort=1)


def test_the_slips_are_not_proved(shared):
    for name in ("extragradient", "minibatch", "saga", "sgd-convex-average", "sgd-pl-own-assumption"):
        with pytest.raises(NoProof):
            find_proof(load_claim(shared / "claims" / "slips" / f"{name}.toml"), effort=1)


@pytest.mark.parametrize(
    ("name", "change"),
    [
        *(("sgd-strongly-convex", {"bound": bound}) for bound in FAR_OUT.values()),
        ("sgd-strongly-convex", {"order": "rr"}),
        ("sgd-strongly-convex", {"order": "any"}),
        ("sgd-strongly-convex", {"clock": "epochs"}),
        ("sgd-strongly-convex", {"method": {"step": ["w = w - lr*grad(w)"], "end_epoch": ["w = 2*w"]}}),
        ("sgd-strongly-convex", {"assume": ["smooth", "mean-strongly-convex"]}),
        ("gd-convex", {"require": ["lr <= 1/L"]}),
        ("gd-convex", {"bound": "L*R**2/(4*T*L*lr + 2 + 10**(-12))"}),
        ("gd-strongly-convex", {"require": ["n == 1", "lr <= (2 + 10**(-12))/(mu + L)"]}),
        ("interpolation", {"require": ["lr == 1/L"]}),
        ("exponential", {"bound": f"exp(-3*lr*mu*T)*R**2 + {FLOOR}"}),
        ("distance", {"bound": "(lr*mu - 1)**T*R"}),
        ("distance", {"bound": "(1 - lr*mu)**T*(-R)"}),
        ("sampling-without-replacement", {"order": "iid"}),
        ("saga", {"method": {"start": {"p[j]": "w"}, "step": ["w = w - lr*(grad(w) - grad(p[i]))", "p[i] = w"]}}),
        ("sgd-convex-step", {"quantity": "norm(w(t + 2) - w_star)**2"}),
        ("sgd-subgradient", {"quantity": "F(2*Mean(w(t), (t, 0, T - 1))) - F_star"}),
        ("sgd-nonconvex", {"bound": "2*Delta/(lr*T) + L*lr*C"}),
        ("mean up to t", {"quantity": "F(Mean(w(s), (s, 0, t))) - F_star", "bound": "R**2*t/(2*lr) + lr*G**2"}),
        ("nesterov-potential", {"let": {**load_claim("nesterov-potential").text.let, "a(0)": "-1"}}),
    ],
)
def test_a_certificate_does_not_prove_another_claim(name, change):
    proof = proof_of(name)
    with pytest.raises(InvalidEvidence):
        replay_whole_proof(json.loads(replace(proof, claim=proof.claim.edited(**change)).text()))


def test_a_sum_cannot_set_its_first_step_apart():
    with pytest.raises(Unsupported):
        derive(AVERAGE, StepPlan(first_apart=True))


def test_one_curvature_must_be_shown():
    system = derive(GD, StepPlan(single=True, quadratic=True))
    [shown] = [old for old in system.inequalities if old.name.startswith("one curvature")]
    assert shown.coefficients == [Ratio.symbol("mu") - Ratio.symbol("L")]


TABLE = {"start": {"p[j]": "w"}, "step": ["p[i] = w", "w = w - lr*grad(w)"]}
LEMMA = load_claim("sgd-convex-step")


@pytest.mark.parametrize(
    ("change", "plan"),
    [
        ({"quantity": "Mean(norm(grad_f(j, w(t + 1)))**2, (j, 1, n))"}, {}),
        ({"quantity": "Mean(F(p(t)[j]), (j, 1, n))", "method": TABLE}, {}),
        ({"quantity": "norm(p(t)[1])**2", "method": TABLE}, {}),
        ({"method": TABLE | {"step": ["w = w - lr*grad(w)", "p[j] = w"]}}, {}),
        ({"method": {"step": ["w = w - lr*grad(w - lr*grad(w))"]}, "batch": 2}, {}),
        ({"method": {"step": ["w = w - lr*i*grad(w)"]}}, {}),
        ({"method": {"step": ["w = w - lr*t*grad(w)"]}}, {}),
        ({"method": {"step": ["g = grad(w)", "w = w - lr*g/norm(g)"]}}, {}),
        ({}, {"quadratic": True}),
        ({}, {"first_apart": True}),
        ({}, {"growth": Ratio.of(2)}),
        ({}, {"smaller_factor": 1}),
        ({"assume": ["smooth"]}, {"noiseless": True}),
    ],
)
def test_what_one_step_does_not_understand_is_refused(change, plan):
    with pytest.raises(Unsupported):
        derive(LEMMA.edited(**{"bound": "F(w(t))", **change}), StepPlan(**plan))


@pytest.mark.parametrize(
    ("change", "first"),
    [
        ({}, 0),
        ({"require": ["t >= 1"]}, 1),
        ({"require": ["t >= 0"]}, 0),
        ({"bound": "R**2/t"}, 1),
        ({"bound": "R**2*Sum(1/t, (s, 1, t))"}, 0),
        ({"quantity": "norm(w(t + 1) - w_star)**2"}, 1),
        ({"bound": "R**2*T"}, None),
        ({"bound": "norm(w(t + 1) - w_star)**2"}, None),
    ],
)
def test_a_lemma_about_the_run_so_far_keeps_its_first_tick(change, first):
    theorem = as_theorem(VARIANTS["up to t"].edited(**change))
    assert (None if theorem.lemma else theorem.parameters["T"].domain.low) == first


@pytest.mark.parametrize("term", ["t", "(t + L)**3", "t**2/T - 1"])
def test_the_sum_of_a_polynomial_is_the_real_one(term):
    claim = SGD.edited(bound=f"Sum({term}, (t, 2, T + 1))")
    closed = Symbolic(claim).static(claim.bound.expr).at("L", 3).at("T", 5)
    assert closed == sum(eval(term, {"t": Fraction(t), "L": 3, "T": 5}) for t in range(2, 7))


def test_completing_squares_decides_a_tight_matrix():
    x, y = Ratio.symbol("x"), Ratio.symbol("y")
    box = Box({"x": UNIT, "y": Interval(ZERO.number)})
    dip = (3 * x - 1) ** 2 + (y - 1) ** 2
    assert is_sum_of_squares(box, {(0, 0): x**2, (1, 0): x * y, (1, 1): y**2}, 2)
    assert is_sum_of_squares(box, {(0, 0): dip + ONE / 2}, 1)
    assert not is_sum_of_squares(box, {(0, 0): dip - ONE / 10**9}, 1)
    assert not is_sum_of_squares(box, {(0, 0): x**2 - ONE / 10**30, (1, 0): x * y, (1, 1): y**2}, 2)
    assert not is_sum_of_squares(box, {(0, 0): ONE, (1, 0): x}, 2)
    assert not is_sum_of_squares(box, {(0, 0): (x - 1) * y}, 1)
    assert not is_sum_of_squares(box, {(0, 0): 1 - y / 10**9}, 1)


def test_a_written_proof_shows_the_potential_and_each_multiplier():
    text = " ".join(appendix(proof_of("sgd-strongly-convex")).replace(r"\,", " ").split())
    assert r"q = 1 - \mathrm{lr} \mu" in text
    assert r"\frac{2 \mathrm{lr} {\sigma_\star}^{2}}{\mu} .$" in text
    assert text.count(", times $") == sum(
        ": " in name for name in proof_of("sgd-strongly-convex").cover.solution.values
    )


@pytest.mark.skipif(shutil.which("pdflatex") is None, reason="needs pdflatex")
@pytest.mark.parametrize("name", ["smg-2-sharper", "saga", "nesterov-potential"])
def test_the_appendix_compiles(cli, name):
    save_claim(load_claim(name).edited(title=r"100% \input{x} $ & #"), Path("claim.toml"))
    status, result = cli("prove claim.toml --rounds 1 --latex --json")
    command = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "-no-shell-escape", result["appendix"]]
    assert (status, subprocess.run(command, capture_output=True, check=False).returncode) == (0, 0)


def test_no_appendix_is_written_at_fixed_parameters(cli):
    assert cli("prove smg-2 --n 2 --epochs 2 --latex")[0] == 2


QUADRATIC = GD.edited(
    bound="(1 - lr*mu)**(2*T)*R**2*C", require=["n == 1", "lr <= S/(mu + L)"], let={"C": "3", "S": "1"}
)


@pytest.mark.parametrize(("name", "best", "side"), [("C", 1, -1), ("S", 2, 1)])
def test_sharpen_finds_a_tight_constant_in_either_direction(tmp_path, name, best, side):
    result = sharpen(QUADRATIC, name, rounds=1, out=tmp_path)
    assert result.proved == best
    assert 0 < (result.refuted - best) * side < best / 4
    proof, refutation = replay(result.certificate), replay(result.counterexample)
    assert (proof.verdict, proof.scope, refutation.verdict) == ("proved", "whole", "refuted")
    assert load_claim(result.improved).text == proof.claim.text
    assert Fraction(proof.claim.text.let[name]) == best
    assert (result.as_json()["proved"], result.as_json()["refuted"]) == (best, float(result.refuted))


@pytest.mark.parametrize("name", ["α", "alpha"])
def test_sharpen_varies_a_let_with_a_pasted_name(name, monkeypatch):
    monkeypatch.setattr("shufflecheck.whole.sharpening._Sharpening.refute", lambda _: None)
    claim = QUADRATIC.edited(let={**QUADRATIC.text.let, "C": "α", "α": "2"})
    assert sharpen(claim, name, rounds=1).proof.claim.text.let["α"] == "1"


@pytest.mark.parametrize(
    ("let", "name", "message"),
    [
        ({}, "C", "no let"),
        ({"C": "2*L"}, "C", "not a number"),
        ({"C": "2"}, "C", "does not use"),
        ({"C": "2"}, "K", "K"),
    ],
)
def test_sharpen_says_what_it_cannot_vary(let, name, message):
    with pytest.raises(InputError, match=message):
        sharpen(GD.edited(let=let), name)
