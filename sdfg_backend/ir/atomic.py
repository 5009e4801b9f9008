"""Writes a file so that it is either whole or as it was."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import BinaryIO


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` if the block ends without an exception."""
    if os.path.exists(path) and not os.path.isfile(path):
        # A rename would put a plain file in the place of a pipe or of /dev/null.
        with open(path, "wb") as stream:
            yield stream
        return
    target = Path(path).resolve()
    draft = target.with_name(f".{os.urandom(8).hex()}.part")
    try:
        with draft.open("xb") as file:
            if target.exists():
                draft.chmod(target.stat().st_mode)
            yield file
        draft.replace(target)
    except OSError as error:
        if error.filename in (None, str(draft)) and error.errno:
            raise OSError(error.errno, error.strerror, os.fspath(path)) from None
        raise
    finally:
        if draft.exists():
            draft.unlink()


def write_files(files: Mapping[str, bytes], folder: Path) -> list[Path]:
    """No file is replaced until all have been written."""
    folder.mkdir(parents=True, exist_ok=True)
    with ExitStack() as drafts:
        for name, content in files.items():
            file = drafts.enter_context(replacing(folder / name))
            file.write(content)
            file.flush()
    return [folder / name for name in files]
