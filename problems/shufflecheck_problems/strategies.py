"""Hypothesis strategies for certified problems. They shrink towards few components and dimensions."""

from hypothesis import strategies as st

from shufflecheck_problems import generators
from shufflecheck_problems.base import Problem
from shufflecheck_problems.separable import SHAPES

_SEEDS = st.integers(0, 2**16)
_SCALES = st.sampled_from((1.0, 3.0, 0.01, 100.0))
_NOISES = st.sampled_from((0.0, 1.0, 0.1, 10.0))
_DISTANCES = st.sampled_from((1.0, 0.0, 10.0))


@st.composite
def quadratics(draw: st.DrawFn, *, max_n: int = 6, max_d: int = 4) -> Problem:
    """Shared or differing Hessians, indefinite components and singular means."""
    d = draw(st.integers(1, max_d))
    return generators.quadratic(
        n=draw(st.integers(1, max_n)),
        d=d,
        L=draw(_SCALES),
        kappa=draw(st.sampled_from((2.0, 10.0, 1000.0))),
        noise=draw(_NOISES),
        spread=draw(st.sampled_from((0.0, 0.2, 0.8))),
        rank=d - draw(st.integers(0, d - 1)),
        distance=draw(_DISTANCES),
        seed=draw(_SEEDS),
    )


@st.composite
def quadratic_games(draw: st.DrawFn, *, max_n: int = 6, max_d: int = 3) -> Problem:
    """Primal-PŁ-PŁ, with indefinite A and singular C and M."""
    dx, dy = draw(st.integers(1, max_d)), draw(st.integers(1, max_d))
    kappas = st.sampled_from((2.0, 5.0, 30.0))
    return generators.quadratic_game(
        n=draw(st.integers(1, max_n)),
        dx=dx,
        dy=dy,
        L=draw(_SCALES),
        kappa1=draw(kappas),
        kappa2=draw(kappas),
        noise=draw(_NOISES),
        rank_x=dx - draw(st.integers(0, dx - 1)),
        rank_y=dy - draw(st.integers(0, dy - 1)),
        distance=draw(_DISTANCES),
        seed=draw(_SEEDS),
    )


def smooth_problems(*, max_n: int = 6, max_d: int = 3) -> st.SearchStrategy[Problem]:
    """Huber, cosine, nonconvex PŁ, piecewise quadratic, logistic and least squares."""
    common = {"n": st.integers(1, max_n), "L": st.sampled_from((1.0, 3.0, 100.0)), "seed": _SEEDS}
    d, spread = st.integers(1, max_d), st.sampled_from((0.0, 0.3, 0.8))
    return st.one_of(
        st.builds(
            generators.separable,
            st.sampled_from(list(SHAPES)),
            d=d,
            noise=_NOISES,
            spread=spread,
            distance=_DISTANCES,
            **common,
        ),
        st.builds(generators.piecewise, pieces=st.sampled_from((3, 5, 7)), noise=_NOISES, **common),
        st.builds(generators.logistic, d=d, **common),
        st.builds(generators.least_squares, d=d, **common),
    )


def minimisation_problems(*, max_n: int = 6) -> st.SearchStrategy[Problem]:
    return quadratics(max_n=max_n) | smooth_problems(max_n=max_n)


def games(*, max_n: int = 6) -> st.SearchStrategy[Problem]:
    nonconvex = st.builds(
        generators.nonconvex_game,
        n=st.integers(1, max_n),
        d=st.integers(1, 2),
        L=_SCALES,
        kappa2=st.sampled_from((2.0, 10.0)),
        noise=_NOISES,
        seed=_SEEDS,
    )
    return quadratic_games(max_n=max_n) | nonconvex
