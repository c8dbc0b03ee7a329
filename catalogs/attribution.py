"""Whose a tier's annotations are, and which labels keep tiers apart."""

import functools
import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from hmstore.catalogs.coding.tiers import Annotations, Tier
from hmstore.tabular import cells

EVERYONE = ""

#: Words by which a tier is somebody's, though the session may have no such person.
_STAFF = {"experimenter", "examiner", "interviewer", "researcher", "confederate", "stranger", "assistant"}
_KIN = {
    "mother", "mom", "mum", "father", "dad", "parent", "caregiver", "adult", "infant", "baby", "child",
    "sibling", "wife", "husband", "partner", "therapist", "client", "patient", "doctor", "teacher", "student",
    "sister", "brother", "grandma", "grandpa", "grandmother", "grandfather", "toddler", "nurse",
}  # fmt: skip
_ALIKE = (
    {"mother", "mom", "mum", "parent", "caregiver", "adult"},
    {"father", "dad", "parent", "caregiver", "adult"},
    {"infant", "baby", "child", "toddler"},
    {"client", "patient"},
)
#: Unlike those, these never mean two people of one family.
_SYNONYMS = ({"mother", "mom", "mum"}, {"father", "dad"}, {"infant", "baby"}, {"client", "patient"})
#: How CHAT transcripts, and the schemes that follow them, name their speakers.
_CHAT = {
    "CHI": "child",
    "MOT": "mother",
    "FAT": "father",
    "SIB": "sibling",
    "INV": "researcher",
    "EXP": "experimenter",
}
_CODE = re.compile(r"(?<![A-Za-z])[A-Z]{3}(?![A-Za-z])")
_NUMBERED = re.compile(r"(?:speaker|spk|participant|person|subject) (?:\d+|[a-z])\b")
#: After these, a person in a tier's name is the one who is looked at, spoken to or held.
_TOWARDS = {"to", "at", "on", "with", "toward", "towards", "from", "and", "vs", "touch", "hold", "holding"}
_WORD = re.compile(r"[A-Z]?[^\W\d_A-Z]+|[A-Z]+(?![a-z])|\d+")


def whose(tier: Tier, people: Sequence[str], roles: Collection[str]) -> str | None:
    """One of a session's `people`, EVERYONE, or None for a stranger. `roles` are those of the whole study."""
    if tier.is_behavior:
        return EVERYONE
    for name in (tier.participant, tier.name):
        if found := [person for person in people if _words(person) == _words(name) != ()]:
            return found[0]
    if _is_staff(tier.participant):
        return None
    for name in (tier.participant, tier.name):
        if subject := _subject(name, [*people, *roles, *_STAFF, *_KIN]):
            words = {subject} if subject in (*people, *roles) else _synonyms(subject)
            return next((person for person in people if person in words), None)
    if tier.person or _NUMBERED.match(" ".join(_words(tier.name))):
        return None
    return EVERYONE


def _synonyms(role: str) -> set[str]:
    return next((words for words in _SYNONYMS if role in words), {role})


def may_be(tier: Tier, spouse: str, roles: Collection[str]) -> bool:
    """Whether an unknown person's tier may be that of `spouse`, under an id or another word for the role."""
    alike = {word for words in _ALIKE if spouse in words for word in words}
    others = [*roles, *_STAFF, *(_KIN - alike if spouse in _KIN else ())]
    return not any(_subject(name, others) for name in (tier.participant, tier.name))


def identity(tier: Tier) -> str:
    """What the tiers of one stranger have in common."""
    numbered = _NUMBERED.match(" ".join(_words(tier.name)))
    return tier.person or (numbered[0] if numbered else _subject(tier.name, _KIN) or tier.name)


def _is_staff(name: str) -> bool:
    return not _STAFF.isdisjoint(_words(_spelt_out(name)))


def _spelt_out(name: str) -> str:
    return _CODE.sub(lambda code: _CHAT.get(code[0], code[0]), name)


@functools.lru_cache(maxsize=2**12)
def _words(name: str) -> tuple[str, ...]:
    return tuple(word.casefold() for word in _WORD.findall(name))


def _subject(name: str, persons: Collection[str]) -> str:
    return _at_edge(_words(name), persons) or _at_edge(_words(_spelt_out(name)), persons)


def _at_edge(words: tuple[str, ...], persons: Iterable[str]) -> str:
    """The person whom a name starts with, as `mother_gaze` does, or else ends with, as `gaze@mother`."""
    # The longest first, so that `child 2` is not taken for `child`.
    known = sorted(((person, _words(person)) for person in persons), key=lambda pair: -len(pair[1]))
    for person, own in known:
        if own and words[: len(own)] == own:
            rest = tuple(word for word in words[len(own) :] if word != "and")
            is_joint = any(other and other != own and rest[: len(other)] == other for _, other in known)
            return "" if is_joint or rest[:1] == ("directed",) else person
    for person, own in known:
        if own and words[-len(own) :] == own and words[-len(own) - 1] not in _TOWARDS:
            return person
    return ""


@dataclass(frozen=True)
class Taken:
    """A tier that a row of the catalog reads."""

    tier: Tier
    spouse: str
    #: The label that the row gives to all its annotations, if any.
    label: str
    #: The label of an annotation that has no text, on a tier that has no name.
    fallback: str

    @property
    def kind(self) -> str:
        """What the tier codes: its name less its person's, so that `mother_gaze` is as `infant_gaze`."""
        name = "" if self.tier.is_behavior or self.tier.exported_as else self.tier.name
        others = sorted(_synonyms(self.spouse).intersection(_words(name)) - {self.spouse})
        for person in filter(None, (self.tier.person, self.spouse, *others) if self.spouse else ()):
            name = re.sub(rf"(?i)^{re.escape(person)}|{re.escape(person)}$", "", name, count=1)
        return name.strip(" _-.@:/()")

    def texts(self) -> set[str]:
        return set() if self.label else set(self.tier.annotations.texts) - {""}

    def labelled(self, shared: Collection[tuple[str, str]]) -> Annotations:
        kind, blank = self.kind, self.label or self.tier.exported_as or self.tier.name or self.fallback
        apart = {text for text in self.texts() if kind and (kind.casefold(), _key(text)) in shared}
        labels = {text: f"{kind}:{text}" if text in apart else text for text in self.texts()}
        codes, texts = pd.factorize(self.tier.annotations.texts)
        return replace(
            self.tier.annotations, texts=np.array([labels.get(t, blank) for t in texts], object)[codes]
        )


def shared_texts(tiers: Iterable[Taken]) -> set[tuple[str, str]]:
    """The kinds of tier and texts that would run together in a session.

    A word does so in the tiers of one person. A number means nothing by itself, and does so with any other.
    """
    users: dict[str, set[tuple[str, str]]] = {}
    for taken in tiers:
        if taken.tier.exported_as:  # Its texts are labels already.
            continue
        user = taken.kind.casefold(), taken.spouse
        for key in set(map(_key, taken.texts())):
            users.setdefault(key, set()).add(user)
    return {
        (kind, key)
        for key, own in users.items()
        for kind, spouse in own
        for other, theirs in own
        if kind != other and (key == "" or spouse == theirs or EVERYONE in (spouse, theirs))
    }


def _key(text: str) -> str:
    return "" if cells.is_number(text) else text
