"""Work that leaves the main transcript: subagents, spilled output and skills."""

import secrets

from harness import stores
from harness.claude_code import ClaudeCode
from harness.isolation import wait_until
from harness.repository import Repository, tokens
from harness.sandbox import Gate
from harness.script import Delegate, Line, Response, Shell, Skill, Write

TASK = "Write the changelog"
# A subagent's last words go to its parent. These are in its own transcript alone.
ASIDE = "Let me think about the wording"
SUBAGENT: list[Line] = [Response(ASIDE, Write("CHANGELOG", "All new\n")), "It is written."]


def test_a_subagent_gets_a_step_a_record_and_its_own_tokens(
    repo: Repository, claude: ClaudeCode
) -> None:
    run = claude.run(repo, "Get the release ready", [Delegate(TASK, SUBAGENT), "It is ready."])
    repo.commit("Add a changelog")

    changes = [(step["kind"], step["files"]) for step in repo.steps()]
    assert changes == [("prompt", []), ("task", ["CHANGELOG"]), ("turn", [])]
    (task,) = repo.checkpoint()["tasks"]
    assert (task["subagent_type"], task["task_description"]) == ("general-purpose", TASK)
    assert task["files"] == ["CHANGELOG"]
    assert "completed_at" in task
    assert tokens(task["token_usage"]) == run.model.subagent_usage
    usage = repo.slot()["token_usage"]
    assert tokens(usage) == run.model.usage
    assert tokens(usage["subagent_tokens"]) == run.model.subagent_usage

    assert TASK in repo.backtrail("show")
    assert ASIDE not in claude.transcript_text(repo, run)
    assert stores.holding(stores.corpus(repo), ASIDE)
    assert stores.holding(stores.objects(repo, "checkpoints.git"), ASIDE)


def test_a_subagent_in_the_background_works_on_after_its_turn(
    repo: Repository, claude: ClaudeCode, gate: Gate
) -> None:
    before = repo.files()
    delegate = Delegate(TASK, [Shell(gate.command), *SUBAGENT], background=True)
    with claude.start(repo, "Get the release ready", [delegate, "Started.", "Finished."]) as run:
        gate.wait()
        wait_until(lambda: repo.steps("turn"), "the turn had ended")
        gate.open()
    repo.commit("Add a changelog")

    assert [step["files"] for step in repo.steps("task")] == [["CHANGELOG"]]
    (task,) = repo.checkpoint()["tasks"]
    assert task["files"] == ["CHANGELOG"]
    assert "completed_at" in task
    assert tokens(task["token_usage"]) == run.model.subagent_usage
    slot = repo.slot()
    assert (slot["prompts"], slot["files_touched"]) == (["Get the release ready"], ["CHANGELOG"])
    assert tokens(slot["token_usage"]) == run.model.usage
    assert stores.holding(stores.objects(repo, "checkpoints.git"), ASIDE)

    repo.backtrail("undo", "--yes")
    assert repo.files() == before


def test_output_too_large_for_the_transcript_is_kept_and_redacted(
    repo: Repository, claude: ClaudeCode
) -> None:
    secret = secrets.token_hex(12)
    repo.write(".env", f"API_SECRET={secret}\n")
    rows = "seq -f 'row %g of the report'"
    report = Shell(f"{rows} 1 4000; cut -d= -f2 .env; {rows} 4001 8000")
    run = claude.run(repo, "Run the report", [report, Write("a.txt", "a\n"), "It is long."])
    repo.commit("Add a")

    middle = "row 4000 of the report"
    assert middle not in claude.transcript_text(repo, run)
    assert stores.holding(stores.corpus(repo), middle)
    assert stores.holding(stores.objects(repo, "checkpoints.git"), middle)
    assert stores.holding(stores.lasting(repo), secret) == []


def test_skills_and_slash_commands_are_noted(repo: Repository, claude: ClaudeCode) -> None:
    repo.write(".claude/commands/release.md", "Get release $ARGUMENTS ready.\n")
    repo.write(".claude/skills/notes/SKILL.md", "---\ndescription: Writes notes\n---\nBe brief.\n")
    repo.commit("Teach the agent")
    claude.run(repo, "/release 1.2", [Skill("notes"), Write("NOTES", "Brief\n"), "Ready."])
    repo.commit("Add notes")

    slot = repo.slot()
    assert slot["prompts"] == ["/release 1.2"]
    events = [(event["event_type"], event["skill"]["name"]) for event in slot["skill_events"]]
    assert events == [("prompt_invocation", "release"), ("tool_invocation", "notes")]
    assert "> /release 1.2" in repo.backtrail("show")
