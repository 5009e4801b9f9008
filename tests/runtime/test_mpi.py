import json
import os
import subprocess
import sys

from tests.support.builds import use_empty_cache
from tests.support.manual import ROOT

OPEN_MPI = {
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    "OMPI_MCA_rmaps_base_oversubscribe": "1",
    "OMPI_MCA_btl": "self,vader",
}


def test_two_ranks_share_one_build_and_match_one_rank_bit_for_bit(tmp_path, monkeypatch):
    use_empty_cache(tmp_path / "cache", monkeypatch)
    command = ["mpirun", "-n", "2", sys.executable, "-m", "tests.runtime.two_ranks"]
    printed = subprocess.check_output(command, cwd=ROOT, env=os.environ | OPEN_MPI, timeout=300)
    report = json.loads(printed.splitlines()[-1])
    assert (report["ranks"], report["builds"]) == (2, 1)
    assert report["digests"][0] == report["digests"][1]
    assert report["error"] < 1e-13
