"""For each guard of the unrolled proofs, a false claim that it stops, beside a true one that is proved."""

from fractions import Fraction

import pytest
from flint import fmpq

from shufflecheck.kernel.unrolled.check import check_identity
from shufflecheck.kernel.unrolled.identities import goals, identity
from shufflecheck.kernel.unrolled.scope import covers
from shufflecheck.kernel.unrolled.statement import Layout, Statement
from shufflecheck.library import make_claim
from shufflecheck.proofs.statement import make_question
from shufflecheck.proofs.trials import ceiling_under, first_proof
from shufflecheck_problems.errors import InvalidEvidence, Unsupported

USUAL = {"method": "sgd", "order": "ig", "assume": ["smooth", "convex"], "require": ["eta == 1/L"], "n": 1, "T": 2}
GRADIENT, DISTANCE = "norm(grad_F(w({})))**2", "norm(w({}) - w_star)**2"
G0, G1, GT, Gt = map(GRADIENT.format, (0, 1, "T", "t"))
D0, DT, Dt = map(DISTANCE.format, (0, "T", "t"))
NOISY = {"n": 2, "assume": ["smooth", "bounded-below", "variance"], "require": ["eta == 1/(2*L)"]}
STRONG = {"assume": ["smooth", "strongly-convex"]}
GAME = {"method": "sgda", "assume": ["smooth", "strongly-monotone"], "require": ["eta == 1/(2*L)", "r == 1"]}
PROX = {"method": {"step": ["w = prox(lr, w - lr*grad(w))"]}, "assume": ["smooth", "convex", "regulariser"]}
TURN = "dot(grad_f(pick({0}, 1), w(0)) - grad_F(w(0)), grad_f(pick({1}, {2}), w(0)) - grad_F(w(0)))"


def statement(keys):
    keys = USUAL | keys
    n, epochs, settings = keys.pop("n"), keys.pop("T"), keys.pop("set", {})
    return make_question(make_claim(keys), n, epochs, settings).statement


def method(*step, **more):
    return {"method": {"step": list(step), **more}}


# The keys of a true claim, and the changes that make it false.
PAIRS = {
    "the step of an induction does not assume its conclusion": (
        {"parameters": ["D"], "assume": ["smooth", "convex", f"{Dt} <= D"], "bound": "1.01*D"}
        | {"quantity": DISTANCE.format("t + 1") + f" - {Dt}/100"},
        {"require": ["eta == 5/L"]},
    ),
    "nor does one that changes with t": (
        {"parameters": ["D"], "assume": ["smooth", "convex", f"{Dt} <= D"], "bound": "(1.01 + t)*D"}
        | {"quantity": DISTANCE.format("t + 1") + f" - {Dt}/100"},
        {"require": ["eta == 5/L"]},
    ),
    "a method that changes is run anew in each window": (
        method("w = w - lr*grad(w)") | {"T": 4, "quantity": DT, "bound": "R**2"},
        method("w = w - lr*(1 + 9*floor(k/4))*grad(w)"),
    ),
    "so are steps that change": (
        {"T": 4, "schedule": "any", "require": ["eta(t) == 1/(L*t)"], "quantity": DT, "bound": "R**2"},
        {"require": ["eta(t) == (1 + 9*floor(t/4))/L"]},
    ),
    "no one tick stands for a method that counts steps": (
        {"T": "all", "quantity": DT, "bound": "R**2"},
        method("w = w - lr*(1 + 9*floor(k/300))*grad(w)"),
    ),
    "nor for one that counts epochs": (
        {"T": "all", "quantity": DT, "bound": "R**2"},
        method("w = w - lr*(1 + 9*floor(t/300))*grad(w)"),
    ),
    "nor for one that counts in its state": (
        method("w = w - lr*c*grad(w)", start={"c": "1"}) | {"T": "all", "quantity": DT, "bound": "R**2"},
        method("w = w - lr*c*grad(w)", "c = c + 1/100", start={"c": "1"}),
    ),
    "a buffer that is 0 for two ticks is not always 0": (
        method("w = w - lr*grad(w) + 0*b", "b = a", "a = 0*w", start={"a": "0", "b": "0"})
        | {"T": "all", "quantity": DT, "bound": "R**2"},
        method("w = w - lr*grad(w) + 9*c", "c = b", "b = a", "a = grad(w)", start={"a": "0", "b": "0", "c": "0"}),
    ),
    "the second potential ends at least at 0": (
        {"T": "all", "quantity": "last-gap", "bound": "L*R**2/(2*T)"},
        {"bound": "L*R**2/(5*T)"},
    ),
    "a rate is not faster than its ratio": (
        STRONG | {"T": "all", "quantity": DT, "bound": "(1/4)**T*R**2"},
        {"bound": "1000*(0.249)**T*R**2"},
    ),
    "an irrational ratio is rounded down": (
        STRONG | {"T": "all", "quantity": DT, "bound": "(1/4 + sqrt(2)/1000)**T*R**2"},
        {"bound": "1000*(1/4 - sqrt(2)/10**30)**T*R**2"},
    ),
    "the first tick of a geometric scheme has its weight": (
        STRONG | {"T": "all", "quantity": DT, "bound": f"(1/4)**T*({D0} - 0*F(w(0)))"},
        {"bound": f"(1/4)**T*(0.99*{D0} - 0*F(w(0)))"},
    ),
    "the noise of every tick is paid for": (
        STRONG
        | {"T": "all", "n": 2, "order": "iid", "clock": "steps", "quantity": DT}
        | {"bound": "(3/4)**T*R**2 + 2*sigma_star**2*(1 - (3/4)**T)"},
        {"bound": "(3/4)**T*R**2 + sigma_star**2*(1/2 - (3/4)**T/2)"},
    ),
    "T + 1 is more than T": (
        {"T": "all", "quantity": "last-gap", "bound": "L*R**2/(T + 1)"},
        {"bound": "L*R**2/(2*(T + 9))"},
    ),
    "a power of T is not rounded": (
        {"T": "all", "quantity": "last-gap", "bound": "L*R**2/T**0.99"},
        {"bound": "1000*L*R**2/T**1.01"},
    ),
    "a sum to T has T + 1 terms": (
        {"T": "all", "quantity": f"Sum({Dt} - {DISTANCE.format('t + 1')}, (t, 0, T - 1))", "bound": "R**2"},
        {"quantity": f"Sum({Dt}, (t, 0, T)) - Sum({Dt}, (t, 0, T - 1))", "bound": "R**2/2"},
    ),
    "a summand may not depend on its index": (
        {"T": "all", "quantity": f"Sum({Gt}, (t, 0, T - 1))", "bound": "2*L**2*R**2"},
        {"quantity": f"Sum(t**3*{Gt}, (t, 0, T - 1))"},
    ),
    "a summand that looks back to the start is not a tick's": (
        {"T": "all", "quantity": "Mean(norm(w(t + 1) - w(t))**2, (t, 0, T - 1))", "bound": "R**2/T"},
        {"quantity": "Mean(norm(w(t + 1) - w(0))**2, (t, 0, T - 1))"},
    ),
    "a requirement is squared only if its small side is not negative": (
        {"parameters": ["c"], "require": ["eta == 1/L", "R <= c"], "quantity": DT, "bound": "c**2"},
        {"require": ["eta == 1/L", "-R <= c"]},
    ),
    "a requirement is used in its own direction": (
        {"parameters": ["c"], "require": ["eta == 1/L", "R**2 <= c"], "quantity": DT, "bound": "c"},
        {"require": ["eta == 1/L", "R**2 >= c"]},
    ),
    "a term that is subtracted is not dropped": (
        {"quantity": DT, "bound": "R**2 + R*sigma_star"},
        {"bound": "R**2 - R*sigma_star"},
    ),
    "nor one of unknown sign": ({"quantity": DT, "bound": "R**2 + exp(R)"}, {"bound": "R**2 + log(R)"}),
    "nor the power of a difference": ({"quantity": DT, "bound": "R**2 + 1/(R + 1)"}, {"bound": "R**2 + 1/(R - 1)"}),
    "the noise of a lemma may be negative": (
        {"quantity": f"{DISTANCE.format('t + 1')} - {Dt}", "bound": "sigma_star**2"},
        {"bound": "-sigma_star**2"},
    ),
    "a ceiling below 1 says nothing of a negative bound": (
        {"quantity": f"-2*{G1}", "bound": f"-{G1}"},
        {"quantity": f"-{G1}", "bound": f"-2*{G1}"},
    ),
    "a value alone may be of any size": (
        {"quantity": "F(w(T)) - F(w(0))", "bound": "0"},
        {"quantity": "F(w(T))", "bound": "L*R**2"},
    ),
    "also if nothing is bounded below": (
        {"assume": ["smooth"], "quantity": "F(w(T))", "bound": "F(w(0))"},
        {"bound": "2*F(w(0))"},
    ),
    "and so may a component's": (
        {"n": 2, "quantity": "Mean(f(j, w_star), (j, 1, n))", "bound": "F_star"},
        {"quantity": "f(1, w_star)"},
    ),
    "a Min in the bound is its smaller term": (
        {"quantity": DT, "bound": "Min(R**2, 2*R**2 + sigma_star**2)"},
        {"bound": "Min(R**2, sigma_star**2)"},
    ),
    "a Max in the quantity is its larger term": (
        {"quantity": f"Max({Dt}, (t, 0, T))", "bound": "R**2"},
        {"quantity": f"Max({Gt}, (t, 0, T))", "bound": "L**2*R**2/2"},
    ),
    "a Min in the quantity may be any term": (
        {"quantity": f"Min({Gt}, (t, 0, T))", "bound": "L**2*R**2/8"},
        {"bound": "L**2*R**2/10"},
    ),
    "the expectation of a Max is not that of one term": (
        {"n": 2, "order": "rr", "T": 1, "let": {"a": "dot(grad_f(pick(0, 1), w(0)) - grad_F(w(0)), w(0) - w_star)"}}
        | {"quantity": "Max(Expect(a), Expect(-a))", "bound": "0"},
        {"quantity": "Max(a, -a)"},
    ),
    "the square of an expectation is not that of the square": (
        {"n": 2, "order": "rr", "quantity": f"Max(0, {GT})", "bound": f"Expect(Max(0, {GT}))"},
        {"quantity": f"Max(0, {GT})**2", "bound": f"Expect(Max(0, {GT}))**2"},
    ),
    "nor is the norm of an expectation": (
        {"n": 2, "order": "rr", "quantity": "norm(w(1) - w(0))**2", "bound": "Expect(norm(w(1) - w(0))**2)"},
        {"bound": "norm(Expect(w(1) - w(0)))**2"},
    ),
    "Jensen's inequality needs convexity": (
        {"quantity": "F(Mean(w(t), (t, 0, T)))", "bound": "Mean(F(w(t)), (t, 0, T))"},
        {"assume": ["smooth"]},
    ),
    "and weights that add up to 1": (
        {"T": 3, "schedule": "any", "require": ["eta(t) == 1/(L*sqrt(t))"], "let": {"S": "Sum(eta(t), (t, 1, T))"}}
        | {"quantity": "F(Sum(eta(t)*w(t), (t, 1, T))/S) - F_star", "bound": "R**2/S"},
        {"let": {"S": "Sum(eta(t), (t, 1, T - 1))"}, "bound": "1000*R**2"},
    ),
    "and are not negative": (
        {"quantity": "F(w(1)/2 + w(2)/2)", "bound": "F(w(1))/2 + F(w(2))/2"},
        {"quantity": "F(2*w(1) - w(2))", "bound": "2*F(w(1)) - F(w(2))"},
    ),
    "and has one direction": (
        {"quantity": "F(Mean(w(t), (t, 0, T)))", "bound": "Mean(F(w(t)), (t, 0, T))"},
        {"bound": "F(Mean(w(t), (t, 0, T)))", "quantity": "Mean(F(w(t)), (t, 0, T))"},
    ),
    "components need not be convex if their mean is": (
        {"n": 2, "require": ["eta == 1/L", "sigma_star == 0"], "quantity": DT, "bound": "R**2"},
        {"assume": ["smooth", "mean-convex"]},
    ),
    "nor as smooth": (
        {"n": 2, "quantity": "norm(grad_f(1, w(0)) - grad_f(1, w_star))**2", "bound": "R**2"},
        {"assume": ["convex", "mean-smooth"], "require": ["eta == 1/L_F"]},
    ),
    "a kink may hide the gradient at the minimiser": (
        {"quantity": "norm(grad_F(w_star))**2", "bound": "0"},
        {"assume": ["convex"], "require": []},
    ),
    "a regulariser gives F a gradient there": ({"quantity": "norm(grad_F(w_star))**2", "bound": "0"}, PROX),
    "and lets F lie below the least value": ({"quantity": "F_star", "bound": "F(w(T))"}, PROX),
    "a regulariser has no subgradient at the start": (
        PROX | {"quantity": "F(w(1)) + psi(w(1)) - F_star", "bound": "L*R**2/2"},
        {"quantity": "F(w(0)) + psi(w(0)) - F_star", "bound": "1000*L*R**2"},
    ),
    "a prox has its own step": (PROX | {"quantity": DT, "bound": "R**2"}, method("w = prox(2*lr, w - lr*grad(w))")),
    "a monotone game is not a convex function": (
        GAME | {"quantity": "last-dist-sq", "bound": "(3/4)**T*R**2"},
        {"assume": ["smooth", "monotone"], "bound": "R**2"},
    ),
    "a component may be special": (
        {"n": 2, "order": "rr", "T": 1, "let": {"v(a)": "dot(grad_f(a, w(0)) - grad_F(w(0)), w(0) - w_star)"}}
        | {"quantity": "v(pick(0, 1))", "bound": "0"},
        {"quantity": "v(1)"},
    ),
    "an adversary need not start with the first": (
        {"n": 2, "T": 1, "quantity": "norm(w(0, 1) - w(0))**2", "bound": "lr**2*norm(grad_f(1, w(0)))**2"},
        {"order": "fixed"},
    ),
    "draws with replacement are not opposed": (
        {"n": 2, "order": "rr", "T": 1, "quantity": TURN.format(0, 0, 2), "bound": f"-{TURN.format(0, 0, 1)}"},
        {"order": "iid"},
    ),
    "those without replacement are opposed by 1/(n - 1)": (
        {"n": 3, "order": "rr", "T": 1, "quantity": TURN.format(0, 0, 2), "bound": f"-{TURN.format(0, 0, 1)}/2"},
        {"bound": f"-0.51*{TURN.format(0, 0, 1)}"},
    ),
    "an order that is shuffled once repeats itself": (
        {"n": 2, "order": "rr", "quantity": TURN.format(0, 1, 1), "bound": "0"},
        {"order": "so"},
    ),
    "flip-flop turns round": (
        {"n": 2, "order": "flip-flop", "quantity": TURN.format(0, 1, 1), "bound": "0"},
        {"quantity": TURN.format(0, 1, 2)},
    ),
    "an adversary may change the order": (
        {"n": 2, "order": "fixed", "quantity": f"-{TURN.format(0, 1, 1)}", "bound": "0"},
        {"order": "any"},
    ),
    "a batch with replacement may repeat a component": (
        {"n": 3, "batch": 2, "order": "subsets", "clock": "steps", "T": 1, "require": ["lr == 1", "R == 0"]}
        | {"quantity": DT, "bound": "sigma_star**2/3"},
        {"order": "iid"},
    ),
    "the second point of a step is not independent of its draw": (
        method("m = grad(w) - grad_F(w)", "w = w - 0*m", start={"m": "0"})
        | NOISY
        | {"order": "iid", "clock": "steps", "T": 1, "quantity": "dot(m(1), grad_F(w(0)))", "bound": "0"},
        method("a = w - lr*grad(w)", "m = grad(a) - grad_F(a)", "w = w", start={"m": "0"}),
    ),
    "a table remembers the order": (
        method("m = p[i]", "p[i] = grad(w)", "w = w", start={"m": "0", "p[j]": "0"})
        | {"n": 2, "T": 2, "quantity": "norm(m(2) - grad_f(pick(0, 2), w(0)))**2", "bound": "0"},
        {"order": "rr"},
    ),
    "a lemma holds in every epoch of an order that is shuffled once": (
        NOISY | {"order": "rr", "bound": "0", "quantity": "dot(grad_f(pick(t, 1), w(t)) - grad_F(w(t)), grad_F(w(t)))"},
        {"order": "so", "T": 1},
    ),
    "and at every place in an epoch": (
        method("w = w - lr*grad_F(w)") | {"n": 2, "clock": "steps", "quantity": DISTANCE.format("t + 1"), "bound": Dt},
        method("w = w - lr*grad_F(w)", end_epoch=["w = w + grad_F(w)"]),
    ),
    "and at t = 0": (
        STRONG | {"T": "all", "quantity": f"{Gt}", "bound": "(1/2)**t*L**2*R**2"},
        {"bound": "(1/2)**t*L**2*R**2/2"},
    ),
    "unless a requirement leaves that out": (
        STRONG | {"T": "all", "require": ["eta == 1/L", "t >= 1"], "quantity": Gt, "bound": "(1/2)**t*L**2*R**2/2"},
        {"require": ["eta == 1/L", "t >= 0"]},
    ),
    "the start's constants are not those of every t": (
        {"T": "all", "quantity": Dt, "bound": "R**2"},
        {"require": ["eta == 3/L"]},
    ),
    "a lemma that changes with t is proved at each": (
        {"T": 4, "quantity": DISTANCE.format("t + 1"), "bound": f"(1 + t)*{Dt}"},
        {"bound": f"(1 - floor(t/3)/100)*{Dt}"},
    ),
    "an assumption about one tick is not about all": (
        {"assume": ["smooth", f"{Gt} <= c"], "parameters": ["c"], "T": "all", "quantity": GT, "bound": "c"},
        {"assume": ["smooth", f"{G1} <= c"]},
    ),
    "an assumption on the mean of the components is not about each": (
        {"n": 2, "assume": ["Max(norm(grad_f(j, w))**2, (j, 1, n)) <= c"], "parameters": ["c"], "require": [], "T": 1}
        | {"quantity": "norm(grad_f(pick(0, 1), w(0)))**2", "bound": "c"},
        {"assume": ["Mean(norm(grad_f(j, w))**2, (j, 1, n)) <= c"]},
    ),
    "nor about the one that was drawn, at a point that depends on it": (
        method("m = grad(w)", "w = w", start={"m": "0"})
        | {"n": 2, "order": "iid", "clock": "steps", "T": 1, "parameters": ["c"], "require": []}
        | {"assume": ["Mean(norm(grad_f(j, w))**2, (j, 1, n)) <= c"], "quantity": "norm(m(1))**2", "bound": "c"},
        method("m = grad(w - grad(w))", "w = w", start={"m": "0"}),
    ),
    "the norm of a mean of components is not one component's": (
        {"n": 2, "order": "iid", "T": 1, "parameters": ["c"], "require": []}
        | {"assume": ["Mean(norm(grad_f(j, w))**2, (j, 1, n)) <= c"]}
        | {"quantity": "norm(grad_f(pick(0, 1), w(0)))**2", "bound": "c"},
        {"assume": ["norm(Mean(grad_f(j, w), (j, 1, n)))**2 <= c"]},
    ),
    "the iterate inside an epoch is from before its end": (
        method("w = w - lr*grad(w)", end_epoch=["w = w_star"]) | {"quantity": DISTANCE.format(1), "bound": "0"},
        {"quantity": DISTANCE.format("0, n")},
    ),
    "an irrational mixture of positions must add up to 1": (
        method("y = (1 - a)*w + a*z", "z = w", "w = y - lr*grad(y)", start={"z": "w"})
        | {"let": {"a": "1/sqrt(7)"}, "quantity": "F(w(T)/(1 + a) + a*z(T)/(1 + a)) - F_star", "bound": "L*R**2"},
        method("y = (1 - a)*w + 1.000001*a*z", "z = w", "w = y - lr*grad(y)", start={"z": "w"}),
    ),
    "and keeps its value": (
        method("w = a*z + (1 - a)*(w - lr*grad(w))", start={"z": "w"})
        | {"T": 1, "let": {"a": "1/sqrt(7)"}, "quantity": "norm(w(1) - w(0))**2", "bound": f"0.387*{G0}"},
        {"bound": f"0.386*{G0}"},
    ),
    "a deviation from the expectation has a square": (
        {"n": 2, "order": "rr", "T": 1, "let": {"X": f"Sum({Gt}, (t, 1, T))"}}
        | {"quantity": "X - Expect(X)", "bound": "0"},
        {"quantity": "(X - Expect(X))**2"},
    ),
    "and a covariance": (
        {"n": 2, "order": "rr", "T": 1, "let": {"X": f"Sum({Gt}, (t, 1, T))"}}
        | {"quantity": "2*X - 2*Expect(X)", "bound": "0"},
        {"quantity": f"(X - Expect(X))*{GT}"},
    ),
    "a factor that depends on the path stays outside an expectation": (
        {"n": 2, "order": "rr", "T": 1, "quantity": f"pick(0, 1)*{G1}", "bound": f"{G1}*pick(0, 1)"},
        {"bound": f"Expect({G1})*pick(0, 1)"},
    ),
    "so does the share of the components that a table has seen": (
        method("p[i] = 1", "w = w - lr*grad(w)", start={"p[j]": "0"})
        | {"n": 2, "order": "iid", "T": 1, "let": {"N": "Mean(p(1)[j], (j, 1, n))", "X": "norm(w(1) - w(0))**2"}}
        | {"quantity": "N*X", "bound": "X*N"},
        {"quantity": "N*Expect(X)"},
    ),
    "and a table's entry, where one numbering serves for all permutations": (
        method("p[i] = 1", "w = w - lr*grad(w)", start={"p[j]": "0"})
        | {"n": 2, "order": "so", "T": 1, "let": {"X(j)": "norm(grad_f(j, w(0, 1)) - grad_f(j, w(0)))**2"}}
        | {"quantity": "Mean(p(0, 1)[j]*X(j), (j, 1, n))", "bound": "Mean(X(j)*p(0, 1)[j], (j, 1, n))"},
        {"bound": "Mean(p(0, 1)[j]*Expect(X(j)), (j, 1, n))"},
    ),
    "a sum over components has a whole number of terms": (
        {"n": 3, "T": 1, "quantity": D0, "bound": "Sum(R**2 + 0*norm(grad_f(j, w(0)))**2, (j, 1, n/2))"},
        {"quantity": f"1.4*{D0}"},
    ),
    "and not fewer than none": (
        {"T": 1, "quantity": f"{D0} + Sum(R**2 + 0*norm(grad_f(j, w(0)))**2, (j, 3, n))", "bound": "R**2"},
        {"bound": "0"},
    ),
    "a link does not hand on the subgradient that is 0": (
        method("w = w_star") | {"T": "all", "quantity": GT, "bound": "0"},
        {"assume": ["convex"], "require": []},
    ),
    "a lemma that looks back holds after T": (
        {"T": 1, "quantity": GRADIENT.format("t - 2"), "bound": "(t - 1)*L**2*R**2"},
        {"bound": "(t - 2)*L**2*R**2"},
    ),
    "and so does one that lags ever further": (
        {"T": 1, "require": ["eta == 1/L", "t <= T"], "quantity": DISTANCE.format("floor(t/2)")}
        | {"bound": "(2 - t)*R**2"},
        {"require": ["eta == 1/L"]},
    ),
    "a method may depend on the origin": (
        {"quantity": DT, "bound": "R**2"},
        method("w = 0.999*w - lr*grad(w)") | {"bound": "1000*R**2"},
    ),
}


@pytest.mark.parametrize("name", PAIRS)
def test_the_true_claim_is_proved_and_the_false_one_is_not(name):
    true, changes = PAIRS[name]
    assert first_proof(statement(true)).proves
    assert not first_proof(statement(true | changes)).proves


@pytest.mark.parametrize(
    ("keys", "free", "reason"),
    [
        ({"require": ["eta == 1/(L*sqrt(T))"]}, "T", "does not hold at every T"),
        ({"schedule": "diminishing", "require": []}, "T", "the steps vary"),
        ({"require": ["eta == 1/(L*R)"]}, "R", "in a free symbol"),
        ({"schedule": "any", "require": ["eta(t) == 1/(L*R*t)"]}, "R", "in a free symbol"),
        ({}, "n", "needs a value"),
    ],
)
def test_no_value_is_computed_from_a_stand_in(keys, free, reason):
    fixed = statement(keys | {"quantity": DT, "bound": "R**2"})
    fixed.validate()
    with pytest.raises(Unsupported, match=reason):
        Statement(fixed.setting, fixed.free | {free}).validate()


def test_a_lemma_is_not_proved_at_one_tick():
    lemma = statement({"quantity": DISTANCE.format("t + 1"), "bound": Dt})
    with pytest.raises(Unsupported, match="every t"):
        Statement(lemma.setting, lemma.free - {"t"}).validate()


def test_the_horizon_of_an_assumption_is_not_the_tick_of_a_lemma():
    """At t = 1 and T = 10 the requirement allows R² = 10c."""
    keys = {"parameters": ["c"], "require": ["eta == 1/L", "R**2 <= c*T", "t >= 1"], "quantity": Dt, "bound": "c*t"}
    found = statement(keys | {"T": "all"})
    assert not ceiling_under(found, Layout("geometric", ratios=(Fraction(1),), minimiser=True)).proves


def test_a_proof_that_rules_out_a_kink_at_the_minimiser_says_so():
    """|w| is in the class, and its gradient at 0 may be chosen as 1."""
    keys = {"require": [], "quantity": "norm(grad_F(w_star))**2", "bound": "0"}
    assert "every differentiable function" in covers(statement(keys | {"assume": ["bounded-gradient"]}))
    assert "every function" in covers(statement(keys))


def test_a_gradient_inside_a_mean_over_the_components_may_depend_on_the_second_drawn():
    """For fⱼ = (w − cⱼ)²/2 the quantity is the mean of ‖∇f₂‖² − ⟨∇f₂, ∇f₃⟩, which is 3σ²/2."""
    first, second, third = (f"grad_f(pick(0, {step}), w(0))" for step in (1, 2, 3))
    keys = method("w = w - lr*Mean(grad(w - grad_f(j, w)), (j, 1, n))") | {"n": 3, "T": 1, "order": "rr"}
    keys |= {"assume": ["smooth", "variance"], "bound": "0"}
    found = statement(keys | {"quantity": f"dot(grad_f(pick(0, 1), w(0) - {second}) - {first}, {third} - {second})"})
    [goal] = goals(found, Layout())
    own = identity(goal, found)
    [block] = own.blocks
    names = [name for name, fact in own.facts(block.window, lambda _: True).items() if fact.equation]
    assert names
    for name in names:
        with pytest.raises(InvalidEvidence):
            check_identity(own, fmpq(1), {block.name: {name: fmpq(1)}})
