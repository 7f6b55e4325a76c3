"""Zip archives, which may unpack to far more than they hold, and to more than they state."""

import zipfile
from collections.abc import Sequence

from .errors import InputError


def check_members(members: Sequence[zipfile.ZipInfo], most_bytes: int, name: str) -> None:
    """Messages begin with `name`."""
    if sum(member.file_size for member in members) > most_bytes:
        raise InputError(f"{name} unpacks to more than the limit of {most_bytes >> 20:,} MiB.")
    # zipfile can stop part of the way through these two only.
    if any(member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) for member in members):
        raise InputError(f"{name} is damaged, or compressed in an unusual way. Zip it again, with Deflate.")


def unpacked(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> bytes:
    """`ZipFile.read` would unpack all that there is, whatever size the member states."""
    with archive.open(member) as stream:
        return stream.read(member.file_size)
