"""`show` defines every symbol, and its LaTeX compiles."""

import re
import shutil
import subprocess

import pytest
from latex2mathml.converter import convert

from shufflecheck import load_claim, make_claim, show
from shufflecheck.library.claims import library_files
from shufflecheck.typesetting import statement, terms_latex, text_latex
from shufflecheck.typesetting.theorem import PREAMBLE
from shufflecheck_reports.schema import Math

KEYS = {"method": "sgd", "order": "rr", "assume": "smooth", "quantity": "last-grad-sq", "bound": "L"}


def test_every_claim_of_the_library_is_shown_with_all_its_symbols():
    for name in library_files():
        claim = load_claim(name)
        symbols = {symbol.partition("(")[0] for symbol in show(claim).as_json()["symbols"]}
        assert set(claim.parameters) <= symbols, name
        assert all(convert(block.latex) for block in statement(claim) if isinstance(block, Math))


@pytest.mark.parametrize("name", ["smg-1-constant", "smg-2-diminishing", "smg-3-exponential", "sgda-2", "prox-saga"])
def test_every_name_in_a_statement_is_defined(name):
    shown = show(name).as_json()
    defining = [*shown["symbols"], *(line.partition(" = ")[0] for line in shown["definitions"] + shown["method"])]
    using = [shown["statement"], *shown["requirements"], *shown["definitions"], *shown["assumptions"], *shown["method"]]
    functions = {"Sum", "Mean", "Max", "norm", "dot", "sqrt", "log", "exp"}
    used = set(re.findall(r"[A-Za-z]\w*", " ".join(line for line in using if " is " not in line)))
    unknown = used - set(re.findall(r"\w+", " ".join(defining))) - functions - {"u", "v"}
    assert {word for word in unknown if not word.startswith("grad_")} == set()


def test_a_let_is_typeset_as_itself_and_brackets_stretch():
    claim = make_claim(KEYS | {"bound": "(1 - lr/2)**T*S1", "let": {"lr": "eta/(2*n)", "S1": "L"}})
    assert text_latex(claim.text.bound, claim) == r"\left( 1 - \frac{\mathrm{lr}}{2} \right)^{T} \, S_{1}"
    assert "lr = eta/(2*n)" in str(show(claim))


def test_a_product_of_fractions_is_not_nested():
    claim = make_claim(KEYS | {"bound": "L/n*eta/T"})
    assert text_latex(claim.text.bound, claim) == r"\frac{L}{n} \, \frac{\eta}{T}"
    assert text_latex("T**(-1/3)") == "T^{-1/3}"
    assert text_latex("(L/n)/100") == r"\frac{1}{100} \cdot \frac{L}{n}"


def test_the_terms_of_a_bound_keep_their_lets_unless_one_hides_a_sum():
    assert terms_latex(make_claim(KEYS | {"bound": "K + 2*K - L", "let": {"K": "L/n"}})) == ["K", r"2 \, K", "-L"]
    assert terms_latex(make_claim(KEYS | {"bound": "K + T", "let": {"K": "L + n"}})) == ["L", "n", "T"]


def test_two_long_names_do_not_run_together():
    claim = make_claim(KEYS | {"bound": "lr*size*ell", "let": {"size": "L", "ell": "L"}})
    assert text_latex(claim.text.bound, claim) == r"\mathrm{lr} \cdot \mathrm{size} \, \ell"


@pytest.mark.skipif(shutil.which("pdflatex") is None, reason="needs pdflatex")
def test_the_theorems_compile_and_a_title_stays_text(tmp_path):
    hostile = make_claim(KEYS | {"title": r"50% of \input{missing} ] & $x_1$ # ‖∇F‖² 定理"})
    theorems = [show(claim).latex for claim in (hostile, "smg-3-diminishing", *library_files())]
    document = [r"\documentclass{article}", PREAMBLE, r"\begin{document}", *theorems, r"\end{document}"]
    (tmp_path / "all.tex").write_text("\n".join(document), encoding="utf-8")
    command = ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", "all.tex"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, errors="replace")
    assert done.returncode == 0, done.stdout[-1500:]
    too_wide = [float(points) for points in re.findall(r"Overfull \\hbox \(([\d.]+)pt", done.stdout)]
    assert max(too_wide, default=0) < 5
