"""Hands jobs to Dask: a cluster on this machine, or the one at a scheduler's address."""

import logging
import sys
import warnings
from collections.abc import Iterator, Mapping
from contextlib import ExitStack
from functools import cached_property, partial
from pathlib import Path
from secrets import token_hex
from typing import Any

from actors import BadInput
from actors.log import LOGGER
from actors.sockets.shipping import pack_programs
from scenarios.sweeps.child import Order
from scenarios.sweeps.inputs import code_digest, read_files
from scenarios.sweeps.jobs import Failure, Job, Measured
from scenarios.sweeps.worker import CORES, attend, stop_all

CONNECT_SECONDS = 10
_LOOPBACK = "127.0.0.1"


class Cluster(ExitStack):
    """It starts or connects only when it is first needed."""

    def __init__(self, scheduler: str | None, workers: int | None) -> None:
        super().__init__()
        self._scheduler, self._workers = scheduler, workers
        self._shipped: dict[frozenset[Path], Any] = {}

    def run(self, jobs: Mapping[str, Job]) -> Iterator[tuple[str, Measured | Failure]]:
        """Each job's key and outcome, as they finish."""
        if not jobs or (len(jobs) == 1 and not self._scheduler):
            # There is nothing to share out, and starting Dask may take longer than the job.
            yield from ((key, attend(self._order(job), None)) for key, job in jobs.items())
            return
        from distributed import as_completed

        keys = {self._submit(job): key for key, job in jobs.items()}
        for future in as_completed(keys, loop=self._client.loop):
            try:
                outcome = future.result()
            except Exception as error:
                outcome = Failure(f"the cluster lost it: {type(error).__name__}: {error}")
            yield keys.pop(future), outcome

    def _order(self, job: Job) -> Order:
        level = logging.DEBUG if LOGGER.isEnabledFor(logging.DEBUG) else logging.WARNING
        (packed,) = pack_programs({"parties": job}).values()  # type: ignore[dict-item]
        return Order(packed, Path.cwd(), [] if self._scheduler else sys.path, level, code_digest())

    def _submit(self, job: Job) -> Any:
        order = self._order(job)
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")  # inputs have to travel
            files = self._ship(job.variant.files) if self._scheduler else None
            return self._client.submit(partial(attend, order), files, key=f"run-{token_hex()}")

    def _ship(self, paths: frozenset[Path]) -> Any:
        """As a task, which Dask can repeat if a worker is lost; scattered data would be gone."""
        if paths not in self._shipped:
            task: Any = partial(dict, read_files(paths))
            self._shipped[paths] = self._client.submit(task, key=f"files-{token_hex()}")
        return self._shipped[paths]

    @cached_property
    def _client(self) -> Any:
        from distributed import Client

        target = self._scheduler or self._start_here()
        try:
            client = Client(target, timeout=CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError) as error:
            raise BadInput(f"no Dask scheduler answers at {self._scheduler}: {error}") from None
        self.callback(client.close)
        if not client.nthreads():
            LOGGER.warning("waiting for a worker to join %s", self._scheduler)
        return client

    def _start_here(self) -> Any:
        """Its threads only wait for the jobs' processes, so it needs no processes of its own."""
        import dask
        from distributed import LocalCluster

        # Nothing is served over HTTP, and no profiler takes turns with the replays.
        quiet = {
            "scheduler.http.routes": [],
            "worker.http.routes": [],
            "worker.profile.enabled": False,
        }
        self.enter_context(dask.config.set({f"distributed.{k}": v for k, v in quiet.items()}))
        cluster = LocalCluster(
            n_workers=1,
            threads_per_worker=min(self._workers or CORES, CORES),
            processes=False,
            protocol="tcp",
            host=_LOOPBACK,
            dashboard_address=None,
            scheduler_kwargs={"dashboard_address": f"{_LOOPBACK}:0"},
            memory_limit=0,
            silence_logs=logging.CRITICAL,
        )
        self.enter_context(cluster)
        self.callback(stop_all)
        return cluster
