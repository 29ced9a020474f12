"""Fitted exponents: the papers' rates come out, and wrong ones are rejected."""

from fractions import Fraction

import numpy as np
import pytest

from shufflecheck.execution import Crash, Runner
from shufflecheck.exponents import probes
from shufflecheck.exponents.results import Curve
from shufflecheck.exponents.sweeps import LONG, Sweep
from shufflecheck.library import THEOREMS, load_claim, make_claim, save_claim
from shufflecheck.slopes import fit, judge, rate_cells, rates, rates_section
from shufflecheck.studies.gallery import course_of
from shufflecheck_problems.errors import InputError
from shufflecheck_reports.schema import Plot, Table

HERE = Runner(jobs=1, cache=False)
X = np.array([1e3, 1e4, 1e5, 1e6])


@pytest.fixture(scope="module")
def papers():
    return rates(runner=HERE)


def claim(bound, *require, **changes):
    keys = {"method": "sgd", "order": "rr", "assume": ["smooth", "bounded-below", "variance"]}
    return make_claim(keys | {"quantity": "mean-grad-sq", "bound": bound, "require": require} | changes)


def findings(result, variable="T"):
    return {c.what: c.finding for c in result.comparisons if c.variable == variable}


@pytest.mark.parametrize(
    ("derived", "finding"), [(-2 / 3, "attained"), (-0.64, "attained"), (-0.6, "below"), (-0.7, "above")]
)
def test_a_clean_power_law(derived, finding):
    assert judge(fit(X, 5 * X ** (-2 / 3)), derived) == finding


def test_a_curve_that_still_bends_is_not_called_attained():
    measured = fit(X, 1 / X + 1e-5)
    assert measured.low < -0.9 < -0.3 < measured.high
    assert judge(measured, measured.exponent) == "unsettled"
    assert judge(measured, measured.high) == "within"


def test_the_interval_holds_a_limit_that_the_points_have_not_reached():
    measured = fit(X, X**-0.5 * (1 + 10 * X**-0.25))
    assert measured.exponent < -0.55
    assert measured.low < -0.5 < measured.high


def test_the_sampled_interval_covers_the_truth():
    draws = np.random.default_rng(0).exponential(size=(300, 64, 4)) / X
    fits = [fit(X, repeats.mean(axis=0), repeats=repeats) for repeats in draws]
    assert np.mean([f.low <= -1 <= f.high for f in fits]) >= 0.99
    # Even where the means happen to lie on a line.
    lucky = draws[0] / draws[0].mean(axis=0) / X
    assert fit(X, 1 / X, repeats=lucky).high > -0.97


def test_a_logarithm_counts():
    curve = Curve(label="", variable="T", x=X, y=np.log(X) / X)
    assert (curve.compare(-1, 1).finding, curve.compare(-1).verdict) == ("attained", "inconclusive")


@pytest.mark.parametrize(("y", "finding"), [([1, 1e-9, 0, 0], "below"), ([1, 1e99, np.inf, np.inf], "above")])
def test_values_that_vanish_or_diverge(y, finding):
    curve = Curve(label="", variable="T", x=X, y=y)
    assert curve.compare(-1).finding == finding
    assert curve.compare(-1, two_sided=True).verdict == "inconclusive"


@pytest.mark.parametrize(("x", "y"), [([1, 2], [1, 2]), ([1, 2, 2], [1, 2, 3]), ([1, 2, 3], [1, 0, 3])])
def test_bad_points(x, y):
    with pytest.raises(InputError):
        fit(x, y)


def test_every_rate_of_the_papers(papers):
    assert (papers.verdict, papers.failures) == ("holds", [])
    measured = [[c.measured.exponent for c in study.comparisons] for study in papers.studies]
    stated = [[-2 / 3] * 4, [-2 / 3] * 4, [-1 / 3, 0, 2 / 3, -1], [-2 / 3] * 3, [3, 3, 3, 4], [1, 1, 1, 2], [2, 1], [2]]
    assert measured == [pytest.approx(row, abs=0.03) for row in stated]


def test_a_wrong_exponent_is_rejected_by_every_two_sided_test(papers):
    tests = [c for c in papers.comparisons if c.two_sided]
    assert len(tests) == 24
    for comparison in tests:
        assert judge(comparison.measured, comparison.derived + 1 / 15) == "below"
        assert judge(comparison.measured, comparison.derived - 1 / 15) == "above"


def test_a_rate_that_is_not_attained_is_said_to_be_so(papers):
    for study in papers.studies:
        if any(c.finding != "attained" for c in study.comparisons):
            assert any("No instance of ours" in note for note in study.notes)


def test_the_orders_that_the_note_on_smg_2_quotes():
    (ordered, _), (shuffled, _) = course_of("smg-1"), course_of("smg-2")
    fixed_step = Sweep(shuffled, "n", Sweep.over(ordered, "n", [4, 6, 8, 12], epochs=LONG[-1]).points)
    assert fixed_step.measure("", probes.uneven).compare(-2).measured.exponent == pytest.approx(-2, abs=0.2)
    falling_step = Sweep.over(shuffled, "T", LONG)
    assert falling_step.measure("", probes.noise_only).compare(-1).finding == "attained"
    assert falling_step.measure("", probes.uneven).compare(Fraction(-2, 3)).finding == "attained"


def test_report_sections(papers):
    cells = rate_cells()
    sections = HERE.run(cells[2:])
    assert sections == papers.sections()[2:]
    assert all(sum(isinstance(block, Plot) for block in section.blocks) == 1 for section in sections)
    [table] = [b for b in rates_section([Crash("x", "y"), *sections]).blocks if isinstance(b, Table)]
    assert len(table.rows) == len(papers.comparisons) - 8
    assert len({cell.key for cell in cells}) == len(cells) == 8


@pytest.mark.parametrize("name", [*THEOREMS, "alt-sgda-1", "alt-sgda-2", "smg-1-diminishing", "smg-2-cosine"])
def test_built_in_claims_attain_their_rates(name):
    result = rates(name)
    assert result.verdict == "holds"
    assert "attained" in findings(result).values()


@pytest.mark.parametrize(
    ("wrong", "variable", "probe"),
    [
        (load_claim("smg-2").edited(order="iid"), "T", "noise only"),
        (load_claim("smg-2").edited(order="any"), "n", "noise only"),
        (claim("1e9*(Delta/(eta*T) + eta**2.5)", "eta <= 1/L", order="ig"), "T", "noise only"),
        (claim("1e9*(Delta/(eta*T)**1.2 + eta**2)", "eta <= 1/L"), "T", "far start"),
        (claim("1e9*(Delta/(eta*T) + eta**3)", "eta <= 1/L"), "T", "noise only, uneven curvature"),
        (claim("Delta/(eta*T**2)", "eta <= 1/L", "n == 1", quantity="last-grad-sq"), "T", "flat, far start"),
        (claim("Delta/2**T", "eta <= 1/L", quantity="last-gap"), "T", "noise only"),
    ],
)
def test_a_wrong_rate_is_rejected_but_never_refuted(wrong, variable, probe):
    result = rates(wrong)
    assert findings(result, variable)[probe] == "above"
    assert result.verdict == "inconclusive"
    assert "falsify" in str(result)


def test_a_wrong_constant_with_the_right_slope_does_not_hold():
    result = rates(claim("(Delta/(eta*T) + eta**2)/1000", "eta <= 1/L", order="ig"))
    assert set(findings(result).values()) == {"attained"}
    assert (result.verdict, "exceeds the bound" in str(result)) == ("inconclusive", True)


def test_a_bug_in_the_method_changes_the_slope():
    smg = load_claim("smg-1")
    undivided = [line.replace("lr*", "eta*") for line in smg.method.text.step]
    buggy = smg.edited(method=smg.method.text.model_dump() | {"step": undivided})
    assert findings(rates(buggy), "n")["noise only"] == "above"


def test_a_loose_rate_holds_and_is_said_not_to_be_attained():
    result = rates(claim("Delta/(eta*T) + sigma**2/T**(1/3)", "eta <= 1/(L*sqrt(T))"))
    assert (result.verdict, set(findings(result).values())) == ("holds", {"below"})
    assert "None of these instances attains" in str(result)


def test_without_a_closed_form_the_bounds_own_slope_serves():
    bound = "R**2*Product(1 - mu*eta(t), (t, 1, T)) + eta(1)**2*sigma_star**2*L/mu"
    assume = ["smooth", "strongly-convex"]
    result = rates(claim(bound, "eta(t) <= 1/L", schedule="any", assume=assume, quantity="last-dist-sq"))
    assert (result.studies[0].rate, result.verdict) == (None, "holds")
    assert result.comparisons[0].derived == pytest.approx(-1.92, abs=0.02)


def test_a_floor_that_is_not_small():
    result = rates("smg-3", set={"n": 2})
    assert result.verdict == "holds"
    assert [c.derived for c in result.comparisons] == pytest.approx([0, 0, 0], abs=1e-3)


def test_a_method_that_is_not_linear_is_sampled():
    adam = claim("20*Delta/(eta*T) + 20*L*eta*sigma**2", "eta <= 1/L", method="adam")
    far = rates(adam, set={"n": 4}).comparisons[0]
    assert (far.evidence, far.finding, far.derived) == ("sampled", "attained", -0.5)


def test_constants_follow_the_requirements():
    result = rates(claim("4*Delta/(eta*T) + eta*L*sigma**2", "eta <= 1/L", "Theta == 0", "n >= 1000"))
    assert "Theta = 0" in str(result)
    assert "n = 4096" in str(result)
    assert rates(claim("Delta/(eta*T)", "eta <= 1/L", "T <= n")).verdict == "inapplicable"
    assert rates("sgda-1", set={"mu2": 3, "L": 1}).verdict == "inapplicable"


def test_the_command(cli, tmp_path):
    save_claim(load_claim("sgda-2").edited(title="mine"), tmp_path / "mine.toml")
    status, data = cli("rates mine.toml --json --out site")
    assert (status, data["verdict"]) == (0, "holds")
    assert data["studies"][0]["rate"] == "n^(-1) T^(-2) log(T)^(2)"
    assert "uneven curvature" in (tmp_path / "site" / "index.html").read_text()
    assert cli("rates --set L=2") == (2, "error: --set needs a CLAIM\n")
