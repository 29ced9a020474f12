"""What holds in one step of a permutation, after a share s of the epoch. docs/whole-proofs.md proves each fact.

ξ, N and E are those of `motion`, and Var is the variance of the components' gradients at the anchor."""

from collections.abc import Iterator
from itertools import combinations, product

from shufflecheck.kernel.gram.facts import Fact, at_most
from shufflecheck.kernel.gram.linear import UNIT, Vector, dot, scalar, square
from shufflecheck.kernel.whole.motion import Anchor, Frame, Sums, in_block, sum_of
from shufflecheck.kernel.whole.problem import curvature_facts
from shufflecheck.kernel.whole.ratio import ONE, Ratio
from shufflecheck.language.orders import Law


def order_facts(frame: Frame, anchor: Anchor, sums: Sums, s: Ratio | None, one_draw: bool) -> Iterator[Fact]:
    """Any permutation has ‖N‖² ≤ s(1 − s)·Var ≤ Var/4 and h‖ξ‖² ≤ Var.

    A uniform one that is independent of the anchor has, in expectation, ‖ξ‖² ≤ Var and ‖N‖² = s(1 − s)·Var/(n − 1). For
    a whole n that is at most s(1 − s)·Var·(n + 2)/n², and at most Var/(2n). Both ξ and N are then orthogonal to
    whatever else it is independent of.

    Without `s`, the bounds are those for every s. Without `one_draw`, the facts about ξ are left out."""
    order, n = frame.induction.claim.order, frame.induction.symbols.names["n"]
    fresh = order.laws == {Law.SHUFFLE}
    # A permutation that was drawn earlier has moved the iterate, but not the solution.
    drawn_earlier = order.law(1) is Law.SHUFFLE and order.laws <= {Law.SHUFFLE, Law.REPEAT, Law.REVERSE}
    uniform = fresh or (drawn_earlier and anchor == "solution")
    if uniform:
        of_sum = 1 / (2 * n) if s is None else s * (1 - s) * (n + 2) / n**2
        of_draw, independent = ONE, (frame.offsets if fresh else {}) | frame.gradients
    else:
        of_sum = ONE / 4 if s is None else s * (1 - s)
        of_draw, independent = 1 / frame.induction.share, {}
    for block in frame.problem.blocks:
        noises = [(in_block("N", block), sums[in_block("N", block)], of_sum)]
        if one_draw:
            noises.append((in_block("ξ", block), frame.deviation.block(block), of_draw))
        for letter, noise, share in noises:
            yield at_most(f"size of {letter}", square(noise), frame.variance(block) * share)
            for name, (vector, its_block) in independent.items():
                if its_block == block:
                    yield Fact(f"unbiased[{letter}; {name}]", dot(noise, vector), equation=True)


def bounded_sums(frame: Frame, sums: Sums, s: Ratio, gradients: list[Vector]) -> Iterator[Fact]:
    """If every gradient has norm at most G, then ‖h·Σg‖ ≤ s·G for each of the method's `gradients`."""
    if "bounded-gradient" not in frame.problem.assume:
        return
    limit = scalar(UNIT) * s * frame.induction.symbols.names["G"] ** 2
    for number, gradient in enumerate(gradients, 1):
        changes = (gradient - frame.component.samples[0].gradient).terms
        if all(sum_of(basis) in sums for basis in changes):
            total = sum(
                (sums[sum_of(basis)] * c for basis, c in changes.items()), frame.anchor.gradient * s + sums["N"]
            )
            yield at_most(f"sum of gradients {number}", square(total), limit * s)
            for other, sign in product(frame.component.samples, (1, -1)):
                name = f"Cauchy–Schwarz[sum {number}; {other.name}; {sign:+}]"
                yield at_most(name, dot(total, other.gradient) * sign, limit)


def component_facts(frame: Frame, values: bool) -> Iterator[Fact]:
    """The mean of a batch has its components' curvature and gradient bound, but may not meet another assumption."""
    problem, component = frame.problem, frame.component
    component.closed = True
    for i, j in combinations(component.samples, 2):
        for fact in curvature_facts("f", *problem.component_curvature(), i, j):
            if values or not fact.form.scalars:
                yield fact
    single = frame.induction.arithmetic.batch == 1
    for inequality in problem.assumptions:
        if inequality.every_component and (single or inequality.origin == "bounded-gradient"):
            for fact in problem.instances(inequality, component.samples, component.at):
                yield Fact(f"component's {fact.name}", fact.form)
