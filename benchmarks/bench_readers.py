"""Reading other tools' tables and catalogs, and writing CSV, beside pandas."""

from __future__ import annotations

import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from first_read import first_read, target
from harness import SHARED, Row, timed

from hmstore import catalogs, tabular

TABLES = SHARED / "data" / "tables"
IMPORTS = """
import dask.array, openpyxl, pandas, python_calamine
from hmstore.readers import read, read_ratings
"""


def lengthened(source: Path, folder: Path, rows: int, separator: str = ",") -> Path:
    """A real file's rows over and over, with frames and timestamps that run on."""
    header, *lines = source.read_text().splitlines()
    names = [name.strip() for name in header.split(separator)]
    cells = [line.split(separator) for line in lines]
    with (folder / source.name).open("w") as file:
        print(header, file=file)
        for n in range(rows):
            row = cells[n % len(cells)]
            for name, text in (("frame", f"{n + 1}"), ("timestamp", f" {n / 30:.3f}")):
                if name in names:
                    row[names.index(name)] = text
            print(separator.join(row), file=file)
    return folder / source.name


def beside_pandas(task: str, path: Path, ours: str, theirs: str = "read_csv(path)") -> Row:
    peer, note = f"pandas.{theirs.partition('(')[0]}", f"{path.stat().st_size / 1e6:.3g} MB"
    seconds, peers = first_read(ours, path, IMPORTS), first_read(f"pandas.{theirs}", path, IMPORTS)
    return Row(f"read {task}", seconds, peer, peers, target(peers), note)


def other_layouts(folder: Path, frames: int) -> Iterator[Row]:
    """Simulated values, laid out as other tools write them."""
    random, index, path = np.random.default_rng(0), np.arange(frames), folder / "simulated.txt"

    def values(count: int) -> pd.DataFrame:
        return pd.DataFrame(random.random((frames, count)).round(9)).add_prefix("value")

    values(300).assign(time=(index * 1000 / 30).round(3)).to_csv(path, index=False)
    yield beside_pandas("a MediaPipe script's table", path, "read(path, 'solo', fps=30)")
    codes = [f"10:{n // 3600 % 60:02}:{n // 60 % 60:02}:{n % 60:02}.169" for n in index]
    values(61).assign(Timecode=codes, BlendShapeCount=61).to_csv(path, index=False)
    yield beside_pandas("Live Link Face", path, "read(path, 'solo')")
    table = values(9).astype(object).assign(Gender="Female")
    table[index % 100 < 10] = "FIT_FAILED"
    table.insert(0, "Video Time", pd.to_datetime(index / 30, unit="s").strftime("%H:%M:%S.%f").str[:-3])
    table.to_csv(path, sep="\t", index=False)
    theirs = "read_csv(path, sep='\\t', na_values='FIT_FAILED')"
    yield beside_pandas("FaceReader", path, "read(path, 'solo')", theirs)


def recordings(folder: Path, frames: int) -> Iterator[Row]:
    for task, name in (("OpenFace 2", "openface/demo.csv"), ("py-feat", "pyfeat/001.csv")):
        yield beside_pandas(
            task, lengthened(TABLES / name, folder, frames), "read(path, 'solo', default_fps=30)"
        )
    path = lengthened(TABLES / "mea" / "200_01.txt", folder, 10 * frames, " ")
    yield beside_pandas("motion energy", path, "read(path, fps=25)", "read_csv(path, sep=' ')")
    path = TABLES / "carma" / "clip_rater1.xlsx"
    yield beside_pandas("a CARMA workbook", path, "read_ratings(path)", "read_excel(path, engine='openpyxl')")


def catalog(folder: Path, sessions: int) -> Row:
    people = pd.MultiIndex.from_product([[f"s{n}" for n in range(sessions)], ["wife", "husband"]])
    table = people.to_frame(index=False, name=["session", "spouse"])
    files = table.assign(file=table["session"] + ".mp4", position=["left", "right"] * sessions)
    files.to_csv(folder / "recordings.csv", index=False)
    for name in files["file"].unique():
        (folder / name).touch()
    table[::2][["session"]].assign(group=np.arange(sessions) // 4).to_csv(
        folder / "sessions.csv", index=False
    )
    scores = pd.concat(table.assign(rater=rater, a=1, b=2, c=3, d=4.5) for rater in "xyz")
    scores.to_csv(folder / "scores.csv", index=False)
    return Row(f"check a catalog of {sessions:,} sessions", timed(lambda: catalogs.read(folder), repeat=2))


def writing(folder: Path, count: int) -> Row:
    values = np.random.default_rng(0).normal(size=(count, 5)).astype("float32")
    frame = pd.DataFrame(values).assign(session="=s1", spouse="wife")
    ours = timed(lambda: tabular.write_csv(frame, folder / "ours.csv"), repeat=2)
    theirs = timed(lambda: frame.to_csv(folder / "theirs.csv", index=False))
    return Row(f"write {count:,} rows of CSV", ours, "DataFrame.to_csv", theirs, 2)


def rows(scale: float) -> Iterator[Row]:
    frames = round(18_000 * scale)
    with tempfile.TemporaryDirectory() as folder:
        yield from recordings(Path(folder), frames)
        yield from other_layouts(Path(folder), frames)
        yield catalog(Path(folder), round(574 * scale))
        yield writing(Path(folder), 10 * frames)
