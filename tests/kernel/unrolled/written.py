"""Statements, expressions and monomials as they are typed, for the tests of what is made of them."""

from fractions import Fraction

from flint import fmpq

from shufflecheck.kernel.unrolled.monomials import HORIZON, Kind, Monomial, atom
from shufflecheck.language.expr import Name, number
from shufflecheck.language.reader import Reader
from shufflecheck.language.vocabulary import Part
from shufflecheck.library import make_claim
from shufflecheck.proofs.statement import make_question

USUAL = {
    "method": "sgd",
    "order": "ig",
    "assume": ["smooth", "convex"],
    "parameters": ["c"],
    "require": ["eta == 1/(2*L)"],
    "quantity": "D(T)",
    "bound": "R**2",
}
LETS = {"D(k)": "norm(w(k) - w_star)**2", "G(k)": "norm(grad_F(w(k)))**2"}


def stated(n=2, T=3, **keys):
    """L is 1 and η is 1/2. R, σ* and c are free, and so is T if it is "all"."""
    return make_question(make_claim(USUAL | keys | {"let": LETS | keys.get("let", {})}), n, T, {}).statement


def read(text, statement=None):
    return Reader((statement or stated()).claim.vocabulary, Part.CLAIM).expression(text, None)


def constant_to(name, exponent=1):
    return atom(Kind.CONSTANT, Name(name)).raised(Fraction(exponent))


def horizon_to(exponent, plus=0):
    """(T + plus)**exponent."""
    return atom(Kind.HORIZON, number(Fraction(plus))).raised(Fraction(exponent))


def to_the_horizon(base):
    return Monomial(base=Fraction(base))


R, R2, C, T = constant_to("R"), constant_to("R", 2), constant_to("c"), HORIZON
HALF = fmpq(1, 2)
