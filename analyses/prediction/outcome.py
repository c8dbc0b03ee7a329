"""What is to be predicted, in groups, and its permutations."""

import math
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
import pandas as pd

from hmstore import phrases
from hmstore.analyses.prediction import ridge
from hmstore.errors import NotEnoughDataError
from hmstore.schema import Array

#: Validation needs so many groups, and each of two classes in half as many.
MIN_GROUPS = 6


@dataclass(frozen=True)
class Outcome:
    """Labels of +1 and -1, or scores, in rows that are sorted by group.

    A permutation moves `carriers`, which are by default the rows, among `blocks`, by default the groups.
    Rows that share a carrier (one person's sessions, say) keep their values together; its `slots` tell apart
    those of its rows whose values can differ.
    """

    values: Array
    groups: Array
    classify: bool = True
    blocks: Array | None = None
    carriers: Array | None = None
    slots: Array | None = None

    @property
    def edges(self) -> Array:
        """The first row of each group, and the number of rows."""
        return _edges(self.groups)

    @property
    def folds(self) -> int:
        """The number of groups."""
        return len(self.edges) - 1

    def check(self, names: tuple[object, object]) -> None:
        """Refuse too few groups to leave any out."""
        if (count := self.folds) < MIN_GROUPS:
            raise NotEnoughDataError(
                f"there {'is' if count == 1 else 'are'} only {phrases.counted(count, 'group')}, and folds "
                f"that leave out whole groups need {MIN_GROUPS}"
            )
        for name, sign in zip(names, (-1, 1), strict=True):
            if self.classify and (count := len(set(self.groups[self.values == sign]))) < MIN_GROUPS // 2:
                raise NotEnoughDataError(
                    f'"{name}" occurs in only {count} of the groups, and each class needs {MIN_GROUPS // 2}'
                )

    def permuted(self, count: int, rng: np.random.Generator) -> Array:
        """(row, count): values exchanged among blocks of equal size, and shuffled within each."""
        table, carriers, slots, edges = self._carried()
        sizes, source = np.diff(edges), np.empty((count, len(table)), np.intp)
        for size in np.unique(sizes):
            starts = edges[:-1][sizes == size]
            exchanged = rng.permuted(np.tile(starts, (count, 1)), axis=1)[..., None] + np.arange(size)
            source[:, starts[:, None] + np.arange(size)] = rng.permuted(exchanged, axis=2)
        return np.asarray(table[source.T[carriers], slots[:, None]])

    def smallest_p(self) -> float:
        """The share of all permutations that change nothing, below which no test can go.

        Swapping the two classes changes nothing either, since the predictions swap with them.
        """
        table, _, _, edges = self._carried()
        blocks, swapped = (
            Counter(tuple(sorted(map(tuple, block))) for block in np.split(values, edges[1:-1]))
            for values in (table, -table)
        )
        by_size: dict[int, list[int]] = {}
        for block, count in blocks.items():
            by_size.setdefault(len(block), []).append(count)
        exchanges = math.prod(_arrangements(counts) for counts in by_size.values())
        shuffles = math.prod(_arrangements(Counter(block).values()) for block in blocks.elements())
        return (2 if self.classify and swapped == blocks else 1) / (exchanges * shuffles)

    def _carried(self) -> tuple[Array, Array, Array, Array]:
        """The values on (carrier, slot), each row's carrier and slot, and the blocks' edges in carriers."""
        rows = np.arange(len(self.values))
        carriers = rows if self.carriers is None else pd.factorize(self.carriers)[0]
        slots = np.zeros_like(rows) if self.slots is None else pd.factorize(self.slots)[0]
        table = np.zeros((carriers.max() + 1, slots.max() + 1))
        table[carriers, slots] = self.values
        edges = _edges((self.groups if self.blocks is None else self.blocks)[np.unique(carriers, True)[1]])
        return table, carriers, slots, edges


def hits(predictions: Array, y: Array) -> Array:
    return np.asarray((predictions > ridge.ZERO) == (y > 0))


def class_weights(y: Array) -> Array:
    """Weights that sum to 1 down each column, half of it in either class."""
    return np.asarray(1 / (len(y) + y * y.sum(axis=0)))


def _arrangements(counts: Collection[int]) -> int:
    """The number of distinct orders of things that occur so many times each."""
    return math.factorial(sum(counts)) // math.prod(map(math.factorial, counts))


def of_people(people: pd.DataFrame, *, by_session: bool) -> tuple[Outcome, pd.Index]:
    """The outcome of a table of `side` and `group` on (session, spouse), and the labels of its rows.

    A value is permuted at the level that it belongs to: the group, the session or the person.
    """
    rows = people.groupby("session").first() if by_session else people
    rows = rows.sort_values(["group", *rows.index.names])
    parts: dict[str, Array] = {}
    if _constant_within(rows, ["group"]):
        parts = {"carriers": rows["group"].to_numpy(), "blocks": np.zeros(len(rows))}
    elif not by_session and _constant_within(rows, ["group", "spouse"]):
        parts = {"carriers": rows.groupby(["group", "spouse"]).ngroup().to_numpy()}
    elif not by_session:
        # Partners' values move together, so only sessions with as many people can exchange them.
        sizes = rows.groupby("session")["side"].transform("size")
        rows = rows[sizes == sizes.max()]
        sessions = rows.groupby("session")
        parts = {"carriers": sessions.ngroup().to_numpy(), "slots": sessions.cumcount().to_numpy()}
    return Outcome(rows["side"].to_numpy(), rows["group"].to_numpy(), True, **parts), rows.index


def _constant_within(rows: pd.DataFrame, keys: list[str]) -> bool:
    return bool((rows.groupby(keys)["side"].nunique() == 1).all())


def _edges(groups: Array) -> Array:
    return np.append(np.sort(np.unique(groups, return_index=True)[1]), len(groups))
