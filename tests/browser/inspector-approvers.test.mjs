// An approver decides a card in the inspector, without being able to read its tree.

import assert from "node:assert/strict";
import { assertSound, button, eventually, group, Server, shows, signedInAs, test } from "./support.mjs";

const CONFIG = 'bots.refunds = { approvers = ["Sam"] }';

/** Has a worker raise an approval in the work of this token's person. Gives the card. */
async function askForRefund(server, token) {
  await server.post(
    "/v1/bots/refunds/messages",
    { text: "My <b>kettle</b> leaks", metadata: { order: "A-17" } },
    token,
  );
  return server.inTurn(await server.claim("refunds"), "cards", { kind: "approval", title: "Refund 30 EUR?" });
}

test("an approver sees who asked and why, and decides", async (t) => {
  const server = await Server.start(t, CONFIG);
  const issuer = await server.post("/v1/tokens", { kind: "issuer", name: "shop", bots: ["refunds"] });
  const ann = await server.post("/v1/tokens", { kind: "person", name: "ann" }, issuer.token);
  await server.post("/v1/bots/refunds/messages", { text: "My floor is wet" }, ann.token);
  await server.complete(await server.claim("refunds"), "What happened?");
  const card = await askForRefund(server, ann.token);
  const page = await signedInAs(t, server, await server.token("person", "Sam"), "/inspector#/waiting");
  for (const words of ["shop/ann", "My floor is wet", "What happened?", "My <b>kettle</b> leaks", "A-17"]) {
    await shows(group(page, "Who asked, and why"), words);
  }
  assert.equal(await group(page, "Card: approval").getByRole("link").count(), 0);
  await assertSound(page, "approver");
  await button(page, "Allow").click();
  await eventually(async () => (await server.get(`/v1/cards/${card.id}`)).decided_by?.name === "Sam");
});

test("an approver is offered no decision in their own work", async (t) => {
  const server = await Server.start(t, CONFIG);
  const sam = await server.token("person", "Sam");
  const card = await askForRefund(server, sam);
  const page = await signedInAs(t, server, sam, `/inspector#/roots/${card.root_id}`);
  await shows(group(page, "Card: approval").first(), "It waits for an approver");
  assert.equal(await button(page, "Allow").count(), 0);
});
