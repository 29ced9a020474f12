"""The optimisers in the situations that PyTorch puts them in."""

import io
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest
from test_optim import MAKERS, network, optim, scalar, step_with, torch, train

from shufflecheck.methods import Method, State
from shufflecheck_problems.errors import InputError, Unsupported

STORED = Path(__file__).parent / "stored" / "v1" / "optimisers"
NARROW = [torch.bfloat16, torch.float16]


def reloaded(state):
    file = io.BytesIO()
    torch.save(state, file)
    return torch.load(io.BytesIO(file.getvalue()), weights_only=True)


@pytest.mark.parametrize("dtype", NARROW)
def test_a_long_mean_survives_a_narrow_type_and_a_checkpoint(dtype):
    w = torch.nn.Parameter(torch.zeros(1, dtype=dtype))
    first, second = (optim.SMG([w], 1e-3, steps_per_epoch=2000) for _ in range(2))
    for _ in range(777):
        step_with(first, 1)
    second.load_state_dict(reloaded(first.state_dict()))
    assert second.state[w]["v"].dtype == torch.float32
    assert torch.equal(second.state[w]["v"], first.state[w]["v"])
    for _ in range(2000 - 777):
        step_with(second, 1)
    assert second.state[w]["m"].item() == pytest.approx(1, abs=1e-4)


@pytest.mark.parametrize("gradient", [1e-4, 1e4])
def test_adam_squares_a_float16_gradient_in_float32(gradient):
    w = torch.nn.Parameter(torch.zeros(1, dtype=torch.float16))
    step_with(optim.MethodOptimizer([w], "adam", 0.5), gradient)
    assert w.item() == pytest.approx(-0.5, abs=1e-3)


def test_a_loaded_state_shares_no_memory_with_its_source():
    first, second = (optim.SSMG([scalar()], 1) for _ in range(2))
    step_with(first, 2)
    second.load_state_dict(first.state_dict())
    step_with(second, 8)
    assert first.state_dict()["state"][0]["m"].item() == 1


@pytest.mark.parametrize("method", MAKERS)
def test_a_checkpoint_of_the_first_release_continues_as_it_did(method):
    saved = torch.load(STORED / f"{method}-float64.pt", weights_only=True)
    model = network(seed=1)
    model.load_state_dict(saved["model"])
    optimizer = MAKERS[method](model)
    optimizer.load_state_dict(saved["optimizer"])
    # Only the last bits of tanh and of a matrix product depend on the machine.
    assert (train(model, optimizer, range(4, 10)) - saved["after_ten_steps"]).abs().max() < 1e-13


def test_the_first_releases_bfloat16_buffers_are_widened():
    saved = torch.load(STORED / "smg-bfloat16.pt", weights_only=True)["optimizer"]
    optimizer = MAKERS["smg"](network().bfloat16())
    optimizer.load_state_dict(saved)
    expected = {key: {name: value.float() for name, value in state.items()} for key, state in saved["state"].items()}
    torch.testing.assert_close(optimizer.state_dict()["state"], expected, rtol=0, atol=0)


def test_a_state_that_does_not_fit_is_refused():
    optimizer = optim.SSMG([scalar()], 1)
    step_with(optimizer, 1)
    with pytest.raises(InputError, match="version 2"):
        optimizer.load_state_dict(optimizer.state_dict() | {"version": 2})
    with pytest.raises(InputError, match="do not fit"):
        optim.SSMG([torch.nn.Parameter(torch.ones(3))], 1).load_state_dict(optimizer.state_dict())


@pytest.mark.parametrize("method", MAKERS)
def test_the_dummy_step_of_a_distributed_checkpoint_changes_nothing(method):
    checkpoint = pytest.importorskip("torch.distributed.checkpoint.state_dict")
    whole = train(model := network(), MAKERS[method](model), range(10))
    optimizer = MAKERS[method](model := network())
    checkpoint.get_optimizer_state_dict(model, optimizer)
    train(model, optimizer, range(4))
    saved = checkpoint.get_optimizer_state_dict(model, optimizer)
    model.zero_grad()
    resumed = MAKERS[method](model)
    checkpoint.set_optimizer_state_dict(model, resumed, saved)
    assert torch.equal(train(model, resumed, range(4, 10)), whole)


def test_the_dummy_step_neither_decays_nor_wakes_an_unused_parameter():
    used, unused = scalar(1.0), scalar(1.0)
    optimizer = optim.SMG([used, unused], 0, steps_per_epoch=2, weight_decay=1)
    step_with(optimizer, 0, 0)
    optimizer.param_groups[0]["lr"] = 1
    step_with(optimizer, 0, None)
    assert (optimizer.state[used]["v"].item(), unused.item()) == (0.5, 1)


def test_the_first_step_of_a_warm_up_counts():
    optimizer = optim.SMG([w := scalar()], 0, steps_per_epoch=2)
    step_with(optimizer, 2)
    step_with(optimizer, 4)
    assert optimizer.state[w]["m"].item() == 3


@pytest.mark.parametrize("ending", ["end_epoch", "scheduler"])
def test_the_mean_leaves_out_a_step_that_the_scaler_skipped(ending):
    w = torch.nn.Parameter(torch.zeros(()))
    optimizer = optim.SMG([w], 0.1, steps_per_epoch=4)
    end = {"end_epoch": optimizer.end_epoch, "scheduler": optim.scheduler(optimizer, "constant", 2).step}[ending]
    scaler = torch.amp.GradScaler("cpu")
    for gradients, mean in [([1, np.inf, 2, 6], 3), ([1, 2, 3, 2], 2)]:
        for gradient in gradients:
            optimizer.zero_grad()
            scaler.scale(gradient * w).backward()
            scaler.step(optimizer)
            scaler.update()
        end()
        assert optimizer.state[w]["m"].item() == pytest.approx(mean)


def test_the_mean_on_one_of_four_ranks():
    optimizer = optim.SMG([w := scalar()], 0.1, steps_per_epoch=64 / 4)
    for _ in torch.utils.data.DataLoader(range(64), 4, sampler=torch.utils.data.DistributedSampler(range(64), 4, 0)):
        step_with(optimizer, 1)
    optimizer.end_epoch()
    assert optimizer.state[w]["m"].item() == 1


def test_a_parameter_frozen_in_mid_epoch_rests_and_starts_a_fresh_mean():
    optimizer = optim.SMG([w := scalar()], 1, steps_per_epoch=2)
    step_with(optimizer, 8)
    w.requires_grad = False
    optimizer.step()  # its old gradient is still there
    assert w.item() == -4
    w.requires_grad = True
    step_with(optimizer, 1)
    step_with(optimizer, 1)
    assert optimizer.state[w]["m"].item() == 1


def test_a_plain_tensor_with_a_gradient_gets_its_momentum():
    optimizer = optim.SMG([w := torch.zeros(())], 1, steps_per_epoch=1)
    step_with(optimizer, 2)
    assert (w.item(), optimizer.state[w]["m"].item()) == (-1, 2)


@pytest.mark.parametrize("method", ["adam", "smg", "alt-sgda"])
def test_a_complex_parameter_is_two_real_ones(method):
    def run(make, as_real):
        x, y = (torch.nn.Parameter(make(torch.tensor([1 + 2j, -3j], dtype=torch.complex128))) for _ in range(2))
        groups = [{"params": [x]}, {"params": [y], "maximize": method == "alt-sgda"}]
        optimizer = optim.MethodOptimizer(groups, method, 0.1, steps_per_epoch=3, weight_decay=0.1)
        for _ in range(7):
            optimizer.zero_grad()
            optimizer.step(lambda: (as_real(x).flip(-1) * as_real(y)).sin().sum().backward())
            optimizer.load_state_dict(reloaded(optimizer.state_dict()))
        return as_real(x)

    assert torch.equal(run(torch.clone, torch.view_as_real), run(torch.view_as_real, torch.clone))


@pytest.mark.parametrize("number", [np.float64, np.float32, np.array, Fraction])
def test_any_kind_of_number_is_saved_as_a_plain_one(number):
    group = {"params": [w := scalar()], "beta": number(0.25), "maximize": np.False_, "layers": [np.int64(2)]}
    optimizer = optim.SMG([group], number(0.5), steps_per_epoch=number(4), weight_decay=number(0))
    torch.optim.lr_scheduler.LambdaLR(optimizer, np.cos)
    step_with(optimizer, 8)
    assert (w.item(), reloaded(optimizer.state_dict())["param_groups"][0]["lr"]) == (-3, 0.5)


class Anchored(Method):
    name, buffers = "anchored", ("anchor", "weight")

    def init(self, w):
        return State(w=w, anchor=w, weight=0 * w + 0.1)

    def step(self, s, grad, p):
        return s.replace(w=s.w - p.lr * (grad(s.w) + s.weight * (s.w - s.anchor)))


def test_buffers_start_at_the_methods_init():
    optimizer = optim.MethodOptimizer([w := scalar(5.0)], Anchored(), 0.25)
    step_with(optimizer, 4)
    step_with(optimizer, 0)
    assert w.item() == pytest.approx(4.025, abs=1e-14)


def test_an_init_that_moves_the_start_is_refused():
    class Shifted(Anchored):
        def init(self, w):
            return State(w=w + 1, anchor=w, weight=w)

    with pytest.raises(Unsupported, match="start changes the iterate"):
        optim.MethodOptimizer([scalar()], Shifted(), 0.25)
