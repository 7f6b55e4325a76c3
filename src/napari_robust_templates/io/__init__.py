"""Read NIfTI, DICOM and TIFF images with their spacing, units and orientation."""

from napari_robust_templates.io.images import read_image, read_images
from napari_robust_templates.io.scan import Scan

__all__ = ["Scan", "read_image", "read_images"]
