"""Decodes OTLP requests with OpenTelemetry's own messages: one in base64 on each line, to one JSON list of spans."""

import base64
import json
import sys

from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.proto.trace.v1.trace_pb2 import Span, Status


def attributes(pairs):
    return {pair.key: getattr(pair.value, pair.value.WhichOneof("value")) for pair in pairs}


def spans(encoded):
    request = ExportTraceServiceRequest.FromString(encoded)
    request.DiscardUnknownFields()
    assert request.ByteSize() == len(encoded), "the request has a field that OTLP lacks"
    for of_resource in request.resource_spans:
        for of_scope in of_resource.scope_spans:
            for span in of_scope.spans:
                yield {
                    "resource": attributes(of_resource.resource.attributes),
                    "scope": of_scope.scope.name,
                    "trace": span.trace_id.hex(),
                    "id": span.span_id.hex(),
                    "parent": span.parent_span_id.hex(),
                    "name": span.name,
                    "kind": Span.SpanKind.Name(span.kind),
                    "start": span.start_time_unix_nano // 1_000_000,
                    "end": span.end_time_unix_nano // 1_000_000,
                    "attributes": attributes(span.attributes),
                    "links": [{"trace": link.trace_id.hex(), "id": link.span_id.hex()} for link in span.links],
                    "failed": span.status.code == Status.STATUS_CODE_ERROR,
                    "message": span.status.message,
                }


print(json.dumps([span for line in sys.stdin for span in spans(base64.b64decode(line))]))
