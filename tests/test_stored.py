"""What the first release wrote opens whole. stored/v1/README.md describes the files."""

import json
from pathlib import Path

import pytest

from shufflecheck import load_claim, load_results, replay, report

V1 = Path(__file__).parent / "stored" / "v1"


def each(*patterns):
    paths = sorted(path for pattern in patterns for path in V1.glob(pattern))
    assert paths
    return pytest.mark.parametrize("path", paths, ids=lambda path: path.relative_to(V1).as_posix())


@each("proofs/*.json", "report/proofs/*.proof.json")
def test_a_proof_replays(path):
    assert replay(path).verdict == "proved"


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
