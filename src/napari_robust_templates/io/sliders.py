"""Keep the last slice and the last frame within reach of napari's sliders.

napari counts a slider's steps as int((stop - start) / step), which is one short if that rounds down.
"""

import math
from dataclasses import replace

from napari_robust_templates.io.scan import Scan


def with_whole_steps(scan: Scan) -> Scan:
    """Where a step would be lost, the last digits of spacing and origin change, so that sums are exact.

    The scan changes, and not only its layer, so that a script and a widget get the same numbers.
    """
    scale, translate = list(scan.scale), list(scan.translate)
    for axis in range(scan.ndim - 2):
        step, start, steps = scale[axis], translate[axis], scan.data.shape[axis] - 1
        stop = start + float(scan.rotate[axis, axis]) * step * steps
        grain = 2 * math.ulp(abs(start) + abs(stop))
        if abs(stop - start) / step < steps and grain < 1e-9 * step:
            scale[axis], translate[axis] = round(step / grain) * grain, round(start / grain) * grain
    return replace(scan, scale=tuple(scale), translate=tuple(translate))
