import copy
import io
import subprocess
import sys

import numpy as np
import pytest

from shufflecheck.conformance import assert_implements
from shufflecheck.methods import Method, Schedule
from shufflecheck_problems.errors import InputError, Unsupported

torch = pytest.importorskip("torch")
optim = pytest.importorskip("shufflecheck.optim")

N, BATCH = 11, 4
MAKERS = {
    "smg": lambda model: optim.SMG(model.parameters(), 0.1, 0.7, steps_per_epoch=N / BATCH),
    "ssmg": lambda model: optim.SSMG(model.parameters(), 0.1, 0.7, steps_per_epoch=N / BATCH),
    "adam": lambda model: optim.MethodOptimizer(model.parameters(), "adam", 0.1),
    "sgda": lambda model: optim.SGDA(model[0].parameters(), model[2].parameters(), 0.1, 4),
    "alt-sgda": lambda model: optim.SGDA(model[0].parameters(), model[2].parameters(), 0.1, alternating=True),
}


def network(seed=0):
    torch.manual_seed(seed)
    return torch.nn.Sequential(torch.nn.Linear(3, 4), torch.nn.Tanh(), torch.nn.Linear(4, 1)).double()


def train(model, optimizer, steps):
    for step in steps:
        inputs = torch.tensor(np.random.default_rng(step).normal(size=(BATCH, 3))).to(model[0].weight)

        def closure(inputs=inputs):
            optimizer.zero_grad()
            loss = model(inputs).square().mean()
            loss.backward()
            return loss

        optimizer.step(closure)
    return torch.nn.utils.parameters_to_vector(model.parameters()).detach()


def scalar(value=0.0):
    return torch.nn.Parameter(torch.tensor(value, dtype=torch.float64))


def step_with(optimizer, *gradients):
    params = [p for group in optimizer.param_groups for p in group["params"]]
    for parameter, gradient in zip(params, gradients, strict=True):
        parameter.grad = None if gradient is None else torch.full_like(parameter, gradient)
    optimizer.step()


@pytest.mark.parametrize("method", MAKERS)
@pytest.mark.parametrize("stop", [0, 3, 4, 5])
def test_a_saved_state_resumes_exactly_even_in_mid_epoch(method, stop):
    whole = train(model := network(), MAKERS[method](model), range(10))
    train(model := network(), optimizer := MAKERS[method](model), range(stop))
    torch.save([model.state_dict(), optimizer.state_dict()], file := io.BytesIO())
    weights, state = torch.load(io.BytesIO(file.getvalue()), weights_only=True)
    fresh = network(seed=1)
    fresh.load_state_dict(weights)
    resumed = MAKERS[method](fresh)
    resumed.load_state_dict(state)
    assert torch.equal(train(fresh, resumed, range(stop, 10)), whole)
    assert torch.equal(train(*copy.deepcopy((model, optimizer)), range(stop, 10)), whole)


@pytest.mark.parametrize("method", MAKERS)
@pytest.mark.parametrize("device", ["meta", *(["cuda"] if torch.cuda.is_available() else [])])
def test_state_follows_the_parameters_device_in_float32(method, device):
    model = network().to(device, torch.bfloat16)
    train(model, optimizer := MAKERS[method](model), range(4))
    assert len(optimizer.state) == 4
    buffers = [buffer for state in optimizer.state.values() for buffer in state.values()]
    assert all((b.device.type, b.dtype) == (device, torch.float32) for b in buffers)


def test_groups_have_their_own_step_and_momentum():
    a, b = scalar(), scalar()
    optimizer = optim.SMG([{"params": [a]}, {"params": [b], "lr": 2, "beta": 0.25}], 1, steps_per_epoch=2)
    for gradient in (1, 3, 0):
        step_with(optimizer, gradient, gradient)
    assert (a.item(), b.item()) == (-(0.5 * 4 + 0.5 * 2), -2 * (0.75 * 4 + 0.25 * 2))


def test_a_late_group_joins_the_running_epoch():
    optimizer = optim.SMG([scalar()], 1, steps_per_epoch=2)
    step_with(optimizer, 1)
    optimizer.add_param_group({"params": [late := scalar()]})
    step_with(optimizer, 1, 4)
    assert optimizer.state[late]["m"].item() == 2


def test_an_unused_parameter_keeps_its_momentum_and_a_frozen_one_rests():
    unused, frozen = scalar(), scalar()
    optimizer = optim.SMG([unused, frozen], 1, steps_per_epoch=1)
    step_with(optimizer, 2, 2)
    frozen.requires_grad = False
    step_with(optimizer, None, None)
    assert (unused.item(), frozen.item()) == (-2, -1)


def test_ending_an_epoch_early_or_twice():
    optimizer = optim.SMG([w := scalar()], 1, steps_per_epoch=4)
    step_with(optimizer, 8)
    optimizer.end_epoch()
    optimizer.end_epoch()
    assert {name: value.item() for name, value in optimizer.state[w].items()} == {"m": 8, "v": 0}


def test_weight_decay_pulls_both_players_to_zero():
    x, y = scalar(1.0), scalar(1.0)
    step_with(optim.SGDA(x, y, lr=0.5, ratio=2, weight_decay=0.5), 0, 0)
    assert (x.item(), y.item()) == (0.875, 0.75)


def test_sparse_gradients():
    results = []
    for sparse in (False, True):
        torch.manual_seed(0)
        table = torch.nn.Embedding(5, 2, sparse=sparse)
        optimizer = optim.SMG(table.parameters(), 0.1, steps_per_epoch=2)
        for row in range(5):
            optimizer.zero_grad()
            table(torch.tensor([row, row])).square().sum().backward()
            optimizer.step()
        results.append(table.weight)
    assert torch.equal(*results)


@pytest.mark.parametrize("schedule", ["constant", "diminishing", "exponential", "cosine"])
def test_the_named_schedules(schedule):
    optimizer = optim.SSMG([w := scalar()], 0.5, beta=0)
    scheduler = optim.scheduler(optimizer, schedule, 6)
    for _ in range(6):
        step_with(optimizer, -1)
        scheduler.step()
    assert w.item() == pytest.approx(Schedule(schedule, 0.5).steps(6).sum(), rel=1e-14)


def test_torchs_schedulers_move_both_timescales():
    x, y = scalar(), scalar()
    optimizer = optim.SGDA([x], [y], lr=1, ratio=4)
    scheduler = torch.optim.lr_scheduler.StepLR(optimizer, 1, 0.5)
    for _ in range(2):
        step_with(optimizer, 1, 1)
        scheduler.step()
    assert (x.item(), y.item()) == (-1.5 / 4, 1.5)


class Extragradient(Method):
    name, game = "extragradient", True

    def step(self, s, grad, p):
        gx, gy = grad(s.x, s.y)
        gx, gy = grad(s.x - p.lr * gx, s.y + p.lr * gy)
        return s.replace(x=s.x - p.lr * gx, y=s.y + p.lr * gy)


class HeavyBall(Method):
    """w and its buffer each need the other's old value."""

    name, buffers = "heavy-ball", ("before",)

    def step(self, s, grad, p):
        return s.replace(w=s.w - p.lr * grad(s.w) + p.beta / 2 * (s.w - s.before), before=s.w)


@pytest.mark.parametrize("method", [Extragradient(), HeavyBall()], ids=lambda method: method.name)
def test_a_users_method_becomes_an_optimiser(method):
    def make(params, lr, beta, ratio):
        return optim.MethodOptimizer(params, method, lr, beta=beta, ratio=ratio)

    assert assert_implements(make, method)


def test_a_failing_closure_leaves_the_parameters_alone():
    x, y = scalar(1.0), scalar(1.0)
    losses = (x * y for _ in range(1))
    with pytest.raises(StopIteration):
        optim.SGDA([x], [y], 0.5, alternating=True).step(lambda: next(losses).backward())
    assert (x.item(), y.item()) == (1, 1)


@pytest.mark.parametrize(
    ("attempt", "message"),
    [
        (lambda w: optim.SMG(w, -1, steps_per_epoch=2), "lr must be"),
        (lambda w: optim.SMG(w, float("nan"), steps_per_epoch=2), "lr must be"),
        (lambda w: optim.SMG([{"params": w, "beta": 1}], 1, steps_per_epoch=2), "beta must be"),
        (lambda w: optim.SMG([{"params": w, "momentum": 0.9}], 1, steps_per_epoch=2), "called"),
        (lambda w: optim.SMG([{"params": w, "steps_per_epoch": 3}], 1, steps_per_epoch=2), "belongs"),
        (lambda w: optim.SMG(w, 1, steps_per_epoch=0), "at least 1"),
        (lambda w: optim.MethodOptimizer(w, "smg", 1), "needs steps_per_epoch"),
        (lambda w: optim.MethodOptimizer(w, "sgda", 1), "a game needs"),
        (lambda w: optim.SSMG([{"params": w, "maximize": True}], 1), "only minimises"),
        (lambda w: optim.SGDA(w, [], 1), "y_params is empty"),
        (lambda w: optim.SGDA(w, [scalar()], 1, ratio=0), "ratio must be"),
        (lambda w: optim.SGDA(w, [scalar()], 1, alternating=True).step(), "closure"),
        (lambda w: optim.SSMG(w, 1).load_state_dict(torch.optim.SGD(w).state_dict()), "not saved by"),
        (lambda w: optim.scheduler(optim.SSMG(w, 1), "cosin", 5), "did you mean"),
    ],
)
def test_bad_input(attempt, message):
    with pytest.raises(InputError, match=message):
        attempt([scalar()])


def test_a_method_that_mixes_the_players_is_refused():
    class Mixed(Method):
        name, game = "mixed", True

        def step(self, s, grad, p):
            return s.replace(x=s.x - grad(s.x, s.y)[1])

    with pytest.raises(Unsupported, match="like x cannot be combined"):
        optim.MethodOptimizer([scalar()], Mixed(), 1)


def test_the_core_never_imports_torch():
    code = (
        "import sys; sys.modules['torch'] = None\n"
        "import shufflecheck.cli, shufflecheck.experiments, shufflecheck.conformance.bugs\n"
        "try: import shufflecheck.optim\n"
        "except ImportError as error: print(error)"
    )
    assert "`torch` extra" in subprocess.check_output([sys.executable, "-c", code], text=True)
