// The inspector shows the operator what was spent.

import assert from "node:assert/strict";
import { TEAM } from "./stories.mjs";
import { assertSound, region, Server, shows, signedIn, signedInAs, test } from "./support.mjs";

test("spend is listed by person, leads to one person's bots and days, and is the operator's alone", async (t) => {
  const server = await Server.start(t, TEAM);
  const [ann, bob] = [await server.token("person", "shop/<b>ann"), await server.token("person", "Bob")];
  for (const [token, bot, cost] of [
    [ann, "scout", 1.5],
    [ann, "writer", 2],
    [bob, "scout", 0.25],
  ]) {
    await server.post(`/v1/bots/${bot}/messages`, { text: "Hello" }, token);
    const turn = await server.claim(bot);
    const step = await server.inTurn(turn, "steps", { key: "ask", kind: "model", name: "small" });
    await server.inTurn(turn, `steps/${step.id}`, { usage: { input_tokens: 1000, cost } });
  }
  const page = await signedIn(t, server, "/inspector#/spend");
  const rows = region(page, "Spend").getByRole("row");
  await shows(rows, /shop\/<b>ann\s*3\.50 USD\s*2\s*2,000/);
  await shows(rows, /Total\s*3\.75 USD/);
  await assertSound(page, "spend");
  await page.getByRole("link", { name: "shop/<b>ann" }).click();
  await shows(rows, /writer\s*2\.00 USD/);
  await shows(rows, /Total\s*3\.50 USD/);

  const own = await signedInAs(t, server, bob, "/inspector#/roots");
  await own.getByRole("link", { name: "Bots", exact: true }).waitFor();
  assert.equal(await own.getByRole("link", { name: "Spend" }).count(), 0);
});
