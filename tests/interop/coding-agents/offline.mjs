// Importing this runs the test file again in a network namespace that has only loopback, where no switch of an agent's
// has to be trusted. Its user is not root, since Claude Code keeps a mode from root.

import { spawnSync } from "node:child_process";

if (!process.env.IS_OFFLINE) {
  const namespaces = ["--dev-bind", "/", "/", "--unshare-net", "--unshare-user", "--uid", "1000", "--die-with-parent"];
  const again = ["--setenv", "IS_OFFLINE", "1", process.execPath, ...process.execArgv, process.argv[1]];
  const { status, error } = spawnSync(process.env.BWRAP ?? "bwrap", [...namespaces, ...again], { stdio: "inherit" });
  if (error) throw error;
  process.exit(status ?? 1);
}
