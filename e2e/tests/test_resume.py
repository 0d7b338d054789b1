"""What the model is sent after `backtrail resume`, and how the recording goes on."""

import secrets
from pathlib import Path

from harness import stores
from harness.agent import Run
from harness.claude_code import ClaudeCode
from harness.mock_server import Part
from harness.planted import Planted, history, let_the_agent_clean_up, reworded
from harness.repository import Repository, tokens
from harness.sandbox import Sandbox
from harness.script import Delegate, Line, Read, Response, Shell, Write

DONE = "A is in."
ASIDE = "Let me think about the wording"
MIDDLE = "row 4000 of the report"
# Signed reasoning, parallel calls, a subagent, and output that is spilled into a file.
RICH_TURN: list[Line] = [
    Response("First a.", [Write("a.txt", "a\n"), Shell("pwd")], think="One line will do."),
    Delegate("Write the changelog", [Response(ASIDE, Write("CHANGELOG", "New\n")), "Written."]),
    Shell("seq -f 'row %g of the report' 8000"),
    DONE,
]


def go_on_with_the_side_files(planted: Planted) -> Run:
    """Has the agent read the spilled output where the history says that it is."""
    (spilled,) = (planted.side_folder / "tool-results").iterdir()
    assert stores.holding(stores.files_below(planted.side_folder / "subagents"), ASIDE)
    run = planted.go_on([Shell(f"grep -x '{MIDDLE}' {spilled}")])
    assert any(str(spilled) in text for text in run.model.sent(0).texts("result"))
    assert Part("result", MIDDLE) in [Part(part.kind, part.text) for part in history(run)]
    return run


def test_a_session_that_the_agent_deleted_comes_back_without_its_secret(
    repo: Repository, claude: ClaudeCode
) -> None:
    secret = secrets.token_hex(12)
    repo.write(".env", f"API_SECRET={secret}\n")
    first = claude.run(repo, "Add a", [Read(".env"), *RICH_TURN])
    repo.commit("Add a")
    assert Planted.by(claude, repo, "resume").report["source"] == "in-place"
    let_the_agent_clean_up(repo)

    planted = Planted.by(claude, repo, "resume")
    assert (planted.id, planted.notices) == (first.session_id, ["redacted"])
    assert planted.recalled() == reworded(history(first, DONE), {secret: "REDACTED"})
    last = go_on_with_the_side_files(planted)
    (session,) = repo.json("sessions")
    assert tokens(session["token_usage"]) == first.model.usage + last.model.usage
    assert tokens(session["token_usage"]["subagent_tokens"]) == first.model.subagent_usage
    assert repo.said("user") == ["Add a", "Add next"]


def test_a_project_moves_to_a_folder_whose_name_the_agent_must_shorten(
    unrecorded: Repository, claude: ClaudeCode
) -> None:
    unrecorded.backtrail("enable", "--agent", "claude-code")
    first = claude.run(unrecorded, "Add a", RICH_TURN)
    unrecorded.commit("Add a")
    stores.wait_for_workers()
    (original,) = claude.transcripts(unrecorded, first)
    moved = unrecorded.at("../née 🙂." + "long-" * 40)
    unrecorded.path.rename(moved.path)

    planted = Planted.by(claude, moved, "resume")
    assert (planted.id, planted.report["source"]) == (first.session_id, "file")
    changes = {original.parent: planted.path.parent, unrecorded.path: moved.path}
    assert planted.recalled() == reworded(history(first, DONE), changes)
    go_on_with_the_side_files(planted)
    # The agent finds a misfiled session too. It files a new one where ours belongs.
    (fresh,) = claude.transcripts(moved, claude.run(moved, "Hello", ["Hello."]))
    assert fresh.parent == planted.path.parent


def test_a_branch_leads_to_a_session_whose_work_tree_is_gone(
    repo: Repository, claude: ClaudeCode
) -> None:
    repo.git("worktree", "add", "-b", "topic", "../side")
    side = repo.at("../side")
    first = claude.run(side, "Add a", [Write("a.txt", "a\n"), DONE])
    side.commit("Add a")
    let_the_agent_clean_up(repo)
    side.write("by-hand.txt", "mine\n")
    side.commit("Add by hand")
    stores.wait_for_workers()
    repo.git("worktree", "remove", "--force", "../side")

    planted = Planted.by(claude, repo, "resume", "topic")
    assert (planted.id, planted.notices) == (first.session_id, ["earlier-commit"])
    assert planted.recalled() == reworded(history(first, DONE), {side.path: repo.path})
    planted.go_on()


def test_another_machine_needs_only_the_checkpoints(
    sandbox: Sandbox, claude: ClaudeCode, tmp_path: Path
) -> None:
    # Below the home folder, which is stored as `~`.
    ours = Repository.create(sandbox, {"README": ""})
    ours = Repository(sandbox, ours.path.rename(sandbox.home / "ours"))
    ours.backtrail("enable", "--agent", "claude-code")
    first = claude.run(ours, "Add a", RICH_TURN)
    ours.commit("Add a")
    second = claude.run(ours, "Add b", [Write("b.txt", "b\n"), "B is in."], resume=first)
    ours.commit("Add b")
    stores.wait_for_workers()
    (original,) = claude.transcripts(ours, first)

    machine = Sandbox(tmp_path, sandbox.binary)
    theirs = Repository(machine, machine.home / "theirs")
    server = str(tmp_path / "server.git")
    ours.git("init", "--bare", server)
    ours.git("remote", "add", "origin", server)
    ours.git("push", "origin", "HEAD")
    ours.backtrail("push", "origin")
    ours.git("clone", server, str(theirs.path))
    theirs.backtrail("fetch")
    theirs.backtrail("enable", "--agent", "claude-code")

    planted = Planted.by(claude, theirs, "resume", theirs.git("rev-parse", "HEAD~"))
    assert (planted.id, planted.report["source"]) == (first.session_id, "checkpoint")
    changes = {original.parent: planted.path.parent, ours.path: theirs.path}
    assert planted.recalled() == reworded(history(second, "B is in."), changes)
    go_on_with_the_side_files(planted)


def test_a_file_that_lacks_the_latest_turn_is_left_alone(
    repo: Repository, claude: ClaudeCode
) -> None:
    first = claude.run(repo, "Hello", ["Hello."])
    (path,) = claude.transcripts(repo, first)
    backup = path.read_bytes()
    second = claude.run(repo, "Add a", [Write("a.txt", "a\n"), DONE], resume=first)
    repo.commit("Add a")
    stores.wait_for_workers()
    path.write_bytes(backup)

    planted = Planted.by(claude, repo, "resume", repo.checkpoint()["checkpoint_id"])
    assert (planted.id != first.session_id, planted.notices) == (True, ["behind"])
    assert planted.recalled() == history(second, DONE)
    planted.go_on()


def test_only_the_thought_that_redaction_changed_is_left_out(
    repo: Repository, claude: ClaudeCode
) -> None:
    changed = Response(DONE, think=f"My home is {repo.sandbox.home}.")
    first = claude.run(repo, "Add a", [Response(None, Write("a.txt", "a\n"), "Easy."), changed])
    let_the_agent_clean_up(repo)

    parts = Planted.by(claude, repo, "resume").recalled()
    assert Part("thinking", "Easy.") in parts
    assert parts == history(first, DONE)


def test_the_turns_on_both_sides_of_a_pause_reach_the_model(
    repo: Repository, claude: ClaudeCode
) -> None:
    first = claude.run(repo, "Before", ["Said before."])
    repo.backtrail("pause")
    claude.run(repo, "Between us", [Shell("echo private"), "Kept private."], resume=first)
    repo.backtrail("unpause")
    claude.run(repo, "After", ["Said after."], resume=first)
    let_the_agent_clean_up(repo)

    planted = Planted.by(claude, repo, "resume", first.session_id[:8])
    assert planted.notices == ["paused"]
    said = [part.text for part in planted.recalled()]
    assert said == ["Before", "Said before.", "After", "Said after."]


def test_the_turns_on_both_sides_of_a_quarantined_line_reach_the_model(
    unrecorded: Repository, claude: ClaudeCode
) -> None:
    repo = unrecorded
    repo.backtrail("enable", "--agent", "claude-code")
    # What this rule has masked still matches it, and so cannot be stored.
    repo.write(".backtrail.toml", "[[rules]]\nid = 'bird'\nregex = 'HERON|REDACTED'\n")
    first = claude.run(repo, "Before", ["Said before."])
    claude.run(repo, "Name it", ["HERON"], resume=first)
    claude.run(repo, "After", ["Said after."], resume=first)
    let_the_agent_clean_up(repo)

    planted = Planted.by(claude, repo, "resume")
    assert "lines-left-out" in planted.notices
    said = [part.text for part in planted.recalled()]
    assert said == ["Before", "Said before.", "Name it", "After", "Said after."]
