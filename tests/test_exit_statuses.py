"""Status 1 means refuted and nothing else, 0 means that something was checked, and stdout holds only the result."""

import json
import os
import shutil
import subprocess
import sys
import threading

import pytest

from shufflecheck import progress

NEVER_APPLIES = """
method = "sgd"
order = "any"
assume = ["smooth", "bounded-below", "variance"]
require = ["eta <= 1/L", "eta >= 2/L"]
quantity = "mean-grad-sq"
bound = "0"
"""
METHOD = """
import os, sys
from shufflecheck import Method, register

@register
class Mine(Method):
    name = "mine"
    def step(self, s, grad, p):
        {}
        return s.replace(w=s.w - p.lr * grad(s.w))
"""
RUN = "run huber --method smg --eta 0.1 --epochs 5 --json"


def command(line, *, stdout=subprocess.PIPE, stderr=subprocess.PIPE, **variables):
    arguments = [sys.executable, "-m", "shufflecheck", *line.split()]
    return subprocess.run(arguments, stdout=stdout, stderr=stderr, text=True, env=os.environ | variables)


@pytest.fixture
def closed_pipe():
    reader, writer = os.pipe()
    os.close(reader)
    yield writer
    os.close(writer)


def test_a_search_that_found_no_instance_exits_4(cli, tmp_path):
    (tmp_path / "never.toml").write_text(NEVER_APPLIES)
    status, result = cli("falsify never.toml --rounds 1 --jobs 1 --json")
    assert (status, result["verdict"]) == (4, "inapplicable")


def test_a_suite_with_a_claim_that_was_never_checked_exits_4(cli, tmp_path):
    (tmp_path / "never.toml").write_text(NEVER_APPLIES)
    (tmp_path / "suite.toml").write_text('claims = ["smg-2", "never.toml"]\nproblems = "quadratic"')
    status, result = cli("verify suite.toml --jobs 1 --json")
    assert (status, result["unchecked"]) == (4, ["never"])


@pytest.mark.parametrize("ending", ["sys.exit('no data')", "sys.exit()", "sys.exit(1)"])
@pytest.mark.parametrize("plugin", ["import sys\n{}", METHOD], ids=["as it loads", "in a step"])
def test_a_plugin_that_exits_is_bad_input(cli, tmp_path, plugin, ending):
    (tmp_path / "mine.py").write_text(plugin.format(ending))
    status, text = cli("run huber --method mine --eta 0.1 --plugin mine.py")
    assert status == 2 and "sys.exit" in text


@pytest.mark.parametrize("error", ["EOFError", "BrokenPipeError(32, '')", "GeneratorExit"])
def test_no_crash_looks_like_a_refutation(cli, monkeypatch, error):
    def crash():
        raise eval(error)

    monkeypatch.setattr("shufflecheck.listing.listing", crash)
    assert cli("list")[0] == 3


def test_what_a_plugin_prints_goes_to_stderr(tmp_path):
    (tmp_path / "loud.py").write_text("import os\nprint('from Python')\nos.write(1, b'from C')")
    done = command(f"list --json --plugin {tmp_path / 'loud.py'}")
    assert "smg-1" in json.loads(done.stdout)["claims"]
    assert "from Python" in done.stderr and "from C" in done.stderr


def test_a_closed_pipe_changes_no_status(closed_pipe):
    assert command("list", stdout=closed_pipe).returncode == 0
    assert command("--help", stdout=closed_pipe).returncode != 1
    assert command("report missing.json", stderr=closed_pipe).returncode == 2
    assert command("no-such-command", stderr=closed_pipe).returncode != 1


def test_a_damaged_cache_is_rebuilt_and_an_unusable_one_is_done_without(tmp_path):
    cache = tmp_path / "cache"
    line = RUN + " --engine reference"
    expected = command(line, SHUFFLECHECK_CACHE=str(cache)).stdout
    [entry] = cache.rglob("*.nbc")
    whole = entry.read_bytes()
    middle = len(whole) // 2
    entry.write_bytes(whole[:middle] + bytes(200) + whole[middle + 200 :])
    assert command(line, SHUFFLECHECK_CACHE=str(cache)).stdout == expected
    rebuilt = entry.stat().st_mtime_ns
    assert bytes(200) != entry.read_bytes()[middle : middle + 200]
    assert command(line, SHUFFLECHECK_CACHE=str(cache)).stdout == expected and entry.stat().st_mtime_ns == rebuilt
    # A file in the folder's place stops even root from writing.
    shutil.rmtree(cache)
    cache.touch()
    assert command(line, SHUFFLECHECK_CACHE=str(cache), HOME=str(cache)).stdout == expected


def test_without_numbas_compiler_the_reference_engine_runs(cli):
    plain = json.loads(command(RUN, NUMBA_DISABLE_JIT="1").stdout)
    assert plain["engine"] == "reference"
    assert plain["loss"] == pytest.approx(cli(RUN)[1]["loss"], rel=1e-12)


def test_slow_work_shows_progress_on_stderr_even_in_a_log(monkeypatch, capsys):
    lines, written = [], threading.Event()
    monkeypatch.setattr(progress, "QUIET_SECONDS", 0)
    monkeypatch.setattr(progress, "_write", lambda text: (lines.append(text), written.set()))
    with progress.progress_bar("searching", 4) as advance:
        advance(1)
        with progress.watched("shufflecheck falsify"):
            assert written.wait(60)
    assert lines[0].startswith("shufflecheck falsify: searching 25%") and capsys.readouterr().out == ""


def test_every_command_is_watched(cli, monkeypatch):
    titles = []
    monkeypatch.setattr(progress, "_report", lambda title, stop: titles.append(title))
    cli("list")
    assert titles == ["shufflecheck list"]
