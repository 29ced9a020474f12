"""The command line's JSON, exit statuses and errors."""

import json
import os
import re
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest

FALSE = str(Path(__file__).parent / "claims" / "false" / "nonconvex-one-percent.toml")
PLUGIN = """
import numpy as np
from shufflecheck import Method, register
from shufflecheck_problems import Quadratic

@register
class Half(Method):
    name = "half"
    def step(self, s, grad, p):
        return s.replace(w=s.w - p.lr / 2 * grad(s.w))

bowl = Quadratic([[1.0]], [[0.0]], [1.0])
"""


def test_list_certify_and_run(cli):
    status, listed = cli("list --json")
    assert status == 0 and {"smg-1", "sgda-2"} <= set(listed["claims"]) and "alt-sgda" in listed["methods"]
    _, certified = cli("certify game --json")
    assert (certified["n"], certified["d"]) == (8, 6)
    assert set(certified["constants"]) >= {"L", "V0", "Theta", "tau", "mu1", "mu2"}
    _, sampled = cli("run game --method sgda --order rr --epochs 7 --eta 1/6 --ratio 56 --seeds 3 --json")
    _, exact = cli("run game --method sgda --order rr --epochs 7 --eta 1/6 --ratio 56 --exact --json")
    assert len(sampled["potential"]) == 8 and sampled["grad_sq"] == pytest.approx(exact["grad_sq"], rel=0.05)
    assert exact["potential"][0] == pytest.approx(certified["constants"]["V0"], rel=1e-6)


def test_given_orders_and_steps(cli):
    _, given = cli("run huber:n=3 --method smg --order 0,1,2 --schedule 0.2,0.2 --json")
    assert given["loss"] == cli("run huber:n=3 --method smg --order ig --eta 0.2 --epochs 2 --json")[1]["loss"]


def test_exit_statuses(cli, tmp_path):
    status, held = cli("check smg-2 quadratic --json")
    assert (status, held["verdict"], held["evidence"]) == (0, "holds", "exact")
    assert held["ratio"] == pytest.approx(held["value"] / held["bound"])
    assert cli("check smg-2 quadratic --eta 9 --json")[0] == 4
    assert cli("check --json --out page", FALSE, "quadratic:n=1,d=1")[0] == 1
    assert (tmp_path / "page" / "index.html").exists()
    status, found = cli("falsify --json --report", FALSE)
    assert status == 1 and cli("replay --json", found["counterexample"])[0] == 1
    path = Path(found["counterexample"])
    path.write_text(path.read_text().replace("0.99*", ""))
    assert cli("replay", str(path))[0] == 3


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("check smg1 quadratic", "did you mean 'smg-1'"),
        ("check smg-1 quadratc", "did you mean 'quadratic'"),
        ("check smg-1 quadratic:nosie=1", "did you mean 'noise'"),
        ("check smg-1 quadratic --set sigmaa=1", "did you mean 'sigma'"),
        ("check smg-1 quadratic --beta 1", "less than 1"),
        ("check smg-1 quadratic --eta nan", "finite number"),
        ("check smg-1 quadratic --epochs 0", "from 1"),
        ("check smg-1 quadratic --epochs 99999999999999", "limit"),
        ("check missing.toml quadratic", "No such file"),
        ("run quadratic --method sgda --eta 1", "needs a game"),
        ("run quadratic --method sgd --eta 1 --order 0,0,1", "permutation"),
        ("run quadratic --method sgd --eta 1 --batch 9", "batch size"),
        ("run huber --method sgd --eta 1 --epochs 999999999", "limited"),
        ("certify quadratic:d=100000", "limited"),
        ("falsify smg-1 --seconds 0", "positive"),
        ("verify --data missing.bz2", "No such file"),
        ("report missing.json", "No such file"),
    ],
)
def test_bad_input_exits_2_with_the_cause(cli, line, message):
    status, text = cli(line)
    assert status == 2 and message in text


def test_a_users_method_and_problem(cli, tmp_path):
    (tmp_path / "mine.py").write_text(PLUGIN)
    (tmp_path / "half.toml").write_text(Path(FALSE).read_text().replace('"sgd"', '"half"'))
    assert "--plugin" in cli("check half.toml quadratic")[1]
    _, result = cli("check half.toml mine.py:bowl --plugin mine.py --epochs 2 --json")
    assert (result["verdict"], result["value"]) == ("refuted", 0.625)


def test_help_and_the_core_import_nothing_heavy():
    def loaded(code):
        script = f"import sys\n{code}\nprint(*sys.modules)"
        return set(
            subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
        )

    assert not loaded("import shufflecheck.cli") & {"numpy", "sympy", "pydantic"}
    assert not loaded("import shufflecheck as s; s.check('smg-2', 'quadratic')") & {
        "torch",
        "numba",
        "cvxpy",
        "matplotlib",
    }


def test_a_terminal_that_is_not_utf_8():
    done = subprocess.run(
        [sys.executable, "-m", "shufflecheck", "list"],
        env=os.environ | {"PYTHONIOENCODING": "ascii"},
        capture_output=True,
    )
    assert done.returncode == 0 and b"smg-1" in done.stdout


@pytest.mark.skipif(sys.platform != "linux", reason="needs RLIMIT_AS")
@pytest.mark.parametrize(
    "line",
    [
        "certify wide",
        "certify bomb.npz",
        "certify logistic:n=999999999999",
        "check power.toml quadratic",
        "check sums.toml quadratic --epochs 100000",
        "check smg-2 huber --epochs 999999999999",
        "run quadratic-indefinite:n=60 --method smg --eta 1 --exact",
        "run quadratic --method smg --eta 1 --seeds 9999999 --epochs 9999999",
        "prove smg-1 --n 100000 --epochs 100000",
    ],
)
def test_refusals_under_a_cap_on_memory_and_processor_time(tmp_path, line):
    (tmp_path / "wide").write_text("1 2000000000:1\n-1 1:1\n")
    with zipfile.ZipFile(tmp_path / "bomb.npz", "w") as archive:
        for name in ("X.npy", "y.npy"):
            with archive.open(name, "w") as member:
                np.lib.format.write_array_header_1_0(
                    member, {"descr": "<f8", "fortran_order": False, "shape": (10**11,)}
                )
    head = 'method = "sgd"\norder = "rr"\nschedule = "cosine"\nquantity = "mean-grad-sq"\nbound = '
    (tmp_path / "power.toml").write_text(head + '"9**9**9"')
    (tmp_path / "sums.toml").write_text(head + '"Sum(Sum(eta(s)*t, (s, 1, T)), (t, 1, T))"')
    capped = f"ulimit -v 4000000 -t 30; OPENBLAS_NUM_THREADS=1 exec {sys.executable} -m shufflecheck {line}"
    done = subprocess.run(["bash", "-c", capped], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 2 and re.search("^error: ", done.stderr, re.M), done.stderr


@pytest.mark.parametrize(
    ("command", "kind"), [("replay", "proof"), ("replay", "counterexample"), ("report", "results")]
)
def test_a_stored_file_of_another_format_or_version_is_refused(cli, tmp_path, command, kind):
    for data, message in (({"format": f"shufflecheck-{kind}", "version": 99}, "version is 99"), ([], "this is n")):
        (tmp_path / "stored.json").write_text(json.dumps(data))
        status, text = cli(f"{command} stored.json")
        assert status == 2 and message in text
