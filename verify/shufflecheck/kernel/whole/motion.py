"""The state inside an epoch, written with a few vectors whatever n is.

An epoch has 1/h steps, with h = b/n, and a share s of them has passed. With an *anchor* a, which is the epoch's start
or the solution, a step's gradient is ∇F(a) + ξ + e: the deviation ξ of its component at a, and the change e from there.
N = h·Σξ and E = h·Σe are their sums so far. A slot that adds up gradients is its first value plus multiples of s, N and
E. Any other slot that moves gets a vector of its own.

The multiples are guessed from one step at an arbitrary state. Nothing rests on the guess: `Description.matched` checks
that it describes the first state, and that one step takes the description at s to that at s + h."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal, TypeAlias

from shufflecheck.kernel.gram.facts import Sample
from shufflecheck.kernel.gram.linear import Basis, Form, Vector, basis_vector, same_vector, scalar, square
from shufflecheck.kernel.whole.forms import as_ratio
from shufflecheck.kernel.whole.induction import Induction, State
from shufflecheck.kernel.whole.problem import DEVIATIONS, Function, unknown
from shufflecheck.kernel.whole.ratio import ONE, ZERO, Ratio
from shufflecheck.kernel.whole.symbols import STEP
from shufflecheck.kernel.whole.values import Value, as_vector
from shufflecheck_problems.errors import Unsupported

Anchor: TypeAlias = Literal["start", "solution"]
Moving: TypeAlias = Literal["sums", "slots less noise", "slots"]
Sums: TypeAlias = dict[str, Vector]
"""N, each E, and the slots' own vectors, by name."""


def in_block(name: str, block: int) -> str:
    """A prime marks the part that belongs to y."""
    return name + "′" * block


def sum_of(basis: Basis) -> str:
    return in_block(f"Σ{basis.name}", basis.block)


def _own(slot: str) -> str:
    return f"{slot}̃"


class Frame:
    """What stays fixed through an epoch, and one step's component. All frames give the same names to the same
    vectors."""

    def __init__(self, induction: Induction, anchor: Anchor) -> None:
        self.induction = induction
        self.problem = problem = induction.problem()
        if anchor == "solution":
            self.anchor = problem.solution()
            self.start = induction.any_state(problem)
        else:
            self.start = induction.any_state(problem)
            self.anchor = problem.at(induction.point(self.start), "w₀")
        self.gradients = {}
        """∇F(a), unless it is 0, with the block of each part."""
        self.deviations = {}
        for block in problem.blocks:
            if self.anchor.gradient:
                self.gradients[in_block("∇F(a)", block)] = self.anchor.gradient.block(block), block
            deviations = problem.deviation(self.anchor).block(block + DEVIATIONS)
            self.deviations[in_block("ξ(a)", block)] = deviations, block + DEVIATIONS
        # With a factor in each step, the start's weight would fall exponentially, which no polynomial follows.
        self.offsets = {} if induction.goal.every_step else induction.offsets(problem, self.start)
        self.deviation = unknown("ξ", problem.blocks)
        self.component = Function("f", problem.blocks)
        problem.further.append(self.component)
        self.component.add(Sample("a", self.anchor.point, self.anchor.gradient + self.deviation, scalar("f(a)")))

    def variance(self, block: int) -> Form:
        """Of the components' gradients at the anchor."""
        return square(self.problem.deviation(self.anchor).block(block + DEVIATIONS))

    def step(self, state: State) -> State:
        def gradient(*parts: Value) -> Vector:
            return self.component.at(sum(map(as_vector, parts), Vector()), near=-1).gradient

        oracles = {
            "grad": gradient,
            "batch_x": lambda x, y: gradient(x, y).block(0),
            "batch_y": lambda x, y: gradient(x, y).block(1),
        }
        scope = self.problem.scope().with_oracles(oracles)
        return self.induction.vectors(self.induction.interpreter.step(state, scope, self.induction.tick()))


@dataclass(frozen=True)
class Motion:
    """A slot has moved by s·drift + noise·N + Σ coefficient·E. Without `sums`, its own vector holds the rest."""

    drift: Vector
    noise: Ratio
    sums: dict[Basis, Ratio] | None

    @property
    def idle(self) -> bool:
        """Whether a step of 0 leaves the slot alone."""
        if self.sums is None:
            return False
        speeds = [self.noise, *map(as_ratio, self.drift.terms.values()), *self.sums.values()]
        return not any(speed.numerator.at(STEP, 0) or STEP in speed.denominator.variables for speed in speeds)


def _guess_motions(induction: Induction, anchor: Anchor, moving: Moving) -> dict[str, Motion]:
    free = {name: basis_vector(f"any {name}", block) for name, block in induction.blocks.items()}
    stepped = Frame(induction, anchor).step(free)
    free = {name: vector for name, vector in free.items() if not same_vector(stepped[name], vector)}

    frame = Frame(induction, anchor)
    fixed = {
        basis for vector in (frame.anchor.point, frame.anchor.gradient, *frame.start.values()) for basis in vector.terms
    }
    stepped, motions = frame.step(frame.start | free), {}
    for name, vector in free.items():
        speed = {basis: as_ratio(c) / induction.share for basis, c in (stepped[name] - vector).terms.items()}
        noise = speed.pop(Basis("ξ", induction.blocks[name]), ZERO)
        drift = Vector({basis: speed.pop(basis) for basis in list(speed) if basis in fixed})
        follows = {other for other in free if free[other].terms.keys() & speed.keys()}
        # A slot that changes by more than h in a step, or follows one that moves, is no sum of small terms.
        if follows - {name} or "n" in noise.variables or moving == "slots":
            motions[name] = Motion(Vector(), ZERO, None)
        elif follows or moving == "slots less noise":
            motions[name] = Motion(drift, noise, None)
        else:
            motions[name] = Motion(drift, noise, speed)
    return motions


class Description:
    """The state at any s, as a function of the `Sums`."""

    def __init__(self, induction: Induction, anchor: Anchor, moving: Moving) -> None:
        self.induction = induction
        self.motions = _guess_motions(induction, anchor, moving)
        self.changes = {sum_of(basis): basis for motion in self.motions.values() for basis in motion.sums or ()}
        """For each sum E, what a step adds to it, apart from the factor h."""
        self.noises = {in_block("N", block): block for block in set(induction.blocks.values())}
        own = {_own(slot): induction.blocks[slot] for slot, motion in self.motions.items() if motion.sums is None}
        self.blocks = dict(sorted((self.noises | own | {name: e.block for name, e in self.changes.items()}).items()))

    def unknown_sums(self) -> Sums:
        return {name: basis_vector(name, block) for name, block in self.blocks.items()}

    def zero_sums(self) -> Sums:
        return dict.fromkeys(self.blocks, Vector())

    def increments(self, frame: Frame) -> Sums:
        """What one step adds to N and to each E, apart from the factor h."""
        changes = {name: Vector({basis: ONE}) for name, basis in self.changes.items()}
        return changes | {name: frame.deviation.block(block) for name, block in self.noises.items()}

    def state(self, frame: Frame, s: Ratio, sums: Mapping[str, Vector]) -> State:
        state = dict(frame.start)
        for slot, motion in self.motions.items():
            block = self.induction.blocks[slot]
            moved = motion.drift * s + sums[in_block("N", block)] * motion.noise
            if motion.sums is None:
                state[slot] = frame.anchor.point.block(block) * self.induction.weight(slot) + sums[_own(slot)] + moved
            else:
                state[slot] = sum((sums[sum_of(basis)] * c for basis, c in motion.sums.items()), state[slot] + moved)
        return state

    def matched(self, frame: Frame, s: Ratio, sums: Sums, wanted: State) -> Sums:
        """The sums, with each slot's own vector set so that they describe the wanted state."""
        described, sums = self.state(frame, s, sums), dict(sums)
        for slot, motion in self.motions.items():
            if motion.sums is None:
                sums[_own(slot)] += wanted[slot] - described[slot]
        if not all(same_vector(vector, wanted[slot]) for slot, vector in self.state(frame, s, sums).items()):
            raise Unsupported("a method whose state is not a sum of its steps")
        return sums
