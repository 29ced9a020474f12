"""Files as people save them give the same problem; damaged ones give the cause."""

import bz2
import gzip
import lzma

import numpy as np
import pytest

from shufflecheck import InputError, Method, certify, check, load_problem, run
from shufflecheck.problems import LeastSquares, Logistic

CLEAN = "+1 1:0.5 3:-2\n-1\n-1 2:1e-1\n"
X = [[0.5, 0, -2], [0, 0, 0], [0, 0.1, 0]]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("clean", CLEAN.encode()),
        ("crlf", CLEAN.replace("\n", "\r\n").encode()),
        ("cr", CLEAN.replace("\n", "\r").encode()),
        ("bom", CLEAN.encode("utf-8-sig")),
        ("comments", ("# données\n\n" + CLEAN.replace("\n", " # row\n\n")).encode()),
        ("tabs", CLEAN.replace(" ", "\t").strip().encode()),
        ("zero-based", b"1 0:0.5 2:-2\n-1\n-1 1:0.1\n"),
        ("other-labels", b"2 1:0.5 3:-2\n1\n1 2:0.1\n"),
        ("packed.gz", gzip.compress(CLEAN.encode("utf-8-sig"))),
        ("packed.bz2", bz2.compress(CLEAN.encode())),
        ("packed.xz", lzma.compress(CLEAN.encode())),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_libsvm_variants(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    problem = load_problem(tmp_path / name)
    assert problem.X.toarray().tolist() == X and problem.y.tolist() == [1, -1, -1]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("nan", b"1 1:1\n-1 1:nan\n", "row 2 holds NaN"),
        ("three", b"1 1:1\n2 1:1\n3 1:1\n", "--loss squared"),
        ("csv", b"1 1:1\n1,0.5,0.2\n", "line 2"),
        ("unsorted", b"1 2:1 1:1\n", "sorted"),
        ("empty", b"# nothing\n", "no rows"),
        ("wide", b"1 2000000000:1\n-1 1:1\n", "limit"),
        ("utf16", CLEAN.encode("utf-16"), "UTF-8"),
        ("cut.bz2", bz2.compress(CLEAN.encode())[:-8], "damaged"),
        ("cut.xz", lzma.compress(CLEAN.encode())[:-8], "damaged"),
        ("plain.xz", CLEAN.encode(), "damaged"),
        ("labels", b"1\n-1\n1\n", "labels but no features"),
        ("header.csv", b"label,a,b\n1,0.5,2\n", "line 1.*LIBSVM text.*numpy.savez"),
        ("book.xlsx", b"PK\x03\x04\x14\x00\xff\xfe", "LIBSVM text.*numpy.savez"),
        ("cut.npz", b"PK\x03\x04", "damaged"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_files(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=message):
        load_problem(tmp_path / name)


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"A": np.ones((2, 3, 3)), "b": np.ones((2, 2)), "w0": np.ones(2)}, "A has shape"),
        ({"A": np.ones((1, 1, 1)), "b": [[np.inf]], "w0": [1]}, r"b\[0, 0\] is inf"),
        ({"A": np.ones((1, 1, 1)), "b": [[1]], "w_0": [1]}, "no w0"),
        ({"X": np.array([{}], dtype=object), "y": [1]}, "plain numbers"),
        ({"X": [[1j]], "y": [1]}, "real numbers"),
    ],
)
def test_bad_arrays(tmp_path, arrays, message):
    np.savez(tmp_path / "bad.npz", **arrays)
    with pytest.raises(InputError, match=message):
        load_problem(tmp_path / "bad.npz")


def test_a_game_file_has_the_constants_that_its_formulas_give(tmp_path):
    one = np.ones((2, 1, 1))
    np.savez(tmp_path / "g.npz", A=-one, B=one, C=one / 2, u=[[1], [-1]], v=[[2], [-2]], x0=[1], y0=[0])
    constants = certify(tmp_path / "g.npz").as_json()["constants"]
    # Φ = x²/2 and Φ − f = (y − 2x)²/4.
    L = (3 + 17**0.5) / 4
    expected = {"L": L, "L_F": L, "V0": 3, "Theta": 0, "tau": 2, "mu2": 0.5, "mu1": 1}
    assert {name: value for name, value in constants.items() if value is not None} == pytest.approx(expected, rel=1e-6)


def test_least_squares_matches_numpy(tmp_path):
    random = np.random.default_rng(0)
    rows, y = random.normal(size=(20, 3)), random.normal(size=20)
    np.savez(tmp_path / "d.npz", X=rows, y=y)
    constants = certify(load_problem(tmp_path / "d.npz", loss="squared")).constants
    solution, (residual,), *_ = np.linalg.lstsq(rows, y)
    assert float(constants["Delta"]) == pytest.approx((y @ y - residual) / 40, rel=1e-6)
    assert float(constants["R"]) == pytest.approx(np.linalg.norm(solution), rel=1e-6)


@pytest.mark.parametrize(("X", "y"), [([[1e100], [1]], [1, -1]), ([[1], [1]], [1e100, 1]), ([[1e-170], [0]], [1, 1])])
def test_least_squares_refuses_data_whose_fourth_powers_leave_float64(X, y):
    with pytest.raises(InputError, match="rescale"):
        LeastSquares(X, y)


@pytest.mark.parametrize("scale", [1e70, 1e-69])
def test_least_squares_is_certified_up_to_its_limits(scale):
    constants = certify(LeastSquares([[scale, 0], [scale, scale]], [scale, -scale])).constants
    assert float(constants["L"]) == pytest.approx(2 * scale**2, rel=1e-5)


class Normalised(Method):
    name = "normalised"

    def step(self, s, grad, p):
        return s.replace(w=s.w - p.lr * grad(s.w) / np.linalg.norm(s.w))


@pytest.mark.parametrize("method", ["smg", Normalised()], ids=["coordinatewise", "with a norm"])
@pytest.mark.parametrize("family", [Logistic, LeastSquares])
@pytest.mark.parametrize("start", [np.full(3000, 0.5), np.arange(3000) % 3], ids=["uniform", "varied"])
def test_merging_unused_features_changes_no_result(monkeypatch, method, family, start):
    rows = np.zeros((3, 3000))
    rows[:, [0, 7, 2999]] = [[1, 2, 0], [0, -1, 1], [3, 0, 1]]
    problem = family(rows, [1, -1, 1], start)
    assert problem.condensed.d <= 6
    merged = run(problem, method=method, eta=0.1, epochs=4, seeds=2, engine="reference")
    monkeypatch.setattr(problem, "condensed", problem)
    whole = run(problem, method=method, eta=0.1, epochs=4, seeds=2, engine="reference")
    assert merged.means.keys() == whole.means.keys()
    for name, curve in whole.means.items():
        assert merged.means[name] == pytest.approx(curve, rel=1e-12)


def test_no_epoch_visits_features_that_never_occur(tmp_path, monkeypatch):
    (tmp_path / "wide").write_text("1 1:1\n-1 100000:1\n")
    widths, gradient = [], Logistic._common_gradient
    monkeypatch.setattr(Logistic, "_common_gradient", lambda self, z: widths.append(self.d) or gradient(self, z))
    problem = load_problem(tmp_path / "wide")
    run(problem, method="smg", eta=0.1, epochs=20)
    check("smg-1", problem, epochs=20)
    assert problem.d == 10**5 and widths.count(10**5) <= 2 < widths.count(3)


def test_the_breast_cancer_data_is_scikit_learns():
    from sklearn.datasets import load_breast_cancer

    rows, labels = load_breast_cancer(return_X_y=True)
    problem = load_problem("breast-cancer")
    assert np.array_equal(problem.y, 2 * labels - 1)
    assert np.allclose(problem.X.toarray(), 2 * (rows - rows.min(axis=0)) / np.ptp(rows, axis=0) - 1)


def test_only_equal_neighbours_are_of_one_kind():
    rows = [[1, 0], [1, 0], [1, 1e-30], [1, 1e-30], [1, 1e-30], [0, 2]]
    assert Logistic(rows, [1, 1, 1, 1, -1, -1]).counts == [2, 2, 1, 1]
    assert Logistic(rows[4:], [1, -1]).counts == [1, 1]
    assert Logistic(rows[:1], [1]).counts == [1]
