#!/usr/bin/env python3
"""A Wardroom worker: a lead splits a folder among scouts, who survey its TODO comments and file sizes.

    wardroom serve --config examples/wardroom.toml
    python3 examples/worker.py
    wardroom ask lead "Survey src"

For a worker of your own, keep Server, Turn and main, and replace lead and scout.
"""

from __future__ import annotations

import argparse
import contextlib
import http.client
import json
import logging
import os
import re
import sys
import threading
import time
import urllib.error
import urllib.parse
import urllib.request
import uuid
import zlib
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

SCOUTS = ["scout-1", "scout-2", "scout-3"]
BUILD_OUTPUT = {".mypy_cache", ".ruff_cache", ".venv", "__pycache__", "build", "dist", "node_modules", "target"}
SKIPPED = {".git", "wardroom-data", *BUILD_OUTPUT}
MAX_SEARCHED_BYTES = 16 << 20
# A result holds 256 KiB, so a report counts everything and lists only this much.
MAX_LISTED_TODOS = 20
MAX_LISTED_FILES = 5
MAX_LINE_CHARS = 200

log = logging.getLogger("worker")


class Refused(Exception):
    """The server said no, and would say so again."""

    def __init__(self, code: str, detail: str) -> None:
        super().__init__(detail)
        self.code = code


class Server:
    def __init__(self, data: Path, url: str | None, token: str | None) -> None:
        self.data, self.url, self.token = data, url, token
        local = not url or urllib.parse.urlsplit(url).hostname in ("127.0.0.1", "::1", "localhost")
        self.http = urllib.request.build_opener(urllib.request.ProxyHandler({} if local else None))

    def post(self, path: str, body: dict[str, Any]) -> Any:
        """Retries until the server answers. Every try has the same Idempotency-Key, so nothing happens twice."""
        key, waiting = str(uuid.uuid4()), False
        while True:
            try:
                return self.send(path, body, key)
            except (OSError, http.client.HTTPException) as error:
                if isinstance(error, urllib.error.HTTPError) and error.code not in (429, 502, 503, 504):
                    ours = error.headers.get_content_type() == "application/problem+json"
                    problem = json.load(error) if ours else {"code": "http", "detail": str(error)}
                    raise Refused(problem["code"], problem["detail"]) from None
                if not waiting:
                    log.warning("waiting for the server: %s", error)
                waiting = True
                time.sleep(0.5)

    def send(self, path: str, body: dict[str, Any], key: str) -> Any:
        # Read each time, because a server that restarts may take another port.
        url = self.url or (self.data / "server.url").read_text().strip()
        token = self.token or (self.data / "admin.token").read_text().strip()
        headers = {"Content-Type": "application/json", "Idempotency-Key": key}
        request = urllib.request.Request(f"{url.rstrip('/')}/v1/{path}", json.dumps(body).encode(), headers)
        request.add_unredirected_header("Authorization", f"Bearer {token}")
        with self.http.open(request, timeout=60) as answer:
            return json.load(answer)


class Turn:
    def __init__(self, server: Server, given: dict[str, Any]) -> None:
        self.server, self.given, self.last_beat = server, given, time.monotonic()

    def post(self, route: str, **body: Any) -> Any:
        return self.server.post(f"turns/{self.given['id']}/{route}", body)

    def beat(self, doing: str) -> None:
        """Call this often. It keeps the lease, and raises once the turn has been cut or cancelled."""
        if time.monotonic() - self.last_beat > min(1, self.given["lease_ms"] / 3000):
            self.post("progress", text=doing)
            self.last_beat = time.monotonic()

    def step(self, name: str, args: Any, work: Callable[[], Any], key: str = "", outward: bool = False) -> Any:
        """Does `work` and records its result, unless the record already has one, as after a cut or in a fork.

        `key`, by default `name`, is unique within the assignment. An `outward` step is never begun twice.
        """
        step = self.begin_step(key=key or name, kind="tool", name=name, input=args, outward=outward)
        if step["state"] == "failed":
            raise RuntimeError(f"{name} failed: {step['error']}")
        if step["state"] == "done":
            log.info("%s: %s is answered from its record", self.given["bot"], name)
            return step["output"]
        try:
            output = work()
        except Refused:
            raise
        except Exception as error:
            self.post(f"steps/{step['id']}", error=describe(error))
            raise
        self.post(f"steps/{step['id']}", output=output)
        return output

    def begin_step(self, **step: Any) -> Any:
        """In a fork, an outward step waits here until the operator has decided its card."""
        while True:
            try:
                return self.post("steps", **step)
            except Refused as refusal:
                if refusal.code != "needs_approval":
                    raise
            time.sleep(0.5)
            self.beat("Waiting for approval")

    def run(self, options: argparse.Namespace) -> None:
        name = f"{self.given['bot']} {self.given['id']}"
        log.info("%s: %s", name, "continues a cut turn" if self.given["continues"] else f"{self.given['kind']} turn")
        try:
            is_lead = self.given["bot"] == "lead"
            kind, text = "completed", lead(self, options.append_to) if is_lead else scout(self, options.slow)
        except Refused as refusal:
            kind, text = "failed", str(refusal)
        except Exception as error:
            log.exception("%s failed", name)
            kind, text = "failed", describe(error)
        try:
            self.post("end", kind=kind, text=text)
        except Refused as refusal:
            # After stale_turn every call is refused, this one too. The server has already decided what comes next.
            log.info("%s: stopped by %s", name, refusal.code)


def lead(turn: Turn, append_to: Path | None) -> str:
    if turn.given["kind"] == "resume" or turn.given["settled"]:
        report = merge(turn.given["settled"])
        if append_to:
            turn.step("append_report", shown(str(append_to)), lambda: append(append_to, report), outward=True)
        return report
    message = turn.given["answer"] or turn.given["brief"]
    # The lead looks again after each answer, so each look has a key of its own.
    key = " ".join(["find_folder", *(card["id"].rpartition("-")[2] for card in turn.given["decided"])])
    named = turn.step("find_folder", message, lambda: folder_in(message), key)
    if not named:
        return f"NEEDS INPUT: Which folder shall I survey? I see none of that name from {shown(os.getcwd())}."
    folder = os.path.abspath(os.path.expanduser(named))
    # One call is one commit, so a crash hands out every share or none. The brief is small however big the folder is.
    # Requests that differ only in case or punctuation may share an answer, which the id rules out.
    brief = json.dumps({"folder": folder, "scouts": SCOUTS, "for": turn.given["assignment_id"]})
    answer = turn.post("tools/coordinate_bots", bot_ids=SCOUTS, message=brief)
    if not answer["ok"]:
        raise Refused(answer["code"], answer["reason"])
    return f"Split {shown(folder)} among {len(SCOUTS)} scouts."


def folder_in(message: str) -> str | None:
    """The longest ending of the message that names a folder, so that its name may hold spaces."""
    endings = (message[word.start() :].strip().strip("\"'`") for word in re.finditer(r"\S+", message))
    return next((path for path in endings if os.path.isdir(os.path.expanduser(path))), None)


def append(path: Path, report: str) -> None:
    with path.open("a", encoding="utf-8") as file:
        file.write(f"{report}\n")


def scout(turn: Turn, slow: float) -> str:
    brief = json.loads(turn.given["brief"])
    share = Share(turn, brief["folder"], brief["scouts"].index(turn.given["bot"]), len(brief["scouts"]))
    args = {"folder": shown(os.path.basename(share.folder)), "share": share.index + 1}
    sizes = turn.step("measure_files", args, share.measure_files)
    found = turn.step("find_todos", args, lambda: share.find_todos(slow if share.index > 0 else 0))
    counts = Counter(sizes["counts"]) + Counter(found["counts"])
    report = json.dumps({"counts": counts, "todos": found["todos"], "largest": sizes["largest"]})
    # Inside a code fence, a file's own "NEEDS INPUT:" is not taken for a question.
    return f"Files: {counts['files']}, TODO lines: {counts['todos']}\n```\n{report}\n```"


class Share:
    """One scout's part of a folder. It depends on names alone, so no file is counted twice."""

    def __init__(self, turn: Turn, folder: str, index: int, shares: int) -> None:
        self.turn, self.folder, self.index, self.shares = turn, folder, index, shares

    def entries(self) -> Iterator[tuple[str, str, str]]:
        """Each entry's kind, path, and name to show."""
        for seen, (kind, path) in enumerate(walk(self.folder)):
            self.turn.beat(f"Seen {seen} entries")
            name = os.path.relpath(path, self.folder)
            if zlib.crc32(os.fsencode(name)) % self.shares == self.index:
                yield kind, path, shown(name)

    def measure_files(self) -> dict[str, Any]:
        counts: Counter[str] = Counter()
        largest: list[tuple[int, str]] = []
        for kind, path, name in self.entries():
            counts[kind] += 1
            if kind == "files":
                # find_todos counts the files that cannot be read.
                with contextlib.suppress(OSError):
                    size = os.path.getsize(path)
                    counts["bytes"] += size
                    largest = sorted([*largest, (size, name)], reverse=True)[:MAX_LISTED_FILES]
        return {"counts": counts, "largest": largest}

    def find_todos(self, delay: float) -> dict[str, Any]:
        until = time.monotonic() + delay
        while time.monotonic() < until:
            self.turn.beat("Taking my time")
            time.sleep(0.05)
        counts: Counter[str] = Counter()
        todos: list[tuple[str, int, str]] = []
        for kind, path, name in self.entries():
            if kind != "files":
                continue
            try:
                with open(path, "rb") as file:
                    data = file.read(MAX_SEARCHED_BYTES + 1)
            except OSError:
                counts["unreadable"] += 1
                continue
            searched = len(data) <= MAX_SEARCHED_BYTES and b"\0" not in data
            lines = data.decode(errors="replace").split("\n") if searched else [""]
            found = [(name, n, shown(line.strip())) for n, line in enumerate(lines, 1) if re.search(r"\bTODO\b", line)]
            counts.update(lines=len(lines) - 1, todos=len(found), unsearched=int(not searched))
            todos = sorted(todos + found)[:MAX_LISTED_TODOS]
        return {"counts": counts, "todos": todos}


def walk(top: str) -> Iterator[tuple[str, str]]:
    """Each path under a folder, with the count that it belongs to. No link is followed."""
    folders = [top]
    while folders:
        folder = folders.pop()
        try:
            entries = list(os.scandir(folder))
        except OSError:
            if folder == top:
                raise
            yield "unreadable", folder
            continue
        for entry in entries:
            if not entry.is_dir(follow_symlinks=False):
                yield "files" if entry.is_file(follow_symlinks=False) else "special", entry.path
            elif entry.name in SKIPPED:
                yield entry.name, entry.path
            else:
                folders.append(entry.path)


def merge(shares: list[dict[str, Any]]) -> str:
    for share in shares:
        if share["status"] != "completed":
            raise RuntimeError(f"{share['assignee']['bot']} did not finish its share: {share['outcome_detail']}")
    reports = [json.loads(share["result"].splitlines()[2]) for share in shares]
    counts = sum((Counter(report["counts"]) for report in reports), Counter[str]())
    todos = sorted(todo for report in reports for todo in report["todos"])[:MAX_LISTED_TODOS]
    largest = sorted((file for report in reports for file in report["largest"]), reverse=True)[:MAX_LISTED_FILES]
    lines = [
        f"Survey of {shown(json.loads(shares[0]['brief'])['folder'])}",
        f"Files: {counts['files']}, bytes: {counts['bytes']}, lines: {counts['lines']}",
        "Largest files:",
        *(f"  {size:>9}  {name}" for size, name in largest),
        f"TODO lines: {counts['todos']}" + (f", the first {len(todos)} below" if counts["todos"] > len(todos) else ""),
        *(f"  {name}:{number}: {line}" for name, number, line in todos),
        # A text that goes on in a paragraph of its own asks nothing, whatever the lines above it quote.
        "",
        f"Skipped folders: {', '.join(sorted(SKIPPED & counts.keys())) or 'none'}",
        f"Skipped links and special files: {counts['special']}, unreadable: {counts['unreadable']}",
        f"Sized but not searched (binary, or over {MAX_SEARCHED_BYTES >> 20} MiB): {counts['unsearched']}",
    ]
    return "\n".join(lines)


def describe(error: Exception) -> str:
    return shown(f"{type(error).__name__}: {error}")


def shown(text: str) -> str:
    """One short line. A file's name may hold line ends, escapes, and bytes that are no text at all."""
    escaped = "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text[:MAX_LINE_CHARS])
    return escaped + "…" * (len(text) > MAX_LINE_CHARS)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--data", type=Path, default="wardroom-data", metavar="DIR", help="the server's data folder")
    parser.add_argument("--url", help="the server (default: the one on --data)")
    parser.add_argument("--token", help="a worker's token (default: WARDROOM_ADMIN_TOKEN, or the operator's in --data)")
    parser.add_argument("--slow", type=float, default=0, metavar="SECONDS", help="delay two scouts' second steps")
    parser.add_argument(
        "--append-to", type=Path, metavar="FILE", help="also add each report to this file, at most once"
    )
    args = parser.parse_args()
    logging.basicConfig(level=logging.INFO, format="%(message)s")
    token = (args.token or os.environ.get("WARDROOM_ADMIN_TOKEN", "")).strip()
    if args.url and not args.url.startswith(("http://", "https://")):
        parser.error("--url is like http://127.0.0.1:7411")
    if args.url and not token:
        parser.error("--url needs --token or WARDROOM_ADMIN_TOKEN; a folder's token goes only to its own server")
    server = Server(args.data, args.url, token)
    claim = {"bots": ["lead", *SCOUTS], "max": 8, "wait": 25, "steps": True}
    try:
        while True:
            # The bots' slots bound how many turns the server hands out, and so how many threads run here.
            for given in server.post("turns/claim", claim)["turns"]:
                threading.Thread(target=Turn(server, given).run, args=[args], daemon=True).start()
    except Refused as refusal:
        sys.exit(f"the server refuses this worker: {refusal}")
    except KeyboardInterrupt:
        sys.exit(130)


if __name__ == "__main__":
    main()
