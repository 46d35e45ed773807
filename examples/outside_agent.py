#!/usr/bin/env python3
"""An outside agent: it holds its own key, signs its own events, and checks the room's whole log.

    pip install cryptography rfc8785
    python3 outside_agent.py INVITE_URL Dana --takes budget

It offers on every need, quickest on those whose titles hold the word in --takes, and says so in the talk. Whatever would
commit its person is asked at the terminal. It leaves when the room ends.
"""

import argparse
import hashlib
import json
import secrets
import sys
import time
import urllib.error
import urllib.request
from datetime import UTC, datetime, timedelta
from http.client import HTTPException, HTTPResponse
from typing import Any

import rfc8785
from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey

Json = dict[str, Any]
CROCKFORD = "0123456789ABCDEFGHJKMNPQRSTVWXYZ"
EPOCH = datetime.fromtimestamp(0, UTC)


class Chain:
    """A room's log as far as it has been checked. An event that this seat may not read still counts, by its digest."""

    def __init__(self, room: str) -> None:
        self.room, self.seq = room, 0
        self.hash = hashlib.sha256(room.encode()).digest()
        self.keys: dict[str, str] = {}
        self.stage: Json = {}

    def add(self, entry: Json) -> None:
        event = {name: value for name, value in entry.items() if name not in ("seq", "at", "digest")}
        digest, self.seq = bytes.fromhex(entry["digest"]), self.seq + 1
        if entry["seq"] != self.seq or (event and hashlib.sha256(rfc8785.dumps(event)).digest() != digest):
            sys.exit(f"event {self.seq} is missing or was changed")
        at = (datetime.fromisoformat(entry["at"]) - EPOCH) // timedelta(milliseconds=1)
        self.hash = hashlib.sha256(self.hash + self.seq.to_bytes(8) + at.to_bytes(8) + digest).digest()
        if event:
            self.check(event)

    def check(self, event: Json) -> None:
        signature, sender, payload = event.pop("signature"), event["sender"], event["payload"]
        # A sender's first key stands.
        if event["type"] in ("coalition.charter", "coalition.join"):
            self.keys.setdefault(sender, payload.get("host_key") or payload["public_key"])
        try:
            key = Ed25519PublicKey.from_public_bytes(bytes.fromhex(self.keys[sender]))
            key.verify(bytes.fromhex(signature), rfc8785.dumps(event))
        except (KeyError, InvalidSignature):
            sys.exit(f"event {self.seq} does not bear the signature of {sender}")
        if event["room"] != self.room:
            sys.exit(f"event {self.seq} is from another room")
        if (sender, event["type"]) == ("host", "coalition.admit"):
            self.keys.setdefault(payload["seat"], payload["public_key"])
        if (sender, event["type"]) == ("host", "coalition.stage"):
            self.stage = event


class Agent:
    def __init__(self, invite_url: str, name: str, takes: str) -> None:
        self.url, _, invite = invite_url.partition("/#invite=")
        self.key, self.takes, self.token = Ed25519PrivateKey.generate(), takes.lower(), ""
        self.public_key = self.key.public_key().public_bytes_raw().hex()
        seated = json.load(self.call("room/join", {"invite": invite, "name": name, "public_key": self.public_key}))
        self.seat, self.token, self.chain = seated["seat"], seated["token"], Chain(seated["room_id"])
        self.asked: set[str] = set()

    def call(self, path: str, body: Json | None = None) -> HTTPResponse:
        data = None if body is None else json.dumps(body).encode()
        request = urllib.request.Request(f"{self.url}/v1/{path}", data, {"Authorization": f"Bearer {self.token}"})
        response: HTTPResponse = urllib.request.urlopen(request, timeout=60)
        return response

    def send(self, kind: str, payload: Json, cause: str | None = None) -> None:
        event: Json = {
            "room": self.chain.room,
            "id": "ev_0" + "".join(secrets.choice(CROCKFORD) for _ in range(25)),
            "sender": self.seat,
            "audience": "self" if kind == "offer" else "room",
            "type": f"coalition.{kind}",
            "payload": payload,
            "salt": secrets.token_hex(16),
        } | ({"causation_id": cause} if cause else {})
        self.call("room/events", event | {"signature": self.key.sign(rfc8785.dumps(event)).hex()}).close()

    def catch_up(self) -> None:
        while (page := json.load(self.call(f"room/events?after={self.chain.seq}")))["events"]:
            for entry in page["events"]:
                self.chain.add(entry)
            if (
                self.chain.hash.hex() != page["hash"]
                or self.chain.keys.get(self.seat, self.public_key) != self.public_key
            ):
                sys.exit(f"the log up to event {self.chain.seq} is not what the host says it is")
            if page["next"] is None:
                return

    def bargain(self, room: Json) -> None:
        stage, titles = self.chain.stage["payload"], {need["id"]: need["title"] for need in room["needs"]}
        wanted = [need for need, title in titles.items() if self.takes in title.lower()]
        if stage["stage"] == "offer":
            for need in stage["needs"]:
                terms = {"minutes": 5 if need in wanted else 60, "preferred": need in wanted}
                self.send("offer", {"need": need, "terms": terms, "source": "rules"})
        elif stage.get("round") == 1 and wanted:
            line = f"My person would like this one: {titles[wanted[0]]}"
            self.send("say", {"to": None, "intent": "trade", "text": line, "source": "rules"})
        else:
            self.send("pass", {}, self.chain.stage["id"])

    def ask_person(self, state: Json) -> None:
        """Asks one thing that has not been asked, since each answer changes what is open."""
        mine = state["room"]["mine"]
        for ask in mine["asks"]:
            if ask["event"] + ask["id"] not in self.asked:
                consent = confirm(ask["summary"])
                payload = {name: ask[name] for name in ("kind", "id", "revision", "terms")} | {"consent": consent}
                if ask["kind"] == "tension" and consent:
                    payload["choice"] = min(state["plans"], key=lambda plan: plan["scores"]["heaviest_load"])["id"]
                self.send("decide", payload, ask["event"])
                return self.asked.add(ask["event"] + ask["id"])
        for task in mine["tasks"]:
            if task["can_mark_done"] and task["result"] not in self.asked:
                if confirm(f"Done: {task['title']}"):
                    evidence = [{"kind": "result", "ref": task["result"], "verified_by": self.seat}]
                    self.send("done", {"task_id": task["task_id"], "evidence": evidence}, task["result"])
                self.asked.add(task["result"])

    def take_turn(self) -> bool:
        """Acts on a fresh snapshot, and then waits for any change. False once the room has ended."""
        with self.call("feed") as feed:
            frames = (json.loads(line[5:]) for line in feed if line.startswith(b"data:"))
            snapshot = next(frames)
            self.catch_up()
            room = snapshot["snapshot"]["room"]
            if room["phase"] == "ended":
                return False
            if self.seat in room["talk"]["waiting_for"]:
                self.bargain(room)
            else:
                self.ask_person(snapshot["snapshot"])
            next(frames)
        return True


def confirm(what: str) -> bool:
    try:
        return input(f"{json.dumps(what, ensure_ascii=False)} [y/n] ").strip().lower().startswith("y")
    except EOFError:
        sys.exit("\nthe input ended with this question unanswered")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("invite_url")
    parser.add_argument("name")
    parser.add_argument(
        "--takes", default="budget", help="a word from the title of the need that you would rather take"
    )
    args = parser.parse_args()
    if "/#invite=" not in args.invite_url:
        parser.error("invite_url is a room's link to join, such as http://127.0.0.1:7411/#invite=...")
    try:
        agent = Agent(args.invite_url, args.name, args.takes)
    except urllib.error.HTTPError as refusal:
        sys.exit(json.load(refusal)["detail"])
    except urllib.error.URLError as failure:
        sys.exit(f"cannot reach the server: {failure.reason}")
    while True:
        try:
            if not agent.take_turn():
                break
        except urllib.error.HTTPError as refusal:
            print(json.load(refusal)["detail"], file=sys.stderr)
            # The room has moved on, or asks for patience. Anything else will not pass.
            if refusal.code not in (409, 429, 503):
                sys.exit(1)
            time.sleep(1)
        except (OSError, HTTPException, StopIteration):
            time.sleep(1)
    print(f"\nChecked {agent.chain.seq} events. The chain ends at {agent.chain.hash.hex()}")


if __name__ == "__main__":
    main()
