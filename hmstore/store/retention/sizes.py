"""Estimate the space that some versions take, beyond what they share with others."""

from collections.abc import Collection, Hashable

import icechunk as ic

from hmstore.store.retention.lineage import Lineage
from hmstore.store.storage import chunks, fingerprints, layout
from hmstore.store.storage.location import ICECHUNK_1
from hmstore.store.storage.snapshot import Snapshot

#: Icechunk keeps a chunk up to this size inside its manifest.
_INLINE_BYTES = 512


def only_in(lineage: Lineage, going: Collection[str], kept: Collection[str]) -> int:
    """The bytes that deleting some versions frees, if the others stay."""
    if not going:
        return 0
    repository, folder = lineage.repository, lineage.location.path
    seen: set[Hashable] = set()
    for version in kept:
        _unseen_bytes(lineage.snapshot(version), seen)
    size = sum(_unseen_bytes(lineage.snapshot(version), seen) for version in going)
    shared = _manifests(repository, kept)
    size += sum(each for name, each in _manifests(repository, going).items() if name not in shared)
    if folder:
        files = [folder / part / version for part in ("snapshots", "transactions") for version in going]
        size += sum(file.stat().st_size for file in files if file.exists())
    return size


def text(size: float) -> str:
    for unit in ("kB", "MB", "GB"):
        size /= 1000
        if size < 1000:
            return f"{size:.1f} {unit}"
    return f"{size:,.0f} GB"


def _unseen_bytes(snapshot: Snapshot, seen: set[Hashable]) -> int:
    """The size of the chunks that are not among those `seen`, to which they are added.

    Icechunk does not tell which file holds a chunk. A session's are known by their row and fingerprint, and
    the others by their key and size.
    """
    plan, keys = snapshot.layout, []
    names = [name for name, spec in plan.variables.items() if not spec.column]
    snapshot.preload([layout.state(name) for name in names])
    for name in names:
        grid, prints = plan.grid(name), fingerprints.stored(snapshot, name, range(plan.sessions)).tolist()
        rows = [row for row, each in enumerate(prints) if (name, row, each) not in seen]
        seen.update((name, row, prints[row]) for row in rows)
        keys += [grid.key(index) for box in snapshot.written(name, rows) for index in grid.indices(box)]
    grids = [*map(plan.grid, plan.block_paths()), *(grid for grid, _ in plan.coordinates().values())]
    shared = [grid.key(index) for grid in grids for index in grid.indices(list(map(range, grid.shape)))]
    new = set(_sizes(snapshot, shared)) - seen
    seen.update(new)
    return sum(size for _, size in [*_sizes(snapshot, keys), *new] if size > _INLINE_BYTES)


def _sizes(snapshot: Snapshot, keys: list[str]) -> list[tuple[str, int]]:
    return list(zip(keys, chunks.gather([snapshot.zarr.getsize(key) for key in keys]), strict=True))


def _manifests(repository: ic.Repository, versions: Collection[str]) -> dict[str, int]:
    sizes: dict[str, int] = {}
    for version in versions:
        if ICECHUNK_1:
            files = repository.lookup_snapshot(version).manifests  # type: ignore[attr-defined, unused-ignore]
        else:
            files = repository.list_manifest_files(version)  # type: ignore[attr-defined, unused-ignore]
        sizes |= {file.id: file.size_bytes for file in files}
    return sizes
