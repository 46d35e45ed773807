// Calling the API. Paths are relative, such as `v1/roots`, so that they hold behind a proxy's prefix.

import { parseJson } from "./json.js";

/** The server that this module came from. */
export const BASE = new URL("../../", import.meta.url);

const TIMEOUT = 30_000;
/** An upload has to be sent, and then read by a model. */
const UPLOAD_TIMEOUT = 90_000;

/** A problem document, or a request that got none. `message` is a sentence for a person. */
export class Problem extends Error {
  /** @param {number} status 0 if no answer came. @param {string} code @param {string} detail */
  constructor(status, code, detail) {
    super(detail.replace(/^[a-z]+ /, (word) => word[0]?.toUpperCase() + word.slice(1)).replace(/[^.?!]$/, "$&."));
    this.status = status;
    this.code = code;
  }

  /** Whether the same request may succeed soon. */
  get passing() {
    if (this.code === "over_budget") return false;
    return this.status === 0 || this.status === 429 || this.status >= 502;
  }
}

/** @typedef {Record<string, string | number | boolean | null | undefined>} Query */

export class Api {
  /**
   * The keys of the posts whose fate is unknown, by path and body.
   * @type {Map<string, string>}
   */
  #unsettled = new Map();

  /** @param {string | null} token @param {() => void} [onUnauthorized] */
  constructor(token, onUnauthorized) {
    this.token = token;
    this.onUnauthorized = onUnauthorized;
  }

  /** @param {string} path @param {Query} [query] An empty value is left out. */
  url(path, query = {}) {
    const url = new URL(path, BASE);
    for (const [name, value] of Object.entries(query)) {
      if (value != null && value !== "") url.searchParams.set(name, String(value));
    }
    return url;
  }

  /** @param {string} path @param {Query} [query] @returns {Promise<any>} */
  get(path, query) {
    return this.#send(this.url(path, query), {}, (response) => response.text().then(parseJson));
  }

  /** @param {string} path @returns {Promise<any>} */
  delete(path) {
    return this.#send(this.url(path), { method: "DELETE" }, (response) => response.json());
  }

  /**
   * Until a post has a definite answer, the same post again carries the same idempotency key. So a double tap, or
   * another try after a lost answer, starts nothing twice.
   * @param {string} path
   * @param {object} [body]
   * @returns {Promise<any>}
   */
  async post(path, body = {}) {
    const request = JSON.stringify([path, body]);
    const key = this.#unsettled.get(request) ?? freshId();
    this.#unsettled.set(request, key);
    try {
      const init = posting(body, { "Idempotency-Key": key });
      const answer = await this.#send(this.url(path), init, (response) => response.json());
      this.#unsettled.delete(request);
      return answer;
    } catch (error) {
      if (error instanceof Problem && !error.passing) this.#unsettled.delete(request);
      throw error;
    }
  }

  /** Posts a file as the body. @param {string} path @param {Blob} body @param {Query} [query] @returns {Promise<any>} */
  upload(path, body, query) {
    return this.#send(this.url(path, query), { method: "POST", body }, (response) => response.json(), UPLOAD_TIMEOUT);
  }

  /**
   * An answer that is not JSON, such as a QR code. With a body it is a post.
   * @param {string} path
   * @param {object} [body]
   */
  blob(path, body) {
    return this.#send(this.url(path), body ? posting(body) : {}, (response) => response.blob());
  }

  /** Saves a file under the server's name for it. A plain link cannot, since it sends no token. @param {string} path */
  async download(path) {
    const { href, download } = await this.#send(this.url(path), {}, async (response) => ({
      href: URL.createObjectURL(await response.blob()),
      download: response.headers.get("Content-Disposition")?.match(/filename="(.+)"/)?.[1] ?? "",
    }));
    Object.assign(document.createElement("a"), { href, download }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60_000);
  }

  /**
   * @template T
   * @param {URL} url
   * @param {{method?: string, body?: string | Blob, headers?: Record<string, string>}} init
   * @param {(response: Response) => Promise<T>} read
   */
  async #send(url, init, read, timeout = TIMEOUT) {
    const headers = { ...init.headers, ...(this.token && { Authorization: `Bearer ${this.token}` }) };
    // The limit is on the answer's start, since a large file may take any time.
    const patience = new AbortController();
    const timer = setTimeout(() => patience.abort(), timeout);
    const response = await fetch(url, { ...init, headers, signal: patience.signal, cache: "no-store" })
      .catch(unreachable)
      .finally(() => clearTimeout(timer));
    if (response.ok) return read(response).catch(unreachable);

    const problem = await response.json().catch(() => null);
    if (response.status === 401) this.onUnauthorized?.();
    throw new Problem(
      response.status,
      problem?.code ?? "http",
      problem?.detail ?? `The server said ${response.status}`,
    );
  }
}

/**
 * Fills in a path, so that an id from the address bar cannot name another route.
 * @param {TemplateStringsArray} parts
 * @param {...(string | number)} values
 */
export function route(parts, ...values) {
  // A segment of dots would climb, even when it is percent-encoded.
  return String.raw(parts, ...values.map((value) => encodeURIComponent(value).replace(/^\.*$/, "-")));
}

/** `crypto.randomUUID` is missing on a page served over plain HTTP. */
export function freshId() {
  return Array.from(crypto.getRandomValues(new Uint8Array(16)), (byte) => byte.toString(16).padStart(2, "0")).join("");
}

/** @param {object} body @param {Record<string, string>} [headers] */
function posting(body, headers) {
  return { method: "POST", body: JSON.stringify(body), headers: { "Content-Type": "application/json", ...headers } };
}

/** @returns {never} */
function unreachable() {
  throw new Problem(0, "unreachable", "The server cannot be reached");
}
