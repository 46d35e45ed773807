//! Detects phone numbers and e-mail addresses in a line.

use std::sync::LazyLock;

use regex::Regex;
use wardroom_goal::text::pattern;

use super::{normalise, phone};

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
/// An image file name such as `logo@2x.png`, which looks like an e-mail address.
static PICTURE: LazyLock<Regex> = LazyLock::new(|| pattern(r"@[1-4]x\.(png|jpe?g|gif|webp|svg)"));

/// A phone number or an e-mail address in `text`. Dates, times, prices and the like are neither.
pub fn find_contact(text: &str) -> Option<Contact> {
    let text = normalise(text);
    if EMAIL.is_match(&PICTURE.replace_all(&text, " ")) {
        return Some(Contact::Email);
    }
    (text.contains(char::is_numeric) && phone::contains_phone_number(&text)).then_some(Contact::Phone)
}
