"""A scripted Anthropic Messages API that calls Claude Code's tools."""

import json
import re
import secrets
from collections import Counter
from typing import assert_never

from harness.anthropic_rules import blocks, sign, validate
from harness.mock_server import Answer, Json, Model, Part, RejectedError, Sent
from harness.script import Action, ApiError, Delegate, Edit, Read, Response, Shell, Skill, Write

COMPACTION_PROMPT = re.compile(r"(create|write) a (detailed )?summary of", re.IGNORECASE)
SUMMARY = "A mock summary of the earlier conversation."


class AnthropicModel(Model):
    """The endpoints that Claude Code uses."""

    def answer(self, path: str, request: Json) -> Answer:
        if path == "/v1/messages/count_tokens":
            return Answer({"input_tokens": len(json.dumps(request)) // 4})
        if path != "/v1/messages":
            raise RejectedError(f"there is no endpoint {path}")
        validate(request["messages"])
        response, account = self._choose(request)
        if isinstance(response, ApiError):
            return self.error(response.status, "a scripted error")
        message = {
            "id": _new_id("msg"),
            "type": "message",
            "role": "assistant",
            "model": request["model"],
            "content": self._content(response),
            "stop_reason": "tool_use" if response.actions else "end_turn",
            "stop_sequence": None,
            "usage": self._charge(account),
        }
        return Answer(events=_stream(message)) if request.get("stream") else Answer(message)

    def error(self, status: int, message: str) -> Answer:
        detail = {"type": "invalid_request_error", "message": message}
        return Answer({"type": "error", "error": detail}, status=status)

    def sent(self, index: int = -1) -> Sent:
        turns = [request for request in self.requests if "max_tokens" in request]
        messages = [request for request in turns if request.get("tools")][index]["messages"]
        return Sent([part_of(m["role"], block) for m in messages for block in blocks(m)])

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
        for action in response.actions:
            name, arguments = self._tool_call(action)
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


def _text(holder: Json) -> str:
    return "\n".join(block["text"] for block in blocks(holder) if block["type"] == "text")


def part_of(role: str, block: Json) -> Part:
    """Describes a block of a message, in a request or in a transcript."""
    match block["type"]:
        case "text":
            return Part(role, block["text"])
        case "thinking":
            return Part("thinking", block["thinking"])
        case "tool_use":
            return Part("call", json.dumps(block["input"], ensure_ascii=False), block["id"])
        case "tool_result":
            kind = "error" if block.get("is_error") else "result"
            return Part(kind, _text(block), block["tool_use_id"])
    return Part(block["type"], "")
