"""A scripted OpenAI Responses API that stores nothing, as Codex uses it."""

import base64
import hashlib
import json
from collections import Counter
from collections.abc import Iterator

from harness.isolation import PATIENCE
from harness.mock_server import TITLE, Answer, Cost, Json, Model, Part, RejectedError, Sent, new_id
from harness.script import ApiError, Delegate, Response

CALLS = ("function_call", "custom_tool_call")
OUTPUTS = ("function_call_output", "custom_tool_call_output")
ID_PREFIXES = {
    "message": "msg",
    "reasoning": "rs",
    "function_call": "fc",
    "custom_tool_call": "ctc",
}
MAX_CALL_ID = 64

# The namespace of each tool that a request offers.
Tools = dict[str, str | None]


class OpenAIModel(Model):
    """The one endpoint that Codex uses."""

    charges_for_cache_writes = False
    _awaits_subagent = False

    def answer(self, path: str, request: Json) -> Answer:
        if path != "/v1/responses":
            raise RejectedError(f"there is no endpoint {path}")
        validate(request["input"])
        tools = _offered(request)
        if _is_errand(request):
            return _stream(self._items(TITLE, tools), self.charge(Counter()))
        opening = _opening(request["input"])
        if self._awaits_subagent and self.script.route(opening) is self.script:
            self._awaits_subagent = False
            if request["input"][-1]["type"] != "agent_message":
                wait = _call_item("wait_agent", {"timeout_ms": PATIENCE * 1000}, tools)
                return _stream([wait], self.charge(self.usage))
        response, account = self.next_line(opening)
        if isinstance(response, ApiError):
            return self.error(response.status, "a scripted error")
        # Every subagent starts in the background, and its answer comes as a message.
        if any(isinstance(a, Delegate) and not a.background for a in response.actions):
            self._awaits_subagent = True
        return _stream(self._items(response, tools), self.charge(account))

    def error(self, status: int, message: str) -> Answer:
        detail = {"type": "invalid_request_error", "message": message, "param": "input"}
        return Answer({"error": detail}, status=status)

    def sent(self, index: int = -1) -> Sent:
        history = [request for request in self.requests if not _is_errand(request)][index]["input"]
        return Sent([part for item in history for part in _parts(item)])

    def _items(self, response: Response, tools: Tools) -> list[Json]:
        items: list[Json] = []
        if response.think:
            item_id = new_id("rs")
            summary = [{"type": "summary_text", "text": response.think}]
            reasoning = {"summary": summary, "encrypted_content": seal(item_id)}
            items.append({"type": "reasoning", "id": item_id, **reasoning})
        if response.say:
            message = {
                "role": "assistant",
                "phase": "commentary" if response.actions else "final_answer",
                "content": [{"type": "output_text", "text": response.say}],
            }
            items.append({"type": "message", "id": new_id("msg"), **message})
        return items + [_call_item(*self.tool_call(action), tools) for action in response.actions]


def seal(item_id: str) -> str:
    """Stands in for encrypted reasoning, which is good only for the item that it came in."""
    digest = hashlib.shake_256(f"openai {item_id}".encode()).digest(240)
    return "gAAAAA" + base64.urlsafe_b64encode(digest).decode()


def validate(history: list[Json]) -> None:
    """Raises RejectedError for the first rule that a history breaks."""
    ids: set[str] = set()
    calls: set[str] = set()
    answered: set[str] = set()
    for index, item in enumerate(history):
        kind, item_id, call_id = item["type"], item.get("id"), item.get("call_id")
        if item_id in ids:
            raise RejectedError(f"Duplicate item found with id {item_id}.")
        if item_id:
            ids.add(item_id)
            if not item_id.startswith(prefix := ID_PREFIXES.get(kind, "")):
                fault = f"Expected an ID that begins with '{prefix}'."
                raise RejectedError(f"Invalid 'input[{index}].id': '{item_id}'. {fault}")
        if kind in CALLS:
            if not call_id or call_id in calls or len(call_id) > MAX_CALL_ID:
                fault = "empty, too long or repeated"
                raise RejectedError(f"Invalid 'input[{index}].call_id': {fault}.")
            calls.add(call_id)
        elif kind in OUTPUTS:
            if call_id not in calls:
                raise RejectedError(f"No tool call found for output with call_id {call_id}.")
            if call_id in answered:
                raise RejectedError(f"Duplicate tool output for call_id {call_id}.")
            answered.add(call_id)
        elif kind == "reasoning":
            _validate_reasoning(item_id, item.get("encrypted_content"))
    if missing := calls - answered:
        raise RejectedError(f"No tool output found for function call {min(missing)}.")


def _validate_reasoning(item_id: str | None, sealed: str | None) -> None:
    if sealed is None and item_id:
        raise RejectedError(f"Item with id '{item_id}' not found. Items are not persisted.")
    if sealed is not None and sealed != seal(item_id or ""):
        raise RejectedError(f"The encrypted content for item {item_id} could not be verified.")


def _offered(request: Json) -> Tools:
    """Newer models get their tools as items of the input."""
    found: Tools = {}
    for holder in (request, *request["input"]):
        for tool in holder.get("tools") or []:
            if tool["type"] == "namespace":
                found |= {inner["name"]: tool["name"] for inner in tool["tools"]}
            else:
                found[tool.get("name", tool["type"])] = None
    return found


def _is_errand(request: Json) -> bool:
    return not _offered(request) or bool((request.get("text") or {}).get("format"))


def _opening(history: list[Json]) -> str:
    """A subagent's task comes as a message from its parent, and not from the user."""
    parts = (p for item in history if item["type"] == "agent_message" for p in item["content"])
    return next((part["encrypted_content"] for part in parts if "encrypted_content" in part), "")


def _call_item(name: str, arguments: Json, tools: Tools) -> Json:
    if name not in tools:
        # The default model reaches ordinary tools only from JavaScript.
        name, arguments = "exec", f"text(await tools.{name}({json.dumps(arguments)}));"
    call = {"call_id": new_id("call"), "name": name}
    if (namespace := tools[name]) and namespace != "functions":
        call["namespace"] = namespace
    if isinstance(arguments, str):
        return {"type": "custom_tool_call", "id": new_id("ctc"), **call, "input": arguments}
    return {"type": "function_call", "id": new_id("fc"), **call, "arguments": json.dumps(arguments)}


def _stream(items: list[Json], cost: Cost) -> Answer:
    response = {"id": new_id("resp")}
    usage = {
        "input_tokens": cost.fresh + cost.read,
        "input_tokens_details": {"cached_tokens": cost.read},
        "output_tokens": cost.output + cost.reasoning,
        "output_tokens_details": {"reasoning_tokens": cost.reasoning},
        "total_tokens": cost.fresh + cost.read + cost.output + cost.reasoning,
    }
    events: list[Json] = [{"type": "response.created", "response": response}]
    for index, item in enumerate(items):
        events.append({"type": "response.output_item.done", "output_index": index, "item": item})
    events.append({"type": "response.completed", "response": {**response, "usage": usage}})
    return Answer(events=events)


def _texts(content: Json) -> list[str]:
    return [content] if isinstance(content, str) else [p["text"] for p in content if "text" in p]


def _parts(item: Json) -> Iterator[Part]:
    match item["type"]:
        case "message":
            role = "system" if item["role"] == "developer" else item["role"]
            yield from (Part(role, text) for text in _texts(item["content"]))
        case "reasoning":
            yield Part("thinking", "\n".join(_texts(item["summary"])))
        case "function_call":
            yield Part("call", item["arguments"], item["call_id"])
        case "custom_tool_call":
            yield Part("call", item["input"], item["call_id"])
        case "function_call_output" | "custom_tool_call_output":
            yield Part("result", "\n".join(_texts(item["output"])), item["call_id"])
