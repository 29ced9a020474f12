"""Suite files, and the verdicts that `verify` gives."""

import shlex
from functools import partial

import pytest

from shufflecheck import InputError, Runner, load_claim, load_problem, replay, save_claim, verify
from shufflecheck.search.mutants import mutants
from shufflecheck.suite import cells
from shufflecheck.suite.cells import Attempt, Searched
from shufflecheck.suite.spec import described
from shufflecheck.suite.summary import Findings, with_progress_required
from shufflecheck_reports.schema import Row


def test_a_suite_gives_each_theorem_its_verdict_and_scope(verified):
    true, wrong, game = verified.results.theorems
    assert [(t.name, t.verdict, len(t.rows)) for t in (true, wrong, game)] == [
        ("smg-2", "proved", 4),
        ("wrong", "refuted", 4),
        ("sgda-2", "proved", 1),
    ]
    assert verified.status == 1 and true.scope.startswith("as a whole") and "counterexample" in wrong.scope
    assert verified.results.summary.endswith("smg-2 and sgda-2 are proved as they stand; wrong is refuted.")
    assert replay(verified.report.parent / "proofs" / "smg-2.proof.json").scope == "whole"
    assert replay(verified.report.parent / "counterexamples" / "wrong.json").verdict == "refuted"


def test_a_step_at_which_nothing_moves_is_not_taken_for_tightness(verified):
    game = verified.results.theorems[2]
    assert game.tightness.ratio < 0.9 < game.ratio and "halve" in game.tightness.where


def test_problems_are_described_and_data_is_marked(verified):
    synthetic, _, mine, _ = verified.results.theorems[0].rows
    assert "synthetic, n = 64" in synthetic.about and (synthetic.data, mine.data) == ("", "data file")
    assert described("breast-cancer", load_problem("breast-cancer"))[1] == "real data"


def test_a_rows_command_reproduces_it(verified, cli):
    row = verified.results.theorems[0].rows[-1]
    assert cli("check --json", *shlex.split(row.command)[2:])[1]["value"] == row.value


def searched(verdict, ratio):
    return Searched(verdict=verdict, ratio=ratio, trials=9, where="", blocks=[], counterexample=None)


def checked(verdict, ratio):
    return Row(problem="p", verdict=verdict, evidence="exact", value=ratio, bound=1, ratio=ratio)


@pytest.mark.parametrize(
    ("found", "verdict"),
    [
        ({}, "inconclusive"),
        ({"whole": Attempt(obstacle="none")}, "inconclusive"),
        ({"rows": [checked("inapplicable", None)]}, "inapplicable"),
        ({"rows": [checked("inapplicable", None), checked("holds", 0.5)]}, "holds"),
        ({"rows": [checked("holds", 0.5)], "search": searched("survived", 0.7)}, "survived"),
        ({"rows": [checked("holds", 0.5)], "search": searched("inconclusive", 3)}, "inconclusive"),
        ({"search": searched("survived", 0.5), "moving": searched("refuted", 2)}, "refuted"),
        ({"whole": Attempt(certificate="{}"), "rows": [checked("inapplicable", None)]}, "proved"),
    ],
)
def test_the_verdict_is_the_strongest_that_the_evidence_bears(found, verdict):
    assert Findings(load_claim("smg-2"), **found).verdict == verdict


def test_a_claim_that_is_both_proved_and_refuted_is_a_failure(tmp_path, monkeypatch):
    monkeypatch.setattr(cells, "_row", lambda work: checked("refuted", 2))
    (tmp_path / "suite.toml").write_text('claims = "smg-2"\nproblems = "quadratic"\nsections = ["proofs"]')
    result = verify(tmp_path / "suite.toml", out=tmp_path, runner=Runner(1, cache=False))
    assert result.status == 3 and "both proved and refuted" in result.results.failures[0]


def test_a_proof_at_fixed_parameters_is_named_and_does_not_earn_the_verdict(tmp_path, monkeypatch):
    monkeypatch.setattr(cells, "_attempt", lambda *_: Attempt(obstacle="it is too hard"))
    monkeypatch.setattr("shufflecheck.proofs.tightness.HORIZONS", (2,))
    monkeypatch.setattr("shufflecheck.proofs.tightness.SIZES", (2,))
    save_claim(load_claim("smg-2").edited(method="sgd"), tmp_path / "plain.toml")
    (tmp_path / "suite.toml").write_text('claims = "plain.toml"\nproblems = []\nsections = ["proofs"]')
    [theorem] = verify(tmp_path / "suite.toml", out=tmp_path, runner=Runner(1, cache=False)).results.theorems
    assert theorem.verdict == "survived" and theorem.scope.startswith("Proved only at n = 2")


def test_the_search_for_tightness_stays_within_the_claim():
    claim = load_claim("rr-strongly-convex").edited(schedule="any", require=["lr(t + 1) <= 1/L"], bound="R**2/T")
    assert with_progress_required(claim).require[:1] == claim.require
    assert with_progress_required(claim.edited(bound="(1 - mu*lr(1))*R**2")) is None
    assert with_progress_required(claim.edited(bound="R**2 + norm(grad_F(w(0)))**2")) is None


def test_a_mutant_that_survives_the_search_gets_a_proof(tmp_path, monkeypatch):
    def two_mutants(claim):
        return [mutant for mutant in mutants(claim) if mutant.change.startswith("divide by 100")]

    monkeypatch.setattr("shufflecheck.suite.verifying.mutants", two_mutants)
    loose = load_claim("any-order-nonconvex").edited(bound="4*Delta/(eta*T) + 4500*sigma**2*L**2*eta**2")
    save_claim(loose, tmp_path / "loose.toml")
    suite = tmp_path / "suite.toml"
    suite.write_text('claims = "loose.toml"\nproblems = []\nsections = ["mutant-proofs"]\nrounds = 2\nseconds = 600')
    result = verify(suite, out=tmp_path / "site", runner=Runner(1, cache=False))
    [section] = result.results.theorems[0].sections
    assert [variant.verdict for variant in section.variants] == ["refuted", "proved"]
    assert section.title.endswith("1 of 2 stronger forms are refuted, and 1 proved")
    proof = replay(result.report.parent / "mutants" / f"{section.variants[1].name}.proof.json")
    assert proof.scope == "whole" and proof.claim.text.bound.endswith("/100)")


def test_a_built_in_theorem_is_shown_with_its_sharper_forms(tmp_path, monkeypatch):
    monkeypatch.setattr("shufflecheck.suite.verifying.sharper", lambda: ["smg-1-cosine", "smg-2-cosine"])
    (tmp_path / "suite.toml").write_text('claims = "smg-2"\nproblems = []\nsections = ["proofs"]')
    [theorem] = verify(tmp_path / "suite.toml", out=tmp_path, runner=Runner(1)).results.theorems
    [form] = theorem.sections[-1].variants
    assert (form.name, form.verdict) == ("smg-2-cosine", "proved") and r"\gamma" in form.latex
    assert replay(tmp_path / "proofs" / "smg-2-cosine.proof.json").scope == "whole"


def test_the_library_adds_its_claims_with_a_proof_and_a_search(tmp_path, monkeypatch, cli):
    monkeypatch.setattr("shufflecheck.suite.spec.published", lambda: ["rr-nonconvex"])
    (tmp_path / "suite.toml").write_text("claims = []\nproblems = []\nrounds = 1")
    [theorem] = cli("verify suite.toml --library --jobs 1 --json")[1]["theorems"]
    assert (theorem["name"], theorem["verdict"]) == ("rr-nonconvex", "proved") and "searched" in theorem["evidence"]


def test_a_changed_claim_reruns_only_what_it_touches(tmp_path, monkeypatch):
    (tmp_path / "suite.toml").write_text('claims = ["smg-2", "mine.toml"]\nproblems = "quadratic"')
    seen, real = [], cells.check
    monkeypatch.setattr(cells, "check", lambda claim, *a, **k: seen.append(claim.name) or real(claim, *a, **k))
    for title in ("First", "Second"):
        seen.clear()
        save_claim(load_claim("smg-2").edited(title=title), tmp_path / "mine.toml")
        verify(tmp_path / "suite.toml", out=tmp_path / "site", runner=Runner(1))
    assert seen == ["mine"]


def test_a_failed_run_never_overwrites_a_good_report(tmp_path, monkeypatch):
    (tmp_path / "suite.toml").write_text('claims = "smg-2"\nproblems = "quadratic"')
    again = partial(verify, tmp_path / "suite.toml", out=tmp_path / "site", runner=Runner(1, cache=False))
    good = again().report
    before = good.read_bytes()
    with monkeypatch.context() as patch:
        patch.setattr(cells, "check", lambda *_, **__: 1 / 0)
        failed = again()
    assert failed.status == 3 and "ZeroDivisionError" in failed.report.read_text(encoding="utf-8")
    assert good.read_bytes() == before
    assert again().status == 0 and not failed.report.exists()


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
