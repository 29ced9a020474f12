"""The keys of a claim file, as they were written."""

from typing import Annotated, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, StrictInt

VERSION = 2

Lines = Annotated[
    tuple[str, ...], BeforeValidator(lambda value: (value,) if isinstance(value, str) else value), Field(max_length=200)
]
"""A list of texts, or just one."""


class _Keys(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True)


class MethodText(_Keys):
    start: dict[str, str] = Field({}, max_length=20)
    step: Lines
    end_epoch: Lines = ()
    fixes: dict[Literal["beta", "r"], str] = {}
    """Values that the lines contain as numbers, such as Adam's β. A claim that names the symbol gets this value."""


class ClaimText(_Keys):
    version: int = Field(VERSION, ge=1, le=VERSION)
    title: str = ""
    source: str = ""
    about: str = ""
    method: str | MethodText
    order: str
    clock: str = "epochs"
    batch: StrictInt | str | None = None
    schedule: str = "constant"
    parameters: Lines = ()
    assume: Lines = ()
    require: Lines = ()
    quantity: str
    bound: str
    let: dict[str, str | Annotated[tuple[str, ...], Field(min_length=1, max_length=1000)]] = Field({}, max_length=100)
