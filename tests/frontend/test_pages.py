"""The examples of the pages that use GT4Py."""

import inspect
import runpy

import pytest

import sdfg_backend
from tests.support import manual
from tests.support.frontend import PROJECT


@pytest.fixture
def run_page(tmp_path, monkeypatch):
    def run(name):
        # GT4Py reads a program's source from its file.
        script = tmp_path / "page.py"
        script.write_text("\n\n".join(code for _, code in manual.blocks(name, "python")))
        return runpy.run_path(str(script))

    monkeypatch.chdir(tmp_path)
    return run


@pytest.mark.parametrize("name", ["gt4py.md", "meaning.md"])
def test_the_examples_give_what_the_page_says(run_page, name):
    assert "run_cpu" in run_page(name)


def test_icon4py_takes_the_backend_by_name_and_from_the_factory(run_page, tmp_path, monkeypatch):
    model_backends = pytest.importorskip("icon4py.model.common.model_backends")
    monkeypatch.setattr(model_backends, "BACKENDS", dict(model_backends.BACKENDS))
    # The metadata that installing the package leaves, for checkouts that are only on the path.
    ((group, entries),) = PROJECT["entry-points"].items()
    (metadata := tmp_path / "sdfg_backend-0.dist-info").mkdir()
    lines = [f"[{group}]", *(f"{name} = {value}" for name, value in entries.items())]
    (metadata / "entry_points.txt").write_text("\n".join(lines))
    monkeypatch.syspath_prepend(tmp_path)
    run_page("models.md")
    assert model_backends.BACKENDS["sdfg_cpu"] is sdfg_backend.run_cpu


def test_the_page_names_every_option():
    *options, _ = inspect.signature(sdfg_backend.make_backend).parameters
    assert all(f"| `{name}` |" in manual.page("gt4py.md") for name in options)
