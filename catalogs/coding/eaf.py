"""ELAN's own files.

pympi is of no use here: it keeps one annotation per id, which scripts repeat, and gives an unaligned slot
no time.
"""

import math
import re
from pathlib import Path
from urllib.parse import unquote
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

import numpy as np

from hmstore import schema
from hmstore.catalogs.coding.tiers import Annotations, Medium, Observation, Tier
from hmstore.errors import InputError
from hmstore.tabular import cells

#: A start and an end in milliseconds.
Span = tuple[float, float]


def read(path: Path) -> list[Observation]:
    try:
        document = ElementTree.parse(path).getroot()
        header = document.find("HEADER")
        if header is None or header.get("TIME_UNITS", "milliseconds") != "milliseconds":
            raise ValueError("it has no header with times in milliseconds")
        return [Observation("", _tiers(document), _media(header))]
    except (ElementTree.ParseError, OSError, LookupError, ValueError, RecursionError) as error:
        cause = f"it refers to {error}, which it lacks" if isinstance(error, KeyError) else error
        raise InputError(
            f"{path.name} cannot be read as an ELAN file ({cause}). Open it in ELAN, and save it again."
        ) from error


def _media(header: Element) -> list[Medium]:
    return [
        Medium(
            unquote(medium.get("MEDIA_URL") or medium.get("RELATIVE_MEDIA_URL", "")),
            int(medium.get("TIME_ORIGIN", 0)) / 1000,
        )
        for medium in header.findall("MEDIA_DESCRIPTOR")
    ]


def _tiers(document: Element) -> list[Tier]:
    elements = document.findall("TIER")
    numbers = {element.get("TIER_ID"): number for number, element in enumerate(elements)}
    parents = [numbers.get(element.get("PARENT_REF", "")) for element in elements]
    notes = [[note for wrapper in element for note in wrapper] for element in elements]

    def depth(number: int) -> int:
        parent = parents[number]
        return 0 if parent is None else 1 + depth(parent)

    times = _Times(document, [notes[number] for number in sorted(range(len(notes)), key=depth)])
    tiers = []
    for element, own in zip(elements, notes, strict=True):
        texts = [note.findtext("ANNOTATION_VALUE", "") for note in own]
        cleaned = {text: cells.clean(text) for text in set(texts)}
        spans = zip(texts, map(times.span, own), strict=True)
        annotations = [(cleaned[text], start / 1000, end / 1000) for text, (start, end) in spans]
        name, participant = (cells.clean(element.get(key, "")) for key in ("TIER_ID", "PARTICIPANT"))
        tiers.append(Tier(name, Annotations.of(annotations), participant))
        _recognise(tiers[-1], element.get("LINGUISTIC_TYPE_REF", ""))
    for tier, parent in zip(tiers, parents, strict=True):
        tier.parent = None if parent is None else tiers[parent]
    listed = {each.get("NAME"): each.text or "" for each in document.iterfind("HEADER/PROPERTY")}
    for tier, element in zip(tiers, elements, strict=True):
        if exported := listed.get(f"{schema.EXPORTED_TIMES}{element.get('TIER_ID')}"):
            tier.struck = _struck(tier, exported, tiers)
    return tiers


def _recognise(tier: Tier, kind: str) -> None:
    """Mark a tier that hmstore exported."""
    for prefix in (schema.CODED_TIER, schema.DETECTED_TIER):
        if kind.startswith(prefix):
            tier.exported_as, tier.is_detected = kind.removeprefix(prefix), prefix == schema.DETECTED_TIER
            tier.annotations = _with_instants(tier.annotations)


def _with_instants(exported: Annotations) -> Annotations:
    """ELAN has no instants, so a millisecond stands for one."""
    is_instant = np.rint(1000 * (exported.ends - exported.starts)) == 1
    return Annotations(exported.texts, exported.starts, np.where(is_instant, exported.starts, exported.ends))


def _struck(tier: Tier, spans: str, tiers: list[Tier]) -> Annotations:
    """Of the spans that a tier was exported with, those that its person no longer has under its label."""
    times = re.findall(r"(\d+)-(\d+)", spans)
    first = _with_instants(
        Annotations.of([(tier.exported_as, int(a) / 1000, int(b) / 1000) for a, b in times])
    )
    theirs = [other for other in tiers if other.participant == tier.participant and not other.is_detected]
    kept = {(text or other.exported_as, *span) for other in theirs for text, *span in other.annotations}
    return first[np.array([event not in kept for event in first], bool)]


class _Times:
    """The times that ELAN shows for the annotations of some tiers, of which parents come first."""

    def __init__(self, document: Element, tiers: list[list[Element]]):
        slots = document.findall("TIME_ORDER/TIME_SLOT")
        self._slots = {slot.get("TIME_SLOT_ID"): float(slot.get("TIME_VALUE") or "nan") for slot in slots}
        self._unaligned = {slot for slot, time in self._slots.items() if math.isnan(time)}
        # Ids serve only to find a parent: files that scripts wrote repeat them.
        self._by_id = {note.get("ANNOTATION_ID"): note for tier in tiers for note in tier}
        #: Of an annotation that refers to another, its place among its siblings, and their number.
        self._shares: dict[Element, tuple[int, int]] = {}
        for tier in tiers:
            self._share([note for note in tier if note.tag == "REF_ANNOTATION"])
            if self._unaligned:
                self._interpolate(tier)
        if self._unaligned:
            self._interpolate_in_order()

    def span(self, note: Element) -> Span:
        if note not in self._shares:
            return self._slots[note.get("TIME_SLOT_REF1")], self._slots[note.get("TIME_SLOT_REF2")]
        start, end = self.span(self._by_id[note.get("ANNOTATION_REF")])
        place, count = self._shares[note]
        return start + (end - start) * place // count, start + (end - start) * (place + 1) // count

    def _share(self, notes: list[Element]) -> None:
        """The parts of a symbolic subdivision divide their parent evenly. Each names the one before it."""
        children: dict[str | None, list[Element]] = {}
        for note in notes:
            children.setdefault(note.get("ANNOTATION_REF"), []).append(note)
        for parts in children.values():
            for place, note in enumerate(_chained(parts) if len(parts) > 1 else parts):
                self._shares[note] = place, len(parts)

    def _interpolate(self, tier: list[Element]) -> None:
        """Along a chain of annotations, unaligned slots lie evenly between the two that have a time."""
        following = {note.get("TIME_SLOT_REF1"): note.get("TIME_SLOT_REF2") for note in tier}
        following.pop(None, None)
        for first in [slot for slot in following if slot not in self._unaligned]:
            between, last = [], following[first]
            while last in self._unaligned and last in following:
                between.append(last)
                last = following.pop(last)
            if last not in self._unaligned:
                step = (self._slots[last] - self._slots[first]) // (len(between) + 1)
                self._slots |= {slot: self._slots[first] + n * step for n, slot in enumerate(between, 1)}
                self._unaligned.difference_update(between)

    def _interpolate_in_order(self) -> None:
        """Slots that are in no such chain, as after an import, lie between their neighbours in the file."""
        times = np.array(list(self._slots.values()))
        known = np.flatnonzero(~np.isnan(times))
        if len(known):
            filled = np.interp(np.arange(len(times)), known, times[known], left=np.nan, right=np.nan)
            self._slots = dict(zip(self._slots, np.floor(filled).tolist(), strict=True))


def _chained(parts: list[Element]) -> list[Element]:
    """Siblings in the order of their links or, where those make no chain, of the file."""
    after = {note.get("PREVIOUS_ANNOTATION"): note for note in parts}
    chain, previous = [], None
    while previous in after:
        chain.append(after.pop(previous))
        previous = chain[-1].get("ANNOTATION_ID")
    return chain if len(chain) == len(parts) else parts
