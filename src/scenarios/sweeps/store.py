"""A sweep's finished runs. Each is saved as it ends, and that is how a sweep resumes."""

from contextlib import suppress

import msgspec

from actors import BadInput
from actors.storage import load_trace
from scenarios.files import read_bytes
from scenarios.outputs import OutputFolder
from scenarios.reports.record import Record, Synopsis
from scenarios.sweeps.jobs import Measured

RUNS = "runs"


class Store:
    """By the jobs' keys; in a folder, or without one in memory."""

    def __init__(self, folder: OutputFolder | None) -> None:
        self._folder = folder and OutputFolder(folder.path / RUNS)
        self._kept: dict[str, Measured] = {}

    def put(self, key: str, measured: Measured) -> None:
        if self._folder:
            self._folder.write(f"{key}.zip", measured.trace)
            self._folder.write(f"{key}.json", msgspec.json.encode(measured.synopsis))
        else:
            self._kept[key] = measured

    def has(self, key: str) -> bool:
        """A run that is damaged, or whose check failed, is not worth resuming from."""
        with suppress(BadInput, KeyError):
            check = self.get(key).synopsis.check
            return check is None or check.passed
        return False

    def get(self, key: str) -> Record:
        if not self._folder:
            synopsis, trace = self._kept[key]
            return Record(synopsis, load_trace(trace))
        about, stored = (self._folder.path / f"{key}.{suffix}" for suffix in ("json", "zip"))
        try:
            synopsis = msgspec.json.decode(read_bytes(about), type=Synopsis)
        except msgspec.DecodeError as error:
            raise BadInput(f"{about}: {error}") from None
        return Record(synopsis, load_trace(read_bytes(stored), str(stored)))
