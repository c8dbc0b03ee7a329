"""A lab that has only OpenFace files, from those files to a report and a table, on the command line."""

from pathlib import Path

import numpy as np
import pandas as pd
from click.testing import CliRunner
from tracker_files import openface, saved

from hmstore.cli import main

TIME = np.arange(360) / 30
#: The amplitude in degrees of each simulated head's turning, at 0.5 Hz.
TURNS = {"a1": 8, "a2": 2, "b1": 6, "b2": 3}


def hmstore(command):
    result = CliRunner().invoke(main, command.split(), catch_exceptions=False)
    assert result.exit_code == 0, result.output


def ingest(**files):
    rows = [f"{s},patient,{p}.csv\n{s},therapist,{t}.csv\n" for s, (p, t) in files.items()]
    Path("recordings.csv").write_text("session,spouse,file\n" + "".join(rows))
    hmstore("ingest . study.hm --workers 1")


def test_corrections_reach_the_report_and_the_table(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, amplitude in TURNS.items():
        yaw = amplitude * np.sin(np.pi * TIME)
        if name == "a1":  # The tracker follows a hand.
            yaw[120:180] += 20 * np.sin(12 * TIME[120:180])
        saved(openface(0 * TIME, angles=np.outer(yaw, [0, 1, 0])), tmp_path, f"{name}.csv")
    ingest(a=["a2", "a1"], b=["b1", "b2"])
    Path("bad.csv").write_text("session,spouse,start,end,reason\na,therapist,4,6,a hand\n")
    hmstore("exclude study.hm bad.csv")
    ingest(a=["a1", "a2"], b=["b1", "b2"])  # The roles were the wrong way round.
    hmstore("report study.hm -o report.html --workers 1")
    hmstore("export study.hm measures.csv --measures --workers 1")

    table = pd.read_csv("measures.csv")
    assert table["spouse"].tolist() == ["patient", "therapist"] * 2
    # A sin(wt) has an RMS velocity of A w / sqrt(2) over whole periods.
    expected = np.array([*TURNS.values()]) * np.pi / np.sqrt(2)
    np.testing.assert_allclose(table["rms_yaw_velocity"], expected, rtol=0.01)
    assert "patient" in Path("report.html").read_text()
