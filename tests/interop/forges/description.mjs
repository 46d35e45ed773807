// GitHub's own description of its API, to which the stand-in holds each request and each reply.

import assert from "node:assert/strict";
import { createRequire } from "node:module";
import Ajv from "ajv";
import formats from "ajv-formats";

const described = createRequire(import.meta.url)("@octokit/openapi/generated/api.github.com.json");
const FORMATS = { uri: "https://example.org/", "date-time": "2026-01-01T00:00:00Z", email: "a@example.org" };

function resolve(node) {
  const steps = node.$ref?.split("/").slice(1);
  return steps ? steps.reduce((at, step) => at[step], described) : node;
}

/** The objects of an `allOf` as one, since each alone would refuse the others' fields. */
function joined(schema) {
  const parts = schema.allOf?.map(resolve);
  if (!parts?.every((part) => part.properties)) return schema;
  const properties = Object.assign({}, ...parts.map((part) => part.properties));
  return { type: "object", properties, required: parts.flatMap((part) => part.required ?? []) };
}

/** As JSON Schema, which has no `nullable`, and with no field allowed that the description does not name. */
function strict(node) {
  const { nullable, properties, items, ...schema } = joined(resolve(node));
  if (properties) {
    schema.properties = Object.fromEntries(Object.entries(properties).map(([name, part]) => [name, strict(part)]));
    schema.additionalProperties = false;
  }
  if (items) schema.items = strict(items);
  for (const choice of ["allOf", "anyOf", "oneOf"]) schema[choice] &&= schema[choice].map(strict);
  return nullable ? { anyOf: [{ type: "null" }, schema] } : schema;
}

/** `value`, with whatever else the schema requires. */
function filled(node, value) {
  const schema = resolve(node);
  if (value === null || (value === undefined && schema.nullable)) return null;
  if (schema.anyOf) return filled(schema.anyOf[0], value);
  if (schema.oneOf) return value ?? filled(schema.oneOf[0], value);
  if (schema.type === "array") return (value ?? []).map((item) => filled(schema.items, item));
  if (schema.type !== "object") {
    const blank = { string: FORMATS[schema.format] ?? "x", boolean: false }[schema.type] ?? 1;
    return value ?? schema.enum?.[0] ?? blank;
  }
  const names = new Set([...(schema.required ?? []), ...Object.keys(value ?? {})]);
  return Object.fromEntries([...names].map((name) => [name, filled(schema.properties?.[name] ?? {}, value?.[name])]));
}

const ajv = (coerceTypes) => formats(new Ajv({ strict: false, logger: false, coerceTypes }));
const [bodies, queries, compiled] = [ajv(false), ajv(true), new Map()];

function hold(validator, key, schema, value) {
  if (!compiled.has(key)) compiled.set(key, validator.compile(strict(schema)));
  const valid = compiled.get(key);
  assert.ok(valid(value), `${key}: ${JSON.stringify(valid.errors)}`);
}

/** Fails unless GitHub takes this request. Gives a function that makes one of the replies that it documents. */
export function admit(method, path, query, body) {
  const operation = described.paths[path][method.toLowerCase()];
  const inQuery = operation.parameters.map(resolve).filter((parameter) => parameter.in === "query");
  const properties = Object.fromEntries(inQuery.map(({ name, schema }) => [name, schema]));
  hold(queries, `${method} ${path} query`, { type: "object", properties }, { ...query });
  if (body) hold(bodies, `${method} ${path}`, operation.requestBody.content["application/json"].schema, body);
  return (status, value) => {
    const { content } = resolve(operation.responses[status]);
    if (!content) return;
    const { schema } = content["application/json"];
    const reply = filled(schema, value);
    hold(bodies, `${method} ${path} ${status}`, schema, reply);
    return reply;
  };
}
