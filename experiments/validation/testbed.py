"""Network namespaces joined pair by pair, by wires with a real rate limit and a real delay.

Each wire is a namespace of its own, so that its queue is in the network and not at the sender.
Nothing in a testbed has a route to anything outside it.
"""

import ctypes
import json
import os
import secrets
import socket
import statistics
import subprocess
import tempfile
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from itertools import combinations
from pathlib import Path
from subprocess import DEVNULL, PIPE

CLONE_NEWNET = 0x40000000
QUEUE_BYTES = 8_000_000  # deep enough that nothing is dropped
PROBES = 15


def enter(namespace: str) -> None:
    """Move this thread, and those that it starts, into a namespace, and ahead of ordinary
    processes: other work on the machine must not pass for delay."""
    os.sched_setscheduler(0, os.SCHED_RR, os.sched_param(1))
    with Path("/run/netns", namespace).open() as handle:
        if ctypes.CDLL(None, use_errno=True).setns(handle.fileno(), CLONE_NEWNET):
            raise OSError(ctypes.get_errno(), f"cannot enter {namespace}")


def command(namespace: str, line: str) -> str:
    words = ["ip", "netns", "exec", namespace, *line.split()]
    done = subprocess.run(words, capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(f"{line}: {done.stderr.strip()}")
    return done.stdout


class Testbed:
    """`namespaces` and `addresses` are by site. `undo` takes it all down."""

    def __init__(self, sites: Sequence[str], rtt_ms: int, megabits: int, undo: ExitStack) -> None:
        self._rtt_ms, self._megabits, self._undo = rtt_ms, megabits, undo
        self._prefix = f"roundwise-{secrets.token_hex(3)}"
        self._tapped: list[str] = []
        self.namespaces = {site: self._namespace(site) for site in sites}
        self.addresses = {site: f"10.77.0.{number}" for number, site in enumerate(sites, 1)}
        for site, namespace in self.namespaces.items():
            command(namespace, "ip link set lo up")
            command(namespace, f"ip address add {self.addresses[site]}/32 dev lo")
            # Or each connection would begin with what the last one learned.
            command(namespace, "sysctl net.ipv4.tcp_no_metrics_save=1")
        for a, b in combinations(sites, 2):
            wire = self._namespace(f"{a}-{b}")
            self._plug(wire, "left", a, b)
            self._plug(wire, "right", b, a)
            try:
                self._join_by_netem(wire)
            except RuntimeError:
                self._join_by_wirefilter(wire)

    def round_trip(self, a: str, b: str) -> float:
        """The median seconds for a datagram to go there and back. An emulator adds to its delay."""
        with ThreadPoolExecutor(1) as visitor:  # this thread stays outside
            return visitor.submit(self._probe, a, b).result()

    def packets_lost(self) -> int:
        """Those that went into wirefilter and did not come out. It drops them in silence."""
        time.sleep(self._rtt_ms / 500)
        return sum(
            device["stats64"]["tx"]["packets"] - device["stats64"]["rx"]["packets"]
            for wire in self._tapped
            for device in json.loads(command(wire, "ip -json -stats link show type tun"))
        )

    def _probe(self, a: str, b: str) -> float:
        times = []
        with self._datagrams(a) as here, self._datagrams(b) as there:
            for _ in range(PROBES):
                start = time.perf_counter()
                here.sendto(b"?", there.getsockname())
                there.sendto(*there.recvfrom(1))
                here.recv(1)
                times.append(time.perf_counter() - start)
        return statistics.median(times)

    def _datagrams(self, site: str) -> socket.socket:
        enter(self.namespaces[site])
        probe = socket.socket(type=socket.SOCK_DGRAM)
        probe.bind((self.addresses[site], 0))
        probe.settimeout(5)
        return probe

    def _namespace(self, name: str) -> str:
        namespace = f"{self._prefix}-{name}"
        subprocess.run(["ip", "netns", "add", namespace], check=True)
        self._undo.callback(subprocess.run, ["ip", "netns", "delete", namespace])
        command(namespace, "sysctl --ignore net.ipv6.conf.default.disable_ipv6=1")
        return namespace

    def _plug(self, wire: str, end: str, site: str, peer: str) -> None:
        """Join a site to one end of a wire, with a static route and ARP entry for the other."""
        namespace, device, target = self.namespaces[site], f"to-{peer}", self.addresses[peer]
        own, other = ("02:00:00:00:00:01", "02:00:00:00:00:02")[:: 1 if end == "left" else -1]
        veth = f"type veth peer name {end} netns {wire}"
        command(namespace, f"ip link add {device} address {own} {veth}")
        for inside, name in ((namespace, device), (wire, end)):
            command(inside, f"ethtool --offload {name} tso off gso off gro off tx off")
            command(inside, f"ip link set {name} up")
        command(namespace, f"ip route add {target} dev {device} src {self.addresses[site]}")
        command(namespace, f"ip neighbour add {target} lladdr {other} dev {device}")

    def _join_by_netem(self, wire: str) -> None:
        netem = f"netem delay {self._rtt_ms / 2}ms rate {self._megabits}mbit limit 100000"
        for end in ("left", "right"):
            command(wire, f"tc qdisc add dev {end} root {netem}")
        _bridge(wire, "bridge0", "left", "right")

    def _join_by_wirefilter(self, wire: str) -> None:
        # The rate comes before the delay: the other way round, vde is handed bursts and drops them.
        tbf = f"tbf rate {self._megabits}mbit burst 3028 limit {QUEUE_BYTES}"
        for end in ("left", "right"):
            command(wire, f"ip tuntap add {end}-tap mode tap")
            command(wire, f"ip link set {end}-tap txqueuelen 10000 up")
            command(wire, f"tc qdisc add dev {end}-tap root {tbf}")
            _bridge(wire, f"{end}-bridge", end, f"{end}-tap")
        switch = Path(self._undo.enter_context(tempfile.TemporaryDirectory()), "switch")
        self._start(wire, f"vde_switch --hub --tap left-tap --sock {switch}", "left")
        self._start(wire, f"wirefilter -v {switch}:tap://right-tap -d {self._rtt_ms / 2}", "right")
        self._tapped.append(wire)

    def _start(self, wire: str, line: str, end: str) -> None:
        """Start a vde program, which runs until its input closes, and wait until it has its tap."""
        words = ["ip", "netns", "exec", wire, "chrt", "--rr", "2", *line.split()]
        process = subprocess.Popen(words, stdin=PIPE, stdout=DEVNULL, stderr=DEVNULL)
        self._undo.enter_context(process)
        self._undo.callback(process.kill)
        for _ in range(100):
            if "forwarding" in command(wire, f"bridge link show dev {end}-tap"):
                return
            time.sleep(0.05)
        raise RuntimeError(f"{line} did not start")


def _bridge(wire: str, name: str, *ports: str) -> None:
    command(wire, f"ip link add {name} up type bridge mcast_snooping 0")
    for port in ports:
        command(wire, f"ip link set {port} master {name}")


@contextmanager
def testbed(sites: Sequence[str], rtt_ms: int, megabits: int) -> Iterator[Testbed]:
    with ExitStack() as undo:
        yield Testbed(sites, rtt_ms, megabits, undo)
