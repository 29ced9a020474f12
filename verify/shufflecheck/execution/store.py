"""Finished cells on disk, keyed by their inputs and the code's version."""

import hashlib
import os
from functools import cache
from importlib.metadata import version
from pathlib import Path

from platformdirs import user_cache_path

import shufflecheck
import shufflecheck_problems
import shufflecheck_reports


def cache_folder() -> Path:
    return Path(os.environ.get("SHUFFLECHECK_CACHE") or user_cache_path("shufflecheck"))


def digest(*parts: str | bytes) -> str:
    hashes = (hashlib.sha256(part.encode() if isinstance(part, str) else part).digest() for part in parts)
    return hashlib.sha256(b"".join(hashes)).hexdigest()[:32]


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


@cache
def code_version() -> str:
    """Changes with any source file, and with the libraries that compute."""
    packages = (shufflecheck, shufflecheck_problems, shufflecheck_reports)
    folders = [Path(package.__path__[0]) for package in packages]
    sources = sorted({path.read_bytes() for folder in folders for path in folder.rglob("*.py")})
    libraries = (
        "numpy",
        "scipy",
        "sympy",
        "numba",
        "python-flint",
        "hypothesis",
        "clarabel",
        "scikit-learn",
        "matplotlib",
    )
    return digest(*sources, *map(version, libraries))


def cell_path(key: str) -> Path:
    return cache_folder() / "cells" / code_version() / f"{digest(key)}.json"
