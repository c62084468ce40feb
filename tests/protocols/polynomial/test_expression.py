import contextlib
import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from actors import BadInput
from protocols.polynomial import Range
from protocols.polynomial.expression import evaluate, name
from protocols.polynomial.fitting import read_function
from protocols.polynomial.intervals import enclose
from protocols.polynomial.parser import parse

VALUES = {"x": 2.0, "y": 3.0, "e": 5.0, "exp": 7.0, "lambda": 11.0, "Mary Ann": 13.0}
VALUES |= {"José": 17.0, "हिन्दी": 19.0, "a-b": 23.0, "007": 29.0}
SYMBOLS = {label: name(label) for label in VALUES}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("-x**2", -4),
        ("x^y^2", 512),
        ("x**-1*y", 1.5),
        ("x + y^2 * 2", 20),
        ("x - y - 1", -2),
        ("x / y / 4", 1 / 6),
        ("1.5e1 × x − .5", 29.5),
        ("min(x, y, 1) + max(x, -y)", 3),
        ("log2(x) + log10(100) + ln(x) + tan(y)", 3 + math.log(2) + math.tan(3)),
        ("e * pi", 5 * math.pi),
        ("exp(exp) + lambda", math.exp(7) + 11),
        ("Mary Ann * Jose\u0301 + हिन्दी", 13 * 17 + 19),
        ("`a-b` + '007'", 52),
        pytest.param("+".join(["x*y"] * 2000), 12_000, id="long"),
    ],
)
def test_text_means_what_arithmetic_says(text, expected):
    assert evaluate(parse(text, SYMBOLS), VALUES) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("x + z", "unknown name 'z'"),
        ("Mary + x", "did you mean 'Mary Ann'"),
        ("gamma(x)", "unknown function 'gamma'"),
        ("__import__('os')", "unknown function '__import__'"),
        ("x.real", "an operator at character 2"),
        ("2x", "an operator at character 2"),
        ("(x", "found the end"),
        ("", "found the end"),
        ("log(x, 2)", "one argument"),
        ("max(x)", "two or more"),
        ("007 + x", "also a participant's name"),
        ("9**9**9", "too large"),
        ("1e999 * x", "too large"),
        ("x / 0", "x / 0 is undefined"),
        ("sqrt(-1)", "undefined"),
        pytest.param("(" * 5000 + "x" + ")" * 5000, "nested", id="brackets"),
        pytest.param("x" + "^x" * 5000, "nested", id="powers"),
        pytest.param("x+" * 500_000 + "x", "limit", id="length"),
    ],
)
def test_bad_text_is_refused(text, message):
    with pytest.raises(BadInput, match=message):
        parse(text, SYMBOLS)


@given(st.lists(st.sampled_from([*"xy+-*/^(),.`'019e ", "log(", "max(", "tan(", "\0"])))
def test_any_text_is_an_expression_or_bad_input(pieces):
    with contextlib.suppress(BadInput):
        root = read_function("".join(pieces), {"x": Range(-1, 2), "y": Range(1, 3)})
        assert np.isfinite(evaluate(root, {"x": 0.7, "y": 1.1}))


@pytest.mark.parametrize(
    "text",
    ["sin(x) * y", "cos(x - y)", "cosh(x) - abs(y)", "x^3 - y^2", "1/x", "x^-2", "min(x, y*x)"],
)
def test_intervals_hold_every_value(text):
    rng, root = np.random.default_rng(0), parse(text, SYMBOLS)
    lows = rng.uniform(-7, 7, (2, 300))
    highs = lows + rng.exponential(2, lows.shape)
    low, high = enclose(root, {"x": (lows[0], highs[0]), "y": (lows[1], highs[1])})[root]
    x, y = rng.uniform(lows, highs, (50, *lows.shape)).swapaxes(0, 1)
    values = evaluate(root, {"x": x, "y": y})
    assert ((low <= values) & (values <= high)).all()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("y + log(x)", r"log\(x\) is undefined"),
        ("1 / (x - 0.123456)", "reaches 0"),
        ("1 / (x^2 - 0.6*x + 0.09)", "reaches 0"),
        ("log(x^2 + y^2)", "reaches 0"),
        ("sqrt(x + 0.999999999)", "falls to -1e-09"),
        ("sqrt(exp(30*x) - 1)", "falls to -1"),
        ("tan(x)", "its cosine reaches 0"),
        ("x^y", "undefined"),
        ("exp(500 * x)", "too large"),
    ],
)
def test_a_pole_or_an_edge_between_samples_is_found(text, message):
    with pytest.raises(BadInput, match=message):
        read_function(text, {"x": Range(-1, 2), "y": Range(-1, 2)})


@pytest.mark.parametrize(
    "text", ["log(x^2 - 2*x + 2)", "sqrt(x + 1)", "sqrt(x*x - 2*x*y + y*y)", "1 / (1 + x*x)"]
)
def test_a_loose_interval_refuses_nothing(text):
    assert read_function(text, {"x": Range(-1, 2), "y": Range(-1, 2)}).names
