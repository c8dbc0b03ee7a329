"""Coding files as their tools write them, from rows of tier, text, start and end in milliseconds."""

import json
import zipfile
from itertools import groupby
from xml.sax.saxutils import escape


def by_tier(rows):
    return {
        tier: [row[1:] for row in own]
        for tier, own in groupby(sorted(rows, key=lambda r: r[0]), lambda r: r[0])
    }


def clock(ms, mark="."):
    return f"{ms // 3_600_000:02}:{ms // 60_000 % 60:02}:{ms // 1000 % 60:02}{mark}{ms % 1000:03}"


def document(slots, tiers, media=()):
    """An .eaf of time slots by id, and of tiers as XML."""
    linked = "".join(f'<MEDIA_DESCRIPTOR MEDIA_URL="{url}" TIME_ORIGIN="{origin}"/>' for url, origin in media)
    values = {slot: "" if time is None else f' TIME_VALUE="{time}"' for slot, time in slots.items()}
    order = "\n".join(f'<TIME_SLOT TIME_SLOT_ID="{slot}"{value}/>' for slot, value in values.items())
    return (
        '<ANNOTATION_DOCUMENT VERSION="3.0" xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance" '
        f'xsi:noNamespaceSchemaLocation="EAFv3.0.xsd"><HEADER TIME_UNITS="milliseconds">{linked}</HEADER>\n'
        f"<TIME_ORDER>{order}</TIME_ORDER>\n{''.join(tiers)}</ANNOTATION_DOCUMENT>"
    )


def tier(name, notes, **attributes):
    more = "".join(f' {key.upper()}="{value}"' for key, value in attributes.items())
    return f'<TIER TIER_ID="{name}"{more}>{"".join(notes)}</TIER>\n'


def _note(tag, text, attributes):
    value = f"<ANNOTATION_VALUE>{escape(text)}</ANNOTATION_VALUE>"
    return f"<ANNOTATION><{tag}_ANNOTATION {attributes}>{value}</{tag}_ANNOTATION></ANNOTATION>\n"


def aligned(name, text, first, last):
    return _note(
        "ALIGNABLE", text, f'ANNOTATION_ID="{name}" TIME_SLOT_REF1="{first}" TIME_SLOT_REF2="{last}"'
    )


def referring(name, text, parent, previous=None):
    link = f' PREVIOUS_ANNOTATION="{previous}"' if previous else ""
    return _note("REF", text, f'ANNOTATION_ID="{name}" ANNOTATION_REF="{parent}"{link}')


def eaf(rows, media=(), participants=None):
    slots, notes = {}, {}
    for n, (name, text, start, end) in enumerate(rows):
        slots |= {f"ts{2 * n}": start, f"ts{2 * n + 1}": end}
        notes.setdefault(name, []).append(aligned(f"a{n}", text, f"ts{2 * n}", f"ts{2 * n + 1}"))
    tiers = [tier(name, own, participant=(participants or {}).get(name, "")) for name, own in notes.items()]
    return document(slots, tiers, media)


FORMATS = {
    "hh:mm:ss.ms": clock,
    "ss.msec": lambda ms: str(ms / 1000),
    "msec": str,
    "PAL": lambda ms: f"{clock(ms)[:8]}:{ms % 1000 // 40:02}",
}


def _times(start, end, formats, duration):
    return [FORMATS[form](ms) for ms in (start, end, end - start)[: 2 + duration] for form in formats]


def elan_rows(rows, formats=("hh:mm:ss.ms", "ss.msec"), *, duration=True, participant=""):
    """With a `participant` of None, that column is left out."""
    lead = [] if participant is None else [participant]
    lines = [[name, *lead, *_times(start, end, formats, duration), text] for name, text, start, end in rows]
    return "".join("\t".join(line) + "\n" for line in lines)


def elan_columns(rows, formats=("hh:mm:ss.ms", "ss.msec"), groups=("Begin Time", "End Time", "Duration")):
    tiers = list(by_tier(rows))
    lines = [[*(f"{group} - {form}" for group in groups for form in formats), *tiers]]
    for name, text, start, end in rows:
        lines.append([*_times(start, end, formats, len(groups) > 2), *(text * (name == t) for t in tiers)])
    return "".join("\t".join(line) + "\n" for line in lines)


def _presses(rows, offset):
    presses = []
    for subject, behavior, start, end in rows:
        own = [(start, "POINT")] if start == end else [(start, "START"), (end, "STOP")]
        presses += [(ms / 1000 + offset, subject, behavior, status) for ms, status in own]
    return sorted(presses, key=lambda press: press[0])


def boris_tabular_7(rows, offset=0):
    above = f"Observation id\tone\n\nMedia file(s)\n\nPlayer #1\tv.mp4\n\nTime offset (s)\t{offset}\n\n"
    header = "Time\tMedia file path\tTotal length\tFPS\tSubject\tBehavior\tModifier 1\tComment\tStatus\n"
    presses = _presses(rows, offset)
    return (
        above + header + "".join(f"{t:.3f}\tv.mp4\t60\t25.0\t{s}\t{b}\t\t\t{k}\n" for t, s, b, k in presses)
    )


def boris_tabular(rows, offset=0):
    header = "Observation id,Source,Time offset (s),FPS,Subject,Behavior,Behavior type,Time,Comment\n"
    presses = _presses(rows, offset)
    return header + "".join(
        f"one,player #1:v.mp4,{offset},25,{s},{b},{k},{t:.3f},\n" for t, s, b, k in presses
    )


def boris_aggregated(rows, offset=0):
    lines = [
        "Observation id\tTime offset (s)\tSubject\tBehavior\tBehavior type\tStart (s)\tStop (s)\tDuration (s)"
    ]
    for subject, behavior, start, end in rows:
        kind, length = ("POINT", "NA") if start == end else ("STATE", (end - start) / 1000)
        times = f"{start / 1000 + offset:.3f}\t{end / 1000 + offset:.3f}"
        lines.append(f"one\t{offset}\t{subject}\t{behavior}\t{kind}\t{times}\t{length}")
    return "\n".join(lines) + "\n"


def boris_project(rows, offset=0, **more):
    kinds = {behavior: "Point event" if start == end else "State event" for _, behavior, start, end in rows}
    events = [[time, subject, behavior, "", ""] for time, subject, behavior, _ in _presses(rows, offset)]
    observation = {
        "type": "MEDIA",
        "file": {"1": ["v.mp4"], "2": []},
        "time offset": offset,
        "events": events,
    }
    behaviors = {str(n): {"code": code, "type": kind} for n, (code, kind) in enumerate(kinds.items())}
    return json.dumps({"behaviors_conf": behaviors, "observations": {"one": observation | more}})


def datavyu_long(rows):
    lines = [f"one,{name},{n},{start},{end},{text}\n" for n, (name, text, start, end) in enumerate(rows)]
    return "file,column,ordinal,onset,offset,code\n" + "".join(lines)


def datavyu_cells(rows):
    tiers = by_tier(rows)
    lines = ["".join(f"{name}.ordinal,{name}.onset,{name}.offset,{name}.code01," for name in tiers)]
    for n in range(max(map(len, tiers.values()))):
        cells = [own[n] if n < len(own) else None for own in tiers.values()]
        lines.append("".join(f'{n},{cell[1]},{cell[2]},"{cell[0]}",' if cell else ",,,," for cell in cells))
    return "\n".join(lines) + "\n"


def datavyu_database(rows):
    lines = ["#4"]
    for name, own in by_tier(rows).items():
        lines.append(f"{name} (MATRIX,true,)-code01|NOMINAL")
        lines += [f"{clock(start, ':')},{clock(end, ':')},({text})" for text, start, end in own]
    return "\n".join(lines) + "\n"


def save_opf(path, database, offset=0):
    viewer = "- !vs\n  classifier: datavyu.video\n  feed: /videos/v.mp4\n  plugin: x\n  settingsId: '1'\n"
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("project", f"!project\nname: one\nviewerSettings:\n{viewer}")
        archive.writestr("db", database)
        archive.writestr("1", f"#Settings\nvolume=1.0\noffset={offset}\n")
    return path


def textgrid(rows, *, long=True):
    """A tier whose first annotation is an instant is a tier of points."""
    tiers, last = by_tier(rows), max(row[3] for row in rows) / 1000 + 1
    fields = [
        ("xmin = ", 0),
        ("xmax = ", last),
        ("tiers? ", "<exists>"),
        ("size = ", len(tiers)),
        ("item []:", None),
    ]
    for n, (name, own) in enumerate(tiers.items(), 1):
        is_points = own[0][1] == own[0][2]
        entries, kind = (own, "points") if is_points else (_filled(own, last * 1000), "intervals")
        fields += [(f"item [{n}]:", None), ("class = ", '"TextTier"' if is_points else '"IntervalTier"')]
        fields += [
            ("name = ", f'"{name}"'),
            ("xmin = ", 0),
            ("xmax = ", last),
            (f"{kind}: size = ", len(entries)),
        ]
        for k, (text, start, end) in enumerate(entries, 1):
            quoted = '"' + text.replace('"', '""') + '"'
            point = [("number = ", start / 1000), ("mark = ", quoted)]
            interval = [("xmin = ", start / 1000), ("xmax = ", end / 1000), ("text = ", quoted)]
            fields += [(f"{kind} [{k}]:", None), *(point if is_points else interval)]
    if long:
        lines = [key if value is None else f"{key}{value} " for key, value in fields]
    else:
        lines = [str(value) for _, value in fields if value is not None]
    return 'File type = "ooTextFile"\nObject class = "TextGrid"\n\n' + "\n".join(lines) + "\n"


def _filled(annotations, last):
    entries, reached = [], 0
    for text, start, end in annotations:
        entries += [("", reached, start)] * (start > reached) + [(text, start, end)]
        reached = end
    return [*entries, ("", reached, last)]


def rttm(rows, file="one"):
    return "".join(
        f"SPEAKER {file} 1 {start / 1000:.3f} {(end - start) / 1000:.3f} <NA> <NA> {name} <NA> <NA>\n"
        for name, _, start, end in rows
    )
