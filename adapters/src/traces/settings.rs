//! The standard `OTEL_` variables. An endpoint or a header may hold a key, so no message quotes either.

use std::{collections::BTreeMap, time::Duration};

use percent_encoding::percent_decode_str;
use reqwest::{
    Url,
    header::{HeaderMap, HeaderName, HeaderValue},
};

const DEFAULT_ENDPOINT: &str = "http://localhost:4318";
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(10);
const DEFAULT_INTERVAL: Duration = Duration::from_secs(1);

pub struct TraceSettings {
    pub(super) url: Url,
    pub(super) headers: HeaderMap,
    pub(super) timeout: Duration,
    /// The time between two looks for new spans.
    pub(super) interval: Duration,
    pub(super) resource: BTreeMap<String, String>,
    /// The share of trees that are traced.
    pub(super) sample_ratio: f64,
    pub(super) captures_content: bool,
}

#[derive(Debug, thiserror::Error)]
#[error("no traces are sent: {variable} {why}")]
pub struct TraceSettingsError {
    variable: String,
    why: String,
}

/// A variable that is set, and not empty.
struct Variable {
    name: String,
    value: String,
}

impl TraceSettings {
    /// `None` if traces are off.
    pub fn from_environment() -> Result<Option<Self>, TraceSettingsError> {
        Self::read(&crate::keys::secret)
    }

    fn read(look_up: &dyn Fn(&str) -> Option<String>) -> Result<Option<Self>, TraceSettingsError> {
        let variable = |name: &str| look_up(name).map(|value| Variable { name: name.into(), value });
        let exporter_variable = |name: &str| {
            variable(&format!("OTEL_EXPORTER_OTLP_TRACES_{name}"))
                .or_else(|| variable(&format!("OTEL_EXPORTER_OTLP_{name}")))
        };
        let endpoint = exporter_variable("ENDPOINT");
        let is_on = match variable("OTEL_TRACES_EXPORTER") {
            _ if variable("OTEL_SDK_DISABLED").is_some_and(|disabled| disabled.is("true")) => false,
            None => endpoint.is_some(),
            Some(exporter) if exporter.is("none") => false,
            Some(exporter) if exporter.value.split(',').any(|name| name.trim().eq_ignore_ascii_case("otlp")) => true,
            Some(exporter) => return Err(exporter.unsupported("otlp or none")),
        };
        if !is_on {
            return Ok(None);
        }
        if let Some(protocol) = exporter_variable("PROTOCOL").filter(|protocol| !protocol.is("http/protobuf")) {
            return Err(protocol.unsupported("http/protobuf, which collectors usually take on port 4318"));
        }
        let mut resource = BTreeMap::from([
            ("service.name".into(), "wardroom".into()),
            ("service.version".into(), env!("CARGO_PKG_VERSION").into()),
        ]);
        resource.extend(variable("OTEL_RESOURCE_ATTRIBUTES").map_or(Ok(Vec::new()), |list| list.pairs())?);
        resource.extend(variable("OTEL_SERVICE_NAME").map(|name| ("service.name".into(), name.value)));
        let endpoint = endpoint.unwrap_or(Variable { name: String::new(), value: DEFAULT_ENDPOINT.into() });
        Ok(Some(Self {
            url: endpoint.traces_url()?,
            headers: exporter_variable("HEADERS").map_or(Ok(HeaderMap::new()), |list| list.headers())?,
            timeout: exporter_variable("TIMEOUT").map_or(Ok(DEFAULT_TIMEOUT), |timeout| timeout.milliseconds())?,
            interval: variable("OTEL_BSP_SCHEDULE_DELAY").map_or(Ok(DEFAULT_INTERVAL), |delay| delay.milliseconds())?,
            resource,
            sample_ratio: variable("OTEL_TRACES_SAMPLER")
                .map_or(Ok(1.0), |sampler| sampler.sample_ratio(variable("OTEL_TRACES_SAMPLER_ARG")))?,
            captures_content: variable("OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT")
                .map_or(Ok(false), |mode| mode.asks_for_content())?,
        }))
    }
}

impl Variable {
    fn is(&self, word: &str) -> bool {
        self.value.eq_ignore_ascii_case(word)
    }

    fn error(&self, why: impl Into<String>) -> TraceSettingsError {
        TraceSettingsError { variable: self.name.clone(), why: why.into() }
    }

    fn unsupported(&self, choices: &str) -> TraceSettingsError {
        self.error(format!("is {:?}, and must be {choices}", self.value))
    }

    /// Only the endpoint for all signals has a path added to it.
    fn traces_url(&self) -> Result<Url, TraceSettingsError> {
        let url = Url::parse(&self.value).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let mut url = url.ok_or_else(|| self.error(format!("must be a URL such as {DEFAULT_ENDPOINT}")))?;
        if !self.name.contains("_TRACES_") {
            url.path_segments_mut().expect("an HTTP URL has a path").pop_if_empty().extend(["v1", "traces"]);
        }
        Ok(url)
    }

    /// Reads `key=value,key=value`, in which each part is percent-encoded.
    fn pairs(&self) -> Result<Vec<(String, String)>, TraceSettingsError> {
        let decode = |part: &str| Some(percent_decode_str(part.trim()).decode_utf8().ok()?.into_owned());
        let pair = |entry: &str| {
            let (key, value) = entry.split_once('=').filter(|(key, _)| !key.trim().is_empty())?;
            decode(key).zip(decode(value))
        };
        let pairs: Option<_> = self.value.split(',').filter(|entry| !entry.trim().is_empty()).map(pair).collect();
        pairs.ok_or_else(|| self.error("must be like key=value,key=value, with %2C for a comma in a value"))
    }

    fn headers(&self) -> Result<HeaderMap, TraceSettingsError> {
        let mut headers = HeaderMap::new();
        for (name, value) in self.pairs()? {
            let (Ok(name), Ok(mut value)) = (HeaderName::try_from(name), HeaderValue::try_from(value)) else {
                return Err(self.error("holds a character that no header can carry"));
            };
            value.set_sensitive(true);
            headers.append(name, value);
        }
        Ok(headers)
    }

    fn milliseconds(&self) -> Result<Duration, TraceSettingsError> {
        let milliseconds = self.value.parse::<u32>().ok().filter(|&milliseconds| milliseconds > 0);
        let milliseconds = milliseconds.ok_or_else(|| self.unsupported("a number of milliseconds, 1 or more"))?;
        Ok(Duration::from_millis(milliseconds.into()))
    }

    /// No tree has a parent outside the server, so a `parentbased_` sampler is the same as its root sampler.
    fn sample_ratio(&self, argument: Option<Self>) -> Result<f64, TraceSettingsError> {
        match (self.value.to_ascii_lowercase().trim_start_matches("parentbased_"), argument) {
            ("always_on", _) | ("traceidratio", None) => Ok(1.0),
            ("always_off", _) => Ok(0.0),
            ("traceidratio", Some(argument)) => {
                let ratio = argument.value.parse().ok().filter(|ratio| (0.0..=1.0).contains(ratio));
                ratio.ok_or_else(|| argument.unsupported("a number from 0 to 1"))
            }
            _ => Err(self.unsupported("always_on, always_off or traceidratio, with or without parentbased_")),
        }
    }

    fn asks_for_content(&self) -> Result<bool, TraceSettingsError> {
        match &*self.value.to_ascii_uppercase() {
            "SPAN_ONLY" | "SPAN_AND_EVENT" | "TRUE" => Ok(true),
            "NO_CONTENT" | "EVENT_ONLY" | "FALSE" => Ok(false),
            _ => Err(self.unsupported("NO_CONTENT, SPAN_ONLY, EVENT_ONLY or SPAN_AND_EVENT")),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// `variables` is like `A=1 B=2`, and each name lacks its `OTEL_`.
    fn read(variables: &str) -> Result<Option<TraceSettings>, TraceSettingsError> {
        let pairs: BTreeMap<_, _> = variables.split(' ').filter_map(|pair| pair.split_once('=')).collect();
        TraceSettings::read(&|name| pairs.get(name.strip_prefix("OTEL_")?).map(|value| value.to_string()))
    }

    #[test]
    fn an_endpoint_or_an_exporter_turns_traces_on() {
        for (variables, url) in [
            ("", None),
            ("SERVICE_NAME=a EXPORTER_OTLP_PROTOCOL=grpc", None),
            ("EXPORTER_OTLP_ENDPOINT=http://a SDK_DISABLED=TRUE", None),
            ("EXPORTER_OTLP_ENDPOINT=http://a TRACES_EXPORTER=none", None),
            ("TRACES_EXPORTER=otlp", Some("http://localhost:4318/v1/traces")),
            ("EXPORTER_OTLP_ENDPOINT=https://a/b/ SDK_DISABLED=false", Some("https://a/b/v1/traces")),
            ("EXPORTER_OTLP_ENDPOINT=http://a EXPORTER_OTLP_TRACES_ENDPOINT=http://b/in", Some("http://b/in")),
        ] {
            assert_eq!(read(variables).unwrap().as_ref().map(|settings| settings.url.as_str()), url, "{variables}");
        }
    }

    #[test]
    fn lists_are_decoded_and_the_more_specific_variable_wins() {
        let variables = "TRACES_EXPORTER=otlp EXPORTER_OTLP_HEADERS=x=1 EXPORTER_OTLP_TRACES_HEADERS=key=Basic%20a==, \
                         RESOURCE_ATTRIBUTES=service.name=a,team=b%2Cc SERVICE_NAME=d \
                         TRACES_SAMPLER=parentbased_traceidratio TRACES_SAMPLER_ARG=0.25";
        let TraceSettings { headers, resource, sample_ratio, captures_content, .. } = read(variables).unwrap().unwrap();
        assert_eq!((headers.len(), headers["key"].to_str().unwrap()), (1, "Basic a=="));
        assert_eq!((&*resource["service.name"], &*resource["team"]), ("d", "b,c"));
        assert_eq!((sample_ratio, captures_content), (0.25, false));
    }

    #[test]
    fn a_mistake_names_its_variable_and_quotes_no_key() {
        for mistake in [
            "TRACES_EXPORTER=zipkin",
            "EXPORTER_OTLP_PROTOCOL=grpc",
            "EXPORTER_OTLP_TRACES_PROTOCOL=http/json",
            "EXPORTER_OTLP_ENDPOINT=localhost:4318/sesame",
            "EXPORTER_OTLP_HEADERS=sesame",
            "EXPORTER_OTLP_HEADERS=key=sesame%0A",
            "EXPORTER_OTLP_TIMEOUT=10s",
            "BSP_SCHEDULE_DELAY=0",
            "TRACES_SAMPLER=xray",
            "TRACES_SAMPLER_ARG=NaN TRACES_SAMPLER=traceidratio",
            "INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT=yes",
        ] {
            let said = read(&format!("TRACES_EXPORTER=otlp {mistake}")).err().expect(mistake).to_string();
            assert!(said.contains(mistake.split_once('=').unwrap().0) && !said.contains("sesame"), "{said}");
        }
    }
}
