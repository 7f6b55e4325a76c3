"""A small valid file of every kind that the package parses, and ways to damage one."""

import gzip
import io
import json
import re
import tempfile
import zipfile
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

import meshio
import nibabel as nib
import numpy as np
import openpyxl
import tifffile
from dicom_files import decimals, item, plane, position, write_dicom
from PIL import Image
from roifile import ROI_TYPE, ImagejRoi
from zarr_folders import new_group, write_pyramid

import napari_robust_templates as rt
from napari_robust_templates.core import storage
from napari_robust_templates.gels.sheets import read_sheet
from napari_robust_templates.io.landmark_tables import read_landmarks
from napari_robust_templates.io.marks import Shapes, Surface
from napari_robust_templates.io.scan import Axis, Scan

FLAT = Scan.from_axes(np.zeros((40, 60)), "a", [Axis("y", 0.5, "um", 3), Axis("x", 0.25, "um", 7)])
HYPERSTACK = Scan.from_axes(
    np.zeros((3, 2, 4, 40, 60)),
    "h",
    [Axis("t", 0.1, "s"), Axis("c"), Axis("z", 0.3, "um"), Axis("y", 0.5, "um"), Axis("x", 0.5, "um")],
)
CORNERS = np.array([[1.0, 1, 1], [5, 1, 1], [1, 6, 1], [1, 1, 7]])
FACES = np.array([[0, 2, 1], [0, 1, 3], [0, 3, 2], [1, 2, 3]])
PIXELS = np.arange(2 * 3 * 6 * 8, dtype=np.uint16).reshape(2, 3, 6, 8)

EDITS = ("cut", "flip", "overwrite", "insert", "delete", "word", "repeat")
TOKENS = [
    *b"0 -1 2.5 1e300 1e-300 999999999 99999999999999 NaN Infinity".split(),
    *b'true null [] {} "" "a" [[1]] , ; $ x " ='.split(),
    *(b"", b"\n", b"\0", b"\0\0\0\0", b"\xff\xff\xff\xff", b"\x7f\xff\xff\x7f", b"\x7f\xc0\0\0", b"\x40\x40"),
]
_WORD = re.compile(rb'-?\d[\d.]*|"[a-zA-Z$_.{}]+"(?!:)|\[[^][]*\]|true')


def edited(content, edit, share, token):
    """With one edit, this share of the way through."""
    at = int(share * len(content))
    if edit == "word" and (words := list(_WORD.finditer(content))):
        word = words[int(share * len(words))]
        return content[: word.start()] + token + content[word.end() :]
    before, after = content[:at], content[at:]
    return before + {
        "cut": b"",
        "flip": bytes(byte ^ 1 << sum(token) % 8 for byte in after[:1]) + after[1:],
        "insert": token + after,
        "delete": after[len(token) :],
        "repeat": after[: 4 * len(token)] + after,
    }.get(edit, token + after[len(token) :])


def marks(path, image=None):
    """Every number that was read, once it is known to be usable."""
    numbers = []
    for own in rt.read_marks(path, image):
        if isinstance(own, Surface):
            numbers += [own.vertices[own.faces]]
        else:
            numbers += [own.landmarks if isinstance(own, Shapes) else np.asarray(own)]
        may_lack_some = own.metadata["format"] in ("TPS", "Slicer markups")
        assert (~np.isinf(numbers[-1]) if may_lack_some else np.isfinite(numbers[-1])).all()
    return numbers


def marks_on(image):
    return lambda path: marks(path, image)


def pixels(path):
    scan = rt.read_image(path)
    geometry = [
        own for own in (scan.scale, scan.translate, scan.to_scanner, scan.frame_times) if own is not None
    ]
    assert all(np.isfinite(own).all() for own in geometry)
    assert scan.frame_times is None or len(scan.frame_times) == scan.data.shape[scan.time_axis]
    return [scan.data[(slice(9),) * scan.ndim], scan.data.shape, *geometry]


def landmarks(path):
    shapes = np.vstack(list(read_landmarks(path).values()))
    assert np.isfinite(shapes).all()
    return [shapes]


def sample_sheet(path):
    sheet = read_sheet(path, ["a.tif", "b.tif", "c.tif"])
    assert len(sheet.groups) == 3 and all(sheet.groups) and sheet.control
    return [sheet.groups]


def saved(path):
    result = rt.load(path)
    assert isinstance(result, storage.Stored)
    return [getattr(result, "content", None)]


def recipe(path):
    tifffile.imwrite(path.with_name("a.tif"), PIXELS[0, 0])
    path.with_name("a.csv").write_text("x,y,w\n0,0,1\n1,1,1\n2,2.1,1\n3,3,1\n4,3.9,1\n")
    return [rt.read_recipe(path).run(path.with_name("a.csv")).table.estimate]


@dataclass(frozen=True)
class Specimen:
    content: bytes
    read: Callable
    write: Callable = Path.write_bytes
    counted: bool = False  # it says how long it is, so a cut cannot change what is read
    sealed: bool = False  # it has a checksum, so no damage can


def zipped(members, method=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(stream := io.BytesIO(), "w", method) as archive:
        for name, content in members.items():
            archive.writestr(zipfile.ZipInfo(name), content, method)
    return stream.getvalue()


def unzipped(content):
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def written(name, write):
    with tempfile.TemporaryDirectory() as folder:
        write(path := Path(folder, name))
        return path.read_bytes()


def npy(array):
    np.save(stream := io.BytesIO(), array)
    return stream.getvalue()


def box(kind, left, top, right, bottom, **fields):
    return ImagejRoi(roitype=kind, left=left, top=top, right=right, bottom=bottom, name=kind.name, **fields)


def roi(points, kind=ROI_TYPE.POLYGON, **fields):
    return replace(ImagejRoi.frompoints(np.array(points), name="a"), roitype=kind, **fields)


def composite(*squares):
    steps = np.array([[0, a, a, 1, b, a, 1, b, b, 1, a, b, 4] for a, b in squares], np.float32).ravel()
    return box(ROI_TYPE.RECT, 0, 0, 30, 30, multi_coordinates=steps, shape_roi_size=len(steps))


def polydata(binary, version):
    def values(array, dtype):
        return (
            np.array(array, dtype).tobytes() if binary else " ".join(map(str, np.ravel(array))).encode()
        ) + b"\n"

    mode = "BINARY" if binary else "ASCII"
    content = (
        f"# vtk DataFile Version {version}\nSPACE=RAS\n{mode}\nDATASET POLYDATA\nPOINTS 4 float\n".encode()
    )
    content += values(CORNERS, ">f4")
    if version < 5:
        return content + b"POLYGONS 4 16\n" + values(np.insert(FACES, 0, 3, axis=1), ">i4")
    content += b"POLYGONS 5 12\nOFFSETS vtktypeint64\n" + values([0, 3, 6, 9, 12], ">i8")
    return content + b"CONNECTIVITY vtktypeint64\n" + values(FACES, ">i8")


_TEXTS = {
    "plain.csv": "image;id;x (um);y (um);frame\na;1;10,5;20;0\na;2;30;4;1\nb;1;9;8;2\n",
    "results.csv": " ,Area,X,Y,Ch,Slice,Frame\n1,4,5.25,2.25,2,3,2\n2,0,5,2,1,1,1\n",
    "napari.csv": "index,shape-type,vertex-index,axis-0,axis-1\n0,line,0,1,2\n0,line,1,3,4\n",
    "bigwarp.csv": '"a","true","1","2","3","4"\n"b","true","5","6","7","8"\n',
    "a.tps": "LM=2\n10 30\n20 5\nCURVES=1\nPOINTS=2\n3 4\n5 6\nID=7\nSCALE=0.5\nLM=1\n-1 -1\nSCALE=2\n",
    "a.pts": "version: 1\nn_points: 2\n{\n1 1\n5 3\n}\n",
    "a.asf": "3\n0 0 .1 .1 0 2 1\n0 0 .5 .1 1 0 2\n0 0 .5 .5 2 1 0\na.bmp\n",
}
_FCSV = "# CoordinateSystem = LPS\n# columns = id,x,y,z,vis,label\n1,1.5,2,3,1,tip\n2,4,5,6,1,base\n"
_MARKUP = {"coordinateSystem": "RAS", "controlPoints": [{"label": "tip", "position": [1, 2, 3]}] * 2}
_RECIPE = """recipe = 1
export = ["table.csv"]
[image]
file = "{stem}.tif"
unit = "um"
spacing = [1, 2]
origin = [0, 3]
override = true
[drawn]
shapes = [[[0, 0], [1, 2], [3, 1]]]
kinds = ["polygon"]
features = {w = [1]}
[points]
file = "{file}"
like = "$image"
index = 0
[weights]
call = "columns"
args = ["$points", ["w"]]
[fit]
call = "fit_primitive"
points = "$points"
with = {kind = "line"}
method = "least_squares"
rho = {call = "rho.Huber", efficiency = 0.9}
"""


def _tables():
    book = openpyxl.Workbook()
    for row in (["A title"], ["x", "y", "kind"], [1.5, 20, "a"], [3, 4, "b"]):
        book.active.append(row)
    parts, sheet = unzipped(written("a.xlsx", book.save)), "xl/worksheets/sheet1.xml"
    parts["docProps/core.xml"] = re.sub(
        rb"\d{4}-[\d:T-]+Z", b"2020-01-01T00:00:00Z", parts["docProps/core.xml"]
    )
    return {
        **{name: Specimen(text.encode(), marks_on(HYPERSTACK)) for name, text in _TEXTS.items()},
        "a.fcsv": Specimen(_FCSV.encode(), marks),
        "a.mrk.json": Specimen(json.dumps({"markups": [_MARKUP]}).encode(), marks, counted=True),
        "a.xlsx": Specimen(zipped(parts), marks, sealed=True),
        "sheet.xlsx": Specimen(
            parts[sheet],
            marks,
            lambda path, own: path.write_bytes(zipped(parts | {sheet: own})),
            counted=True,
        ),
        "landmarks.csv": Specimen(b"image,id,row,col\na,1,2,3\na,2,4,5\nb,2,6,7.5\nb,1,8,9\n", landmarks),
        "gels.csv": Specimen(b"gel,group,batch\nb,ill,1\na,well,1\nc.tif,ill,2\n", sample_sheet),
        "recipe.toml": Specimen(_RECIPE.encode(), recipe),
    }


def _rois():
    rois = {
        "polygon.roi": roi([[1.5, 2], [3, 4], [9, 4]], position=7),
        "points.roi": roi([[1, 2], [3, 4]], ROI_TYPE.POINT, t_position=2, z_position=3),
        "oval.roi": box(ROI_TYPE.OVAL, 10, 4, 20, 8),
        "composite.roi": composite((0, 9), (20, 30)),
    }
    files = {name: own.tobytes() for name, own in rois.items()}
    specimens = {name: Specimen(own, marks_on(HYPERSTACK), counted=True) for name, own in files.items()}
    return specimens | {"RoiSet.zip": Specimen(zipped(files), marks, counted=True)}


def _meshes():
    mesh, specimens = meshio.Mesh(CORNERS, [("triangle", FACES.astype(np.int32))]), {}
    for mode, binary in (("text", False), ("binary", True)):
        for suffix in ("ply", "stl", "vtk"):
            content = written(f"a.{suffix}", lambda path, binary=binary: mesh.write(path, binary=binary))
            content = re.sub(rb"comment .*\n", b"", content)  # it holds the time
            specimens[f"{mode}.{suffix}"] = Specimen(content, marks, counted=True)
        old = written("a.vtk", lambda path, binary=binary: mesh.write(path, "vtk42", binary=binary))
        specimens[f"{mode} 4.2.vtk"] = Specimen(old, marks, counted=True)
        specimens |= {f"{mode} polydata {v}.vtk": Specimen(polydata(binary, v), marks) for v in (4.2, 5.1)}
    return specimens


def _ome_tiff(path, description):
    tifffile.imwrite(path, PIXELS, description=description, metadata=None, photometric="minisblack")


def _tiffs():
    def tiff(**options):
        return written("a.tif", lambda path: tifffile.imwrite(path, PIXELS, **options))

    fiji = {"axes": "TZYX", "unit": "um", "spacing": 2.5, "finterval": 0.5, "xorigin": 3}
    sizes = {"PhysicalSizeX": 0.5, "PhysicalSizeY": 0.5, "PhysicalSizeZ": 2, "UUID": "0"}
    notes = {"axes": "TZYX", "Plane": {"DeltaT": list(range(6))}} | sizes
    ome, imagej = tiff(ome=True, metadata=notes), tiff(imagej=True, resolution=(2, 2), metadata=fiji)
    tiled = tiff(photometric="minisblack", tile=(16, 16), compression="zlib", resolution=(3, 3))
    specimens = {"imagej.tif": imagej, "a.ome.tif": ome, "tiled.tif": tiled}
    return {name: Specimen(own, pixels, counted=True) for name, own in specimens.items()} | {
        f"{name} text.tif": Specimen(tifffile.tiffcomment(io.BytesIO(own)).encode(), pixels, _ome_tiff)
        for name, own in (("ome", ome), ("imagej", imagej))
    }


def _scans():
    image = nib.Nifti1Image(PIXELS.T, np.diag([2.0, -3, 4, 1]))
    image.header.set_xyzt_units("mm", "sec")
    noise = np.random.default_rng(0).integers(0, 9, (24, 24), np.uint8)
    specimens = {
        "a.nii": Specimen(image.to_bytes(), pixels, counted=True),
        "two.nii": Specimen(nib.Nifti2Image(PIXELS.T, image.affine).to_bytes(), pixels, counted=True),
        "a.nii.gz": Specimen(gzip.compress(image.to_bytes(), mtime=0), pixels, sealed=True),
        **{
            name: Specimen(
                written(name, Image.fromarray(noise).save), pixels, counted=True, sealed="png" in name
            )
            for name in ("a.png", "a.jpg", "a.bmp", "a.gif")
        },
    }
    groups = [item(PlanePositionSequence=[item(ImagePositionPatient=position(5 * k))]) for k in range(2)]
    for name, tags in {
        "cine.dcm": {"FrameTimeVector": decimals([0, 30]), "RescaleSlope": 2.5, "RescaleIntercept": -100},
        "enhanced.dcm": {"PerFrameFunctionalGroupsSequence": groups},
    }.items():
        frames = np.array([plane(0), plane(1)])
        content = written(name, lambda path, frames=frames, tags=tags: write_dicom(path, frames, **tags))
        specimens[name] = Specimen(
            re.sub(rb"(?<=8\.498\.)\d+", lambda uid: b"1" * len(uid[0]), content), pixels
        )
    return specimens


def _zarr():
    with tempfile.TemporaryDirectory() as folder:
        units = ["second", "micrometer", "nanometer", "nanometer"]
        write_pyramid(new_group(folder), PIXELS, "tzyx", [2, 3, 4, 4], [0, 1, 2, 3], units, chunk=8)
        files = {
            own.relative_to(folder): own.read_bytes() for own in Path(folder).rglob("*") if own.is_file()
        }

    def specimen(member):
        def write(path, content):
            for name, own in (files | {member: content}).items():
                (path / name).parent.mkdir(parents=True, exist_ok=True)
                (path / name).write_bytes(own)

        return Specimen(json.dumps(json.loads(files[member])).encode(), pixels, write, counted=True)

    return {"group.zarr": specimen(Path("zarr.json")), "array.zarr": specimen(Path("s0/zarr.json"))}


@dataclass(frozen=True)
class Keepsake(storage.Stored):
    content: np.ndarray
    template: rt.Template
    notes: dict


def _results():
    long_enough_to_be_read_in_pieces = Keepsake(
        np.arange(600.0), rt.Template.circle((1, 2), 3), {"a": (1, "b")}
    )
    parts = unzipped(written("a.npz", lambda path: storage.save(long_enough_to_be_read_in_pieces, path)))

    def with_manifest(path, text):
        path.write_bytes(zipped(parts | {"manifest.npy": npy(np.frombuffer(text, np.uint8))}))

    manifest = np.load(io.BytesIO(parts["manifest.npy"])).tobytes()
    return {
        "a.npz": Specimen(zipped(parts, zipfile.ZIP_STORED), saved, sealed=True),
        "manifest.npz": Specimen(manifest, saved, with_manifest, counted=True),
    }


SPECIMENS = _tables() | _rois() | _meshes() | _tiffs() | _scans() | _zarr() | _results()
