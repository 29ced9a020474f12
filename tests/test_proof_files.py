"""A certificate re-checks with no solver, and an edited one does not."""

import json
import subprocess
import sys
from copy import deepcopy
from fractions import Fraction

import pytest

from shufflecheck.library import load_claim
from shufflecheck.proofs.ceiling import find_ceiling
from shufflecheck.proofs.certificate import certificate_text, replay_proof, sealed
from shufflecheck.proofs.statement import make_statement
from shufflecheck_problems.errors import InvalidEvidence


def certificate(claim, n, epochs, **settings):
    found = find_ceiling(make_statement(load_claim(claim), n, epochs, settings))
    return json.loads(certificate_text(found.program, found.multipliers))


@pytest.fixture(scope="module", params=[("smg-2", 3, 12), ("smg-2", 3, "all")], ids=str)
def proof(request):
    return certificate(*request.param)


@pytest.mark.parametrize(
    ("claim", "n", "epochs", "settings"),
    [
        ("smg-1", 2, 3, {}),
        ("smg-3", 2, 9, {"schedule": "cosine", "G": 3}),
        ("sgda-2", 2, "all", {"r": 100, "mu1": "1/3"}),
    ],
)
def test_a_certificate_replays(claim, n, epochs, settings):
    data = certificate(claim, n, epochs, **settings)
    result = replay_proof(data)
    assert result.as_json()["verdict"] == "proved"
    assert 0 <= result.upper - float(Fraction(data["upper"])) < 1e-8
    assert data["covers"] in str(result)


def test_replay_imports_no_solver(proof, tmp_path):
    (tmp_path / "proof.json").write_text(json.dumps(proof))
    script = (
        "import json, sys; sys.modules.update(cvxpy=None, clarabel=None, scs=None)\n"
        "from shufflecheck.proofs.certificate import replay_proof\n"
        "print(replay_proof(json.load(open('proof.json'))).verdict)"
    )
    done = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True)
    assert done.stdout.strip() == "proved", done.stderr


def halve_the_ceiling(data):
    data["upper"] = data["multipliers"]["bound"][0] = str(Fraction(data["upper"]) / 2)


def scale_facts(factor):
    def edit(data):
        group = next(name for name in data["multipliers"] if name.endswith("inequalities"))
        data["multipliers"][group] = [str(Fraction(x) * factor) for x in data["multipliers"][group]]

    return edit


def restate(key, old, new):
    """Changes a parameter, and the sentence that states it."""

    def edit(data):
        place = data["steps"] if key == "eta" else data["parameters"]
        data["covers"] = data["covers"].replace(f"{old} = {place[key]}", f"{old} = {new}")
        place[key] = new

    return edit


EDITS = {
    "a lower ceiling": (halve_the_ceiling, "does not follow"),
    "a misstated ceiling": (lambda data: data.update(upper="0.01"), "other than"),
    "a misstated scope": (lambda data: data.update(covers="every n"), "other than"),
    "doubled multipliers": (scale_facts(2), "does not follow"),
    "negative multipliers": (scale_facts(-1), "negative"),
    "missing multipliers": (lambda data: data["multipliers"].popitem(), "do not match"),
    "no noise term": (lambda data: data["claim"].update(bound="4*Delta/((1 - beta)*S1)"), "do not match"),
    "a smaller bound": (lambda data: data["claim"].update(bound=f"({data['claim']['bound']})/2"), "follow"),
    "another order": (lambda data: data["claim"].update(order="any"), "do not match"),
    "another method": (lambda data: data["claim"].update(method="ssmg"), "does not follow"),
    "another n": (lambda data: data.update(n=2), "do not match"),
    "another horizon": (lambda data: data.update(epochs=5), "do not match"),
    "a huge n": (lambda data: data.update(n=10**9), "too large"),
    "another momentum": (restate("beta", "β", "0.1"), "does not follow"),
    "a forbidden step": (restate("eta", "η", "3"), "requirement"),
    "a missing parameter": (lambda data: data["parameters"].pop("L"), "parameters must be"),
    "a negative parameter": (restate("L", "L", "-1"), "positive"),
    "code for a number": (lambda data: data["multipliers"].update(bound=["exit()"]), "pattern"),
    "code for a bound": (lambda data: data["claim"].update(bound="__import__(os)"), "unknown function"),
    "a later version": (lambda data: data.update(version=2), "version"),
}


@pytest.mark.parametrize("name", EDITS)
def test_an_edit_is_rejected_even_with_a_fresh_digest(proof, name):
    edit, reason = EDITS[name]
    edit(data := deepcopy(proof))
    with pytest.raises(InvalidEvidence, match=reason):
        replay_proof(sealed(data))


def test_the_digest_rejects_an_edit_that_leaves_a_valid_proof(proof):
    data = deepcopy(proof)
    data["claim"]["title"] = "Another theorem"
    with pytest.raises(InvalidEvidence, match="changed"):
        replay_proof(data)
    assert replay_proof(sealed(data)).verdict == "proved"


def test_a_valid_ceiling_above_one_is_no_proof():
    claim = load_claim("smg-1")
    with pytest.raises(InvalidEvidence, match="above 1"):
        replay_proof(certificate(claim.edited(bound=f"({claim.text.bound})/100"), 2, 4))
