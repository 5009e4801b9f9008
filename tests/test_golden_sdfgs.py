"""The compiler still makes the golden SDFGs. After an intended change, run `scripts/golden`."""

import gzip
import re
import shutil

import dace
import pytest

from sdfg_backend.cli.compare import differences
from sdfg_backend.lowering.fieldview import FIELD_TRANSLATORS
from sdfg_backend.lowering.iterator import STENCIL_TRANSLATORS
from tests.support import golden, golden_sdfgs
from tests.support.golden_sdfgs import STAGES, fresh, saved


def found(sdfg, kind):
    return [(node, state) for node, state in sdfg.all_nodes_recursive() if isinstance(node, kind)]


@pytest.mark.parametrize("stage", STAGES)
@pytest.mark.parametrize("name", golden.NAMES)
def test_sdfg_is_the_golden_one_and_valid_with_no_loop_in_a_tasklet(
    name, stage, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)  # DaCe leaves an invalid SDFG in the working directory
    sdfg = saved(name, stage)
    assert differences(sdfg, fresh(name, stage)) == [], "if that is intended, run scripts/golden"
    sdfg.validate()
    code = "\n".join(node.code.as_string for node, _ in found(sdfg, dace.nodes.Tasklet))
    assert code
    assert re.findall(r"\b(?:for|while|do|goto)\b", code) == []


def test_golden_programs_reach_every_translator(monkeypatch):
    unused = {*FIELD_TRANSLATORS.translators, *STENCIL_TRANSLATORS.translators}
    for translator in unused:

        def translate(*args, translator=translator):
            unused.discard(translator)
            return type(translator).translate(translator, *args)

        monkeypatch.setitem(vars(translator), "translate", translate)
    for name in golden.NAMES:
        fresh(name, "lowered")
        fresh(name, "fused")
    assert unused == set()


def stencil_of(sdfg):
    return next((n, state) for n, state in found(sdfg, dace.nodes.Tasklet) if state.in_degree(n))


def change_bound(sdfg):
    ranges = found(sdfg, dace.nodes.MapEntry)[-1][0].map.range
    first, last, step = ranges[0]
    ranges[0] = first, last + 1, step


def change_subset(sdfg):
    tasklet, state = stencil_of(sdfg)
    state.in_edges(tasklet)[0].data.subset.offset([0, 0, 1], negative=False)


def change_operator(sdfg):
    tasklet, _ = stencil_of(sdfg)
    code = tasklet.code.as_string.replace(" + ", " - ", 1)
    tasklet.code = dace.properties.CodeBlock(code, dace.Language.CPP)


def change_dtype(sdfg):
    sdfg.arrays["a1_out"].dtype = dace.float32


def change_edge(sdfg):
    """The centre of the stencil and one neighbour change places."""
    tasklet, state = stencil_of(sdfg)
    first, *_, last = sorted(state.in_edges(tasklet), key=lambda edge: edge.dst_conn)
    first.dst_conn, last.dst_conn = last.dst_conn, first.dst_conn


@pytest.mark.parametrize("stage", ["lowered", "cpu", "cuda"])
@pytest.mark.parametrize(
    ("change", "words"),
    [
        (change_bound, "range"),
        (change_subset, "subset"),
        (change_operator, " - "),
        (change_dtype, "a1_out.*dtype"),
        (change_edge, "refers to something else"),
    ],
)
def test_a_small_change_to_a_golden_sdfg_is_named(change, words, stage):
    sdfg = saved("laplacian", stage)
    change(sdfg)
    assert re.search(words, "\n".join(differences(saved("laplacian", stage), sdfg)))


def test_regeneration_rewrites_only_what_is_out_of_date(tmp_path, monkeypatch):
    shutil.copytree(golden.FOLDER / "laplacian", tmp_path / "laplacian")
    monkeypatch.setattr(golden, "FOLDER", tmp_path)
    file = golden_sdfgs.path("laplacian", "cpu")
    shutil.copy(golden_sdfgs.path("laplacian", "fused"), file)
    assert golden_sdfgs.update("laplacian", "cpu")
    written = file.stat()
    assert golden_sdfgs.update("laplacian", "cpu") == []
    assert file.stat().st_mtime_ns == written.st_mtime_ns
    assert file.read_bytes() == golden_sdfgs.compressed(fresh("laplacian", "cpu"))
    assert b".py" not in gzip.decompress(file.read_bytes())
