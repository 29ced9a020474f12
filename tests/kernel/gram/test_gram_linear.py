"""Vectors and forms, against sums that are multiplied out by hand."""

from flint import arb, fmpq

from shufflecheck.kernel.gram.linear import (
    Basis,
    Form,
    Vector,
    basis_vector,
    combination,
    dot,
    mean_form,
    mean_vector,
    same_vector,
    scalar,
    square,
)

A, B, C = map(basis_vector, "abc")
a, b = map(Basis, "ab")


def test_only_what_certainly_cancels_is_dropped():
    root = arb(2).sqrt()
    assert not (A + B - A - B)
    assert A * root - A * root
    assert not same_vector(A * root, A * root)
    assert same_vector(A * 2 / 2, A)
    assert combination([(fmpq(2), scalar("s")), (fmpq(-1), scalar("s") * 2)]).scalars == {}


def test_vectors_are_combined_linearly():
    assert (A * 3 - B / 2 + A).terms == {a: 4, b: fmpq(-1, 2)}
    assert (-A * fmpq(2, 3)).terms == {a: fmpq(-2, 3)}
    assert (A * 0).terms == {}


def test_a_symbolic_coefficient_meets_only_rationals_and_never_an_int():
    class Symbol:
        def __mul__(self, factor):
            return type(factor)

    assert (Vector({a: Symbol()}) * 2).terms == {a: fmpq}


def test_a_vector_less_itself_is_0_even_if_its_coefficients_are_balls():
    vector = A * arb(2).sqrt()
    assert not vector - vector


def test_a_product_is_multiplied_out_with_each_pair_once():
    form = dot(A * 2 + B * 3, A * 5 - B * 7) * 11
    assert form.entries() == {(a, a): 110, (a, b): 11, (b, b): -231}
    assert dot(A + B, A - B).entries() == {(a, a): 1, (b, b): -1}
    assert dot(B, A).entries() == {(a, b): 1}


def test_a_product_with_0_is_no_term():
    assert dot(A, Vector()).products == dot(Vector(), A).products == {}


def test_forms_are_combined_linearly():
    assert (-scalar("s")).scalars == {"s": -1}
    form = (square(A) + scalar("s") * 3 - (dot(A, B) + scalar("t"))) / 2
    assert form.entries() == {(a, a): fmpq(1, 2), (a, b): fmpq(-1, 2)}
    assert form.scalars == {"s": fmpq(3, 2), "t": fmpq(-1, 2)}


def test_a_combination_adds_up_the_terms_that_are_alike():
    form = combination([(fmpq(2), square(A) * 3 + scalar("s") * 5), (fmpq(7), square(A) + scalar("s"))])
    assert form.entries() == {(a, a): 13}
    assert form.scalars == {"s": 17}
    assert combination([(fmpq(1), square(A)), (fmpq(-1), square(A))]).products == {}


def test_means():
    assert mean_vector([A, B]).terms == {a: fmpq(1, 2), b: fmpq(1, 2)}
    assert mean_form([scalar("s"), scalar("s") * 3, Form()]).scalars == {"s": fmpq(4, 3)}


def test_the_mean_of_one_vector_is_certainly_that_vector():
    vector = A * arb(2).sqrt()
    assert same_vector(mean_vector([vector]), vector)


def test_a_difference_is_the_sum_with_the_opposite():
    left, right = A * 5 + B * 2, B * 7 + C * 3
    assert same_vector(left - right, A * 5 + B * -5 + C * -3)
    assert same_vector(left - A * 5, B * 2)
    assert same_vector(left, A * 5 + B * 2)
    form = (square(A) * 5 + scalar("s") * 2) - (square(A) * 2 + square(B) + scalar("s") * 7 + scalar("t"))
    assert form.products == {(A, A): 3, (B, B): -1}
    assert form.scalars == {"s": -5, "t": -1}
