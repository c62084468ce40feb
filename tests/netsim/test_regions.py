import pickle

import pandas as pd
import pytest

from netsim import BadInput, Network

MS = 10**6
CSV = "from,to,rtt_ms\nparis,paris,0.5\nparis,tokyo,220\ntokyo,paris,222\nparis,ohio,90\n"


def placed(**regions):
    return {name: {"region": region} for name, region in regions.items()}


@pytest.fixture
def table(tmp_path):
    def write(text=CSV):
        (tmp_path / "trips.csv").write_bytes(text.encode())
        return tmp_path / "trips.csv"

    return write


def test_a_file_reads_the_table_beside_it_once(table, tmp_path):
    trips = table()
    (tmp_path / "net.toml").write_text("""
        round_trips = "trips.csv"
        hosts = {a.region = "paris", b.region = "paris", c.region = "tokyo"}
    """)
    network = Network.load(tmp_path / "net.toml")
    trips.unlink()
    network = pickle.loads(pickle.dumps(network)).override(bandwidth="1Gbit/s")
    delays = [network.link(*pair).latency_ns / MS for pair in ("ab", "ac", "ca")]
    assert delays == [0.25, 110, 111]
    assert str(network) == "1 Gbit/s, 500 µs to 222 ms round trip by region, tcp wire"


def test_the_reported_delay_is_one_that_the_links_have(table):
    network = Network(rtt="4ms", round_trips=table(), hosts=placed(a="paris", b="ohio"))
    assert network.latency_s == 0.045
    assert "90 ms round trip by region, 4 ms for a party without one" in str(network)
    flat = network.override(rtt="10ms")
    assert (flat.latency_s, flat.link("a", "b").latency_ns) == (0.005, 5 * MS)
    assert network.override(jitter="1ms").link("a", "b").latency_ns == 45 * MS


def test_regions_stand_between_the_defaults_and_the_overrides(table):
    hosts = placed(a="paris", b="ohio", c="paris") | {"d": {"region": "paris", "rtt": "8ms"}}
    links = [{"between": ["b", "c"], "rtt": "2ms"}]
    network = Network(rtt="40ms", round_trips=table(), hosts=hosts, links=links)
    delays = [network.link(*pair).latency_ns / MS for pair in ("ab", "ba", "bc", "ad", "ae")]
    assert delays == [45, 45, 1, 4, 20]


@pytest.mark.parametrize(
    "text",
    [
        "\ufeffFrom , To , RTT_ms\r\n\r\nparis, ohio, 90\r\n,,\r\n",
        'rtt_ms;to;from\n"90,0";"ohio";"paris"\n',
        "Round trips\n\nfrom,to,rtt_ms\n  \nparis,ohio,90",
        "\tfrom\tto\trtt_ms\n0\tparis\tohio\t90\n",
    ],
)
def test_tables_as_people_save_them(table, text):
    network = Network(round_trips=table(text), hosts=placed(a="paris", b="ohio"))
    assert network.link("a", "b").latency_ns == 45 * MS


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("from,to,rtt\nparis,ohio,90\n", "trips.csv .*from, to, rtt_ms"),
        ("", "trips.csv .*from, to, rtt_ms"),
        (CSV + "ohio,tokyo,-1\n", "trips.csv, line 6: rtt_ms '-1'"),
        (CSV + "ohio,tokyo,12,5\n", "trips.csv, line 6: 4 cells"),
        (CSV + "paris,ohio,91\n", "trips.csv, line 6: a second"),
        (CSV + "Total,,532.5\n", "trips.csv, line 6: from and to"),
        (CSV, "no entry from ohio to tokyo"),
        ("from,to,rtt_ms\nparis,ohio,90\n", "unknown region 'tokyo'; the regions are ohio, paris"),
    ],
)
def test_a_bad_table_is_refused(table, text, words):
    with pytest.raises(BadInput, match=words):
        Network(round_trips=table(text), hosts=placed(a="ohio", b="tokyo"))


def test_a_missing_table_is_refused(tmp_path):
    with pytest.raises(BadInput, match="needs round_trips"):
        Network(hosts=placed(a="ohio"))
    with pytest.raises(BadInput, match=r"absent\.csv"):
        Network(round_trips=tmp_path / "absent.csv")


def test_a_role_left_out_does_not_get_a_free_link(table):
    network = Network(round_trips=table(), hosts=placed(a="paris", b="ohio"))
    with pytest.raises(BadInput, match="'c' needs a region"):
        network.check_hosts("abc")


def test_every_pair_of_aws_regions(real_data):
    trips = pd.read_csv(path := real_data / "aws-round-trips.csv")
    hosts = {f"{region}/{n}": {"region": region} for region in trips["from"] for n in (1, 2)}
    network = Network(round_trips=path, hosts=hosts)
    for source, target, rtt_ms in trips.itertuples(index=False):
        assert 2 * network.link(f"{source}/1", f"{target}/2").latency_ns == round(rtt_ms * MS)
