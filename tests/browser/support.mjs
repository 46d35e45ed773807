// Chromium against the real binary. A test fails on a console error, a request to another host, or a token in a URL.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { mkdir } from "node:fs/promises";
import { createServer } from "node:http";
import { join } from "node:path";
import { test as nodeTest } from "node:test";
import axe from "axe-core";
import { chromium } from "playwright-core";
import { OPERATOR } from "../interop/support.mjs";

export { eventually, OPERATOR, Server } from "../interop/support.mjs";

export const PHONE = { viewport: { width: 375, height: 740 }, hasTouch: true, isMobile: true };
export const DESKTOP = { viewport: { width: 1280, height: 800 } };

/** The console's line for a request that a test cuts off or has refused. Pass it as `expected`. */
export const FAILED_REQUEST = /^Failed to load resource/;

const QUIET = [
  "--disable-background-networking",
  "--disable-breakpad",
  "--disable-component-update",
  "--disable-domain-reliability",
  "--disable-gpu",
  "--disable-quic",
  "--disable-sync",
  "--no-first-run",
  "--no-pings",
  "--no-proxy-server",
  "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
];

export const button = (within, name) => within.getByRole("button", { name, exact: true });
export const region = (page, name) => page.getByRole("region", { name, exact: true });
export const group = (within, name) => within.getByRole("group", { name, exact: true });
export const shows = (locator, text) => locator.filter({ hasText: text }).waitFor();

/** A microphone that beeps, and is allowed without a prompt. */
export const MICROPHONE = ["--use-fake-device-for-media-stream", "--use-fake-ui-for-media-stream"];

const browsers = new WeakMap();

/** A test with a Chromium of its own, which closes before the servers that it talks to. */
export function test(name, run, flags = []) {
  return nodeTest(name, async (t) => {
    const wanted = process.env.CHROMIUM ?? "chromium";
    const found = execFileSync("sh", ["-c", 'command -v "$0" || true', wanted], { encoding: "utf8" }).trim();
    assert.ok(found, `there is no ${wanted}; install Chromium, or name it in CHROMIUM`);
    const [browser, faults] = [await chromium.launch({ executablePath: found, args: [...QUIET, ...flags] }), []];
    browsers.set(t, { browser, faults });
    try {
      await run(t);
    } finally {
      await browser.close();
      for (const fault of faults) t.diagnostic(fault);
    }
    assert.deepEqual(faults, []);
  });
}

/**
 * Opens `url` in a context of its own, as another person's browser would. `hosts` are the URLs of any other hosts that
 * it may reach, `expected` matches the console errors that the test causes, and the rest goes to `newContext`.
 */
export async function open(t, url, { hosts = [], expected, ...device } = DESKTOP) {
  const { browser, faults } = browsers.get(t);
  const context = await browser.newContext({ ...DESKTOP, locale: "en-GB", timezoneId: "UTC", ...device });
  // The limit only keeps a broken test from hanging.
  context.setDefaultTimeout(60_000);
  const origins = [url, ...hosts].map((host) => new URL(host).origin);
  context.on("request", (request) => {
    const { origin, pathname, search } = new URL(request.url());
    if (!origins.includes(origin)) faults.push(`a request to another host: ${request.url()}`);
    if ([OPERATOR, "wr_"].some((secret) => (pathname + search).includes(secret))) faults.push(`a token in ${pathname}`);
  });
  context.on("console", (message) => {
    if (message.type() === "error" && !expected?.test(message.text())) faults.push(message.text());
  });
  context.on("weberror", (error) => faults.push(error.error().stack));
  const page = await context.newPage();
  await page.goto(url);
  return page;
}

/** Opens `path` as the operator, by a sign-in link. */
export async function signedIn(t, server, path, options) {
  const [page, route] = path.split("#");
  const { hash } = new URL((await server.post("/v1/signin/links", {})).url);
  const tab = await open(t, server.url + page + hash, options);
  await tab.waitForFunction(() => localStorage.length > 0);
  if (route) await tab.goto(server.url + path);
  return tab;
}

/** Opens `path` as whoever holds `token`. */
export async function signedInAs(t, server, token, path, options) {
  const page = await open(t, server.url + path, options);
  await page.getByLabel("paste a token").fill(token);
  await button(page, "Sign in").click();
  return page;
}

/** Serves `handle` on a loopback port, as another site or a proxy. Gives its URL. */
export async function site(t, handle) {
  const server = createServer(handle);
  await once(server.listen(0, "127.0.0.1"), "listening");
  t.after(() => server.close().closeAllConnections());
  return `http://127.0.0.1:${server.address().port}`;
}

/** Fails on a serious finding of axe, or on sideways scroll. With SCREENSHOTS set, it saves `name` in that folder. */
export async function assertSound(page, name) {
  const { width } = page.viewportSize();
  if (process.env.SCREENSHOTS) {
    await mkdir(process.env.SCREENSHOTS, { recursive: true });
    const path = join(process.env.SCREENSHOTS, `${name}-${width}.png`);
    await page.evaluate(() => scrollTo(0, 0));
    await page.screenshot({ path, fullPage: true, animations: "disabled" });
  }
  assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), width, `${name} scrolls sideways`);
  await page.evaluate(axe.source);
  // The inspector fades a view while it loads, and a colour halfway through that says nothing of its contrast.
  const isSteady = () =>
    !document.querySelector(".columns[aria-busy=true]") &&
    !document.getAnimations().some((animation) => animation instanceof CSSTransition);
  while (!(await page.evaluate(isSteady))) await page.waitForTimeout(20);
  const { violations } = await page.evaluate(() => axe.run({ resultTypes: ["violations"] }));
  const serious = violations.filter(({ impact }) => ["serious", "critical"].includes(impact));
  assert.deepEqual(
    serious.flatMap(({ id, nodes }) => nodes.map((node) => `${name}: ${id}: ${node.html}: ${node.failureSummary}`)),
    [],
  );
}

/** Presses Tab until `target` has the focus. */
export async function tabTo(page, target) {
  await target.waitFor();
  for (let presses = 0; presses < 200; presses++) {
    if (await target.evaluate((element) => element === document.activeElement)) return;
    await page.keyboard.press("Tab");
  }
  assert.fail(`Tab never reaches ${target}`);
}

/** Headless tabs are all visible, so this tells the page what a browser would. */
export function setHidden(page, hidden) {
  return page.evaluate((value) => {
    Object.defineProperty(document, "hidden", { value, configurable: true });
    document.dispatchEvent(new Event("visibilitychange"));
  }, hidden);
}
