// Schemathesis against `/openapi.json`. EXAMPLES asks for a long run, with that many random cases an operation, and
// SEED chooses them.

import assert from "node:assert/strict";
import { writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import { test } from "node:test";
import { run } from "./forges/git.mjs";
import { GitHub } from "./forges/github.mjs";
import { Yard } from "./forges/yard.mjs";
import { Cast } from "./schemathesis/cast.mjs";
import { CONFIG, Scenes } from "./schemathesis/scenes.mjs";
import { startServices } from "./services.mjs";

const { EXAMPLES, SEED = "1", PYTHON } = process.env;
const SETTINGS = `
  hooks = ${JSON.stringify(join(import.meta.dirname, "schemathesis/hooks.py"))}
  max-stream-events = 1
  suppress-health-check = ["all"]
  warnings = false
  [generation]
  database = "none"
  with-security-parameters = false
  no-shrink = true`;
const CHECKS = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance";

test("no generated request gets a 5xx or an answer outside the schema", async (t) => {
  const [forge, services] = [new GitHub(), await startServices(t)];
  await forge.start();
  const yard = await Yard.start(t, forge, { bots: CONFIG + services.config("meta"), env: services.env });
  t.after(() => forge.stop());
  const { home, url } = yard.server;
  const cast = await Cast.start(t, await Scenes.start(yard, services));

  await writeFile(join(home, "schemathesis.toml"), SETTINGS);
  const length = EXAMPLES ? ["--phases", "coverage,fuzzing", "-n", EXAMPLES] : ["--phases", "fuzzing", "-n", "4"];
  const args = ["run", `${url}/openapi.json`, "--checks", CHECKS, "--seed", SEED, "--continue-on-failure", ...length];
  const env = { ...process.env, CAST_URL: cast.url, NO_PROXY: "127.0.0.1", PYTHONDONTWRITEBYTECODE: "1" };
  const ran = run(join(dirname(PYTHON), "schemathesis"), args, { cwd: home, env, maxBuffer: 64 << 20 });
  const failure = await ran.then(
    () => undefined,
    (error) => `${error.stdout}${error.stderr}`,
  );
  t.diagnostic(JSON.stringify(cast.figures()));
  assert.ifError(failure);

  // A run that was only ever refused would have checked no answer but the problem document.
  const { "/openapi.json": _, ...paths } = (await yard.server.get("/openapi.json")).paths;
  const operations = Object.entries(paths).flatMap(([path, methods]) =>
    Object.keys(methods).map((method) => `${method.toUpperCase()} ${path}`),
  );
  const refused = operations.filter((operation) => !cast.hasSucceeded(operation));
  assert.deepEqual(
    refused.map((operation) => [operation, cast.answers.get(operation)]),
    [],
  );
});
