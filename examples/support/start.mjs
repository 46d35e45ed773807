#!/usr/bin/env node
// Starts the whole product: Wardroom, which starts the shop's tools, and the shop's backend. Ctrl-C stops it all.

import { execFileSync, spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { resolve } from "node:path";
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { createBackend } from "./backend.mjs";
import { ISSUER } from "./shop.mjs";

const HERE = fileURLToPath(new URL(".", import.meta.url));
const CONFIG = resolve(HERE, "wardroom.toml");
const DATA = resolve(HERE, "data/wardroom");

let server;
let isStopping = false;

/** Lets Wardroom finish any call that it is making. It then ends the tools' program. */
async function stop(status, message) {
  isStopping = true;
  if (message) console.error(`\n${message}`);
  if (server?.kill("SIGTERM")) await once(server, "exit");
  process.exit(status);
}

function findBinary() {
  const built = ["../../target/release/wardroom", "../../target/debug/wardroom", "../../wardroom"];
  const named = process.env.WARDROOM_BIN;
  const candidates = named ? [named] : [...built.map((path) => resolve(HERE, path)), "wardroom"];
  const found = candidates.find((path) => spawnSync(path, ["--version"]).status === 0);
  if (found) return found;
  throw new Error("No wardroom binary was found. Run `cargo build --release`, put it on PATH, or set WARDROOM_BIN.");
}

/** Gives Wardroom's address. After a crash it is started again there, as systemd would do. */
async function serve(binary, listen) {
  const args = ["serve", "--config", CONFIG, "--data", DATA, "--listen", listen];
  // In a process group of its own, Ctrl-C reaches neither it nor a tool that is in the middle of a refund.
  server = spawn(binary, args, { detached: true, stdio: ["ignore", "pipe", "inherit"] });
  const exited = once(server, "exit");
  const [line] = await Promise.race([once(createInterface(server.stdout), "line"), exited.then(() => [])]);
  if (!line) throw new Error(`Wardroom did not start. If ${listen} is taken, set WARDROOM_LISTEN to another address.`);
  const url = readFileSync(resolve(DATA, "server.url"), "utf8").trim();
  console.log(`Wardroom is at ${url}, as process ${server.pid}`);
  exited
    .then(() => sleep(1000))
    .then(() => isStopping || serve(binary, new URL(url).host))
    .catch((error) => stop(1, error.message));
  return url;
}

async function start() {
  const binary = findBinary();
  console.log("Checking the model and the tools…");
  if (spawnSync(binary, ["check", "--live", "--config", CONFIG], { stdio: "inherit" }).status !== 0) {
    throw new Error(`The check failed. Start your model, or choose another under [models.main] in ${CONFIG}`);
  }
  const origin = readFileSync(CONFIG, "utf8").match(/^allowed_origins\s*=\s*\[\s*"(.+?)"/m)?.[1];
  if (!origin) throw new Error(`Name the shop's address under allowed_origins in ${CONFIG}`);
  const wardroom = await serve(binary, process.env.WARDROOM_LISTEN ?? "127.0.0.1:7411");

  // These commands act as the operator. The backend is given only the issuer's token.
  const run = (...args) => execFileSync(binary, [...args, "--data", DATA], { encoding: "utf8", stdio: "pipe" }).trim();
  const issuerToken = run("tokens", "create", "issuer", ISSUER, "--bots", "support", "--expires-in", "30d");
  const staffToken = run("tokens", "create", "person", "Sam", "--expires-in", "1d");

  const backend = createBackend({ origin, wardroom, issuerToken }).listen(new URL(origin).port, "127.0.0.1");
  await once(backend, "listening").catch((error) => {
    throw new Error(`The shop cannot listen (${error.code}). Change the port under allowed_origins in ${CONFIG}`);
  });
  console.log(`
  Customers  ${origin}/
  Staff      ${origin}/staff.html#token=${staffToken}
  Operator   ${run("signin")}
`);
}

for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) process.on(signal, () => stop(0));
await start().catch((error) => stop(1, error.message));
