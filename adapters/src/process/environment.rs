//! The environment variables that a child program inherits from the server.

use std::ffi::OsString;

use crate::{keys::TOKEN_VARIABLE, secrets::Secrets};

/// Few programs work without these, and none holds a key.
const HARMLESS: [&str; 10] = ["PATH", "HOME", "USER", "LOGNAME", "SHELL", "TMPDIR", "TZ", "LANG", "LC_ALL", "LC_CTYPE"];

pub(super) fn passed_on(names: &[String]) -> impl Iterator<Item = (&str, OsString)> {
    let names = HARMLESS.into_iter().chain(names.iter().map(String::as_str));
    names.filter(|&name| name != TOKEN_VARIABLE).filter_map(|name| Some((name, std::env::var_os(name)?)))
}

/// A redactor for the values of the variables that are passed on by name.
pub fn secrets(names: &[String]) -> Secrets {
    let values = passed_on(names).filter(|(name, _)| !HARMLESS.contains(name));
    values.fold(Secrets::default(), |secrets, (_, value)| secrets.and(value.as_encoded_bytes()))
}
