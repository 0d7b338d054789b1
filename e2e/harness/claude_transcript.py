"""Reads and rewrites Claude Code's own transcripts, without asking Backtrail."""

import json
from collections.abc import Iterable
from datetime import UTC, datetime, timedelta
from pathlib import Path

from harness.mock_server import Json

# The agent guesses its way over a broken link between records that are up to 5 s apart.
GAP = timedelta(seconds=10)


def read_records(path: Path) -> list[Json]:
    """Parses an undamaged transcript."""
    return [json.loads(line) for line in path.read_bytes().split(b"\n") if line]


def encode(records: Iterable[Json]) -> bytes:
    """Words records as the agent does, one a line."""
    lines = (json.dumps(record, ensure_ascii=False, separators=(",", ":")) for record in records)
    return "".join(f"{line}\n" for line in lines).encode()


def spread_timestamps(path: Path) -> None:
    """Moves the records apart in time, in file order, so that the last was written just now.

    Scripted turns follow each other so fast that the agent's guess would hide a broken chain.
    """
    records = read_records(path)
    moment = datetime.now(UTC)
    for record in reversed(records):
        if "timestamp" in record:
            moment -= GAP
            record["timestamp"] = moment.isoformat(timespec="milliseconds").replace("+00:00", "Z")
    path.write_bytes(encode(records))
