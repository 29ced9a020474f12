"""Reading and writing small files, with errors that name the cause."""

import json
import re
import tomllib
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from shufflecheck_problems.errors import InputError, TooLarge, unknown

Model = TypeVar("Model", bound=BaseModel)

MAX_TOML_BYTES = 2**20
MAX_JSON_BYTES = 2**28
DEFAULT_OUT = Path("shufflecheck-out")


@contextmanager
def naming(path: Path) -> Iterator[None]:
    """Puts the file's name before any `InputError`."""
    try:
        yield
    except InputError as error:
        raise type(error)(f"{path}: {error}") from None


def _text(path: Path, limit: int) -> str:
    try:
        if path.stat().st_size > limit:
            raise TooLarge(f"the file is over the limit of {limit // 2**20} MiB")
        return path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise InputError(error.strerror) from None
    except UnicodeDecodeError:
        raise InputError("the file is not UTF-8 text; save it as UTF-8") from None


def read_toml(path: Path) -> dict[str, Any]:
    text = _text(path, MAX_TOML_BYTES)
    try:
        return tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"not valid TOML: {error}") from None


def read_json(path: Path) -> Any:
    text = _text(path, MAX_JSON_BYTES)
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"not valid JSON: {error}") from None


def read_stored(path: Path, formats: tuple[str, ...], otherwise: str) -> dict[str, Any]:
    """A JSON file that we wrote, in one of `formats` and of a version that this release reads."""
    data = read_json(path)
    if not isinstance(data, dict) or data.get("format") not in formats:
        raise InputError(otherwise)
    if data.get("version") != 1:
        raise InputError(f"its format version is {data.get('version')!r}; this release reads version 1")
    return data


def safe_name(name: str) -> str:
    """A user's name for something, as part of a file's name."""
    return re.sub(r"[^A-Za-z0-9_-]", "-", name)


def validated(model: type[Model], data: Any) -> Model:
    """`data` as a `model`, or an `InputError` about its first fault."""
    try:
        return model.model_validate(data)
    except ValidationError as failure:
        # A misspelt key also shows as a missing one; the misspelling is the cause.
        error = min(failure.errors(), key=lambda error: error["type"] != "extra_forbidden")
    place = ".".join(map(str, error["loc"]))
    if error["type"] == "extra_forbidden":
        schema = model.model_json_schema()
        tables = [schema] if len(error["loc"]) == 1 else schema.get("$defs", {}).values()
        raise unknown("key", str(error["loc"][-1]), [key for t in tables for key in t.get("properties", ())])
    if error["type"] == "missing":
        misplaced = isinstance(data.get("let"), dict) and place in data["let"]
        raise InputError(f"the key {place!r} is " + ("under [let]: move it up" if misplaced else "missing"))
    raise InputError(f"{place or 'the file'}: {error['msg']}")


def write_atomically(path: Path, content: str | bytes) -> None:
    """Readers, and a run that is killed, see the old file or the new one and never a part."""
    temporary = path.with_name(f".{path.name}.{uuid.uuid4().hex}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            temporary.write_bytes(content.encode() if isinstance(content, str) else content)
            temporary.replace(path)
        finally:
            temporary.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from None


def require_folder(path: Path) -> Path:
    """Finds a mistake in --out before the work, not after it."""
    if not next(place for place in (path, *path.parents) if place.exists()).is_dir():
        raise InputError(f"cannot write into {path}: a file is in the way")
    return path
