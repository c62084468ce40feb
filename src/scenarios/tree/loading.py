"""Any supported model, from its file or from memory."""

import io
import json
from pathlib import Path
from typing import Any

from actors import BadInput
from scenarios.files import plain_suffix, read_bytes, read_text
from scenarios.tree.model import Model
from scenarios.tree.plain import read_plain


def load_model(source: Any, *, trust_pickle: bool = False, missing: float | None = None) -> Model:
    origin = source if isinstance(source, Path) else "model"
    try:
        return _convert(_read(source, trust_pickle) if isinstance(source, Path) else source)
    except BadInput as error:
        named = str(error).startswith(str(origin))
        raise BadInput(str(error) if named else f"{origin}: {error}") from None


def _read(path: Path, trust_pickle: bool) -> Any:
    if plain_suffix(path) == ".json":
        return json.loads(read_text(path))
    import skops.io

    return skops.io.load(io.BytesIO(read_bytes(path)), trusted=["sklearn.tree._tree.Tree"])


def _convert(source: Any) -> Model:
    if isinstance(source, dict):
        return read_plain(source)
    from scenarios.tree.from_sklearn import read_sklearn

    return read_sklearn(source)
