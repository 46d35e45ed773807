// The inspector's frame, and which page each address shows.

import { eachFrame, h, render } from "../shared/dom.js";
import { requireSession, signOut } from "../shared/session.js";
import { here, ID, link, linkToId, readAddress, writeAddress } from "./address.js";
import { guardClicks } from "./aim.js";
import { botsPage } from "./bots.js";
import { chatPage } from "./chat.js";
import { forkPage } from "./fork.js";
import { empty } from "./parts.js";
import { roomPage } from "./room.js";
import { roomsPage } from "./rooms.js";
import { rootPage } from "./root.js";
import { rootsPage } from "./roots.js";
import { Shell } from "./shell.js";
import { spendPage } from "./spend.js";
import { unitPage } from "./unit.js";
import { unitsPage } from "./units.js";
import { readWaiting, tally, waitingPage } from "./waiting.js";

/** @typedef {import("./shell.js").Page} Page */

/** Each section's listing, and its page for one id. @type {{name: string, label: string, all: Page, one?: Page, isOperators?: boolean}[]} */
const SECTIONS = [
  { name: "roots", label: "Roots", all: rootsPage, one: rootPage },
  { name: "rooms", label: "Rooms", all: roomsPage, one: roomPage },
  { name: "units", label: "Units", all: unitsPage, one: unitPage },
  { name: "waiting", label: "Waiting", all: waitingPage },
  { name: "bots", label: "Bots", all: botsPage, one: chatPage },
  { name: "spend", label: "Spend", all: spendPage, isOperators: true },
];

/** Pages for one id that have no tab of their own. @type {Record<string, Page>} */
const UNLISTED = { forks: forkPage };

/** @type {Page} */
const missingPage = () => () => empty("There is no such page", h("a", { href: link(["roots"]) }, "Go to the roots"));

const session = await requireSession(document.body);
const guarded = guardClicks(() => shell.say("The page changed as you clicked, so nothing was done. Look again."));
const shell = new Shell(
  session,
  eachFrame(() => guarded(draw)),
);
const waiting = shell.reader(() => readWaiting(session.api), 5_000);
/** @type {{key: string, name: string, view: () => import("../shared/dom.js").Child, left: AbortController} | undefined} */
let page;

/** Where an address leads that names something inside a tree, or an id under the wrong section. @param {string} name @param {string} id */
function canonicalAddress(name, id) {
  const isId = id.match(ID)?.[0] === id || /^ef_\w+-\d+$/.test(id);
  if (!isId || !["roots", "steps", "rooms", "units"].includes(name)) return null;
  const address = linkToId(id, here.query);
  return address.split("?")[0] === link([name, id]) ? null : address;
}

function navigate() {
  readAddress();
  const [name = "roots", id = ""] = here.path;
  const canonical = canonicalAddress(name, id);
  if (canonical) return location.replace(canonical);
  const key = `${name}/${id}`;
  if (key !== page?.key) {
    page?.left.abort();
    const [section, left] = [SECTIONS.find((section) => section.name === name), new AbortController()];
    const unlisted = Object.hasOwn(UNLISTED, name) ? UNLISTED[name] : undefined;
    const setUp = (id ? (section?.one ?? unlisted) : section?.all) ?? missingPage;
    page = { key, name, left, view: setUp(shell, id, left.signal) };
    document.title = [id || section?.label, "Wardroom"].filter(Boolean).join(" · ");
    scrollTo(0, 0);
  }
  shell.redraw();
}

function bar() {
  const { value } = waiting(null);
  const count = value && tally(value);
  const sections = SECTIONS.filter(({ isOperators }) => !isOperators || session.kind === "operator");
  const tabs = sections.map(({ name, label }) =>
    h(
      "a",
      { href: link([name]), "aria-current": name === page?.name ? "page" : null },
      label,
      name === "waiting" && count && h("span.chip.brass", null, count),
    ),
  );
  return h(
    "header.bar-top",
    null,
    h("a.brand", { href: "./" }, "Wardroom"),
    h("nav", { "aria-label": "Sections" }, tabs),
    h("span.small.muted.clip", null, session.person),
    h("button.quiet.small", { onclick: signOut }, "Sign out"),
  );
}

function draw() {
  const [focused, { toast }] = [document.activeElement, shell];
  render(
    document.body,
    bar(),
    h("main.stack.page", { key: page?.key, tabindex: -1 }, page?.view()),
    h(
      "div.toasts",
      { "aria-live": "polite" },
      toast &&
        h(
          "div.card.row",
          { class: toast.failed && "bad", role: toast.failed ? "alert" : null },
          h("p.grow", null, toast.text),
          toast.failed && h("button.inline", { onclick: () => shell.say() }, "Dismiss"),
        ),
    ),
  );
  // When what had the focus goes, such as a card that was answered, the keyboard goes on from the page's start.
  if (!focused?.isConnected) document.querySelector("main")?.focus({ preventScroll: true });
}

addEventListener("hashchange", navigate);
// A link must leave from the address as it now stands, or Back would lose the newest change to it.
addEventListener("click", ({ target }) => target instanceof Element && target.closest("a") && writeAddress(), true);
// Clocks move on, and reads fall due.
setInterval(shell.redraw, 1_000);
navigate();
