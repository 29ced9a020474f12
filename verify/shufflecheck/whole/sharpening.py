"""`sharpen`: varies one number of a claim, and brackets the value at which the claim turns from true to false.

The end that is proved has a certificate for all the claim's parameters, and the end that is refuted has a
counterexample. The search between them is not trusted, and neither is its guess of the direction."""

import math
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import partial
from pathlib import Path

from shufflecheck.display import Displayed
from shufflecheck.files import digest, require_folder, safe_name, write_atomically
from shufflecheck.kernel.counterexample import Instance, confirm
from shufflecheck.kernel.counterexample_file import counterexample_text
from shufflecheck.kernel.whole.certificate import WholeProof
from shufflecheck.language.claim import Claim
from shufflecheck.language.deadline import OutOfTime, seconds_left, time_limit
from shufflecheck.language.formula import Formula
from shufflecheck.language.lets import Abbreviation, head_of
from shufflecheck.language.reader import Reader
from shufflecheck.language.setting import Inapplicable, exact_value
from shufflecheck.language.vocabulary import Part
from shufflecheck.library import ClaimLike, claim_toml, load_claim
from shufflecheck.whole.covering import find_proof, find_similar_proof
from shufflecheck.whole.elimination import NoProof
from shufflecheck.whole.vacuity import caveat
from shufflecheck_problems.errors import InputError, unknown
from shufflecheck_problems.rational import show
from shufflecheck_reports.schema import Block, Text, Verdict

WIDTH = Fraction(1, 100)
"""A search by halves stops when its ends are this close, relative to their size."""
STRIDES = (2, 8, 64, 1024)
"""By how much a value is multiplied or divided, to find the other end."""
FIRST_EFFORT, LATER_EFFORT, SIMILAR_EFFORT = 20, 8, 5
MAX_PLANS = 3
SEARCHES = 6
"""For a counterexample."""


@dataclass(frozen=True, repr=False)
class SharpenResult(Displayed):
    claim: Claim
    name: str
    stated: Fraction
    proved: Fraction | None = None
    refuted: Fraction | None = None
    proof: WholeProof | None = None
    """Of the improved claim."""
    refutation: Instance | None = None
    note: str = ""
    certificate: Path | None = None
    counterexample: Path | None = None
    improved: Path | None = None

    @property
    def verdict(self) -> Verdict:
        """Of the improved claim."""
        return "inconclusive" if self.proof is None else "proved"

    @property
    def bracket(self) -> str:
        ends = (("proved as a whole", self.proved), ("refuted", self.refuted))
        found = [f"{words} at {self.name} = {show(value)}" for words, value in ends if value is not None]
        return " and ".join(found) or f"neither proved nor refuted at any {self.name} that was tried"

    def as_json(self) -> dict[str, object]:
        values = {"stated": self.stated, "proved": self.proved, "refuted": self.refuted}
        paths = {"certificate": self.certificate, "counterexample": self.counterexample, "improved": self.improved}
        return {
            "claim": self.claim.name,
            "for": self.name,
            **{key: None if value is None else float(value) for key, value in values.items()},
            "exact": {key: None if value is None else show(value) for key, value in values.items()},
            **{key: path and str(path) for key, path in paths.items()},
            "note": self.note,
        }

    def blocks(self) -> list[Block]:
        paths = {
            "Certificate": self.certificate,
            "Counterexample": self.counterexample,
            "Improved claim": self.improved,
        }
        lines = [f"{self.claim.name} is {self.bracket}. It states {self.name} = {show(self.stated)}.", self.note]
        lines += [f"{label}: {path}" for label, path in paths.items() if path]
        return [Text(text=line) for line in lines if line]


def with_value(claim: Claim, name: str, value: Fraction) -> Claim:
    """The let keeps its key, which may be pasted, as α is for alpha."""
    lets = {key: show(value) if head_of(key)[0] == name else text for key, text in claim.text.let.items()}
    return claim.edited(let=lets)


def _number(claim: Claim, name: str) -> Fraction | None:
    """The value of a let, if it is a number. An irrational one is rounded."""
    let = claim.vocabulary.lets[name]
    if not isinstance(let, Abbreviation) or let.arguments:
        return None
    with suppress(InputError):
        formula = Formula(Reader(claim.vocabulary, Part.REQUIRE).expression(name))
        if not formula.names:
            value = exact_value(formula, {})
            return value if isinstance(value, Fraction) else Fraction(f"{float(value):.4g}")
    return None


def _stated_value(claim: Claim, name: str) -> Fraction:
    numbers = {let: value for let in claim.vocabulary.lets if (value := _number(claim, let)) is not None}
    if name in claim.vocabulary.lets and name not in numbers:
        raise InputError(f"the let {name} is not a number, so it cannot be varied")
    if not numbers:
        raise InputError(f'this claim has no let that is a number: name the constant under [let], as in {name} = "4"')
    if name not in numbers:
        raise unknown("let that is a number", name, numbers)

    def meaning(one: Claim) -> tuple[object, ...]:
        return one.quantity, one.bound, one.require, one.inequalities, one.method

    if meaning(with_value(claim, name, numbers[name] * 2 or Fraction(1))) == meaning(
        with_value(claim, name, numbers[name])
    ):
        raise InputError(f"the claim does not use {name}")
    return numbers[name]


def simplest_between(low: Fraction, high: Fraction) -> Fraction:
    """The fraction with the smallest denominator in [low, high], by continued fractions."""
    if math.ceil(low) <= high:
        return Fraction(min(max(0, math.ceil(low)), math.floor(high)))
    whole = math.floor(low)
    return whole + 1 / simplest_between(1 / (high - whole), 1 / (low - whole))


def _middle(one: Fraction, other: Fraction) -> Fraction | None:
    """A short decimal near the middle, on a logarithmic scale. None if the two are close."""
    if abs(one - other) <= WIDTH * max(abs(one), abs(other)) or max(abs(one), abs(other)) < 1e-9:
        return None
    middle = math.copysign(math.sqrt(one * other), one) if one * other > 0 else float(one + other) / 2
    reach = min(abs(middle - one), abs(middle - other)) / 3
    return next(short for digits in range(1, 16) if abs((short := Fraction(f"{middle:.{digits}g}")) - middle) <= reach)


def _closest(good: Fraction, bad: Fraction, test: Callable[[Fraction], bool]) -> None:
    """Halves the distance between a value that passes the test and one that does not. The test keeps the results."""
    while (middle := _middle(good, bad)) is not None:
        if test(middle):
            good = middle
        else:
            bad = middle
    # A tight constant is usually a simple fraction, which halving would only approach.
    simple = simplest_between(min(good, bad), max(good, bad))
    if simple not in (good, bad) and simple.denominator <= 12:
        test(simple)


def _around(value: Fraction) -> Iterator[Fraction]:
    """Ever further away, on both sides."""
    for stride in STRIDES:
        yield from (value / stride, value * stride) if value else (Fraction(1, stride), Fraction(stride))


class _Sharpening:
    def __init__(self, claim: Claim, name: str, rounds: int | None, seed: int) -> None:
        self.claim, self.name, self.rounds, self.seed = claim, name, rounds, seed
        self.stated = _stated_value(claim, name)
        self.proofs: dict[Fraction, WholeProof] = {}
        self.caveats: dict[Fraction, str] = {}
        self.sharpest: Fraction | None = None
        """The best value that is known to be so, if no failure stands beside it."""
        self.onwards = False
        """Whether each value that is tried is sharper than those before."""
        self.failures: dict[Fraction, str] = {}
        self.refutations: dict[Fraction, Instance] = {}

    def proves(self, value: Fraction, afresh: bool = False) -> bool:
        """Unless `afresh`, by the plans of the nearest proof so far."""
        nearest = min(self.proofs, key=lambda known: abs(known - value), default=None)
        try:
            variant = with_value(self.claim, self.name, value)
            with time_limit(seconds_left() / 2):
                if nearest is None or afresh:
                    proof = find_proof(variant, effort=FIRST_EFFORT if nearest is None else LATER_EFFORT)
                else:
                    proof = find_similar_proof(variant, self.proofs[nearest].cover, SIMILAR_EFFORT)
            self.caveats[value] = caveat(proof)
        except (NoProof, InputError) as failure:
            self.failures[value] = str(failure)
            return False
        except OutOfTime:
            if seconds_left() < 1:
                raise
            self.failures[value] = "the time ran out"
            return False
        self.proofs[value] = proof
        self.sharpest = value if self.sharpest is None or self.onwards else self.sharpest
        self.failures.pop(value, None)
        return True

    def closest_pair(self) -> tuple[Fraction, Fraction] | None:
        """A value that is proved, and the next one that is not."""
        pairs = [(good, bad) for good in self.proofs for bad in self.failures]
        return min(pairs, key=lambda pair: abs(pair[0] - pair[1]), default=None)

    def prove(self) -> None:
        """Looks outwards until one value is proved and another is not, and then between the two. Where those plans end,
        others are tried, and the search goes on from there if one succeeds."""
        values = [self.stated, *_around(self.stated)]
        for _ in range(MAX_PLANS):
            while values and self.closest_pair() is None:
                self.proves(values.pop(0))
            pair = self.closest_pair()
            if pair is None:
                return
            _closest(*pair, self.proves)
            good, bad = self.closest_pair() or pair
            # Just past the end, the same plans might succeed by chance.
            best = Fraction(f"{float(bad + 4 * (bad - good)):.3g}")
            if not self.proves(best, afresh=True):
                return
            values = [value for value in _around(best) if (value - best) * (bad - good) > 0]
            self.failures.clear()
            self.sharpest, self.onwards = best, True

    def refutes(self, instance: Instance, value: Fraction) -> bool:
        """Whether an instance that was found at another value is a counterexample at this one."""
        with suppress(Inapplicable, InputError):
            setting = replace(instance.setting, claim=with_value(self.claim, self.name, value))
            again = confirm(instance.problem, setting, [instance.comparison.evidence])
            if again.refutes:
                self.refutations[value] = again
                return True
        return False

    def search(self, value: Fraction, searches_left: int) -> Instance | None:
        """The worst instance that is found at a value."""
        from shufflecheck.search.falsify import falsify

        if seconds_left() < 1:
            raise OutOfTime
        seconds = seconds_left() / searches_left if self.rounds is None else 1
        with suppress(InputError):
            variant = with_value(self.claim, self.name, value)
            found = falsify(variant, seconds=seconds, rounds=self.rounds, seed=self.seed + searches_left)
            if found.verdict == "refuted" and found.instance is not None:
                self.refutations[value] = found.instance
            return found.instance
        return None

    def refute(self) -> None:
        """Starts where the proof fails. Each instance is moved as close to the proved value as it still refutes."""
        pair = self.closest_pair()
        if pair is None:
            if not self.proofs:
                self.search(self.stated, 1)
            return
        proved, unrefuted = pair
        beyond = [value for value in _around(unrefuted) if (value - unrefuted) * (unrefuted - proved) > 0][1::2]
        value: Fraction | None = unrefuted
        for searches_left in range(SEARCHES, 0, -1):
            if value is None:
                return
            instance = self.search(value, searches_left)
            if value not in self.refutations:
                unrefuted = value
            if instance is not None:
                known = self.closest_refuted(proved)
                starts = [value, *(beyond if known is None else [known])]
                start = next((start for start in starts if self.refutes(instance, start)), None)
                if start is not None:
                    _closest(start, proved, partial(self.refutes, instance))
            refuted = self.closest_refuted(proved)
            if refuted is None:
                value = beyond.pop(0) if beyond else None
            else:
                value = _middle(refuted, unrefuted) if abs(refuted - proved) > abs(unrefuted - proved) else None

    def closest_refuted(self, proved: Fraction) -> Fraction | None:
        return min(self.refutations, key=lambda value: abs(value - proved), default=None)

    def result(self) -> SharpenResult:
        pair = self.closest_pair()
        proved = pair[0] if pair else self.sharpest
        refuted = self.closest_refuted(self.stated if proved is None else proved)
        refutation = None if refuted is None else self.refutations[refuted]
        result = SharpenResult(self.claim, self.name, self.stated, proved, refuted, refutation=refutation)
        if proved is None:
            return replace(result, note=f"No proof was found: {self.failures.get(self.stated, 'the time ran out')}.")
        if pair is None:
            tried = f"from {show(min(self.proofs))} to {show(max(self.proofs))}"
            result = replace(result, note=f"It is proved at every value that was tried, {tried}.")
        elif refuted is None:
            result = replace(result, note=f"At {show(pair[1])} there is no proof, and no counterexample was found.")
        proof = self.proofs[proved]
        about = f"{self.claim.text.about} Sharpened by shufflecheck: it is {result.bracket}.".strip()
        improved = proof.claim.edited(f"{self.claim.name}-sharper", about=about)
        note = (result.note + self.caveats[proved]).strip()
        return replace(result, proof=replace(proof, claim=improved), note=note)


def _written(result: SharpenResult, out: Path) -> SharpenResult:
    def write(kind: str, suffix: str, text: str) -> Path:
        # The name comes from the content, so another result never replaces this one.
        path = out / f"{safe_name(result.claim.name)}-{kind}-{digest(text)[:8]}{suffix}"
        write_atomically(path, text)
        return path

    if result.proof is not None:
        certificate = write("sharper", ".proof.json", result.proof.text())
        result = replace(
            result, certificate=certificate, improved=write("sharper", ".toml", claim_toml(result.proof.claim))
        )
    if result.refutation is not None:
        result = replace(
            result, counterexample=write("counterexample", ".json", counterexample_text(result.refutation))
        )
    return result


def sharpen(
    claim: ClaimLike,
    name: str,
    *,
    seconds: float = 60.0,
    rounds: int | None = None,
    out: Path | str | None = None,
    seed: int = 0,
) -> SharpenResult:
    """Brackets the value of the let `name` at which the claim, as a whole, turns from true to false.

    `rounds` replaces the time of each search for a counterexample, and makes the result repeatable. The certificate,
    the counterexample and the improved claim are written only if `out` names a folder."""
    if not 0 < seconds < math.inf or (rounds is not None and rounds < 1):
        raise InputError("seconds and rounds must be positive")
    folder = None if out is None else require_folder(Path(out))
    loaded = load_claim(claim)
    if name in loaded.text.let:
        name = head_of(name)[0]
    sharpening = _Sharpening(loaded, name, rounds, seed)
    with time_limit(seconds if rounds is None else math.inf):
        with suppress(OutOfTime), time_limit(seconds_left() * 0.6):
            sharpening.prove()
        with suppress(OutOfTime):
            sharpening.refute()
    result = sharpening.result()
    return result if folder is None else _written(result, folder)
