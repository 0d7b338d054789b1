"""The loopback HTTP server behind every mock model API."""

import contextlib
import json
import threading
from abc import ABC, abstractmethod
from collections import Counter
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

from harness.script import Script

Json = Any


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


class Model(ABC):
    """One vendor's API. It answers from a script, and keeps count of what it has charged."""

    def __init__(self, script: Script, folder: Path) -> None:
        self.script = script
        self.folder = folder
        self.requests: list[Json] = []
        self.faults: list[str] = []
        # Both use the keys of Backtrail's usage record.
        self.usage: Counter[str] = Counter()
        self.subagent_usage: Counter[str] = Counter()

    def heard(self) -> str:
        """Everything that was sent to the model."""
        return json.dumps(self.requests, ensure_ascii=False)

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


class _Handler(BaseHTTPRequestHandler):
    server: MockServer

    def do_POST(self) -> None:
        request = json.loads(self.rfile.read(int(self.headers["content-length"])))
        answer = self.server.exchange(self.path, request)
        if answer.events:
            kind = "text/event-stream"
            text = "".join(f"event: {e['type']}\ndata: {json.dumps(e)}\n\n" for e in answer.events)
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
