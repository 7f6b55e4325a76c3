"""Records come back from their packed form, and from its file, as they went in."""

from dataclasses import dataclass

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from napari_robust_templates.core import storage
from napari_robust_templates.core.packing import Packed


@dataclass
class Record:
    id: int
    reasons: tuple[str, ...]
    score: float
    mask: np.ndarray
    points: np.ndarray
    single: np.ndarray


def some(dtype, ndim):
    return arrays(dtype, array_shapes(min_dims=ndim, max_dims=ndim, min_side=0, max_side=3))


records = st.builds(
    Record,
    st.integers(0, 2**63 - 1),
    st.lists(st.text(max_size=4), max_size=2).map(tuple),
    st.floats(),
    some(bool, 3),
    some(np.float32, 2).map(np.transpose),
    some(np.int64, 0),
)


def assert_same(packed, expected):
    assert packed.count == len(expected)
    for own, other in zip(packed.unpacked(Record), expected, strict=True):
        for name, value in vars(other).items():
            assert type(getattr(own, name)) is type(value)
            np.testing.assert_array_equal(getattr(own, name), value, strict=True)


@given(st.lists(records, max_size=5))
def test_round_trip(expected):
    packed = Packed.of(expected)
    assert_same(packed, expected)
    assert_same(Packed.of(packed.unpacked(Record)), expected)


@given(expected=st.lists(records, max_size=3))
def test_round_trip_through_a_file(tmp_path_factory, expected):
    path = storage.save(Packed.of(expected), tmp_path_factory.getbasetemp() / "packed")
    assert_same(storage.load(path, []), expected)


def test_packing_copies_and_the_number_of_arrays_does_not_grow():
    record = Record(1, (), 0.5, np.ones((1, 2, 2), bool), np.ones((3, 2), np.float32), np.array(4))
    packed = Packed.of([record] * 1000)
    record.points[:] = 0
    assert len(packed.columns) == 6 and packed.unpacked(Record)[-1].points.all()
