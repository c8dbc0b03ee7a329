"""ELAN's annotation files."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from xml.etree import ElementTree

from hmstore.catalogs.sheet import MAX_BYTES
from hmstore.errors import InputError
from hmstore.tabular import cells, refuse_beyond


@dataclass(frozen=True)
class Annotation:
    """An interval in seconds of the video. An annotation without text is labelled with its tier's name."""

    tier: str
    participant: str
    label: str
    start: float
    end: float

    def whose(self, people: list[str]) -> str:
        """The person whom the tier's participant or name stands for, or "" for everyone."""
        names = (self.participant.casefold(), self.tier.casefold())
        return next((person for name in names for person in people if person.casefold() == name), "")


def read(path: Path, *, tier: str | None = None) -> list[Annotation]:
    """The annotations of all tiers, or of one."""
    refuse_beyond(path, path.stat().st_size, MAX_BYTES)
    try:
        document = ElementTree.parse(path).getroot()
    except (ElementTree.ParseError, OSError, LookupError, ValueError) as error:
        raise InputError(
            f"{path.name} cannot be read as an ELAN file ({error}). Save it again as .eaf."
        ) from error
    header = document.find("HEADER")
    if header is None or header.get("TIME_UNITS", "milliseconds") != "milliseconds":
        raise InputError(
            f"{path.name} is not an ELAN file with times in milliseconds. Save it again as .eaf."
        )
    tiers = {cells.clean(element.get("TIER_ID", "")): element for element in document.iter("TIER")}
    chosen = [name for name in tiers if tier is None or name.casefold() == tier.casefold()]
    if tier and not chosen:
        raise InputError(f'{path.name} has no tier "{tier}". Its tiers are {", ".join(tiers)}.')
    try:
        notes = _annotations(document, {name: tiers[name] for name in chosen})
        return [note for note in notes if note.end > note.start]
    except (KeyError, ValueError) as error:
        raise InputError(
            f"{path.name} has an annotation with no time of its own ({error}). "
            "Align it in ELAN, or name the tier to read in the `tier` column."
        ) from error


def _annotations(
    document: ElementTree.Element, tiers: dict[str, ElementTree.Element]
) -> Iterator[Annotation]:
    # ELAN's clock starts at the TIME_ORIGIN of its first media file.
    media = document.find("HEADER/MEDIA_DESCRIPTOR")
    origin = 0 if media is None else int(media.get("TIME_ORIGIN", 0))
    slots = {slot.get("TIME_SLOT_ID"): slot for slot in document.iter("TIME_SLOT")}
    # Ids serve only to find a parent: files that scripts wrote repeat them.
    parents = {element.get("ANNOTATION_ID"): element for element in document.iterfind("TIER/ANNOTATION/*")}
    for name, tier in tiers.items():
        for element in tier.iterfind("ANNOTATION/*"):
            timed = element
            for _ in range(100):  # A chain of parents is never this long, unless it is a loop.
                if timed.tag != "REF_ANNOTATION":
                    break
                timed = parents[timed.get("ANNOTATION_REF")]
            ends = [slots[timed.attrib[f"TIME_SLOT_REF{n}"]].attrib["TIME_VALUE"] for n in (1, 2)]
            start, end = ((int(milliseconds) + origin) / 1000 for milliseconds in ends)
            label = cells.clean(element.findtext("ANNOTATION_VALUE", "")) or name
            yield Annotation(name, cells.clean(tier.get("PARTICIPANT", "")), label, start, end)
