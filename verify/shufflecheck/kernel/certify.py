"""Whether a problem meets the assumptions of a claim, at given values of its parameters.

The answer is yes only on positive evidence for each one. A named assumption is met if the problem's certificate has it
and admits its constants, or else if the inequalities that it abbreviates hold. Those, like the inequalities that a
claim writes out itself, are decided exactly by `certify_inequality.py`. Whatever cannot be decided is not met.

An inequality that speaks of the run (`Inequality.on_the_run`) is not tested here. Whoever makes the run must test it.
"""

from collections.abc import Iterator, Mapping
from fractions import Fraction
from typing import TYPE_CHECKING, cast

from flint import arb

from shufflecheck.language.arithmetic import FLOATS, PRECISION, RIGOROUS, Arithmetic, Irrational, Scalar, Undefined
from shufflecheck.language.claim import Claim
from shufflecheck.language.evaluate import Scope
from shufflecheck.language.formula import Inequality
from shufflecheck.language.parameters import Role
from shufflecheck.language.schedules import Schedule
from shufflecheck.language.setting import bind
from shufflecheck_problems.assumptions import LOWER_BOUNDS
from shufflecheck_problems.base import Problem
from shufflecheck_problems.certificate import Certificate
from shufflecheck_problems.errors import Unsupported
from shufflecheck_problems.precision import working_precision
from shufflecheck_problems.rational import Real, upper_end

if TYPE_CHECKING:
    from shufflecheck.kernel.certify_forms import Value


def unmet_assumption(
    claim: Claim, problem: Problem, values: Mapping[str, Real], schedule: Schedule | None = None
) -> str | None:
    """Why a violation on this problem would not refute the claim; None if its assumptions certainly hold.

    `values` are those of `Setting.values`. The `schedule` is needed only if an assumption speaks of the steps."""
    if problem.rounded:
        return "a rounded instance has no certificate"
    # The solution and the least value rest on a rank tolerance whenever "bounded-below" does.
    caveat = problem.certificate.caveat([*claim.assume, "bounded-below"])
    return failed_assumption(claim, problem, values, schedule) or caveat


def failed_assumption(
    claim: Claim,
    problem: Problem,
    values: Mapping[str, Real],
    schedule: Schedule | None = None,
    certificate: Certificate | None = None,
) -> str | None:
    """The same, but it takes the word of a certificate that has a caveat: one that is declared, rests on a rank
    tolerance, or holds on a ball. So its None can support a claim, and can never refute one."""
    with working_precision(PRECISION):
        return next(_objections(claim, problem, values, schedule, certificate or problem.certificate), None)


def mismatch(claim: Claim, problem: Problem, values: Mapping[str, Real]) -> str | None:
    """Why the problem is not of the kind or the size that the claim speaks of."""
    if claim.game != problem.game:
        return f"the claim is about {'games' if claim.game else 'minimisation'}; this problem is not"
    if problem.regularised and "regulariser" not in claim.assume:
        return "the problem has a regulariser, and the claim does not"
    if values.get("n") != problem.n:
        return f"the problem has n = {problem.n} components"
    if "d" in claim.parameters and claim.parameters["d"].role is Role.SIZE and values.get("d") != problem.d:
        return f"the problem has the dimension d = {problem.d}"
    return None


def parameter_scope(values: Mapping[str, Real], schedule: Schedule | None, *, exact: bool) -> Scope["Value"]:
    arithmetic = cast("Arithmetic[Value]", RIGOROUS if exact else FLOATS)
    if schedule is not None:
        return bind(values, schedule, arithmetic)
    return Scope({name: arithmetic.number(value) for name, value in values.items()})


def _objections(
    claim: Claim, problem: Problem, values: Mapping[str, Real], schedule: Schedule | None, certificate: Certificate
) -> Iterator[str]:
    reason = mismatch(claim, problem, values)
    if reason is not None:
        yield reason
    scope = parameter_scope(values, schedule, exact=True)
    for assumption in claim.assumptions:
        missing = [name for name in assumption.constants if name not in values or not values[name] >= 0]
        if missing:
            yield f"the assumption {assumption.name} needs a value of {missing[0]} that is not negative"
        constants = {name: _most_demanding(name, values[name]) for name in assumption.constants}
        reason = certificate.failure(assumption.name) or certificate.under(claim.assume).rejects(constants)
        meaning = [inequality for inequality in claim.inequalities if inequality.origin == assumption.name]
        if reason is not None and (not meaning or any(unmet_inequality(each, problem, scope) for each in meaning)):
            yield f"the assumption {assumption.name} is not met: {reason}"
    for inequality in claim.written_out:
        if not inequality.on_the_run:
            reason = unmet_inequality(inequality, problem, scope)
            if reason is not None:
                yield f"the assumption {inequality.text} is not met: {reason}"


def _most_demanding(name: str, value: Real) -> Fraction:
    """A rational whose validity implies that of the constant."""
    if not isinstance(value, Irrational):
        return Fraction(value)
    ball = arb(cast(Scalar, value.enclose()))
    if not ball.is_finite():
        return Fraction(-1)
    return upper_end(ball) if name in LOWER_BOUNDS else -upper_end(-ball)


def unmet_inequality(inequality: Inequality, problem: Problem, parameters: Scope["Value"]) -> str | None:
    """Why it is not certified; None if it certainly holds."""
    from shufflecheck.kernel.certify_inequality import Obligations

    try:
        holds = all(obligation.holds() for obligation in Obligations(inequality, problem, exact=True).at(parameters))
    except (Unsupported, Undefined) as error:
        return f"it cannot be certified: {error}"
    return None if holds else "it could not be shown at these values"
