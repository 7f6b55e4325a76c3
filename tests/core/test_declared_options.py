"""Options are checked against their declarations, and families find their own members."""

from dataclasses import dataclass, fields

import numpy as np
import pytest

from napari_robust_templates import InputError
from napari_robust_templates.core.errors import finite_array, whole_number
from napari_robust_templates.core.options import Choice, option
from napari_robust_templates.robust.rho import Rho, Tukey


class Brush(Choice):
    pass


@dataclass(frozen=True)
class SoftBrush(Brush):
    name = "soft_round"
    size: float = option(2.0, "Width.", between=(1, 5))
    edge: str = option("fade", "Edge.", choices=("fade", "cut"), expert=True)
    flow: float | None = option(None, "Flow.", between=(0, 1))


class UnnamedBrush(SoftBrush):
    pass


def test_a_named_subclass_joins_its_own_family_only():
    assert Brush.members == {"soft_round": SoftBrush} and "soft_round" not in Rho.members


@pytest.mark.parametrize("name", ["soft_round", "Soft-Round", " soft round "])
def test_a_member_is_found_by_name(name):
    assert Brush.resolve(name, "brush") == SoftBrush()


def test_an_instance_keeps_its_settings():
    assert Brush.resolve(SoftBrush(size=np.float32(5), flow=0), "brush") == SoftBrush(5, "fade", 0)


@pytest.mark.parametrize("value", ["hard", None, 3, Tukey()])
def test_anything_else_lists_the_members(value):
    with pytest.raises(InputError, match="brush must be one of 'soft_round'"):
        Brush.resolve(value, "brush")


@pytest.mark.parametrize(
    ("name", "value"),
    [
        *(("size", value) for value in (0.99, 5.01, np.nan, None, "2", [2])),
        *(("edge", value) for value in ("blur", None, np.array(["fade", "cut"]))),
        ("flow", 2),
    ],
)
def test_a_value_outside_its_declaration_is_named(name, value):
    with pytest.raises(InputError, match=f"^{name} must be"):
        SoftBrush(**{name: value})


def test_widgets_can_read_the_declaration():
    assert fields(SoftBrush)[1].metadata == {
        "help": "Edge.",
        "choices": ("fade", "cut"),
        "between": None,
        "expert": True,
    }


@pytest.mark.parametrize("value", [True, 2.0, "2", None, 0])
def test_whole_numbers(value):
    assert type(whole_number(np.uint8(1), "draws", 1)) is int
    with pytest.raises(InputError, match="draws must be a whole number, at least 1"):
        whole_number(value, "draws", 1)


def test_checked_arrays_are_copies():
    given = np.zeros(2)
    assert not np.shares_memory(finite_array(given, "centre"), given)
