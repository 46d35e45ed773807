//! The environment variables that a child program inherits from the server.

use std::ffi::OsString;

use crate::{keys::TOKEN_VARIABLE, secrets::Redactor};

/// Few programs work without these, and none holds a key.
const BASE_VARIABLES: [&str; 10] =
    ["PATH", "HOME", "USER", "LOGNAME", "SHELL", "TMPDIR", "TZ", "LANG", "LC_ALL", "LC_CTYPE"];

pub(super) fn inherited_variables(names: &[String]) -> impl Iterator<Item = (&str, OsString)> {
    let names = BASE_VARIABLES.into_iter().chain(names.iter().map(String::as_str));
    names.filter(|&name| name != TOKEN_VARIABLE).filter_map(|name| Some((name, std::env::var_os(name)?)))
}

/// A redactor for the values of the variables that are passed on by name.
pub fn secrets(names: &[String]) -> Redactor {
    let values = inherited_variables(names).filter(|(name, _)| !BASE_VARIABLES.contains(name));
    values.fold(Redactor::default(), |secrets, (_, value)| secrets.with_secret(value.as_encoded_bytes()))
}
