"""What a store shows of itself in a REPL, a notebook and `hmstore info`."""

import textwrap

from hmstore import phrases
from hmstore.store.queries import labels
from hmstore.store.queries.view import View
from hmstore.store.storage import editions, layout, marks
from hmstore.store.storage.marks import VERDICTS, MarkKind

_FEW, _MOST = 6, 30
_LABEL_WIDTH = 24


def text(view: View, tags: list[str]) -> str:
    plan = view.snapshot.layout
    length = phrases.duration(view.n_frames.sum() / plan.fps)
    lines = [
        f"<hmstore {view.snapshot.location.address}>",
        f"{phrases.counted(len(view.rows), 'session')}, {length} at {plan.fps:g} fps",
    ]
    if plan.attrs.get("simulated"):
        lines[0] += " (simulated data)"
    excluded = int((view.snapshot.cells(layout.EXCLUSIONS, view.rows) != "").sum())
    lists = {
        "Sessions": list(view.sessions[:7]),
        "People": view.spouses,
        "Columns": [name for name, spec in plan.variables.items() if spec.column],
        "Events": _event_labels(plan.event_labels),
        "Detected": [str(kind) for kind in labels.detected(plan)],
        "Only during": [" or ".join(during.names) for during in view.events],
        "Exclusions": [f"in {phrases.counted(excluded, 'session')}"] if excluded else [],
        "Review": _review(view),
        "Models": list(plan.models),
        "Tags": tags,
    }
    for title, items in lists.items():
        most = _FEW if title in ("Sessions", "Models") else _MOST
        if items:
            lines.append(f"{title + ':':<12} {phrases.first_of(items, most)}")
    rows = [_variable(view, name) for name, spec in plan.variables.items() if not spec.column]
    if rows:
        widths = [max(len(row[column]) for row in rows) for column in range(2)]
        lines.append("Variables, per session:")
        for name, dims, about in rows:
            lines.append(f"  {name:<{widths[0]}}  {dims:<{widths[1]}}  {about}".rstrip())
    return "\n".join(lines)


def _review(view: View) -> list[str]:
    if view.snapshot.layout.review is None:
        return []
    reviews, said = marks.read(view.snapshot, view.rows), []
    kinds = {
        "reviewed": [MarkKind.REVIEWED],
        "with a swap": [MarkKind.SWAPPED],
        "with events judged": VERDICTS,
    }
    for what, own in kinds.items():
        if count := sum(bool(review.of_kind(*own)) for review in reviews):
            said.append(f"{phrases.counted(count, 'session')} {what}")
    if names := marks.read_names(view.snapshot).marks:
        said.append(f"{phrases.counted(len(names), 'motion type')} named")
    return said


def _event_labels(labels: list[str]) -> list[str]:
    """Each sentence of a transcript is a label, so of many only the number and a few are shown."""
    if len(labels) <= _MOST:
        return labels
    shortest = sorted(labels, key=len)[:_FEW]
    shown = [textwrap.shorten(label, _LABEL_WIDTH, placeholder=" ...") for label in shortest]
    return [f"{phrases.counted(len(labels), 'label')}, such as {', '.join(shown)}"]


def _variable(view: View, name: str) -> tuple[str, str, str]:
    spec = view.spec(name)
    about = str(spec.attrs.get("units", "")).removeprefix("1")
    if spec.recipe:
        operator = spec.recipe["operator"].removeprefix("hmstore.ops.")
        about = f"= {operator}({', '.join(spec.recipe['inputs'])})"
        if editions.note(view.snapshot.layout, name):
            about += f", by hmstore {spec.recipe['version']}'s superseded method"
        if stale := len(view.outdated(name)):
            about += f", OUT OF DATE in {phrases.counted(stale, 'session')}"
    return name, f"({', '.join(map(view.snapshot.layout.public_name, spec.dims))})", about
