"""`prove` as a user meets it: both ends of the bracket, the files and the command."""

import json
import subprocess
import sys

import pytest

from shufflecheck import replay
from shufflecheck.kernel.counterexample import confirm
from shufflecheck.library import load_claim, make_claim, save_claim
from shufflecheck.proofs.bracket import worst_case
from shufflecheck.proofs.certificate import replay_proof
from shufflecheck.proofs.floor import Floor
from shufflecheck.proofs.lemmas import epoch_lemma
from shufflecheck.proofs.prove import judge, prove, prove_epoch_inequality
from shufflecheck.proofs.statement import make_question
from shufflecheck.proofs.tightness import tightness, tightness_cell
from shufflecheck.proofs.trials import first_proof
from shufflecheck_problems.errors import InputError, TooLarge

SMG = load_claim("smg-1")
DESCENT = make_claim(
    {
        "method": "sgd",
        "order": "any",
        "assume": ["smooth", "bounded-below"],
        "require": ["n <= 1", "eta <= 1/L"],
        "quantity": "mean-grad-sq",
        "bound": "Delta/(eta*T*(1 - eta*L/2))",
    }
)


def scaled(claim, factor):
    return claim.edited(bound=f"{factor}*({claim.text.bound})")


def shufflecheck(*arguments, cwd):
    program = [sys.executable, "-c", "from shufflecheck.cli import main; main()"]
    return subprocess.run([*program, *map(str, arguments)], cwd=cwd, capture_output=True, text=True)


@pytest.mark.parametrize(
    ("claim", "n", "epochs", "settings"),
    [
        ("smg-1", 2, 14, {"beta": 0}),
        ("smg-1", 3, 6, {"L": "1/3"}),
        ("smg-1", 2, 6, {"schedule": "cosine"}),
        ("smg-2", 3, 8, {}),
        ("smg-3", 2, 8, {"beta": 0}),
        ("sgda-1", 2, 1, {"mu2": "1/5"}),
        ("sgda-1", 3, 4, {}),
    ],
)
def test_a_real_function_meets_the_ceiling(claim, n, epochs, settings):
    result = prove(claim, n=n, epochs=epochs, set=settings)
    assert result.verdict == "proved"
    assert 0.999 * result.upper < result.lower <= result.upper


def test_the_verdict_flips_at_the_worst_case(tmp_path):
    """The worst case is 0.27627 of the bound."""
    above = prove(scaled(SMG, "0.2763"), n=2, epochs=14, beta=0, out=tmp_path)
    assert (above.verdict, above.counterexample) == ("proved", None)
    assert replay_proof(json.loads(above.certificate.read_text())).upper == above.upper
    below = prove(scaled(SMG, "0.2762"), n=2, epochs=14, beta=0, out=tmp_path)
    assert (below.verdict, below.certificate) == ("refuted", None)
    setting = replay(below.counterexample).instance.setting
    assert (setting.n, setting.T, setting.values["beta"]) == (2, 14, 0)


@pytest.mark.parametrize("epochs", [1, 6, "all"])
def test_a_bound_that_is_attained_is_proved(epochs):
    result = prove(DESCENT, n=1, epochs=epochs)
    assert (result.verdict, result.upper) == ("proved", 1)
    assert result.lower == pytest.approx(1, abs=1e-4)


def test_an_unbounded_worst_case_is_refuted():
    result = prove(SMG.edited(bound="4*Delta/((1 - beta)*S1)"), n=2, epochs=4)
    assert result.verdict == "refuted"
    assert result.as_json()["upper"] is None


def test_a_ceiling_above_one_refutes_nothing():
    ceiling = first_proof(make_question(scaled(SMG, "0.01"), 2, 4, {}).statement)
    result = judge(ceiling, Floor(0.5))
    assert (result.verdict, result.evidence) == ("inconclusive", None)
    assert result.lower < 1 < result.upper
    with pytest.raises(RuntimeError, match="above the ceiling"):
        judge(ceiling, Floor(100.0))


def test_the_api_writes_nothing_unless_asked(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    result = prove("smg-1", n=2, epochs=2)
    assert (result.certificate, list(tmp_path.iterdir())) == (None, [])
    assert "T = 2" in str(result)
    assert "proved" in result._repr_html_()


@pytest.mark.parametrize(
    ("claim", "options", "named"),
    [
        ("smg-1", {"eta": 1}, "eta(1) <= 1/(L*sqrt(K))"),
        (DESCENT, {}, "n <= 1"),
        ("sgda-1", {"set": {"r": 55}}, "r >= 14"),
        ("sgda-1", {"set": {"mu2": 2}}, "mu2 <= L"),
    ],
)
def test_an_unmet_requirement_is_named(claim, options, named):
    result = prove(claim, n=2, epochs=3, **options)
    assert (result.verdict, result.lower, result.upper) == ("inapplicable", None, None)
    assert named in result.note


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"n": 0}, "n must be at least 1"),
        ({"n": 2.5}, "whole number"),
        ({"epochs": 0}, "epochs must be at least 1"),
        ({"epochs": "many"}, "'all'"),
        ({"beta": 1}, "less than 1"),
        ({"eta": "-1"}, "eta must be positive"),
        ({"eta": "nan"}, "finite number"),
        ({"eta": 0.1, "set": {"eta": 0.1}}, "twice"),
        ({"set": {"L": 0}}, "L must be positive"),
        ({"set": {"theta": 1}}, "did you mean 'Theta'"),
        ({"set": {"schedule": "cosine"}, "epochs": "all"}, "vary"),
    ],
)
def test_bad_input_is_named(options, message):
    with pytest.raises(InputError, match=message):
        prove("smg-1", **{"n": 2, "epochs": 3} | options)


@pytest.mark.parametrize(("n", "epochs"), [(1000, 1000), (2, 10**9), (10**12, "all")])
def test_a_large_program_is_refused_with_what_would_fit(n, epochs):
    with pytest.raises(TooLarge, match=r"Gram matrices of order .* What would fit: \w"):
        prove("smg-2", n=n, epochs=epochs)


def epoch_ceiling(claim, n, falls, noise):
    return first_proof(make_question(epoch_lemma(claim, falls, noise, "lemma"), n, "all", {}).statement)


@pytest.mark.parametrize("n", [1, 2, 4])
@pytest.mark.parametrize("method", ["sgda", "alt-sgda"])
def test_the_epoch_inequality_of_the_games(method, n):
    claim, noise = load_claim("sgda-1").edited(method=method), "eta**3*L**2*tau**2/n"
    assert epoch_ceiling(claim, n, {"grad_sq": "eta/r", "dual_grad_sq": "eta/18"}, noise).value < 0.09
    # On f = -y²/4, V falls by less than η‖∇₂f‖²; on f = x²/2, by less than 4(η/r)‖∇Φ‖².
    for too_much in ({"dual_grad_sq": "eta"}, {"grad_sq": "4*eta/r"}) if n == 2 else ():
        assert not epoch_ceiling(claim, n, too_much, noise).proves


def test_the_command(tmp_path):
    done = shufflecheck("prove", "sgda-2", "--n", 2, "--epochs", "all", "--set", "r=100", "--json", cwd=tmp_path)
    result = json.loads(done.stdout)
    assert (done.returncode, result["verdict"], result["parameters"]["r"]) == (0, "proved", "100")
    assert result["lower"] <= result["upper"] < 1
    assert shufflecheck("replay", result["certificate"], cwd=tmp_path).returncode == 0
    path = tmp_path / result["certificate"]
    path.write_text(path.read_text().replace('"r": "100"', '"r": "99"'))
    assert shufflecheck("replay", path, cwd=tmp_path).returncode == 3

    save_claim(scaled(SMG, "0.01"), tmp_path / "false.toml")
    for claim, more, status in [("false.toml", [3], 1), ("smg-1", [3, "--eta", 1], 4), ("smg-1", ["x"], 2)]:
        assert shufflecheck("prove", claim, "--n", 2, "--epochs", *more, cwd=tmp_path).returncode == status


def test_a_plugins_proof_replays_without_the_plugin(tmp_path):
    (tmp_path / "mine.py").write_text(
        "from shufflecheck.methods import Method, register\n"
        "@register\n"
        "class Half(Method):\n"
        "    name = 'half'\n"
        "    def step(self, s, grad, p):\n"
        "        return s.replace(w=s.w - p.lr / 2 * grad(s.w))\n"
    )
    save_claim(scaled(DESCENT, 2), tmp_path / "half.toml")
    (tmp_path / "half.toml").write_text((tmp_path / "half.toml").read_text().replace('"sgd"', '"half"'))
    done = shufflecheck("prove", "half.toml", "--n", 1, "--epochs", 3, "--plugin", "mine.py", "--json", cwd=tmp_path)
    certificate = tmp_path / json.loads(done.stdout)["certificate"]
    assert replay_proof(json.loads(certificate.read_text())).verdict == "proved"


def test_the_reports_files_say_what_they_claim():
    found = tightness_cell(SMG).work()
    assert found.bracket.verdict == "proved"
    assert 0.99 * found.bracket.upper < found.bracket.lower <= found.bracket.upper
    assert all(name in found.section.model_dump_json() for name in found.files)
    assert found.files
    assert all(replay_proof(json.loads(text)).verdict == "proved" for text in found.files.values())


def test_tightness_says_why_it_has_no_proof():
    assert tightness(SMG.edited(require=["n >= 100"])).bracket.verdict == "inapplicable"
    found = tightness(SMG.edited(method="adam", require=["T == 2", "eta(1) <= 1"]))
    assert found.bracket.upper is None
    assert found.bracket.verdict == "refuted" or "not linear" in found.section.blocks[0].text


NOISY = make_claim(
    {
        "method": "sgd",
        "order": "any",
        "assume": ["smooth", "bounded-below", "variance"],
        "require": ["eta <= 1/(2*L)"],
        "quantity": "mean-grad-sq",
        "bound": "4*Delta/(eta*T) + 6*eta**2*L**2*sigma**2",
    }
)


def test_the_first_line_names_all_that_was_fixed():
    result = prove("smg-1", n=2, epochs="all", eta="1/8", set={"sigma": 3}, rounds=0)
    assert str(result).splitlines()[0] == "smg-1: proved only at n = 2, η = 1/8, β = 1/2, L = 1, Θ = 0, sigma = 3"
    assert (result.origins["eta"], result.origins["beta"]) == ("given", "default")


def test_a_requirement_on_the_free_constants_is_named():
    tied = NOISY.edited(require=["eta <= 1/(2*L)", "sigma**2 <= L*Delta"], bound="4*Delta/(eta*T)")
    result = prove(tied, n=2, epochs=3, rounds=0)
    assert result.verdict == "proved"
    assert "provided that sigma**2 <= L*Delta" in result.covers


@pytest.mark.parametrize("relation", ["==", "<="])
def test_no_step_is_chosen_at_a_hidden_horizon(relation):
    """At T = 1 the step is 5, and the claim is false."""
    result = prove(NOISY.edited(require=[f"eta {relation} 5/(L*sqrt(T))"]), n=2, epochs="all")
    assert (result.verdict, result.upper) == ("inconclusive", None)
    assert "give a number of epochs" in result.note


def test_a_proof_about_an_empty_class_says_so():
    keys = {"order": "iid", "assume": ["strongly-convex", "bounded-gradient"], "require": ["lr < 1/mu"]}
    claim = NOISY.edited(**keys, quantity="last-dist-sq", bound="(1 - lr*mu)**(n*T)*R**2 + lr*G**2/mu")
    result = prove(claim, n=2, epochs=2, rounds=1)
    assert (result.verdict, result.lower) == ("proved", None)
    assert "No function of the class was found: it is empty" in result.note


def test_an_epoch_inequality_is_about_every_epoch():
    """Shuffling once helps the first epoch as much as reshuffling helps each."""
    inequality = {"n": 3, "falls": {"grad_sq": "eta/4"}, "noise": "eta**3*L**2*sigma**2/(20*n)"}
    result = prove_epoch_inequality(NOISY.edited(order="rr"), **inequality, rounds=0)
    assert result.verdict == "proved"
    assert "eta/4" in str(replay_proof(json.loads(result.evidence)))
    assert prove_epoch_inequality(NOISY.edited(order="so"), **inequality, rounds=0).verdict != "proved"


@pytest.mark.parametrize("bound", ["Min(1, 1/g0)", "Min(4*Delta/(eta*T), L*Delta/sigma) + sigma**2"])
def test_a_bound_that_is_not_linear_ends_with_a_verdict(bound):
    assert prove(NOISY.edited(bound=bound), n=1, epochs=2, rounds=1).verdict in ("refuted", "inconclusive")


def test_a_momentum_that_is_1_in_floats_ends_with_a_verdict():
    assert prove("smg-1", n=2, epochs=2, beta="0.99999999999999999999", rounds=1).verdict != "refuted"


def test_the_ends_are_rounded_outwards():
    result = prove(scaled(DESCENT, 3), n=1, epochs=2)
    assert result.lower < 1 / 3 < result.upper
    assert "0.333333" in str(result)
    assert "0.333333333," not in str(result)


@pytest.mark.parametrize(
    ("name", "n", "epochs"),
    [
        ("drift-lemma", 3, "all"),
        ("extragradient", 1, 4),
        ("extragradient", 1, "all"),
        ("gd-potential", 1, 4),
        ("minibatch", 3, "all"),
        ("nasg", 2, 3),
        ("prox-rr", 2, "all"),
        ("rr-convex-average", 2, 3),
        ("saga", 3, "all"),
        ("sampling-without-replacement", 3, 1),
        ("sgd-convex-average", 2, "all"),
        ("sgd-pl-own-assumption", 2, 3),
        ("sgda-strongly-monotone", 2, 3),
    ],
)
def test_a_published_result_is_proved_and_replays(name, n, epochs):
    ceiling = first_proof(make_question(load_claim(name), n, epochs, {}).statement)
    result = judge(ceiling)
    assert result.verdict == "proved"
    assert replay_proof(json.loads(result.evidence)).upper == result.upper


def test_the_worst_case_is_offered_to_the_falsifier():
    """The worst case of a subgradient method has the value RG/√(T + 1)."""
    keys = {"assume": ["convex", "bounded-gradient"], "require": ["G == 1", "R == 1", "eta == 1/2"]}
    claim = DESCENT.edited(**keys, quantity="Min(F(w(t)) - F_star, (t, 0, T))", bound="0.499")
    problem, setting = worst_case(make_question(claim, 1, 3, {}).statement.setting)
    assert confirm(problem, setting).refutes


def test_a_limit_on_time_ends_the_work():
    result = prove("smg-1", n=2, epochs=50, seconds=1e-9)
    assert (result.verdict, result.upper) == ("inconclusive", None)
    assert "the time ran out" in result.note


def test_an_assumption_may_speak_of_the_values_of_components():
    lipschitz = "f(j, w) - f(j, v) <= L*norm(w - v)**2 + G**2/(4*L)"
    claim = load_claim("smg-3")
    result = prove(claim.edited(assume=[*claim.assume, lipschitz]), n=2, epochs=2, rounds=0)
    assert result.verdict == "proved"
