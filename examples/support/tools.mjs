// The shop's tools, as an MCP server on stdio. Wardroom starts it, and says with each call whose work it is.

import { createInterface } from "node:readline";
import { customers, ISSUER, isRefunded, recordRefund } from "./shop.mjs";

const TOOLS = [
  {
    name: "find_orders",
    description: "Lists this customer's orders, with their totals in USD",
    inputSchema: { type: "object", properties: {} },
    // Any tool without this hint acts outward, and so waits for the bot's approvers.
    annotations: { readOnlyHint: true },
    run: (customer) => JSON.stringify(customer.orders.map((order) => ({ ...order, refunded: isRefunded(order) }))),
  },
  {
    name: "refund",
    description: "Refunds one of this customer's orders. An order can be refunded once.",
    inputSchema: {
      type: "object",
      properties: {
        order: { type: "string", description: "The order's number" },
        amount: { type: "number", description: "In USD, at most the order's total" },
        reason: { type: "string", description: "One sentence for the staff who approve it" },
      },
      required: ["order", "amount", "reason"],
    },
    // A refusal is a plain result. With `isError`, Wardroom could not know whether money had moved.
    run(customer, { order: number, amount, reason }, meta) {
      const order = customer.orders.find((order) => order.number === String(number));
      if (!order) return "Not refunded: this customer has no such order.";
      if (typeof amount !== "number" || amount < 0.01 || amount > order.total) {
        return `Not refunded: the amount must be a number from 0.01 to ${order.total}.`;
      }
      const isNew = recordRefund(order, { customer: customer.id, amount, reason, step: meta["wardroom/step"] });
      return isNew ? `Refunded ${amount} USD.` : "Not refunded: this order has a refund already.";
    },
  },
];

function callTool({ name, arguments: args = {}, _meta: meta = {} }) {
  // A model writes the arguments, and a customer can talk it into anything. Only Wardroom writes `_meta`.
  const customer = customers.find(({ id }) => `${ISSUER}/${id}` === meta["wardroom/person"]);
  const tool = TOOLS.find((tool) => tool.name === name);
  if (!tool) throw new Error(`There is no tool named ${name}`);
  return { content: [{ type: "text", text: customer ? tool.run(customer, args, meta) : "This is no customer." }] };
}

const METHODS = new Map(
  Object.entries({
    initialize: () => ({
      protocolVersion: "2025-11-25",
      capabilities: { tools: {} },
      serverInfo: { name: "shop", version: "1" },
    }),
    ping: () => ({}),
    "tools/list": () => ({ tools: TOOLS }),
    "tools/call": callTool,
  }),
);

function answer(method, params) {
  if (!METHODS.has(method)) return { error: { code: -32601, message: `There is no method named ${method}` } };
  try {
    return { result: METHODS.get(method)(params) };
  } catch (error) {
    return { error: { code: -32603, message: error.message } };
  }
}

for await (const line of createInterface(process.stdin)) {
  const { id, method, params } = JSON.parse(line);
  if (id !== undefined) console.log(JSON.stringify({ jsonrpc: "2.0", id, ...answer(method, params) }));
}
