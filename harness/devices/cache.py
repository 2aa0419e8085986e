"""Built kernels on disk, by the hash of all that went into them. Safe under concurrent workers."""

import hashlib
import os
import shutil
import zlib
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path

from filelock import FileLock
from platformdirs import user_cache_path

from harness.errors import UsageError

# Entered around a build or the wait for one. A runner stops its case's clock here.
around_build: Callable[[], AbstractContextManager[object]] = nullcontext


def cache_dir() -> Path:
    return Path(os.environ.get("ZEROULP_CACHE") or user_cache_path("zeroulp"))


def _checksum(path: Path) -> str:
    files = sorted(path.iterdir()) if path.is_dir() else [path]
    return " ".join(f"{zlib.crc32(file.read_bytes()):08x}" for file in files)


def _is_whole(path: Path) -> bool:
    """A full disk or a restored CI cache can leave a file cut short, and loading such a library ends the process."""
    try:
        return path.with_suffix(".sum").read_bytes() == _checksum(path).encode()
    except OSError:
        return False


def cached(label: str, suffix: str, ingredients: Iterable[str], build: Callable[[Path], object]) -> Path:
    """The file or folder that `build` writes, built once for these ingredients, and again only if it is damaged."""
    digest = hashlib.sha256("\0".join(ingredients).encode(errors="surrogateescape")).hexdigest()[:20]
    path = cache_dir() / f"{label}-{digest}{suffix}"
    if _is_whole(path):
        return path
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with around_build(), FileLock(path.with_suffix(".lock")):
            if not _is_whole(path):
                # A killed build's compiler may still be writing its own scratch file.
                scratch = path.with_suffix(f".{os.getpid()}.partial")
                build(scratch)
                if path.is_dir():
                    shutil.rmtree(path)
                scratch.replace(path)
                path.with_suffix(".sum").write_text(_checksum(path))
    except OSError as error:
        raise UsageError(
            f"Cannot write the kernel cache {path.parent}: {error.strerror}. Set ZEROULP_CACHE to a writable folder."
        ) from error
    return path
