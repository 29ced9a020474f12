"""Suite files, the report, and the report in a real browser."""

import json
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from shufflecheck import InputError, Runner, load_claim, load_results, report, save_claim, verify
from shufflecheck.suite import cells
from shufflecheck_reports.html import mathml

HOSTILE = '<script>document.title="x"</script><img src=x onerror=alert(1)> $\\frac{$'
SUITE = """
claims = ["smg-2", "wrong.toml", "sgda-1"]
problems = ["quadratic-at-optimum", { problem = "data", start = 0.5 }, "game"]
sections = ["search", "proofs"]
rounds = 1

[grid]
beta = [0, 0.5]
epochs = 20
"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("suite")
    save_claim(load_claim("smg-2").edited(title=HOSTILE, bound="4*Delta/((1 - beta)*S1)"), folder / "wrong.toml")
    (folder / "data").write_text("1 1:1\n-1 2:1\n1 1:-1 2:2\n")
    (folder / "suite.toml").write_text(SUITE)
    return folder


@pytest.fixture(scope="module")
def result(folder):
    return verify(folder / "suite.toml", out=folder / "site", runner=Runner(1))


def test_a_suite_gives_each_theorem_its_verdict(result):
    assert [(t.name, t.verdict, len(t.rows)) for t in result.results.theorems] == [
        ("smg-2", "survived", 4),
        ("wrong", "refuted", 4),
        ("sgda-1", "survived", 1),
    ]
    assert result.status == 1 and result.results.theorems[0].bracket.verdict == "proved"
    assert (result.report.parent / "counterexamples" / "wrong.json").exists()
    assert next(result.report.parent.glob("figures/*.pdf")).read_bytes().startswith(b"%PDF")


def test_a_rows_command_reproduces_it(result):
    row = result.results.theorems[0].rows[-1]
    printed = subprocess.run([sys.executable, "-m", *shlex.split(row.command), "--json"], capture_output=True).stdout
    assert row.evidence.startswith("sampled") and json.loads(printed)["value"] == row.value


def test_the_report_is_rebuilt_from_its_results(result, tmp_path):
    assert report(result.report.with_name("results.json"), out=tmp_path).read_bytes() == result.report.read_bytes()


def test_results_of_format_version_1_still_open(tmp_path):
    stored = Path(__file__).parent / "stored" / "v1-results.json"
    migrated = json.loads(load_results(stored).model_dump_json())
    assert migrated["theorems"] == json.loads(stored.read_text(encoding="utf-8"))["theorems"]
    assert "smg-2" in report(stored, out=tmp_path).read_text(encoding="utf-8")


def test_a_changed_claim_reruns_only_what_it_touches(result, folder, tmp_path, monkeypatch):
    checked, real = [], cells.check
    monkeypatch.setattr(cells, "check", lambda claim, *a, **k: checked.append(claim.name) or real(claim, *a, **k))
    original = (folder / "wrong.toml").read_text()
    (folder / "wrong.toml").write_text(original.replace("4*Delta", "5*Delta"))
    try:
        verify(folder / "suite.toml", out=tmp_path, runner=Runner(1))
    finally:
        (folder / "wrong.toml").write_text(original)
    assert checked == ["wrong"] * 4


def test_a_failed_run_never_overwrites_a_good_report(result, folder, monkeypatch):
    before = result.report.read_bytes()
    monkeypatch.setattr(cells, "check", lambda *_, **__: 1 / 0)
    (folder / "short.toml").write_text('claims = "smg-1"\nproblems = "huber"')
    failed = verify(folder / "short.toml", out=folder / "site", runner=Runner(1))
    assert failed.status == 3 and "ZeroDivisionError" in failed.report.read_text(encoding="utf-8")
    assert result.report.read_bytes() == before


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('claim = ["smg-1"]', "did you mean 'claims'"),
        ("[grid]\nepoch = 3", "did you mean 'epochs'"),
        ("[grid]\nbeta = [2]", "less than 1"),
        ('sections = ["prooofs"]', "did you mean 'proofs'"),
        ('problems = ["hubr"]', "did you mean 'huber'"),
        ('problems = ["evil.py:x"]', "--plugin"),
        ("claims = [", "not valid TOML"),
    ],
)
def test_a_bad_suite_is_refused_before_any_work(tmp_path, text, message):
    (tmp_path / "suite.toml").write_text(text)
    with pytest.raises(InputError, match=message):
        verify(tmp_path / "suite.toml", out=tmp_path / "site")
    assert not (tmp_path / "site").exists()


def test_stored_latex_cannot_carry_html():
    html = mathml(r"\text{<script>alert(1)</script>} \href{javascript:alert(1)}{x} \style{color:red}{y}")
    assert "<script" not in html and "href" not in html and "style=" not in html.replace("displaystyle", "")


def test_results_show_in_a_notebook(result):
    from shufflecheck import check

    assert "<table" in result._repr_html_() and "<img" in check("smg-2", "quadratic")._repr_html_()


def test_the_report_in_a_browser(result):
    from playwright.sync_api import sync_playwright

    browser_path = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if browser_path is None:
        pytest.skip("no Chromium on PATH")
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=browser_path).new_page(
            viewport={"width": 1200, "height": 800}
        )
        requests = []
        page.on("request", lambda request: requests.append(request.url))
        page.goto(result.report.as_uri())
        assert [url for url in requests if not url.startswith("data:")] == [result.report.as_uri()]
        lines = page.locator(".overview > .line:not(.head)")
        assert lines.count() == 3 and lines.last.bounding_box()["y"] < 700
        assert HOSTILE in lines.nth(1).text_content() and page.locator("script").count() == 0
        assert page.locator("math mfrac").first.bounding_box()["height"] > 20
        page.evaluate("document.querySelectorAll('details').forEach(d => d.open = true)")
        assert page.evaluate("[...document.images].every(image => image.naturalWidth > 100)")
        page.set_viewport_size({"width": 360, "height": 740})
        assert page.evaluate("document.documentElement.scrollWidth") <= 360
        page.reload()
        page.emulate_media(media="print")
        assert page.evaluate("[...document.images].every(image => image.checkVisibility())")
