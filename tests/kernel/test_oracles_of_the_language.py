"""The oracle words on a problem, in one run and in many."""

import numpy as np
import pytest

from shufflecheck.kernel.oracles import Oracles, problem_oracles
from shufflecheck.language.arithmetic import FLOATS, RIGOROUS, Undefined
from shufflecheck.language.words import ORACLES
from shufflecheck_problems import Custom, Piecewise, RationalQuadratic, regularise
from shufflecheck_problems.errors import Unsupported
from shufflecheck_problems.rational import lift

LASSO = regularise(RationalQuadratic([np.eye(2), 3 * np.eye(2)], [[-2, 0], [-4, 0]], [0, 0]), l1=1)
GAME = RationalQuadratic([[[2, 2], [2, -4]], [[0, 2], [2, -4]]], [[-4, 2], [0, -2]], [0, 0], split=1)
V, X, Y = [3, 4], [2], [3]
EXPECTED = [
    (LASSO, "F", (V,), 16),
    (LASSO, "grad_F", (V,), [3, 8]),
    (LASSO, "f", (2, V), 25.5),
    (LASSO, "grad_f", (1, V), [1, 4]),
    (LASSO, "w_star", (), [1, 0]),
    (LASSO, "F_star", (), -1),
    (LASSO, "psi", (V,), 7),
    (LASSO, "prox", (3.5, V), [0, 0.5]),
    (LASSO, "norm", (V,), 5),
    (LASSO, "dot", (V, [1, -1]), -1),
    (GAME, "F_xy", (X, Y), -8),
    (GAME, "grad_x", (X, Y), [6]),
    (GAME, "grad_y", (X, Y), [-8]),
    (GAME, "f_xy", (1, X, Y), -4),
    (GAME, "grad_f_x", (2, X, Y), [6]),
    (GAME, "grad_f_y", (2, X, Y), [-10]),
    (GAME, "Phi", (X,), 0),
    (GAME, "grad_Phi", (X,), [2]),
    (GAME, "Phi_star", (), -1),
    (GAME, "x_star", (), [1]),
    (GAME, "y_star", (), [0.5]),
]


def test_every_word_of_the_problem_is_covered():
    of_the_run = {"eta", "Expect", "pick", "grad", "batch_x", "batch_y"}
    assert {word.name for word in ORACLES} - of_the_run == {name for _, name, _, _ in EXPECTED}


@pytest.mark.parametrize(("problem", "word", "arguments", "expected"), EXPECTED)
def test_each_word(problem, word, arguments, expected):
    exactly = problem_oracles(problem, RIGOROUS)[word](*(lift(a, True)[()] for a in arguments))
    assert np.shape(exactly) == np.shape(expected) and np.all(exactly == lift(expected, True))
    twice = [np.array([np.atleast_1d(a)] * 2, dtype=float) for a in arguments]
    batched = problem_oracles(problem, FLOATS, batched=True)[word](*twice)
    assert batched == pytest.approx(np.array([np.atleast_1d(expected)] * 2) if arguments else expected)


def test_the_gradient_of_a_batch():
    v, x, y = (lift(a, True) for a in (V, X, Y))
    assert Oracles(LASSO, RIGOROUS).of_batch([1])["grad"](v).tolist() == [5, 12]
    assert Oracles(LASSO, RIGOROUS).of_batch([0, 1])["grad"](v).tolist() == [3, 8]
    of_game = Oracles(GAME, RIGOROUS).of_batch([0])
    assert (of_game["batch_x"](x, y).tolist(), of_game["batch_y"](x, y).tolist()) == ([6], [-6])
    many = Oracles(LASSO, FLOATS, batched=True).of_batch(np.array([[0], [1]]))
    assert many["grad"](np.float64(0)).tolist() == [[-2, 0], [-4, 0]]


@pytest.mark.parametrize("j", [0, 3, 1.5])
def test_a_component_that_does_not_exist(j):
    with pytest.raises(Undefined):
        problem_oracles(LASSO, RIGOROUS)["f"](lift(j, True)[()], lift(V, True))
    with pytest.raises(Undefined):
        problem_oracles(LASSO, FLOATS, batched=True)["f"](np.array([[1], [j]]), np.array(V, dtype=float))


def test_floats_taken_on_trust_give_no_exact_value():
    with pytest.raises(Unsupported):
        Oracles(Piecewise([[1]], [0], 1, rounded=True), RIGOROUS)
    with pytest.raises(Unsupported):
        Oracles(Custom(lambda i, w: w, n=1, start=[1.0], constants={}), RIGOROUS)
    with pytest.raises(Unsupported):
        Oracles(LASSO, object())


def test_a_scalar_fills_a_vector_whose_length_is_known():
    words = problem_oracles(LASSO, FLOATS)
    assert words["dot"](2.0, np.ones(2)) == words["dot"](np.ones(2), 2.0) == 4
    with pytest.raises(Unsupported):
        words["dot"](2.0, 2.0)


def test_scalars_keep_an_axis_only_where_runs_differ():
    many, one = np.ones((3, 2)), np.ones(2)
    batched, plain = problem_oracles(LASSO, RIGOROUS, batched=True), problem_oracles(LASSO, FLOATS)
    assert np.shape(batched["f"](lift([[1], [2], [1]], True), lift(many, True))) == (3, 1)
    assert np.shape(batched["f"](lift(1, True)[()], lift(one, True))) == ()
    assert np.shape(plain["f"](np.array([1.0, 2, 1]), many)) == (3,)
    assert plain["f"](np.array([1.0, 2, 1]), many).tolist() == [-1, -1, -1]
    assert plain["grad_f"](np.array([1.0, 2]), one).tolist() == [[-1, 1], [-1, 3]]


def test_a_sum_of_no_vectors_is_orthogonal_to_everything():
    dot = problem_oracles(LASSO, FLOATS)["dot"]
    assert dot(0.0, 2.0) == dot(2.0, 0.0) == 0
