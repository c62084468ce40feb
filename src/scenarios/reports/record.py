"""What a report needs of a run, and the files in which `--out` keeps it."""

from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from actors import BadInput, Cost
from actors.storage import dump_trace, load_trace
from scenarios.brief import brief_fields
from scenarios.files import read_bytes
from scenarios.outputs import OutputFolder
from scenarios.reports.perfetto import perfetto_json

RESULT, TRACE, REPORT, PERFETTO = "result.json", "trace.zip", "report.html", "trace.perfetto.json"
PERFETTO_MESSAGES = 20_000
"""A longer run is exported only on request: each message takes about 700 bytes."""


class Verdict(msgspec.Struct):
    passed: bool
    summary: str


class Synopsis(msgspec.Struct):
    """The fields of `Run.to_json` that a report shows."""

    scenario: str
    notes: list[str]
    result: dict[str, Any]
    check: Verdict | None

    @classmethod
    def of(cls, run_json: dict[str, Any]) -> "Synopsis":
        """With the result cut short."""
        synopsis = msgspec.convert(run_json, cls)
        synopsis.result = brief_fields(synopsis.result)
        return synopsis


class Record(NamedTuple):
    synopsis: Synopsis
    cost: Cost

    @classmethod
    def load(cls, folder: Path) -> "Record":
        cost = load_trace(read_bytes(folder / TRACE), str(folder / TRACE))
        try:
            return cls(Synopsis.of(msgspec.json.decode(read_bytes(folder / RESULT))), cost)
        except msgspec.DecodeError as error:
            raise BadInput(f"{folder / RESULT}: {error}") from None

    def save(self, folder: OutputFolder) -> None:
        folder.write(TRACE, dump_trace(self.cost))
        self.export(folder)

    def export(self, folder: OutputFolder, perfetto: bool = False) -> None:
        """Write the report and, if the run is short or it is asked for, the Perfetto trace."""
        from scenarios.reports.page import run_page

        folder.write(REPORT, run_page(self))
        if perfetto or self.cost.messages <= PERFETTO_MESSAGES:
            folder.write(PERFETTO, perfetto_json(self.cost))
        else:  # one of an earlier run would pass for this one's
            (folder.path / PERFETTO).unlink(missing_ok=True)
