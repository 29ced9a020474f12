"""A theorem as data."""

import uuid
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property

from shufflecheck.language.assumptions import Assumption
from shufflecheck.language.equations import Solutions, is_constant_rule, solve
from shufflecheck.language.expr import OF_THE_STEP, Expr, Name, apply, number, substitute, summands
from shufflecheck.language.formula import Formula, Inequality, Requirement
from shufflecheck.language.horizon import latest_steps
from shufflecheck.language.method import Method, WrittenMethod, parameters_of
from shufflecheck.language.orders import OrderKind
from shufflecheck.language.parameters import Parameter, Role
from shufflecheck.language.quantities import QUANTITIES
from shufflecheck.language.schedules import CLASSES
from shufflecheck.language.symmetry import treats_components_alike
from shufflecheck.language.text import ClaimText
from shufflecheck.language.vocabulary import Vocabulary


@dataclass(frozen=True, eq=False, repr=False)
class Claim:
    """For every problem that meets `inequalities`, and all values of `parameters` that meet `require`,

        E[quantity] ≤ E[bound]

    over the run of `method` in `order`. If t is free in either side, the claim is a lemma: it holds for every t."""

    name: str
    text: ClaimText
    method: Method
    order: OrderKind
    batch: Expr
    """A number, or the parameter b."""
    parameters: Mapping[str, Parameter]
    """All that it quantifies over, in the order in which values are chosen. A name of the language, such as mu or d,
    may be one of the claim's own here, and then has no other meaning: ask for its `role`."""
    assumptions: tuple[Assumption, ...]
    """The named ones."""
    inequalities: tuple[Inequality, ...]
    """All assumptions, named or not, written out."""
    require: tuple[Requirement, ...]
    """Those that were written, and those that make a let or the method agree with the run."""
    quantity: Formula
    bound: Formula
    vocabulary: Vocabulary
    reread: Callable[..., "Claim"]
    """Makes a claim from keys and a name, as this one was made."""
    path: str | None = None
    _solutions: dict[tuple[frozenset[str], str], Solutions] = field(default_factory=dict)

    def __repr__(self) -> str:
        return f"<Claim {self.name!r}: {self.text.quantity} <= {self.text.bound}>"

    def _repr_html_(self) -> str:
        from shufflecheck.typesetting import claim_html

        return claim_html(self)

    def __reduce__(self) -> tuple[object, ...]:
        """Another process reads the text again, which is quicker than sending what was derived from it."""
        return self.reread, (self.text.model_dump(), self.name)

    def edited(self, name: str | None = None, **changes: object) -> "Claim":
        """The claim with some keys replaced, as in `claim.edited(order="iid")`."""
        return self.reread(self.text.model_dump() | changes, name or self.name)

    @property
    def key(self) -> str:
        """Changes whenever the claim or its method's formulas do; or every time, if the method has none."""
        formulas = self.method.text if isinstance(self.method, WrittenMethod) else uuid.uuid4()
        return repr((self.name, self.text, formulas))

    @property
    def title(self) -> str:
        return self.text.title or self.name

    @property
    def schedule(self) -> str:
        return self.text.schedule

    @property
    def clock(self) -> str:
        """What T and t count: "epochs" or "steps"."""
        return self.text.clock

    @property
    def game(self) -> bool:
        return self.method.game

    @property
    def assume(self) -> tuple[str, ...]:
        """The names of the named assumptions."""
        return tuple(assumption.name for assumption in self.assumptions)

    @property
    def written_out(self) -> tuple[Inequality, ...]:
        """The assumptions that have no name."""
        return tuple(inequality for inequality in self.inequalities if inequality.origin is None)

    @property
    def named_quantity(self) -> str | None:
        return self.text.quantity if self.text.quantity in QUANTITIES else None

    @property
    def lemma(self) -> bool:
        return "t" in self.parameters

    @property
    def has_momentum(self) -> bool:
        return "beta" in parameters_of(self.method)

    @cached_property
    def constants(self) -> tuple[str, ...]:
        """The constants that its named assumptions bring."""
        return tuple(dict.fromkeys(name for assumption in self.assumptions for name in assumption.constants))

    @cached_property
    def own(self) -> tuple[str, ...]:
        """The parameters that it declares itself."""
        return tuple(name for name, parameter in self.parameters.items() if parameter.role is Role.OWN)

    @cached_property
    def names(self) -> frozenset[str]:
        """The symbols in its bound, its requirements, and whatever else it writes out."""
        parts = [self.bound.names, *(part.names for part in (*self.require, *self.written_out))]
        return frozenset[str]().union(*parts, () if self.named_quantity else self.quantity.names)

    @cached_property
    def words(self) -> frozenset[str]:
        """The functions and oracles in all of it, the method included."""
        sides = [side for inequality in self.inequalities for side in (inequality.small, inequality.large)]
        of_method = self.method.program.words if isinstance(self.method, WrittenMethod) else frozenset()
        return of_method.union(*(formula.words for formula in (self.quantity, self.bound, *sides)))

    @cached_property
    def symmetric(self) -> bool:
        """Whether it says the same when the components are renumbered. The assumptions always do."""
        if not isinstance(self.method, WrittenMethod):
            return False
        parts = (self.quantity.expr, self.bound.expr, *self.method.program.expressions())
        return all(map(treats_components_alike, parts))

    @cached_property
    def latest_steps(self) -> tuple[Formula, ...]:
        """The indices of the steps that its sides and its method speak of, where these may lie after T."""
        found = latest_steps(self.quantity.expr) | latest_steps(self.bound.expr)
        at_the_end = {OF_THE_STEP[counter]: Name("T") for counter in "kt"}
        for line in self.method.program.expressions() if isinstance(self.method, WrittenMethod) else ():
            found |= {substitute(index, at_the_end) for index in latest_steps(line)}
        found -= {number(0), number(1), Name("T"), apply("-", Name("T"), number(1))}
        return tuple(index for index in map(Formula, found) if index.names <= self.parameters.keys())

    @cached_property
    def terms(self) -> tuple[Formula, ...]:
        """The summands of the bound."""
        return tuple(map(Formula, summands(self.bound.expr)))

    @cached_property
    def usual_steps(self) -> str:
        """The kind of `Schedule` that a run gets unless one is asked for."""
        if self.schedule not in CLASSES:
            return self.schedule
        equations = [r for r in self.require if r.relation == "==" and "eta" in r.names]
        return "spelled" if equations and not any(map(is_constant_rule, equations)) else "constant"

    def solutions(self, known: frozenset[str] = frozenset(), steps: str | None = None) -> Solutions:
        """What its equations define, once the `known` parameters have values, under a schedule of the kind `steps`."""
        key = known, steps or self.usual_steps
        if key not in self._solutions:
            self._solutions[key] = solve(self.require, [name for name in self.parameters if name not in known], key[1])
        return self._solutions[key]
