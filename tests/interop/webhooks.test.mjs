// Webhooks that the Standard Webhooks library signs, and ones with the headers that GitLab sends.

import assert from "node:assert/strict";
import { createHmac, generateKeyPairSync, randomBytes, randomUUID, sign } from "node:crypto";
import { readdir, readFile } from "node:fs/promises";
import { join } from "node:path";
import { test } from "node:test";
import { Webhook, WebhookAsymmetric, WebhookAsymmetricSigner } from "standardwebhooks";
import { Server } from "./support.mjs";

const BODY = '{"type": "invoice.paid"}';
const newSecret = () => `whsec_${randomBytes(32).toString("base64")}`;

/** A server with the webhook `in`, and a function that delivers to it. */
async function start(t, secret, settings = "") {
  const config = `[bots.lead]\n[webhooks.in]\nbot = "lead"\nsecret_env = "HOOK_SECRET"\n${settings}`;
  const server = await Server.start(t, config, { HOOK_SECRET: secret, WARDROOM_LOG: "debug" });
  const deliver = async (headers, body = BODY) => {
    const response = await fetch(`${server.url}/v1/hooks/in`, { method: "POST", headers, body });
    return { ...JSON.parse((await response.text()) || "{}"), status: response.status, headers: response.headers };
  };
  const accepted = async (headers, body) => {
    const { status, id, detail } = await deliver(headers, body);
    assert.equal(status, 202, detail);
    return id;
  };
  const refused = async (headers, why, body) => {
    const { status, detail } = await deliver(headers, body);
    assert.equal(status, 401);
    assert.match(detail, why);
  };
  const brief = async (id) => (await server.get(`/v1/assignments/${id}`)).brief;
  const rootCount = async () => (await server.get("/v1/roots")).roots.length;
  return { server, deliver, accepted, refused, brief, rootCount };
}

/** The headers of a message that each of `signers` has signed, `age` seconds ago. */
function signed(signers, { id = `msg_${randomUUID()}`, age = 0, body = BODY, prefix = "webhook" } = {}) {
  const at = new Date(Date.now() - age * 1000);
  return {
    [`${prefix}-id`]: id,
    [`${prefix}-timestamp`]: `${Math.floor(at / 1000)}`,
    [`${prefix}-signature`]: [signers]
      .flat()
      .map((signer) => signer.sign(id, at, body))
      .join(" "),
  };
}

test("a signature gets in, beside others and under Svix's names, if it covers what was sent", async (t) => {
  const secret = newSecret();
  const [current, retired, unknown] = [new Webhook(secret), new Webhook(newSecret()), { sign: () => "v9,?" }];
  const { accepted, refused, brief, rootCount } = await start(t, secret);
  assert.equal(await brief(await accepted(signed(current))), BODY);
  await accepted(signed([retired, unknown, current]));
  await accepted(signed(current, { prefix: "svix" }));

  await refused(signed(retired), /no signature matches/);
  await refused(signed(current), /no signature matches/, `${BODY} `);
  for (const change of [{ "webhook-id": "msg_other" }, { "webhook-timestamp": "1" }, { "webhook-signature": "v1," }]) {
    await refused({ ...signed(current), ...change }, /no signature matches/);
  }
  assert.equal(await rootCount(), 3);
});

test("a timestamp must be near the server's clock, on either side", async (t) => {
  const secret = newSecret();
  const { accepted, refused } = await start(t, secret);
  await accepted(signed(new Webhook(secret), { age: 120 }));
  await accepted(signed(new Webhook(secret), { age: -290 }));
  await refused(signed(new Webhook(secret), { age: 310 }), /is \d+ seconds behind the server's clock/);
  await refused(signed(new Webhook(secret), { age: -480 }), /is \d+ seconds ahead of the server's clock/);
});

test("a repeat gets the first answer, whatever headers are added or renamed", async (t) => {
  const secret = newSecret();
  const { server, accepted } = await start(t, secret);
  const attempt = (more) => signed(new Webhook(secret), { id: "msg_1", ...more });
  const first = await accepted(attempt({ age: 60 }));
  await server.restart();
  assert.equal(await accepted(attempt()), first);
  assert.equal(await accepted({ ...attempt(), "x-github-delivery": "new", "idempotency-key": "new" }), first);
  assert.equal(await accepted({ ...attempt({ prefix: "svix" }), "webhook-id": "new" }), first);
});

test("a secret with no prefix may be base64 or the key itself, and an expired signature is not GitHub's", async (t) => {
  const secret = randomBytes(24).toString("hex");
  const raw = new Webhook(secret, { format: "raw" });
  const { accepted, refused } = await start(t, secret);
  await accepted(signed(new Webhook(secret)));
  await accepted(signed(raw));

  const expired = signed(raw, { age: 3600 });
  const asGitHubs = `sha256=${Buffer.from(expired["webhook-signature"].slice(3), "base64").toString("hex")}`;
  const content = `${expired["webhook-id"]}.${expired["webhook-timestamp"]}.${BODY}`;
  assert.equal(asGitHubs, `sha256=${createHmac("sha256", secret).update(content).digest("hex")}`);
  await refused({ "x-hub-signature-256": asGitHubs }, /could be an expired Webhook-Signature/, content);
});

test("a whsec_ secret signs any body in GitHub's way", async (t) => {
  const [secret, body] = [newSecret(), `msg_1.1799000000.${BODY}`];
  const { accepted } = await start(t, secret);
  await accepted({ "x-hub-signature-256": `sha256=${createHmac("sha256", secret).update(body).digest("hex")}` }, body);
});

test("a signature does not stand for a second id and body", async (t) => {
  const secret = newSecret();
  const { accepted, refused } = await start(t, secret);
  const at = new Date();
  const seconds = `${Math.floor(at / 1000)}`;
  const signature = new Webhook(secret).sign("msg_1", at, `${seconds}.rest`);
  const headers = { "webhook-id": "msg_1", "webhook-timestamp": seconds, "webhook-signature": signature };
  await accepted(headers, `${seconds}.rest`);
  await refused({ ...headers, "webhook-id": `msg_1.${seconds}` }, /holds a dot/, "rest");
});

test("a signature covers the bytes as sent, and ill-formed Unicode is replaced afterwards", async (t) => {
  const secret = newSecret();
  const { accepted, brief } = await start(t, secret);
  const body = Buffer.concat([Buffer.from('["Placed \\ud83c", "'), Buffer.from([0xf0, 0x9f]), Buffer.from('"]')]);
  const id = await accepted(signed(new Webhook(secret), { body }), body);
  assert.deepEqual(JSON.parse(await brief(id)), ["Placed \ufffd", "\ufffd"]);
});

test("a public key takes signatures for its endpoint, and is no secret", async (t) => {
  const signer = new WebhookAsymmetricSigner(`whsk_${randomBytes(32).toString("base64")}`);
  const signingFor = (endpoint) => ({ sign: (...message) => signer.sign(endpoint, ...message) });
  const key = signer.publicKey();
  const { deliver, accepted, refused } = await start(t, key, 'endpoint_id = "ep_1"');
  await accepted(signed(signingFor("ep_1")));
  await refused(signed(signingFor("ep_2")), /no signature matches/);
  await refused(signed(signingFor("ep_1"), { age: 310 }), /behind/);
  await refused(signed(new Webhook(key, { format: "raw" })), /no signature matches/);
  await refused({ authorization: `Bearer ${key}`, "x-gitlab-token": key }, /send the webhook's secret/);

  const { headers } = await deliver({ ...signed(signingFor("ep_1")), "webhook-challenge": "c2FsdA==" });
  const endpoint = new WebhookAsymmetric("ep_1", [key]);
  endpoint.verifyEndpointVerificationResponse("c2FsdA==", headers.get("webhook-challenge-response"));
});

test("a public key with no endpoint takes v1a signatures", async (t) => {
  const { publicKey, privateKey } = generateKeyPairSync("ed25519");
  const key = WebhookAsymmetric.formatPublicKey(publicKey.export({ type: "spki", format: "der" }));
  const content = (id, at, body) => Buffer.from(`${id}.${Math.floor(at / 1000)}.${body}`);
  const signer = { sign: (...message) => `v1a,${sign(null, content(...message), privateKey).toString("base64")}` };
  const { accepted, refused } = await start(t, key);
  await accepted(signed(signer));
  await refused(signed(signer), /no signature matches/, "{}");
});

test("a challenge is answered and begins no work", async (t) => {
  const secret = newSecret();
  const [sender, challenge] = [new Webhook(secret), randomBytes(32).toString("base64")];
  const { deliver, refused, rootCount } = await start(t, secret);
  const { status, headers } = await deliver({ ...signed(sender), "webhook-challenge": challenge });
  sender.verifyEndpointVerificationResponse(challenge, headers.get("webhook-challenge-response"));
  await refused({ "webhook-challenge": challenge }, /send the webhook's secret/);
  assert.deepEqual([status, await rootCount()], [202, 0]);
});

/** GitLab makes a new webhook UUID for each attempt, and gives one event UUID to a whole chain of events. */
function fromGitLab(delivery, more) {
  return {
    "content-type": "application/json",
    "x-gitlab-event": "Merge Request Hook",
    "x-gitlab-event-uuid": "9cebe914-4827-408f-b014-cfa23a47a35f",
    "x-gitlab-webhook-uuid": randomUUID(),
    "idempotency-key": delivery,
    ...more,
  };
}

test("GitLab gets in with its secret token, and only its retry is a repeat", async (t) => {
  const token = { "x-gitlab-token": "the secret token" };
  const { accepted, refused, brief } = await start(t, "the secret token");
  const first = await accepted(fromGitLab("d-1", token));
  assert.equal(await brief(first), `Event: Merge Request Hook\n\n${BODY}`);
  assert.equal(await accepted(fromGitLab("d-1", token)), first);
  assert.notEqual(await accepted(fromGitLab("d-2", token)), first);
  await accepted(fromGitLab("d-3", { ...token, ...signed(new Webhook(newSecret()), { id: "d-3" }) }));
  await refused(fromGitLab("d-4", { "x-gitlab-token": "the secret" }), /X-Gitlab-Token/);
});

test("GitLab gets in with its signing token, which is then in no brief, log or file", async (t) => {
  const secret = newSecret();
  const { server, accepted, brief } = await start(t, secret);
  const body = JSON.stringify({ object_kind: "note", note: `The token is ${secret}` });
  const signature = signed(new Webhook(secret), { id: "d-1", body });
  const id = await accepted(fromGitLab("d-1", { "x-gitlab-token": "another", ...signature }), body);
  assert.match(await brief(id), /The token is \*\*\*/);
  await accepted(fromGitLab("d-2", { "x-gitlab-token": secret }), body);

  await server.kill("SIGTERM");
  const files = (await readdir(server.home, { recursive: true, withFileTypes: true })).filter((it) => it.isFile());
  const stored = await Promise.all(files.map((file) => readFile(join(file.parentPath, file.name), "latin1")));
  assert.match(stored.join(), /The token is/);
  assert.ok(![server.log, ...stored].some((text) => text.includes(secret.slice("whsec_".length))));
});
