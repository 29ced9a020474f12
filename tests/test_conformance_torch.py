import pytest

from shufflecheck.conformance import assert_implements, check_implementation
from shufflecheck.methods.registry import BUILT_IN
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
