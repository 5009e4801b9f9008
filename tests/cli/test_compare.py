import random

import dace
import pytest
from dace.properties import CodeBlock
from dace.sdfg.state import ConditionalBlock, ControlFlowRegion, LoopRegion

from sdfg_backend.cli.compare import differences

CPP = dace.Language.CPP
DEFAULTS = {
    "bound": "{lo}:Min({N}, {hi} + 1)",
    "subset": "{i} + 1, {j}",
    "product": "{in0} * {alpha}",
    "result": "std::exp({v0}) - {in1} + {ptr}[{j}]",
    "dtype": dace.float64,
    "symbol_dtype": dace.int64,
    "pointee": dace.float64,
    "schedule": dace.ScheduleType.CPU_Multicore,
    "storage": dace.StorageType.Register,
    "stride": "{S}",
    "offset": -1,
    "mapping": "Max({M}, {k} + 1)",
    "condition": "{k} < {M}",
    "update": "{k} = {k} + 1",
    "branch": "{alpha} > 0.5 and {hi} != {lo}",
    "assignment": "({N} - 1) * 2",
    "source": "{A}",
    "wcr": None,
    "extra_edge": False,
    "extra_state": False,
    "swap_states": False,
}


class Names(dict):
    """Spells each name as given, or with a seed so that even the alphabetical order changes."""

    def __init__(self, seed):
        self.random = None if seed is None else random.Random(seed)

    def __missing__(self, name):
        self[name] = f"n{self.random.randrange(10**9)}" if self.random else name
        return self[name]

    def __call__(self, text):
        return text.format_map(self)

    def shuffled(self, *items):
        return self.random.sample(items, len(items)) if self.random else items


def column(n, o):
    """A nested SDFG that fills one row."""
    sdfg = dace.SDFG(n["column"])
    for name in n.shuffled("rows", "width"):
        sdfg.add_symbol(n[name], dace.int64)
    sdfg.add_array(n["row"], [dace.symbol(n["width"], dace.int64)], dace.float64)
    sdfg.add_state(n["fill"]).add_mapped_tasklet(
        n["zero"],
        {n["r"]: n("0:{rows}")},
        {},
        n("{half} = {r} // 2\n{value} = {half}"),
        {n["value"]: dace.Memlet(n("{row}[{r}]"), wcr=o["wcr"])},
        external_edges=True,
    )
    return sdfg


def stencil(state, n, o):
    outer = dace.nodes.Map(n["outer"], [n["i"]], dace.subsets.Range.from_string(n(o["bound"])))
    outer.schedule = o["schedule"]
    outer.gpu_block_size = [32, 4, 1]
    inner = dace.nodes.Map(n["inner"], [n["j"]], dace.subsets.Range.from_string(n("0:{M}")))
    enter = [dace.nodes.MapEntry(outer), dace.nodes.MapEntry(inner)]
    leave = [dace.nodes.MapExit(inner), dace.nodes.MapExit(outer)]
    a, b, c, t = (dace.nodes.AccessNode(n[name]) for name in ("A", "B", "C", "t"))
    inputs = {n["in0"]: None, n["in1"]: None, n["ptr"]: dace.pointer(o["pointee"])}
    body = f"const double {{v0}} = {o['product']}; // {{note}}\n{{out}} = {o['result']};"
    work = dace.nodes.Tasklet(
        n["work"], dict(n.shuffled(*inputs.items())), {n["out"]: None}, n(body), CPP
    )
    store = dace.nodes.Tasklet(n["store"], {n["x"]: None}, {n["y"]: None}, n("{y} = {x};"), CPP)
    for node in n.shuffled(*enter, *leave, a, b, c, t, work, store):
        state.add_node(node)
    source = a if o["source"] == "{A}" else b
    paths = [
        ([source, *enter, work], None, n["in0"], f"{o['source']}[{o['subset']}]"),
        ([b, *enter, work], None, n["in1"], "{B}[{i}, {j}]"),
        ([a, *enter, work], None, n["ptr"], "{A}[{i}, 0:{M}]"),
        ([work, t], n["out"], None, "{t}[0]"),
        ([t, store], None, n["x"], "{t}[0]"),
        ([store, *leave, c], n["y"], None, "{C}[{i}, {j}]"),
    ]
    for path, src, dst, memlet in n.shuffled(*paths):
        memlet = dace.Memlet(n(memlet))
        state.add_memlet_path(*path, src_conn=src, dst_conn=dst, memlet=memlet, propagate=False)
    for edge in state.edges():
        if not {edge.src, edge.dst} & {work, store}:
            edge.data = dace.Memlet(edge.data.data + n("[0:{N}, 0:{M}]"))
    if o["extra_edge"]:
        state.add_nedge(enter[1], store, dace.Memlet())


def program(seed=None, **changes):
    """An SDFG with one of everything that the lowering makes."""
    n, o = Names(seed), DEFAULTS | changes
    sdfg = dace.SDFG(n["program"])
    for name in n.shuffled("N", "M", "S", "lo"):
        sdfg.add_symbol(n[name], dace.int64)
    sdfg.add_symbol(n["hi"], o["symbol_dtype"])
    sdfg.add_symbol(n["alpha"], dace.float64)
    for name in n.shuffled("A", "B", "C"):
        mine = o if name == "C" else DEFAULTS
        stride = dace.symbol(n(mine["stride"]), dace.int64)
        layout = {
            "strides": [stride, 1],
            "offset": [mine["offset"] * dace.symbol(n["lo"], dace.int64), 0],
        }
        sdfg.add_array(n[name], [n["N"], n["M"]], mine["dtype"], **layout)
    sdfg.add_array(n["line"], [n["M"]], dace.float64)
    sdfg.add_scalar(n["t"], dace.float64, transient=True, storage=o["storage"])

    first, last = dace.SDFGState(n["first"]), dace.SDFGState(n["last"])
    loop = LoopRegion(n["loop"], n(o["condition"]), n["k"], n("{k} = {top}"), n(o["update"]))
    choice = ConditionalBlock(n["choice"])
    for block in n.shuffled(first, loop, choice, last):
        sdfg.add_node(block, is_start_block=block is first)
    order = [choice, loop] if o["swap_states"] else [loop, choice]
    assignments = dict(n.shuffled((n["top"], n(o["assignment"])), (n["other"], "3")))
    edges = (first, order[0], assignments), (*order, {}), (order[1], last, {})
    for source, target, assigned in n.shuffled(*edges):
        sdfg.add_edge(source, target, dace.InterstateEdge(assignments=assigned))
    if o["extra_state"]:
        sdfg.add_state_after(last, "afterwards")

    step = loop.add_state(n["step"], is_start_block=True)
    mapping = {n["rows"]: n(o["mapping"]), n["width"]: n["M"]}
    call = step.add_nested_sdfg(column(n, o), {}, {n["row"]: None}, mapping)
    step.add_edge(call, n["row"], step.add_write(n["line"]), None, dace.Memlet(n("{line}[0:{M}]")))
    then, otherwise = ControlFlowRegion(n["then"]), ControlFlowRegion(n["otherwise"])
    choice.add_branch(CodeBlock(n(o["branch"])), then)
    choice.add_branch(None, otherwise)
    otherwise.add_state(n["nothing"])
    stencil(then.add_state(n["compute"]), n, o)
    return sdfg


def reloaded(sdfg, tmp_path):
    sdfg.save(tmp_path / "saved.sdfg")
    return dace.SDFG.from_file(str(tmp_path / "saved.sdfg"))


@pytest.mark.parametrize("seed", range(5))
def test_renaming_and_reordering_do_not_count(seed, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)  # A failed validation writes a file.
    renamed = program(seed)
    renamed.validate()
    assert differences(program(), renamed) == []


@pytest.mark.parametrize(
    "changes",
    [
        {"schedule": dace.ScheduleType.GPU_Device},
        {"storage": dace.StorageType.Register(force=True), "wcr": "lambda a, b: a + b"},
    ],
)
def test_saving_and_loading_does_not_count(tmp_path, changes):
    assert differences(program(**changes), reloaded(program(1, **changes), tmp_path)) == []


@pytest.mark.parametrize(
    "change",
    [
        {"assignment": "{N} + {N} - 2"},
        {"assignment": "({N} + 1) * ({N} + 1) - {N} ** 2 - 3"},
        {"condition": "{M} > {k}"},
        {"condition": "{k} <= {M} - 1"},
        {"branch": "{lo} != {hi} and 0.5 < {alpha}"},
        {"mapping": "max(1 + {k}, {M})"},
        {"mapping": "Max({k}, {M} - 1) + 1"},
        {"mapping": "Max({M}, Max({k}, {M} - 1) + 1)"},
        {"product": "{in0}*/* scaled */{alpha}"},
    ],
    ids=str,
)
def test_another_spelling_does_not_count(change):
    assert differences(program(), program(2, **change)) == []


CHANGES = [
    ({"bound": "{lo}:Min({N}, {hi})"}, "MapEntry `outer`", "range[0]"),
    ({"bound": "{lo}:Max({N}, {hi} + 1)"}, "MapEntry `outer`", "Max("),
    ({"bound": "{lo}:Min({M}, {hi} + 1)"}, "MapEntry `outer`", "range[0]"),
    ({"bound": "{lo}:Min({N}, {hi} + 1):2"}, "MapEntry `outer`", "by 2"),
    ({"subset": "{i} - 1, {j}"}, "memlet", "subset[0] is i + 1 in the first, but i - 1"),
    ({"subset": "{j} + 1, {i}"}, "memlet", "subset[1] is j in the first, but i"),
    ({"product": "{in0} / {alpha}"}, "Tasklet `work`", "in0 / alpha"),
    ({"product": "{alpha} * {in0}"}, "Tasklet `work`", "alpha * in0"),
    ({"product": "{in0} * {N}"}, "Tasklet `work`", "in0 * N"),
    ({"result": "std::log({v0}) - {in1} + {ptr}[{j}]"}, "Tasklet `work`", "std::log"),
    ({"result": "std::exp({in1}) - {v0} + {ptr}[{j}]"}, "Tasklet `work`", "exp(in1)"),
    ({"result": "std::exp({v0}) - {in1} + {ptr}[{i}]"}, "Tasklet `work`", "ptr[i]"),
    ({"product": "{in1} * {alpha}", "result": "std::exp({v0}) - {in0} + {ptr}[{j}]"}, "", "in1"),
    ({"dtype": dace.float32}, "data `C`", "dtype is double in the first, but float"),
    ({"symbol_dtype": dace.int32}, "symbol `hi`", "dtype"),
    ({"pointee": dace.float32}, "input `work.ptr`", "float*"),
    ({"schedule": dace.ScheduleType.Sequential}, "MapEntry `outer`", "Sequential"),
    ({"storage": dace.StorageType.CPU_Heap}, "data `t`", "CPU_Heap"),
    ({"storage": dace.StorageType.Register(force=True)}, "data `t`", "force=True"),
    ({"stride": "{M}"}, "data `C`", "strides[0] is S in the first, but M"),
    ({"offset": 1}, "data `C`", "offset[0] is -lo in the first, but lo"),
    ({"mapping": "Min({M}, {k} + 1)"}, "symbol `rows`", "mapping"),
    ({"condition": "{k} <= {M}"}, "LoopRegion `loop`", "k <= M"),
    ({"update": "{k} = {k} - 1"}, "LoopRegion `loop`", "update_statement"),
    ({"branch": "{alpha} >= 0.5 and {hi} != {lo}"}, "branch `then`", "condition"),
    ({"branch": "{alpha} > 0.5 or {hi} != {lo}"}, "branch `then`", "condition"),
    ({"assignment": "({M} - 1) * 2"}, "transition `first -> loop`", "assignments"),
    ({"source": "{B}"}, "memlet", "source is"),
    ({"wcr": "lambda a, b: a + b"}, "memlet", "wcr is not set in the first"),
    ({"extra_edge": True}, "memlet `inner -> store`", "only in the second"),
    ({"extra_state": True}, "SDFGState `afterwards`", "only in the second"),
    ({"swap_states": True}, "transition", "in the second"),
]


@pytest.mark.parametrize(("change", "where", "what"), CHANGES, ids=[str(c[0]) for c in CHANGES])
def test_a_change_is_named_and_little_else(change, where, what):
    original = program()
    report = differences(original, program(**change))
    assert any(line.startswith(where) and what in line for line in report), report
    assert len(report) <= 6, report
    assert 0 < len(differences(original, program(3, **change))) <= 6


def test_the_report_gives_the_place_and_the_changed_line():
    changed = program(result="std::exp({v0}) + {in1} + {ptr}[{j}]")
    assert differences(program(), changed) == [
        "Tasklet `work` in program/choice/then/compute: code is "
        "`out = std::exp(v0) - in1 + ptr[j];` in the first, but "
        "`out = std::exp(v0) + in1 + ptr[j];` in the second"
    ]


def tasklet(code, language=CPP):
    sdfg = dace.SDFG("one")
    sdfg.add_state().add_tasklet("code", {}, {}, code, language)
    return sdfg


@pytest.mark.parametrize(
    ("first", "second", "same"),
    [
        ("const double* p = f(); g(p);", "const double *q = f(); g(q);", True),
        ("std::array<int, 2> a{}; a[0] = 1;", "std::array<int, 2> b{}; b[0] = 1;", True),
        ("int exp = 1; std::exp(exp);", "int e = 1; std::exp(e);", True),
        ("int a = 1; int b = 2; f(a - b);", "int a = 1; int b = 2; f(b - a);", False),
        ("float a = 1;", "double a = 1;", False),
        ("f(1.0f);", "f(1.0);", False),
        ("f(INFINITY);", "f(NAN);", False),
        ("int a = 1; f(- -a);", "int a = 1; f(--a);", False),
        ('f("//a");', 'f("//b");', False),
    ],
)
def test_only_locals_and_layout_are_free_in_a_tasklet(first, second, same):
    assert (differences(tasklet(first), tasklet(second)) == []) == same


def rings(*sizes):
    sdfg = dace.SDFG("rings")
    start = sdfg.add_state(is_start_block=True)
    for size in sizes:
        states = [sdfg.add_state() for _ in range(size)]
        for state, following in zip(states, [*states[1:], states[0]], strict=True):
            sdfg.add_edge(start, state, dace.InterstateEdge())
            sdfg.add_edge(state, following, dace.InterstateEdge())
    return sdfg


def test_graphs_that_look_the_same_from_every_node_are_told_apart():
    assert differences(rings(3, 6, 3), rings(6, 3, 3)) == []
    assert differences(rings(3, 3, 6), rings(6, 6)) != []


def chains(count, length, changed=None, seed=None):
    n = Names(seed)
    sdfg = dace.SDFG("chains")
    state = sdfg.add_state()
    for chain in n.shuffled(*range(count)):
        previous = None
        for link in range(length + 1):
            name, _ = sdfg.add_scalar(n[f"s{chain}_{link}"], dace.float64, transient=True)
            access = state.add_access(name)
            if previous:
                code = "y = x - 1;" if (chain, link) == changed else "y = x + 1;"
                step = state.add_tasklet(n[f"t{chain}_{link}"], {"x"}, {"y"}, code, CPP)
                state.add_edge(previous, None, step, "x", dace.Memlet(data=previous.data))
                state.add_edge(step, "y", access, None, dace.Memlet(data=name))
            previous = access
    return sdfg


@pytest.mark.parametrize(("count", "length"), [(2, 150), (60, 2)], ids=["long", "wide"])
def test_one_change_is_found_among_many_identical_parts(count, length):
    original = chains(count, length)
    assert differences(original, chains(count, length, seed=1)) == []
    (line,) = differences(original, chains(count, length, changed=(1, length // 2), seed=1))
    assert line.endswith("code is y = x + 1; in the first, but y = x - 1; in the second")
