// A model's request as a conversation, in whichever format it was sent: OpenAI's Responses or Chat Completions, or
// Anthropic's Messages.

import { asText, unquoted } from "../text.js";

/**
 * One thing said. A message with several blocks or calls gives several, so all formats compare alike.
 * @typedef {object} Part
 * @property {string} kind A role, or else `call`, `result` or `thinking`.
 * @property {string} text
 * @property {string} [name] The tool of a call or a result.
 * @property {string} [id] The call's.
 * @property {boolean} [failed]
 */
/** @typedef {import("../types.js").WholeStep} WholeStep */
/** @typedef {{name: string, description: string, schema: unknown}} Tool */
/** @typedef {{system: string, tools: Tool[], parts: Part[], settings: Record<string, unknown>}} Conversation */

const IMAGE_TYPES = ["image", "image_url", "input_image"];

/** A worker's model step may hold anything. @param {unknown} value @returns {any[]} */
const listOf = (value) => (Array.isArray(value) ? value.filter((item) => item != null) : []);

/** @param {any} content A string, or a list of blocks. @returns {string} */
function textOf(content) {
  if (!Array.isArray(content)) return content == null ? "" : asText(content);
  return listOf(content)
    .map((block) => (IMAGE_TYPES.includes(block.type) ? "(an image)" : asText(block.text ?? block)))
    .join("\n");
}

/** @param {unknown} id @param {unknown} name @param {unknown} args OpenAI's are JSON in a string. @returns {Part} */
function call(id, name, args) {
  return { kind: "call", id: String(id), name: String(name), text: asText(unquoted(args) ?? {}) };
}

/** @param {unknown} content */
const resultText = (content) => asText(unquoted(textOf(content)));

/** @param {string} role @param {any} block @returns {Part} */
function partOfBlock(role, block) {
  if (block.type === "tool_use") return call(block.id, block.name, block.input);
  if (block.type === "thinking") return { kind: "thinking", text: textOf(block.thinking) };
  if (block.type !== "tool_result") return { kind: role, text: textOf([block]) };
  return {
    kind: "result",
    id: String(block.tool_use_id),
    text: resultText(block.content),
    failed: block.is_error === true,
  };
}

/** @param {any} message @returns {Part[]} */
function partsOfMessage({ role, content, tool_calls, tool_call_id, reasoning_content }) {
  if (role === "tool") return [{ kind: "result", id: String(tool_call_id), text: resultText(content) }];
  const blocks = Array.isArray(content) ? listOf(content) : content ? [{ text: content }] : [];
  return [
    ...(reasoning_content ? [{ kind: "thinking", text: textOf(reasoning_content) }] : []),
    ...blocks.map((block) => partOfBlock(String(role), block)),
    ...listOf(tool_calls).map(({ id, function: called }) => call(id, called?.name, called?.arguments)),
  ];
}

/** A message, or another item of the Responses API. @param {any} item @returns {Part[]} */
function partsOfItem(item) {
  if (item.role) return partsOfMessage(item);
  if (item.type === "function_call") return [call(item.call_id, item.name, item.arguments)];
  if (item.type === "function_call_output")
    return [{ kind: "result", id: String(item.call_id), text: resultText(item.output) }];
  if (item.type === "reasoning")
    return listOf(item.summary).map(({ text }) => ({ kind: "thinking", text: textOf(text) }));
  return [{ kind: "assistant", text: asText(item) }];
}

/** Null if `body` is in no known format. @param {any} body @returns {Conversation | null} */
export function conversationOf(body) {
  const field = body?.messages ? "messages" : "input";
  const isItem = (/** @type {any} */ item) => item?.role || (field === "input" && item?.type);
  if (!Array.isArray(body?.[field]) || !body[field].every(isItem)) return null;
  const { system, instructions, tools, [field]: messages, ...settings } = body;
  const opensWithSystem = ["system", "developer"].includes(messages[0]?.role);
  const parts = listOf(messages.slice(opensWithSystem ? 1 : 0)).flatMap(partsOfItem);
  /** @type {Map<string | undefined, string | undefined>} */
  const called = new Map();
  for (const part of parts) {
    if (part.kind === "call") called.set(part.id, part.name);
    if (part.kind === "result") part.name = called.get(part.id);
  }
  return {
    system: textOf(opensWithSystem ? messages[0].content : (system ?? instructions)),
    tools: listOf(tools).map((tool) => {
      const { name, description, parameters, input_schema } = tool.function ?? tool;
      return { name: String(name), description: textOf(description), schema: parameters ?? input_schema };
    }),
    parts,
    settings,
  };
}

/** A model's answer. Null if `output` is not in the shape in which the server records one. @param {any} output @returns {Part[] | null} */
function answerOf(output) {
  if (typeof output?.text !== "string") return null;
  const calls = listOf(output.calls).map(({ id, name, args, broken_args }) => ({
    ...call(id, name, broken_args ?? args),
    failed: broken_args != null,
  }));
  return [...(output.text ? [{ kind: "assistant", text: output.text }] : []), ...calls];
}

/**
 * A model bot's model knows `shop.refund` as `shop__refund`. A worker's step, which has a key, names tools as it likes.
 * @template {{name?: string}} T
 * @param {WholeStep} step
 * @param {T[]} items
 */
const withToolNames = ({ key }, items) =>
  key ? items : items.map((item) => ({ ...item, name: item.name?.replace("__", ".") }));

/** Null unless the step is a model request in a known format. @param {WholeStep | null} step @returns {Conversation | null} */
export function requestOf(step) {
  const request = step?.kind === "model" ? conversationOf(step.input) : null;
  if (!step || !request) return null;
  return { ...request, tools: withToolNames(step, request.tools), parts: withToolNames(step, request.parts) };
}

/** Null unless the step holds a model's answer. @param {WholeStep} step @returns {Part[] | null} */
export function responseOf(step) {
  const answer = step.kind === "model" ? answerOf(step.output) : null;
  return answer && withToolNames(step, answer);
}
