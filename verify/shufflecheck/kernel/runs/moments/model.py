"""The oracles of a problem with affine gradients, on linear forms.

With e = z − centre, a component has the gradient He + c and the value f(centre) + ⟨c + He/2, e⟩. The objective less its
least value is a quadratic form in (e, 1) that the family gives. A ridge ψ = (λ/2)‖z‖² has the prox z/(1 + hλ). At a
point that does not depend on the run, the problem's own oracles answer.

A piecewise quadratic is such a problem only on one piece. So every point e that is asked about is recorded, and
`piece.py` must show that none leaves it."""

from collections.abc import Callable
from typing import cast

import numpy as np

from shufflecheck.kernel.oracles import problem_oracles
from shufflecheck.kernel.runs.moments.forms import Constant, Forms, Linear, Quadratic, Value, refused, varies
from shufflecheck.language.arithmetic import RIGOROUS
from shufflecheck_problems.base import AffineField, Problem
from shufflecheck_problems.errors import Unsupported
from shufflecheck_problems.rational import Array, Real, lift


def affine_field(problem: Problem, exact: bool) -> AffineField:
    field = _without_ridge(problem)[0].affine_piece(exact)
    if field is None:
        raise Unsupported("the gradients are not affine, or there are too many")
    return field


def _without_ridge(problem: Problem) -> tuple[Problem, Real]:
    if not problem.regularised:
        return problem, 0
    from shufflecheck_problems.regularised import Regularised

    if isinstance(problem, Regularised) and problem.only_ridge is not None:
        return problem.base, problem.only_ridge
    raise Unsupported("of the regularisers, only a ridge has an affine prox")


class Model:
    def __init__(self, problem: Problem, field: AffineField, forms: Forms) -> None:
        self._problem, self._field, self._forms = problem, field, forms
        self._exact = cast(object, forms.base) is RIGOROUS
        self._plain = problem_oracles(problem, forms.base, batched=True)
        self._ridge = forms.number(_without_ridge(problem)[1])
        self.points: list[Linear] = []

    def words(self) -> dict[str, Callable[..., Value]]:
        forms, field = self._forms, self._field
        own: dict[str, Callable[..., Value]] = {
            "dot": forms.dot,
            "psi": lambda v: forms.product(forms.product(self._ridge, forms.number(0.5)), forms.dot(v, v)),
            "prox": self._prox,
            "grad_Phi": self._primal_gradient,
            "Phi": lambda x: self._above_least(self._form("gap"), self.centred(x)),
        }
        for name in ("F", "F_xy"):
            own[name] = self._mean_value
        for name in ("f", "f_xy"):
            own[name] = self._component_value
        for name, block in {"grad_F": 0, "grad_x": 0, "grad_y": 1}.items():
            own[name] = lambda *z, block=block: self.gradient(field.mean_hessian, field.mean_offset, block, *z)
        for name, block in {"grad_f": 0, "grad_f_x": 0, "grad_f_y": 1}.items():
            own[name] = lambda j, *z, block=block: self.gradient(*self._component(j), block, *z)
        return {name: self._either(plain, own.get(name), name) for name, plain in self._plain.items()}

    def _either(
        self, plain: Callable[..., Constant], own: Callable[..., Value] | None, name: str
    ) -> Callable[..., Value]:
        def oracle(*arguments: Value) -> Value:
            if own is not None and any(isinstance(argument, Linear) for argument in arguments):
                return own(*arguments)
            return plain(*(self._forms.constant(argument, f"an argument of {name}") for argument in arguments))

        return oracle

    def centred(self, *blocks: Value) -> Linear:
        """e. If y is left out, it stays at the centre."""
        identity, parts = lift(np.eye(self._problem.d), self._exact), list[Value]()
        for value, block in zip(blocks, self._problem.blocks, strict=False):
            part = self._forms.total([value, -self._field.centre[block]])
            if isinstance(part, Linear):
                parts.append(part.mapped(identity[:, block]) if self._problem.game else part)
            else:
                parts.append(cast(Array, self._forms.constant(part, "a point")) @ identity[block])
        point = self._forms.total(parts)
        if not isinstance(point, Linear):
            raise refused("a batch's gradient at a fixed point")
        point = point.measured_from(0)
        if self._field.valid is not None:
            self.points.append(point)
        return point

    def gradient(self, hessian: Array, offset: Array, block: int, *z: Value) -> Linear:
        rows = self._problem.blocks[block]
        return self.centred(*z).mapped(hessian[..., rows, :]).plus_one(offset[..., rows])

    def _component(self, j: Value) -> tuple[Array, Array]:
        number = self._forms.whole(j)
        if not 1 <= number <= self._problem.n:
            raise refused(f"the component {number}")
        kind = np.cumsum(self._field.counts).searchsorted(number)
        hessians, offsets = self._field.components()
        return hessians[kind], offsets[kind]

    def _value(self, at_centre: Constant, hessian: Array, offset: Array, e: Linear) -> Value:
        return self._forms.total([at_centre, self._forms.dot(e.mapped(hessian / 2).plus_one(offset), e)])

    def _component_value(self, j: Value, *z: Value) -> Value:
        hessian, offset = self._component(j)
        at_centre = self._problem.value(self._forms.whole(j) - 1, self._field.centre)
        return self._value(at_centre[()], hessian, offset, self.centred(*z))

    def _mean_value(self, *z: Value) -> Value:
        field, e = self._field, self.centred(*z)
        if not self._problem.game and not self._problem.regularised and "gap" in field.forms:
            return self._above_least(field.forms["gap"], e)
        if self._problem.game and "potential" in field.forms:  # V = 4(Φ − Φ*) + (Φ − F)
            return self._above_least(5 * self._form("gap") - field.forms["potential"], e)
        return self._value(self._problem.mean_value(field.centre)[()], field.mean_hessian, field.mean_offset, e)

    def _form(self, name: str) -> Array:
        if name not in self._field.forms:
            raise Unsupported("Φ has no least value")
        return self._field.forms[name]

    def _above_least(self, form: Array, e: Linear) -> Value:
        rest = self._value(form[-1, -1], 2 * form[:-1, :-1], 2 * form[-1, :-1], e)
        assert isinstance(rest, Quadratic)
        mean = self._forms.base.function("+")(rest.anchor, rest.mean)
        return Quadratic(self._problem.least_value(self._exact)[()], mean, rest.states)

    def _primal_gradient(self, x: Value) -> Linear:
        form = self._form("gap")
        return self.gradient(2 * form[:-1, :-1], 2 * form[:-1, -1], 0, x)

    def _prox(self, h: Value, v: Value) -> Value:
        forms = self._forms
        if varies(h) or not np.all(cast(Array, h) >= 0):
            raise refused("a prox whose step varies or is negative")
        return forms.function("/")(v, forms.total([forms.number(1), forms.product(h, self._ridge)]))
