"""Tiers of events as a document of ELAN's."""

import math
import mimetypes
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement

from hmstore import schema
from hmstore.store.queries.labels import CODED

_ROOT = {
    "AUTHOR": "",
    "FORMAT": "2.8",
    "VERSION": "2.8",
    "xmlns:xsi": "http://www.w3.org/2001/XMLSchema-instance",
    "xsi:noNamespaceSchemaLocation": "http://www.mpi.nl/tools/elan/EAFv2.8.xsd",
}
#: XML has no way to hold these.
_CONTROLS = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")

_Spans = list[tuple[int, int]]


@dataclass
class Tier:
    """One person's events of one label and source, in seconds. A blank person is everyone."""

    spouse: str
    label: str
    source: str
    spans: list[tuple[float, float]] = field(default_factory=list)

    @property
    def kind(self) -> str:
        """Its linguistic type, by which ingest knows the tier again, also if it is renamed."""
        return f"{schema.CODED_TIER if self.source == CODED else schema.DETECTED_TIER}{self.label}"

    @property
    def name(self) -> str:
        is_built_in = self.source in (schema.GESTURES.name, schema.BLINKS.name)
        how = CODED if self.source == CODED else "detected" if is_built_in else f"detected in {self.source}"
        return f"{self.spouse or 'everyone'}: {self.label} ({how})"


def write(path: Path, tiers: Sequence[Tier], media: Iterable[Path]) -> None:
    root = Element("ANNOTATION_DOCUMENT", _ROOT, DATE=datetime.now(UTC).isoformat(timespec="seconds"))
    header = SubElement(root, "HEADER", MEDIA_FILE="", TIME_UNITS="milliseconds")
    for video in media:
        kind = mimetypes.guess_type(video.name)[0] or "video/*"
        SubElement(header, "MEDIA_DESCRIPTOR", MEDIA_URL=video.absolute().as_uri(), MIME_TYPE=kind)
    count = _add_tiers(root, header, _separated(tiers))
    SubElement(header, "PROPERTY", NAME="lastUsedAnnotationId").text = str(count)
    for kind in dict.fromkeys(tier.kind for tier in tiers):
        SubElement(
            root,
            "LINGUISTIC_TYPE",
            LINGUISTIC_TYPE_ID=kind,
            TIME_ALIGNABLE="true",
            GRAPHIC_REFERENCES="false",
        )
    ElementTree.indent(root)
    text = ElementTree.tostring(root, "unicode")
    with path.open("x", encoding="utf-8") as file:
        file.write(f'<?xml version="1.0" encoding="UTF-8"?>\n{_CONTROLS.sub(" ", text)}\n')


def _separated(tiers: Sequence[Tier]) -> dict[str, tuple[Tier, _Spans]]:
    """Each layer of each tier, under a name of its own."""
    layers: dict[str, tuple[Tier, _Spans]] = {}
    for tier in tiers:
        for spans in _layers(tier.spans):
            name, number = tier.name, 1
            while name in layers:
                number += 1
                name = f"{tier.name} {number}"
            layers[name] = tier, spans
    return layers


def _add_tiers(root: Element, header: Element, layers: dict[str, tuple[Tier, _Spans]]) -> int:
    """Add the tiers and the times that they refer to, and give the number of annotations."""
    order, count = SubElement(root, "TIME_ORDER"), 0
    slots: list[tuple[int, dict[str, str], str]] = []
    for name, (tier, spans) in layers.items():
        element = SubElement(root, "TIER", TIER_ID=name, LINGUISTIC_TYPE_REF=tier.kind)
        if tier.spouse:
            element.set("PARTICIPANT", tier.spouse)
        if tier.source == CODED:
            record = SubElement(header, "PROPERTY", NAME=f"{schema.EXPORTED_TIMES}{name}")
            record.text = " ".join(f"{start}-{end}" for start, end in spans)
        for start, end in spans:
            count += 1
            wrapper = SubElement(element, "ANNOTATION")
            note = SubElement(wrapper, "ALIGNABLE_ANNOTATION", ANNOTATION_ID=f"a{count}")
            SubElement(note, "ANNOTATION_VALUE").text = tier.label
            slots += [(start, note.attrib, "TIME_SLOT_REF1"), (end, note.attrib, "TIME_SLOT_REF2")]
    for number, (time, attributes, key) in enumerate(sorted(slots, key=lambda slot: slot[0]), start=1):
        attributes[key] = f"ts{number}"
        SubElement(order, "TIME_SLOT", TIME_SLOT_ID=f"ts{number}", TIME_VALUE=str(time))
    return count


def _layers(spans: Iterable[tuple[float, float]]) -> list[_Spans]:
    """In milliseconds. ELAN has no instants, and lets no two annotations of a tier overlap."""
    layers: list[_Spans] = [[]]
    for span in sorted(spans):
        # Rounded up, a frame's time would fall to the next frame.
        start, end = (math.floor(round(1000 * time, 3)) for time in span)
        free = next((layer for layer in layers if not layer or layer[-1][1] <= start), None)
        if free is None:
            layers.append(free := [])
        free.append((start, max(end, start + 1)))
    return layers
