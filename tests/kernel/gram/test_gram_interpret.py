"""The operations of the language on unknown vectors and values: those that are linear, and the refusal of the rest."""

import pytest
from flint import arb, fmpq

from shufflecheck.kernel.gram.interpret import INNER_PRODUCTS, GramArithmetic, as_form
from shufflecheck.kernel.gram.linear import UNIT, Basis, basis_vector, scalar
from shufflecheck.language.arithmetic import RIGOROUS, Undefined
from shufflecheck_problems.errors import Unsupported

GRAM = GramArithmetic(RIGOROUS)
A, B, S = basis_vector("a"), basis_vector("b"), scalar("s")
a, b = map(Basis, "ab")
TWO, THREE = fmpq(2), fmpq(3)


def of(word, *arguments):
    return (INNER_PRODUCTS.get(word) or GRAM.function(word))(*arguments)


def test_vectors():
    assert of("+", of("*", TWO, A), of("*", B, THREE)).terms == {a: 2, b: 3}
    assert of("-", of("neg", A), of("/", B, THREE)).terms == {a: -1, b: fmpq(-1, 3)}


def test_a_number_beside_a_value_is_a_constant_term():
    assert of("+", S, THREE).scalars == {"s": 1, UNIT: 3}
    assert of("-", THREE, of("Expect", S)).scalars == {"s": -1, UNIT: 3}
    assert of("+", TWO, THREE) == 5


def test_the_factor_of_a_norm_is_squared_with_it():
    length = of("/", of("*", THREE, of("neg", of("norm", of("-", A, B)))), TWO)
    assert of("**", length, TWO).entries() == {(a, a): fmpq(9, 4), (a, b): fmpq(-9, 2), (b, b): fmpq(9, 4)}
    assert of("dot", A, B).entries() == {(a, b): 1}


@pytest.mark.parametrize(
    ("word", "arguments", "reason"),
    [
        ("+", (A, TWO), "a number stands for a vector"),
        ("+", (S, A), "a number stands for a vector"),
        ("-", (A, TWO), "a number stands for a vector"),
        ("-", (S, A), "a number stands for a vector"),
        ("*", (S, S), "a factor depends on the run"),
        ("*", (A, A), "a factor depends on the run"),
        ("/", (TWO, S), "a factor depends on the run"),
        ("+", (of("norm", A), S), "a norm that is not squared"),
        ("**", (of("norm", A), THREE), "not the square of a norm"),
        ("**", (S, TWO), "not the square of a norm"),
        ("Expect", (A,), "Expect"),
        ("Expect", (of("norm", A),), "Expect"),
        ("Abs", (S,), "Abs"),
        ("Max", (S, TWO), "Max"),
    ],
)
def test_what_is_not_linear_is_refused(word, arguments, reason):
    with pytest.raises(Unsupported, match=reason):
        of(word, *arguments)


@pytest.mark.parametrize(("word", "number"), [("/", fmpq(0)), ("/", arb(0, 1)), ("*", arb("nan"))])
def test_a_factor_must_have_a_value(word, number):
    with pytest.raises(Undefined):
        of(word, A, number)


def test_a_ball_is_a_factor():
    assert as_form(arb(2).sqrt()).scalars[UNIT].overlaps(arb(2).sqrt())


def test_only_numbers_are_shortened():
    class Rounding(type(RIGOROUS)):
        def shortened(self, value):
            return arb(value)

    assert GramArithmetic(Rounding()).shortened(A) is A
    assert isinstance(GramArithmetic(Rounding()).shortened(TWO), arb)
