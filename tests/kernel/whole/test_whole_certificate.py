"""A proof's cells cover the claim's parameters, and a file proves only what it can."""

import json
from dataclasses import replace

import pytest

from shufflecheck.kernel.whole.certificate import (
    CONSTANT_STEPS,
    Cell,
    Split,
    WholeProof,
    cells,
    derive,
    has_no_point,
    replay_whole_proof,
    restricted,
    sides,
)
from shufflecheck.kernel.whole.ratio import ONE, Ratio
from shufflecheck.kernel.whole.region import Change, Condition, Limit
from shufflecheck.kernel.whole.step import StepPlan
from shufflecheck.kernel.whole.system import Solution
from shufflecheck.library import make_claim
from shufflecheck_problems.errors import InputError, InvalidEvidence, Unsupported

n, L, beta, eta, z = map(Ratio.symbol, ("n", "L", "beta", "eta", "_power0"))


def claim_that(small, large, **keys):
    """An inequality between numbers, which needs no multiplier."""
    usual = {"method": "sgd", "order": "iid", "clock": "steps", "assume": ["smooth"]}
    return make_claim(usual | {"quantity": f"0*norm(w(T))**2 + {small}", "bound": large} | keys)


def cell(*changes):
    return Cell(StepPlan(), Solution(changes, {}, {}, {}))


def limit(claim, value, condition, conditions=()):
    known = [one.value for one in derive(claim, StepPlan(), conditions).region.conditions]
    return Limit(Ratio.of(value), known.index(condition), ONE)


def test_a_split_leaves_no_gap_except_between_whole_numbers():
    claim = claim_that("0", "1")
    assert sides(claim, L - 2) == (Condition(L - 2), Condition(2 - L, strict=True))
    assert sides(claim, n - 2) == (Condition(n - 2), Condition(1 - n))
    in_all = n * L - eta * Ratio.symbol("T")
    assert sides(claim, in_all) == (Condition(in_all), Condition(-in_all, strict=True))
    assert sides(claim, n / 2 - 1) == (Condition(n / 2 - 1), Condition(1 - n / 2, strict=True))


@pytest.mark.parametrize("polynomial", [eta - 1, Ratio.symbol("_tick"), Ratio.symbol("_eta_before"), 1 / (L - 1), z])
def test_a_run_stays_on_one_side_of_a_split(polynomial):
    with pytest.raises(InvalidEvidence, match="last through the run"):
        sides(claim_that("0", "1", schedule="any"), polynomial)


def test_each_cell_gets_the_conditions_on_its_way():
    claim, first, second = claim_that("0", "1"), cell(), cell(Change("n", Limit(ONE)))
    assert list(cells(claim, Split(n - 2, first, Split(eta - 1, None, second)))) == [
        (first, (Condition(n - 2),)),
        (None, (Condition(1 - n), Condition(eta - 1))),
        (second, (Condition(1 - n), Condition(1 - eta, strict=True))),
    ]


def proof_in_two_cells(bound):
    """Of 0 ≤ (n − 1)(n − 2), which holds only because n is whole."""
    claim = claim_that("0", bound)
    large, small = sides(claim, n - 2)
    from_two = Change("n", limit(claim, 2, n - 2, (large,)), unit=None)
    at_one = Change("n", Limit(ONE), limit(claim, 1, 1 - n, (small,)))
    return WholeProof(claim, Split(n - 2, cell(from_two), cell(at_one)))


def test_every_cell_is_checked():
    proof_in_two_cells("(n - 1)*(n - 2)").check()
    for false_in_one_cell in ("n - 2", "1 - n"):
        with pytest.raises(InvalidEvidence, match="not shown to hold"):
            proof_in_two_cells(false_in_one_cell).check()


def test_only_a_cell_without_points_needs_no_proof():
    claim = claim_that("0", "1")
    WholeProof(claim, Split(n - 1, cell(), None)).check()
    with pytest.raises(InvalidEvidence, match="has no proof"):
        WholeProof(claim, Split(n - 2, cell(), None)).check()
    assert has_no_point(claim_that("0", "1", require=["n < 1"]))
    assert not has_no_point(claim_that("0", "1", require=["n <= 1"]))


def test_a_claim_that_divides_by_0_is_refused():
    with pytest.raises(Unsupported, match="divides by 0"):
        derive(claim_that("0", "1/(n - n)"), StepPlan())


@pytest.mark.parametrize("exponent", ["n - 1", "T - 1", "2 - n"])
def test_a_change_of_variables_cannot_choose_the_value_of_0_over_0(exponent):
    """β = 0 and the exponent 1 give 1 ≤ 0. With z = βⁿ = β, the quotients z/β and β²/z would both be harmless."""
    small = "beta" if exponent == "2 - n" else "1"
    claim = claim_that(f"{small} - beta**({exponent})", "0", require=["beta == 0"])
    region = derive(claim, StepPlan()).region
    known = [condition.value for condition in region.conditions]
    for index in range(len(known)):
        change = Change("beta", Limit(z, index, ONE), Limit(z, known.index(-beta), ONE))
        with pytest.raises(InvalidEvidence):
            WholeProof(claim, cell(change)).check()


def test_a_power_inside_a_norm_must_keep_its_base_from_0_too():
    claim = claim_that("0", "norm(beta**(T - 1)*w(T))**2")
    coefficients = [c for inequality in derive(claim, StepPlan()).inequalities for c in inequality.coefficients]
    assert 1 / beta**2 in coefficients


def test_restrictions_are_further_requirements():
    claim = claim_that("0", "1", schedule="any", require=["n >= 2"])
    assert restricted(claim, ()) is claim
    smaller = restricted(claim, ("L == 1",))
    assert (smaller.schedule, [rule.text for rule in smaller.require]) == ("any", ["n >= 2", "L == 1"])
    smaller = restricted(claim, (CONSTANT_STEPS, "L == 1"))
    assert (smaller.schedule, [rule.text for rule in smaller.require]) == ("constant", ["n >= 2", "L == 1"])


def test_a_named_schedule_has_no_constant_steps():
    claim = claim_that("0", "1", schedule="diminishing")
    assert restricted(claim, ("L == 1",)).schedule == "diminishing"
    with pytest.raises(InputError, match="no constant steps"):
        restricted(claim, (CONSTANT_STEPS,))


@pytest.mark.parametrize("requirement", ["eta(t + 1) <= 2/(t + 1)", "eta(t - 1) < 1"])
def test_constant_steps_may_not_move_a_requirement_to_other_ticks(requirement):
    """T = 1 and η = 2 meet it, but would not with a constant schedule."""
    claim = claim_that("0", "1", schedule="any", require=["n >= 2", requirement])
    assert restricted(claim, ("L == 1",)).schedule == "any"
    with pytest.raises(InputError, match="does not begin at t = 1"):
        restricted(claim, (CONSTANT_STEPS,))
    assert restricted(claim.edited(require=["eta(t) <= 2/t", "eta(1) <= 1"]), (CONSTANT_STEPS,)).schedule == "constant"


def test_a_proof_says_what_it_covers():
    whole = WholeProof(claim_that("0", "1"), cell())
    assert (whole.scope, whole.covers) == ("whole", "every n, L, T and step that the claim allows")
    part = WholeProof(claim_that("0", "1", schedule="any"), cell(), ("n == 2", "L == 1"))
    assert part.scope == "part"
    assert part.covers == "every n, L, T and sequence of steps that the claim allows, with n == 2 and L == 1"


def test_a_file_is_read_back_with_its_text_as_it_was_typed():
    proof = proof_in_two_cells("(n - 1)*(n - 2)")
    proof = replace(proof, claim=proof.claim.edited(title="Łojasiewicz"))
    assert "Łojasiewicz" in proof.text()
    assert replay_whole_proof(json.loads(proof.text())).cover == proof.cover


@pytest.mark.parametrize(
    "edit",
    [
        lambda data: data["claim"].update(bound="n - 2"),
        lambda data: data.update(cover=None),
        lambda data: data.update(version=2),
        lambda data: data.update(verdict="proved"),
        lambda data: data["cover"].update(polynomial="(n)/(0)"),
        lambda data: data["cover"]["negative"]["solution"]["changes"][0]["high"].update(condition=99),
    ],
)
def test_an_edited_file_is_refused(edit):
    data = json.loads(proof_in_two_cells("(n - 1)*(n - 2)").text())
    edit(data)
    with pytest.raises(InvalidEvidence, match="does not re-check"):
        replay_whole_proof(data)


def test_a_restriction_that_the_proof_needs_cannot_be_struck_out():
    claim = claim_that("2", "n")
    change = Change("n", limit(restricted(claim, ("n >= 2",)), 2, n - 2), unit=None)
    data = json.loads(WholeProof(claim, cell(change), ("n >= 2",)).text())
    assert replay_whole_proof(data).scope == "part"
    with pytest.raises(InvalidEvidence):
        replay_whole_proof(data | {"restrictions": []})
