"""Claims for all their parameters: true ones are proved, and false ones are not, however far out they fail."""

import json
from dataclasses import replace
from functools import cache
from pathlib import Path

import pytest

from shufflecheck import load_claim, make_claim, prove, replay
from shufflecheck.kernel.whole.certificate import Split, WholeProof, derive, replay_whole_proof
from shufflecheck.kernel.whole.epoch import EpochPlan
from shufflecheck.kernel.whole.ratio import Ratio
from shufflecheck.kernel.whole.values import Symbolic
from shufflecheck.kernel.whole.windows import WindowsPlan
from shufflecheck.whole.covering import find_proof
from shufflecheck.whole.elimination import NoProof
from shufflecheck_problems.errors import InputError, InvalidEvidence, Unsupported


@cache
def proof_of(name):
    return find_proof(load_claim(name), effort=10)


@pytest.mark.parametrize(
    "name",
    [
        *("smg-1", "smg-2", "smg-3", "sgda-1", "sgda-2"),
        *("smg-1-diminishing", "smg-2-exponential", "smg-3-cosine"),
        *("drift-lemma", "rr-convex-average", "rr-strongly-convex", "prox-so"),
    ],
)
def test_a_theorem_is_proved_whole_and_its_file_is_checked_again(name):
    proof = proof_of(name)
    assert proof.scope == "whole"
    assert replay_whole_proof(json.loads(proof.text())).claim.text == load_claim(name).text


def test_an_exponential_rate_may_multiply_the_distance_at_the_start():
    bound = "exp(-n*lr*mu*T/2)*norm(w(0) - w_star)**2 + 18*lr**2*n*L*sigma_star**2/mu"
    assert find_proof(load_claim("rr-mean-strongly-convex").edited(bound=bound), effort=3).scope == "whole"


def test_single_shuffle_momentum_needs_no_limit_on_its_steps_but_does_need_its_floor():
    unlimited = load_claim("smg-3").edited(require=[])
    proof = find_proof(unlimited, effort=20)
    assert proof.scope == "whole"
    without_floor = unlimited.edited(bound="Delta1/((1 - beta**n)*S1) + L**2*G**2*S3/S1")
    with pytest.raises(InvalidEvidence):
        replay_whole_proof(json.loads(replace(proof, claim=without_floor).text()))


def test_the_search_does_not_split_at_an_atom():
    """The limits of the power cross, and the claim is false without its noise term."""
    with pytest.raises(NoProof):
        find_proof(load_claim("rr-strongly-convex").edited(bound="exp(-lr*mu*T)**n*R**2"), effort=1)


PLAIN = load_claim("any-order-nonconvex")
NOISE = "45*sigma**2*L**2*eta**2"

FAR_OUT = {
    # In any order the noise does not fall with n, with T, or faster than η².
    "n above a million": f"4*Delta/(eta*T) + {NOISE}*10**6/n",
    "steps below a millionth": f"4*Delta/(eta*T) + {NOISE}*10**6*eta*L",
    "long runs": f"4*Delta/(eta*T) + {NOISE}*10**9/T",
    "n == 7": f"(4*Delta/(eta*T) + {NOISE})*(n - 7)**2",
    "Theta == 1/3": f"(4*Delta/(eta*T) + {NOISE})*Min(1, 10**20*(3*Theta - 1)**2)",
}
NEAR_ONE = PLAIN.edited(
    method="smg", require=["eta <= 1/(10*L*sqrt(1 + Theta))"], bound=f"4000*(1 - beta)*Delta/(eta*T) + {NOISE}"
)


@pytest.mark.parametrize("where", FAR_OUT)
def test_a_claim_that_fails_only_far_out_is_not_proved(where):
    claim = PLAIN.edited(bound=FAR_OUT[where])
    with pytest.raises(NoProof):
        find_proof(claim, effort=1)
    with pytest.raises(InvalidEvidence):
        replay_whole_proof(json.loads(replace(proof_of("any-order-nonconvex"), claim=claim).text()))


@pytest.mark.parametrize(
    ("claim", "restriction"), [(PLAIN.edited(bound=FAR_OUT["n == 7"]), "n >= 8"), (NEAR_ONE, "beta <= 999/1000")]
)
def test_such_a_claim_is_proved_short_of_where_it_fails_and_no_further(claim, restriction):
    with pytest.raises(NoProof):
        find_proof(claim, effort=1)
    part = find_proof(claim, (restriction,), effort=5)
    assert part.scope == "part" and restriction in part.covers
    with pytest.raises(InvalidEvidence):
        replay_whole_proof(json.loads(replace(part, restrictions=()).text()))


@pytest.mark.parametrize(
    ("name", "change"),
    [
        ("smg-2", {"order": "any"}),
        ("smg-2", {"order": "so"}),
        ("smg-2", {"order": "iid"}),
        ("smg-2", {"clock": "steps"}),
        ("smg-2", {"schedule": "any"}),
        ("smg-2", {"require": ["eta(T) <= 1/(L*sqrt(D))"]}),
        ("smg-2", {"require": ["eta(1) >= 1/(L*sqrt(D))"]}),
        ("smg-2", {"require": ["eta(t + 1) <= 1/(L*sqrt(D))", "eta(1) > 0"]}),
        ("smg-2", {"quantity": "last-grad-sq"}),
        ("smg-2", {"quantity": "Sum(eta(t)*norm(grad_F(w(t - 1)))**2, (t, 1, T + 5))/S1"}),
        ("smg-2", {"quantity": "Max(norm(grad_F(w(t - 1)))**2, (t, 1, T))"}),
        ("smg-2", {"bound": "4*Delta/((1 - beta)*S1) + 30*sigma**2*L**2/(n*(1 - beta))*eta(1)**3/S1"}),
        ("smg-3", {"order": "any"}),
        ("smg-3", {"order": "flip-flop"}),
        ("smg-3", {"method": "sgd-momentum"}),
        ("smg-3", {"require": ["eta(1) <= 1/L"]}),
        ("smg-1-diminishing", {"schedule": "nonincreasing", "parameters": ["gamma", "lam"]}),
        ("sgda-2", {"require": ["eta <= 1/(6*L*sqrt(1 + Theta/n))", "r >= 14*(L/mu2)**2", "mu2 <= L"]}),
        ("rr-convex-average", {"assume": ["smooth", "mean-convex"]}),
        ("rr-convex-average", {"order": "ig"}),
        ("rr-strongly-convex", {"assume": ["smooth", "convex", "mean-strongly-convex"]}),
        ("rr-strongly-convex", {"bound": "(1 - lr*mu)**(3*n*T)*R**2 + lr**2*L*n*sigma_star**2/(2*mu)"}),
        ("rr-strongly-convex", {"assume": ["smooth", "strongly-convex", "regulariser"]}),
        ("drift-lemma", {"order": "so"}),
        ("drift-lemma", {"quantity": "Sum(norm(w(t, i) - w(t))**2, (i, 0, n - 1))"}),
        ("drift-lemma", {"quantity": "Mean(norm(w(t, i) - w(t))**2, (i, 0, 9*n))"}),
        ("drift-lemma", {"quantity": "Mean(norm(w(t, i) - w(0))**2, (i, 0, n - 1))"}),
    ],
)
def test_a_certificate_does_not_prove_another_claim(name, change):
    moved = replace(proof_of(name), claim=load_claim(name).edited(**change))
    with pytest.raises(InvalidEvidence):
        replay_whole_proof(json.loads(moved.text()))


@pytest.mark.parametrize(
    ("change", "plan"),
    [
        ({"quantity": "Mean(cos(j)*norm(grad_f(j, w(T)))**2, (j, 1, n))"}, EpochPlan()),
        ({"quantity": "norm(grad_f(1, w(T)))**2"}, EpochPlan()),
        ({"quantity": "norm(grad_F(w(T))) + norm(w(T))"}, EpochPlan()),
        ({"quantity": "Mean(norm(grad_F(w(t)))**4, (t, 1, T))"}, EpochPlan()),
        ({"quantity": "F(Mean(w(t), (t, 1, T))) - F_star"}, EpochPlan()),
        ({"bound": "Min(norm(grad_F(w(t)))**2, (t, 1, T))"}, EpochPlan()),
        ({"method": "adam"}, EpochPlan()),
        ({"method": {"step": ["w = w - lr/k*grad(w)"]}}, EpochPlan()),
        ({"method": "ssmg", "order": "ig"}, WindowsPlan()),
    ],
)
def test_what_a_proof_method_does_not_understand_is_refused(change, plan):
    with pytest.raises(Unsupported):
        derive(PLAIN.edited(**change), plan)


@pytest.mark.parametrize(
    "change",
    [
        {"method": {"start": {"m": "0"}, "step": ["m = beta*m + grad(w - lr*m)", "w = w - lr*m"]}},
        {"method": {"start": {"m": "0"}, "step": ["m = -beta*m + grad(w)", "w = w - lr*m"]}},
        {"method": {"start": {"m": "0"}, "step": ["m = 2*m + grad(w)", "w = w - lr*m"]}},
        {"method": {"start": {"m": "0"}, "step": ["m = beta*m + grad(w) + w", "w = w - lr*m"]}},
        {"method": {"start": {"m": "0"}, "step": ["m = beta*m + t*grad(w)", "w = w - lr*m"]}},
        {"method": {"start": {"m": "w"}, "step": ["m = beta*m + grad(w)", "w = w - lr*m"]}},
        {"method": "smg"},
        {"quantity": "Mean(norm(m(t))**2, (t, 1, T))"},
    ],
)
def test_windows_take_only_an_average_of_past_gradients(change):
    with pytest.raises(Unsupported):
        derive(load_claim("smg-3").edited(**change), WindowsPlan())


def test_every_cell_of_a_split_needs_a_proof_or_must_be_empty():
    proof, n = proof_of("smg-1"), Ratio.symbol("n")
    WholeProof(proof.claim, Split(n - 1, proof.cover, None)).check()
    for cover in (
        None,
        Split(n - 2, proof.cover, None),
        Split(2 - n, None, proof.cover),
        Split(n - Ratio.of(3) / 2, proof.cover, None),
    ):
        with pytest.raises(InvalidEvidence, match="no proof"):
            WholeProof(proof.claim, cover).check()
    for polynomial in (Ratio.symbol("eta") - 1, Ratio.symbol("_tick"), 1 / (n - 2)):
        with pytest.raises(InvalidEvidence, match="split"):
            WholeProof(proof.claim, Split(polynomial, proof.cover, proof.cover)).check()


def test_a_step_rule_with_two_limits_is_split():
    keys = PLAIN.text.model_dump() | {"require": ["eta <= Min(1/(10*L), 1/(10*L*Theta))"]}
    assert find_proof(make_claim(keys), effort=5).scope == "whole"


@pytest.mark.parametrize(
    ("quantity", "bound"),
    [
        ("Mean(f(j, w(t)) - F(w(t)), (j, 1, n))", "0"),
        ("2*dot(w(t), grad_F(w(t)))", "norm(w(t))**2 + 2*norm(grad_F(w(t)))**2"),
    ],
)
def test_a_lemma_that_needs_no_fact_is_proved(quantity, bound):
    assert find_proof(PLAIN.edited(quantity=quantity, bound=bound), effort=2).scope == "whole"


def test_the_command_proves_and_replays(cli):
    status, result = cli("prove smg-2 --rounds 1 --json")
    assert (status, result["verdict"], result["scope"], result["counterexample"]) == (0, "proved", "whole", None)
    status, again = cli(f"replay {result['certificate']} --json")
    assert (status, again["verdict"], again["scope"], again["covers"]) == (0, "proved", "whole", result["covers"])
    data = json.loads(Path(result["certificate"]).read_bytes())
    data["claim"]["order"] = "any"
    Path("changed.json").write_text(json.dumps(data))
    assert cli("replay changed.json")[0] == 3


def test_all_frees_one_parameter_and_a_number_fixes_it(cli):
    status, result = cli("prove smg-2 --rounds 1 --n all --epochs all --beta 1/3 --json")
    assert (status, result["verdict"], result["scope"]) == (0, "proved", "part")
    assert result["covers"].endswith("with beta == 1/3")
    assert replay(result["certificate"]).scope == "part"
    assert cli("prove smg-2 --rounds 1 --n 3 --epochs all --eta all --json")[1]["covers"].endswith("with n == 3")


def test_a_step_rule_is_kept_when_its_other_symbols_are_fixed():
    fixed = ("n == 3", "beta == 1/2", "L == 1", "Theta == 0")
    assert find_proof(load_claim("smg-2"), fixed, effort=2).scope == "part"


def test_a_false_claim_is_refuted(tmp_path):
    result = prove(PLAIN.edited(bound="4*Delta/(eta*T)"), rounds=2, out=tmp_path)
    assert (result.verdict, result.certificate) == ("refuted", None)
    assert replay(result.counterexample).verdict == "refuted"


def test_an_undecided_claim_gives_a_part_and_the_obstacle(tmp_path):
    # The prover cannot read a floor, so for it the variance may grow without limit.
    claim = load_claim("rr-nonconvex").edited(require=["eta <= 1/(6*L)", "Theta <= floor(1/n)"])
    result = prove(claim, rounds=1, out=tmp_path)
    assert (result.verdict, result.scope) == ("inconclusive", "part")
    assert "No proof" in result.note and "Theta == 0" in result.covers
    assert replay(result.certificate).scope == "part"


def test_only_a_parameter_by_which_the_bound_divides_is_not_zero():
    claim = PLAIN.edited(parameters=list("abcghk"), bound="a/(g*h**2/k) + 1/(b + c) + Min(1, 1/a)")
    intervals = Symbolic(claim).symbols.intervals
    assert [name for name in "abcghk" if not intervals[name].has_low] == ["a", "g", "h", "k"]


def test_replay_shows_the_lines_of_the_method_that_the_file_holds(tmp_path):
    data = json.loads(proof_of("any-order-nonconvex").text())
    data["claim"]["method"] = "mine"
    data["method"] = {"name": "mine", "step": ["w = w - lr*grad(w)"]}
    (tmp_path / "mine.json").write_text(json.dumps(data), encoding="utf-8")
    assert "w = w - lr*grad(w)" in str(replay(tmp_path / "mine.json"))


def test_a_proof_about_no_function_says_so():
    claim = load_claim("rr-strongly-convex")
    result = prove(claim.edited(assume=[*claim.assume, "bounded-gradient"]), rounds=1)
    assert result.verdict == "proved" and "no function" in result.note


def test_requirements_that_nothing_meets_prove_nothing():
    assert prove(PLAIN.edited(require=["eta <= -1/L"])).verdict == "inapplicable"


@pytest.mark.parametrize(
    "options", [{"seconds": 0}, {"n": 0}, {"beta": 1, "n": "all"}, {"set": {"mu": 1}}, {"eta": "fast"}]
)
def test_bad_options_are_refused(options):
    with pytest.raises(InputError):
        prove("smg-1", **options)
