"""Scripts: what the mock model answers, request by request, whichever agent asks."""

from __future__ import annotations

from collections import deque
from collections.abc import Mapping, Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Read:
    """Reads a file. Every path is relative to the folder in which the agent started."""

    path: str


@dataclass(frozen=True)
class Write:
    """Creates a file."""

    path: str
    content: str


@dataclass(frozen=True)
class Edit:
    """Replaces text in a file that has been read."""

    path: str
    old: str
    new: str


@dataclass(frozen=True)
class Shell:
    """Runs a command."""

    command: str


@dataclass(frozen=True)
class Skill:
    """Loads a skill."""

    name: str


@dataclass(frozen=True)
class Consult:
    """Calls a tool of `backtrail mcp`."""

    tool: str
    arguments: Mapping[str, object]


@dataclass(frozen=True)
class Delegate:
    """Hands `task` to a subagent, which follows a script of its own."""

    task: str
    lines: Sequence[Line]
    background: bool = False


Action = Read | Write | Edit | Shell | Skill | Consult | Delegate


@dataclass(frozen=True)
class Response:
    """One response of the model. Without an action, it ends the turn."""

    say: str | None = None
    action: Action | Sequence[Action] = ()
    think: str | None = None

    @property
    def actions(self) -> Sequence[Action]:
        """The tool calls, which the agent may run in parallel."""
        return self.action if isinstance(self.action, Sequence) else [self.action]


@dataclass(frozen=True)
class ApiError:
    """An HTTP error in the place of this response and all later ones, since agents try again."""

    status: int


# A string is a response that only speaks, and an action is one that only acts.
Line = str | Action | Response | ApiError


class Script:
    """What is left to say in one conversation and in those of its subagents."""

    def __init__(self, lines: Sequence[Line]) -> None:
        self._lines = deque(lines)
        self._subagents: dict[str, Script] = {}
        self._outage: ApiError | None = None

    def route(self, opening: str) -> Script:
        """Picks the conversation that a request belongs to, by its first user message."""
        return next((script for task, script in self._subagents.items() if task in opening), self)

    def advance(self) -> Response | ApiError | None:
        """Takes the next line, if there is one."""
        if not self._lines:
            return self._outage
        line = self._lines.popleft()
        if isinstance(line, str):
            return Response(say=line)
        if isinstance(line, ApiError):
            self._outage = line
            return line
        response = line if isinstance(line, Response) else Response(action=line)
        for action in response.actions:
            if isinstance(action, Delegate):
                self._subagents[action.task] = Script(action.lines)
        return response

    def unused(self) -> list[Line]:
        """Lists the lines that the agent never asked for."""
        return [*self._lines, *(line for s in self._subagents.values() for line in s.unused())]
