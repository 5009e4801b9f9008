"""Symbolic expressions, conditions and assignments as terms in a normal form."""

import ast
from collections.abc import Iterable, Mapping

import sympy

from sdfg_backend.cli.structure.model import Element, Term, Value

Scope = Mapping[str, Element]

_SPELLINGS = {"min": "Min", "max": "Max", "AND": "And", "OR": "Or", "int_floor": "FloorDiv"}


class Expressions:
    """Normalises Python text, so that expressions which are equal give equal terms.

    SymPy expands the polynomial part. Any other operation is an opaque atom to it, because its
    rules for those depend on how the symbols are spelt, and are not C's rules for integers.
    """

    def __init__(self) -> None:
        self._symbols: dict[Value, sympy.Symbol] = {}
        self._atoms: dict[sympy.Symbol, Value] = {}
        self._extrema: dict[tuple[str, sympy.Expr], list[sympy.Expr]] = {}

    def term(self, text: str, scope: Scope) -> Value:
        statements = [self._term(self._convert(node, scope)) for node in ast.parse(text).body]
        return statements[0] if len(statements) == 1 else Term(";", tuple(statements))

    def _convert(self, node: ast.AST, scope: Scope) -> sympy.Expr:
        def convert(*children: ast.AST) -> list[sympy.Expr]:
            return [self._convert(child, scope) for child in children]

        match node:
            case ast.Expr(value) | ast.UnaryOp(ast.UAdd(), value):
                return self._convert(value, scope)
            case ast.Constant(int(number)):
                return sympy.Integer(int(number))
            case ast.Name(name):
                return self._atom(scope.get(name) or Term(name))
            case ast.Constant() | ast.Attribute():
                return self._atom(Term(ast.unparse(node)))
            case ast.UnaryOp(ast.USub(), value):
                return -self._convert(value, scope)
            case ast.BinOp(left, ast.Add(), right):
                return sympy.Add(*convert(left, right))
            case ast.BinOp(left, ast.Sub(), right):
                return self._convert(left, scope) - self._convert(right, scope)
            case ast.BinOp(left, ast.Mult(), right):
                return sympy.Mul(*convert(left, right))
            case ast.BinOp(left, ast.Pow(), ast.Constant(int(power))):
                return self._convert(left, scope) ** power
            case ast.BinOp(left, op, right):
                return self._apply(type(op).__name__, convert(left, right))
            case ast.BoolOp(connective, values):
                return self._apply(type(connective).__name__, convert(*values))
            case ast.Call(function, args, []):
                name = ast.unparse(function)
                return self._apply(_SPELLINGS.get(name, name), convert(*args))
            case ast.Compare(left, [ast.Lt() | ast.LtE() as relation], [right]):
                return self._less(convert(left)[0], convert(right)[0], isinstance(relation, ast.Lt))
            case ast.Compare(left, [ast.Gt() | ast.GtE() as relation], [right]):
                return self._less(convert(right)[0], convert(left)[0], isinstance(relation, ast.Gt))
            case ast.Compare(left, [ast.Eq() | ast.NotEq() as relation], [right]):
                gap = self._convert(left, scope) - self._convert(right, scope)
                sides = frozenset({self._term(gap), self._term(-gap)})
                return self._atom(Term(type(relation).__name__, sides))
        return self._apply(type(node).__name__, convert(*ast.iter_child_nodes(node)))

    def _less(self, low: sympy.Expr, high: sympy.Expr, strictly: bool) -> sympy.Expr:
        gap = sympy.expand(high - low)
        if not strictly and gap.is_integer:
            gap, strictly = gap + 1, True
        return self._apply("0 <" if strictly else "0 <=", [gap])

    def _apply(self, head: str, args: Iterable[sympy.Expr]) -> sympy.Expr:
        if head in ("Min", "Max"):
            return self._extremum(head, args)
        collect = frozenset if head in ("And", "Or") else tuple
        return self._atom(Term(head, collect(map(self._term, args))))

    def _extremum(self, head: str, args: Iterable[sympy.Expr]) -> sympy.Expr:
        """Flattened and with a constant taken out, as `Min(a, b + 1) - 1` is `Min(a - 1, b)`."""
        flat = []
        for arg in args:
            constant, rest = sympy.expand(arg).as_coeff_Add()
            flat += [inner + constant for inner in self._extrema.get((head, rest), [rest])]
        shift = min(arg.as_coeff_Add()[0] for arg in flat)
        flat = [arg - shift for arg in flat]
        symbol = self._atom(Term(head, frozenset(map(self._term, flat))))
        self._extrema[head, symbol] = flat
        return symbol + shift

    def _atom(self, value: Value) -> sympy.Symbol:
        if value not in self._symbols:
            symbol = sympy.Symbol(f"x{len(self._symbols)}", integer=_is_integer(value) or None)
            self._symbols[value], self._atoms[symbol] = symbol, value
        return self._symbols[value]

    def _term(self, expr: sympy.Expr) -> Value:
        if not expr.is_Atom:
            expr = sympy.expand(expr)
        if expr.is_Atom:
            return self._atoms.get(expr) or Term(str(expr))
        args = tuple(map(self._term, expr.args))
        return Term(type(expr).__name__, args if expr.is_Pow else frozenset(args))


def _is_integer(value: Value) -> bool:
    if isinstance(value, Term):
        return False
    dtype = value.properties.get("dtype")
    return "int" in dtype.text if dtype else value.kind in ("loop variable", "map parameter")
