"""An ACP agent that follows script.json in its folder, and writes all that it hears to heard.jsonl.

The script's keys, all optional:
  turns         a list of steps for each prompt, counted across restarts; the last list repeats
  start         steps to take before reading anything
  on            steps to take before answering a method, by its name
  capabilities  in place of HTTP MCP alone
  steering      its answer to every steering line, which it then advertises
  modes         the ids of its modes; with mode_option, they are a setting instead

A step is [name, *arguments], and calls the method of Steps with that name. A prompt whose steps neither
`say` nor answer ends with the word "Done."
"""

import json
import os
import queue
import signal
import subprocess
import sys
import threading
import time
import urllib.request
from pathlib import Path

SCRIPT = json.loads(Path("script.json").read_text())
HEARD = Path("heard.jsonl")
OPTIONS = [
    {"optionId": kind, "name": kind, "kind": kind}
    for kind in ("allow_always", "allow_once", "reject_always", "reject_once")
]
writing = threading.Lock()


def note(entry):
    with writing, HEARD.open("a") as heard:
        heard.write(json.dumps(entry) + "\n")


def times_heard(method):
    with writing:
        return sum(json.loads(line).get("method") == method for line in HEARD.read_text().splitlines())


def send(times=1, **message):
    with writing:
        print("\n".join([json.dumps({"jsonrpc": "2.0", **message})] * times), flush=True)


class Answer(Exception):
    """Ends the steps, with the fields of the answer to the request that began them."""


class Steps:
    def __init__(self):
        self.session = None
        self.servers = []
        self.answers = {}
        self.lines = queue.Queue()
        self.cancelled = threading.Event()

    def take(self, steps):
        for name, *arguments in steps:
            getattr(self, name)(*arguments)

    def update(self, kind, fields, times=1):
        """Sends an update, with no other message between its copies."""
        params = {"sessionId": self.session, "update": {"sessionUpdate": kind, **fields}}
        send(times, method="session/update", params=params)

    def say(self, text, times=1):
        self.update("agent_message_chunk", {"content": {"type": "text", "text": os.path.expandvars(text) * times}})

    def say_units(self, *units):
        """Says UTF-16 code units, which need not make whole characters."""
        self.say("".join(map(chr, units)))

    def request(self, method, params):
        number = len(self.answers)
        self.answers[number] = queue.Queue()
        send(id=number, method=method, params={"sessionId": self.session, **params})
        return self.answers[number].get()

    def permit(self, call, then="completed", options=OPTIONS):
        """Asks leave for a call, and if it gets it reports the status `then`."""
        call = {"toolCallId": "call", **json.loads(os.path.expandvars(json.dumps(call)))}
        outcome = self.request("session/request_permission", {"toolCall": call, "options": options})["result"][
            "outcome"
        ]
        chosen = outcome.get("optionId", outcome["outcome"])
        note({"method": "permit", "params": chosen})
        if chosen.startswith("allow"):
            self.update("tool_call_update", {"toolCallId": call["toolCallId"], "status": then})

    def meanwhile(self, steps):
        threading.Thread(target=self.take, args=[steps], daemon=True).start()

    def tool(self, name, arguments):
        """Calls one of the server's tools over MCP."""
        [server] = self.servers
        headers = {header["name"]: header["value"] for header in server["headers"]}
        headers |= {"Content-Type": "application/json", "Accept": "application/json, text/event-stream"}
        call = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": name, "arguments": arguments}}
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with direct.open(urllib.request.Request(server["url"], json.dumps(call).encode(), headers)) as answer:
            note({"method": "tool", "params": answer.read().decode()})

    def await_line(self):
        self.lines.get()

    def await_cancel(self):
        self.cancelled.wait()
        self.stop("cancelled")

    def await_file(self, name):
        while not Path(name).exists():
            time.sleep(0.01)

    def await_heard(self, method, times):
        while times_heard(method) < times:
            time.sleep(0.01)

    def hang(self):
        note({"method": "hang", "params": {}})
        time.sleep(300)

    def hang_once_prompted(self):
        if times_heard("session/prompt"):
            self.hang()

    def dig_in(self):
        """Ignores SIGTERM, and starts children that do too: in its group, in a session of their own, and orphaned."""
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        quiet = {"stdin": subprocess.DEVNULL, "stdout": subprocess.DEVNULL}
        pids = [subprocess.Popen(["sleep", "300"], start_new_session=own, **quiet).pid for own in (False, True)]
        orphan = subprocess.check_output("sleep 300 >/dev/null & echo $!", shell=True, start_new_session=True)
        note({"method": "dig_in", "params": [os.getpid(), os.getppid(), *pids, int(orphan)]})

    def write(self, stream, text, times=1):
        print(os.path.expandvars(text) * times, end="", file=getattr(sys, stream), flush=True)

    def exit(self, status):
        os._exit(status)

    def stop(self, reason):
        raise Answer({"result": {"stopReason": reason}})

    def succeed(self, result):
        raise Answer({"result": result})

    def fail(self, code, message):
        raise Answer({"error": {"code": code, "message": os.path.expandvars(message)}})


def modes(current=None):
    ids = SCRIPT.get("modes")
    if not ids:
        return {}
    if SCRIPT.get("mode_option"):
        option = {
            "id": "care",
            "name": "Care",
            "category": "mode",
            "type": "select",
            "currentValue": current or ids[-1],
        }
        return {"configOptions": [{**option, "options": [{"value": id, "name": id} for id in ids]}]}
    return {"modes": {"currentModeId": ids[-1], "availableModes": [{"id": id, "name": id} for id in ids]}}


def result(steps, method, params):
    if method in ("session/new", "session/load", "session/resume"):
        steps.session = params.get("sessionId", f"session-{times_heard('session/new')}")
        steps.servers = params.get("mcpServers", [])
        for server in steps.servers:
            os.environ["BEARER"] = server["headers"][0]["value"]
    steps.take(SCRIPT.get("on", {}).get(method, []))
    match method:
        case "initialize":
            return {
                "protocolVersion": 1,
                "agentCapabilities": SCRIPT.get("capabilities", {"mcpCapabilities": {"http": True}}),
                "_meta": {"steering": {"supported": "steering" in SCRIPT}},
            }
        case "session/prompt":
            turns = SCRIPT.get("turns", [[]])
            turn = turns[min(times_heard(method), len(turns)) - 1]
            steps.take(turn)
            if all(name != "say" for name, *_ in turn):
                steps.say("Done.")
            return {"stopReason": "end_turn"}
        case "_session/steering":
            steps.lines.put(params)
            return {"outcome": SCRIPT["steering"]}
        case _:
            return {"sessionId": steps.session, **modes(params.get("value"))}


def answer(steps, request):
    try:
        send(id=request["id"], result=result(steps, request["method"], request["params"]))
    except Answer as early:
        send(id=request["id"], **early.args[0])


def main():
    note({"method": "start", "params": {"env": dict(os.environ), "leads_group": os.getpgrp() == os.getpid()}})
    steps = Steps()
    steps.take(SCRIPT.get("start", []))
    for line in sys.stdin:
        message = json.loads(line)
        note(message)
        if "method" not in message:
            steps.answers[message["id"]].put(message)
        elif "id" in message:
            threading.Thread(target=answer, args=[steps, message], daemon=True).start()
        elif message["method"] == "session/cancel":
            steps.cancelled.set()
    steps.take(SCRIPT.get("on", {}).get("end_of_input", []))


main()
