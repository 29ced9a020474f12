"""`replay` loads the trusted code, a few lines that print its result, and nothing else."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from shufflecheck import falsify, prove

ROOT = Path(__file__).parents[1]
TRUSTED = ("shufflecheck.language", "shufflecheck.library", "shufflecheck.kernel", "shufflecheck_problems")
AROUND = {
    *("shufflecheck", "shufflecheck.errors", "shufflecheck.files", "shufflecheck.display"),
    *("shufflecheck.replaying", "shufflecheck.replayed"),
    *("shufflecheck.proofs", "shufflecheck.proofs.certificate", "shufflecheck.whole", "shufflecheck.whole.result"),
    *("shufflecheck_reports", "shufflecheck_reports.schema", "shufflecheck_reports.text"),
}
REPLAY = """
import json, sys
from shufflecheck import replay
str(replay(sys.argv[1]))
print(json.dumps({name: getattr(module, "__file__", None) for name, module in sys.modules.items()}))
"""
EVIDENCE = {
    "whole proof": lambda out: prove("smg-1", out=out).certificate,
    "proof": lambda out: prove("smg-1", n=2, epochs=3, out=out).certificate,
    "counterexample": lambda out: (
        falsify(ROOT / "tests/claims/false/rr-noise-over-n-squared.toml", rounds=30, out=out).path
    ),
}


def lines(paths):
    return sum(len(Path(path).read_text(encoding="utf-8").splitlines()) for path in paths)


@pytest.mark.parametrize("kind", EVIDENCE)
def test_replay_loads_at_most_a_quarter_of_the_source(kind, tmp_path):
    done = subprocess.run([sys.executable, "-c", REPLAY, EVIDENCE[kind](tmp_path)], capture_output=True, check=True)
    modules = json.loads(done.stdout)
    ours = {name: path for name, path in modules.items() if name.startswith("shufflecheck")}
    assert {name for name in ours if not name.startswith(TRUSTED)} <= AROUND
    assert not modules.keys() & {"clarabel", "cvxpy", "hypothesis", "numba", "scipy", "sympy"}
    assert lines(ours.values()) <= lines(ROOT.glob("*/shufflecheck*/**/*.py")) / 4
