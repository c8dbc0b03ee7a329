"""Take a variable, a model or a session out of the latest commit."""

from hmstore.errors import InputError
from hmstore.store.commits.draft import Draft
from hmstore.store.storage import chunks, layout


def drop(draft: Draft, name: str) -> None:
    plan = draft.layout
    if dependents := plan.dependents(name):
        raise InputError(f"{', '.join(dependents)} derive from `{name}`. Drop those first.")
    if name in plan.variables:
        draft.drop(name)
    elif plan.models.pop(name, None) is None:
        raise layout.unknown("variable or model", name, [*plan.variables, *plan.models])


def remove_row(draft: Draft, row: int) -> None:
    """The last row takes this one's place, so that the arrays keep no hole."""
    last = draft.layout.sessions - 1
    draft.set_people([row], [[]])
    for name in [name for name, spec in draft.layout.variables.items() if not spec.column]:
        grid = draft.layout.grid(name)
        draft.clear(name, [row])
        moved = grid.indices(draft.written(name, [last])[0])
        for index in moved:
            chunks.put(draft.zarr, {grid.key((row, *index[1:])): grid.encode(draft.load([(grid, index)])[0])})
        chunks.delete(draft.zarr, map(grid.key, moved))
    for path in draft.layout.block_paths():
        cells = draft.cells(path, [last])
        draft.set_cells(path, [row], cells)
        draft.set_cells(path, [last], draft.layout.grid(path).blank(cells.shape))
    draft.layout.sessions = last
    draft.declare()
    draft.forget_names()
