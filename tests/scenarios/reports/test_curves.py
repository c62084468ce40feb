import xml.etree.ElementTree as ET

import pytest

from scenarios.reports.chart import Axis, Chart, side_by_side
from scenarios.reports.curves import BANDWIDTH, LATENCY, curve, fastest


def sampled(xs, **functions):
    return {name: [(x, function(x)) for x in xs] for name, function in functions.items()}


def test_the_crossover_in_latency_is_where_the_lines_meet():
    series = sampled([1e-4, 1e-2, 1], chatty=lambda x: 1 + 110 * x, bulky=lambda x: 4 + 10 * x)
    assert fastest(LATENCY, series) == [(1e-4, "chatty"), (pytest.approx(0.03), "bulky")]
    caption = curve(LATENCY, "", series, rivals=True).caption
    assert caption == "Crossover: chatty is fastest at low latency, bulky above about 30 ms."


def test_time_is_linear_in_the_inverse_of_bandwidth():
    series = sampled([1e6, 1e9], lean=lambda x: 3 + 1e6 / x, bulky=lambda x: 1 + 101e6 / x)
    assert fastest(BANDWIDTH, series) == [(1e6, "lean"), (pytest.approx(50e6), "bulky")]


def test_noise_makes_no_crossover():
    series = {"a": [(1, 1.0), (2, 2.01), (3, 3)], "b": [(1, 1.01), (2, 2.0), (3, 4)]}
    assert fastest(LATENCY, series) == [(3, "a")]


def test_a_chart_is_well_formed_whatever_its_names_and_points():
    series = {"<b>&": [(0, 1), (1, 5), (10, 5), (float("inf"), 5)], "empty": [(1, 0)]}
    figure = ET.fromstring(side_by_side([Chart("</svg>", Axis("x"), Axis("y"), series)]))
    assert len(figure.findall(".//{*}circle")) == 2
    assert {"<b>&", "</svg>"} <= {text.text for text in figure.findall(".//{*}text")}
