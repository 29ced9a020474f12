"""An obligation becomes the matrix inequalities that are written out here."""

import pytest
from flint import arb, fmpq

from shufflecheck.kernel.gram.facts import Fact
from shufflecheck.kernel.gram.linear import UNIT, Basis, basis_vector, dot, scalar, square
from shufflecheck.kernel.whole.forms import Obligations, as_ratio, products
from shufflecheck.kernel.whole.ratio import Ratio
from shufflecheck.kernel.whole.system import KNOWN, Inequality, Unknown

x, y = Ratio.symbol("x"), Ratio.symbol("y")
a, b, c, d = map(basis_vector, "abcd")


def system_of(*forms):
    """Its region is the variables that it uses."""
    obligations = Obligations()
    for form in forms:
        obligations.add("it", KNOWN, form)
    return obligations.system(lambda used: used)


def test_a_form_is_a_matrix_an_equation_for_each_scalar_and_a_constant():
    system = system_of(square(a) * 3 + dot(b, a) * x, square(a) + scalar("F") * y - scalar(UNIT))
    assert system.inequalities == (
        Inequality("it, '1'", ("'1'",), {(0, 0): {KNOWN: -1}}),
        Inequality("it, 'F'", ("'F'",), {(0, 0): {KNOWN: y}}, equation=True),
        Inequality("it, a", ("a", "b"), {(0, 0): {KNOWN: 4}, (1, 0): {KNOWN: x / 2}}),
    )
    assert system.region == {"x", "y"}


def test_vectors_share_a_matrix_if_a_chain_of_products_joins_them():
    system = system_of(dot(a, b) + dot(c, d) + square(basis_vector("a", 1)) + dot(b, d) + square(basis_vector("e")))
    assert [inequality.rows for inequality in system.inequalities] == [("a", "b", "c", "d"), ("a′",), ("e",)]
    assert [set(inequality.entries) for inequality in system.inequalities] == [
        {(1, 0), (3, 2), (3, 1)},
        {(0, 0)},
        {(0, 0)},
    ]


def test_a_fact_is_subtracted_and_only_an_equation_may_have_a_negative_multiplier():
    obligations, varying = Obligations(), frozenset("x")
    obligations.may_use("it", [Fact("some", square(a)), Fact("none", square(a) * x, equation=True)], varying)
    system = obligations.system(lambda used: used)
    assert system.unknowns == {"it: some": Unknown(True, varying), "it: none": Unknown(False, varying)}
    assert [inequality.entries for inequality in system.inequalities] == [{(0, 0): {"it: some": -1, "it: none": -x}}]


def test_two_facts_cannot_share_a_multiplier():
    with pytest.raises(ValueError, match="two unknowns"):
        Obligations().may_use("it", [Fact("same", square(a)), Fact("same", square(b), equation=True)])


def test_products_stay_in_one_block():
    found = products({"a": a, "b": b, "c": c}, {"a": 0, "b": 0, "c": 1})
    assert list(found) == ["⟨a, a⟩", "⟨a, b⟩", "⟨b, b⟩", "⟨c, c⟩"]
    assert found["⟨a, b⟩"].entries() == {(Basis("a"), Basis("b")): 1}


def test_a_ball_is_not_a_coefficient():
    assert as_ratio(fmpq(1, 3)) * 3 == 1
    with pytest.raises(TypeError, match="not exact"):
        as_ratio(arb(1))
