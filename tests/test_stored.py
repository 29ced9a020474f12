"""What the first release wrote opens whole. stored/v1/README.md describes the files."""

import json
from pathlib import Path

import pytest

from shufflecheck import load_claim, load_results, replay, report
from shufflecheck.errors import InvalidEvidence

V1 = Path(__file__).parent / "stored" / "v1"


def each(*patterns):
    paths = sorted(path for pattern in patterns for path in V1.glob(pattern))
    assert paths
    return pytest.mark.parametrize("path", paths, ids=lambda path: path.relative_to(V1).as_posix())


@each("proofs/*.json", "report/proofs/*.proof.json")
def test_a_proof_replays(path):
    result = replay(path)
    assert result.verdict == "proved"
    assert "proved again" in str(result)


@each("wrong/hidden-T.proof.json", "wrong/eta-product.proof.json")
def test_a_proof_that_was_wrong_is_reported_as_wrong(path):
    with pytest.raises(InvalidEvidence, match="version 1, and is wrong"):
        replay(path)


def test_an_epoch_inequality_that_was_shown_only_for_the_first_epoch_is_proved_again_for_all():
    result = replay(V1 / "wrong" / "so-epoch.proof.json")
    assert "every t" in result.covers
    assert result.upper > 1.1 * float(json.loads((V1 / "wrong" / "so-epoch.proof.json").read_text())["upper"])


def test_an_edited_proof_is_rejected(tmp_path):
    (tmp_path / "edited.json").write_text((V1 / "proofs" / "every-T.json").read_text().replace('"n": ', '"n": 1'))
    with pytest.raises(InvalidEvidence, match="sha256"):
        replay(tmp_path / "edited.json")


@each("counterexamples/*.json", "report/counterexamples/true-*.json", "report/proofs/*-T2-*.counterexample.json")
def test_a_counterexample_replays_with_the_ratio_that_it_was_found_with(path):
    result, found = replay(path), json.loads(path.read_text())["found"]
    assert result.verdict == "refuted"
    if found["ratio"] is not None:
        assert result.ratio == pytest.approx(found["ratio"], rel=1e-9)


@each("claims/saved-*.toml", "claims/convex.toml", "claims/given.toml", "report/claims/*.toml")
def test_a_claim_opens(path):
    assert load_claim(path).name == path.stem


def test_a_report_is_rebuilt_with_its_verdicts(tmp_path):
    results = load_results(V1 / "report" / "results.json")
    assert [(theorem.name, theorem.verdict) for theorem in results.theorems] == [
        ("true-rr", "survived"),
        ("false-rr", "refuted"),
    ]
    assert "false-rr" in report(V1 / "report" / "results.json", out=tmp_path).read_text(encoding="utf-8")


@pytest.mark.parametrize("kind", ["run", "certificate"])
def test_a_run_and_a_certificate_name_their_format(kind):
    stored = json.loads((V1 / f"{kind}.json").read_text())
    assert (stored["format"], stored["version"]) == (f"shufflecheck-{kind}", 1)
