"""Reads what Backtrail has stored, without asking Backtrail."""

from collections.abc import Iterable
from pathlib import Path

from harness.isolation import descendants, wait_until
from harness.repository import Repository

# Bytes, by the name of the place that holds them.
Places = dict[str, bytes]


def wait_for_workers() -> None:
    """Returns once nothing that the test started, directly or not, is running."""
    wait_until(lambda: not descendants(), "every process had ended")


def state_dir(repository: Repository) -> Path:
    """The folder in which a clone keeps its queue, problems, steps and checkpoints."""
    return repository.path / repository.git("rev-parse", "--git-common-dir") / "backtrail"


def files_below(folder: Path) -> Places:
    """Reads every file in a folder, at any depth."""
    return {str(path): path.read_bytes() for path in sorted(folder.rglob("*")) if path.is_file()}


def corpus(repository: Repository) -> Places:
    """Reads the whole corpus, with what is staged and quarantined, once no worker is at it."""
    wait_for_workers()
    return files_below(repository.sandbox.corpus)


def objects(repository: Repository, store: str) -> Places:
    """Inflates every object in `steps.git` or `checkpoints.git`, reachable or not."""
    git_dir = state_dir(repository) / store
    dump = repository.run("git", "--git-dir", git_dir, "cat-file", "--batch", "--batch-all-objects")
    return {f"the objects of {store}": dump.stdout}


def lasting(repository: Repository) -> Places:
    """Reads all that is stored but the steps, which hold the work tree as it is."""
    wait_for_workers()
    places = corpus(repository) | objects(repository, "checkpoints.git")
    state = files_below(state_dir(repository))
    return places | {name: data for name, data in state.items() if "/steps.git/" not in name}


def holding(places: Places, texts: str | Iterable[str]) -> list[str]:
    """Names the places that hold a text, or any of several."""
    needles = [text.encode() for text in ([texts] if isinstance(texts, str) else texts)]
    return [name for name, data in places.items() if any(needle in data for needle in needles)]
