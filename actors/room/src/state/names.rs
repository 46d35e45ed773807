//! The names of a room's members. No two seats may look alike, or one could pass for the other.

use std::sync::LazyLock;

use regex::Regex;
use unicode_normalization::UnicodeNormalization;
use wardroom_core::text::clean_name;
use wardroom_goal::text::{on_one_line, pattern};
use wardroom_schema::{Refusal, Text};

use super::work_state::WorkState;

/// The names that the pages and the log use for lines that come from no member.
const RESERVED_NAMES: [&str; 5] = ["Steward", "The Steward", "Host", "The host", "The room"];

/// Characters that draw nothing, with the bidirectional controls and the blank Braille cell. Joiners and variation
/// selectors are left alone, since emoji and several scripts need them.
static HIDDEN: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"[[\p{Default_Ignorable_Code_Point}\x{2800}\x{FFF9}-\x{FFFB}]--[\p{Join_Control}\p{Variation_Selector}]]")
});
static BIDI_CONTROL: LazyLock<Regex> = LazyLock::new(|| pattern(r"\p{Bidi_Control}"));
static VISIBLE: LazyLock<Regex> = LazyLock::new(|| pattern(r"[^\s\p{Default_Ignorable_Code_Point}]"));

/// A name on one line, without its hidden characters.
pub fn strip_hidden(name: &str) -> String {
    on_one_line(&HIDDEN.replace_all(name, ""))
}

/// A name as a room shows it, or why it cannot be one.
pub fn check(name: &str) -> Result<String, Refusal> {
    let shown = strip_hidden(&clean_name(name)?);
    if VISIBLE.is_match(&shown) { Ok(shown) } else { Err(Refusal::invalid("a name needs a visible character")) }
}

/// A name's letters and digits, in order, with look-alike characters mapped to one form.
fn confusable_skeleton(name: &str) -> Vec<char> {
    let name: String = strip_hidden(name).nfkc().collect();
    unicode_security::skeleton(&name).flat_map(char::to_lowercase).filter(|c| c.is_alphanumeric()).collect()
}

/// The label of a new seat: the visible name, with a number added if it looks like the name of someone in the room or
/// like one of `RESERVED_NAMES`.
pub fn unique_label(work: &WorkState, name: &str) -> Text {
    with_unique_suffix(work, name, &RESERVED_NAMES)
}

/// Whether nobody in the room has a name like this.
pub fn is_free(work: &WorkState, name: &str) -> bool {
    *with_unique_suffix(work, name, &[]) == *name
}

fn with_unique_suffix(work: &WorkState, name: &str, reserved: &[&str]) -> Text {
    // Bidirectional controls can draw a name's letters in any order, so such a name is compared in every order.
    let any_order = BIDI_CONTROL.is_match(name);
    let look = |label: &str| {
        let mut shapes = confusable_skeleton(label);
        if any_order {
            shapes.sort_unstable();
        }
        shapes
    };
    let seated = work.seats.values().filter(|seat| !seat.left).map(|seat| &*seat.label);
    let taken: Vec<_> = seated.chain(reserved.iter().copied()).map(look).collect();
    let name = strip_hidden(name);
    let mut label = name.clone();
    let mut number = 1;
    while taken.contains(&look(&label)) {
        number += 1;
        label = format!("{name} ({number})");
    }
    label.into()
}

/// The label to show for a label read from the log. A log of format 1 may hold labels with hidden characters.
pub fn logged_label(work: &WorkState, label: &Text) -> Text {
    if HIDDEN.is_match(label) { unique_label(work, label) } else { label.clone() }
}
