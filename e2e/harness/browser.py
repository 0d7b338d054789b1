"""The viewer, and a browser that notes whatever a page must never do."""

import shutil
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager

from playwright.sync_api import Browser, Dialog, Page, Playwright, Request, expect

from harness.repository import Repository
from harness.sandbox import Sandbox

REPORT_VIOLATIONS = """
document.addEventListener("securitypolicyviolation", (event) => {
  console.error(`violation of ${event.violatedDirective}`);
});
"""


@contextmanager
def serve(repo: Repository) -> Iterator[str]:
    """Runs `backtrail ui`, and gives its address."""
    command = ["backtrail", "ui", "--no-open"]
    with subprocess.Popen(
        command, cwd=repo.path, env=repo.sandbox.env, stdout=subprocess.PIPE, text=True
    ) as viewer:
        try:
            assert viewer.stdout
            yield viewer.stdout.readline().strip()
        finally:
            viewer.kill()


def launch(playwright: Playwright, sandbox: Sandbox) -> Browser:
    """Starts the Chromium on PATH, with the sandbox's home."""
    program = shutil.which("chromium")
    assert program, "the viewer's tests need `chromium` on PATH"
    expect.set_options(timeout=15 * 1000)
    # The sandbox's own TMPDIR is too long a path for the browser's socket.
    env = {name: sandbox.env[name] for name in ("HOME", "PATH", "LANG")}
    return playwright.chromium.launch(executable_path=program, env={**env})


class Watch:
    """Collects a page's messages, errors, dialogs, and requests for anything outside `home`."""

    def __init__(self, page: Page, home: str) -> None:
        self.home = home
        self.incidents: list[str] = []
        page.set_default_timeout(15 * 1000)
        page.add_init_script(REPORT_VIOLATIONS)
        page.on("console", lambda message: self.incidents.append(f"console: {message.text}"))
        page.on("pageerror", lambda error: self.incidents.append(f"error: {error}"))
        page.on("dialog", self._note_dialog)
        page.context.on("request", self._note_request)

    def _note_dialog(self, dialog: Dialog) -> None:
        self.incidents.append(f"dialog: {dialog.message}")
        dialog.dismiss()

    def _note_request(self, request: Request) -> None:
        if not request.url.startswith((self.home, "data:")):
            self.incidents.append(f"request: {request.url}")
