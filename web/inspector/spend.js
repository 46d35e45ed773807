// What was spent, by person, bot and day. Only the operator may read it.

import { h } from "../shared/dom.js";
import { here, linkHere } from "./address.js";
import { choose, empty, heading, loaded, pager, typed } from "./parts.js";
import { moneyWords } from "./usage.js";

/**
 * @typedef {object} SpendRow
 * @property {string} [day]
 * @property {string} [person] Empty for the people who have been erased.
 * @property {string} [bot]
 * @property {number | null} cost
 * @property {string | null} currency
 * @property {number} estimated
 * @property {number} model_calls
 * @property {number} input_tokens
 * @property {number} output_tokens
 */

const GROUPINGS = [
  ["bot", "Bot"],
  ["day", "Day"],
  ["person,bot,day", "All three"],
];
const RANGES = [
  ["today", "Today"],
  ["6d", "7 days"],
  ["364d", "365 days"],
];
/** @type {["day" | "person" | "bot", string][]} */
const GROUPS = [
  ["day", "Day (UTC)"],
  ["person", "Person"],
  ["bot", "Bot"],
];
const FIGURES = ["Cost", "Model calls", "Tokens in", "Tokens out"];

/** A person or a bot leads to its own spend, day by day. @param {SpendRow} row @param {"day" | "person" | "bot"} group */
function groupCell(row, group) {
  const name = row[group];
  if (group === "day" || !name) return h("td", null, name || "Erased people");
  return h("td", null, h("a", { href: linkHere({ [group]: name, by: "person,bot,day", after: null }) }, name));
}

/** @param {SpendRow} row */
function figureCells({ cost, currency, estimated, model_calls, input_tokens, output_tokens }) {
  const money = cost === null ? "Not known" : (estimated > 0 ? "about " : "") + moneyWords(cost, currency);
  const counts = [model_calls, input_tokens, output_tokens].map((count) => count.toLocaleString("en"));
  return [money, ...counts].map((figure) => h("td.figure", null, figure));
}

/** @param {{rows: SpendRow[], totals: SpendRow[], next: number | null}} report */
function reportView({ rows, totals, next }) {
  if (rows.length === 0) return empty("Nothing was spent", "Requests to models show here, at their configured prices.");
  const groups = GROUPS.filter(([group]) => rows[0]?.[group] !== undefined);
  const headings = [
    groups.map(([, label]) => h("th", { scope: "col" }, label)),
    FIGURES.map((label) => h("th.figure", { scope: "col" }, label)),
  ];
  /** @param {SpendRow} row */
  const line = (row) => h("tr", null, [groups.map(([group]) => groupCell(row, group)), figureCells(row)]);
  /** @param {SpendRow} row */
  const total = (row) => h("tr", null, h("th", { scope: "row", colspan: groups.length }, "Total"), figureCells(row));
  const table = h(
    "table",
    null,
    h("thead", null, h("tr", null, headings)),
    h("tbody", null, rows.map(line)),
    h("tfoot", null, totals.map(total)),
  );
  return [
    h("div.card.spend", { role: "region", "aria-label": "Spend", tabindex: 0 }, table),
    pager("after", next === null ? null : String(next), ["First", "More"]),
  ];
}

/** @type {import("./shell.js").Page} */
export function spendPage(shell) {
  const read = shell.reader(
    (/** @type {import("../shared/api.js").Query} */ query) => shell.api.get("v1/spend", query),
    10_000,
  );
  return () => {
    const { by, since, person, bot, after } = here.query;
    return [
      heading("Spend"),
      h(
        "div.filters",
        null,
        choose(shell, "Group by", "by", GROUPINGS, "Person"),
        choose(shell, "Over", "since", RANGES, "30 days"),
        typed(shell, "Person", "person"),
        typed(shell, "Bot", "bot"),
      ),
      loaded(read({ by: by || "person", since, person, bot, after }), reportView),
    ];
  };
}
