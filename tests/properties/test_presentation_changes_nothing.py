"""Every job gives the same answer however its data are written down, and leaves them as they were."""

import inspect
import sys
from functools import cache

import numpy as np
import pytest
from numba.extending import is_jitted
from presentations import Change
from tiny_jobs import CASES, SAME, Answer

import napari_robust_templates as rt

# Each makes several changes at once, to be quick. To find which one a failure comes from, drop the others.
CHANGES = {
    "half floats, read-only": Change("float16", "bool", "Fortran", read_only=True, gain=2.0**8),
    "signed bytes, tiny unit": Change("int8", "float16", "reversed", offset=-128, unit=1e-6),
    "faint, vast unit": Change(">f8", ">i2", "strided", container="dask", gain=1e-6, offset=1e6, unit=1e6),
    "unsigned, bright, turned": Change(
        "uint32", "uint64", container="zarr", gain=2.0**24, origin=1e6, flips=(-1,), permuted=True
    ),
}
NOT_NUMERICAL = ("io", "layers", "widgets", "batch", "shapes.from_layers")


def numerical_functions():
    own = [name for name, home in rt._HOMES.items() if name.islower() and not home.startswith(NOT_NUMERICAL)]
    return own + [f"warps.{name}" for name in rt.warps.__all__ if name.islower()]


@cache
def plain(name):
    return CASES[name](Change())


def compiled_forms():
    modules = [module for name, module in list(sys.modules.items()) if name.startswith(rt.__name__)]
    kernels = {value for module in modules for value in vars(module).values() if is_jitted(value)}
    return {kernel: kernel.signatures for kernel in kernels if kernel.signatures}


def test_every_numerical_function_has_a_case():
    sources = "".join(map(inspect.getsource, CASES.values()))
    assert [name for name in numerical_functions() if f"rt.{name}(" not in sources] == []


@pytest.mark.parametrize("change", CHANGES.values(), ids=CHANGES)
@pytest.mark.parametrize("name", CASES)
def test_the_answer_stays(name, change):
    expected, compiled = plain(name), compiled_forms()
    found, allowed = CASES[name](change), CASES[name].turned if change.turns else SAME

    for given, copy in found.view.given:
        np.testing.assert_array_equal(given, copy)
    # Another form of a kernel is seconds of compiling for the user.
    assert [kernel for kernel, forms in compiled.items() if kernel.signatures != forms] == []
    assert getattr(found.result, "verdict", None) == getattr(expected.result, "verdict", None)
    for key in expected.answers:
        before, after = Answer(*expected.answers[key]), Answer(*found.answers[key])
        assert np.shape(after.values) == np.shape(before.values), key
        misses = abs(np.asarray(after.values, float) - before.values) - before.rounding
        assert np.max(misses / before.errors) <= allowed, key
        assert np.max(abs(np.log(after.errors / before.errors))) <= np.log(1 + min(allowed, 1)), key
