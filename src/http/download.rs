//! File responses: a tree's log, a room's result, and the metrics.

use actix_web::{
    HttpResponse,
    http::header::{self, ContentDisposition},
};
use bytes::Bytes;
use futures_util::stream;
use serde_json::json;
use wardroom_core::Fault;
use wardroom_room::results::ExportedFile;
use wardroom_runtime::{LongTexts, metrics, trees::TreeExport};

use super::{
    content::{Content, Schemas},
    handler::IntoResponse,
};

const MEDIA_TYPE: &str = "application/jsonl";

pub struct ExportDownload(pub TreeExport);

impl IntoResponse for ExportDownload {
    fn content(_: &mut Schemas) -> Content {
        let schema = json!({ "type": "string", "description": "The lines that `wardroom export` writes" });
        Content { media_type: MEDIA_TYPE, schema }
    }

    fn respond(self, _: &LongTexts) -> HttpResponse {
        let name = ContentDisposition::attachment(format!("{}.jsonl", self.0.root()));
        let pages = stream::try_unfold(self.0, async |export| {
            Ok::<_, Fault>(export.next_page().await?.map(|(lines, rest)| (Bytes::from(lines), rest)))
        });
        HttpResponse::Ok().content_type(MEDIA_TYPE).insert_header(name).streaming(pages)
    }
}

pub struct ResultFile(pub ExportedFile<Vec<u8>>);

impl IntoResponse for ResultFile {
    fn content(_: &mut Schemas) -> Content {
        let schema =
            json!({ "type": "string", "description": "ICS, CSV, plain text or a picture, by the result's kind" });
        Content { media_type: "*/*", schema }
    }

    fn respond(self, _: &LongTexts) -> HttpResponse {
        let ExportedFile { name, media_type, body } = self.0;
        HttpResponse::Ok()
            .content_type(&*media_type)
            .insert_header(ContentDisposition::attachment(name))
            .insert_header((header::X_CONTENT_TYPE_OPTIONS, "nosniff"))
            .body(body)
    }
}

pub struct MetricsText(pub String);

impl IntoResponse for MetricsText {
    fn content(_: &mut Schemas) -> Content {
        Content { media_type: "text/plain", schema: json!({ "type": "string", "description": "Prometheus text" }) }
    }

    fn respond(self, _: &LongTexts) -> HttpResponse {
        HttpResponse::Ok().content_type(metrics::MEDIA_TYPE).body(self.0)
    }
}
