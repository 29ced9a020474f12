"""The words that an expression can apply, each with its signature and its meaning.

A *function* has the same meaning everywhere, and acts on each coordinate of a vector. An *oracle* gets its
meaning from the problem, the schedule or the run."""

from dataclasses import dataclass
from enum import Enum

from shufflecheck.language.expr import Expr, Local, Past, Shape, nodes, words_in


class Argument(Enum):
    SCALAR = "a scalar"
    PRIMAL = "a vector like w or x"
    DUAL = "a vector like y"
    VECTOR = "a vector"
    """Of either shape, but the same for all such arguments."""
    COMPONENT = "the number of a component"
    TICK = "a whole number"
    ANY = "a scalar or a vector"


class Place(Enum):
    """Where a word may stand."""

    ANYWHERE = "anywhere"
    PROBLEM = "in the quantity, the bound, an assumption or the method"
    RUN = "in the quantity, the bound or an assumption"
    STEP = "in a method's step"


@dataclass(frozen=True)
class Word:
    name: str
    """Its name in a `Call`."""
    spelling: str
    """How it is typed, with the usual names for its arguments."""
    meaning: str
    arguments: tuple[Argument, ...]
    result: Shape | None
    """None if the result has the shape of the arguments."""
    place: Place = Place.ANYWHERE
    game: bool | None = None
    """True if only games have it, and False if only minimisation does."""
    oracle: bool = True
    needs: tuple[str, ...] = ()
    """If there are any, the claim must assume one of these."""

    @property
    def typed(self) -> str:
        """The name that is typed."""
        return self.spelling.partition("(")[0]


def _function(name: str, spelling: str, meaning: str, count: int) -> Word:
    return Word(name, spelling, meaning, (Argument.ANY,) * count, None, oracle=False)


_S, _W, _Y, _V, _J = Argument.SCALAR, Argument.PRIMAL, Argument.DUAL, Argument.VECTOR, Argument.COMPONENT
_SCALAR, _PRIMAL, _DUAL = Shape.SCALAR, Shape.PRIMAL, Shape.DUAL

OPERATORS = (
    _function("+", "a + b", "a sum", 2),
    _function("-", "a - b", "a difference", 2),
    _function("*", "a*b", "a product", 2),
    _function("/", "a/b", "a quotient", 2),
    _function("**", "a**b", "a power, also written a^b", 2),
    _function("neg", "-a", "the negative", 1),
)
FUNCTIONS = (
    _function("pi", "pi", "π", 0),
    _function("exp", "exp(a)", "the exponential; E is exp(1)", 1),
    _function("log", "log(a)", "the natural logarithm, also written ln; log(a, base) has another base", 1),
    _function("sqrt", "sqrt(a)", "the square root; cbrt(a) is a**(1/3)", 1),
    _function("cos", "cos(a)", "the cosine", 1),
    _function("sin", "sin(a)", "the sine", 1),
    _function("Abs", "Abs(a)", "the absolute value", 1),
    _function("floor", "floor(a)", "the whole number below", 1),
    _function("ceiling", "ceiling(a)", "the whole number above", 1),
    _function("Max", "Max(a, b)", "the largest of two or more", 2),
    _function("Min", "Min(a, b)", "the smallest of two or more", 2),
)
ORACLES = (
    Word("eta", "eta(t)", "the epoch step at tick t, from 1; eta(0) is eta(1)", (Argument.TICK,), _SCALAR),
    Word("norm", "norm(v)", "the Euclidean norm", (_V,), _SCALAR, Place.PROBLEM),
    Word("dot", "dot(u, v)", "the inner product", (_V, _V), _SCALAR, Place.PROBLEM),
    Word("Expect", "Expect(a)", "the expectation over the whole run", (Argument.ANY,), None, Place.RUN),
    Word(
        "pick",
        "pick(t, i)",
        "the component that step i, from 1, of the epoch after t epochs uses",
        (Argument.TICK, Argument.TICK),
        _SCALAR,
        Place.RUN,
    ),
    Word("F", "F(v)", "the mean of the components", (_W,), _SCALAR, Place.PROBLEM, False),
    Word("grad_F", "grad_F(v)", "its gradient", (_W,), _PRIMAL, Place.PROBLEM, False),
    Word("f", "f(j, v)", "component j, from 1 to n", (_J, _W), _SCALAR, Place.PROBLEM, False),
    Word("grad_f", "grad_f(j, v)", "its gradient", (_J, _W), _PRIMAL, Place.PROBLEM, False),
    Word("w_star", "w_star", "the minimiser nearest the start", (), _PRIMAL, Place.PROBLEM, False),
    Word("F_star", "F_star", "the least value of the objective", (), _SCALAR, Place.PROBLEM, False),
    Word("psi", "psi(v)", "the regulariser ψ", (_W,), _SCALAR, Place.PROBLEM, False, needs=("regulariser",)),
    Word("prox", "prox(h, v)", "the prox of hψ", (_S, _W), _PRIMAL, Place.PROBLEM, False, needs=("regulariser",)),
    Word("grad", "grad(v)", "the mean gradient of the present batch", (_W,), _PRIMAL, Place.STEP, False),
    Word("F_xy", "F(x, y)", "the mean of the components", (_W, _Y), _SCALAR, Place.PROBLEM, True),
    Word("grad_x", "grad_x(x, y)", "its gradient in x", (_W, _Y), _PRIMAL, Place.PROBLEM, True),
    Word("grad_y", "grad_y(x, y)", "its gradient in y", (_W, _Y), _DUAL, Place.PROBLEM, True),
    Word("f_xy", "f(j, x, y)", "component j, from 1 to n", (_J, _W, _Y), _SCALAR, Place.PROBLEM, True),
    Word("grad_f_x", "grad_x(j, x, y)", "its gradient in x", (_J, _W, _Y), _PRIMAL, Place.PROBLEM, True),
    Word("grad_f_y", "grad_y(j, x, y)", "its gradient in y", (_J, _W, _Y), _DUAL, Place.PROBLEM, True),
    Word("Phi", "Phi(x)", "the maximum of F(x, y) over y", (_W,), _SCALAR, Place.PROBLEM, True),
    Word("grad_Phi", "grad_Phi(x)", "its gradient", (_W,), _PRIMAL, Place.PROBLEM, True),
    Word("Phi_star", "Phi_star", "the least value of Φ", (), _SCALAR, Place.PROBLEM, True),
    Word("x_star", "x_star", "x at the solution nearest the start", (), _PRIMAL, Place.PROBLEM, True),
    Word("y_star", "y_star", "y at that solution", (), _DUAL, Place.PROBLEM, True),
    Word("batch_x", "batch_x(x, y)", "the first of the pair grad(x, y)", (_W, _Y), _PRIMAL, Place.STEP, True),
    Word("batch_y", "batch_y(x, y)", "the second of the pair grad(x, y)", (_W, _Y), _DUAL, Place.STEP, True),
)
WORDS = {word.name: word for word in (*OPERATORS, *FUNCTIONS, *ORACLES)}

SERIES = {
    "Sum": "the sum",
    "Product": "the product",
    "Mean": "the mean",
    "Min": "the least term",
    "Max": "the largest term",
}
"""Each is typed as in Sum(term, (t, first, last))."""


def is_static(expr: Expr) -> bool:
    """Whether it speaks only of parameters and steps, and neither of the problem nor of the run."""
    if any(isinstance(node, Past | Local) or node.shape is not Shape.SCALAR for node in nodes(expr)):
        return False
    return all(WORDS[word].place is Place.ANYWHERE for word in words_in(expr))
