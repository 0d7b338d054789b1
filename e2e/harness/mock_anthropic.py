"""A scripted Anthropic Messages API."""

import json
import re
from collections import Counter

from harness.anthropic_rules import blocks, sign, validate
from harness.mock_server import TITLE, Answer, Cost, Json, Model, Part, RejectedError, Sent, new_id
from harness.script import ApiError, Response

COMPACTION_PROMPT = re.compile(r"(create|write) a (detailed )?summary of", re.IGNORECASE)
# How `backtrail summarize` begins. Its request has no tools, and yet is no errand of the agent's.
SUMMARIZE_PROMPT = "Below is the record of the work"
SUMMARY = "A mock summary of the earlier conversation."


class AnthropicModel(Model):
    """The endpoints that Claude Code, OpenCode, Pi and Copilot CLI use."""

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
            "id": new_id("msg"),
            "type": "message",
            "role": "assistant",
            "model": request["model"],
            "content": self._content(response),
            "stop_reason": "tool_use" if response.actions else "end_turn",
            "stop_sequence": None,
            "usage": _usage(self.charge(account)),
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
        if not request.get("tools") and SUMMARIZE_PROMPT not in "".join(users):
            return TITLE, Counter()
        return self.next_line(users[0])

    def _content(self, response: Response) -> list[Json]:
        content: list[Json] = []
        if response.think:
            signature = sign(response.think)
            content.append({"type": "thinking", "thinking": response.think, "signature": signature})
        if response.say:
            content.append({"type": "text", "text": response.say})
        for action in response.actions:
            name, arguments = self.tool_call(action)
            call = {"id": new_id("toolu"), "name": name, "input": arguments}
            content.append({"type": "tool_use", **call})
        return content


def _usage(cost: Cost) -> Json:
    return {
        "input_tokens": cost.fresh,
        "cache_creation_input_tokens": cost.written,
        "cache_read_input_tokens": cost.read,
        "output_tokens": cost.output + cost.reasoning,
    }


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
