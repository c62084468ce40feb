"""The back end on ciphertexts: for each stage, one message of operands and one of results.

The client holds the secret key, and sees every operand and result. The server sees the public
keys and fresh ciphertexts, in numbers that follow from the circuit alone. Both are semi-honest.
"""

from collections.abc import Iterator, Mapping

import numpy as np

from actors import Party
from protocols.bgv.circuit import Circuit, Integers, Stage
from protocols.bgv.manifest import Job, Manifest, Parcel
from protocols.bgv.parameters import LARGEST, PLAIN_MODULUS
from protocols.bgv.scheme import Ciphertext, Evaluator, KeyHolder
from protocols.bgv.wire import FRESH_BYTES, RESULT_BYTES, check_rows

Held = Mapping[Parcel, list[Ciphertext]]


class Client:
    """The `Backend` with which a client runs a circuit, while its server runs `Server.serve`."""

    def __init__(self, me: Party, server: str) -> None:
        self._me, self._server = me, server
        self._keys = KeyHolder(me.random())
        self._kept: set[Parcel] = set()

    async def send_keys(self) -> None:
        await self._me.send(self._server, self._keys.public_keys())

    async def compute(self, stage: Stage, integers: Integers) -> list[np.ndarray]:
        manifest = Manifest(stage, self._kept)
        self._kept.update(manifest.lasting)
        request = np.empty((manifest.sent, FRESH_BYTES), np.uint8)
        for (operand, layout), rows in manifest.split_request(request):
            self._keys.encrypt(layout.pack(integers(operand)), layout.in_slots, rows)
        await self._me.send(self._server, request)
        reply = check_rows(await self._me.recv(self._server), manifest.returned, RESULT_BYTES)
        return [self._open(job, rows) for job, rows in manifest.split_reply(reply)]

    def _open(self, job: Job, rows: np.ndarray) -> np.ndarray:
        merged = job.result.unpack(self._keys.decrypt(rows, job.result.in_slots))
        undo_merging = pow(job.result.tiling.merged, -1, PLAIN_MODULUS)
        return (merged * undo_merging + LARGEST) % PLAIN_MODULUS - LARGEST


class Server:
    def __init__(self, me: Party, client: str, keys: Mapping[str, bytes]) -> None:
        self._me, self._client = me, client
        self._evaluator = Evaluator(keys)
        self._kept: dict[Parcel, list[Ciphertext]] = {}

    async def serve(self, circuit: Circuit) -> None:
        """The server's part in one run of the circuit."""
        for stage in circuit.stages:
            manifest = Manifest(stage, self._kept)
            request = check_rows(await self._me.recv(self._client), manifest.sent, FRESH_BYTES)
            held = self._kept | {
                parcel: self._evaluator.load(rows)
                for parcel, rows in manifest.split_request(request)
            }
            self._kept |= {parcel: held[parcel] for parcel in manifest.lasting}
            reply = np.empty((manifest.returned, RESULT_BYTES), np.uint8)
            for job, rows in manifest.split_reply(reply):
                compute = self._entrywise if job.result.in_slots else self._matrix_products
                for result, row in zip(compute(job, held), rows, strict=True):
                    self._evaluator.export(result, row)
            await self._me.send(self._client, reply)

    def _entrywise(self, job: Job, held: Held) -> Iterator[Ciphertext]:
        terms = [
            (negative, [held[parcel] for parcel in factors]) for negative, factors in job.terms
        ]
        if job.constant or not terms:
            terms.append((False, [[self._evaluator.constant(job.constant)] * job.result.count]))
        for i in range(job.result.count):
            yield self._evaluator.sum(
                (negative, [factor[i] for factor in factors]) for negative, factors in terms
            )

    def _matrix_products(self, job: Job, held: Held) -> Iterator[Ciphertext]:
        evaluator, (down, across) = self._evaluator, job.result.grid
        _, inner, _, merged = job.result.tiling
        addends = [(sign, held[factors[0]]) for sign, factors in job.terms if len(factors) == 1]

        def products(row: int, column: int) -> Iterator[tuple[bool, tuple[Ciphertext, ...]]]:
            for negative, factors in job.terms:
                if len(factors) == 2:
                    left, right, depth = (
                        held[factors[0]],
                        held[factors[1]],
                        factors[0].layout.grid[1],
                    )
                    pairs = zip(left[row * depth :][:depth], right[column::across], strict=True)
                    yield from ((negative, pair) for pair in pairs)

        def merge(tiles: range, gap: int) -> Ciphertext:
            """The tiles' entries, those of each `gap` places after those of the one before."""
            if gap == inner:
                return evaluator.sum(products(*divmod(tiles[0], across)))
            even = merge(tiles[::2], 2 * gap)
            if len(tiles) == 1:
                return evaluator.times(even, 2)
            return evaluator.interleave(even, merge(tiles[1::2], 2 * gap), gap)

        for i in range(job.result.count):
            result = merge(range(down * across)[i * merged :][:merged], inner // merged)
            rest = [(sign, [evaluator.times(addend[i], merged)]) for sign, addend in addends]
            yield evaluator.sum([(False, [result]), *rest])
