"""What is stored as a conversation grows, is compacted, forks or is paused."""

import json
import secrets

from harness import stores
from harness.agent import Run
from harness.anthropic_rules import sign
from harness.claude_code import ClaudeCode
from harness.mock_anthropic import SUMMARY
from harness.repository import Repository, tokens
from harness.script import Delegate, Response, Shell, Write


def compact_between_two_turns(
    repo: Repository, claude: ClaudeCode, first: Run, env: dict[str, str]
) -> None:
    """Compacts, plays another turn, commits, and checks that the commit owns both turns."""
    claude.run(repo, "/compact", [], resume=first, env=env)
    last = claude.run(repo, "Add b", [Write("b.txt", "b\n"), "B is in."], resume=first, env=env)
    assert SUMMARY in last.model.heard()
    repo.commit("Add both")

    slot = repo.slot()
    assert (slot["prompts"], slot["files_touched"]) == (["Add a", "Add b"], ["a.txt", "b.txt"])
    assert tokens(slot["token_usage"]) == first.model.usage + last.model.usage
    assert tokens(repo.json("sessions")[0]["token_usage"]) == first.model.usage + last.model.usage
    assert repo.checkpoint()["tasks"] == []
    assert repo.steps("task") == []
    story = repo.backtrail("show")
    assert "> Add a" in story
    assert "> Add b" in story


def test_compaction_hides_earlier_turns_and_loses_none(
    repo: Repository, claude: ClaudeCode
) -> None:
    first = claude.run(repo, "Add a", [Write("a.txt", "a\n"), "A is in."])
    compact_between_two_turns(repo, claude, first, {})

    assert repo.json("sessions")[0]["generation"] == 1
    assert "Add a" not in repo.said("user")
    assert repo.said("user", "--all") == ["Add a", "/compact", "Add b"]


def test_a_transcript_that_compaction_rewrites_starts_a_new_generation(
    repo: Repository, claude: ClaudeCode
) -> None:
    # The agent rewrites only a large file.
    env, doomed = {"CLAUDE_CODE_TRANSCRIPT_LOCAL_GC": "1"}, "Said before the rewrite"
    bulk = "".join(f"line {number} of a long file\n" for number in range(100_000))
    first = claude.run(repo, "Add a", [Response(doomed, Write("a.txt", bulk)), "A is in."], env=env)
    compact_between_two_turns(repo, claude, first, env)

    assert doomed not in claude.transcript_text(repo, first)
    assert repo.json("sessions")[0]["generation"] == 2
    assert stores.holding(stores.corpus(repo), doomed)
    assert "B is in." in repo.said("assistant")


def test_a_fork_is_a_session_of_its_own(repo: Repository, claude: ClaudeCode) -> None:
    parent = claude.run(repo, "Add a", [Write("a.txt", "a\n"), "A is in."])
    repo.commit("Add a")
    fork = claude.run(repo, "Add b", [Write("b.txt", "b\n"), "B is in."], resume=parent, fork=True)
    repo.commit("Add b")

    sessions = {session["session_id"] for session in repo.json("sessions")}
    assert sessions == {parent.session_id, fork.session_id}
    assert repo.said("user", parent.session_id) == ["Add a"]
    assert repo.said("user", fork.session_id) == ["Add a", "Add b"]
    slot = repo.slot()
    assert (slot["session_id"], slot["files_touched"]) == (fork.session_id, ["b.txt"])
    # The copied history is the earlier commit's, and was paid for once.
    assert slot["prompts"] == ["Add b"]
    assert "> Add a" not in repo.backtrail("show")
    assert tokens(slot["token_usage"]) == fork.model.usage


def test_nothing_said_during_a_pause_is_stored(repo: Repository, claude: ClaudeCode) -> None:
    private = "heron" + secrets.token_hex(4)
    first = claude.run(repo, "Add a", [Write("a.txt", "a\n"), "A is in."])
    repo.backtrail("pause")
    assert repo.json("status")["paused"]
    claude.run(
        repo,
        f"Between us, {private}",
        [
            Response(f"Noting {private}", Shell(f"echo {private}"), think=f"Why {private}?"),
            Shell(f"seq -f '%g {private}' 8000"),
            Delegate(f"Look into {private}", [f"Nothing on {private}"]),
            f"I will keep {private} to myself.",
        ],
        resume=first,
    )
    claude.run(repo, f"Another session about {private}", [f"Yes, {private}."])
    repo.backtrail("unpause")
    claude.run(repo, "Add b", [Write("b.txt", "b\n"), "B is in."], resume=first)
    repo.commit("Add both")
    fork = claude.run(repo, "Carry on", ["Carrying on."], resume=first, fork=True)

    assert private in claude.transcript_text(repo, fork)
    assert repo.said("user") == ["Add a", "Add b"]
    assert repo.said("assistant", fork.session_id) == ["A is in.", "B is in.", "Carrying on."]
    assert "(recording was paused)" in repo.backtrail("show")
    assert stores.holding(stores.lasting(repo) | stores.objects(repo, "steps.git"), private) == []


def test_the_agent_can_resume_from_the_stored_transcript_with_its_thinking(
    repo: Repository, claude: ClaudeCode
) -> None:
    thought = "A file of one line will do."
    first = claude.run(repo, "Add a", [Response(None, Write("a.txt", "a\n"), thought), "A is in."])
    repo.commit("Add a")

    stored = repo.raw_transcript()
    replies = [line for line in map(json.loads, stored.splitlines()) if line["type"] == "assistant"]
    thinking = {"type": "thinking", "thinking": thought, "signature": sign(thought)}
    assert replies[0]["message"]["content"] == [thinking]
    assert thought in repo.backtrail("transcript", "--all")

    (original,) = claude.transcripts(repo, first)
    original.write_bytes(stored)
    second = claude.run(repo, "And now?", ["Nothing more."], resume=first)
    assert sign(thought) in second.model.heard()
