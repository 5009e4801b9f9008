"""The GT4Py backend: its allocator, and the steps from GT4Py's GTIR to a callable."""

from __future__ import annotations

import dataclasses
import pickle
import threading
import time
import warnings
from collections.abc import Mapping
from types import SimpleNamespace
from typing import Any

from gt4py.next import backend as gt4py_backend
from gt4py.next import config
from gt4py.next.ffront import past_process_args, past_to_itir
from gt4py.next.ffront.past_passes import linters
from gt4py.next.instrumentation import metrics

from sdfg_backend.frontend import allocators, convert
from sdfg_backend.frontend.fields import as_field
from sdfg_backend.frontend.sparse import with_sparse_outputs
from sdfg_backend.ir.flat import FlatProgram
from sdfg_backend.ir.program import suggestion
from sdfg_backend.ir.types import TableType
from sdfg_backend.runtime.build import Job
from sdfg_backend.runtime.compiled import CompiledProgram, TableTypeError
from sdfg_backend.runtime.options import Options
from sdfg_backend.runtime.workspace import Workspace

# Starting GT4Py's workers takes seconds, which only a process with many builds wins back.
_BUILDS_BEFORE_WORKERS = 2


class _Executable(CompiledProgram):
    """Takes GT4Py's fields, and reports GT4Py's compute metric."""

    as_field = staticmethod(as_field)
    takes_bare_arrays = False

    def __init__(self, job: Job, workspace: Workspace | None) -> None:
        super().__init__(job, workspace)
        self._workspace = workspace
        self._for_other_tables: dict[Any, _Executable] = {}

    def __call__(self, /, *args: Any, offset_provider: Any = None, **named: Any) -> None:
        start = config.COLLECT_METRICS_LEVEL >= metrics.PERFORMANCE and time.perf_counter()
        try:
            self.run(args, named, offset_provider or {})
        except TableTypeError:
            other = self._for_tables(offset_provider)
            if other is self:
                raise
            other.run(args, named, offset_provider)
        if start:
            self.wait()
            metrics.add_sample_to_current_source(
                metrics.COMPUTE_METRIC, time.perf_counter() - start
            )

    def _for_tables(self, offset_provider: Mapping[str, Any]) -> _Executable:
        """GT4Py picks a build by the `id` of each table, and a new table can reuse a freed one."""
        program = self.job.flat.frame
        tables: Any = {name: as_field(offset_provider[name]).type for name in program.tables}
        if tables == program.tables or not all(isinstance(t, TableType) for t in tables.values()):
            return self
        key = tuple(tables.values())
        if key not in self._for_other_tables:
            flat = FlatProgram(dataclasses.replace(self.job.flat.program(), tables=tables))
            self._for_other_tables[key] = _Executable(Job(flat, self.job.options), self._workspace)
        return self._for_other_tables[key]


@dataclasses.dataclass(frozen=True)
class _Artifact:
    """A job on its way to be built, or back. GT4Py looks for tables to send along in `args`."""

    job: Job
    args = SimpleNamespace(offset_provider={})

    def load(self, workspace: Workspace | None = None) -> _Executable:
        return _Executable(self.job, workspace)


class _Dispatch(threading.local):
    """Whether the job that this thread has just prepared is better done at once."""

    stays_here = False


_dispatch, _misses = _Dispatch(), iter(range(_BUILDS_BEFORE_WORKERS))


def _job(compilable: Any, options: Options) -> Job:
    args = compilable.args
    types = (*args.args, *args.kwargs.values())
    program = convert.convert(compilable.data, types, args.offset_provider or {}, args.column_axis)
    return Job(FlatProgram(program), options)


def _past_to_gtir(definition: Any) -> Any:
    return past_to_itir.past_to_gtir(with_sparse_outputs(definition))


# GT4Py's caches for these steps spend longer on their keys than the steps take.
_STEPS = vars(gt4py_backend.DEFAULT_TRANSFORMS) | {
    "past_lint": linters.adapted_linter_factory(cached=False),
    "field_view_prog_args_transform": past_process_args.transform_program_args,
    "past_to_itir": _past_to_gtir,
}


@dataclasses.dataclass(frozen=True)
class _Transforms(gt4py_backend.Transforms):
    """GT4Py's front end and then ours, which leaves something flat enough to pickle."""

    options: Options = dataclasses.field(kw_only=True)

    def __call__(self, definition: Any) -> _Artifact:
        job = _job(super().__call__(definition), self.options)
        has_workers = config.BUILD_JOBS_MODE is config.BuildJobsMode.PROCESS
        _dispatch.stays_here = has_workers and (job.is_built() or next(_misses, None) is not None)
        if _dispatch.stays_here:
            # Set here, because a filter that turns warnings into errors may have come since.
            warnings.filterwarnings("ignore", r"Compiling 'sdfg_\w+' in the calling thread")
        return _Artifact(job)


@dataclasses.dataclass(frozen=True)
class _Executor:
    options: Options

    def __call__(self, prepared: Any) -> _Artifact:
        _dispatch.stays_here = False
        if not isinstance(prepared, _Artifact):
            prepared = _Artifact(_job(prepared, self.options))
        prepared.job.library()
        return prepared

    def __reduce__(self) -> tuple[Any, ...]:
        # GT4Py keeps a job out of its workers only if the executor does not pickle.
        if _dispatch.stays_here:
            _dispatch.stays_here = False
            raise pickle.PicklingError("this job is quicker here")
        return _Executor, (self.options,)


@dataclasses.dataclass(frozen=True)
class Backend(gt4py_backend.Backend):
    workspace: Workspace | None = None

    def load_artifact(self, artifact: Any) -> Any:
        return artifact.load(self.workspace) if isinstance(artifact, _Artifact) else artifact.load()


def make_backend(
    device: Any = "cpu",
    *,
    layout: str | None = None,
    optimize: bool = True,
    arch: str | None = None,
    fma: bool = True,
    workspace: Workspace | None = None,
    **for_other_backends: Any,
) -> Backend:
    """A GT4Py backend for `device`: "cpu", "gpu" or a `gt4py.next.DeviceType`.

    Programs are compiled ahead for `layout`, "c" or "gt4py", in which the backend also allocates.
    ICON4Py calls this with a `DeviceType` and then allocates by itself, so that means "gt4py".
    """
    target = allocators.target_of(device)
    if for_other_backends and isinstance(device, str):
        name = min(for_other_backends)
        known = make_backend.__kwdefaults__ or {}
        raise ValueError(f"make_backend has no option '{name}'{suggestion(name, known)}")
    options = Options(
        target, optimize, layout or (None if isinstance(device, str) else "gt4py"), arch, fma
    )
    return Backend(
        name="sdfg_cpu" if target == "cpu" else "sdfg_gpu",
        executor=_Executor(options),
        allocator=allocators.allocator(options),
        transforms=_Transforms(**_STEPS, options=options),
        workspace=workspace,
    )
