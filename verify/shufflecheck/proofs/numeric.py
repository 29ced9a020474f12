"""An identity of the kernel as arrays of floats.

The unknowns y are the ceiling and the multipliers. The remainder c·bound − quantity − Σ multiplier·fact is affine in y:
its slacks and constants are `rows`, and its inner products are the `cones`."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.linalg import solve_triangular

from shufflecheck.kernel.gram.linear import ONE, Basis, Form, Vector, combination
from shufflecheck.kernel.gram.semidefinite import real
from shufflecheck.kernel.gram.space import Space
from shufflecheck.kernel.unrolled.check import ACROSS, Block, Identity, Spread, as_constants
from shufflecheck.kernel.unrolled.functions import Wanted
from shufflecheck.kernel.unrolled.monomials import Monomial, Polynomial
from shufflecheck.kernel.unrolled.window import Window
from shufflecheck.language.deadline import check_time
from shufflecheck.language.expr import free_names

Floats = NDArray[np.float64]
Indices = NDArray[np.intp]
Flags = NDArray[np.bool_]

CEILING = 0
"""Its place among the unknowns."""
QUANTITY = -1
_CANCELLED = 2e-15
"""A sum that is below this part of the sizes of its terms is taken for 0."""


@dataclass(frozen=True)
class Cone:
    """Σ y[columns[k]]·matrices[k] − target must be positive semidefinite."""

    block: int
    basis: list[Basis]
    columns: Indices
    matrices: Floats
    target: Floats


class Coordinates:
    """Forms of one space as arrays, in terms of its slacks."""

    def __init__(self, space: Space) -> None:
        self.basis = list(space.basis)
        self.scalars = list(space.scalars)
        self._place = {key: place for place, key in enumerate(self.basis)}
        self._scalar_place: dict[Hashable, int] = {name: place for place, name in enumerate(self.scalars)}
        self._vectors: dict[Vector, Floats] = {}
        pivots = [Form() if pivot is None else pivot.form for pivot in space.scalars.values()]
        self._pivots, self._pivot_sizes = self._products(pivots)
        self._triangle = self._scalars(pivots)
        np.fill_diagonal(self._triangle, 1.0)

    def vector(self, vector: Vector) -> Floats:
        if vector not in self._vectors:
            found = self._vectors[vector] = np.zeros(len(self.basis))
            found[[self._place[key] for key in vector.terms]] = list(map(float, vector.terms.values()))  # type: ignore[arg-type]
        return self._vectors[vector]

    def _products(self, forms: Sequence[Form]) -> tuple[Floats, Floats]:
        """Each form's matrix, not yet symmetric, and the sum of the sizes of the terms in each entry."""
        size = len(self.basis)
        matrices, sizes = np.zeros((2, len(forms), size, size))
        by_length: dict[int, list[int]] = {}
        for place, form in enumerate(forms):
            by_length.setdefault(len(form.products), []).append(place)
        for length, places in by_length.items():
            check_time()
            terms = [term for place in places for term in forms[place].products.items()]
            shape = len(places), length, size
            left = np.reshape([self.vector(pair[0]) for pair, _ in terms], shape).swapaxes(1, 2)
            right = np.reshape([self.vector(pair[1]) for pair, _ in terms], shape)
            right *= np.reshape([float(real(weight)) for _, weight in terms], (len(places), length, 1))
            matrices[places], sizes[places] = left @ right, np.abs(left) @ np.abs(right)
        return matrices, sizes

    def _scalars(self, forms: Sequence[Form]) -> Floats:
        found = np.zeros((len(forms), len(self.scalars)))
        for row, form in zip(found, forms, strict=True):
            for name, value in form.scalars.items():
                if name in self._scalar_place:
                    row[self._scalar_place[name]] = float(real(value))
        return found

    def arrays(self, forms: Sequence[Form]) -> tuple[Floats, Floats]:
        """The symmetric matrix of each form, and its coefficient of each slack or free scalar."""
        matrices, sizes = self._products(forms)
        values = slacks = self._scalars(forms)
        if values.size:
            slacks = solve_triangular(self._triangle.T, values.T, check_finite=False).T
            slacks[np.abs(slacks) <= _CANCELLED * np.abs(values).sum(axis=1, keepdims=True)] = 0
            matrices -= np.tensordot(slacks, self._pivots, 1)
            sizes += np.tensordot(np.abs(slacks), self._pivot_sizes, 1)
        matrices = (matrices + matrices.swapaxes(1, 2)) / 2
        matrices[np.abs(matrices) <= _CANCELLED * (sizes + sizes.swapaxes(1, 2))] = 0
        return matrices, slacks

    def outside(self, form: Form) -> dict[Hashable, float]:
        return {name: float(real(value)) for name, value in form.scalars.items() if name not in self._scalar_place}

    def values(self, gram: Floats, slacks: Floats) -> Floats:
        """The scalars themselves, from the Gram matrix and the slacks."""
        if not self.scalars:
            return slacks
        return solve_triangular(self._triangle, slacks - np.tensordot(self._pivots, gram, 2), lower=True)


class Numeric:
    def __init__(self, identity: Identity, wanted: Wanted) -> None:
        self.identity = identity
        self.names = [("", "ceiling")]
        """Of each unknown: its group and its fact."""
        self._signed = [True]
        self.pieces: dict[Block, dict[int, Form]] = {block: {} for block in identity.blocks}
        """For each block and unknown, the form that the unknown multiplies. The quantity's place is −1."""
        self.constants: dict[int, Polynomial] = {}

        self._add(QUANTITY, identity.quantity)
        self._add(CEILING, identity.bound)
        for signed, spreads in ((True, identity.inequalities), (False, identity.equations)):
            for name, spread in spreads.items():
                self._add(self._new_unknown(ACROSS, name, signed), spread)
        windows = dict.fromkeys(block.window for block in identity.blocks)
        facts = {window: self._facts(window, wanted) for window in windows}
        # A fact about the values of components adds their levels to the space, so the facts come first.
        self.coordinates = {window: Coordinates(window.space) for window in windows}
        for block in identity.blocks:
            for name, (form, signed) in facts[block.window].items():
                self.pieces[block][self._new_unknown(block.name, name, signed)] = form
        self.signed = np.array(self._signed)
        self.signs = np.where(np.arange(len(self.names)) == CEILING, 1.0, -1.0)
        self._assemble()

    def _facts(self, window: Window, wanted: Wanted) -> dict[str, tuple[Form, bool]]:
        """A pivot needs no multiplier of its own."""
        pivots = {pivot.name for pivot in window.space.scalars.values() if pivot is not None}
        facts = self.identity.facts(window, lambda name: name not in pivots and wanted(name))
        return {name: (fact.form, not fact.equation) for name, fact in facts.items()}

    def _new_unknown(self, group: str, name: str, signed: bool) -> int:
        self.names.append((group, name))
        self._signed.append(signed)
        return len(self.names) - 1

    def _add(self, column: int, spread: Spread) -> None:
        by_block: dict[Block, list[Form]] = {}
        for block, form in spread.pieces:
            by_block.setdefault(block, []).append(form)
        for block, forms in by_block.items():
            self.pieces[block][column] = forms[0] if len(forms) == 1 else combination((ONE, form) for form in forms)
        if spread.constants.terms:
            self.constants[column] = spread.constants

    def unused_constants(self) -> frozenset[str]:
        """The names in those terms of the bound that occur in no fact."""
        names: set[str] = set()
        for row, (_, monomial) in enumerate(self.row_names):
            if isinstance(monomial, Monomial) and self.rows[[row]].indices.tolist() == [CEILING]:
                names = names.union(*(free_names(atom.expr) for atom, _ in monomial.powers))
        return frozenset(names)

    def _block_arrays(self) -> Iterator[tuple[Block, Indices, Floats, Floats, list[dict[Hashable, float]]]]:
        """Windows that repeat share their forms, which are converted once."""
        distinct: dict[Window, dict[Form, int]] = {window: {} for window in self.coordinates}
        for block, pieces in self.pieces.items():
            pieces.setdefault(QUANTITY, Form())
            known = distinct[block.window]
            for form in pieces.values():
                known.setdefault(form, len(known))
        arrays = {window: self.coordinates[window].arrays(list(forms)) for window, forms in distinct.items()}
        outside = {window: list(map(self.coordinates[window].outside, forms)) for window, forms in distinct.items()}
        for block, pieces in self.pieces.items():
            columns = sorted(pieces)
            places = [distinct[block.window][pieces[column]] for column in columns]
            matrices, slacks = arrays[block.window]
            yield block, np.array(columns), matrices[places], slacks[places], [outside[block.window][p] for p in places]

    def _assemble(self) -> None:
        self.cones: list[Cone] = []
        self.row_names: list[tuple[int, Hashable]] = []
        """The place of each row's block, or −1 for a constant, and its scalar."""
        free: list[bool] = []
        entries: list[tuple[Indices, Indices, Floats]] = []
        constants = [(m, column, float(value)) for column, p in self.constants.items() for m, value in p.terms.items()]
        for place, (block, columns, matrices, slacks, outside) in enumerate(self._block_arrays()):
            coordinates, signs = self.coordinates[block.window], self.signs[columns[1:], None, None]
            for part in block.window.space.blocks:
                own = [k for k, key in enumerate(coordinates.basis) if key.block == part]
                within = matrices[:, own][:, :, own] if len(own) < len(coordinates.basis) else matrices
                basis = [coordinates.basis[k] for k in own]
                self.cones.append(Cone(place, basis, columns[1:], within[1:] * signs, within[0]))
            where, row = np.nonzero(slacks)
            entries.append((len(self.row_names) + row, columns[where], slacks[where, row]))
            self.row_names += [(place, name) for name in coordinates.scalars]
            free += [pivot is None for pivot in block.window.space.scalars.values()]
            weights = {name: as_constants({name: ONE}, block).terms for name in {k for one in outside for k in one}}
            for column, terms in zip(columns, outside, strict=True):
                for name, value in terms.items():
                    constants += [(m, column, value * float(weight)) for m, weight in weights[name].items()]

        monomials: dict[Monomial, int] = {}
        rows = [monomials.setdefault(monomial, len(self.row_names) + len(monomials)) for monomial, _, _ in constants]
        unknowns = np.array([column for _, column, _ in constants], dtype=np.intp)
        entries.append((np.array(rows, dtype=np.intp), unknowns, np.array([value for _, _, value in constants])))
        self.row_names += [(-1, monomial) for monomial in monomials]
        self.free_rows = np.array(free + [monomial.reading is not None for monomial in monomials], dtype=bool)
        """Those that must be 0, where the others must be at least 0."""

        self._set_rows(entries)

    def _set_rows(self, entries: list[tuple[Indices, Indices, Floats]]) -> None:
        row, column, value = map(np.concatenate, zip(*entries, strict=True))
        shape = len(self.row_names), len(self.names) + 1
        matrix = sparse.csr_array((value, (row, column + 1)), shape=shape)
        sizes = sparse.csr_array((np.abs(value), (row, column + 1)), shape=shape)
        matrix.data[np.abs(matrix.data) <= _CANCELLED * sizes.data] = 0
        matrix.eliminate_zeros()
        self.rows = sparse.csr_array(matrix[:, 1:] @ sparse.diags_array(self.signs))
        self.row_target: Floats = matrix[:, [0]].toarray().ravel()
        if not (np.isfinite(matrix.data).all() and all(np.isfinite(cone.matrices).all() for cone in self.cones)):
            raise OverflowError
