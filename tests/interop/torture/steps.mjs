// Jobs whose turns record their steps: `clerk` is a worker's bot, and `robot` a model's.

import { setTimeout as sleep } from "node:timers/promises";
import { allow } from "./client.mjs";
import { Job, STEPS } from "./job.mjs";
import { CALL_MS, startWorld } from "./world.mjs";

/** Thrown where a worker dies, so that it does nothing more. */
const DEATH = Symbol("the worker died");
const HEARTBEAT_MS = 250;

export class Steps {
  /** By their briefs. @type {Map<string, Job>} */
  jobs = new Map();
  /** What the operator said of each uncertain step. */
  resolved = { accepted: 0, refused: 0 };
  continued = 0;
  /** Set once there is a server. @type {import("./client.mjs").Client} */
  client;

  /** Starts the model and the tools, and gives the server's configuration. */
  async start(t) {
    return `${await startWorld(t, this.jobs)}
      [bots.clerk]
      slots = 32
      [bots.robot]
      slots = 32
      engine = "model"
      model = "main"
      tools = ["world"]`;
  }

  async begin(bot = this.jobs.size % 2 ? "clerk" : "robot", stopsAt = undefined) {
    const job = new Job(`Job ${this.jobs.size + 1}`, bot, stopsAt);
    this.jobs.set(job.brief, job);
    job.attempts.push((await this.client.post(`/v1/bots/${bot}/messages`, { text: job.brief, thread: "new" })).id);
    return job;
  }

  /** Acts as the operator until the job has ended: says truthfully whether a send arrived, and retries. @param {Job} job */
  async finish(job) {
    for (;;) {
      const id = job.attempts.at(-1);
      const { outcome } = await this.client.get(`/v1/assignments/${id}?wait=1`);
      if (!outcome) continue;
      if (outcome !== "interrupted") return;
      for (const step of await this.stepsOf(id)) {
        if (step.state !== "uncertain") continue;
        const result = job.count("send") > 0 ? "accepted" : "refused";
        await this.client.post(`/v1/effects/${step.id}/resolve`, { result, why: "The ledger says so" });
        this.resolved[result]++;
      }
      job.attempts.push((await this.client.post(`/v1/assignments/${id}/retry`, {})).id);
    }
  }

  async stepsOf(root) {
    return (await this.client.get(`/v1/roots/${root}/steps`)).steps;
  }

  work() {
    const take = async (turn) => {
      const beat = () => this.client.inTurn(turn, "progress", {}).catch(() => {});
      let isAlive = true;
      const beating = async () => {
        for (await sleep(HEARTBEAT_MS); isAlive; await sleep(HEARTBEAT_MS)) await beat();
      };
      beating();
      try {
        await this.runProgram(turn, this.jobs.get(turn.brief));
      } catch (error) {
        if (error !== DEATH) throw error;
      } finally {
        isAlive = false;
      }
    };
    return this.client.work(["clerk"], take, { steps: true });
  }

  /** It runs from the top and remembers nothing, so only the record keeps it from taking a step twice. @param {Job} job */
  async runProgram(turn, job) {
    for (const name of STEPS) {
      const pass = async (boundary) => {
        if (!(await job.passes(name, boundary))) throw DEATH;
      };
      // An answer that is thrown away is, to the server, one that was committed and never arrived.
      const post = async (route, body, boundary) => {
        if (job.stopsAt === `${name}: ${boundary}`) await this.client.inTurn(turn, route, body);
        await pass(boundary);
        return this.client.inTurn(turn, route, body);
      };
      await pass("before begin");
      const start = { key: name, kind: "tool", name, input: turn.brief, outward: name === "send" };
      const { id, state } = await post("steps", start, "begin unanswered");
      if (state !== "running") continue;
      await pass("after begin");
      const output = job.call(name);
      await sleep(CALL_MS);
      await pass("after the call");
      await post(`steps/${id}`, { output }, "end unanswered");
    }
    await this.client.inTurn(turn, "end", { kind: "completed", text: `${turn.brief} is done` });
  }

  /** @returns {AsyncGenerator<import("./client.mjs").Breach>} */
  async *audit() {
    this.continued = 0;
    for (const job of this.jobs.values()) {
      const steps = [];
      for (const id of job.attempts) {
        const record = await this.client.get(`/v1/assignments/${id}`).catch(allow(404));
        if (!record) {
          yield { check: "lost", what: `the attempt ${id}` };
          continue;
        }
        const own = await this.stepsOf(id);
        steps.push(...own);
        this.continued += record.restart === "continued";
        const isAsDesigned =
          id === job.attempts.at(-1) ? record.result === `${job.brief} is done` : mayFail(record, own);
        if (!isAsDesigned) yield { check: "unfinished", what: `${id} is ${record.status}: ${record.outcome_detail}` };
      }
      for (const name of STEPS) if (job.count(name) === 0) yield { check: "lost", what: `${name} of ${job.brief}` };
      for (const name of repeatedCalls(job, steps)) yield { check: "doubled", what: `${name} of ${job.brief}` };
    }
  }

  figures() {
    const retries = [...this.jobs.values()].reduce((sum, job) => sum + job.attempts.length - 1, 0);
    return { jobs: { count: this.jobs.size, continued: this.continued, retries, resolved: this.resolved } };
  }
}

/** A cut ends a turn that records its steps only with an outward step in flight, or as the second with no progress. */
function mayFail({ outcome_detail }, steps) {
  return steps.some((step) => step.outward && step.interrupted) || outcome_detail.includes("cut twice with no step");
}

/** A send happens once. Any other call is made once, and once more for each time that its step was interrupted. */
function* repeatedCalls(job, steps) {
  const interrupted = (isOwn) => steps.filter((step) => step.interrupted && isOwn(step)).length;
  for (const name of STEPS) {
    const repeats = name === "send" ? 0 : interrupted((step) => step.name.endsWith(name));
    if (job.count(name) > 1 + repeats) yield name;
  }
  // A retry has a new prompt, so the model is asked once more there about a call that never finished.
  const repeats = interrupted((step) => step.kind === "model") + job.attempts.length - 1;
  if (job.calls.filter((call) => call.startsWith("ask")).length > STEPS.length + 1 + repeats) yield "a model's request";
}
