"""Python files that the user names on the command line. This is the only place where one is run."""

import runpy
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from shufflecheck_problems.errors import InputError, unknown


def load_plugin(path: Path) -> dict[str, Any]:
    if not path.is_file():
        raise InputError(f"{path}: no such file")
    try:
        return runpy.run_path(str(path), run_name=f"shufflecheck_plugin_{path.stem}")
    except SystemExit as error:
        raise InputError(f"{path} called sys.exit({error.code!r}) as it was loaded") from error
    except Exception as error:
        raise InputError(f"{path} failed: {type(error).__name__}: {error}") from error


def load_plugins(paths: Iterable[Path] | None) -> None:
    for path in paths or ():
        load_plugin(path)


def is_reference(text: object) -> bool:
    return isinstance(text, str) and ".py:" in text


def load_reference(text: str) -> Any:
    """The object that `file.py:name` names."""
    path, _, name = text.rpartition(":")
    names = load_plugin(Path(path))
    if name not in names:
        raise unknown(f"name in {path}", name, [name for name in names if not name.startswith("_")])
    return names[name]
