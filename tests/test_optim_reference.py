"""The optimisers, with autograd's gradients, against the reference engine."""

import numpy as np
import pytest

from shufflecheck.engines.reference import trajectory
from shufflecheck.methods import Order, Plan, Schedule, get_method
from shufflecheck_problems import generators

torch = pytest.importorskip("torch")
optim = pytest.importorskip("shufflecheck.optim")

N, EPOCHS, ETA, BETA, RATIO = 23, 12, 2.0, 0.7, 3.0


def logistic(method, lr, steps):
    problem = generators.logistic(n=N, d=6).with_start(0.5)
    X, y = torch.tensor(problem.X.toarray()), torch.tensor(problem.y)
    params = [torch.nn.Parameter(torch.tensor(part)) for part in np.split(problem.start, [2])]

    def loss(w, batch):
        return torch.log1p(torch.exp(-y[batch] * (X[batch] @ w))).mean() + 0.005 * (w**2 / (1 + w**2)).sum()

    if method in ("smg", "ssmg"):
        return problem, params, loss, getattr(optim, method.upper())(params, lr, BETA, steps_per_epoch=steps)
    return problem, params, loss, optim.MethodOptimizer(params, method, lr, beta=BETA, steps_per_epoch=steps)


def game(method, lr, steps):
    problem = generators.quadratic_game(n=N, dx=3, dy=2, spread=0.2)
    H, c = torch.tensor(problem.hessians), torch.tensor(problem.offsets)
    x, y = params = [torch.nn.Parameter(torch.tensor(problem.start[block])) for block in problem.blocks]
    optimizer = optim.SGDA([x], [y], lr, RATIO, alternating=method == "alt-sgda", steps_per_epoch=steps)
    return problem, params, lambda z, batch: (H[batch] @ z @ z / 2 + c[batch] @ z).mean(), optimizer


def largest_error(method, batch, schedule):
    family = game if get_method(method).game else logistic
    problem, params, loss, optimizer = family(method, ETA * batch / N, N / batch)
    scheduler = optim.scheduler(optimizer, schedule, EPOCHS)
    orders = np.random.default_rng(0).permuted(np.tile(np.arange(N), (EPOCHS, 1)), axis=1)
    plan = Plan(get_method(method), Order("rr"), Schedule(schedule, ETA), EPOCHS, BETA, RATIO, batch)
    _, *expected = trajectory(problem, plan, orders)
    found = []
    for order in orders:
        for indices in torch.tensor(order).split(batch):
            optimizer.zero_grad()
            optimizer.step(lambda indices=indices: loss(torch.cat(params), indices).backward())
        scheduler.step()
        found.append(torch.cat(params).detach().numpy())
    assert np.abs(found[-1] - problem.start).max() > 0.1
    return np.abs(np.subtract(found, expected)).max()


@pytest.mark.parametrize("method", ["smg", "ssmg", "sgda", "alt-sgda", "sgd", "sgd-momentum", "adam"])
@pytest.mark.parametrize(("batch", "schedule"), [(1, "constant"), (5, "cosine"), (N, "diminishing")])
def test_it_matches_the_reference_engine(method, batch, schedule):
    assert largest_error(method, batch, schedule) < 1e-10
