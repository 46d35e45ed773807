//! Posting spans to a collector, as OTLP over HTTP. Its answers may quote a header, so their words are never logged.

use std::time::Duration;

use bytes::Bytes;
use prost::Message;
use reqwest::{
    Client, Url,
    header::{CONTENT_TYPE, RETRY_AFTER},
};

use super::{
    TraceSettings,
    otlp::{
        AttributeValue, ExportTraceServiceRequest, ExportTraceServiceResponse, InstrumentationScope, KeyValue,
        Resource, ResourceSpans, ScopeSpans, Span,
    },
};
use crate::net;

pub struct Collector {
    client: Client,
    url: Url,
}

pub enum ExportFailure {
    Retryable {
        why: String,
        retry_after: Duration,
    },
    /// OTLP forbids sending these spans again.
    Refused {
        why: String,
    },
}

impl Collector {
    pub fn new(settings: &TraceSettings) -> Result<Self, String> {
        let mut builder =
            net::builder(settings.url.as_str()).default_headers(settings.headers.clone()).timeout(settings.timeout);
        // A machine with no certificates can still speak plain HTTP.
        if settings.url.scheme() == "http" {
            builder = builder.tls_certs_only([]);
        }
        Ok(Self { client: builder.build().map_err(|error| net::root_cause(&error))?, url: settings.url.clone() })
    }

    pub async fn post(&self, request: Bytes) -> Result<(), ExportFailure> {
        let sent = self.client.post(self.url.clone()).header(CONTENT_TYPE, "application/x-protobuf").body(request);
        let mut response = sent.send().await.map_err(|error| ExportFailure::Retryable {
            why: net::root_cause(&error.without_url()),
            retry_after: Duration::ZERO,
        })?;
        let why = format!("the collector answered {}", response.status());
        match response.status().as_u16() {
            200..300 => {
                // One chunk bounds what a collector can make us hold, and the answer is a few bytes.
                let body = response.chunk().await.ok().flatten().unwrap_or_default();
                let partial = ExportTraceServiceResponse::decode(body).ok().and_then(|answer| answer.partial_success);
                match partial.map_or(0, |partial| partial.rejected_spans) {
                    ..=0 => Ok(()),
                    rejected => Err(ExportFailure::Refused { why: format!("the collector rejected {rejected}") }),
                }
            }
            429 | 502..=504 => {
                let seconds = response.headers().get(RETRY_AFTER).and_then(|value| value.to_str().ok()?.parse().ok());
                Err(ExportFailure::Retryable { why, retry_after: Duration::from_secs(seconds.unwrap_or(0)) })
            }
            _ => Err(ExportFailure::Refused { why }),
        }
    }
}

pub fn encode_request(settings: &TraceSettings, spans: Vec<Span>) -> Bytes {
    let attribute = |(key, value): (&String, &String)| KeyValue::new(key, AttributeValue::String(value.clone()));
    let resource = Resource { attributes: settings.resource.iter().map(attribute).collect() };
    let scope = InstrumentationScope { name: "wardroom".into(), version: env!("CARGO_PKG_VERSION").into() };
    let resource_spans = vec![ResourceSpans { resource, scope_spans: vec![ScopeSpans { scope, spans }] }];
    ExportTraceServiceRequest { resource_spans }.encode_to_vec().into()
}
