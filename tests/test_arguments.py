"""Every function of the manual names a wrong argument, and takes `workers` if its work is parallel."""

import inspect
import re
import threading
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import dask.array
import numpy as np
import pandas as pd
import pytest

import hmstore as hm
from hmstore import parallel
from hmstore.arguments import public
from hmstore.errors import InputError

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *(page for page in ROOT.glob("docs/*.md") if page.stem != "architecture")]
NAMED = set(re.findall(r"(?<=[.`])\w+(?=[(`,)])", "".join(p.read_text(encoding="utf-8") for p in PAGES)))
PACKAGES = [hm, hm.analyses, hm.catalogs, hm.ops, hm.readers, hm.report, hm.review, hm.tracking]
#: Besides these, whatever starts from a whole store is parallel, unless it only looks something up.
PARALLEL = {
    "ingest",
    "render_demo",
    "fit_codebook",
    "fit_components",
    "Store.apply",
    "Store.compute",
    "Store.map",
    "Store.verify",
}
LOOKUPS = {"stored_codebook", "Cohort.of", "Store.merge"}
#: Analyses are built on these. The manual has their methods' names only as those of columns and attributes.
FOR_MAINTAINERS = {"Cohort", "Result"}


def functions_of_the_manual():
    for package in PACKAGES:
        for name in sorted(set(package.__all__) - FOR_MAINTAINERS):
            found = getattr(package, name)
            members = inspect.getmembers(found) if inspect.isclass(found) else [(name, found)]
            for own, member in members:
                if own in NAMED and inspect.isfunction(member) and member.__module__.startswith("hmstore"):
                    label = f"{name}.{own}" if inspect.isclass(found) else name
                    yield pytest.param(label, member, id=f"{package.__name__}.{label}")


FUNCTIONS = list(functions_of_the_manual())


@pytest.mark.parametrize(("name", "function"), FUNCTIONS)
def test_a_call_that_does_not_fit_the_signature_is_explained(name, function):
    parameters = inspect.signature(function).parameters.values()
    is_open = any(p.kind is p.VAR_KEYWORD for p in parameters)
    with pytest.raises(InputError, match="It takes"):
        function() if is_open else function(no_such_option=1)


@pytest.mark.parametrize(("name", "function"), FUNCTIONS)
def test_parallel_work_takes_workers(name, function):
    parameters = inspect.signature(function).parameters
    reads_a_store = "store" in parameters and name not in LOOKUPS
    if reads_a_store or name in PARALLEL or "workers" in parameters:
        assert parameters["workers"].kind is inspect.Parameter.KEYWORD_ONLY
        assert parameters["workers"].default is None


@public
def mean(table: pd.DataFrame, columns: Sequence[str], *, by: str = "a", digits: int = 1, flip: bool = False):
    means = table.set_index(table.columns[table.columns.get_loc(by)])[list(columns)].mean()
    return round(float(means.sum()), digits) * (-1 if flip else 1)


TABLE = pd.DataFrame({"a": [1, 2], "rms": [2.0, 3.0]})


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"table": None}, "needs a DataFrame as `table`, but got None"),
        ({"table": TABLE["a"]}, "needs a DataFrame as `table`, but got a Series"),
        ({"columns": 3}, "needs a list of strings as `columns`, but got 3"),
        ({"columns": "a,rms"}, "needs a list of strings as `columns`, but got 'a,rms'"),
        ({"by": ["a"]}, r"needs a string as `by`, but got \['a'\]"),
        ({"digits": 1.5}, "needs a whole number as `digits`, but got 1.5"),
        ({"flip": "no"}, "needs True or False as `flip`, but got 'no'"),
        ({"digit": 2}, r'Did you mean "digits"\? It takes \(table, columns, by=, digits=, flip=\)'),
    ],
)
def test_a_wrong_argument_is_named_in_an_error_that_is_also_a_type_error(arguments, message):
    with pytest.raises(InputError, match=message) as raised:
        mean(**{"table": TABLE, "columns": ["rms"]} | arguments)
    assert isinstance(raised.value, TypeError)


@pytest.mark.parametrize("columns", ["rms", ("rms",), {"rms"}, np.array(["rms"]), pd.Index(["rms"])])
def test_what_stands_for_a_list_or_a_number_is_neither_refused_nor_blamed(columns):
    options = {"digits": np.int64(1), "flip": np.True_}
    assert mean(TABLE, columns, **options) == -2.5
    with pytest.raises(KeyError):
        mean(TABLE, columns, by="b", **options)


@public
def threads(*, workers: int | None = None):
    seen = set()

    def note(block):
        seen.add(threading.get_ident())
        time.sleep(0.02)
        return block

    parallel.run(note, range(6))
    tasks = len(seen)
    seen.clear()
    dask.array.zeros(6, chunks=1).map_blocks(note, meta=np.zeros(0)).compute()
    return tasks, len(seen)


@pytest.mark.parametrize("workers", [1, np.int64(3)])
def test_workers_bounds_tasks_and_lazy_arrays(workers):
    assert threads(workers=workers) == (workers, workers)


def test_calls_that_overlap_in_two_threads_keep_their_own_workers_and_leave_no_setting_behind():
    entered, first_done = threading.Barrier(2), threading.Event()

    @public
    def count(*, workers: int | None = None):
        entered.wait(10)
        if workers > 1:
            first_done.wait(10)
        together = threading.Barrier(workers)

        def thread(_):
            together.wait(10)
            return threading.get_ident()

        return len(set(parallel.run(thread, range(6))))

    before = dask.config.get("num_workers", None)
    with ThreadPoolExecutor(2) as pool:
        first = pool.submit(count, workers=1)
        first.add_done_callback(lambda _: first_done.set())
        assert (pool.submit(count, workers=3).result(), first.result()) == (3, 1)
    assert dask.config.get("num_workers", None) == before


@pytest.mark.parametrize("workers", [0, -1, 1.5, "2", [2]])
def test_a_number_of_workers_that_makes_no_sense_is_refused(workers):
    with pytest.raises(InputError, match="workers"):
        threads(workers=workers)
