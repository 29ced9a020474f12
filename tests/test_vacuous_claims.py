"""A claim about no parameters, or about no function, is true. A proof of it must not pass for a theorem."""

import pytest

from shufflecheck import load_claim, make_claim, prove, replay, save_claim, sharpen
from shufflecheck.kernel.whole.certificate import Cases, Split, WholeProof
from shufflecheck.kernel.whole.ratio import Ratio
from shufflecheck.suite.cells import whole_cell
from shufflecheck.whole import deciding, sharpening
from shufflecheck.whole.covering import find_proof
from shufflecheck.whole.result import if_no_function
from shufflecheck.whole.vacuity import Vacuous, caveat, why_unmet

CONTRACTION = make_claim(
    {
        "method": "sgd",
        "order": "iid",
        "clock": "steps",
        "assume": ["smooth", "strongly-convex"],
        "require": ["n == 1", "lr == 1/L"],
        "quantity": "norm(w(t + 1) - w_star)**2",
        "bound": "(1 - mu/L)*norm(w(t) - w_star)**2",
    }
)


def requiring(*lines, **keys):
    return CONTRACTION.edited(require=[*CONTRACTION.text.require, *lines], **keys)


@pytest.fixture(autouse=True)
def only_the_prover(monkeypatch):
    monkeypatch.setattr(deciding, "_search", lambda *_: deciding._Searched(None, "", inapplicable=True))
    monkeypatch.setattr(deciding, "largest_part", lambda *_: None)
    monkeypatch.setattr(sharpening._Sharpening, "refute", lambda _: None)


def test_a_default_that_the_requirements_rule_out_proves_nothing():
    """The bound holds at the default μ = L/2, and at no μ that the claim allows."""
    bound = "(1 - lr*L/2)**T*R**2 + 2*lr*sigma_star**2/mu"
    claim = CONTRACTION.edited(require=["lr <= 1/(2*L)"], quantity="last-dist-sq", bound=bound)
    assert prove(claim, n=3, rounds=1).covers.endswith("mu == 1/2")
    assert prove(claim.edited(require=["lr <= 1/(2*L)", "mu <= L/10"]), n=3, rounds=1).verdict == "inconclusive"


@pytest.mark.parametrize("line", ["mu > L", "n >= 2", "lr >= 2/L"])
def test_requirements_that_contradict_each_other_are_not_a_theorem(line):
    claim = requiring(line)
    result = prove(claim, rounds=1)
    assert (result.verdict, result.proof) == ("inapplicable", None)
    assert whole_cell(claim, 600).work().certificate is None


def test_sharpen_does_not_run_into_requirements_that_nothing_meets():
    assert sharpen(requiring("lr >= C/L", let={"C": "2"}), "C", rounds=1).proved == 1


def test_requirements_that_only_a_large_n_meets_are_met():
    assert why_unmet(load_claim("svrg")) == ""


def test_a_proof_for_fractional_sizes_alone_says_so():
    assert caveat(find_proof(CONTRACTION)) == ""
    assert "may say nothing" in caveat(find_proof(requiring("T >= 5/4", "T <= 7/4")))


def test_a_file_with_no_cell_is_not_a_proof(tmp_path):
    path = tmp_path / "empty.json"
    path.write_text(WholeProof(requiring("L <= -1"), None).text(), encoding="utf-8")
    assert replay(path).verdict == "inapplicable"


@pytest.mark.parametrize(
    ("line", "empty"),
    [
        ("Mean(norm(grad_f(j, w))**2, (j, 1, n)) <= G**2", True),
        ("norm(grad_F(w)) <= G", True),
        ("norm(grad_F(w(0))) <= G", False),
        ("norm(grad_F(w))**2 <= G*(F(w) - F_star)", False),
    ],
)
def test_a_bounded_gradient_that_is_written_out_leaves_no_function(line, empty):
    claim = CONTRACTION.edited(parameters=["G"], assume=[*CONTRACTION.assume, line])
    assert bool(if_no_function(claim)) == empty


def test_replay_and_pytest_repeat_that_no_function_is_of_the_class(tmp_path, capsys):
    save_claim(CONTRACTION.edited(assume=[*CONTRACTION.assume, "bounded-gradient"]), tmp_path / "empty.toml")
    result = prove(load_claim(tmp_path / "empty.toml"), rounds=1, out=tmp_path / "certificates")
    assert "no function" in replay(result.certificate).note
    options = ["-p", "shufflecheck.pytest_plugin", "-p", "no:cacheprovider", "--assert=plain"]
    assert pytest.main([*options, f"--rootdir={tmp_path}", str(tmp_path / "empty.toml")]) == 0
    assert "proved, stored. But no function" in capsys.readouterr().out


@pytest.mark.parametrize("cover", [Cases(None, None), Split(Ratio.symbol("n") - 2, None, None)])
def test_empty_parts_do_not_add_up_to_a_theorem(cover, tmp_path):
    proof = WholeProof(requiring("lr == Min(1/L, 1/mu)", "T <= 0", bound="-T"), cover)
    path = tmp_path / "empty.proof.json"
    path.write_text(proof.text(), encoding="utf-8")
    assert replay(path).verdict == "inapplicable"
    with pytest.raises(Vacuous, match="no parameters meet"):
        caveat(proof)
