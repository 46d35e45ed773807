// Gitea Actions. The server is real, and the test speaks for a runner, which runs nothing.

import assert from "node:assert/strict";
import { test } from "node:test";
import { eventually } from "../support.mjs";
import { Yard } from "./yard.mjs";

const WORKFLOW = `
name: CI
on: pull_request
jobs:
  lint: { runs-on: here, steps: [{ run: lint }] }
  test: { runs-on: here, steps: [{ run: test }] }
`;

/** Registers a runner for one repository. Gives a function that ends its next job with a log and a result. */
async function registerRunner(gitea, repo) {
  const headers = { "Content-Type": "application/json" };
  const call = async (method, message) => {
    const url = `${gitea.url}/api/actions/runner.v1.RunnerService/${method}`;
    const response = await fetch(url, { method: "POST", headers, body: JSON.stringify(message) });
    assert.ok(response.ok, await response.clone().text());
    return response.json();
  };
  const { token } = await repo.api("POST", "/actions/runners/registration-token");
  const { runner } = await call("Register", { name: "tests", token, labels: ["here"] });
  Object.assign(headers, { "x-runner-uuid": runner.uuid, "x-runner-token": runner.token });
  return async (outcome) => {
    const { id, context } = await eventually(async () => (await call("FetchTask", {})).task);
    const [result, ...log] = outcome(context.job);
    const time = new Date().toISOString();
    await call("UpdateLog", { taskId: id, rows: log.map((content) => ({ time, content })), noMore: true });
    await call("UpdateTask", { state: { id, result, stoppedAt: time } });
  };
}

const outcome = (job) =>
  job === "test" ? ["RESULT_FAILURE", "\x1b[31mexpected 2, got 3\x1b[0m"] : ["RESULT_SUCCESS", "All tidy"];

export function actions(gitea) {
  const cases = [
    ["the end of its log, for the owner's token", "colleague", /\nThe end of its log:\nexpected 2, got 3$/],
    ["why it has no log, for a writer's token", "bot", /\nIts log could not be read: .*owner of the repo$/],
  ];
  for (const [what, account, ending] of cases) {
    test(`a failed job of Gitea Actions becomes a finding with ${what}`, async (t) => {
      const env = { FORGE_TOKEN: gitea.tokens[account] };
      const yard = await Yard.start(t, gitea, { files: { ".gitea/workflows/ci.yml": WORKFLOW }, env });
      const runJob = await registerRunner(gitea, yard.repo);
      yard.ci = () => runJob(outcome).then(() => runJob(outcome));
      const { findings } = await yard.ended(await yard.ship({ task: "Greet", rounds: 1 }), "round_cap");
      const [{ title, detail }, ...others] = findings;
      assert.deepEqual([title, others], ["The check CI / test (pull_request) failed", []]);
      assert.match(detail, /^http:\S+\/actions\/runs\//);
      assert.match(detail, ending);
    });
  }
}
