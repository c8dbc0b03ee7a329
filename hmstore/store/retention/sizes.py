"""Estimate the space that some versions take, beyond what they share with others."""

from collections.abc import Collection, Hashable

import icechunk as ic

from hmstore.store.retention.lineage import Lineage
from hmstore.store.storage import chunks, fingerprints
from hmstore.store.storage.location import ICECHUNK_1
from hmstore.store.storage.snapshot import Snapshot

#: Icechunk keeps a chunk up to this size inside its manifest.
_INLINE_BYTES = 512


def only_in(lineage: Lineage, going: Collection[str], kept: Collection[str]) -> int:
    """The bytes that deleting some versions frees, if the others stay."""
    if not going:
        return 0
    repository, folder = lineage.repository, lineage.location.path
    needed: dict[Hashable, int] = {}
    for version in kept:
        needed |= _chunks(lineage.snapshot(version))
    size = max(0, repository.chunk_storage_stats().native_bytes - sum(needed.values()))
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


def _chunks(snapshot: Snapshot) -> dict[Hashable, int]:
    """Icechunk does not tell which file holds a chunk, so one is known by its place, content and size."""
    plan, rows = snapshot.layout, range(snapshot.layout.sessions)
    marks: dict[str, int] = {}
    for grid in map(plan.grid, plan.block_paths()):
        marks |= {grid.key(index): 0 for index in grid.indices(list(map(range, grid.shape)))}
    marks |= {grid.key((0,)): 0 for grid, labels in plan.coordinates().values() if len(labels)}
    for name in [name for name, spec in plan.variables.items() if not spec.column]:
        grid, stored = plan.grid(name), fingerprints.stored(snapshot, name, rows).tolist()
        for mark, box in zip(stored, snapshot.written(name, rows), strict=True):
            marks |= {grid.key(index): mark for index in grid.indices(box)}
    sizes = chunks.gather([snapshot.zarr.getsize(key) for key in marks])
    return {
        (*item, size): size for item, size in zip(marks.items(), sizes, strict=True) if size > _INLINE_BYTES
    }


def _manifests(repository: ic.Repository, versions: Collection[str]) -> dict[str, int]:
    sizes = {}
    for version in versions:
        if ICECHUNK_1:
            files = repository.lookup_snapshot(version).manifests  # type: ignore[attr-defined, unused-ignore]
        else:
            files = repository.list_manifest_files(version)  # type: ignore[attr-defined, unused-ignore]
        sizes |= {file.id: file.size_bytes for file in files}
    return sizes
