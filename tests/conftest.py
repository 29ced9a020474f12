import json
import re
import sys
from pathlib import Path

import pytest
from hypothesis import settings

from shufflecheck.cli import main

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=40)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def empty_cache(tmp_path_factory):
    """No test is served a result that an earlier run kept."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SHUFFLECHECK_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="session")
def shared():
    """Public data sets and sample claims that lie beside the checkout, where they do."""
    folder = Path(__file__).parents[2] / "shared"
    if not folder.is_dir():
        pytest.skip("../shared is not there")
    return folder


@pytest.fixture
def cli(monkeypatch, capsys, tmp_path):
    """Runs a command line in this process and in an empty folder. Gives its status, and its JSON or its text."""
    monkeypatch.chdir(tmp_path)

    def call(line, *more):
        monkeypatch.setattr(sys, "argv", ["shufflecheck", *line.split(), *more])
        with pytest.raises(SystemExit) as stop:
            main()
        out, err = capsys.readouterr()
        return stop.value.code, json.loads(out) if "--json" in line and out else out + _without_progress(err)

    return call


def _without_progress(text):
    return re.sub(r"(?m)^shufflecheck[\w ]*: .*, \d+ s\n", "", text)


@pytest.fixture(scope="session")
def verified(tmp_path_factory):
    """`verify` on a true claim, a false one whose title is full of markup, and a game."""
    from shufflecheck import Runner, load_claim, save_claim, verify

    folder = tmp_path_factory.mktemp("suite")
    title = '<script>document.title="x"</script><img src=x onerror=alert(1)> $\\frac{$ it\'s\nEND\n'
    save_claim(load_claim("smg-2").edited(title=title, bound="4*Delta/((1 - beta)*S1)"), folder / "wrong.toml")
    (folder / "data").write_text("1 1:1\n-1 2:1\n1 1:-1 2:2\n")
    (folder / "suite.toml").write_text(
        """
        claims = ["smg-2", "wrong.toml", "sgda-2"]
        problems = ["quadratic-at-optimum", { problem = "data", start = 0.5 }, "game"]
        sections = ["search", "proofs"]
        rounds = 1
        grid = { beta = [0, 0.5], epochs = 20 }
        """
    )
    return verify(folder / "suite.toml", out=folder / "site", runner=Runner(1))
