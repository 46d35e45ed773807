// The staff's page: the calls that wait for an approver, with who asked and why.

import { h, render } from "wardroom/dom.js";

const WARDROOM = "%WARDROOM%";
const POLL_MS = 2000;

// The link that start.mjs prints stands in for your staff's sign-in.
const linked = new URLSearchParams(location.hash.slice(1)).get("token");
if (linked) sessionStorage.setItem("token", linked);
history.replaceState(null, "", location.pathname);
addEventListener("hashchange", () => location.reload());

/** @type {any[] | undefined} */
let cards;
let trouble = "";
let outcome = "";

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
    cards = (await call("/v1/cards")).cards.filter((/** @type {any} */ card) => card.for_approvers);
    trouble = "";
  } catch (error) {
    trouble = /** @type {Error} */ (error).message;
  }
  render(document.body, page());
}

/** @param {any} card @param {boolean} allow */
async function decide({ id, person }, allow) {
  outcome = await call(`/v1/cards/${id}`, { allow }).then(
    () => `You ${allow ? "approved" : "denied"} the request of ${person}.`,
    (error) => `That was not recorded: ${error.message}`,
  );
  await refresh();
}

/** @param {any} card */
function cardView(card) {
  const [asked, ...handOffs] = card.context.requests;
  /** @param {string} term @param {unknown} value */
  const fact = (term, value) => [
    h("dt", null, term),
    h("dd.words", null, typeof value === "string" ? value : JSON.stringify(value)),
  ];
  return h(
    "article.card.stack",
    { key: card.id },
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
      [asked.brief, ...card.context.follow_ups].map((words) => fact("They wrote", words || "(A photo)")),
      handOffs.map((/** @type {any} */ { brief }) => fact("The bot wrote", brief)),
    ),
    h(
      "div.row",
      null,
      h("button.primary", { type: "button", onclick: () => decide(card, true) }, "Approve"),
      h("button.danger", { type: "button", onclick: () => decide(card, false) }, "Deny"),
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
      h("h1", null, "Waiting for approval"),
      trouble && h("p.notice.bad", { role: "alert" }, trouble),
      cards?.length === 0 && h("p.card.muted", null, "Nothing is waiting."),
      cards?.map(cardView),
      h("p.muted", { role: "status" }, outcome),
    ),
  ];
}

for (;;) {
  await refresh();
  await new Promise((wake) => setTimeout(wake, POLL_MS));
}
