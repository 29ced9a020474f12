"""A certificate re-checks with no solver, and an edited one does not."""

import json
import subprocess
import sys
from copy import deepcopy
from fractions import Fraction
from functools import cache
from pathlib import Path

import pytest

from shufflecheck.kernel.unrolled.proof import checked_proof, proof_text, sealed
from shufflecheck.library import load_claim
from shufflecheck.proofs.certificate import replay_proof
from shufflecheck.proofs.statement import make_question
from shufflecheck.proofs.trials import first_proof
from shufflecheck_problems.errors import InvalidEvidence


@cache
def certificate(claim, n, epochs, **settings):
    return json.loads(proof_text(first_proof(make_question(load_claim(claim), n, epochs, settings).statement).proof))


@pytest.fixture(params=[("smg-2", 3, 4), ("smg-2", 3, "all")], ids=str)
def proof(request):
    return deepcopy(certificate(*request.param))


def step(data):
    return data["cases"]["the claim"][0]


@pytest.mark.parametrize(
    ("claim", "n", "epochs", "settings"),
    [
        ("smg-1", 2, 3, {"schedule": "diminishing", "lam": 3}),
        ("smg-3", 2, 5, {"schedule": "exponential", "rho": "1/3", "G": 3}),
        ("sgda-2", 2, "all", {"r": 100, "mu1": "1/3"}),
        ("saga", 2, "all", {}),
    ],
)
def test_a_certificate_replays_and_shows_the_claim_that_it_checked(claim, n, epochs, settings):
    data = certificate(claim, n, epochs, **settings)
    result = replay_proof(data)
    assert 0 <= result.upper - float(Fraction(data["upper"])) < 1e-8
    assert f"bound: {load_claim(claim).text.bound}" in str(result)
    assert str(result).startswith(f"{claim}: proved only at n = {n}")
    for name in settings.keys() - {"schedule"}:
        assert Fraction(result.as_json()["parameters"][name]) == Fraction(settings[name])


def test_replay_imports_no_solver(tmp_path):
    (tmp_path / "proof.json").write_text(json.dumps(certificate("smg-2", 3, "all")))
    script = (
        "import sys; from shufflecheck import replay; print(replay('proof.json').verdict)\n"
        "print([name for name in ('clarabel', 'sympy', 'shufflecheck.proofs.interior') if name in sys.modules])"
    )
    done = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True)
    assert done.stdout.split() == ["proved", "[]"], done.stderr


def test_the_order_of_the_multipliers_plays_no_part_and_a_missing_one_is_zero(proof):
    groups = step(proof)["multipliers"]
    step(proof)["multipliers"] = {group: dict(reversed(own.items())) for group, own in reversed(groups.items())}
    assert checked_proof(sealed(proof)).ceiling == Fraction(proof["upper"])
    spare = certificate("saga", 2, "all")
    assert 0 < len(next(iter(next(iter(spare["cases"].values()))[-1]["multipliers"].values()))) < 20


def set_ceiling(factor):
    def edit(data):
        data["upper"] = step(data)["ceiling"] = str(Fraction(data["upper"]) * factor)

    return edit


def scale_facts(factor):
    def edit(data):
        for own in step(data)["multipliers"].values():
            own.update({name: str(Fraction(x) * factor) for name, x in own.items() if "interpolation" in name})

    return edit


def last_group(data):
    return list(step(data)["multipliers"].values())[-1]


EDITS = {
    "a lower ceiling": (set_ceiling(Fraction(999, 1000)), "does not follow"),
    "a ceiling above 1": (set_ceiling(100), "above 1"),
    "a misstated ceiling": (lambda data: data.update(upper="0.01"), "other than"),
    "doubled multipliers": (scale_facts(2), "does not follow"),
    "negative multipliers": (scale_facts(-1), "negative"),
    "missing multipliers": (lambda data: step(data)["multipliers"].pop("across windows"), "does not follow"),
    "an invented fact": (lambda data: last_group(data).update({"0 >= 1": "1"}), "no fact"),
    "an invented link": (lambda data: step(data)["multipliers"]["across windows"].update({"x": "1"}), "no fact"),
    "an invented block": (lambda data: step(data)["multipliers"].update({"more": {}}), "no block"),
    "another case": (lambda data: data.update(cases={"other": [step(data)]}), "cases"),
    "no noise term": (lambda data: data["claim"].update(bound="4*Delta/((1 - beta)*S1)"), "does not pay|no fact"),
    "a smaller bound": (lambda data: data["claim"].update(bound=f"({data['claim']['bound']})/2"), "does not pay"),
    "another order": (lambda data: data["claim"].update(order="any"), "no fact"),
    "another method": (lambda data: data["claim"].update(method="ssmg"), "does not follow|no fact"),
    "another n": (lambda data: data["parameters"].update(n="2"), "no fact|no block|not follow|requirement"),
    "a huge n": (lambda data: data["parameters"].update(n="1e9"), "too large"),
    "another momentum": (lambda data: data["parameters"].update(beta="0.1"), "does not follow"),
    "a forbidden step": (lambda data: data["parameters"].update(eta="3"), "requirement"),
    "a missing parameter": (lambda data: data["parameters"].pop("L"), "no value"),
    "a negative parameter": (lambda data: data["parameters"].update(L="-1"), "positive"),
    "a free step": (lambda data: data["free"].append("eta"), "needs a value"),
    "a free smoothness": (lambda data: data["free"].append("L"), "needs a value|not linear|left free"),
    "a free symbol of no claim": (lambda data: data["free"].append("t"), "needs a value"),
    "the other horizon": (lambda data: data.update(free=sorted({*data["free"]} ^ {"T"})), "not for this claim"),
    "the scheme of a lemma": (lambda data: data["layout"].update(scheme="lemma"), "not for this claim"),
    "a solution that nobody assumed": (lambda data: data["layout"].update(minimiser=True), "does not assume"),
    "code for a number": (lambda data: step(data).update(ceiling="exit()"), "pattern"),
    "code for a bound": (lambda data: data["claim"].update(bound="__import__(os)"), "unknown function"),
    "a later version": (lambda data: data.update(version=3), "version"),
}


@pytest.mark.parametrize("name", EDITS)
def test_an_edit_is_rejected_even_with_a_fresh_digest(proof, name):
    edit, reason = EDITS[name]
    edit(proof)
    with pytest.raises(InvalidEvidence, match=reason):
        checked_proof(sealed(proof))


@pytest.mark.parametrize("ratios", [[], ["0"], ["-1/2"], ["1/2", "1/4"], ["1/2", "1/2"]])
def test_the_weights_of_a_geometric_scheme_are_never_negative(ratios):
    data = deepcopy(certificate("sgda-2", 2, "all", r=100, mu1="1/3"))
    data["layout"]["ratios"] = ratios
    with pytest.raises(InvalidEvidence, match="positive and increasing"):
        checked_proof(sealed(data))


def test_the_digest_rejects_an_edit_that_leaves_a_valid_proof(proof):
    proof["claim"]["title"] = "Another theorem"
    with pytest.raises(InvalidEvidence, match="changed"):
        checked_proof(proof)
    assert checked_proof(sealed(proof)).statement.claim.title == "Another theorem"


@pytest.mark.parametrize(("quantity", "bound", "ceiling"), [("0*gap", "-gap", "0"), ("-gap", "-2*gap", "1/2")])
def test_a_ceiling_below_one_needs_a_side_that_is_not_negative(quantity, bound, ceiling):
    """Both inequalities quantity <= ceiling·bound are true, and both claims are false."""
    claim = load_claim("gd-pl").edited(quantity=quantity, bound=bound, let={"gap": "norm(grad_F(w(T)))**2"})
    ceilings = first_proof(make_question(claim, 1, 1, {}).statement)
    assert not ceilings.proves
    data = deepcopy(certificate("gd-pl", 1, 1))
    data.update(claim=claim.text.model_dump(mode="json"), upper=ceiling)
    step(data).update(ceiling=ceiling, multipliers={})
    with pytest.raises(InvalidEvidence, match="does not imply"):
        checked_proof(sealed(data))


@pytest.mark.parametrize(
    "path", sorted((Path(__file__).parents[1] / "stored" / "v2" / "proofs").glob("*.json")), ids=lambda path: path.stem
)
def test_a_stored_proof_still_names_the_same_facts(path):
    """None of these files may be edited. They fail if a fact, a point or a pivot changes its name or its meaning."""
    data = json.loads(path.read_text(encoding="utf-8"))
    assert checked_proof(data).ceiling == Fraction(data["upper"]) <= 1
