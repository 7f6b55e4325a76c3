"""Simulated tagged cines against their truth: midwall error, strain error, verdicts and time."""

from collections.abc import Iterator
from typing import Any

import numpy as np

import napari_robust_templates as rt
from napari_robust_templates.samples.tagged import TaggedHeart, tagged_heart

from .timing import duration, timed

KINDS: dict[str, dict[str, Any]] = {
    "Default": {},
    "Noisy, 8 frames": {"snr": 6.0, "frames": 8},
    "Large motion": {"squeeze": 1.3, "twist": 14.0},
    "Scanner-like": {"side": 256, "radius": 18.0, "period": 4.5, "snr": 15.0, "late_contrast": 0.15},
    "Line pair": {"lines": True},
    "Long axis": {"view": "long_axis"},
}
# Ten times the default's pixels and quads, over all frames.
LARGE: dict[str, Any] = {"side": 400, "radius": 75.0, "frames": 32}
SEEDS = range(100, 110)
COLUMNS = ("Cine", "Wall", "Time", "Ok", "Median RMS, pixels", "Worst RMS", "Worst RMS if ok")
COLUMNS += ("Strain error, along", "Strain error, radial")


def track(truth: TaggedHeart, outlined: bool = True) -> Any:
    view = "four_chamber" if truth.walls[0].long_axis else "short_axis"
    known = {"myocardium": truth.myocardium, "rv_insertion": truth.rv_insertion} if outlined else {}
    return rt.track_tags(truth.cine, second=truth.second, view=view, **known)


def _scores(truth: TaggedHeart, outlined: bool) -> list[float]:
    """Seconds, the verdict, RMS error, and the mean absolute errors of midwall strain."""
    try:
        tracks, seconds = timed(track, truth, outlined)
    except rt.InputError:
        return [np.nan, False, np.inf, np.inf, np.inf]
    points = truth.midwall(72)
    strain, errors = tracks.strain(points), tracks.displace(points) - truth.paths(points)
    found = strain.longitudinal if truth.walls[0].long_axis else strain.circumferential, strain.radial
    misses = abs(np.subtract(found, truth.strain(points)))[:, 1:].mean((1, 2))
    return [seconds, tracks.verdict.ok, np.sqrt((errors[1:] ** 2).sum(2).mean()), *misses]


def _row(*values: str) -> dict[str, str]:
    return dict.fromkeys(COLUMNS, "") | dict(zip(COLUMNS, values, strict=False))


def _accuracy(name: str, truths: list[TaggedHeart], outlined: bool) -> dict[str, str]:
    _scores(truths[0], outlined)  # loads the kernels
    seconds, ok, errors, along, radial = np.array([_scores(truth, outlined) for truth in truths]).T
    return _row(
        *(name, "outlined" if outlined else "found", duration(float(np.nanmedian(seconds)))),
        *(f"{ok.mean():.0%}", f"{np.median(errors):.2f}", f"{errors.max():.2f}"),
        f"{errors[ok > 0].max():.2f}" if ok.any() else "",
        *(f"{np.median(along):.3f}", f"{np.median(radial):.3f}"),
    )


def _measuring(name: str, truth: TaggedHeart) -> Iterator[dict[str, str]]:
    tracks = track(truth)
    yield _row(f"{name}: table", "outlined", duration(timed(lambda: tracks.table)[1]))
    posterior, seconds = timed(tracks.sample, 1000)
    yield _row(f"{name}: 1,000 draws", "outlined", duration(seconds), f"{posterior.verdict.ok:.0%}")


def rows() -> Iterator[dict[str, str]]:
    for name, kind in KINDS.items():
        truths = [tagged_heart(seed, **kind) for seed in SEEDS]
        for outlined in (True, False):
            yield _accuracy(name, truths, outlined)
    large = [tagged_heart(seed, **LARGE) for seed in SEEDS[:3]]
    yield _accuracy("Ten times the size", large, True)
    stack, seconds = timed(track, tagged_heart(SEEDS[0], slices=8))
    share = sum(part.verdict.ok for part in stack.tracked.values()) / len(stack.slices)
    yield _row("Stack of 8 slices", "outlined", duration(seconds), f"{share:.0%}")
    usual = tagged_heart(SEEDS[0])
    track(usual).sample(20).peaks()  # loads the sampler and pandas
    yield from _measuring("Default", usual)
    yield from _measuring("Ten times the size", large[0])
