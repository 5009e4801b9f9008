"""The adapter to GT4Py, and the only code that imports it."""

from sdfg_backend.frontend.backend import make_backend
from sdfg_backend.frontend.export import export

__all__ = ["export", "make_backend"]
