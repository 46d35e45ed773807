// Units in the inspector.

import assert from "node:assert/strict";
import { GitHub } from "../interop/forges/github.mjs";
import { APPROVE, finding, Yard } from "../interop/forges/yard.mjs";
import {
  assertSound,
  button,
  eventually,
  group,
  PHONE,
  region,
  shows,
  signedIn,
  signedInAs,
  test,
} from "./support.mjs";

const MARKUP = '<img src=x onerror="alert(1)">';
/** A page may ask for a run's tree just before that tree begins. */
const EARLY_RUNS = { expected: /status of 404/ };

async function start(t) {
  const forge = new GitHub();
  await forge.start();
  const yard = await Yard.start(t, forge);
  t.after(() => forge.stop());
  return yard;
}

test("a unit is resolved, answered, rebased and recovered from its page", async (t) => {
  const yard = await start(t);
  const gated = { verdict: "request_changes", findings: [finding({ title: MARKUP, line: 2, human_gated: true })] };
  yard.reviewer = (_, round) => (round === 1 ? gated : APPROVE);
  yard.relay.trap("pull.create", (pass) => pass().then(() => undefined));
  const id = await yard.ship({ task: "Greet the customer by name" });
  const page = await signedIn(t, yard.server, "/inspector#/waiting", EARLY_RUNS);
  await shows(page.getByRole("group", { name: "Effect: pull.create" }), "#1 has its marker");
  await page.getByRole("link", { name: "A unit" }).click();
  await shows(page.getByRole("heading", { level: 1 }), "Greet the customer");
  await page.getByLabel("How do you know?").fill("It is listed");
  await page.getByLabel("Its number").fill("1");
  await assertSound(page, "unit-uncertain");
  await button(page, "It happened").click();

  await shows(region(page, "Findings"), `${MARKUP} a.txt:2`);
  await region(page, "Events").getByRole("link", { name: /^ef_/ }).first().click();
  await shows(region(page, "Events").locator("[aria-current]"), "open a pull request into main");
  await page.getByLabel("Your answer").fill("Use the first name");
  await assertSound(page, "unit-idle");
  await button(page, "Answer").click();
  await shows(region(page, "Report"), "merge_ready");
  assert.match(yard.turns.coder[1].brief, /Use the first name/);

  await yard.repo.push("main", { "b.txt": "Elsewhere.\n" });
  await button(page, "Rebase").click();
  await shows(region(page, "Rebases"), "The patch is the same.");
  await page.getByLabel("What should the coder do next?").fill("Add a test");
  await assertSound(page, "unit-ended");
  await button(page, "Recover").click();
  await yard.until(id, "ended", (unit) => unit.rounds === 3);
  await region(page, "Runs").getByRole("link").first().click();
  await page.getByRole("link", { name: "a unit", exact: true }).click();
  await shows(region(page, "Events"), "It is recovered: Add a test");
});

test("a plan lists its units on a phone, and stops", async (t) => {
  const yard = await start(t);
  const usual = yard.coder;
  yard.coder = (turn, run) => run === 1 && usual(turn);
  const id = await yard.ship({ plan: "plan.md", merge: true });
  const page = await signedIn(t, yard.server, "/inspector#/units", { ...PHONE, ...EARLY_RUNS });
  await shows(page.getByRole("link", { name: "U2. Prices" }), "Merged");
  await assertSound(page, "units");
  await page.getByRole("link", { name: "plan.md" }).click();
  await shows(page.getByRole("link", { name: "U3. Basket" }), "Coding");
  await assertSound(page, "plan");
  page.on("dialog", (dialog) => dialog.accept());
  await button(page, "Stop").click();
  await shows(region(page, "Report"), "1 of 3 selected units are merged");
  await yard.ended(id, "stopped");
});

test("a unit shows its coder's card, and keeps its findings once it is approved", async (t) => {
  const yard = await start(t);
  const { server } = yard;
  const findings = [finding(), finding({ id: "F2", severity: "minor", title: "It is long" })];
  yard.reviewer = (_, round) => (round === 1 ? { verdict: "request_changes", findings } : APPROVE);
  const usual = yard.coder;
  const dispositions = [
    { id: "F1", disposition: "fixed" },
    { id: "F2", disposition: "declined", note: "The quokka needs the room" },
  ];
  yard.coder = async (turn, run) => {
    const cards = [{ kind: "approval", title: "Drop the old table?" }];
    if (run === 1) return void (await server.inTurn(turn, "end", { kind: "needs_input", cards }));
    return { ...(await usual(turn)), ...(run === 3 && { dispositions }) };
  };
  const ann = await server.token("person", "Ann");
  const id = await yard.ship({ task: "Greet the customer by name" }, ann);
  await eventually(async () => (await server.get("/v1/cards")).cards.length > 0);
  const page = await signedIn(t, server, "/inspector#/units", EARLY_RUNS);
  await shows(page.getByRole("listitem"), /Waits on a card.*coder asks: Drop the old table/);
  await page.getByRole("link", { name: "Waiting" }).click();
  await shows(group(page, "Card: approval"), "For Ann, in the unit Greet the customer by name");
  await page.getByRole("link", { name: "Greet the customer by name" }).click();
  await shows(page.locator(".heading"), "Waits on a card");
  await assertSound(page, "unit-card");
  await button(page, "Allow").click();

  await yard.ended(id, "merge_ready");
  await shows(
    region(page, "Findings"),
    /Review 1 asked for changes.*It is rude.*Fixed.*It is long.*Declined by the coder: The quokka/,
  );
  await shows(region(page, "Report"), "It cannot be recovered: only the one who asked");
  assert.equal(await page.getByRole("button", { name: /Recover|Rebase/ }).count(), 0);
  await assertSound(page, "unit-approved");
  await region(page, "Events").getByRole("link", { name: /^as_/ }).first().click();
  await shows(region(page, "Assignment"), "#0 coder");

  const own = await signedInAs(t, server, ann, `/inspector#/units/${id}`, EARLY_RUNS);
  await button(own, "Rebase").waitFor();
  await yard.repo.close(1);
  await own.reload();
  await button(own, "Recover").waitFor();
  assert.equal(await button(own, "Rebase").count(), 0);

  await own.goto(`${server.url}/inspector#/units?q=rude`);
  await group(own, "Matches").getByRole("link").first().click();
  await shows(region(own, "Findings").locator("mark"), "rude");
});
