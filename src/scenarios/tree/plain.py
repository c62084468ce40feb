"""The plain JSON format: one tree, as arrays by node."""

from typing import Annotated, Any

import msgspec
import numpy as np

from actors import BadInput
from protocols.tree.model import Tree
from protocols.tree.sizes import MAX_MATRIX_ENTRIES
from scenarios.tree.model import Model, Schema

_Index = Annotated[int, msgspec.Meta(ge=-(2**31), lt=2**31)]
_Whole = Annotated[int, msgspec.Meta(ge=-(2**53), le=2**53)]


class _File(msgspec.Struct):
    features: Annotated[int, msgspec.Meta(ge=1, lt=2**31)]
    feature: list[_Index | None]
    threshold: list[float | None]
    left: list[_Index]
    right: list[_Index]
    value: list[_Whole | float | str | None]
    missing_left: list[bool] | None = None
    names: list[str] | None = None


def read_plain(document: Any) -> Model:
    """Entries that a node has no use for may be null."""
    file = msgspec.convert(document, _File, strict=False)  # numpy writes whole numbers as 1.0
    if file.names is not None and len(set(file.names)) != len(file.names):
        raise BadInput("`names` has a name twice")
    if len(file.value) != len(file.left):
        raise BadInput(f"`left` has {len(file.left)} entries, but `value` has {len(file.value)}")
    is_leaf = np.array(file.left) == -1
    answers: Any = np.array(file.value, object)[is_leaf]
    kinds, labels = set(map(type, answers)), None
    if str in kinds:
        if kinds != {str}:
            raise BadInput("`value` must hold numbers at all leaves, or text at all leaves")
        labels, classes = np.unique(answers, return_inverse=True)
        if (entries := len(is_leaf) * len(labels)) > MAX_MATRIX_ENTRIES:
            raise BadInput(
                f"{len(labels):,} labels at each node make {entries:,} scores, over the limit of "
                f"{MAX_MATRIX_ENTRIES:,}; number the labels"
            )
        scores = np.equal.outer(classes, np.arange(len(labels)))
    else:
        scores = answers.astype(float)[:, None]
    value = np.zeros((len(is_leaf), scores.shape[1]))
    value[is_leaf] = scores
    tree = Tree(
        feature=np.array([-1 if each is None else each for each in file.feature], np.intp),
        threshold=np.array(file.threshold, float),
        left=np.array(file.left, np.intp),
        right=np.array(file.right, np.intp),
        # NaN ≤ threshold is false, so by default a missing value goes right.
        missing_left=np.array(file.missing_left or [False] * len(is_leaf), bool),
        value=value,
    )
    schema = Schema(
        features=file.features,
        float_bits=64,
        names=file.names,
        labels=None if labels is None else labels.tolist(),
        whole=kinds == {int},
    )
    return Model.of([tree], np.zeros(value.shape[1]), schema)
