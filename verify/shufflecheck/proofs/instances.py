"""Real problems made from a worst case, and what the kernel says of them."""

import math
from collections.abc import Callable, Iterator
from contextlib import suppress
from fractions import Fraction
from typing import NamedTuple

import numpy as np
from flint import fmpq

from shufflecheck.checks.own_parameters import least_parameters
from shufflecheck.kernel.counterexample import Evidence, Instance, confirm
from shufflecheck.kernel.gram.semidefinite import real
from shufflecheck.kernel.unrolled.problem import curvature_of
from shufflecheck.kernel.unrolled.statement import Statement
from shufflecheck.language.arithmetic import Undefined
from shufflecheck.language.parameters import Role
from shufflecheck.language.setting import Inapplicable, Setting
from shufflecheck.proofs.numeric import Floats
from shufflecheck.proofs.one_variable import on_a_line
from shufflecheck.proofs.worst_case import Picture, Samples
from shufflecheck_problems.base import Problem
from shufflecheck_problems.envelope import Envelope
from shufflecheck_problems.errors import InputError
from shufflecheck_problems.interpolation import Triples, affine_pieces, cone_like, interpolating, max_of_affine
from shufflecheck_problems.piecewise import Piecewise
from shufflecheck_problems.piecewise_game import PiecewiseGame
from shufflecheck_problems.rational import from_fmpq, lift, round_down, round_up, upper_end
from shufflecheck_problems.reading import rationals
from shufflecheck_problems.regularised import Regularised

MAX_PATHS = 64
_MAX_STEPS_ON_ALL_PATHS = 5000
MAX_DIMENSION = 45
_LOW_RANK = 3
_MAX_PIECES = 150
_IN_BALLS = tuple(Evidence("paths", bits) for bits in (192, 768, 3072))
_MAX_RATIONAL_STEPS = 64


def path_count(setting: Setting) -> float:
    """About how many paths an exact expectation has, if no two components are equal."""
    order, n = setting.claim.order, setting.n
    steps = setting.ticks * (1 if setting.claim.clock == "steps" else setting.plan.steps_per_epoch(n))
    if not order.permutes:
        return math.exp(min(steps * setting.batch * math.log(n), 700))
    epochs = range(1, min(-(-steps * setting.batch // n), 1000) + 1)
    return math.exp(min(sum(order.law(epoch).random for epoch in epochs) * math.lgamma(n + 1), 700))


def can_follow_every_path(statement: Statement) -> bool:
    """Whether a problem whose components all differ can be confirmed in about a second."""
    steps = statement.setting.ticks * statement.steps_per_tick
    return path_count(statement.setting) * steps <= _MAX_STEPS_ON_ALL_PATHS


def _rational_curvature(statement: Statement, *, mean: bool) -> tuple[Fraction, Fraction | None] | None:
    """Just inside the class."""
    curvature = curvature_of(statement, mean=mean)
    if curvature is None:
        return None
    low, high = real(curvature.low), None if curvature.high is None else real(curvature.high)
    lowest = from_fmpq(low) if isinstance(low, fmpq) else round_up(upper_end(low), 9)
    if high is None:
        return lowest, None
    return lowest, from_fmpq(high) if isinstance(high, fmpq) else round_down(-upper_end(-high), 9)


class _Class(NamedTuple):
    """The functions of a picture that are to be interpolated, and their least and largest curvature."""

    functions: list[Samples]
    low: Fraction
    high: Fraction | None


def _class_of(picture: Picture, statement: Statement, most_paths: float = MAX_PATHS) -> _Class | None:
    """The components, if they are all sampled and their run has few paths. Otherwise each is F."""
    distinct = len(picture.components) == statement.setting.n > 1 and path_count(statement.setting) <= most_paths
    curvature = _rational_curvature(statement, mean=not distinct) or _rational_curvature(statement, mean=True)
    if curvature is None:
        return None
    return _Class(picture.components if distinct else [picture.objective], *curvature)


def short(values: Floats, digits: int) -> Floats:
    """Decimals with so many digits of the largest."""
    largest = float(np.abs(values).max(initial=0))
    places = digits - 1 - math.floor(math.log10(largest)) if largest else 0
    return np.array([float(f"{round(value, places):.{digits}g}") for value in values.ravel().tolist()]).reshape(
        values.shape
    )


def _triples(samples: Samples, digits: int) -> Triples:
    points, gradients, values = samples
    return Triples(*(short(part, digits).tolist() for part in (points, gradients, values)))


def _lowest_point(samples: Samples, high: float | None) -> tuple[Samples, Floats] | None:
    """A convex function whose values are measured from its infimum, with a point where it is attained."""
    from scipy.optimize import linprog

    slopes, levels = affine_pieces(*samples, 0, high)
    dimension = slopes.shape[1]
    rows = np.column_stack([slopes, -np.ones(len(levels))])
    reach = 1e4 * float(np.abs(samples.points).max())
    found = linprog(np.eye(dimension + 1)[-1], rows, -levels, bounds=[(-reach, reach)] * dimension + [(0, None)])
    if found.x is None:
        return None
    point = found.x[:-1]
    more = (point[None], np.zeros((1, dimension)), found.x[-1:] + 1e-9 * np.abs(samples.values).max())
    return Samples(*map(np.concatenate, zip(samples, more, strict=True))), point


def _in_space(picture: Picture, found: _Class, n: int, digits: int, upper: bool | None) -> Problem | None:
    functions, low, high = found
    solution = picture.solution
    if solution is None and low == 0 and len(functions) == 1 and picture.regulariser is None:
        lowest = _lowest_point(functions[0], None if high is None else float(high))
        if lowest is not None:
            functions, solution = [lowest[0]], lowest[1]
    triples = [_triples(samples, digits) for samples in functions]
    best = None
    if solution is not None:
        nearest = np.argmin(np.linalg.norm(functions[0].points - solution, axis=1))
        best = np.array(triples[0].points)[nearest].tolist()
    start = short(np.vstack([picture.start, functions[0].points]), digits)[0].tolist()
    counts = [n // len(functions)] * len(functions)
    regularised = picture.regulariser is not None
    minimiser = None if regularised else best
    problem = interpolating(
        triples, start, mu=low, L=high, upper=upper, counts=counts, minimiser=minimiser, check=False
    )
    if picture.regulariser is not None:
        return _with_regulariser(problem, picture.regulariser, best, digits)
    if best is not None and isinstance(problem, Envelope) and low >= 0 and not problem.optimum_known:
        return problem.with_minimiser(best)
    return problem


def _with_regulariser(base: Problem, samples: Samples, best: list[float] | None, digits: int) -> Problem | None:
    """ψ is a maximum of affine functions. One more, which touches it at the minimiser, has the slope −∇F there."""
    if best is None or not len(samples.values):
        return None
    points, gradients, values = (
        np.vectorize(lambda x: Fraction(repr(x)), "O")(np.array(part, dtype=object))
        for part in _triples(samples, digits)
    )
    slopes, levels = affine_pieces(points, gradients, values)
    minimiser = np.array([Fraction(repr(x)) for x in best], dtype=object)
    slope = -np.array([from_fmpq(x) for x in base.mean_gradient(lift(minimiser, True))], dtype=object)
    level = (slopes @ minimiser + levels).max() - slope @ minimiser
    return Regularised(base, slopes=np.vstack([slope, slopes]), levels=np.append(level, levels), minimiser=minimiser)


def fixed_constants(statement: Statement) -> dict[str, float]:
    """Those of the named assumptions that the statement gives a value."""
    constants = statement.setting.constants
    return {name: float(value) for name, value in constants.items() if name not in statement.free}


def starts_at_the_solution(statement: Statement) -> bool:
    return any(fixed_constants(statement).get(name) == 0 for name in ("Delta", "R", "V0"))


def _with_its_start(problem: Problem, statement: Statement) -> Problem:
    if not starts_at_the_solution(statement):
        return problem
    return problem.with_start([from_fmpq(coordinate) for coordinate in problem.solution(exact=True)])


def _within_fixed_constants(line: Piecewise, statement: Statement) -> Piecewise:
    """Between the samples a function may exceed a constant that is fixed. All its lengths are then shrunk alike.

    A constant's power of its `degree`, such as G² or Δ, scales as a squared length."""
    claim, fixed, share = statement.claim, fixed_constants(statement), 1.0
    degrees = {name: claim.parameters[name].degree for name in fixed if fixed[name] > 0}
    best = line.best_constants(claim.assume) if any(degrees.values()) else {}
    if degrees.get("sigma"):
        best["sigma"] = math.sqrt(line.noise_sq(Fraction(statement.setting.values["Theta"])))
    for name, degree in degrees.items():
        if degree and fixed[name] < best.get(name, 0) < math.inf:
            share = min(share, (fixed[name] / float(best[name])) ** (degree / 2))
    if share == 1:
        return line
    factor = round_down(share * (1 - 1e-6))
    offsets, knots = ([factor * entry for entry in table] for table in (line.offsets, line.knots))
    return Piecewise(line.slopes, offsets, factor * line.point[0], knots=knots, counts=line.counts, name=line.name)


def _with_a_common_minimiser(problem: Problem, point: Floats | None, statement: Statement) -> Problem:
    """If σ* must be 0, no rounding is allowed at the minimiser. So each kind is tilted by its own gradient there."""
    if fixed_constants(statement).get("sigma_star") != 0 or point is None or len(problem.counts) == 1:
        return problem
    best = rationals(short(point, 9), "the minimiser", (problem.d,))
    if isinstance(problem, Envelope) and problem.minimiser is not None:
        best = problem.minimiser
    gradients = np.frompyfunc(from_fmpq, 1, 1)(problem.gradient(problem.kind_starts, lift(best, True)))
    build: Callable[..., Problem] = type(problem)
    if isinstance(problem, Piecewise):
        return build(**problem.arguments() | {"offsets": list(np.array(problem.offsets) - gradients[:, 0])})
    if isinstance(problem, Envelope):
        return build(**problem.arguments() | {"tilts": problem.tilts - gradients})
    return problem


def problems_on_a_line(picture: Picture, statement: Statement) -> Iterator[Problem]:
    """A piecewise quadratic along the picture's first direction, if the class has one."""
    found = _class_of(picture, statement)
    if found is None or found.high is None or not found.low < found.high or picture.regulariser is not None:
        return
    bounded, n = "bounded-gradient" in statement.claim.assume, statement.setting.n
    with suppress(InputError):
        if line := on_a_line(found.functions, picture.start[0], (found.low, found.high), n, bounded=bounded):
            fitted = _with_its_start(
                _with_a_common_minimiser(line, picture.projected(1).solution, statement), statement
            )
            assert isinstance(fitted, Piecewise)
            yield _within_fixed_constants(fitted, statement)


def problems_in_space(
    picture: Picture,
    statement: Statement,
    dimension: int,
    *,
    digits: int = 8,
    upper: bool | None = None,
    most_paths: float = MAX_PATHS,
) -> Iterator[Problem]:
    """The function through the picture in its first directions. `upper` is as in `interpolating`."""
    seen = picture.projected(dimension)
    found = _class_of(seen, statement, most_paths)
    if found is None or dimension > MAX_DIMENSION or len(found.functions[0].values) > _MAX_PIECES:
        return
    with suppress(InputError):
        if problem := _in_space(seen, found, statement.setting.n, digits, upper):
            yield _with_its_start(_with_a_common_minimiser(problem, seen.solution, statement), statement)


def problems_from(picture: Picture, statement: Statement, *, roomy: bool) -> Iterator[Problem]:
    """Problems near the picture, the simplest first. A `roomy` picture meets its facts strictly, in all its
    dimensions."""
    if _class_of(picture, statement) is None:
        # The assumptions may still tie each gradient to the minimiser.
        if picture.solution is not None and roomy:
            points, gradients, _ = picture.objective
            with suppress(InputError):
                yield cone_like(points - picture.solution, gradients, margin=1e-3, n=statement.setting.n)
    elif roomy:
        yield from problems_in_space(picture, statement, picture.rank(1e-7), digits=12)
    else:
        yield from problems_on_a_line(picture, statement)
        # Cutting off directions spoils a worst case that needs many, and that one is better had from the roomy picture.
        for rank in dict.fromkeys(map(picture.rank, (3e-2, 1e-3))):
            if rank <= _LOW_RANK:
                yield from problems_in_space(picture, statement, rank)


def plain_problems(statement: Statement) -> Iterator[Problem]:
    """The quadratics at the ends of the class are the worst cases of many tight results. Without smoothness, |w|."""
    if statement.claim.game:
        yield from filter(None, [_steepest_game(statement)])
        return
    claim, values, counts = statement.claim, statement.setting.values, [statement.setting.n]
    if "regulariser" in claim.assume:
        return
    # Where the claim fixes R, that is the distance to start from.
    start = round_down(float(statement.setting.constants.get("R", 1))) or 1
    with suppress(InputError):
        ends = _rational_curvature(statement, mean=True)
        guesses = ends or [values[name] for name in claim.own if name not in statement.free]
        for curvature in dict.fromkeys([*guesses, statement.setting.constants.get("mu_pl")]):
            if isinstance(curvature, Fraction) and curvature > 0:
                yield Piecewise([[curvature]], [0], start, counts=counts, name="quadratic")
        if ends == (Fraction(0), None):
            slope = round_down(float(statement.setting.constants.get("G", 1)))
            yield max_of_affine([[slope], [-slope]], [0, 0], [start], minimiser=[0], counts=counts)


def _steepest_game(statement: Statement) -> PiecewiseGame | None:
    """The quadratic game whose Φ has nearly the largest curvature, κ₂L, started on its ridge."""
    smooth, mu2 = (Fraction(float(statement.setting.values.get(name, 0))) for name in ("L", "mu2"))
    smooth, mu2 = round_down(smooth * (1 - Fraction(1, 10**5))), round_up(mu2 * (1 - Fraction(1, 10**14)), 12)
    if not 0 < mu2 < smooth:
        return None
    response = round_down(math.sqrt((smooth / mu2) ** 2 - 1))
    slope, start = mu2 * (1 + response**2), (1, response)
    return PiecewiseGame([[slope]], [0], start, curvature=mu2, response=response, counts=[statement.setting.n])


def fitted_setting(problem: Problem, statement: Statement) -> Setting | None:
    """The statement's setting, with each free constant at the best value that is certified for the problem."""
    claim, setting = statement.claim, statement.setting
    open_names = statement.free & setting.chosen.keys()
    certificate = problem.certificate.under(claim.assume)
    if "Theta" in claim.constants:
        certificate = certificate.at_theta(Fraction(setting.values["Theta"]))
    certified = certificate.constants() if open_names & set(claim.constants) else {}
    if not open_names & set(claim.constants) <= certified.keys():
        return None
    values = {name: certified[name].value for name in open_names & set(claim.constants)}
    setting = setting.with_values(
        **values, **({"d": Fraction(problem.d)} if "d" in open_names - set(claim.own) else {})
    )
    own = {name for name in open_names if claim.parameters[name].role is Role.OWN}
    if not own:
        return setting
    known = {name: value for name, value in setting.values.items() if name not in own}
    least = least_parameters(claim, problem, known, setting.schedule)
    return None if least is None else setting.with_values(**{name: least[name] for name in own & least.keys()})


def judged(problem: Problem, statement: Statement) -> Iterator[Instance]:
    """What the kernel confirms of the problem. A lemma is looked at in its first ticks and its last."""
    with suppress(Inapplicable, InputError, Undefined):
        setting = fitted_setting(problem, statement)
        if setting is None:
            return
        settings = [setting]
        if statement.claim.lemma:
            ticks = dict.fromkeys([*map(Fraction, range(min(setting.T, 3))), setting.values["t"]])
            settings = [setting.with_values(t=t) for t in ticks]
        for one in settings:
            # Only rationals can follow a run along a kink.
            brief = one.ticks * statement.steps_per_tick <= _MAX_RATIONAL_STEPS
            attempts = (_IN_BALLS[0], Evidence("rationals", 192), *_IN_BALLS[1:]) if brief else _IN_BALLS
            with suppress(Inapplicable):
                yield confirm(problem, one, attempts)
