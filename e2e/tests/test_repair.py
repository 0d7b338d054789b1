"""Each kind of damage: what the agent makes of it, and what it makes of the mended copy."""

import json
from collections.abc import Callable
from dataclasses import dataclass

import pytest

from harness.anthropic_rules import sign
from harness.clinic import COMPACTED, LATER, LONG, Clinic, Recording
from harness.damage import Draft, image, png, text
from harness.story import Story


@dataclass(frozen=True)
class Case:
    """`before` and `after` are what the model gets from the damaged file and from the copy.

    `before` is None where it depends on which parallel call ended first, or no turn goes through.
    """

    damage: Callable[[Draft], Draft]
    codes: str
    before: Story | None
    after: Story = LONG
    refused: bool = False
    every_turn_fails: bool = False


def fatal(damage: Callable[[Draft], Draft], codes: str, after: Story = LONG) -> Case:
    return Case(damage, codes, None, after, refused=True, every_turn_fails=True)


def bad_thinking(signature: str | None) -> Case:
    return Case(
        lambda d: d.set_block("thought2", signature=signature),
        "unusable_reasoning",
        LONG.without("thought1 thought2 thought4"),
        LONG.without("thought2"),
        refused=True,
    )


def bad_image(data: str, code: str) -> Case:
    noted = LONG.replace("prompt3", "prompt3 note")
    content = [text("prompt3"), image(data)]
    return Case(lambda d: d.set_content("prompt3", content), code, noted, noted, refused=True)


def subagent_before_the_result(draft: Draft) -> Draft:
    task = {"role": "user", "content": "A task"}
    answer = draft["reply1"]["message"] | {"id": "msg_side", "content": [text("An answer")]}
    draft.add("task", "call4", "call4", type="user", isSidechain=True, message=task)
    draft.add("answer", "task", "task", type="assistant", isSidechain=True, message=answer)
    return draft.hang("result4", "answer")


def reuse_tool_id(draft: Draft) -> Draft:
    taken = draft.block("call1")["id"]
    return draft.set_block("call4", id=taken).set_block("result4", tool_use_id=taken)


FRAGMENT = '{"type":"user","message":{"role":"user","content":"caf\u00e9'.encode()[:-1]
RETRY = {"type": "system", "subtype": "api_error", "level": "error", "retryAttempt": 1}
PROGRESS = {"type": "progress", "data": {"type": "hook_progress"}}
HOOK = {"type": "system", "subtype": "stop_hook_summary", "hookCount": 1, "hookErrors": []}

LINES = {
    "lost line": Case(
        lambda d: d.drop("reply2"), "missing_parent", LONG.since("prompt3"), LONG.without("reply2")
    ),
    "torn reply": Case(
        lambda d: d.tear("reply2"),
        "missing_parent torn_record",
        LONG.since("prompt3"),
        LONG.without("reply2"),
    ),
    "torn prompt": Case(
        lambda d: d.tear("prompt3"),
        "missing_parent torn_record",
        LONG.since("aside3"),
        LONG.without("prompt3"),
    ),
    "torn result": Case(
        lambda d: d.tear("result4"),
        "call_without_result missing_parent torn_record",
        LONG.since("reply3"),
        LONG.replace("result4", "unknown4"),
    ),
    "fragment glued to a line": Case(
        lambda d: d.garble("prompt3", lambda line: FRAGMENT + line),
        "invalid_utf8 torn_record wrong_branch",
        LONG.since("aside3"),
    ),
    "zeros before a line": Case(
        lambda d: d.garble("prompt3", lambda line: bytes(4096) + line),
        "nul_bytes wrong_branch",
        LONG.since("aside3"),
    ),
    "zeros in a line": Case(
        lambda d: d.garble("reply2", lambda line: line[:200] + bytes(99) + line[299:]),
        "malformed missing_parent nul_bytes torn_record",
        LONG.since("prompt3"),
        LONG.without("reply2"),
    ),
    "byte order mark in the middle": Case(
        lambda d: d.garble("prompt3", lambda line: b"\xef\xbb\xbf" + line),
        "stray_byte_order_mark wrong_branch",
        LONG.since("aside3"),
    ),
    "two records on one line": Case(
        lambda d: d.garble("aside3", bytes.rstrip),
        "joined_records wrong_branch",
        LONG.since("reply3"),
    ),
}

CHAIN = {
    "missing parent": Case(lambda d: d.orphan("prompt3"), "missing_parent", LONG.since("prompt3")),
    "two missing parents": Case(
        lambda d: d.orphan("prompt2").orphan("prompt4"), "missing_parent", LONG.since("prompt4")
    ),
    "missing parent in a large file": Case(
        lambda d: d.set("result1", toolUseResult="x" * 6_000_000).orphan("prompt3"),
        "missing_parent",
        LONG.since("prompt3"),
    ),
    "missing parent after the noted leaf": Case(
        lambda d: d.orphan("prompt3").forget_leaves(since="prompt3"),
        "missing_parent",
        LONG.until("reply2"),
    ),
    "null parent": Case(
        lambda d: d.set("prompt3", parentUuid=None), "null_parent", LONG.since("prompt3")
    ),
    "parent of an unknown type": Case(
        lambda d: d.add("novel", "reply2", "reply2", type="novel").link("novel", "reply2"),
        "missing_parent",
        LONG.since("prompt3"),
    ),
    "cycle": Case(lambda d: d.hang("prompt2", "reply3"), "parent_loop", LONG.since("prompt2")),
    "its own parent": Case(
        lambda d: d.hang("prompt3", "prompt3"), "parent_loop", LONG.since("prompt3")
    ),
    "one uuid on two records": Case(
        lambda d: d.reuse_uuid("prompt3", of="prompt2"), "repeated_id", LONG.since("thought2")
    ),
    "prompt under a retry": Case(
        lambda d: d.add("retry", "reply3", "result4", **RETRY).hang("prompt4", "retry"),
        "wrong_branch",
        LONG.without("reply3"),
    ),
    "prompt under progress": Case(
        lambda d: d.add("progress", "call4", "call4", **PROGRESS).hang("prompt4", "progress"),
        "wrong_branch",
        LONG.without("reply3"),
    ),
    "late hook record under an old reply": Case(
        lambda d: (
            d.end_at("reply4").add("hook", "reply4", "reply2", **HOOK).forget_leaves("prompt1")
        ),
        "wrong_branch",
        LONG.until("reply2"),
    ),
}

CALLS = {
    "call without a result": Case(
        lambda d: d.cut_out("result4"),
        "call_without_result",
        LONG.without("call4 result4"),
        LONG.replace("result4", "unknown4"),
    ),
    "parallel call without a result": Case(
        lambda d: d.cut_out("result2"),
        "call_without_result",
        LONG.without("call2 result2"),
        LONG.replace("result2", "unknown2"),
    ),
    "killed in a call": Case(
        lambda d: d.end_at("call4"),
        "call_without_result",
        LONG.until("call4").then("interrupted4"),
        LONG.until("call4").then("unknown4"),
    ),
    "result without its call": Case(
        lambda d: d.cut_out("call4"),
        "result_without_call",
        LONG.without("call4 result4"),
        LONG.without("call4").replace("result4", "quoted4"),
    ),
    "result after the reply": Case(
        lambda d: d.move("result4", after="reply3"),
        "misplaced_result",
        LONG.replace("result4", "failed4"),
    ),
    "subagent between call and result": Case(
        subagent_before_the_result, "misplaced_result", LONG.replace("result4", "failed4")
    ),
    "text before a result": fatal(
        lambda d: d.set_content("result4", [text("Look:"), d.block("result4")]), "misplaced_result"
    ),
    "one id on two calls": Case(reuse_tool_id, "repeated_call_id", LONG.without("call4 result4")),
    "no message ids": Case(Draft.forget_message_ids, "missing_field", None),
}

BLOCKS = {
    "empty text in a result": fatal(
        lambda d: d.set_block("result4", content=[text(""), text("job4")]), "empty_text"
    ),
    "only blank text in a result": fatal(
        lambda d: d.set_block("result4", content=[text("\n")]),
        "empty_text",
        LONG.without("result4"),
    ),
    "empty error": fatal(
        lambda d: d.set_block("result4", content="", is_error=True),
        "empty_result",
        LONG.replace("result4", "failed4"),
    ),
    "empty prompt": fatal(
        lambda d: d.set_content("prompt3", ""), "empty_message", LONG.without("prompt3")
    ),
    "blank text in a reply": fatal(
        lambda d: d.set_content("reply3", [text(" "), text("reply3")]), "empty_text"
    ),
    "no signature": bad_thinking(None),
    "empty signature": bad_thinking(""),
    "short signature": bad_thinking(sign("thought2")[:21]),
    "foreign signature": bad_thinking("gAAAAAB" + "o-x_" * 80),
    "image over 8000 px": bad_image(png(8001), "oversized_image"),
    "image over 5 MB": Case(
        lambda d: d.set_content("prompt3", [text("prompt3"), image(png(1, padding=4_000_000))]),
        "oversized_image",
        None,
        LONG.replace("prompt3", "prompt3 note"),
        refused=True,
    ),
    "image that is not base64": bad_image("not base64", "invalid_image"),
    "image of another type": Case(
        lambda d: d.set_content("prompt3", [text("prompt3"), image(png(1), "image/jpeg")]),
        "invalid_image",
        LONG.replace("prompt3", "prompt3 note"),
        LONG.replace("prompt3", "prompt3 image"),
        refused=True,
    ),
    "image over 2000 px among many": Case(
        lambda d: d.set_content(
            "prompt3", [text("prompt3"), image(png(2001)), *[image(png(1))] * 20]
        ),
        "oversized_image",
        None,
        LONG.replace("prompt3", "prompt3 note" + " image" * 20),
        refused=True,
    ),
    "oversized image in a result": Case(
        lambda d: d.set_block("result4", content=[text("job4"), image(png(8001))]),
        "oversized_image",
        LONG.replace("result4", "result4 note"),
        LONG.replace("result4", "result4 note"),
        refused=True,
    ),
}

COMPACTION = {
    "missing parent after it": Case(
        lambda d: d.orphan("prompt6"), "missing_parent", COMPACTED.since("prompt6"), COMPACTED
    ),
    "missing parent straight after it": Case(
        lambda d: d.orphan("prompt5"), "missing_parent", COMPACTED.since("prompt5"), COMPACTED
    ),
    "preserved record lost": Case(
        lambda d: d.drop("thought4"),
        "broken_segment",
        COMPACTED.without("thought4 reply4"),
        COMPACTED.without("thought4"),
    ),
    "summary torn": Case(
        lambda d: d.tear("summary"),
        "missing_parent missing_summary torn_record",
        COMPACTED.without("summary"),
        LONG.then(LATER),
    ),
    "summary never written": Case(
        lambda d: d.cut_out("summary"),
        "missing_summary",
        COMPACTED.since("prompt5"),
        LONG.then(LATER),
    ),
}

# The agent reads past these. Backtrail may tidy them up or leave them, but must lose nothing.
BLEMISHES: dict[str, Callable[[Draft], Draft]] = {
    "byte order mark": lambda d: d.garble("first", lambda line: b"\xef\xbb\xbf" + line),
    "carriage return": lambda d: d.garble("prompt3", lambda line: line[:-1] + b"\r\n"),
    "zeros after a record": lambda d: d.garble("prompt3", lambda line: line[:-1] + b"\0\0\n"),
    "line of zeros": lambda d: d.garble("prompt3", lambda line: bytes(512) + b"\n" + line),
    "zeros at the end": lambda d: d.garble("last", lambda line: line + bytes(512)),
    "torn last line": lambda d: d.garble("last", lambda line: line + FRAGMENT),
    "no final line feed": lambda d: d.end_at("reply4").garble("reply4", bytes.rstrip),
    "line written twice": lambda d: d.garble("call4", lambda line: line * 2),
    "line separators": lambda d: d.set_content("prompt3", "\u2028prompt3\u2029\u0085"),
    "half a surrogate pair": lambda d: d.garble(
        "prompt3", lambda line: line.replace(b'"prompt3"', b'"prompt3 \\ud83d"')
    ),
    "invalid UTF-8": lambda d: d.garble(
        "prompt3", lambda line: line.replace(b'"prompt3"', b'"prompt3 \xff"')
    ),
    "missing parent within 5 s": lambda d: d.orphan("reply3").set(
        "reply3", timestamp=d["result4"]["timestamp"]
    ),
    "empty text beside a call": lambda d: d.set_content("call4", [text(""), d.block("call4")]),
    "tool input as a string": lambda d: d.set_block(
        "call4", input=json.dumps(d.block("call4")["input"])
    ),
}


def check(clinic: Clinic, recording: Recording, case: Case) -> None:
    path = clinic.edit(clinic.plant(recording), case.damage)
    before = clinic.resume(path)
    assert (before.refused, before.every_turn_fails) == (case.refused, case.every_turn_fails)
    assert before.refused or before.story != case.after
    if case.before is not None:
        assert before.story == case.before
    # Whether a parallel result also falls off the chain depends on which call ended first.
    exact = case.before is not None or case.refused
    assert clinic.mend(path, before, case.codes.split(), exact) == case.after


DAMAGE = LINES | CHAIN | CALLS | BLOCKS


@pytest.mark.parametrize("name", DAMAGE)
def test_damage_is_mended(clinic: Clinic, recordings: dict[str, Recording], name: str) -> None:
    check(clinic, recordings["long"], DAMAGE[name])


@pytest.mark.parametrize("name", COMPACTION)
def test_a_damaged_compaction_is_mended(
    clinic: Clinic, recordings: dict[str, Recording], name: str
) -> None:
    check(clinic, recordings["compacted"], COMPACTION[name])


@pytest.mark.parametrize("name", BLEMISHES)
def test_a_blemish_costs_no_turn_and_survives_the_mending_of_other_damage(
    clinic: Clinic, recordings: dict[str, Recording], name: str
) -> None:
    blemish = BLEMISHES[name]
    path = clinic.edit(clinic.plant(recordings["long"]), blemish)
    resumed = clinic.resume(path)
    assert (resumed.story, resumed.refused) == (LONG, False)
    report = clinic.repo.json("repair", str(path), "--output", "../copy.jsonl")
    assert (report["turns"], report["turns_lost"], report["every_turn_fails"]) == (4, 0, False)

    path = clinic.edit(clinic.plant(recordings["long"]), lambda d: blemish(d).orphan("prompt2"))
    assert clinic.mend(path, clinic.resume(path), ["missing_parent"], exact=False) == LONG
