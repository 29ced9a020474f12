import copy

import pytest

from shufflecheck.conformance import assert_implements, check_implementation
from shufflecheck.library.methods import BUILT_IN
from shufflecheck_problems.errors import InputError

torch = pytest.importorskip("torch")
optim = pytest.importorskip("shufflecheck.optim")


def weights():
    return [torch.nn.Parameter(torch.ones(3))]


class HandWrittenSMG(torch.optim.Optimizer):
    def __init__(self, params, lr, beta, n, clone=True):
        super().__init__(params, {"lr": lr, "beta": beta})
        self.n, self.clone = n, clone

    @torch.no_grad()
    def step(self):
        [group] = self.param_groups
        for p in group["params"]:
            state = self.state[p]
            p -= group["lr"] * (group["beta"] * state.get("m", 0) + (1 - group["beta"]) * p.grad)
            state["sum"] = state["sum"] + p.grad if "sum" in state else p.grad.clone() if self.clone else p.grad

    def end_epoch(self):
        for state in self.state.values():
            state["m"] = state.pop("sum") / self.n


@pytest.mark.parametrize(
    ("implementation", "method"),
    [
        (torch.optim.SGD, "sgd"),
        (torch.optim.SGD, "sgd-momentum"),
        (torch.optim.SGD, "sgda"),
        (torch.optim.Adam, "adam"),
        (lambda params: torch.optim.SGD(params, lr=0.3), "sgd"),
        (lambda params: torch.optim.SGD(params, lr=0.3), "sgda"),
        (lambda x_params, y_params: optim.SGDA(x_params, y_params, lr=0.3), "sgda"),
        (torch.optim.SGD(weights(), lr=0.1, momentum=0.9), "sgd-momentum"),
        (torch.optim.Adam(weights()), "adam"),
        (HandWrittenSMG, "smg"),
        (HandWrittenSMG(weights(), 0.1, 0.3, 77), "smg"),
        (optim.SMG, "smg"),
        (optim.SMG(weights(), 0.1, steps_per_epoch=9), "smg"),
        (optim.SSMG, "ssmg"),
        (optim.SGDA, "sgda"),
        (optim.SGDA(weights(), weights(), 0.1, 5), "sgda"),
        (optim.SGDA(weights(), weights(), 0.1, 5, alternating=True), "alt-sgda"),
    ],
)
def test_correct_optimisers_pass(implementation, method):
    assert assert_implements(implementation, method).steps > 400


@pytest.mark.parametrize("method", BUILT_IN)
def test_every_method_runs_as_an_optimiser(method):
    def make(params, lr, beta, ratio, steps_per_epoch):
        return optim.MethodOptimizer(params, method, lr, beta=beta, ratio=ratio, steps_per_epoch=steps_per_epoch)

    assert check_implementation(make, method)


@pytest.mark.parametrize(
    ("implementation", "method", "step", "resembles"),
    [
        (torch.optim.SGD, "smg", 1, "sgd-momentum"),
        (optim.SSMG, "smg", 2, "ssmg"),
        (optim.SGDA, "alt-sgda", 1, "sgda"),
        (torch.optim.AdamW, "adam", 1, None),
        (torch.optim.SGD(weights(), lr=0.1, momentum=0.9), "sgd", 2, "sgd-momentum"),
        (torch.optim.SGD(weights(), lr=0.1, momentum=0.9, nesterov=True), "sgd-momentum", 1, None),
        (lambda params, lr, beta: torch.optim.SGD(params, lr, beta, dampening=beta), "ssmg", 1, None),
        (HandWrittenSMG(weights(), 0.1, 0.3, 77, clone=False), "smg", 6, None),
    ],
)
def test_other_optimisers_fail_at_the_right_step(implementation, method, step, resembles):
    result = check_implementation(implementation, method)
    assert (result.difference.step, result.resembles) == (step, resembles)


@pytest.mark.parametrize("name", ["Adagrad", "RMSprop", "LBFGS", "ASGD", "Rprop", "NAdam", "Adafactor"])
def test_any_torch_optimiser_gets_an_answer(name):
    assert check_implementation(getattr(torch.optim, name), "smg").difference.step == 1


def test_an_instance_is_left_alone():
    [parameter] = params = weights()
    optimizer = torch.optim.SGD(params, lr=0.1, momentum=0.9)
    assert_implements(optimizer, "sgd-momentum")
    assert (parameter.tolist(), optimizer.state, optimizer.param_groups[0]["lr"]) == ([1, 1, 1], {}, 0.1)


def test_bad_input():
    mixed = torch.optim.SGD([{"params": weights()}, {"params": weights(), "momentum": 0.9}], lr=0.1)
    with pytest.raises(InputError, match="groups differ"):
        check_implementation(mixed, "sgd")
    with pytest.raises(InputError, match="must return"):
        check_implementation(lambda params: None, "sgd")


class KeywordAdam(torch.optim.Adam):
    def __init__(self, params, lr=1e-3, **options):
        super().__init__(params, lr, **options)


class ForwardingSGD(torch.optim.SGD):
    def __init__(self, *arguments, **options):
        super().__init__(*arguments, **options)


class Clipped(torch.optim.Optimizer):
    """Its subclasses keep the limit in other places."""

    def __init__(self, params, lr, limit=float("inf")):
        super().__init__(params, {"lr": lr})
        self.keep(limit)

    def keep(self, limit):
        self._limit = limit

    def read(self, group):
        return group.get("clip", self._limit)

    @torch.no_grad()
    def step(self):
        for group in self.param_groups:
            for p in group["params"]:
                p -= group["lr"] * p.grad.clamp(-self.read(group), self.read(group))


class ClippedInClosure(Clipped):
    def keep(self, limit):
        self.read = lambda group: limit


class ClippedInState(Clipped):
    def keep(self, limit):
        self.state[self.param_groups[0]["params"][0]]["bound"] = limit

    def read(self, group):
        return self.state[group["params"][0]]["bound"]


class RenamedMomentum(torch.optim.SGD):
    def __init__(self, params, learning_rate, beta=0.9):
        super().__init__(params, learning_rate, momentum=beta)


def game_groups(**y_options):
    return [{"params": weights(), "lr": 0.02}, {"params": weights(), "lr": 0.1, **y_options}]


def trained(optimizer):
    scheduler = torch.optim.lr_scheduler.StepLR(optimizer, 1)
    for group in optimizer.param_groups:
        group["params"][0].grad = torch.ones(3)
    optimizer.step()
    scheduler.step()
    return optimizer


@pytest.mark.parametrize(
    ("optimizer", "method"),
    [
        (KeywordAdam(weights()), "adam"),
        (ForwardingSGD(weights(), 0.1, 0.9), "sgd-momentum"),
        (RenamedMomentum(weights(), 0.1, 0.3), "sgd-momentum"),
        (Clipped(weights(), 0.1), "sgd"),
        (ClippedInClosure(weights(), 0.1), "sgd"),
        (torch.optim.SGD(game_groups(maximize=True)), "sgda"),
        (
            optim.MethodOptimizer([{"params": weights()}, {"params": weights(), "maximize": True}], "sgda", 1, ratio=3),
            "sgda",
        ),
        (copy.deepcopy(optim.SSMG(weights(), 0.1)), "ssmg"),
        (trained(torch.optim.Adam(weights())), "adam"),
        (trained(optim.SMG(weights(), 0.1, 0.8, steps_per_epoch=9)), "smg"),
    ],
)
def test_a_right_instance_passes(optimizer, method):
    assert assert_implements(optimizer, method)


@pytest.mark.parametrize(
    ("optimizer", "method", "options"),
    [
        (KeywordAdam(weights(), betas=(0.5, 0.9)), "adam", {}),
        (KeywordAdam(weights(), amsgrad=True), "adam", {"tolerance": 1e-4}),
        (ForwardingSGD(weights(), 0.1, weight_decay=0.1), "sgd", {}),
        (Clipped(weights(), 0.1, 0.01), "sgd", {}),
        (Clipped([{"params": weights(), "clip": 1}], 0.1), "sgd", {}),
        (torch.optim.SGD([{"params": weights(), "maximize": True}]), "sgd", {}),
        (torch.optim.SGD(weights(), 0.1, 0.5), "sgd-momentum", {"beta": 0.9}),
        (torch.optim.SGD(game_groups(maximize=True)), "sgda", {"ratio": 2}),
    ],
)
def test_an_instance_is_tested_with_its_own_options(optimizer, method, options):
    assert not check_implementation(optimizer, method, **options)


def test_an_instance_that_cannot_be_rebuilt_is_refused():
    hooked = torch.optim.SGD(weights())
    hooked.register_step_pre_hook(lambda *arguments: None)
    patched = torch.optim.SGD(weights())
    patched.step = lambda: None
    for optimizer, method, cause in [
        (ClippedInClosure(weights(), 0.1, 0.01), "sgd", "`read`"),
        (ClippedInState(weights(), 0.1, 0.01), "sgd", "`state`"),
        (hooked, "sgd", "hooks"),
        (patched, "sgd", "`step`"),
        (torch.optim.SGD(game_groups()), "sgda", "maximize"),
    ]:
        with pytest.raises(InputError, match=cause):
            check_implementation(optimizer, method)
