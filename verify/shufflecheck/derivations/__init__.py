"""What follows from a claim by algebra: corollaries, rates, complexities and budgets."""

from shufflecheck.derivations.accuracy import Complexity, complexity
from shufflecheck.derivations.balance import Orders, Rate, rate
from shufflecheck.derivations.budgets import Advice, Budget, budget
from shufflecheck.derivations.corollaries import corollary

__all__ = ["Advice", "Budget", "Complexity", "Orders", "Rate", "budget", "complexity", "corollary", "rate"]
