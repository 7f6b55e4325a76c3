"""Options, declared once. Widgets, console lines and saved files are derived from the declarations."""

from collections.abc import Hashable
from dataclasses import field, fields
from functools import cache
from numbers import Real
from typing import Any, ClassVar, Self

from .errors import InputError
from .storage import Stored


def option(
    default: Any,
    help: str,
    *,
    choices: tuple[Any, ...] | None = None,
    between: tuple[float, float] | None = None,
    expert: bool = False,
) -> Any:
    """A dataclass field with its help text, its allowed values, and whether widgets fold it away."""
    return field(
        default=default, metadata={"help": help, "choices": choices, "between": between, "expert": expert}
    )


@cache
def _limited_fields(kind: type) -> list[tuple[str, Any, Any, Any]]:
    limits = [(f.name, f.default, f.metadata.get("choices"), f.metadata.get("between")) for f in fields(kind)]
    return [limit for limit in limits if limit[2] or limit[3]]


class Options(Stored):
    """Base of frozen option dataclasses: checks each field against its declaration."""

    def __post_init__(self) -> None:
        kind: type = type(self)
        for name, default, choices, between in _limited_fields(kind):
            value = getattr(self, name)
            if value is None and default is None:
                continue
            if choices and not (isinstance(value, Hashable) and value in choices):
                raise InputError(f"{name} must be one of {', '.join(map(repr, choices))}; got {value!r}.")
            if between and not (isinstance(value, Real) and between[0] <= float(value) <= between[1]):
                low, high = between
                raise InputError(f"{name} must be from {low:,.10g} to {high:,.10g}; got {value!r}.")


class Choice(Options):
    """A family of interchangeable parts, such as priors.

    A direct subclass starts a family. Its own subclasses that set `name` join `members`, and from
    there appear in the API and the widgets.
    """

    name: ClassVar[str]
    members: ClassVar[dict[str, type[Any]]]

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        if Choice in cls.__bases__:
            cls.members = {}
        elif "name" in vars(cls):
            cls.members[cls.name] = cls

    @classmethod
    def resolve(cls, value: str | Self, argument: str) -> Self:
        """The member that `value` is or names."""
        if isinstance(value, cls):
            return value
        key = str(value).strip().lower().replace("-", "_").replace(" ", "_")
        if key not in cls.members:
            raise InputError(f"{argument} must be one of {', '.join(map(repr, cls.members))}; got {value!r}.")
        member: Self = cls.members[key]()
        return member
