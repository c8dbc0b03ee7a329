"""Run ingest's tasks on workers that may not see the files, and that a damaged file may take down."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from concurrent.futures import BrokenExecutor
from pathlib import Path
from typing import Any, TypeVar

import hmstore as hm
from hmstore import parallel
from hmstore.errors import HmstoreError, InputError
from hmstore.ingesting.job import Commit, Job, Survey
from hmstore.ingesting.joining import quoted

Task = TypeVar("Task", Survey, Commit)


def check_workers(jobs: list[Job], *, models: bool) -> None:
    """Fetch the models, and on a cluster make sure that every worker sees them and the files."""
    client: Any = parallel.active_client()
    if client is None:
        if models:
            hm.tracking.fetch_models()
        return
    files = [str(recording.file) for job in jobs for recording in job.session.recordings]
    files += [str(rating.file) for job in jobs for rating in job.session.ratings]
    for worker, problem in client.run(_unseen, files, models).items():
        if problem:
            raise InputError(f"The dask worker at {worker} {problem}")


def _unseen(files: list[str], models: bool) -> str:
    if absent := [file for file in files if not Path(file).is_file()]:
        return (
            f'cannot see {len(absent)} of the {len(files)} files, such as "{absent[0]}". '
            "Put them on a file system that every worker has at the same path."
        )
    try:
        if models:
            hm.tracking.fetch_models()
    except HmstoreError as error:
        return f"cannot see the models. {error}"
    return ""


def surviving(
    tasks: list[Task], label: str, unfinished: Callable[[list[Task]], list[Task]], *, suspect: bool = False
) -> Iterator[tuple[Task, Any]]:
    """Each task with its outcome. If one takes its worker down, halving the rest finds it."""
    # Alone, a task would run in this process, which it might take down too.
    company: list[None] = [None] * (suspect and len(tasks) == 1)
    try:
        outcomes = parallel.run(_outcome, [*tasks, *company], processes=True, progress=label) if tasks else []
    except Exception as error:
        if not isinstance(error, BrokenExecutor) and type(error).__name__ != "KilledWorker":
            raise
        tasks = unfinished(tasks)
        if company and tasks:
            yield tasks[0], f"{_files(tasks[0])} crashed its worker: it is damaged, or memory ran out."
            return
        for half in (tasks[: len(tasks) // 2], tasks[len(tasks) // 2 :]):
            yield from surviving(half, label, unfinished, suspect=True)
    else:
        yield from zip(tasks, outcomes, strict=False)


def _outcome(task: Survey | Commit | None) -> Any:
    """A task's result, or one line on why it failed. Trouble with the store or the models stops them all."""
    if task is None:
        return None
    try:
        return task()
    except InputError as error:
        message = str(error)
    except HmstoreError:
        raise
    except Exception as error:
        message = f"{_files(task)} could not be read ({type(error).__name__}: {error})."
    return " ".join(message.split())


def _files(task: Survey | Commit) -> str:
    return quoted(recording.file for recording in task.job.session.recordings)
