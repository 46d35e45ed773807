// A chat's list of AG-UI messages, and how each event changes it.

/** @typedef {{type: "text", text: string} | {type: "image", source: {type: "data", mimeType: string, value: string}}} Part */
/**
 * @typedef {object} Message
 * @property {string} id
 * @property {"user" | "assistant" | "tool" | "activity"} role
 * @property {any} [content] Words, a person's `Part`s, or an activity's object.
 * @property {string} [name] The bot that wrote it.
 * @property {{id: string, type: "function", function: {name: string, arguments: string}}[]} [toolCalls]
 * @property {string} [toolCallId] The call whose result it is.
 * @property {{state?: string}} [metadata]
 * @property {string} [activityType]
 * @property {string} [subagentRunId] Set on a teammate's call and its result.
 */

/**
 * Gives a new list, or the same one if the event changes nothing.
 * @param {Message[]} messages
 * @param {any} event
 * @returns {Message[]}
 */
export function applyEvent(messages, event) {
  const { type, messageId, toolCallId, subagentRunId, content, delta } = event;
  const id = messageId ?? toolCallId;
  const index = messages.findLastIndex((message) => message.id === id);
  const known = messages[index];
  const put = (/** @type {Message} */ message) => (known ? messages.with(index, message) : [...messages, message]);
  const putCall = (/** @type {string} */ name, /** @type {string} */ args) =>
    put({
      id,
      role: "assistant",
      subagentRunId,
      toolCalls: [{ id, type: "function", function: { name, arguments: args } }],
    });
  switch (type) {
    case "MESSAGES_SNAPSHOT":
      // The empty one that carries metadata only makes the stock client forget its order. The whole chat follows it.
      return event.messages.length === 0 && event.metadata ? messages : event.messages;
    case "TEXT_MESSAGE_START":
      return put({ id, role: "assistant", name: event.name, content: "" });
    case "TEXT_MESSAGE_CONTENT":
      return known ? put({ ...known, content: known.content + delta }) : messages;
    case "TOOL_CALL_START":
      return putCall(event.toolCallName, "");
    case "TOOL_CALL_ARGS": {
      const call = known?.toolCalls?.[0]?.function;
      return call ? putCall(call.name, call.arguments + delta) : messages;
    }
    case "TOOL_CALL_RESULT":
      return put({ id, role: "tool", toolCallId, subagentRunId, content, metadata: event.metadata });
    case "ACTIVITY_SNAPSHOT":
      return put({ id, role: "activity", activityType: event.activityType, content });
    default:
      return messages;
  }
}

/** @param {Message[]} messages */
export const awaitsStaff = (messages) =>
  messages.some(({ activityType, content }) => activityType === "approval" && content.state === "waiting");
