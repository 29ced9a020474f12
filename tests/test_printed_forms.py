"""Theorems in the forms in which papers print them are proved, and their certificates prove nothing that is false."""

import json
from dataclasses import replace
from functools import cache

import pytest

from shufflecheck import load_claim
from shufflecheck.kernel.whole.certificate import replay_whole_proof
from shufflecheck.whole.appendix import appendix
from shufflecheck.whole.covering import find_proof
from shufflecheck.whole.elimination import NoProof
from shufflecheck_problems.errors import InvalidEvidence

RR, SGD = load_claim("rr-strongly-convex"), load_claim("sgd-strongly-convex")
RR_NOISE, SGD_NOISE = "lr**2*L*n*sigma_star**2/(2*mu)", "2*lr*sigma_star**2/mu"
FOR_ACCURACY = ["lr <= 1/(2*L)", "4*lr*sigma_star**2 <= eps*mu"]
CONVEX = load_claim("sgd-convex-average")
TUNED = "lr == Min(1/(4*L), R/(sigma_star*sqrt(2*T)))"
IN_THE_MEAN = ["lr <= 1/(4*L)", "4*lr*sigma_star**2 <= eps"]

FORMS = {
    "an exponential for a factor in each step": (
        RR.edited(bound=f"exp(-lr*mu*n*T)*R**2 + {RR_NOISE}"),
        {"bound": f"exp(-3*lr*mu*n*T)*R**2 + {RR_NOISE}"},
    ),
    "a slower rate with the same noise": (
        SGD.edited(bound=f"(1 - lr*mu/2)**T*R**2 + {SGD_NOISE}"),
        {"bound": f"(1 - 3*lr*mu)**T*R**2 + {SGD_NOISE}"},
    ),
    "T - 1 in an exponential": (
        SGD.edited(bound=f"exp(-lr*mu*(T - 1))*R**2 + {SGD_NOISE}"),
        {"bound": f"exp(-lr*mu*(T + 9))*R**2 + {SGD_NOISE}"},
    ),
    "a step with a logarithm": (
        RR.edited(require=["lr == log(n*T)/(mu*n*T)", "n*T >= L/mu*log(n*T)"], bound=f"R**2/(n*T) + {RR_NOISE}"),
        {"bound": f"R**2/(n*T)**3 + {RR_NOISE}"},
    ),
    "the steps that an accuracy needs": (
        SGD.edited(parameters=["eps"], require=[*FOR_ACCURACY, "T >= log(2*R**2/eps)/(lr*mu)"], bound="eps"),
        {"require": [*FOR_ACCURACY, "T >= log(2*R**2/eps)/(3*lr*mu)"]},
    ),
    "a step that is a Min": (
        CONVEX.edited(require=[TUNED], bound="4*L*R**2/T + 3*R*sigma_star/sqrt(T)"),
        {"bound": "4*L*R**2/T + R*sigma_star/(30*sqrt(T))"},
    ),
    "a reshuffled step that is a Min with a cube root": (
        load_claim("rr-nonconvex").edited(
            require=["Theta == 0", "eta == Min(1/(6*L), cbrt(n*Delta/(15*sigma**2*L**2*T)))"],
            bound="24*L*Delta/T + 15*(L*Delta*sigma/T)**(2/3)/cbrt(n)",
        ),
        {"order": "any"},
    ),
    "the steps that an accuracy needs in the mean": (
        CONVEX.edited(parameters=["eps"], require=[*IN_THE_MEAN, "T >= 2*R**2/(lr*eps)"], bound="eps"),
        {"require": [*IN_THE_MEAN, "T >= R**2/(99*lr*eps)"]},
    ),
}
"""Each with a change that makes it false."""


@cache
def proof_of(form):
    return find_proof(FORMS[form][0], effort=10)


@pytest.mark.parametrize("form", FORMS)
def test_it_is_proved_and_replayed_and_written_out(form):
    assert replay_whole_proof(json.loads(proof_of(form).text())).scope == "whole"
    assert appendix(proof_of(form)).endswith("\\end{document}\n")


@pytest.mark.parametrize("form", FORMS)
def test_its_certificate_does_not_prove_a_false_neighbour(form):
    claim, change = FORMS[form]
    with pytest.raises(InvalidEvidence):
        replay_whole_proof(json.loads(replace(proof_of(form), claim=claim.edited(**change)).text()))


def test_each_side_of_a_min_needs_its_own_proof():
    proof = proof_of("a step that is a Min")
    first, second = proof.cover.first, proof.cover.second
    for parts in ({"first": second}, {"second": first}, {"first": None}, {"second": None}):
        with pytest.raises(InvalidEvidence):
            replay_whole_proof(json.loads(replace(proof, cover=replace(proof.cover, **parts)).text()))


def test_the_search_does_not_split_at_a_step_that_changes():
    claim = load_claim("sgd-subgradient").edited(
        schedule="nonincreasing", parameters=["c"], require=["eta(t) == n*c/sqrt(t)"], bound="R*G/T"
    )
    with pytest.raises(NoProof):
        find_proof(claim, effort=1)
