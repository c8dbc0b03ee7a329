"""Run ingest's tasks on workers that may not see the files, and that a damaged file may take down."""

import traceback
from collections.abc import Callable
from concurrent.futures import BrokenExecutor
from functools import partial
from pathlib import Path
from typing import Any, Protocol, TypeVar

from hmstore import parallel, tracking
from hmstore.errors import HmstoreError, InputError
from hmstore.ingesting.job import Job


class _Task(Protocol):
    job: Job

    def __call__(self) -> Any: ...


Task = TypeVar("Task", bound=_Task)


def check_access(jobs: list[Job], untracked: list[Job]) -> None:
    """Fetch the models, and on a cluster make sure that every worker sees them and the files."""
    models = any(job.videos and tracking.TRACKERS[job.tracker].needs_models for job in untracked)
    if models and parallel.active_client() is None:
        tracking.check_runtime()
        tracking.fetch_models()
    files = [str(recording.file) for job in jobs for recording in job.session.recordings]
    files += [str(rating.file) for job in jobs for rating in job.session.ratings]
    if problem := parallel.worker_problem(_access_problem, files, models):
        raise InputError(problem)


def _access_problem(files: list[str], models: bool) -> str:
    if absent := [file for file in files if not Path(file).is_file()]:
        return (
            f'cannot see {len(absent)} of the {len(files)} files, such as "{absent[0]}". '
            "Put them on a file system that every worker has at the same path."
        )
    try:
        if models:
            tracking.check_runtime()
            tracking.fetch_models()
    except HmstoreError as error:
        return f"cannot run the face models. {error}"
    return ""


def surviving(
    tasks: list[Task],
    label: str,
    unfinished: Callable[[list[Task]], list[Task]] = list,
    *,
    suspect: bool = False,
) -> dict[str, Any]:
    """Each session's outcome. If one takes its worker down, halving the rest finds it."""
    if not tasks:
        return {}
    run = partial(parallel.run, processes=True, isolated=suspect, progress=label)
    try:
        outcomes = run(lambda task: guarded(task.job, task), tasks)
        return {task.job.name: outcome for task, outcome in zip(tasks, outcomes, strict=True)}
    except Exception as error:
        if not isinstance(error, BrokenExecutor) and type(error).__name__ != "KilledWorker":
            raise
    left = unfinished(tasks)
    if suspect and len(tasks) == 1:
        return {
            t.job.name: f"{t.job.quoted} crashed its worker: it is damaged, or memory ran out." for t in left
        }
    again, half = partial(surviving, label=label, unfinished=unfinished, suspect=True), len(left) // 2
    return again(left[:half]) | again(left[half:])


def guarded(job: Job, work: Callable[[], Any]) -> Any:
    """The result of work on a session, or why it failed. Trouble with the store or the models stops all."""
    try:
        return work()
    except InputError as error:
        message = str(error)
    except HmstoreError:
        raise
    except (OSError, MemoryError) as error:
        file = getattr(error, "filename", None)
        named = f'"{Path(str(file)).name}"' if file else job.quoted
        message = f"{named} could not be read ({type(error).__name__}: {error})."
    except Exception:
        # As text, the traceback gets out of any worker, whether or not the exception can be pickled.
        return (
            f"hmstore failed while working on {job.quoted}. This is a bug in hmstore, not a fault of "
            f"the file. Please report it with this traceback:\n{traceback.format_exc().rstrip()}"
        )
    return " ".join(message.split())
