"""The result file: round trips, failed writes, and files that are not what they claim."""

import errno
import importlib
import json
import os
import pkgutil
from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import napari_robust_templates as rt
from napari_robust_templates import InputError, Template, __version__
from napari_robust_templates.core import storage
from napari_robust_templates.core.images import open_image
from napari_robust_templates.core.results import Verdict
from napari_robust_templates.core.storage import Stored, load, save
from napari_robust_templates.robust.rho import Tukey


@dataclass(frozen=True)
class Parcel(Stored):
    content: Any


plain_values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text(),
    lambda inner: (
        st.tuples(inner, inner)
        | st.dictionaries(st.sampled_from(["array", "kind", "mapping", "µ"]), inner)
        | st.builds(Parcel, inner)
    ),
    max_leaves=8,
)


@pytest.fixture
def saved(tmp_path):
    return save(Parcel(np.arange(50.0)), tmp_path / "result.npz")


def rewrite(path, **changes):
    with np.load(path) as archive:
        arrays = dict(archive)
    manifest = json.loads(arrays.pop("manifest").tobytes()) | changes
    np.savez(path, manifest=np.frombuffer(json.dumps(manifest).encode(), np.uint8), **arrays)


@given(value=plain_values)
def test_plain_values_come_back(tmp_path_factory, value):
    assert load(save(Parcel(value), tmp_path_factory.getbasetemp() / "plain")) == Parcel(value)


def test_arrays_and_the_packages_own_classes_come_back(tmp_path):
    arrays = [np.eye(3, dtype=bool), np.zeros((0, 3), np.uint8), np.array([[np.nan, 1]], np.float32).T]
    template, grid = Template.ellipse((1, 2), (3, 4), 20), open_image(np.eye(4), 2, (2, 3)).grid
    content = [arrays, template, grid, Tukey(0.8), Verdict(("No object.",)), np.float32(0.5)]
    found = load(save(Parcel(content), tmp_path / "all")).content
    for array, expected in zip(found[0], arrays, strict=True):
        np.testing.assert_array_equal(array, expected, strict=True)
    assert np.array_equal(found[1].vertices, template.vertices) and found[1].shape.round
    assert found[2].spacing.tolist() == [2, 3] and found[2].position == (None, None)
    assert found[3:] == tuple(content[3:])


def test_numpy_alone_can_read_the_file(saved):
    with np.load(saved, allow_pickle=False) as archive:
        manifest = json.loads(archive["manifest"].tobytes())
        assert archive[manifest["result"]["fields"]["content"]["array"]].tolist() == list(range(50))
    assert manifest["package_version"] == __version__


def test_saving_never_overwrites_an_image(tmp_path):
    (tmp_path / "cells.tif").write_text("pixels")
    assert save(Parcel(1), str(tmp_path / "cells.tif")) == tmp_path / "cells.tif.npz"
    assert (tmp_path / "cells.tif").read_text() == "pixels"


@pytest.mark.parametrize(
    ("failure", "raised"),
    [(OSError(errno.ENOSPC, "No space left"), InputError), (KeyboardInterrupt(), KeyboardInterrupt)],
)
def test_a_failed_write_leaves_the_old_file_and_nothing_else(saved, monkeypatch, failure, raised):
    def fail(stream, **arrays):
        stream.write(b"half")
        raise failure

    before = saved.read_bytes()
    monkeypatch.setattr(np, "savez", fail)
    with pytest.raises(raised):
        save(Parcel(2), saved)
    assert saved.read_bytes() == before and os.listdir(saved.parent) == [saved.name]


@pytest.mark.parametrize("folder", ["absent", "result.npz"])
def test_an_unusable_folder(saved, folder):
    with pytest.raises(InputError, match="cannot write"):
        save(Parcel(1), saved.parent / folder / "result")
    with pytest.raises(InputError, match="cannot read"):
        load(saved.parent / folder / "result.npz")


def test_a_file_truncated_anywhere(saved):
    whole = saved.read_bytes()
    for length in range(0, len(whole), 23):
        saved.write_bytes(whole[:length])
        with pytest.raises(InputError, match="truncated"):
            load(saved)


def test_a_damaged_byte_is_reported_or_harmless(saved):
    whole, reported = saved.read_bytes(), 0
    for place in range(len(whole)):
        saved.write_bytes(whole[:place] + bytes([whole[place] ^ 0x41]) + whole[place + 1 :])
        try:
            assert load(saved).content.tolist() == list(range(50))
        except InputError:
            reported += 1
    assert reported > len(whole) / 2


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"format_version": storage.FORMAT_VERSION + 1, "package_version": "9.1"}, r"newer.*9\.1.*Upgrade"),
        ({"format": "another program"}, "not a result saved by"),
        ({"format_version": "one"}, "damaged"),
        ({"result": {"kind": "Unheard", "fields": {}}}, "Unheard"),
        ({"result": {"kind": "Parcel", "fields": {"other": 1}}}, "damaged"),
        ({"result": {"kind": "Parcel", "fields": []}}, "damaged"),
        ({"result": {"array": "absent"}}, "damaged"),
    ],
)
def test_a_manifest_that_cannot_be_used(saved, changes, message):
    rewrite(saved, **changes)
    with pytest.raises(InputError, match=message):
        load(saved)


def test_foreign_files(tmp_path):
    np.savez(tmp_path / "other.npz", image=np.eye(3))
    np.save(tmp_path / "array.npy", np.eye(3))
    (tmp_path / "notes.npz").write_text("area,perimeter")
    for path in tmp_path.iterdir():
        with pytest.raises(InputError, match=r"not a (saved )?result"):
            load(path)


def test_a_file_too_large_to_unpack(saved, monkeypatch):
    monkeypatch.setattr(storage, "MOST_BYTES", 100)
    with pytest.raises(InputError, match="limit"):
        load(saved)


def test_pickles_are_neither_read_nor_written(saved):
    objects = np.array([{"a": 1}], object)
    with pytest.raises(TypeError, match="objects"):
        save(Parcel(objects), saved)
    with np.load(saved) as archive:
        manifest = archive["manifest"]
    np.savez(saved, manifest=manifest, array_0=objects)
    with pytest.raises(InputError, match="pickle"):
        load(saved)


def test_a_verdict_is_true_only_without_reasons():
    assert Verdict() and Verdict().ok and str(Verdict()) == "ok"
    assert not Verdict(("Too faint.",)) and str(Verdict(("Too faint.",))) == "not ok: Too faint."


def test_no_two_stored_classes_share_a_name():
    def kinds(base):
        return {base}.union(*map(kinds, base.__subclasses__()))

    for module in pkgutil.walk_packages(rt.__path__, f"{rt.__name__}."):
        if not any(part in module.name for part in ("widgets", "layers", "cli")):
            importlib.import_module(module.name)
    names = Counter(kind.__name__ for kind in kinds(Stored) if kind.__module__.startswith(rt.__name__))
    assert [name for name, count in names.items() if count > 1] == []
