"""Turns every failure that a user can cause into one message and exit status 2."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import click


class Failure(click.ClickException):
    # 1 is for a difference that `diff` or `verify` found.
    exit_code = 2


def summary(error: BaseException) -> str:
    """One line about an exception from code that is not ours."""
    return f"{type(error).__name__}: {str(error).strip()}".splitlines()[0][:200].rstrip(": ")


@contextmanager
def reporting(prefix: str = "") -> Iterator[None]:
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        place = f"{error.filename}: " if error.filename else ""
        raise Failure(f"{prefix}{place}{error.strerror or error}") from None
    except MemoryError as error:
        raise Failure(f"{prefix}out of memory. {error}") from None
    except Exception as error:
        from sdfg_backend import ArgumentError, BuildError, CacheError, LoweringError

        if isinstance(error, ArgumentError | BuildError | CacheError | LoweringError):
            raise Failure(f"{prefix}{error}") from None
        raise


class ReportingGroup(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        with reporting():
            return super().invoke(ctx)
