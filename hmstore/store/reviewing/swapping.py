"""The rules for putting a swap, and for a change that was made under other swaps than are in force."""

from collections import Counter
from collections.abc import Iterable

from hmstore import phrases
from hmstore.store.commits import exchanging
from hmstore.store.reviewing.changes import Change
from hmstore.store.reviewing.refusing import Refusal, whom_and_when
from hmstore.store.storage import layout
from hmstore.store.storage.marks import ON_A_FACE, Mark, MarkKind, Review
from hmstore.store.storage.snapshot import Snapshot


def check(snapshot: Snapshot, row: int, review: Review, swap: Mark) -> None:
    cast, fps = snapshot.records(layout.PEOPLE, [row])[0] or [], snapshot.layout.fps
    length = int(snapshot.cells(layout.N_FRAMES, [row])[0])
    if absent := [name for name in (swap.spouse, swap.other) if name not in cast]:
        raise Refusal(f"the session has no track of {absent[0]}. It has {phrases.joined(cast) or 'nobody'}.")
    if not layout.frames_in(swap.start, swap.end, fps, length):
        raise Refusal(f"it holds no frame of the session, which lasts {length / fps:.6g} s.")
    for other in review.of_kind(MarkKind.SWAPPED):
        if other.identity != swap.identity and exchanging.clash(swap, other):
            raise Refusal(
                f"nobody can be in two swaps at once. Shorten or lift this one first: {whom_and_when(other)}."
            )


def as_served(
    change: Change, review: Review, batch: Iterable[Mark], coded: list[layout.Interval]
) -> list[Mark]:
    """A change's mark under the swaps that are in force, on the face on which its reviewer saw it."""
    if not (change.track and exchanging.is_on_a_face(change.mark, coded)):
        return [change.mark]
    now = review.of_kind(MarkKind.SWAPPED)
    seen = _seen(change, now, [*batch, *_logged(review)])
    gone, come = _without(seen, now), _without(now, seen)
    pieces = exchanging.exchanged([change.mark], [*gone, *come], coded)
    return exchanging.rejoined(pieces, exchanging.edges_of([*gone, *come]), coded)


def parted(review: Review, lifted: list[Mark]) -> list[Mark]:
    """The marks, among them those to be lifted that are pieces of one which a swap has split for a while."""
    found, edges = review.marks, exchanging.edges_of(_logged(review))
    for piece in lifted:
        if piece.kind in ON_A_FACE and all(mark.identity != piece.identity for mark in found):
            cuts = edges & {piece.start, piece.end}
            split = [exchanging.split(mark, cuts) for mark in found]
            holds = [any(each.identity == piece.identity for each in pieces) for pieces in split]
            found = [each for n, mark in enumerate(found) for each in (split[n] if holds[n] else [mark])]
    return found


def _logged(review: Review) -> list[Mark]:
    """Every swap that a reviewer has put in the session."""
    entries = [entry for entry in review.log if entry.get("kind") == MarkKind.SWAPPED]
    return [Mark(**entry) for entry in entries if "lifted" not in entry]


def _seen(change: Change, now: list[Mark], earlier: list[Mark]) -> list[Mark]:
    """The swaps that a change names. Those of one batch share their time, so it may name one twice."""
    known = dict.fromkeys([*now, *reversed(earlier)])
    seen = []
    for at, count in Counter(change.swaps).items():
        alike = [swap for swap in known if swap.at == at]
        if not alike:
            raise Refusal("it was made under a swap that the store does not have, so its person is in doubt.")
        seen += alike[:count]
    return seen


def _without(swaps: list[Mark], others: list[Mark]) -> list[Mark]:
    return [swap for swap in swaps if all(swap.identity != other.identity for other in others)]
