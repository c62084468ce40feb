"""The description of a network: defaults, and overrides by host and by link."""

import math
import tomllib
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import msgspec

from netsim.errors import BadInput
from netsim.units import SECOND, format_rate, format_seconds, parse_delay, parse_rate

WIRES = ("ideal",)
PRESETS = {
    "lan": {"rtt": "0.3ms", "bandwidth": "3Gbit/s"},
    "wan": {"rtt": "40ms", "bandwidth": "400Mbit/s"},
    "wan-slow": {"rtt": "40ms", "bandwidth": "100Mbit/s"},
}


@dataclass(frozen=True)
class LinkSpec:
    """One direction between two hosts."""

    latency_ns: int = 0
    bandwidth_bit_s: float = math.inf
    jitter_ns: int = 0


@dataclass(frozen=True)
class HostSpec:
    """Rates that all of a host's links share."""

    up_bit_s: float = math.inf
    down_bit_s: float = math.inf


class _Settings(msgspec.Struct, forbid_unknown_fields=True, kw_only=True):
    # Numbers pass here so that the unit parsers can say what is missing.
    latency: str | float | None = None
    rtt: str | float | None = None
    bandwidth: str | float | None = None
    jitter: str | float | None = None

    def changes(self) -> dict[str, Any]:
        """The fields of a `LinkSpec` that these settings give."""
        if self.latency is not None and self.rtt is not None:
            raise BadInput("give latency (one way) or rtt (round trip), not both")
        changes: dict[str, Any] = {}
        if self.latency is not None:
            changes["latency_ns"] = parse_delay(self.latency, "latency")
        if self.rtt is not None:
            changes["latency_ns"] = parse_delay(self.rtt, "rtt") // 2
        if self.bandwidth is not None:
            changes["bandwidth_bit_s"] = parse_rate(self.bandwidth, "bandwidth")
        if self.jitter is not None:
            changes["jitter_ns"] = parse_delay(self.jitter, "jitter")
        return changes


class _HostSettings(_Settings):
    up: str | float = "inf"
    down: str | float = "inf"


class _LinkSettings(_Settings, rename={"sender": "from", "receiver": "to"}):
    between: tuple[str, str] | None = None
    sender: str | None = None
    receiver: str | None = None

    def directions(self) -> list[tuple[str, str]]:
        if self.between and not (self.sender or self.receiver):
            return [self.between, self.between[::-1]]
        if self.sender and self.receiver and not self.between:
            return [(self.sender, self.receiver)]
        raise BadInput("each of links needs either between = [a, b], or from and to")


class _NetworkSettings(_Settings):
    wire: str = "ideal"
    hosts: dict[str, _HostSettings] = {}
    links: list[_LinkSettings] = []


class Network:
    """What links between hosts are like. It holds no state, so one serves any number of runs.

    `latency` is one way; give it or `rtt`. `jitter` adds a uniform delay of up to that much to
    each message. `hosts` and `links` override the defaults, as the tables of a network file do.
    """

    def __init__(
        self,
        *,
        latency: str | None = None,
        rtt: str | None = None,
        bandwidth: str | None = None,
        jitter: str | None = None,
        wire: str | None = None,
        hosts: Mapping[str, Mapping[str, str]] | None = None,
        links: Sequence[Mapping[str, Any]] | None = None,
    ) -> None:
        given = {"latency": latency, "rtt": rtt, "bandwidth": bandwidth, "jitter": jitter}
        self._configure(_present(given | {"wire": wire, "hosts": hosts, "links": links}))

    @classmethod
    def load(cls, source: str | Path) -> Self:
        """A preset by name, or a TOML file."""
        if source in PRESETS:
            return cls._from_settings(PRESETS[str(source)])
        try:
            return cls._from_settings(tomllib.loads(Path(source).read_text("utf-8-sig")))
        except OSError as error:
            raise BadInput(
                f"network {str(source)!r} is neither a preset ({', '.join(PRESETS)}) "
                f"nor a readable file: {error.strerror}"
            ) from None
        except ValueError as error:
            raise BadInput(f"{source}: {error}") from None

    def override(self, **defaults: str | None) -> Self:
        """A copy with other defaults. Overrides by host and link stay as they are."""
        changes = _present(defaults)
        replaced = {"latency", "rtt"} if changes.keys() & {"latency", "rtt"} else set()
        kept = {key: value for key, value in self.settings.items() if key not in replaced}
        return self._from_settings(kept | changes)

    def link(self, sender: str, receiver: str) -> LinkSpec:
        """Where both hosts override one figure, the link gets the worse of the two."""
        changes = dict(self._host_changes.get(sender, {}))
        for key, value in self._host_changes.get(receiver, {}).items():
            worse = min if key == "bandwidth_bit_s" else max
            changes[key] = worse(value, changes.get(key, value))
        changes |= self._link_changes.get((sender, receiver), {})
        return replace(self.default, **changes) if changes else self.default

    def host(self, name: str) -> HostSpec:
        return self._hosts.get(name, HostSpec())

    def check_hosts(self, names: Collection[str]) -> None:
        """Refuse an override for a host that is not in the run: it is most likely misspelt."""
        named = {*self._hosts, *(name for pair in self._link_changes for name in pair)}
        if unknown := sorted(named - set(names)):
            raise BadInput(
                f"the network names the unknown role {unknown[0]!r}; "
                f"the roles are {', '.join(names)}"
            )

    @property
    def latency_s(self) -> float:
        return self.default.latency_ns / SECOND

    @property
    def bandwidth_bit_s(self) -> float:
        return self.default.bandwidth_bit_s

    def __str__(self) -> str:
        parts = [
            format_rate(self.bandwidth_bit_s),
            f"{format_seconds(2 * self.latency_s)} round trip",
            f"{self.wire} wire",
        ]
        if self.default.jitter_ns:
            parts.append(f"jitter up to {format_seconds(self.default.jitter_ns / SECOND)}")
        if self._hosts or self._link_changes:
            parts.append("with overrides by host or link")
        return ", ".join(parts)

    def __repr__(self) -> str:
        return f"Network({', '.join(f'{key}={value!r}' for key, value in self.settings.items())})"

    @classmethod
    def _from_settings(cls, settings: Mapping[str, Any]) -> Self:
        network = cls.__new__(cls)
        network._configure(settings)
        return network

    def _configure(self, settings: Mapping[str, Any]) -> None:
        try:
            parsed = msgspec.convert(settings, _NetworkSettings)
        except msgspec.ValidationError as error:
            raise BadInput(str(error)) from None
        if parsed.wire not in WIRES:
            raise BadInput(f"wire {parsed.wire!r} is not one of {', '.join(WIRES)}")
        self.settings = dict(settings)
        self.wire = parsed.wire
        self.default = LinkSpec(**parsed.changes())
        self._host_changes = {name: host.changes() for name, host in parsed.hosts.items()}
        self._hosts = {
            name: HostSpec(parse_rate(host.up, "up"), parse_rate(host.down, "down"))
            for name, host in parsed.hosts.items()
        }
        self._link_changes: dict[tuple[str, str], dict[str, Any]] = {}
        for link in parsed.links:
            for direction in link.directions():
                self._link_changes.setdefault(direction, {}).update(link.changes())


def _present(settings: Mapping[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in settings.items() if value is not None}
