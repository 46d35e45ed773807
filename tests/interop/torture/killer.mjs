// Kills a server at moments that a seed chooses.

import assert from "node:assert/strict";
import { createHash } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";

const WRITES = ["git.push", "pull.create", "pull.comment", "pull.merge"];
const MAX_LIFE_MS = 1500;
const MAX_WRITE_WAIT_MS = 3000;

export class Killer {
  /** Where the kills fell. */
  kills = { booting: 0, serving: 0, before_a_write: 0, after_a_write: 0, orderly: 0 };
  draws = 0;
  strikes = 0;
  bootTime = 100;

  /**
   * @param {import("../support.mjs").Server} server
   * @param {import("../forges/proxy.mjs").Relay} relay
   * @param {string} seed
   */
  constructor(server, relay, seed) {
    Object.assign(this, { server, relay, seed });
  }

  /** From 0 up to 1. */
  random() {
    return (
      createHash("sha256")
        .update(`${this.seed} ${this.draws++}`)
        .digest()
        .readUInt32BE() /
      2 ** 32
    );
  }

  async kill() {
    this.server.url = undefined;
    await this.server.kill();
    assert.equal(this.server.process.signalCode, "SIGKILL", "the server ran until it was killed");
  }

  async boot() {
    const began = performance.now();
    await this.server.boot();
    this.bootTime = performance.now() - began;
  }

  /** Starts the server, which must be down, and kills it: of every five, one as it boots, one at a write and one with SIGTERM. */
  async strike() {
    const [aim, share] = [this.strikes++ % 5, this.random()];
    const ways = { 0: () => this.inBoot(share), 2: () => this.atWrite(share < 0.5), 4: () => this.orderly(share) };
    this.kills[await (ways[aim]?.() ?? this.inService(share))]++;
  }

  async inBoot(share) {
    const fell = this.server.boot().then(
      () => "serving",
      () => "booting",
    );
    await sleep(share * this.bootTime);
    await this.kill();
    await fell;
    this.server.url = undefined;
    return fell;
  }

  async inService(share) {
    await this.boot();
    await sleep(share * MAX_LIFE_MS);
    await this.kill();
    return "serving";
  }

  async orderly(share) {
    await this.boot();
    await sleep(share * MAX_LIFE_MS);
    await this.server.kill("SIGTERM");
    this.server.url = undefined;
    assert.equal(this.server.process.exitCode, 0, "the server stopped when it was asked to");
    return "orderly";
  }

  /** The next write to the forge gets no answer. With `arrives` it has taken effect. */
  async atWrite(arrives) {
    await this.boot();
    let release;
    const dead = new Promise((resolve) => {
      release = resolve;
    });
    const written = new Promise((resolve) => {
      const hold = async (pass) => {
        if (arrives) await pass();
        resolve(arrives ? "after_a_write" : "before_a_write");
        await dead;
      };
      for (const kind of WRITES) this.relay.trap(kind, hold);
    });
    const fell = await Promise.race([written, sleep(MAX_WRITE_WAIT_MS, "serving")]);
    await this.kill();
    this.relay.traps.clear();
    release();
    return fell;
  }
}
