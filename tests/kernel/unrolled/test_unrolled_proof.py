"""A proof that is written by hand is checked, stored and read again, and is refused once it is changed."""

import json
from dataclasses import replace
from fractions import Fraction

import pytest
from flint import fmpq
from small_windows import statement

from shufflecheck.kernel.unrolled.proof import Proof, Step, check_proof, checked_proof, proof_text, sealed
from shufflecheck.kernel.unrolled.statement import Layout
from shufflecheck_problems.errors import InvalidEvidence

G = "norm(grad_F(w(1)))**2"


def proof(*ceilings, quantity=G, bound=f"4*{G}", **keys):
    """‖g‖² ≤ c·4‖g‖² needs no fact if c ≥ 1/4."""
    found = statement({"eta": "1/3"}, quantity=quantity, bound=bound, **keys)
    return Proof(found, Layout(), {"the claim": [Step(fmpq(ceiling), {}) for ceiling in ceilings]})


def stored(found):
    return json.loads(proof_text(found))


def signless(*ceilings):
    """−‖g‖² ≤ c·(−‖g‖²) for every c ≤ 1, but only c = 1 says that the claim holds."""
    return proof(*ceilings, quantity=f"-{G}", bound=f"-{G}")


def test_one_step_must_imply_the_claim_and_another_may_give_the_ceiling():
    check_proof(signless("1/2", "1"))
    assert signless("1/2", "1").ceiling == Fraction(1, 2)
    with pytest.raises(InvalidEvidence, match="does not imply the claim"):
        check_proof(signless("1/2"))
    with pytest.raises(InvalidEvidence, match="does not follow"):
        check_proof(signless("1", "2"))


def test_the_ceiling_is_that_of_the_worst_case():
    cases = {"one": [Step(fmpq(1, 2), {})], "other": [Step(fmpq(1, 3), {})]}
    assert replace(proof(), cases=cases).ceiling == Fraction(1, 2)


@pytest.mark.parametrize("names", [[], ["another"], ["the claim", "another"]])
def test_the_cases_are_those_of_the_claim(names):
    with pytest.raises(InvalidEvidence, match="its cases are not"):
        check_proof(replace(proof(), cases={name: [Step(fmpq(1), {})] for name in names}))


def test_values_that_the_claim_does_not_allow_prove_nothing():
    with pytest.raises(InvalidEvidence, match="eta >= 1 is not met"):
        check_proof(proof("1", require=["eta >= 1"]))


@pytest.mark.parametrize("keys", [{}, {"order": "any"}, {"schedule": "diminishing"}, {"assume": ["bounded-gradient"]}])
def test_a_stored_proof_is_of_the_same_statement(keys):
    written = proof("1/4", **keys)
    found = checked_proof(stored(written))
    assert (found.layout, found.cases, found.statement.free) == (written.layout, written.cases, written.statement.free)
    assert found.statement.setting.values == written.statement.setting.values
    assert found.statement.setting.shape == written.statement.setting.shape


def test_the_text_can_be_read_by_a_person():
    assert '\n "name": ' in proof_text(proof("1"))
    assert "‖g‖²" in proof_text(proof("1", title="‖g‖²"))


def test_the_digest_is_of_the_content_and_not_of_its_order():
    data = stored(proof("1/4"))
    assert checked_proof(dict(reversed(data.items()))).ceiling == Fraction(1, 4)
    with pytest.raises(InvalidEvidence, match="sha256 does not match"):
        checked_proof(data | {"name": "another"})
    assert checked_proof(sealed(data | {"name": "another"})).statement.claim.name == "another"


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"upper": "1/5"}, "states a ceiling other than"),
        ({"upper": "1/5", "cases": {"the claim": [{"ceiling": "1/5", "multipliers": {}}]}}, "does not follow"),
    ],
)
def test_a_fresh_digest_does_not_lower_the_ceiling(change, reason):
    with pytest.raises(InvalidEvidence, match=reason):
        checked_proof(sealed(stored(proof("1/4")) | change))
