// The stand-in's checks: commit statuses, other apps' check runs, and Actions with its runs, jobs and logs.

import assert from "node:assert/strict";

const ACTIONS = { id: 15368, slug: "github-actions" };
const progress = (conclusion) => ({ status: conclusion ? "completed" : "in_progress", conclusion });

/** Unless it is asked for all, GitHub lists only the latest check run of each name in a suite. */
function filtered(checkRuns, filter) {
  const key = ({ app, check_suite, name }) => `${app.id} ${check_suite?.id} ${name}`;
  return filter === "all" ? checkRuns : [...new Map(checkRuns.map((run) => [key(run), run])).values()];
}

const ofHead = (all, sha) => all.filter((each) => each.head_sha === sha);

/** The permission that each of these routes asks of a token, and its handler. A fine-grained token has no `checks`. */
export const CI_ROUTES = {
  // GitHub calls a commit with no status pending.
  "GET /commits/{ref}/status": [
    "statuses",
    ({ ci }, [sha]) => [200, { state: "pending", statuses: [...(ci.statuses[sha]?.values() ?? [])] }],
  ],
  "GET /commits/{ref}/check-runs": [
    "checks",
    ({ ci }, [sha], { filter }) => [200, { check_runs: filtered(ofHead(ci.checkRuns, sha), filter) }],
  ],
  "GET /check-runs/{check_run_id}/annotations": ["checks", ({ ci }, [id]) => [200, ci.annotations[id]]],
  "GET /actions/runs": [
    "actions",
    ({ ci }, _, { head_sha }) => [200, { workflow_runs: head_sha ? ofHead(ci.runs, head_sha) : ci.runs }],
  ],
  "GET /actions/runs/{run_id}/jobs": [
    "actions",
    ({ ci }, [id]) => [200, { jobs: ci.jobs.filter((job) => job.run_id === Number(id)) }],
  ],
  "GET /actions/jobs/{job_id}/logs": ["actions", ({ ci }, [id]) => [302, null, { Location: ci.logUrl(id) }]],
};

/** Keeps logs on another port, as GitHub does on another host. Like Azure's storage, it takes no suffix range. */
export class LogStore {
  logs = [];
  ranges = [];

  serve({ headers }, url) {
    assert.equal(headers.authorization, undefined, "the token followed a redirect");
    assert.equal(url.searchParams.get("sig"), "signed");
    const log = this.logs[url.pathname.slice(1)];
    if (!log) return [404, {}, "BlobNotFound"];
    const start = headers.range?.match(/^bytes=(\d+)-$/)?.[1];
    if (start) this.ranges.push(log.length - start);
    const part = log.subarray(Number(start ?? 0));
    return [start ? 206 : 200, { "Content-Length": part.length }, part];
  }
}

export class Ci {
  statuses = {};
  checkRuns = [];
  runs = [];
  jobs = [];
  annotations = {};
  workflows = [];
  logIds = {};
  lastId = 0;

  constructor(logStore) {
    this.logStore = logStore;
  }

  logUrl(id) {
    return `${this.logStore.url}/${this.logIds[id]}?sig=signed`;
  }

  status(head, context, state, description) {
    this.statuses[head] ??= new Map();
    this.statuses[head].set(context, { context, state, description, target_url: "https://ci.example/1" });
  }

  /** Adds a check run, by default of an app other than Actions. Earlier ones of its name stay listed. */
  checkRun(head_sha, name, conclusion, { output, annotations = [], ...more } = {}) {
    const id = ++this.lastId;
    this.annotations[id] = annotations;
    this.checkRuns.push({
      ...{ id, head_sha, name, ...progress(conclusion), html_url: "https://ci.example/run" },
      ...{ app: { id: 1, slug: "other-ci" }, output: { ...output, annotations_count: annotations.length }, ...more },
    });
    return id;
  }

  /** Adds a run with a check suite of its own. Each job, by name, is a conclusion or `{conclusion, log, annotations}`. */
  workflowRun(head_sha, name, conclusion, jobs = {}) {
    if (!this.workflows.includes(name)) this.workflows.push(name);
    const run_id = ++this.lastId;
    const check_suite = { id: ++this.lastId };
    const run = {
      ...{ id: run_id, head_sha, name, event: "pull_request", ...progress(conclusion) },
      ...{ workflow_id: this.workflows.indexOf(name), check_suite_id: check_suite.id },
    };
    this.runs.unshift(run);
    for (const [name, job] of Object.entries(jobs)) {
      const { conclusion = job, log, annotations } = job;
      const id = this.checkRun(head_sha, name, conclusion, { app: ACTIONS, check_suite, annotations });
      const steps = [{ name: `Run ${name}`, ...progress(conclusion) }];
      this.jobs.push({ id, run_id, name, steps, ...progress(conclusion), html_url: "https://ci.example/run" });
      if (!log) continue;
      const stamped = log.map((line) => `2026-03-01T10:00:00.1234567Z ${line}\n`);
      this.logIds[id] = this.logStore.logs.push(Buffer.from(`\uFEFF${stamped.join("")}`)) - 1;
    }
    return run;
  }
}
