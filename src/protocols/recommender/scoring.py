"""How good recommendations are, and two plain recommenders to compare them with."""

import numpy as np

from protocols.recommender.clicks import Clicks

TOP = 20


def best(scores: np.ndarray) -> np.ndarray:
    """The best items of each row. Items are numbered by popularity, which so breaks ties."""
    return np.argsort(-scores, axis=1, kind="stable")[:, :TOP]


def quality(recommended: np.ndarray, targets: np.ndarray) -> dict[str, float]:
    hits = recommended == targets[:, None]
    return {
        f"hit_rate_at_{TOP}": float(hits.any(axis=1).mean()),
        f"mrr_at_{TOP}": float((hits / np.arange(1, hits.shape[1] + 1)).sum(axis=1).mean()),
    }


def popularity(items: int, windows: np.ndarray) -> np.ndarray:
    return np.tile(np.arange(min(items, TOP)), (len(windows), 1))


def item_knn(train: Clicks, items: int, windows: np.ndarray) -> np.ndarray:
    """The items nearest to the last click, by the cosine of the sequences that they occur in."""
    from scipy.sparse import csr_array

    marks = np.ones(len(train.items))
    occurs = csr_array((marks, (train.items, train.sequences)), (items, train.count)).sign()
    norms = np.sqrt(np.maximum(occurs.sum(axis=1), 1))
    lasts, which = np.unique(windows[:, -1], return_inverse=True)
    blocks = np.array_split(lasts, 1 + len(lasts) * items // 2**22)
    return np.vstack([best((occurs[block] @ occurs.T).toarray() / norms) for block in blocks])[
        which
    ]
