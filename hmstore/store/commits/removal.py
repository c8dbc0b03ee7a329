"""Drop a variable or a model from the latest commit."""

from hmstore.errors import InputError
from hmstore.store.commits.draft import Draft
from hmstore.store.storage import layout


def drop(draft: Draft, name: str) -> None:
    variables, fitted = draft.layout.variables, draft.layout.models
    if users := [n for n, spec in variables.items() if spec.recipe and name in spec.recipe["inputs"]]:
        raise InputError(f"{', '.join(users)} derive from `{name}`. Drop those first.")
    if name in variables:
        draft.drop(name)
    elif fitted.pop(name, None) is None:
        raise layout.unknown("variable or model", name, [*variables, *fitted])
