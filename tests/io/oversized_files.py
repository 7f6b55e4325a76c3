"""Small files that ask for far too much. Run as a script, it opens each under a cap on memory and time."""

import gzip
import io
import json
import re
import resource
import signal
import struct
import sys
import warnings
import zipfile
import zlib
from pathlib import Path

import nibabel as nib
import numpy as np
import pydicom
import tifffile
from PIL import Image
from specimens import PIXELS, SPECIMENS, npy, unzipped, zipped

import napari_robust_templates as rt

SIDE, TERABYTE = 2**20, 2**40
MOST_NEW_BYTES, MOST_SECONDS = 2**28, 10


def changed(name, *swaps):
    content = SPECIMENS[name].content
    for old, new in zip(swaps[::2], swaps[1::2], strict=True):
        content, count = re.subn(old, lambda _, new=new: new, content, count=1)
        assert count, (name, old)
    return name, content


def packed(name, at, layout, *values):
    content = bytearray(SPECIMENS[name].content)
    struct.pack_into(layout, content, at, *values)
    return name, bytes(content)


def nifti(shape):
    header = nib.Nifti2Header()
    header.set_data_shape(shape)
    header.set_data_dtype(np.uint8)
    return header.binaryblock + bytes(4)


def retagged(name, **values):
    with tifffile.TiffFile(stream := io.BytesIO(SPECIMENS[name].content)) as tiff:
        for page in list(tiff.pages):
            for tag, value in values.items():
                page.aspage().tags[tag].overwrite(value)
    return name, stream.getvalue()


def one_strip_many_times():
    """A terabyte that is really there: every strip is the same few bytes."""
    strip, count = zlib.compress(bytes(16 * SIDE)), SIDE // 16
    options = {"shape": (SIDE, SIDE), "dtype": np.uint8, "rowsperstrip": 16, "compression": "zlib"}
    tifffile.imwrite(stream := io.BytesIO(), iter([strip] + [b"0"] * (count - 1)), **options, bigtiff=True)
    stream.seek(0)
    with tifffile.TiffFile(stream) as tiff:
        page = tiff.pages.first
        page.tags["StripOffsets"].overwrite(page.dataoffsets[:1] * count)
        page.tags["StripByteCounts"].overwrite(page.databytecounts[:1] * count)
    return "tiled.tif", stream.getvalue()


def overfull_strip():
    options = {"shape": (6, 8), "dtype": np.uint8, "compression": "zlib"}
    tifffile.imwrite(stream := io.BytesIO(), iter([b"\x78\x9c" + deflated_zeros(4096)]), **options)
    return "tiled.tif", stream.getvalue()


def dicom(syntax=None, **tags):
    dataset = pydicom.dcmread(io.BytesIO(SPECIMENS["cine.dcm"].content))
    dataset.update(tags)
    dataset.file_meta.TransferSyntaxUID = syntax or dataset.file_meta.TransferSyntaxUID
    dataset.save_as(stream := io.BytesIO())
    return "cine.dcm", stream.getvalue()


def deflated_zeros(mebibytes):
    packer = zlib.compressobj(wbits=-15)
    block = packer.compress(bytes(2**20)) + packer.flush(zlib.Z_FULL_FLUSH)
    return block * mebibytes + packer.flush()


def deflated_dicom():
    name, content = dicom(pydicom.uid.DeflatedExplicitVRLittleEndian)
    return name, content[: 144 + struct.unpack_from("<I", content, 140)[0]] + deflated_zeros(4096)


def png(side):
    name, content = packed("a.png", 16, ">II", side, side)
    return name, content[:29] + struct.pack(">I", zlib.crc32(content[12:29])) + content[33:]


def gif_of_many_frames():
    Image.new("L", (1, 1)).save(stream := io.BytesIO(), "GIF")
    head, frame = stream.getvalue()[:-1].split(b",\0\0\0\0")
    return "a.gif", head[:6] + struct.pack("<HH", 9000, 9000) + head[10:] + (
        b",\0\0\0\0" + frame
    ) * 20_000 + b";"


def bomb(name, member, stated=2**32 - 2):
    """The archive, with a member that unpacks to 4 GiB, whatever size it states."""
    with zipfile.ZipFile(stream := io.BytesIO(), "w") as archive:
        for own, content in (unzipped(SPECIMENS[name].content) | {member: deflated_zeros(4095)}).items():
            archive.writestr(own, content)
        entry = archive.getinfo(member)
        entry.compress_type, entry.file_size = zipfile.ZIP_DEFLATED, stated
    return name, stream.getvalue()


def result_of(arrays, a):
    manifest = json.loads(SPECIMENS["manifest.npz"].content)
    manifest["result"] = {"kind": "Verdict", "fields": {"reasons": [{"array": "a"}] * arrays}}
    text = npy(np.frombuffer(json.dumps(manifest).encode(), np.uint8))
    return "a.npz", zipped({"manifest.npy": text, "a.npy": a})


def zarr_of(*shape):
    return changed("array.zarr", rb"\[2, 3, 6, 8\]", json.dumps(shape).encode())


def oversized_files():
    """By what is wrong: the specimen whose reader takes it, and its content."""
    huge, noise = str(TERABYTE).encode(), np.random.default_rng(0).bytes(2**20)
    grid = b"# vtk DataFile Version 4.2\n\nASCII\nDATASET STRUCTURED_POINTS\nDIMENSIONS 999 999 999\n"
    return {
        "NIfTI": ("two.nii", nifti((SIDE, SIDE))),
        "NIfTI, gzipped": ("a.nii.gz", gzip.compress(nifti((SIDE, SIDE)))),
        "NIfTI, cut short": ("a.nii.gz", gzip.compress(nifti((SIDE, 1000)) + noise, 1)),
        "NIfTI, with a tail": (
            "a.nii.gz",
            SPECIMENS["a.nii.gz"].content + gzip.compress(bytes(2**22)) * 4096,
        ),
        "TIFF": retagged("imagej.tif", ImageWidth=SIDE, ImageLength=SIDE),
        "TIFF, tiled": retagged("tiled.tif", ImageWidth=SIDE, ImageLength=SIDE),
        "TIFF's tiles": retagged("tiled.tif", TileWidth=SIDE, TileLength=SIDE),
        "TIFF's strips": one_strip_many_times(),
        "TIFF's compressed strip": overfull_strip(),
        "TIFF's shape": ("tiled.tif", shaped_tiff()),
        "ImageJ's frames": changed("imagej text.tif", b"frames=2", b"frames=" + huge),
        "ImageJ's images": changed(
            "imagej text.tif", b"images=6", b"images=3" + huge, b"frames=2", b"frames=" + huge
        ),
        "OME's frames": changed("ome text.tif", b'SizeT="2"', b'SizeT="99999999"'),
        "OME's width": changed("ome text.tif", b'SizeX="8"', b'SizeX="999999999"'),
        "OME's planes": changed("ome text.tif", b'PlaneCount="6"', b'PlaneCount="99999999"'),
        "DICOM": dicom(Rows=65535, Columns=65535, NumberOfFrames=128),
        "DICOM's frames": dicom(NumberOfFrames=2**31 - 1),
        "DICOM, deflated": deflated_dicom(),
        "PNG": png(SIDE),
        "PNG, within Pillow's limit": png(9000),
        "JPEG": changed("a.jpg", b"\x08\x00\x18\x00\x18", b"\x08\xff\x00\xff\x00"),
        "BMP": packed("a.bmp", 18, "<ii", SIDE, SIDE),
        "GIF": packed("a.gif", 6, "<HH", 65535, 65535),
        "GIF's frames": gif_of_many_frames(),
        "lazy Zarr": zarr_of(1, 1, SIDE, SIDE),
        "Zarr's frames": zarr_of(TERABYTE, 1, 6, 8),
        "Zarr's chunks": changed("array.zarr", rb"\[8, 8, 8, 8\]", b"[1, 1, 1048576, 1048576]"),
        "PLY": changed("binary.ply", b"vertex 4", b"vertex " + huge),
        "PLY's faces": changed("text.ply", b"face 4", b"face " + huge),
        "STL": packed("binary.stl", 80, "<I", 2**32 - 1),
        "VTK": changed("binary.vtk", b"POINTS 4", b"POINTS " + huge),
        "VTK's grid": ("text.vtk", grid + b"ORIGIN 0 0 0\nSPACING 1 1 1\n"),
        "POLYDATA": changed("binary polydata 5.1.vtk", b"POLYGONS 5", b"POLYGONS " + huge),
        "ROI": packed("composite.roi", 36, ">i", 2**31 - 1),
        "RoiSet": bomb("RoiSet.zip", "oval.roi"),
        "RoiSet that lies": bomb("RoiSet.zip", "oval.roi", 64),
        "workbook": bomb("a.xlsx", "xl/worksheets/sheet1.xml"),
        "workbook that lies": bomb("a.xlsx", "xl/styles.xml", 64),
        "workbook's rows": changed("sheet.xlsx", b'<row r="4"', b'<row r="' + huge + b'"'),
        "table's cells": ("plain.csv", b"x,y" + b",a" * 20_000 + b"\n1,2" * 20_000),
        "table's blank lines": ("plain.csv", b"\n" * 2**21),
        "TPS": changed("a.tps", b"LM=2", b"LM=" + huge),
        "sample sheet": ("gels.csv", b"gel,group" + b"".join(b"\n%d,a" % k for k in range(50_000))),
        "result": result_of(
            1, a=npy(PIXELS).replace(b"(2, 3, 6, 8), }" + b" " * 12, b"(%b,), }" % huge + b" " * 8)
        ),
        "result's manifest": bomb("a.npz", "manifest.npy"),
        "result that lies": bomb("a.npz", "manifest.npy", 64),
        "result of one array many times": result_of(10_000, a=npy(np.zeros(SIDE))),
        "recipe": ("recipe.toml", b"recipe = 1\n[" + b"a." * 2000 + b"a]"),
    }


def shaped_tiff():
    description = json.dumps({"shape": [TERABYTE, 6, 8]})
    tifffile.imwrite(stream := io.BytesIO(), PIXELS, description=description, metadata=None, photometric=1)
    return stream.getvalue()


def outcome(name, content, folder):
    specimen = SPECIMENS[name]
    specimen.write(folder / name, content)
    signal.setitimer(signal.ITIMER_PROF, MOST_SECONDS)
    try:
        specimen.read(folder / name)
    except rt.InputError as error:
        return f"out of memory: {error}" if isinstance(error.__cause__, MemoryError) else f"refused: {error}"
    return "opened"


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    files, folder = oversized_files(), Path(sys.argv[1])
    for name in dict(files.values()):  # libraries load, and start their threads, before the cap
        outcome(name, SPECIMENS[name].content, folder)
    import distributed.system  # noqa: F401

    used = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
    resource.setrlimit(resource.RLIMIT_AS, (used + MOST_NEW_BYTES,) * 2)
    for fault, file in files.items():
        print(json.dumps([fault, outcome(*file, folder)]), flush=True)
