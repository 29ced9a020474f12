"""Cells are kept and resumed, crashes are reported, and a cluster gives the same results."""

import os
import signal
import subprocess
import sys
import threading
import time
import warnings
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest
from flint import ctx

from shufflecheck import InputError, Runner, falsify, verify
from shufflecheck.execution import Cell, Crash, workers
from shufflecheck.execution.store import cell_path
from shufflecheck_problems.precision import ignoring_warnings, working_precision
from shufflecheck_reports.schema import Text

SUITE = 'claims = "smg-2"\nproblems = ["quadratic", "quadratic-at-optimum"]\n[grid]\nepochs = [5, 10, 20]'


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

    # A job that a shell puts in the background ignores SIGINT, and so would its children.
    first = start(preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL))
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
        processes = [
            subprocess.Popen([*command, "--host", "127.0.0.1", "--no-dashboard", "--name", name]) for name in "ab"
        ]

        def kill_in_mid_task():
            wait_until(lambda: any(w.name == "a" and w.processing for w in list(scheduler.workers.values())))
            processes[0].kill()

        try:
            wait_until(lambda: len(scheduler.workers) == 2)
            threading.Thread(target=kill_in_mid_task).start()
            runner = Runner(scheduler=address, cache=False)
            there = verify(suite, out=tmp_path / "there", runner=runner), falsify("sgda-1", rounds=4, runner=runner)
            assert processes[0].poll() == -signal.SIGKILL
        finally:
            for worker in processes:
                worker.kill()
    assert there[0].results == verify(suite, out=tmp_path / "here", runner=Runner(1, cache=False)).results
    assert there[1].as_json() == falsify("sgda-1", rounds=4, runner=Runner(1)).as_json()


@pytest.mark.parametrize("damage", [lambda text: b"", lambda text: text.replace(b"0.5", b"0.7")], ids=["empty", "edit"])
def test_a_damaged_cell_is_made_again(damage):
    half = cell("half", partial(Text, text="0.5"))
    Runner(1).run([half])
    cell_path(half.key).write_bytes(damage(cell_path(half.key).read_bytes()))
    assert Runner(1).run([half])[0].text == "0.5"


@pytest.mark.parametrize("cache", [True, False])
def test_a_cache_that_cannot_be_written_is_done_without(tmp_path, monkeypatch, cache):
    (tmp_path / "cache").touch()
    (tmp_path / "suite.toml").write_text('claims = "smg-2"\nproblems = "quadratic"')
    monkeypatch.setenv("SHUFFLECHECK_CACHE", str(tmp_path / "cache"))
    assert verify(tmp_path / "suite.toml", out=tmp_path / "site", runner=Runner(1, cache=cache)).status == 0


def precision_over_time(bits):
    seen = set()
    with working_precision(bits), ignoring_warnings():
        for _ in range(20):
            time.sleep(0.001)
            seen.add(ctx.prec)
    return seen


def test_each_thread_has_the_precision_that_it_asked_for():
    filters = list(warnings.filters)
    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(precision_over_time, (100, 200, 300))) == [{100}, {200}, {300}]
    assert ctx.prec == 53 and warnings.filters == filters


@pytest.fixture
def threaded_cluster():
    from distributed import LocalCluster

    options = {"host": "127.0.0.1", "dashboard_address": None, "processes": False, "protocol": "tcp"}
    with LocalCluster(n_workers=1, threads_per_worker=3, **options) as cluster:
        yield cluster


def test_a_worker_with_threads_gives_the_local_results(threaded_cluster):
    def proved(epochs):
        from shufflecheck import prove

        return Text(text=repr(prove("smg-1-diminishing", n=2, epochs=epochs).as_json()))

    def unguarded(bits):
        # As a library might, without working_precision.
        with ctx.workprec(bits):
            time.sleep(0.05)
            return Text(text=str(ctx.prec))

    cells = [cell(f"T = {epochs}", partial(proved, epochs)) for epochs in (2, 3, 4)]
    cells += [cell(f"{bits} bits", partial(unguarded, bits)) for bits in (100, 200, 300)]
    there = Runner(scheduler=threaded_cluster.scheduler_address, cache=False).run(cells)
    assert there == Runner(1, cache=False).run(cells) and not any(isinstance(result, Crash) for result in there)


def test_a_worker_of_another_version_is_refused_however_late_it_joins(threaded_cluster, monkeypatch):
    with workers.executor(None, threaded_cluster.scheduler_address) as (pool, _):
        assert pool.submit(abs, -1).result() == 1
        versions = iter(["the client's", "the worker's"])
        monkeypatch.setattr(workers, "code_version", lambda: next(versions))
        with pytest.raises(InputError, match="another version"):
            pool.submit(abs, -1).result()


def test_a_cluster_without_workers_is_given_up(monkeypatch):
    from distributed import LocalCluster

    monkeypatch.setattr(workers, "WAIT_FOR_WORKERS", 0.1)
    with LocalCluster(n_workers=0, host="127.0.0.1", dashboard_address=None) as cluster:
        runner = Runner(scheduler=cluster.scheduler_address)
        with pytest.raises(InputError, match="no worker joined"):
            runner.run([cell("any", partial(Text, text=""))])


def test_workers_end_when_their_parent_is_killed():
    script = """
import os, signal
from shufflecheck.execution.workers import executor
with executor(2, None) as (pool, _):
    pool.submit(abs, 1).result()
    os.kill(os.getpid(), signal.SIGKILL)
"""
    # The workers inherit the pipe, so reading it to its end waits for them.
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, timeout=60).returncode != 0
