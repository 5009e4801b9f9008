"""A pytest plugin that gives GT4Py's integration tests another backend.

The suite runs each test once for each of its backends. The cases for its DaCe runner on the CPU
are kept and handed a stand-in for that runner's id, of which the suite expects no failures.
"""

import pkgutil
from typing import Any, NamedTuple

import pytest


class BackendId(NamedTuple):
    """All that the suite's fixtures ask of an id."""

    name: str

    def load(self) -> Any:
        return pkgutil.resolve_name(self.name)


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--conformance-backend", metavar="MODULE:NAME", required=True)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config: pytest.Config, items: list[pytest.Item]) -> None:
    from next_tests.definitions import OptionalProgramBackendId as Theirs

    ours = BackendId(config.option.conformance_backend)
    swaps = [
        ("exec_alloc_descriptor", Theirs.DACE_CPU, ours),
        ("program_processor", (Theirs.DACE_CPU_NO_OPT, True), (ours, True)),
    ]
    kept = {}
    for item in items:
        params = getattr(getattr(item, "callspec", None), "params", {})
        for fixture, old, new in swaps:
            if params.get(fixture) in (old, new):
                params[fixture] = new
                kept[item] = None
    config.hook.pytest_deselected(items=[item for item in items if item not in kept])
    items[:] = kept
