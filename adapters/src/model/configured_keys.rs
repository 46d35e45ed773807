//! The keys of models and MCP servers, in each form in which one could come back.

use crate::{keys::secret, secrets::Redactor, turn::EngineSettings};

/// A shorter value is a placeholder such as `none`, and redacting it would mangle ordinary words.
const MIN_SECRET_BYTES: usize = 8;
/// Marks a variable's name as a secret's. A program is also passed plain settings, such as a folder, which its results
/// must be able to name.
const SECRET_WORDS: [&str; 6] = ["KEY", "TOKEN", "SECRET", "PASS", "CREDENTIAL", "AUTH"];

/// A redactor for every key that the configuration gives a model or an MCP server.
pub fn secrets(settings: &EngineSettings) -> Redactor {
    let keys = settings.models.values().flat_map(|model| &model.api_key_env);
    let tokens =
        settings.mcp.servers.values().flat_map(|server| server.token_env.iter().chain(server.headers_env.values()));
    let passed = settings.mcp.servers.values().flat_map(|server| &server.env);
    let passed = passed.filter(|name| SECRET_WORDS.iter().any(|word| name.to_uppercase().contains(word)));
    let mut forms = Vec::new();
    for value in keys.chain(tokens).chain(passed).filter_map(|name| secret(name)) {
        // A header's value may be `Basic …`, and a result may be JSON within text.
        forms.extend(value.split_once(' ').map(|(_, credentials)| credentials.to_owned()));
        forms.extend([value.escape_default().to_string(), value.replace('/', "\\/"), value]);
    }
    forms.retain(|form| form.len() >= MIN_SECRET_BYTES);
    forms.dedup();
    forms.iter().fold(Redactor::default(), |secrets, form| secrets.with_secret(form.as_bytes()))
}
