"""The same runs in JAX, NumPy and scikit-learn, in float64. Each draws its permutations inside its timing,
and JAX and NumPy record the squared gradient after every epoch, as `run` does."""

import jax
import jax.numpy as jnp
import numpy as np

jax.config.update("jax_enable_x64", True)
BETA, RATIO, PENALTY = 0.5, 10.0, 0.01


def oracles(problem, xp):
    """The data, a component's gradient and the mean gradient, on the array library `xp`."""
    if hasattr(problem, "X"):

        def penalty(w):
            return PENALTY * w / (1 + w * w) ** 2

        return (
            (xp.asarray(problem.X.toarray()), xp.asarray(problem.y)),
            lambda data, i, w: -data[1][i] / (1 + xp.exp(data[1][i] * (data[0][i] @ w))) * data[0][i] + penalty(w),
            lambda data, w: (-data[1] / (1 + xp.exp(data[1] * (data[0] @ w)))) @ data[0] / problem.n + penalty(w),
        )
    H, c = problem.hessians, problem.offsets
    return (
        tuple(map(xp.asarray, (H, c, H.mean(axis=0), c.mean(axis=0)))),
        lambda data, i, z: data[0][i] @ z + data[1][i],
        lambda data, z: data[2] @ z + data[3],
    )


def updates(method, problem, eta, xp):
    """The step and the epoch's end, on the state (w, m, v, k)."""
    n, lr = problem.n, eta / problem.n
    signed = xp.asarray(np.where(np.arange(problem.d) < (problem.split or 0), -lr / RATIO, lr))

    def adam(w, m, v, k, g):
        m, v = 0.9 * m + 0.1 * g, 0.999 * v + 0.001 * g * g
        return w - lr / (1 - 0.9**k) * m / (xp.sqrt(v / (1 - 0.999**k)) + 1e-8), m, v, k + 1

    step = {
        "smg": lambda w, m, v, k, g: (w - lr * (BETA * m + (1 - BETA) * g), m, v + g / n, k),
        "sgda": lambda w, m, v, k, g: (w + signed * g, m, v, k),
        "adam": adam,
    }[method]
    return step, (lambda w, m, v, k: (w, v, 0 * v, k)) if method == "smg" else (lambda *state: state)


def with_jax(problem, method, eta, epochs, seeds, *, vmap):
    (data, gradient, mean_gradient), (step, end) = oracles(problem, jnp), updates(method, problem, eta, jnp)

    def one_seed(data, orders):
        def epoch(state, order):
            state, _ = jax.lax.scan(lambda s, i: (step(*s, gradient(data, i, s[0])), None), state, order)
            return end(*state), jnp.sum(mean_gradient(data, state[0]) ** 2)

        w = jnp.asarray(problem.start)
        return jax.lax.scan(epoch, (w, 0 * w, 0 * w, 1.0), orders)[1]

    compiled = jax.jit(jax.vmap(one_seed, (None, 0)) if vmap else one_seed)

    def go():
        orders = np.tile(np.arange(problem.n, dtype=np.int32), (seeds, epochs, 1))
        np.random.default_rng(0).permuted(orders, axis=-1, out=orders)
        curves = compiled(data, orders) if vmap else [compiled(data, order) for order in orders]
        return np.asarray(curves).mean(axis=0)

    return go


def _saga_in_jax(problem, lr):
    """With no penalty, its table has one number for each row. The next entry is read after the write, in the carry:
    XLA copies the whole table in every step if one step both reads and writes it."""
    n, penalty = problem.n, float(problem.penalty)

    def slope(score, label):
        return -label / (1 + jnp.exp(label * score))

    def entry(X, y, w):
        """Of one row, or of all."""
        slopes = slope(X @ w, y)
        return slopes[..., None] * X + penalty * w / (1 + w * w) ** 2 if penalty else slopes

    def start(data, w):
        table = entry(*data, w)
        return w, table, table.mean(axis=0) if penalty else table @ data[0] / n

    def epoch(data, state, order):
        def step(carried, pair):
            (w, table, mean, old), (i, following) = carried, pair
            new = entry(data[0][i], data[1][i], w)
            change = new - old if penalty else (new - old) * data[0][i]
            table = table.at[i].set(new)
            return (w - lr * (change + mean), table, mean + change / n, table[following]), None

        return jax.lax.scan(step, (*state, state[1][order[0]]), (order, jnp.roll(order, -1)))[0][:3]

    return start, epoch


def _svrg_in_jax(problem, lr):
    """What belongs to the anchor is computed once an epoch."""
    penalty = float(problem.penalty)

    def shared(w):
        return penalty * w / (1 + w * w) ** 2 if penalty else 0.0

    def epoch(data, state, order):
        (X, y), (anchor,) = data, state
        slopes = -y / (1 + jnp.exp(y * (X @ anchor)))
        mean = slopes @ X / problem.n

        def step(w, i):
            slope = -y[i] / (1 + jnp.exp(y[i] * (X[i] @ w)))
            return w - lr * ((slope - slopes[i]) * X[i] + shared(w) + mean), None

        return (jax.lax.scan(step, anchor, order)[0],)

    return (lambda data, w: (w,)), epoch


def variance_reduced_in_jax(problem, method, eta, epochs, seeds, *, vmap):
    """SAGA or SVRG on logistic regression, with replacement."""
    start, epoch = {"saga": _saga_in_jax, "svrg": _svrg_in_jax}[method](problem, eta / problem.n)
    data, penalty = (jnp.asarray(problem.X.toarray()), jnp.asarray(problem.y)), float(problem.penalty)

    def one_seed(data, orders):
        def measured(state, order):
            state = epoch(data, state, order)
            (X, y), w = data, state[0]
            gradient = (-y / (1 + jnp.exp(y * (X @ w)))) @ X / problem.n + penalty * w / (1 + w * w) ** 2
            return state, jnp.sum(gradient**2)

        return jax.lax.scan(measured, start(data, jnp.asarray(problem.start)), orders)[1]

    compiled = jax.jit(jax.vmap(one_seed, (None, 0)) if vmap else one_seed)

    def go():
        orders = np.random.default_rng(0).integers(problem.n, size=(seeds, epochs, problem.n), dtype=np.int32)
        curves = compiled(data, orders) if vmap else [compiled(data, order) for order in orders]
        return np.asarray(curves).mean(axis=0)

    return go


def with_numpy(problem, method, eta, epochs):
    """One seed."""
    (data, gradient, mean_gradient), (step, end) = oracles(problem, np), updates(method, problem, eta, np)

    def go():
        random, state, curve = (
            np.random.default_rng(0),
            (problem.start, 0 * problem.start, 0 * problem.start, 1.0),
            [],
        )
        for _ in range(epochs):
            for i in random.permutation(problem.n):
                state = step(*state, gradient(data, i, state[0]))
            state = end(*state)
            curve.append(np.sum(mean_gradient(data, state[0]) ** 2))
        return np.array(curve)

    return go


def with_scikit_learn(problem, eta, epochs, seeds):
    """Plain SGD on least squares, which is the work that both can do."""
    from scipy.sparse import csr_matrix
    from sklearn.linear_model import SGDRegressor

    X = csr_matrix(problem.X)
    X.indices, X.indptr = X.indices.astype(np.int32), X.indptr.astype(np.int32)
    options = {"penalty": None, "fit_intercept": False, "learning_rate": "constant", "tol": None, "max_iter": epochs}
    return lambda: [
        SGDRegressor(eta0=eta / problem.n, random_state=s, **options).fit(X, problem.y) for s in range(seeds)
    ]
