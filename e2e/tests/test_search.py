"""Search where an agent would run it."""

from harness.claude_code import ClaudeCode
from harness.repository import Repository

# As in a sandbox that lets the agent write only to the work tree.
READ_ONLY = """home=$HOME/.backtrail.noindex
mount --bind "$home" "$home"
mount -o remount,ro,bind "$home"
"$@"
"""


def test_an_index_that_cannot_be_written_is_still_read(
    repo: Repository, claude: ClaudeCode
) -> None:
    repo.backtrail("enable", "--agent", "claude-code")
    claude.run(repo, "Where is the quokka?", ["On the island."])
    expected = repo.backtrail("search", "quokka", "--json")
    assert "Where is the quokka?" in expected

    command = ["backtrail", "search", "quokka", "--json"]
    found = repo.run("unshare", "--mount", "sh", "-ec", READ_ONLY, "sh", *command)
    assert found.stdout.decode().strip() == expected.strip()
