"""What the other agents send to their models after `resume`, `fork` and `fork --agent`."""

import itertools
import secrets

from harness import stores
from harness.agent import Agent
from harness.agents import AGENTS, only
from harness.mock_server import Part
from harness.planted import reworded
from harness.repository import Repository, tokens
from harness.script import Response, Shell
from harness.turns import conversation, play, probe, recalled, story_of, turn


def test_a_session_that_the_agent_deleted_comes_back_without_its_secret(
    recorded: Repository, agent: Agent
) -> None:
    repo, secret = recorded, secrets.token_hex(12)
    repo.write(".env", f"API_SECRET={secret}\n")
    # Redaction changes this thought, which voids a signature over it.
    peek = Response(None, Shell("cut -d= -f2 .env"), think=f"Is it {secret}?")
    first = agent.run(repo, "prompt1", [peek, *turn(1)])
    second = play(agent, repo, 2, resume=first)
    repo.commit("Add two files")
    report = repo.json("resume")
    assert report["source"] == "in-place"
    assert report["command"] == agent.resume_command(first.session_id)
    assert repo.json("repair", first.session_id, "--check")["findings"] == []
    stores.wait_for_workers()
    agent.forget(repo)

    report = repo.json("resume")
    assert (report["agent"], report["session_id"]) == (agent.name, first.session_id)
    assert [notice["code"] for notice in report["notices"]] == ["redacted"]
    third = play(agent, repo, 3, resume=agent.take_up(repo, report))
    known = reworded([*conversation(second, -1), Part("assistant", "reply2")], {secret: "REDACTED"})
    changed = Part("thinking", "Is it REDACTED?")
    restored = [part for part in conversation(third)[:-1] if part != changed]
    assert restored == [part for part in known if part != changed]

    repo.commit("Add a third")
    slot = repo.slot()
    assert (slot["session_id"], slot["prompts"]) == (first.session_id, ["prompt3"])
    assert tokens(slot["token_usage"]) == third.model.usage
    (session,) = repo.json("sessions")
    paid = first.model.usage + second.model.usage + third.model.usage
    assert tokens(session["token_usage"]) == paid
    assert repo.said("user", first.session_id) == ["prompt1", "prompt2", "prompt3"]


def test_a_fork_holds_what_the_model_knew_at_a_step_and_pays_for_its_own_turns(
    recorded: Repository, agent: Agent
) -> None:
    repo = recorded
    first = play(agent, repo, 1)
    second = agent.run(
        repo, "prompt2", [*turn(2)[:-1], Shell("rm file2.txt"), "reply2"], resume=first
    )
    repo.commit("Add a file")

    fork = agent.take_up(repo, repo.json("fork", repo.steps("turn")[0]["id"]))
    assert fork != first.session_id
    third = play(agent, repo, 3, resume=fork)
    assert conversation(third)[:-1] == conversation(second)[:-1]
    assert recalled(third) == story_of(1, thoughts=agent.resends_reasoning)
    repo.commit("Add another")
    slot = repo.slot()
    assert (slot["session_id"], slot["prompts"]) == (fork, ["prompt3"])
    assert tokens(slot["token_usage"]) == third.model.usage
    paid = {one["session_id"]: tokens(one["token_usage"]) for one in repo.json("sessions")}
    assert paid == {
        first.session_id: first.model.usage + second.model.usage,
        fork: third.model.usage,
    }

    # In mid-turn, and from Backtrail's own copy.
    stores.wait_for_workers()
    agent.forget(repo)
    (before_rm,) = (step for step in repo.steps("shell") if step["command"] == "rm file2.txt")
    story = recalled(probe(agent, repo, agent.take_up(repo, repo.json("fork", before_rm["id"]))))
    done = story_of(1, 2, thoughts=agent.resends_reasoning).without("reply2")
    assert story[: len(done)] == done
    assert "reply2" not in story


@only("codex")
def test_a_fork_by_codex_comes_back_when_the_file_that_it_points_into_is_gone(
    recorded: Repository, agent: Agent
) -> None:
    repo = recorded
    first = play(agent, repo, 1)
    fork = agent.run(repo, "prompt2", turn(2), resume=first, fork=True)
    later = play(agent, repo, 3, resume=first)
    assert "prompt1" not in agent.transcript_text(repo, fork)
    sessions = {session["session_id"]: session for session in repo.json("sessions")}
    assert sessions[fork.session_id]["parent_session_id"] == first.session_id
    assert {name: tokens(session["token_usage"]) for name, session in sessions.items()} == {
        first.session_id: first.model.usage + later.model.usage,
        fork.session_id: fork.model.usage,
    }
    stores.wait_for_workers()
    (source,) = agent.transcripts(repo, first)
    source.unlink()
    with agent.start(repo, "Go on", ["Going on."], resume=fork, may_be_refused=True) as broken:
        pass
    assert broken.shows("missing source rollout")

    session = agent.take_up(repo, repo.json("resume", fork.session_id))
    assert recalled(probe(agent, repo, session)) == story_of(1, 2)


def test_a_conversation_goes_round_all_agents(
    unrecorded: Repository, agents: dict[str, Agent]
) -> None:
    repo = unrecorded
    for agent in agents.values():
        agent.settle(repo)
        repo.backtrail("enable", "--agent", agent.name)
    ring = [agents[name] for name in (*AGENTS, "claude-code")]
    run = play(ring[0], repo, 1)
    repo.commit("Add a file")
    paid = {run.session_id: (ring[0].name, run.model.usage)}

    for number, target in zip(itertools.count(2), ring[1:]):
        report = repo.json("fork", run.session_id, "--agent", target.name)
        assert (report["agent"], report["source_session_id"]) == (target.name, run.session_id)
        assert any("reasoning" in notice["message"] for notice in report["notices"])
        run = play(target, repo, number, resume=target.take_up(repo, report))
        earlier = range(1, number)
        assert recalled(run) == story_of(*earlier, thoughts=False), target.name
        calls = "".join(run.model.sent(0).texts("call"))
        assert all(f"file{n}.txt" in calls and f"content{n}" in calls for n in earlier)

        repo.commit("Add a file")
        slot = repo.slot()
        assert (slot["agent"], slot["prompts"]) == (target.title, [f"prompt{number}"])
        assert slot["files_touched"] == [f"file{number}.txt"]
        assert tokens(slot["token_usage"]) == run.model.usage
        paid[run.session_id] = (target.name, run.model.usage)

    sessions = repo.json("sessions")
    assert {s["session_id"]: (s["agent"], tokens(s["token_usage"])) for s in sessions} == paid
    repo.assert_healthy()
