"""Conversations in which every block has a mark, so that a history reads as a list of marks.

`prompt1`, `thought1`, `aside1` and `reply1` are texts. `call1` runs `echo job1`, and `result1` is
its output. In the place of that result there may be an error (`unknown1`, `interrupted1` or
`failed1`), or plain text (`quoted1`). `summary` stands for a compaction, and `note` for any text
about an `image`. What the agent adds of its own has no mark.
"""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterable, Iterator

from harness.mock_anthropic import SUMMARY
from harness.mock_server import Part
from harness.script import Shell

TEXT = re.compile(r"\b(?:prompt|thought|aside|reply)\d+\b")
JOB = re.compile(r"\bjob(\d+)\b")
OUTCOME = re.compile(r"(?:result|unknown|interrupted|failed)(\d+)")


def job(number: int) -> Shell:
    """The call of that number."""
    return Shell(f"echo job{number}")


class Story(tuple[str, ...]):
    """Marks, in order."""

    @classmethod
    def of(cls, marks: str) -> Story:
        """Reads marks with spaces between them."""
        return cls(marks.split())

    @classmethod
    def told_by(cls, parts: Iterable[Part]) -> Story:
        """Finds the marks in a history. Parallel results, which end in any order, are sorted."""
        runs = itertools.groupby(_marks(parts), key=lambda mark: bool(OUTCOME.fullmatch(mark)))
        ordered = (sorted(run, key=_job_of) if outcomes else list(run) for outcomes, run in runs)
        return cls(itertools.chain.from_iterable(ordered))

    def then(self, marks: str) -> Story:
        """The same, with more at the end."""
        return Story((*self, *marks.split()))

    def since(self, mark: str) -> Story:
        """The part that starts with `mark`."""
        return Story(self[self.index(mark) :])

    def until(self, mark: str) -> Story:
        """The part that ends with `mark`."""
        return Story(self[: self.index(mark) + 1])

    def replace(self, mark: str, marks: str) -> Story:
        """The same, with `marks` in the place of `mark`."""
        place = self.index(mark)
        return Story((*self[:place], *marks.split(), *self[place + 1 :]))

    def without(self, marks: str) -> Story:
        """The same, less `marks`."""
        story = self
        for mark in marks.split():
            story = story.replace(mark, "")
        return story

    @property
    def prompts(self) -> set[str]:
        """The marks that start a turn."""
        return {mark for mark in self if mark.startswith("prompt")}


def _job_of(outcome: str) -> int:
    return int(OUTCOME.sub(r"\1", outcome))


def _marks(parts: Iterable[Part]) -> Iterator[str]:
    jobs: dict[str | None, str] = {}
    for part in parts:
        if part.kind == "system" or part.text.startswith("<system-reminder>"):
            continue
        numbers = JOB.findall(part.text)
        if part.kind == "image":
            yield "image"
        elif part.kind == "call":
            jobs[part.call_id] = numbers[0] if numbers else "0"
            yield f"call{jobs[part.call_id]}"
        elif part.kind == "error":
            words = (word for word in ("interrupted", "unknown") if word in part.text)
            yield next(words, "failed") + jobs.get(part.call_id, "0")
        elif SUMMARY in part.text:
            yield "summary"
        else:
            yield from TEXT.findall(part.text)
            yield from (("result" if part.kind == "result" else "quoted") + n for n in numbers)
            if "image" in part.text.lower():
                yield "note"
