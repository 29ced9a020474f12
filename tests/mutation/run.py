"""Mutation testing of the kernel: `nox -s mutants`, or `python tests/mutation/run.py [PART OF A PATH ...]`.

The kernel's tests run once, to learn which reach each line. Then, for each mutant, a forked process takes on its code
and runs the tests that reach the changed line, quickest first, until one fails. The run fails unless 95% of the mutants
are caught, and each of the others has a reason in harmless.toml."""

import argparse
import gc
import os
import random
import resource
import signal
import sys
import time
import tomllib
from collections import defaultdict
from pathlib import Path
from types import CodeType, FunctionType

import coverage
import pytest
from _pytest.runner import runtestprotocol
from mutants import mutants_of

ROOT = Path(__file__).parents[2]
KERNEL = ROOT / "verify" / "shufflecheck" / "kernel"
HARMLESS = tomllib.loads(Path(__file__).with_name("harmless.toml").read_text(encoding="utf-8"))
TARGET = 0.95


def codes_in(code):
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from codes_in(constant)


def passes(item, following):
    return not any(report.failed for report in runtestprotocol(item, log=False, nextitem=following))


class Mutation:
    """A pytest plug-in that takes over the loop over the tests."""

    def __init__(self, paths, jobs, sample):
        self.paths, self.jobs, self.sample = paths, jobs, sample
        self.seconds = {}
        self.reaching = {}
        self.functions = defaultdict(list)
        self.outcomes = []

    def pytest_runtestloop(self, session):
        self.learn(session.items)
        for function in gc.get_objects():
            if type(function) is FunctionType and function.__code__.co_filename.startswith(str(KERNEL)):
                self.functions[function.__code__.co_filename].append(function)
        gc.freeze()
        running = {}
        mutants = [mutant for path in self.paths for mutant in mutants_of(path)]
        print(f"The files have {len(mutants)} mutants", flush=True)
        for mutant in random.Random(0).sample(mutants, self.sample) if self.sample else mutants:
            while len(running) >= self.jobs:
                self.finish(running)
            running[os.fork() or self.judge(mutant, session.items)] = mutant
        while running:
            self.finish(running)
        return True

    def learn(self, items):
        measure = coverage.Coverage(data_file=None, include=list(map(str, self.paths)))
        measure.start()
        for number, item in enumerate(items):
            measure.switch_context(str(number))
            began = time.process_time()
            if not passes(item, items[number + 1] if number + 1 < len(items) else None):
                pytest.exit(f"{item.nodeid} fails without any mutant", 2)
            self.seconds[number] = time.process_time() - began
        measure.stop()
        self.reaching = {path: measure.get_data().contexts_by_lineno(str(path)) for path in self.paths}

    def judge(self, mutant, items):
        """In the forked process. It exits with 0 if the mutant survives."""
        status = 1
        try:
            lines = range(mutant.node.lineno, getattr(mutant.node, "test", mutant.node).end_lineno + 1)
            tests = {int(number) for line in lines for number in self.reaching[mutant.path].get(line, ()) if number}
            chosen = sorted(tests, key=self.seconds.get)
            original = compile(mutant.path.read_text(encoding="utf-8"), str(mutant.path), "exec")
            swaps = dict(zip(codes_in(original), codes_in(mutant.code()), strict=False))
            for function in self.functions[str(mutant.path)]:
                swapped = swaps.get(function.__code__, function.__code__)
                if swapped.co_freevars == function.__code__.co_freevars:
                    function.__code__ = swapped
            resource.setrlimit(resource.RLIMIT_DATA, (2**33, 2**33))
            for place, number in enumerate(chosen):
                # A mutant that never ends is caught.
                signal.setitimer(signal.ITIMER_PROF, 5 + 5 * self.seconds[number])
                if not passes(items[number], items[chosen[place + 1]] if place + 1 < len(chosen) else None):
                    break
            else:
                status = 0
        finally:
            os._exit(status)

    def finish(self, running):
        process, status = os.wait()
        if mutant := running.pop(process, None):
            self.outcomes.append((mutant, status != 0))
            if status == 0 and mutant.name not in HARMLESS:
                print(f"survived at line {mutant.node.lineno}: {mutant.name}", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help="only the kernel's files whose path has one of these")
    parser.add_argument("--tests", nargs="+", default=[str(ROOT / "tests" / "kernel")])
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    parser.add_argument("--sample", type=int, help="only so many mutants, drawn at random, for an estimate")
    options = parser.parse_args()
    paths = [path for path in sorted(KERNEL.rglob("*.py")) if any(part in str(path) for part in options.parts or [""])]
    mutation = Mutation(paths, options.jobs, options.sample)
    quiet = ["-q", "-s", "--tb=no", "--assert=plain", "-p", "no:cacheprovider", "-p", "no:xdist"]
    if pytest.main([*quiet, *options.tests], plugins=[mutation]):
        return 2
    survivors = [mutant.name for mutant, caught in mutation.outcomes if not caught]
    unexplained = [name for name in survivors if name not in HARMLESS]
    score = 1 - len(survivors) / len(mutation.outcomes)
    print(f"{len(mutation.outcomes)} mutants, {score:.1%} caught; {len(unexplained)} survivors have no reason")
    return int(score < TARGET or bool(unexplained))


if __name__ == "__main__":
    sys.exit(main())
