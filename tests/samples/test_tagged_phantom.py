import numpy as np
import pytest
from scipy.ndimage import map_coordinates

from napari_robust_templates.core.errors import InputError
from napari_robust_templates.samples import tagged_heart


def along_paths(heart, points):
    frames = zip(heart.cine.data.astype(float), heart.paths(points), strict=True)
    return np.array([map_coordinates(image, places.T) for image, places in frames])


@pytest.mark.parametrize("view", ["short_axis", "long_axis"])
@pytest.mark.parametrize("squeeze", [1, 2])
def test_the_map_and_its_inverse_agree(view, squeeze):
    heart = tagged_heart(1, frames=6, view=view, squeeze=squeeze)
    points = np.argwhere(heart.myocardium)
    paths = heart.paths(points)
    assert np.allclose(paths[0], points)
    assert all(np.allclose(heart.origins(places, frame), points) for frame, places in enumerate(paths))
    assert np.linalg.norm(paths - points, axis=-1).max() > heart.period


def test_strain_agrees_with_differences_of_paths():
    heart = tagged_heart(2)
    points = heart.midwall(60)
    out = (points - heart.centre) / np.linalg.norm(points - heart.centre, axis=1, keepdims=True)
    gradient = np.stack([heart.paths(points + d) - heart.paths(points - d) for d in 0.01 * np.eye(2)], -1)
    circumferential, radial = heart.strain(points)
    for unit, strain in ((out @ [[0, 1], [-1, 0]], circumferential), (out, radial)):
        stretch = np.einsum("tnij,nj->tni", gradient / 0.02, unit)
        assert np.allclose(((stretch**2).sum(-1) - 1) / 2, strain, atol=1e-4)
    assert -0.2 < circumferential.mean(1).min() < -0.14
    weakest = circumferential.min(0).argmax()
    assert circumferential[:, weakest].argmin() > circumferential.mean(1).argmin()


@pytest.mark.parametrize("options", [{}, {"view": "long_axis"}, {"lines": True}])
def test_tags_move_with_the_tissue(options):
    heart = tagged_heart(3, snr=np.inf, late_contrast=1, **options)
    seen = along_paths(heart, heart.midwall(400))
    assert np.corrcoef(seen)[0].min() > 0.99


def test_tags_fade_as_the_wall_brightens():
    heart = tagged_heart(3, snr=np.inf)
    seen = along_paths(heart, heart.midwall(400))
    assert seen[-1].mean() > seen[0].mean()
    assert seen[-1].std() < 0.5 * seen[0].std()


def test_a_blank_sector_loses_its_tags_in_those_frames_only():
    heart = tagged_heart(snr=np.inf, blank=(5, 7))
    points = heart.midwall(400)
    spread = along_paths(heart, points[heart.in_blank_sector(points)][5:-5]).std(1)
    assert spread[5:8].max() < 0.2 * spread[[4, 8]].min()


def test_a_stack_narrows_and_turns_the_other_way_at_the_apex():
    heart = tagged_heart(frames=5, slices=3, lines=True)
    assert heart.cine.data.shape == heart.second.data.shape == (5, 3, 160, 160)
    assert (np.diff(heart.myocardium.sum((1, 2))) < 0).all()
    rings = [heart.paths(heart.midwall(40, z), z) @ [-1j, 1] for z in (0, 2)]
    base, apex = (np.angle(np.diff(ring[2]) / np.diff(ring[0])).mean() for ring in rings)
    assert base < 0 < apex


@pytest.mark.parametrize("options", [{"view": "axial"}, {"cycle": 0}, {"view": "long_axis", "slices": 2}])
def test_bad_options_are_refused(options):
    with pytest.raises(InputError):
        tagged_heart(**options)
