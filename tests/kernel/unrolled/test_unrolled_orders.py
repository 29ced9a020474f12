"""Which components each step uses, under renumbering and when every path is written out."""

from collections import Counter
from itertools import combinations, permutations, product

import pytest
from flint import fmpq
from small_windows import method, statement, window, with_order

from shufflecheck.kernel.unrolled import orders
from shufflecheck.kernel.unrolled.statement import Layout
from shufflecheck.kernel.unrolled.window import Window
from shufflecheck.language.orders import Law, OrderKind
from shufflecheck_problems.errors import TooLarge, Unsupported

STILL = method("w = w")
TABLE = method("p[i] = w", "w = w", start={"p[j]": "w"})


def run(order, n, steps, *, lines=STILL, later=False, enumerated=False, **keys):
    """With `later`, from an unknown state."""
    found = statement({"n": n}, order=order, method=lines, **keys)
    return window(
        found, steps, window(found, 0, enumerated=enumerated).boundary if later else None, enumerated=enumerated
    )


def batches(found):
    [path] = found.paths
    return [[(draw.name, index) for draw, index in moment.batch] for moment in path.moments[1:]]


def law_of(found):
    """The probability of each sequence of batches."""
    law = Counter()
    for path in found.paths:
        law[tuple(tuple(index for _, index in moment.batch) for moment in path.moments[1:])] += path.probability
    return law


def singly(*epochs):
    return tuple((index,) for epoch in epochs for index in epoch)


ONE, THREE = "the epoch from step 1", "the epoch from step 3"


@pytest.mark.parametrize(
    ("order", "expected", "shuffled"),
    [
        ("ig", [("all", 0), ("all", 1), ("all", 0), ("all", 1)], False),
        ("fixed", [("all", 0), ("all", 1), ("all", 0), ("all", 1)], False),
        ("so", [("all", 0), ("all", 1), ("all", 0), ("all", 1)], True),
        ("rr", [(ONE, 0), (ONE, 1), (THREE, 0), (THREE, 1)], True),
        ("any", [(ONE, 0), (ONE, 1), (THREE, 0), (THREE, 1)], False),
        ("flip-flop", [(ONE, 0), (ONE, 1), (ONE, 1), (ONE, 0)], True),
        ("iid", [(f"step {step}, place 1", 0) for step in (1, 2, 3, 4)], True),
    ],
)
def test_components_are_numbered_as_they_are_drawn(order, expected, shuffled):
    found = run(order, 2, 4)
    assert batches(found) == [[component] for component in expected]
    assert {moment.batch[0][0].shuffled for moment in found.paths[0].moments[1:]} == {shuffled}


@pytest.mark.parametrize(
    ("order", "second", "size", "shuffled"),
    [
        ("ig", [("all", 2), ("all", 3)], 4, False),
        ("rr", [(ONE, 2), (ONE, 3)], 4, True),
        ("subsets", [("step 2", 0), ("step 2", 1)], 2, True),
        ("iid", [("step 2, place 1", 0), ("step 2, place 2", 0)], 1, True),
    ],
)
def test_a_batch_takes_the_next_places(order, second, size, shuffled):
    found = run(order, 4, 2, batch=2)
    draw, _ = found.paths[0].moments[2].batch[0]
    assert (batches(found)[1], len(draw.members), draw.shuffled) == (second, size, shuffled)


def test_an_epoch_is_repeated_or_reversed_only_if_the_window_holds_the_one_before():
    found = statement({"n": 2}, order="rr", method=STILL)
    laws = {1: Law.REVERSE, 2: Law.SHUFFLE, 3: Law.REPEAT}
    first, _, second, _, third, _ = (
        moment.batch[0] for moment in Window(found, Layout(), range(6), laws.get, None).paths[0].moments[1:]
    )
    assert not first[0].shuffled
    assert first != second == third
    assert not Window(found, Layout(), range(4, 5), laws.get, None).paths[0].moments[1].batch[0][0].shuffled


@pytest.mark.parametrize("keys", [{"later": True}, {"lines": TABLE}, {"enumerated": True}])
def test_an_order_that_is_shuffled_once_has_no_chance_after_its_start_or_with_fixed_numbers(keys):
    assert not run("so", 2, 0, **keys).numbering.kept.shuffled


@pytest.mark.parametrize(("order", "kept"), [("so", True), ("rr", False), ("flip-flop", False), ("iid", False)])
def test_components_keep_their_numbers_only_if_every_epoch_is_the_same(order, kept):
    found = run(order, 2, 0)
    assert (found.numbering.kept is not None) == kept
    assert len(found.problem.draws) == kept


@pytest.mark.parametrize(("opening", "cycle"), [((Law.SHUFFLE,) * 2, (Law.REPEAT,)), ((Law.FILE,), (Law.SHUFFLE,))])
def test_nor_if_only_the_later_ones_are(opening, cycle):
    found = with_order(statement({"n": 2}), OrderKind("another", "", opening, cycle))
    assert window(found, 0).numbering.kept is None


@pytest.mark.parametrize("order", ["rr", "iid", "any"])
@pytest.mark.parametrize("enumerated", [True, False])
def test_one_component_has_one_order(order, enumerated):
    found = run(order, 1, 2, lines=TABLE, quantity="f(1, w(0))", enumerated=enumerated)
    assert batches(found) == [[("all", 0)]] * 2
    assert not found.problem.draws


@pytest.mark.parametrize(
    ("keys", "reason"),
    [({"lines": TABLE}, "a table needs each path"), ({"quantity": "f(1, w(0))"}, "particular components")],
)
def test_what_tells_components_apart_is_not_renumbered(keys, reason):
    with pytest.raises(Unsupported, match=reason):
        run("rr", 2, 0, **keys)
    assert len(run("rr", 2, 1, enumerated=True, **keys).paths) == 2
    assert len(run("ig", 2, 1, **keys).paths) == 1


@pytest.mark.parametrize("order", ["so", "fixed"])
def test_a_named_component_is_not_the_first_to_be_drawn(order):
    with pytest.raises(Unsupported, match="particular components"):
        run(order, 2, 0, quantity="f(1, w(0))")


ORDERS_OF_THREE = list(permutations(range(3)))


@pytest.mark.parametrize(
    ("order", "n", "batch", "steps", "outcomes"),
    [
        ("ig", 3, 1, 4, [singly([0, 1, 2, 0])]),
        ("rr", 3, 1, 6, [singly(p, q) for p, q in product(ORDERS_OF_THREE, repeat=2)]),
        ("so", 3, 1, 9, [singly(p, p, p) for p in ORDERS_OF_THREE]),
        ("flip-flop", 3, 1, 6, [singly(p, p[::-1]) for p in ORDERS_OF_THREE]),
        ("flip-flop", 2, 1, 8, [singly(p, p[::-1], q, q[::-1]) for p, q in product([(0, 1), (1, 0)], repeat=2)]),
        ("iid", 2, 1, 3, list(map(singly, product(range(2), repeat=3)))),
        ("iid", 2, 2, 1, [(pair,) for pair in product(range(2), repeat=2)]),
        ("subsets", 4, 2, 2, list(product(combinations(range(4), 2), repeat=2))),
        ("rr", 4, 2, 2, [(pair, tuple(sorted({0, 1, 2, 3} - {*pair}))) for pair in combinations(range(4), 2)]),
    ],
)
def test_the_paths_that_are_written_out_have_the_law_of_the_order(order, n, batch, steps, outcomes):
    found = run(order, n, steps, batch=batch, enumerated=True)
    assert law_of(found) == dict.fromkeys(outcomes, fmpq(1, len(outcomes)))


@pytest.mark.parametrize(
    ("order", "steps"), [("any", range(2)), ("fixed", range(2)), ("so", range(2, 4)), ("flip-flop", range(2, 4))]
)
def test_paths_are_not_written_out_for_an_adversary_or_without_the_epoch_that_is_repeated(order, steps):
    with pytest.raises(Unsupported, match="cannot be written out"):
        run(order, 2, steps, later=True, enumerated=True)


def test_an_adversary_does_not_have_to_repeat_itself():
    found = statement({"n": 2}, order="rr", method=STILL)
    with pytest.raises(Unsupported, match="cannot be written out"):
        Window(found, Layout(enumerated=True), range(4), {1: Law.SHUFFLE, 2: Law.ADVERSARY}.get, None)


@pytest.mark.parametrize(("order", "rounds"), [("rr", [True, False, False, True]), ("iid", [True] * 4)])
def test_a_round_starts_where_all_components_may_be_drawn(order, rounds):
    assert list(map(run(order, 3, 0).numbering.starts_round, range(4))) == rounds


@pytest.mark.parametrize(
    ("order", "n", "batch", "expected"),
    [
        ("rr", 4, 1, {(3, "f2 of " + ONE), (3, "f2 of the epoch from step 5")}),
        ("so", 4, 1, {(3, "f2 of all")}),
        ("flip-flop", 4, 1, {(3, "f2 of " + ONE)}),
        (
            "so",
            8,
            2,
            {(place, f"f{member} of all") for place in (5, 6, 7) for member in (3, 4)}
            | {(7, "f5 of all"), (7, "f6 of all")},
        ),
    ],
)
def test_a_gradient_is_independent_only_of_the_places_after_its_batch_in_a_fresh_permutation(order, n, batch, expected):
    found = run(order, n, 8, lines="sgd", batch=batch)
    names = [
        fact.name.split("; ") for draw in found.problem.draws for fact in draw.facts() if "exchangeable" in fact.name
    ]
    assert {(int(place), gradient[1:].partition("(")[0]) for _, place, _, gradient, _ in names} == expected


@pytest.mark.parametrize(
    ("step", "looks_ahead"),
    [
        (["w = w - Mean(grad(w - grad_f(j, w)), (j, 1, n))"], True),
        (["x, y = x - Mean(batch_x(x - grad_x(j, x, y), y), (j, 1, n)), y"], True),
        (["x, y = x, y + Mean(batch_y(x - grad_x(j, x, y), y), (j, 1, n))"], True),
        (["w = w - grad(w - Mean(grad_f(j, w - grad_f(j, w)), (j, 1, n)))"], False),
        (["g = grad(w)", "w = w - Mean(grad(w - s*g), (s, 1, n))"], False),
    ],
)
def test_a_gradient_at_a_point_that_a_later_component_gave_is_not_independent_of_it(step, looks_ahead):
    found = run("rr", 3, 1, lines=method(*step))
    names = [fact.name for draw in found.problem.draws for fact in draw.facts()]
    assert any("exchangeable" in name for name in names) != looks_ahead


def test_kept_components_have_the_numbers_of_the_problem():
    numbering = run("ig", 3, 0).numbering
    assert [numbering.number((numbering.kept, index)) for index in range(3)] == [1, 2, 3]
    assert [numbering.component(number, 0) for number in (1, 2, 3)] == [(numbering.kept, index) for index in range(3)]


def test_a_drawn_component_gets_a_label_that_no_series_reaches():
    found = run("iid", 2, 3)
    drawn = [moment.batch[0] for moment in found.paths[0].moments[1:]]
    assert list(map(found.numbering.number, drawn)) == [3, 4, 5]
    assert [found.numbering.component(label, 0) for label in (3, 4, 5)] == drawn
    for number in (0, 6):
        with pytest.raises(Unsupported, match=f"no component {number}"):
            found.numbering.component(number, 0)


def test_a_series_goes_over_one_whole_draw():
    shuffled = run("rr", 2, 4).numbering
    for step, name in ((0, ONE), (1, ONE), (2, THREE), (4, THREE)):
        found = [shuffled.component(number, step) for number in (1, 2)]
        assert [(draw.name, index) for draw, index in found] == [(name, 0), (name, 1)]
    replaced = run("iid", 2, 1).numbering
    (draw, first), (again, second) = (replaced.component(number, 0) for number in (1, 2))
    assert (again, first, second, draw.complete, draw.shuffled) == (draw, 0, 1, True, False)


def test_too_many_components_or_batches_are_refused(monkeypatch):
    monkeypatch.setattr(orders, "MAX_COMPONENTS", 4)
    monkeypatch.setattr(orders, "MAX_BATCHES", 3)
    assert len(run("rr", 4, 1).paths) == 1
    with pytest.raises(TooLarge, match="more than 4 rows"):
        run("rr", 5, 1)
    assert len(run("iid", 3, 1, enumerated=True).paths) == 3
    with pytest.raises(TooLarge, match="more than 3 batches"):
        run("iid", 4, 1, enumerated=True)
