"""A quick look at the files before any tracking: their frame rates, and who is in them."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from hmstore import readers, schema, tracking
from hmstore.ingesting.job import Job
from hmstore.ingesting.workers import surviving
from hmstore.tracking import video

#: Videos that are looked at to tell whether a corpus shows pairs. It does if one in so many shows a pair.
_SAMPLE, _PAIRS_ONE_IN = 6, 3
PAIR: dict[str, schema.Position] = {"left": "left", "right": "right"}
SOLO: dict[str, schema.Position] = {"solo": None}


@dataclass
class Survey:
    """A quick look at a session's files, which finds most faults before any tracking starts."""

    job: Job
    count: bool

    def __call__(self) -> tuple[list[float], int]:
        """Each file's frame rate and, if `count`, the number of people in the first."""
        rates = [
            readers.frame_rate(r.file, r.fps, default_fps=self.job.table_fps)
            if readers.is_table(r.file)
            else video.probe(r.file).fps
            for r in self.job.session.recordings
        ]
        return rates, _count_people(self.job) if self.count else 0


def _count_people(job: Job) -> int:
    file = job.session.recordings[0].file
    if readers.is_table(file):
        return readers.count_people(file)
    return tracking.count_people(file, tracker=job.tracker)


def survey_files(jobs: list[Job], sifted: Callable[[Any], dict[str, Any]]) -> list[float]:
    """Probe the files, settle who is in them, and return their frame rates. `sifted` takes out failures."""
    unnamed = [job for job in jobs if job.videos and not job.session.recordings[0].people]
    sample = {job.name for job in unnamed[:: max(1, len(unnamed) // _SAMPLE)][:_SAMPLE]}
    found = sifted(surviving([Survey(job, job.name in sample) for job in jobs], "Checking files"))
    counts = [count for _, count in found.values() if count]
    # In a corpus of pairs, a video that shows one person is a pair of whom one is hard to see.
    pairs = len([count for count in counts if count > 1]) >= max(len(counts), 1) / _PAIRS_ONE_IN
    for job in unnamed:
        if job.name in found and (pairs or job.name in sample):
            job.name_people(PAIR if pairs or found[job.name][1] > 1 else SOLO)
    return [rate for rates, _ in found.values() for rate in rates]


def name_by_count(job: Job) -> None:
    """Name the people of a session that has none yet."""
    if not job.session.recordings[0].people:
        job.name_people(PAIR if _count_people(job) > 1 else SOLO)
