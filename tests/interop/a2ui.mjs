// Checks a tree with A2UI's own schemas and message processor, under our published catalog.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { Catalog, MessageProcessor, STRICT_VALIDATION } from "@a2ui/web_core";
import Ajv from "ajv/dist/2020.js";
import addFormats from "ajv-formats";

const read = (path) => JSON.parse(readFileSync(new URL(path, import.meta.url), "utf8"));
// The package ships its schemas, but does not export them.
const official = (name) => read(`node_modules/@a2ui/web_core/src/v0_9/schemas/${name}.json`);
const CATALOG = read("../../schema/a2ui-catalog.json");

const ajv = addFormats(new Ajv({ strict: false, logger: false }));
ajv.addSchema(official("common_types"));
ajv.addSchema(CATALOG, "https://a2ui.org/specification/v0_9/catalog.json");
const isMessage = ajv.compile(official("server_to_client"));

/** Checks a value against one of our own schemas, such as `room-state`. */
export function checkPublished(name, value) {
  if (!ajv.getSchema(name)) ajv.addSchema(read(`../../schema/${name}.schema.json`), name);
  assert.ok(ajv.validate(name, value), `${name}: ${ajv.errorsText()} in ${JSON.stringify(value)}`);
}

/** Checks a value against a named schema of the server's own `/openapi.json`. */
export async function checkDescribed(server, name, value) {
  if (!ajv.schemas.api) {
    const { components } = await server.get("/openapi.json");
    if (!ajv.schemas.api) ajv.addSchema({ components }, "api");
  }
  assert.ok(ajv.validate(`api#/components/schemas/${name}`, value), `${name}: ${ajv.errorsText()}`);
}

export function checkSchemas(messages) {
  for (const message of messages) assert.ok(isMessage(message), ajv.errorsText(isMessage.errors));
}

/** Gives the one surface that the messages build. */
export function load(messages) {
  const options = { validationConfig: STRICT_VALIDATION };
  const processor = new MessageProcessor([Catalog.fromJson(CATALOG, "0.9")], undefined, options);
  processor.processMessages(structuredClone(messages));
  return processor.model.getSurface(messages[0].createSurface.surfaceId);
}

/** The path of every binding in a component. */
export function bindings(value) {
  if (typeof value !== "object" || value === null) return [];
  return typeof value.path === "string" ? [value.path] : Object.values(value).flatMap(bindings);
}
