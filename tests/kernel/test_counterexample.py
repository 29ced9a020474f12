"""Each bad file differs from a good one in one respect, which one guard alone stops."""

import json
import subprocess
import sys
from fractions import Fraction
from pathlib import Path

import pytest
from flint import arb, fmpq

from shufflecheck import replay
from shufflecheck.kernel.counterexample import Comparison, Evidence, decide
from shufflecheck.kernel.counterexample_file import counterexample_text, read_instance, replay_counterexample
from shufflecheck_problems.errors import InvalidEvidence

V1 = Path(__file__).parents[1] / "stored" / "v1"
CLAIM = {
    "method": "sgd",
    "order": "fixed",
    "assume": ["smooth", "strongly-convex"],
    "require": ["eta <= n/L"],
    "quantity": "last-dist-sq",
    "bound": "R**2 + sigma_star**2/(10*L**2)",
}
VALUES = {"n": "2", "T": "2", "eta": "2", "L": "1", "mu": "1", "R": "0", "sigma_star": "1"}
PROBLEM = {"family": "piecewise", "counts": [1, 1], "slopes": [["1"], ["1"]], "offsets": ["1", "-1"], "start": "0"}


def stored(claim=(), values=(), **changes):
    """Each step jumps to its component's minimiser, so the run ends at 1, and the bound is 1/10."""
    return {
        "format": "shufflecheck-counterexample",
        "version": 2,
        "name": "small",
        "claim": CLAIM | dict(claim),
        "problem": PROBLEM,
        "values": {name: value for name, value in (VALUES | dict(values)).items() if value is not None},
        "schedule": "constant",
        "order": "ig",
        "engine": "rationals",
        "bits": 192,
    } | changes


def test_a_good_file_replays_and_is_written_as_it_was_read():
    instance = replay_counterexample(stored())
    assert (instance.comparison.value, instance.comparison.bound) == (1, fmpq(1, 10))
    again = json.loads(counterexample_text(instance))
    assert again["found"] == {"value": 1.0, "bound": 0.1, "ratio": pytest.approx(10)}
    assert {key: again[key] for key in ("version", "values", "engine", "bits")} == {
        "version": 2,
        "values": VALUES,
        "engine": "rationals",
        "bits": 192,
    }
    assert replay_counterexample(again).refutes


BAD = {
    "a constant that is not valid": (stored(values={"sigma_star": "0.5"}), "sigma_star = 0.5 is not certified"),
    "a constant that is left out": (stored(values={"mu": None}), "no value is given for mu"),
    "a value for no parameter": (stored(values={"G": "1"}), "only for"),
    "another order in each epoch": (stored(order="given", cycle=[[[1, 2], [0, 1]], [[0, 2]]]), "not of the claim's"),
    "a random order": (stored(order="so"), "not of the claim's kind"),
    "file order for a random one": (stored({"order": "rr"}), "not of the claim's kind"),
    "steps of another schedule": (stored(schedule="given", weights=["1", "1"]), "not of the claim's kind"),
    "a step just too long": (stored(values={"eta": "2.00000000000000000000001"}), "eta <= n/L is not met"),
    "a strict requirement at its edge": (stored({"require": ["eta < n/L"]}), "eta < n/L is not met"),
    "a requirement that fails at one tick": (stored({"require": ["eta(t)*t <= 3"]}), "is not met"),
    "another n": (stored(values={"n": "4"}), "n = 2 components"),
    "another dimension": (stored({"require": ["d >= 2"]}, {"d": "2"}), "dimension d = 1"),
    "a value that equals its bound": (stored({"bound": "1"}), "is not above"),
    "a bound that does not exist": (stored({"bound": "-1/R"}), "is not above"),
    "a run that breaks an assumption": (stored({"assume": [*CLAIM["assume"], "norm(w(t)) <= 1/2"]}), "every path"),
    "a component that does not exist": (stored(order="given", cycle=[[[0, 3]]]), "do not exist"),
    "an epoch of no components": (stored(order="given", cycle=[[]]), "do not exist"),
    "a component twice": (stored(order="given", cycle=[[[1, 2], [1, 2]]]), "permutation"),
    "a precision without end": (stored(bits=10**9), "bits"),
    "a run without end": (stored(values={"T": "1e12"}), "limited"),
}


@pytest.mark.parametrize("fault", BAD)
def test_a_bad_file_is_refused(fault):
    data, reason = BAD[fault]
    with pytest.raises(InvalidEvidence, match=reason):
        replay_counterexample(data)


@pytest.mark.parametrize(
    ("assumption", "holds"),
    [
        ("norm(w(t)) <= 1", True),
        ("norm(w(t + 1) - w(t)) <= 1", True),
        ("norm(w(t, 1) - w(t)) <= 1", False),
        ("norm(w(t))*t <= 1", False),
        ("norm(w(t) - w(1)) <= 0", False),
        ("norm(grad_f(j, w(t))) <= 2", True),
        ("dot(grad_f(j, w(T)), w(T)) >= 1", False),
        ("dot(grad_f(j, w(T)), w(T)) <= 1", False),
        ("norm(w(t + 5)) <= 1", False),
        ("dot(w, w(t)) <= 1", False),
    ],
)
@pytest.mark.parametrize("engine", ["rationals", "moments"])
def test_an_assumption_about_the_run_is_tested_at_every_tick_and_component(assumption, holds, engine):
    data = stored({"assume": [*CLAIM["assume"], assumption], "quantity": "norm(w(1))**2"}, engine=engine)
    if holds and engine == "rationals":
        assert replay_counterexample(data).refutes
    else:
        with pytest.raises(InvalidEvidence):
            replay_counterexample(data)


def test_balls_that_overlap_decide_nothing():
    evidence = Evidence("paths", 192)
    overlapping = Comparison(arb(1.1, 0.2), fmpq(1), evidence)
    assert not (overlapping.above or overlapping.within or overlapping.sharp or overlapping.tight)
    assert not Comparison(fmpq(1), arb("-inf"), evidence).above
    assert not Comparison(fmpq(1), arb("inf"), evidence).within
    assert Comparison(fmpq(1), fmpq(0), evidence).ratio == float("inf")


def test_a_tie_is_decided_in_rationals():
    problem, setting, _ = read_instance(stored({"bound": "1/81"}, {"eta": "2/3", "T": "1"}))
    comparison = decide(problem, setting)
    assert (comparison.within, comparison.evidence.engine) == (True, "rationals")
    assert setting.values["eta"] == Fraction(2, 3)


@pytest.mark.parametrize("name", ["adam-beta", "ahead", "eta-product", "let-lam"])
def test_a_wrong_verdict_of_the_first_release_is_reported(name):
    with pytest.raises(InvalidEvidence, match="not a counterexample"):
        replay(V1 / "wrong" / f"{name}.counterexample.json")


def test_replay_prints_the_claim_and_every_value_and_loads_only_trusted_code(tmp_path):
    (path := tmp_path / "small.json").write_text(json.dumps(stored()))
    code = f"import sys, shufflecheck; print(shufflecheck.replay({str(path)!r})); print(*sys.modules)"
    *text, modules = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout.splitlines()
    assert all(line in "\n".join(text) for line in ("require: eta <= n/L", CLAIM["bound"], "eta = 2", "sigma_star = 1"))
    untrusted = ("sympy", "scipy", "numba", "shufflecheck.search", "shufflecheck.checks", "shufflecheck.engines")
    assert not [name for name in modules.split() if name.startswith(untrusted)]
