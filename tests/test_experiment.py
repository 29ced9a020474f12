"""A tiny version of each experiment."""

import json
import math
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

from shufflecheck.catalog import load_problem
from shufflecheck.execution import Runner
from shufflecheck.experiments import experiment
from shufflecheck.experiments.study import Setting, draw_seeds
from shufflecheck.reporting import load_results
from shufflecheck.running import run
from shufflecheck_problems.errors import InputError

TINY = {"epochs": 3, "seeds": 2, "trials": 2, "runner": Runner(jobs=1, cache=False)}


def sections(result):
    return {s.title: s.blocks for s in load_results(result.report.with_name("results.json")).sections}


def save_images(path, shape):
    """Each class is a pattern of its own under noise, so that there is something to learn."""
    rng = np.random.default_rng(0)
    y = np.arange(90) % 10
    x = (rng.integers(200, size=(10, *shape))[y] + rng.integers(50, size=(90, *shape))).astype(np.uint8)
    np.savez(path, x_train=x[:80], y_train=y[:80], x_test=x[80:], y_test=y[80:])
    return path


def save_game(path, C=1.0):
    """One shared Hessian, so that τ is finite. M = 1/2 though A = −1/2."""
    noise = np.array([[1.0], [-1.0]] * 4)
    np.savez(path, A=[[-0.5]], B=[[1.0]], C=[[C]], u=noise, v=noise[::-1], x0=[1.0], y0=[0.0])
    return path


def test_the_game(tmp_path):
    size = TINY | {"epochs": 150, "seeds": 4, "trials": 4, "samples": 8}
    result = experiment("quadratic-game", out=tmp_path, **size)
    first = result.findings[0]
    assert (first.result, "reshuffled" in first.claim, first.ratio < 0.1) == ("reproduced", True, True)
    assert "do not apply" in str(result) and "'variance' fails" in str(result) and "not convex" in str(result)
    plot = sections(result)["By order"][0]
    assert len(plot.series) == 6 and plot.series[0].x[-1] == 8 * 150
    assert {len(outcome.tried) for outcome in result.account.outcomes} == {20}


def test_a_game_that_meets_the_assumptions(tmp_path):
    result = experiment("quadratic-game", data=save_game(tmp_path / "game.npz"), out=tmp_path, **TINY)
    assert "assumptions hold" in result.account.theory and "outside" in result.account.theory
    assert "eigenvalue of A is -0.5" in result.account.theory


def test_logistic_regression(tmp_path):
    result = experiment("logistic", out=tmp_path, seed=7, **TINY)
    smg, problem = result.account.outcomes[0], load_problem("breast-cancer", start=0.5)
    [seed, _] = draw_seeds(7, 2, tuning=False)
    again = run(problem, method="smg", epochs=3, eta=smg.setting.lr * problem.n, seeds=1, seed=seed)
    assert smg.measures["loss"][0] == pytest.approx(again.loss, rel=1e-12)
    assert len(result.findings) == 10 and len(result.account.outcomes) == 4 + 4 + 5 + 4

    L = (problem.X.toarray() ** 2).sum(axis=1).max() / 4 + 0.01
    limits = [1 / (L * math.sqrt(K) * problem.n) for K in (9 * 3.5 / 0.5, 6 * 3.5 / 0.5)]
    smallest = sections(result)["The steps against the theorems"][0].rows[0]
    assert smallest[3:] == pytest.approx([0.05 / limit for limit in limits], rel=1e-5)
    assert "<table" in result._repr_html_()


@pytest.mark.parametrize(("name", "shape"), [("fashion-mnist", (28, 28)), ("cifar10", (32, 32, 3))])
def test_the_networks(tmp_path, name, shape):
    pytest.importorskip("torch")
    result = experiment(name, data=save_images(tmp_path / "images.npz", shape), out=tmp_path, samples=70, **TINY)
    page = result.report.read_text()
    assert "subset of 70" in page and "no theorem applies" in page and len(result.findings) == 4
    losses = [outcome.measures["loss"] for outcome in result.account.outcomes]
    assert len(losses) == 4 + 5 and all(np.all(runs[:, -1] < runs[:, 0]) for runs in losses)
    # A seed gives every method the same start, and two seeds give different ones.
    assert len({tuple(runs[:, 0]) for runs in losses}) == 1 and losses[0][0, 0] != losses[0][1, 0]


def test_the_networks_have_their_published_sizes():
    networks = pytest.importorskip("shufflecheck.experiments.networks")
    sizes = {name: sum(p.numel() for p in make().parameters()) for name, make in networks.NETWORKS.items()}
    assert sizes == {"LeNet-300-100": 266_610, "LeNet-5": 62_006}


def test_a_network_run_is_repeatable_and_survives_divergence(tmp_path):
    networks = pytest.importorskip("shufflecheck.experiments.networks")
    path = save_images(tmp_path / "images.npz", (28, 28))
    digest = networks.read_images("fashion-mnist", path).digest
    trainer = networks.NetworkTrainer("fashion-mnist", path, 80, digest, "cpu")
    setting = Setting("smg", 10, lr=0.1, batch=32)
    reported, tuning = (trainer(setting, 0, tuning).measures for tuning in (False, True))
    assert reported["loss"][-1] == tuning["loss"][-1] < 0.5 and reported["accuracy"] == [1]
    assert trainer(setting._replace(lr=1e12), 0, False).measures["loss"][-1] is None
    with pytest.raises(InputError, match="changed"):
        replace(trainer, digest="other")(setting, 0, False)
    with pytest.raises(InputError, match="device 'abacus'"):
        experiment("fashion-mnist", data=path, out=tmp_path, device="abacus")


def test_the_command_on_two_processes_gives_the_same_numbers(tmp_path):
    options = ["--epochs", "3", "--seeds", "2", "--trials", "2", "--samples", "50", "--jobs", "2", "--no-cache"]
    command = [sys.executable, "-c", "from shufflecheck.cli import main; main()", "experiment", "logistic"]
    printed = json.loads(subprocess.check_output([*command, *options, "--full", "--json"], cwd=tmp_path))
    assert (tmp_path / printed["report"]).is_file() and "a subset, 50 of the 569" in printed["data"]
    here = experiment("logistic", full=True, samples=50, out=tmp_path / "here", **TINY)
    assert printed["runs"] == here.as_json()["runs"]


def test_bad_input(tmp_path):
    game = save_game(tmp_path / "game.npz")
    (tmp_path / "wide").write_text("1 1:1 9000000:1\n-1 2:1\n" * 100)
    for name, options, message in [
        ("logistik", {}, "did you mean 'logistic'"),
        ("logistic", {"seeds": 1}, "seeds must be from 2"),
        ("logistic", {"epochs": 10**9}, "epochs must be from"),
        ("logistic", {"seed": -1}, "seed must not"),
        ("logistic", {"device": "cuda"}, "only the networks"),
        ("logistic", {"data": game}, "needs LIBSVM"),
        ("logistic", {"data": tmp_path / "wide"}, "too many for the default size"),
        ("logistic", {"data": tmp_path / "missing"}, "No such file"),
        ("logistic", {"out": game / "report"}, "in the way"),
        ("quadratic-game", {"data": tmp_path / "wide"}, "needs an .npz"),
        ("quadratic-game", {"data": game, "samples": 4}, "another game"),
        ("quadratic-game", {"data": save_game(tmp_path / "unbounded.npz", C=-1.0)}, "V is not defined"),
    ]:
        with pytest.raises(InputError, match=message):
            experiment(name, **{"out": tmp_path / "out"} | options)
    assert not (tmp_path / "out").exists()
