"""The loopback HTTP server behind every mock model API."""

import contextlib
import json
import secrets
import threading
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

from harness.script import Action, ApiError, Response, Script

Json = Any
# The name of one of an agent's tools, and its input.
Call = tuple[str, Json]

# What the agent gets for an errand of its own, which is in no script and costs nothing.
TITLE = Response(say='{"title": "A mock title"}')


def new_id(prefix: str) -> str:
    """An id in the style of the vendors'."""
    return f"{prefix}_{secrets.token_hex(12)}"


class RejectedError(Exception):
    """A request that the real API would refuse, or that the script did not foresee."""


@dataclass
class Answer:
    """A JSON body, or a stream of server-sent events."""

    body: Json = None
    events: list[Json] = field(default_factory=list)
    status: int = 200


@dataclass(frozen=True)
class Part:
    """One block of a history.

    `kind` is who speaks ("user", "assistant", "system"), or "thinking", "call", "result", "error"
    (a failed result) or "image". The text of a call is its input, as JSON.
    """

    kind: str
    text: str
    call_id: str | None = None


@dataclass(frozen=True)
class Sent:
    """The history in one request, with whatever the agent adds of its own."""

    parts: list[Part]

    def texts(self, *kinds: str) -> list[str]:
        """The texts of the parts of some kinds, or of all, in order."""
        return [part.text for part in self.parts if not kinds or part.kind in kinds]


@dataclass(frozen=True)
class Cost:
    """The tokens of one response. No count includes another."""

    fresh: int
    written: int
    read: int
    output: int
    reasoning: int


class Model(ABC):
    """One vendor's API. It answers from a script, and keeps count of what it has charged."""

    charges_for_cache_writes = True

    def __init__(self, script: Script, tool_call: Callable[[Action], Call]) -> None:
        self.script = script
        self.tool_call = tool_call
        self.requests: list[Json] = []
        self.faults: list[str] = []
        # Both use the keys of Backtrail's usage record.
        self.usage: Counter[str] = Counter()
        self.subagent_usage: Counter[str] = Counter()

    def heard(self) -> str:
        """Everything that was sent to the model."""
        return json.dumps(self.requests, ensure_ascii=False)

    def next_line(self, opening: str) -> tuple[Response | ApiError, Counter[str]]:
        """Picks the response, and who pays for it, by the text that opens the conversation."""
        script = self.script.route(opening)
        response = script.advance()
        if response is None:
            raise RejectedError(f"the script has run out, in {opening[-200:]!r}")
        return response, self.usage if script is self.script else self.subagent_usage

    def charge(self, account: Counter[str]) -> Cost:
        """No two responses cost the same, so one counted twice cannot hide one left out."""
        extra = len(self.requests) ** 2
        written = 200 + extra if self.charges_for_cache_writes else 0
        cost = Cost(1000 + extra, written, 3000 + extra, output=33 + extra, reasoning=7)
        account += Counter(
            input_tokens=cost.fresh,
            cache_creation_tokens=cost.written,
            cache_read_tokens=cost.read,
            output_tokens=cost.output + cost.reasoning,
            api_call_count=1,
        )
        return cost

    @abstractmethod
    def sent(self, index: int = -1) -> Sent:
        """The history in one request for a response, refused or not. Errands do not count."""

    @abstractmethod
    def answer(self, path: str, request: Json) -> Answer:
        """Answers a request, or raises RejectedError."""

    @abstractmethod
    def error(self, status: int, message: str) -> Answer:
        """Words an error as the vendor does."""


class MockServer(ThreadingHTTPServer):
    """Serves one model on a free port, until it is closed."""

    def __init__(self, model: Model) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self._model = model
        self._lock = threading.Lock()
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def close(self) -> None:
        """Stops serving."""
        self.shutdown()
        self.server_close()

    def exchange(self, path: str, request: Json) -> Answer:
        """Answers one request, and notes it."""
        with self._lock:
            self._model.requests.append(request)
            try:
                return self._model.answer(path.partition("?")[0], request)
            except RejectedError as rejected:
                self._model.faults.append(str(rejected))
                return self._model.error(400, str(rejected))


def _frame(event: Json) -> str:
    name = f"event: {event['type']}\n" if "type" in event else ""
    return f"{name}data: {json.dumps(event)}\n\n"


class _Handler(BaseHTTPRequestHandler):
    server: MockServer

    def do_POST(self) -> None:
        request = json.loads(self.rfile.read(int(self.headers["content-length"])))
        answer = self.server.exchange(self.path, request)
        if answer.events:
            kind, text = "text/event-stream", "".join(map(_frame, answer.events))
        else:
            kind, text = "application/json", json.dumps(answer.body)
        # Some tests kill the agent.
        with contextlib.suppress(ConnectionError):
            self.send_response(answer.status)
            self.send_header("content-type", kind)
            self.end_headers()
            self.wfile.write(text.encode())

    def log_message(self, format: str, *args: object) -> None:
        """Stays quiet: the model keeps the requests."""
