// A model on loopback that speaks Anthropic's Messages and OpenAI's Responses, and whose every reply the test chooses.

import { once } from "node:events";
import { createServer } from "node:http";
import { json } from "node:stream/consumers";

/** Each gives the events of a reply that is words, or a call as `{name, args}`. */
const FORMATS = {
  "/v1/messages": (said, id) => {
    const [content_block, delta] = said.name
      ? [
          { type: "tool_use", id: `toolu_${id}`, name: said.name, input: {} },
          { type: "input_json_delta", partial_json: JSON.stringify(said.args) },
        ]
      : [
          { type: "text", text: "" },
          { type: "text_delta", text: said },
        ];
    const usage = { input_tokens: 20, output_tokens: 10 };
    const message = { id: `msg_${id}`, type: "message", role: "assistant", model: "scripted", content: [], usage };
    return [
      { type: "message_start", message },
      { type: "content_block_start", index: 0, content_block },
      { type: "content_block_delta", index: 0, delta },
      { type: "content_block_stop", index: 0 },
      { type: "message_delta", delta: { stop_reason: said.name ? "tool_use" : "end_turn" }, usage },
      { type: "message_stop" },
    ];
  },
  "/v1/responses": (said, id) => {
    const { name, args } = said;
    const call = { id: `fc_${id}`, call_id: `call_${id}`, name };
    const message = { type: "message", id: `msg_${id}`, role: "assistant" };
    const item = !name
      ? { ...message, content: [{ type: "output_text", text: said }] }
      : typeof args === "string"
        ? { ...call, type: "custom_tool_call", input: args }
        : { ...call, type: "function_call", arguments: JSON.stringify(args) };
    const words = [
      { type: "response.output_item.added", item: { ...message, content: [] } },
      { type: "response.output_text.delta", item_id: message.id, delta: said },
    ];
    const usage = { input_tokens: 20, output_tokens: 10, total_tokens: 30 };
    return [
      { type: "response.created", response: { id: `resp_${id}` } },
      ...(name ? [] : words),
      { type: "response.output_item.done", item },
      { type: "response.completed", response: { id: `resp_${id}`, usage } },
    ];
  },
};

/** The model gives `replies` in order. One that is a function is called with the request, and may be async. */
export async function startModel(t, replies) {
  const requests = [];
  const server = createServer(async (request, response) => {
    // This sends Codex from WebSockets to HTTP.
    if (request.headers.upgrade) return response.writeHead(426).end();
    const format = FORMATS[request.url.split("?")[0]];
    const body = await json(request).catch(() => undefined);
    if (!format || !body) return response.writeHead(404).end();
    // An agent also asks for titles and summaries, and offers no tools when it does.
    const isWork = JSON.stringify(body).includes("mcp__wardroom");
    if (isWork) requests.push(body);
    const reply = isWork ? (replies.shift() ?? "The script has run out.") : "Nothing to add.";
    const said = typeof reply === "function" ? await reply(body) : reply;
    if (said.status) return response.writeHead(said.status).end(JSON.stringify(said.body));
    response.setHeader("content-type", "text/event-stream");
    const events = format(said, requests.length);
    response.end(events.map((event) => `event: ${event.type}\ndata: ${JSON.stringify(event)}\n\n`).join(""));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  t.after(() => server.close().closeAllConnections());
  return { url: `http://127.0.0.1:${server.address().port}`, requests };
}
