"""The search refutes what is false and nothing that is true, and its files re-check."""

import json
from pathlib import Path

import pytest
from hypothesis import given, settings

from shufflecheck import InvalidEvidence, Method, Runner, falsify, load_claim, make_claim, prove, replay
from shufflecheck.library import THEOREMS, built_in_claims
from shufflecheck.search.falsify import Pins, search
from shufflecheck.search.mutants import mutants
from shufflecheck.testing import assert_bound, assert_holds, assert_survives, cases
from shufflecheck_problems import Custom, generators, strategies

CLAIMS = Path(__file__).parent / "claims"
FALSE, TRUE = (sorted((CLAIMS / kind).glob("*.toml")) for kind in ("false", "true"))
NO_NOISE = load_claim("smg-2").edited("no-noise", bound="4*Delta/((1 - beta)*S1)")


class Extragradient(Method):
    name = "extragradient"

    def step(self, s, grad, p):
        return s.replace(w=s.w - p.lr * grad(s.w - 0.5 * p.lr * grad(s.w)))


@pytest.mark.parametrize("path", FALSE, ids=lambda path: path.stem)
def test_a_false_claim_is_refuted_and_replays(path, tmp_path):
    result = falsify(path, rounds=80, out=tmp_path, runner=Runner(1))
    assert result.verdict == "refuted" and not result.ratio < 1.001
    assert replay(result.path).ratio == result.ratio


def test_the_sample_claims(shared):
    for kind, verdict, rounds in (("false", "refuted", 60), ("true", "survived", 8)):
        for path in (shared / "claims" / kind).glob("*.toml"):
            assert search(load_claim(path), rounds=rounds).verdict == verdict, path


@pytest.mark.parametrize("path", TRUE, ids=lambda path: path.stem)
def test_a_tight_claim_survives_within_5_percent(path):
    assert 0.95 < assert_survives(path, rounds=10).ratio <= 1


@pytest.mark.parametrize("name", built_in_claims())
def test_built_in_theorems_under_hypothesis(name):
    @given(cases(name))
    @settings(max_examples=100)
    def bounded(case):
        assert_bound(case)

    bounded()


def test_the_helpers_fail_and_print_the_small_instance():
    @given(cases(NO_NOISE))
    @settings(max_examples=200, phases=["generate", "target"], report_multiple_bugs=False)
    def bounded(case):
        assert_bound(case)

    for failing in (bounded, lambda: assert_survives(NO_NOISE)):
        with pytest.raises(AssertionError, match=r"(?s)refuted.*i = 1: f_i.*n = 2, beta = 0, T = 2"):
            failing()
    with pytest.raises(AssertionError, match="inapplicable"):
        assert_holds("smg-3", "nonconvex-pl")


def test_a_counterexample_is_small_and_round():
    plan = search(NO_NOISE, rounds=5).instance.setting.plan
    assert (plan.epochs, plan.beta) == (2, 0) and len(f"{float(plan.schedule.eta):g}") <= 4


@pytest.mark.parametrize(
    "edit",
    [
        lambda d: d["claim"].update(bound="1e6*L*sigma**2*eta**2"),
        lambda d: d["values"].update(sigma="0.5"),
        lambda d: d["values"].update(L="0.5"),
        lambda d: d["values"].update(Theta="-1"),
        lambda d: d["values"].pop("Delta"),
        lambda d: d["problem"].update(start="5"),
        lambda d: d["problem"].update(offsets=["0", "0"]),
        lambda d: d["problem"].update(rounded=True),
        lambda d: d["problem"].update(counts=[-1, 3]),
        lambda d: d["values"].update(eta="5"),
        lambda d: d["values"].update(beta="1"),
        lambda d: d["values"].update(T="1"),
        lambda d: d.update(order="iid"),
        lambda d: d.update(order="given", cycle=[[[0, 1], [0, 1]]]),
        lambda d: d.update(schedule="cosine"),
    ],
)
def test_an_edited_file_that_no_longer_refutes_is_rejected(edit, tmp_path):
    data = json.loads(search(load_claim(CLAIMS / "false" / "rr-noise-over-n-squared.toml"), rounds=9).counterexample)
    edit(data)
    (tmp_path / "edited.json").write_text(json.dumps(data))
    with pytest.raises(InvalidEvidence):
        replay(tmp_path / "edited.json")


def test_files_of_format_version_1_still_replay():
    stored = {path.stem: replay(path).verdict for path in (Path(__file__).parent / "stored").glob("v1-[cp]*.json")}
    assert stored == {"v1-counterexample": "refuted", "v1-counterexample-game": "refuted", "v1-proof": "proved"}


@pytest.mark.parametrize("require", [["n >= 3", "n <= 2"], ["eta(1) <= 1/L", "eta(1)*L >= 2"], ["L < 0"]])
def test_requirements_that_nothing_meets_are_inapplicable(require):
    assert falsify(NO_NOISE.edited(require=require), rounds=3, runner=Runner(1)).verdict == "inapplicable"


@pytest.mark.parametrize(
    "require", ["n >= 5000", "T == 7", "beta == 0", "beta > 0.9", "L == 3", "Theta <= 0", "sigma == 2"]
)
def test_narrow_requirements_are_met_by_construction(require):
    narrow = NO_NOISE.edited(require=[*NO_NOISE.text.require, require])
    assert search(narrow, rounds=8).verdict == "refuted"


def test_pinned_values_are_kept():
    setting = falsify(NO_NOISE, rounds=8, set={"n": 6, "T": 9, "L": "1/3", "beta": 0.25}).instance.setting
    assert [setting.values[name] * 12 for name in ("n", "T", "L", "beta")] == [72, 108, 4, 3]


def test_a_users_method_is_refuted_and_replays_without_its_code(tmp_path):
    keys = load_claim(CLAIMS / "true" / "gd-nonconvex-tight.toml").text.model_dump() | {"method": "extragradient"}
    result = falsify(make_claim(keys, method=Extragradient()), rounds=20, out=tmp_path, runner=Runner(1))
    assert result.verdict == replay(result.path).verdict == "refuted"


@pytest.mark.parametrize(
    "family", [lambda seed: generators.quadratic(n=3, d=2, distance=0, seed=seed), strategies.quadratics(max_n=2)]
)
def test_a_users_family_is_searched(family, tmp_path):
    result = falsify(NO_NOISE.edited(order="any"), family=family, rounds=10, out=tmp_path)
    assert result.verdict == replay(result.path).verdict == "refuted"


def test_a_family_with_declared_constants_never_refutes():
    declared = Custom(lambda i, w: w + (-1) ** i, n=2, start=[0.0], constants={"L": 1, "Delta": 0, "sigma": 1})
    assert falsify(NO_NOISE.edited(order="ig"), family=declared, rounds=1).verdict == "inconclusive"


@pytest.mark.parametrize("name", THEOREMS)
def test_a_theorem_without_any_one_of_its_terms_is_refuted(name):
    dropped = [m for m in mutants(load_claim(name)) if m.change.startswith("drop") and "requirement" not in m.change]
    verdicts = sorted(search(m.claim, rounds=12).verdict for m in dropped)
    # Whether smg-3 needs its floor is open.
    assert verdicts == ["refuted", "refuted", *["survived"] * (name == "smg-3")]


@pytest.mark.parametrize("name", ["smg-1", "smg-3", "sgda-2"])
def test_what_the_search_refutes_is_never_proved(name):
    refuted = 0
    for mutant in mutants(load_claim(name)):
        found = search(mutant.claim, pins=Pins({"n": 2, "T": 3}), rounds=1)
        if found.verdict == "refuted" and found.instance.setting.plan.schedule.constant:
            setting = found.instance.setting
            fixed = {k: v for k, v in setting.values.items() if k in ("L", "Theta", "mu1", "mu2")}
            fixed |= {"r": setting.plan.ratio} if mutant.claim.game else {"beta": setting.plan.beta}
            assert prove(mutant.claim, n=2, epochs=3, eta=setting.plan.schedule.eta, set=fixed).verdict != "proved"
            refuted += 1
    assert refuted >= 4


def test_steps_that_a_requirement_spells_out_are_used():
    keys = {"method": "sgd", "order": "iid", "schedule": "nonincreasing", "quantity": "last-dist-sq"}
    keys |= {"assume": ["smooth", "strongly-convex"], "require": ["eta(t) == 1/(L + mu*t)", "T >= 5"]}
    claim = make_claim(keys | {"bound": "R**2 + sigma_star**2/(mu**2*n*T**2)"})
    assert falsify(claim, rounds=20, runner=Runner(1)).verdict == "refuted"
    assert assert_holds(claim, "quadratic").setting.plan.schedule.kind == "given"


def test_a_claim_about_instances_too_large_to_search_is_not_called_inapplicable():
    assert search(NO_NOISE.edited(method="adam", require=["n >= 10**6"]), rounds=1).verdict == "inconclusive"
