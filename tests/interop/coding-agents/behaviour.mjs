// What every coding agent must do as a bot, with the settings of its example.

import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { test } from "node:test";
import { GitHub } from "../forges/github.mjs";
import { Yard } from "../forges/yard.mjs";
import { eventually } from "../support.mjs";
import { isRunning, prepare, start } from "./bots.mjs";

/** Ships a task that the agent codes with `replies`, and a worker approves. `meanwhile` is given the server. */
export async function shipWith(t, agent, replies, meanwhile) {
  const submit = agent.wardroomTool("submit_work", { title: "Greet" });
  const { config, env, remove } = await prepare(t, agent, [...replies, submit, "Submitted."]);
  const forge = new GitHub();
  await forge.start();
  const bots = `${config.replace(`[bots.${agent.bot}]`, "[bots.coder]")}\n[bots.reviewer]`;
  const yard = await Yard.start(t, forge, { bots, env });
  t.after(() => Promise.all([remove(), forge.stop()]));
  const id = await yard.ship({ task: "Greet" });
  await meanwhile?.(yard.server);
  await yard.take(await yard.server.claim("reviewer"));
  const { branch } = await yard.ended(id, "merge_ready");
  return (file) => yard.repo.read(branch, file);
}

export function testAsBot(agent) {
  test("it edits and hands work on with no card, and its session goes on with the answer", async (t) => {
    const handOn = agent.wardroomTool("coordinate_bots", { bot_ids: ["scout"], message: "Count the casks" });
    const replies = [agent.newFile("log.txt", "Counting.\n"), handOn, "I have asked.", "There are twelve."];
    const { server, folder, ask, heard } = await start(t, agent, replies);
    const root = await ask("How many casks?");
    const turn = await server.claim("scout");
    assert.equal(turn.brief, "Count the casks");
    await server.complete(turn, "Twelve casks in the hold.");
    const { result, outcome_detail } = await server.ended(root);
    assert.equal(result, "There are twelve.", outcome_detail);
    assert.match(heard(), /I have asked.*Twelve casks in the hold/);
    assert.equal(await readFile(join(folder, "log.txt"), "utf8"), "Counting.\n");
  });

  test("at ask an edit waits for a card", async (t) => {
    const { server, folder, ask } = await start(t, agent, [agent.newFile("log.txt", "Hi.\n"), "Written."], "ask");
    const root = await ask("Write the log");
    const card = await server.nextCard();
    assert.ok(JSON.stringify(card.args).includes("Hi.") && !existsSync(join(folder, "log.txt")));
    await server.post(`/v1/cards/${card.id}`, { allow: true });
    assert.equal((await server.ended(root)).result, "Written.");
    assert.ok(existsSync(join(folder, "log.txt")));
  });

  test("a command that needs a card runs only if that is allowed", async (t) => {
    const command = (file) => `node -e 'fs.writeFileSync("${file}", "")'`;
    const replies = [agent.riskyCommand(command("allowed")), agent.riskyCommand(command("denied")), "One of two."];
    const { server, folder, ask } = await start(t, agent, replies);
    const root = await ask("Make two files");
    for (const file of ["allowed", "denied"]) {
      const card = await server.nextCard();
      assert.ok(card.args.command.includes(file) && !existsSync(join(folder, file)));
      await server.post(`/v1/cards/${card.id}`, { allow: file === "allowed" });
    }
    assert.equal((await server.ended(root)).outcome, agent.outcomeAfterDenial);
    assert.deepEqual([existsSync(join(folder, "allowed")), existsSync(join(folder, "denied"))], [true, false]);
    const { effects } = await server.get("/v1/effects");
    const commands = effects.filter(({ label }) => label !== "agent.turn");
    assert.deepEqual(
      commands.map(({ label, state }) => [label.includes("allowed"), state]),
      [[true, "accepted"]],
    );
  });

  test("a stop ends its command, and the next turn is told", async (t) => {
    const replies = [];
    const { server, folder, ask, heard } = await start(t, agent, replies, "full");
    const marker = join(folder, "started");
    const forever = `node -e 'fs.writeFileSync(process.argv[1], ""); setInterval(() => {}, 1000)' ${marker}`;
    replies.push(agent.command(forever), () => new Promise(() => {}));
    const root = await ask("Count forever");
    await eventually(() => existsSync(marker));
    assert.ok(await isRunning(marker));
    await server.post(`/v1/assignments/${root}/cancel`, {});
    assert.equal((await server.ended(root)).status, "cancelled");
    await eventually(async () => !(await isRunning(marker)));

    replies.splice(0, replies.length, "Still here.");
    assert.equal((await server.ended(await ask("Are you there?"))).result, "Still here.");
    assert.match(heard(), new RegExp(`Count forever.*${root}.*Are you there`));
  });

  test("a line that comes during a turn steers it", async (t) => {
    const replies = [];
    const { server, model, ask, heard } = await start(t, agent, replies);
    // The model keeps the turn open until it has been given the line.
    const reply = (request) => {
      if (JSON.stringify(request).includes("And the docs")) return "Both are mended.";
      replies.push(reply);
      return agent.command("sleep 0.2");
    };
    replies.push(reply);
    const root = await ask("Mend the build");
    await eventually(() => model.requests.length);
    await ask("And the docs");
    assert.match((await server.ended(root)).result, /Both are mended/, heard());
    assert.equal((await server.get("/v1/roots")).roots.length, 1);
  });

  test("its provider's refusal fails the turn, and is not taken for an answer", async (t) => {
    const error = { type: "invalid_request_error", message: "The balance is too low" };
    const refusals = Array(8).fill({ status: 400, body: { type: "error", error } });
    const { server, ask } = await start(t, agent, refusals);
    const { outcome, outcome_detail } = await server.ended(await ask("Mend the build"));
    assert.equal(outcome, "provider_error");
    assert.match(outcome_detail, /balance is too low/);
  });
}
