"""Figures of a response's course."""

import pandas as pd

from hmstore.analyses import style
from hmstore.analyses.style import Axes
from hmstore.arguments import public

PROBABILITY = "Probability"
#: An axis of probabilities reaches at least this far, and so far beyond 0 and 1 that a line there shows.
_LEAST_TOP, _ROOM = 0.1, 0.02


@public
def plot_response(
    course: pd.DataFrame, ax: Axes | None = None, *, event: str = "the event", measure: str = "Response"
) -> Axes:
    """`Responses.course`, with its band about the real course: where chance lies outside, they differ."""
    style.check_table(course, ["lag", "real", "shifted", "ci_low", "ci_high"], "`course` of `responses`")
    ax = _axes(ax, event, measure)
    low, high = (course["shifted"] + course[end] for end in ("ci_low", "ci_high"))
    ax.fill_between(course["lag"], low, high, color=style.BLUE, alpha=0.15, linewidth=0)
    ax.plot(course["lag"], course["real"], color=style.BLUE, label="real times")
    return _with_chance(ax, course)


def plot_groups(
    by_group: pd.DataFrame, ax: Axes | None = None, *, event: str = "the event", measure: str = "Response"
) -> Axes:
    """Each group's own course from `Responses.by_group`. A few are named, each with its own chance."""
    ax, groups = _axes(ax, event, measure), by_group.groupby("group")
    if len(groups) > len(style.COLOURS) // 2:
        courses = by_group.pivot(index="lag", columns="group", values="real")
        lines = ax.plot(courses, color=style.BLUE, linewidth=0.7, alpha=max(0.1, len(groups) ** -0.4))
        lines[0].set_label("a group")
        return _with_chance(ax, by_group.groupby("lag", as_index=False)["shifted"].mean())
    for colour, (name, own) in zip(style.COLOURS, groups, strict=False):
        ax.plot(own["lag"], own["real"], color=colour, label=style.plain(name) or "real times")
        ax.plot(own["lag"], own["shifted"], color=colour, linestyle="--", linewidth=1)
    return _with_chance(ax, by_group[:0])


def _axes(ax: Axes | None, event: str, measure: str) -> Axes:
    ax = style.axes(ax)
    ax.axvline(0, color="0.85", linewidth=1)
    ax.set(xlabel=f"Time from {style.plain(event)} (s)", ylabel=style.plain(measure))
    return ax


def _with_chance(ax: Axes, course: pd.DataFrame) -> Axes:
    ax.plot(course["lag"], course["shifted"], color="0.3", linestyle="--", linewidth=1, label="time shifted")
    if ax.get_ylabel() == PROBABILITY:
        top = min(max(ax.get_ylim()[1], _LEAST_TOP), 1)
        ax.set_ylim(-_ROOM * top, (1 + _ROOM) * top)
    style.legend(ax, "lower center", (0.5, 1), ncols=2, fontsize="small", columnspacing=1, handlelength=1.5)
    return ax
