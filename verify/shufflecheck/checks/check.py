"""`check`: one claim on one problem."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

import numpy as np
from flint import arb

from shufflecheck.catalog import ProblemLike, load_problem
from shufflecheck.checks.evidence import Finding, Question, find
from shufflecheck.checks.result import CheckResult, error_plot
from shufflecheck.checks.settling import Options, Settled, settle
from shufflecheck.checks.worst_order import worst_order
from shufflecheck.engines.quantity import checkpoints, named_measure
from shufflecheck.kernel.certify import unmet_assumption
from shufflecheck.kernel.oracles import problem_oracles
from shufflecheck.language.arithmetic import FLOATS, PRECISION, RIGOROUS, Undefined
from shufflecheck.language.expr import Past, free_names, nodes
from shufflecheck.language.formula import Formula
from shufflecheck.language.orders import Law, Order
from shufflecheck.language.schedules import Schedule
from shufflecheck.language.setting import Inapplicable, Setting
from shufflecheck.language.words import WORDS
from shufflecheck.library import Claim, ClaimLike, load_claim
from shufflecheck.progress import progress_bar
from shufflecheck_problems.base import Problem
from shufflecheck_problems.errors import Unsupported
from shufflecheck_problems.grouping import grouped
from shufflecheck_problems.precision import working_precision
from shufflecheck_problems.rational import Real, lift

MAX_LEMMA_TICKS = 10**4
"""A lemma is tried at every t up to this, and beyond it at a few."""
_BALLS = 6
_RUNS_IN_A_BALL = 32

Progress = Callable[[float], None]


def _is_stated(setting: Setting) -> bool:
    """Whether a bound in the parameters has a value, and no time is before the start."""
    claim = setting.claim
    with working_precision(PRECISION):
        scope = setting.scope(RIGOROUS)
        states = [node for side in (claim.quantity, claim.bound) for node in nodes(side.expr) if isinstance(node, Past)]
        ticks = [state.tick for state in states if free_names(state.tick) <= scope.names.keys()]
        if any(Formula(tick).rigorous(scope) < 0 for tick in ticks):
            return False
        return not claim.bound.static or bool(arb(claim.bound.rigorous(scope)).is_finite())


def _lemma_ticks(setting: Setting, options: Options) -> list[int] | None:
    """Every t up to the resolver's at which the lemma says something of this very run."""
    claim = setting.claim
    if not claim.lemma:
        return None
    last = int(setting.values["t"])
    tied = any("t" in (definition.name, *definition.value.names) for definition in setting.solutions.definitions)
    if "t" in options.given or tied:
        return [last]
    about_t = [requirement for requirement in claim.require if "t" in requirement.names and not requirement.every_tick]
    ticks = range(last + 1) if last <= MAX_LEMMA_TICKS else sorted({*range(100), *checkpoints(last, 200)})

    def covered(t: int) -> bool:
        here = setting.with_values(t=t)
        return all(map(here.meets, about_t)) and (t > 10 or _is_stated(here))

    return [t for t in ticks if t == last or covered(t)]


def _caveat(problem: Problem, settled: Settled) -> str | None:
    """Why a violation on this problem would not refute the claim."""
    setting = settled.setting
    claim = setting.claim
    if not problem.optimum_known and "F_star" in claim.quantity.words | claim.bound.words:
        return "F* is not known, so the gap is only bounded from above"
    on_a_ball = settled.certificate.caveat([])
    return on_a_ball or unmet_assumption(claim, problem, setting.values, setting.schedule)


def _measurable(problem: Problem, setting: Setting) -> Setting:
    """Raises `Inapplicable` if the problem lacks something that the two sides name.

    Where F* is not known and the loss is never negative, `last-gap` is measured from 0, which can only make it
    larger."""
    claim, measure = setting.claim, named_measure(setting.claim)
    words = claim.bound.words if measure else claim.bound.words | claim.quantity.words
    for name, oracle in problem_oracles(problem, FLOATS).items():
        if name in words and not WORDS[name].arguments:
            oracle()
    if measure is None:
        return setting
    at_start = problem.measures(lift(problem.start, False)[None])
    if measure.measure not in at_start:
        raise Inapplicable(f"{claim.text.quantity} is not defined, or not known, for this problem")
    if measure.measure == "gap" and not problem.optimum_known and at_start["gap"] == at_start.get("loss"):
        return replace(setting, claim=claim.edited(quantity="F(w(T))"))
    return setting


def _in_any_order(question: Question, horizons: Sequence[int], seed: int) -> tuple[Order, Finding]:
    """The worst order that was found. It `holds` only if every order was tried, and each does."""
    search = worst_order(question, seed)
    count = len(search.orders)
    patience = min(1, 4 / count) if search.complete else 0.01
    questions = [
        replace(question, setting=replace(question.setting, order=order), patience=patience)
        for _, order in search.orders
    ]
    at, finding = 0, find(questions[0], horizons)
    for other in range(1, count if search.complete else 0):
        if finding.verdict != "holds":
            break
        if find(questions[other]).verdict != "holds":
            at, finding = other, find(questions[other], horizons)
    if not search.complete and finding.verdict in ("holds", "survived"):
        finding = replace(finding, verdict="survived", note="")
    if count > 1:
        worst = f"Worst of {'all ' * search.complete}{count} orders: {search.orders[at][0]}."
        finding = replace(finding, note=f"{worst} {finding.note}".strip())
    return search.orders[at][1], finding


def _shares(setting: Setting, bound: float) -> list[float]:
    """Each term's part of a bound in the parameters."""
    if not setting.claim.bound.static:
        return []
    with np.errstate(all="ignore"):
        scope = setting.scope(FLOATS)
        return [float(term.floats(scope) / np.float64(bound)) for term in setting.claim.terms]


def _assess(problem: Problem, settled: Settled, options: Options, seed: int, progress: Progress) -> CheckResult:
    setting, origins = settled.setting, dict(settled.origins)
    claim, horizons = setting.claim, checkpoints(setting.T)
    if not _is_stated(setting):
        raise Inapplicable("the bound is not defined at these values")
    question = Question(
        problem, _measurable(problem, setting), _lemma_ticks(setting, options), _caveat(problem, settled)
    )
    if claim.order.adversarial:
        worst, finding = _in_any_order(question, horizons, seed)
        setting = replace(setting, order=worst)
    else:
        finding = find(question, horizons, seed=seed, progress=progress)

    verdict, notes = finding.verdict, [finding.note]
    if question.ticks is not None and len(question.ticks) > 1 and finding.t is not None:
        setting, origins["t"] = setting.with_values(t=finding.t), "closest to failing"
        first, last = question.ticks[0], question.ticks[-1]
        every = last <= MAX_LEMMA_TICKS
        notes.append(f"The lemma was tried at {'every' if every else len(question.ticks)} t from {first} to {last:,}.")
        if verdict == "holds" and not every:
            verdict = "survived"
    if verdict in ("holds", "survived") and question.caveat and settled.certificate.radius is None:
        notes.append(f"Note that {question.caveat}.")
    return CheckResult(
        claim=claim,
        problem=problem.name,
        verdict=verdict,
        note=" ".join(filter(None, notes)),
        value=finding.value,
        bound=finding.bound,
        ratio=finding.ratio,
        evidence="sampled" if finding.seeds else "exact",
        engine=finding.engine,
        seeds=finding.seeds,
        interval=finding.interval,
        setting=setting,
        origins=origins,
        certificate=settled.certificate,
        shares=_shares(setting, finding.bound),
        plot=None if finding.curve is None else error_plot(setting, problem.name, finding.curve),
    )


def _reach(problem: Problem, setting: Setting, seed: int) -> float:
    """How far from the start some runs go."""
    from shufflecheck.engines.sides import sides

    runs = range(_RUNS_IN_A_BALL if setting.order.random else 1)
    return sides(problem, setting, runs, seed=seed, track=True).reach


def _on_ball(claim: Claim, problem: Problem, options: Options, seed: int, progress: Progress) -> CheckResult:
    """Constants that exist only on a ball: it grows until the runs stay inside."""
    radius = 1e-6
    for _ in range(_BALLS):
        settled = settle(claim, problem, options, problem.on_ball(radius))
        assert settled.certificate.radius is not None
        size, reach = float(settled.certificate.radius), _reach(problem, settled.setting, seed)
        if reach * (1 + 1e-9) <= size:
            result = _assess(problem, settled, options, seed, progress)
            if claim.order.adversarial and result.setting is not None:
                reach = max(reach, _reach(problem, result.setting, seed))
            if reach * (1 + 1e-9) <= size:
                ball = f"the ball of radius {size:.3g} on which the constants hold"
                inside = f"The runs that were followed stayed within {reach:.3g} of the start, inside {ball}."
                return replace(result, note=f"{result.note} {inside}".strip())
        if not reach < 1e100:
            break
        radius = 1.5 * reach
    raise Inapplicable("its constants exist only on a ball, and the run leaves every ball that was tried")


def _needs_a_ball(claim: Claim, problem: Problem) -> bool:
    if claim.game != problem.game:
        return False
    missing = [name for name in claim.assume if problem.certificate.failure(name)]
    return bool(missing) and not any(map(problem.on_ball(1).failure, missing))


def check(
    claim: ClaimLike,
    problem: ProblemLike,
    *,
    epochs: int | None = None,
    eta: Real | str | None = None,
    beta: Real | str | None = None,
    ratio: Real | str | None = None,
    schedule: str | Schedule | None = None,
    set: Mapping[str, Real | str] | None = None,
    seed: int = 0,
    progress: bool = False,
) -> CheckResult:
    """By default at T = 100, the largest step that the claim allows, and the best certified constants.

    `set` gives a value to any parameter of the claim, or to lr."""
    claim, problem = load_claim(claim), load_problem(problem)
    if claim.symmetric and not claim.order.laws & {Law.FILE, Law.ADVERSARY}:
        problem = grouped(problem)
    options = Options.read(claim, schedule, {"T": epochs, "eta": eta, "beta": beta, "r": ratio}, set or {})
    try:
        with progress_bar("checking", 1, progress) as advance:
            if _needs_a_ball(claim, problem):
                return _on_ball(claim, problem, options, seed, advance)
            return _assess(problem, settle(claim, problem, options), options, seed, advance)
    except (Inapplicable, Undefined, Unsupported) as error:
        reason = str(error)
        if not reason.startswith((problem.name, *(f"{name} " for name in claim.parameters))):
            reason = reason[0].upper() + reason[1:]
        return CheckResult(claim, problem.name, "inapplicable", f"{reason}.")
