// MCP's reference servers, unmodified, as a model bot's tools. No call here makes one of them fetch an address.

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { mkdtemp, readFile, realpath, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { test } from "node:test";
import { program, runBot } from "./mcp-reference/support.mjs";
import { eventually } from "./support.mjs";

const PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAIAAACQd1PeAAAADElEQVR4nGP4z8AAAAMBAQDJ/pLvAAAAAElFTkSuQmCC";

const onStdio = (...args) => `command = ${JSON.stringify(program(...args))}`;

async function everythingOverHttp(t) {
  const [node, ...args] = program("server-everything", "streamableHttp");
  const child = spawn(node, args, { env: { PORT: "0" }, stdio: ["ignore", "ignore", "pipe"] });
  t.after(() => child.kill("SIGKILL"));
  let log = "";
  child.stderr.on("data", (text) => (log += text));
  const [, port] = await eventually(() => log.match(/loopback port (\d+)\n/));
  return `url = "http://127.0.0.1:${port}/mcp"`;
}

for (const [transport, start] of [
  ["stdio", () => onStdio("server-everything")],
  ["HTTP", everythingOverHttp],
]) {
  test(`everything over ${transport}: text, structure, images, resources, progress and errors`, async (t) => {
    const calls = [
      [["echo", { message: "Hello 🎉" }], /^Echo: Hello 🎉$/],
      [["get-sum", { a: 2, b: 3.5 }], /is 5\.5\.$/],
      [["get-structured-content", { location: "Chicago" }], /^\{"temperature":[^\n]*\}$/],
      [["get-tiny-image"], /\n\(image 1: image\/png\)\n/],
      [["get-annotated-message", { messageType: "error" }], /^Error: Operation failed$/],
      [["get-resource-reference", { resourceType: "Text", resourceId: 1 }], /This is a plaintext resource/],
      [["get-resource-links", { count: 2 }], /\(resource_link text\/plain demo:\S+: not shown\)/],
      [["trigger-long-running-operation", { duration: 0.1, steps: 2 }], /operation completed/],
      [["get-sum", { a: "two" }], /^The tool reported an error: /],
    ];
    const { results, tools, server } = await runBot(t, await start(t), () => calls.map(([call]) => call));
    for (const [n, [, expected]] of calls.entries()) assert.match(results[n], expected);
    assert.equal(tools.length, 12);
    assert.deepEqual(server.log.match(/The tool .* left out.*?task\./g), [
      'The tool "simulate-research-query" of the MCP server ref is left out: it runs only as an MCP task.',
    ]);
  });
}

test("filesystem: a bot writes, edits and reads files, and each change is an effect", async (t) => {
  const folder = await realpath(await mkdtemp(join(tmpdir(), "wardroom-files-")));
  t.after(() => rm(folder, { recursive: true, force: true }));
  await writeFile(join(folder, "dot.png"), PIXEL, "base64");
  const path = join(folder, "note.txt");
  const { results, tools, server } = await runBot(t, onStdio("server-filesystem", folder), () => [
    ["write_file", { path, content: "Lunch at one" }],
    ["edit_file", { path, edits: [{ oldText: "one", newText: "two" }] }],
    ["read_text_file", { path }],
    ["list_directory", { path: folder }],
    ["read_media_file", { path: join(folder, "dot.png") }],
    ["read_text_file", { path: join(folder, "missing.txt") }],
  ]);

  assert.equal(tools.length, 14);
  assert.equal(await readFile(path, "utf8"), "Lunch at two");
  assert.deepEqual(results.slice(2, 5), ["Lunch at two", "[FILE] dot.png\n[FILE] note.txt", "(image 1: image/png)"]);
  assert.match(results[5], /^The tool reported an error: .*ENOENT/);
  const { effects } = await server.get("/v1/effects");
  assert.deepEqual(effects.map(({ label, state }) => `${label} ${state}`).sort(), [
    "ref.edit_file accepted",
    "ref.write_file accepted",
  ]);
});
