// The shop's web server. It serves the pages, and gets a Wardroom token for whoever has signed in. No chat passes through it.

import { randomUUID } from "node:crypto";
import { readdirSync, readFileSync } from "node:fs";
import { createServer } from "node:http";
import { extname } from "node:path";
import { customers } from "./shop.mjs";

const TOKEN_LIFETIME = process.env.TOKEN_LIFETIME ?? "15m";
const PUBLIC = new URL("public/", import.meta.url);
const MEDIA_TYPES = { ".html": "text/html", ".js": "text/javascript", ".css": "text/css" };

/** A STAND-IN FOR YOUR SIGN-IN. The page sets this cookie to any name it likes. Read your own session here. */
function signedInCustomer(request) {
  const id = request.headers.cookie?.match(/(?:^|; )demo_customer=([^;]*)/)?.[1];
  return customers.find((customer) => customer.id === id);
}

/** `origin` is its own address, and `wardroom` is Wardroom's. */
export function createBackend({ origin, wardroom, issuerToken }) {
  async function issueToken(customer) {
    const response = await fetch(`${wardroom}/v1/tokens`, {
      method: "POST",
      headers: { Authorization: `Bearer ${issuerToken}`, "Content-Type": "application/json" },
      body: JSON.stringify({ kind: "person", name: customer.id, expires_in: TOKEN_LIFETIME }),
    });
    const { token, detail } = await response.json();
    if (!response.ok) throw new Error(detail);
    return token;
  }

  function sendFile(response, name) {
    const nonce = randomUUID();
    response.writeHead(200, {
      "Content-Type": `${MEDIA_TYPES[extname(name)]}; charset=utf-8`,
      "Content-Security-Policy": `default-src 'self' ${wardroom} 'nonce-${nonce}'; img-src blob: data:; frame-ancestors 'none'`,
    });
    const text = readFileSync(new URL(name, PUBLIC), "utf8");
    response.end(text.replaceAll("%WARDROOM%", wardroom).replaceAll("%NONCE%", nonce));
  }

  async function handle(request, response) {
    const sendJson = (status, body) =>
      response.writeHead(status, { "Content-Type": "application/json" }).end(JSON.stringify(body));
    const { pathname } = new URL(request.url, origin);
    const file = pathname.slice(1) || "index.html";
    const customer = signedInCustomer(request);
    response.setHeader("Cache-Control", "no-store");

    // Wardroom allows one origin, so `localhost` is sent there.
    if (request.headers.host !== new URL(origin).host) return response.writeHead(307, { Location: origin }).end();
    if (request.method === "POST" && pathname === "/api/token") {
      return customer ? sendJson(200, { token: await issueToken(customer) }) : sendJson(401, { token: null });
    }
    if (pathname === "/api/session") {
      return sendJson(200, { name: customer?.name, demoCustomers: customers.map(({ id, name }) => ({ id, name })) });
    }
    return readdirSync(PUBLIC).includes(file) ? sendFile(response, file) : sendJson(404, {});
  }

  return createServer((request, response) =>
    handle(request, response).catch((error) => {
      console.error(`${request.method} ${request.url} failed: ${error.message}`);
      response.writeHead(502).end();
    }),
  );
}
