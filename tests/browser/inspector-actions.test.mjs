// The inspector offers only what would work, links what it names, and says how things stand now.

import assert from "node:assert/strict";
import { cutInvoice, TEAM } from "./stories.mjs";
import {
  assertSound,
  button,
  eventually,
  FAILED_REQUEST,
  group,
  region,
  Server,
  shows,
  signedIn,
  signedInAs,
  test,
} from "./support.mjs";

const fail = async (server, bot) => server.inTurn(await server.claim(bot), "end", { kind: "failed", text: "It broke" });

test("Retry is offered only where it would work, and a retried tree links to its retry", async (t) => {
  const server = await Server.start(t, TEAM);
  const failed = await server.ask("scout", "Look around");
  await fail(server, "scout");
  const page = await signedIn(t, server, `/inspector#/roots/${failed}`);
  await button(page, "Retry").click();
  await page.getByRole("link", { name: "An earlier attempt" }).click();
  await page.getByRole("link", { name: "Open the retry" }).waitFor();
  assert.equal(await button(page, "Retry").count(), 0);
  await page.getByRole("link", { name: "Open the retry" }).click();
  await shows(region(page, "Assignment"), "Queued");

  const runtime = await server.token("runtime", "crm");
  const job = await server.post("/v1/jobs", { bot_ids: ["writer"], message: "Draft it" }, runtime);
  await server.post(`/v1/assignments/${job.id}/cancel`, {});
  await page.goto(`${server.url}/inspector#/roots/${job.id}`);
  await shows(region(page, "Assignment"), "It cannot be retried: a job's root runs nothing itself");
  assert.equal(await button(page, "Retry").count(), 0);
  await page.getByRole("treeitem", { name: "#1 writer" }).click();
  await button(page, "Retry").waitFor();
});

test("another's thread can be read, but has no Send", async (t) => {
  const server = await Server.start(t, TEAM);
  const ann = await server.token("person", "Ann");
  const { id, thread_id } = await server.post("/v1/bots/writer/messages", { text: "Draft my toast" }, ann);
  const page = await signedIn(t, server, `/inspector#/roots/${id}`);
  await page.getByRole("link", { name: "Read it" }).click();
  await shows(region(page, "Transcript"), "Draft my toast");
  await shows(page.getByRole("note"), "this thread is Ann's");
  assert.equal(await button(page, "Send").count(), 0);

  const own = await signedInAs(t, server, ann, `/inspector#/bots/writer?thread=${thread_id}`);
  await own.getByLabel("Message").fill("Keep it short");
  await button(own, "Send").click();
  await shows(region(own, "Transcript"), "Keep it short");
});

test("the id of a child, a turn or a card leads to its assignment", async (t) => {
  const server = await Server.start(t, TEAM);
  const root = await server.ask("lead", "Plan the trip");
  await server.delegate("lead", ["scout"], "Find a hotel");
  const turn = await server.claim("scout");
  await server.inTurn(turn, "end", { kind: "needs_input", cards: [{ kind: "approval", title: "Book it?" }] });
  const [card] = (await server.get("/v1/cards")).cards;
  const page = await signedIn(t, server, "/inspector");
  for (const id of [`${root}-1`, turn.id, card.id]) {
    await page.goto(`${server.url}/inspector#/roots/${id}`);
    await shows(region(page, "Assignment"), "#1 scout");
    await page.getByRole("link", { name: "Bots", exact: true }).click();
  }
});

test("once an effect is resolved, no page says that it may have happened", async (t) => {
  const server = await Server.start(t, TEAM);
  const root = await cutInvoice(server);
  const page = await signedIn(t, server, `/inspector#/roots/${root}`);
  const holdUps = region(page, "Hold-ups");
  await shows(region(page, "Assignment"), "may have happened");
  await holdUps.getByLabel("How do you know?").fill("It is not in the sent folder");
  await button(holdUps, "It did not").click();
  await shows(region(page, "Assignment"), "As settled since: mail.send did not happen.");
  await shows(
    group(page, "Effect: mail.send"),
    /Did not happen.*The operator settled it: It is not in the sent folder/s,
  );
  await shows(page.getByRole("treeitem", { name: "Outward mail.send" }), "Did not happen");
  assert.doesNotMatch(await region(page, "Tree").textContent(), /may have happened/);
  assert.doesNotMatch(await region(page, "Assignment").textContent(), /may have happened/);
  await assertSound(page, "resolved");

  await page.getByRole("link", { name: "Read it" }).click();
  await shows(region(page, "Transcript"), "As it stands now: mail.send did not happen.");
  await page.getByRole("link", { name: "Roots" }).click();
  await shows(page.getByRole("listitem"), "None of its effects is in doubt");
});

test("every list goes on refreshing after a 500", async (t) => {
  const server = await Server.start(t, TEAM);
  const page = await signedIn(t, server, "/inspector", { expected: FAILED_REQUEST });
  for (const name of ["rooms", "units", "bots", "roots"]) {
    await page.goto(`${server.url}/inspector#/${name}`);
    await page.getByText("Loading…").waitFor({ state: "detached" });
    const isList = ({ pathname, searchParams }) => pathname === `/v1/${name}` && !searchParams.has("state");
    await page.route(isList, (route) => route.fulfill({ status: 500, body: "" }));
    await shows(page.getByRole("alert"), "The server said 500");
    await page.unroute(isList);
    await page.getByRole("alert").waitFor({ state: "detached" });
  }
  await server.ask("scout", "Look around");
  await page.getByRole("link", { name: "Look around" }).waitFor();
});

test("the next page of a list is shown from its head", async (t) => {
  const server = await Server.start(t, TEAM);
  for (let n = 1; n <= 50; n++) {
    await server.post("/v1/bots/scout/messages", { text: `Errand ${n}.`, thread: "new" });
    const cards = [{ kind: "approval", title: `Pay ${n}?` }];
    await server.inTurn(await server.claim("scout"), "end", { kind: "needs_input", cards });
  }
  const page = await signedIn(t, server, "/inspector");
  const isInSight = (locator) =>
    eventually(() =>
      locator.evaluate(
        (element) => element.getBoundingClientRect().top > 0 && element.getBoundingClientRect().bottom < innerHeight,
      ),
    );
  await page.getByRole("link", { name: "Older" }).click();
  await isInSight(page.getByText("Errand 25."));
  await page.getByRole("link", { name: "Waiting" }).first().click();
  await page.getByRole("link", { name: "More" }).click();
  await isInSight(page.getByText("Pay 26?"));
});

test("a reply shows as it is written, in its chat and in its tree, and then once", async (t) => {
  const server = await Server.start(t, TEAM);
  const data = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg==";
  await server.post("/v1/bots/scout/messages", {
    text: "What is it?",
    attachments: [{ media_type: "image/png", data }],
  });
  const turn = await server.claim("scout");
  await server.inTurn(turn, "progress", { delta: "It is <b>" });
  const chat = await signedIn(t, server, "/inspector#/bots/scout");
  const tree = await signedIn(t, server, `/inspector#/roots/${turn.root_id}`);
  const places = [region(chat, "Transcript"), region(tree, "Assignment")];
  for (const place of places) await shows(place, "It is <b>");
  await server.inTurn(turn, "progress", { delta: " a dot" });
  for (const place of places) await shows(place, "It is <b> a dot");
  assert.equal(await chat.getByAltText("An attached image").evaluate((image) => image.naturalWidth), 1);

  await server.complete(turn, "It is <b> a dot, I think");
  for (const place of places) {
    await shows(place, "I think");
    assert.equal(await place.getByText("a dot").count(), 1);
  }
});
