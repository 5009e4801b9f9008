"""JSON text, parsed within limits, that can say where each of its values stands."""

from __future__ import annotations

import json
import re
import unicodedata
from collections import Counter
from collections.abc import Collection
from typing import Any

from sdfg_backend.ir.errors import Location, LoweringError
from sdfg_backend.ir.program import suggestion

MAX_BYTES = 16 << 20
MAX_NESTING = 200
MAX_CONTAINERS = 500_000

# Possessive, and content with an open string, so that any text is scanned in linear time.
_STRING = r'"(?:[^"\\]++|\\.)*+"?'
_NEXT_BRACKET = re.compile(rf'(?:[^"\[\]{{}}]++|{_STRING})*+(.?)', re.DOTALL)
_TOKEN = re.compile(rf"{_STRING}|\S", re.DOTALL)
_SURROGATE = re.compile("[\ud800-\udfff]")
_KINDS = {dict: "an object", list: "an array", str: "a string", int: "a whole number"}


def quoted(value: object) -> str:
    """A value from the file, short and on one line."""
    if isinstance(value, list | dict):
        return _KINDS[type(value)]
    text = repr(value) if isinstance(value, str) else json.dumps(value)
    return text if len(text) <= 60 else text[:57] + "..."


def unknown(what: str, name: str, known: Collection[str]) -> str:
    composed = unicodedata.normalize("NFC", name)
    for twin in (other for other in known if unicodedata.normalize("NFC", other) == composed):
        return f"unknown {what} {name[:40]!a}; it looks like {twin[:40]!a} but is spelt otherwise"
    return f"unknown {what} {quoted(name)}{suggestion(name[:100], known)}"


class _RepeatedKeys(list[str]):
    """Stands for an object that has these keys twice, until its place is known."""


def _object(pairs: list[tuple[str, Any]]) -> Any:
    if len(made := dict(pairs)) == len(pairs):
        return made
    return _RepeatedKeys(key for key, n in Counter(key for key, _ in pairs).items() if n > 1)


class Document:
    """A value is addressed by the array or object that holds it, and its index or key there."""

    def __init__(self, text: str | bytes, file: str) -> None:
        self.file = file
        self.text = self._decoded(text)
        starts = self._starts()
        try:
            self.root = json.loads(self.text, object_pairs_hook=_object)
        except json.JSONDecodeError as error:
            cause = error.msg.removesuffix(" at").removesuffix(" starting")
            raise self._error_at(error.pos, f"not valid JSON: {cause}") from None
        except ValueError:
            digits = re.search(r"\d{100}", self.text)
            offset = digits.start() if digits else 0
            raise self._error_at(offset, "a number has too many digits") from None
        if not isinstance(self.root, dict | _RepeatedKeys):
            raise self._error_at(0, f"a program is a JSON object, not {quoted(self.root)}")
        self._places: dict[int, tuple[int, int]] = {}
        pending: list[Any] = [self.root]
        for offset, line in starts:
            held = pending.pop()
            if isinstance(held, _RepeatedKeys):
                raise self._error_at(offset, f"this object has the key {quoted(held[0])} twice")
            self._places[id(held)] = offset, line
            values = held.values() if isinstance(held, dict) else held
            pending += [value for value in reversed(values) if isinstance(value, list | dict)]

    def _decoded(self, text: str | bytes) -> str:
        data = text.encode(errors="surrogatepass") if isinstance(text, str) else text
        if len(data) > MAX_BYTES:
            message = f"the file is larger than the limit of {MAX_BYTES >> 20} MiB"
            raise LoweringError(message, Location(self.file, 1))
        try:
            return data.decode(json.detect_encoding(data))
        except UnicodeDecodeError as error:
            line = error.object.count(b"\n", 0, error.start) + 1
            message = "this is not UTF-8 text; save the file as UTF-8"
            raise LoweringError(message, Location(self.file, line)) from None

    def _starts(self) -> list[tuple[int, int]]:
        """The offset and line of each array and object. The parser recurses, so this is first."""
        starts = []
        depth, line, previous = 0, 1, 0
        for match in _NEXT_BRACKET.finditer(self.text):
            if match[1] not in ("[", "{"):
                if (depth := depth - 1) <= 0:
                    break
                continue
            offset = match.start(1)
            line += self.text.count("\n", previous, offset)
            starts.append((previous := offset, line))
            if (depth := depth + 1) > MAX_NESTING:
                message = f'nested more than {MAX_NESTING} deep; move something into "parts"'
                raise self._error_at(offset, message)
            if len(starts) > MAX_CONTAINERS:
                message = f"more than the limit of {MAX_CONTAINERS:,} arrays and objects"
                raise self._error_at(offset, message)
        return starts

    def _error_at(self, offset: int, message: str) -> LoweringError:
        line = self.text.count("\n", 0, offset) + 1
        column = offset - self.text.rfind("\n", 0, offset)
        return LoweringError(f"column {column}: {message}", Location(self.file, line))

    def location(self, container: Any) -> Location:
        return Location(self.file, self._places[id(container)][1])

    def error(self, holder: Any, key: int | str | None, message: str) -> LoweringError:
        """An error at `holder[key]`, or at the holder itself if the key is None."""
        offset = self._places[id(holder)][0]
        if key is not None:
            ahead = list(holder).index(key) if isinstance(holder, dict) else int(key)
            depth = 0
            for token in _TOKEN.finditer(self.text, offset + 1):
                if not ahead:
                    return self._error_at(token.start(), message)
                depth += (token[0] in "[{") - (token[0] in "]}")
                ahead -= token[0] == "," and not depth
        return self._error_at(offset, message)

    def expected(self, holder: Any, key: Any, what: str) -> LoweringError:
        return self.error(holder, key, f"expected {what}, not {quoted(holder[key])}")

    def get(self, holder: Any, key: Any, kind: type, optional: bool = False) -> Any:
        """A value of one JSON type. An optional one that is absent is empty."""
        if optional and key not in holder:
            return kind()
        if type(holder[key]) is not kind:
            raise self.expected(holder, key, _KINDS[kind])
        return holder[key]

    def record(self, value: dict[str, Any], required: str, optional: str = "") -> dict[str, Any]:
        """Check an object's keys, which are given as words."""
        allowed = f"{required} {optional}".split()
        for key in value:
            if key not in allowed:
                raise self.error(value, key, unknown("key", key, allowed))
        for key in required.split():
            if key not in value:
                raise self.error(value, None, f"this object lacks the key '{key}'")
        return value

    def row(self, holder: Any, key: Any, length: int, shape: str) -> list[Any]:
        """An array of a fixed length."""
        if not isinstance(value := holder[key], list) or len(value) != length:
            raise self.error(holder, key, f"expected {shape}")
        return value

    def name(self, holder: Any, key: Any) -> str:
        return self._named(holder, key, holder[key])

    def section(self, key: str) -> dict[str, Any]:
        """An optional object at the top, whose keys are names."""
        section: dict[str, Any] = self.get(self.root, key, dict, optional=True)
        for name in section:
            self._named(section, name, name)
        return section

    def _named(self, holder: Any, key: Any, name: object) -> str:
        if not isinstance(name, str) or not name or _SURROGATE.search(name):
            raise self.error(holder, key, f"expected a name, not {quoted(name)}")
        return name

    def lookup(self, holder: Any, key: Any, what: str, known: dict[str, Any]) -> Any:
        """What a name stands for."""
        if not isinstance(name := holder[key], str):
            raise self.expected(holder, key, f"a {what}")
        if name not in known:
            raise self.error(holder, key, unknown(what, name, known))
        return known[name]
