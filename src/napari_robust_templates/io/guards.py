"""What every reader does about damaged and very large files."""

from collections.abc import Iterator
from contextlib import contextmanager

from napari_robust_templates.core.errors import InputError

# Smaller images are copied into memory, so that their file can be replaced while they are in use.
MEMORY_MAP_BYTES = 2**27

_DEFLATE_BEST_RATIO = 1032
_ALWAYS_FITS_BYTES = 2**29
_ALWAYS_UNPACKED_BYTES = 2**28  # other codecs beat deflate on blank images, such as masks


class UnreadableError(InputError):
    """An `InputError` that already names its file."""


@contextmanager
def reading(source: object) -> Iterator[None]:
    """Report any failure as an `InputError` that names `source`."""
    try:
        yield
    except UnreadableError:
        raise
    except InputError as error:
        raise UnreadableError(f"Cannot read {source}: {error}") from error
    except MemoryError as error:
        raise UnreadableError(
            f"Cannot read {source}: it asks for more memory than there is. It is too large, or damaged."
        ) from error
    except Exception as error:  # parsers raise nearly every type of error on damaged bytes
        raise UnreadableError(
            f"Cannot read {source}: it is damaged, truncated or of an unsupported kind "
            f"({type(error).__name__}: {error})"
        ) from error


def check_claimed_size(claimed: int, stored: int, *, compressed: bool) -> None:
    """Refuse, before allocating them, `claimed` bytes of pixels that `stored` bytes cannot hold."""
    if claimed <= 0:
        raise InputError("its header describes an image with no pixels.")
    if claimed > (max(_DEFLATE_BEST_RATIO * stored, _ALWAYS_UNPACKED_BYTES) if compressed else stored):
        raise InputError(
            f"its header claims {claimed:,} bytes of pixels, which {stored:,} bytes cannot hold. "
            "The file is truncated or damaged."
        )


def check_fits_memory(needed: int) -> None:
    """The system may grant more than it has, and then kill the process that uses it."""
    if needed <= _ALWAYS_FITS_BYTES:
        return
    from distributed.system import MEMORY_LIMIT  # a container's limit counts

    if needed > MEMORY_LIMIT:
        raise InputError(
            f"its pixels need {needed / 2**30:,.1f} GiB, and this machine has {MEMORY_LIMIT / 2**30:,.1f}. "
            "Use a part of the image; OME-Zarr is read a part at a time."
        )
