"""`run` beside its peers. Usage: python benchmarks/engine_speed.py [FOLDER with w8a.bz2 and ijcnn1.bz2] [PART ...]

The parts are peers, tables, claims and quantities. On a busy machine, set BENCH_CLOCK=cpu to measure CPU time."""

import math
import os
import sys
import tempfile
import time
from fractions import Fraction
from functools import partial
from pathlib import Path

import peers

from shufflecheck import load_problem, make_claim, run
from shufflecheck.engines.sides import sides
from shufflecheck.problems import Logistic
from shufflecheck.resolver import Policy, resolve

clock = time.process_time if os.environ.get("BENCH_CLOCK") == "cpu" else time.perf_counter
W8A, IJCNN1 = ("w8a.bz2", "n=49749,d=300,density=0.039"), ("ijcnn1.bz2", "n=49990,d=22,density=0.59")
METHODS = {
    "saga": {
        "start": {"p[j]": "w"},
        "step": ["g = grad(w) - grad(p[i]) + Mean(grad_f(j, p[j]), (j, 1, n))", "p[i] = w", "w = w - lr*g"],
    },
    "svrg": {
        "start": {"anchor": "w"},
        "step": ["w = w - lr*(grad(w) - grad(anchor) + grad_F(anchor))"],
        "end_epoch": ["anchor = w"],
    },
    "own smg": {
        "start": {"old": "0", "new": "0"},
        "step": ["g = grad(w)", "w = w - lr*(c*old + (1 - c)*g)", "new = new + g/n"],
        "end_epoch": ["old = new", "new = 0"],
    },
}


def claim_of(method, quantity="last-grad-sq", **keys):
    return make_claim({"method": method, "order": "rr", "quantity": quantity, "bound": "1", **keys})


def timed(work):
    """The first call's seconds, which include compiling, the best of three more, and the result."""
    seconds = []
    for _ in range(4):
        began = clock()
        result = work()
        seconds.append(clock() - began)
    return seconds[0], min(seconds[1:]), result


def relative(base, *works):
    """Each work's best time over the base's. They take turns, so that a slow spell of the machine hits all alike."""
    best = [math.inf] * (1 + len(works))
    for _ in range(6):
        for place, work in enumerate((base, *works)):
            began = clock()
            work()
            best[place] = min(best[place], clock() - began)
    return " ".join(f"{seconds / best[0]:5.2f}" for seconds in best[1:])


def data(name, stand_in, **options):
    path = Path(sys.argv[1] if len(sys.argv) > 1 else ".") / name
    if path.exists():
        return load_problem(path, **options)
    print(f"{path} is missing: using generated data of its shape")
    return load_problem(("least-squares:" if options else "logistic:") + stand_in)


def beside_peers():
    print("ns a step: ours, JAX vmap, JAX by seed, NumPy | faster JAX / ours (target) | compile s: ours, JAX")
    for problem, method, step, epochs, seeds, target in [
        (data(*W8A), "smg", 0.01, 5, 8, 6),
        (data(*IJCNN1), "smg", 0.01, 10, 8, 4),
        (data(*W8A), "adam", 0.001, 3, 8, 4),
        (data(*IJCNN1), "adam", 0.001, 10, 8, 4),
        (load_problem("quadratic-indefinite:n=8,d=4"), "smg", 0.02, 100, 4096, 3),
        (load_problem("game-differing:n=100,dx=25,dy=25"), "sgda", 0.001, 500, 32, 2),
    ]:
        eta, steps = step * problem.n, epochs * problem.n
        ours = timed(partial(run, problem, method=method, eta=eta, epochs=epochs, seeds=seeds, ratio=peers.RATIO))
        jaxes = [timed(peers.with_jax(problem, method, eta, epochs, seeds, vmap=vmap)) for vmap in (True, False)]
        plain = timed(peers.with_numpy(problem, method, eta, few := max(1, min(epochs, 20_000 // problem.n))))
        fastest = min(jaxes, key=lambda result: result[1])
        each = [f"{result[1] / (steps * seeds) * 1e9:7.1f}" for result in (ours, *jaxes)]
        agreement = (
            "" if problem.game else f" | last squared gradient {ours[2].grad_sq[-1]:.2g}, JAX {fastest[2][-1]:.2g}"
        )
        print(
            f"{problem.name[:16]:16} {method:4}",
            *each,
            f"{plain[1] / (few * problem.n) * 1e9:7.0f} | {fastest[1] / ours[1]:4.1f} ({target}) |",
            f"{ours[0] - ours[1]:.1f}, {fastest[0] - fastest[1]:.1f}{agreement}",
            flush=True,
        )
    for problem in (data(*W8A, loss="squared"), data(*IJCNN1, loss="squared")):
        ours = timed(partial(run, problem, method="sgd", eta=0.001 * problem.n, epochs=20, seeds=8))[1]
        theirs = timed(peers.with_scikit_learn(problem, 0.001 * problem.n, 20, 8))[1]
        ours, theirs = (seconds / (160 * problem.n) * 1e9 for seconds in (ours, theirs))
        print(f"{problem.name[:16]:16} sgd on least squares: ours {ours:.1f}, scikit-learn {theirs:.1f}")


def with_tables():
    print(
        "w8a, ns a step: ours, JAX vmap, JAX by seed | faster JAX / ours (target 3) | last squared gradient: ours, JAX"
    )
    w8a, epochs, seeds = data(*W8A), 5, 4
    for penalty in (0.01, 0):
        problem = Logistic(w8a.X, w8a.y, penalty=penalty)
        for method in ("saga", "svrg"):
            options = {"eta": 0.01 * problem.n, "epochs": epochs, "seeds": seeds}
            ours = timed(partial(run, problem, method=claim_of(METHODS[method]), order="iid", **options))
            jaxes = [timed(peers.variance_reduced_in_jax(problem, method, **options, vmap=v)) for v in (True, False)]
            fastest = min(jaxes, key=lambda result: result[1])
            print(
                f"{method}, penalty {penalty:4}",
                *(f"{result[1] / (epochs * problem.n * seeds) * 1e9:7.1f}" for result in (ours, *jaxes)),
                f"| {fastest[1] / ours[1]:4.1f} | {ours[2].grad_sq[-1]:.2g}, {fastest[2][-1]:.2g}",
                flush=True,
            )


def small_and_large():
    """Problems, with their epochs and seeds."""
    return [(data(*W8A), 5, 8), (data(*IJCNN1), 10, 8), (load_problem("quadratic-indefinite:n=8,d=4"), 100, 4096)]


def in_a_claim():
    print("SMG written in a claim, with a parameter of its own / the built-in SMG (target 1)")
    claim = claim_of(METHODS["own smg"], parameters=["c"])
    for problem, epochs, seeds in small_and_large():
        options = {"eta": 0.01 * problem.n, "epochs": epochs, "seeds": seeds}
        own = partial(run, problem, method=claim, set={"c": 0.5}, **options)
        print(f"{problem.name[:16]:16}", relative(partial(run, problem, method="smg", **options), own), flush=True)


def with_quantities():
    quantities = {
        "the mean iterate": ("F(Mean(w(t), (t, 1, T)))", "epochs"),
        "the best gradient": ("Min(norm(grad_F(w(t)))**2, (t, 0, T))", "epochs"),
        "a potential": ("Mean(F(w(t)) + norm(m(t))**2, (t, 1, T))", "epochs"),
        "the mean of every step": ("F(Mean(w(t), (t, 0, T - 1)))", "steps"),
    }
    print("a user's quantity / `run`, both with SMG (target 1.3):", ", ".join(quantities))
    for problem, epochs, seeds in small_and_large():
        eta, works = Fraction(problem.n, 100), []
        plain = partial(run, problem, method="smg", eta=eta, epochs=epochs, seeds=seeds)
        for quantity, counted in quantities.values():
            given = {"n": problem.n, "T": epochs * (problem.n if counted == "steps" else 1), "eta": eta}
            setting = resolve(claim_of("smg", quantity, clock=counted), Policy(given=given)).setting
            works.append(partial(sides, problem, setting, range(seeds), long=True))
        print(f"{problem.name[:16]:16}", relative(plain, *works), flush=True)


def main():
    parts = {"peers": beside_peers, "tables": with_tables, "claims": in_a_claim, "quantities": with_quantities}
    for name in sys.argv[2:] or parts:
        parts[name]()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as empty:
        os.environ["SHUFFLECHECK_CACHE"] = empty
        main()
