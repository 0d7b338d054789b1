"""Damages a Claude Code transcript. Records are named by their marks (see `story`)."""

from __future__ import annotations

import base64
import struct
import uuid
import zlib
from collections.abc import Callable
from pathlib import Path

from harness.anthropic_rules import IMAGE_MAGIC, blocks
from harness.claude_transcript import encode, read_records
from harness.mock_anthropic import part_of
from harness.mock_server import Json
from harness.story import Story

NEVER_WRITTEN = "00000000-0000-4000-8000-000000000000"


class Draft:
    """A transcript that is being edited. Each edit returns the draft, so that they chain."""

    def __init__(self, path: Path) -> None:
        self.records = read_records(path)
        self._garbled: dict[int, Callable[[bytes], bytes]] = {}
        self._named = {mark: record for record in self.records for mark in _marks(record)}
        self._named |= {"first": self.records[0], "last": self.records[-1]}

    def __getitem__(self, mark: str) -> Json:
        return self._named[mark]

    def encode(self) -> bytes:
        """The file, with all edits."""
        return b"".join(self._garbled.get(id(r), bytes)(encode([r])) for r in self.records)

    def block(self, mark: str) -> Json:
        """The first block of a record."""
        return self[mark]["message"]["content"][0]

    def set(self, mark: str, **fields: Json) -> Draft:
        """Changes fields of a record."""
        self[mark].update(fields)
        return self

    def set_content(self, mark: str, content: Json) -> Draft:
        """Replaces what a record says."""
        self[mark]["message"]["content"] = content
        return self

    def set_block(self, mark: str, **fields: Json) -> Draft:
        """Changes fields of a record's first block. None takes a field out."""
        merged = self.block(mark) | fields
        return self.set_content(mark, [{k: v for k, v in merged.items() if v is not None}])

    def hang(self, mark: str, under: str) -> Draft:
        """Gives a record another parent."""
        return self.set(mark, parentUuid=self[under]["uuid"])

    def orphan(self, mark: str) -> Draft:
        """Gives a record a parent that is not in the file."""
        return self.set(mark, parentUuid=NEVER_WRITTEN)

    def garble(self, mark: str, change: Callable[[bytes], bytes]) -> Draft:
        """Changes the bytes of a record's line, its line feed included."""
        self._garbled[id(self[mark])] = change
        return self

    def tear(self, mark: str) -> Draft:
        """Leaves the first half of a line."""
        return self.garble(mark, lambda line: line[: len(line) // 2] + b"\n")

    def drop(self, mark: str) -> Draft:
        """Removes a record, and leaves its children without a parent."""
        self.records.remove(self[mark])
        return self

    def cut_out(self, mark: str) -> Draft:
        """Removes a record, and hands its children to its parent."""
        self._rename_parent(self[mark]["uuid"], self[mark]["parentUuid"])
        return self.drop(mark)

    def end_at(self, mark: str) -> Draft:
        """Removes all lines after a record."""
        del self.records[self.records.index(self[mark]) + 1 :]
        return self

    def move(self, mark: str, after: str) -> Draft:
        """Puts a record elsewhere, both in the file and in the chain."""
        self.cut_out(mark)
        self.records.insert(self.records.index(self[after]) + 1, self[mark])
        return self.link(mark, after)

    def add(self, name: str, after: str, under: str, **fields: Json) -> Draft:
        """Writes a new record, as a side branch, on the line after another."""
        stamp = {key: self[after][key] for key in ("sessionId", "timestamp", "cwd", "version")}
        self._named[name] = {"isSidechain": False, "uuid": str(uuid.uuid4()), **stamp, **fields}
        self.records.insert(self.records.index(self[after]) + 1, self[name])
        return self.hang(name, under)

    def link(self, mark: str, after: str) -> Draft:
        """Puts a record into the chain, between another and the children of that one."""
        self._rename_parent(self[after]["uuid"], self[mark]["uuid"])
        return self.hang(mark, after)

    def reuse_uuid(self, mark: str, of: str) -> Draft:
        """Gives a record the uuid of another. Its children follow it."""
        self._rename_parent(self[mark]["uuid"], self[of]["uuid"])
        return self.set(mark, uuid=self[of]["uuid"])

    def forget_leaves(self, since: str) -> Draft:
        """Removes the notes of where to resume, which a killed or older agent does not write."""
        start = self.records.index(self[since])
        self.records[start:] = [r for r in self.records[start:] if r["type"] != "last-prompt"]
        return self

    def forget_message_ids(self) -> Draft:
        """Removes what ties the records of one response together."""
        for record in self.records:
            if record["type"] == "assistant":
                del record["message"]["id"]
        return self

    def rewind_to(self, mark: str) -> Draft:
        """Tells the agent to resume from a record. This is no damage."""
        leaf = {"leafUuid": self[mark]["uuid"], "sessionId": self[mark]["sessionId"]}
        self.records.append({"type": "last-prompt", "explicit": True, **leaf})
        return self

    def note_rewind(self, after: str) -> Draft:
        """Marks a prompt as the first after a rewind. This is no damage."""
        leaf = {"leafUuid": str(uuid.UUID(int=0)), "sessionId": self[after]["sessionId"]}
        note = {"type": "last-prompt", "explicit": True, **leaf}
        self.records.insert(self.records.index(self[after]) + 1, note)
        return self

    def _rename_parent(self, old: str, new: str | None) -> None:
        for record in self.records:
            if record.get("parentUuid") == old:
                record["parentUuid"] = new


def _marks(record: Json) -> Story:
    if record.get("subtype") == "compact_boundary":
        return Story.of("boundary")
    if record["type"] not in ("user", "assistant"):
        return Story()
    return Story.told_by(part_of(record["type"], block) for block in blocks(record["message"]))


def text(words: str) -> Json:
    """A text block."""
    return {"type": "text", "text": words}


def image(data: str, media_type: str = "image/png") -> Json:
    """An image block."""
    return {"type": "image", "source": {"type": "base64", "media_type": media_type, "data": data}}


def png(width: int, padding: int = 0) -> str:
    """A black line of one pixel's height, in base64, made `padding` bytes heavier."""
    chunks = [
        b"IHDR" + struct.pack(">IIBBBBB", width, 1, 8, 0, 0, 0, 0),
        b"paDd" + bytes(padding),
        b"IDAT" + zlib.compress(bytes(1 + width)),
        b"IEND",
    ]
    framed = (struct.pack(">I", len(c) - 4) + c + struct.pack(">I", zlib.crc32(c)) for c in chunks)
    return base64.b64encode(IMAGE_MAGIC["image/png"] + b"".join(framed)).decode()
