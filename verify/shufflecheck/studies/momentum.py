"""The rates that Tran, Nguyen and Tran-Dinh state for SMG and single-shuffle momentum."""

from shufflecheck.exponents import probes
from shufflecheck.exponents.results import Study
from shufflecheck.exponents.sweeps import LONG, MEDIUM, Sweep
from shufflecheck.language.schedules import PROFILES
from shufflecheck.studies.gallery import Gallery, course_of
from shufflecheck.symbolic import latex
from shufflecheck_reports.schema import Math

_Q = "weighted mean of ‖∇F‖²"


def _schedules(gallery: Gallery, constant: str, probe: probes.Probe, *, bold: bool) -> list[Math]:
    formulas = []
    for schedule in PROFILES:
        course, rate = course_of(f"smg-1-{schedule}")
        orders, sweep = rate.orders_with(constant), Sweep.over(course, "T", MEDIUM, bold=bold)
        gallery.add(sweep.measure(schedule, probe), orders.epochs, orders.logs)
        formulas.append(Math(label=f"bound at the derived {schedule} step", latex=latex(rate.leading)))
    return formulas


def first_term() -> Study:
    gallery = Gallery("SMG under four schedules: the term in Δ", "epochs T", _Q)
    formulas = _schedules(gallery, "Delta", probes.far, bold=False)
    return gallery.study(
        "A quadratic in file order, from far away, with the derived γ of each corollary of smg-1. "
        "The diminishing schedule's log T belongs to the other term.",
        formulas=formulas,
    )


def noise_term() -> Study:
    gallery = Gallery("SMG under four schedules: the term in σ²", "epochs T", _Q)
    _schedules(gallery, "sigma", probes.settled, bold=True)
    return gallery.study(
        "Gradients w + 1 on the first half of the components and w − 1 on the rest, in that order, "
        "from next to the minimiser, with the largest γ that is allowed. "
        "The diminishing schedule gives log T plus a constant, so its slope settles slowly."
    )


def reshuffling_gain() -> Study:
    gallery = Gallery("SMG: what reshuffling gains in n", "components n", _Q)
    (ordered, ordered_rate), (shuffled, shuffled_rate) = course_of("smg-1"), course_of("smg-2")
    sizes = [10**k for k in range(1, 7)]
    timid, bold = (Sweep.over(course, "n", sizes, epochs=LONG[-1]) for course in (ordered, shuffled))
    gallery.add(bold.measure("reshuffled, far start", probes.far), shuffled_rate.orders.components)
    gallery.add(timid.measure("file order, far start", probes.far), ordered_rate.orders.components)
    gallery.add(
        Sweep(ordered, "n", bold.points).measure("file order at reshuffling's step, noise only", probes.noise_only),
        ordered_rate.orders_with("sigma", shuffled_rate.step).components,
    )
    gallery.add(
        Sweep(shuffled, "n", timid.points).measure("reshuffled at file order's step, noise only", probes.noise_only),
        shuffled_rate.orders_with("sigma", ordered_rate.step).components,
    )
    return gallery.study(
        "At T = 10¹². Reshuffling divides the noise term by n, which allows a step n^(1/3) times larger; "
        "in file order the error grows at that step.",
        "No instance of ours attains the whole noise term η²/n of smg-2. A shared Hessian attains its 1/n "
        "but gives η³, and uneven curvature attains its η² but gives 1/n².",
        formulas=[Math(label="smg-2, at the derived step", latex=latex(shuffled_rate.leading))],
    )


def single_shuffle() -> Study:
    gallery = Gallery("Single-shuffle momentum", "epochs T", _Q)
    course, rate = course_of("smg-3")
    sweep = Sweep.over(course, "T", LONG)
    n = course.values["n"]
    gallery.add(sweep.measure(f"n = {n}, far start", probes.far), rate.orders.epochs)
    gallery.add(sweep.measure(f"n = {n}, noise only", probes.noise_only), rate.orders.epochs)
    few = Sweep.over(course_of("smg-3", n=4)[0], "T", LONG)
    gallery.add(few.measure("n = 4, where the bound has a floor", probes.far), 0, two_sided=False)
    return gallery.study(
        f"Huber functions in file order, with β = 1/2. The bound falls like {rate.orders} only while βⁿ is "
        "smaller than that. No instance of ours attains its floor.",
        formulas=[Math(label="the floor of smg-3", latex=latex(rate.floor))],
    )
