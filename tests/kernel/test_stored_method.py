"""A method in a stored file is read as the lines that it holds, and cannot pass for a built-in one."""

import pytest

from shufflecheck.kernel.stored_method import FirstFormat, NamedLines, load_method, store_method
from shufflecheck.language.method import written_method
from shufflecheck.language.text import MethodText
from shufflecheck.library.methods import get_method
from shufflecheck_problems.errors import InputError

OWN = written_method("own", MethodText(start={"m": "0"}, step=("m = m/2 + grad(w)", "w = w - lr*m")))
FIRST = {
    "name": "own",
    "game": False,
    "slots": [("w", 0), ("m", 0)],
    "queries": [["w - m"]],
    "step": ["w - lr*g0", "m/2 + g0"],
    "end_epoch": ["w", "m"],
}


def test_only_a_users_named_method_is_stored():
    assert load_method(store_method(OWN)) == OWN
    assert store_method(OWN, named=False) is None
    assert load_method(store_method(get_method("smg"))) is None


def test_a_file_cannot_redefine_a_built_in_method():
    with pytest.raises(InputError, match="redefines the built-in method 'sgd'"):
        load_method(NamedLines(name="sgd", step=("w = w + lr*grad(w)",)))


def test_the_first_format_assigns_all_slots_at_once():
    lines = MethodText(
        start={"m": "0*w"}, step=("g0 = grad(w - m)", "w, m = w - lr*g0, m/2 + g0"), end_epoch=("w, m = w, m",)
    )
    assert load_method(FirstFormat(**FIRST)) == written_method("own", lines)


@pytest.mark.parametrize("slots", [[("m", 0), ("w", 0)], [("w", 0), ("m", 1)], [("w", 0), ("m", -1)]])
def test_the_iterates_come_first_and_each_buffer_is_like_one_of_them(slots):
    with pytest.raises(InputError, match="slots are not valid"):
        load_method(FirstFormat(**FIRST | {"slots": slots}))
