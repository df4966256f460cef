"""Scanner exports, written as RTK's readers expect them. Frames are [frame, v, u] line integrals."""

import struct

import numpy as np
import SimpleITK as sitk

from motionmodel.phantom.scanner import write_frames_xml, write_his

UID = "1.3.46.423632.7"
VARIAN_AIR = 139_000


def his_files(folder, frames, air=60_000):
    folder.mkdir(parents=True, exist_ok=True)
    for number, frame in enumerate(frames, 1):
        write_his(folder / f"{number:05d}.{UID}.his", 65536 - np.rint(air * np.exp(-frame)).clip(2, 65535))
    return folder


def elekta(folder, frames, orbit, air=60_000):
    write_frames_xml(his_files(folder, frames, air) / "_Frames.xml", orbit.geometry, orbit.times_s)
    return folder


def edit(path, old, new, count=-1):
    text = path.read_text(encoding="utf-8")
    assert old in text
    path.write_text(text.replace(old, new, count), encoding="utf-8")


def rtk_geometry(path, orbit):
    rows = "".join(
        f"<Projection><GantryAngle>{angle % 360}</GantryAngle><ProjectionOffsetX>{u}</ProjectionOffsetX>"
        f"<ProjectionOffsetY>{v}</ProjectionOffsetY></Projection>\n"
        for angle, u, v in zip(orbit.angle_deg, *orbit.centres_mm)
    )
    path.write_text(
        '<?xml version="1.0"?>\n<!DOCTYPE RTKGEOMETRY>\n<RTKThreeDCircularGeometry version="3">\n'
        f"<SourceToIsocenterDistance>{orbit.sid_mm}</SourceToIsocenterDistance>\n"
        f"<SourceToDetectorDistance>{orbit.sdd_mm}</SourceToDetectorDistance>\n{rows}</RTKThreeDCircularGeometry>\n"
    )


def stack_image(frames, orbit):
    image = sitk.GetImageFromArray(frames)
    image.SetSpacing((*orbit.pitch_mm, 1))
    image.SetOrigin((*(-(n - 1) / 2 * pitch for n, pitch in zip(orbit.shape, orbit.pitch_mm)), 0))
    return image


def stack(folder, frames, orbit, name="projections.mha", compressed=False):
    folder.mkdir(parents=True, exist_ok=True)
    rtk_geometry(folder / "geometry.xml", orbit)
    sitk.WriteImage(stack_image(frames, orbit), folder / name, compressed)
    return folder


def dbase(path, columns, rows):
    width = 20
    header = struct.pack("<4BI2H20x", 3, 120, 1, 1, len(rows), 33 + 32 * len(columns), 1 + width * len(columns))
    fields = b"".join(struct.pack("<11sc4xB15x", name.encode(), b"C", width) for name in columns)
    records = "".join(" " + "".join(str(cell)[:width].ljust(width) for cell in row) for row in rows)
    # The last record comes again, marked as deleted.
    records += "*" + records[len(records) - width * len(columns) :]
    path.write_bytes(header + fields + b"\r" + records.encode() + b"\x1a")


def elekta_database(root, frames, orbit):
    """XVI's own folders, with another scan in the same tables."""
    folder = his_files(root / "patient_1" / "IMAGES" / f"img_{UID}", frames)
    dbase(root / "IMAGE.DBF", ("DBID", "DICOM_UID"), [("A1", "1.2.3"), ("B2", UID)])
    rows = [("B2", angle, -u, -v) for angle, u, v in zip(orbit.angle_deg, *orbit.centres_mm.round(6))]
    dbase(root / "FRAME.DBF", ("IMA_DBID", "PROJ_ANG", "U_CENTRE", "V_CENTRE"), [("A1", 5, 0, 0), *rows])
    return folder


def _compressed(frame):
    """Varian's look-up table and pixels: each as its difference from left + above − above left, in 1, 2 or 4 bytes."""
    width, counts = frame.shape[1], np.rint(VARIAN_AIR * np.exp(-frame)).astype("<i4").ravel()
    differences = counts[width + 1 :] - counts[width:-1] - counts[1:-width] + counts[: -width - 1]
    codes = np.searchsorted([127, 32767], np.abs(differences))
    coded = differences.view(np.uint8).reshape(-1, 4)[np.arange(4) < 1 << codes[:, None]]
    table = np.append(codes, 0).reshape(-1, 4) @ [1, 4, 16, 64]
    return table.astype(np.uint8).tobytes(), counts[: width + 1].tobytes() + coded.tobytes()


def _tags(path, root, **values):
    path.write_text(f"<{root}>" + "".join(f"<{tag}>{value}</{tag}>" for tag, value in values.items()) + f"</{root}>")


def hnd(folder, frames, orbit):
    """A half-fan scan. The format holds no sag."""
    (folder / "Scan0").mkdir(parents=True)
    for number, (frame, angle_deg) in enumerate(zip(frames, orbit.angle_deg)):
        header = bytearray(b"VARIAN_VA_INTERNAL_HND_1.0".ljust(1024, b"\0"))
        struct.pack_into("16s", header, 60, b"P 17")
        struct.pack_into("<2I", header, 120, *orbit.shape)
        struct.pack_into("<2d", header, 352, *orbit.pitch_mm)
        struct.pack_into("<d", header, 432, angle_deg)
        (folder / "Scan0" / f"Proj_{number:05d}.hnd").write_bytes(header + b"".join(_compressed(frame)))
    offsets = {"CalibratedDetectorOffsetX": 2, "DetectorPosLat": orbit.offset_mm - 2, "CalibratedDetectorOffsetY": 0}
    distances = {"CalibratedSAD": orbit.sid_mm, "CalibratedSID": orbit.sdd_mm}
    _tags(folder / "ProjectionInfo.xml", "ProjectionInfo", FanType="HalfFan", **distances, **offsets)
    return folder


def xim(folder, frames, orbit):
    """A ProBeam scan, which starts with a frame that has no pixels."""

    def counted(data):
        return struct.pack("<i", len(data)) + data

    place = folder / "Acquisitions" / "4711"
    place.mkdir(parents=True)
    (place / "Proj_00000.xim").write_bytes(struct.pack("<8s9i", b"VMS.XI", 3, 0, 0, 32, 4, 0, 0, 0, 0))
    for number, (frame, angle_deg, u_mm, v_mm) in enumerate(zip(frames, orbit.angle_deg, *orbit.centres_mm), 1):
        in_cm = dict(
            zip(("KVDetectorLat", "KVDetectorLng", "PixelWidth", "PixelHeight"), (u_mm, v_mm, *orbit.pitch_mm))
        )
        values = {"KVSourceRtn": 180 - angle_deg} | {name: mm / 10 for name, mm in in_cm.items()}
        (place / f"Proj_{number:05d}.xim").write_bytes(
            struct.pack("<8s6i", b"VMS.XI", 3, *orbit.shape, 32, 4, 1)
            + b"".join(map(counted, _compressed(frame)))
            + struct.pack("<5i", 4 * frame.size, 2, 7, 7, len(values) + 1)
            + b"".join(counted(name.encode()) + struct.pack("<id", 1, value) for name, value in values.items())
            + (counted(b"AcquisitionNote") + struct.pack("<i", 2) + counted(b"thorax"))
        )
    _tags(folder / "Scan.xml", "Scan", SAD=orbit.sid_mm, SID=orbit.sdd_mm)
    return folder
