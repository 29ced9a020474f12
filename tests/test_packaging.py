"""The wheel holds every file of the three packages."""

import zipfile
from pathlib import Path

from hatchling.builders.wheel import WheelBuilder

ROOT = Path(__file__).parents[1]


def test_every_source_file_is_in_the_wheel(tmp_path):
    [wheel] = WheelBuilder(str(ROOT)).build(directory=str(tmp_path), versions=["standard"])
    packaged = set(zipfile.ZipFile(wheel).namelist())
    sources = {
        path.relative_to(package.parent).as_posix()
        for package in ROOT.glob("*/shufflecheck*")
        for path in package.rglob("*")
        if path.is_file() and "__pycache__" not in path.parts
    }
    assert len(sources) > 100
    assert sources <= packaged
