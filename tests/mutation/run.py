"""Mutation testing of the kernel: `nox -s mutants`, or `python tests/mutation/run.py [PART OF A PATH ...]`.

The kernel's tests run once, to learn which reach each line. Then, for each mutant, a forked process takes on its code
and runs the tests that reach the changed line, until one fails. A mutant that has a reason in the folder `harmless` is
not run, and counts as not caught. The run fails unless 95% of the mutants are caught, and every other has a reason.

The test that caught each mutant is kept in a record, and is tried first in the next run."""

import argparse
import gc
import json
import math
import mmap
import os
import random
import resource
import signal
import sys
import time
import tomllib
from collections import Counter, defaultdict
from pathlib import Path
from types import FunctionType

import coverage
import pytest
from _pytest.runner import runtestprotocol
from mutants import mutants_of

ROOT = Path(__file__).parents[2]
KERNEL = ROOT / "verify" / "shufflecheck" / "kernel"
RECORD = ROOT / ".pytest_cache" / "mutants.json"
TARGET = 0.95


def reasons():
    """Why each mutant that no test catches cannot make a verdict wrong."""
    files = sorted(Path(__file__).with_name("harmless").glob("*.toml"))
    return {name: why for file in files for name, why in tomllib.loads(file.read_text(encoding="utf-8")).items()}


def passes(item, following):
    return not any(report.failed for report in runtestprotocol(item, log=False, nextitem=following))


class Mutation:
    """A pytest plug-in that takes over the loop over the tests."""

    def __init__(self, mutants, record, options):
        self.mutants, self.record, self.options = mutants, record, options
        self.tests = {}
        self.seconds = {}
        self.reaching = {}
        self.functions = defaultdict(list)
        self.catches = defaultdict(Counter)
        self.running = {}

    def pytest_runtestloop(self, session):
        self.learn(session.items)
        for function in gc.get_objects():
            if type(function) is FunctionType and function.__code__.co_filename.startswith(str(KERNEL)):
                self.functions[function.__code__.co_filename, function.__code__.co_firstlineno].append(function)
        gc.freeze()
        if not self.options.parts:
            self.require_repeatable()
        for mutant in self.mutants:
            while len(self.running) >= self.options.jobs:
                self.finish()
            self.start(mutant)
        while self.running:
            self.finish()
        return True

    def learn(self, items):
        paths = {mutant.path for mutant in self.mutants}
        measure = coverage.Coverage(data_file=None, include=list(map(str, paths)))
        measure.start()
        for item, following in zip(items, [*items[1:], None], strict=True):
            measure.switch_context(item.nodeid)
            began = time.process_time()
            if not passes(item, following):
                pytest.exit(f"{item.nodeid} fails without any mutant", 2)
            self.tests[item.nodeid] = item
            self.seconds[item.nodeid] = time.process_time() - began
        measure.stop()
        self.reaching = {path: measure.get_data().contexts_by_lineno(str(path)) for path in paths}

    def chosen(self, mutant):
        """The tests that reach it: the one that caught it last, then those that catch its neighbours quickly."""
        reaching = {test for line in mutant.lines for test in self.reaching[mutant.path].get(line, ()) if test}
        catches = self.catches[mutant.function]

        def rank(test):
            return test != self.record.get(mutant.name), self.seconds[test] / (1 + 20 * catches[test])

        chosen, spent = [], 0
        for test in sorted(reaching, key=rank):
            if spent < self.options.seconds:
                chosen.append(test)
            spent += self.seconds[test]
        return chosen

    def require_repeatable(self):
        """A test that fails when it runs again in a forked process would catch every mutant that it reaches."""
        tests = list(self.tests)
        process, passed = self.forked(None, tests)
        os.waitpid(process, 0)
        if passed[0] < len(tests):
            pytest.exit(f"{tests[passed[0]]} fails without any mutant, when it is run again", 2)

    def start(self, mutant):
        tests = self.chosen(mutant)
        process, passed = self.forked(mutant.code(), tests)
        self.running[process] = mutant, tests, passed

    def forked(self, code, tests):
        """The process counts the tests that passed, in memory that it shares with this one."""
        passed = memoryview(mmap.mmap(-1, 8)).cast("q")
        process = os.fork()
        if process == 0:
            try:
                self.judge(code, tests, passed)
            finally:
                os._exit(0)
        return process, passed

    def judge(self, code, tests, passed):
        for function in self.functions[code.co_filename, code.co_firstlineno] if code else ():
            if (function.__code__.co_name, function.__code__.co_freevars) == (code.co_name, code.co_freevars):
                function.__code__ = code
        resource.setrlimit(resource.RLIMIT_DATA, (2**33, 2**33))
        for test, following in zip(tests, [*tests[1:], None], strict=False):
            # A mutant that never ends is caught.
            signal.setitimer(signal.ITIMER_PROF, 2 + 5 * self.seconds[test])
            if not passes(self.tests[test], self.tests.get(following)):
                return
            passed[0] += 1

    def finish(self):
        process, _ = os.wait()
        if process not in self.running:
            return
        mutant, tests, passed = self.running.pop(process)
        if passed[0] < len(tests):
            self.record[mutant.name] = tests[passed[0]]
            self.catches[mutant.function][tests[passed[0]]] += 1
        else:
            self.record[mutant.name] = None
            print(f"line {mutant.node.lineno}, after {len(tests)} tests: {mutant.name}", flush=True)


def parsed_options():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help="only the kernel's files whose path has one of these")
    parser.add_argument("--tests", nargs="+", default=[str(ROOT / "tests" / "kernel")])
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    parser.add_argument("--sample", type=int, help="only so many mutants, drawn at random, for an estimate")
    parser.add_argument("--seconds", type=float, default=math.inf, help="start no test on a mutant after this time")
    parser.add_argument("--again", action="store_true", help="skip the mutants that the record has as caught")
    return parser.parse_args()


def main():
    options = parsed_options()
    harmless = reasons()
    mutants = [mutant for path in sorted(KERNEL.rglob("*.py")) for mutant in mutants_of(path)]
    stale = harmless.keys() - {mutant.name for mutant in mutants}
    if options.parts:
        mutants = [mutant for mutant in mutants if any(part in str(mutant.path) for part in options.parts)]
    if options.sample:
        mutants = random.Random(0).sample(mutants, options.sample)

    record = json.loads(RECORD.read_text(encoding="utf-8")) if RECORD.exists() else {}
    judged = [mutant for mutant in mutants if mutant.name not in harmless]
    to_run = [mutant for mutant in judged if not (options.again and record.get(mutant.name))]
    quiet = ["-q", "-s", "--tb=no", "--assert=plain", "-p", "no:cacheprovider", "-p", "no:xdist"]
    failed = to_run and pytest.main([*quiet, *options.tests], plugins=[Mutation(to_run, record, options)])
    RECORD.parent.mkdir(exist_ok=True)
    RECORD.write_text(json.dumps(record, indent=0), encoding="utf-8")
    if failed:
        return 2

    caught = sum(bool(record[mutant.name]) for mutant in judged)
    for name in sorted(stale):
        print(f"This has a reason, but is not a mutant: {name}")
    print(f"Of {len(mutants)} mutants, {caught} are caught ({caught / len(mutants):.1%}),")
    print(f"{len(mutants) - len(judged)} are harmless, and {len(judged) - caught} have no reason.")
    return int(caught < TARGET * len(mutants) or caught < len(judged) or bool(stale))


if __name__ == "__main__":
    sys.exit(main())
