"""Which commits get a checkpoint, and which part of which session it holds."""

from harness.claude_code import ClaudeCode
from harness.repository import Repository, tokens
from harness.sandbox import Gate
from harness.script import Edit, Line, Read, Shell, Write


def test_the_users_commit_is_linked_only_if_it_holds_the_agents_work(
    repo: Repository, claude: ClaudeCode
) -> None:
    run = claude.run(repo, "Add a farewell", [Write("bye.py", 'print("bye")\n'), "Added."])
    repo.write("lib/names.txt", "Ada\nGrace\n")
    repo.commit("Add a name", "lib")
    repo.commit("Say goodbye")
    repo.write("README", "By hand\n")
    repo.commit("Explain")

    links = {entry["subject"]: entry["checkpoints"] for entry in repo.json("log")}
    linked = repo.checkpoint("HEAD~")["checkpoint_id"]
    assert links == {"Explain": [], "Say goodbye": [linked], "Add a name": [], "Start": []}
    assert [entry["checkpoint_id"] for entry in repo.json("checkpoints")] == [linked]
    assert repo.git("log", "-1", "--format=%b", "HEAD~") == f"Backtrail-Checkpoint: {linked}"
    assert "> Add a farewell" in repo.backtrail("log")
    assert "No conversation is linked" in repo.backtrail("show", "HEAD~2")

    slot = repo.slot("HEAD~")
    assert (slot["session_id"], slot["files_touched"]) == (run.session_id, ["bye.py"])
    assert tokens(slot["token_usage"]) == run.model.usage
    assert slot["model"] == run.model.requests[-1]["model"]
    assert slot["session_metrics"]["turn_count"] == 1
    assert repo.git("for-each-ref", "--format=%(refname)") == "refs/heads/main"
    assert repo.git("status", "--porcelain") == ""


def test_a_commit_in_mid_turn_gets_the_rest_of_the_turn_later(
    repo: Repository, claude: ClaudeCode, gate: Gate
) -> None:
    with claude.start(
        repo,
        "Add a file and commit it",
        [
            Write("a.txt", "a\n"),
            Shell("git add . && git commit -m 'Add a'"),
            Shell(gate.command),
            "It is committed.",
        ],
    ) as run:
        gate.wait()
        assert repo.slot()["prompts"] == ["Add a file and commit it"]
        assert repo.said("assistant") == []
        gate.open()

    assert repo.said("assistant") == ["It is committed."]
    assert tokens(repo.slot()["token_usage"]) == run.model.usage
    assert tokens(repo.checkpoint()["token_usage"]) == run.model.usage
    assert tokens(repo.json("sessions")[0]["token_usage"]) == run.model.usage


def test_each_token_of_a_session_is_counted_in_one_checkpoint(
    repo: Repository, claude: ClaudeCode
) -> None:
    first = claude.run(
        repo,
        "Add two files",
        [
            Write("a.txt", "a\n"),
            Shell("git add . && git commit -m 'Add a'"),
            Write("b.txt", "b\n"),
            Shell("git add . && git commit -m 'Add b'"),
            "Both are in.",
        ],
    )
    second = claude.run(repo, "One more", [Write("c.txt", "c\n"), "That is three."], resume=first)
    repo.commit("Add c")

    a, b, c = (repo.slot(name) for name in ("HEAD~2", "HEAD~", "HEAD"))
    assert [slot["files_touched"] for slot in (a, b, c)] == [["a.txt"], ["b.txt"], ["c.txt"]]
    assert [slot["prompts"] for slot in (a, b, c)] == [["Add two files"]] * 2 + [["One more"]]
    assert tokens(a["token_usage"], b["token_usage"]) == first.model.usage
    assert tokens(c["token_usage"]) == second.model.usage
    assert repo.said("assistant", "HEAD~2") == ["Both are in."]
    assert repo.said("assistant", "HEAD") == ["Both are in.", "That is three."]
    assert repo.said("assistant", "HEAD", "--part") == ["That is three."]


def test_two_sessions_share_a_commit_and_one_that_only_read_does_not(
    repo: Repository, claude: ClaudeCode
) -> None:
    first = claude.run(repo, "Add the first", [Write("a.txt", "a\n"), "First added."])
    claude.run(repo, "What is here?", [Read("a.txt"), "One letter."])
    second = claude.run(repo, "Add the second", [Write("b.txt", "b\n"), "Second added."])
    repo.commit("Add both")

    checkpoint = repo.checkpoint()
    slots = {slot["session_id"]: slot for slot in checkpoint["sessions"]}
    files = {session: slot["files_touched"] for session, slot in slots.items()}
    assert files == {first.session_id: ["a.txt"], second.session_id: ["b.txt"]}
    assert tokens(checkpoint["token_usage"]) == first.model.usage + second.model.usage
    first_slot = str(slots[first.session_id]["slot"])
    assert repo.said("assistant", "HEAD", "--slot", first_slot) == ["First added."]
    story = repo.backtrail("show")
    assert "Add the first" in story
    assert "Add the second" in story


def test_sessions_that_run_at_once_each_get_their_own_files(
    repo: Repository, claude: ClaudeCode, gate: Gate
) -> None:
    script: list[Line] = [Shell(gate.command), Write("slow.txt", "slow\n"), "At last."]
    with claude.start(repo, "Take your time", script) as slow:
        gate.wait()
        quick = claude.run(repo, "Be quick", [Write("quick.txt", "quick\n"), "Done."])
        gate.open()
    repo.commit("Add the quick one", "quick.txt")
    repo.commit("Add the slow one")

    assert repo.slot("HEAD~")["session_id"] == quick.session_id
    assert repo.slot("HEAD")["session_id"] == slow.session_id
    assert repo.json("undo", "--yes")["deleted"] == ["slow.txt"]


def test_a_session_that_started_in_a_subfolder(repo: Repository, claude: ClaudeCode) -> None:
    before, inside = repo.files(), repo.at("lib")
    claude.run(
        inside,
        "Add a name",
        [
            Read("names.txt"),
            Edit("names.txt", "Ada", "Ada\nGrace"),
            Shell("rm ../greet.py && git commit --all -m 'Add a name'"),
            "Added.",
        ],
    )
    assert inside.slot()["files_touched"] == ["greet.py", "lib/names.txt"]
    inside.backtrail("undo", "--yes")
    assert repo.files() == before


def test_a_session_in_a_linked_work_tree(repo: Repository, claude: ClaudeCode) -> None:
    repo.git("worktree", "add", "-b", "feature", "../feature")
    linked = repo.at("../feature")
    repo.write("mine.txt", "only in the main work tree\n")
    main_files, linked_files = repo.files(), linked.files()
    run = claude.run(
        linked,
        "Replace the greeting",
        [Write("bye.py", "bye\n"), Shell("rm greet.py && git add . && git commit -m Bye"), "Done."],
    )

    slot = repo.slot("feature")
    assert (slot["session_id"], slot["branch"]) == (run.session_id, "feature")
    assert repo.json("sessions")[0]["worktree"] == str(linked.path)
    assert repo.steps() == []
    assert "no turn to undo" in repo.backtrail("undo", "--yes", status=1)
    linked.backtrail("undo", "--yes")
    assert (repo.files(), linked.files()) == (main_files, linked_files)
