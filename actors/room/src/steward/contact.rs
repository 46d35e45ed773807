//! Detects phone numbers and e-mail addresses in a line.

use std::sync::LazyLock;

use regex::Regex;
use wardroom_goal::text::pattern;

use super::{
    normalise,
    phone::{self, Evidence},
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Contact {
    Phone,
    Email,
}

static EMAIL: LazyLock<Regex> = LazyLock::new(|| {
    let (name, label) = (r"[\pL\d_+-]", r"[\pL\d-]+");
    let at = r"(@| ?[(\[{] ?(at|@) ?[)\]}] ?)";
    let dot = r"(\.| ?[(\[{] ?(dot|\.) ?[)\]}] ?)";
    // "Book at example.com" names a site, so a bare `at` also needs a spelled-out dot or a known mail provider.
    let spoken = r"( dot [a-z\d-]+)* dot (com|org|net|edu|co)\b";
    let hosts = r"(gmail|googlemail|hotmail|outlook|yahoo|icloud|proton|protonmail|gmx)(\.| dot )[a-z]{2}";
    pattern(&format!(r"{name}({at}({label}{dot})+\pL{{2}}|( at | ?@ ?)({label}{spoken}|{hosts}))"))
});
/// What only looks like an e-mail address: `logo@2x.png`, and the user and host of a URL, a Git remote or `ssh`.
static LOOKALIKE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"@[1-4]x\.(png|jpe?g|gif|webp|svg)|://[^ /?#@]+@|\bgit@[\w.-]+:[\w~]|\b(ssh|sftp) [\w.-]+@")
});
static FENCED_CODE: LazyLock<Regex> = LazyLock::new(|| pattern("```.*?```"));
/// The domains that are reserved for examples.
static EXAMPLE_DOMAIN: LazyLock<Regex> = LazyLock::new(|| pattern(r"@([a-z\d-]+\.)*example\.(com|org|net)\b"));

/// A phone number or an e-mail address in `text`. Dates, times, prices and the like are neither.
pub fn find_contact(text: &str) -> Option<Contact> {
    find_in_normalised(&normalise(text), Evidence::Possible)
}

/// The same for a chat room, whose lines are full of order numbers and code.
pub fn find_contact_in_chat(text: &str) -> Option<Contact> {
    let text = normalise(text);
    let in_code = |code: &str| find_in_normalised(&EXAMPLE_DOMAIN.replace_all(code, " "), Evidence::Unmistakable);
    find_in_normalised(&FENCED_CODE.replace_all(&text, ";"), Evidence::Likely)
        .or_else(|| FENCED_CODE.find_iter(&text).find_map(|code| in_code(code.as_str())))
}

fn find_in_normalised(text: &str, needed: Evidence) -> Option<Contact> {
    if EMAIL.is_match(&LOOKALIKE.replace_all(text, ";")) {
        return Some(Contact::Email);
    }
    (text.contains(char::is_numeric) && phone::contains_phone_number(text, needed)).then_some(Contact::Phone)
}
