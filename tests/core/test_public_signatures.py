"""Consoles and magicgui read signatures, which evaluates their annotations."""

import inspect

import pytest

import napari_robust_templates as rt


@pytest.mark.parametrize("name", [name for name in rt.__all__ if callable(getattr(rt, name))])
def test_a_signature_can_be_read(name):
    public = getattr(rt, name)
    functions = [member for _, member in inspect.getmembers(public, inspect.isfunction)]
    for function in [public] if inspect.isfunction(public) else functions:
        assert isinstance(inspect.signature(function), inspect.Signature)
