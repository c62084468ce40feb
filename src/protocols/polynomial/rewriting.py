"""Other ways to write an expression, which take fewer terms to fit."""

from functools import cache

from protocols.polynomial import expression as ex
from protocols.polynomial.expression import Box, Node
from protocols.polynomial.intervals import span

_MANY_FACTORS = 8  # each factor of a term widens the field


def simpler(node: Node, box: Box) -> Node | None:
    """An equal expression whose pieces involve fewer numbers, if one is known."""
    if len(node.names) < 2:
        return None
    text = node.text
    if node.op in ("min", "max") and len(node.args) == 2:
        a, b = node.args
        gap = ex.apply("abs", [ex.weighted_sum([(1, a), (-1, b)], text)], text)
        return ex.weighted_sum([(0.5, a), (0.5, b), (0.5 if node.op == "max" else -0.5, gap)], text)
    if node.op not in ("log", "power") or node.degree < float("inf"):
        return None
    factors = _flat_factors(node.args[0])
    if len(factors) < 2:
        return None
    least = min(span(factor, box)[0] for factor in factors)
    if least > 0 and (node.op == "log" or len(factors) > _MANY_FACTORS):
        logs = ex.weighted_sum([(1, ex.apply("log", [f], text)) for f in factors], text)
        if node.op == "log":
            return logs
        return ex.apply("exp", [ex.weighted_sum([(node.data, logs)], text)], text)
    if node.op == "power" and (least >= 0 or node.data.is_integer()):
        return ex.product([ex.power(factor, node.data, text) for factor in factors], text)
    return None


def _flat_factors(node: Node) -> list[Node]:
    if len(node.names) > 1 and node.op == "product":
        return [factor for arg in node.args for factor in _flat_factors(arg)]
    if len(node.names) > 1 and node.op == "sum" and len(node.args) == 1:
        return [ex.number(node.data[0]), *_flat_factors(node.args[0])]
    return [node]


def inner_sums(root: Node, linear: bool) -> tuple[Node, dict[str, Node]]:
    """The expression with a new name for each largest sum of functions of one number.

    Also returns what the names stand for. With `linear`, only weighted sums of the numbers count.
    """
    labels: dict[Node, str] = {}

    def is_inner(node: Node) -> bool:
        return node.separable and (node.degree <= 1 or not linear)

    @cache
    def replace(node: Node) -> Node:
        if not node.names:
            return node
        if is_inner(node):
            return ex.name(labels.setdefault(node, str(len(labels))))
        if node.op != "sum":
            return Node(node.op, tuple(map(replace, node.args)), node.data, node.text)
        summands = [(weight, arg) for weight, arg in node.summands() if not is_inner(arg)]
        if inner := [(weight, arg) for weight, arg in node.summands() if is_inner(arg)]:
            summands.append((1.0, ex.weighted_sum(inner, node.text)))
        return ex.weighted_sum([(weight, replace(arg)) for weight, arg in summands], node.text)

    outer = replace(root)
    return outer, {label: node for node, label in labels.items()}
