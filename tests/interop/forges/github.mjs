// A stand-in for a GitHub Enterprise Server: real git repositories, and the few routes that units use.

import assert from "node:assert/strict";
import { once } from "node:events";
import { mkdtemp, rm } from "node:fs/promises";
import { createServer } from "node:http";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { buffer } from "node:stream/consumers";
import { admit } from "./description.mjs";
import { GIT_ENV, git, Remote, run } from "./git.mjs";
import { CI_ROUTES, Ci, LogStore } from "./github-ci.mjs";

const REPO = "/repos/{owner}/{repo}";
const MISSING = [404, { message: "Not Found" }];
const MERGE_SETTINGS = { merge: "allow_merge_commit", squash: "allow_squash_merge", rebase: "allow_rebase_merge" };
const METHOD_NAMES = { merge: "Merge commits", squash: "Squash merges", rebase: "Rebase merges" };
/** What each method does in a clone that has the base checked out. */
const MERGE_COMMANDS = {
  merge: (head) => [["merge", "--no-ff", "--no-edit", head]],
  squash: (head) => [
    ["merge", "--squash", head],
    ["commit", "--message", "Squashed"],
  ],
  rebase: (head) => [["rebase", "--force-rebase", "HEAD", head]],
};

/** Each is given the repository, the values in the path, the query and the body. */
const ROUTES = {
  "GET ": (repo) => [200, { ...repo.summary, ...repo.settings, default_branch: "main" }],
  // Anyone can read a public repository, and a maintainer's base permission is `write`.
  "GET /collaborators/{username}/permission": (repo, [login]) => {
    const role_name = repo.roles[login] ?? "read";
    return role_name === "deleted" ? MISSING : [200, { permission: role_name.replace("maintain", "write"), role_name }];
  },
  "GET /pulls": async (repo, _, { head }) => {
    const pulls = (await repo.pulls()).filter((pull) => pull.head.label === head);
    return [200, pulls.map(({ merged: _, mergeable: __, mergeable_state: ___, ...listed }) => listed)];
  },
  "POST /pulls": async (repo, _, __, { head, title, base, body }) => {
    return [201, await repo.pull(await repo.openPull(head, title, base, body))];
  },
  "GET /pulls/{pull_number}": async (repo, [n]) => (repo.opened[n - 1] ? [200, await repo.pull(n)] : MISSING),
  "PATCH /pulls/{pull_number}": async (repo, [n], _, changes) => {
    repo.edit(n, changes);
    return [200, await repo.pull(n)];
  },
  "GET /pulls/{pull_number}/reviews": (repo, [n]) => [200, repo.opened[n - 1].reviews],
  "GET /pulls/{pull_number}/reviews/{review_id}/comments": () => [200, []],
  "PUT /pulls/{pull_number}/merge": (repo, [n], _, { sha, merge_method }) => repo.merge(n, sha, merge_method),
  "GET /issues/{issue_number}/comments": (repo, [n]) => [200, repo.opened[n - 1].comments],
  "POST /issues/{issue_number}/comments": (repo, [n], _, { body }) => {
    const { comments } = repo.opened[n - 1];
    comments.push({ id: comments.length + 1, body, html_url: `https://example.org/${n}#${comments.length}` });
    return [201, comments.at(-1)];
  },
  "GET /rules/branches/{branch}": (repo, [branch]) => [200, decodeURIComponent(branch) === "main" ? repo.rules : []],
  ...Object.fromEntries(Object.entries(CI_ROUTES).map(([route, [, handle]]) => [route, handle])),
};

/** The page that was asked for of the list in a reply, and whether there is another. */
function paged(value, { page = 1, per_page = 30 }) {
  const field = ["statuses", "check_runs", "workflow_runs", "jobs"].find((name) => value[name]);
  const all = field ? value[field] : value;
  if (!Array.isArray(all)) return [value, false];
  const part = all.slice((page - 1) * per_page, page * per_page);
  return [field ? { ...value, [field]: part } : part, page * per_page < all.length];
}

export class GitHub {
  kind = "github";
  apiPath = "/api/v3";
  token = "ghp_theTokenOfTheStandIn";
  repos = new Map();
  faults = [];
  servers = [];
  logStore = new LogStore();

  async start() {
    this.home = await mkdtemp(join(tmpdir(), "wardroom-github-"));
    this.url = await this.listen((request, url, body) =>
      url.pathname.startsWith(this.apiPath) ? this.api(request, url, body) : this.git(request, url, body),
    );
    this.logStore.url = await this.listen(async (request, url) => this.logStore.serve(request, url));
  }

  /** Gives the address of a new server. A failed assertion in `serve` fails the whole file. */
  async listen(serve) {
    const server = createServer(async (request, response) => {
      const [url, body] = [new URL(request.url, this.url), await buffer(request)];
      const [status, headers, reply] = await serve(request, url, body).catch((fault) => {
        this.faults.push(fault);
        return [400, {}, JSON.stringify({ message: fault.message })];
      });
      response.writeHead(status, headers).end(reply);
    });
    this.servers.push(server);
    await once(server.listen(0, "127.0.0.1"), "listening");
    return `http://127.0.0.1:${server.address().port}`;
  }

  async stop() {
    for (const server of this.servers) server.close().closeAllConnections();
    await rm(this.home, { recursive: true, force: true });
    assert.deepEqual(this.faults, []);
  }

  async repo(files) {
    const repo = new Repo(this.home, `colleague/shop-${this.repos.size + 1}`, new Ci(this.logStore));
    this.repos.set(repo.name, repo);
    await git(this.home, "init", "--bare", "--initial-branch=main", repo.remote);
    await repo.push("main", files);
    return repo;
  }

  async api({ method, headers }, url, bytes) {
    assert.equal(headers.authorization, `Bearer ${this.token}`);
    assert.ok(headers["user-agent"], "GitHub refuses a request with no User-Agent");
    const [, name, rest] = url.pathname.match(/\/repos\/([^/]+\/[^/]+)(.*)/);
    const fits = (route) => `${method} ${rest}`.match(`^${route.replaceAll(/{\w+}/g, "([^/]+)")}$`);
    const route = Object.keys(ROUTES).find(fits);
    const [query, body] = [Object.fromEntries(url.searchParams), bytes.length > 0 && JSON.parse(bytes)];
    const reply = admit(method, REPO + route.split(" ")[1], query, body);
    const repo = this.repos.get(name.toLowerCase());
    const denial = repo.denial(route);
    if (denial) return denial;
    const [status, whole, redirect] = await ROUTES[route](repo, fits(route).slice(1), query, body);
    if (redirect) return [status, redirect, reply(status)];
    const [page, more] = paged(whole, query);
    url.searchParams.set("page", Number(query.page ?? 1) + 1);
    return [status, more ? { Link: `<${url}>; rel="next"` } : {}, JSON.stringify(reply(status, page))];
  }

  async git({ method, headers }, url, body) {
    assert.equal(headers.authorization, `Basic ${btoa(`x-access-token:${this.token}`)}`);
    const env = {
      ...GIT_ENV,
      GIT_PROJECT_ROOT: this.home,
      GIT_HTTP_EXPORT_ALL: "1",
      GIT_PROTOCOL: headers["git-protocol"],
      REMOTE_USER: "bot",
      REQUEST_METHOD: method,
      PATH_INFO: url.pathname.toLowerCase(),
      QUERY_STRING: url.search.slice(1),
      CONTENT_TYPE: headers["content-type"],
      HTTP_CONTENT_ENCODING: headers["content-encoding"],
    };
    const backend = run("git", ["http-backend"], { env, encoding: "buffer" });
    backend.child.stdin.on("error", () => {}).end(body);
    const { stdout } = await backend;
    const end = stdout.indexOf("\r\n\r\n");
    const lines = String(stdout.subarray(0, end)).split("\r\n");
    return [200, Object.fromEntries(lines.map((line) => line.split(": "))), stdout.subarray(end + 4)];
  }
}

class Repo extends Remote {
  opened = [];
  /** By login. */
  roles = {};
  mergeableState = "clean";
  /** What the token may read of checks. */
  permissions = ["statuses", "checks", "actions"];
  settings = { allow_merge_commit: true, allow_squash_merge: true, allow_rebase_merge: true };
  /** The rulesets' rules for `main`. A private repository on a free plan can have none. */
  rules = null;
  /** A classic protection of `main`, which only an admin can read. */
  protection = { linearHistory: false, mergeQueue: false };

  constructor(home, name, ci) {
    super(join(home, `${name}.git`));
    this.name = name;
    this.ci = ci;
    this.summary = { id: 7, full_name: name };
  }

  check(head, context, state, description = "") {
    this.ci.status(head, context, state, description);
  }

  allowOnly(method) {
    for (const [other, setting] of Object.entries(MERGE_SETTINGS)) this.settings[setting] = other === method;
  }

  /** The 403s that GitHub gives and its description leaves out. */
  denial(route) {
    const [permission] = CI_ROUTES[route] ?? [];
    if (permission && !this.permissions.includes(permission)) {
      const message = "Resource not accessible by personal access token";
      return [403, { "X-Accepted-GitHub-Permissions": `${permission}=read` }, JSON.stringify({ message })];
    }
    if (route.includes("/rules/") && !this.rules) {
      const message = "Upgrade to GitHub Pro or make this repository public to enable this feature.";
      return [403, {}, JSON.stringify({ message })];
    }
  }

  async openPull(branch, title = "By a person", base = "main", body = null) {
    return this.opened.push({ branch, title, base, body, state: "open", comments: [], reviews: [] });
  }

  async pull(number) {
    const { branch, title, base, body, state, mergedAt: at } = this.opened[number - 1];
    return {
      ...{ number: Number(number), title, body, state, html_url: `https://example.org/${this.name}/pull/${number}` },
      ...{ merged: Boolean(at), merged_at: at ? new Date().toISOString() : null, mergeable: !at, draft: false },
      mergeable_state: this.mergeableState,
      head: { ref: branch, label: `colleague:${branch}`, sha: at ?? (await this.tip(branch)), repo: this.summary },
      base: { ref: base, repo: this.summary },
    };
  }

  pulls() {
    return Promise.all(this.opened.map((_, n) => this.pull(n + 1)));
  }

  async merge(number, sha, method = "merge") {
    const pull = this.opened[number - 1];
    const head = await this.tip(pull.branch);
    if (sha && sha !== head) return [409, { message: "Head branch was modified." }];
    if (this.protection.mergeQueue) return [405, { message: "Changes must be made through the merge queue" }];
    if (!this.settings[MERGE_SETTINGS[method]] || (this.protection.linearHistory && method === "merge")) {
      return [405, { message: `${METHOD_NAMES[method]} are not allowed on this repository.` }];
    }
    await this.inClone(pull.base, async (folder) => {
      for (const command of MERGE_COMMANDS[method](head)) await git(folder, ...command);
      await git(folder, "push", "origin", `HEAD:${pull.base}`);
    });
    Object.assign(pull, { state: "closed", mergedAt: head });
    return [200, { merged: true, sha: await this.tip(pull.base) }];
  }

  requestChanges(number, body, login = "colleague") {
    const { reviews } = this.opened[number - 1];
    const author_association = { colleague: "OWNER", stranger: "NONE" }[login] ?? "CONTRIBUTOR";
    reviews.push({ id: reviews.length + 1, state: "CHANGES_REQUESTED", body, user: { login }, author_association });
  }

  edit(number, changes) {
    Object.assign(this.opened[number - 1], changes);
  }

  close(number) {
    this.edit(number, { state: "closed" });
  }

  comments(number) {
    return this.opened[number - 1].comments.map((comment) => comment.body);
  }
}
