"""Where a construct came from, and the error that points there."""

from __future__ import annotations

from typing import NamedTuple


class Location(NamedTuple):
    file: str
    line: int

    def __str__(self) -> str:
        return f"{self.file}:{self.line}"


class LoweringError(Exception):
    """A program that is malformed, ill-typed or unsupported."""

    def __init__(self, message: str, location: Location | None = None, node: object = None):
        super().__init__(message)
        self.message, self.location, self.node = message, location, node

    def at(self, location: Location | None, node: object = None) -> LoweringError:
        """Name the place, unless one nearer to the cause is known."""
        self.location = self.location or location
        self.node = node if self.node is None else self.node
        return self

    def __str__(self) -> str:
        return f"{self.location}: {self.message}" if self.location else self.message

    def __reduce__(self) -> tuple[type, tuple[str, Location | None]]:
        # A node can be too deep to pickle, and compile workers send errors back by pickle.
        return type(self), (self.message, self.location)
