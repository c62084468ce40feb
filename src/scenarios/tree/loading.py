"""Any supported model, from its file or from memory. Each library is imported only if needed."""

import io
import json
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from actors import BadInput
from scenarios.files import MAX_FILE_BYTES, plain_suffix, read_bytes, read_text
from scenarios.tree.from_lightgbm import read_lightgbm, read_lightgbm_object
from scenarios.tree.from_xgboost import read_ubjson, read_xgboost, read_xgboost_object
from scenarios.tree.model import Model
from scenarios.tree.plain import read_plain

_PICKLES = (".joblib", ".pkl", ".pickle")
_TRUSTED = [
    # Their nodes are checked before scikit-learn walks them.
    "sklearn.tree._tree.Tree",
    "sklearn.ensemble._hist_gradient_boosting.predictor.TreePredictor",
    # In histogram boosting with categories. A partial can hold only what is itself trusted.
    "functools.partial",
    "sklearn.utils.validation.check_array",
]


def load_model(source: Any, *, trust_pickle: bool = False, missing: float | None = None) -> Model:
    with blaming(source):
        if isinstance(source, Path):
            return _from_file(source, trust_pickle, missing)
        return _from_memory(source, missing)


@contextmanager
def blaming(source: Any) -> Iterator[None]:
    """Whatever goes wrong inside is bad input, in one message that names the model."""
    origin = str(source) if isinstance(source, Path) else "model"
    try:
        yield
    except BadInput as error:
        raise BadInput(
            str(error) if str(error).startswith(origin) else f"{origin}: {error}"
        ) from None
    except json.JSONDecodeError as error:
        raise BadInput(f"{origin}, line {error.lineno}: not JSON: {error.msg}") from None
    except Exception as error:  # A damaged file can make a library raise anything at all.
        problem = f"{error} is missing" if isinstance(error, KeyError) else str(error)
        problem = (problem or type(error).__name__).splitlines()[0][:200]
        raise BadInput(f"{origin}: cannot read the model: {problem}") from error


def _from_file(path: Path, trust_pickle: bool, missing: float | None) -> Model:
    suffix = plain_suffix(path)
    if suffix == ".json":
        document = json.loads(read_text(path))
        if not isinstance(document, dict) or "tree_info" in document:
            raise BadInput("this is not a model; from a booster, use save_model and not dump_model")
        return _from_memory(document, missing)
    if suffix == ".txt":
        _refuse_missing(missing)
        return read_lightgbm(read_text(path))
    content = read_bytes(path)
    if suffix == ".ubj":
        return read_ubjson(content, missing)
    if suffix == ".skops":
        return _from_memory(_load_skops(content, trust_pickle), missing)
    if suffix not in _PICKLES:
        raise BadInput("a model's name must end in .skops, .json, .ubj, .txt, .joblib or .pkl")
    if not trust_pickle:
        raise BadInput(
            "loading a pickle can run any code; pass --trust-pickle if you trust this file, "
            "or save the model with skops"
        )
    import joblib

    return _from_memory(joblib.load(io.BytesIO(content)), missing)


def _from_memory(source: Any, missing: float | None) -> Model:
    source = _unwrapped(source)
    libraries = {kind.__module__.partition(".")[0] for kind in type(source).__mro__}
    if "xgboost" in libraries:
        return read_xgboost_object(source, missing)
    if isinstance(source, dict) and "learner" in source:
        return read_xgboost(source, missing)
    _refuse_missing(missing)
    if "lightgbm" in libraries:
        return read_lightgbm_object(source)
    if isinstance(source, dict):
        return read_plain(source)
    from scenarios.tree.from_sklearn import read_sklearn

    return read_sklearn(source)


def _unwrapped(model: Any) -> Any:
    """The model that a search has chosen, or that a pipeline holds with no step before it."""
    if hasattr(model, "best_estimator_"):
        return _unwrapped(model.best_estimator_)
    if not hasattr(model, "named_steps"):
        return model
    *before, last = (step for _, step in model.steps)
    if steps := [type(step).__name__ for step in before if step not in (None, "passthrough")]:
        raise BadInput(
            f"a Pipeline with {' and '.join(steps)} is not supported; give its last step, "
            "pipeline[-1], and the rows of pipeline[:-1].transform"
        )
    return _unwrapped(last)


def _load_skops(content: bytes, trust_all: bool) -> Any:
    import skops.io

    if (
        sum(each.file_size for each in zipfile.ZipFile(io.BytesIO(content)).filelist)
        > MAX_FILE_BYTES
    ):
        raise BadInput("its contents are over the limit of 2 GiB")
    try:
        return skops.io.loads(content, trusted=_TRUSTED)
    except skops.io.exceptions.UntrustedTypesFoundException:
        held = skops.io.get_untrusted_types(data=content)
    if not trust_all:
        others = ", ".join(sorted(set(held) - set(_TRUSTED)))
        raise BadInput(
            f"it holds types that could run code ({others}); pass --trust-pickle if you trust it"
        )
    return skops.io.loads(content, trusted=held)


def _refuse_missing(missing: float | None) -> None:
    if missing is not None:
        raise BadInput("--missing is for XGBoost models; others record their own rule")
