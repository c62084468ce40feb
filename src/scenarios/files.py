"""Users' files as bytes and text. Any of them may be gzipped."""

import gzip
import zlib
from pathlib import Path

from netsim import BadInput

MAX_FILE_BYTES = 2**31
"""After decompression."""

_UNMEASURED_BYTES = 2**28


def plain_suffix(path: Path) -> str:
    """The suffix that names the format: ".csv" for "Rows.CSV.gz"."""
    return Path(path.name.lower().removesuffix(".gz")).suffix


def read_bytes(path: Path) -> bytes:
    try:
        with (gzip.open if path.suffix.lower() == ".gz" else open)(path, "rb") as file:
            start = file.read(_UNMEASURED_BYTES)
            if len(start) < _UNMEASURED_BYTES:
                return start
            # Measure before keeping any more: a small gzip file can hold terabytes.
            del start
            file.seek(MAX_FILE_BYTES)
            if file.read(1):
                raise BadInput(f"{path}: its contents are over the limit of 2 GiB")
            file.seek(0)
            return file.read()
    except (OSError, EOFError, zlib.error) as error:
        raise BadInput(f"{path}: {getattr(error, 'strerror', None) or error}") from None


def read_text(path: Path) -> str:
    """UTF-8, less any byte-order mark, with every kind of line end as a line feed."""
    content = read_bytes(path)
    try:
        text = content.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise _not_text(path, error.object, error.start) from None
    if "\0" in text:  # Valid UTF-8, but found only in UTF-16 and in binary files.
        raise _not_text(path, content, content.index(0))
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


def _not_text(path: Path, content: bytes, at: int) -> BadInput:
    line = content.count(b"\n", 0, at) + 1
    return BadInput(f"{path}, line {line}: this is not UTF-8 text; save it as UTF-8")
