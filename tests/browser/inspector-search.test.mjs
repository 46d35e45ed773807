// Finding work in the inspector's lists.

import assert from "node:assert/strict";
import { answered, claimWithSteps, startShop, takeStep } from "./shop.mjs";
import { seatedRoom, TEAM } from "./stories.mjs";
import { assertSound, DESKTOP, eventually, group, PHONE, region, Server, shows, signedIn, test } from "./support.mjs";

/** Waits until a list has exactly these titles. */
function listed(page, name, ...wanted) {
  const titles = page.getByRole("list", { name }).locator("strong");
  return eventually(async () => String(await titles.allTextContents()) === String(wanted));
}

const search = (page, words) => page.getByRole("searchbox", { name: "Search" }).fill(words);

test("a root is found by its words, its person, its metadata or a step, and a hit leads to that step", async (t) => {
  const server = await startShop(t);
  const text = "Where is my teapot? It is order 4711.";
  const ann = await server.token("person", "Ann Müller");
  const root = await answered(server, "openai", { text, metadata: { ticket: "T-88", urgent: true } }, ann);
  for (let n = 1; n <= 30; n++) await server.post("/v1/bots/worker/messages", { text: `Errand ${n}.`, thread: "new" });
  const page = await signedIn(t, server, "/inspector");
  for (const words of ["TEAPOT", "muller", "T-88"]) {
    await search(page, "errand 7");
    await listed(page, "Roots", "Errand 7.");
    await search(page, words);
    await listed(page, "Roots", text);
  }
  await search(page, 'teapot" OR (kettle');
  await page.getByText("No root matches").waitFor();
  await page.getByText("system prompt is not searched").waitFor();

  await search(page, "lost_in_depot");
  await shows(page.getByRole("listitem"), /ticket=T-88.*2,400 tokens.*lost_in_depot/);
  await assertSound(page, "search");
  const phone = await signedIn(t, server, "/inspector#/roots?q=lost_in_depot", { ...PHONE, colorScheme: "dark" });
  await group(phone, "Matches").waitFor();
  await assertSound(phone, "search");
  await group(page, "Matches").getByRole("link").first().click();
  await shows(group(region(page, "Step"), "Result").locator("mark"), "lost_in_depot");
  await page.goBack();
  assert.equal(await page.getByRole("searchbox", { name: "Search" }).inputValue(), "lost_in_depot");

  await page.goto(`${server.url}/inspector#/roots/${root}`);
  await page.getByRole("link", { name: "ticket=T-88" }).click();
  await listed(page, "Roots", text);
  await page.getByLabel("Metadata").fill("ticket");
  await page.keyboard.press("Enter");
  await shows(page.getByRole("alert"), "key=value");
});

test("a link that is followed right after a key still leads on, and Back finds the words", async (t) => {
  const server = await Server.start(t, TEAM);
  for (const text of ["Draft my toast", "Look around"]) await server.ask("scout", text);
  const page = await signedIn(t, server, "/inspector#/roots");
  await listed(page, "Roots", "Look around", "Draft my toast");
  await page.getByRole("searchbox", { name: "Search" }).evaluate((box) => {
    box.value = "toast";
    box.dispatchEvent(new Event("input"));
    document.querySelector("nav a[href='#/rooms']").click();
  });
  await page.getByRole("heading", { name: "Rooms", exact: true }).waitFor();
  await page.goBack();
  await listed(page, "Roots", "Draft my toast");
});

test("a hit in a message that steered running work leads to that message", async (t) => {
  const server = await Server.start(t, TEAM);
  await server.ask("writer", "Draft my toast");
  await server.claim("writer");
  await server.ask("writer", "Its tone is stiff, so mention it is a wedding");
  const page = await signedIn(t, server, "/inspector");
  await page.getByRole("searchbox").pressSequentially("it wedding", { delay: 240 });
  await group(page, "Matches").getByRole("link", { name: "wedding" }).click();
  await shows(group(page, "Later messages"), "mention it is a wedding");
  assert.deepEqual(await group(page, "Later messages").locator("mark").allTextContents(), ["it", "wedding"]);
});

test("a date is a day where the reader is", async (t) => {
  const server = await Server.start(t, TEAM);
  const { created_at } = await server.get(`/v1/assignments/${await server.ask("scout", "Look around")}`);
  // At any moment, the day in at least one of these zones is not that of UTC.
  for (const timezoneId of ["Pacific/Kiritimati", "Pacific/Pago_Pago"]) {
    const day = (shift) =>
      new Date(Date.parse(created_at) + shift * 86_400_000).toLocaleDateString("sv", { timeZone: timezoneId });
    const page = await signedIn(t, server, "/inspector", { ...DESKTOP, timezoneId });
    await page.getByLabel("From", { exact: true }).fill(day(1));
    await page.getByText("No root matches").waitFor();
    await page.getByLabel("To", { exact: true }).fill(day(0));
    await page.getByLabel("From", { exact: true }).fill(day(0));
    await listed(page, "Roots", "Look around");
    await page.getByLabel("To", { exact: true }).fill(day(-1));
    await page.getByText("No root matches").waitFor();
  }
});

test("filters, rows and hits reach a helper that failed under a root that completed", async (t) => {
  const server = await Server.start(t, TEAM);
  await server.ask("lead", "Settle the March accounts");
  await server.delegate("lead", ["mailer"], "Post the quince invoice");
  const turn = await server.claim("mailer");
  const { id } = await server.inTurn(turn, "effects", { label: "mail.send" });
  await server.inTurn(turn, `effects/${id}`, { result: "uncertain", why: "It timed out" });
  await server.inTurn(turn, "end", { kind: "failed", text: "The mail server is down" });
  await server.complete(await server.claim("lead"), "All done.");
  await server.ask("scout", "Look around");

  const page = await signedIn(t, server, "/inspector");
  await shows(page.getByRole("listitem"), /Completed.*1 failed below.*1 uncertain effect/);
  await assertSound(page, "roots-below");
  for (const [label, value] of [
    ["Status", "Failed"],
    ["Bot", "mailer"],
    ["Tree", "Has an uncertain effect"],
  ]) {
    await page.getByLabel(label).selectOption(value);
    await listed(page, "Roots", "Settle the March accounts");
    await page.getByLabel(label).selectOption("Any");
    await listed(page, "Roots", "Look around", "Settle the March accounts");
  }
  await page.getByLabel("Status").selectOption("Failed");
  await page.getByLabel("Apply them to").selectOption("The root only");
  await page.getByRole("link", { name: "Clear the filters" }).click();
  await listed(page, "Roots", "Look around", "Settle the March accounts");

  await search(page, "quince");
  await shows(group(page, "Matches"), "mailer · brief");
  await group(page, "Matches").getByRole("link").first().click();
  await shows(region(page, "Assignment"), /#1 mailerFailed/);
});

test("a room is found by a line or a part of its ref, and the hit leads to that line", async (t) => {
  const server = await Server.start(t, "[limits]\nseat_rate = 0");
  const room = await seatedRoom(server, "Plan the picnic", ["Ann", "Bo"], { ref: "team-north-7" });
  await seatedRoom(server, "Plan the move", ["Cy"]);
  for (const [n, { token }] of room.seats.entries())
    await server.post("/v1/room/say", { text: ["Who has a gazebo?", "Not me."][n], to: "room" }, token);
  const page = await signedIn(t, server, "/inspector#/rooms");
  await search(page, "north");
  await listed(page, "Rooms", "Plan the picnic");
  await search(page, "gazebo");
  await group(page, "Matches").getByRole("link", { name: "gazebo" }).click();
  await shows(region(page, "Conversation").locator("[aria-current]"), /Ann.*Who has a gazebo/);
});

test("a hit names its bot and step, and words that it repeats are shown once", async (t) => {
  const server = await startShop(t);
  const text = "Please collect the stand mixer from my house";
  await server.ask("worker", text);
  const turn = await claimWithSteps(server, "worker");
  await takeStep(server, turn, { name: "classify", input: `Customer says: ${text}` }, { output: "collection" });
  await takeStep(server, turn, { name: "book" }, { output: "One mixer, from Leeds" });
  const page = await signedIn(t, server, "/inspector#/roots?q=mixer");
  await shows(group(page, "Matches"), /worker · classify.*worker · book/);
  assert.deepEqual(await group(page, "Matches").getByRole("link").allTextContents(), [
    `worker · brief${text}`,
    "worker · classifyRepeats the words above",
    "worker · bookOne mixer, from Leeds",
  ]);
});
