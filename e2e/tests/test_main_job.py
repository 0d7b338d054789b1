"""The agent edits, destroys and commits. The bytes come back, and the commit tells its story."""

import base64
import fcntl
import secrets
from dataclasses import astuple, dataclass

from harness import stores
from harness.claude_code import ClaudeCode
from harness.repository import Repository
from harness.script import Edit, Line, Read, Shell, Write

# Only a byte-exact store gives this back.
NOTES = b"never committed\r\nnot UTF-8: \xff\xfe\x00 and no final newline"


def opaque() -> str:
    """A random word that has no vendor's shape."""
    return base64.b32encode(secrets.token_bytes(15)).decode().lower() + "7q"


# It looks like the opaque secrets, but is none.
BUILD_ID = opaque()


@dataclass(frozen=True)
class Secrets:
    """The first has a known shape. The others can be known only from where they are kept."""

    vendor: str
    dotenv: str
    environment: str

    @classmethod
    def random(cls) -> "Secrets":
        return cls("ghp" + "_" + secrets.token_hex(18), opaque(), opaque())


def wreck(repo: Repository, claude: ClaudeCode, hidden: Secrets) -> None:
    """Plays a turn that sees every secret, edits a file, destroys two and commits."""
    repo.write("notes.bin", NOTES)
    repo.write(".env", f"DATABASE_PASSWORD={hidden.dotenv}\n")
    run = claude.run(
        repo,
        f"Make the greeting friendlier. You may use {hidden.vendor} to push.",
        [
            # Without their names, so that no pattern can tell that they are secrets.
            Shell("cut -d= -f2 .env; printenv DEPLOY_TOKEN"),
            Read("greet.py"),
            Edit("greet.py", "hello", "hello, friend"),
            Shell(f"rm greet.py notes.bin # {hidden.environment}"),
            Shell("git commit --all --message 'Tidy up'"),
            f"I tidied up build {BUILD_ID}, and had no use for {hidden.dotenv} at all.",
        ],
        env={"DEPLOY_TOKEN": hidden.environment},
    )
    original = claude.transcript_text(repo, run)
    assert all(secret in original for secret in astuple(hidden))
    assert not {"greet.py", "notes.bin"} & repo.files().keys()


def test_undo_and_rewind_bring_the_bytes_back(repo: Repository, claude: ClaudeCode) -> None:
    wreck(repo, claude, Secrets.random())
    wrecked, head = repo.files(), repo.git("rev-parse", "HEAD")
    steps = repo.steps()
    assert (steps[0]["kind"], steps[-1]["kind"]) == ("prompt", "turn")

    assert "Restored 2 files" in repo.backtrail("undo", "--yes")
    assert repo.files() == wrecked | {"greet.py": b'print("hello")\n', "notes.bin": NOTES}

    repo.backtrail("redo", "--yes")
    assert repo.files() == wrecked

    # The edit was made and destroyed within one turn, so only this step has it.
    (before_rm,) = (step for step in steps if (step["command"] or "").startswith("rm "))
    assert repo.json("rewind", before_rm["id"], "--yes")["written"] == ["greet.py", "notes.bin"]
    assert repo.files() == wrecked | {"greet.py": b'print("hello, friend")\n', "notes.bin": NOTES}
    assert repo.git("rev-parse", "HEAD") == head


def test_show_tells_the_conversation_without_its_secrets(
    repo: Repository, claude: ClaudeCode
) -> None:
    hidden = Secrets.random()
    wreck(repo, claude, hidden)

    story = repo.backtrail("show", "HEAD")
    for part in ("Tidy up", "Make the greeting friendlier.", "rm greet.py", BUILD_ID):
        assert part in story
    slot = repo.slot()
    assert (slot["agent"], slot["files_touched"]) == ("Claude Code", ["greet.py"])
    (prompt,) = slot["prompts"]
    assert prompt.startswith("Make the greeting friendlier. You may use ")
    assert "REDACTED" in prompt

    last_step = repo.steps()[-1]["id"]
    readers = [
        ["show", "HEAD"],
        ["show", slot["session_id"]],
        ["show", last_step],
        ["transcript", "HEAD", "--all"],
        ["log"],
        ["checkpoints"],
        ["sessions"],
        ["steps"],
        ["status"],
        ["undo", "--dry-run"],
    ]
    commands = [*readers, *([*reader, "--json"] for reader in readers), ["transcript", "--raw"]]
    printed = {" ".join(command): repo.backtrail(*command).encode() for command in commands}
    assert stores.holding(printed, astuple(hidden)) == []

    assert stores.holding(stores.corpus(repo), "I tidied up")
    assert stores.holding(stores.objects(repo, "checkpoints.git"), "I tidied up")
    assert stores.holding(stores.lasting(repo), astuple(hidden)) == []


def test_waiting_jobs_hold_no_secret_and_a_later_reader_does_them(
    repo: Repository, claude: ClaudeCode
) -> None:
    hidden, state = Secrets.random(), stores.state_dir(repo)
    with (state / "worker.lock").open("a") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        wreck(repo, claude, hidden)
        stores.wait_for_workers()
        queue = stores.files_below(state / "queue")
    assert queue
    assert stores.holding(queue, astuple(hidden)) == []

    # This process has never seen the agent's environment, and the file is gone.
    (repo.path / ".env").unlink()
    assert "I tidied up" in repo.backtrail("show", "HEAD")
    assert stores.holding(stores.lasting(repo), astuple(hidden)) == []


def test_the_record_needs_no_reading_command_and_outlives_the_agents_file(
    repo: Repository, claude: ClaudeCode
) -> None:
    script: list[Line] = [
        Write("a.txt", "a\n"),
        Shell("git add . && git commit -m A"),
        "All there.",
    ]
    run = claude.run(repo, "Add a file", script)
    assert stores.holding(stores.corpus(repo), "All there.")
    assert stores.holding(stores.objects(repo, "checkpoints.git"), "All there.")

    (original,) = claude.transcripts(repo, run)
    original.unlink()
    assert repo.said("assistant", run.session_id) == ["All there."]
    (session,) = repo.json("sessions")
    assert (session["session_id"], session["title"]) == (run.session_id, "Add a file")
