// deploy/wardroom.service under a real systemd. `systemd/run` makes the machine, and `systemd/service.mjs` tests on it.

import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { test } from "node:test";
import { fileURLToPath } from "node:url";

const NEEDS = `[ "$(id -u)" = 0 ] && [ -x /usr/lib/systemd/systemd ] && command -v ip &&
  [ -w "$(findmnt --noheadings --first-only --types cgroup2 --output TARGET)" ]`;
const skip = spawnSync("sh", ["-c", NEEDS]).status !== 0 && "it needs root, systemd, iproute2 and a writable cgroup2";

test("the systemd unit leaves coding agents and bubblewrap what they need", { skip }, () => {
  // The inner tests report in plain text.
  const { NODE_TEST_CONTEXT: _, ...env } = process.env;
  const script = fileURLToPath(new URL("systemd/run", import.meta.url));
  const { status, stdout, stderr } = spawnSync(script, { env, encoding: "utf8" });
  assert.equal(status, 0, stdout + stderr);
});
