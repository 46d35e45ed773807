// Holds one job at each step boundary, brings about one outage under all of them, and says what the design then expects.

import { eventually, Server } from "../support.mjs";
import { Client } from "./client.mjs";
import { STEPS } from "./job.mjs";
import { Steps } from "./steps.mjs";

const WORKER_BOUNDARIES = ["before begin", "begin unanswered", "after begin", "after the call", "end unanswered"];
/** Where the server has begun a step and not ended it. */
const IN_FLIGHT = WORKER_BOUNDARIES.slice(1, -1);

/** Each bot, step and boundary. From outside, a model bot can be held only while one of its calls is under way. */
const PLACES = [
  ...STEPS.flatMap((step) => WORKER_BOUNDARIES.map((boundary) => ["clerk", step, boundary])),
  ...STEPS.flatMap((step) => ["after begin", "after the call"].map((boundary) => ["robot", step, boundary])),
  ...[1, 2, 3, 4].map((n) => ["robot", `ask ${n}`, "after the call"]),
];

/**
 * @typedef {object} Outage
 * @property {string[]} signals What the server is sent. After a lone SIGTERM, the sends under way are answered.
 * @property {boolean} killsWorkers
 */

/** Whether an outage cuts the turn that is held at this step. @param {Outage} outage */
function cuts({ signals, killsWorkers }, bot, step) {
  if (bot === "clerk") return killsWorkers;
  return signals.length > 0 && !(step === "send" && signals.join() === "SIGTERM");
}

/** How many attempts a job must take, and how often each of its calls is made. @param {Outage} outage */
function expected(outage, [bot, step, boundary]) {
  const isCut = cuts(outage, bot, step);
  const calls = Object.fromEntries(STEPS.map((name) => [name, 1]));
  if (isCut && step !== "send" && boundary === "after the call") calls[step] = 2;
  return { attempts: isCut && step === "send" && IN_FLIGHT.includes(boundary) ? 2 : 1, calls };
}

/**
 * Gives what became of each job and what should have, by its place, and the audit's findings.
 * @param {import("node:test").TestContext} t @param {Outage} outage
 */
export async function cutAtEveryBoundary(t, outage) {
  const [steps, over] = [new Steps(), new AbortController()];
  t.after(() => over.abort());
  const server = await Server.start(t, `limits.worker_lease = "3s"\n${await steps.start(t)}`);
  steps.client = new Client(server, over.signal);
  const held = [];
  for (const place of PLACES) held.push({ place, job: await steps.begin(place[0], `${place[1]}: ${place[2]}`) });

  let isWorking = true;
  const workers = PLACES.filter(([bot]) => bot === "clerk").map(async () => {
    while (isWorking) await steps.work();
  });
  const run = async () => {
    await eventually(() => held.every(({ job }) => job.hasStopped));
    await strike(server, outage, held);
    await Promise.all(held.map(({ job }) => steps.finish(job)));
    isWorking = false;
  };
  await Promise.all([run(), ...workers]);

  const [found, due, breaches] = [{}, {}, []];
  for (const { place, job } of held) {
    due[place] = expected(outage, place);
    const calls = Object.keys(due[place].calls).map((name) => [name, job.count(name)]);
    found[place] = { attempts: job.attempts.length, calls: Object.fromEntries(calls) };
  }
  for await (const breach of steps.audit()) breaches.push(breach);
  return { server, steps, found, due, breaches };
}

/** @param {Server} server @param {Outage} outage */
async function strike(server, outage, held) {
  const release = (isDue) => {
    for (const { place, job } of held) if (isDue(...place)) job.release(!cuts(outage, ...place));
  };
  release((bot, step) => cuts(outage, bot, step));
  if (outage.signals.length > 0) {
    const [first, second] = outage.signals;
    const exited = server.kill(first);
    if (first === "SIGTERM") {
      // It cannot exit yet, since it waits for the sends that are held.
      await eventually(async () => (await fetch(`${server.url}/readyz`)).status === 503);
      if (second) server.process.kill(second);
      else release((bot) => bot === "robot");
    }
    await exited;
    server.url = undefined;
    await server.boot();
  }
  release(() => true);
}
