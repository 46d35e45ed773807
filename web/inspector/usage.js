// Tokens and cost: adding them up, and saying them.

import { count } from "../shared/words.js";

/** @typedef {import("./types.js").Usage} Usage */

const SMALL_SUM = new Intl.NumberFormat("en", { maximumSignificantDigits: 3 });
const LARGE_SUM = new Intl.NumberFormat("en", { minimumFractionDigits: 2, maximumFractionDigits: 2 });

/** Each currency's cost. @param {Usage} usage */
const costsOf = ({ cost, currency, other_costs = [] }) => (cost == null ? [] : [{ cost, currency }, ...other_costs]);

/** Null if none of them has any. @param {(Usage | null | undefined)[]} parts @returns {Usage | null} */
export function sumUsage(parts) {
  const known = parts.filter((part) => part != null);
  if (known.length === 0) return null;
  /** @type {Map<string | null, number>} */
  const byCurrency = new Map();
  for (const { cost, currency } of known.flatMap(costsOf)) {
    byCurrency.set(currency, (byCurrency.get(currency) ?? 0) + cost);
  }
  const [first, ...other_costs] = [...byCurrency].map(([currency, cost]) => ({ cost, currency }));
  /** @param {"input_tokens" | "output_tokens" | "undercounted_calls"} field */
  const total = (field) => known.reduce((sum, part) => sum + (part[field] ?? 0), 0);
  return {
    input_tokens: total("input_tokens"),
    output_tokens: total("output_tokens"),
    undercounted_calls: total("undercounted_calls"),
    cost: first?.cost ?? null,
    currency: first?.currency ?? null,
    other_costs,
  };
}

/** Such as "0.002 USD". @param {number} cost @param {string | null} currency */
export const moneyWords = (cost, currency) =>
  `${(cost < 1 ? SMALL_SUM : LARGE_SUM).format(cost)} ${currency ?? ""}`.trim();

/** @param {Usage} usage */
function costWords(usage) {
  const sums = costsOf(usage).map(({ cost, currency }) => moneyWords(cost, currency));
  return sums.join(" + ");
}

/** @param {Usage} usage */
const atLeast = (usage) => (usage.undercounted_calls ? "at least " : "");

/** Such as "120 tokens · 0.002 USD". @param {Usage | null | undefined} usage */
export function briefUsage(usage) {
  if (!usage) return "";
  const tokens = atLeast(usage) + count(usage.input_tokens + usage.output_tokens, "token");
  return [tokens, costWords(usage)].filter(Boolean).join(" · ");
}

/** Such as "100 tokens in and 20 out, costing 0.002 USD". @param {Usage | null | undefined} usage */
export function fullUsage(usage) {
  if (!usage) return "";
  const tokens = `${count(usage.input_tokens, "token")} in and ${usage.output_tokens.toLocaleString("en")} out`;
  const cost = costWords(usage);
  return atLeast(usage) + tokens + (cost && `, costing ${cost}`);
}
