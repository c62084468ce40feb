"""Users' files as bytes and text. Any of them may be gzipped."""

import gzip
import zlib
from pathlib import Path

from netsim import BadInput

MAX_FILE_BYTES = 2**31
"""After decompression."""


def plain_suffix(path: Path) -> str:
    """The suffix that names the format: ".csv" for "Rows.CSV.gz"."""
    return Path(path.name.lower().removesuffix(".gz")).suffix


def read_bytes(path: Path) -> bytes:
    try:
        with (gzip.open if path.suffix.lower() == ".gz" else open)(path, "rb") as file:
            parts, size = [], 0
            while size <= MAX_FILE_BYTES and (part := file.read(1 << 24)):
                parts.append(part)
                size += len(part)
    except (OSError, EOFError, zlib.error) as error:
        raise BadInput(f"{path}: {getattr(error, 'strerror', None) or error}") from None
    if size > MAX_FILE_BYTES:
        raise BadInput(f"{path}: its contents are over the limit of 2 GiB")
    return b"".join(parts)


def read_text(path: Path) -> str:
    try:
        return read_bytes(path).decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise BadInput(f"{path}, line {line}: this is not UTF-8 text; save it as UTF-8") from None
