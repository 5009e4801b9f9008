"""The bodies of tasklets as terms: their tokens, with locals numbered and other names resolved."""

import ast
import re

from sdfg_backend.cli.structure.expressions import Scope
from sdfg_backend.cli.structure.model import Element, Term

_STRING = r""" "(?:\\.|[^"\\])*" | '(?:\\.|[^'\\])*' """
_CPP_COMMENT = re.compile(rf"({_STRING}) | //[^\n]* | /\*.*?\*/", re.VERBOSE | re.DOTALL)
_TOKEN = re.compile(
    rf"""{_STRING} | \.?\d(?:[eEpP][+-]|[\w.])* | \w+
    | :: | -> | \+\+ | -- | && | \|\| | (?:<<|>>|[-+*/%&|^<>=!])=? | \S""",
    re.VERBOSE,
)
_CPP_DECLARATION = re.compile(
    r"""(?:^|[;{}]|\bfor\s*\() \s* (?!(?:else|return|do)\b)
    (?:[\w:]+ (?:<[^;=]*>)? [\s*&]+)+ ([A-Za-z_]\w*) \s* (?==[^=]|[;{\[])""",
    re.VERBOSE,
)


def cpp_term(text: str, scope: Scope) -> Term:
    text = _CPP_COMMENT.sub(lambda match: match[1] or " ", text)
    return _term(_TOKEN.findall(text), set(_CPP_DECLARATION.findall(text)), scope)


def python_term(text: str, scope: Scope) -> Term:
    tree = ast.parse(text)
    local_names = {node.arg for node in ast.walk(tree) if isinstance(node, ast.arg)}
    local_names |= {
        node.id
        for node in ast.walk(tree)
        if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store) and node.id not in scope
    }
    tokens = []
    for line in ast.unparse(tree).splitlines():
        tokens += ["\n" + line.removesuffix(line.lstrip()), *_TOKEN.findall(line)]
    return _term(tokens, local_names, scope)


def _term(tokens: list[str], local_names: set[str], scope: Scope) -> Term:
    numbers: dict[str, int] = {}
    used: list[Element] = []
    words = []
    for before, token, after in zip(["", *tokens], tokens, [*tokens[1:], ""], strict=False):
        if before in ("::", ".", "->") or after == "::":
            words.append(token)
        elif token in local_names:
            words.append(f"@{numbers.setdefault(token, len(numbers))}")
        elif token in scope:
            used.append(scope[token])
            words.append("@_")
        else:
            words.append(token)
    return Term(" ".join(words), tuple(used))
