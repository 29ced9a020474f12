"""The plain compiled loop, and the sides of a claim on its runs, against the reference run."""

import tracemalloc
from collections import Counter
from fractions import Fraction

import numpy as np
import pytest

from shufflecheck import InputError, run
from shufflecheck.catalog import load_problem
from shufflecheck.engines import recording
from shufflecheck.engines import sides as sides_module
from shufflecheck.engines.loop import Loop, _form
from shufflecheck.engines.machine import places_in_an_epoch
from shufflecheck.engines.permutations import drawn_epoch, draws_of, epoch_orders
from shufflecheck.engines.sides import Job, points_at, sides
from shufflecheck.kernel.runs.clock import Clock
from shufflecheck.kernel.runs.history import History
from shufflecheck.kernel.runs.paths import Paths
from shufflecheck.kernel.runs.stepping import Stepper
from shufflecheck.language.arithmetic import FLOATS, Undefined
from shufflecheck.language.orders import ORDER_KINDS, Law, Order, OrderKind
from shufflecheck.language.setting import Setting
from shufflecheck.library import load_claim
from shufflecheck.library.claims import library_files, make_claim
from shufflecheck.resolver import shape_for
from shufflecheck_problems import Custom, LeastSquares, Logistic, Piecewise, PiecewiseGame
from shufflecheck_problems.copies import Copies
from shufflecheck_problems.coupled_game import CoupledGame
from shufflecheck_problems.envelope import Envelope
from shufflecheck_problems.hinges import Hinges
from shufflecheck_problems.kinked import Kinked
from shufflecheck_problems.rational_quadratic import RationalQuadratic
from shufflecheck_problems.regularised import Regularised

HESSIANS = [[[2, 1], [1, 1]], [[1, 0], [0, 0.5]], [[1, -0.5], [-0.5, 2]]]
OFFSETS = [[1, 0], [-0.5, 1], [0.25, -2]]
ROWS = [[1, 0, 2], [0, -1, 0], [0.5, 1, 0], [0, 0, 1]]
FIRST_DRAWS = {
    "so": [[2, 3, 0, 1, 4], [2, 3, 0, 1, 4]],
    "rr": [[1, 3, 0, 4, 2], [0, 1, 2, 3, 4]],
    "iid": [[0, 1, 1, 3, 4], [2, 4, 4, 4, 1]],
    "flip-flop": [[4, 1, 0, 3, 2], [1, 3, 0, 4, 2]],
}
SAGA = {
    "start": {"p[j]": "w"},
    "step": ["g = grad(w) - grad(p[i]) + Mean(grad_f(j, p[j]), (j, 1, n))", "p[i] = w", "w = w - lr*g"],
}


def quadratic(**options):
    return RationalQuadratic(HESSIANS, OFFSETS, [1, -2], counts=[1, 2, 1], **options)


def bent(offsets=(1, -2)):
    return Piecewise([[1, 2, 0.5], [0.5, 1, 1]], offsets, 1.5, knots=[-0.25, 0.5], counts=[3, 1])


def claim_of(method="sgd", quantity="norm(w(T))**2", bound="1", order="rr", **keys):
    return make_claim({"method": method, "order": order, "assume": [], "quantity": quantity, "bound": bound, **keys})


def setting_of(claim, n, schedule=None, **values):
    """At any values: the engines do not ask whether the claim covers them."""
    usual = {"n": n, "T": 5, "eta": Fraction(3, 10), "t": 2, "b": 2, "L": 4, "L_F": 3, "r": 2, "d": 2, **values}
    shape = shape_for(claim, schedule)
    defined = claim.solutions(frozenset({"n", "T"}), shape.kind).defined
    chosen = {name: usual.get(name, Fraction(1, 3)) for name in claim.parameters if name not in defined}
    order = Order.given([np.arange(n)[::-1]]) if claim.order.adversarial else Order(claim.order.name)
    return Setting(claim, chosen, shape, order)


def by_the_reference(problem, setting, runs, seed):
    clock = Clock(setting.plan, problem.n, setting.ticks)
    draws = draws_of(setting.order, problem.n, setting.batch, clock.epochs, seed)
    places = places_in_an_epoch(clock)
    epochs = [np.array([drawn_epoch(draws, run, epoch, places) for run in runs]) for epoch in range(clock.epochs)]
    history = History(setting, Stepper(problem, clock, FLOATS), Paths(tuple(epochs), (1,) * len(runs)))
    both = setting.claim.quantity, setting.claim.bound
    return [np.broadcast_to(np.ravel(side.floats(history.scope)), len(runs)) for side in both]


def assert_agrees(problem, setting, runs=range(2, 5), **options):
    found = sides(problem, setting, runs, seed=7, **{"engine": "compiled", **options})
    for ours, reference in zip((found.quantity, found.bound), by_the_reference(problem, setting, runs, 7), strict=True):
        assert np.isfinite(reference).all()
        np.testing.assert_allclose(ours, reference, rtol=1e-10, atol=1e-12)


def one_claim_for_each_method():
    claims = [load_claim(name) for name in library_files()]
    return list({claim.method.program: claim for claim in claims}.values())


def assert_library_claim_agrees(claim):
    problem = quadratic(split=None)
    if claim.game:
        problem = RationalQuadratic(
            [[[2, 1], [1, -1]], [[1, 2], [2, -2]]], OFFSETS[:2], [1, -2], counts=[3, 1], split=1
        )
    elif "regulariser" in claim.assume:
        problem = load_problem(problem, regulariser="ridge=0.1,l1=0.2")
    assert_agrees(problem, setting_of(claim, 4))


@pytest.mark.parametrize("place", range(6))
def test_methods_drawn_from_the_library_agree_with_the_reference(place):
    claims = one_claim_for_each_method()
    assert_library_claim_agrees(claims[np.random.default_rng(0).permutation(len(claims))[place]])


@pytest.mark.parametrize(
    "problem",
    [
        quadratic(),
        load_problem("quadratic-indefinite:n=4,d=3"),
        bent(),
        load_problem("cosine:n=4"),
        load_problem("huber:n=4"),
        Hinges([[1, 2], [-1, 1]], [0, 0], [3, -1], minimiser=[0, 0], below=0.5, above=1, mu=0.25, counts=[3, 1]),
        Kinked([[1, 0], [0, 2]], [1, -2], 0.5, knots=[0.5], jumps=[[1], [3]], counts=[3, 1]),
        Copies(bent(), [[1], [-2], [0.25]], [1, 2, 0.5]),
        Logistic(ROWS, [1, -1, 1, 1], [1, 0.5, -1]),
        Logistic(ROWS, [1, -1, 1, 1], [1, 0.5, -1], penalty=0),
        LeastSquares(ROWS, [1, -1, 2, 0], [1, 0.5, -1]),
        Envelope([[[1, 0], [0, 1], [-1, -1]]], [[0, 0, 0.5]], [1, 2], L=2, tilts=[[1, 0], [-1, 0]], counts=[2, 2]),
        Envelope([[[1, 0], [0, 0.5], [-1, -1]]], [[0, 0, 0.5]], [1, 2], mu=0.5, tilts=[[1, 0], [-1, 0]], counts=[2, 2]),
        Regularised(quadratic(), l1=0.3, ridge=0.5, low=-3, high=0.9),
    ],
    ids=repr,
)
def test_every_family_gives_the_loop_its_oracles(problem):
    lines = ["g = grad(w) + grad_F(p[i])/4", "s = f(i, w) - F(w)", "p[i] = w", "w = prox(lr, w - lr*g*(1 + sin(s)/2))"]
    method = {"start": {"p[j]": "w"}, "step": lines}
    assert_agrees(problem, setting_of(claim_of(method, assume=["regulariser"]), 4))


@pytest.mark.parametrize(
    "problem",
    [
        PiecewiseGame(
            [[1, 2]] * 2, [1, -1], (2, 1), knots=[1], curvature=1, response=0.5, scales=[1.5, 0.5], pulls=[1, -1]
        ),
        CoupledGame(bent(), bent((-1, 3)), [1, 2], response=0.5),
        load_problem("game-differing:n=4,dx=2,dy=3"),
        load_problem("game-nonconvex:n=4"),
    ],
    ids=repr,
)
def test_games_agree_with_the_reference(problem):
    lines = ["gx, gy = grad(x, y)", "u = u/2 + gy", "x = x - lr*(gx + grad_Phi(x))/(1 + norm(u))", "y = y + lr*u"]
    method = {"start": {"u": "grad_y(x, y)"}, "step": lines}
    assert_agrees(problem, setting_of(claim_of(method, "norm(x(T))**2 + dot(y(T), u(T - 1))"), problem.n))


@pytest.mark.parametrize(
    ("order", "clock", "batch"),
    [
        ("subsets", "steps", 3),
        ("iid", "steps", 3),
        ("subsets", "epochs", 2),
        ("flip-flop", "steps", 2),
        ("so", "epochs", 1),
    ],
)
def test_orders_clocks_and_batches(order, clock, batch):
    claim = claim_of("smg", "Mean(F(w(t)), (t, 0, T))", order=order, clock=clock, batch=batch, schedule="any")
    assert_agrees(quadratic(), setting_of(claim, 4, "cosine", T=7))


@pytest.mark.parametrize(
    "quantity",
    [
        "F(Mean(w(t), (t, 1, T))) - F_star",
        "Min(Expect(norm(grad_F(w(t)))**2), (t, 0, T))",
        "Expect(norm(w(T) - Expect(w(T)))**2) + norm(m(T) - Expect(m(1)))",
        "Sum(Sum(h[s + 1]*dot(w(s), w(t)), (s, 0, t - 1)), (t, 1, T))",
        "Max(Mean(norm(w(t, i) - w(t))**2, (i, 0, n)), (t, 0, T - 1))",
        "Mean(f(pick(t, 2), w(t, 1)) + pick(t, n), (t, 0, T - 1))",
        "Sum(eta(t)*F(a(t)), (t, 1, T))",
    ],
)
@pytest.mark.parametrize("page", [recording.PAGE, 4])
def test_quantities_agree_whether_or_not_the_run_fits_in_memory(quantity, page, monkeypatch):
    monkeypatch.setattr(recording, "PAGE", page)
    monkeypatch.setattr(recording, "_PAGES_KEPT", 2)
    monkeypatch.setattr(sides_module, "PAGE", page)
    lets = {"h": ["1", "3", "2", "5", "4"], "a(0)": "w(0)", "a(t)": "w(t)/3 + a(t - 1)/2"}
    assert_agrees(quadratic(), setting_of(claim_of("smg", quantity, "F(w(T - 1))", let=lets), 4))


def test_the_three_loops_agree_on_a_method_with_parameters():
    method = {"start": {"m": "c*w"}, "step": ["m = c*m + grad(w)", "w = w - lr*m/sqrt(T)"]}
    claim = claim_of(method, "F(Mean(w(t), (t, 0, T))) + F(w(3) + m(2))", parameters=["c"], order="subsets", batch=2)
    problem, setting = load_problem("quadratic:n=4"), setting_of(claim, 4)
    machines = set()
    for options in ({"long": True}, {"long": False}, {"engine": "reference"}):
        assert_agrees(problem, setting, **options)
        machines.add(type(Job(problem, setting, [claim.quantity], range(1), **options).machine))
    assert len(machines) == 3


@pytest.mark.parametrize("long", [False, True])
def test_the_mean_of_many_steps_is_kept_as_a_running_sum(long):
    quantity = "norm(Mean(w(t), (t, 0, T - 1)) + 2*Mean(w(t), (t, 0, T))) + norm(Sum(w(t), (t, 1, T)))/T"
    claim = claim_of("sgd", quantity, order="iid", clock="steps")
    problem, setting = load_problem("quadratic:n=4"), setting_of(claim, 4, T=500)
    assert_agrees(problem, setting, long=long)
    assert len(Job(problem, setting, [claim.quantity], range(1))._needed) == 2


def test_lists_recurrences_counters_and_tables_that_read_themselves():
    method = {
        "start": {"s": "1", "q[j]": "j/n", "p[j]": "w/j"},
        "step": ["s = s/2 + q[i]", "q[i] = norm(grad(w))", "w = w - lr*h[i]*a(k)/t*grad(w)/s + eta(t)*p[n + 1 - i]/9"],
        "end_epoch": ["p[j] = p[j] - Mean(p[l], (l, 1, n))/2 + w/Max(q[l], (l, 1, n))"],
    }
    lets = {"h": ["1", "0.5", "2", "0.25"], "a(0)": "1", "a(t)": "sqrt(1 + a(t - 1))"}
    claim = claim_of(method, "norm(w(T)) + s(T) + Mean(q(T)[j]*norm(p(T - 1)[j]), (j, 1, n))", let=lets)
    for engine in ("compiled", "reference"):
        assert_agrees(quadratic(), setting_of(claim, 4), engine=engine)


def test_a_method_that_asks_for_what_does_not_exist_is_refused():
    for step, message in [("w - h[k]*grad(w)", "no term 3"), ("w - grad_f(k, w)", "from 1 to n")]:
        claim = claim_of({"step": [f"w = {step}"]}, let={"h": ["1", "0.5"]})
        with pytest.raises(Undefined, match=message):
            sides(quadratic(), setting_of(claim, 4), engine="compiled")


def test_an_error_in_a_users_gradient_reaches_the_caller():
    def gradient(i, w):
        if w[0] < 0.5:
            raise ZeroDivisionError("too small")
        return w

    with pytest.raises(ZeroDivisionError, match="too small"):
        sides(Custom(gradient, n=4, start=[1.0], constants={}), setting_of(claim_of(), 4))


@pytest.mark.parametrize(("penalty", "floats_in_an_entry"), [(0, 1), (0.01, 3)])
def test_saga_keeps_one_number_for_each_row_only_where_that_is_exact(penalty, floats_in_an_entry):
    problem, setting = Logistic(ROWS * 25, [1, -1, 1, 1] * 25, penalty=penalty), setting_of(claim_of(SAGA), 100, T=1)
    loop = Loop(problem, Clock(setting.plan, 100, 1), ("w",))
    assert 0 < loop.width - 100 * floats_in_an_entry < 40
    assert "range(s" not in loop._form.source.text.partition("for step in")[2]
    small = Logistic(ROWS, [1, -1, 1, 1], penalty=penalty)
    assert_agrees(small, setting_of(claim_of(SAGA, order="iid"), 4, T=20))


def test_a_lemma_at_every_t_and_along_given_paths():
    claim = claim_of(SAGA, "V(t + 1)", "V(t)/2", "iid", clock="steps", let={"V(t)": "Mean(f(j, p(t)[j]), (j, 1, n))"})
    problem = quadratic()
    found = sides(problem, setting_of(claim, 4, T=9), range(3), seed=7, over=("t", range(9)))
    for t in (0, 3, 4, 8):
        quantity, bound = by_the_reference(problem, setting_of(claim, 4, T=9, t=t), range(3), 7)
        np.testing.assert_allclose([found.quantity[:, t], found.bound[:, t]], [quantity, bound], rtol=1e-10)
    draws = draws_of(Order("iid"), 4, 1, 3, 7)
    paths = np.array([[drawn_epoch(draws, run, epoch, 4) for epoch in range(3)] for run in range(3)])
    given = sides(problem, setting_of(claim, 4, T=9, t=8), paths=paths)
    np.testing.assert_allclose(given.quantity, found.quantity[:, 8], rtol=1e-14)


def test_a_change_of_numbers_sizes_or_family_compiles_nothing():
    def source(half, problem):
        claim = claim_of({"step": [f"w = w - {half}*lr*grad(w)"]})
        points_at(problem, setting_of(claim, 4), [0, 5])
        return _form(claim.method, frozenset(), False, False, False).advance

    first, second = source("0.5", bent()), source("sqrt(2)", quadratic())
    assert first is second and len(first.signatures) == 1


def test_memory_does_not_grow_with_runs_times_steps():
    claim = claim_of("smg", "Max(norm(w(t)), (t, 0, T))", order="iid", clock="steps")
    problem, setting = load_problem("quadratic:n=4,d=20"), setting_of(claim, 4, T=10**5)
    sides(problem, setting_of(claim, 4))
    tracemalloc.start()
    sides(problem, setting, range(10), long=False)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 10 * 10**5 * 20 * 8 / 5


def test_run_takes_the_method_of_a_claim_file_with_its_parameters(tmp_path):
    keys = 'order = "rr"\nparameters = ["c"]\nquantity = "last-gap"\nbound = "1"\n'
    (tmp_path / "ball.toml").write_text(
        keys + '[method]\nstart = {m = "0"}\nstep = ["m = c*m + grad(w)", "w = w - lr*m"]'
    )
    options = {"order": "subsets", "batch": 2, "eta": 0.2, "epochs": 5}
    own = run("quadratic", method=str(tmp_path / "ball.toml"), set={"c": "0.3"}, **options)
    np.testing.assert_allclose(own.loss, run("quadratic", method="sgd-momentum", beta=0.3, **options).loss, rtol=1e-12)
    for values, message in [
        ({}, "--set c=VALUE"),
        ({"c": 1, "e": 2}, "unknown parameter"),
        ({"c": 1, "T": 2}, "T is not"),
    ]:
        with pytest.raises(InputError, match=message):
            run("quadratic", method=tmp_path / "ball.toml", set=values, **options)


def test_every_subset_is_equally_likely_and_steps_are_independent():
    epochs = np.array(list(epoch_orders(Order("subsets"), 4, range(18_000), batch=2)))
    counts = Counter(tuple(frozenset(batch) for batch in epoch.reshape(2, 2).tolist()) for epoch in epochs)
    assert len(counts) == 6 * 6 and max(abs(count - 500) for count in counts.values()) < 90


def test_a_new_order_needs_only_its_laws(monkeypatch):
    kind = OrderKind("mixed", "", (Law.FILE, Law.REVERSE), (Law.SHUFFLE, Law.REPEAT, Law.REVERSE))
    monkeypatch.setitem(ORDER_KINDS, "mixed", kind)
    drawn = [epoch.tolist() for epoch in epoch_orders(Order("mixed"), 9, range(8))]
    first, second = (epoch.tolist() for epoch in epoch_orders(Order("rr"), 9, range(2)))
    assert drawn == [list(range(9)), list(range(9))[::-1], first, first, first[::-1], second, second, second[::-1]]


def test_a_seed_gives_the_orders_of_the_first_release():
    drawn = {
        kind: [e.tolist() for e in epoch_orders(Order(kind), 5, range(1, 3), seed=3, run=2)] for kind in FIRST_DRAWS
    }
    assert drawn == FIRST_DRAWS
