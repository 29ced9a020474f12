"""Each entry of a link is what its name says, as the claim language reads it."""

import pytest
from small_windows import method, read, same, statement, window

from shufflecheck.kernel.gram.linear import same_vector
from shufflecheck.kernel.unrolled.links import Link
from shufflecheck_problems.errors import Unsupported

CONVEX = ["smooth", "convex"]


def last_link(found):
    return found.last_link(found.boundary)


def test_a_link_holds_the_gap_the_distance_and_all_components_but_the_last():
    found = window(statement({"n": 3}, assume=CONVEX), 3, minimiser=True)
    link = last_link(found)
    expected = {
        "F(w)": "F(w(1)) - F_star",
        "f1(w) − f1(w*)": "f(1, w(1)) - f(1, w_star)",
        "f2(w) − f2(w*)": "f(2, w(1)) - f(2, w_star)",
        "⟨w − w*, ∇F(w)⟩ in block 0": "dot(w(1) - w_star, grad_F(w(1)))",
        "⟨∇F(w), ∇f2(w) − ∇F(w)⟩ in block 0": "dot(grad_F(w(1)), grad_f(2, w(1)) - grad_F(w(1)))",
        "⟨w − w*, ∇f1(w*) − ∇F(w*)⟩ in block 0": "dot(w(1) - w_star, grad_f(1, w_star))",
    }
    for name, text in expected.items():
        assert same(link[name], read(found, text)), name
    assert not any("f3" in name for name in link)


def test_components_that_are_numbered_afresh_are_not_in_a_link():
    link = last_link(window(statement({"n": 2}, order="rr"), 2))
    assert not any("f1" in name for name in link)


@pytest.mark.parametrize("origin", [True, False])
def test_the_iterate_itself_is_shared_only_on_request(origin):
    assert ("⟨w, w⟩ in block 0" in last_link(window(statement(), 1, origin=origin))) == origin


def test_a_game_shares_the_primal_function_and_the_way_to_the_maximiser():
    found = window(statement(method="sgda", assume=["smooth", "dual-pl"]), 1)
    link = last_link(found)
    assert same(link["Φ(w)"], read(found, "Phi(x(1))"))
    assert same(link["⟨∇Φ(w), ∇Φ(w)⟩ in block 0"], read(found, "norm(grad_Phi(x(1)))**2"))
    assert same(link["⟨∇F(w), ∇F(w)⟩ in block 1"], read(found, "norm(grad_y(x(1), y(1)))**2"))
    assert link["⟨y* − y(w), y* − y(w)⟩ in block 1"].entries()


def test_a_table_of_positions_shares_each_component_at_its_own_entry():
    table = method("p[i] = w", "w = w - lr*grad(w)", start={"p[j]": "w"})
    found = window(statement({"n": 2}, method=table), 2)
    link = last_link(found)
    for j in (1, 2):
        assert same(link[f"f(p[{j}]) − f(w)"], read(found, f"f({j}, p(1)[{j}]) - f({j}, w(1))"))
        change = f"∇f(p[{j}]) − ∇f(w)"
        expected = read(found, f"dot(p(1)[{j}] - w(1), grad_f({j}, p(1)[{j}]) - grad_f({j}, w(1)))")
        assert same(link[f"⟨p[{j}], {change}⟩ in block 0"], expected)


def test_a_prox_shares_its_value_and_its_subgradient():
    found = window(statement(method=method("w = prox(2, w)"), assume=["smooth", "regulariser"]), 1)
    link = last_link(found)
    assert same(link["ψ(w[1])"], read(found, "psi(w(1))"))
    assert same(link["⟨∂ψ(w[1]), ∂ψ(w[1])⟩ in block 0"], read(found, "norm((w(0) - w(1))/2)**2"))


@pytest.mark.parametrize("lines", [method("w = w_star"), method("p[i] = w_star", "w = w", start={"p[j]": "w"})])
def test_the_subgradient_that_is_zero_at_a_kink_is_not_handed_on_as_the_gradient(lines):
    with pytest.raises(Unsupported, match="any subgradients"):
        last_link(window(statement(method=lines, assume=["convex"]), 1, minimiser=True))


def test_with_a_regulariser_the_gradient_at_the_solution_is_shared():
    problem = window(statement(assume=[*CONVEX, "regulariser"]), 0, minimiser=True).problem
    assert problem.tilt
    assert same_vector(Link(problem, None, problem.solution).vectors["∇F(w*)"], problem.tilt)
