//! `NEEDS INPUT:` blocks.

use wardroom_core::text::{MAX_MESSAGE_BYTES, MAX_NOTE_BYTES};
use wardroom_tree::text::ParsedQuestion;

use super::{fuzz, mutation::Mutator};

fn replies() -> Mutator<'static> {
    Mutator {
        samples: vec![
            "Booked the hall.\n\nNEEDS INPUT: Which day?\nDefault: Friday\n",
            "Booked the hall. NEEDS INPUT: Which day? Default: Friday",
            "## Needs input:\n\nWhich day?\n\n- Friday\n2) Monday\n\n**Default:** Friday",
            "The log reads:\n```text\nNEEDS INPUT: Which day?\n```\nThat is all.",
            "NEEDS INPUT: Which day?\n\nNever mind, I found it.",
            "All done, café included.\nNeeds input: none",
        ],
        words: "NEEDS INPUT:,needs input：,Default:,default,```,~~~,```sh,**,_,> ,- ,(a),?,？,.,!,:,none"
            .split(',')
            .collect(),
    }
}

#[test]
fn a_question_is_the_replys_own_words_whatever_ends_its_lines() {
    let replies = replies();
    fuzz(
        3000,
        &["asks", "asks with a default", "does not ask"],
        |dice| replies.text(dice),
        |reply| {
            let found = ParsedQuestion::parse_trailing(reply);
            let unix = |text: &str| text.replace("\r\n", "\n").into();
            let windows = ParsedQuestion::parse_trailing(&reply.replace('\n', "\r\n")).map(|found| ParsedQuestion {
                text: unix(&found.text),
                default: found.default.as_deref().map(unix),
                ..found
            });
            assert_eq!(windows, found);
            let Some(ParsedQuestion { text, default, .. }) = found else { return "does not ask" };

            let rest = reply
                .strip_prefix(ParsedQuestion::text_before(reply).unwrap_or_default())
                .expect("the lead-in comes first");
            let marker = rest.to_ascii_uppercase().find("NEEDS INPUT").expect("the marker comes next");
            let rest = rest[marker..].split_once(&*text).expect("then the question").1;
            assert!(!text.trim().is_empty() && text.len() <= MAX_MESSAGE_BYTES);
            let Some(default) = default else { return "asks" };
            assert!(!default.trim().is_empty() && default.len() <= MAX_NOTE_BYTES);
            assert!(rest.trim_end().ends_with(&*default) || default.contains("(cut here:"), "and the default last");
            "asks with a default"
        },
    );
}

#[test]
fn code_neither_asks_nor_hides_the_question_after_it() {
    let replies = replies();
    fuzz(
        2000,
        &["held"],
        |dice| {
            // As in Markdown, a fence holds anything but as long a run of its own mark.
            let (code, mark) = (replies.text(dice), dice.one_of(&["`", "~"]));
            let fence = (3..).map(|length| mark.repeat(length)).find(|fence| !code.contains(fence)).unwrap();
            format!(
                "{}\n{fence}\n{code}\n{fence}\n",
                dice.one_of(&["It printed:", "```ls``` printed:", "`ls` printed:"])
            )
        },
        |quoting| {
            assert_eq!(ParsedQuestion::parse_trailing(quoting), None);
            let asked =
                ParsedQuestion { text: "Which room?".into(), default: Some("The hall".into()), person_only: false };
            assert_eq!(
                ParsedQuestion::parse_trailing(&format!("{quoting}NEEDS INPUT: Which room?\nDefault: The hall")),
                Some(asked)
            );
            "held"
        },
    );
}
