// An OpenAI-style model on loopback, whose every chunk the test sends by hand.

import { on, once } from "node:events";
import { createServer } from "node:http";
import { json } from "node:stream/consumers";

/** `table` is its `[models.main]`, and `next` gives its next request. */
export async function startPacedModel(t) {
  const server = createServer((request, response) => request.method === "POST" || response.writeHead(404).end());
  const requests = on(server, "request");
  await once(server.listen(0, "127.0.0.1"), "listening");
  t.after(() => server.close().closeAllConnections());
  const url = `http://127.0.0.1:${server.address().port}/v1`;
  return {
    table: `[models.main]\nprovider = "openai-chat"\nbase_url = "${url}"\nmodel = "paced"\n`,
    async next() {
      for (;;) {
        const [request, response] = (await requests.next()).value;
        if (request.method === "POST") return answerOf(await json(request), response);
      }
    },
  };
}

function answerOf(body, response) {
  response.writeHead(200, { "content-type": "text/event-stream" });
  const send = (delta, finish_reason = null) =>
    response.write(`data: ${JSON.stringify({ choices: [{ index: 0, delta, finish_reason }] })}\n\n`);
  const end = (reason) => {
    send({}, reason);
    response.end("data: [DONE]\n\n");
  };
  return {
    body,
    hungUp: once(response, "close"),
    say: (content) => send({ content }),
    /** Sends the last words. */
    finish(content = "", reason = "stop") {
      send({ content });
      end(reason);
    },
    call(name, args) {
      const call = { index: 0, id: "call", type: "function", function: { name, arguments: JSON.stringify(args) } };
      send({ tool_calls: [call] });
      end("tool_calls");
    },
    breakOff: () => response.destroy(),
  };
}
