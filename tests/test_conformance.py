import subprocess
import sys
from functools import partial

import numpy as np
import pytest

from shufflecheck.conformance import assert_implements, check_implementation, specimens
from shufflecheck.conformance.bugs import BUGS, LOOPS, Bug, bugs_cell
from shufflecheck.execution import Runner
from shufflecheck.methods import Method
from shufflecheck_problems.errors import InputError


def sgd_loop(draw):
    def train(grad, w, n, epochs, eta, rng):
        for order in draw(rng, n, epochs):
            for i in order:
                w = w - eta / n * grad(w, i)
        return w

    return train


def flip_flop(rng, n, epochs):
    for epoch in range(epochs):
        order = order[::-1] if epoch % 2 else rng.permutation(n)  # noqa: F821
        yield order


DRAWS = {
    "ig": lambda rng, n, epochs: [range(n)] * epochs,
    "so": lambda rng, n, epochs: [rng.permutation(n)] * epochs,
    "rr": lambda rng, n, epochs: [rng.permutation(n) for _ in range(epochs)],
    "iid": lambda rng, n, epochs: rng.integers(n, size=(epochs, n)),
    "flip-flop": flip_flop,
}


def smg_step(w, g, state, lr, beta, n, batch, last):
    state["v"] = state.get("v", 0) + g * batch / n
    w = w - lr * (beta * state.get("m", 0) + (1 - beta) * g)
    if last:
        state["m"] = state.pop("v")
    return w


@pytest.mark.parametrize("bug", BUGS, ids=lambda bug: f"{bug.method}: {bug.name}")
def test_every_bug_is_caught(bug):
    assert not any(bug.check(seed=seed) for seed in range(3))


@pytest.mark.parametrize("method", LOOPS)
def test_the_loops_without_bugs_pass_for_every_seed(method):
    assert Bug(method, "", "").check()
    assert all(Bug(method, "", "").check(seed=seed, draws=100) for seed in range(1, 8))


@pytest.mark.parametrize(
    ("name", "epoch", "step"),
    [
        ("step without 1/n", 1, 1),
        ("momentum inside the epoch", 1, 2),
        ("mean without 1/n", 2, 1),
        ("mean never reset", 3, 1),
        ("never redrawn", 2, 1),
        ("short batch at full weight", 1, 3),
    ],
)
def test_the_first_differing_step_is_named(name, epoch, step):
    with pytest.raises(AssertionError, match=rf"first at step \d+ \(epoch {epoch}, step {step}\)"):
        assert_implements(partial(specimens.smg, bug=name), "smg")


def test_the_report_section_lists_every_bug_as_caught():
    [section] = Runner(jobs=1, cache=False).run([bugs_cell()])
    text, table = section.blocks
    assert [row[2] for row in table.rows] == ["yes"] * len(BUGS)
    assert f"accepts {len(LOOPS)} of the {len(LOOPS)}" in text.text


@pytest.mark.parametrize("actual", DRAWS)
@pytest.mark.parametrize("claimed", [*DRAWS, "fixed", "any"])
def test_an_order_passes_only_as_what_it_is(actual, claimed):
    also = {"fixed": ("ig", "so"), "any": ("ig", "so", "rr", "flip-flop")}.get(claimed, ())
    result = check_implementation(sgd_loop(DRAWS[actual]), "sgd", order=claimed, draws=600)
    assert bool(result) == (actual == claimed or actual in also)


def test_uniform_permutations_that_depend_on_each_other_fail():
    def one_swap(rng, n, epochs):
        order = rng.permutation(n)
        for _ in range(epochs):
            yield order.copy()
            places = rng.permutation(n)[:2]
            order[places] = order[places[::-1]]

    assert check_implementation(sgd_loop(one_swap), "sgd").difference.kind == "randomness"


def test_batches_with_replacement_must_be_able_to_repeat():
    def train(grad, w, n, epochs, eta, batch, rng, repeats):
        for first in list(range(0, n, batch)) * epochs:
            size = min(batch, n - first)
            w = w - eta * size / n * grad(w, rng.choice(n, size, replace=repeats))
        return w

    assert check_implementation(partial(train, repeats=True), "sgd", order="iid", draws=2000)
    assert not check_implementation(partial(train, repeats=False), "sgd", order="iid", draws=2000)


def test_the_forms_of_a_step():
    def in_place(w, m, grad, lr, beta):
        m *= beta
        m += grad(w)
        w -= lr * m

    def functional(m, w, g, lr, beta):
        m = beta * m + (1 - beta) * g
        return w - lr * m, m

    assert_implements(smg_step, "smg")
    assert_implements(in_place, "sgd-momentum")
    assert_implements(functional, "ssmg")
    assert_implements(lambda x, y, gx, gy, lr, r: (x - lr / r * gx, y + lr * gy), "sgda")
    wrong = check_implementation(functional, "smg")
    assert (wrong.difference.step, wrong.resembles, wrong.as_json()["agrees"]) == (2, "ssmg", False)


def test_the_forms_of_a_loop():
    def yielding(grad, w0, permutations, lr):
        for i in permutations.ravel():
            w0 -= lr * grad(w0, i)
            yield w0

    def one_by_one(grad, w, n, T, eta, batch_size):
        for first in list(range(0, n, batch_size)) * T:
            w -= eta / n * sum(grad(w, i) for i in range(first, min(first + batch_size, n)))

    def asks_twice(grad, x, y, n, epochs, lr, ratio, seed):
        for i in np.random.default_rng(seed).integers(n, size=n * epochs):
            x, y = x - lr / ratio * grad(x, y, i)[0], y + lr * grad(x, y, i)[1]
        return x, y

    assert_implements(yielding, "sgd")
    assert_implements(one_by_one, "sgd", order="ig")
    assert_implements(asks_twice, "sgda", order="iid", draws=2000)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda orders: orders[:-1], "ends before this step"),
        (lambda orders: [*orders, orders[0]], "goes on after the last step"),
        (lambda orders: orders + 5, "the components are 0 to 4"),
        (lambda orders: np.sort(orders), "the given permutation has"),
    ],
)
def test_a_loop_that_strays_from_its_permutations(spoil, message):
    def train(grad, w, permutations, lr):
        for i in np.ravel(spoil(permutations)):
            w = w - lr * grad(w, i)
        return w

    assert message in str(check_implementation(train, "sgd"))


def test_an_endless_loop_is_stopped():
    def train(grad, w, epochs, n, lr):
        while True:
            for i in range(n):
                w = w - lr * grad(w, i)

    assert "goes on" in str(check_implementation(train, "sgd", order="ig"))


def test_a_wrong_start_and_a_wrong_result():
    right = sgd_loop(DRAWS["ig"])

    def from_zero(grad, w, n, epochs, eta):
        return right(grad, 0 * w, n, epochs, eta, None)

    def scaled(grad, w, n, epochs, eta):
        return 1.000001 * right(grad, w, n, epochs, eta, None)

    assert check_implementation(from_zero, "sgd", order="ig").difference.step == 0
    assert check_implementation(scaled, "sgd", order="ig").difference.step == 20


@pytest.mark.parametrize(
    "step",
    [
        lambda w, g, lr: w - lr * np.clip(g, -100, 100),
        lambda w, g, lr: w - lr * (g + 1e-6 * w),
        lambda w, g, lr, k: w - lr * g * (k < 300),
        lambda w, g, lr: w * np.nan,
    ],
    ids=["clipping", "weight decay", "late", "nan"],
)
def test_quiet_departures_are_caught(step):
    assert not check_implementation(step, "sgd")


def test_float32_needs_a_tolerance():
    def step(w, g, lr):
        return (w - lr * g).astype(np.float32)

    assert "float32" in str(check_implementation(step, "sgd"))
    assert_implements(step, "sgd", tolerance=1e-4)


def test_built_in_momentum_is_given():
    def step(w, m, g, lr):
        return w - lr * (0.9 * m + g), 0.9 * m + g

    assert not check_implementation(step, "sgd-momentum")
    assert_implements(step, "sgd-momentum", beta=0.9)


def test_a_users_method_with_a_lookahead():
    class Nesterov(Method):
        name, buffers = "nesterov", ("u",)

        def step(self, s, grad, p):
            u = p.beta * s.u - p.lr * grad(s.w + p.beta * s.u)
            return s.replace(w=s.w + u, u=u)

    def train(grad, w, permutations, lr, beta, ahead=1):
        u = 0
        for i in permutations.ravel():
            u = beta * u - lr * grad(w + ahead * beta * u, i)
            w = w + u
        return w

    assert_implements(train, Nesterov())
    wrong = check_implementation(partial(train, ahead=0), Nesterov())
    assert (wrong.difference.step, wrong.resembles) == (2, "sgd-momentum")


@pytest.mark.parametrize(
    ("implementation", "options", "message"),
    [
        (lambda w, g, lrr: w, {}, "did you mean 'lr'"),
        (lambda w, g: 1.0, {}, r"must be w of shape \(4,\)"),
        (lambda grad, w, epochs: grad(w), {}, r"calls grad\(w, i\)"),
        (lambda grad, w, epochs: grad(w, 0.5), {}, "whole number"),
        (smg_step, {"order": "rr"}, "only a loop"),
        (specimens.smg, {"order": "shuffled"}, "unknown order"),
        (smg_step, {"beta": 1}, "less than 1"),
        (smg_step, {"tolerance": float("nan")}, "tolerance"),
        ("smg", {}, "must be a function"),
    ],
)
def test_bad_input(implementation, options, message):
    with pytest.raises(InputError, match=message):
        check_implementation(implementation, "smg", **options)


def test_the_check_does_not_import_torch():
    code = "import sys, shufflecheck.conformance.bugs as b; b.BUGS[0].check(); print('torch' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "False"


def minibatch_smg(grad, w, n, epochs, lr, beta, batch, rng, share):
    mean = 0 * w
    for _ in range(epochs):
        momentum, mean, order = mean, 0 * w, rng.permutation(n)
        batches = [order[first : first + batch] for first in range(0, n, batch)]
        for chosen in batches:
            g = grad(w, chosen)
            mean = mean + share(len(chosen), n, len(batches)) * g
            w = w - lr * (beta * momentum + (1 - beta) * g)
    return w


@pytest.mark.parametrize(
    ("convention", "share"),
    [("full-step", lambda size, n, steps: size / n), ("equal", lambda size, n, steps: 1 / steps)],
)
def test_a_full_step_on_a_short_last_batch_is_a_named_convention(convention, share):
    train = partial(minibatch_smg, share=share)
    result = assert_implements(train, "smg", draws=0)
    assert result.short_batch == convention
    assert "a short last batch a full step" in str(result)
    with pytest.raises(AssertionError, match=f'short_batch="{convention}"'):
        assert_implements(train, "smg", short_batch="proportional")
    assert not check_implementation(specimens.smg, "smg", short_batch=convention)


def test_no_convention_excuses_shares_that_exceed_one():
    result = check_implementation(partial(specimens.smg, bug="short batch at full weight"), "smg")
    assert not result
    assert "short last batch" in result.note


def test_a_steps_buffers_start_at_the_methods_init():
    class HeavyBall(Method):
        name, buffers = "heavy-ball", ("before",)

        def init(self, w):
            return super().init(w).replace(before=w)

        def step(self, s, grad, p):
            return s.replace(w=s.w - p.lr * grad(s.w) + p.beta * (s.w - s.before), before=s.w)

    assert check_implementation(lambda w, before, g, lr, beta: (w - lr * g + beta * (w - before), w), HeavyBall())


def float32_adam(w, g, lr, k, state, beta2=0.999, maximum=False, clip=np.inf, decay=0, eps=1e-8):
    w, g, lr = w.astype(np.float32), np.clip(g, -clip, clip).astype(np.float32), np.float32(lr)
    m = state["m"] = 0.9 * state.get("m", 0) + 0.1 * g
    v = state["v"] = beta2 * state.get("v", 0) + (1 - beta2) * g * g
    if maximum:
        v = state["max"] = np.maximum(state.get("max", 0), v)
    return (1 - lr * decay) * w - lr * m / (1 - 0.9**k) / (np.sqrt(v / (1 - beta2**k)) + eps)


@pytest.mark.parametrize("seed", range(4))
def test_the_tolerance_for_float32_tells_adam_from_its_neighbours(seed):
    assert_implements(float32_adam, "adam", tolerance=1e-4, seed=seed)
    for change in [{"maximum": True}, {"beta2": 0.9995}, {"clip": 100}, {"decay": 1e-4}, {"eps": 1e-7}]:
        assert not check_implementation(partial(float32_adam, **change), "adam", tolerance=1e-4, seed=seed), change


def test_the_tolerance_for_float32_sees_a_small_weight_decay():
    assert not check_implementation(lambda w, g, lr: w - lr * (g + 1e-7 * w), "sgd", tolerance=1e-4)
