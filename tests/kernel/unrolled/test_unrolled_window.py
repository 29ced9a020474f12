"""A window runs the method on unknowns, reads expressions of that run, and knows what its last state is like."""

import pytest
from flint import fmpq
from small_windows import expression, method, read, same, statement, window

from shufflecheck.kernel.gram.linear import UNIT, Form, scalar
from shufflecheck.kernel.unrolled import window as module
from shufflecheck.kernel.unrolled.window import Held, weaker
from shufflecheck_problems.errors import TooLarge, Unsupported

PROX = ["smooth", "convex", "regulariser"]
KEY = ("m", 1)


def is_zero_vector(found, text):
    return same(read(found, f"norm({text})**2"), Form())


def is_number(form, value):
    return same(form, scalar(UNIT) * value)


def later(of, steps, after=1, **layout):
    """A window that starts from any state like that after some steps, and that boundary."""
    boundary = window(of, after, **layout).boundary
    return window(of, steps, boundary, **layout), boundary


# Boundaries.


@pytest.mark.parametrize(
    ("one", "other", "both"),
    [
        (Held(1, True, True), Held(1, True, True), Held(1, True, True)),
        (Held(1, True, False), Held(1, False, True), Held(1, False, False)),
        (Held(0, True, True), Held(1, True, True), Held(1, False, True)),
        (fmpq(2), fmpq(2), fmpq(2)),
    ],
)
def test_of_a_state_of_either_kind_only_what_both_have_is_known(one, other, both):
    assert weaker({KEY: one}, {KEY: other}) == weaker({KEY: other}, {KEY: one}) == {KEY: both}


@pytest.mark.parametrize("other", [fmpq(3), Held(1, True, True)])
def test_a_number_that_changes_is_not_known(other):
    with pytest.raises(Unsupported, match="the number m"):
        weaker({KEY: fmpq(2)}, {KEY: other})


@pytest.mark.parametrize(
    ("line", "held"),
    [
        ("m = 0*w", Held(0, True, False)),
        ("m = grad(w)", Held(0, False, False)),
        ("m = w", Held(1, True, True)),
        ("m = 2*w", Held(2, True, False)),
        ("m = w - grad(w)", Held(1, False, False)),
        ("m = prox(1, w)", Held(1, False, True)),
        ("m = sqrt(2)*w", Held(1, False, False)),
    ],
)
def test_a_buffer_is_a_multiple_of_the_iterate_plus_an_unknown(line, held):
    lines = method("w = prox(1, w)", line, "c = c + 2", start={"m": "0", "c": "1"})
    found = window(statement(method=lines, assume=PROX), 1)
    assert found.boundary == {("w", 1): Held(1, True, True), KEY: held, ("c", 1): 3}


def test_the_iterate_is_itself_even_if_it_shrinks():
    assert window(statement(method=method("w = w/2")), 1).boundary == {("w", 1): Held(1, True, False)}


def test_a_value_of_the_regulariser_gives_it_no_subgradient():
    found = window(statement(assume=PROX), 0)
    read(found, "psi(w(0))")
    assert not found.boundary["w", 1].proximal


def test_the_boundary_holds_on_every_path():
    lines = method("p[i] = grad(w)", "w = w", start={"p[j]": "0"})
    found = window(statement({"n": 2}, method=lines, order="iid"), 1, enumerated=True)
    assert [found.boundary["p", entry] for entry in (1, 2)] == [Held(0, False, False)] * 2


def test_an_unknown_state_has_only_what_its_boundary_says():
    lines = method("w = prox(1, w)", start={"a": "3*w", "m": "w + grad_F(w)", "c": "5", "p[j]": "w"})
    found, _ = later(statement({"n": 2}, method=lines, assume=PROX), 0)
    state = found.paths[0].moments[0].state
    names = {"w": state["w"], "a": state["a"], "m": state["m"], "p[2]": state["p"][1]}
    assert {name: {key.name: c for key, c in vector.terms.items()} for name, vector in names.items()} == {
        "w": {"w": 1},
        "a": {"w": 3, "a[1]": 1},
        "m": {"w": 1, "m[1]": 1},
        "p[2]": {"w": 1, "p[2]": 1},
    }
    assert state["c"] == 5
    assert [sample.point.terms for sample in found.problem.regulariser.samples.values()] == [state["w"].terms]


def test_in_a_game_each_buffer_lies_in_the_block_of_its_player():
    lines = method("a, m = grad(x, y)", "x, y = x - a, y + m", start={"a": "0*x", "m": "0*y"})
    found, _ = later(statement(method=lines), 0)
    state = found.paths[0].moments[0].state
    assert {name: [key.block for key in state[name].terms] for name in state} == {
        "x": [0],
        "y": [1],
        "a": [0],
        "m": [1],
    }


# The run.


def test_the_method_is_told_its_step_its_share_and_its_counters():
    start = {"a": "lr", "c": "0", "e": "0", "s": "0", "z": "0"}
    lines = method("a = lr", "c = k", "e = t", "s = share", "w = w", start=start, end_epoch=["z = z + k"])
    steps = {"schedule": "any", "require": ["eta(t) == 5*t"], "clock": "steps", "batch": 2}
    found = window(statement({"n": 4, "T": 4}, method=lines, **steps), 4)
    states = [[moment.state[name] for name in "acez"] for moment in found.paths[0].moments]
    assert states == [[fmpq(5, 2), 0, 0, 0], [fmpq(5, 2), 1, 1, 0], [5, 2, 1, 2], [fmpq(15, 2), 3, 2, 2], [10, 4, 2, 6]]
    assert found.paths[0].moments[1].state["s"] == fmpq(1, 2)


def test_the_last_lines_run_only_after_the_last_step_of_an_epoch():
    found = window(statement({"n": 3}, method=method("w = w", start={"c": "0"}, end_epoch=["c = c + 1"])), 6)
    assert [moment.state["c"] for moment in found.paths[0].moments] == [0, 0, 0, 1, 1, 1, 2]


def test_a_step_takes_the_mean_gradient_of_its_batch():
    found = window(statement({"n": 4}, batch=2), 2)
    assert is_zero_vector(found, "w(0, 1) - w(0) + lr*(grad_f(1, w(0)) + grad_f(2, w(0)))/2")
    assert is_zero_vector(found, "w(1) - w(0, 1) + lr*(grad_f(3, w(0, 1)) + grad_f(4, w(0, 1)))/2")


def test_so_does_a_step_of_a_game():
    found = window(statement({"r": 2}, method="sgda"), 1)
    assert is_zero_vector(found, "x(1) - x(0) + grad_x(x(0), y(0))/2")
    assert is_zero_vector(found, "y(1) - y(0) - grad_y(x(0), y(0))")


@pytest.mark.parametrize(("order", "rounds"), [("any", ["start", "step 3"]), ("iid", ["start", "step 2", "step 3"])])
def test_the_objective_is_sampled_at_the_first_point_of_a_round(order, rounds):
    lines = method("g = grad(w)", "w = w - grad(w - g)")
    found = window(statement({"n": 2}, method=lines, order=order), 3)
    assert list(found.problem.objective.samples) == rounds
    assert set(found.problem.draws[-1].members[0].samples) == {"step 3", "step 3 #2"}


def test_and_so_it_is_if_the_components_keep_their_numbers():
    found = window(statement({"n": 2}), 4)
    assert list(found.problem.objective.samples) == ["start", "step 3"]


def test_a_point_is_named_after_the_path_that_leads_to_it():
    found = window(statement({"n": 2}, order="rr"), 2, enumerated=True)
    assert [point.name for point in found.problem.points] == ["start", "step 2 of [[1], [2]]", "step 2 of [[2], [1]]"]
    found = window(statement({"n": 2}, order="rr", method=method("w = w - grad(2*w)")), 1, enumerated=True)
    assert [point.name for point in found.problem.points] == ["start", "step 1 of [[1]]"]


def test_too_many_paths_are_refused(monkeypatch):
    monkeypatch.setattr(module, "MAX_PATHS", 4)
    found = statement({"n": 2}, order="iid")
    assert len(window(found, 2, enumerated=True).paths) == 4
    with pytest.raises(TooLarge, match="more than 4 paths"):
        window(found, 3, enumerated=True)


# Readings.

COUNTING = method("c = c + 1", "p[i] = c", "w = w", start={"c": "0", "p[j]": "0"}, end_epoch=["c = c + 10"])


@pytest.mark.parametrize(
    ("clock", "text", "value"),
    [
        ("epochs", "c(0)", 0),
        ("epochs", "c(2)", 24),
        ("epochs", "c(1, 0)", 12),
        ("epochs", "c(1, 1)", 13),
        ("epochs", "c(1, 2)", 14),
        ("epochs", "p(2)[1]", 13),
        ("epochs", "p(2)[2]", 14),
        ("epochs", "pick(1, 1)", 1),
        ("epochs", "pick(1, 2)", 2),
        ("epochs", "n", 2),
        ("steps", "c(2)", 12),
        ("steps", "c(3)", 13),
    ],
)
def test_a_reading_finds_its_moment(clock, text, value):
    assert is_number(read(window(statement({"n": 2}, method=COUNTING, clock=clock), 4), text), value)


def test_a_window_may_be_read_as_a_later_one():
    found, _ = later(statement({"n": 2}, method=COUNTING), range(2, 4), after=2)
    assert is_number(read(found, "c(1, 1)"), 13)
    assert is_number(read(found, "c(3, 1) + c(4)", offset=4), 13 + 24)
    assert is_number(read(found, "n", offset=4), 2)


def test_a_series_over_the_components_takes_those_of_the_epoch_that_it_speaks_of():
    found, _ = later(statement({"n": 2}, order="rr"), range(2, 6), after=2)
    mean = "Mean(norm(grad_f(j, w({0})))**2, (j, 1, n))"
    drawn = "(norm(grad_f(pick({0}, 1), w({0})))**2 + norm(grad_f(pick({0}, 2), w({0})))**2)/2"
    assert same(read(found, mean.format(2), offset=2), read(found, drawn.format(2), offset=2))


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("c(0)", "more of the run"),
        ("c(3)", "more of the run"),
        ("c(0, 2)", "more of the run"),
        ("c(1) + c(2, 1)", "more of the run"),
        ("c(0, 3)", "an epoch has no step 3"),
        ("c(2, -1)", "an epoch has no step -1"),
        ("pick(1, 0)", "an epoch has no step 0"),
    ],
)
def test_a_moment_outside_the_window_or_its_epoch_is_refused(text, reason):
    found, _ = later(statement({"n": 2}, method=COUNTING), range(2, 4), after=2)
    with pytest.raises(Unsupported, match=reason):
        read(found, text)


@pytest.mark.parametrize("tick", [-1, 2])
def test_so_is_one_that_a_recurrence_reaches(tick):
    found = window(statement(let={"a(t)": "F(w(t + 0))", "a(-5)": "0"}), 1)
    assert same(read(found, "a(1)"), read(found, "F(w(1))"))
    with pytest.raises(Unsupported, match="more of the run"):
        read(found, f"a({tick})")


def test_a_batch_is_not_one_component():
    one = statement({"n": 2})
    with pytest.raises(Unsupported, match="no meaning with a batch"):
        window(statement({"n": 2}, batch=2), 1).read(expression(one, "f(pick(0, 1), w(0))"))


def test_a_reading_is_the_mean_over_the_paths():
    found = window(statement({"n": 3}, order="rr", quantity="pick(0, 1)"), 1, enumerated=True)
    assert is_number(read(found, "pick(0, 1)**2"), fmpq(1 + 4 + 9, 3))


@pytest.mark.parametrize(
    ("keys", "text", "refused"),
    [
        ({"order": "rr", "quantity": "pick(0, 1)"}, "pick(0, 1)*Expect(F(w(1)))", True),
        ({"order": "rr", "quantity": "pick(0, 1)"}, "pick(0, 1)*F(w(1))", False),
        ({"order": "rr", "quantity": "pick(0, 1)"}, "2*Expect(F(w(1)))", False),
        ({"order": "ig", "quantity": "pick(0, 1)"}, "pick(0, 1)*Expect(F(w(1)))", False),
        ({"order": "rr"}, "Expect(f(pick(0, 1), w(1)))", False),
        ({"order": "rr", "method": COUNTING}, "Mean(p(1)[j]*Expect(f(j, w(1))), (j, 1, n))", True),
    ],
)
def test_a_random_number_is_not_moved_inside_an_expectation(keys, text, refused):
    found = window(statement({"n": 2}, **keys), 2, enumerated=True)
    if refused:
        with pytest.raises(Unsupported, match="stands beside a number"):
            read(found, text)
    else:
        assert same(read(found, text), read(found, text.replace("Expect", "")))


# Links.

AHEAD = method("m = m/2 + grad(w - m)", "z = 2*z - w", "w = w - m", start={"m": "0", "z": "w"})


def test_the_two_links_of_a_window_say_the_same_of_its_two_ends():
    found, boundary = later(statement(method=AHEAD), 2, after=2)
    for tick, link in ((0, found.first_link(boundary)), (2, found.last_link(boundary))):
        expected = {
            "F(w)": f"F(w({tick}))",
            "F(query)": f"F(w({tick}) - m({tick}))",
            "⟨m[1], z[1]⟩ in block 0": f"dot(m({tick}), z({tick}) - w({tick}))",
        }
        assert all(same(link[name], read(found, text)) for name, text in expected.items())
        assert not any("w[1]" in name for name in link)


def test_a_buffer_is_shared_less_its_multiple_of_the_iterate():
    found = window(statement(method=method("m = 3*w + grad(w)", "w = w", start={"m": "0"})), 1)
    assert same(found.last_link(found.boundary)["⟨m[1], m[1]⟩ in block 0"], read(found, "norm(m(1) - 3*w(1))**2"))


def test_a_window_without_steps_knows_where_the_next_gradient_is_taken():
    found, boundary = later(statement(method=AHEAD), 0)
    assert same(found.first_link(boundary)["F(query)"], read(found, "F(w(0) - m(0))"))


def test_the_query_is_the_first_point_of_the_first_step_or_none():
    lines = method("g = grad(2*w)", "w = w - grad(w - g)")
    found, boundary = later(statement(method=lines), 2)
    assert same(found.first_link(boundary)["F(query)"], read(found, "F(2*w(0))"))
    found, boundary = later(statement(), 1)
    assert "F(query)" not in found.first_link(boundary)


@pytest.mark.parametrize("point", ["p[i]", "w - Mean(grad_f(j, w), (j, 1, n))"])
def test_a_query_that_asks_for_a_component_is_not_shared(point):
    found = window(statement({"n": 2}, method=method(f"w = w - grad({point})", start={"p[j]": "w"})), 2)
    assert "F(query)" not in found.last_link(found.boundary)


def test_the_last_link_is_the_mean_over_the_paths():
    found = window(statement({"n": 2}, order="rr"), 2, enumerated=True)
    assert same(found.last_link(found.boundary)["F(w)"], read(found, "F(w(1))"))


def test_an_entry_that_one_path_lacks_is_left_out():
    lines = method("w = w - grad(prox(c[2], w))", "c[i] = 0", start={"c[j]": "1"})
    found = window(statement({"n": 2}, order="iid", method=lines, assume=PROX), 1, enumerated=True)
    link = found.last_link({("w", 1): Held(1, True, False), ("c", 1): 0, ("c", 2): 0})
    assert "F(w)" in link and "F(query)" not in link


@pytest.mark.parametrize(
    ("lines", "shared"),
    [
        (method("w = w - grad(w)", start={"p[j]": "w"}), True),
        (method("w = w - grad(w)", start={"p[j]": "0"}), False),
        (method("w = w - grad(w)", start={"p": "w"}), False),
        (method("g, h = grad(x, y)", "x, y = x - g, y + h", start={"p[j]": "x"}), False),
    ],
)
def test_a_component_is_sampled_at_an_entry_only_of_a_table_of_whole_points(lines, shared):
    found = window(statement(method=lines), 1)
    assert ("f(p[1]) − f(w)" in found.last_link(found.boundary)) == shared


def test_each_entry_of_a_table_is_that_of_its_own_component():
    found = window(statement({"n": 3}, method=method("p[i] = w", "w = w - grad(w)", start={"p[j]": "w"})), 3)
    assert same(found.last_link(found.boundary)["f(p[2]) − f(w)"], read(found, "f(2, w(0, 1)) - f(2, w(1))"))
