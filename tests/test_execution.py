"""Cells are kept and resumed, crashes are reported, and a cluster gives the same results."""

import os
import signal
import subprocess
import sys
import threading
import time
from functools import partial

import pytest

from shufflecheck import Runner, falsify, verify
from shufflecheck.execution import Cell, Crash
from shufflecheck_reports.schema import Text

SUITE = 'claims = ["smg-1", "smg-2"]\nproblems = ["quadratic", "huber", "piecewise"]\n[grid]\nepochs = [5, 10, 20]'


def cell(label, work):
    return Cell(label, work, Text, f"{label} {time.time_ns()}")


def wait_until(condition, seconds=90):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


@pytest.fixture
def suite(tmp_path):
    (tmp_path / "suite.toml").write_text(SUITE)
    return tmp_path / "suite.toml"


def test_a_finished_cell_is_kept_and_a_crashed_one_is_not():
    calls = []

    def work(divisor):
        calls.append(divisor)
        return Text(text=str(1 / divisor))

    cells = [cell("good", partial(work, 2)), cell("bad", partial(work, 0))]
    for _ in range(2):
        good, bad = Runner(1).run(cells)
    assert calls == [2, 0, 0] and good.text == "0.5" and "ZeroDivisionError" in bad.message


def test_a_cell_that_kills_its_process_takes_no_other_along():
    cells = [cell("dies", partial(os._exit, 1)), *(cell(str(k), partial(Text, text=str(k))) for k in range(3))]
    dead, *alive = Runner(2).run(cells)
    assert isinstance(dead, Crash) and [result.text for result in alive] == ["0", "1", "2"]


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_a_stopped_run_resumes_and_two_runs_can_share_a_folder(suite, tmp_path, stop):
    command = [
        sys.executable,
        "-m",
        "shufflecheck",
        "verify",
        str(suite),
        "--out",
        str(tmp_path / "site"),
        "--jobs",
        "2",
    ]
    start = partial(subprocess.Popen, command, env=os.environ | {"SHUFFLECHECK_CACHE": str(tmp_path / "cache")})

    def kept():
        return {path: path.stat().st_mtime_ns for path in tmp_path.glob("cache/cells/*/*.json")}

    first = start()
    wait_until(kept)
    first.send_signal(stop)
    assert first.wait(30) != 0 and not (tmp_path / "site" / "index.html").exists()
    before = kept()
    assert [process.wait(120) for process in [start(), start()]] == [0, 0]
    assert before.items() < kept().items()
    alone = verify(suite, out=tmp_path / "alone", runner=Runner(1))
    for name in ("results.json", "index.html"):
        assert (tmp_path / "site" / name).read_bytes() == alone.report.with_name(name).read_bytes()


def test_a_cluster_gives_the_same_results_when_a_worker_is_killed(suite, tmp_path):
    from distributed import LocalCluster

    with LocalCluster(n_workers=0, host="127.0.0.1", dashboard_address=None) as cluster:
        address, scheduler = cluster.scheduler_address, cluster.scheduler
        command = [sys.executable, "-m", "distributed.cli.dask_worker", address, "--nthreads", "1", "--no-nanny"]
        workers = [
            subprocess.Popen([*command, "--host", "127.0.0.1", "--no-dashboard", "--name", name]) for name in "ab"
        ]

        def kill_in_mid_task():
            wait_until(lambda: any(w.name == "a" and w.processing for w in list(scheduler.workers.values())))
            workers[0].kill()

        try:
            wait_until(lambda: len(scheduler.workers) == 2)
            threading.Thread(target=kill_in_mid_task).start()
            runner = Runner(scheduler=address, cache=False)
            there = verify(suite, out=tmp_path / "there", runner=runner), falsify("sgda-1", rounds=4, runner=runner)
            assert workers[0].poll() == -signal.SIGKILL
        finally:
            for worker in workers:
                worker.kill()
    assert there[0].results == verify(suite, out=tmp_path / "here", runner=Runner(1, cache=False)).results
    assert there[1].as_json() == falsify("sgda-1", rounds=4, runner=Runner(1)).as_json()
