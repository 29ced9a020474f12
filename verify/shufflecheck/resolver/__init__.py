"""The one place where parameters that nobody gave get their values. It only proposes: `Setting.unmet` decides."""

from shufflecheck.resolver.policy import Policy, Preference, largest_step, read_given, shape_for, smallest_ratio
from shufflecheck.resolver.resolving import Resolved, resolve

__all__ = ["Policy", "Preference", "Resolved", "largest_step", "read_given", "resolve", "shape_for", "smallest_ratio"]
