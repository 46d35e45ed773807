// deploy/nginx.conf in a real nginx on loopback, with only its addresses, its files and one limit changed.

import assert from "node:assert/strict";
import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { chmod, mkdtemp, readFile, rm, writeFile } from "node:fs/promises";
import { connect } from "node:http2";
import { createServer } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Readable } from "node:stream";
import { json } from "node:stream/consumers";
import { test } from "node:test";
import { promisify } from "node:util";
import { messages } from "../../web/shared/stream.js";
import { bearer, eventually, OPERATOR, Server } from "./support.mjs";

const NAME = "rooms.example.org";
const SITE = await readFile(new URL("../../deploy/nginx.conf", import.meta.url), "utf8");
const MIB = 1 << 20;
const AT_ONCE = 4;

async function freePort() {
  const probe = createServer().listen(0, "127.0.0.1");
  await once(probe, "listening");
  const { port } = probe.address();
  await once(probe.close(), "close");
  return port;
}

/** Writes the configuration and a certificate into `home`. @param {Record<string, string>} changes */
async function configure(home, changes) {
  let site = SITE;
  for (const [theirs, ours] of Object.entries(changes)) {
    assert.ok(site.includes(theirs), `the file has ${theirs}`);
    site = site.replaceAll(theirs, ours);
  }
  const temporary = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"].map(
    (use) => `${use}_temp_path ${home}/${use};`,
  );
  const http = `access_log ${home}/access.log; ${temporary.join(" ")}\n${site}`;
  await writeFile(join(home, "nginx.conf"), `daemon off; pid ${home}/pid; events {} http { ${http} }`);
  const subject = `-subj /CN=${NAME} -addext subjectAltName=DNS:${NAME}`;
  const request = `req -x509 -newkey rsa:2048 -nodes -keyout privkey.pem -out fullchain.pem ${subject}`;
  await promisify(execFile)("openssl", request.split(" "), { cwd: home });
}

/** @param {import("node:test").TestContext} t @param {Server} server */
async function proxy(t, server) {
  const [home, port] = [await mkdtemp(join(tmpdir(), "wardroom-nginx-")), await freePort()];
  let nginx;
  let session;
  t.after(async () => {
    session?.destroy();
    if (nginx?.kill("SIGTERM")) await once(nginx, "exit");
    await rm(home, { recursive: true, force: true });
  });
  // The workers of an nginx that root started are another user.
  await chmod(home, 0o755);
  await configure(home, {
    "127.0.0.1:7411": new URL(server.url).host,
    "listen 443": `listen 127.0.0.1:${port}`,
    "/etc/ssl/wardroom": home,
    "/var/log/nginx": home,
    "wardroom_addresses 1000": `wardroom_addresses ${AT_ONCE}`,
  });
  const env = { PATH: `${process.env.PATH}:/usr/sbin` };
  nginx = spawn("nginx", ["-p", home, "-c", "nginx.conf", "-e", "stderr"], { env, stdio: ["ignore", 2, 2] });
  await once(nginx, "spawn");
  const read = (name) => readFile(join(home, name), "utf8");
  // It writes this once it listens.
  await eventually(() => {
    assert.equal(nginx.exitCode, null, "nginx takes the file");
    return read("pid").catch(() => undefined);
  });
  session = connect(`https://127.0.0.1:${port}`, { servername: NAME, ca: await read("fullchain.pem") });

  /** A POST if there is a body. */
  async function send(path, token, body, more = {}) {
    const method = body ? "POST" : "GET";
    const stream = session.request({ ":method": method, ":path": path, ":authority": NAME, ...bearer(token), ...more });
    if (body) stream.end(Buffer.isBuffer(body) ? body : JSON.stringify(body));
    const [headers] = await once(stream, "response");
    return { status: headers[":status"], headers, stream };
  }
  const call = async (...request) => json((await send(...request)).stream);
  return { send, call, read };
}

test("behind the nginx configuration", { timeout: 120_000 }, async (t) => {
  const server = await Server.start(t, `public_url = "https://${NAME}"\n[bots.scout]`);
  const { send, call, read } = await proxy(t, server);
  const { token } = await call("/v1/rooms", OPERATOR, { goal: "Picnic. Bring bread.", name: "Ann", seats: 2 });
  const { ticket, url } = await call("/v1/feed/tickets", token, {});
  const feed = `/v1/feed?ticket=${ticket}`;

  await t.test("a feed gives each line while it is open", async () => {
    assert.equal(url, `https://${NAME}${feed}`);
    const { stream, headers } = await send(feed, "", undefined, { Authorization: undefined, referer: url });
    assert.equal(headers["content-type"], "text/event-stream");
    const events = messages(Readable.toWeb(stream), () => {});
    assert.equal(JSON.parse((await events.next()).value).type, "STATE_SNAPSHOT");
    for (const text of ["Soup?", "Or salad?"]) {
      await call("/v1/room/say", token, { text, to: "room" });
      await eventually(async () => (await events.next()).value.includes(text));
    }
    stream.close();
  });

  await t.test("a long poll is answered when its work comes, and may last as long as the server lets it", async () => {
    const claimed = call("/v1/turns/claim", OPERATOR, { bots: ["scout"], wait: 300 });
    await call("/v1/bots/scout/messages", OPERATOR, { text: "Look" });
    assert.equal((await claimed).turns[0].brief, "Look");
    assert.ok(Number(SITE.match(/proxy_read_timeout (\d+)s;/)[1]) > 300);
  });

  await t.test("the largest upload reaches the server, and one byte more gets a problem document", async () => {
    const photo = Buffer.alloc(10 * MIB);
    const type = { "content-type": "image/png" };
    const direct = { method: "POST", headers: { ...bearer(token), ...type }, body: photo };
    const expected = await (await fetch(`${server.url}/v1/room/photo`, direct)).json();
    assert.notEqual(expected.status, 413);
    assert.deepEqual(await call("/v1/room/photo", token, photo, type), expected);
    const { status, headers, stream } = await send("/v1/room/photo", token, Buffer.alloc(10 * MIB + 1), type);
    assert.deepEqual([status, headers["content-type"]], [413, "application/problem+json"]);
    assert.equal((await json(stream)).code, "too_large");
  });

  await t.test("an address that holds too many feeds gets a problem document, until it closes one", async () => {
    const feeds = [];
    while (feeds.length < AT_ONCE) feeds.push((await send("/v1/feed", token)).stream);
    const { status, headers, stream } = await send("/v1/me", token);
    assert.deepEqual([status, headers["retry-after"], (await json(stream)).code], [429, "1", "rate_limited"]);
    for (const feed of feeds) feed.close();
    await eventually(async () => (await call("/v1/me", token)).kind === "seat");
  });

  await t.test("a server that is down gives the 503 that clients repeat", async () => {
    await server.kill();
    for (const request of [
      [feed, token],
      ["/v1/turns/claim", OPERATOR, { bots: ["scout"] }],
    ]) {
      const { status, headers, stream } = await send(...request);
      assert.deepEqual([status, headers["retry-after"], (await json(stream)).code], [503, "1", "not_ready"]);
    }
  });

  await t.test("the logs hold the requests, and no ticket or token", async () => {
    await eventually(async () => /"GET \/v1\/feed" 200.*"GET \/v1\/feed" 503/s.test(await read("wardroom.access.log")));
    assert.match(await read("wardroom.error.log"), /POST \/v1\/turns\/claim/);
    for (const log of ["access.log", "wardroom.access.log", "wardroom.error.log"]) {
      for (const secret of [ticket, token, OPERATOR]) assert.ok(!(await read(log)).includes(secret), log);
    }
  });
});
