//! Sorts what a provider says of an error: by its codes, then by its status, and only then by its words.

use std::time::Duration;

use jiff::SignedDuration;
use reqwest::StatusCode;
use serde_json::{Value, json};
use wardroom_schema::lossy_json;

use super::{
    answer::{items, text},
    failure::{ProviderError, RetryDelay, SizeLimit},
};

const FATAL_CODES: &[&str] = &[
    "authentication_error",
    "billing_error",
    "billing_hard_limit_reached",
    "data_residency_mismatch",
    "insufficient_quota",
    "invalid_api_key",
    // This stops an agent for what it is doing, and a request with less history would only hide that.
    "misalignment_policy_violation",
    "model_not_found",
    "not_found_error",
    "permission_error",
];
const TOO_LONG_CODES: &[&str] = &["context_length_exceeded", "exceed_context_size_error"];
/// The model wrote a call or an object that its server could not read. It may do better next time.
const BAD_OUTPUT_CODES: &[&str] = &["json_validate_failed", "output_parse_failed", "tool_use_failed"];
const FILTER_CODES: &[&str] = &[
    "bio_policy",
    "content_filter",
    "content_policy_violation",
    "cyber_policy",
    "data_inspection_failed",
    "image_content_policy_violation",
    "invalid_prompt",
];
const THROTTLE_CODES: &[&str] =
    &["rate_limit_error", "rate_limit_exceeded", "resource_exhausted", "throttlingexception"];

const THROTTLE_WORDS: &[&str] = &["please wait", "rate limit", "throttl", "too many requests", "tokens per min"];
const TOO_LONG_WORDS: &[&str] = &[
    "context length",
    "context limit",
    "context size",
    "context window",
    "context_length",
    "input is too long",
    "input token count",
    "model token limit",
    "prompt too long",
    "range of input length",
    "maximum number of tokens",
    "maximum prompt length",
    "prompt is too long",
];
const FILTER_WORDS: &[&str] =
    &["content filter", "content management policy", "content policy", "exists risk", "high risk", "flagged"];

/// An error as a provider reported it.
pub struct ErrorReport {
    /// The response's status, or the one that an error within a stream gives itself.
    status: Option<u16>,
    /// Its `code`, `type` and `status`, in lower case.
    codes: Vec<String>,
    message: String,
    asked_delay: Option<Duration>,
}

impl ErrorReport {
    fn read(body: &str) -> Self {
        let parsed: Value = lossy_json::from_str(body).unwrap_or_default();
        // Gemini puts its error in a list, and the Responses API in the response that failed.
        let outer = parsed.get(0).or(parsed.get("response")).unwrap_or(&parsed);
        let error = outer.get("error").filter(|error| error.is_object()).unwrap_or(outer);
        let places = [&error["message"], &error["error"], &error["detail"]];
        // JSON is written anew, without the escapes that would hide a quotation of the request from its reader.
        let whole = if parsed.is_null() { body.into() } else { parsed.to_string() };
        let mut message = places.into_iter().find_map(Value::as_str).unwrap_or(&whole).trim().to_owned();
        // OpenRouter keeps its provider's own words apart.
        for detail in [&error["metadata"]["raw"], &error["param"]].map(text) {
            if !message.contains(detail) {
                message.extend([" (", detail, ")"]);
            }
        }
        let codes = ["code", "type", "status"].map(|field| text(&error[field]).to_lowercase());
        let is_of_request = codes.iter().any(|code| code == "invalid_request_error" || code.contains("image"));
        let status = error["code"].as_u64().filter(|code| (400..600).contains(code)).map(|code| code as u16);
        let stated_delay = items(&error["details"]).iter().find_map(|detail| detail["retryDelay"].as_str());
        let asked_delay = stated_delay.or_else(|| delay_in_words(&message)).and_then(parse_delay);
        Self { status: status.or(is_of_request.then_some(400)), codes: codes.into(), message, asked_delay }
    }

    fn sort(self, opening: &str) -> ProviderError {
        let lowered = self.message.to_lowercase();
        let says = |words: &[&str]| words.iter().any(|word| lowered.contains(word));
        let has_code = |codes: &[&str]| self.codes.iter().any(|code| codes.contains(&code.as_str()));
        let why = format!("{opening}: {}", self.message);
        let wait =
            |why, unasked| ProviderError::Retryable { why, delay: self.asked_delay.map_or(unasked, RetryDelay::Asked) };
        let is_throttled = has_code(THROTTLE_CODES) || self.status == Some(429);
        match self.status {
            _ if has_code(FATAL_CODES) => ProviderError::Fatal(why),
            _ if has_code(TOO_LONG_CODES) => ProviderError::TooLong { why, limit: SizeLimit::Context },
            _ if has_code(BAD_OUTPUT_CODES) => wait(why, RetryDelay::Usual),
            _ if has_code(FILTER_CODES) => ProviderError::RefusedContent(why),
            Some(413) if !is_throttled => ProviderError::TooLong { why, limit: SizeLimit::Bytes },
            // One request is larger than a minute's allowance, so no wait would help.
            status if is_throttled && (status == Some(413) || says(&["request too large"])) => {
                ProviderError::TooLong { why, limit: SizeLimit::Uncertain }
            }
            _ if is_throttled => wait(why, RetryDelay::Throttled),
            Some(451) => ProviderError::RefusedContent(why),
            Some(403) if says(FILTER_WORDS) => ProviderError::RefusedContent(why),
            // An API's own 403 has a code. One without is a firewall's, which reads what a request says.
            Some(403) if self.codes.iter().all(String::is_empty) => ProviderError::Unsupported(why),
            Some(402) if says(&["max_tokens"]) => ProviderError::Unsupported(why),
            Some(408 | 409 | 501..) => wait(why, RetryDelay::Usual),
            // Gateways and local servers give these statuses to errors of every kind.
            None | Some(400 | 422 | 500) if says(THROTTLE_WORDS) => wait(why, RetryDelay::Throttled),
            None | Some(400 | 422 | 500) if says(TOO_LONG_WORDS) => {
                ProviderError::TooLong { why, limit: SizeLimit::Uncertain }
            }
            None | Some(400 | 422 | 500) if says(FILTER_WORDS) => ProviderError::RefusedContent(why),
            Some(400) if says(&["credit balance", "api key not valid"]) => ProviderError::Fatal(why),
            Some(400 | 422) => ProviderError::Unsupported(why),
            // What local servers and OpenRouter answer for a picture that a model cannot take.
            None | Some(404 | 500) if says(&["image input", "image: "]) => ProviderError::Unsupported(why),
            None | Some(500) => wait(why, RetryDelay::Usual),
            Some(_) => ProviderError::Fatal(why),
        }
    }

    /// Sorts a response whose status is no success. `retry_after` is the wait that its headers ask for.
    pub fn of_response(status: StatusCode, body: &str, retry_after: Option<Duration>) -> ProviderError {
        if status.is_redirection() {
            return ProviderError::Fatal(format!(
                "it answered {status}, and redirects are not followed; correct base_url"
            ));
        }
        let report = Self::read(body);
        let report = Self { status: Some(status.as_u16()), asked_delay: retry_after.or(report.asked_delay), ..report };
        report.sort(&format!("it answered {status}"))
    }

    /// Sorts an error that came within a stream.
    pub fn of_frame(body: &str) -> ProviderError {
        Self::read(body).sort("it sent an error")
    }

    /// Sorts the error in a body or frame that came under a status of success, if there is one.
    pub fn embedded_in(frame: &Value) -> Option<ProviderError> {
        let choice = &frame["choices"][0];
        if let Some(holder) = [choice, &frame["response"], frame].into_iter().find(|holder| has_error(holder)) {
            return Some(Self::of_frame(&json!({"error": holder["error"]}).to_string()));
        }
        // An answer that fills the context cannot be continued, and is often empty.
        let reasons = [&choice["finish_reason"], &frame["delta"]["stop_reason"], &frame["stop_reason"]];
        if reasons.into_iter().any(|reason| reason == "model_context_window_exceeded") {
            return Some(ProviderError::TooLong { why: "its context was full".into(), limit: SizeLimit::Uncertain });
        }
        let failed = frame["object"] == "error" || frame["type"] == "error" || choice["finish_reason"] == "error";
        failed.then(|| Self::of_frame(&frame.to_string()))
    }
}

pub fn has_error(object: &Value) -> bool {
    object["error"].is_object() || !text(&object["error"]).is_empty()
}

/// The wait in "Please try again in 1.5s", which is all that OpenAI gives within a stream.
fn delay_in_words(message: &str) -> Option<&str> {
    let rest = ["try again in ", "retry in "].into_iter().find_map(|opening| Some(message.split_once(opening)?.1))?;
    Some(rest.split_whitespace().next()?.trim_end_matches(['.', ',']))
}

fn parse_delay(delay: &str) -> Option<Duration> {
    delay.parse::<SignedDuration>().ok()?.try_into().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// `status` 0 stands for an error within a stream.
    fn kind_of(status: u16, body: &Value) -> String {
        let sorted = match StatusCode::from_u16(status) {
            Ok(status) => ErrorReport::of_response(status, &body.to_string(), None),
            Err(_) => ErrorReport::embedded_in(body).unwrap(),
        };
        match sorted {
            ProviderError::Retryable { delay, .. } => format!("{delay:?}"),
            ProviderError::TooLong { limit, .. } => format!("{limit:?}"),
            other => format!("{other:?}").split('(').next().unwrap().into(),
        }
    }

    #[test]
    fn an_error_of_no_known_shape_loses_its_escapes() {
        assert!(ErrorReport::of_frame(r#"{"detail": [{"input": "\u0434\u0430"}]}"#).message().contains("да"));
    }

    #[test]
    fn codes_count_before_the_status_and_the_status_before_words() {
        let said = |message: &str| json!({"error": {"message": message}});
        let coded = |code: &str, message: &str| json!({"error": {"code": code, "message": message}});
        let throttled = "Too many tokens, please wait before trying again.";
        let gemini = json!([{"error": {"code": 429, "message": "Quota", "details": [{}, {"retryDelay": "11.5s"}]}}]);
        let failed = |code, message| json!({"type": "response.failed", "response": coded(code, message)});
        let routed =
            json!({"error": {"message": "Provider returned error", "metadata": {"raw": "prompt is too long"}}});
        for (status, body, kind) in [
            (0, said(throttled), "Throttled"),
            (400, said(throttled), "Throttled"),
            (500, json!({"message": throttled}), "Throttled"),
            (429, said("The context window is busy"), "Throttled"),
            (503, said("No slot has that context size now"), "Usual"),
            (429, gemini, "Asked(11.5s)"),
            (0, failed("rate_limit_exceeded", "Please try again in 1m2s. Visit us."), "Asked(62s)"),
            (
                0,
                json!({"type": "error", "code": "rate_limit_exceeded", "message": "try again in 20ms."}),
                "Asked(20ms)",
            ),
            (0, failed("server_error", "Sorry"), "Usual"),
            (0, json!({"type": "error", "error": {"type": "overloaded_error", "message": "Overloaded"}}), "Usual"),
            (429, coded("rate_limit_exceeded", "Request too large on tokens per min (TPM)"), "Uncertain"),
            (413, coded("rate_limit_exceeded", "Request too large"), "Uncertain"),
            (400, said("prompt is too long: 210000 tokens > 200000 maximum"), "Uncertain"),
            (400, routed, "Uncertain"),
            (400, coded("context_length_exceeded", "Please wait"), "Context"),
            (0, failed("context_length_exceeded", "Too much"), "Context"),
            (400, json!({"error": {"code": 400, "type": "content_filter", "message": "No"}}), "RefusedContent"),
            (400, coded("content_filter", "Shorten the context length"), "RefusedContent"),
            (403, said("Your input was flagged"), "RefusedContent"),
            (0, failed("invalid_image", "Bad"), "Unsupported"),
            (500, said("image input is not supported"), "Unsupported"),
            (422, json!({"detail": [{"msg": "Extra inputs"}]}), "Unsupported"),
            (429, coded("insufficient_quota", "Pay"), "Fatal"),
            (400, coded("misalignment_policy_violation", "Flagged"), "Fatal"),
            (413, said("Entity too large"), "Bytes"),
            (0, json!({"delta": {"stop_reason": "model_context_window_exceeded"}}), "Uncertain"),
            (400, coded("tool_use_failed", "parameters for tool send did not match schema"), "Usual"),
            (403, json!("<h1>Blocked</h1>"), "Unsupported"),
            (403, coded("unsupported_country_region_territory", "No"), "Fatal"),
            (402, said("This request requires more credits, or fewer max_tokens"), "Unsupported"),
            (400, said("Your credit balance is too low"), "Fatal"),
            (401, said("Please wait"), "Fatal"),
        ] {
            assert_eq!(kind_of(status, &body), kind, "{status} {body}");
        }
    }
}
