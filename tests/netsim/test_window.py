"""The tcp wire: headers, slow start, the window's limit and its decay."""

import heapq
import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from netsim import Network
from netsim.links import Links

MS, MB = 10**6, 10**6
RTT, FIRST, LIMIT = 100 * MS, 14_480, 3 * 2**20


def connect(**settings):
    return Links(Network(wire="tcp", **{"rtt": "100ms"} | settings), 0).connect("a", "b")


def round_trips(link, now, size):
    return (link.cross(now, size)[1] - now) / RTT


def assert_window(expected, sizes, idle=RTT):
    """After these messages, each answered, one of `expected` bytes is the most that never waits."""
    for extra in (0, 1):
        link, now = connect(), 0
        for size in sizes:
            now = link.cross(now, size)[1] + RTT // 2
        assert round_trips(link, now - RTT + idle, expected + extra) == 0.5 + extra


def segment_by_segment(segments, rtt, bit_s, limit):
    """An oracle: every acknowledgement frees its segment's place and adds one to the window."""
    window, acknowledgements, free = min(10, limit), [], 0
    for _ in range(segments):
        if len(acknowledgements) >= window:
            free = max(free, heapq.heappop(acknowledgements))
            window = min(window + 1, limit)
        heapq.heappush(acknowledgements, free + rtt)
        free += 1514 * 8e9 / bit_s
    return free + rtt / 2


@pytest.mark.parametrize(
    ("size", "expected"), [(1, 0.5), (FIRST, 0.5), (FIRST + 1, 1.5), (3 * FIRST, 1.5), (MB, 6.5)]
)
def test_a_cold_message_waits_for_slow_start(size, expected):
    assert round_trips(connect(), 0, size) == expected


@pytest.mark.parametrize(("size", "framed"), [(1, 67), (1448, 1514), (1449, 1581), (MB, 1_045_606)])
def test_each_segment_carries_headers(size, framed):
    assert connect(rtt="0", bandwidth="1GB/s").cross(0, size)[1] == framed


def test_with_no_delay_and_no_rate_limit_nothing_takes_time():
    link = connect(rtt="0")
    assert [link.cross(now, 100 * MB) for now in (0, 0, 7)] == [(0, 0), (0, 0), (7, 7)]


@given(
    segments=st.integers(1, 3000),
    rtt_ms=st.integers(0, 300),
    megabits=st.sampled_from([1, 10, 100, 3000, math.inf]),
    limit=st.sampled_from([1, 7, 44, 2172]),
)
def test_flights_agree_with_a_simulation_of_every_segment(segments, rtt_ms, megabits, limit):
    rate = "inf" if megabits == math.inf else f"{megabits}Mbit/s"
    link = connect(rtt=f"{rtt_ms}ms", bandwidth=rate, window=f"{limit * 1448}B")
    expected = segment_by_segment(segments, rtt_ms * MS, megabits * 1e6, limit)
    assert link.cross(0, segments * 1448)[1] == pytest.approx(expected, rel=1e-3, abs=1)


@given(st.lists(st.integers(1, 30_000) | st.integers(1, 5 * MB), min_size=1, max_size=5))
def test_the_window_after_each_message(sizes):
    window = FIRST
    for size in sizes:
        window = max(window, min(window + size, 2 * size, LIMIT))
    assert_window(window, sizes)


@pytest.mark.parametrize(
    ("idle_ms", "halvings"), [(299, 0), (301, 1), (599, 1), (601, 2), (1801, 6), (10**7, 99)]
)
def test_the_window_halves_for_each_round_trip_plus_200_ms_of_idling(idle_ms, halvings):
    assert_window(max((MB + FIRST) >> halvings, FIRST), [MB], idle=idle_ms * MS)


@pytest.mark.parametrize(("settings", "limit"), [({}, LIMIT), ({"window": "64KiB"}, 65_536)])
def test_a_long_transfer_moves_one_window_a_round_trip(settings, limit):
    shorter, longer = (round_trips(connect(**settings), 0, n * limit) for n in (10, 110))
    assert longer - shorter == 100


@given(st.lists(st.integers(1, 900), min_size=1, max_size=30), st.sampled_from(["inf", "9MB/s"]))
def test_messages_in_a_row_take_as_long_as_one_of_their_total_size(segments, bandwidth):
    link, whole = connect(bandwidth=bandwidth), connect(bandwidth=bandwidth)
    last = [link.cross(0, 1448 * count)[1] for count in segments][-1]
    assert last == pytest.approx(whole.cross(0, 1448 * sum(segments))[1], rel=1e-6)


def test_a_trickle_does_not_open_the_window():
    link = connect()
    assert {round_trips(link, step * 10 * MS, 500) for step in range(3000)} == {0.5}
    assert round_trips(link, 30_100 * MS, MB) == 6.5


def test_a_small_message_before_a_large_one_gives_it_no_head_start():
    link = connect()
    link.cross(0, 30)
    assert round_trips(link, 99 * MS, MB) == 6.5


def test_acknowledgements_return_by_the_other_direction():
    link = connect(links=[{"from": "b", "to": "a", "latency": "150ms"}])
    assert link.cross(0, FIRST + 1)[1] == (200 + 50) * MS


def test_one_links_slow_start_leaves_a_shared_uplink_to_the_others():
    links = Links(Network(wire="tcp", rtt="100ms", hosts={"a": {"up": "1Gbit/s"}}), 0)
    assert round_trips(links.connect("a", "b"), 0, MB) > 6.5
    assert round_trips(links.connect("a", "c"), 10 * MS, 100) == pytest.approx(0.5, rel=1e-3)


@pytest.mark.parametrize(
    ("bandwidth", "start", "slowed"),
    [
        ("10Mbit/s", 1500, True),
        ("10Mbit/s", 0, False),
        ("10Mbit/s", 9000, False),
        ("100Mbit/s", 1200, False),
    ],
)
def test_a_cold_sender_leaves_slow_start_if_its_acks_queue_behind_the_peers_data(
    bandwidth, start, slowed
):
    def milliseconds(oncoming):
        links = Links(Network(rtt="150ms", bandwidth=bandwidth), seed=0)
        links.connect("b", "a").cross(0, oncoming)
        return links.connect("a", "b").cross(start * 10**6, 10**6)[1] / 10**6 - start

    alone, against = milliseconds(8), milliseconds(5 * 10**6)
    assert against > 2 * alone if slowed else against == alone
