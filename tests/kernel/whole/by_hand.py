"""For tests that compare what the kernel derives with forms that are written out by hand."""

import pytest

from shufflecheck.kernel.gram.linear import UNIT, scalar
from shufflecheck.kernel.whole.ratio import Ratio
from shufflecheck.kernel.whole.symbols import TICK
from shufflecheck.library import make_claim
from shufflecheck_problems.errors import Unsupported

n, b, T, L, L_F, mu, eta, beta = map(Ratio.symbol, ("n", "b", "T", "L", "L_F", "mu", "eta", "beta"))
now = Ratio.symbol(TICK)
one = scalar(UNIT)


def claim_of(**keys):
    return make_claim(
        {"method": "sgd", "order": "rr", "assume": ["smooth"], "quantity": "last-grad-sq", "bound": "1"} | keys
    )


def expanded(form):
    """Two forms are equal exactly if these are."""
    return form.entries() | dict(form.scalars)


def same(left, right):
    return not expanded(left - right)


def all_expanded(forms):
    return {name: expanded(form) for name, form in forms.items()}


def by_name(facts):
    facts = list(facts)
    assert len({fact.name for fact in facts}) == len(facts)
    return {fact.name: expanded(fact.form) for fact in facts}


def refused(message):
    return pytest.raises(Unsupported, match=message)
