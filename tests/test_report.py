"""The report's files and figures, and what `report` rebuilds. test_report_in_browsers.py reads the page."""

import csv
import itertools
import json
import shutil
from pathlib import Path

import pytest

from shufflecheck import InputError, check, compare, load_claim, load_results, report, run
from shufflecheck.search.mutants import mutants
from shufflecheck.suite.cells import Searched
from shufflecheck.suite.presenting import theorem
from shufflecheck.suite.summary import Findings
from shufflecheck_reports import figures
from shufflecheck_reports.formulas import mathml
from shufflecheck_reports.schema import Contour, Plot, Series
from shufflecheck_reports.text import slug

STORED = Path(__file__).parent / "stored"


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def plot(*series, **labels):
    return Plot(**{"title": "t", "x_label": "x", "y_label": "y"} | labels, series=list(series))


def line(label, y):
    return Series(label=label, x=[1, 10, 100], y=y)


def test_every_file_is_rebuilt_from_results_json_alone(verified, tmp_path):
    shutil.copy(verified.report.with_name("results.json"), tmp_path)
    report(tmp_path / "results.json")
    assert contents(tmp_path) == contents(verified.report.parent)


@pytest.mark.parametrize("path", [STORED / "v1-results.json", STORED / "v1" / "report" / "results.json"])
def test_version_1_is_migrated_whole(path):
    def within(old, new):
        if isinstance(old, dict):
            return all(within(value, new[key]) for key, value in old.items())
        if isinstance(old, list):
            return len(old) == len(new) and all(map(within, old, new))
        return old == new

    old = json.loads(path.read_text(encoding="utf-8")) | {"version": 2}
    assert within(old, json.loads(load_results(path).model_dump_json()))


def test_the_attachments_of_version_1_come_along_and_its_file_is_left_alone(tmp_path):
    old = shutil.copytree(STORED / "v1" / "report", tmp_path / "old")
    evidence = {name: text for name, text in contents(old).items() if name.suffix != ".pdf" and name.parent.name}
    assert evidence.items() < contents(report(old / "results.json", out=tmp_path / "new").parent).items()
    assert load_results(tmp_path / "new" / "results.json").theorems[1].verdict == "refuted"
    assert report(old / "results.json") == old / "index.html"
    assert (old / "results.json").read_bytes() == (STORED / "v1" / "report" / "results.json").read_bytes()


def test_a_verdict_of_version_1_whose_evidence_is_wrong_is_withdrawn(tmp_path):
    old = shutil.copytree(STORED / "v1" / "report", tmp_path / "old")
    shutil.copy(STORED / "v1" / "wrong" / "ahead.counterexample.json", old / "counterexamples" / "false-rr.json")
    report(old / "results.json", out=tmp_path / "new")
    right, wrong = load_results(tmp_path / "new" / "results.json").theorems
    assert (right.verdict, wrong.verdict) == ("survived", "inconclusive") and "does not re-check" in wrong.scope


def test_migration_follows_no_link_out_of_the_folder(tmp_path):
    old = shutil.copytree(STORED / "v1" / "report", tmp_path / "old")
    (tmp_path / "private").write_text("private")
    (old / "counterexamples" / "false-rr.json").unlink()
    (old / "counterexamples" / "false-rr.json").symlink_to(tmp_path / "private")
    assert "private" not in load_results(old / "results.json").attachments.values()


def test_mutants_are_typeset():
    claim, left_open = (
        load_claim("smg-2"),
        Searched(verdict="survived", ratio=0.5, trials=1, where="", blocks=[], counterexample=None),
    )
    [section] = theorem(Findings(claim, mutants=[(m, left_open) for m in mutants(claim)]), {}).sections
    assert not any("*" in variant.change + variant.latex for variant in section.variants)
    assert sum(r"\frac" in variant.latex for variant in section.variants) >= 10


def test_stored_latex_cannot_carry_html():
    html = mathml(
        r"\text{<script>alert(1)</script>} \href{javascript:alert(1)}{x} \style{color:red}{y} \text{&lt;b&gt;}"
    )
    assert "<script" not in html and "href" not in html and "color" not in html and "<b>" not in html


def test_results_show_in_a_notebook(verified):
    assert "<table" in verified._repr_html_() and "<img" in check("smg-2", "quadratic")._repr_html_()


def test_figures_are_named_for_what_they_show_and_have_no_type_3_font(verified):
    pdfs = {path.name: path.read_bytes() for path in verified.report.parent.glob("figures/*.pdf")}
    assert "sgda-2-on-game-value-and-bound-against-t.pdf" in pdfs and not any("_" in name for name in pdfs)
    assert all(b"/Type3" not in pdf and b"/FontFile2" in pdf for pdf in pdfs.values())
    assert slug("The term in σ², under PŁ") == "the-term-in-sigma-2-under-pl"


@pytest.mark.parametrize(
    "drawn",
    [
        plot(line("a", [-123456.5, -123456.6, -123456.7]), log_y=False),
        plot(line("a very long label " * 9, [1e-90, 1, 1e90]), x_label="across " * 20, y_label="upwards " * 12),
        plot(*(line(f"WWWWWWWWWWWWWWWWWWWWWWW {k}", [k, 2, 3]) for k in range(24))),
    ],
)
def test_no_label_is_clipped(drawn):
    figure = figures._draw(drawn)
    ink, (width, height) = figure.get_tightbbox(), figure.get_size_inches()
    assert ink.x0 >= 0 and ink.y0 >= 0 and ink.x1 <= width and ink.y1 <= height
    assert not figure.legends[0].get_window_extent().overlaps(figure.axes[0].get_tightbbox())


def test_a_series_under_another_still_shows():
    under, over, apart = (
        figures._draw(plot(line("a", [1, 2, 9]), line("b", [1, 2, 9]), line("c", [9, 1, 1]))).axes[0].lines
    )
    assert under.get_linewidth() > over.get_linewidth() == apart.get_linewidth() and under.get_marker() == "o"


@pytest.mark.parametrize("z", [[[0, 1], [1, 2]], [[1, 1], [1, 1]], [[None, None], [None, None]]])
def test_a_contour_is_drawn_with_its_path(z):
    path = Series(label="the run", x=[0, 1], y=[1, 0], style="line-points")
    contour = Contour(title="t", x_label="x", y_label="y", x=[0, 1], y=[0, 1], z=z, paths=[path])
    assert b"the run" in figures.render(contour, ("svg",))[0]


def test_long_numbers_on_an_axis_do_not_run_into_each_other():
    contour = Contour(title="t", x_label="x", y_label="y", x=[-0.009, 0.009], y=[0, 1], z=[[0, 1], [1, 2]], paths=[])
    figure = figures._draw_contour(contour)
    figure.draw_without_rendering()
    boxes = [label.get_window_extent() for label in figure.axes[0].get_xticklabels()]
    assert len(boxes) > 2 and all(left.x1 < right.x0 for left, right in itertools.pairwise(boxes))


def test_several_runs_give_one_figure_and_their_numbers(cli):
    status, result = cli("run quadratic --method sgd,smg --order rr --order so --eta 0.1 --epochs 5 --exact --json")
    assert status == 0 and Path(result["figure"]).read_bytes().startswith(b"%PDF")
    assert [one["label"] for one in result["runs"]] == [f"{m}, order {o}" for m in ("sgd", "smg") for o in ("rr", "so")]
    with Path(result["csv"]).open(encoding="utf-8") as file:
        rows = [row for row in csv.DictReader(file) if (row["method"], row["order"]) == ("smg", "so")]
    alone = run("quadratic", method="smg", order="so", eta="0.1", epochs=5, exact=True)
    assert [float(row["loss"]) for row in rows] == alone.loss.tolist()


def test_a_run_that_diverges_does_not_flatten_the_others():
    runs = compare("quadratic", method="sgd", order="ig", eta=[1, 17, 100], epochs=60, engine="reference")
    calm, slow, fast = runs.plot().series
    assert [calm.label, slow.label, fast.label] == ["η = 1", "η = 17 (diverges)", "η = 100 (diverges)"]
    assert len(calm.y) == 60 and slow.y and max(slow.y + fast.y) <= 100 * runs.curves[0].result.means["gap"].max()
    assert b"100 (diverges)" in figures.render(runs.plot(), ("svg",))[0]
    assert len(runs.csv().splitlines()) == 1 + 3 * 61


def test_a_method_without_momentum_is_run_once_beside_those_that_have_it():
    runs = compare("quadratic", method=["sgd", "smg"], beta=[0, 0.9], eta=0.1, epochs=2, exact=True)
    assert [curve.label for curve in runs.curves] == ["sgd", "smg, β = 0", "smg, β = 0.9"]


def test_a_minus_that_opens_a_bracket_is_not_spaced_as_a_difference():
    assert mathml("( -B )").count('form="prefix"') == 1 and 'form="prefix"' not in mathml("( A ) - B")


def test_a_given_order_and_given_steps_are_one_value_each(cli):
    runs = cli("run quadratic:n=3 --method sgd --order 2,0,1 --order ig --schedule 0.2,0.1 --exact --json")[1]["runs"]
    assert [(one["order"], one["epochs"]) for one in runs] == [("2,0,1", [0, 1, 2]), ("ig", [0, 1, 2])]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"eta": list(range(1, 26))}, "up to 24"),
        ({"eta": []}, "no value"),
        ({"eta": 1, "measure": "potential"}, "unknown"),
    ],
)
def test_a_comparison_that_cannot_be_drawn_is_refused(options, message):
    with pytest.raises(InputError, match=message):
        compare("quadratic", method="sgd", exact=True, **options)
