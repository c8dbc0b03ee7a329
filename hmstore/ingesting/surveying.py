"""A quick look at the files before any tracking: their frame rates, and whether they show pairs."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from hmstore import readers, seating, tracking
from hmstore.ingesting.job import Job
from hmstore.ingesting.workers import surviving
from hmstore.tracking import video

#: Videos that are looked at to tell whether a corpus shows pairs. It does if one in so many shows a pair.
_SAMPLE, _PAIRS_ONE_IN = 6, 3
#: The seconds of each that are watched.
_GLANCE = 10


@dataclass
class Survey:
    """A quick look at a session's files, which finds most faults before any tracking starts."""

    job: Job
    count: bool

    def __call__(self) -> tuple[list[float], int]:
        """Each file's frame rate and, if `count`, the number of people in the first."""
        rates = [
            readers.frame_rate(
                r.file,
                r.fps,
                default_fps=self.job.table_fps,
                time_column=r.time_column,
                time_unit=r.time_unit,
            )
            if readers.is_table(r.file)
            else video.probe(r.file).fps
            for r in self.job.session.recordings
        ]
        first = self.job.videos[0].file if self.count else None
        return rates, tracking.count_people(first, tracker=self.job.tracker, seconds=_GLANCE) if first else 0


def survey_files(jobs: list[Job], note_failures: Callable[[Any], dict[str, Any]]) -> list[float]:
    """Probe the files, tell the jobs if they show pairs, and return the sound files' frame rates."""
    unnamed = [job for job in jobs if job.videos and not job.session.recordings[0].people]
    # A video can learn nothing from itself, and is counted as it is tracked.
    sampled = unnamed[:: max(1, len(unnamed) // _SAMPLE)][:_SAMPLE] if len(unnamed) > 1 else []
    sample = {job.name for job in sampled}
    found = note_failures(surviving([Survey(job, job.name in sample) for job in jobs], "Checking files"))
    counts = [count for _, count in found.values() if count]
    # In a corpus of pairs, a video that shows one person is a pair of whom one is hard to see.
    pairs = counts.count(len(seating.SIDES)) >= max(len(counts), 1) / _PAIRS_ONE_IN
    for job in unnamed:
        job.among_pairs = pairs
    return [rate for rates, _ in found.values() for rate in rates]
