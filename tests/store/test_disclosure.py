"""An export is decoded and searched for those who are left out. All that is theirs says `secret`."""

import os
import stat
import warnings
import zipfile

import numpy as np
import pandas as pd
import pytest
import xarray as xr
import zarr
from stores import intervals, peak, same, sessions

import hmstore as hm
from hmstore.errors import InputError, UnknownNameError

pytestmark = pytest.mark.filterwarnings("ignore:Left out of the export", "ignore:The codebook of")

FORMATS = [".zarr", ".zip", ".csv", ".parquet"]
PERSON = ("session", "spouse")
#: A number that only those who are left out have.
THEIRS = 7654321


def partners_peak(motion):
    return peak(motion).roll(spouse=1)


def visit(name, spouses, consent, rater, code, seed, **more):
    data = sessions([name], [600], spouses=spouses, seed=seed).drop_vars("pose")
    refused = np.array(consent) == "no"
    data["motion"][0, refused, 150:] = np.nan
    data["motion"][0, refused, 3] = THEIRS
    scores = np.where(refused, THEIRS, 1.0)[None, :, None, None]
    return data.assign(
        consent=(PERSON, [consent]),
        job=(PERSON, [np.where(refused, "secret job", "nurse")]),
        scores=xr.DataArray(scores, {"code": [code], "rater": [rater]}, (*PERSON, "code", "rater")),
        **more,
    )


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    """All of one session refused, and the husband of `half`. Only `whole` and `again` are shared in full."""
    store = hm.create(tmp_path_factory.mktemp("study") / "s.hm")
    first = visit("secret_visit", ["wife", "secret_role"], ["no", "no"], "secret_rater", "secret_code", 0)
    first["motion"].attrs["comment"] = "secret"
    first["rater"].attrs["hired"] = "secret"
    store.write(first.assign(secret_column=("session", ["x"]), condition=("session", ["secret condition"])))
    couple = ["wife", "husband"]
    store.write(visit("half", couple, ["yes", "no"], "r1", "blame", 1, husband_iq=("session", [THEIRS])))
    store.write(visit("whole", couple, ["yes", "yes"], "r1", "blame", 2, husband_iq=("session", [100])))
    store.write(visit("again", couple, ["yes", "yes"], "r1", "blame", 3, twin=("session", ["secret_visit"])))
    his = {"session": ["half"], "spouse": ["husband"], "frame": range(600), "rater": ["secret_dial"]}
    store.write(xr.DataArray(np.ones((1, 1, 600, 1)), his, name="ratings").drop_vars("frame"))
    happened = [
        ("secret_visit", "", "secret_task", 0, 9),
        ("half", "husband", "secret_outburst", 1, 9),
        ("half", "husband", "talk", 1, THEIRS),
        ("half", "wife", "talk", 2, 8),
        ("whole", "", "play", 0, 9),
    ]
    store.set_events(intervals(*happened, columns=(*PERSON, "label", "start", "end")))
    store.exclude(pd.DataFrame({"session": ["whole"], "start": 1, "end": 2, "reason": "secret reason"}))
    store.set_attrs(name="Couples", analyses={"dyads": {"window": 20, "skip": ["secret_visit"]}})
    store.apply(hm.ops.spectrum, "motion")
    codebook = hm.ops.fit_codebook(store["spectrum"], k=2)
    store.apply(codebook.label, "spectrum", name="cluster")
    store.apply(hm.ops.rms, "motion", "events", name="task_rms")
    store.apply(hm.ops.synchrony, "motion", spouses=couple, window=3, step=1)
    store.apply(hm.ops.transitions, "cluster", spouses=couple)
    store.apply(partners_peak, "motion")
    store.apply(lambda motion, but: peak(motion), "motion", name="peak", but="secret_visit")
    store.save_models({"spare": codebook.dataset})
    return store


def decoded(path):
    """All of an export's text, and all its numbers."""
    if path.suffix in (".csv", ".parquet"):
        table = pd.read_csv(path) if path.suffix == ".csv" else pd.read_parquet(path)
        return table.to_csv() + str(path.read_bytes()), table.select_dtypes("number").to_numpy(float).ravel()
    if path.suffix == ".zip":
        with zipfile.ZipFile(path) as archive:
            archive.extractall(path := path.with_name("unzipped"))
    texts, numbers = [], []
    for file in path.rglob("*"):
        texts += [str(file.relative_to(path)), str(file.read_bytes()) if file.is_file() else ""]
    for _, node in zarr.open_group(path, mode="r").members(max_depth=None):
        if isinstance(node, zarr.Array):
            (numbers if node.dtype.kind in "fiub" else texts).extend(node[...].ravel().tolist())
    return "\n".join(texts), np.array(numbers, float)


@pytest.mark.parametrize("ending", FORMATS)
@pytest.mark.parametrize("criteria", [{"consent": "yes"}, {"min_coverage": 0.5}], ids=str)
def test_nothing_of_anyone_left_out_is_in_an_export(study, tmp_path, ending, criteria):
    choices = [None, ["events"], ["scores"], ["task_rms"]] if ending in (".csv", ".parquet") else [None]
    for n, variables in enumerate(choices):
        text, numbers = decoded(
            study.select(**criteria).export(tmp_path / f"{n}{ending}", variables=variables)
        )
        assert "nurse" in text and "secret" not in text and str(THEIRS) not in text
        assert THEIRS not in numbers


def test_the_search_finds_them_in_a_full_export(study, tmp_path):
    text, numbers = decoded(study.export(tmp_path / "all.zip"))
    for what in ("visit", "role", "rater", "code", "column", "task", "outburst", "dial"):
        assert f"secret_{what}" in text
    assert THEIRS in numbers and "secret reason" not in text


def test_what_belongs_to_the_others_is_whole_and_current(study, tmp_path):
    with pytest.warns(UserWarning) as caught:
        shared = hm.open(study.select(consent="yes").export(tmp_path / "out.zarr"))
    assert "`synchrony` in such sessions" in str([str(each.message) for each in caught])
    assert (shared.sessions, shared.spouses) == (["half", "whole", "again"], ["wife", "husband"])
    assert shared.events[["spouse", "label"]].values.tolist() == [["wife", "talk"], ["", "play"]]
    assert shared.attrs == {"name": "Couples", "analyses": {"dyads": {"window": 20}}}
    assert shared.models == []  # One of the two types is that of the number that only the others have.
    for name in ("motion", "cluster", "task_rms", "scores", "synchrony", "transitions", "partners_peak"):
        whole = shared[name].sel(session=["whole"])
        same(whole, study[name].sel(whole.indexes))
    for name in ("motion", "cluster", "task_rms"):
        wife = shared[name].sel(session=["half"], spouse=["wife"])
        same(wife, study[name].sel(wife.indexes))
    for name in ("synchrony", "transitions", "partners_peak", "husband_iq"):
        assert study[name].sel(session="half").count() and not shared[name].sel(session="half").count()
    assert shared.verify() == [] and not shared.provenance()["outdated"].any()
    assert hm.refresh(hm.ingest(tmp_path / "out.zarr", tmp_path / "theirs.hm")) == []


@pytest.mark.parametrize(("model", "k"), [("M1", 3), ("M2", [2, 3]), ("M3", 2)])
def test_an_exported_codebook_is_made_of_the_exported_windows_alone(tmp_path, model, k):
    data = sessions(list("abc"), [1500, 900, 1200])
    data["consent"] = PERSON, [["yes", "no"], ["no", "no"], ["yes", "yes"]]
    store = hm.create(tmp_path / "s.hm").write(data)
    book = hm.ops.fit_codebook(store.apply(hm.ops.spectrum, "motion"), k=k, model=model)
    store.apply(book.label, "spectrum", name="cluster")
    part = store.select(consent="yes")
    with pytest.warns(UserWarning, match="mean of the exported windows"):
        shared = hm.open(part.export(tmp_path / "out.zarr"))
    labels, spectra, found = shared["cluster"].load(), shared["spectrum"].load(), shared.model("cluster")
    same(labels, part["cluster"])
    pooled = [dim for dim in spectra.dims if dim not in found["centre"].dims]
    expected = {
        "centroids": spectra.where(labels == found["cluster"]).mean(pooled),
        "centre": spectra.mean(pooled),
        "scale": spectra.std(pooled),
    }
    for name, values in expected.items():
        np.testing.assert_allclose(
            found[name], values.sel(found[name].indexes).transpose(*found[name].dims), rtol=1e-4
        )
    assert found["trained_on"].values.tolist() == ["a", "c"]
    assert hm.ops.Codebook(found).label(spectra).shape == labels.shape
    assert not shared.provenance().set_index("variable").loc["cluster", "built_in"]


def test_a_codebook_with_a_type_that_only_the_others_have_is_left_out(tmp_path):
    data = sessions(["calm", "wild"], [900, 900])
    data["motion"][1] *= 1000
    store = hm.create(tmp_path / "s.hm").write(data)
    book = hm.ops.fit_codebook(store.apply(hm.ops.spectrum, "motion"), k=2)
    store.apply(book.label, "spectrum", name="cluster")
    with pytest.warns(UserWarning, match="Left out.*the model `cluster`"):
        shared = hm.open(store.select(session="calm").export(tmp_path / "out.zarr"))
    assert shared.models == [] and (shared["cluster"] == 0).all()


def test_an_analysis_selects_only_exported_sessions_however_they_are_named(tmp_path):
    store = hm.create(tmp_path / "s.hm").write(sessions(["101", "102", "103"]))
    store.set_attrs(analyses={"dyads": [{"select": {"session": [101, "102"]}}]})
    shared = hm.open(store.select(session=["102", "103"]).export(tmp_path / "out.zarr"))
    assert shared.attrs == {"analyses": {"dyads": [{"select": {"session": ["102"]}}]}}


def test_choosing_a_role_drops_what_needs_the_other_and_the_sessions_without_it(study, tmp_path):
    husbands = study.select(spouse="husband")
    shared = hm.open(husbands.export(tmp_path / "out.zarr"))
    assert shared.sessions == ["half", "whole", "again"]
    assert not {"synchrony", "transitions", "peak"} & set(shared)
    assert "wife" not in decoded(tmp_path / "out.zarr")[0]
    assert hm.open(husbands.export(tmp_path / "named.zarr", variables=["peak"]))["peak"].notnull().all()


def test_a_role_that_a_session_lists_but_never_had_is_not_named(tmp_path):
    data = sessions(["one", "two"], [9, 9], spouses=["mother", "secret_aunt"])[["motion"]]
    data["motion"][0, 1] = np.nan
    part = hm.create(tmp_path / "s.hm").write(data).select(session="one")
    assert "secret" not in decoded(part.export(tmp_path / "out.zip"))[0]


@pytest.fixture
def worded(store, data):
    columns = {
        "condition": ["/ba/", "/da/", "/ba/"],
        "audio": ["", "audio/secret_name.wav", "none"],
        "seen": ["", "", "the secret aunt came in late"],
        "notes": ["secret", "", ""],
    }
    happened = [("a", "/ba/", 0, 1), ("a", "clips/secret one.wav", 1, 2)]
    store.write(
        data.assign({name: ("session", cells) for name, cells in columns.items()}),
        events=intervals(*happened, columns=("session", "label", "start", "end")),
    )
    store.apply(hm.ops.rms, "motion", "events")
    return store.set_attrs(name="/home/secret lab/study", analyses={"xiao": {"log": "C:\\secret"}})


@pytest.mark.parametrize("ending", FORMATS)
def test_paths_and_free_text_are_left_out_by_name_and_labels_are_not_altered(worded, tmp_path, ending):
    with pytest.warns(UserWarning) as caught:
        text, _ = decoded(worded.export(tmp_path / f"out{ending}", variables=["rms"]))
    assert "secret" not in text and "[path]" not in text and "/ba/" in text and "/da/" in text
    said = " ".join(str(each.message) for each in caught)
    assert all(f"`{name}`" in said for name in ("audio", "seen", "notes", "events"))


def test_the_user_chooses_columns(worded, tmp_path):
    with warnings.catch_warnings(action="error"):
        table = pd.read_parquet(worded.export(tmp_path / "t.parquet", columns=["audio", "age"]))
    assert set(table.audio) == {"", "audio/secret_name.wav", "none"}
    assert "age" in table and "condition" not in table
    shared = hm.open(worded.export(tmp_path / "out.zip", columns=["events"]))
    assert list(shared.table()) == ["n_frames"]
    pd.testing.assert_frame_equal(shared.events, worded.events)
    with pytest.raises(UnknownNameError, match="Did you mean 'condition'"):
        worded.export(tmp_path / "no.csv", columns=["conditon"])
    with pytest.raises(InputError, match="--variables"):
        worded.export(tmp_path / "no.csv", columns=["motion"])


def test_mixed_tracker_versions_are_named(store, tmp_path):
    versions = ("session", [np.nan, 2, np.nan], hm.schema.TRACKER_VERSION.attrs)
    facts = {"source": ("session", ["corners+mea", "mesh", "openface"]), "tracker_version": versions}
    store.write(xr.Dataset(facts, {"session": store.sessions}))
    with pytest.warns(
        UserWarning, match="`corners` version 1 in 1 session and `mesh` version 2 in 1 session"
    ):
        store.export(tmp_path / "out.csv", columns=[])


@pytest.mark.skipif(os.name == "nt", reason="Windows has no umask")
@pytest.mark.parametrize("ending", FORMATS)
def test_an_export_follows_the_umask(store, tmp_path, ending):
    before = os.umask(0o002)
    try:
        path = store.export(tmp_path / f"out{ending}")
    finally:
        os.umask(before)
    modes = [file.stat().st_mode for file in [path, *path.rglob("*")]]
    if ending == ".zip":
        with zipfile.ZipFile(path) as archive:
            modes += [entry.external_attr >> 16 for entry in archive.infolist()]
    assert {stat.S_IMODE(mode) for mode in modes} <= {0o664, 0o775}
