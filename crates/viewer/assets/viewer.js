// What the viewer adds to its pages, which can all be read without it: keys, the theme, and
// fetching a part of another page in place. It makes no markup from text.

"use strict";

/** How long typing must pause before a form is sent, in milliseconds. */
const TYPING_PAUSE = 100;

/** @type {WeakMap<Element, AbortController>} The request that each element waits for. */
const requests = new WeakMap();

/**
 * @param {string} selector
 * @param {ParentNode} root
 * @returns {HTMLElement[]}
 */
function all(selector, root = document) {
  return [...root.querySelectorAll(selector)].filter((found) => found instanceof HTMLElement);
}

/**
 * @param {string} selector
 * @returns {HTMLElement | undefined}
 */
function one(selector) {
  return all(selector)[0];
}

/**
 * @param {EventTarget | null} target
 * @param {string} selector
 * @returns {HTMLElement | undefined}
 */
function around(target, selector) {
  const found = target instanceof Element ? target.closest(selector) : null;
  return found instanceof HTMLElement ? found : undefined;
}

/** @param {string} text */
function say(text) {
  const toast = one("#toast");
  toast?.replaceChildren(text);
  setTimeout(() => {
    if (toast?.textContent === text) toast.replaceChildren();
  }, 3000);
}

/** @param {string} text */
async function copy(text) {
  try {
    await navigator.clipboard.writeText(text);
    say(`Copied ${text.startsWith(location.origin) ? "the link" : text}`);
  } catch {
    say("The browser does not allow copying");
  }
}

/**
 * Fetches an element of another page. It gives nothing if a later request for `owner` has taken
 * this one's place, or if it failed, which the user is told.
 *
 * @param {Element} owner
 * @param {string} url
 * @param {string} id
 * @returns {Promise<HTMLElement | undefined>}
 */
async function load(owner, url, id) {
  const request = new AbortController();
  requests.get(owner)?.abort();
  requests.set(owner, request);
  owner.setAttribute("aria-busy", "true");
  try {
    const response = await fetch(url, { signal: request.signal });
    const page = new DOMParser().parseFromString(await response.text(), "text/html");
    const found = page.getElementById(id);
    if (!found) say(page.querySelector("#failure p")?.textContent ?? "This cannot be shown");
    return found ?? undefined;
  } catch {
    if (!request.signal.aborted) say("The viewer does not answer. Has it been stopped?");
    return undefined;
  } finally {
    if (!request.signal.aborted) owner.removeAttribute("aria-busy");
  }
}

/** @param {string | null} theme */
function setTheme(theme) {
  if (theme) document.documentElement.dataset.theme = theme;
}

function switchTheme() {
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  const theme = (document.documentElement.dataset.theme ?? system) === "dark" ? "light" : "dark";
  setTheme(theme);
  localStorage.setItem("theme", theme);
}

/** @param {HTMLFormElement} form Shows its results in the element that it names. */
async function send(form) {
  const target = document.getElementById(form.dataset.live ?? "");
  const url = new URL(form.action);
  for (const [name, value] of new FormData(form)) {
    if (typeof value === "string" && value) url.searchParams.set(name, value);
  }
  const results = target && (await load(target, url.href, "results"));
  if (!results) return;
  target.replaceChildren(...results.childNodes);
  if (target.id === "results") history.replaceState(null, "", url);
}

/** @param {HTMLAnchorElement} link Replaces the element that it names by the whole of it. */
async function swap(link) {
  const id = link.dataset.swap ?? "";
  const whole = await load(link, link.href, id);
  if (whole) link.closest(`#${CSS.escape(id)}`)?.replaceWith(whole);
  markWords();
}

/** @param {number | undefined} line Opens the panel that explains it, or with none closes that. */
async function explain(line) {
  const [panel, url] = [one("#why"), new URL(location.href)];
  if (!panel) return;
  one("tr.chosen")?.classList.remove("chosen");
  if (line === undefined) {
    requests.get(panel)?.abort();
    panel.hidden = true;
    url.searchParams.delete("line");
  } else {
    one(`#L${String(line)}`)?.classList.add("chosen");
    url.searchParams.set("line", String(line));
    const fresh = await load(panel, `why${url.search}`, "why");
    if (!fresh) return;
    panel.replaceWith(fresh);
  }
  history.replaceState(null, "", url);
}

/** Marks the words of the search that led to this session. */
function markWords() {
  const words = new URLSearchParams(location.search).get("q")?.match(/[\p{L}\p{N}_]{2,}/gu);
  const turns = one("#turns");
  if (!words || !turns || !("highlights" in CSS)) return;
  const [marks, pattern] = [new Highlight(), new RegExp(words.join("|"), "giu")];
  const texts = document.createTreeWalker(turns, NodeFilter.SHOW_TEXT);
  for (let node = texts.nextNode(); node; node = texts.nextNode()) {
    for (const { index, 0: word } of (node.textContent ?? "").matchAll(pattern)) {
      const range = new Range();
      range.setStart(node, index);
      range.setEnd(node, index + word.length);
      marks.add(range);
    }
  }
  CSS.highlights.set("found", marks);
}

/** Fetches the next page of a session when the end of this one comes near. */
function continueOnScroll() {
  const pager = one("[data-continue]");
  const next = pager?.querySelector("a");
  if (!pager || !next) return;
  const goOn = async () => {
    const turns = await load(pager, next.href, "turns");
    if (!turns) return;
    pager.replaceWith(...turns.childNodes);
    markWords();
    continueOnScroll();
  };
  // Within a turn the reader has a choice, which must stay in reach.
  if (pager.children.length > 1) {
    next.addEventListener("click", (event) => {
      event.preventDefault();
      void goOn();
    });
    return;
  }
  const watcher = new IntersectionObserver(
    (entries) => {
      if (!entries.some((entry) => entry.isIntersecting)) return;
      watcher.disconnect();
      void goOn();
    },
    { rootMargin: "1200px" },
  );
  watcher.observe(pager);
}

/** @returns {HTMLElement | undefined} The turn that is being read. */
function currentTurn() {
  const turns = all(".turn");
  const focused = around(document.activeElement, ".turn");
  if (focused && isInView(focused)) return focused;
  return turns.findLast((turn) => turn.getBoundingClientRect().top < 140) ?? turns[0];
}

/** @param {Element} element */
function isInView(element) {
  const { top, bottom } = element.getBoundingClientRect();
  return bottom > 70 && top < innerHeight;
}

function followInOutline() {
  const entry = one(`[data-entry="${currentTurn()?.dataset.turn ?? ""}"]`);
  if (!entry || entry.ariaCurrent) return;
  one("[data-entry][aria-current]")?.removeAttribute("aria-current");
  entry.ariaCurrent = "true";
  const side = around(entry, ".side");
  const [outer, inner] = [side?.getBoundingClientRect(), entry.getBoundingClientRect()];
  if (outer && (inner.top < outer.top || inner.bottom > outer.bottom)) {
    side?.scrollBy(0, inner.top - outer.top - outer.height / 2);
  }
}

/** @param {HTMLElement} stop */
function goTo(stop) {
  stop.focus({ preventScroll: true });
  stop.scrollIntoView({ block: stop instanceof HTMLAnchorElement ? "nearest" : "start" });
  followInOutline();
}

/** @param {1 | -1} direction Goes to the next or the previous row, turn or file. */
function move(direction) {
  const stops = all("[data-stop]", around(document.activeElement, ".finder") ?? one("main"));
  const focused = around(document.activeElement, "[data-stop]");
  const hasPlace = focused && isInView(focused);
  const stop = hasPlace ? stops[stops.indexOf(focused) + direction] : stops.find(isInView);
  if (stop ?? !hasPlace) goTo(stop ?? stops[0] ?? document.body);
}

function unfold() {
  const folds = all("details.work, details.step");
  const isOpening = folds.some((fold) => !fold.hasAttribute("open"));
  for (const fold of folds) fold.toggleAttribute("open", isOpening);
}

/** @param {string} selector */
const press = (selector) => () => one(selector)?.click();

/** @type {Partial<Record<string, () => unknown>>} */
const KEYS = {
  j: () => { move(1); },
  k: () => { move(-1); },
  n: press("main a[rel=next][href]"),
  p: press("main a[rel=prev][href]"),
  "[": press("#newer"),
  "]": press("#older"),
  e: unfold,
  t: switchTheme,
  y: () => copy(currentTurn()?.querySelector("a")?.href ?? location.href),
  f: () => (one("#filter") ?? one("#search"))?.focus(),
  "/": () => one("#search")?.focus(),
  "?": () => one("#help")?.togglePopover(),
  1: press(".bar nav a:nth-child(1)"),
  2: press(".bar nav a:nth-child(2)"),
  3: press(".bar nav a:nth-child(3)"),
  4: press(".bar nav a:nth-child(4)"),
};

document.addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing) return;
  const field = around(event.target, "input, select");
  const isInList = around(event.target, "input[type=search], a[data-stop]");
  const action = field ? undefined : KEYS[event.key];
  if (event.key === "Escape") {
    const open = field ?? around(event.target, ".finder a");
    if (open) open.blur();
    else void explain(undefined);
  } else if (isInList && ["ArrowDown", "ArrowUp"].includes(event.key)) {
    event.preventDefault();
    move(event.key === "ArrowDown" ? 1 : -1);
  } else if (event.key === "Enter" && event.target instanceof HTMLElement) {
    if (event.target.matches(".cause, .files")) all("a[href]", event.target)[0]?.click();
  } else if (action) {
    event.preventDefault();
    action();
  }
});

document.addEventListener("click", (event) => {
  if (event.ctrlKey || event.metaKey || event.shiftKey) return;
  const selector = "#theme, [data-swap], [data-copy], [data-entry], [data-line], [data-close]";
  const target = around(event.target, selector);
  const link = target instanceof HTMLAnchorElement ? target : undefined;
  if (!target) return;
  const { entry, line, copy: copied } = target.dataset;
  if (entry !== undefined) {
    const turn = one(`#turn-${entry}`);
    if (!turn) return;
    history.replaceState(null, "", link?.href);
    goTo(turn);
  } else if (line !== undefined) {
    // The click may have ended a selection of code.
    if (link ?? getSelection()?.isCollapsed) void explain(Number(line));
  } else if (copied !== undefined) {
    void copy(link?.href ?? copied);
  } else if (link) {
    void swap(link);
  } else if (target.id === "theme") {
    switchTheme();
  } else {
    void explain(undefined);
  }
  event.preventDefault();
});

// A click on a suggestion must not take the focus, which would hide it first.
document.addEventListener("mousedown", (event) => {
  if (around(event.target, "#suggestions")) event.preventDefault();
});

let typing = 0;
document.addEventListener("input", (event) => {
  const form = around(event.target, "form[data-live]");
  clearTimeout(typing);
  if (form instanceof HTMLFormElement) typing = setTimeout(() => void send(form), TYPING_PAUSE);
});

document.addEventListener("scroll", followInOutline, { passive: true });

document.addEventListener("DOMContentLoaded", () => {
  one("tr.chosen, #turns .found, #turns .step[open]")?.scrollIntoView({ block: "center" });
  followInOutline();
  markWords();
  continueOnScroll();
});

setTheme(localStorage.getItem("theme"));
