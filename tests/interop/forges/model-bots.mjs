// A coder and a reviewer that are model bots, on a Chat Completions server whose answers a test writes out.

import { once } from "node:events";
import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import { Yard } from "./yard.mjs";

export const MODEL_KEY = "the-key-of-the-model";

export const call = (name, args = {}) => ({ name, args });

/** What a request shows of its run. */
function runOf({ messages, tools = [] }) {
  const textOf = (role) => messages.filter((message) => message.role === role).map(({ content }) => content);
  return {
    bot: messages[0].content.match(/You are @(\w+)/)[1],
    prompt: textOf("user")[0],
    results: textOf("tool"),
    answers: textOf("assistant").length,
    tools: tools.map((tool) => tool.function.name),
  };
}

function messageOf(answer, id) {
  if (typeof answer === "string") return { role: "assistant", content: answer };
  const tool_calls = [answer].flat().map(({ name, args }, index) => ({
    id: `call_${id}_${index}`,
    type: "function",
    function: { name, arguments: JSON.stringify(args) },
  }));
  return { role: "assistant", content: null, tool_calls };
}

/**
 * `scripts` has a list of scripts for each bot, one for each of its threads in turn. A script lists answers: words, a
 * call, several calls, a function that gives one of those, or an error's status. The yard's `runs` has each thread's
 * latest request. The server refuses a request that matches `options.filter`.
 */
export async function startModelBots(t, forge, scripts, options = {}) {
  const runs = { coder: [], reviewer: [], helper: [] };
  const server = createServer(async (request, response) => {
    // A server that is killed may leave its request unfinished.
    const run = await json(request).then(runOf, () => {});
    if (!run) return response.destroy();
    if (options.filter?.test(JSON.stringify(run))) {
      return response.writeHead(400).end(JSON.stringify({ error: { code: "content_filter", message: "Filtered." } }));
    }
    const known = runs[run.bot].findIndex(({ prompt }) => prompt === run.prompt);
    const n = known < 0 || run.answers === 0 ? runs[run.bot].length : known;
    runs[run.bot][n] = run;
    const next = scripts[run.bot]?.[n]?.[run.answers] ?? "Done.";
    if (typeof next === "number") return response.writeHead(next).end();
    const message = messageOf(typeof next === "function" ? await next(run) : next, run.answers);
    const finish_reason = message.tool_calls ? "tool_calls" : "stop";
    response.setHeader("content-type", "application/json");
    response.end(JSON.stringify({ choices: [{ index: 0, message, finish_reason }] }));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  t.after(() => server.close().closeAllConnections());
  const bots = `
    [models.main]
    base_url = "http://127.0.0.1:${server.address().port}/v1"
    model = "scripted"
    context = ${options.context ?? 128_000}
    api_key_env = "MODEL_KEY"
    ${Object.keys(runs)
      .map((bot) => `[bots.${bot}]\nengine = "model"\nmodel = "main"`)
      .join("\n")}`;
  const yard = await Yard.start(t, forge, { ...options, bots, env: { MODEL_KEY, ...options.env } });
  return Object.assign(yard, { runs });
}
