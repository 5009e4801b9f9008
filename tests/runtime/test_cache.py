import os
import shutil
import stat
import subprocess
import sys
import tempfile
import textwrap
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from sdfg_backend.runtime import cache

NOBODY = 65534
PRELUDE = """
import os, signal, sys, time
from pathlib import Path
from sdfg_backend.runtime import cache

def build(folder):
    (folder / "lib.so").write_text("code")
"""


@pytest.fixture(autouse=True)
def root(tmp_path, monkeypatch):
    monkeypatch.setenv(cache.DIR_VARIABLE, str(tmp_path / "cache"))
    monkeypatch.delenv(cache.LIMIT_VARIABLE, raising=False)
    return tmp_path / "cache"


def start(script, *args, prefix=()):
    command = [*prefix, sys.executable, "-c", PRELUDE + textwrap.dedent(script), *map(str, args)]
    return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)


def output(process):
    text, _ = process.communicate(timeout=120)
    assert process.returncode == 0
    return text.strip()


def build(folder):
    (folder / "lib.so").write_text("code")
    (folder / "src").mkdir()
    (folder / "src" / "main.cpp").write_text("source")


def build_300_kib(folder):
    (folder / "lib.so").write_bytes(bytes(300 << 10))


def backdate(path, seconds):
    os.utime(path, (time.time() - seconds,) * 2)


def names(part):
    return sorted(path.name for path in cache.root().glob(f"*/{part}/*"))


def test_a_miss_builds_and_a_hit_does_not(root):
    assert cache.find("aa") is None
    assert (cache.entries(), cache.clear(), root.exists()) == ([], 0, False)
    folder = cache.obtain("aa", build)
    assert (folder / "src" / "main.cpp").read_text() == "source"
    assert cache.obtain("aa", pytest.fail) == cache.find("aa") == folder


def test_a_hit_imports_nothing_heavy_and_reads_no_other_entry():
    cache.obtain("aa", build)
    cache.obtain("bbbb", build)
    script = """
        seen = []
        sys.addaudithook(lambda event, args: seen.append(f"{args[:1]}"))
        cache.obtain("aa", None)
        print([text for text in seen if "bbbb" in text or text.endswith("entries'),)")])
        print({"dace", "numpy", "filelock"} & set(sys.modules))
    """
    assert output(start(script)).split() == ["[]", "set()"]


def test_sixteen_processes_share_one_build(tmp_path):
    script = """
        def slow(folder):
            with open(sys.argv[1], "a") as tally:
                tally.write("x")
            time.sleep(0.3)
            build(folder)
        import filelock
        print(flush=True)
        sys.stdin.read()
        print((cache.obtain("aa", slow) / "lib.so").read_text())
    """
    processes = [start(script, tmp_path / "tally") for _ in range(16)]
    for process in processes:
        process.stdout.readline()
    with ThreadPoolExecutor(16) as pool:
        assert list(pool.map(output, processes)) == ["code"] * 16
    assert (tmp_path / "tally").read_text() == "x"


def test_sixteen_threads_share_one_build():
    builds = []

    def slow(folder):
        builds.append(folder)
        time.sleep(0.2)
        build(folder)

    with ThreadPoolExecutor(16) as pool:
        folders = set(pool.map(lambda _: cache.obtain("aa", slow), range(16)))
    assert (len(builds), folders) == (1, {cache.find("aa")})


def test_a_build_in_progress_survives_other_builds_and_clear():
    def outer(folder):
        build(folder)
        cache.obtain("bb", build)
        assert cache.clear() == 1

    assert (cache.obtain("aa", outer) / "lib.so").read_text() == "code"


def test_a_build_killed_at_any_line_leaves_no_false_entry_and_no_lasting_debris():
    script = """
        import itertools, filelock

        def two_steps(folder):
            (folder / "lib.so").write_text("co")
            (folder / "lib.so").write_text("code")

        def die_at(step):
            seen = set()
            def trace(frame, event, arg):
                if frame.f_code.co_filename in (cache.__file__, "<string>"):
                    seen.add((frame.f_code, frame.f_lineno, frame.f_back.f_lineno))
                    if len(seen) > step:
                        os.kill(os.getpid(), signal.SIGKILL)
                    return trace
            sys.settrace(trace)

        outcomes = set()
        for step in itertools.count():
            (cache.obtain("aa", build) / "lib.so").write_text("damaged")
            if os.fork() == 0:
                die_at(step)
                cache.obtain("aa", two_steps)
                os._exit(0)
            if os.wait()[1] == 0:
                break
            found = cache.find("aa")
            assert found is None or (found / "lib.so").read_text() == "code"
            outcomes.add("entry" if found else "none")
            if list(cache.root().glob("*/staging/*")):
                outcomes.add("debris")
            (cache.obtain("bb", build) / "lib.so").unlink()
            assert not list(cache.root().glob("*/staging/*"))
        print(*sorted(outcomes))
    """
    assert output(start(script)) == "debris entry none"


def test_a_waiter_takes_over_from_a_killed_builder():
    builder = start('cache.obtain("aa", lambda folder: (print(flush=True), time.sleep(100)))')
    builder.stdout.readline()
    with ThreadPoolExecutor(1) as pool:
        waiter = pool.submit(cache.obtain, "aa", build)
        time.sleep(0.2)
        waited = not waiter.done()
        builder.kill()
        builder.communicate()
        assert (waiter.result() / "lib.so").read_text() == "code"
    assert waited
    assert names("staging") == []


@pytest.mark.parametrize("name", ["lib.so", "src/main.cpp", ".checksum"])
@pytest.mark.parametrize(
    "damage",
    [
        lambda path: os.truncate(path, 2),
        lambda path: path.write_bytes(path.read_bytes()[::-1]),
        Path.unlink,
    ],
    ids=["truncated", "altered", "missing"],
)
def test_a_damaged_entry_is_built_again(name, damage):
    path = cache.obtain("aa", build) / name
    original = path.read_bytes()
    damage(path)
    assert cache.find("aa") is None
    assert (cache.obtain("aa", build) / name).read_bytes() == original


def test_the_error_of_a_build_passes_through_and_nothing_is_kept():
    def fail(folder):
        build(folder)
        raise FileNotFoundError("g++")

    with pytest.raises(FileNotFoundError, match=r"g\+\+"):
        cache.obtain("aa", fail)
    assert names("entries") == names("staging") == []


@pytest.mark.parametrize("kib", [128, 64], ids=["while building", "while sealing"])
def test_a_full_disk_is_named_and_nothing_is_half_written(root, kib):
    root.mkdir()
    mount = 'mount -t tmpfs -o size=64k,mode=700 tmpfs "$0" && exec "$@"'
    prefix = ["unshare", "-rm", "sh", "-c", mount, root]
    if not shutil.which("unshare") or subprocess.run([*prefix, "true"]).returncode:
        pytest.skip("mounting a small disk needs user namespaces")
    script = f"""
        try:
            cache.obtain("aa", lambda folder: (folder / "lib.so").write_bytes(bytes({kib} << 10)))
        except cache.CacheError as error:
            print(error)
        assert not [*cache.root().glob("*/staging/*"), *cache.entries()]
        assert cache.obtain("aa", build) == cache.find("aa")
    """
    assert f"{root}: No space left on device" in output(start(script, prefix=prefix))


def test_a_full_disk_is_recognised_in_the_output_of_a_compiler():
    def fail(folder):
        raise RuntimeError("ld: final link failed: No space left on device")

    with pytest.raises(cache.CacheError, match="free space"):
        cache.obtain("aa", fail)


def test_a_read_only_cache_serves_hits_and_explains_misses(monkeypatch):
    script = f"""
        import filelock
        if os.geteuid() == 0:  # Permissions do not bind root.
            os.chown(cache.root(), {NOBODY}, {NOBODY})
            os.setuid({NOBODY})
        cache.obtain("aa", build)
        for path in [cache.root(), *cache.root().rglob("*")]:
            path.chmod(0o500)
        print((cache.obtain("aa", None) / "lib.so").read_text())
        for write in (lambda: cache.obtain("bb", build), cache.clear):
            try:
                write()
            except cache.CacheError as error:
                print(error)
    """
    # Not under tmp_path, which another user cannot enter.
    with tempfile.TemporaryDirectory() as folder:
        monkeypatch.setenv(cache.DIR_VARIABLE, folder)
        hit, miss, clear = output(start(script)).splitlines()
    assert hit == "code"
    assert f"{folder}: Permission denied. Set {cache.DIR_VARIABLE}" in miss
    assert clear == miss


def test_a_root_that_is_a_file_is_explained(root):
    root.write_text("mine")
    root.chmod(0o600)
    with pytest.raises(cache.CacheError, match="Cannot write to the cache"):
        cache.obtain("aa", build)
    assert root.read_text() == "mine"


def test_folders_are_private_whatever_the_umask(root):
    output(start('os.umask(0); cache.obtain("aa", build)'))
    folders = [root, *(path for path in root.rglob("*") if path.is_dir())]
    assert {stat.S_IMODE(path.stat().st_mode) for path in folders} == {0o700}


@pytest.mark.parametrize(("level", "mode"), [(2, 0o777), (1, 0o707), (1, 0o1777)])
def test_a_folder_that_others_can_write_is_refused(level, mode):
    cache.obtain("aa", build).parents[level].chmod(mode)
    with pytest.raises(cache.CacheError, match="can be written by other users"):
        cache.find("aa")


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a folder away")
@pytest.mark.parametrize(
    ("owner", "group", "message"), [(NOBODY, 0, "belongs to another"), (0, NOBODY, "other users")]
)
def test_a_folder_of_another_user_or_a_shared_group_is_refused(root, owner, group, message):
    folder = cache.obtain("aa", build)
    root.chmod(0o770)
    assert cache.find("aa") == folder
    os.chown(root, owner, group)
    with pytest.raises(cache.CacheError, match=message):
        cache.find("aa")


@pytest.mark.parametrize("mode", [0o755, 0o1777])
def test_the_folder_that_the_user_named_keeps_its_mode_and_files(root, mode):
    (root / "entries").mkdir(parents=True)
    (root / "entries" / "aa").write_text("mine")
    root.chmod(mode)
    cache.obtain("aa", build)
    cache.log_path("bb").write_text("error")
    assert cache.clear() == 1
    assert names("entries") == names("logs") == []
    assert (root / "entries" / "aa").read_text() == "mine"
    assert stat.S_IMODE(root.stat().st_mode) == mode


def test_the_least_recently_used_goes_first(monkeypatch):
    monkeypatch.setenv(cache.LIMIT_VARIABLE, "1")
    for key, age in [("aa", 3000), ("bb", 2000), ("cc", 1000)]:
        backdate(cache.obtain(key, build_300_kib), age)
    cache.find("aa")
    cache.obtain("dd", build_300_kib)
    assert {entry.key: entry.size >> 10 for entry in cache.entries()} == dict.fromkeys(
        ["aa", "cc", "dd"], 300
    )
    assert cache.entries()[-1].key == "cc"


def test_a_build_in_a_cache_with_room_looks_at_no_other_entry(monkeypatch):
    old, walk, walked = cache.obtain("aa", build), os.walk, []
    monkeypatch.setattr(os, "walk", lambda folder: walked.append(folder) or walk(folder))
    assert cache.obtain("bb", build) in walked and old not in walked


def test_what_was_just_used_outlives_the_limit_but_old_logs_and_locks_do_not(root, monkeypatch):
    monkeypatch.setenv(cache.LIMIT_VARIABLE, "0")
    cache.obtain("aa", build)
    cache.log_path("cc").write_text("error")
    backdate(cache.log_path("cc"), 1000)
    lock = next(root.glob("*/locks")) / "dd"
    lock.touch()
    backdate(lock, 1000)
    cache.obtain("bb", build)
    assert (names("entries"), names("logs"), lock.exists()) == (["aa", "bb"], [], False)


@pytest.mark.parametrize("text", ["2G", "-1", "nan"])
def test_a_bad_limit_is_explained_before_building(monkeypatch, text):
    monkeypatch.setenv(cache.LIMIT_VARIABLE, text)
    with pytest.raises(cache.CacheError, match=cache.LIMIT_VARIABLE):
        cache.obtain("aa", pytest.fail)


@pytest.mark.parametrize("key", ["", "../aa", "aa/bb", "aa\n"])
def test_a_key_cannot_name_a_path(key):
    with pytest.raises(ValueError, match="hex digest"):
        cache.obtain(key, build)
