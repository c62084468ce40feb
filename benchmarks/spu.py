"""Runs the SPU baseline script in its own environment, so that ratios come from one sitting."""

import json
import subprocess
from argparse import ArgumentParser
from collections.abc import Iterable
from pathlib import Path
from typing import Any


def add_spu_flags(parser: ArgumentParser) -> None:
    parser.add_argument("--spu-python", type=Path, help="a Python that has SPU installed")
    parser.add_argument("--spu-script", type=Path, help="the path of spu_baseline.py")


def run_spu(
    python: Path | None, script: Path | None, jobs: Iterable[str]
) -> dict[tuple[str, str], dict[str, Any]]:
    """`bytes`, `cpu` and `max_error` by (job, "aby3" or "semi2k"); nothing if SPU is not given."""
    if not (python and script):
        return {}
    done = subprocess.run([python, script, *jobs], stdout=subprocess.PIPE, text=True, check=True)
    rows = [json.loads(line) for line in done.stdout.splitlines() if line.startswith("{")]
    return {(row["job"], row["scheme"]): row for row in rows}
