// The staff's page: the calls that wait for an approver, with who asked and why.

import { h, render } from "wardroom/dom.js";

const WARDROOM = "%WARDROOM%";
const POLL_MS = 2000;
const SENDING = "Sending…";

// The link that start.mjs prints stands in for your staff's sign-in.
const linked = new URLSearchParams(location.hash.slice(1)).get("token");
if (linked) sessionStorage.setItem("token", linked);
history.replaceState(null, "", location.pathname);
addEventListener("hashchange", () => location.reload());

/** A card keeps its place once it is decided, so that another never slides under a click. @type {Map<string, any>} */
const cards = new Map();
/** The ids of those that still wait. @type {Set<string> | undefined} */
let waiting;
/** What came of each decision made here. @type {Map<string, string>} */
const outcomes = new Map();
let trouble = "";

/** @param {string} path @param {object} [body] */
async function call(path, body) {
  const response = await fetch(WARDROOM + path, {
    method: body ? "POST" : "GET",
    headers: { Authorization: `Bearer ${sessionStorage.getItem("token")}`, "Content-Type": "application/json" },
    body: JSON.stringify(body),
  }).catch(() => Promise.reject(new Error("The server cannot be reached.")));
  if (response.status === 401) throw new Error("To sign in, open the staff's link that start.mjs printed.");
  const answer = await response.json();
  if (!response.ok) throw new Error(answer.detail);
  return answer;
}

async function refresh() {
  try {
    /** @type {any[]} */
    const open = (await call("/v1/cards")).cards;
    for (const card of open) if (card.for_approvers) cards.set(card.id, card);
    waiting = new Set(open.map((card) => card.id));
    trouble = "";
  } catch (error) {
    trouble = /** @type {Error} */ (error).message;
  }
  render(document.body, page());
}

/** @param {any} card @param {boolean} allow */
async function decide({ id }, allow) {
  if (outcomes.get(id) === SENDING) return;
  outcomes.set(id, SENDING);
  const outcome = await call(`/v1/cards/${id}`, { allow }).then(
    () => `You ${allow ? "approved" : "denied"} this.`,
    (error) => `Not confirmed: ${error.message}`,
  );
  outcomes.set(id, outcome);
  await refresh();
}

/** @param {any} card */
function cardView(card) {
  const isWaiting = waiting?.has(card.id);
  const [asked, ...handOffs] = card.context.requests;
  /** @param {string} term @param {unknown} value */
  const fact = (term, value) => [
    h("dt", null, term),
    h("dd.words", null, typeof value === "string" ? value : JSON.stringify(value)),
  ];
  return h(
    "article.card.stack",
    { key: card.id, class: isWaiting && "brass" },
    h("div.row", null, h("h2.grow", null, card.title), h("span.small.muted", null, timeOf(card))),
    h(
      "dl.call",
      null,
      Object.entries(card.args).map(([name, value]) => fact(name, value)),
    ),
    h(
      "dl",
      null,
      fact("Customer", card.person),
      card.context.earlier?.map((/** @type {any} */ { brief, result }) => [
        fact("Earlier they wrote", brief || "(A photo)"),
        result && fact("The bot replied", result),
      ]),
      [asked.brief, ...card.context.follow_ups].map((words) => fact("They wrote", words || "(A photo)")),
      handOffs.map((/** @type {any} */ { brief }) => fact("The bot wrote", brief)),
    ),
    h(
      "div.row.decision",
      null,
      isWaiting && h("button.primary", { type: "button", onclick: () => decide(card, true) }, "Approve"),
      isWaiting && h("button.danger", { type: "button", onclick: () => decide(card, false) }, "Deny"),
      h("p.muted", { role: "status" }, outcomes.get(card.id) ?? (!isWaiting && "This no longer waits.")),
    ),
  );
}

/** @param {any} card */
const timeOf = (card) => new Date(card.raised_at).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });

function page() {
  return [
    h("header", null, h("p.logo.grow", null, "Kettle & Co"), h("span.chip", null, "Staff")),
    h(
      "main.approvals.stack",
      null,
      h("h1", null, "Approvals"),
      trouble && h("p.notice.bad", { role: "alert" }, trouble),
      [...cards.values()].map(cardView),
      waiting?.size === 0 && h("p.muted", null, "Nothing is waiting."),
    ),
  ];
}

for (;;) {
  await refresh();
  await new Promise((wake) => setTimeout(wake, POLL_MS));
}
