// A server with a forge, the four workloads, and the audit of their ledgers.

import { setTimeout as sleep } from "node:timers/promises";
import { GitHub } from "../forges/github.mjs";
import { Relay } from "../forges/proxy.mjs";
import { Server } from "../support.mjs";
import { Client } from "./client.mjs";
import { Killer } from "./killer.mjs";
import { Rooms } from "./rooms.mjs";
import { Steps } from "./steps.mjs";
import { Trees } from "./trees.mjs";
import { Units } from "./units.mjs";

/** It only keeps work that never ends from hanging the run. */
const MAX_DRAIN_MS = 300_000;

export class Bench {
  /** @param {import("node:test").TestContext} t @param {string} seed */
  static async start(t, seed) {
    const [bench, forge, over] = [new Bench(), new GitHub(), new AbortController()];
    t.after(() => over.abort());
    await forge.start();
    const relay = await Relay.start(t, forge.url);
    const steps = new Steps();
    const config = [Rooms.CONFIG, Trees.CONFIG, Units.config(forge, relay), await steps.start(t)].join("\n");
    const server = await Server.start(t, config, { FORGE_TOKEN: forge.token });
    t.after(() => forge.stop());
    const client = new Client(server, over.signal);
    const [trees, rooms, units] = [new Trees(client), new Rooms(client), new Units(client, forge, relay)];
    steps.client = client;
    const killer = new Killer(server, relay, seed);
    return Object.assign(bench, { server, forge, relay, client, killer, trees, rooms, units, steps });
  }

  get workloads() {
    return [this.trees, this.rooms, this.units, this.steps];
  }

  /** Has workers take turns until `task` is over, and they have finished the turns that they hold. */
  async staffed(task) {
    let working = true;
    const { trees, units, steps } = this;
    // Units have one worker, so that a turn that was cut is out of its workspace before the next goes in.
    const workers = [trees, trees, trees, trees, units, steps, steps].map(async (workload) => {
      while (working) await workload.work();
    });
    const ended = task().finally(() => {
      working = false;
    });
    await Promise.all([ended, ...workers]);
  }

  /** Keeps two of each kind of work going through `kills` kills, and then lets them end. @param {number} kills */
  torture(kills) {
    return this.staffed(async () => {
      let killing = true;
      const lanes = this.workloads.flatMap((workload) => [workload, workload]);
      const drained = Promise.all(
        lanes.map(async (workload) => {
          do {
            await workload.finish(await workload.begin());
            await sleep(50);
          } while (killing);
        }),
      );
      const killed = async () => {
        await sleep(this.killer.random() * 1000);
        await this.killer.kill();
        this.killer.kills.serving++;
        for (let n = 1; n < kills && !this.client.signal.aborted; n++) await this.killer.strike();
        killing = false;
        if (!this.client.signal.aborted) await this.killer.boot();
        await sleep(MAX_DRAIN_MS, undefined, { ref: false });
      };
      await Promise.race([drained, killed()]);
    });
  }

  /** @returns {Promise<import("./client.mjs").Breach[]>} */
  async audit() {
    const breaches = [];
    for (const workload of this.workloads) {
      for await (const breach of workload.audit()) breaches.push(breach);
    }
    return [...breaches, ...(await this.verify())];
  }

  /** @returns {Promise<import("./client.mjs").Breach[]>} */
  async verify() {
    try {
      this.verified = (await this.server.command("verify")).stdout.trim();
      return [];
    } catch (error) {
      return [{ check: "verify", what: error.stderr }];
    }
  }

  figures() {
    const { acknowledged, repeated } = this.client;
    const work = this.workloads.map((workload) => workload.figures());
    return Object.assign({ kills: this.killer.kills, posts: { acknowledged, repeated } }, ...work, {
      verify: this.verified,
    });
  }
}
