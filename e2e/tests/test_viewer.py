"""The viewer and the exported pages in a browser, on a real session that is full of markup."""

import base64
import re
import socket
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pytest
from playwright.sync_api import Browser, Page, expect, sync_playwright

from harness.browser import Watch, launch, serve
from harness.claude_code import ClaudeCode
from harness.isolation import wait_until
from harness.repository import Repository
from harness.sandbox import Sandbox
from harness.script import Delegate, Read, Response, Shell, Write

TAG = "<img class=planted src=x onerror=alert(1)>"
FILE = f"\"'>{TAG}.py"
BRANCH = '"><script>alert(2)</script>'
SUBJECT = f"Greet </title>{TAG} \u202eloudly"
# One pixel.
PNG = base64.b64decode(
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg=="
)
LATER_PROMPTS = 9
# Whatever could run or load, apart from the viewer's own.
ACTIVE = """.planted, main :is(script, style, iframe, object, embed, [style], [onerror]),
    a[href*=":"], img:not([src^="image?"], [src^="data:image/png"])"""

Opener = Callable[..., Page]


@dataclass(frozen=True)
class Site:
    repo: Repository
    url: str
    session: str
    # Another origin, which the recorded text points to.
    elsewhere: str


@pytest.fixture(scope="module")
def site(
    tmp_path_factory: pytest.TempPathFactory, binary: Path, claude: ClaudeCode
) -> Iterator[Site]:
    with socket.socket() as other:
        other.bind(("127.0.0.1", 0))
        elsewhere = f"http://127.0.0.1:{other.getsockname()[1]}/"
        markup = (
            f"{TAG} <script>alert(3)</script> <style>* {{ display: none }}</style>\n\n"
            f"[a link]({elsewhere}) [a script](javascript:alert(4)) ![a picture]({elsewhere}a.png)"
        )
        sandbox = Sandbox(tmp_path_factory.mktemp("viewer"), binary)
        repo = Repository.create(sandbox, {"lib/names.txt": "Ada\n", "output.txt": markup})
        repo.write("pixel.png", PNG)
        repo.commit("Add a picture")
        repo.git("switch", "--create", BRANCH)
        repo.backtrail("enable", "--agent", "claude-code")
        run = claude.run(
            repo,
            f"Write a greeter {markup}",
            [
                Response(f"Looking. {markup}", Read("pixel.png"), think=f"Pondering {markup}"),
                Shell("cat output.txt; seq 100"),
                Delegate(f"Count {TAG}", [Response(f"Counting {markup}", Shell("true")), "One."]),
                Write(FILE, f'def greet():\n    return "</td>{TAG}"\n'),
                "## Done\n\n| a | b |\n|:-:|--:|\n| 1 | 2 |\n\n```python\nimport zebra\n```",
            ],
        )
        repo.commit(SUBJECT)
        for number in range(2, 2 + LATER_PROMPTS):
            claude.run(repo, f"Question {number}", [f"Answer {number}"], resume=run)
        with serve(repo) as url:
            yield Site(repo, url, repo.slot()["session_id"], elsewhere)


@pytest.fixture(scope="module")
def browser(site: Site) -> Iterator[Browser]:
    with sync_playwright() as playwright, launch(playwright, site.repo.sandbox) as started:
        yield started


@pytest.fixture
def visit(browser: Browser, site: Site) -> Iterator[Opener]:
    """Opens pages, none of which may run, load or report anything."""
    watches = []

    def open_page(url: str = site.url, **options: Any) -> Page:
        page = browser.new_page(**options)
        watches.append((page, Watch(page, site.url if url.startswith("http") else url)))
        page.goto(url)
        return page

    yield open_page
    for page, watch in watches:
        page.close()
        assert watch.incidents == []


def arrive(page: Page, heading: str) -> None:
    """Waits for a page, and checks that it is inert and fits its window."""
    expect(page.locator("h1")).to_contain_text(heading)
    page.wait_for_load_state()
    assert page.locator(ACTIVE).count() == 0
    assert "\u202e" not in page.content()
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def is_dark(page: Page) -> bool:
    colour = page.evaluate("getComputedStyle(document.body).backgroundColor")
    return int(re.findall(r"\d+", colour)[0]) < 128


@pytest.mark.parametrize(
    "options",
    [
        {"color_scheme": "light"},
        {"color_scheme": "dark", "viewport": {"width": 380, "height": 700}},
        # The escaping must hold on its own.
        {"bypass_csp": True},
    ],
    ids=["light", "dark-and-narrow", "without-policy"],
)
def test_clicking_through_every_page(visit: Opener, options: dict[str, Any]) -> None:
    page = visit(**options)
    arrive(page, "Sessions")
    assert is_dark(page) == (options.get("color_scheme") == "dark")
    expect(page.locator(".row")).to_contain_text(BRANCH)
    page.click(".row")

    arrive(page, "Write a greeter")
    turn = page.locator("#turn-1")
    expect(turn.locator(".prompt")).to_contain_text("<script>alert(3)</script>")
    expect(turn.locator(".prose .k")).to_have_text("import")
    expect(turn.locator(".changes .added").last).to_contain_text(f"</td>{TAG}")
    for folded, inside in [("Thinking", "Pondering"), ("seq 100", TAG), ("pixel.png", "pixel")]:
        step = turn.locator(".step", has=page.locator("summary", has_text=folded))
        expect(step.locator(".body")).to_be_hidden()
        step.locator("summary").click()
        expect(step.locator(".body")).to_contain_text(inside)
    turn.locator("img").scroll_into_view_if_needed()
    expect(turn.locator("img")).to_have_js_property("naturalWidth", 1)
    expect(turn).not_to_contain_text("99 100")
    turn.locator(".step", has_text="seq 100").get_by_text("Show all").click()
    expect(turn).to_contain_text("99 100")
    turn.locator("summary", has_text="Count").click()
    turn.get_by_text("Show the subagent").click()
    expect(turn.locator(".subagent .reply").first).to_contain_text("Counting")
    arrive(page, "Write a greeter")
    page.click(".committed")

    arrive(page, f"Greet </title>{TAG} \\u{{202e}}loudly")
    expect(page.locator(".credit")).to_contain_text("Write a greeter")
    page.get_by_text("Blame").click()
    arrive(page, FILE)
    page.click("#L2")
    expect(page.locator("#why .prompt")).to_contain_text("Write a greeter")
    page.reload()
    arrive(page, FILE)
    page.get_by_text("Open the turn").click()
    arrive(page, "Write a greeter")

    page.get_by_role("link", name="Commits").click()
    arrive(page, "Commits")
    page.get_by_label("adds to").fill("main")
    page.get_by_role("button", name="Review").click()
    arrive(page, f"What {BRANCH} adds to main")
    expect(page.locator(".heading .share")).to_contain_text("100% agent")

    page.get_by_role("link", name="Files").click()
    arrive(page, "Files")
    page.locator(".row", has_text="lib").click()
    arrive(page, "lib")
    page.click(".row")
    arrive(page, "names.txt")

    page.get_by_role("link", name="Stats").click()
    arrive(page, "Stats")
    expect(page.locator(".chart svg")).to_have_count(4)
    page.locator(".chart g").first.hover()
    expect(page.locator(".readout:visible")).to_contain_text("agent")

    page.fill("#search", "onerror")
    page.press("#search", "Enter")
    arrive(page, "Search")
    expect(page.locator(".hit mark").first).to_have_text("onerror")


def test_lists_and_search_follow_the_typing(visit: Opener) -> None:
    page = visit()
    page.keyboard.press("f")
    page.keyboard.type("giraffe")
    expect(page.locator("#results")).to_contain_text("No session fits")
    expect(page).to_have_url(re.compile(r"\?q=giraffe$"))
    page.fill("#filter", "")
    page.select_option("[name=branch]", BRANCH)
    expect(page.locator(".row")).to_have_count(1)

    page.press("#filter", "Escape")
    page.keyboard.type("/zebr")
    expect(page.locator("#suggestions .chip")).to_contain_text("Greet")
    page.keyboard.press("ArrowDown")
    page.keyboard.press("Enter")
    arrive(page, "Write a greeter")
    expect(page.locator(".found")).to_be_in_viewport()
    assert page.evaluate("CSS.highlights.get('found').size") == 1


def test_the_keyboard_reaches_everything(visit: Opener, site: Site) -> None:
    page = visit(permissions=["clipboard-read", "clipboard-write"])
    press = page.keyboard.press
    press("?")
    expect(page.locator("#help")).to_be_visible()
    press("Escape")
    expect(page.locator("#help")).to_be_hidden()
    press("t")
    press("j")
    press("Enter")
    arrive(page, "Write a greeter")
    assert is_dark(page)

    press("e")
    expect(page.locator(".step:not([open])")).to_have_count(0)
    press("j")
    press("j")
    press("j")
    press("k")
    expect(page.locator("#turn-2")).to_be_focused()
    expect(page.locator(".outline [aria-current]")).to_contain_text("Question 2")
    press("y")
    expect(page.locator("#toast")).to_have_text("Copied the link")
    copied = page.evaluate("navigator.clipboard.readText()")
    assert copied == f"{site.url}session?id={site.session}&turn=2"
    page.goto(copied)
    expect(page.locator(".prompt").first).to_have_text("Question 2")
    press("p")
    expect(page).to_have_url(re.compile("turn=1$"))
    arrive(page, "Write a greeter")

    for key, heading in zip("2341", ["Commits", "Files", "Stats", "Sessions"], strict=True):
        press(key)
        arrive(page, heading)


def test_later_turns_come_by_scrolling_or_without_a_script_by_a_link(
    visit: Opener, site: Site
) -> None:
    url, last = f"{site.url}session?id={site.session}", f"Answer {LATER_PROMPTS + 1}"
    page = visit(url)
    page.locator("#turn-8").scroll_into_view_if_needed()
    expect(page.locator(".turn")).to_have_count(LATER_PROMPTS + 1)
    expect(page.locator(".reply").last).to_have_text(last)

    page = visit(url, java_script_enabled=False)
    assert page.get_by_text(last).count() == 0
    page.get_by_text("Go on").click()
    expect(page.locator(".reply").last).to_have_text(last)


@pytest.mark.parametrize("bypass_csp", [False, True])
def test_exported_pages_stand_alone(visit: Opener, site: Site, bypass_csp: bool) -> None:
    def exported(*args: str) -> Page:
        path = site.repo.sandbox.root / f"{args[0]}.html"
        path.write_bytes(site.repo.run("backtrail", *args, "--format", "html").stdout)
        page = visit(path.as_uri(), color_scheme="dark", bypass_csp=bypass_csp)
        assert is_dark(page), "the policy must allow the stylesheet"
        assert page.locator('script, link, a[href]:not([href^="#"])').count() == 0
        return page

    page = exported("export", site.session)
    arrive(page, "Write a greeter")
    page.locator("summary", has_text="pixel.png").click()
    page.locator("img").scroll_into_view_if_needed()
    expect(page.locator("img")).to_have_js_property("naturalWidth", 1)
    expect(page.locator(".subagent")).to_contain_text("Counting")
    expect(page.locator("#turn-1")).to_contain_text("99 100")
    page.locator(".entry").last.click()
    expect(page.locator(".turn").last).to_be_in_viewport()

    page = exported("review", "main")
    arrive(page, "Review of")
    page.click(".credit a")
    expect(page.locator(".cause:target")).to_contain_text("Write a greeter")


def test_the_policy_stops_markup_that_gets_through_and_the_watch_sees_it(
    browser: Browser, site: Site
) -> None:
    def incidents(bypass_csp: bool, *awaited: str) -> list[str]:
        with browser.new_page(bypass_csp=bypass_csp) as page:
            watch = Watch(page, site.url)
            page.goto(site.url)
            markup = f'<img src="{site.elsewhere}" onerror="alert(1)">'
            page.evaluate("(html) => document.body.insertAdjacentHTML('beforeend', html)", markup)

            def has_seen_all() -> bool:
                # Events are delivered only during a call to the browser.
                page.title()
                return all(any(text in seen for seen in watch.incidents) for text in awaited)

            wait_until(has_seen_all, f"the watch saw {awaited}")
            return watch.incidents

    assert "dialog: 1" in incidents(True, "dialog", f"request: {site.elsewhere}")
    assert "dialog: 1" not in incidents(False, "violation of script-src", "violation of img-src")
