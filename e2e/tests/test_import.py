"""Sessions from before Backtrail was enabled."""

import secrets
import shutil

from harness import stores
from harness.claude_code import ClaudeCode
from harness.repository import Repository, tokens
from harness.script import Delegate, Response, Shell, Write

ASIDE = "Let me think about the wording"


def test_past_sessions_outlive_the_files_of_the_agent(
    unrecorded: Repository, claude: ClaudeCode
) -> None:
    repo = unrecorded
    secret = secrets.token_hex(12)
    repo.write(".env", f"API_SECRET={secret}\n")
    # The agent files `project/lib` and `project-lib` under one name.
    repo.git("init", "../project-lib")
    report = Shell(f"seq -f 'row %g of the report' 1 8000; cut -d= -f2 {repo.path}/.env")
    delegate = Delegate("Write the changelog", [Response(ASIDE, Write("NEWS", "New\n")), "Done."])
    first = claude.run(repo.at("lib"), f"Release with {secret}", [report, delegate, "Released."])
    fork = claude.run(repo.at("lib"), "Try another way", ["Tried."], resume=first, fork=True)
    stranger = claude.run(repo.at("../project-lib"), "Something unrelated", ["Sure."])
    folders = {path.parent for run in (first, stranger) for path in claude.transcripts(repo, run)}
    assert len(folders) == 1

    assert "backtrail import" in repo.backtrail("enable", "--agent", "claude-code")
    assert "Imported 2 sessions." in repo.backtrail("import")
    again = repo.json("import")
    assert (again["imported"], len(again["unchanged"]), again["failed"]) == ([], 2, [])

    claude.run(repo.at("lib"), "Go on", [Write("more.txt", "More\n"), "Gone on."], resume=fork)
    repo.commit("Add more")
    assert repo.slot()["session_id"] == fork.session_id
    assert repo.json("import")["imported"] == []
    shutil.rmtree(folders.pop())

    sessions = {session["session_id"]: session for session in repo.json("sessions")}
    assert sessions.keys() == {first.session_id, fork.session_id}
    assert sessions[fork.session_id]["parent_session_id"] == first.session_id
    usage = sessions[first.session_id]["token_usage"]
    assert tokens(usage) == first.model.usage
    assert tokens(usage["subagent_tokens"]) == first.model.subagent_usage
    prompts = ["Release with REDACTED", "Try another way", "Go on"]
    assert repo.said("user", fork.session_id) == prompts
    corpus = stores.corpus(repo)
    assert stores.holding(corpus, ASIDE)
    assert stores.holding(corpus, "row 4000 of the report")
    assert stores.holding(stores.lasting(repo), [secret, "Something unrelated"]) == []
    repo.assert_healthy()
