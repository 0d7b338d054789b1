"""The main job, with each of the other agents: record, undo, commit, blame and import."""

import re
import secrets

from harness import stores
from harness.agent import Agent
from harness.agents import only
from harness.repository import Repository, tokens
from harness.script import Delegate, Edit, Line, Read, Response, Shell, Write
from harness.turns import play

# Only a byte-exact store gives this back.
NOTES = b"never committed\r\nnot UTF-8: \xff\xfe\x00 and no final newline"
TASK = "Write the changelog"
# A subagent's last words go to its parent. These are in its own conversation alone.
ASIDE = "Let me think about the wording"
SUBAGENT: list[Line] = [Response(ASIDE, Write("CHANGELOG", "All new\n")), "It is written."]


def test_a_turn_is_undone_and_its_commit_tells_its_story(
    recorded: Repository, agent: Agent
) -> None:
    repo = recorded
    assert (repo.path / agent.project_hooks).is_file()
    assert repo.git("status", "--porcelain") == ""
    vendor, dotenv = "ghp" + "_" + secrets.token_hex(18), secrets.token_hex(12)
    repo.write("notes.bin", NOTES)
    repo.write(".env", f"DATABASE_PASSWORD={dotenv}\n")
    prompt, reply = "Be friendlier. Push with {} later.", "I had no use for {} at all."
    script: list[Line] = [
        Response("First the farewell.", Write("bye.py", 'print("bye")\n'), think="One line."),
        # Without its name, so that no pattern can tell that it is a secret.
        Shell("cut -d= -f2 .env"),
        Read("greet.py"),
        Edit("greet.py", "hello", "hello, friend"),
        Shell("rm notes.bin"),
        Shell("git add --all && git commit --message 'Tidy up'"),
        Response(reply.format(dotenv), think="That is all."),
    ]
    first = agent.run(repo, prompt.format(vendor), script)
    assert any(dotenv in text for text in first.model.sent().texts("result"))
    assert repo.git("status", "--porcelain") == ""
    assert repo.git("show", "--name-only", "--format=").split() == ["bye.py", "greet.py"]

    wrecked = repo.files()
    assert "notes.bin" not in wrecked
    steps = repo.steps()
    assert (steps[0]["kind"], steps[-1]["kind"]) == ("prompt", "turn")
    assert {(step["agent"], step["session_id"]) for step in steps} == {
        (agent.name, first.session_id)
    }
    assert "rm notes.bin" in [step["command"] for step in steps]
    repo.backtrail("undo", "--yes")
    restored = wrecked | {"greet.py": b'print("hello")\n', "notes.bin": NOTES}
    del restored["bye.py"]
    assert repo.files() == restored
    repo.backtrail("redo", "--yes")
    assert repo.files() == wrecked

    # Gemini CLI runs its commands with git's hooks turned off.
    assert ("Backtrail-Checkpoint" in repo.git("log", "-1")) == (agent.name != "gemini")
    slot = repo.slot()
    assert (slot["agent"], slot["session_id"]) == (agent.title, first.session_id)
    assert slot["prompts"] == repo.said("user", "HEAD") == [prompt.format("REDACTED")]
    assert repo.said("assistant", "HEAD") == ["First the farewell.", reply.format("REDACTED")]
    assert slot["files_touched"] == ["bye.py", "greet.py"]
    assert tokens(slot["token_usage"]) == first.model.usage
    for name in ("bye.py", "greet.py"):
        (row,) = repo.json("blame", name)
        assert (row["author"], row["prompt"]) == ("agent", prompt.format("REDACTED"))
        assert (row["agent"], row["session_id"]) == (agent.name, first.session_id)
    (why,) = repo.json("why", "bye.py:1")
    assert (why["said_before"]["text"], why["certain"]) == ("First the farewell.", True)
    assert "One line." in why["said_before"]["reasoning"]

    second = play(agent, repo, 2, resume=first)
    repo.write("file2.txt", "content2\nby hand\n")
    repo.commit("Add a file")
    slot = repo.slot()
    assert (slot["session_id"], slot["prompts"]) == (first.session_id, ["prompt2"])
    assert tokens(slot["token_usage"]) == second.model.usage
    assert [row["author"] for row in repo.json("blame", "file2.txt")] == ["agent", "human"]
    (session,) = repo.json("sessions")
    assert tokens(session["token_usage"]) == first.model.usage + second.model.usage

    assert stores.holding(stores.corpus(repo), "I had no use for")
    assert stores.holding(stores.objects(repo, "checkpoints.git"), "I had no use for")
    assert stores.holding(stores.lasting(repo), [vendor, dotenv]) == []
    # Some agents tell the model where they are installed.
    heard = second.model.heard().replace(str(agent.tools), "")
    assert re.findall(".{0,80}backtrail.{0,80}", heard, re.IGNORECASE) == []


@only("codex", "gemini", "opencode", "copilot")
def test_a_subagent_gets_a_record_and_its_own_tokens(recorded: Repository, agent: Agent) -> None:
    repo = recorded
    run = agent.run(repo, "Get the release ready", [Delegate(TASK, SUBAGENT), "It is ready."])
    repo.commit("Add a changelog")

    assert [len(repo.steps(kind)) for kind in ("prompt", "turn")] == [1, 1]
    assert [step["files"] for step in repo.steps("task")] == [["CHANGELOG"]]
    slot = repo.slot()
    assert (slot["prompts"], slot["files_touched"]) == (["Get the release ready"], ["CHANGELOG"])
    assert repo.said("assistant", "HEAD") == ["It is ready."]
    (session,) = repo.json("sessions")
    for usage in (slot["token_usage"], session["token_usage"]):
        assert tokens(usage) == run.model.usage
        assert tokens(usage["subagent_tokens"]) == run.model.subagent_usage
    (task,) = repo.checkpoint()["tasks"]
    assert task["files"] == ["CHANGELOG"]
    assert tokens(task["token_usage"]) == run.model.subagent_usage
    (row,) = repo.json("blame", "CHANGELOG")
    assert (row["author"], row["session_id"]) == ("agent", run.session_id)
    assert stores.holding(stores.corpus(repo), ASIDE)
    assert stores.holding(stores.objects(repo, "checkpoints.git"), ASIDE)


def test_a_past_session_is_imported_and_outlives_the_files_of_the_agent(
    unrecorded: Repository, agent: Agent
) -> None:
    repo, secret = unrecorded, secrets.token_hex(12)
    repo.write(".env", f"API_SECRET={secret}\n")
    delegation = [] if agent.name == "pi" else [Delegate(TASK, SUBAGENT)]
    script: list[Line] = [Shell("cut -d= -f2 .env"), *delegation, "Released."]
    first = agent.run(repo, f"Release with {secret}", script)
    repo.git("init", "../elsewhere")
    agent.run(repo.at("../elsewhere"), "Something unrelated", ["Sure."])

    assert "backtrail import" in repo.backtrail("enable", "--agent", agent.name)
    imported = [{"session_id": first.session_id, "agent": agent.name}]
    assert repo.json("import")["imported"] == imported
    again = repo.json("import")
    assert (again["imported"], again["unchanged"], again["failed"]) == ([], imported, [])

    second = play(agent, repo, 2, resume=first)
    repo.commit("Add a file", "file2.txt")
    slot = repo.slot()
    paid = first.model.usage + second.model.usage
    assert (slot["prompts"], tokens(slot["token_usage"])) == (["prompt2"], paid)
    assert repo.json("import")["imported"] == []
    stores.wait_for_workers()
    agent.forget(repo)

    (session,) = repo.json("sessions")
    usage = session["token_usage"]
    assert tokens(usage) == paid
    assert tokens(usage.get("subagent_tokens", {})) == first.model.subagent_usage
    assert repo.said("user", first.session_id) == ["Release with REDACTED", "prompt2"]
    assert bool(stores.holding(stores.corpus(repo), ASIDE)) == bool(delegation)
    assert stores.holding(stores.lasting(repo), [secret, "Something unrelated"]) == []
    repo.assert_healthy()
