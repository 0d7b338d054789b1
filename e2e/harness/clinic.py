"""Lets the real agent judge `backtrail repair`: what does the model get, before and after?"""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from harness import stores
from harness.claude_code import ClaudeCode
from harness.claude_transcript import spread_timestamps
from harness.damage import Draft
from harness.mock_server import Json
from harness.repository import Repository
from harness.script import Line, Response
from harness.story import Story, job

TURNS: dict[str, list[Line]] = {
    "prompt1": [Response("aside1", job(1), "thought1"), "reply1"],
    "prompt2": [Response(None, [job(2), job(3)], "thought2"), "reply2"],
    "prompt3": [Response("aside3", job(4)), "reply3"],
    "prompt4": [Response("reply4", think="thought4")],
}
LONG = Story.of("""
    prompt1 thought1 aside1 call1 result1 reply1
    prompt2 thought2 call2 call3 result2 result3 reply2
    prompt3 aside3 call4 result4 reply3
    prompt4 thought4 reply4
""")
LATER_TURNS: dict[str, list[Line]] = {"prompt5": [job(5), "reply5"], "prompt6": ["reply6"]}
LATER = "prompt5 call5 result5 reply5 prompt6 reply6"
# The agent keeps the last response from before a compaction.
COMPACTED = Story.of("summary thought4 reply4").then(LATER)


@dataclass(frozen=True)
class Recording:
    """The transcript of a real session, with its records far apart in time."""

    session_id: str
    folder: Path
    data: bytes


@dataclass(frozen=True)
class Resumed:
    """What came of resuming a session. `story` is in the last request, refused or not."""

    story: Story
    refused: bool
    every_turn_fails: bool


@dataclass(frozen=True)
class Clinic:
    """The agent and Backtrail, in one repository."""

    repo: Repository
    claude: ClaudeCode

    def record(self, turns: dict[str, list[Line]], earlier: Path | None = None) -> Path:
        """Plays turns in a new session, or on top of a transcript."""
        session = earlier.stem if earlier else ""
        for prompt, lines in turns.items():
            session = self.claude.run(self.repo, prompt, lines, resume=session).session_id
        return self.transcript(session)

    def transcript(self, session: str) -> Path:
        """Finds a session's transcript, and spreads its records out in time."""
        (path,) = self.claude.transcripts(self.repo, session)
        spread_timestamps(path)
        return path

    def keep(self, path: Path) -> Recording:
        """Saves a transcript for other tests."""
        return Recording(path.stem, self.repo.path, path.read_bytes())

    def plant(self, recording: Recording) -> Path:
        """Writes a transcript as though its session had run here."""
        folder = re.sub("[^A-Za-z0-9]", "-", str(self.repo.path))
        path = (
            self.repo.sandbox.home / ".claude/projects" / folder / f"{recording.session_id}.jsonl"
        )
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(recording.data.replace(bytes(recording.folder), bytes(self.repo.path)))
        return path

    def edit(self, path: Path, change: Callable[[Draft], Draft]) -> Path:
        """Rewrites a transcript."""
        path.write_bytes(change(Draft(path)).encode())
        return path

    def resume(self, path: Path) -> Resumed:
        """Resumes a session, and then takes back what the agent appended."""
        original = path.read_bytes()
        refused = False
        # The agent gets over some faults only in the turn after the one that they cost.
        for _ in range(2):
            with self.claude.start(
                self.repo, "Go on", ["Going on."], resume=path.stem, may_be_refused=True
            ) as run:
                pass
            failed = run.process.returncode != 0
            refused |= failed or bool(run.model.faults)
            if not failed:
                break
        path.write_bytes(original)
        return Resumed(Story.told_by(run.model.sent().parts), refused, failed)

    def assert_healthy(self, path: Path) -> None:
        """Checks that Backtrail finds nothing, writes nothing, and counts as the agent does."""
        resumed = self.resume(path)
        assert not resumed.refused
        files = self._sessions()
        for flags in (["--check"], []):
            report = self.repo.json("repair", str(path), *flags)
            assert report["findings"] == []
            assert _counts(report) == (len(resumed.story.prompts), 0, False)
        assert self._sessions() == files

    def mend(self, path: Path, before: Resumed, codes: Sequence[str], exact: bool = True) -> Story:
        """Repairs a session, checks the report against the agent, and returns the new history."""
        files = self._sessions()
        checked = self.repo.json("repair", str(path), "--check", status=1)
        assert self._sessions() == files

        report = self.repo.json("repair", str(path))
        copy = Path(report["transcript_path"])
        assert self.claude.transcripts(self.repo, report["session_id"]) == [copy]
        assert report["command"] == ["claude", "--resume", report["session_id"]]
        assert copy != path
        assert self._sessions() == files | {str(copy): copy.read_bytes()}

        after = self.resume(copy)
        print(f"Before: {' '.join(before.story)}\nAfter: {' '.join(after.story)}")
        assert not after.refused
        prompts = after.story.prompts
        lost = prompts - before.story.prompts
        assert _counts(report) == (len(prompts), len(lost), before.every_turn_fails)
        assert (checked["findings"], _counts(checked)) == (report["findings"], _counts(report))
        again = self.repo.json("repair", str(copy), "--check")
        assert (again["findings"], _counts(again)) == ([], (len(prompts), 0, False))
        found = {finding["code"] for finding in report["findings"]}
        assert found == set(codes) if exact else found >= set(codes)
        return after.story

    def _sessions(self) -> stores.Places:
        return stores.files_below(self.repo.sandbox.home / ".claude/projects")


def _counts(report: Json) -> tuple[int, int, bool]:
    return report["turns"], report["turns_lost"], report["every_turn_fails"]
