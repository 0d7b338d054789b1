"""A scripted Anthropic Messages API that calls Claude Code's tools."""

import base64
import hashlib
import json
import re
import secrets
from collections import Counter
from typing import assert_never

from harness.mock_server import Answer, Json, Model, RejectedError
from harness.script import Action, ApiError, Delegate, Edit, Read, Response, Shell, Skill, Write

COMPACTION_PROMPT = re.compile(r"(create|write) a (detailed )?summary of", re.IGNORECASE)
SUMMARY = "A mock summary of the earlier conversation."


def sign(thinking: str) -> str:
    """Stands in for the vendor's signature, and looks as much like a secret as that does."""
    return base64.b64encode(hashlib.shake_256(thinking.encode()).digest(240)).decode()


class AnthropicModel(Model):
    """The endpoints that Claude Code uses."""

    def answer(self, path: str, request: Json) -> Answer:
        if path == "/v1/messages/count_tokens":
            return Answer({"input_tokens": len(json.dumps(request)) // 4})
        if path != "/v1/messages":
            raise RejectedError(f"there is no endpoint {path}")
        _validate(request["messages"])
        response, account = self._choose(request)
        if isinstance(response, ApiError):
            return self.error(response.status, "a scripted error")
        message = {
            "id": _new_id("msg"),
            "type": "message",
            "role": "assistant",
            "model": request["model"],
            "content": self._content(response),
            "stop_reason": "tool_use" if response.action else "end_turn",
            "stop_sequence": None,
            "usage": self._charge(account),
        }
        return Answer(events=_stream(message)) if request.get("stream") else Answer(message)

    def error(self, status: int, message: str) -> Answer:
        detail = {"type": "invalid_request_error", "message": message}
        return Answer({"type": "error", "error": detail}, status=status)

    def _choose(self, request: Json) -> tuple[Response | ApiError, Counter[str]]:
        """Picks the response and who pays for it. The agent's own errands are in no transcript."""
        users = [_text(message) for message in request["messages"] if message["role"] == "user"]
        if COMPACTION_PROMPT.search(users[-1]):
            return Response(say=f"<summary>{SUMMARY}</summary>"), Counter()
        if not request.get("tools"):
            return Response(say='{"title": "A mock title"}'), Counter()
        script = self.script.route(users[0])
        response = script.advance()
        if response is None:
            raise RejectedError(f"the script has run out, at {users[-1][-200:]!r}")
        return response, self.usage if script is self.script else self.subagent_usage

    def _charge(self, account: Counter[str]) -> Json:
        """No two responses cost the same, so one counted twice cannot hide one left out."""
        serial = len(self.requests)
        fresh, written, read, output = (base + serial**2 for base in (1000, 200, 3000, 40))
        account.update(
            input_tokens=fresh,
            cache_creation_tokens=written,
            cache_read_tokens=read,
            output_tokens=output,
            api_call_count=1,
        )
        return {
            "input_tokens": fresh,
            "cache_creation_input_tokens": written,
            "cache_read_input_tokens": read,
            "output_tokens": output,
        }

    def _content(self, response: Response) -> list[Json]:
        content: list[Json] = []
        if response.think:
            signature = sign(response.think)
            content.append({"type": "thinking", "thinking": response.think, "signature": signature})
        if response.say:
            content.append({"type": "text", "text": response.say})
        if response.action:
            name, arguments = self._tool_call(response.action)
            call = {"id": _new_id("toolu"), "name": name, "input": arguments}
            content.append({"type": "tool_use", **call})
        return content

    def _tool_call(self, action: Action) -> tuple[str, Json]:
        match action:
            case Read(path):
                return "Read", {"file_path": str(self.folder / path)}
            case Write(path, content):
                return "Write", {"file_path": str(self.folder / path), "content": content}
            case Edit(path, old, new):
                change = {"old_string": old, "new_string": new}
                return "Edit", {"file_path": str(self.folder / path), **change}
            case Shell(command):
                return "Bash", {"command": command, "description": "Run a command"}
            case Skill(name):
                return "Skill", {"skill": name}
            case Delegate(task, _, background):
                return "Agent", {
                    "description": task,
                    "prompt": task,
                    "subagent_type": "general-purpose",
                    "run_in_background": background,
                }
        assert_never(action)


def _new_id(prefix: str) -> str:
    return f"{prefix}_{secrets.token_hex(12)}"


def _stream(message: Json) -> list[Json]:
    usage = {**message["usage"], "output_tokens": 1}
    opening: Json = {**message, "content": [], "stop_reason": None, "usage": usage}
    events: list[Json] = [{"type": "message_start", "message": opening}]
    for index, block in enumerate(message["content"]):
        if block["type"] == "tool_use":
            empty = {**block, "input": {}}
            deltas = [{"type": "input_json_delta", "partial_json": json.dumps(block["input"])}]
        else:
            fields = [key for key in block if key != "type"]
            empty = {**block, **dict.fromkeys(fields, "")}
            deltas = [{"type": f"{key}_delta", key: block[key]} for key in fields]
        events.append({"type": "content_block_start", "index": index, "content_block": empty})
        events += [{"type": "content_block_delta", "index": index, "delta": d} for d in deltas]
        events.append({"type": "content_block_stop", "index": index})
    closing = {"stop_reason": message["stop_reason"], "stop_sequence": None}
    events.append({"type": "message_delta", "delta": closing, "usage": message["usage"]})
    return [*events, {"type": "message_stop"}]


def _blocks(message: Json) -> list[Json]:
    content = message["content"]
    return [{"type": "text", "text": content}] if isinstance(content, str) else list(content)


def _text(message: Json) -> str:
    return "\n".join(block["text"] for block in _blocks(message) if block["type"] == "text")


def _validate(messages: list[Json]) -> None:
    """Refuses a history with forged thinking, or with calls and results that do not pair up."""
    blocks = [block for message in messages for block in _blocks(message)]
    if any(b["type"] == "thinking" and b["signature"] != sign(b["thinking"]) for b in blocks):
        raise RejectedError("Invalid `signature` in `thinking` block")
    calls = sorted(block["id"] for block in blocks if block["type"] == "tool_use")
    results = sorted(block["tool_use_id"] for block in blocks if block["type"] == "tool_result")
    if calls != results:
        raise RejectedError("each `tool_use` must have a single `tool_result`")
