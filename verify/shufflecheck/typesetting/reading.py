"""A claim as it was read, with every symbol defined: the lines that the terminal, the report and LaTeX all show."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from shufflecheck.language.claim import Claim
from shufflecheck.language.expr import Name, apply
from shufflecheck.language.formula import Inequality
from shufflecheck.language.method import WrittenMethod
from shufflecheck.language.parameters import Role
from shufflecheck.language.quantities import QUANTITIES, abbreviations
from shufflecheck.language.schedules import CLASSES, PROFILES
from shufflecheck.language.syntax import parse
from shufflecheck.language.words import WORDS
from shufflecheck.typesetting.formulas import name_latex, source_latex, text_latex
from shufflecheck.typesetting.spelling import spell

_NEEDS_WORDS = ("w_star", "F_star", "psi", "prox", "Phi", "Phi_star", "x_star", "y_star", "pick")


@dataclass(frozen=True)
class Line:
    typed: str
    latex: str
    label: str = ""
    """What it is, or what it means."""


@dataclass(frozen=True)
class Reading:
    setting: str
    """A sentence on the method, the order and the steps."""
    conclusion: Line
    assumptions: list[Line]
    requirements: list[Line]
    definitions: list[Line]
    method: list[Line]
    symbols: list[Line]


def _line(text: str, claim: Claim | None, label: str = "", *, assignment: bool = False) -> Line:
    """With no claim, the text is the language's own, in which nothing of the user's hides a word."""
    source = parse(text, claim.vocabulary.known, assignment=assignment) if claim else parse(text)
    return Line(source.typed, source_latex(source, claim), label)


def _equation(left: Line, right: Line, label: str = "") -> Line:
    return Line(f"{left.typed} = {right.typed}", f"{left.latex} = {right.latex}", label)


def _plain(text: str, claim: Claim) -> str:
    """The language's own text, with gap(...) put in."""
    [(_, gap)] = abbreviations(False, "regulariser" in claim.assume).items()
    return re.sub(r"gap\((w\(\w\))\)", lambda match: gap.replace("(v)", f"({match[1]})"), text)


def _quantity(claim: Claim) -> Line:
    if claim.named_quantity is None:
        return _line(claim.text.quantity, claim)
    named = QUANTITIES[claim.named_quantity]
    text = (named.game if claim.game else named.minimisation) or ""
    if claim.schedule == "constant":
        text = re.sub(r"Sum\(eta\(t\)\*(.*), \(t, 1, T\)\)/Sum.*", r"Mean(\1, (t, 1, T))", text)
    return _line(_plain(text, claim), None)


def _conclusion(claim: Claim) -> Line:
    def expected(side: Line, random: bool) -> Line:
        if not random:
            return side
        return Line(f"E[{side.typed}]", rf"\mathbb{{E}}\left[ {side.latex} \right]")

    left = expected(_quantity(claim), claim.order.random)
    right = expected(_line(claim.text.bound, claim), claim.order.random and not claim.bound.static)
    label = "for every t ≥ 0" if claim.lemma else ""
    return Line(f"{left.typed} <= {right.typed}", rf"{left.latex} \le {right.latex}", label)


def _quantifiers(inequalities: list[Inequality]) -> str:
    names = {spell(Name(point)) for one in inequalities for point in one.points}
    names |= {"j" for one in inequalities if one.every_component} | {"t" for one in inequalities if one.every_tick}
    every = f"for every {', '.join(sorted(names))}" if names else ""
    return ", ".join(filter(None, [every, "on every path" if any(one.on_the_run for one in inequalities) else ""]))


def _assumptions(claim: Claim) -> Iterator[Line]:
    for text in dict.fromkeys(one.text for one in claim.inequalities):
        links = [one for one in claim.inequalities if one.text == text]
        origin = links[0].origin
        label = ", ".join(filter(None, [origin, _quantifiers(links)]))
        yield _line(_plain(text, claim), None, label) if origin else _line(text, claim, label)
    if "regulariser" in claim.assume:
        yield Line("psi is closed and convex", r"\psi \text{ is closed and convex}", "regulariser")


def _requirements(claim: Claim) -> Iterator[Line]:
    for text, requirement in {requirement.text: requirement for requirement in claim.require}.items():
        ticks = "0, …, T − 1" if requirement.from_tick == 0 else "1, …, T"
        label = f"for t = {ticks}" if requirement.every_tick else ""
        if text in claim.text.require:
            yield _line(text, claim, label)
        else:
            sides = (_line(spell(side.expr), claim) for side in (requirement.small, requirement.large))
            yield _equation(next(sides), next(sides), "as the run has it")


def _shows_its_schedule(claim: Claim) -> bool:
    if claim.schedule == "constant":
        return "gamma" in _names_typed(claim) - set(claim.text.let) - set(claim.own)
    return claim.schedule in PROFILES


def _definitions(claim: Claim) -> Iterator[Line]:
    for key, value in claim.text.let.items():
        head = _line(key, claim)
        yield _equation(head, _line(value if isinstance(value, str) else f"({', '.join(value)},)", claim))
    if _shows_its_schedule(claim):
        step = _line("lr(t)" if claim.clock == "steps" else "eta(t)", None)
        profile = PROFILES[claim.schedule]
        factors = [part for part in (profile.shape, profile.scale) if spell(part) != "1"]
        product = apply("*", Name("gamma"), factors[0] if len(factors) == 1 else profile.expr)
        yield _equation(step, _line(spell(product), None), f"the {claim.schedule} schedule")
    if claim.game and ("bounded-below" in claim.assume or claim.named_quantity == "last-potential"):
        [(head_text, potential)] = abbreviations(True, False).items()
        yield _equation(_line(head_text, None), _line(potential, None), "the potential")


def _method(claim: Claim) -> Iterator[Line]:
    if not isinstance(claim.method, WrittenMethod):
        return
    text, owner = claim.method.text, None if isinstance(claim.text.method, str) else claim
    start = [f"{name} = {value}" for name, value in text.start.items()]
    for label, lines in (("at the start", start), ("each step", text.step), ("at an epoch's end", text.end_epoch)):
        yield from (_line(line, owner, label, assignment=True) for line in lines)


def _names_typed(claim: Claim) -> set[str]:
    """Every name in its text, and in its method's."""
    lets = [part for value in claim.text.let.values() for part in ([value] if isinstance(value, str) else value)]
    texts = [claim.text.bound, *claim.text.require, *lets, *(line.typed for line in _method(claim))]
    texts += [] if claim.named_quantity else [claim.text.quantity]
    return {
        name
        for text in texts
        for name in re.findall(r"[A-Za-z_]\w*", parse(text, claim.vocabulary.known, assignment=True).typed)
    }


def _symbols(claim: Claim) -> Iterator[Line]:
    tick = claim.clock.removesuffix("s")
    point, iterate = ("x, y", "x(t), y(t)") if claim.game else ("w", "w(t)")
    yield _line(f"F({point})", None, "the mean of the n components")
    yield _line(f"f(j, {point})", None, "component j, from 1 to n")
    yield _line(iterate, None, f"the iterate after t {tick}s")
    if claim.order.random:
        yield Line("E[...]", r"\mathbb{E}", "the expectation over the random order of the components")
    for name in _NEEDS_WORDS:
        if name in claim.words or (name == "Phi" and claim.words & {"grad_Phi", "Phi_star"}):
            yield _line(WORDS[name].spelling, None, WORDS[name].meaning)
    for name, parameter in claim.parameters.items():
        meaning = {"T": f"the number of {tick}s", "t": f"the {tick} that the lemma speaks of"}.get(
            name, parameter.meaning
        )
        if name == "eta" and claim.schedule != "constant":
            yield _line("eta(t)", None, f"the epoch step in {tick} t, from 1; the step at t = 0 is that at t = 1")
        elif name == "eta":
            yield _line("eta", None, "the epoch step, which the steps of one epoch add up to")
        else:
            domain = f", {parameter.domain.words}" if parameter.role in (Role.OWN, Role.METHOD) else ""
            yield Line(name, name_latex(name), meaning + domain)
    if _shows_its_schedule(claim) and "gamma" not in (*claim.vocabulary.lets, *claim.own):
        yield _line("gamma", None, "the factor by which the schedule scales every step")
    typed = _names_typed(claim) - set(claim.vocabulary.lets) - set(claim.own)
    batch = "1" if claim.text.batch is None else str(claim.text.batch)
    of_the_method = {
        "lr": f"the step of one update: the epoch step times {batch}/n",
        "share": f"the part of an epoch that one step is, {batch}/n",
        "k": "the number of the method's present step, from 1",
        "i": "the component of the method's present step",
    }
    in_method = {name for line in _method(claim) for name in re.findall(r"\w+", line.typed)}
    for name, meaning in of_the_method.items():
        if name in (typed if name == "lr" else in_method - set(claim.vocabulary.lets)):
            yield Line(name, name_latex(name), meaning)
    if "grad" in in_method:
        yield Line(
            f"grad({point})", text_latex(f"grad({point})"), "the mean gradient of the step's batch B of components"
        )


def _setting(claim: Claim) -> str:
    method = claim.method.name if isinstance(claim.text.method, str) else "the method below"
    steps = CLASSES.get(
        claim.schedule, "a constant step" if claim.schedule == "constant" else f"the {claim.schedule} schedule"
    )
    batches = "" if claim.text.batch is None else f", in batches of {claim.text.batch},"
    problem = (
        "the game min over x, max over y of F" if claim.game else "F + ψ" if "regulariser" in claim.assume else "F"
    )
    return f"Run {method} on {problem}{batches} with {steps}. The order of the components: {claim.order.meaning}."


def reading(claim: Claim) -> Reading:
    parts = (_assumptions, _requirements, _definitions, _method, _symbols)
    return Reading(_setting(claim), _conclusion(claim), *(list(part(claim)) for part in parts))
