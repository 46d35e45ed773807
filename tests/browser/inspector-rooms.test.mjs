// Rooms in the inspector.

import assert from "node:assert/strict";
import { readFile } from "node:fs/promises";
import { ACTS } from "../../web/inspector/room-words.js";
import { playUntil, seatedRoom } from "./stories.mjs";
import {
  assertSound,
  button,
  DESKTOP,
  eventually,
  FAILED_REQUEST,
  open,
  PHONE,
  region,
  Server,
  shows,
  signedIn,
  signedInAs,
  tabTo,
  test,
} from "./support.mjs";

const CONFIG = "[limits]\nseat_rate = 0";
const DINNER = "Plan a team dinner next Friday with a budget of €240, and write the invitation";

async function logOf(server, id) {
  return (await server.get(`/v1/rooms/${id}/events?limit=1000`)).events;
}

test("it follows a room, slides back to what a seat saw, and downloads a result", async (t) => {
  const server = await Server.start(t, CONFIG);
  const room = await seatedRoom(server, DINNER, ["Ann", "Bo", "Cy"], { ref: "team-7" });
  const [, bo] = room.seats;
  const page = await signedIn(t, server, "/inspector#/rooms");
  await tabTo(page, page.getByRole("link", { name: "Plan a team dinner" }));
  await page.keyboard.press("Enter");
  await shows(region(page, "Seats"), "It waits for Ann, Bo and Cy to sign the charter.");
  await playUntil(server, room, "decide");
  await server.post("/v1/room/say", { text: "I am saving for a kayak", to: "private" }, bo.token);
  await shows(region(page, "Plans"), "No votes");
  await assertSound(page, "room-decide");
  await playUntil(server, room, "live");

  const download = region(page, "Results").getByRole("button", { name: /Download.*budget/i });
  await tabTo(page, download);
  const [file] = await Promise.all([page.waitForEvent("download"), page.keyboard.press("Enter")]);
  assert.match(file.suggestedFilename(), /budget.*\.csv$/);
  assert.match(await readFile(await file.path(), "utf8"), /240/);
  await assertSound(page, "room-live");

  const events = await logOf(server, room.id);
  const vote = events.find(({ sender, payload }) => sender === bo.seat && payload.kind === "plan");
  await page.getByLabel("Seen by").selectOption("Bo");
  await page.getByRole("slider").fill(String(vote.seq - 1));
  await shows(region(page, "Seat"), /For Bo alone.*day.*Vote for this plan/);
  assert.equal(await region(page, "Results").count(), 0);
  assert.doesNotMatch(await page.locator("body").textContent(), /kayak/);
  await button(page, "Next event").click();
  await shows(region(page, "Timeline"), "Bo voted for");
  await shows(region(page, "What changed"), "lightswas dayis night");
  await assertSound(page, "room-past");

  await page.waitForURL(`${server.url}/inspector#/rooms/${room.id}?as=${bo.seat}&at=${vote.seq}`);
  const other = await signedIn(t, server, page.url().slice(server.url.length), { ...PHONE, colorScheme: "dark" });
  await shows(region(other, "Seat"), /For Bo alone.*night/);
  await assertSound(other, "room-past");

  // The same event did not turn a watcher's lights.
  await page.getByLabel("Seen by").selectOption("A watcher");
  await region(page, "Seat").waitFor({ state: "detached" });
  assert.match(await region(page, "What changed").locator("ul").textContent(), /^(?!.*lights).*votes/);

  await other.getByRole("slider").fill("1");
  await other.getByText("Bo had not joined yet").waitFor();
  await shows(region(other, "What changed"), "phaseis gather");
  await server.post("/v1/room/finish", {}, room.seats[0].token);
  await button(other, "Now").tap();
  await shows(region(other, "Timeline"), "ended the room: finished");
  await region(other, "Results").waitFor();
  await assertSound(other, "room-ended");

  const { Act } = JSON.parse(await readFile(new URL("../../schema/room-event.schema.json", import.meta.url))).$defs;
  const types = Act.oneOf.map(({ properties }) => properties.type.enum[0].replace("coalition.", ""));
  assert.deepEqual(Object.keys(ACTS).toSorted(), types.toSorted());
});

test("rooms are filtered and paged, and a person sees only their own, as it is now", async (t) => {
  const server = await Server.start(t, CONFIG);
  const ann = await server.token("person", "Ann");
  const hers = await server.post("/v1/rooms", { goal: DINNER, name: "Ann", seats: 2, ref: "café/7 &" }, ann);
  const others = [];
  for (let n = 1; n <= 25; n++) others.push(await seatedRoom(server, `Errand ${n}.`, ["Bo"]));
  await server.post("/v1/room/finish", {}, others[2].seats[0].token);
  const page = await signedIn(t, server, "/inspector#/rooms");
  const listed = (tab, goal) => {
    const titles = tab.getByRole("list", { name: "Rooms" }).locator("strong");
    return eventually(async () => String(await titles.allTextContents()) === goal);
  };
  await page.getByRole("link", { name: "Older" }).waitFor();
  await assertSound(page, "rooms");
  await page.getByRole("link", { name: "Older" }).click();
  await listed(page, DINNER);
  await page.getByLabel("Phase").selectOption("Ended");
  await listed(page, "Errand 3.");
  await page.getByLabel("Ref").fill(" café/7 & ");
  await page.keyboard.press("Enter");
  await page.getByText("No room matches").waitFor();
  await page.getByLabel("Phase").selectOption("Any");
  await listed(page, DINNER);

  const own = await open(t, `${server.url}/inspector#/rooms`, { expected: FAILED_REQUEST });
  await own.getByLabel("paste a token").fill(ann);
  await button(own, "Sign in").click();
  await listed(own, DINNER);
  await own.goto(`${server.url}/inspector#/rooms/${hers.room_id}?at=1&as=${hers.seat}`);
  await shows(region(own, "Seats"), "Ann to sign the charter, and for 1 seat to be taken");
  assert.equal(await own.getByRole("slider").count(), 0);
  await own.goto(`${server.url}/inspector#/rooms/${others[0].id}`);
  await own.getByText("This room cannot be shown").waitFor();
});

test("markup and very long words stay text, and in their place, in a room of 32", async (t) => {
  const server = await Server.start(t, CONFIG);
  const words = `<img src=x onerror=alert(1)><b id=planted>${"W".repeat(150)}</b>`;
  const names = [`<b id=planted>${"W".repeat(26)}`, "Bo"];
  const room = await seatedRoom(server, `Write ${words}`, names, { ref: words.slice(0, 100) });
  await playUntil(server, room, "live");
  await server.post("/v1/room/say", { text: words, to: "room" }, room.seats[0].token);
  const said = (await logOf(server, room.id)).find(({ payload }) => payload?.source === "chat");
  const crowd = await seatedRoom(server, words, [names[0], ...Array.from({ length: 31 }, (_, n) => `Guest ${n}`)]);

  const pages = {
    rooms: "rooms",
    room: `rooms/${room.id}?as=${room.seats[0].seat}&at=${said.seq}`,
    crowd: `rooms/${crowd.id}`,
  };
  for (const device of [PHONE, { ...DESKTOP, colorScheme: "dark" }]) {
    const page = await signedIn(t, server, "/inspector", device);
    for (const [name, path] of Object.entries(pages)) {
      await page.goto(`${server.url}/inspector#/${path}`);
      await page.reload();
      await page.getByText("<img src=x onerror=alert(1)><b id=planted>WWW").first().waitFor();
      if (name === "room") await region(page, "Seat").waitFor();
      await page.locator("details").evaluateAll((all) => all.map((details) => details.setAttribute("open", "")));
      await assertSound(page, `long-${name}`);
      assert.equal(await page.locator("img, #planted").count(), 0, name);
    }
  }
});

test("a room's opener reads its whole conversation, and no private line", async (t) => {
  const server = await Server.start(t, CONFIG);
  const ann = await server.token("person", "Ann");
  const owner = await server.post("/v1/rooms", { goal: DINNER, name: "Ann", seats: 2 }, ann);
  const bo = await server.post("/v1/room/join", { invite: owner.invite, name: "Bo" });
  await playUntil(server, { seats: [owner, bo] }, "live");
  const say = ({ token }, text, to = "room") => server.post("/v1/room/say", { text, to }, token);
  await say(owner, `${"The terrace is lovely. ".repeat(20)}Book the terrace.`);
  await say(bo, "I am saving for a kayak", "private");
  for (let n = 1; n <= 60; n++) await say(n % 2 ? bo : owner, `Remark ${n}.`);

  const page = await signedInAs(t, server, ann, `/inspector#/rooms/${owner.room_id}`);
  const conversation = region(page, "Conversation");
  await shows(conversation, /Bo.*Remark 59\..*Ann.*Remark 60\./);
  await assertSound(page, "room-conversation");
  await conversation.getByRole("button", { name: "Show earlier lines" }).click();
  await shows(conversation, /Book the terrace.*Remark 1\./);
  assert.doesNotMatch(await page.locator("body").textContent(), /kayak/);
  await say(bo, "See you there");
  await shows(conversation, "See you there");
  await page.getByLabel("Find a line").fill("remark 33");
  await shows(conversation, "1 line");
});
