"""The unknowns of one Gram matrix, and the test that a form in them cannot be negative.

A function's value may have either sign, so it can occur in an inequality between inner products only if it cancels.
Rounded multipliers never cancel exactly. So each value is introduced together with one fact that bounds it from
below, its *pivot*, and is thought of as that lower bound plus a slack, which is at least 0. In terms of the slacks,
it is enough that no coefficient is negative. A value without a pivot is *free*, and must cancel."""

from collections.abc import Callable, Hashable

from shufflecheck.kernel.gram.facts import Fact
from shufflecheck.kernel.gram.linear import ONE, Basis, Coefficient, Form, Vector, combination, is_zero, scalar
from shufflecheck.kernel.gram.semidefinite import real, sum_of_squares
from shufflecheck_problems.errors import TooLarge

MAX_BASIS = 400


class Space:
    def __init__(self, blocks: int) -> None:
        self.blocks = range(blocks)
        self.basis: dict[Basis, None] = {}
        """In the order in which its vectors were made."""
        self.scalars: dict[str, Fact | None] = {}
        """Each with its pivot, in which it has the coefficient 1 and no later scalar occurs."""

    def vector(self, name: str, blocks: range | None = None) -> Vector:
        """An unknown vector: the sum of a new basis vector in each block."""
        new = [Basis(name, block) for block in blocks or self.blocks]
        assert not any(key in self.basis for key in new)
        self.basis |= dict.fromkeys(new)
        if len(self.basis) > MAX_BASIS:
            raise TooLarge(f"the program is too large: a Gram matrix has more than {MAX_BASIS} rows")
        return Vector(dict.fromkeys(new, ONE))

    def value(self, name: str, pivot: Callable[[Form], Fact | None] = lambda _: None) -> Form:
        """An unknown scalar. `pivot` is given it, and may return a fact that bounds it from below."""
        assert name not in self.scalars
        value = scalar(name)
        self.scalars[name] = fact = pivot(value)
        assert fact is None or (fact.form.scalars[name] == 1 and not fact.equation)
        return value

    def in_slacks(self, form: Form) -> Form:
        """The same form, in which the name of a scalar that has a pivot stands for its slack."""
        parts: list[tuple[Coefficient, Form]] = [(ONE, Form(form.products))]
        scalars: dict[Hashable, Coefficient] = dict(form.scalars)
        for name, pivot in reversed(self.scalars.items()):
            if pivot is None or name not in scalars:
                continue
            # The pivot is slack = value + rest, so c·value = c·slack − c·rest.
            weight = scalars[name]
            parts.append((-weight, Form(pivot.form.products)))
            for other, coefficient in pivot.form.scalars.items():
                if other != name:
                    scalars[other] = scalars.get(other, 0 * ONE) - weight * coefficient
        return Form(combination(parts).products, scalars)

    def remainder(self, form: Form) -> dict[Hashable, Coefficient] | None:
        """The form's terms in scalars that are not of this space, if the rest of it certainly is at least 0."""
        reduced = self.in_slacks(form)
        outside = dict(reduced.scalars)
        for name, pivot in self.scalars.items():
            coefficient = real(outside.pop(name, 0 * ONE))
            if not (is_zero(coefficient) or (pivot is not None and coefficient >= 0)):
                return None
        return outside if sum_of_squares(reduced) else None
