"""What the model is sent after `backtrail fork` and `backtrail rewind --fork`."""

from harness import stores
from harness.claude_code import ClaudeCode
from harness.mock_anthropic import SUMMARY
from harness.mock_server import Part
from harness.planted import Planted, history, let_the_agent_clean_up, reworded
from harness.repository import Repository, tokens
from harness.script import Delegate, Line, Response, Shell, Write

ADD_A: list[Line] = [Response(None, Write("a.txt", "a\n"), "One line will do."), "A is in."]
ADD_B: list[Line] = [Write("b.txt", "b\n"), "B is in."]


def test_a_fork_holds_what_the_model_knew_at_each_kind_of_step(
    repo: Repository, claude: ClaudeCode
) -> None:
    first = claude.run(repo, "Add a", ADD_A)
    task = Delegate("Write the notes", [Write("NOTES", "Notes\n"), "Written."])
    lines: list[Line] = [Write("b.txt", "b\n"), Shell("rm b.txt"), task, "B came and went."]
    second = claude.run(repo, "Try b", lines, resume=first)
    claude.run(repo, "Thanks", ["Any time."], resume=first)

    def recalled(kind: str, index: int) -> list[Part]:
        planted = Planted.by(claude, repo, "fork", repo.steps(kind)[index]["id"])
        assert planted.id != first.session_id
        return planted.recalled()

    assert recalled("prompt", 1) == history(first, "A is in.")
    whole = history(second, "B came and went.")
    assert recalled("turn", 1) == whole
    # In mid-turn, the fork closes the call that was under way, and the agent the turn.
    for kind, calls_done in [("shell", 2), ("task", 3)]:
        results = [place for place, part in enumerate(whole) if part.kind == "result"]
        done, parts = results[calls_done - 1] + 1, recalled(kind, 0)
        assert parts[:done] == whole[:done]
        assert not set(parts) & set(whole[results[calls_done] :])


def test_a_fork_of_a_commit_takes_its_own_side_files_and_pays_for_its_own_turns(
    repo: Repository, claude: ClaudeCode
) -> None:
    def turn(name: str) -> list[Line]:
        notes = Delegate(f"Note {name}", [Write(f"{name}.md", f"{name}\n"), f"Noted {name}."])
        return [notes, Shell(f"seq -f '%g {name} rows' 8000"), f"Saw {name}."]

    first = claude.run(repo, "Look at early", turn("early"))
    repo.commit("Early")
    second = claude.run(repo, "Look at late", turn("late"), resume=first)
    repo.commit("Late")
    (original,) = claude.transcripts(repo, first)
    let_the_agent_clean_up(repo)

    planted = Planted.by(claude, repo, "fork", "HEAD~")
    changes = {original.with_suffix(""): planted.side_folder}
    assert planted.recalled() == reworded(history(first, "Saw early."), changes)
    side_files = stores.files_below(planted.side_folder)
    assert stores.holding(side_files, "4000 early rows")
    assert stores.holding(side_files, "Noted early.")
    assert stores.holding(side_files, ["late rows", "Noted late."]) == []

    last = planted.go_on()
    paid = {one["session_id"]: tokens(one["token_usage"]) for one in repo.json("sessions")}
    parent = first.model.usage + second.model.usage
    assert paid == {first.session_id: parent, planted.id: last.model.usage}


def test_a_slot_chooses_among_the_sessions_of_a_commit(
    repo: Repository, claude: ClaudeCode
) -> None:
    first = claude.run(repo, "Add a", ADD_A)
    second = claude.run(repo, "Add b", ADD_B)
    repo.commit("Add both")
    histories = {
        first.session_id: history(first, "A is in."),
        second.session_id: history(second, "B is in."),
    }

    for slot in repo.checkpoint()["sessions"]:
        planted = Planted.by(claude, repo, "fork", "HEAD", "--slot", str(slot["slot"]))
        assert planted.recalled() == histories.pop(slot["session_id"])
    assert histories == {}


def test_rewind_takes_back_the_files_and_the_conversation_across_a_compaction(
    repo: Repository, claude: ClaudeCode
) -> None:
    first = claude.run(repo, "Add a", ADD_A)
    repo.commit("Add a")
    files = repo.files()
    claude.run(repo, "/compact", [], resume=first)
    last = claude.run(repo, "Add b", ADD_B, resume=first)

    compacted = Planted.by(claude, repo, "fork", repo.steps("turn")[-1]["id"]).recalled()
    assert any(SUMMARY in part.text for part in compacted)
    assert compacted == history(last, "B is in.")

    planted = Planted.by(claude, repo, "rewind", repo.steps("turn")[0]["id"], "--fork", "--yes")
    assert repo.files() == files
    assert planted.recalled() == history(first, "A is in.")
    planted.go_on()
