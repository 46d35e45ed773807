// An OpenAI-style model on loopback, whose every reply the test chooses.

import { once } from "node:events";
import { createServer } from "node:http";
import { json } from "node:stream/consumers";

/** `reply` takes a request's messages and tools, and gives words or a call as `{name, args}`. `shaped` gives the JSON that a room asks for. */
export async function startModel(t, reply, shaped) {
  const requests = [];
  const server = createServer(async (request, response) => {
    // A server that is killed may leave its request unfinished.
    const { messages, stream, tools } = await json(request).catch(() => ({}));
    if (!messages) return response.destroy();
    // An agent also asks for titles and summaries, and offers no tools when it does.
    const said =
      tools?.length && stream
        ? await reply(messages, tools)
        : (JSON.stringify(shaped?.(messages)) ?? "Nothing to add.");
    if (tools?.length && stream) requests.push(messages);
    const message = { role: "assistant", ...(said.name ? call(said, requests.length) : { content: said }) };
    const finish_reason = said.name ? "tool_calls" : "stop";
    const usage = { prompt_tokens: 20, completion_tokens: 10 };
    const body = (choice) =>
      JSON.stringify({ id: "reply", model: "scripted", usage, choices: [{ index: 0, ...choice }] });
    response.setHeader("content-type", stream ? "text/event-stream" : "application/json");
    if (!stream) return response.end(body({ message, finish_reason }));
    const events = [body({ delta: message }), body({ delta: {}, finish_reason }), "[DONE]"];
    response.end(events.map((event) => `data: ${event}\n\n`).join(""));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  t.after(() => server.close().closeAllConnections());
  return { url: `http://127.0.0.1:${server.address().port}/v1`, requests };
}

function call({ name, args }, n) {
  return {
    tool_calls: [{ index: 0, id: `call_${n}`, type: "function", function: { name, arguments: JSON.stringify(args) } }],
  };
}
