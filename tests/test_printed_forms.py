"""Theorems in the forms in which papers print them are proved, and their certificates prove nothing that is false."""

import json
from dataclasses import replace
from functools import cache

import pytest

from shufflecheck import load_claim
from shufflecheck.kernel.whole.certificate import replay_whole_proof
from shufflecheck.whole.appendix import appendix
from shufflecheck.whole.covering import find_proof
from shufflecheck_problems.errors import InvalidEvidence

RR, SGD = load_claim("rr-strongly-convex"), load_claim("sgd-strongly-convex")
RR_NOISE, SGD_NOISE = "lr**2*L*n*sigma_star**2/(2*mu)", "2*lr*sigma_star**2/mu"
FOR_ACCURACY = ["lr <= 1/(2*L)", "4*lr*sigma_star**2 <= eps*mu"]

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
