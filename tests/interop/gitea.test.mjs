// Units on a real Gitea.

import { after, before, describe } from "node:test";
import { custody } from "./forges/custody.mjs";
import { Gitea } from "./forges/gitea.mjs";
import { actions } from "./forges/gitea-actions.mjs";
import { lifetime } from "./forges/lifetime.mjs";
import { merging } from "./forges/merging.mjs";
import { operating } from "./forges/operating.mjs";
import { lostWrites, MISHAPS } from "./forges/writes.mjs";

const gitea = new Gitea();
before(() => gitea.start());
after(() => gitea.stop());

describe("on Gitea", { concurrency: 2 }, () => {
  lifetime(gitea);
  actions(gitea);
  merging(gitea, ["rebase", "rebase_merge", "fast_forward"]);
  operating(gitea);
  custody(gitea);
  lostWrites(gitea, Object.keys(MISHAPS));
});
