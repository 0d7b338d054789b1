"""Repair of sessions that are as the real agent left them: healthy, rewound or shared."""

import signal
from pathlib import Path

import pytest

from harness.anthropic_rules import sign
from harness.claude_code import ClaudeCode
from harness.claude_transcript import encode, read_records
from harness.clinic import COMPACTED, LATER, LATER_TURNS, LONG, TURNS, Clinic, Recording
from harness.damage import Draft, image, png, text
from harness.isolation import wait_until
from harness.repository import Repository
from harness.sandbox import Gate
from harness.script import ApiError, Delegate, Shell
from harness.story import Story


def held_job(number: int, gate: Gate) -> Shell:
    return Shell(f"{gate.command}; echo job{number}")


def wait_for(path: Path, mark: str) -> None:
    """Returns once the agent has written a record."""

    def is_written() -> bool:
        try:
            return bool(Draft(path)[mark])
        except (KeyError, ValueError):
            return False

    wait_until(is_written, f"{mark} was written")


@pytest.mark.parametrize(("name", "story"), [("long", LONG), ("compacted", COMPACTED)])
def test_a_recording_is_healthy(
    clinic: Clinic, recordings: dict[str, Recording], name: str, story: Story
) -> None:
    path = clinic.plant(recordings[name])
    assert clinic.resume(path).story == story
    clinic.assert_healthy(path)


def test_a_single_turn_is_healthy(clinic: Clinic) -> None:
    clinic.assert_healthy(clinic.record({"prompt1": ["reply1"]}))


def test_a_session_with_a_subagent_is_healthy(clinic: Clinic) -> None:
    task = Delegate("Look around", [Shell("ls"), "Nothing here."])
    clinic.assert_healthy(clinic.record({"prompt1": [task, "reply1"], "prompt2": ["reply2"]}))


def test_a_second_compaction_is_healthy(clinic: Clinic, recordings: dict[str, Recording]) -> None:
    path = clinic.record({"/compact": []}, clinic.plant(recordings["compacted"]))
    clinic.assert_healthy(path)
    clinic.assert_healthy(clinic.record({"prompt7": ["reply7"]}, path))


@pytest.mark.parametrize("name", ["long", "compacted"])
def test_a_fork_is_healthy(clinic: Clinic, recordings: dict[str, Recording], name: str) -> None:
    source = clinic.plant(recordings[name]).stem
    fork = clinic.claude.run(clinic.repo, "prompt7", ["reply7"], resume=source, fork=True)
    clinic.assert_healthy(clinic.transcript(fork.session_id))


def test_a_session_with_a_failed_turn_is_healthy(
    clinic: Clinic, recordings: dict[str, Recording]
) -> None:
    path = clinic.plant(recordings["long"])
    with clinic.claude.start(clinic.repo, "prompt5", [ApiError(529)], resume=path.stem):
        pass
    clinic.assert_healthy(clinic.record({"prompt6": ["reply6"]}, path))


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL], ids=lambda ending: ending.name)
def test_an_interrupted_session_is_healthy_once_the_agent_has_closed_the_call(
    clinic: Clinic, recordings: dict[str, Recording], gate: Gate, ending: signal.Signals
) -> None:
    path = clinic.plant(recordings["long"])
    with clinic.claude.start(clinic.repo, "prompt5", [held_job(5, gate)], resume=path.stem) as run:
        gate.wait()
        wait_for(path, "call5")
        run.process.send_signal(ending)
    if ending == signal.SIGINT:
        clinic.assert_healthy(clinic.transcript(path.stem))
    clinic.assert_healthy(clinic.record({"prompt6": ["reply6"]}, path))


def test_what_only_looks_like_damage_is_healthy(
    clinic: Clinic, recordings: dict[str, Recording]
) -> None:
    def edit(draft: Draft) -> Draft:
        draft.set_block("thought1", thinking="", signature=sign(""))
        draft.set_block("aside1", text="\n\n").set_block("result4", content="")
        return draft.set_content("prompt3", [text("prompt3"), image(png(8000))])

    clinic.assert_healthy(clinic.edit(clinic.plant(recordings["long"]), edit))


def rewind(clinic: Clinic, recording: Recording, how: str) -> tuple[Path, Story]:
    """Takes back the third and fourth turn."""
    path = clinic.edit(clinic.plant(recording), lambda d: d.rewind_to("reply2"))
    if how == "a note":
        return path, LONG.until("reply2")
    clinic.record(LATER_TURNS, path)
    if how != "a note and a prompt":
        path.write_bytes(encode(r for r in read_records(path) if not r.get("explicit")))
    if how == "a prompt and a nil note":
        # This is what the agent's own /rewind leaves. Older versions write no note at all.
        clinic.edit(path, lambda d: d.note_rewind(after="prompt5"))
    return path, LONG.until("reply2").then(LATER)


@pytest.mark.parametrize(
    "how", ["a note", "a note and a prompt", "a prompt", "a prompt and a nil note"]
)
def test_a_rewind_is_no_damage_and_repair_does_not_undo_it(
    clinic: Clinic, recordings: dict[str, Recording], how: str
) -> None:
    path, story = rewind(clinic, recordings["long"], how)
    rewound = path.read_bytes()
    assert clinic.resume(path).story == story
    clinic.assert_healthy(path)

    before = clinic.resume(clinic.edit(path, lambda d: d.orphan("prompt2")))
    assert before.story == story.since("prompt2")
    assert clinic.mend(path, before, ["missing_parent"]) == story

    # Both branches hang under this one record.
    path.write_bytes(rewound)
    before = clinic.resume(clinic.edit(path, lambda d: d.tear("reply2")))
    assert clinic.mend(path, before, ["torn_record"], exact=False) == story.without("reply2")


def test_a_second_process_takes_a_running_call_for_interrupted(
    clinic: Clinic, recordings: dict[str, Recording], gate: Gate
) -> None:
    repo, claude, path = clinic.repo, clinic.claude, clinic.plant(recordings["long"])
    with claude.start(repo, "prompt5", [held_job(5, gate), "reply5"], resume=path.stem):
        gate.wait()
        wait_for(path, "call5")
        claude.run(repo, "prompt6", ["reply6"], resume=path.stem)
        gate.open()

    before = clinic.resume(clinic.transcript(path.stem))
    assert before.story == LONG.then("prompt5 call5 interrupted5 reply5")
    assert clinic.mend(path, before, ["repeated_result", "wrong_branch"]) == LONG.then(LATER)


def test_two_processes_play_a_turn_each_from_the_same_reply(
    clinic: Clinic, recordings: dict[str, Recording], gate: Gate
) -> None:
    repo, claude, path = clinic.repo, clinic.claude, clinic.plant(recordings["long"])
    with claude.start(
        repo, "prompt5", ["reply5", "reply7"], resume=path.stem, interactive=True
    ) as first:
        wait_for(path, "reply5")
        with claude.start(repo, "prompt6", [held_job(6, gate), "reply6"], resume=path.stem):
            gate.wait()
            wait_for(path, "call6")
            first.submit("prompt7")
            wait_for(path, "reply7")
            first.submit("/exit")
            wait_until(lambda: first.process.poll() is not None, "the first process had ended")
            gate.open()

    before = clinic.resume(clinic.transcript(path.stem))
    assert before.story == LONG.then("prompt5 reply5 prompt6 call6 result6 reply6")
    assert clinic.mend(path, before, ["wrong_branch"]) == before.story.then("prompt7 reply7")


def test_a_recorded_session_is_repaired_by_its_id_and_goes_on(
    repo: Repository, claude: ClaudeCode
) -> None:
    clinic = Clinic(repo, claude)
    path = clinic.edit(clinic.record(TURNS), lambda d: d.orphan("prompt3"))
    report = repo.json("repair", path.stem)
    assert (report["turns"], report["turns_lost"]) == (4, 2)

    run = claude.run(repo, "prompt5", ["reply5"], resume=report["session_id"])
    assert Story.told_by(run.model.sent().parts) == LONG.then("prompt5")
    assert repo.said("user", run.session_id) == [*TURNS, "prompt5"]
    assert repo.json("repair", run.session_id, "--check")["findings"] == []


def test_an_empty_file_is_an_error(clinic: Clinic, recordings: dict[str, Recording]) -> None:
    path = clinic.plant(recordings["long"])
    path.write_bytes(b"")
    assert "error" in clinic.repo.backtrail("repair", str(path), status=1).lower()
    assert list(path.parent.iterdir()) == [path]
