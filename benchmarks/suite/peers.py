"""What a user would run instead, for the features whose own benchmarks have no peer."""

from itertools import pairwise

import cv2
import numpy as np
import rustcpd
import SimpleITK as sitk
from scipy import ndimage
from scipy.spatial import KDTree
from skimage.exposure import rescale_intensity
from skimage.registration import phase_cross_correlation


def sampled(field: np.ndarray, points: np.ndarray) -> np.ndarray:
    """A (rows, columns, 2) field at (n, 2) points."""
    return np.column_stack(
        [ndimage.map_coordinates(field[..., axis], points.T, order=1, mode="nearest") for axis in (0, 1)]
    )


def drifted_pairs(source: np.ndarray, target: np.ndarray, stiffness: float, neighbours: int) -> np.ndarray:
    """Coherent point drift, and then mutual nearest neighbours."""
    spread = target.std(0).mean()
    source, target = ((points - points.mean(0)) / spread for points in (source, target))
    moved = rustcpd.register_deformable(
        target, source, alpha=stiffness, beta=1, outlier_weight=0.1, low_rank=80, k=neighbours,
        low_rank_method="pivoted_cholesky", max_iterations=150, tolerance=1e-9,
    ).points  # fmt: skip
    there, back = KDTree(target).query(moved)[1], KDTree(moved).query(target)[1]
    return np.column_stack([np.arange(len(there)), there])[back[there] == np.arange(len(there))]


def flowed(frames: np.ndarray, points: np.ndarray, patch: int) -> np.ndarray:
    """The paths of `points` under OpenCV's DIS optical flow, from each frame to the next."""
    solver, paths = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_MEDIUM), [points]
    solver.setFinestScale(0)
    solver.setPatchSize(patch)
    for before, after in pairwise(rescale_intensity(frames, out_range=np.uint8)):
        paths.append(paths[-1] + sampled(solver.calc(before, after, None)[..., ::-1], paths[-1]))
    return np.array(paths)


def demons_group(images: np.ndarray, smoothing: float) -> np.ndarray:
    """(images, rows, columns, 2) places of the mean's pixels, by two rounds of ITK's demons to the mean."""
    grid = np.stack(np.indices(images.shape[1:]), -1)
    standard = [(image - image.mean()) / image.std() for image in images.astype(np.float32)]
    demons, mean = sitk.FastSymmetricForcesDemonsRegistrationFilter(), np.mean(standard, 0)
    demons.SetNumberOfIterations(40)
    demons.SetStandardDeviations(smoothing)
    for _ in range(2):
        fields = [demons.Execute(*map(sitk.GetImageFromArray, (mean, image))) for image in standard]
        places = grid + np.array([sitk.GetArrayFromImage(field)[..., ::-1] for field in fields])
        moved = zip(standard, np.moveaxis(places, -1, 1), strict=True)
        mean = np.mean([ndimage.map_coordinates(*own, order=1, mode="nearest") for own in moved], 0)
    return places


def correlated_shifts(stack: np.ndarray, normalization: str | None) -> np.ndarray:
    options = {"upsample_factor": 50, "normalization": normalization}
    return np.array([phase_cross_correlation(stack[0], frame, **options)[0] for frame in stack])


def enhanced_correlation(source: np.ndarray, target: np.ndarray, smoothing: int) -> np.ndarray:
    """OpenCV's ECC: the (2, 3) affine map from the source to the target, on (row, column, 1)."""
    stop = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 200, 1e-6)
    images, start = (np.float32(own.T).copy() for own in (source, target)), np.eye(2, 3, dtype=np.float32)
    return cv2.findTransformECC(*images, start, cv2.MOTION_AFFINE, stop, None, smoothing)[1]
