"""A user's breathing signal, as trackers and spreadsheets save it."""

from dataclasses import replace

import numpy as np
import pytest

from cbct import writers
from cbct.shapes import breaths, chest, project
from enginekit.errors import InputError
from motionmodel.cbct.breathing import tablefile
from motionmodel.cbct.breathing.signalfile import read_trace
from motionmodel.cbct.breathing.sorting import find_peaks
from motionmodel.phantom.scanner import irregular_breathing
from motionmodel.pipeline.projections import prepare
from motionmodel.settings import BuildSettings

COARSE = BuildSettings(phases=4, spacing_mm=5)
TIMES_S = np.arange(120) * 0.25
VALUES = (12 * breaths(TIMES_S) - 2).round(2)


def table(head, row, foot=""):
    cells = ({"n": n, "t": t, "ms": round(1000 * t), "a": a} for n, (t, a) in enumerate(zip(TIMES_S, VALUES)))
    return head + "".join(row.format(**each) + "\n" for each in cells) + foot


PLAIN = table("time_s,amplitude\n", "{t},{a}")
WITH_TIMES = {
    "plain": PLAIN,
    "byte-order mark and CRLF": "\ufeff" + PLAIN.replace("\n", "\r\n"),
    "semicolons and decimal commas": PLAIN.replace(",", ";").replace(".", ","),
    "quoted decimal commas": table('"Time","Signal"\n', '"{t}","{a}"').replace(".", ","),
    "tabs, other order and case": table("AMPLITUDE\tTIME (MS)\n", "{a}\t{ms}"),
    "spaces and comments": table("# belt\n", "  {t}   {a}"),
    "numpy's header": table("# amplitude t\n", "{a} {t}") + "# 1 2\n",
    "another language": table("Tijd;Ademhaling\n", "{t};{a}"),
    "titles, blank rows and a footer": table("Lung study,\nRate,4\n,\ntime,amplitude\n", "{t},{a}\n,", "End of file\n"),
    "a row of units": table("time,z\n[ms],[mm]\n", "{ms},{a}"),
    "a row of dashes": table("time;z\n-;-\n", "{t};{a}"),
    "the header again": PLAIN.replace("\n10.0,", "\ntime_s,amplitude\n10.0,"),
    "no header": table("", "{n},{ms},{a}"),
    "times of day": table("Date,Time,Value\n", "2024-03-01,10:15:{t:05.2f},{a}"),
    "a real minus sign": PLAIN.replace("-", "−"),
    "Varian RPM": table(
        "[Header]\nCRC=1\nVersion=1.6\nData_layout=amplitude,phase,timestamp,validflag,ttlin,mark,ttlout\n"
        "Patient_ID=1\nSamples_per_second=4\nScale_factor=10.0\n[Data]\n",
        "{a},1.57,{ms},0,0,,0",
    ),
}


@pytest.fixture
def path(tmp_path):
    return tmp_path / "Señal 1.CSV"


def read(path, text):
    path.write_text(text, encoding="utf-8", newline="")
    return read_trace(path)


@pytest.mark.parametrize("name", WITH_TIMES)
def test_tables_with_times(path, name):
    trace = read(path, WITH_TIMES[name])
    assert trace.values == pytest.approx(VALUES) and trace.times_s == pytest.approx(TIMES_S)


@pytest.mark.parametrize("text", [table("", "{a}"), table("", "{a}").replace(".", ","), table("frame,y\n", "{n},{a}")])
def test_tables_without_times(path, text):
    trace = read(path, text)
    assert trace.values == pytest.approx(VALUES) and trace.times_s is None


def test_a_marker_is_followed_along_its_main_direction(path):
    rows = "".join(f"{t},{400 - 0.6 * a:.3f},7,{-0.8 * a:.3f}\n" for t, a in zip(TIMES_S, VALUES))
    assert read(path, f"t,x,y,z\n{rows}").values == pytest.approx(VALUES - VALUES.mean(), abs=0.01)


def test_a_phase_file_becomes_a_wave(path):
    phase = TIMES_S / 4 % 1
    assert read(path, "\n".join(map(str, phase))).values == pytest.approx(-np.cos(2 * np.pi * phase))


@pytest.mark.parametrize(("name", "count"), [("marker1", 3200), ("marker2", 3062)])
def test_real_exports(shared, name, count):
    path = shared / "data" / "breathing" / f"{name}.csv"
    frame, *_, z = np.loadtxt(path, delimiter=";", skiprows=1, converters=lambda cell: cell.replace(",", ".")).T
    trace = read_trace(path)
    known = np.isfinite(trace.times_s + trace.values)
    assert len(known) == count and known.mean() > 0.99
    assert trace.times_s[known] == pytest.approx(frame[known] / 60, abs=0.1)
    assert np.corrcoef(trace.values[known], z[known])[0, 1] > 0.98
    assert 45 < len(find_peaks(trace.values[known])) < 70


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "holds no table of numbers"),
        ("time,amplitude\n0,1\n", "holds no table of numbers"),
        (PLAIN.replace("\n0.0,", "\n#REF!,"), "line 2: '#REF!' is not a number"),
        (PLAIN.replace("\n10.0,", "\nten,"), "line 42: 'ten' is not a number"),
        (table("time,amplitude\n", "{t} s,{a}"), "'15.0 s' is not a number"),
        (table("time;x;y\n", "{t};{a};1 2{n:02d}"), "'1 260' is not a number"),
        (table("time,amplitude\n", "{a},{a}"), "do not rise"),
        (table("time,amplitude\n", "{t},5"), "never changes"),
        (table("time,a,b,c,d\n", "{t},{a},{a},{a},{a}"), "no column that is plainly the signal"),
        (table("", "{t},{ms},{a}"), "Several columns"),
        (",".join(["1.5"] * 300), "over 200 columns"),
    ],
    ids=range(11),
)
def test_what_cannot_be_read_is_explained(path, text, message):
    with pytest.raises(InputError, match=f"{path.name}.*{message}|{message}.*{path.name}"):
        read(path, text)


@pytest.mark.parametrize(
    ("limit", "message"), [("BYTES", "is larger than"), ("ROWS", "100 rows"), ("CELLS", "100 cells")]
)
def test_a_file_past_a_limit(path, monkeypatch, limit, message):
    monkeypatch.setattr(tablefile, f"MAX_{limit}", 100)
    with pytest.raises(InputError, match=message):
        read(path, PLAIN)


def sorted_by(folder, path, *columns):
    np.savetxt(path, np.transpose(columns), "%.4f", ",")
    return prepare(folder, replace(COARSE, signal=path))


def test_a_tracker_that_started_early_and_counts_downward(original, path, depth):
    times_s = np.arange(0, 110, 0.04)
    scan = sorted_by(original, path, times_s, -breaths(times_s - 17.3))
    assert np.corrcoef(scan.cycles.amplitude, depth)[0, 1] > 0.99
    assert "starts at 17.3 s, turned over" in scan.signal_note


@pytest.mark.parametrize("way", [-1, 1])
def test_a_row_per_frame_that_is_out_of_step(original, path, orbit, depth, way):
    scan = sorted_by(original, path, breaths(orbit.times_s + way * orbit.frame_s))
    assert np.corrcoef(scan.cycles.amplitude, depth)[0, 1] > 0.98
    with pytest.raises(InputError, match=rf"starts (4\.[89]|5\.[0-2]) frames {'after' if way > 0 else 'before'} the"):
        sorted_by(original, path, breaths(orbit.times_s + 5 * way * orbit.frame_s))


def test_a_tracker_that_started_late(original, path, orbit, depth):
    scan = sorted_by(original, path, orbit.times_s, breaths(orbit.times_s + 0.6))
    assert np.corrcoef(scan.cycles.amplitude, depth)[0, 1] > 0.98
    with pytest.raises(InputError, match=r"no value 0 s into the scan.*starts 6\.\d s after the scan"):
        sorted_by(original, path, orbit.times_s, breaths(orbit.times_s + 6.3))


@pytest.mark.parametrize("seed", range(4))
def test_another_days_signal_is_refused(original, path, seed):
    times_s = np.arange(0, 100, 0.1)
    phase, depth = irregular_breathing(times_s, np.random.default_rng(seed))
    with pytest.raises(InputError, match=rf"{path.name} does not match the breathing"):
        sorted_by(original, path, times_s, depth * np.sin(np.pi * phase) ** 4)


def test_a_signal_that_falls_out_of_step_is_refused(original, path, orbit):
    with pytest.raises(InputError, match=r"does not match the breathing in .* around [78]\d s"):
        sorted_by(original, path, orbit.times_s, breaths(orbit.times_s + 1.8 * (orbit.times_s > 72)))


def test_a_noisy_drifting_belt_or_a_phase_alone_is_accepted(original, path, orbit, depth):
    belt = np.sqrt(depth) + orbit.times_s / 80 + np.random.default_rng(0).normal(0, 0.05, len(depth))
    phase = (orbit.times_s / 4 + 0.12 * np.sin(orbit.times_s / 3.1)) % 1
    for signal in (belt, phase, (phase + 0.5) % 1):
        assert depth[sorted_by(original, path, signal).bins == 0].mean() < 0.05


def test_a_signal_sorts_a_scan_that_shows_no_breathing(tmp_path, path, orbit, depth):
    folder = writers.elekta(tmp_path / "still", project(chest(0 * depth), orbit), orbit)
    scan = sorted_by(folder, path, depth)
    assert depth[scan.bins == 0].mean() < 0.05 and "show no breathing" in scan.signal_note
    with pytest.raises(InputError, match="shows 3 whole breaths during the scan, and sorting needs 4"):
        sorted_by(folder, path, np.sin(np.linspace(0, 3 * np.pi, 200)) ** 2)


def test_signals_that_do_not_cover_the_scan(original, path, orbit, depth):
    with pytest.raises(InputError, match="has 150 rows, but the scan has 200 frames"):
        sorted_by(original, path, depth[:150])
    with pytest.raises(InputError, match="no value 60 s into the scan of 80 s"):
        sorted_by(original, path, orbit.times_s[:150], depth[:150])
