"""The on-disk cache of built programs: one folder for each key, shared between processes.

An entry is built in `staging/`, sealed with a checksum and renamed into `entries/`, so a reader
needs no lock. Whoever builds or removes an entry holds its key's lock, which the system releases
when a process dies: a staging folder whose lock is free is debris.
"""

import errno
import grp
import hashlib
import os
import pwd
import re
import shutil
import stat
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

import platformdirs

DIR_VARIABLE = "SDFG_BACKEND_CACHE_DIR"
LIMIT_VARIABLE = "SDFG_BACKEND_CACHE_LIMIT_MB"
DEFAULT_LIMIT_MB = 2048
# Another process may be about to load what it has just found, so that is never evicted.
GRACE_SECONDS = 60

_BLOCK = 4096
_CHECKSUM = ".checksum"
_KEY = re.compile(r"[0-9a-f]{1,128}")


class CacheError(RuntimeError):
    """The cache cannot be used; the message says why and what to do."""


class Entry(NamedTuple):
    """A published build, with its size in bytes and its last use in seconds since the epoch."""

    key: str
    path: Path
    size: int
    last_used: float


def root() -> Path:
    """The folder that the user named, or the platform's. We write only to one subfolder of it."""
    named = os.environ.get(DIR_VARIABLE) or platformdirs.user_cache_dir("sdfg-backend")
    return Path(named).expanduser().absolute()


def limit() -> int:
    """The size in bytes beyond which the least recently used entries and logs are removed."""
    text = os.environ.get(LIMIT_VARIABLE) or str(DEFAULT_LIMIT_MB)
    if not text.isdecimal():
        raise CacheError(f"{LIMIT_VARIABLE} must be a whole number of megabytes, not {text!r}.")
    return int(text) << 20


def find(key: str) -> Path | None:
    """The folder of the intact entry for `key`, if there is one. Do not write into it."""
    folder = _store() / "entries" / _checked(key)
    # Marking the use comes first, to hold off eviction. It fails in a read-only cache.
    with suppress(OSError):
        os.utime(folder)
    with suppress(OSError):
        if (folder / _CHECKSUM).read_bytes() == _checksum(key, folder):
            return folder
    return None


def obtain(key: str, build: Callable[[Path], None]) -> Path:
    """The folder of the entry for `key`; on a miss, one caller runs `build` on an empty folder.

    That folder is renamed afterwards, so its files must not record its path. `build` may obtain
    other keys. Its exceptions pass through, except that a full disk becomes a `CacheError`.
    """
    if found := find(key):
        return found
    budget = limit()
    store = _created_store()
    with _reporting(store):
        _sweep(store)
        with _lock(store, key):
            if found := find(key):
                return found
            failure = _publish(store, key, build)
    if failure:
        raise failure
    # The entry is usable whether or not the housekeeping succeeds.
    with suppress(OSError):
        _evict(store, budget, store / "entries" / key)
        _sweep(store)
    return store / "entries" / key


def log_path(key: str) -> Path:
    """Where to keep the log of a failed build of `key`. Its folder exists."""
    return _created_store() / "logs" / f"{_checked(key)}.log"


def entries() -> list[Entry]:
    """Every published entry, most recently used first. Checksums are not verified."""
    return _measure(_store() / "entries")[::-1]


def clear() -> int:
    """Remove all but the builds in progress, and return the number of entries removed."""
    store = _store()
    with _reporting(store):
        removed = sum(_remove(store, key, path) for key, path in _children(store / "entries"))
        for key, path in _children(store / "logs"):
            _remove(store, key, path)
        _sweep(store)
    return removed


def _checked(key: str) -> str:
    if not _KEY.fullmatch(key):
        raise ValueError(f"A cache key is a lower-case hex digest, not {key!r}.")
    return key


def _store() -> Path:
    """Our subfolder of the root, once it is certain that nobody else can put code there."""
    store = root() / "sdfg-builds-v1"
    for folder in (store.parent, store):
        try:
            status = folder.stat()
        except OSError:
            break
        # In a sticky folder such as /tmp, others cannot replace our subfolder.
        sticky = folder != store and status.st_mode & stat.S_ISVTX
        if status.st_uid not in (os.geteuid(), 0):
            problem = "belongs to another user"
        elif _others_can_write(status) and not sticky:
            problem = "can be written by other users (`chmod go-w` stops that)"
        else:
            continue
        raise CacheError(
            f"The cache folder {folder} {problem}, so it is not safe to load code from it. "
            f"Set {DIR_VARIABLE} to a folder of your own."
        )
    return store


def _others_can_write(status: os.stat_result) -> bool:
    if status.st_mode & (stat.S_IWGRP | stat.S_IWOTH) == stat.S_IWGRP:
        # Many systems give each user a group of their own, and a umask that lets it write.
        with suppress(KeyError):
            group, owner = grp.getgrgid(status.st_gid), pwd.getpwuid(status.st_uid).pw_name
            return {group.gr_name, *group.gr_mem} != {owner}
    return bool(status.st_mode & (stat.S_IWGRP | stat.S_IWOTH))


def _created_store() -> Path:
    store = _store()
    with _reporting(store):
        store.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        store.mkdir(mode=0o700, exist_ok=True)
        # Checked again, since somebody else may have created it first.
        store = _store()
        for name in ("entries", "staging", "locks", "logs"):
            (store / name).mkdir(mode=0o700, exist_ok=True)
    return store


@contextmanager
def _reporting(store: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise CacheError(
            f"Cannot write to the cache in {store.parent}: {error.strerror or error}. "
            f"Set {DIR_VARIABLE} to a writable folder with free space."
        ) from error


def _checksum(key: str, folder: Path) -> bytes:
    total = hashlib.sha256(key.encode())
    for path in _files(folder):
        if path != folder / _CHECKSUM:
            with path.open("rb") as file:
                content = hashlib.file_digest(file, "sha256").digest()
            total.update(os.fsencode(path.relative_to(folder)) + b"\0" + content)
    return total.hexdigest().encode()


def _files(folder: Path) -> list[Path]:
    return sorted(Path(parent, name) for parent, _, names in os.walk(folder) for name in names)


def _lock(store: Path, key: str, *, wait: bool = True) -> AbstractContextManager[object]:
    # Importing it takes longer than a whole hit.
    import filelock

    return filelock.FileLock(store / "locks" / key, timeout=-1 if wait else 0, mode=0o600)


def _staging_path(store: Path, key: str) -> Path:
    # Never reused, because the compiler of a killed build may still be writing to the last one.
    return store / "staging" / f"{key}.{os.urandom(8).hex()}"


def _publish(store: Path, key: str, build: Callable[[Path], None]) -> Exception | None:
    """Build an entry under its lock. Errors of the cache are raised, and the build's returned."""
    staging, target = _staging_path(store, key), store / "entries" / key
    staging.mkdir(mode=0o700)
    try:
        try:
            build(staging)
        except Exception as error:
            # By its text, since a compiler reports a full disk only in its output.
            for code in (errno.ENOSPC, errno.EDQUOT):
                if os.strerror(code) in str(error) and not isinstance(error, CacheError):
                    raise OSError(code, os.strerror(code)) from error
            return error
        # No fsync: what a power cut damages fails the checksum and is built again.
        (staging / _CHECKSUM).write_bytes(_checksum(key, staging))
        _discard(store, key, target)
        staging.rename(target)
    finally:
        shutil.rmtree(staging, ignore_errors=True)
    return None


def _discard(store: Path, key: str, path: Path) -> None:
    """Delete a file or folder of `key`, whose lock is held, so that it vanishes at once."""
    if path.is_dir() and not path.is_symlink():
        if path.parent.name != "staging":
            path = path.rename(_staging_path(store, key))
        shutil.rmtree(path, ignore_errors=True)
    else:
        path.unlink(missing_ok=True)


def _remove(store: Path, key: str, path: Path, idle_seconds: float | None = None) -> bool:
    """Delete `path`, unless its key is being built or it was used in the last `idle_seconds`."""
    with suppress(TimeoutError, FileNotFoundError), _lock(store, key, wait=False):
        if idle_seconds is None or _age(path) > idle_seconds:
            _discard(store, key, path)
            return True
    return False


def _age(path: Path) -> float:
    return time.time() - path.stat().st_mtime


def _children(folder: Path) -> list[tuple[str, Path]]:
    """The things in `folder` that are named after a key, each with that key."""
    try:
        named = [(path.name.partition(".")[0], path) for path in folder.iterdir()]
    except (FileNotFoundError, NotADirectoryError):
        return []
    return [(key, path) for key, path in named if _KEY.fullmatch(key)]


def _size(path: Path) -> int:
    return sum(file.stat().st_size for file in _files(path) or [path])


def _measure(*folders: Path) -> list[Entry]:
    """The entries or logs in `folders`, least recently used first."""
    measured = []
    for folder in folders:
        for key, path in _children(folder):
            with suppress(FileNotFoundError):
                measured.append(Entry(key, path, _size(path), path.stat().st_mtime))
    return sorted(measured, key=lambda entry: entry.last_used)


def _evict(store: Path, budget: int, added: Path) -> None:
    """Measuring every entry is slow, so the length of a file keeps a tally of their blocks."""
    with (store / "tally").open("ab", buffering=0) as tally:
        tally.write(bytes(-(-_size(added) // _BLOCK)))
        logs = sum(log.size for log in _measure(store / "logs"))
        if tally.tell() * _BLOCK + logs <= budget:
            return
        held = _measure(store / "entries", store / "logs")
        total = sum(entry.size for entry in held)
        # A tenth is left free, or every build in a full cache would come here.
        goal = budget - budget // 10 if total > budget else budget
        for entry in held:
            if total > goal and _remove(store, entry.key, entry.path, GRACE_SECONDS):
                total -= entry.size
        tally.truncate(-(-total // _BLOCK))


def _sweep(store: Path) -> None:
    """Remove what killed builds left, and the lock files that nobody has opened lately."""
    for key, path in _children(store / "staging"):
        _remove(store, key, path)
    for key, path in _children(store / "locks"):
        with suppress(FileNotFoundError):
            if _age(path) > GRACE_SECONDS:
                _remove(store, key, path)
