"""Each command through the command line and through Python, at the usual size and at ten times it."""

import os
import shlex
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import shufflecheck as sc

FALSE = str(Path(__file__).parents[1] / "tests" / "claims" / "false" / "rr-noise-over-n-squared.toml")
SMG = {"method": "smg", "eta": 0.1}


def command(line):
    """Seconds, and the peak memory in MB."""
    began = time.perf_counter()
    process = subprocess.Popen([sys.executable, "-m", "shufflecheck", *shlex.split(line)], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    assert os.waitstatus_to_exitcode(status) in (0, 1), line
    return time.perf_counter() - began, usage.ru_maxrss / 1000


def timed(call):
    call()
    began = time.perf_counter()
    call()
    return f"{time.perf_counter() - began:.2f}"


def write_rows(path, n, d=300, per_row=12):
    random = np.random.default_rng(0)
    with Path(path).open("w") as file:
        for _ in range(n // 1000):
            columns = np.arange(per_row) * (d // per_row) + random.integers(1, d // per_row + 1, (1000, per_row))
            file.writelines(f"{1 if r[0] % 2 else -1} {':1 '.join(map(str, r))}:1\n" for r in columns.tolist())


def cases():
    """Each command, with its Python call."""
    yield "--help", None
    yield "list", None
    for claim, problem in [
        ("smg-2", "quadratic"),
        ("smg-2", "breast-cancer"),
        ("smg-2", "logistic:n=5690,d=30"),
        ("smg-1", "logistic"),
        ("smg-1", "logistic:n=640,d=80"),
        ("smg-1", "quadratic-indefinite"),
        ("smg-1", "quadratic-indefinite:n=80,d=40"),
    ]:
        yield f"check {claim} {problem}", lambda claim=claim, problem=problem: sc.check(claim, problem)
    for problem in ("game", "game-differing:n=100,dx=30,dy=30"):
        yield f"certify {problem}", lambda problem=problem: sc.certify(problem)
    for name, n in (("rows-1e5", 10**5), ("rows-1e6", 10**6)):
        write_rows(name, n)
    for problem, options in [
        ("quadratic:n=100000", {"exact": True}),
        ("quadratic", {"epochs": 10**9, "exact": True}),
        ("quadratic-indefinite:n=16", {"exact": True}),
        ("quadratic", {"seeds": 4096}),
        ("quadratic", {"seeds": 409_600}),
        ("rows-1e5", {"epochs": 5, "seeds": 8}),
        ("rows-1e6", {"epochs": 5, "seeds": 8}),
    ]:
        words = " ".join(f"--{name} {value}".removesuffix(" True") for name, value in (SMG | options).items())
        yield f"run {problem} {words}", lambda problem=problem, options=options: sc.run(problem, **SMG, **options)
    yield f"falsify {FALSE}", lambda: sc.falsify(FALSE)
    next(Path("shufflecheck-out").glob("*.json")).rename("found.json")
    yield "replay found.json", lambda: sc.replay("found.json")
    for claim in ("smg-2", "sgda-2", "saga"):
        yield f"prove {claim}", lambda claim=claim: sc.prove(claim)
    yield "show smg-2", lambda: sc.show("smg-2")
    yield "budget smg-2 quadratic", lambda: sc.budget("smg-2", "quadratic")
    for line in ("rates --no-cache", "verify --no-cache", "verify", "report shufflecheck-out/results.json"):
        yield line, None


def main():
    # Commands first: a child's peak memory starts from its parent's.
    rows = [(line, command(line)[0], *command(line), call) for line, call in cases()]
    print("| command | first, s | again, s | Python, s | MB |\n| --- | --- | --- | --- | --- |")
    for line, first, again, memory, call in rows:
        shown, inside = line.replace(FALSE, "FALSE.toml"), timed(call) if call else ""
        print(f"| `{shown}` | {first:.2f} | {again:.2f} | {inside} | {memory:.0f} |")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        os.environ["SHUFFLECHECK_CACHE"] = folder
        os.chdir(folder)
        main()
