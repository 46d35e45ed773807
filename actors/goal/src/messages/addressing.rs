//! Deciding whether a line with no `to` is plainly meant for the room. A false positive publishes a secret and a false
//! negative costs one more tap, so only an opening that addresses the room counts.

const GROUPS: &[&str] = &["everyone", "everybody", "all", "room", "group", "team", "folks", "others"];
const GREETINGS: &[&str] = &["hi", "hello", "hey", "thanks"];
/// With one of these words, "tell everyone" may be asking for only a part to be passed on.
const RESERVATIONS: &[&str] =
    &["but", "not", "don't", "dont", "never", "nothing", "except", "without", "only", "secret", "private", "privately"];

pub fn addresses_the_room(text: &str) -> bool {
    let text = text.to_lowercase().replace('’', "'");
    let words: Vec<_> = text.split_whitespace().collect();
    let bare = |word: &'_ str| word.trim_matches(|c: char| !c.is_alphanumeric()).to_owned();
    let group = |word: &str| GROUPS.contains(&&*bare(word));
    // "Hey, everyone thinks I can pay" is about the group. Only punctuation after the word addresses the group.
    let called = |word: &str| group(word) && word.ends_with([',', ':', '!', '.']);
    let greeting = |word: &str| GREETINGS.contains(&&*bare(word));
    let unreserved = || !words.iter().any(|word| RESERVATIONS.contains(&&*bare(word)));
    match words.strip_prefix(&["please"]).unwrap_or(&words) {
        [first, ..] if first.starts_with('@') => group(first),
        ["tell", "the", who, ..] | ["tell" | "ask", who @ ("everyone" | "everybody"), ..] => group(who) && unreserved(),
        ["let", "the", who, "know", ..] | ["let", who, "know", ..] => group(who) && unreserved(),
        [first, who] if greeting(first) => group(who),
        [first, who, ..] if greeting(first) => called(who),
        [first, _, ..] => group(first) && first.ends_with([',', ':']),
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_plain_address_goes_to_the_room() {
        for text in [
            "@room dinner is at 7",
            "Everyone, I booked it",
            "Hi all",
            "hey everyone! I'm late",
            "Please tell the group I can drive",
            "Tell everyone I'm late",
            "let everyone know it's on",
        ] {
            assert!(addresses_the_room(text), "{text}");
        }
        for text in [
            "I can only afford 20",
            "Everyone thinks I can pay",
            "Hey, everyone thinks I can pay",
            "Don't tell everyone I'm broke",
            "Tell everyone I'm busy, but don’t say it's the clinic",
            "Ask the room service for a quote",
            "@bo are you there",
            "tell all my secrets",
            "",
        ] {
            assert!(!addresses_the_room(text), "{text}");
        }
    }
}
