"""Tables as people and spreadsheets save them."""

import pytest

from enginekit.errors import InputError
from srsbeams.io.beam_tables import read_beams, read_lesions, read_limits


@pytest.mark.parametrize(
    "text",
    [
        "beam,gantry_deg,couch_deg\n1,22.5,0\n2,270,315\n",
        "\ufeffBeam;Gantry (deg);COUCH_DEG\r\n1;22,5;360\r\n;;\r\n\r\n2;270°;-45\r\n",
        'Plan for Tuesday, final\n\ncouch_deg\tgantry_deg\t\n0\t"22,5"\t\n315\t 270\t\n',
        'sep=,\ngantry_deg, couch_deg, scale\n"22,5", 0, IEC 61217\n2.7E+02, 315, IEC 61217',
    ],
)
def test_beam_tables_as_saved(tmp_path, text):
    (tmp_path / "b.CSV").write_bytes(text.encode())
    assert read_beams(tmp_path / "b.CSV").tolist() == [[22.5, 0], [270, 315]]


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"gantry_deg,couch_deg\n22,5,0\n", "line 2: there are more cells than columns"),
        (b"gantry_deg,couch_deg\n\n20,abc\n", "line 3: couch_deg is 'abc'"),
        (b"gantry_deg,couch_deg\n400,0\n", "not an angle"),
        (b"gantry_deg,couch_deg\n40\n", "not an angle"),
        (b"gantry_deg,couch_deg,scale\n40,0,Varian IEC\n", "on the scale 'Varian IEC'"),
        (b"gantry_deg,table\n40,0\n", "no header row with the columns couch_deg"),
        (b"gantry_deg,couch_deg,couch_deg\n", "two columns named couch_deg"),
        (b"gantry_deg,couch_deg\n", "lists 0 beams"),
        ("gantry_deg,couch_deg\n1,2".encode("utf-16"), "Save it as CSV UTF-8"),
    ],
)
def test_unclear_beam_tables_are_refused(tmp_path, data, message):
    (tmp_path / "b.csv").write_bytes(data)
    with pytest.raises(InputError, match=message):
        read_beams(tmp_path / "b.csv")


def test_a_short_table_of_lesions_is_enough_and_bad_rows_are_named(tmp_path):
    header = "Patient;Dose Gy;PTV cc;ptv_x_mm;ptv_y_mm;ptv_z_mm;gantry_1;couch_1;gantry_2;couch_2\n"
    rows = [
        "Müller;18;1,5;-3;4;-5;10;0;90;270",
        "b;1800;1;0;0;0;1;2;3;4",
        "c;18;1;0;0;0;1;2;3;",
        "MÜLLER;20;2;3;4;5;1;2;3;4",
    ]
    (tmp_path / "t.csv").write_text(header + "\n".join(rows), encoding="utf-8")
    lesions, skipped = read_lesions(tmp_path / "t.csv")
    assert [(one.patient, one.inputs[2], one.inputs[11]) for one in lesions] == [(1, 1.5, 7), (1, 2, 4)]
    assert [(one.source, one.reason[:15]) for one in skipped] == [
        ("line 3", "dose_gy is 1800"),
        ("line 4", "couch_2 is '', "),
    ]


def test_limits_on_a_signed_scale(tmp_path):
    (tmp_path / "l.csv").write_text("Couch from;Couch to;Gantry from;Gantry to\n-9,5;9,5;-180;180\n10;90;-180;0\n")
    assert read_limits(tmp_path / "l.csv") == ((350.5, 9.5, 0, 360), (10, 90, 180, 0))


def test_endless_digits_and_columns_are_refused(tmp_path):
    """A reader whose cost grew with the square of their length would take minutes."""
    (tmp_path / "b.csv").write_text("gantry_deg,couch_deg\n" + "1" * 100_000 + "x,0\n")
    with pytest.raises(InputError, match="not a number"):
        read_beams(tmp_path / "b.csv")
    (tmp_path / "b.csv").write_text("gantry_deg,couch_deg," + ",".join(map(str, range(100_000))))
    with pytest.raises(InputError, match="lists 0 beams"):
        read_beams(tmp_path / "b.csv")
