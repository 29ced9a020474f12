"""The families of problems, under the name that the manual shows. `shufflecheck_problems` defines them."""

from shufflecheck_problems import generators
from shufflecheck_problems.base import Problem
from shufflecheck_problems.certificate import Certificate
from shufflecheck_problems.custom import Custom
from shufflecheck_problems.game import QuadraticGame
from shufflecheck_problems.least_squares import LeastSquares
from shufflecheck_problems.logistic import Logistic
from shufflecheck_problems.piecewise import Piecewise
from shufflecheck_problems.piecewise_game import PiecewiseGame
from shufflecheck_problems.quadratic import Quadratic
from shufflecheck_problems.separable import Separable

__all__ = [
    "Certificate",
    "Custom",
    "LeastSquares",
    "Logistic",
    "Piecewise",
    "PiecewiseGame",
    "Problem",
    "Quadratic",
    "QuadraticGame",
    "Separable",
    "generators",
]
