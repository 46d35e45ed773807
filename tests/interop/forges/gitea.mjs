// A real Gitea on loopback, offline, with three accounts: Wardroom's, a colleague's and a stranger's.

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { chown, copyFile, mkdtemp, rm, writeFile } from "node:fs/promises";
import { createServer } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { bearer, eventually } from "../support.mjs";
import { Remote, run } from "./git.mjs";

const PROGRAM = process.env.GITEA ?? fileURLToPath(new URL("../../../target/gitea/bin/gitea", import.meta.url));
// Gitea does not run as root.
const USER = process.getuid() === 0 ? { uid: 65534, gid: 65534 } : {};

const MERGE_SETTINGS = {
  merge: "allow_merge_commits",
  squash: "allow_squash_merge",
  rebase: "allow_rebase",
  rebase_merge: "allow_rebase_explicit",
  fast_forward: "allow_fast_forward_only_merge",
};

async function freePort() {
  const server = createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  const { port } = server.address();
  server.close();
  return port;
}

const settings = (home, port) => `
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = ${port}
ROOT_URL = http://127.0.0.1:${port}/
OFFLINE_MODE = true
DISABLE_SSH = true
[database]
DB_TYPE = sqlite3
PATH = ${home}/gitea.db
SQLITE_JOURNAL_MODE = WAL
SQLITE_TIMEOUT = 20000
[security]
INSTALL_LOCK = true
PASSWORD_HASH_ALGO = pbkdf2_v1
[cron.update_checker]
ENABLED = false
[picture]
DISABLE_GRAVATAR = true
[webhook]
ALLOWED_HOST_LIST = loopback
[log]
LEVEL = Fatal
`;

export class Gitea {
  kind = "gitea";
  tokens = {};
  made = 0;

  async start() {
    this.home = await mkdtemp(join(tmpdir(), "wardroom-gitea-"));
    const [program, config, port] = [join(this.home, "gitea"), join(this.home, "app.ini"), await freePort()];
    // Another user may be unable to reach the checkout.
    await copyFile(PROGRAM, program);
    await writeFile(config, settings(this.home, port));
    if (USER.uid) for (const path of [this.home, config]) await chown(path, USER.uid, USER.gid);
    const place = ["--work-path", this.home, "--config", config];
    const options = { ...USER, cwd: this.home, env: { PATH: process.env.PATH, HOME: this.home } };
    await run(program, [...place, "migrate"], options);
    for (const name of ["bot", "colleague", "stranger"]) {
      const account = ["--username", name, "--email", `${name}@example.org`, "--random-password"];
      const more = ["--must-change-password=false", "--access-token"];
      const { stdout } = await run(program, [...place, "admin", "user", "create", ...account, ...more], options);
      this.tokens[name] = stdout.match(/\b[0-9a-f]{40}\b/)[0];
    }
    this.token = this.tokens.bot;
    this.url = `http://127.0.0.1:${port}`;
    this.process = spawn(program, [...place, "web"], { ...options, stdio: ["ignore", "ignore", "inherit"] });
    await eventually(() => fetch(`${this.url}/api/v1/version`).catch(() => false));
  }

  async stop() {
    if (this.process?.kill("SIGKILL")) await once(this.process, "exit");
    await rm(this.home, { recursive: true, force: true, maxRetries: 5 });
  }

  async api(method, path, body, who = "colleague") {
    const headers = { ...bearer(this.tokens[who]), "Content-Type": "application/json" };
    const response = await fetch(`${this.url}/api/v1${path}`, { method, headers, body: JSON.stringify(body) });
    const text = await response.text();
    assert.ok(response.ok, `${method} ${path}: ${response.status} ${text}`);
    return text && JSON.parse(text);
  }

  /** The colleague's, with Wardroom's account as a collaborator. */
  async repo(files, { open = false } = {}) {
    const name = `Shop-${++this.made}`;
    await this.api("POST", "/user/repos", { name, private: !open, default_branch: "main" });
    const repo = new Repo(this, `colleague/${name}`);
    await repo.api("PUT", "/collaborators/bot", { permission: "write" });
    await repo.push("main", files);
    await eventually(async () => !(await repo.api("GET", "")).empty);
    return repo;
  }
}

class Repo extends Remote {
  constructor(gitea, name) {
    super(`${gitea.url.replace("//", `//colleague:${gitea.tokens.colleague}@`)}/${name}.git`);
    this.name = name;
    this.api = (method, path, body, who) => gitea.api(method, `/repos/${name}${path}`, body, who);
  }

  check(head, context, state, description = "") {
    return this.api("POST", `/statuses/${head}`, { context, state, description, target_url: "https://ci.example/1" });
  }

  /** The bot's account opens it, since nobody may ask for changes to their own. */
  async openPull(head, title = "By a person") {
    return (await this.api("POST", "/pulls", { head, base: "main", title }, "bot")).number;
  }

  requestChanges(number, body, who = "colleague") {
    return this.api("POST", `/pulls/${number}/reviews`, { event: "REQUEST_CHANGES", body }, who);
  }

  allowOnly(method) {
    const settings = Object.entries(MERGE_SETTINGS).map(([other, setting]) => [setting, other === method]);
    return this.api("PATCH", "", { has_pull_requests: true, ...Object.fromEntries(settings) });
  }

  edit(number, changes) {
    return this.api("PATCH", `/pulls/${number}`, changes);
  }

  close(number) {
    return this.edit(number, { state: "closed" });
  }

  pulls() {
    return this.api("GET", "/pulls?state=all&sort=oldest");
  }

  async comments(number) {
    return (await this.api("GET", `/issues/${number}/comments`)).map((comment) => comment.body);
  }
}
