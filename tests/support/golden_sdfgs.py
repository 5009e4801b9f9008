"""The golden SDFGs. Run as a module, this brings their files up to date."""

import gzip
import json

import dace

import sdfg_backend
from sdfg_backend.cli.compare import differences
from sdfg_backend.ir.atomic import replacing
from sdfg_backend.targets.machine import Machine
from tests.support import golden

STAGES = {
    "lowered": {"optimize": False},
    "fused": {},
    "cpu": {"target": "cpu", "machine": Machine()},
    "cuda": {"target": "cuda", "machine": Machine()},
}


def path(name, stage):
    return golden.FOLDER / name / f"{stage}.sdfgz"


def fresh(name, stage):
    return sdfg_backend.lower(golden.load(name), **STAGES[stage])


def saved(name, stage):
    # By default DaCe only warns of a part that it cannot read, and leaves it out.
    with dace.config.set_temporary("testing", "deserialize_exception", value=True):
        return dace.SDFG.from_file(str(path(name, stage)))


def compressed(sdfg):
    """DaCe's compressed form, without the random ids, paths and time that it would hold."""

    def stable(entries):
        return {key: value for key, value in entries.items() if key not in ("guid", "debuginfo")}

    document = json.loads(dace.serialize.dumps(sdfg.to_json()), object_hook=stable)
    return gzip.compress(json.dumps(document, separators=(",", ":")).encode(), mtime=0)


def update(name, stage):
    """Write the file if its structure is out of date, and say what has changed."""
    sdfg, file = fresh(name, stage), path(name, stage)
    sdfg.validate()
    changes = differences(saved(name, stage), sdfg) if file.exists() else ["new"]
    if changes:
        with replacing(file) as stream:
            stream.write(compressed(sdfg))
    return changes


if __name__ == "__main__":
    for name in golden.NAMES:
        for stage in STAGES:
            if changes := update(name, stage):
                print(f"golden/{name}/{stage}.sdfgz:", *changes[:3], sep="\n  ")
