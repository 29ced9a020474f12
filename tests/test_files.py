"""A path means the file, distinct claims get distinct files, and a command replaces only its own output."""

import errno
import json
import shutil
from pathlib import Path

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from shufflecheck import InputError, load_results, replay, report
from shufflecheck.files import safe_name
from shufflecheck.reporting import write_report
from shufflecheck_reports.schema import Results

V1_REPORT = Path(__file__).parent / "stored" / "v1" / "report"
CLAIM = """
method = "sgd"
order = "any"
assume = ["smooth", "bounded-below", "variance"]
require = ["eta <= 1/(6*L*sqrt(1 + Theta))"]
quantity = "mean-grad-sq"
bound = "{}"
"""
FALSE = CLAIM.format("Delta/(100*eta*T)")
TRUE = CLAIM.format("8*Delta/(eta*T) + 30*eta**2*L**2*sigma**2")
VERIFY = "verify suite.toml --jobs 1 --json"


def write_suite(folder, **claims):
    for name, text in claims.items():
        (folder / f"{name}.toml").write_text(text)
    names = json.dumps([f"{name}.toml" for name in claims])
    (folder / "suite.toml").write_text(f'claims = {names}\nproblems = []\nsections = ["search"]\nrounds = 1')


def contents(folder):
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def results(title="A title", **attachments):
    return Results(title=title, origin="verify", attachments={f"claims/{k}.toml": v for k, v in attachments.items()})


@given(st.text(), st.text())
@example("thm3.1", "thm3-1")
@example("Thm", "thm")
@example("定理", "引理")
@example("x" * 300, "x" * 301)
@example("nul", "..")
def test_distinct_names_give_distinct_plain_files(one, other):
    name = safe_name(one)
    assert (name.lower() == safe_name(other).lower()) == (one == other)
    assert name.isascii() and len(name) <= 80 and name[0] not in ".-" and name.split(".")[0] != "nul"
    assert not set(name) & set('/\\:*?"<>| ')


@pytest.mark.parametrize("line", ["verify shadow.toml", "verify empty.toml --data diabetes"])
def test_a_path_means_the_file_even_with_a_built_in_name(cli, tmp_path, line):
    (tmp_path / "diabetes").write_text("1 1:1\n-1 2:1\n1 1:2\n")
    (tmp_path / "shadow.toml").write_text('claims = "smg-2"\nproblems = "./diabetes"\n[grid]\nepochs = 1')
    (tmp_path / "empty.toml").write_text('claims = "smg-2"\nproblems = []\n[grid]\nepochs = 1')
    [row] = load_results(cli(f"{line} --jobs 1 --json")[1]["results"]).theorems[0].rows
    assert row.parameters["n"] == "3"
    assert cli(row.command.removeprefix("shufflecheck ") + " --json")[1]["value"] == row.value


def test_a_bare_name_is_the_built_in_problem_and_a_note_says_so(cli, tmp_path):
    (tmp_path / "huber").write_text("1 1:1\n-1 2:1\n")
    assert "write ./huber" in cli("certify huber")[1]
    assert cli("certify ./huber --json")[1]["n"] == 2


def test_each_refutation_has_its_file_and_a_corrected_claims_is_gone(cli, tmp_path):
    names = ["thm3.1", "thm3-1", "定理", "引理"]
    write_suite(tmp_path, **dict.fromkeys(names, FALSE))
    folder = Path(cli(VERIFY)[1]["report"]).parent
    assert sorted(replay(path).claim.name for path in folder.glob("counterexamples/*.json")) == sorted(names)
    (folder / "counterexamples" / "notes.txt").write_text("mine")
    write_suite(tmp_path, **{"thm3.1": TRUE})
    assert cli(VERIFY)[0] == 0
    assert list(contents(folder / "counterexamples")) == ["notes.txt"]
    assert not list(folder.glob("figures/*counterexample*"))


@pytest.mark.parametrize("line", ["falsify a.toml --report --jobs 1", "check a.toml quadratic --out shufflecheck-out"])
def test_another_commands_report_goes_beside_that_of_verify(cli, tmp_path, line):
    write_suite(tmp_path, a=FALSE)
    folder = Path(cli(VERIFY)[1]["report"]).parent
    before = contents(folder)
    page = Path(cli(f"{line} --json")[1]["report"])
    assert page.exists() and page.parent.parent == folder and before.items() < contents(folder).items()
    assert f"Report: {page}" in cli(line)[1]


def test_rebuilding_older_results_keeps_the_newer(tmp_path):
    write_report(results("Older"), tmp_path)
    shutil.copy(tmp_path / "results.json", tmp_path / "older.json")
    write_report(results("Newer"), tmp_path)
    before = contents(tmp_path)
    page = report(tmp_path / "older.json")
    assert "Older" in page.read_text(encoding="utf-8") and before.items() < contents(tmp_path).items()
    assert report(tmp_path / "older.json") == page


@pytest.mark.parametrize("name", ["index.html", "results.json", "claims/a.toml"])
def test_a_users_file_is_never_replaced(tmp_path, name):
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_text("{}")
    with pytest.raises(InputError, match="not replaced"):
        write_report(results(a="ours"), tmp_path)
    assert contents(tmp_path) == {name: b"{}"}


def test_verify_refuses_a_users_page_before_any_work(cli, tmp_path, monkeypatch):
    (tmp_path / "index.html").write_text("mine")
    monkeypatch.setattr("shufflecheck.Runner.run", lambda *_: pytest.fail("the work began"))
    status, text = cli("verify --out .")
    assert status == 2 and "index.html" in text


def test_an_attachment_that_was_edited_is_the_users(tmp_path):
    write_report(results(a="ours", b="ours"), tmp_path)
    (tmp_path / "claims" / "a.toml").write_text("edited")
    write_report(results(), tmp_path)
    assert contents(tmp_path / "claims") == {"a.toml": b"edited"}


@pytest.mark.parametrize(("operation", "calls"), [("write_bytes", 4), ("replace", 8)])
def test_a_full_disk_at_any_moment_leaves_the_old_report_whole(tmp_path, monkeypatch, operation, calls):
    write_report(results("Old", a="old", b="old"), tmp_path)
    before, real = contents(tmp_path), getattr(Path, operation)
    for failing in range(calls):
        count = iter(range(100))

        def sometimes(path, argument, failing=failing, count=count):
            if next(count) == failing:
                raise OSError(errno.ENOSPC, "No space left on device")
            return real(path, argument)

        monkeypatch.setattr(Path, operation, sometimes)
        with pytest.raises(InputError, match="No space left"):
            write_report(results("New", a="new", c="new"), tmp_path)
        assert contents(tmp_path) == before


def test_verify_replaces_its_report_of_version_1_whole(tmp_path):
    shutil.copytree(V1_REPORT, tmp_path, dirs_exist_ok=True)
    write_report(results(), tmp_path)
    assert sorted(contents(tmp_path)) == ["index.html", "results.json"]


@pytest.mark.parametrize(
    "name", ["../a.toml", "claims/../../a.toml", "/tmp/a.toml", "claims/a.html", "claims/a.toml\n"]
)
def test_results_cannot_name_a_file_outside_their_folders(tmp_path, name):
    stored = results().model_dump() | {"attachments": {name: ""}}
    (tmp_path / "results.json").write_text(json.dumps(stored))
    with pytest.raises(InputError, match="attachments"):
        report(tmp_path / "results.json")


@pytest.mark.parametrize(
    ("line", "name"),
    [("certify huber", "certificate.json"), ("run quadratic --method sgd --eta 1 --exact", "run.json")],
)
def test_a_run_or_certificate_says_where_it_went_and_replaces_only_its_kind(cli, tmp_path, line, name):
    shutil.copy(V1_REPORT.with_name(name), tmp_path)
    assert cli(f"{line} --out . --json")[1]["file"] == name
    assert f"Saved to {name}" in cli(f"{line} --out .")[1]
    (tmp_path / name).write_text('{"mine": 1}')
    assert cli(f"{line} --out .")[0] == 2 and (tmp_path / name).read_text() == '{"mine": 1}'
