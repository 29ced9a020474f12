"""Proves a claim for all its parameters. This package searches; `shufflecheck.kernel.whole` decides.

**The kernel** turns a claim and a *plan* into a `System`: a few matrix inequalities whose entries are rational
functions of the parameters, and are linear in some unknown functions.

    ratio, box        rational functions, and their signs on a box from Bernstein coefficients
    region            the parameters that the requirements allow, and changes of variables that put them in a box
    system            `System`, `Solution`, and `check_solution`
    symbols, values   the claim's expressions as rational functions, vectors and forms
    problem           the problem's functions at some points, and the facts that the assumptions give there
    goal              the rules that turn a bound into the three inequalities of an induction
    contraction       a factor of the proof's own choice, in place of the way in which a bound fades
    induction, forms  the potential between ticks, the run's two ends, and forms as matrix inequalities
    epoch             a proof method: one epoch of a permutation, with the position in it as a parameter
    motion            the state inside an epoch, in a few vectors
    permutation       the facts that an order gives
    windows           a proof method: momentum that is carried through a repeated order
    step, draw        a proof method: one step with a fresh batch or one component, and the problem as it sees it
    anytime           a lemma about the run so far, as a theorem
    cases             a claim whose step is a Min, as one claim for each side
    squares           the check of a matrix that has no slack
    certificate       the file, the split into cells, and `derive`, which calls the proof method that a plan names

**A proof method** is a frozen dataclass for its plans, with a `method` field that names it, and a function
`derive(claim, plan) -> System`. That function raises `Unsupported` for what it does not understand. It promises that if
the system has a solution at each point of its region, the claim holds. It is entered in `certificate.Plan` and
`certificate.derive`, and the plans that are worth trying are entered in `plans.plans_for`,
which takes other factors from `contractions`.

**The search** knows nothing of claims. `solving.solve` takes any `System` through these stages:

    tuning            solves the conditions of a tuned step for the constants, if the plan has savings
    charts            proposes the changes of variables, or asks for a split where two limits cross
    homogeneity       finds that L only sets the scale, and leaves it out
    pointwise         solves the equations, drops what must vanish, and measures the slacks near each face of the box
    polynomials       finds polynomial unknowns with those orders, and rounds them to short decimals
    centre            the floating-point solver that both use

A system of one step often has no slack, so `one_step.search` first looks for exact multipliers:

    exact_charts      changes of variables after which the box is the region itself
    trials            tests in floating point whether a system can be met at a few points
    tight             drops unknowns, and imposes equations until none is left

`sharpening` brackets a constant. `appendix`, with `notation` and `wording`, writes a proof as LaTeX.

`covering.find_proof` tries the plans, and has the kernel check what it finds. `parts` tries parts of a claim that has
no proof as a whole. `vacuity` keeps a proof about no parameters from being reported. `deciding.prove` runs all that
beside the search for a counterexample. docs/whole-proofs.md has the mathematics."""
