"""`read_examples`: a folder's images with their masks, or with a table of landmarks."""

import os
from dataclasses import replace
from pathlib import Path

from ..core.errors import InputError
from ..core.images import ImageSource, open_image
from ..core.running import Progress, Steps, finish
from ..trained.example_set import Examples
from ..trained.examples import MOST_EXAMPLES
from ..trained.pairing import IMAGE_WORDS, TRACING_WORDS, Named, folded, natural_order, paired, tracing_signs
from . import landmark_tables, pictures
from .guards import reading
from .images import read_image
from .scan import Scan
from .suffixes import DICOM, NIFTI, PICTURES, TIFF

_SUFFIXES = (*NIFTI, *TIFF, *PICTURES, *DICOM)
_LAYOUTS = (
    "Give each image a mask, as in img_01.tif and img_01_mask.tif, or in folders called images and masks; "
    "or add one table of landmarks with the columns image, id, row and col."
)


def read_examples(folder: str | os.PathLike[str]) -> Examples:
    """The traced examples in a folder, for `rt.train_model(**examples)`.

    Images pair with masks by name (img_01.tif and img_01_mask.tif, or images/a.tif and masks/a.tif), or with
    the rows of one table of landmarks, in pixels. To choose among several tables, give that file's path.
    """
    return finish(folder_steps(folder))


def folder_steps(folder: str | os.PathLike[str]) -> Steps[Examples]:
    """`read_examples` as a generator of progress."""
    if not isinstance(folder, str | os.PathLike) or not os.fspath(folder):
        raise InputError(f"folder must be the path of a folder of examples; got {folder!r}.")
    path = Path(folder).expanduser()
    if path.is_file() and path.suffix.lower() in landmark_tables.SUFFIXES:
        images = [file for file in listed_files(path.parent) if is_image(file)]
        return (yield from _with_landmarks(path, [image for image in images if not tracing_signs(image)]))
    if not path.is_dir():
        raise InputError(f"folder: {path} {'is not a folder' if path.exists() else 'does not exist'}.")
    files = listed_files(path)
    images = [file for file in files if is_image(file)]
    masks = [image for image in images if tracing_signs(image)]
    texts = [file for file in files if file.item.suffix.lower() in landmark_tables.SUFFIXES]
    tables = [text for text in texts if landmark_tables.holds_landmarks(text.item)]
    if len(tables) > 1 or (tables and 0 < len(masks) < len(images)):
        raise InputError(
            f"folder: both {tables[0].name} and {[*tables, *masks][1].name} hold tracings. Move one out, "
            "or give read_examples the path of the table."
        )
    if not tables and not masks:  # reading the likeliest says what is wrong with it
        tables = [text for text in texts if tracing_signs(text) or text.item.suffix.lower() != ".txt"]
    if tables:
        return (yield from _with_landmarks(max(tables, key=tracing_signs).item, images))
    if not masks:
        found = f"{images[0].name} has no tracing" if images else f"{path} holds no images"
        raise InputError(f"folder: {found}. {_LAYOUTS}")
    return (yield from _with_masks(paired(images, "folder")))


def listed_files(folder: Path) -> list[Named]:
    """In the folder, and in its subfolders of images or tracings. Hidden files are the system's."""
    found = []
    with reading(folder):
        for entry in folder.iterdir():
            word = folded(entry.name).removesuffix("tr")  # as in the Segmentation Decathlon's imagesTr
            for file in (
                entry.iterdir() if entry.is_dir() and word in IMAGE_WORDS | TRACING_WORDS else [entry]
            ):
                if not file.name.startswith((".", "~$")) and not file.is_dir():
                    traced = file is not entry and word in TRACING_WORDS
                    found.append(Named(file, file.relative_to(folder).as_posix(), _stem(file.name), traced))
    return sorted(found, key=lambda file: natural_order(file.name))


def is_image(file: Named) -> bool:
    return file.name.lower().endswith(_SUFFIXES)


def _stem(name: str) -> str:
    suffix = next((suffix for suffix in _SUFFIXES if name.lower().endswith(suffix)), "")
    stem = name[: len(name) - len(suffix)]
    return stem[:-4] if suffix and stem.lower().endswith(".ome") else stem


def _with_masks(pairs: list[tuple[Named | None, Named]]) -> Steps[Examples]:
    _check_count(len(pairs))
    masks, images = [], []
    for image, mask in pairs:
        yield Progress("Reading the files", 0.0)
        masks.append(_opened(read_mask(mask.item), mask.item))
        if image is not None:
            images.append(_opened(read_image(image.item), image.item))
    return Examples(masks, images or None, [(image or mask).item.name for image, mask in pairs], "masks")


def _with_landmarks(table: Path, files: list[Named]) -> Steps[Examples]:
    marks = landmark_tables.read_landmarks(table)
    _check_count(len(marks))
    if not files:
        names = sorted(marks, key=natural_order)
        return Examples([marks[name] for name in names], None, names, "landmarks")
    listed: dict[Named, str] = {}
    for name in marks:
        if (file := _file_called(name, files, table)) in listed:
            raise InputError(f"{table.name}: {listed[file]} and {name} both name the image {file.name}.")
        listed[file] = name
    if lone := [file for file in files if file not in listed]:
        raise InputError(f"folder: {lone[0].name} has no rows in {table.name}. Add them, or move it out.")
    shapes, images = [], []
    for file in files:
        yield Progress("Reading the files", 0.0)
        image, points = _opened(read_image(file.item), file.item), marks[listed[file]]
        if points.shape[1] != image.grid.ndim:
            raise InputError(
                f"{table.name}: the points are {points.shape[1]}-D, but {file.name} is {image.grid.ndim}-D."
            )
        images.append(image)
        shapes.append(image.grid.to_world(points))
    return Examples(shapes, images, [file.item.name for file in files], "landmarks")


def _file_called(name: str, files: list[Named], table: Path) -> Named:
    """With or without its folder and its suffix; or as a number, whose zeros a spreadsheet has dropped."""
    own = folded(name.replace("\\", "/").rpartition("/")[2])
    found = (
        [file for file in files if folded(file.item.name) == own]
        or [file for file in files if folded(file.stem) == _stem(own)]
        or [file for file in files if own.isdecimal() and file.stem.lstrip("0") == own.lstrip("0")]
    )
    if not found:
        raise InputError(f"{table.name} lists the image {name}, which is not in its folder.")
    if len(found) > 1:
        raise InputError(f"{table.name}: the image {name} may be {found[0].name} or {found[1].name}.")
    return found[0]


def read_mask(path: Path) -> Scan:
    is_picture = path.suffix.lower() in PICTURES
    scan = pictures.read_picture(path, indexed=True) if is_picture else read_image(path)
    if not scan.rgb and scan.channel_axis is None:
        return scan
    if scan.rgb:
        colours = scan.data[..., :3]
        painted = colours.any(-1)
        if (colours == colours[..., :1]).all() or (colours[painted] == colours[painted][:1]).all():
            return replace(scan, data=colours.max(-1))
    raise InputError(f"folder: the mask {path.name} has several colours or channels; save it as grey labels.")


def _opened(scan: Scan, path: Path) -> ImageSource:
    with reading(path):
        if scan.time_axis is not None:
            raise InputError("it is a movie; an example is one 2-D or 3-D image.")
        return open_image(scan, scan.ndim - (scan.channel_axis is not None))


def _check_count(count: int) -> None:
    if count > MOST_EXAMPLES:
        raise InputError(f"folder: at most {MOST_EXAMPLES:,} examples are allowed; it holds {count:,}.")
