"""A proof's numbers, vectors and forms as LaTeX.

The kernel measures each new gradient from an earlier one. Here they are written as the gradients and the values
themselves again, as a paper would have them."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from fractions import Fraction
from itertools import combinations

from flint import fmpq

from shufflecheck.kernel.gram.facts import Sample
from shufflecheck.kernel.gram.linear import UNIT, Basis, Form, Vector, basis_vector, same_vector
from shufflecheck.kernel.whole.draw import BATCH, at_the_draw
from shufflecheck.kernel.whole.forms import as_ratio
from shufflecheck.kernel.whole.induction import Induction
from shufflecheck.kernel.whole.problem import DEVIATIONS, SOLUTION, Function, Problem, unknown
from shufflecheck.kernel.whole.ratio import ONE, Ratio, polynomial_terms
from shufflecheck.kernel.whole.symbols import BEFORE, FIRST, STEP, TICK
from shufflecheck.typesetting import escaped, name_latex
from shufflecheck_problems.rational import show

Summand = tuple[Ratio, str]
"""A coefficient, and the LaTeX of what it multiplies."""

UPDATE_STEP = "_lr"
ITERATE = ("w₀", "x₀", "y₀", "the iterate")
"""The kernel's names for the iterate, measured from the solution if there is one."""
LONG = 70
"""Characters of LaTeX, past which a quotient is written so that a line can break inside it."""

_SIGNS = {
    **{"⟨": r"\langle ", "⟩": r"\rangle ", "‖": r"\|", "²": "^2", "−": "-", "∇": r"\nabla ", "∂": r"\partial "},
    **{"Δ": r"\Delta ", "Σ": r"\Sigma ", "Φ": r"\Phi ", "ψ": r"\psi ", "ξ": r"\xi ", "′": "{}'", "⁺": "{}^+"},
    **{"₀": "{}_0", "*": r"{}_\star ", "\u0303": r"{}^\sim ", " ": r"\,"},
    **{sign: sign for sign in "()[],;+-0123456789"},
}


def words(text: str) -> str:
    """A name of the kernel's, such as ⟨m, ∇F(a)⟩."""

    def piece(match: re.Match[str]) -> str:
        token = match[0]
        if token.isascii() and token[0].isalpha():
            return "{" + name_latex(token) + "}"
        return _SIGNS.get(token) or rf"\text{{{escaped(token)}}}"

    return re.sub(r"[A-Za-z][A-Za-z0-9_]*|.", piece, re.sub(r"ΣΔ∇f\(p(\d)\)", r"E\1", text))


def _number(value: fmpq) -> str:
    """A positive rational: a fraction if that is short, and otherwise a decimal if it is one."""
    decimal = show(Fraction(int(value.p), int(value.q)))
    if value.q == 1:
        return str(value.p)
    if value.q > 20 and "/" not in decimal:
        return re.sub(r"e(-?)\+?0*(\d+)", r"\\cdot 10^{\1\2}", decimal)
    return rf"\tfrac{{{value.p}}}{{{value.q}}}"


def _signed(terms: Iterable[tuple[bool, str]]) -> str:
    """A sum, from whether each term is negative and its size."""
    text = " ".join(("- " if negative else "+ ") + term for negative, term in terms)
    return text.removeprefix("+ ") or "0"


class Numbers:
    """Rational functions of a claim's parameters."""

    def __init__(self, induction: Induction, single: bool) -> None:
        self.symbols, self.single = induction.symbols, single
        self.share = induction.share if induction.claim.clock == "steps" else None
        step = r"\mathrm{lr}" if self.share else r"\eta"
        self.names = {next(iter(v.variables)): name_latex(name) for name, v in self.symbols.names.items()}
        self.names |= {TICK: "t", BEFORE: r"\eta_t", FIRST: r"\eta_1", "_position": "p", "_s": "s"}
        self.names[UPDATE_STEP if self.share else STEP] = step + ("" if self.symbols.constant_steps else "_{t+1}")
        self.used: dict[str, None] = {}
        """The variables that have been written, in that order."""

    def variable(self, name: str) -> str:
        self.used[name] = None
        if name not in self.names:
            letter = "u" if name.endswith("_") else "z"
            number = 1 + sum(known.startswith(rf"\mathsf{{{letter}}}") for known in self.names.values())
            self.names[name] = rf"\mathsf{{{letter}}}_{{{number}}}"
        return self.names[name]

    def plain(self, ratio: Ratio) -> Ratio:
        """With the step of one update in place of the epoch's, if the clock counts steps, and with 1 for a single n."""
        if self.share is not None:
            ratio = ratio.at(STEP, Ratio.symbol(UPDATE_STEP) / self.share)
        return ratio.at("n", 1) if self.single else ratio

    def _polynomial(self, polynomial: Ratio) -> str:
        terms = []
        for powers, coefficient in polynomial_terms(polynomial.top):
            factors = [self._power(self.variable(name), power) for name, power in powers.items()]
            size = [] if abs(coefficient) == 1 and factors else [_number(abs(coefficient))]
            terms.append((bool(coefficient < 0), r"\,".join(size + factors)))
        return _signed(sorted(terms, key=lambda term: term[0]))

    @staticmethod
    def _power(base: str, power: int) -> str:
        return base if power == 1 else f"{{{base}}}^{{{power}}}" if base[0] != "(" else f"{base}^{{{power}}}"

    def _factors(self, polynomial: Ratio, scale: fmpq) -> tuple[fmpq, list[str]]:
        """A constant, and factors that are positive where that is evident."""
        constant, factors = polynomial.top.factor()
        constant, written = constant * scale, []
        for top, power in sorted(factors, key=lambda pair: len(pair[0])):
            factor = Ratio(top)
            if len(top) > 1 and _looks_negative(factor):
                factor, constant = -factor, constant * (-1) ** power
            if power == 1 and max(abs(c) for c in top.coeffs()) > 100 and abs(constant) < 1:
                factor, constant = factor * abs(constant), constant / abs(constant)
            text = self._polynomial(factor)
            written.append(self._power(text if len(top) == 1 else f"({text})", int(power)))
        return constant, written

    def size(self, ratio: Ratio) -> tuple[bool, str]:
        """Whether it starts with a minus, and the rest, which is empty for 1."""
        ratio = self.plain(ratio)
        if not ratio:
            return False, "0"
        below, bottom = self._factors(ratio.denominator, fmpq(1))
        constant, top = self._factors(ratio.numerator, 1 / below)
        size = abs(constant)
        if bottom and 1 < size.q <= 20:
            size, bottom = size * size.q, [str(size.q), *bottom]
        above = r"\,".join(([] if size == 1 else [_number(size)]) + top)
        under = r"\,".join(bottom)
        if not bottom:
            return bool(constant < 0), above
        if max(len(above), len(under)) > LONG:
            return bool(constant < 0), rf"[{above or 1}\,/\,({_bare(under)})]"
        return bool(constant < 0), rf"\frac{{{_bare(above) or 1}}}{{{_bare(under)}}}"

    def ratio(self, ratio: Ratio) -> str:
        return self.sum([(ratio, "")])

    def sum(self, summands: Iterable[Summand]) -> str:
        terms = []
        for coefficient, what in summands:
            if self.plain(coefficient):
                negative, size = self.size(coefficient)
                terms.append((negative, r"\,".join(filter(None, (size, what))) or "1"))
        text = _signed(terms)
        return _bare(text)


def _looks_negative(polynomial: Ratio) -> bool:
    """By its term of the lowest degree, since steps are small. A size less a number, such as n − 1, stays."""
    terms = polynomial_terms(polynomial.top)
    powers, coefficient = min(terms, key=lambda term: sum(term[0].values()))
    return bool(coefficient < 0) and (bool(powers) or not polynomial.variables <= {"n", "b", "T", "t", TICK})


def _bare(text: str) -> str:
    """Without brackets around all of it."""
    inside = text[1:-1]
    return inside if text[:1] + text[-1:] == "()" and "(" not in inside and ")" not in inside else text


@dataclass(frozen=True)
class _Named:
    """A vector that has a name. No other named vector after it in the list has a part of its `own` basis vectors."""

    latex: str
    vector: Vector
    own: tuple[Basis, ...]


class Terms:
    """The vectors and forms of one obligation."""

    def __init__(self, induction: Induction, problem: Problem | None, numbers: Numbers) -> None:
        self.induction, self.numbers, self.game = induction, numbers, induction.claim.game
        self.functions: list[Function] = []
        self.named: list[_Named] = []
        self.points: dict[str, Vector] = {}
        self.curvatures = [
            induction.symbols.names[name] for name in ("L", "L_F", "mu") if name in induction.claim.constants
        ]
        self.labels: dict[int, str] = {}
        """Of each sample, by its identity. Two functions may have used one name for different points."""
        if problem is not None:
            self.functions = [*problem.further, problem.regulariser, problem.envelope, problem.mean]
            solution = problem.solution_point if problem.has_solution else Vector()
            offsets = [unknown(name, problem.blocks) for name in ITERATE] + [basis_vector("x₀") + basis_vector("y₀", 1)]
            for point in (solution + offset for offset in offsets):
                if problem.mean.find(point) is not None:
                    self.points["(x, y)" if self.game else "w"] = point
            for sample in (sample for function in reversed(self.functions) for sample in function.samples):
                label = next((k for k, point in self.points.items() if same_vector(point, sample.point)), None)
                label = label or words(sample.name)
                while not same_vector(self.points.setdefault(label, sample.point), sample.point):
                    label = rf"\tilde{{{label}}}"
                self.labels[id(sample)] = label
            self.named = [named for named in self._gradients(problem) if named.own]
        self.mentioned: set[str] = set()
        """The points that have been written."""

    def _gradients(self, problem: Problem) -> Iterator[_Named]:
        for function in self.functions:
            for sample in reversed(function.samples):
                at, gradient = f"({_bare(self.labels[id(sample)])})", sample.gradient
                symbol = r"\partial\psi" if function.name == "ψ" else rf"\nabla {_function(function.name)}"
                if function is problem.mean and sample.name in problem.deviations:
                    deviation = problem.deviations[sample.name]
                    if deviation and not any(basis.block >= BATCH for basis in gradient.terms):
                        yield self._named(rf"\nabla f_j{at}", gradient + deviation, sample, "")
                        yield self._named(rf"\nabla f_B{at}", gradient + at_the_draw(deviation), sample, "")
                    yield from self._with_parts(r"\xi_j", at, deviation, sample, "")
                    yield from self._with_parts(r"\xi_B", at, at_the_draw(deviation), sample, "")
                yield from self._with_parts(symbol, at, gradient, sample, function.name)
                if function.name == "f" and any(basis.block >= DEVIATIONS for basis in gradient.terms):
                    yield self._named(rf"\nabla f_B{at}", at_the_draw(gradient), sample, "f")

    def _with_parts(self, symbol: str, at: str, vector: Vector, sample: Sample, function: str) -> Iterator[_Named]:
        yield self._named(symbol + at, vector, sample, function)
        blocks = sorted({basis.block for basis in vector.terms})
        random = blocks[-1:] >= [DEVIATIONS] and function != ""
        for block in blocks if len(blocks) > 1 else ():
            yield self._named(self._part(symbol + at, block, random), vector.block(block), sample, function)

    @staticmethod
    def _named(latex: str, vector: Vector, sample: Sample, function: str) -> _Named:
        own = [basis for basis in vector.terms if basis.name.endswith(f"{function}({sample.name})")]
        return _Named(latex, vector, tuple(basis for basis in own if "Σ" not in basis.name))

    def _part(self, latex: str, block: int, random: bool) -> str:
        """Its x or its y in a game, and its mean or the rest if it is random."""
        marks = ["xy"[block % 2]] if self.game else []
        marks += [r"\circ"] if random and block >= DEVIATIONS else []
        latex = rf"\overline{{{latex}}}" if random and block < DEVIATIONS else latex
        return f"{{{latex}}}^{{{''.join(marks)}}}" if marks else latex

    def basis(self, basis: Basis) -> str:
        iterate = "xy"[basis.block % 2] if self.game else "w"
        if basis.name == SOLUTION:
            return rf"{iterate}_\star"
        if basis.name in ITERATE and not (self.game and basis.name == "w₀"):
            has_solution = self.induction.problem().has_solution
            return rf"({iterate} - {iterate}_\star)" if has_solution else iterate
        slot = basis.name.removesuffix("₀")
        if slot in self.induction.blocks:
            is_table = any(known.table and known.name == slot for known in self.induction.program.slots)
            return self._part(self.offset(slot), basis.block, is_table) if is_table else self.offset(slot)
        return self._part(words(basis.name), basis.block, False)

    def offset(self, slot: str) -> str:
        """A buffer, less the iterate if it starts there."""
        weight = self.induction.weight(slot)
        iterate = "xy"[self.induction.blocks[slot]] if self.game else "w"
        return f"({self.numbers.sum([(ONE, name_latex(slot)), (-weight, iterate)])})" if weight else name_latex(slot)

    def vector(self, vector: Vector, by_points: bool = True) -> str:
        """With a multiple of the difference of two points in it, if that is shorter."""
        options = [self._in_gradients(vector)]
        for (a, first), (b, second) in combinations(self.points.items(), 2) if by_points else ():
            move = first - second
            common = move.terms.keys() & vector.terms.keys()
            shares = [as_ratio(vector.terms[basis]) / as_ratio(move.terms[basis]) for basis in common]
            for share in {*shares, *(sign * constant for constant in self.curvatures for sign in (1, -1))}:
                difference = f"({b} - {a})" if self.numbers.size(share)[0] else f"({a} - {b})"
                size = -share if self.numbers.size(share)[0] else share
                options.append([*self._in_gradients(vector - move * share), (size, difference)])
        used = dict(self.numbers.used)
        best = min(options, key=lambda summands: (len(summands), len(self.numbers.sum(summands)), repr(summands)))
        self.numbers.used = used
        text = self.numbers.sum(best)
        self.mentioned |= {name for name in self.points if name in text}
        return text

    def _in_gradients(self, vector: Vector) -> list[Summand]:
        summands = []
        for named in self.named:
            shares = {as_ratio(vector.terms.get(b, fmpq(0))) / as_ratio(named.vector.terms[b]) for b in named.own}
            share = shares.pop()
            if share and not shares:
                summands.append((share, named.latex))
                vector -= named.vector * share
        return summands + [(as_ratio(vector.terms[basis]), self.basis(basis)) for basis in sorted(vector.terms)]

    def product(self, left: Vector, right: Vector) -> str:
        if same_vector(left, right):
            return rf"\|{self.vector(left)}\|^2"
        return rf"\langle {self.vector(left)},\ {self.vector(right)}\rangle"

    def form(self, form: Form) -> str:
        summands: list[Summand] = []
        for function in self.functions:
            for sample in reversed(function.samples):
                share = form.scalars.get(f"{function.name}({sample.name})")
                if share is not None:
                    self.mentioned.add(self.labels[id(sample)])
                    summands.append((as_ratio(share), f"{_function(function.name)}({_bare(self.labels[id(sample)])})"))
                    form -= sample.value * share
        for name, share in form.scalars.items():
            least = r"\Phi_\star" if self.game else r"F_\star"
            summands.append(
                (as_ratio(share), "" if name == UNIT else least if name == "the infimum" else words(str(name)))
            )
        products: list[tuple[Vector, Vector, Ratio]] = []
        for (left, right), share in form.products.items():
            same = [k for k, (a, b, _) in enumerate(products) if same_vector(a, left) and same_vector(b, right)]
            products.append((left, right, as_ratio(share) + (products.pop(same[0])[2] if same else 0)))
        summands += [(share, self.product(left, right)) for left, right, share in products if share]
        return self.numbers.sum(summands)

    def definitions(self) -> list[str]:
        """Of the points that have been written, and of those that they are made of."""
        lines: dict[str, str] = {}
        while waiting := sorted(self.mentioned - lines.keys()):
            for name in waiting:
                lines[name] = self.vector(self.points[name], by_points=False)
                lines[name] = lines[name].replace(r"x_\star + y_\star + (x - x_\star) + (y - y_\star)", "(x, y)")
                for both in (r"w_\star + (w - w_\star)", r"(w - w_\star) + w_\star"):
                    lines[name] = lines[name].replace(both, "w")
        return [
            f"{name} = {lines[name]}"
            for name in self.points
            if name in lines and name not in (words(SOLUTION), "w", "(x, y)")
        ]


def _function(name: str) -> str:
    return "f_j" if name == "f" else words(name)
