import gzip
import hashlib
import io
import pickle
import struct
import tarfile
import threading
from dataclasses import replace
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from pathlib import Path

import numpy as np
import pytest

from shufflecheck.experiments import images
from shufflecheck.experiments.images import DATA_SETS, fetch, read_images
from shufflecheck_problems.errors import InputError

RNG = np.random.default_rng(0)
GREY, COLOUR = (RNG.integers(256, size=(12, 28, 28), dtype="u1"), RNG.integers(256, size=(12, 32, 32, 3), dtype="u1"))
LABELS = RNG.integers(10, size=12, dtype="u1")
BATCHES = [*(f"data_batch_{number}" for number in range(1, 6)), "test_batch"]


def write_idx(folder, suffix=".gz"):
    folder.mkdir(exist_ok=True)
    for part, rows in (("train", slice(0, 10)), ("t10k", slice(10, 12))):
        for kind, array in (("images-idx3", GREY[rows]), ("labels-idx1", LABELS[rows])):
            content = bytes([0, 0, 8, array.ndim]) + np.array(array.shape, ">u4").tobytes() + array.tobytes()
            (folder / f"{part}-{kind}-ubyte{suffix}").write_bytes(gzip.compress(content) if suffix else content)
    return folder


def python2_pickle(planes, labels):
    """Protocol 2 as Python 2 wrote it, where bytes are strings."""
    data = b"U\x04dataq\x02cnumpy.core.multiarray\n_reconstruct\nq\x03K\x00\x85T" + struct.pack("<i", planes.size)
    listed = b"".join(b"K" + bytes([label]) for label in labels)
    return b"\x80\x02}q\x01(" + data + planes.tobytes() + b"U\x06labelsq\x05]q\x06(" + listed + b"eU\x01xU\x01yu."


ENCODINGS = {
    "binary": lambda planes, labels: np.column_stack([labels, planes]).tobytes(),
    "python 2": python2_pickle,
    "python 3": lambda planes, labels: pickle.dumps({b"labels": labels.tolist(), b"data": planes}),
}


def cifar_files(encoding):
    planes = COLOUR.transpose(0, 3, 1, 2).reshape(12, -1)
    folder, suffix = ("cifar-10-batches-bin", ".bin") if encoding == "binary" else ("cifar-10-batches-py", "")
    return {
        f"{folder}/{name}{suffix}": ENCODINGS[encoding](planes[2 * i : 2 * i + 2], LABELS[2 * i : 2 * i + 2])
        for i, name in enumerate(BATCHES)
    }


def write_archive(path, files):
    with tarfile.open(path, "w:gz") as archive:
        for name, content in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
    return path


def assert_same(found, pixels):
    assert np.array_equal(np.concatenate([found.x_train, found.x_test]).squeeze(), pixels)
    assert np.array_equal(np.concatenate([found.y_train, found.y_test]), LABELS)
    assert len(found.x_test) == 2


@pytest.mark.parametrize("suffix", [".gz", ""])
def test_idx_files_by_their_folder_or_by_one_of_them(tmp_path, suffix):
    write_idx(tmp_path, suffix)
    for path in (tmp_path, tmp_path / f"train-images-idx3-ubyte{suffix}"):
        assert_same(read_images("fashion-mnist", path), GREY)


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_cifar_as_an_archive_or_unpacked(tmp_path, encoding):
    files = cifar_files(encoding)
    assert_same(read_images("cifar10", write_archive(tmp_path / "cifar.tar.gz", files)), COLOUR)
    for name, content in files.items():
        (file := tmp_path / name).parent.mkdir(exist_ok=True)
        file.write_bytes(content)
    for path in (tmp_path, file.parent, file):
        assert_same(read_images("cifar10", path), COLOUR)


def test_a_pickle_is_never_run(tmp_path):
    class Touch:
        def __reduce__(self):
            return Path.touch, (tmp_path / "ran",)

    archive = write_archive(tmp_path / "cifar.tar.gz", dict.fromkeys(BATCHES, pickle.dumps(Touch())))
    np.savez(tmp_path / "objects.npz", x_train=np.array([Touch()]), y_train=LABELS)
    for path in (archive, tmp_path / "objects.npz"):
        with pytest.raises(InputError, match="cannot be read as CIFAR-10"):
            read_images("cifar10", path)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"x_train": COLOUR}, "needs the arrays"),
        ({"x_train": GREY, "y_train": LABELS}, r"shape \(count, 32, 32, 3\)"),
        ({"x_train": COLOUR / 255, "y_train": LABELS}, "uint8"),
        ({"x_train": COLOUR, "y_train": LABELS + 10}, "from 0 to 9"),
        ({"x_train": COLOUR, "y_train": LABELS[1:]}, "each of the 12 images"),
        ({"x_train": COLOUR[:0], "y_train": LABELS[:0]}, "at least 2"),
    ],
)
def test_bad_arrays(tmp_path, arrays, message):
    np.savez(tmp_path / "images.npz", **arrays)
    with pytest.raises(InputError, match=message):
        read_images("cifar10", tmp_path / "images.npz")


def test_missing_damaged_and_oversized_files(tmp_path, monkeypatch):
    for name, path, message in [
        ("fashion-mnist", tmp_path, "train-images-idx3-ubyte.gz is missing"),
        ("cifar10", tmp_path, "data_batch_1 is missing"),
        ("cifar10", tmp_path / "nothing", "no such file"),
    ]:
        with pytest.raises(InputError, match=message):
            read_images(name, path)
    labels = write_idx(tmp_path) / "t10k-labels-idx1-ubyte.gz"
    labels.write_bytes(labels.read_bytes()[:-9])
    for name in DATA_SETS:
        with pytest.raises(InputError, match="cannot be read as"):
            read_images(name, labels)
    monkeypatch.setattr(images, "MAX_BYTES", 1000)
    with pytest.raises(InputError, match="limit"):
        read_images("fashion-mnist", tmp_path)


@pytest.fixture
def served(tmp_path, monkeypatch):
    """Both data sets, from a server on this machine."""
    pytest.importorskip("pooch")
    site = write_idx(tmp_path / "site")
    write_archive(site / "cifar-10-binary.tar.gz", cifar_files("binary"))
    server = HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=site))
    threading.Thread(target=server.serve_forever, args=(0.01,)).start()
    monkeypatch.setenv("SHUFFLECHECK_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    for name, source in DATA_SETS.items():
        files = {file: "md5:" + hashlib.md5((site / file).read_bytes()).hexdigest() for file in source.files}
        monkeypatch.setitem(
            DATA_SETS, name, replace(source, url=f"http://127.0.0.1:{server.server_port}/", files=files)
        )
    yield site
    server.shutdown()
    server.server_close()


@pytest.mark.parametrize(("name", "pixels"), [("fashion-mnist", GREY), ("cifar10", COLOUR)])
def test_a_data_set_is_fetched_once(served, name, pixels):
    assert_same(read_images(name, fetch(name)), pixels)
    for file in served.iterdir():
        file.unlink()
    assert_same(read_images(name, fetch(name)), pixels)


def test_a_wrong_or_missing_download_is_refused(served):
    (served / "cifar-10-binary.tar.gz").write_bytes(b"something else")
    with pytest.raises(InputError, match="does not match"):
        fetch("cifar10")
    (served / "cifar-10-binary.tar.gz").unlink()
    with pytest.raises(InputError, match=r"--data.*404"):
        fetch("cifar10")
