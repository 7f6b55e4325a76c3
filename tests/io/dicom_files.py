"""Write small DICOM files with known geometry, and with identifiers that must not get out."""

import numpy as np
from pydicom.dataset import Dataset, FileMetaDataset
from pydicom.uid import ExplicitVRLittleEndian, MRImageStorage, generate_uid
from scipy.spatial.transform import Rotation

ACROSS, DOWN, NORMAL = Rotation.from_euler("xyz", [50, -35, 20], degrees=True).as_matrix().T
CORNER = np.array([100.0, -20.0, 35.0])
SPACING = (1.5, 0.75)
IDENTIFIERS = {
    "PatientName": "Quixote^Alonso",
    "PatientID": "ID77231",
    "PatientBirthDate": "19470929",
    "AcquisitionDate": "20190417",
    "SeriesDescription": "Dulcinea",
    "SeriesInstanceUID": "1.2.826.0.1.555123",
}


def decimals(values):
    return [round(float(value), 6) for value in values]


def plane(value):
    return (np.arange(48).reshape(6, 8) + 100 * value).astype(np.int16)


def position(depth):
    return decimals(CORNER + depth * NORMAL)


def item(**tags):
    dataset = Dataset()
    for keyword, value in tags.items():
        if value is not None:
            setattr(dataset, keyword, value)
    return dataset


def write_dicom(path, pixels, depth=0.0, colour="MONOCHROME2", **tags):
    """An oblique slice `depth` mm along the normal. A tag given as None is left out."""
    defaults = {
        "SOPClassUID": MRImageStorage,
        "SOPInstanceUID": generate_uid(),
        "SeriesNumber": 3,
        "PixelSpacing": list(SPACING),
        "SliceThickness": 8,
        "ImageOrientationPatient": decimals([*ACROSS, *DOWN]),
        "ImagePositionPatient": position(depth),
    }
    dataset = item(**(IDENTIFIERS | defaults | tags))
    dataset.file_meta = FileMetaDataset()
    dataset.file_meta.TransferSyntaxUID = ExplicitVRLittleEndian
    if pixels is not None:
        dataset.set_pixel_data(pixels, colour, 8 * pixels.itemsize)
    path.parent.mkdir(parents=True, exist_ok=True)
    dataset.save_as(path, enforce_file_format=True)
    return path


def write_stack(folder, depths, **tags):
    """File names run against the slices' order."""
    return [write_dicom(folder / f"{99 - k}.dcm", plane(k), depth, **tags) for k, depth in enumerate(depths)]


def write_cine(folder, slices=3, phases=4):
    """Each slice has its own heart rate, so trigger times interleave. Frame (t, z) is plane(10 t + z)."""
    return [
        write_dicom(folder / f"{z}-{9 - t}.dcm", plane(10 * t + z), 10 * z, TriggerTime=t * (30 + 10 * z))
        for z in range(slices)
        for t in range(phases)
    ]
