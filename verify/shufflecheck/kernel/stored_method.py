"""A Python method as lines of the language, so that a stored result is re-checked without running the user's code."""

from pydantic import BaseModel, ConfigDict, Field

from shufflecheck.language.method import Method, WrittenMethod, program_of, written_method
from shufflecheck.language.text import MethodText
from shufflecheck.library.methods import BUILT_IN
from shufflecheck_problems.errors import InputError


class NamedLines(MethodText):
    name: str


class FirstFormat(BaseModel):
    """As version 1 of the files has it: where each gradient is taken, and the new value of every slot."""

    model_config = ConfigDict(extra="forbid")

    name: str
    game: bool
    slots: list[tuple[str, int]] = Field(max_length=20)
    queries: list[list[str]] = Field(max_length=9)
    step: list[str]
    end_epoch: list[str]

    def lines(self) -> NamedLines:
        iterates = ["x", "y"] if self.game else ["w"]
        names = [name for name, _ in self.slots]
        if names[: len(iterates)] != iterates or any(block not in range(len(iterates)) for _, block in self.slots):
            raise InputError("the stored method's slots are not valid")
        gradients = "gx{0}, gy{0}" if self.game else "g{0}"
        step = [f"{gradients.format(query)} = grad({', '.join(point)})" for query, point in enumerate(self.queries)]
        return NamedLines(
            name=self.name,
            start={name: f"0*{iterates[block]}" for name, block in self.slots[len(iterates) :]},
            step=(*step, f"{', '.join(names)} = {', '.join(self.step)}"),
            end_epoch=(f"{', '.join(names)} = {', '.join(self.end_epoch)}",),
        )


StoredMethod = NamedLines | FirstFormat


def store_method(method: Method, named: bool = True) -> NamedLines | None:
    """None for a built-in method, and for one that is not `named` because its claim writes it out."""
    program_of(method)
    assert isinstance(method, WrittenMethod)
    if method.name in BUILT_IN or not named:
        return None
    return NamedLines(name=method.name, **method.text.model_dump())


def load_method(stored: StoredMethod | None) -> Method | None:
    if stored is None:
        return None
    if stored.name in BUILT_IN:
        raise InputError(f"the file redefines the built-in method {stored.name!r}")
    lines = stored.lines() if isinstance(stored, FirstFormat) else stored
    return written_method(lines.name, MethodText(**lines.model_dump(exclude={"name"})))
