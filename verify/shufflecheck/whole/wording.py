"""The sentences of a written proof, in LaTeX. docs/whole-proofs.md has the mathematics behind each."""

import re

from shufflecheck.kernel.whole.certificate import Plan
from shufflecheck.kernel.whole.epoch import EpochPlan
from shufflecheck.kernel.whole.goal import Goal
from shufflecheck.kernel.whole.step import StepPlan
from shufflecheck.kernel.whole.windows import WindowsPlan
from shufflecheck.language.claim import Claim
from shufflecheck.language.orders import Law
from shufflecheck.typesetting import escaped
from shufflecheck.whole.notation import words

CHECKED = (
    "Every identity and every sign below has been checked in exact arithmetic, "
    r"and \texttt{shufflecheck replay} checks the certificate again."
)
AS_THEOREM = "The statement bounds the run so far, so it is proved with $T$ for the last tick that it speaks of."
FEATURES = {
    "the gap": r"(F(w) - F_\star)",
    "the infimum": r"F_\star",
    "Φ − Φ*": r"(\Phi(x) - \Phi_\star)",
    "Φ − F": r"(\Phi(x) - F(x, y))",
}

_ORDER = ("start", "first step", "first epoch", "opening", "step", "epoch", "finish")
_FACTS = {
    "curvature": "The curvature of {function}",
    "interpolation": "The curvature of {function}, from a tangent",
    "infimum": "No value is below the infimum",
    "gradient step": "A gradient step cannot go below the infimum",
    "growth": "Strong convexity at the minimiser",
    "maximum": r"A gradient step in $y$ cannot go above $\Phi$",
    "best response": r"The P\L{{}} inequality in $y$ keeps $\nabla_x F$ near $\nabla \Phi$",
    "descent": r"The descent lemma for $\Phi$",
    "size of": "The size of the noise in this order",
    "unbiased": "A uniform permutation is unbiased",
    "mean of ‖": "An epoch uses each component once",
    "Jensen": "Jensen's inequality",
    "squares": "A sum of squares",
    "sum of gradients": "The triangle inequality",
    "Cauchy": "The Cauchy--Schwarz inequality",
    "older windows": "Each gradient is bounded",
    "mean of recent windows": "Each gradient is bounded",
    "mean gradient": "Each gradient is bounded, and so is their mean",
    "recent windows": "A recent window holds each component once, near $w$",
}


def rank(obligation: str) -> int:
    return _ORDER.index(obligation) if obligation in _ORDER else len(_ORDER)


def atom(word: str, arguments: list[str]) -> str:
    match word, arguments:
        case "root", [base, degree]:
            return rf"\sqrt{{{base}}}" if degree == "2" else rf"\sqrt[{degree}]{{{base}}}"
        case "power", [base, exponent]:
            return f"({base})^{{{exponent}}}"
        case "sum", [term]:
            return rf"\sum_{{t=0}}^{{T-1}} ({term})"
        case "pi", []:
            return r"\pi"
    return rf"\operatorname{{{escaped(word.lower())}}}({', '.join(arguments)})"


def notation(claim: Claim, plan: Plan) -> str:
    sentences = [
        "In each part, the iterate and the buffers are written without their time, and are those at the beginning of "
        "the tick. Every statement is one of expectations. The requirements make the multiplier of each inequality, "
        "and the coefficient of each square that is left, nonnegative.",
        "The index $j$ is a uniformly random component, so that an expectation is also a mean over $j$, "
        r"and $\xi_j = \nabla f_j - \nabla F$.",
    ]
    if claim.game:
        sentences.append("A point or a gradient is the sum of its two orthogonal parts, which are marked $x$ and $y$.")
    if "regulariser" in claim.assume:
        sentences.append(r"$\partial\psi$ is the subgradient that the prox chooses, and $-\nabla F$ at $w_\star$.")
    if isinstance(plan, StepPlan):
        if plan.single:
            return " ".join([sentences[0], "There is one component.", *sentences[2:]])
        share = r"\frac{n - b}{b(n - 1)}" if claim.order.laws == {Law.SUBSETS} else "1/b"
        sentences.append(
            r"The step's batch is $B$, and $\xi_B = \nabla f_B - \nabla F$ has mean 0. Its inner products are in "
            rf"expectation ${share}$ times those of $\xi_j$, where $b$ is the size of the batch. "
            r"A bar is the mean of a random vector, or of a table, and the mark $\circ$ takes that mean away."
        )
    elif isinstance(plan, EpochPlan):
        anchor = "the start of the epoch" if plan.anchor == "start" else "the solution"
        sentences.append(
            rf"An epoch has $1/h$ steps, and a share $s = p(1 - h)$ of them has passed, with $p$ in $[0, 1]$. "
            rf"The anchor $a$ is {anchor}. Inside an epoch $f_j$ is the step's component or batch, "
            r"$\xi = \nabla f_j(a) - \nabla F(a)$, and $N$ is $h$ times the sum of $\xi$ over the steps so far. "
            r"$E_k$ is the same sum of the change in the gradient from the step's point before, or $a$, to its point "
            r"number $k$. Square brackets or a leading $\Sigma$ mean that sum of another term. "
            r"A slot that is marked $\sim$ is what is left of it without its "
            r"drift and its multiple of $N$, and $w^+$ is the end of the epoch."
        )
    else:
        sentences.append(
            r"The epoch moves along means of $n$ gradients in a row. The recent ones have the mean $\nabla F(w) + e$, "
            r"and the older ones the mean $B$."
        )
    return " ".join(sentences)


def rule(claim: Claim, goal: Goal) -> str:
    if claim.lemma:
        return r"The claim is $qI + Z \ge 0$ in expectation" + _each_step(goal) + ", where"
    sentence = rf"A positive multiple of the bound less the quantity is, in expectation, at least ${_total(goal)}$"
    if goal.rule == "sum":
        sentence += ". A convex function of an average, and a least term, are at most the mean of the terms. Here"
        return sentence
    return sentence + _each_step(goal) + ", where"


def _total(goal: Goal) -> str:
    return r"I + \sum_{t=0}^{T-1} C_t + Z" if goal.rule == "sum" else "q^T I + Z"


def _each_step(goal: Goal) -> str:
    return ", with one factor $q$ for each step" if goal.every_step else ""


def induction(claim: Claim, plan: Plan, goal: Goal) -> str:
    if claim.lemma:
        return "The parts below add up to that."
    first = "V_1 \\le qI" if isinstance(plan, StepPlan) and plan.first_apart else r"V_0 \le I"
    return (
        rf"The parts below show that ${first}$, that $V_{{t+1}} \le qV_t + C_t$ and that $0 \le Z + V_T$, all in "
        rf"expectation. By induction ${_total(goal)} \ge 0$, which proves the claim." + _own_factor(plan)
    )


def _own_factor(plan: Plan) -> str:
    if isinstance(plan, WindowsPlan) or plan.contraction is None:
        return ""
    return (
        r" The factor $q$ is the proof's own. With $N$ factors, $q^N \le e^{-(1 - q)N}$ and the signs that are shown "
        r"below make $q^N$ at most the weight that the bound gives to $I$."
    )


def obligation(name: str, claim: Claim, plan: Plan, goal: Goal) -> tuple[str, str]:
    """A heading, and what is shown under it."""
    before, after = ("I", "-Z") if claim.lemma else ("V_t", "V_{t+1}")
    tick = "the goal" if goal.rule == "lemma" else rf"${after} \le q{before} + C_t$"
    if isinstance(plan, EpochPlan) and name in ("step", "epoch"):
        inside = r"$P(s + h) \le qP(s)$" if goal.every_step else r"$P(s + h) \le P(s) + h\,c(s)$"
        means = "" if goal.every_step else " Here $c(s)$ is this step's term in the means over the epoch, if any."
        if name == "step":
            return "One step", f"We show {inside}, divided by $h$.{means}"
        if goal.every_step:
            return "The end of an epoch", rf"At its end $N = 0$. We show ${after} \le P(1)$."
        left = "$0$" if claim.lemma else "$V_{t+1} - qV_t$"
        return "One epoch", (
            f"At its end $N = 0$. We show that {left} is at most $P(1) - P(0)$ plus the goal's terms for this epoch "
            f"that are not means over its steps. With the steps, that gives {tick}."
        )
    title, shown = {
        "start": ("The start", r"$V_0 \le I$"),
        "first step": ("The first step", r"$V_1 \le qI$"),
        "first epoch": ("The first epoch", r"$V_1 \le I + C_0$"),
        "opening": ("The start of an epoch", rf"$P(0) \le {before}$"),
        "step": ("One step", tick),
        "epoch": ("One epoch", tick),
        "finish": ("The end", r"$0 \le Z + V_T$"),
        "smaller step": ("A smaller step", r"that the factor of the power of $\eta_{t+1}$ in $V$ is at least $0$"),
        "smaller factor": ("A smaller factor", r"$0 \le I$, so that $q$ may be less than the bound's own factor"),
    }.get(name, (escaped(name.capitalize()), "the inequality of this name in the certificate"))
    return title, f"We show {shown}."


def fact(name: str, claim: Claim) -> str:
    """Why it holds."""
    label, _, inside = name.removeprefix("component's ").removesuffix("]").partition("[")
    if match := re.fullmatch(r"[\w-]+ (\d+)", label):
        inequality = claim.inequalities[min(int(match[1]), len(claim.inequalities)) - 1]
        if label.startswith(inequality.origin or "assumption"):
            return rf"The assumption \emph{{{inequality.origin}}}" if inequality.origin else "An assumption"
    function = re.split("[,;′]", inside)[0]
    of = "$f_j$" if function in ("f", "mean f") else f"${words(function)}$"
    sentences = (sentence.format(function=of) for start, sentence in _FACTS.items() if label.startswith(start))
    return next(sentences, f"${words(name)}$")


def rest(orders: list[int]) -> str:
    sizes = ", ".join(map(str, orders))
    return (
        f", plus quadratic forms whose matrices have the orders {sizes}. Their entries follow from the above. The "
        "certificate shows that they are positive semidefinite for all the parameters."
    )
