"""The one way in which both visitors hand an expression to its translator."""

from __future__ import annotations

from typing import Any, Protocol

from sdfg_backend.ir.errors import LoweringError
from sdfg_backend.ir.printer import format_expr


class Translator(Protocol):
    def matches(self, call: Any) -> bool: ...

    def translate(self, call: Any, ctx: Any, builder: Any) -> Any: ...


class Registry:
    """The first translator that matches an expression gets it."""

    def __init__(self, *translators: Translator) -> None:
        self.translators = translators

    def translate(self, call: Any, ctx: Any, builder: Any) -> Any:
        try:
            for translator in self.translators:
                if translator.matches(call):
                    return translator.translate(call, ctx, builder)
            raise LoweringError(f"cannot lower {format_expr(call).splitlines()[-1]}")
        except LoweringError as error:
            raise error.at(getattr(call, "location", None), call) from None
