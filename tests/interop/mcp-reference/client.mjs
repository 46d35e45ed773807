// The client that the conformance suite starts, with its server's address as the last argument: a real Wardroom, whose bot
// makes the calls that the scenario names, or else calls each tool that it is offered.

import { startProxy } from "./proxy.mjs";
import { runBot } from "./support.mjs";

const { toolCalls } = JSON.parse(process.env.MCP_CONFORMANCE_CONTEXT ?? "{}");
const plan = (names) =>
  toolCalls?.map((call) => [call.name, call.arguments]) ??
  names.map((name) => [name, name === "add_numbers" ? { a: 2, b: 3 } : {}]);

const cleanups = [];
const t = { after: (cleanup) => cleanups.push(cleanup) };
try {
  let url = process.argv.at(-1);
  if (process.argv.includes("--decline-initialize")) url = await startProxy(t, url, { declinesInitialize: true });
  const { results } = await runBot(t, `url = "${url}"`, plan);
  console.log(results);
} finally {
  for (const cleanup of cleanups) await cleanup();
}
