"""Lets the real agent judge `resume` and `fork`: what does the model get from their session?"""

from __future__ import annotations

import json
import re
import shutil
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeVar

from harness import stores
from harness.agent import Run
from harness.claude_code import ClaudeCode
from harness.claude_transcript import spread_timestamps
from harness.mock_server import Json, Part
from harness.repository import Repository, tokens
from harness.script import Line, Write

PROBE = "What do you remember?"
REMINDER = re.compile("<system-reminder>.*?</system-reminder>", re.DOTALL)

Text = TypeVar("Text", bound=str | Path)


def history(run: Run, reply: str | None = None) -> list[Part]:
    """What the last request held, less the agent's reminders, and then the model's `reply`."""
    parts = (part for part in run.model.sent().parts if part.kind != "system")
    bare = (replace(part, text=REMINDER.sub("", part.text).strip()) for part in parts)
    return [part for part in bare if part.text] + ([Part("assistant", reply)] if reply else [])


def reworded(parts: Sequence[Part], changes: Mapping[Text, Text]) -> list[Part]:
    """The same history, with some texts replaced."""
    for old, new in changes.items():
        parts = [replace(part, text=part.text.replace(str(old), str(new))) for part in parts]
    return list(parts)


def let_the_agent_clean_up(where: Repository) -> None:
    """Deletes all of the agent's sessions, once they are recorded."""
    stores.wait_for_workers()
    shutil.rmtree(where.sandbox.home / ".claude/projects")


@dataclass(frozen=True)
class Planted:
    """The session that `resume` or `fork` has reported in `where`."""

    claude: ClaudeCode
    where: Repository
    report: Json

    @classmethod
    def by(cls, claude: ClaudeCode, where: Repository, *args: str) -> Planted:
        """Runs Backtrail, which must leave every file of the agent's as it was."""
        projects = where.sandbox.home / ".claude/projects"
        before = stores.files_below(projects)
        report = where.json(*args)
        assert before.items() <= stores.files_below(projects).items()
        planted = cls(claude, where, report.get("fork", report))
        assert planted.report["command"] == ["claude", "--resume", planted.id]
        return planted

    @property
    def id(self) -> str:
        """The session's id."""
        return str(self.report["session_id"])

    @property
    def path(self) -> Path:
        """The agent's file."""
        return Path(self.report["transcript_path"])

    @property
    def side_folder(self) -> Path:
        """Where its subagents and spilled output are."""
        return self.path.with_suffix("")

    @property
    def notices(self) -> list[str]:
        """The codes of what the user was told."""
        return [notice["code"] for notice in self.report["notices"]]

    def recalled(self) -> list[Part]:
        """The history that the agent gives the model, from a copy that is spread out in time.

        No hook runs, so the session and its recording stay as they are.
        """
        config = Path(tempfile.mkdtemp(dir=self.where.sandbox.root))
        (config / "settings.json").write_text(json.dumps({"disableAllHooks": True}))
        folder = shutil.copytree(self.path.parent, config / "projects" / self.path.parent.name)
        spread_timestamps(folder / self.path.name)
        env = {"CLAUDE_CONFIG_DIR": str(config)}
        run = self.claude.run(self.where, PROBE, ["All of it."], resume=self.id, env=env)
        *earlier, probe = history(run)
        assert probe == Part("user", PROBE)
        return earlier

    def go_on(self, lines: Sequence[Line] = ()) -> Run:
        """Plays and commits one more turn, to which alone the commit must be linked."""
        script = [*lines, Write("next.txt", "next\n"), "Next is in."]
        run = self.claude.run(self.where, "Add next", script, resume=self.id)
        assert "Next is in." in self.path.read_text()
        self.where.commit("Add next")
        slot = self.where.slot()
        assert (slot["session_id"], slot["prompts"]) == (self.id, ["Add next"])
        assert slot["files_touched"] == ["next.txt"]
        assert tokens(slot["token_usage"]) == run.model.usage
        assert self.where.checkpoint()["tasks"] == []
        self.where.assert_healthy()
        return run
