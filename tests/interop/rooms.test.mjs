// Rooms with all their kinds of member and service. The last test looks back over every state that the others were sent.

import assert from "node:assert/strict";
import { readFile } from "node:fs/promises";
import { test } from "node:test";
import { checkPublished, checkSchemas, load } from "./a2ui.mjs";
import "./rooms/bots.mjs";
import "./rooms/chat.mjs";
import "./rooms/devices.mjs";
import "./rooms/guests.mjs";
import "./rooms/outside.mjs";
import "./rooms/packs.mjs";
import "./rooms/services.mjs";
import { STATES } from "./rooms/party.mjs";

const SCHEMA = JSON.parse(await readFile(new URL("../../schema/room-state.schema.json", import.meta.url)));
const named = ({ $ref }) =>
  $ref
    .split("/")
    .slice(1)
    .reduce((at, step) => at[step], SCHEMA);
const isReal = (value) => Boolean(value) && (typeof value !== "object" || Object.keys(value).length > 0);

/** The fields beneath a schema that never held anything, and the words that were never used. */
function* unseen(node, values, path) {
  const schema = node.$ref ? named(node) : node;
  if (!values.some(isReal)) return yield path;
  for (const choice of schema.oneOf ?? []) if (choice.type !== "null") yield* unseen(choice, values, path);
  if (/activity\[\]\.(verb|source)$|results\[\]\.kind$/.test(path)) {
    yield* schema.enum.filter((word) => !values.includes(word)).map((word) => `${path} = ${word}`);
  }
  const real = values.filter(isReal);
  if (schema.items) yield* unseen(schema.items, real.flat(), `${path}[]`);
  for (const [name, field] of Object.entries(schema.properties ?? {})) {
    yield* unseen(
      field,
      real.map((value) => value[name]),
      `${path}.${name}`,
    );
  }
}

test("every field, verb, source and kind of result held a real value, within the published schemas", () => {
  // No room here need last a minute. The room stories, on a virtual clock, count those.
  assert.deepEqual(
    [...unseen(SCHEMA, STATES, "")].filter((path) => path !== ".room.measured.minutes"),
    [],
  );
  for (const state of STATES) checkPublished("room-state", state);
  const trees = STATES.flatMap(({ room }) => [...room.results, ...room.mine.brief]).map(({ messages }) =>
    JSON.stringify(messages),
  );
  for (const tree of new Set(trees)) {
    checkSchemas(JSON.parse(tree));
    load(JSON.parse(tree));
  }
});
