"""What the Anthropic Messages API refuses in a history. Agents react to the words of a refusal."""

import base64
import hashlib
import struct
from collections.abc import Iterator

from harness.mock_server import Json, RejectedError

IMAGE_MAGIC = {
    "image/png": b"\x89PNG\r\n\x1a\n",
    "image/jpeg": b"\xff\xd8\xff",
    "image/gif": b"GIF8",
    "image/webp": b"RIFF",
}
MAX_IMAGE_BASE64 = 5 * 1024 * 1024
MAX_PIXELS = 8000
MANY_IMAGES = 20
MAX_PIXELS_AMONG_MANY = 2000


def sign(thinking: str) -> str:
    """Stands in for the vendor's signature, and looks as much like a secret as that does."""
    return base64.b64encode(hashlib.shake_256(thinking.encode()).digest(240)).decode()


def blocks(holder: Json) -> list[Json]:
    """The content of a message or of a tool's result, as a list of blocks."""
    content = holder.get("content") or []
    return [{"type": "text", "text": content}] if isinstance(content, str) else list(content)


def validate(messages: list[Json]) -> None:
    """Raises RejectedError for the first rule that a history breaks."""
    for index, message in enumerate(messages):
        if message["role"] != "system" and not message["content"]:
            raise RejectedError(f"messages.{index}: all messages must have non-empty content")
    placed = list(_placed_blocks(messages))
    images = sum(block["type"] == "image" for _, block in placed)
    for place, block in placed:
        if fault := _block_fault(block, many_images=images > MANY_IMAGES):
            raise RejectedError(place + fault)
    _validate_pairs(messages)


def _placed_blocks(messages: list[Json]) -> Iterator[tuple[str, Json]]:
    for index, message in enumerate(messages):
        for position, block in enumerate(blocks(message)):
            place = f"messages.{index}.content.{position}"
            yield place, block
            if block["type"] == "tool_result" and isinstance(block.get("content"), list):
                for depth, inner in enumerate(block["content"]):
                    yield f"{place}.tool_result.content.{depth}", inner


def _block_fault(block: Json, many_images: bool) -> str | None:
    match block["type"]:
        case "text" if not block.get("text"):
            return ": text content blocks must be non-empty"
        case "text" if not block["text"].strip():
            return ": text content blocks must contain non-whitespace text"
        case "thinking" if "signature" not in block:
            return ".thinking.signature: Field required"
        case "thinking" if block["signature"] != sign(block["thinking"]):
            return ": Invalid `signature` in `thinking` block"
        case "tool_use" if not isinstance(block.get("input"), dict):
            return ".tool_use.input: Input should be a valid dictionary"
        case "tool_result" if block.get("is_error") and not block.get("content"):
            return ".tool_result: content cannot be empty if `is_error` is true"
        case "image":
            fault = _image_fault(block["source"], many_images)
            return fault and f".image.source.base64{fault}"
    return None


def _image_fault(source: Json, many_images: bool) -> str | None:
    """Only a PNG is measured."""
    if (size := len(source["data"])) > MAX_IMAGE_BASE64:
        return f": image exceeds 5 MB maximum: {size} bytes > {MAX_IMAGE_BASE64} bytes"
    try:
        data = base64.b64decode(source["data"], validate=True)
    except ValueError:
        return ": invalid base64 data"
    magic = IMAGE_MAGIC.get(source["media_type"])
    if magic is None or not data.startswith(magic) or len(data) < 24:
        return f".data: Image does not match the provided media type {source['media_type']}"
    side = max(struct.unpack(">II", data[16:24])) if source["media_type"] == "image/png" else 0
    too_large = ".data: At least one of the image dimensions exceed max allowed size"
    if side > MAX_PIXELS:
        return f"{too_large}: {MAX_PIXELS} pixels"
    if many_images and side > MAX_PIXELS_AMONG_MANY:
        return f"{too_large} for many-image requests: {MAX_PIXELS_AMONG_MANY} pixels"
    return None


def _validate_pairs(messages: list[Json]) -> None:
    """Each call has one result, at the head of the next turn. Neighbours of one role are a turn."""
    turns: list[tuple[str, str, list[Json]]] = []
    for index, message in enumerate(messages):
        if turns and turns[-1][1] == message["role"]:
            turns[-1][2].extend(blocks(message))
        elif message["role"] != "system":
            turns.append((f"messages.{index}", message["role"], blocks(message)))
    if not turns or turns[-1][1] != "user":
        raise RejectedError("messages: the conversation must end with a user message")

    seen: list[str] = []
    pending: list[str] = []
    for place, role, content in turns:
        if role == "user":
            _validate_results(place, content, pending)
            continue
        pending = [block["id"] for block in content if block["type"] == "tool_use"]
        seen += pending
        if len(set(seen)) != len(seen):
            raise RejectedError(f"{place}: `tool_use` ids must be unique")
        if content[-1]["type"] == "thinking":
            fault = "The final block in an assistant message cannot be `thinking`."
            raise RejectedError(f"{place}: {fault}")


def _validate_results(place: str, content: list[Json], calls: list[str]) -> None:
    results = [block["tool_use_id"] for block in content if block["type"] == "tool_result"]
    leading = {block.get("tool_use_id") for block in content[: len(calls)]}
    if strays := [result for result in results if result not in calls]:
        fault = f"unexpected `tool_use_id` found in `tool_result` blocks: {strays[0]}"
    elif len(set(results)) != len(results):
        fault = "each tool_use must have a single result"
    elif missing := ", ".join(call for call in calls if call not in leading):
        fault = "`tool_use` ids were found without `tool_result` blocks immediately after: "
        fault += missing
    else:
        return
    raise RejectedError(f"{place}: {fault}")
