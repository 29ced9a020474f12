"""A proof for all parameters as a LaTeX document: the potential, each fact with its multiplier, and how they add up.

It is written from a certificate that the kernel has checked, and shows the forms that the kernel derived."""

import re
from collections.abc import Iterable, Iterator, Mapping

from shufflecheck.kernel.gram.linear import UNIT, Form, Vector
from shufflecheck.kernel.whole.certificate import Cell, WholeProof, cells_of_cases, derive, restricted
from shufflecheck.kernel.whole.epoch import POSITION, EpochPlan
from shufflecheck.kernel.whole.forms import as_ratio
from shufflecheck.kernel.whole.goal import NUMBER
from shufflecheck.kernel.whole.goal import Terms as GoalTerms
from shufflecheck.kernel.whole.induction import Induction
from shufflecheck.kernel.whole.ratio import ONE, ZERO, Ratio
from shufflecheck.kernel.whole.region import Change, Condition
from shufflecheck.kernel.whole.squares import completed_squares
from shufflecheck.kernel.whole.step import StepPlan, Steps
from shufflecheck.kernel.whole.symbols import Atom
from shufflecheck.kernel.whole.system import KNOWN, Inequality
from shufflecheck.language.claim import Claim
from shufflecheck.language.formula import Requirement
from shufflecheck.typesetting import escaped, latex_of, theorem_latex
from shufflecheck.typesetting.theorem import PREAMBLE
from shufflecheck.whole import wording
from shufflecheck.whole.exact_charts import in_symbols
from shufflecheck.whole.notation import Numbers, Summand, Terms, words

MAX_SQUARES = 1500
"""Characters of LaTeX, past which what is left of an inequality is described and not written out."""


def appendix(proof: WholeProof) -> str:
    """A document that pdflatex compiles."""
    claim = restricted(proof.claim, proof.restrictions)
    found = [(case, cell, signs) for case, cell, signs in cells_of_cases(claim, proof.cover) if cell is not None]
    parts = [rf"\section*{{{escaped(proof.claim.title)}}}", theorem_latex(proof.claim)]
    parts += [escaped(f"This proof covers {proof.covers}."), wording.CHECKED]
    if proof.claim.lemma and not claim.lemma:
        parts.append(wording.AS_THEOREM)
    for number, (case, cell, conditions) in enumerate(found, 1):
        sides = case.require[len(claim.require) :]
        parts += _Case(case, cell, conditions).paragraphs(number if len(found) > 1 else None, sides)
    opening = [r"\documentclass{article}", r"\usepackage[margin=25mm]{geometry}", PREAMBLE, r"\begin{document}"]
    opening.append(r"\raggedright \setlength{\parskip}{1ex} \setlength{\lineskip}{3pt} \binoppenalty=0 \relpenalty=0")
    return "\n\n".join([*opening, *parts, r"\hfill$\square$", r"\end{document}"]) + "\n"


def _display(formula: str) -> str:
    """Set off from the text. Unlike a displayed formula, it breaks into lines by itself."""
    return rf"\begin{{quote}}\raggedright $\displaystyle {formula}$\end{{quote}}"


def _listed(kind: str, items: Iterable[str]) -> str:
    return "\n".join([rf"\begin{{{kind}}}", *(rf"\item {item}" for item in items), rf"\end{{{kind}}}"])


def _is_simple(change: Change) -> bool:
    """Whether a multiplier stays short when the new variable is written in the claim's own symbols."""
    limits = [change.low.value, *([] if change.high is None else [change.high.value])]
    return all(c.height_bits() <= 6 for limit in limits for part in (limit.top, limit.bottom) for c in part.coeffs())


class _Case:
    """The proof on one cell."""

    def __init__(self, claim: Claim, cell: Cell, conditions: tuple[Condition, ...]) -> None:
        self.claim, self.plan, self.solution, self.conditions = claim, cell.plan, cell.solution, conditions
        system = derive(claim, cell.plan, conditions)
        assert isinstance(system.origin, Induction)
        self.induction = system.origin
        self.boxed = system.on_box(cell.solution.changes, {})
        self.numbers = Numbers(self.induction, isinstance(cell.plan, StepPlan) and cell.plan.single)
        self.undone = tuple(filter(_is_simple, cell.solution.changes))
        self.values = {name: in_symbols(value, self.undone) for name, value in cell.solution.values.items() if value}
        self.parts = self.induction.obligations.parts | (
            self.induction.as_written if isinstance(self.induction, Steps) else {}
        )

    def paragraphs(self, number: int | None, sides: tuple[Requirement, ...]) -> list[str]:
        """`sides` says which side of each Min or Max this case takes."""
        signs = [rf"{latex_of(side.small.expr)} \le {latex_of(side.large.expr)}" for side in sides]
        signs += [self.numbers.ratio(c.value) + (" > 0" if c.strict else r" \ge 0") for c in self.conditions]
        heading = "Proof" if number is None else f"Case {number}: " + " and ".join(f"${sign}$" for sign in signs)
        body = [*self._reduction(), *self._potentials()]
        for obligation in sorted(self.parts, key=wording.rank):
            body += self._obligation(obligation)
        return [rf"\subsection*{{{heading}}}", *self._notation(), *body]

    def _notation(self) -> Iterator[str]:
        """It is written last, when it is known which symbols are used."""
        numbers, symbols = self.numbers, self.induction.symbols
        changes = {change.variable: change for change in self.solution.changes}
        lines: dict[str, str] = {}
        while waiting := [n for n in numbers.used if n not in lines and (n in changes or n in symbols.atoms)]:
            for name in waiting:
                lines[name] = (
                    self._coordinate(changes[name]) if name in changes else self._atom(name, symbols.atoms[name])
                )
        yield r"\paragraph{Notation.} " + wording.notation(self.claim, self.plan)
        if any(lines.values()):
            yield _listed("itemize", filter(None, lines.values()))

    def _coordinate(self, change: Change) -> str:
        value = in_symbols(in_symbols(Ratio.symbol(change.variable), (change,)), self.undone)
        interval = r"[0, \infty)" if change.high is None and change.unit is None else "[0, 1]"
        return f"${self.numbers.variable(change.variable)} = {self.numbers.ratio(value)}$, which lies in ${interval}$."

    def _atom(self, name: str, atom: Atom) -> str:
        if atom.word == name:
            return ""
        arguments = [self.numbers.ratio(argument) for argument in atom.arguments]
        recurrences = {
            repr(known[2]): words(term) for term, known in self.induction.arithmetic.recurrences.items() if known
        }
        if name in recurrences:
            value = f"{recurrences[name]}({arguments[0]})"
        else:
            value = wording.atom(atom.word, arguments)
        return f"${self.numbers.variable(name)} = {value}$."

    def _goal(self, terms: GoalTerms) -> str:
        return self.numbers.sum((c, "" if expr == NUMBER else latex_of(expr)) for expr, c in terms.items())

    def _reduction(self) -> Iterator[str]:
        goal = self.induction.goal
        if goal.rule == "lemma":
            yield r"\paragraph{The goal.} From any state of the method, it is enough to show that, in expectation,"
            yield _display(rf"{self._goal(goal.tick)} \ge 0 .")
            return
        yield r"\paragraph{The goal.} " + wording.rule(self.claim, goal)
        named = {"I": goal.initial, "C_t": goal.tick, "Z": goal.final}
        lines = [f"{letter} = {self._goal(terms)}" for letter, terms in named.items()]
        yield _listed(
            "itemize", (rf"$\displaystyle {line}$" for line in [f"q = {self.numbers.ratio(goal.factor)}", *lines])
        )
        yield wording.induction(self.claim, self.plan, goal)

    def _potentials(self) -> Iterator[str]:
        for letter, variable, text in (("V", self.induction.symbols.now, "V_t"), ("P", Ratio.symbol("_s"), "P(s)")):
            weights: dict[str, Ratio] = {}
            for name, value in self.values.items():
                if match := re.fullmatch(rf"{letter}\[(.*)\](?: [st]\^(\d))?", name):
                    weights[match[1]] = weights.get(match[1], ZERO) + value * variable ** int(match[2] or 0)
            if weights:
                summands = [self._feature(letter, feature, weight) for feature, weight in weights.items()]
                yield rf"\paragraph{{The {'inner ' * (letter == 'P')}potential.}} Let"
                yield _display(f"{text} = {self.numbers.sum(summands)} .")
            elif letter == "V" and not self.claim.lemma:
                yield r"\paragraph{The potential.} Let $V_t = 0$."

    def _feature(self, letter: str, feature: str, weight: Ratio) -> Summand:
        induction, terms = self.induction, Terms(self.induction, None, self.numbers)
        if letter == "V":
            weight *= induction.step_weight(feature)
            if isinstance(induction, Steps):
                weight *= induction.weights.get(induction.symbols.now, ONE)
        if feature == "the shifted gap" and isinstance(self.plan, StepPlan):
            point = self.numbers.sum([(ONE, "w"), (self.plan.shift, terms.offset(list(induction.blocks)[1]))])
            return weight, rf"(F({point}) - F_\star)"
        if feature in wording.FEATURES:
            return weight, wording.FEATURES[feature].replace(
                "F(w)", r"F(w) + \psi(w)" if "regulariser" in self.claim.assume else "F(w)"
            )
        if pair := re.fullmatch("⟨(.*), (.*)⟩", feature):
            left, right = (terms.offset(name) if name in induction.blocks else words(name) for name in pair.groups())
            return weight, rf"\|{left}\|^2" if left == right else rf"\langle {left},\ {right}\rangle"
        try:
            return weight * Ratio.read(feature), ""
        except ValueError:
            return weight, rf"[{words(feature)}]" if letter == "P" else f"({words(feature)})"

    def _facts(self, obligation: str) -> Iterator[tuple[str, Form, Ratio, bool]]:
        """The name, form and multiplier of each, and whether it is an inequality."""
        prefix, parts = f"{obligation}: ", self.parts[obligation]
        inside_epoch = isinstance(self.plan, EpochPlan) and obligation == "step"
        found: dict[str, tuple[Form, Ratio, bool]] = {}
        for unknown in (name for name in parts if name.startswith(prefix) and name in self.values):
            name, weight = unknown, ONE
            if inside_epoch:
                # There a fact comes once for each Bernstein polynomial of the position.
                name, _, index = unknown.rpartition(" ")
                degree = sum(other.rpartition(" ")[0] == name for other in parts) - 1
                weight = Ratio.symbol(POSITION) ** int(index) * (1 - Ratio.symbol(POSITION)) ** (degree - int(index))
            before = found[name][1] if name in found else ZERO
            is_inequality = self.boxed.unknowns[unknown].nonnegative
            found[name] = -parts[unknown] / weight, before + self.values[unknown] * weight, is_inequality
        return ((name.removeprefix(prefix), *rest) for name, rest in found.items())

    def _obligation(self, obligation: str) -> Iterator[str]:
        known = self.parts[obligation].get(KNOWN, Form())
        terms = Terms(self.induction, self.induction.problems.get(obligation), self.numbers)
        if obligation not in self.induction.problems:
            if self.numbers.plain(as_ratio(known.scalars.get(UNIT, ZERO))):
                yield rf"\paragraph{{A sign.}} The requirements give ${terms.form(known)} \ge 0$."
            return
        items = []
        for name, form, multiplier, is_inequality in self._facts(obligation):
            fact = terms.form(form) + (r" \ge 0" if is_inequality else " = 0")
            reason = wording.fact(name, self.claim)
            items.append(rf"{reason}, times $\displaystyle {self.numbers.ratio(multiplier)}$: {_display(fact)}")
        rest = self._rest(obligation, terms)
        title, statement = wording.obligation(obligation, self.claim, self.plan, self.induction.goal)
        yield rf"\paragraph{{{title}.}} {statement}"
        if points := terms.definitions():
            yield "The points are " + ", ".join(f"${point}$" for point in points) + "."
        if items:
            yield "We use these facts:"
            yield _listed("enumerate", items)
        yield (
            "The larger side less the smaller is their sum" if items else "The larger side less the smaller is $0$"
        ) + rest

    def _rest(self, obligation: str, terms: Terms) -> str:
        """What is left when the facts are taken away."""
        own = [old for old in self.boxed.inequalities if old.name.startswith(f"{obligation}, ") and not old.equation]
        matrices = [(old, _matrix(old, self.solution.values)) for old in own]
        matrices = [(old, matrix) for old, matrix in matrices if matrix]
        if not matrices:
            return ", exactly."
        forms = self.induction.obligations.parts[obligation].values()
        vectors = {basis.name + "′" * basis.block: basis for form in forms for pair in form.entries() for basis in pair}
        if not self.solution.layouts or all(len(old.rows) <= 2 for old, _ in matrices):
            mentioned, used = set(terms.mentioned), dict(self.numbers.used)
            summands: list[Summand] = []
            for old, matrix in matrices:
                for pivot, column in completed_squares(matrix, len(old.rows)) or ():
                    pivot = in_symbols(pivot, self.undone)
                    if old.rows == (repr(UNIT),):
                        summands.append((pivot, ""))
                        continue
                    vector = Vector({vectors[old.rows[row]]: in_symbols(c, self.undone) for row, c in column.items()})
                    summands.append((pivot, rf"\|{terms.vector(vector, by_points=False)}\|^2"))
            text = self.numbers.sum(summands)
            if len(text) <= MAX_SQUARES:
                return f", plus {_display(text + ' .')}"
            terms.mentioned, self.numbers.used = mentioned, used
        orders = sorted((len({index for at in matrix for index in at}) for _, matrix in matrices), reverse=True)
        return wording.rest(orders)


def _matrix(inequality: Inequality, values: Mapping[str, Ratio]) -> dict[tuple[int, int], Ratio]:
    values = {**values, KNOWN: ONE}
    entries = {
        at: sum((c * values[name] for name, c in entry.items() if name in values), ZERO)
        for at, entry in inequality.entries.items()
    }
    return {at: entry for at, entry in entries.items() if entry}
