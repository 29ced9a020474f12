"""A method in Python is traced exactly, or not at all."""

import itertools
import math
import pickle

import numpy as np
import pytest

from shufflecheck import InputError, Method, load_claim, make_claim
from shufflecheck.kernel.stored_method import load_method, store_method
from shufflecheck.language.method import WrittenMethod, program_of
from shufflecheck.methods import get_method
from shufflecheck.methods.formulas import formulas
from shufflecheck_problems.errors import Unsupported

KEYS = {"method": "mine", "order": "ig", "assume": ["smooth", "convex"], "quantity": "last-gap", "bound": "L"}


def method(step, **attributes):
    return type("Mine", (Method,), {"name": "mine", "step": step, **attributes})()


def with_factor(factor):
    return method(lambda self, s, grad, p: s.replace(w=s.w - factor(s, p) * grad(s.w)))


def swallowing(s, p):
    try:
        return p.lr * (2 if p.k > 10**9 else 1)
    except Exception:
        return p.lr


CALLS = itertools.count()
HISTORY = []
NOT_ARITHMETIC = {
    "a remainder": lambda s, p: 50 * p.lr if p.k % 10**6 == 0 else p.lr,
    "an equality": lambda s, p: p.lr / 2 if p.share == 1 else p.lr,
    "a late comparison": lambda s, p: p.lr * min(1, 10**9 / p.k),
    "truth": lambda s, p: p.lr * (p.beta or 1),
    "membership": lambda s, p: p.lr * (3 if p.k in {10**7} else 1),
    "a list": lambda s, p: [1, 2][p.k],
    "a sum over coordinates": lambda s, p: p.lr / (1 + np.sum(s.w * s.w)),
    "an array's method": lambda s, p: p.lr / (1 + (s.w * s.w).mean()),
    "a matrix product": lambda s, p: p.lr / (1 + s.w @ s.w),
    "a norm": lambda s, p: p.lr / np.linalg.norm(s.w),
    "a float": lambda s, p: p.lr / math.sqrt(p.k),
    "floor division": lambda s, p: p.lr / (1 + p.k // 10**9),
    "an array of factors": lambda s, p: p.lr * np.array([1.0, 2.0]),
    "a caught refusal": swallowing,
    "a test of the type": lambda s, p: p.lr * (2 if isinstance(p.k, int) else 1),
    "randomness": lambda s, p: p.lr * np.random.default_rng().random(),
    "a rare coin": lambda s, p: p.lr * (1 if np.random.random() > 1e-9 else 2),
    "a counter": lambda s, p: p.lr * (1 if next(CALLS) < 10**9 else 2),
}


@pytest.mark.parametrize("name", NOT_ARITHMETIC)
def test_what_a_formula_cannot_say_is_not_traced(name):
    with pytest.raises(Unsupported, match="not plain arithmetic"):
        program_of(get_method(with_factor(NOT_ARITHMETIC[name])))


def test_a_method_that_remembers_outside_its_state_is_not_traced():
    def counting(self, s, grad, p):
        self.calls = getattr(self, "calls", 0) + 1
        return s.replace(w=s.w - p.lr * (9 if self.calls == 10**6 else 1) * grad(s.w))

    def listing(self, s, grad, p):
        HISTORY.append(s.w)
        return s.replace(w=HISTORY[0] - p.lr * grad(s.w))

    def in_place(self, s, grad, p):
        before = s.w
        s.w -= p.lr * grad(s.w)
        return s.replace(w=(s.w + before) / 2)

    for step in (counting, listing, in_place):
        assert not isinstance(get_method(method(step)), WrittenMethod)


def polyak(self, s, grad, p):
    return s.replace(w=s.w - p.lr * grad(s.w) + p.beta * (s.w - s.before), before=s.w)


def test_its_own_start_is_kept_and_a_position_in_a_buffer_is_not_shift_invariant():
    begun = method(polyak, buffers=("before",), init=lambda self, w: Method.init(self, w).replace(before=w))
    traced = get_method(begun)
    assert traced.init(np.array([3.0])).before == 3
    assert not formulas(traced).shift_invariant and formulas(get_method("smg")).shift_invariant
    assert load_method(store_method(traced)) == traced == pickle.loads(pickle.dumps(traced))


def test_a_change_to_its_class_reaches_a_claim_that_was_already_made():
    mine = method(lambda self, s, grad, p: s.replace(w=s.w - self.factor * p.lr * grad(s.w)), factor=1)
    before = make_claim(KEYS, method=mine)
    assert load_claim(before) is before
    type(mine).factor = 3
    after = load_claim(before)
    assert (
        after.method != before.method and after.key != before.key and formulas(after.method) != formulas(before.method)
    )


def test_it_has_the_powers_of_a_method_in_a_claim():
    def saga(self, s, grad, p):
        g = grad(s.w) - grad(s.at[p.i]) + p.Mean(lambda j: p.grad_f(j, s.at[j]))
        w = p.prox(p.lr, s.w - p.lr * p.c / np.sqrt(p.L + s.total) * g)
        return s.replace(w=w, at=s.at.replace(p.i, s.w), total=s.total + p.norm(p.grad_F(s.w)) ** 2 / p.t)

    mine = method(saga, tables=("at",), scalars=("total",), before_run=lambda self, s, p: s.replace(at=s.w))
    keys = KEYS | {"assume": ["smooth", "regulariser"], "let": {"c": "1/(2*n)"}}
    program = make_claim(keys, method=mine).method.program
    assert {"prox", "grad_f", "grad_F", "norm"} <= program.words and program.parameters == {"L", "n"}
    assert [(slot.name, slot.table) for slot in program.slots] == [("w", False), ("total", False), ("at", True)]
    with pytest.raises(InputError, match="unknown symbol 'c'"):
        make_claim(keys | {"let": {}}, method=mine)


def test_the_epoch_step_is_the_same_in_the_trace_and_on_arrays():
    assert isinstance(get_method(with_factor(lambda s, p: p.eta * p.share)), WrittenMethod)


def test_buffers_may_have_the_names_of_words():
    def step(self, s, grad, p):
        return s.replace(w=s.w - p.lr * s.x, x=s.d + grad(s.w), y=s.x, d=s.y / p.k, t=s.t + s.d, G=s.G)

    traced = get_method(method(step, buffers=("x", "y", "d", "t", "G")))
    assert not traced.game and formulas(traced).linear
