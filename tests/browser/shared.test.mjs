// The modules that both pages are built on.

import assert from "node:assert/strict";
import { test as plainTest } from "node:test";
import { applyPatch } from "../../web/shared/patch.js";
import { messages } from "../../web/shared/stream.js";
import { FAILED_REQUEST, OPERATOR, open, Server, test } from "./support.mjs";

plainTest("a patch leaves its input alone, and shares what it does not touch", () => {
  const before = { kept: { a: 1 }, list: [{ n: 0 }, { n: 1 }], "a/b~": 1 };
  const copy = structuredClone(before);
  const after = applyPatch(before, [
    { op: "add", path: "/list/-", value: { n: 2 } },
    { op: "remove", path: "/list/0" },
    { op: "add", path: "/list/1", value: null },
    { op: "replace", path: "/list/2/n", value: 3 },
    { op: "move", from: "/a~1b~0", path: "/moved" },
    { op: "copy", from: "/kept/a", path: "/__proto__" },
    { op: "test", path: "/kept", value: { a: 1 } },
  ]);
  assert.equal(JSON.stringify(after), '{"kept":{"a":1},"list":[{"n":1},null,{"n":3}],"moved":1,"__proto__":1}');
  assert.deepEqual(before, copy);
  assert.ok(after.kept === before.kept && after.list[0] === before.list[1]);
});

plainTest("a patch that does not fit is refused", () => {
  for (const operation of [
    { op: "replace", path: "/none", value: 1 },
    { op: "remove", path: "/list/1" },
    { op: "remove", path: "/list/-" },
    { op: "add", path: "/list/2", value: 1 },
    { op: "add", path: "/list/00", value: 1 },
    { op: "add", path: "/list/0/a", value: 1 },
    { op: "add", path: "/__proto__/polluted", value: 1 },
    { op: "add", path: "list", value: 1 },
    { op: "add", path: "/new" },
    { op: "move", from: "/list", path: "/list/0" },
    { op: "test", path: "/list", value: { 0: 7 } },
    { op: "merge", path: "/list" },
  ]) {
    assert.throws(() => applyPatch({ list: [7] }, [operation]), Error, JSON.stringify(operation));
  }
});

plainTest("events are read whole however their bytes are split", async () => {
  const bytes = Buffer.from(": keep-alive\n\nid: 1\ndata: é🙂\n\ndata:one\r\ndata: two\r\n\r\ndata: cut off");
  for (const size of [1, 3, bytes.length]) {
    const chunks = Array.from({ length: Math.ceil(bytes.length / size) }, (_, n) =>
      bytes.subarray(n * size, (n + 1) * size),
    );
    const read = [];
    for await (const data of messages(ReadableStream.from(chunks), () => {})) read.push(data);
    assert.deepEqual(read, ["é🙂", "one\ntwo"]);
  }
});

test("a render keeps focus, selection, scroll and typed text, and never reads markup", async (t) => {
  const page = await open(t, `${(await Server.start(t, "")).url}/inspector`);
  await page.getByLabel("paste a token").waitFor();
  await page.evaluate(async () => {
    const { h, render } = await import("/web/shared/dom.js");
    window.draw = (keys, banner) =>
      render(
        document.body,
        banner && h("div", null, banner, h("a", { href: " javascript:alert(1)" }, "link")),
        h("div.pane", { style: { height: "20px", overflow: "auto" } }, h("p", { style: { height: "99px" } })),
        keys.map((key) => h("input", { key, id: key, value: "" })),
      );
    draw(["a", "b", "c"]);
    document.querySelector(".pane").scrollTop = 30;
  });
  await page.locator("#c").fill("half a thought");
  const after = await page.evaluate(() => {
    document.activeElement.setSelectionRange(2, 4);
    draw(["c", "d", "a"], "<b>bold</b>");
    const { id, value, selectionStart, selectionEnd } = document.activeElement;
    const order = [...document.querySelectorAll("input")].map((input) => input.id).join();
    const [scrolled, markup] = [document.querySelector(".pane").scrollTop, document.querySelector("b, [href^=' j']")];
    return [id, value, selectionStart, selectionEnd, order, scrolled, markup];
  });
  assert.deepEqual(after, ["c", "half a thought", 2, 4, "c,d,a", 30, null]);
});

test("a post whose answer was lost starts nothing twice when it is sent again", async (t) => {
  const server = await Server.start(t, "[bots.lead]");
  const page = await open(t, `${server.url}/inspector`, { expected: FAILED_REQUEST });
  await page.route("**/messages", (route) => route.fetch().then(() => route.abort()), { times: 1 });
  const [lost, second, third] = await page.evaluate(async (token) => {
    const api = new (await import("/web/shared/api.js")).Api(token);
    const send = () => api.post("v1/bots/lead/messages", { text: "Go", thread: "new" });
    return [await send().catch((problem) => problem.code), await send(), await send()];
  }, OPERATOR);
  assert.equal(lost, "unreachable");
  assert.deepEqual(
    (await server.get("/v1/roots")).roots.map(({ id }) => id),
    [third.id, second.id],
  );
});
