//! Changes to a request that get it past a server which lacks some option.

/// A change that suits every request to one server and model, once it has proved to help.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Adjustment {
    NoStreamOptions,
    NoResponseSchema,
    NoCacheMarks,
    NoInclude,
    /// Calls the limit on an answer by its other name.
    OtherLimitName,
    /// Lowers the limit on an answer, if that is the default one.
    LowerDefaultLimit,
    /// Offers no more tools than OpenAI takes.
    FewerTools,
    WithoutTool(String),
    /// Does not hand back this field of the model's earlier messages or calls.
    WithoutField(String),
}

impl Adjustment {
    /// The adjustments that an error's words point to, likeliest first. Those for tools and fields are not among them.
    pub fn named_in(error: &str) -> impl Iterator<Item = Self> {
        let words: [(Self, &[&str]); 6] = [
            (Self::NoStreamOptions, &["stream_options", "include_usage"]),
            (Self::NoResponseSchema, &["response_format", "json_schema", "response_schema", "text.format"]),
            (Self::NoCacheMarks, &["cache_control"]),
            (Self::NoInclude, &["include", "encrypted content is not supported"]),
            (Self::OtherLimitName, &["max_completion_tokens"]),
            (Self::LowerDefaultLimit, &["max_tokens", "output tokens"]),
        ];
        let error = error.to_lowercase();
        words
            .into_iter()
            .filter(move |(_, words)| words.iter().any(|word| names(&error, word)))
            .map(|(change, _)| change)
    }
}

/// Whether `error` has `name` as a whole name, and not as part of a longer one.
pub fn names(error: &str, name: &str) -> bool {
    let is_in_name = |c: char| c.is_ascii_alphanumeric() || c == '_' || c == '-';
    let stands_alone =
        |at: usize| !error[..at].ends_with(is_in_name) && !error[at + name.len()..].starts_with(is_in_name);
    !name.is_empty() && error.match_indices(name).any(|(at, _)| stands_alone(at))
}

/// The place in a request's tools that an error points to, in Gemini's, OpenAI's or Anthropic's notation.
pub fn tool_index(error: &str) -> Option<usize> {
    ["function_declarations[", "tools[", "tools."].into_iter().find_map(|opening| {
        let rest = error.split_once(opening)?.1;
        rest[..rest.find(|c: char| !c.is_ascii_digit()).unwrap_or(rest.len())].parse().ok()
    })
}
