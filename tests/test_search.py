"""The search refutes what is false and nothing that is true, and its files re-check."""

import json
from fractions import Fraction
from pathlib import Path

import pytest
from hypothesis import given, settings

from shufflecheck import InputError, InvalidEvidence, Method, Runner, falsify, load_claim, make_claim, replay
from shufflecheck.library import THEOREMS, known_errors
from shufflecheck.library.claims import library_files
from shufflecheck.resolver import Policy, resolve
from shufflecheck.search.costs import Size
from shufflecheck.search.falsify import Pins, search
from shufflecheck.testing import assert_bound, assert_holds, assert_survives, cases
from shufflecheck_problems import Custom, generators, strategies

CLAIMS = Path(__file__).parent / "claims"
FALSE, TRUE = (sorted((CLAIMS / kind).glob("*.toml")) for kind in ("false", "true"))
NO_NOISE = load_claim("smg-2").edited("no-noise", bound="4*Delta/((1 - beta)*S1)")
DESCENT = {"method": "sgd", "order": "ig", "assume": ["smooth", "convex"], "quantity": "last-dist-sq"}


class Extragradient(Method):
    name = "extragradient"

    def step(self, s, grad, p):
        return s.replace(w=s.w - p.lr * grad(s.w - 0.5 * p.lr * grad(s.w)))


@pytest.mark.parametrize("path", FALSE, ids=lambda path: path.stem)
def test_a_false_claim_is_refuted_and_replays(path, tmp_path):
    result = falsify(path, rounds=60, out=tmp_path, runner=Runner(1))
    assert result.verdict == "refuted" and not result.ratio < 1.001
    assert replay(result.path).ratio == result.ratio


def test_a_slip_in_a_published_result_is_refuted(shared):
    for path in sorted((shared / "claims" / "slips").glob("*.toml")):
        assert search(load_claim(path), rounds=12).verdict == "refuted", path


@pytest.mark.parametrize("path", TRUE, ids=lambda path: path.stem)
def test_a_tight_claim_is_reached_and_survives(path):
    assert 0.999 < assert_survives(path, rounds=5).ratio <= 1


@pytest.mark.parametrize("name", known_errors())
def test_each_known_error_has_its_counterexample_beside_it(name):
    path = library_files()[name]
    replayed = replay(path.with_suffix(".json"))
    assert replayed.verdict == "refuted"
    stored, present = (claim.text.model_dump(exclude={"about"}) for claim in (replayed.claim, load_claim(name)))
    assert stored == present


@pytest.mark.parametrize("name", [*THEOREMS, "saga", "prox-rr", "drift-lemma", "sgd-pl-own-assumption"])
def test_theorems_under_hypothesis_with_two_cases_in_a_test(name):
    @given(cases(name), cases(name))
    @settings(max_examples=10)
    def bounded(first, second):
        assert_bound(first)
        assert_bound(second)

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
    result = search(NO_NOISE, rounds=5)
    values = result.instance.setting.values
    assert (result.instance.problem.d, values["n"], values["T"], values["beta"]) == (1, 2, 2, 0)
    assert len(f"{float(values['eta']):g}") <= 4
    assert result.as_json()["instance"]["parameters"].keys() == NO_NOISE.parameters.keys()


@pytest.fixture(scope="module")
def stored():
    return search(load_claim(CLAIMS / "false" / "rr-noise-over-n-squared.toml"), rounds=9).counterexample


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
def test_an_edited_file_that_no_longer_refutes_is_rejected(edit, stored, tmp_path):
    data = json.loads(stored)
    edit(data)
    (tmp_path / "edited.json").write_text(json.dumps(data))
    with pytest.raises(InvalidEvidence):
        replay(tmp_path / "edited.json")


def test_files_of_format_version_1_still_replay():
    stored = {path.stem: replay(path).verdict for path in (Path(__file__).parent / "stored").glob("v1-[cp]*.json")}
    assert stored == {"v1-counterexample": "refuted", "v1-counterexample-game": "refuted", "v1-proof": "proved"}


@pytest.mark.parametrize("require", [["n >= 3", "n <= 2"], ["eta(1) <= 1/L", "eta(1)*L >= 2"], ["L < 0"]])
def test_requirements_that_nothing_meets_are_inapplicable(require):
    assert falsify(NO_NOISE.edited(require=require), rounds=1, runner=Runner(1)).verdict == "inapplicable"


@pytest.mark.parametrize(
    "require", ["n >= 5000", "T == 7", "beta == 0", "beta > 0.9", "L == 3", "Theta <= 0", "sigma == 2", "d == 3"]
)
def test_narrow_requirements_are_met_by_construction(require):
    narrow = NO_NOISE.edited(require=[*NO_NOISE.text.require, require])
    assert search(narrow, rounds=8).verdict == "refuted"


def test_pinned_values_are_kept():
    setting = falsify(NO_NOISE, rounds=8, set={"n": 6, "T": 9, "L": "1/3", "beta": 0.25}).instance.setting
    assert [setting.values[name] * 12 for name in ("n", "T", "L", "beta")] == [72, 108, 4, 3]
    with pytest.raises(InputError, match="mu"):
        falsify(NO_NOISE, rounds=1, set={"mu": 1})


@pytest.mark.parametrize("L", [Fraction(1, 10**6), Fraction(10**6)])
def test_the_scale_of_l_does_not_matter(L):
    claim = load_claim(CLAIMS / "false" / "convex-one-percent.toml")
    result = search(claim, pins=Pins({"L": L}), rounds=8)
    assert result.verdict == "refuted" and 1.005 < result.ratio < 1.0102


@pytest.mark.parametrize(
    "keys",
    [
        # The step after the last must meet a requirement that speaks of it.
        {"schedule": "diminishing", "require": ["n == 1", "eta(t + 1) <= 1/L"], "bound": "1.01*R**2"},
        # A let that fixes the schedule's offset fixes it in the run.
        {
            "schedule": "diminishing",
            "require": ["n == 1", "gamma <= (1 + lam)**(1/3)/L"],
            "bound": "1.01*R**2",
            "let": {"lam": "26"},
        },
    ],
)
def test_the_run_has_the_steps_that_the_claim_speaks_of(keys):
    assert search(make_claim(DESCENT | keys), rounds=2).verdict == "survived"


def test_the_bound_and_the_run_have_one_momentum():
    keys = {"method": "adam", "require": ["n == 1", "d == 1"], "bound": "(R + eta*T*beta/(1 - beta))**2"}
    result = search(make_claim(DESCENT | keys), rounds=1)
    assert result.instance.setting.values["beta"] == Fraction(9, 10)


@pytest.mark.parametrize(("transient", "verdict"), [("3", "survived"), ("1/10", "refuted")])
def test_steps_that_fall_linearly_from_a_free_first_one(transient, verdict):
    keys = {"order": "rr", "schedule": "nonincreasing", "quantity": "last-gap"}
    keys |= {"require": ["eta(t) == eta(1)*(T - t + 1)/T", "eta(1)*L <= 1/64"]}
    bound = f"{transient}*R**2/(eta(1)*T) + 12*eta(1)**2*L*sigma_star**2/n"
    assert search(make_claim(DESCENT | keys | {"bound": bound}), rounds=2).verdict == verdict


def test_a_lemma_whose_bound_is_0_is_climbed():
    keys = {"quantity": "F(w(t + 1)) - F(w(t)) + 1.01*eta*(1 - eta*L/2)*norm(grad_F(w(t)))**2", "bound": "0"}
    result = search(make_claim(DESCENT | keys | {"require": ["n == 1", "eta <= 1/L"]}), rounds=3)
    assert result.verdict == "refuted"


def test_an_assumption_that_speaks_of_the_run_is_kept():
    keys = DESCENT | {"require": ["n == 1"], "bound": "4*R**2"}
    assert search(make_claim(keys), rounds=1).verdict == "refuted"
    stays = keys | {"assume": ["smooth", "convex", "norm(w(t) - w_star) <= 2*R"]}
    assert search(make_claim(stays), rounds=1).verdict == "survived"


def test_the_prover_finds_a_worst_case_in_full_dimension():
    result = falsify("last-iterate-no-log", rounds=9, runner=Runner(1))
    assert result.verdict == "refuted" and result.instance.problem.d == 2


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


def test_steps_that_a_requirement_spells_out_are_used():
    keys = {"method": "sgd", "order": "iid", "schedule": "nonincreasing", "quantity": "last-dist-sq"}
    keys |= {"assume": ["smooth", "strongly-convex"], "require": ["eta(t) == 1/(L + mu*t)", "T >= 5"]}
    result = search(make_claim(keys | {"bound": "R**2 + sigma_star**2/(mu**2*n*T**2)"}), rounds=20)
    values = result.instance.setting.values
    assert result.verdict == "refuted"
    assert float(values["eta"]) == pytest.approx(1 / (values["L"] + values["mu"]), rel=1e-6)


def test_a_claim_about_instances_too_large_to_search_is_not_called_inapplicable():
    huge = NO_NOISE.edited(method="adam", require=["n >= 10**7", "T >= 1000"])
    assert search(huge, rounds=1).verdict == "inconclusive"


def test_a_search_with_no_time_says_so():
    result = search(NO_NOISE, seconds=1e-9)
    assert result.verdict == "inconclusive" and "time ran out" in result.searched


def test_an_assumption_about_the_run_is_charged_for_each_component_and_tick():
    keys = {"method": "sgd", "order": "ig", "quantity": "last-gap", "bound": "1"}
    claim = make_claim(keys | {"assume": ["convex", "norm(grad_f(j, w(t))) <= 1"]})
    setting = resolve(claim, Policy({"n": 30, "T": 50})).setting
    assert Size(claim, setting.plan, 30, 50, 1, (1.0,)).terms >= 30 * 50
