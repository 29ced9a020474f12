"""The cache: finished cells and compiled loops on disk, keyed by their inputs and the code's version.

The cache only ever saves time. An entry that is damaged counts as missing, and one that cannot be written is left out.
"""

import hashlib
import os
import platform
from contextlib import suppress
from functools import cache
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path

from platformdirs import user_cache_path

import shufflecheck
import shufflecheck_problems
import shufflecheck_reports
from shufflecheck.files import digest as digest
from shufflecheck.files import write_atomically
from shufflecheck_problems.errors import InputError

_LIBRARIES = (
    "clarabel",
    "hypothesis",
    "llvmlite",
    "matplotlib",
    "numba",
    "numpy",
    "pydantic",
    "python-flint",
    "scikit-learn",
    "scipy",
    "sympy",
    "torch",
)


def cache_folder() -> Path:
    return Path(os.environ.get("SHUFFLECHECK_CACHE") or user_cache_path("shufflecheck"))


def keep(path: Path, content: bytes) -> None:
    """Writes an entry. Its first line is a digest of its name and the rest."""
    with suppress(InputError):
        write_atomically(path, digest(path.name, content).encode() + b"\n" + content)


def kept(path: Path) -> bytes | None:
    """What `keep` wrote there, if it is whole."""
    try:
        first_line, _, content = path.read_bytes().partition(b"\n")
    except OSError:
        return None
    return content if first_line == digest(path.name, content).encode() else None


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def installed_version(library: str) -> str:
    try:
        # A build's label, such as +cpu, is left out: a cluster's GPU workers have another one than their client.
        return version(library).partition("+")[0]
    except PackageNotFoundError:
        return "absent"


@cache
def code_version() -> str:
    """Changes with any source file or built-in claim, with Python, and with the libraries that compute."""
    packages = (shufflecheck, shufflecheck_problems, shufflecheck_reports)
    paths = (path for package in packages for path in Path(package.__path__[0]).rglob("*"))
    sources = sorted({path.read_bytes() for path in paths if path.suffix in (".py", ".toml")})
    python = ".".join(platform.python_version_tuple()[:2])
    return digest(*sources, python, *map(installed_version, _LIBRARIES))


def cell_path(key: str) -> Path:
    return cache_folder() / "cells" / code_version() / f"{digest(key)}.json"
