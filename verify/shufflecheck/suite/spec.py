"""Suite files: which claims meet which problems, at which parameters."""

import itertools
import re
import shlex
import uuid
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal, get_args

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

from shufflecheck.catalog import load_problem
from shufflecheck.checks.settling import Options
from shufflecheck.execution.store import digest, file_digest
from shufflecheck.files import as_argument, naming, read_toml, validated
from shufflecheck.library import THEOREMS, Claim, load_claim, published
from shufflecheck.library.claims import library_files
from shufflecheck.plugins import is_reference
from shufflecheck_problems.base import Problem
from shufflecheck_problems.built_in import BUILT_IN, is_built_in
from shufflecheck_problems.errors import InputError, TooLarge, unknown
from shufflecheck_reports.schema import DataKind

MAX_CHECKS = 10_000
Extra = Literal["search", "proofs", "mutants", "mutant-proofs", "rates", "bugs"]
_DEFAULT = Path(__file__).with_name("default.toml")
_Many = BeforeValidator(lambda value: value if isinstance(value, list) else [value])


class Grid(BaseModel):
    """Every combination is checked. An axis that is left out takes `check`'s default."""

    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)

    epochs: Annotated[list[int], _Many] = []
    eta: Annotated[list[str], _Many] = []
    beta: Annotated[list[str], _Many] = []
    ratio: Annotated[list[str], _Many] = []
    schedule: Annotated[list[str], _Many] = []

    def axes(self) -> dict[str, list[Any]]:
        return {name: values for name in Grid.model_fields if (values := getattr(self, name))}


class Entry(Grid):
    problem: str
    loss: str | None = None
    start: str | None = None
    regulariser: str | None = None


class Group(BaseModel):
    model_config = ConfigDict(extra="forbid")

    claims: Annotated[list[str], _Many] = list(THEOREMS)
    problems: Annotated[
        list[Annotated[Entry, BeforeValidator(lambda v: {"problem": v} if isinstance(v, str) else v)]], _Many
    ] = [Entry(problem=name) for name in BUILT_IN]
    grid: Grid = Grid()


class SuiteFile(Group):
    version: Literal[1] = 1
    title: str = "Are these theorems true?"
    sections: list[str] = []
    rounds: int = Field(12, ge=1, le=10_000)
    """Of the search, for each claim and each mutant."""
    seconds: float = Field(30, gt=0, le=86_400)
    """The most that is spent on the proof of one claim."""
    also: list[Group] = []


@dataclass(frozen=True)
class Check:
    claim: Claim
    problem: Problem
    options: dict[str, Any]
    label: str
    about: str
    data: DataKind
    command: str
    key: str


@dataclass(frozen=True)
class Suite:
    title: str
    claims: list[Claim]
    minor: frozenset[str]
    """The claims that only `also` names. They get no search and no mutants."""
    library: frozenset[str]
    """The published claims that `--library` added. They get no checks and no mutants."""
    checks: list[Check]
    sections: list[str]
    rounds: int
    seconds: float


class _Loader:
    def __init__(self, folder: Path, plugins: Sequence[Path], seed: int) -> None:
        self._folder, self._plugins, self._seed = folder, plugins, seed
        self.claims: dict[str, Claim] = {}
        self._problems: dict[tuple[Any, ...], tuple[Problem, list[str], str]] = {}

    def claim(self, text: str) -> Claim:
        if text not in library_files() and not Path(text).suffix and not (self._folder / text).exists():
            raise unknown("claim", text, library_files())
        claim = load_claim(text if text in library_files() else self._folder / text)
        if self.claims.setdefault(claim.name, claim).text != claim.text:
            raise InputError(f"two different claims are called {claim.name}: rename one file")
        return self.claims[claim.name]

    def problem(self, entry: Entry, folder: Path) -> tuple[Problem, list[str], str]:
        """The problem, its arguments on the command line, and a digest of what it was made from."""
        text = entry.problem if is_built_in(entry.problem) else as_argument(folder / entry.problem)
        if (key := (text, entry.loss, entry.start, entry.regulariser)) not in self._problems:
            source = Path(text.rpartition(":")[0] if is_reference(text) else text)
            if is_reference(text) and source.resolve() not in [path.resolve() for path in self._plugins]:
                raise InputError(f"a suite file does not run code by itself: add --plugin {source}")
            if not is_built_in(text) and not source.exists() and not source.suffix:
                raise unknown("problem (and no such file)", entry.problem, BUILT_IN)
            problem = load_problem(text, loss=entry.loss, start=entry.start, regulariser=entry.regulariser)
            given = {"--loss": entry.loss, "--start": entry.start, "--regulariser": entry.regulariser}
            options = [word for option, value in given.items() if value for word in (option, value)]
            # Code can read anything, so what it makes is never taken to be unchanged.
            content = "" if is_built_in(text) else uuid.uuid4().hex if is_reference(text) else file_digest(source)
            self._problems[key] = problem, [text, *options], digest(repr(key), content)
        return self._problems[key]

    def checks(self, group: Group, data: Sequence[Entry]) -> Iterator[Check]:
        entries = [*((entry, self._folder) for entry in group.problems), *((entry, Path()) for entry in data)]
        loaded = [(entry, *self.problem(entry, folder)) for entry, folder in entries]
        plugins = [word for path in self._plugins for word in ("--plugin", str(path))]
        for claim in map(self.claim, group.claims):
            # If none is of the claim's kind, the report says so.
            for entry, problem, arguments, source in [p for p in loaded if p[1].game == claim.game] or loaded:
                axes = group.grid.axes() | entry.axes()
                unused = {
                    "beta": not claim.has_momentum,
                    "ratio": not claim.game,
                    "schedule": claim.schedule not in ("any", "nonincreasing"),
                }
                axes = {name: values for name, values in axes.items() if not unused.get(name)}
                for values in itertools.product(*axes.values()):
                    options = dict(zip(axes, values, strict=True)) | {"seed": self._seed}
                    _validate(claim, options)
                    words = [word for name, value in options.items() for word in (f"--{name}", str(value))]
                    command = shlex.join(["shufflecheck", "check", claim_argument(claim), *arguments, *words, *plugins])
                    varied = [f"{name} = {options[name]}" for name, many in axes.items() if len(many) > 1]
                    label = ", ".join([problem.name, *varied])
                    about, kind = described(arguments[0], problem)
                    key = repr((claim.key, source, label, command))
                    yield Check(claim, problem, options, label, about, kind, command, key)


def described(argument: str, problem: Problem) -> tuple[str, DataKind]:
    """What the problem that a command names by `argument` is, and where its data comes from."""
    size = f"n = {problem.n:,}, d = {problem.d:,}"
    family = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", type(problem).__name__).lower()
    if is_built_in(argument):
        generator, _, what = BUILT_IN[argument.partition(":")[0]]
        return (f"{what}; synthetic, {size}", "") if generator else (f"{what}; {size}", "real data")
    if is_reference(argument):
        return f"{family}, from your code; {size}", ""
    return f"{family}; {size}", "data file"


def claim_argument(claim: Claim) -> str:
    """How a command names the claim."""
    return as_argument(claim.path) if claim.path else claim.name


def _validate(claim: Claim, options: dict[str, Any]) -> None:
    """Bad values are refused before any work starts."""
    given = {name: options.get(name) for name in ("epochs", "eta", "beta", "ratio")}
    Options.read(claim, options.get("schedule"), given)


def load_suite(
    path: Path | None, data: Sequence[Path], loss: str | None, plugins: Sequence[Path], seed: int, library: bool = False
) -> Suite:
    source = path or _DEFAULT
    loader, added = (
        _Loader(source.parent, plugins, seed),
        [Entry(problem=as_argument(file), loss=loss) for file in data],
    )
    for entry in added:
        loader.problem(entry, Path())
    with naming(source):
        spec = validated(SuiteFile, read_toml(source))
        for name in set(spec.sections) - set(get_args(Extra)):
            raise unknown("section", name, get_args(Extra))
        main = {loader.claim(text).name for text in spec.claims}
        groups = [loader.checks(spec, added), *(loader.checks(group, ()) for group in spec.also)]
        checks = list(itertools.islice(itertools.chain(*groups), MAX_CHECKS + 1))
        if len(checks) > MAX_CHECKS:
            raise TooLarge(f"a suite is limited to {MAX_CHECKS:,} checks")
        if not spec.model_fields_set or not (checks or spec.sections or library):
            raise InputError("it selects nothing to check")
        named = set(loader.claims)
        from_library = frozenset(loader.claim(name).name for name in (published() if library else ())) - named
    sections = [*spec.sections, *(("search", "proofs") if library else ())]
    if "mutant-proofs" in sections:
        sections.append("mutants")
    claims, minor = list(loader.claims.values()), frozenset(named - main)
    return Suite(spec.title, claims, minor, from_library, checks, sections, spec.rounds, spec.seconds)
