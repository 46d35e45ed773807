// One loopback server that stands in for a room's outside services, and refuses what the real ones would.

import { once } from "node:events";
import { createServer } from "node:http";
import { buffer } from "node:stream/consumers";
import { deflateSync } from "node:zlib";

const ENV = { SERVICES_SEARCH_KEY: "the-search-key", SERVICES_MODEL_KEY: "the-model-key" };
const SEARCH_PATHS = { brave: "/brave", meta: "/searxng", ddg: "/ddg" };
const VOICE_MODEL = "gpt-transcribe";
const PHOTO_MODELS = { openai: "gpt-6-luna", anthropic: "claude-haiku-5-5" };
const IMAGE_MODELS = ["gpt-image-1", "dall-e-3"];

/**
 * Starts the server, which closes when the test `t` ends.
 *
 * At the prices of `config`, a search costs 0.005 USD, a recording 0.006, a photo 0.003 and a picture 0.04.
 * `requests` holds each request that was in order, whether or not its service was then made to fail.
 */
export async function startServices(t) {
  const failures = new Map();
  const services = {
    env: { ...ENV },
    pages: [
      { title: "Pepe's Tapas & Wine", url: "https://pepes.example/menu?day=fri&n=6", snippet: "Tapas until late." },
      { title: "Café Lola", url: "https://lola.example/", snippet: "A quiet café with step-free access." },
    ],
    transcript: "Friday evening suits me.",
    seen: "A menu that lists tapas at 6 euros each.",
    picture: png(64, 48),
    requests: [],
    config: (provider, models) => config(services.url, provider, models),
    /** "down" answers 503, "slow" never answers, "garbage" answers 200 with a proxy's page, and null mends it. */
    fail(service, how) {
      if (!["search", "voice", "photo", "image"].includes(service)) throw new Error(`no service ${service}`);
      if (!["down", "slow", "garbage", null].includes(how)) throw new Error(`no failure ${how}`);
      failures.set(service, how);
    },
  };

  async function answer(incoming) {
    const url = new URL(incoming.url, services.url);
    const request = { url, method: incoming.method, headers: incoming.headers, body: await buffer(incoming) };
    const route = ROUTES[url.pathname];
    if (!route) return html(404, "<h1>Not Found</h1>");
    if (!route.methods.includes(request.method)) return html(405, "<h1>Method Not Allowed</h1>");
    const { asked, reply } = await route.serve(request, services);
    if (!asked) return reply;
    services.requests.push(asked);
    const failure = failures.get(asked.service);
    if (failure === "down") return html(503, "<h1>Service Unavailable</h1>");
    if (failure === "garbage") return html(200, "<h1>Sign in to this network</h1>");
    return failure === "slow" ? null : reply;
  }

  const server = createServer(async (incoming, response) => {
    const reply = await answer(incoming).catch((error) =>
      error instanceof Refusal ? error.reply : html(500, escaped(String(error))),
    );
    if (reply) response.writeHead(reply.status, reply.headers).end(reply.body);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  t.after(() => server.close().closeAllConnections());
  services.url = `http://127.0.0.1:${server.address().port}`;
  return services;
}

/** `[rooms]` comes last, so that a test can append keys to it. */
function config(url, provider, { photo = "openai", image = IMAGE_MODELS[0] } = {}) {
  if (!SEARCH_PATHS[provider]) throw new Error(`no provider ${provider}`);
  const shared = `base_url = "${url}/v1"\napi_key_env = "SERVICES_MODEL_KEY"\ncurrency = "USD"`;
  const key = provider === "brave" ? `api_key_env = "SERVICES_SEARCH_KEY", ` : "";
  return `
[models.ears]
${shared}
model = "${VOICE_MODEL}"
price_call = 0.006

[models.eyes]
${shared}
provider = "${photo}"
model = "${PHOTO_MODELS[photo]}"
price_in = 2.0
price_out = 10.0

[models.brush]
${shared}
model = "${image}"
price_call = 0.04

[rooms]
search = { provider = "${provider}", url = "${url}${SEARCH_PATHS[provider]}", ${key}price_call = 0.005, currency = "USD" }
voice = "ears"
photo = "eyes"
image = "brush"
`;
}

const ROUTES = {
  "/brave/res/v1/web/search": { methods: ["GET"], serve: brave },
  "/searxng/search": { methods: ["GET", "POST"], serve: searxng },
  "/ddg/html/": { methods: ["GET", "POST"], serve: duckDuckGo },
  "/v1/models": { methods: ["GET"], serve: listModels },
  "/v1/audio/transcriptions": { methods: ["POST"], serve: transcribe },
  "/v1/chat/completions": { methods: ["POST"], serve: chatCompletion },
  "/v1/messages": { methods: ["POST"], serve: anthropicMessage },
  "/v1/images/generations": { methods: ["POST"], serve: generateImage },
};

// Replies

class Refusal extends Error {
  constructor(reply) {
    super(`refused with ${reply.status}`);
    this.reply = reply;
  }
}

function need(condition, reply) {
  if (!condition) throw new Refusal(reply);
}

function json(status, value) {
  return { status, headers: { "content-type": "application/json" }, body: JSON.stringify(value) };
}

function html(status, body) {
  return { status, headers: { "content-type": "text/html; charset=UTF-8" }, body: `<!DOCTYPE html>${body}` };
}

function redirect(status) {
  return { status, headers: { location: "/elsewhere" } };
}

function escaped(text) {
  const entities = { "&": "&amp;", "<": "&lt;", ">": "&gt;", '"': "&quot;", "'": "&#x27;" };
  return text.replace(/[&<>"']/g, (character) => entities[character]);
}

// Search

function highlighted(text, tag) {
  return escaped(text).replace(/^\S+/, `<${tag}>$&</${tag}>`);
}

function formOf({ method, url, headers, body }) {
  const posted = method === "POST" && headers["content-type"]?.startsWith("application/x-www-form-urlencoded");
  return posted ? new URLSearchParams(body.toString()) : url.searchParams;
}

function brave({ url, headers }, { pages }) {
  const error = (code, detail) => json(422, { type: "ErrorResponse", error: { status: 422, code, detail } });
  const invalid = error("VALIDATION", "Unable to validate request parameter(s)");
  const token = headers["x-subscription-token"];
  need(token, invalid);
  need(token === ENV.SERVICES_SEARCH_KEY, error("SUBSCRIPTION_TOKEN_INVALID", "The provided token is invalid."));
  need([undefined, "application/json", "*/*"].includes(headers.accept), invalid);
  const { q, count = "20", text_decorations = "true", result_filter = "web" } = Object.fromEntries(url.searchParams);
  const kinds = ["discussions", "faq", "infobox", "locations", "news", "query", "summarizer", "videos", "web"];
  const filter = result_filter.split(",");
  need(q && [...q].length <= 400 && q.split(/\s+/).length <= 50, invalid);
  need(/^\d+$/.test(count) && count >= 1 && count <= 20, invalid);
  need(/^(true|false|1|0)$/.test(text_decorations) && filter.every((kind) => kinds.includes(kind)), invalid);
  const results = pages.slice(0, Number(count)).map(({ title, url, snippet }) => ({
    type: "search_result",
    title: escaped(title),
    url,
    description: /true|1/.test(text_decorations) ? highlighted(snippet, "strong") : escaped(snippet),
    family_friendly: true,
  }));
  const web = results.length > 0 && filter.includes("web") ? { type: "search", results } : undefined;
  return { asked: { service: "search", query: q }, reply: json(200, { type: "search", query: { original: q }, web }) };
}

function searxng(request, { pages }) {
  const { q, format } = Object.fromEntries(formOf(request));
  need(!["csv", "rss"].includes(format), html(403, "<h1>Forbidden</h1>"));
  need(format === "json", html(200, "<title>SearXNG</title>"));
  need(q, json(400, { error: "No query" }));
  const words = q.trim().split(/\s+/);
  need(!words.some((word) => word.startsWith("!!")), redirect(302));
  // Engine, language and timeout selectors are commands, and no part of the query that is run.
  const query = words.filter((word) => !/^(![\w-]+|:[a-z_-]+|<\d+)$/i.test(word)).join(" ");
  const results = pages.map(({ title, url, snippet }, n) => ({
    url,
    title,
    content: snippet,
    engine: "mojeek",
    engines: ["mojeek"],
    template: "default.html",
    category: "general",
    score: 1 / (n + 1),
  }));
  const rest = { answers: [], corrections: [], infoboxes: [], suggestions: [], unresponsive_engines: [] };
  return { asked: { service: "search", query: q }, reply: json(200, { query, results, ...rest }) };
}

function duckDuckGo(request, { pages }) {
  const { q } = Object.fromEntries(formOf(request));
  const challenge = `<form id="challenge-form" action="//duckduckgo.com/anomaly.js" method="POST">
    <div class="anomaly-modal__title">Unfortunately, bots use DuckDuckGo too.</div></form>`;
  const form = `<form action="/html/" method="post"><input name="q" type="text" value="${escaped(q ?? "")}"></form>`;
  need(request.headers["user-agent"], html(202, challenge));
  need(q && q.length < 500, html(200, form));
  need(!/(^|\s)[!\\]/.test(q), redirect(303));
  const result = (kind, { title, url, snippet }) => {
    const href = escaped(`//duckduckgo.com/l/?uddg=${encodeURIComponent(url)}&rut=5f1c`);
    return `<div class="result results_links results_links_deep ${kind}"><div class="links_main result__body">
      <h2 class="result__title"><a rel="nofollow" class="result__a" href="${href}">${escaped(title)}</a></h2>
      <a class="result__snippet" href="${href}">${highlighted(snippet, "b")}</a></div></div>`;
  };
  const advert = { title: "An advert", url: "https://duckduckgo.com/y.js?ad_domain=shop.example", snippet: "Buy now" };
  const found = [result("result--ad", advert), ...pages.map((page) => result("web-result", page))].join("\n");
  const none = `<div class="result web-result result--no-result"><span class="no-results">No results.</span></div>`;
  const page = `${form}<div id="links" class="results">${pages.length > 0 ? found : none}</div>`;
  return { asked: { service: "search", query: q }, reply: html(200, page) };
}

// Models

const SIGNATURES = {
  webm: /^1a45dfa3/,
  mp4: /^.{8}66747970/,
  m4a: /^.{8}66747970/,
  ogg: /^4f676753/,
  wav: /^52494646.{8}57415645/,
  "image/png": /^89504e47/,
  "image/jpeg": /^ffd8ff/,
  "image/webp": /^52494646.{8}57454250/,
};

/** Whether `bytes` are in the format that an extension or a media type names. */
function is(format, bytes) {
  return SIGNATURES[format]?.test(bytes.toString("hex", 0, 12));
}

function openAiError(status, message) {
  return json(status, { error: { message, type: "invalid_request_error", param: null, code: null } });
}

function anthropicError(status, message) {
  const type = { 401: "authentication_error", 404: "not_found_error" }[status] ?? "invalid_request_error";
  return json(status, { type: "error", error: { type, message } });
}

function needOpenAiKey({ authorization }) {
  const error = openAiError(401, `Incorrect API key provided: ${authorization}`);
  need(authorization === `Bearer ${ENV.SERVICES_MODEL_KEY}`, error);
}

function needAnthropicKey(headers) {
  need(headers["x-api-key"] === ENV.SERVICES_MODEL_KEY, anthropicError(401, "invalid x-api-key"));
  need(headers["anthropic-version"] === "2023-06-01", anthropicError(400, "anthropic-version: header is required"));
}

/** A JSON body that names one of `models`, and has no other field than `fields`. */
async function bodyOf({ headers, body }, error, models, fields) {
  const value = await new Response(body).json().catch(() => null);
  need(value && headers["content-type"]?.startsWith("application/json"), error(400, "The body is not valid JSON."));
  need(models.includes(value.model), error(404, `The model ${value.model} does not exist.`));
  const unknown = Object.keys(value).find((field) => field !== "model" && !fields.includes(field));
  need(!unknown, error(400, `Unknown parameter: '${unknown}'.`));
  return value;
}

/** The text and the image of the user's last message. */
function partsOf(messages, imageType, error) {
  const { role, content } = messages?.at?.(-1) ?? {};
  need(role === "user" && Array.isArray(content), error(400, "messages: a user's message with parts is required"));
  const known = content.every(({ type, text }) => type === imageType || (type === "text" && text));
  need(known, error(400, "messages: invalid part"));
  const part = (wanted) => content.find(({ type }) => type === wanted);
  return { prompt: part("text")?.text, image: part(imageType) };
}

function listModels({ headers }) {
  (headers["x-api-key"] ? needAnthropicKey : needOpenAiKey)(headers);
  const ids = [VOICE_MODEL, ...Object.values(PHOTO_MODELS), ...IMAGE_MODELS];
  return { reply: json(200, { object: "list", data: ids.map((id) => ({ id, object: "model" })) }) };
}

async function transcribe({ headers, body }, { transcript }) {
  needOpenAiKey(headers);
  const parsed = new Response(body, { headers: { "content-type": headers["content-type"] ?? "" } });
  const { file, model, response_format = "json" } = Object.fromEntries(await parsed.formData().catch(() => []));
  need(file?.name && model, openAiError(400, "A multipart form with a file and a model is required."));
  need(model === VOICE_MODEL, openAiError(404, `The model ${model} does not exist.`));
  need(["json", "text"].includes(response_format), openAiError(400, "Unsupported response_format."));
  const bytes = Buffer.from(await file.arrayBuffer());
  need(bytes.length <= 25 << 20, openAiError(413, "Maximum content size limit exceeded."));
  need(is(file.name.split(".").at(-1), bytes), openAiError(400, "Invalid file format."));
  const text = { status: 200, headers: { "content-type": "text/plain" }, body: transcript };
  const reply = json(200, { text: transcript, usage: { type: "duration", seconds: 2 } });
  return { asked: { service: "voice", filename: file.name, bytes }, reply: response_format === "text" ? text : reply };
}

async function chatCompletion(request, { seen }) {
  needOpenAiKey(request.headers);
  const fields = ["messages", "max_tokens", "max_completion_tokens", "temperature", "top_p"];
  const { model, messages } = await bodyOf(request, openAiError, [PHOTO_MODELS.openai], fields);
  const { prompt, image } = partsOf(messages, "image_url", openAiError);
  const [, type, data = ""] = /^data:([\w/]+);base64,([A-Za-z0-9+/]+=*)$/.exec(image?.image_url?.url) ?? [];
  const bytes = Buffer.from(data, "base64");
  need(is(type, bytes), openAiError(400, "You uploaded an unsupported image."));
  const choices = [{ index: 0, message: { role: "assistant", content: seen, refusal: null }, finish_reason: "stop" }];
  const usage = { prompt_tokens: 1000, completion_tokens: 100, total_tokens: 1100 };
  const reply = json(200, { id: "chatcmpl-1", object: "chat.completion", model, choices, usage });
  return { asked: { service: "photo", prompt, bytes }, reply };
}

async function anthropicMessage(request, { seen }) {
  needAnthropicKey(request.headers);
  const fields = ["messages", "max_tokens", "system", "temperature", "top_p"];
  const { model, messages, max_tokens } = await bodyOf(request, anthropicError, [PHOTO_MODELS.anthropic], fields);
  need(max_tokens >= 1, anthropicError(400, "max_tokens: Field required"));
  const { prompt, image } = partsOf(messages, "image", anthropicError);
  const { type, media_type, data = "" } = image?.source ?? {};
  const bytes = Buffer.from(data, "base64");
  need(type === "base64" && is(media_type, bytes), anthropicError(400, "Image does not match its media type"));
  need(data.length <= 5 << 20, anthropicError(400, "image exceeds 5 MB maximum"));
  const said = { content: [{ type: "text", text: seen }], stop_reason: "end_turn" };
  const usage = { input_tokens: 1000, output_tokens: 100 };
  const reply = json(200, { id: "msg_1", type: "message", role: "assistant", model, ...said, usage });
  return { asked: { service: "photo", prompt, bytes }, reply };
}

async function generateImage(request, { picture, url }) {
  needOpenAiKey(request.headers);
  const fields = ["prompt", "n", "size", "quality", "response_format"];
  const { model, prompt, response_format } = await bodyOf(request, openAiError, IMAGE_MODELS, fields);
  const isGpt = model.startsWith("gpt-image");
  need(prompt?.length > 0 && prompt.length <= (isGpt ? 32000 : 4000), openAiError(400, "Invalid 'prompt'."));
  const formats = isGpt ? [undefined] : [undefined, "url", "b64_json"];
  need(formats.includes(response_format), openAiError(400, "Unknown parameter: 'response_format'."));
  const inline = isGpt || response_format === "b64_json";
  const image = inline ? { b64_json: Buffer.from(picture).toString("base64") } : { url: `${url}/picture.png` };
  return { asked: { service: "image", prompt }, reply: json(200, { created: 1, data: [image] }) };
}

// Recordings

export const SOUND = "the-sound-itself";

/** A second of silence, with a mark by which it could be found again. */
export function recording() {
  const head = Buffer.from(
    "52494646a43e000057415645666d74201000000001000100401f0000803e00000200100064617461803e0000",
    "hex",
  );
  return Buffer.concat([head, Buffer.from(SOUND), Buffer.alloc(16_000 - SOUND.length)]);
}

// Pictures

/** A gradient, in 8-bit RGB. */
function png(width, height) {
  const word = (value) => Buffer.from([24, 16, 8, 0].map((shift) => (value >>> shift) & 255));
  const chunk = (type, data) => {
    const body = Buffer.concat([Buffer.from(type), data]);
    return Buffer.concat([word(data.length), body, word(crc32(body))]);
  };
  const row = (y) => [0, ...Array.from({ length: width }, (_, x) => [(x * 255) / width, (y * 255) / height, 160])];
  return Buffer.concat([
    Buffer.from("89504e470d0a1a0a", "hex"),
    chunk("IHDR", Buffer.concat([word(width), word(height), Buffer.from([8, 2, 0, 0, 0])])),
    chunk("IDAT", deflateSync(Buffer.from(Array.from({ length: height }, (_, y) => row(y)).flat(2)))),
    chunk("IEND", Buffer.alloc(0)),
  ]);
}

function crc32(bytes) {
  let crc = ~0;
  for (const byte of bytes) {
    crc ^= byte;
    for (let bit = 0; bit < 8; bit++) crc = (crc >>> 1) ^ (crc & 1 ? 0xedb88320 : 0);
  }
  return ~crc;
}
