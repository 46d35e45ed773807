// Claude Code as a bot, through its real ACP adapter and against a scripted model.

import "./coding-agents/offline.mjs";
import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { shipWith, testAsBot } from "./coding-agents/behaviour.mjs";
import { CLAUDE_CODE, start } from "./coding-agents/bots.mjs";

const { command, newFile } = CLAUDE_CODE;
const ENTER_PLAN_MODE = { name: "EnterPlanMode", args: {} };
const EXIT_PLAN_MODE = { name: "ExitPlanMode", args: {} };

testAsBot(CLAUDE_CODE);

test("it is put back from plan mode, which it announces several times, and its turn goes on", async (t) => {
  const replies = [];
  const { server, folder, ask } = await start(t, CLAUDE_CODE, replies);
  // A real model takes longer over a reply than the correction does. This one reads until it has been told.
  const untilPutBack = (request) => {
    if (/Exited Plan Mode/i.test(JSON.stringify(request))) return EXIT_PLAN_MODE;
    replies.unshift(untilPutBack);
    return command("sleep 0.1");
  };
  replies.push(ENTER_PLAN_MODE, untilPutBack, newFile("plan.txt", "Mend it.\n"), "Mended.");
  const { result, outcome_detail } = await server.ended(await ask("Plan, then mend"));
  assert.equal(result, "Mended.", outcome_detail);
  assert.ok(existsSync(join(folder, "plan.txt")));
});

test("at full it may plan and then act, and its cost is counted", async (t) => {
  const replies = [ENTER_PLAN_MODE, EXIT_PLAN_MODE, newFile("plan.txt", "Mend it.\n"), "Mended."];
  const { server, folder, ask } = await start(t, CLAUDE_CODE, replies, "full");
  const { result, usage } = await server.ended(await ask("Plan, then mend"));
  assert.deepEqual([result, usage.cost > 0, existsSync(join(folder, "plan.txt"))], ["Mended.", true, true]);
});

test("it has no way to start background work, in a new session or a resumed one", async (t) => {
  const inBackground = command("sleep 300", { run_in_background: true });
  const replies = ["Ready.", inBackground, "I will wait instead."];
  const { server, model, ask, heard } = await start(t, CLAUDE_CODE, replies, "full");
  for (const text of ["Get ready", "Run the tests"]) await server.ended(await ask(text));
  assert.match(heard(), /Ready\..*InputValidationError.*run_in_background/);
  for (const { tools, messages } of model.requests) {
    const parameters = tools.flatMap((tool) => Object.keys(tool.input_schema?.properties ?? {}));
    assert.ok(parameters.includes("command") && !parameters.includes("run_in_background"));
    const offered = JSON.stringify([tools.map((tool) => tool.name), messages]);
    assert.match(offered, /WebFetch/);
    assert.doesNotMatch(offered, /("|\\n)(Monitor|Workflow|ScheduleWakeup|CronCreate)("|\\n)/);
  }
});

test("it commits in a unit's clone once the card is allowed", async (t) => {
  const replies = [newFile("hello.txt", "Hello.\n"), command("git add -A && git commit -m Greet")];
  const allow = async (server) => server.post(`/v1/cards/${(await server.nextCard()).id}`, { allow: true });
  const read = await shipWith(t, CLAUDE_CODE, replies, allow);
  assert.match(await read("hello.txt"), /^Hello\./);
});
