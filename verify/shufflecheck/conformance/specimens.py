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
        j = int(u * (n if bug == "naive shuffle" else i))
        order[i], order[j] = order[j], order[i]
    return np.array(order)


def batches(n: int, epochs: int, batch: int, rng: np.random.Generator, bug: str) -> Iterator[list[Array]]:
    """Random reshuffling: each epoch's batches."""
    order = np.arange(n)
    for epoch in range(epochs):
        if bug == "never redrawn":
            order = rng.permutation(n) if epoch == 0 else order
        elif bug == "shuffled too late":
            order = rng.permutation(n) if epoch > 0 else order
        elif bug == "with replacement":
            order = rng.integers(n, size=n)
        elif bug == "rotated":
            order = rng.permutation(n) if epoch == 0 else np.roll(order, 1)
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
    m, v, previous = 0 * w, 0 * w, None
    old, new = (1 - beta, beta) if bug == "weights swapped" else (beta, 1 - beta)
    for epoch, indices in enumerate(batches(n, len(etas), batch, rng, bug)):
        eta = etas[max(epoch - 1, 0) if bug == "schedule late" else epoch]
        for i in indices:
            g = grad(w, i)
            if bug == "stale gradient":
                g, previous = g if previous is None else previous, g
            share = (batch if bug == "short batch at full weight" else len(i)) / n
            direction = old * m + new * g
            w = w - eta * (1 if bug == "step without 1/n" else share) * direction
            m = direction if bug == "momentum inside the epoch" else m
            v += (1 if bug == "mean without 1/n" else share) * (direction if bug == "mean of directions" else g)
        m = v if bug == "buffers aliased" else v.copy()
        if bug != "mean never reset":
            v[:] = 0
    return w


def ssmg(grad: Gradient, w: Array, n: int, etas: Array, beta: float, rng: Any, bug: str = "") -> Array:
    m, order = None, rng.permutation(n)
    for eta in etas:
        order = rng.permutation(n) if bug == "redrawn" else order
        m = None if bug == "momentum reset" else m
        for i in order:
            g = grad(w, i)
            if m is None:
                m = g if bug == "momentum starts at g" else 0 * w
            m = beta * m + (1 if bug == "undamped" else 1 - beta) * g
            w = w - eta / n * m
    return w


def adam(grad: Gradient, w: Array, n: int, etas: Array, rng: Any, bug: str = "") -> Array:
    m, v, k = 0 * w, 0 * w, 0
    for eta in etas:
        k = 0 if bug == "count restarts" else k
        for i in rng.permutation(n):
            g, k = grad(w, i), k + 1
            m, v = m + 0.1 * (g - m), v + 0.001 * (g**2 - v)
            m_hat, v_hat = (m, v) if bug == "no bias correction" else (m / (1 - 0.9**k), v / (1 - 0.999**k))
            root = np.sqrt(v_hat + 1e-8) if bug == "epsilon under the root" else np.sqrt(v_hat) + 1e-8
            w = w - eta / n * m_hat / root
    return w


def sgda(grad: Gradient, x: Array, y: Array, n: int, etas: Array, r: float, rng: Any, bug: str = "") -> Any:
    for eta in etas:
        slow, fast = (eta / n, eta / (r * n)) if bug == "timescales swapped" else (eta / (r * n), eta / n)
        for i in rng.permutation(n):
            gx, gy = grad(x, y, i)
            x = x - slow * gx
            gy = grad(x, y, i)[1] if bug == "alternates" else gy
            y = y - fast * gy if bug == "ascent flipped" else y + fast * gy
    return x, y


def alt_sgda(grad: Gradient, x: Array, y: Array, n: int, etas: Array, r: float, rng: Any, bug: str = "") -> Any:
    for eta in etas:
        for i in rng.permutation(n):
            new_x = x - eta / (r * n) * grad(x, y, i)[0]
            j = (i + 1) % n if bug == "two components" else i
            x, y = new_x, y + eta / n * grad(x if bug == "old x" else new_x, y, j)[1]
    return x, y
