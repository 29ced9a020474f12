"""The parts of the search: its families, its allocation of rounds, its mutants and how it shows an instance."""

import shutil
import subprocess
from contextlib import suppress
from pathlib import Path
from random import Random

import numpy as np
import pytest

from shufflecheck import load_claim, make_claim, replay
from shufflecheck.engines.costs import terms_of
from shufflecheck.engines.loop_oracles import compiled_oracle
from shufflecheck.language.arithmetic import FLOATS
from shufflecheck.library import THEOREMS, known_errors
from shufflecheck.library.claims import library_files
from shufflecheck.resolver import Policy, resolve
from shufflecheck.search import space
from shufflecheck.search.allocation import Allocation, Task
from shufflecheck.search.costs import Size
from shufflecheck.search.demands import Demands, Pins
from shufflecheck.search.describe import counterexample_latex
from shufflecheck.search.drawing import picture
from shufflecheck.search.falsify import search
from shufflecheck.search.families.line import AroundAMean, Shape
from shufflecheck.search.families.quadratics import FreeQuadratics
from shufflecheck.search.fitting import fit
from shufflecheck.search.mutants import mutants, readable
from shufflecheck.search.proposals import fresh
from shufflecheck.search.regions import Run, regions
from shufflecheck.search.rounds import one_round
from shufflecheck.search.shrink import shrink
from shufflecheck.search.summary import refuted_by
from shufflecheck.search.trial import NOT_ADMISSIBLE, Judge
from shufflecheck.typesetting.theorem import PREAMBLE

HARD = Path(__file__).parent / "claims" / "hard"


def demands_of(claim):
    return Demands(load_claim(claim), Pins())


def stored(name):
    return replay(library_files()[name].with_suffix(".json")).instance


@pytest.mark.parametrize("name", ["smg-1", "sgda-1", "extragradient", "prox-rr", "sgd-subgradient"])
def test_a_candidate_gives_one_instance_in_floats_and_in_rationals(name):
    demands, random = demands_of(name), Random(0)
    for region in regions(demands):
        candidate = fresh(space.coordinates(demands, region.family), region, random) | {"copies": 1, "aim": 0}
        floats, exact = (space.instance(demands, region.family, candidate, exact=mode) for mode in (False, True))
        assert (floats.counts, floats.rounded, exact.rounded) == (exact.counts, True, False)
        # At a single point the gradients may all be 0, which gives rounding no scale.
        points = [floats.start + share * candidate["length"] for share in (0.37, -1.73, 2.91)]
        found, wanted = ([p.gradient(p.kind_starts, point) for point in points] for p in (floats, exact))
        assert np.allclose(found, wanted, rtol=1e-6, atol=1e-6 * np.abs(wanted).max()), region.name


@pytest.mark.parametrize(
    ("claim", "where", "dimension"),
    [
        (HARD / "only-the-mean-is-convex.toml", "at many angles, with no noise", 2),
        (HARD / "long-step-short-step.toml", "five free pieces, with no noise, over", 1),
        (HARD / "nearest-minimiser.toml", "squared hinges", 2),
        (HARD / "adam-trust-region.toml", "in many copies", 65),
    ],
    ids=lambda value: getattr(value, "stem", None),
)
def test_a_region_finds_what_it_is_there_for(claim, where, dimension):
    demands = demands_of(claim)
    tasks = (Task(k, region, 150) for k in range(6) for region in regions(demands) if where in region.name)
    found = next(filter(None, (one_round(demands, task, 0).counterexample for task in tasks)))
    assert dimension <= refuted_by(demands.claim, found, 0).instance.problem.d <= 2 * dimension


def test_a_sampled_counterexample_is_marked_and_replays(tmp_path):
    demands = demands_of(
        load_claim(HARD / "largest-drift.toml").edited(
            require=["R == 0", "n >= 2000", "eta <= 1/L"], bound="lr**2*n*sigma_star**2/4"
        )
    )
    region = next(region for region in regions(demands) if region.regime.run is Run.SAMPLED)
    result = refuted_by(demands.claim, one_round(demands, Task(0, region, 20), 0).counterexample, 0)
    assert str(result).startswith("refuted (sampled)") and result.as_json()["evidence"] == "sampled"
    (tmp_path / "found.json").write_text(result.counterexample)
    assert replay(tmp_path / "found.json").ratio == result.ratio > 1


def test_shrinking_drops_dimensions_and_kinds_that_are_not_needed():
    keys = {"method": "sgd", "order": "ig", "assume": ["smooth", "convex"], "quantity": "last-dist-sq"}
    demands = Demands(make_claim(keys | {"require": ["lr <= 3/L"], "bound": "R**2"}), Pins())
    family = FreeQuadratics(3, 3)
    candidate = {name: coordinate.plain[0] for name, coordinate in space.coordinates(demands, family).items()}
    judge = Judge(demands)
    small = shrink(judge, judge(family, candidate | {"start": 0.731, "n": 7, "T": 5}))
    assert small.family == FreeQuadratics(1, 1)
    assert [small.candidate[name] for name in ("start", "n", "T")] == [1, 1, 1]


@pytest.mark.parametrize(
    ("term", "terms"),
    [
        ("eta(t)*norm(grad_F(w(t)))**2", 20),
        ("(F(w(t)) - F_star)/L", 20),
        ("norm(w(t))", 1000),
        ("norm(w(t))**4", 1000),
        ("F(w(t))**2", 1000),
        ("Min(F(w(t)), 1)", 1000),
    ],
)
def test_moments_are_charged_for_each_term_of_a_series_that_is_not_quadratic(term, terms):
    keys = {"method": "sgd", "order": "ig", "assume": ["smooth", "convex"], "bound": "1"}
    claim = make_claim(keys | {"quantity": f"Sum({term}, (t, 1, T))"})
    scope = resolve(claim, Policy({"T": 1000})).setting.scope(FLOATS)
    assert terms_of(claim.quantity.expr, scope, squared=True) == terms


def test_a_run_that_hardly_moves_is_less_promising_than_one_that_climbs_half_way():
    judge, wells = Judge(demands_of(HARD / "noise-never-climbs.toml"), seed=0), AroundAMean(Shape.WELLS)
    plain = {name: coordinate.plain[0] for name, coordinate in space.coordinates(judge.demands, wells).items()}
    plain |= {"noise": 1.0, "wells": 10, "width": 0.5, "n": 2}
    # This start is a local minimum far above the least value.
    resting = judge(wells, plain | {"dip": 1.5, "width": 10.0, "start": 305.0, "T": 100})
    climbing = judge(wells, plain | {"T": 50})
    assert climbing.score < resting.score < 0 and resting.promise < climbing.promise


@pytest.mark.parametrize(
    ("step", "matter"),
    [("w - lr*g/norm(g)", False), ("w - lr*g*dot(g, g)", False), ("w - lr*g/Abs(g)", True), ("w - lr*g*g", True)],
)
def test_axes_matter_to_a_method_that_acts_on_each_coordinate(step, matter):
    keys = {"order": "ig", "assume": ["convex"], "quantity": "last-gap", "bound": "1"}
    claim = make_claim(keys | {"method": {"step": ["g = grad(w)", f"w = {step}"]}})
    assert demands_of(claim).axes_matter is matter


def test_rounds_go_to_the_region_whose_ratio_is_rising():
    everywhere = regions(demands_of("smg-1"))[:4]
    allocation, continued = Allocation(everywhere, use_prover=False), []
    for index in range(40):
        task = allocation.task(index)
        promise = -3 + 0.06 * index if task.region == everywhere[2] else -0.5
        allocation.record(task, promise, {"T": index}, cramped=False)
        continued += [task.region] * (task.start is not None)
    assert continued[-8:].count(everywhere[2]) >= 6


def test_a_region_in_which_the_claim_covers_nothing_gets_few_rounds():
    everywhere = regions(demands_of("smg-1"))[:2]
    allocation, visited = Allocation(everywhere, use_prover=False), []
    for index in range(40):
        task = allocation.task(index)
        allocation.record(task, -0.5, {"T": 1} if task.region == everywhere[0] else None, cramped=False)
        visited.append(task.region)
    assert 2 <= visited.count(everywhere[1]) <= 8


def test_an_order_against_the_run_puts_the_outward_push_last():
    demands = demands_of("smg-1")
    family = regions(demands)[0].family
    candidate = {name: coordinate.plain[0] for name, coordinate in space.coordinates(demands, family).items()}
    candidate |= {"n": 2, "T": 1, "noise": 1.0, space.AGAINST_THE_RUN: 1}
    # The first component pushes to the left.
    for start, last in ((1.0, 1), (-1.0, 0)):
        order = Judge(demands)(family, candidate | {"start": start}).fit.setting.order
        assert order.permutations(2)[0, -1] == last


@pytest.mark.parametrize("name", THEOREMS)
def test_a_theorem_without_any_one_of_its_terms_is_refuted(name):
    dropped = [m for m in mutants(load_claim(name)) if m.change.startswith("drop") and "requirement" not in m.change]
    # The third term of smg-3 is not needed.
    assert [search(mutant.claim, rounds=12).verdict for mutant in dropped[:2]] == ["refuted"] * 2


@pytest.mark.parametrize(
    ("name", "change"),
    [
        ("smg-2", "one more power of the step in 6"),
        ("smg-2", "the last iterate"),
        ("smg-3", "divide by n: L"),
        ("sgda-1", "order: any"),
        ("sgda-1", "drop the requirement μ₂"),
        ("sgda-2", "drop the requirement μ₁"),
        ("sgda-2", "relax to r"),
    ],
)
def test_a_slip_that_shows_only_at_an_extreme_falls_in_the_first_two_rounds(name, change):
    [mutant] = [mutant for mutant in mutants(load_claim(name)) if mutant.change.startswith(change)]
    result = search(mutant.claim, rounds=2)
    assert result.verdict == "refuted"
    assert result.instance.comparison.evidence.engine == "moments" or result.instance.setting.T <= 5000


@pytest.mark.parametrize(
    ("name", "change", "regime"),
    [
        ("smg-2", "ignore Θ", "in a flat valley"),
        ("sgda-1", "ignore Θ", "in a flat valley"),
        ("smg-3", "drop 4·β^n", "with steps in bursts"),
        ("smg-3", "order: any", "with every other epoch backwards"),
        ("smg-3", "order: with replacement", "from the optimum, with two kinds"),
    ],
)
def test_a_region_holds_the_kind_of_counterexample_that_it_is_named_for(name, change, regime):
    [mutant] = [mutant for mutant in mutants(load_claim(name)) if mutant.change.startswith(change)]

    def counterexample(claim):
        demands = Demands(claim, Pins())
        region = next(region for region in regions(demands) if region.regime.name.startswith(regime))
        return one_round(demands, Task(0, region, trials=150), seed=0).counterexample

    assert counterexample(mutant.claim) is not None
    if regime == "in a flat valley":
        assert counterexample(load_claim(name)) is None


@pytest.mark.parametrize("name", ["sgda-1", "smg-1", "last-iterate-no-log"])
@pytest.mark.parametrize("copies", [1, 3])
def test_a_run_is_priced_as_compiled_only_if_its_gradient_is(name, copies):
    demands, sizes = Demands(load_claim(name), Pins()), []
    for region in regions(demands):
        candidate = fresh(space.coordinates(demands, region.family), region, Random(0))
        with suppress(*NOT_ADMISSIBLE):
            found = fit(demands, region.family, candidate | {"copies": copies, "T": 2}, effort=1)
            sizes.append((Size.of(found.problem, found.setting), compiled_oracle(found.problem, "gradient")))
    assert len(sizes) > 5 and all(size.calls_back == (gradient is None) for size, gradient in sizes)


def test_listing_the_paths_of_one_shuffle_is_priced_by_the_square_of_the_epochs():
    claim = load_claim("smg-2").edited(order="so")
    plan = resolve(claim, Policy()).setting.plan
    short, long = (Size(claim, plan, 4, T, 1, (0.5, 0.5)).enumerated_seconds(compiled=True) for T in (10**4, 10**5))
    assert long > 50 * short


def test_mutants_of_a_lemma_with_its_own_parameters_read_as_mathematics():
    changes = {mutant.change: mutant.claim for mutant in mutants(load_claim("sgd-pl-own-assumption"))}
    assert not any("**" in change or "_star" in change for change in changes)
    [without] = [claim for change, claim in changes.items() if change.startswith("do not assume Mean")]
    assert not without.written_out
    assert any(change.startswith("divide by 100") for change in (m.change for m in mutants(load_claim("saga"))))
    assert readable("2*r*eta**2*sigma_star**2/(n*mu1) <= 1e-3") == "2·r·η²·σ*²/(n·μ₁) ≤ 1e−3"


def test_a_counterexample_in_the_plane_is_drawn_with_its_path():
    found = stored("descent-ascent-bilinear")
    figure = picture(found.problem, found.setting)
    path = figure.paths[0]
    assert (figure.kind, [path.x[0], path.y[0]]) == ("contour", [float(x) for x in found.problem.start])
    assert min(figure.x) < min(path.x) and max(path.x) < max(figure.x)


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="pdflatex is not installed")
def test_counterexamples_compile_as_latex(tmp_path, cli):
    names = [name for name in known_errors() if name not in ("adam-convergence", "rr-quadratic-rate")]
    status, first = cli("replay --latex", str(library_files()[names[0]].with_suffix(".json")))
    assert status == 1 and r"\paragraph{A counterexample.}" in first
    body = "\n".join([first, *(counterexample_latex(stored(name)) for name in names[1:])])
    assert r"1,\ldots,2" in body and r"$\text{start}\colon" in body
    source = rf"\documentclass{{article}} {PREAMBLE} \begin{{document}}" + f"\n{body}\n" + r"\end{document}"
    (tmp_path / "all.tex").write_text(source, encoding="utf-8")
    done = subprocess.run(["pdflatex", "-halt-on-error", "all.tex"], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout[-1500:]
