"""After any edits and ingests, a store reads as one built afresh, plus what came from elsewhere."""

import itertools
import random
import shutil
from dataclasses import dataclass, field

import coding_files
import numpy as np
import pandas as pd
import pytest
import xarray as xr

import hmstore as hm

pytestmark = pytest.mark.filterwarnings("ignore")

FPS, FRAMES = 10, 40
ROLES = ["wife", "husband", "mother", "child"]


@dataclass
class Session:
    """A catalog's rows about one file of two faces, and what the user has added."""

    name: str
    file: int
    #: By role, the face: a column of the file.
    faces: dict
    offset: int = 0
    columns: dict = field(default_factory=dict)
    ages: dict = field(default_factory=dict)
    scores: dict = field(default_factory=dict)
    events: list = field(default_factory=list)
    #: Whether a coding file, which counts the recording's seconds, is read.
    coded: bool = False
    rated: list = field(default_factory=list)
    #: Each is a face and a second of the file.
    marks: set = field(default_factory=set)
    own_scores: dict = field(default_factory=dict)
    own_events: list = field(default_factory=list)


class Lab:
    """A catalog that is edited at random, with its store."""

    def __init__(self, root, seed):
        self.root, self.random, self.numbers = root, random.Random(seed), itertools.count()
        self.folder, self.title = root / "catalog", "A study"
        self.sessions, self.deleted = [], []
        self.folder.mkdir()
        (self.folder / "rating.csv").write_text("Second,Rating\n2,10\n4,20\n")
        rows = [("wife_gaze", "1", 500, 1500), ("child_smile", "1", 0, 800), ("task", "a", 3500, 3500)]
        (self.folder / "coding.eaf").write_text(coding_files.eaf(rows))
        self.add(), self.add()
        self.store = hm.create(root / "study.hm", fps=FPS)
        self.ingest()

    def pick(self):
        session = self.random.choice(self.sessions)
        return session, self.random.choice(list(session.faces))

    def add(self):
        number = next(self.numbers)
        values = np.random.default_rng(number).random((FRAMES, 2)).round(3)
        pd.DataFrame(values, columns=["x", "y"]).to_csv(self.folder / f"{number}.csv", index=False)
        faces = dict(zip(self.random.sample(ROLES, 2), "xy", strict=True))
        session = Session(f"s{number}", number, faces, columns={"group": f"g{number % 2}"}, coded=number == 0)
        self.sessions.insert(self.random.randint(0, len(self.sessions)), session)

    def delete(self):
        if len(self.sessions) > 1:
            self.deleted.append(self.sessions.pop(self.random.randrange(len(self.sessions))))

    def put_back(self):
        if self.deleted:
            self.sessions.append(self.deleted.pop(0))

    def rename(self):
        self.pick()[0].name = f"n{next(self.numbers)}"

    def exchange_names(self):
        one, other = self.pick()[0], self.pick()[0]
        one.name, other.name = other.name, one.name

    def move(self):
        self.folder = self.folder.rename(self.root / f"moved{next(self.numbers)}")

    def swap(self):
        session, _ = self.pick()
        session.faces = dict(zip(session.faces, reversed(session.faces.values()), strict=True))

    def shift(self):
        self.pick()[0].offset = self.random.choice([-1, 0, 1, 2])

    def rename_role(self):
        """An ingest follows: if both of two roles were renamed beside a swap, nothing could tell."""
        session, old = self.pick()
        new = self.random.choice([role for role in ROLES if role not in session.faces])
        for facts in (session.faces, session.ages, session.scores, session.own_scores):
            items = [(new if key == old else key, value) for key, value in facts.items()]
            facts.clear(), facts.update(items)
        session.rated = [new if role == old else role for role in session.rated]
        for events in (session.events, session.own_events):
            events[:] = [(new if role == old else role, *rest) for role, *rest in events]
        self.ingest()

    def describe(self):
        session, role = self.pick()
        session.columns[self.random.choice(["topic", "visit"])] = self.random.choice(["", "1", "2.5", "late"])
        session.ages[role] = self.random.choice(["", "31", "40"])

    def score(self):
        session, role = self.pick()
        cell = self.random.choice(["blame", "warmth"]), self.random.choice(["r1", "r2"])
        session.scores.setdefault(role, {})[cell] = self.random.randint(1, 9)

    def code(self):
        session, role = self.pick()
        start = self.random.randint(0, 2)
        session.events.append((self.random.choice([role, ""]), self.random.choice("abc"), start, start + 1))

    def code_a_file(self):
        session, _ = self.pick()
        session.coded = not session.coded

    def rate(self):
        session, role = self.pick()
        session.rated = [] if session.rated else [role]

    def empty_a_table(self):
        table = self.random.choice(["columns", "ages", "scores", "events"])
        for session in self.sessions:
            getattr(session, table).clear()

    def retitle(self):
        self.title = self.random.choice(["", "A study", "Another"])

    def mark(self):
        self.ingest()
        session, role = self.pick()
        second = self.random.randint(max(0, -session.offset), 3)
        session.marks.add((session.faces[role], second))
        self.store.exclude(exclusions(session, {(session.faces[role], second)}))

    def annotate(self):
        self.ingest()
        session, role = self.pick()
        session.own_scores[role], session.own_events = {("blame", "me"): 5}, [(role, "mine", 0, 1)]
        write_own(self.store, session)

    def save(self, folder):
        for table, (columns, rows) in tables(self.sessions).items():
            (folder / f"{table}.csv").unlink(missing_ok=True)
            if rows:
                pd.DataFrame(rows, columns=columns).to_csv(folder / f"{table}.csv", index=False)
        (folder / "catalog.toml").write_text(f'name = "{self.title}"' if self.title else "")

    def ingest(self):
        self.save(self.folder)
        assert not hm.ingest(self.folder, self.store, workers=1).failures

    def afresh(self):
        place = self.root / f"fresh{next(self.numbers)}"
        store = hm.ingest(shutil.copytree(self.folder, place), place / "fresh.hm", fps=FPS, workers=1)
        for session in self.sessions:
            if session.marks:
                store.exclude(exclusions(session, session.marks))
            write_own(store, session)
        return store


def tables(sessions):
    people = [(s, role) for s in sessions for role in s.faces]
    scores = [
        (s.name, role, rater, *(s.scores[role].get((code, rater)) for code in ("blame", "warmth")))
        for s, role in people
        for rater in sorted({rater for _, rater in s.scores.get(role, {})})
    ]
    return {
        "recordings": (
            ["session", "spouse", "file", "column", "fps", "offset", "age"],
            [(s.name, r, f"{s.file}.csv", s.faces[r], FPS, s.offset, s.ages.get(r)) for s, r in people],
        ),
        "sessions": (
            ["session", "group", "topic", "visit"],
            [{"session": s.name} | s.columns for s in sessions if s.columns],
        ),
        "scores": (["session", "spouse", "rater", "blame", "warmth"], scores),
        "events": (
            ["session", "spouse", "label", "start", "end", "file"],
            [(s.name, *event, "") for s in sessions for event in s.events]
            + [(s.name, "", "", "", "", "coding.eaf") for s in sessions if s.coded],
        ),
        "ratings": (
            ["session", "spouse", "rater", "file"],
            [(s.name, role, "dial", "rating.csv") for s in sessions for role in s.rated],
        ),
    }


def exclusions(session, marks):
    roles = {face: role for role, face in session.faces.items()}
    starts = [(roles[face], second + session.offset) for face, second in marks]
    rows = [(session.name, role, start, start + 1) for role, start in starts if start >= 0]
    return pd.DataFrame(rows, columns=["session", "spouse", "start", "end"])


def write_own(store, session):
    for role, cells in session.own_scores.items():
        for (code, rater), value in cells.items():
            coords = {"session": [session.name], "spouse": [role], "code": [code], "rater": [rater]}
            store.write(xr.DataArray(np.full((1, 1, 1, 1), value), coords, name="scores"))
    if session.own_events:
        rows = [(session.name, *event) for event in session.own_events]
        store.set_events(pd.DataFrame(rows, columns=["session", "spouse", "label", "start", "end"]))


def read(store):
    """Everything, but for the order of what the user has added."""
    data = store.dataset(dask=False).load()
    data = data.sortby([dim for dim in ("code", "rater") if dim in data.dims])
    marks = [sorted(table.itertuples(index=False)) for table in (store.events, store.exclusions)]
    return data, (store.sessions, store.spouses, store.attrs, list(store.people().index), marks)


EDITS = [
    *(Lab.add, Lab.delete, Lab.put_back, Lab.rename, Lab.exchange_names, Lab.move, Lab.swap, Lab.shift),
    *(Lab.rename_role, Lab.describe, Lab.score, Lab.code, Lab.rate, Lab.empty_a_table, Lab.retitle),
    *(Lab.mark, Lab.annotate, Lab.code_a_file),
]


@pytest.mark.parametrize("seed", range(4))
def test_the_store_reads_as_built_afresh_with_what_the_user_added(tmp_path, seed):
    lab = Lab(tmp_path, seed)
    lab.mark(), lab.annotate()
    edits = lab.random.sample(EDITS * 2, 2 * len(EDITS))
    for start in range(0, len(edits), 5):
        for edit in edits[start : start + 5]:
            edit(lab)
        lab.ingest()
        (data, facts), (fresh_data, fresh_facts) = read(lab.store), read(lab.afresh())
        assert facts == fresh_facts
        xr.testing.assert_identical(data, fresh_data)
    version = lab.store.version
    lab.ingest()
    assert lab.store.version == version and lab.store.verify() == []
