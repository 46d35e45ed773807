//! `/v1/mcp`. It keeps no session: each request's token says whose tools these are, so a restart loses nothing.

mod jobs;
mod origin;
mod tool;

use std::{borrow::Cow, sync::Arc};

use actix_web::{
    HttpMessage,
    body::BoxBody,
    dev::{ServiceRequest, ServiceResponse},
    guard,
    http::header::{ACCEPT, HeaderValue},
    middleware::{Next, from_fn},
    web,
};
use bytes::Bytes;
use rmcp::{
    ErrorData, RoleServer, ServerHandler,
    model::{
        CacheScope, CallToolRequestParams, CallToolResponse, CallToolResult, Implementation, ListToolsResult,
        PaginatedRequestParams, ServerCapabilities, ServerConfig, Tool,
    },
    service::RequestContext,
    transport::streamable_http_server::session::never::NeverSessionManager,
};
use rmcp_actix_web::transport::{StreamableHttpService, on_request_extensions};
use serde::Deserialize;
use serde_json::{Value, json};
use wardroom_core::{Fault, Result};
use wardroom_runtime::{
    RuntimeContext, Tools,
    access::Caller,
    trees::{Jobs, TreeReads},
};

use self::tool::tool;
use super::{
    body,
    body::BodyLimits,
    call::{self, TokenKinds},
    problem::Problem,
    services::ServiceHandle,
    sharers::Sharers,
    shedding::{ConnectionPermit, WorkPermit, Workload},
};

/// Takes only POST, so that a client which asks for a standing stream gets the table's 405 and goes on without one.
pub fn mount(app: &mut web::ServiceConfig, path: &'static str, kinds: TokenKinds) {
    let protocol = StreamableHttpService::builder()
        .service_factory(Arc::new(|| Ok(McpHandler)))
        .session_manager(Arc::new(NeverSessionManager::default()))
        .stateful_mode(false)
        .json_response(true)
        .max_request_body_bytes(body::MAX_BYTES)
        // A list of hosts would refuse every request through a proxy. `origin` stands in for it.
        .allowed_hosts(Vec::new())
        .on_request_fn(|request, extensions| {
            if let Some(caller) = request.extensions_mut().remove::<McpCaller>() {
                extensions.insert(caller);
            }
        })
        .build();
    let gate = from_fn(move |mut request: ServiceRequest, next: Next<BoxBody>| async move {
        match admit(kinds, &mut request).await {
            Ok((connection, _work, _body)) => {
                let (request, response) = next.call(request).await?.into_parts();
                let response = connection.hold_until_sent(response, Workload::Write);
                Ok(ServiceResponse::new(request, response.unwrap_or_else(|problem| problem.response())))
            }
            Err(problem) => Ok::<ServiceResponse, actix_web::Error>(request.into_response(problem.response())),
        }
    });
    app.service(web::scope(path).guard(guard::Post()).wrap(gate).service(protocol.scope()));
}

/// Applies every other route's checks before the protocol sees the request. Returns the permits and the body, which must
/// be held until it is answered.
async fn admit(
    kinds: TokenKinds,
    request: &mut ServiceRequest,
) -> Result<(ConnectionPermit, WorkPermit, Bytes), Problem> {
    let context = ServiceHandle::<RuntimeContext>::of(request.request())?;
    call::check_ready(&context, request.request())?;
    origin::check(request.request())?;
    let caller = kinds.check(context.tokens(), request.request())?;
    let sharer = Sharers::of(request.request(), &context)?;
    let mut connection = sharer.connect(false)?;
    let mut payload = request.extract::<web::Payload>().await.map_err(|_| Fault::Bug)?;
    let limits = BodyLimits { max_bytes: body::MAX_BYTES, format: body::BodyFormat::Json };
    let body =
        call::read_body_with_token(context.tokens(), request.request(), &mut payload, limits, sharer.reserve_body())
            .await?;
    let message = match body::repair_unicode(&body) {
        Cow::Borrowed(_) => body.clone(),
        Cow::Owned(repaired) => repaired.into(),
    };
    let waits = is_long_poll(&message);
    request.set_payload(message.into());
    // rmcp insists that a client take streams too, although every answer here is JSON.
    request.headers_mut().insert(ACCEPT, HeaderValue::from_static("application/json, text/event-stream"));
    if waits {
        connection = sharer.connect(true)?;
    }
    let workload = match caller {
        Caller::Turn(_) => Workload::Drain,
        _ if waits => Workload::Read,
        _ => Workload::Write,
    };
    let work = connection.admit(workload, waits).await?;
    let caller = McpCaller {
        caller,
        context,
        tools: ServiceHandle::of(request.request())?,
        jobs: ServiceHandle::of(request.request())?,
        reads: ServiceHandle::of(request.request())?,
    };
    request.extensions_mut().insert(caller);
    Ok((connection, work, body))
}

/// Whether a message calls `assignment_status` with a `wait`.
fn is_long_poll(body: &[u8]) -> bool {
    #[derive(Deserialize)]
    struct McpRequest {
        params: McpParams,
    }
    #[derive(Deserialize)]
    struct McpParams {
        name: String,
        arguments: McpWait,
    }
    #[derive(Deserialize)]
    struct McpWait {
        wait: f64,
    }
    serde_json::from_slice(body)
        .is_ok_and(|McpRequest { params }| params.name == "assignment_status" && params.arguments.wait > 0.0)
}

/// A turn's token uses `tools`, and a runtime's uses `jobs` and `reads`.
#[derive(Clone)]
struct McpCaller {
    caller: Caller,
    context: ServiceHandle<RuntimeContext>,
    tools: ServiceHandle<Tools>,
    jobs: ServiceHandle<Jobs>,
    reads: ServiceHandle<TreeReads>,
}

impl McpCaller {
    fn of(context: &RequestContext<RoleServer>) -> Result<&Self> {
        on_request_extensions(&context.extensions).and_then(|extensions| extensions.get()).ok_or(Fault::Bug)
    }

    async fn tools(&self) -> Result<Vec<Tool>> {
        let Caller::Turn(turn) = self.caller else { return Ok(jobs::tools()) };
        let specs = self.tools.tools(&self.caller, turn).await?.tools;
        Ok(specs.into_iter().map(|spec| tool(spec.name.as_str(), spec.description, spec.input_schema)).collect())
    }

    async fn call(&self, name: &str, args: Value) -> Result<Value> {
        let Self { caller, context, tools, jobs, reads } = self;
        let keys = context.idempotency_keys();
        if let Caller::Turn(turn) = caller {
            return tools.call_tool(caller, *turn, name, args, keys.unkeyed()).await;
        }
        context.tokens().unless_revoked(caller.token_id(), jobs::call(jobs, reads, context, caller, name, args)).await?
    }
}

fn refusal(fault: Fault) -> Value {
    let Problem { code, detail, .. } = fault.into();
    json!({ "ok": false, "code": code, "reason": detail })
}

struct McpHandler;

impl ServerHandler for McpHandler {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(Implementation::new("wardroom", env!("CARGO_PKG_VERSION")))
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        context: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        match async { McpCaller::of(&context)?.tools().await }.await {
            // The list differs from token to token.
            Ok(tools) => {
                Ok(ListToolsResult::with_all_items(tools).with_ttl_ms(0).with_cache_scope(CacheScope::Private))
            }
            Err(fault @ Fault::Refused(_)) => Err(ErrorData::invalid_request(fault.to_string(), Some(refusal(fault)))),
            Err(fault) => Err(ErrorData::internal_error(fault.to_string(), Some(refusal(fault)))),
        }
    }

    /// Every failure is returned as a tool result, since clients show their model results but not protocol errors.
    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let args = Value::Object(request.arguments.unwrap_or_default());
        let call = async { McpCaller::of(&context)?.call(&request.name, args).await };
        let answer = context.ct.run_until_cancelled(call).await.unwrap_or(Err(Fault::Unavailable));
        let answer = answer.unwrap_or_else(refusal);
        let result = if answer["ok"] == true { CallToolResult::structured } else { CallToolResult::structured_error };
        Ok(result(answer).into())
    }
}
