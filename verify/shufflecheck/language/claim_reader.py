"""From the keys of a claim file to a `Claim`."""

import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from functools import cache

from shufflecheck.language.assumptions import Assumption, named_assumptions
from shufflecheck.language.claim import Claim
from shufflecheck.language.expr import OF_THE_STEP, Call, Expr, Name, Number, free_names, nodes, number
from shufflecheck.language.formula import Formula, Inequality, Requirement, tick_shift
from shufflecheck.language.lets import head_of, sort_lets, takes_arguments
from shufflecheck.language.method import Method, WrittenMethod, parameters_of
from shufflecheck.language.method_reader import is_game, read_program
from shufflecheck.language.orders import ORDER_KINDS
from shufflecheck.language.parameters import PARAMETERS, Parameter, own_parameter
from shufflecheck.language.quantities import QUANTITIES, abbreviations
from shufflecheck.language.reader import Reader
from shufflecheck.language.schedules import CLASSES, PROFILES
from shufflecheck.language.symmetry import treats_components_alike
from shufflecheck.language.syntax import Known, Mistake, parse
from shufflecheck.language.text import ClaimText, MethodText
from shufflecheck.language.vocabulary import Part, Slot, Vocabulary, iterates, known_names
from shufflecheck_problems.errors import InputError, TooLarge, unknown

CLOCKS = ("epochs", "steps")
_NEVER_HIDDEN = ("n", "T", "t", "eta")
_A_NAME = re.compile(r"[A-Za-z]+(-[A-Za-z]+)+")


@contextmanager
def _in(key: str, written: str = "") -> Iterator[None]:
    """Puts the key before the message of a mistake."""
    try:
        yield
    except TooLarge as error:
        raise TooLarge(f"{key}: {error}") from None
    except InputError as error:
        raise Mistake(f"{key}: {error}", getattr(error, "written", "") or written) from None


def _check_choices(text: ClaimText) -> None:
    for key, choices in (("order", ORDER_KINDS), ("schedule", (*PROFILES, *CLASSES)), ("clock", CLOCKS)):
        if (word := getattr(text, key)) not in choices:
            raise Mistake(str(unknown(key, word, choices)), word)
    if text.batch not in (None, "b") and not (isinstance(text.batch, int) and text.batch >= 1):
        raise InputError('batch must be a positive whole number, or "b" for every size')


def _named(text: ClaimText, game: bool) -> tuple[list[Assumption], list[str]]:
    """The named assumptions, and the lines that are written out."""
    table, named, lines = named_assumptions(game), [], []
    for line in dict.fromkeys(text.assume):
        if line in table:
            named.append(table[line])
        elif re.fullmatch(r"[\w -]*", line):
            raise Mistake(str(unknown("assumption for games" if game else "assumption", line, table)), line)
        else:
            lines.append(line)
    if {"regulariser", "pl"} <= set(text.assume):
        raise InputError("pl speaks of F alone, and so has no meaning with a regulariser: write the inequality out")
    return named, lines


def _vocabulary(text: ClaimText, game: bool, named: list[Assumption], method: Method | None) -> Vocabulary:
    of_the_method = set(parameters_of(method) if method else ())
    slots = [slot.name for slot in (_slots(method) if method else iterates(game))]
    slots += [key.partition("[")[0] for key in text.method.start] if isinstance(text.method, MethodText) else []
    constants = {name for assumption in named for name in assumption.constants}
    symbols = {"n", "T", "beta", "r", *constants}
    symbols |= set(PROFILES[text.schedule].parameters if text.schedule in PROFILES else ())
    with _in("let"):
        heads = {head_of(key): value for key, value in text.let.items()}
        takes = {name: name != head.typed or not isinstance(value, str) for (name, head), value in heads.items()}
        lets = sort_lets(text.let, known_names(frozenset(symbols | set(_own(text))), takes, slots))
    batch: Expr | None = None
    if text.batch is not None:
        batch = Name("b") if isinstance(text.batch, str) else number(text.batch)
    for name in lets:
        if name in ClaimText.model_fields and name not in ("source", "about", "batch", "clock", "parameters"):
            raise Mistake(f"{name} is under [let]: move it above that line", name)
        if name in (*_NEVER_HIDDEN, *constants, *(["b"] if text.batch == "b" else [])):
            raise Mistake(f"let: {name} already has a meaning; to fix its value, require {name} == ...", name)
    for name in _own(text):
        taken = name in (*_NEVER_HIDDEN, *lets) or name in of_the_method & {"beta", "r"} or (name == "b" and batch)
        if taken or not name.isidentifier():
            raise Mistake(f"parameters: {name} is not a name, or already has a meaning", name)
    assumed = frozenset(assumption.name for assumption in named)
    all_symbols = frozenset(symbols | set(_own(text)))
    return Vocabulary(game, all_symbols, (), lets, assumed, text.schedule, text.clock, batch, text.version)


def _own(text: ClaimText) -> list[str]:
    with _in("parameters"):
        return [parse(name).typed for name in text.parameters]


def _own_method(text: MethodText, vocabulary: Vocabulary) -> WrittenMethod:
    with _in("method"):
        program = read_program(text, vocabulary)
        for name in sorted(program.targets & ({*_NEVER_HIDDEN, "i", *(vocabulary.symbols or ())} - {"r", "beta"})):
            raise Mistake(f"{name} already has a meaning: choose another name", f"{name} =")
        if "d" in program.targets & program.parameters:
            raise Mistake("d is used before it is assigned: a value that lasts goes in the method's start", "d =")
    return WrittenMethod("the claim's method", text, program)


def _in_this_claim(method: Method, vocabulary: Vocabulary) -> Method:
    """A named method, with each of its further parameters read as this claim defines it."""
    if not isinstance(method, WrittenMethod):
        return method
    reader = Reader(vocabulary, Part.REQUIRE)
    with _in(f"method {method.name}"):
        further = {name: reader.expression(name) for name in method.program.parameters - {"n", "T", "beta", "r"}}
        if any("t" in Formula(value).names for value in further.values()):
            raise InputError("a parameter of a named method cannot depend on t")
    if "regulariser" not in vocabulary.assumed and method.program.words & {"prox", "psi"}:
        raise InputError(f"the method {method.name} needs 'regulariser' in assume")
    return WrittenMethod(method.name, method.text, method.program.with_names(further)) if further else method


def _ordered(left: Expr, sign: str, right: Expr) -> tuple[Formula, str, Formula]:
    if ">" in sign:
        return Formula(right), sign.replace(">", "<"), Formula(left)
    return Formula(left), sign, Formula(right)


def _iterate_names(game: bool) -> tuple[str, ...]:
    return tuple(slot.name for slot in iterates(game))


def _plain_vocabulary(game: bool, regularised: bool, schedule: str) -> Vocabulary:
    """That of the named quantities and assumptions, in which nothing of the user's hides a word."""
    lets = sort_lets(abbreviations(game, regularised), Known())
    symbols = frozenset(PARAMETERS) - {"t", "d", "eta"}
    return Vocabulary(game, symbols, iterates(game), lets, frozenset({"regulariser"}), schedule)


@cache
def _inequalities_of(assumption: Assumption, game: bool, regularised: bool) -> tuple[Inequality, ...]:
    reader = Reader(_plain_vocabulary(game, regularised, "constant"), Part.ASSUME)
    pairs = [(line, link) for line in assumption.inequalities for link in reader.comparisons(line)]
    return tuple(Inequality(line, *_ordered(*link), _iterate_names(game), assumption.name) for line, link in pairs)


def _written_out(line: str, vocabulary: Vocabulary) -> Iterator[Inequality]:
    with _in("assume", line):
        for link in Reader(vocabulary, Part.ASSUME).comparisons(line):
            if not (treats_components_alike(link[0]) and treats_components_alike(link[2])):
                raise InputError(
                    "an assumption must treat all components alike, so a different constant for each is not supported: "
                    "name a component by a free j, or by the index of a Mean, Sum or Max over (j, 1, n)"
                )
            yield Inequality(line, *_ordered(*link), _iterate_names(vocabulary.game))


def _quantity(text: ClaimText, vocabulary: Vocabulary) -> Formula:
    named = QUANTITIES.get(text.quantity)
    with _in("quantity", text.quantity):
        if named is None:
            first = text.quantity.partition("-")[0]
            if _A_NAME.fullmatch(text.quantity) and first not in (*vocabulary.lets, *(vocabulary.symbols or ())):
                raise unknown("quantity", text.quantity, QUANTITIES)
            return Formula(Reader(vocabulary, Part.CLAIM).expression(text.quantity))
        line = named.game if vocabulary.game else named.minimisation
        has_saddle = bool(vocabulary.assumed & {"monotone", "strongly-monotone"})
        if line is None or (vocabulary.game and named.name == "last-dist-sq" and not has_saddle):
            raise InputError(f"the quantity {named.name!r} is not defined for this method and these assumptions")
        plain = _plain_vocabulary(vocabulary.game, "regulariser" in vocabulary.assumed, text.schedule)
        return Formula(Reader(plain, Part.CLAIM).expression(line))


def _fixed_by(method: Method) -> list[str]:
    """The parameters that its lines contain as numbers."""
    return [name for name, _ in method.program.fixes] if isinstance(method, WrittenMethod) else []


def _agreements(text: ClaimText, vocabulary: Vocabulary, method: Method, names_eta: bool) -> Iterator[Requirement]:
    """Where a let or a parameter takes the name of something that the run uses, the run gets its value.

    A method that is written out uses the claim's own lr directly. Then only a claim that `names_eta` needs the tie."""
    named_method = isinstance(text.method, str)
    of_the_run = list(PROFILES[text.schedule].parameters) if text.schedule in PROFILES else []
    of_the_run += ["gamma"] if text.schedule in PROFILES and text.schedule != "constant" else []
    of_the_method = {*parameters_of(method), *_fixed_by(method)} if named_method else set()
    of_the_run += [name for name in ("beta", "r") if name in of_the_method]
    of_the_run += ["lr"] if (named_method or names_eta) and text.version > 1 else []
    unhidden = replace(vocabulary, lets={}, symbols=(vocabulary.symbols or frozenset()) - {"gamma", "lr"})
    for name in of_the_run:
        let = vocabulary.lets.get(name)
        if let is None and name not in set(_own(text)) & {"gamma", "lr"}:
            continue
        takes_tick = let is not None and takes_arguments(let)
        with _in(f"let {name}", name):
            value = Formula(Reader(vocabulary, Part.REQUIRE).expression(f"{name}(t)" if takes_tick else name))
            if name in ("gamma", "lr") and "eta" in value.names:
                continue  # It is another name for the step, whatever the step is.
            if name != "lr" and "t" in value.names:
                raise InputError(f"the run has one value of {name}, so it cannot depend on t")
        used = Formula(Reader(unhidden, Part.REQUIRE).expression("lr(t)" if name == "lr" else name))
        yield Requirement(f"the run's {name} == {name}", used, "==", value, "t" in used.names | value.names)


def _requirements(text: ClaimText, vocabulary: Vocabulary, lemma: bool) -> Iterator[Requirement]:
    for line in text.require:
        of_the_line = replace(vocabulary, step_indices=set())
        with _in("require", line):
            links = Reader(of_the_line, Part.REQUIRE).comparisons(line)
        of_every_step = any(free_names(index) - {"T", "n", "b"} for index in of_the_line.step_indices)
        ahead = any(tick_shift(index) == 1 for index in of_the_line.step_indices)
        for link in links:
            small, relation, large = _ordered(*link)
            names = small.names | large.names
            every_tick = "t" in names and (not lemma or (of_every_step and "eta" in names))
            if lemma and every_tick and ahead and text.schedule == "constant":
                # A constant step has lost its index, so the limit would be counted from 1, and be off by one tick.
                raise Mistake(
                    'require: the step of t + 1 has a limit that changes with t: add schedule = "any", '
                    "or write the limit for the step of t, which counts from 1",
                    line,
                )
            yield Requirement(line, small, relation, large, every_tick)


def _counted_from_zero(require: list[Requirement]) -> Iterator[Requirement]:
    """lr(t + 1) leads from w(t), so a requirement on it begins at t = 0. Otherwise the first step could be anything.

    It does not if the first step has a requirement of its own, or if another requirement restricts t."""
    has_first = any(isinstance(index, Number) for requirement in require for index in requirement.steps)
    restricted = any("t" in requirement.names and not requirement.every_tick for requirement in require)
    for requirement in require:
        ahead = bool(requirement.steps) and all((tick_shift(index) or 0) >= 1 for index in requirement.steps)
        if ahead and requirement.every_tick and not has_first and not restricted:
            yield replace(requirement, from_tick=0)
        else:
            yield requirement


def _check_step_counters(method: WrittenMethod, clock: str, require: list[Requirement]) -> None:
    """Inside a method t counts epochs and k steps, but lr(...) takes a tick of the clock."""
    if any({one.small.expr, one.large.expr} == {Name("n"), number(1)} and one.relation == "==" for one in require):
        return
    right, wrong = ("k", "t") if clock == "steps" else ("t", "k")
    for node in (node for expr in method.program.expressions() for node in nodes(expr)):
        if isinstance(node, Call) and node.word == "eta" and free_names(node) == {OF_THE_STEP[wrong]}:
            raise Mistake(
                f"method: the clock counts {clock}, and inside a method {wrong} does not: "
                f"write lr or lr({right}) for the present step",
                f"({wrong}",
            )


def _check_gamma(text: ClaimText, vocabulary: Vocabulary, method: Method | None, written: set[str]) -> None:
    """A gamma of the claim's own that is all it says of the step. `written` has the names in what it writes out."""
    of_a_profile = text.schedule in PROFILES and text.schedule != "constant"
    if method is None or of_a_profile or text.version == 1 or "gamma" in parameters_of(method):
        return
    has_a_step = not isinstance(method, WrittenMethod) or OF_THE_STEP["lr"] in method.program.names
    if has_a_step and "gamma" in vocabulary.used | written and "eta" not in written:
        raise Mistake(
            f"nothing ties gamma to the step of {method.name}, so the claim would speak of every step. "
            "If gamma is the step of one update, require lr == gamma, or lr(t) == gamma(t)",
            "gamma",
        )


def _check_two_meanings(text: ClaimText, named: list[Assumption], method: Method, assumed: set[str]) -> None:
    """A name that the claim seems to take for its own, but that is limited elsewhere. It would say less than is meant.

    `assumed` has the names in the assumptions that it writes out."""
    owners = {name: f"the assumption {assumption.name!r}" for assumption in named for name in assumption.constants}
    if text.schedule in PROFILES:
        owners |= dict.fromkeys(PROFILES[text.schedule].parameters, f"the schedule {text.schedule!r}")
    for name in _own(text):
        if name in owners and name in assumed.union(parameters_of(method)):
            raise Mistake(
                f"parameters: {name} comes with {owners[name]}, where it is {PARAMETERS[name].meaning}. "
                "If you mean that, take it out of parameters. If not, give yours another name",
                name,
            )
    if "beta" in assumed and "beta" not in {*_own(text), *parameters_of(method), *_fixed_by(method)}:
        raise Mistake("assume: beta is the momentum, below 1, and the method has none: put yours in parameters", "beta")


def _check_unused_lets(vocabulary: Vocabulary) -> None:
    for name, let in vocabulary.lets.items():
        if name not in vocabulary.used and not takes_arguments(let):
            with _in(f"let {name}"):
                Reader(vocabulary, Part.ASSUME).expression(name, None)


def _parameters(text: ClaimText, used: set[str], constants: set[str]) -> Mapping[str, Parameter]:
    of_the_schedule = set(PROFILES[text.schedule].parameters if text.schedule in PROFILES else ())
    own = [name for name in _own(text) if name not in constants | of_the_schedule]
    present = {"n", "T", "eta", *used, *constants, *of_the_schedule, *(["b"] if text.batch == "b" else [])}
    parameters: dict[str, Parameter] = {}
    for name, parameter in PARAMETERS.items():
        if name == "beta":
            parameters |= {name: own_parameter(name) for name in own}
        if name in present and name not in own:
            parameters[name] = parameter
    return parameters


def _slots(method: Method) -> tuple[Slot, ...]:
    return method.program.slots if isinstance(method, WrittenMethod) else iterates(method.game)


def read_claim(
    text: ClaimText, name: str, method: Method | None, reread: Callable[..., Claim], path: str | None = None
) -> Claim:
    """`method` is the one that the claim names, or None if it writes out its own."""
    _check_choices(text)
    with _in("method"):
        game = is_game(text.method) if isinstance(text.method, MethodText) else method is not None and method.game
    named, lines = _named(text, game)
    vocabulary, named_method = _vocabulary(text, game, named, method), method
    if isinstance(text.method, MethodText):
        method = _own_method(text.method, vocabulary)
    else:
        assert method is not None
        method = _in_this_claim(method, vocabulary)
    vocabulary = replace(vocabulary, slots=_slots(method))

    quantity = _quantity(text, vocabulary)
    with _in("bound", text.bound):
        bound = Formula(Reader(vocabulary, Part.CLAIM).expression(text.bound))
        if "t" in bound.names and "t" not in quantity.names and "T" in quantity.names:
            raise InputError("t stands outside a Sum; the number of epochs is T")
    lemma = "t" in quantity.names | bound.names
    regularised = "regulariser" in vocabulary.assumed
    inequalities = [one for assumption in named for one in _inequalities_of(assumption, game, regularised)]
    written_out = [one for line in lines for one in _written_out(line, vocabulary)]
    _check_two_meanings(text, named, method, {name for one in written_out for name in one.names})
    inequalities += written_out
    require = list(_requirements(text, vocabulary, lemma))
    if lemma or (text.schedule in CLASSES and text.version > 1):
        require = list(_counted_from_zero(require))
    written = set[str]().union(bound.names, *(part.names for part in (*require, *inequalities)))
    written |= set() if text.quantity in QUANTITIES else quantity.names
    weighs_by_steps = text.schedule != "constant" and "eta" in quantity.names
    agreements = list(_agreements(text, vocabulary, method, "eta" in written or weighs_by_steps))
    require += agreements
    _check_gamma(text, vocabulary, named_method, written.union(*(agreement.names for agreement in agreements)))
    _check_unused_lets(vocabulary)

    used = set[str]().union(quantity.names, bound.names, *(part.names for part in (*require, *inequalities)))
    used = (used - {"t"}) | set(parameters_of(method)) | ({"t"} if lemma else set())
    if isinstance(method, WrittenMethod):
        _check_step_counters(method, text.clock, require)
        require += _agreement_with(method, used, isinstance(text.method, MethodText), text.batch)
    constants = {constant for assumption in named for constant in assumption.constants}
    batch = vocabulary.batch or number(1)
    parameters = _parameters(text, used, constants)
    order = ORDER_KINDS[text.order]
    parts = tuple(named), tuple(inequalities), tuple(require), quantity, bound
    return Claim(name, text, method, order, batch, parameters, *parts, vocabulary, reread, path)


def _agreement_with(method: WrittenMethod, used: set[str], own: bool, batch: int | str | None) -> Iterator[Requirement]:
    """A symbol has one value in the method and in the rest of the claim."""
    program = method.program
    if OF_THE_STEP["i"] in program.names and batch not in (None, 1):
        raise Mistake("method: i is the one present component, so it has no meaning with a batch", "batch")
    for name in sorted(program.targets & used & {"beta", "r"}) if own else ():
        raise Mistake(f"method: {name} is assigned here and is also a parameter: choose another name", f"{name} =")
    for name, value in program.fixes:
        if name in used:
            yield Requirement(
                f"{name} == {float(value):g}, as in {method.name}", Formula(Name(name)), "==", Formula(Number(value))
            )
