"""From "this form is at least 0, whatever the vectors and scalars are" to matrix inequalities.

A form is Σ Mₐᵦ⟨a, b⟩ + Σ cₛ·s + c. It is nonnegative for all vectors and scalars if the matrix M is positive
semidefinite, every cₛ is 0 and c ≥ 0. The matrix is split into the groups of vectors that no entry joins."""

from collections.abc import Callable, Iterable, Mapping
from itertools import combinations_with_replacement

from flint import fmpq

from shufflecheck.kernel.gram.facts import Fact
from shufflecheck.kernel.gram.linear import UNIT, Basis, Coefficient, Form, Vector, dot
from shufflecheck.kernel.whole.ratio import Ratio
from shufflecheck.kernel.whole.region import Region
from shufflecheck.kernel.whole.system import Affine, Inequality, System, Unknown


def as_ratio(coefficient: Coefficient) -> Ratio:
    if not isinstance(coefficient, Ratio | fmpq):
        raise TypeError(f"{coefficient} is not exact")
    return Ratio.of(coefficient)


class Obligations:
    """What a proof method must show. Each obligation is Σ unknown·form ≥ 0, where the unknown `KNOWN` is 1."""

    def __init__(self) -> None:
        self.unknowns: dict[str, Unknown] = {}
        self.parts: dict[str, dict[str, Form]] = {}
        """By the name of the obligation, and then of the unknown."""

    def declare(self, name: str, unknown: Unknown) -> str:
        if name in self.unknowns:
            raise ValueError(f"two unknowns are called {name}")
        self.unknowns[name] = unknown
        return name

    def add(self, obligation: str, unknown: str, form: Form) -> None:
        parts = self.parts.setdefault(obligation, {})
        parts[unknown] = parts.get(unknown, Form()) + form

    def may_use(self, obligation: str, facts: Iterable[Fact], independent_of: frozenset[str] = frozenset()) -> None:
        """Subtracts each fact, with a multiplier of its own."""
        for fact in facts:
            multiplier = self.declare(f"{obligation}: {fact.name}", Unknown(not fact.equation, independent_of))
            self.add(obligation, multiplier, -fact.form)

    def system(self, region: Callable[[frozenset[str]], Region]) -> System:
        """`region` is given the variables that the obligations use."""
        inequalities = [found for name, parts in self.parts.items() for found in _inequalities(name, parts)]
        used = frozenset[str]().union(*(c.variables for found in inequalities for c in found.coefficients))
        return System(region(used), self.unknowns, tuple(inequalities))


def products(vectors: Mapping[str, Vector], blocks: Mapping[str, int]) -> dict[str, Form]:
    """The inner product of each two vectors of one block."""
    pairs = combinations_with_replacement(vectors, 2)
    return {f"⟨{a}, {b}⟩": dot(vectors[a], vectors[b]) for a, b in pairs if blocks[a] == blocks[b]}


def _inequalities(name: str, parts: Mapping[str, Form]) -> list[Inequality]:
    products: dict[tuple[Basis, Basis], Affine] = {}
    scalars: dict[str, Affine] = {}
    for unknown, form in parts.items():
        for (a, b), coefficient in form.entries().items():
            products.setdefault((a, b), {})[unknown] = as_ratio(coefficient) / (1 if a == b else 2)
        for scalar, coefficient in form.scalars.items():
            scalars.setdefault(repr(scalar), {})[unknown] = as_ratio(coefficient)
    found = [
        Inequality(f"{name}, {scalar}", (scalar,), {(0, 0): entry}, equation=scalar != repr(UNIT))
        for scalar, entry in sorted(scalars.items())
    ]
    for group in _groups(products):
        entries = {(group.index(b), group.index(a)): entry for (a, b), entry in products.items() if a in group}
        rows = tuple(basis.name + "′" * basis.block for basis in group)
        found.append(Inequality(f"{name}, {rows[0]}", rows, entries))
    return found


def _groups(pairs: Iterable[tuple[Basis, Basis]]) -> list[list[Basis]]:
    groups: list[set[Basis]] = []
    for pair in pairs:
        joined = set(pair).union(*(group for group in groups if not group.isdisjoint(pair)))
        groups = [group for group in groups if group.isdisjoint(pair)] + [joined]
    return sorted(sorted(group) for group in groups)
