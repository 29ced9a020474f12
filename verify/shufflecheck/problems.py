"""The families of problems, under the name that the manual shows. `shufflecheck_problems` defines them."""

from shufflecheck_problems import generators
from shufflecheck_problems.base import Problem
from shufflecheck_problems.certificate import Certificate
from shufflecheck_problems.cone import Cone
from shufflecheck_problems.copies import Copies
from shufflecheck_problems.coupled_game import CoupledGame
from shufflecheck_problems.custom import Custom
from shufflecheck_problems.envelope import Envelope
from shufflecheck_problems.formulas import formulas
from shufflecheck_problems.game import QuadraticGame
from shufflecheck_problems.hinges import Hinges
from shufflecheck_problems.interpolation import Triples, interpolating, max_of_affine
from shufflecheck_problems.kinked import Kinked
from shufflecheck_problems.least_squares import LeastSquares
from shufflecheck_problems.logistic import Logistic
from shufflecheck_problems.piecewise import Piecewise
from shufflecheck_problems.piecewise_game import PiecewiseGame
from shufflecheck_problems.quadratic import Quadratic
from shufflecheck_problems.rational_quadratic import RationalQuadratic
from shufflecheck_problems.regularised import Regularised
from shufflecheck_problems.regularising import regularise
from shufflecheck_problems.separable import Separable

__all__ = [
    "Certificate",
    "Cone",
    "Copies",
    "CoupledGame",
    "Custom",
    "Envelope",
    "Hinges",
    "Kinked",
    "LeastSquares",
    "Logistic",
    "Piecewise",
    "PiecewiseGame",
    "Problem",
    "Quadratic",
    "QuadraticGame",
    "RationalQuadratic",
    "Regularised",
    "Separable",
    "Triples",
    "formulas",
    "generators",
    "interpolating",
    "max_of_affine",
    "regularise",
]
