"""Gives each generated request a real token and real ids, from the cast that runs at CAST_URL."""

import os
from contextlib import suppress
from typing import Any

import requests
import schemathesis

UPLOADS = {"audio/*": "audio/wav", "image/*": "image/png"}
CAST = requests.Session()
CAST.trust_env = False

schemathesis.serializer.alias("audio/*", "application/octet-stream")


def tell(route: str, case: schemathesis.Case, **more: Any) -> Any:
    about = {"operation": case.operation.label, "is_described": case.method.lower() == case.operation.method}
    answer = CAST.post(f"{os.environ['CAST_URL']}/{route}", json=about | more)
    if not answer.ok:
        raise RuntimeError(answer.text)
    return answer.json()


@schemathesis.hook
def before_call(context: schemathesis.HookContext, case: schemathesis.Case, kwargs: dict[str, Any]) -> None:
    real = tell("before", case, kinds=case.operation.definition.raw["x-token-kinds"])
    case.path_parameters = {**case.path_parameters, **real["parameters"]}
    if real["whole"]:
        case.query, case.headers = {}, {"Accept": "application/json, text/event-stream"}
        if "requestBody" in case.operation.definition.raw:
            case.media_type = next(iter(case.operation.definition.raw["requestBody"]["content"]))
            case.headers["Content-Type"] = UPLOADS.get(case.media_type, case.media_type)
            case.body = bytes.fromhex(real["bytes"]) if "bytes" in real else real["body"]
    elif isinstance(case.body, dict):
        case.body = {name: real["body"].get(name, value) for name, value in case.body.items()}
    if "token" in real:
        case.headers = {**case.headers, "Authorization": f"Bearer {real['token']}"}
    # A long poll would spend the run on waiting. A unit's `wait` is the number of a question.
    for place in (case.query, case.body):
        with suppress(TypeError, KeyError, ValueError, OverflowError):
            if float(place["wait"]) > 0 and not case.path.endswith("/wake"):
                place["wait"] = 0.01


@schemathesis.hook
def after_call(context: schemathesis.HookContext, case: schemathesis.Case, response: schemathesis.Response) -> None:
    tell("after", case, status=response.status_code)
