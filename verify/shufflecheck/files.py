"""Reading and writing small files, with errors that name the cause."""

import hashlib
import json
import os
import re
import shutil
import tomllib
import uuid
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from shufflecheck_problems.errors import InputError, TooLarge, unknown

Model = TypeVar("Model", bound=BaseModel)

MAX_TOML_BYTES = 2**20
MAX_JSON_BYTES = 2**28
DEFAULT_OUT = Path("shufflecheck-out")
_DEVICES = re.compile(r"con|prn|aux|nul|com\d|lpt\d")
"""Names that Windows keeps for itself."""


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


def read_stored(path: Path, formats: tuple[str, ...], otherwise: str, latest: int = 1) -> dict[str, Any]:
    """A JSON file that we wrote, in one of `formats` and of a version from 1 to `latest`."""
    data = read_json(path)
    if not isinstance(data, dict) or data.get("format") not in formats:
        raise InputError(otherwise)
    if data.get("version") not in range(1, latest + 1):
        raise InputError(f"its format version is {data.get('version')!r}; this release reads up to version {latest}")
    return data


def digest(*parts: str | bytes) -> str:
    encoded = (part.encode(errors="backslashreplace") if isinstance(part, str) else part for part in parts)
    return hashlib.sha256(b"".join(hashlib.sha256(part).digest() for part in encoded)).hexdigest()[:32]


def safe_name(name: str) -> str:
    """A user's name for something, as part of a file's name. Distinct names stay distinct, also where case is ignored.

    A short name of small ASCII letters, digits, `-` and `_` stays as it is. Any other keeps what is readable, and
    gains a digest after a dot, which no plain name has."""
    if re.fullmatch(r"[a-z0-9][a-z0-9_-]{0,79}", name) and not _DEVICES.fullmatch(name):
        return name
    readable = re.sub(r"[^A-Za-z0-9_]+", "-", name).strip("-")[:60]
    if not readable or _DEVICES.fullmatch(readable.lower()):
        readable += "_"
    return f"{readable}.{digest(name)[:8]}"


def as_argument(path: Path | str) -> str:
    """A path as one types it after a command, where it must look like neither a built-in name nor an option."""
    text = Path(path).as_posix()
    first = Path(path).parts[0] if Path(path).parts else ""
    plain = "/" in text or Path(text).suffix
    if Path(path).is_absolute() or (plain and ":" not in first and not text.startswith("-")):
        return text
    return f"./{text}"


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


def write_together(folder: Path, files: Mapping[str, bytes], stale: Iterable[str] = ()) -> None:
    """Writes all of `files` and removes all of `stale`, or else changes nothing. Both are paths within `folder`.

    All that needs room on the disk happens in a hidden folder. Then files are only renamed, which can be undone."""
    staging = folder / f".writing-{uuid.uuid4().hex}"
    stale = [name for name in stale if name not in files]
    renamed: list[tuple[Path, Path]] = []

    def rename(source: Path, target: Path) -> None:
        source.replace(target)
        renamed.append((source, target))

    try:
        try:
            staging.mkdir(parents=True)
            for number, content in enumerate(files.values()):
                (staging / f"new-{number}").write_bytes(content)
            for number, name in enumerate([*files, *stale]):
                target = folder / name
                target.parent.mkdir(parents=True, exist_ok=True)
                if target.is_file():
                    rename(target, staging / f"old-{number}")
                if name in files:
                    rename(staging / f"new-{number}", target)
        except BaseException:
            for source, target in reversed(renamed):
                target.replace(source)
            shutil.rmtree(staging, ignore_errors=True)
            raise
    except OSError as error:
        raise InputError(f"cannot write into {folder}: {error.strerror}") from None
    shutil.rmtree(staging, ignore_errors=True)
    for emptied in {(folder / name).parent for name in stale}:
        with suppress(OSError):
            emptied.rmdir()


def write_stored(path: Path, kind: str, data: Mapping[str, object]) -> Path:
    """Writes JSON of the format shufflecheck-`kind`, in version 1. It replaces only a file of that format."""
    format = f"shufflecheck-{kind}"
    try:
        with path.open("rb") as file:
            if not file.read(100).startswith(json.dumps({"format": format})[:-1].encode()):
                raise in_the_way(path)
    except FileNotFoundError:
        pass
    except OSError:
        raise in_the_way(path) from None
    write_atomically(path, json.dumps({"format": format, "version": 1, **data}))
    return path


def in_the_way(path: Path) -> InputError:
    return InputError(f"{path} is not as shufflecheck wrote it, so it is not replaced: move it, or use another --out")


def require_folder(path: Path) -> Path:
    """Finds a mistake in --out before the work, not after it."""
    try:
        nearest = next(place for place in (path, *path.parents) if place.exists())
    except OSError as error:
        raise InputError(f"cannot write into {path}: {error.strerror}") from None
    if not nearest.is_dir():
        raise InputError(f"cannot write into {path}: a file is in the way")
    if not os.access(nearest, os.W_OK):
        raise InputError(f"cannot write into {path}: it is read-only")
    return path
