"""Training loops as users write them, independent of `shufflecheck.methods`. Each is correct
until it is given the name of a bug."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from shufflecheck.methods import Gradient
from shufflecheck_problems.rational import Array


def _swap_shuffle(n: int, rng: np.random.Generator, bug: str) -> Array:
    order = list(range(n))
    for i, u in enumerate(rng.random(n).tolist()):
        choices = {"naive shuffle": n, "cyclic shuffle": i}[bug]  # a uniform shuffle has i + 1
        j = int(u * choices)
        order[i], order[j] = order[j], order[i]
    return np.array(order)


def batches(n: int, epochs: int, batch: int, rng: np.random.Generator, bug: str) -> Iterator[list[Array]]:
    """Random reshuffling: each epoch's batches."""
    order = np.arange(n)
    for epoch in range(epochs):
        if bug == "never redrawn":
            if epoch == 0:
                order = rng.permutation(n)
        elif bug == "shuffled too late":
            if epoch > 0:
                order = rng.permutation(n)
        elif bug == "with replacement":
            order = rng.integers(n, size=n)
        elif bug == "rotated" and epoch > 0:
            order = np.roll(order, 1)
        elif bug in ("naive shuffle", "cyclic shuffle"):
            order = _swap_shuffle(n, rng, bug)
        else:
            order = rng.permutation(n)
        stop = {"last component skipped": n - 1, "last batch dropped": n - n % batch}.get(bug, n)
        if bug == "fixed batches":
            whole = stop // batch * batch
            order = np.append(rng.permutation(np.arange(whole).reshape(-1, batch)), np.arange(whole, n))
        yield [order[first : first + batch] for first in range(0, stop, batch)]


def smg(grad: Gradient, w: Array, n: int, etas: Array, beta: float, batch: int, rng: Any, bug: str = "") -> Array:
    m, v = 0 * w, 0 * w
    previous = None
    if bug == "weights swapped":
        beta = 1 - beta
    for epoch, indices in enumerate(batches(n, len(etas), batch, rng, bug)):
        eta = etas[epoch]
        if bug == "schedule late":
            eta = etas[max(epoch - 1, 0)]
        for i in indices:
            g = fresh = grad(w, i)
            if bug == "stale gradient" and previous is not None:
                g = previous
            previous = fresh
            share = len(i) / n
            if bug == "short batch at full weight":
                share = batch / n
            direction = beta * m + (1 - beta) * g
            lr = eta * share
            if bug == "step without 1/n":
                lr = eta
            w = w - lr * direction
            if bug == "momentum inside the epoch":
                m = direction
            if bug == "mean without 1/n":
                v += g
            elif bug == "mean of directions":
                v += share * direction
            else:
                v += share * g
        m = v.copy()
        if bug == "buffers aliased":
            m = v
        if bug != "mean never reset":
            v[:] = 0
    return w


def ssmg(grad: Gradient, w: Array, n: int, etas: Array, beta: float, rng: Any, bug: str = "") -> Array:
    m = 0 * w
    order = rng.permutation(n)
    for epoch, eta in enumerate(etas):
        if bug == "redrawn":
            order = rng.permutation(n)
        if bug == "momentum reset":
            m = 0 * w
        for place, i in enumerate(order):
            g = grad(w, i)
            if bug == "momentum starts at g" and epoch == place == 0:
                m = g
            elif bug == "undamped":
                m = beta * m + g
            else:
                m = beta * m + (1 - beta) * g
            w = w - eta / n * m
    return w


def adam(grad: Gradient, w: Array, n: int, etas: Array, rng: Any, bug: str = "") -> Array:
    m, v, k = 0 * w, 0 * w, 0
    for eta in etas:
        if bug == "count restarts":
            k = 0
        for i in rng.permutation(n):
            g = grad(w, i)
            k += 1
            m = m + 0.1 * (g - m)
            v = v + 0.001 * (g**2 - v)
            m_hat = m / (1 - 0.9**k)
            v_hat = v / (1 - 0.999**k)
            if bug == "no bias correction":
                m_hat, v_hat = m, v
            root = np.sqrt(v_hat) + 1e-8
            if bug == "epsilon under the root":
                root = np.sqrt(v_hat + 1e-8)
            w = w - eta / n * m_hat / root
    return w


def sgda(grad: Gradient, x: Array, y: Array, n: int, etas: Array, r: float, rng: Any, bug: str = "") -> Any:
    for eta in etas:
        slow, fast = eta / (r * n), eta / n
        if bug == "timescales swapped":
            slow, fast = fast, slow
        for i in rng.permutation(n):
            gx, gy = grad(x, y, i)
            x = x - slow * gx
            if bug == "alternates":
                _, gy = grad(x, y, i)
            if bug == "ascent flipped":
                gy = -gy
            y = y + fast * gy
    return x, y


def alt_sgda(grad: Gradient, x: Array, y: Array, n: int, etas: Array, r: float, rng: Any, bug: str = "") -> Any:
    for eta in etas:
        for i in rng.permutation(n):
            gx, _ = grad(x, y, i)
            new_x = x - eta / (r * n) * gx
            if bug == "old x":
                _, gy = grad(x, y, i)
            elif bug == "two components":
                _, gy = grad(new_x, y, (i + 1) % n)
            else:
                _, gy = grad(new_x, y, i)
            x = new_x
            y = y + eta / n * gy
    return x, y
