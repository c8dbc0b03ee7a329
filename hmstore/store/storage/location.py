"""Where a store lives: an Icechunk repository in a folder or on S3, or an export."""

import contextlib
import functools
import os
import tempfile
import zipfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self
from urllib.parse import urlsplit

import filelock
import fsspec
import icechunk as ic
import zarr.storage
from fsspec.implementations.asyn_wrapper import AsyncFileSystemWrapper
from zarr.abc.store import Store as ZarrStore

from hmstore.errors import StoreError
from hmstore.store.storage import chunks, folders

BRANCH = "main"
ICECHUNK_1 = ic.__version__.startswith("1.")
STORAGE_ERRORS = (ic.IcechunkError, OSError, zipfile.BadZipFile)
_S3_SETTINGS = "the address, AWS_ENDPOINT_URL and your AWS credentials"
_READ_AND_WRITE = 0o666

# Icechunk warns on every opening that folders are unsafe for concurrent commits, which `lock` sees to.
ic.set_logs_filter("error")


@dataclass(frozen=True)
class Location:
    """An absolute path or a URL. S3 is configured by the usual AWS environment variables."""

    address: str

    @classmethod
    def of(cls, place: str | os.PathLike[str]) -> Self:
        text = os.fspath(place)
        if "://" not in text:
            return cls(str(Path(text).expanduser().resolve()))
        if urlsplit(text).scheme not in ("s3", "http", "https"):
            raise StoreError(f"{text} cannot be opened. Give a path, or an s3:// or http(s):// address.")
        return cls(text.rstrip("/"))

    @property
    def path(self) -> Path | None:
        return None if "://" in self.address else Path(self.address)

    @property
    def is_export(self) -> bool:
        if self.path is None:
            return self.address.startswith("http")
        return (self.path / "zarr.json").is_file() or (self.path.suffix == ".zip" and self.path.is_file())

    @property
    def writable(self) -> bool:
        return self.path is None or os.access(self.path, os.W_OK)

    def exists(self) -> bool:
        if self.is_export:
            return True
        if self.path is not None:
            return (self.path / "refs").is_dir()
        with self.explained("reached"):
            return ic.Repository.exists(self._storage())

    def repository(self) -> ic.Repository:
        if self.path is not None and not self.exists():
            problem = "is not an hmstore store" if self.path.exists() else "does not exist"
            raise StoreError(
                f"{self.address} {problem}. Check the path, or make a store with `hmstore ingest`."
            )
        with self.explained("opened"):
            return ic.Repository.open(self._storage(), _config(locked=self.path is not None))

    def check_version(self, version: str | None) -> None:
        """Tell a version that was deleted while it was being read from a store that is damaged."""
        if version is None:
            return
        repository = self.repository()
        try:
            repository.lookup_snapshot(version)
        except ic.IcechunkError as error:
            if "not found" in str(error) and repository.lookup_branch(BRANCH) != version:
                raise StoreError(
                    f"The version of {self.address} that was being read has since been deleted by `compact` "
                    "or `remove`. Open the store again, and repeat the step."
                ) from error

    def export(self) -> ZarrStore:
        with self.explained("opened"):
            if urlsplit(self.address).path.endswith(".zip"):
                archive = self.path or fsspec.open_local(f"simplecache::{self.address}")
                opened: ZarrStore = chunks.gather([zarr.storage.ZipStore.open(archive, mode="r")])[0]
                return opened
            if self.path is None:
                # An HTTP session serves one event loop. Wrapped, it serves zarr's as well as ours.
                files = AsyncFileSystemWrapper(fsspec.filesystem("http"), asynchronous=True)
                return zarr.storage.FsspecStore(files, read_only=True, path=self.address)
            return zarr.storage.LocalStore(self.path, read_only=True)

    def create(self, first_commit: Callable[[ic.Repository], None]) -> None:
        """Make the repository. A folder appears whole or not at all."""
        if self.path is None:
            with self.explained("created"):
                first_commit(self._create())
            return
        if self.path.exists() and not folders.is_empty(self.path):
            raise StoreError(
                f"{self.address} holds something that is not an hmstore store. Choose a new path."
            )
        # Icechunk makes a repository with a hard link, which the store's own drive may lack.
        with self.explained("created"), tempfile.TemporaryDirectory() as made:
            first_commit(Location(made)._create())
            folders.install(Path(made), self.path, last="refs")

    def lock(self) -> contextlib.AbstractContextManager[Any]:
        """Icechunk loses concurrent commits to a folder, so they take turns. S3 refuses the later one."""
        if self.path is None:
            return contextlib.nullcontext()
        # Whoever may write in the folder may take the lock.
        return filelock.FileLock(self.path / "commit.lock", mode=self.path.stat().st_mode & _READ_AND_WRITE)

    @contextlib.contextmanager
    def explained(self, verb: str) -> Iterator[None]:
        """Turn the failures of storage into an error that says what to check."""
        try:
            yield
        except STORAGE_ERRORS as error:
            if isinstance(error, ic.ConflictError):
                raise
            check = "its permissions, the free disk space, and that it was copied whole"
            if self.path is None:
                check = "the address" if self.is_export else _S3_SETTINGS
            if self.path is None and "invalid ref type" in str(error):
                check = "that refs/ holds no stray file, such as a .DS_Store that was uploaded with the store"
            raise StoreError(f"{self.address} could not be {verb}: {cause(error)}. Check {check}.") from error

    def _create(self) -> ic.Repository:
        # Icechunk 1, which is all that Python 3.11 gets, reads only format 1.
        version: dict[str, Any] = {} if ICECHUNK_1 else {"spec_version": 1}
        return ic.Repository.create(self._storage(), _config(locked=False), **version)

    def _storage(self) -> ic.Storage:
        if self.path is not None:
            return ic.local_filesystem_storage(self.address)
        url = urlsplit(self.address)
        endpoint = os.environ.get("AWS_ENDPOINT_URL_S3") or os.environ.get("AWS_ENDPOINT_URL")
        return ic.s3_storage(
            bucket=url.netloc,
            prefix=url.path.strip("/"),
            region=os.environ.get("AWS_REGION") or os.environ.get("AWS_DEFAULT_REGION") or "us-east-1",
            endpoint_url=endpoint,
            allow_http=endpoint is not None,
            force_path_style=endpoint is not None,
            from_env=True,
        )


@functools.cache
def _config(*, locked: bool) -> ic.RepositoryConfig:
    # Split manifests keep a commit's cost independent of the number of sessions.
    split = {ic.ManifestSplitCondition.AnyArray(): {ic.ManifestSplitDimCondition.Axis(0): 64}}
    manifest = ic.ManifestConfig(
        preload=ic.ManifestPreloadConfig(max_total_refs=0),
        splitting=ic.ManifestSplittingConfig.from_dict(split),  # type: ignore[arg-type, unused-ignore]
    )
    # In a folder, Icechunk makes a file "only if it is new" with a hard link. The lock gives the same safety.
    storage = ic.StorageSettings(unsafe_use_conditional_create=False) if locked else None
    return ic.RepositoryConfig(manifest=manifest, storage=storage)


@contextlib.contextmanager
def staging(target: Path) -> Iterator[Path]:
    """A path to write to, which becomes `target` only if the block succeeds."""
    target.parent.mkdir(parents=True, exist_ok=True)
    # The private folder hands its parent's group down, and what is made inside it follows the umask.
    with tempfile.TemporaryDirectory(dir=target.parent, prefix=f".{target.name}.") as folder:
        yield Path(folder, target.name)
        Path(folder, target.name).replace(target)


def cause(error: BaseException) -> str:
    """An error's message on one line, without Icechunk's trace."""
    text = str(error).split("context:")[0].replace("|", " ")
    return " ".join(text.split()).removeprefix("x ")[:300] or type(error).__name__
