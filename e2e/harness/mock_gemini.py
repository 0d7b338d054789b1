"""A scripted Gemini API."""

import base64
import contextlib
import hashlib
import json
import secrets
from collections import Counter

from harness.mock_server import TITLE, Answer, Cost, Json, Model, Part, RejectedError, Sent, new_id
from harness.script import ApiError, Response

# What the vendor documents for calls that its model did not make.
STAND_IN_SIGNATURES = ("skip_thought_signature_validator", "context_engineering_is_the_way_to_go")
NONCE_BYTES = 12
# The tool by which a subagent ends.
FINISH = "complete_task"


class GeminiModel(Model):
    """The endpoints that Gemini CLI uses."""

    charges_for_cache_writes = False

    def answer(self, path: str, request: Json) -> Answer:
        model, _, method = path.rpartition("/")[2].partition(":")
        if method == "countTokens":
            return Answer({"totalTokens": len(json.dumps(request)) // 4})
        if method not in ("generateContent", "streamGenerateContent"):
            raise RejectedError(f"there is no endpoint {path}")
        validate(request["contents"])
        tools = _offered(request)
        opening = "\n".join(part.get("text", "") for part in request["contents"][0]["parts"])
        response, account = self.next_line(opening) if tools else (TITLE, Counter[str]())
        if isinstance(response, ApiError):
            return self.error(response.status, "a scripted error")
        content = {"role": "model", "parts": self._parts(response, FINISH in tools)}
        body = {
            "candidates": [{"content": content, "finishReason": "STOP"}],
            "usageMetadata": _usage(self.charge(account)),
            "modelVersion": model,
            "responseId": new_id("resp"),
        }
        return Answer(body) if method == "generateContent" else Answer(events=[body])

    def error(self, status: int, message: str) -> Answer:
        detail = {"code": status, "message": message, "status": "INVALID_ARGUMENT"}
        return Answer({"error": detail}, status=status)

    def sent(self, index: int = -1) -> Sent:
        contents = [request for request in self.requests if _offered(request)][index]["contents"]
        return Sent([_part_of(turn["role"], part) for turn in contents for part in turn["parts"]])

    def _parts(self, response: Response, is_subagent: bool) -> list[Json]:
        calls = [self.tool_call(action) for action in response.actions]
        if is_subagent and not calls:
            calls = [(FINISH, {"result": {"response": response.say}})]
        parts: list[Json] = [{"text": response.say}] if response.say else []
        parts += [{"functionCall": {"name": name, "args": args}} for name, args in calls]
        # The first call has the signature, or else the text.
        parts[-len(calls)]["thoughtSignature"] = sign(secrets.token_bytes(NONCE_BYTES))
        if response.think:
            parts.insert(0, {"text": f"**Thinking** {response.think}", "thought": True})
        return parts


def sign(nonce: bytes) -> str:
    """Stands in for the vendor's signature, and looks as much like a secret as that does."""
    return base64.b64encode(nonce + hashlib.shake_256(b"gemini" + nonce).digest(228)).decode()


def validate(contents: list[Json]) -> None:
    """Raises RejectedError for the first rule that a history breaks."""
    for index, turn in enumerate(contents):
        if turn["role"] not in ("user", "model"):
            raise RejectedError("Please use a valid role: user, model.")
        if not turn.get("parts"):
            raise RejectedError(f"contents[{index}].parts: contents.parts must not be empty.")
        for part in turn["parts"]:
            if "thoughtSignature" in part and not _is_genuine(part["thoughtSignature"]):
                raise RejectedError("Corrupted thought signature.")
    if not contents or contents[-1]["role"] != "user":
        raise RejectedError("Please ensure that multiturn requests end with a user role.")
    _validate_pairs(contents)
    _validate_current_turn(contents)


def _is_genuine(signature: str) -> bool:
    with contextlib.suppress(ValueError):
        if signature == sign(base64.b64decode(signature)[:NONCE_BYTES]):
            return True
    return signature in STAND_IN_SIGNATURES


def _validate_pairs(contents: list[Json]) -> None:
    """Each call has one response, in the next turn."""
    seen: list[str] = []
    pending: Counter[tuple[str, str | None]] = Counter()
    for index, turn in enumerate(contents):
        calls, responses = (_of_kind(turn, kind) for kind in ("functionCall", "functionResponse"))
        if Counter((one["name"], one.get("id")) for one in responses) != pending:
            fault = "the function response parts must match the function call parts before them"
            raise RejectedError(f"contents[{index}]: {fault}.")
        if calls and index == 0:
            raise RejectedError("Please ensure that a function call turn comes after a user turn.")
        pending = Counter((call["name"], call.get("id")) for call in calls)
        seen += [call["id"] for call in calls if "id" in call]
        if len(set(seen)) != len(seen):
            raise RejectedError(f"contents[{index}]: function call ids must be unique.")


def _validate_current_turn(contents: list[Json]) -> None:
    """Since the last prompt, the first call of each response must be signed."""
    for turn in reversed(contents):
        if turn["role"] == "user" and _of_kind(turn, "text"):
            return
        calls = [part for part in turn["parts"] if "functionCall" in part]
        if calls and "thoughtSignature" not in calls[0]:
            raise RejectedError("Function call is missing a thought_signature.")


def _of_kind(turn: Json, kind: str) -> list[Json]:
    return [part[kind] for part in turn["parts"] if kind in part]


def _offered(request: Json) -> set[str]:
    groups = request.get("tools") or []
    return {tool["name"] for group in groups for tool in group.get("functionDeclarations", [])}


def _usage(cost: Cost) -> Json:
    return {
        "promptTokenCount": cost.fresh + cost.read,
        "cachedContentTokenCount": cost.read,
        "candidatesTokenCount": cost.output,
        "thoughtsTokenCount": cost.reasoning,
        "totalTokenCount": cost.fresh + cost.read + cost.output + cost.reasoning,
    }


def _part_of(role: str, part: Json) -> Part:
    if call := part.get("functionCall"):
        return Part("call", json.dumps(call["args"], ensure_ascii=False), call.get("id"))
    if result := part.get("functionResponse"):
        outcome = result["response"]
        kind = "error" if "error" in outcome else "result"
        return Part(kind, str(outcome.get("error", outcome.get("output"))), result.get("id"))
    if "text" not in part:
        return Part("image", "")
    if part.get("thought"):
        return Part("thinking", part["text"])
    return Part("assistant" if role == "model" else role, part["text"])
