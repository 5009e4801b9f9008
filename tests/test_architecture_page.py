import shutil
import subprocess
import sys

from tests.support.manual import ROOT, blocks

USE_HYPOT = """
import numpy as np
import sdfg_backend
from tests.support import gtir as g

line = g.field(g.I)
program = g.program(g.assign("c", g.fop.hypot("a", "b"), {g.I: (0, 2)}), a=line, b=line, c=line)
result = np.zeros(2)
sdfg_backend.compile(program)(np.array([3.0, 5.0]), np.array([4.0, 12.0]), result)
print(result.tolist())
"""


def test_the_new_builtin_needs_only_its_row(tmp_path):
    for folder in ("sdfg_backend", "tests/support"):
        shutil.copytree(ROOT / folder, tmp_path / folder)
    ((_, row),) = blocks("architecture.md", "python")
    table, start = tmp_path / "sdfg_backend/ir/builtins.py", "OPERATIONS: dict[str, Operation] = {"
    table.write_text(table.read_text().replace(start, start + row))
    output = subprocess.check_output([sys.executable, "-c", USE_HYPOT], cwd=tmp_path, text=True)
    assert output.strip() == "[5.0, 13.0]"
