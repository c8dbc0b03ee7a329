"""Per-session fingerprints, which tell whether a derived variable still follows from its inputs."""

import numpy as np
import xxhash

from hmstore.schema import Array
from hmstore.store.storage import layout, swaps, verdicts
from hmstore.store.storage.snapshot import Rows, Snapshot


def of_values(values: Array) -> int:
    """Never 0, which stands for a session that has no such data."""
    if values.dtype == object:
        return of_text(repr(values.tolist()))
    digest = xxhash.xxh3_64(repr(values.shape).encode())
    for part in np.atleast_2d(values):  # One person's frames lie together, so this copies nothing.
        digest.update(np.ascontiguousarray(part).data)
    return digest.intdigest() | 1


def of_text(text: str) -> int:
    return xxhash.xxh3_64_intdigest(text.encode()) | 1


def stored(snapshot: Snapshot, name: str, rows: Rows) -> Array:
    return snapshot.cells(layout.state(name), rows)[:, 0]


def current(snapshot: Snapshot, name: str, rows: Rows) -> Array:
    """The fingerprint of what reading a variable should give in each row."""
    spec = snapshot.layout.variables.get(name)
    if name == "events":
        # Format 1 hashed all the store's labels into every session.
        labels = repr(snapshot.layout.event_labels) if snapshot.layout.format == 1 else ""
        return np.array([of_text(labels + text) for text in verdicts.event_texts(snapshot, rows)], "uint64")
    if spec is None or spec.column:
        cells = snapshot.cells(name, rows).tolist()
        prints = np.array([of_values(np.array([cell], dtype=object)) for cell in cells], "uint64")
        return _with_swaps(snapshot, name, rows, prints)
    if spec.recipe is None:
        prints, rejected = stored(snapshot, name, rows), snapshot.cells(layout.EXCLUSIONS, rows)
        if snapshot.layout.time_dim(spec.dims):
            masked = (prints != 0) & (rejected != "")
            masks = np.array([of_text(text) for text in rejected[masked]], "uint64")
            prints[masked] = _mix(prints[masked], masks)
        return _with_swaps(snapshot, name, rows, prints)
    if not snapshot.layout.holds(spec.recipe["inputs"]):
        # An export may hold a result without its input, and then nothing can outdate it.
        return stored(snapshot, name, rows)
    inputs = [_as_reviewed(snapshot, source, rows) for source in spec.recipe["inputs"]]
    prints = snapshot.cells(layout.N_FRAMES, rows).astype("uint64")
    for part in [np.array([int(spec.recipe["digest"], 16)], "uint64"), *inputs]:
        prints = _mix(prints, part)
    return np.where(inputs[0] == 0, 0, prints)


def outdated(snapshot: Snapshot, name: str, rows: Rows) -> Array:
    """Those of the rows in which a derived variable does not follow from its inputs as they are now."""
    rows = np.asarray(rows, dtype=int)
    stale: Array = rows[stored(snapshot, name, rows) != current(snapshot, name, rows)]
    return stale


def _with_swaps(snapshot: Snapshot, name: str, rows: Rows, prints: Array) -> Array:
    """What is served under a swap also follows from the variables that tell each face's width and place."""
    for n, swapped in swaps.moving(snapshot, name, rows).items():
        if prints[n]:
            signals = [each.name for each in swaps.TELLING if swaps.may_move(snapshot.layout, each.name)]
            facts = [each.name for each in swaps.FACTS if swaps.may_move(snapshot.layout, each.name)]
            held = [stored(snapshot, signal, [rows[n]]) for signal in signals]
            held += [snapshot.cells(fact, [rows[n]]) for fact in facts]
            # What other sessions add to the store, such as a role or a variable, is blank here.
            given = [values[np.nan_to_num(values) != 0].tolist() for values in held]
            prints[n] = of_text(f"{prints[n]} {swapped.key} {[values for values in given if values]}")
    return prints


def _as_reviewed(snapshot: Snapshot, name: str, rows: Rows) -> Array:
    """Verdicts leave a detector's variable current, and outdate what is derived from it."""
    prints = current(snapshot, name, rows)
    for n, said in verdicts.on_variable(snapshot, name, rows).items():
        if prints[n]:
            prints[n] = of_text(f"{prints[n]} {sorted((mark.kind, mark.interval) for mark in said)}")
    return prints


def _mix(prints: Array, other: Array) -> Array:
    """Combine fingerprints. Multiplying by an odd number and folding spreads each bit over the result."""
    mixed = prints * np.uint64(0x9E3779B97F4A7C15) + other
    for _ in range(2):
        mixed = (mixed ^ mixed >> np.uint64(31)) * np.uint64(0xD6E8FEB86659FD93)
    result: Array = mixed | np.uint64(1)
    return result
