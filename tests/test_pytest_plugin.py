"""Claim files as tests, with verdicts that are kept beside them."""

import json
import shutil
from pathlib import Path

import pytest

from shufflecheck import load_claim, prove, save_claim
from shufflecheck.keeping import kept_verdict
from shufflecheck.whole import deciding
from shufflecheck.whole.result import WholeResult

TRUE = load_claim("smg-2")
FALSE = TRUE.edited(bound="4*Delta/((1 - beta)*S1)")


@pytest.fixture(scope="module")
def decided(tmp_path_factory):
    folder = tmp_path_factory.mktemp("paper")
    for name, claim in (("true", TRUE), ("false", FALSE)):
        save_claim(claim, folder / f"{name}.toml")
        assert not kept_verdict(load_claim(folder / f"{name}.toml"), folder / "certificates", rounds=2).stored
    return folder


@pytest.fixture
def paper(decided, tmp_path, monkeypatch):
    """A repository whose two claims are decided. Any further attempt finds no proof, and is listed in `attempts`."""
    shutil.copytree(decided, tmp_path, dirs_exist_ok=True)
    (tmp_path / "pyproject.toml").write_text('[project]\nname = "paper"')
    monkeypatch.chdir(tmp_path)
    attempts = []
    monkeypatch.setattr(deciding, "decide", lambda c, **_: attempts.append(c.name) or WholeResult(c, "inconclusive"))
    return attempts


@pytest.fixture
def run_pytest(capsys):
    def call(*arguments):
        options = ["-p", "shufflecheck.pytest_plugin", "-p", "no:cacheprovider", "--assert=plain", "--claim-rounds=1"]
        return pytest.main([*options, *arguments]), capsys.readouterr().out

    return call


def test_stored_evidence_is_replayed_and_a_failure_shows_the_counterexample(paper, run_pytest):
    status, text = run_pytest()
    assert status == 1 and "1 failed, 1 passed" in text and paper == []
    assert "true.toml: proved, stored" in text and "f_i(w)" in text and "Traceback" not in text


def test_only_a_changed_claim_is_searched_again_and_only_once(paper, run_pytest):
    save_claim(TRUE.edited(bound=f"2*({TRUE.text.bound})"), Path("false.toml"))
    assert "false.toml: survived, new" in run_pytest()[1]
    status, text = run_pytest()
    assert status == 0 and "false.toml: survived, stored" in text and paper == ["false"]
    assert "1 failed, 1 passed" in run_pytest("--require-proof")[1]


def test_a_proof_of_the_claim_as_it_was_does_not_pass_the_claim_as_it_is(paper, run_pytest):
    save_claim(FALSE, Path("true.toml"))
    assert "true.toml: refuted, new" in run_pytest("true.toml", "--claim-rounds=3")[1]


def test_a_certificate_that_was_edited_to_fit_is_not_believed(paper, run_pytest):
    proof = json.loads(Path("certificates/true.json").read_text(encoding="utf-8"))
    proof["name"], proof["claim"]["bound"] = "false", FALSE.text.bound
    Path("certificates/false.json").write_text(json.dumps(proof))
    assert "false.toml: refuted, new" in run_pytest("false.toml", "--claim-rounds=3")[1]


def test_a_proof_of_a_part_is_not_a_proof(decided, tmp_path):
    claim = load_claim(decided / "true.toml")
    assert prove(claim, beta=0, rounds=1, out=tmp_path).scope == "part"
    assert not kept_verdict(claim, tmp_path, rounds=1).stored
    assert kept_verdict(claim, tmp_path, rounds=1).stored


def test_a_claim_with_a_mistake_or_with_no_instance_fails(paper, run_pytest):
    Path("false.toml").write_text('method = "sgd"\nbound = "1')
    save_claim(TRUE.edited(require=["eta(1) <= 1/L", "eta(1) >= 2/L"]), Path("true.toml"))
    status, text = run_pytest()
    assert status == 1 and "2 failed" in text and "not valid TOML" in text and "inapplicable" in text


def test_the_patterns_choose_the_files(paper, run_pytest):
    assert run_pytest("-o", "shufflecheck_claims=true*.toml")[0] == 0
