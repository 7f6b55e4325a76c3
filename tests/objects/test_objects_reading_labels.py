"""Labels as blobs, against scikit-image's connected components."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from skimage import measure

from napari_robust_templates.objects import labelled
from napari_robust_templates.objects.labelled import read_blobs

shapes = array_shapes(min_dims=2, max_dims=3, min_side=1, max_side=9)
masks = arrays(bool, shapes, elements=st.sampled_from([False, False, True]), fill=st.nothing())


def pixels(blob):
    return frozenset(map(tuple, (np.argwhere(blob.mask) + blob.corner).tolist()))


def components(labels, connectivity):
    pieces = measure.label(labels, connectivity=connectivity)
    return [frozenset(map(tuple, region.coords.tolist())) for region in measure.regionprops(pieces)]


def read(labels):
    return [(label, pixels(blob)) for label, blob in read_blobs(labels, (None,) * labels.ndim)]


@given(masks.filter(lambda mask: mask.ndim == 2))
def test_a_flat_masks_pieces_join_at_corners(mask):
    assert read(mask) == list(enumerate(components(mask, 2), 1))


@settings(max_examples=50)
@given(masks)
def test_a_masks_pieces_lie_between_the_strictest_and_the_loosest_connectivity(mask):
    found = [own for _, own in read(mask)]
    assert sum(map(len, found)) == mask.sum()
    assert all(any(piece <= own for own in found) for piece in components(mask, 1))
    assert all(any(own <= piece for piece in components(mask, mask.ndim)) for own in found)


@given(arrays(np.uint8, shapes, elements=st.integers(0, 3)), st.sampled_from([1, 10**9 + 7]))
def test_connected_labels_are_read_exactly(values, factor):
    labels = measure.label(values, connectivity=1)
    ids = [factor * k for k in range(1, labels.max() + 1)]
    assert read(labels.astype(np.int64) * factor) == list(zip(ids, components(labels, 1), strict=True))


@given(arrays(np.uint8, shapes, elements=st.integers(0, 3), fill=st.nothing()))
def test_scattered_labels_keep_their_ids_and_their_largest_pieces(labels):
    found = read(labels)
    assert sorted({label for label, _ in found}) == np.unique(labels[labels > 0]).tolist()
    assert all(labels[at] == label for label, own in found for at in own)
    for label in {label for label, _ in found}:
        largest = max(map(len, components(labels == label, 1)))
        assert max(len(own) for other, own in found if other == label) >= largest


@given(masks, st.integers(1, 30))
def test_the_size_of_a_slab_changes_nothing(mask, slab):
    expected = read(mask)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(labelled, "_SLAB", slab)
        assert read(mask) == expected


def test_a_plane_is_picked_from_any_axis():
    labels = np.random.default_rng(0).random((7, 4, 8)) < 0.3
    assert [(k, pixels(blob)) for k, blob in read_blobs(labels, (None, 2, None))] == read(labels[:, 2])
