"""Fashion-MNIST and CIFAR-10 from their standard files, or from an .npz."""

import gzip
import pickletools
import tarfile
import zipfile
import zlib
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from itertools import dropwhile, takewhile
from pathlib import Path

import numpy as np

from shufflecheck.execution.store import cache_folder, digest
from shufflecheck.files import naming
from shufflecheck_problems.errors import InputError, TooLarge
from shufflecheck_problems.rational import Array

MAX_BYTES = 2**29
"""Of one file or array, unpacked. CIFAR-10's training images take 147 MiB."""
_CLASSES = 10


@dataclass(frozen=True)
class Images:
    """uint8 images, as (count, height, width, channels), and labels from 0 to 9."""

    x_train: Array
    y_train: Array
    x_test: Array
    y_test: Array

    @property
    def digest(self) -> str:
        return digest(*(array.tobytes() for array in vars(self).values()))

    def subset(self, count: int) -> "Images":
        """The same random training images every time. The first ones of a file could all be of one class."""
        kept = np.sort(np.random.default_rng(0).permutation(len(self.x_train))[:count])
        return replace(self, x_train=self.x_train[kept], y_train=self.y_train[kept])


def _limited(size: int) -> None:
    if size > MAX_BYTES:
        raise TooLarge(f"a part of it unpacks to more than the limit of {MAX_BYTES // 2**20} MiB")


def _idx(folder: Path, name: str) -> Array:
    path = next((path for path in (folder / f"{name}.gz", folder / name) if path.is_file()), None)
    if path is None:
        raise InputError(f"{name}.gz is missing")
    with gzip.open(path) if path.suffix == ".gz" else path.open("rb") as file:
        content = file.read(MAX_BYTES + 1)
    _limited(len(content))
    if len(content) < 8 or content[:3] != b"\0\0\x08":
        raise InputError(f"{path.name} is not an IDX file of bytes")
    shape = np.frombuffer(content, ">u4", content[3], offset=4)
    return np.frombuffer(content, np.uint8, offset=4 + shape.nbytes).reshape(shape)


def _fashion_mnist(path: Path) -> list[Array]:
    """The folder of the four IDX files, or any file in it."""
    folder = path if path.is_dir() else path.parent
    return [
        _idx(folder, f"{part}-{kind}-ubyte") for part in ("train", "t10k") for kind in ("images-idx3", "labels-idx1")
    ]


def _cifar_batch(name: str, content: bytes) -> tuple[Array, Array]:
    if name.endswith(".bin"):
        records = np.frombuffer(content, np.uint8).reshape(-1, 1 + 3072)
        pixels, labels = records[:, 1:], records[:, 0]
    else:
        # The Python version is a pickle. Its constants are read as data, and nothing in it is run.
        found = [
            value
            for op, value, _ in pickletools.genops(content)
            if value is not None and "PUT" not in op.name and op.name != "FRAME"
        ]
        constants = [value.encode("latin-1") if isinstance(value, str) else value for value in found]
        after_key = list(dropwhile(lambda value: value != b"labels", constants))[1:]
        labels = np.array(list(takewhile(lambda value: isinstance(value, int), after_key)), dtype=np.int64)
        pixels = np.frombuffer(max((c for c in constants if isinstance(c, bytes)), key=len), np.uint8)
    return pixels.reshape(-1, 3, 32, 32).transpose(0, 2, 3, 1), labels


def _cifar10(path: Path) -> list[Array]:
    """The archive of the binary or the Python version, the folder that it unpacks to, or the one above."""
    stems = [*(f"data_batch_{number}" for number in range(1, 6)), "test_batch"]
    names = {stem + suffix: stem for stem in stems for suffix in ("", ".bin")}
    batches = {}
    if path.is_dir() or path.name in names:
        folder = path if path.is_dir() else path.parent
        for file in sorted([*folder.iterdir(), *folder.glob("cifar-10-batches-*/*")]):
            if file.name in names:
                _limited(file.stat().st_size)
                batches[names[file.name]] = _cifar_batch(file.name, file.read_bytes())
    else:
        with tarfile.open(path) as archive:
            for member in archive:
                _limited(member.size)
                if (
                    member.isfile()
                    and (name := Path(member.name).name) in names
                    and (part := archive.extractfile(member))
                ):
                    batches[names[name]] = _cifar_batch(name, part.read())
    if missing := [stem for stem in stems if stem not in batches]:
        raise InputError(f"{missing[0]} is missing")
    train = zip(*(batches[stem] for stem in stems[:-1]), strict=True)
    return [*map(np.concatenate, train), *batches["test_batch"]]


def _npz(path: Path) -> list[Array]:
    with zipfile.ZipFile(path) as archive:
        _limited(max((member.file_size for member in archive.infolist()), default=0))
    with np.load(path, allow_pickle=False) as arrays:
        if not {"x_train", "y_train"} <= set(arrays):
            raise InputError("it needs the arrays x_train and y_train, and may have x_test and y_test")
        x, y = arrays["x_train"], arrays["y_train"]
        return [x, y, arrays.get("x_test", x[:0]), arrays.get("y_test", y[:0])]


@dataclass(frozen=True)
class DataSet:
    title: str
    credit: str
    network: str
    shape: tuple[int, int, int]
    count: int
    read: Callable[[Path], list[Array]]
    url: str
    files: dict[str, str] = field(hash=False)
    """With the checksums that the data set's makers publish."""


DATA_SETS = {
    "fashion-mnist": DataSet(
        "Fashion-MNIST",
        "Xiao, Rasul and Vollgraf, 2017",
        "LeNet-300-100",
        (28, 28, 1),
        60_000,
        _fashion_mnist,
        "http://fashion-mnist.s3-website.eu-central-1.amazonaws.com/",
        {
            "train-images-idx3-ubyte.gz": "md5:8d4fb7e6c68d591d4c3dfef9ec88bf0d",
            "train-labels-idx1-ubyte.gz": "md5:25c81989df183df01b3e8a0aad5dffbe",
            "t10k-images-idx3-ubyte.gz": "md5:bef4ecab320f06d8554ea6380940ec79",
            "t10k-labels-idx1-ubyte.gz": "md5:bb300cfdad3c16e7a12a480ee83cd310",
        },
    ),
    "cifar10": DataSet(
        "CIFAR-10",
        "Krizhevsky, 2009",
        "LeNet-5",
        (32, 32, 3),
        50_000,
        _cifar10,
        "https://www.cs.toronto.edu/~kriz/",
        {"cifar-10-binary.tar.gz": "md5:c32a1d4ab5d03f1284b67883e8d87530"},
    ),
}


def _checked(x: Array, y: Array, shape: tuple[int, int, int]) -> tuple[Array, Array]:
    if x.dtype != np.uint8 or x.shape[1:] not in (shape, shape[:2] if shape[2] == 1 else shape):
        raise InputError(f"the images must be uint8 of shape (count, {str(shape)[1:]}, not {x.dtype} of {x.shape}")
    if y.shape not in ((len(x),), (len(x), 1)) or y.dtype.kind not in "iu" or np.any((y < 0) | (y >= _CLASSES)):
        raise InputError(f"each of the {len(x)} images needs one whole number from 0 to 9 as its label")
    return np.ascontiguousarray(x).reshape(-1, *shape), y.ravel().astype(np.int64)


def read_images(name: str, path: Path) -> Images:
    source = DATA_SETS[name]
    with naming(path):
        if not path.exists():
            raise InputError("no such file or folder")
        try:
            x, y, x_test, y_test = (_npz if path.suffix == ".npz" else source.read)(path)
        except InputError:
            raise
        except (
            OSError,
            ValueError,
            EOFError,
            OverflowError,
            MemoryError,
            zlib.error,
            zipfile.BadZipFile,
            tarfile.TarError,
        ) as error:
            reason = "it is not a whole tar archive" if isinstance(error, tarfile.TarError) else error
            raise InputError(f"cannot be read as {source.title}: {reason}") from None
        images = Images(*_checked(x, y, source.shape), *_checked(x_test, y_test, source.shape))
        if len(x) < 2:
            raise InputError("it needs at least 2 training images")
        return images


def fetch(name: str) -> Path:
    """Downloads the standard files into the cache, once. The path is one for `read_images`."""
    import pooch

    source = DATA_SETS[name]
    store = pooch.create(cache_folder() / "data" / name, source.url, registry=source.files)
    try:
        paths = [Path(store.fetch(file)) for file in source.files]
    except (OSError, ValueError) as error:
        raise InputError(
            f"cannot fetch {source.title} from {source.url}; pass its files with --data. {error}"
        ) from None
    return paths[0]
