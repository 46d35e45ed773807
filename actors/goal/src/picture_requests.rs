//! Whether a goal or a need asks for a picture.

use std::sync::LazyLock;

use regex::Regex;
use wardroom_schema::room::{Need, NeedKind};

use crate::text::pattern;

const NOUNS: &str = "picture|image|poster|flyer|logo|illustration|drawing|banner|artwork|plakat|affiche|cartel|cartaz";
static NOUN: LazyLock<Regex> = LazyLock::new(|| pattern(&format!(r"(?i)\b({NOUNS})s?\b")));
/// Matches a request to make a picture. "Bring a picture frame" and "hang the poster" do not match.
static PICTURE_REQUEST: LazyLock<Regex> = LazyLock::new(|| {
    let verbs = "draw|design|paint|make|create|generate|need|want|with|and";
    let end = r"($|[.,;:!?)]| (of|for|to|with|showing|that|and|too)\b)";
    pattern(&format!(r"(?i)\b({verbs}) (us )?(an?|our|the|some) (\w+ ){{0,2}}?(?<noun>{NOUNS})s?{end}"))
});

/// What a goal calls the picture that it asks for.
pub(crate) fn requested_noun(goal: &str) -> Option<String> {
    Some(PICTURE_REQUEST.captures(goal)?["noun"].to_lowercase())
}

/// Whether a need asks for a picture. What follows its title's colon is the occasion, and is ignored.
pub fn is_wanted(need: &Need) -> bool {
    need.kind == NeedKind::Draft && NOUN.is_match(need.title.split(':').next().unwrap_or_default())
}

/// What a need's title calls its picture.
pub fn noun_in_title(need: &Need) -> Option<String> {
    NOUN.find(&need.title).map(|noun| noun.as_str().to_lowercase())
}

#[cfg(test)]
mod tests {
    use super::requested_noun;

    #[test]
    fn only_a_picture_to_be_made_is_asked_for() {
        for (goal, noun) in [
            ("Fun run on Sunday. Design a cheerful Logo for it", Some("logo")),
            ("Write an invitation with a picture.", Some("picture")),
            ("Draw a picture of the lake", Some("picture")),
            ("Bring nails and a picture frame", None),
            ("Hang the poster on Friday", None),
        ] {
            assert_eq!(requested_noun(goal).as_deref(), noun, "{goal}");
        }
    }
}
