// The shop's customers, orders and refunds. Files stand in for its database.

import { existsSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";

/** The issuer's name. Wardroom knows the customer `ann` as `shop/ann`. */
export const ISSUER = "shop";

export const customers = JSON.parse(readFileSync(new URL("customers.json", import.meta.url), "utf8"));

const REFUNDS = new URL("data/refunds/", import.meta.url);
const refundFile = (order) => new URL(`${order.number}.json`, REFUNDS);

export const isRefunded = (order) => existsSync(refundFile(order));

/** Returns false if the order has a refund already. In a database, a unique key does the work of the flag `wx`. */
export function recordRefund(order, refund) {
  mkdirSync(REFUNDS, { recursive: true });
  try {
    writeFileSync(refundFile(order), JSON.stringify(refund), { flag: "wx", flush: true });
    return true;
  } catch (error) {
    if (error.code === "EEXIST") return false;
    throw error;
  }
}
