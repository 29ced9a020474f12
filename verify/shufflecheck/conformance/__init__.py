"""Is someone's own code the method that it claims to be?"""

from shufflecheck.conformance.check import assert_implements, check_implementation
from shufflecheck.conformance.result import Conformance, Difference

__all__ = ["Conformance", "Difference", "assert_implements", "check_implementation"]
