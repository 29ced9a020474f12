"""Text in the typed spelling as LaTeX, with its lets and brackets as the author wrote them.

Only names, numbers and signs that the grammar admits reach the result, so nobody's text can become a command."""

import ast
import re

from shufflecheck.language.claim import Claim
from shufflecheck.language.expr import Expr
from shufflecheck.language.lets import SequenceText
from shufflecheck.language.parameters import PARAMETERS
from shufflecheck.language.pasted_tokens import GREEK
from shufflecheck.language.syntax import Known, Source, parse
from shufflecheck.typesetting.spelling import spell

_RELATIONS: dict[type, str] = {ast.LtE: r"\le", ast.Lt: "<", ast.GtE: r"\ge", ast.Gt: ">", ast.Eq: "="}
_SIGNS: dict[type, str] = {ast.Add: "+", ast.Sub: "-", ast.Mult: r"\cdot", ast.Div: "/", ast.Pow: "^"}
_GREEK = {name: f"\\{name}" for name in GREEK.values() if name.islower() and name != "omicron"} | {"lam": r"\lambda"}
_GREEK |= {name: f"\\{name}" for name in ["ell", "varepsilon", "varphi", "varrho", "vartheta"]}
_GREEK |= {
    name: f"\\{name}"
    for name in ["Gamma", "Delta", "Theta", "Lambda", "Xi", "Pi", "Sigma", "Upsilon", "Phi", "Psi", "Omega"]
}
_FENCES = {
    "norm": (r"\|", r"\|"),
    "dot": (r"\langle", r"\rangle"),
    "Abs": ("|", "|"),
    "abs": ("|", "|"),
    "floor": (r"\lfloor", r"\rfloor"),
    "ceiling": (r"\lceil", r"\rceil"),
    "ceil": (r"\lceil", r"\rceil"),
}
_OPERATORS = {"log": r"\log", "ln": r"\log", "exp": r"\exp", "cos": r"\cos", "sin": r"\sin", "psi": r"\psi"}
_OPERATORS |= {"grad_F": r"\nabla F", "grad_Phi": r"\nabla \Phi", "grad": r"\nabla f_B", "Phi": r"\Phi", "F": "F"}
_SERIES = {"Sum": r"\sum", "sum": r"\sum", "Product": r"\prod", "Mean": r"\sum"}


def name_latex(name: str) -> str:
    if name in PARAMETERS:
        return PARAMETERS[name].latex
    if name in _GREEK or len(name) == 1:
        return _GREEK.get(name, name)
    parts = re.fullmatch(r"([A-Za-z]+?)(?:(\d+)|_([A-Za-z0-9]+))", name.rstrip("_"))
    if parts is None:
        escaped = name.replace("_", r"\_")
        return rf"\mathrm{{{escaped}}}"
    stem, subscript = name_latex(parts[1]), parts[2] or parts[3]
    if subscript in ("bar", "hat", "tilde"):
        return rf"\{subscript}{{{stem}}}"
    if subscript == "star":
        return rf"{stem}_\star"
    return f"{stem}_{{{subscript if subscript.isdigit() else name_latex(subscript)}}}"


def _bracketed(latex: str, left: str = "(", right: str = ")") -> str:
    tall = re.search(r"\\frac|\\sum|\\prod|\\left|\\sqrt", latex)
    return rf"\left{left} {latex} \right{right}" if tall else f"{left} {latex} {right}"


def _is_sum(node: ast.expr) -> bool:
    return isinstance(node, ast.UnaryOp) or (isinstance(node, ast.BinOp) and isinstance(node.op, ast.Add | ast.Sub))


def _is_series(node: ast.expr) -> bool:
    return isinstance(node, ast.Call) and len(node.args) == 2 and isinstance(node.args[1], ast.Tuple)


def _ends_in_series(node: ast.expr) -> bool:
    if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Mult):
        return _ends_in_series(node.right)
    return _is_series(node)


def _needs_dot(first: str, second: str) -> bool:
    """Side by side, these factors would read as one number, as a mixed fraction or as one name."""
    if first == "0" or second[0] in "0123456789.":
        return True
    if second.startswith(r"\frac"):
        return first[-1].isdigit()
    return second.startswith(r"\mathrm") and re.search(r"\\mathrm\{[^{}]*\}$", first) is not None


class _Typesetter:
    def __init__(self, source: Source, claim: Claim | None) -> None:
        self._source = source
        lets = claim.vocabulary.lets if claim else {}
        self._lets = set(lets)
        self._indexed = (
            {"eta", "lr", *(slot.name for slot in claim.vocabulary.slots)} if claim else {"eta", "lr", *"wxy"}
        )
        self._indexed = (self._indexed - self._lets) | {
            name for name, let in lets.items() if isinstance(let, SequenceText)
        }
        self._own = self._lets | set(claim.own if claim else ())

    def statement(self, node: ast.stmt) -> str:
        match node:
            case ast.Assign([target], value):
                return rf"{self(target)} \leftarrow {self(value)}"
            case ast.AugAssign(target, sign, value):
                return rf"{self(target)} \leftarrow {self(ast.BinOp(target, sign, value))}"
        assert isinstance(node, ast.Expr)
        return self(node.value)

    def __call__(self, node: ast.expr) -> str:
        match node:
            case ast.Constant():
                digits, _, exponent = self._source.piece(node).replace("_", "").lower().partition("e")
                power = f"10^{{{int(exponent)}}}" if exponent else ""
                return power if power and digits == "1" else r" \cdot ".join(filter(None, [digits, power]))
            case ast.Name(id=name):
                return "e" if name == "E" and name not in self._own else name_latex(name)
            case ast.UnaryOp(sign, operand):
                return ("-" if isinstance(sign, ast.USub) else "+") + self._term(operand)
            case ast.BinOp():
                return self._operation(node)
            case ast.Compare(first, signs, others):
                links = (f"{_RELATIONS[type(sign)]} {self(side)}" for sign, side in zip(signs, others, strict=True))
                return " ".join([self(first), *links])
            case ast.Tuple(parts):
                return _bracketed(", ".join(map(self, parts)))
            case ast.Subscript(ast.Name(id=name), index) if name in self._indexed & self._lets:
                return self._subscripted(name, self(index))
            case ast.Subscript(value, index):
                return f"{self(value)}[{self(index)}]"
        assert isinstance(node, ast.Call) and isinstance(node.func, ast.Name)
        return self._call(node.func.id, node.args)

    def _term(self, node: ast.expr) -> str:
        return _bracketed(self(node)) if _is_sum(node) else self(node)

    def _operation(self, node: ast.BinOp) -> str:
        left, right = node.left, node.right
        if isinstance(node.op, ast.Div):
            match left:
                case ast.BinOp(ast.BinOp(op=ast.Div()) as fraction, ast.Mult(), top):  # a/b*c/d is two fractions
                    return self(ast.BinOp(fraction, ast.Mult(), ast.BinOp(top, ast.Div(), right)))
                case ast.BinOp(op=ast.Div()) if isinstance(right, ast.Name | ast.Constant):  # and so is a/b/c
                    return rf"\frac{{1}}{{{self(right)}}} \cdot {self(left)}"
            return rf"\frac{{{self(left)}}}{{{self(right)}}}"
        if isinstance(node.op, ast.Pow):
            base = self(left)
            simple = (
                isinstance(left, ast.Name | ast.Call | ast.Constant) and not _is_series(left) and "^" not in base[-8:]
            )
            exponent = self(right)
            if isinstance(right, ast.BinOp) and isinstance(right.op, ast.Div):
                exponent = self._slashed(right.left, right.right)
            return f"{base if simple else _bracketed(base)}^{{{exponent}}}"
        if not isinstance(node.op, ast.Mult):
            return f"{self(left)} {_SIGNS[type(node.op)]} {self._term(right)}"
        first = (
            _bracketed(self(left))
            if _ends_in_series(left) or (_is_sum(left) and not isinstance(left, ast.UnaryOp))
            else self(left)
        )
        second = self._term(right)
        return first + (r" \cdot " if _needs_dot(first, second) else r" \, ") + second

    def _slashed(self, top: ast.expr, bottom: ast.expr) -> str:
        """A fraction on one line."""
        if isinstance(top, ast.UnaryOp) and isinstance(top.op, ast.USub):
            return "-" + self._slashed(top.operand, bottom)
        return "/".join(
            self(part) if isinstance(part, ast.Name | ast.Constant) else _bracketed(self(part))
            for part in (top, bottom)
        )

    def _subscripted(self, name: str, index: str) -> str:
        stem = name_latex(name)
        return f"{{{stem}}}_{{{index}}}" if "_" in stem else f"{stem}_{{{index}}}"

    def _call(self, name: str, nodes: list[ast.expr]) -> str:
        if name not in self._lets and len(nodes) == 2 and isinstance(nodes[1], ast.Tuple):
            return self._series(name, nodes[0], nodes[1])
        arguments = list(map(self, nodes))
        joined = ", ".join(arguments)
        if name in self._indexed:
            return self._subscripted(name, joined)
        if name in self._lets:
            return name_latex(name) + _bracketed(joined)
        if name in _FENCES:
            return _bracketed(joined, *_FENCES[name])
        match name, arguments:
            case "sqrt" | "cbrt", _:
                return rf"\sqrt{'[3]' * (name == 'cbrt')}{{{joined}}}"
            case "Rational", [top, bottom]:
                return rf"\frac{{{top}}}{{{bottom}}}"
            case "S", _:
                return self._term(nodes[0])
            case "Max" | "Min" | "max" | "min", _:
                return f"\\{name.lower()}" + _bracketed(joined, r"\{", r"\}")
            case "Expect", _:
                return r"\mathbb{E}" + _bracketed(joined, "[", "]")
            case "log" | "ln", [value, base]:
                return rf"\log_{{{base}}}{_bracketed(value)}"
            case "f" | "grad_f" | "prox", [index, *point]:
                head = {"f": "f", "grad_f": r"\nabla f", "prox": r"\operatorname{prox}"}[name]
                index = self._term(nodes[0]) + r" \psi" if name == "prox" else index
                return f"{head}_{{{index}}}{_bracketed(', '.join(point))}"
            case "grad_x" | "grad_y", [*index, x, y]:
                function = f"f_{{{index[0]}}}" if index else "F"
                return rf"\nabla_{name[-1]} {function}{_bracketed(f'{x}, {y}')}"
        return _OPERATORS.get(name, name_latex(name)) + _bracketed(joined)

    def _series(self, word: str, body: ast.expr, limits: ast.Tuple) -> str:
        index, first, last = map(self, limits.elts)
        if word not in _SERIES:
            return rf"\{word.lower()}_{{{first} \le {index} \le {last}}} {self._term(body)}"
        series = rf"{_SERIES[word]}_{{{index}={first}}}^{{{last}}} {self._term(body)}"
        return rf"\frac{{1}}{{{self._count(*limits.elts[1:])}}} {series}" if word == "Mean" else series

    def _count(self, first: ast.expr, last: ast.expr) -> str:
        match first, last:
            case ast.Constant(value=1), _:
                return self(last)
            case ast.Constant(value=0), ast.BinOp(size, ast.Sub(), ast.Constant(value=1)):
                return self(size)
            case ast.Constant(value=0), _:
                return f"{self(last)} + 1"
        return f"{self(last)} - {self._term(first)} + 1"


def source_latex(source: Source, claim: Claim | None = None) -> str:
    return _Typesetter(source, claim).statement(source.tree)


def text_latex(text: str, claim: Claim | None = None, *, assignment: bool = False) -> str:
    """An expression, a comparison or a method's line, which has no mistake. The claim tells its lets."""
    return source_latex(parse(text, claim.vocabulary.known if claim else Known(), assignment=assignment), claim)


def _summands(node: ast.expr) -> list[ast.expr]:
    match node:
        case ast.BinOp(left, ast.Add(), right):
            return [*_summands(left), *_summands(right)]
        case ast.BinOp(left, ast.Sub(), right):
            return [*_summands(left), ast.UnaryOp(ast.USub(), right)]
    return [node]


def terms_latex(claim: Claim) -> list[str]:
    """Each of `claim.terms` as the author wrote it, unless a let hides a sum of them."""
    source = parse(claim.text.bound, claim.vocabulary.known)
    assert isinstance(source.tree, ast.Expr)
    written = _summands(source.tree.value)
    if len(written) != len(claim.terms):
        return [latex_of(term.expr, claim) for term in claim.terms]
    return list(map(_Typesetter(source, claim), written))


def latex_of(expr: Expr, claim: Claim | None = None) -> str:
    return text_latex(spell(expr), claim)
