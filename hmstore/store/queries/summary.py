"""What a store shows of itself in a REPL, a notebook and `hmstore info`."""

from __future__ import annotations

from hmstore import phrases
from hmstore.store.deriving import fingerprints
from hmstore.store.queries.view import View
from hmstore.store.storage import layout


def text(view: View) -> str:
    plan = view.snapshot.layout
    length = phrases.duration(view.n_frames.sum() / plan.fps)
    lines = [
        f"<hmstore {view.snapshot.location.address}>{' (simulated data)' * bool(plan.attrs.get('simulated'))}"
    ]
    lines.append(f"{len(view.rows):,} session{'s' * (len(view.rows) != 1)}, {length} at {plan.fps:g} fps")
    excluded = int((view.snapshot.cells(layout.EXCLUSIONS, view.rows) != "").sum())
    lists = {
        "Sessions": list(view.sessions[:7]),
        "People": view.spouses,
        "Columns": [name for name, spec in plan.variables.items() if spec.column],
        "Events": plan.event_labels,
        "Only during": [" or ".join(labels) for labels in view.events],
        "Exclusions": [f"in {excluded} session{'s' * (excluded != 1)}"] * bool(excluded),
        "Models": list(plan.models),
    }
    for title, items in lists.items():
        most = 6 if title in ("Sessions", "Models") else 30
        if items:
            lines.append(f"{title + ':':<12} {', '.join(items[:most])}{', ...' * (len(items) > most)}")
    rows = [_variable(view, name) for name, spec in plan.variables.items() if not spec.column]
    if rows:
        widths = [max(len(row[column]) for row in rows) for column in range(2)]
        lines.append("Variables, per session:")
        lines += [
            f"  {name:<{widths[0]}}  {dims:<{widths[1]}}  {about}".rstrip() for name, dims, about in rows
        ]
    return "\n".join(lines)


def _variable(view: View, name: str) -> tuple[str, str, str]:
    spec = view.spec(name)
    about = str(spec.attrs.get("units", "")).removeprefix("1")
    if spec.recipe:
        about = (
            f"= {spec.recipe['operator'].removeprefix('hmstore.ops.')}({', '.join(spec.recipe['inputs'])})"
        )
        if stale := len(fingerprints.outdated(view.snapshot, name, view.rows)):
            about += f", OUT OF DATE in {stale} session{'s' * (stale != 1)}"
    return name, f"({', '.join(map(view.snapshot.layout.public_name, spec.dims))})", about
