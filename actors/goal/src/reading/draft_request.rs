//! What a line asks to have written, and to whom.

use std::ops::Range;

use super::things::{BRING, FILLERS};
use crate::lexicon::{
    line::{Language, TokenizedLine, Vocabulary},
    words::{ARTICLES, DOCUMENT_WORDS},
};

pub static WRITE: Vocabulary = Vocabulary::new(
    "write draft send compose announce tell notify inform email invite remind thank post
    | schreiben verschicken senden | ecrire rediger envoyer | escribir redactar enviar | scrivere inviare mandare
    | escrever enviar | schrijven sturen",
);
static TO_WHOM: Vocabulary = Vocabulary::new("to for | an | a au aux | a al | a al | ao para | aan naar");
static ABOUT: Vocabulary = Vocabulary::new(
    "about regarding that asking saying to for | wegen uber | pour sur | sobre para | per | sobre para | over",
);
static OUTSIDERS: Vocabulary = Vocabulary::new("sponsor sponsors landlord supplier vendor client donor donors council");
static PUBLISHED: Vocabulary = Vocabulary::new("press_release release_notes changelog blog_post post flyer poster");
static OURSELVES: Vocabulary = Vocabulary::new(
    "everyone everybody all team group friends family guests people us members parents neighbours neighbors users
      customers volunteers
    | alle | tous | todos | tutti | todos | iedereen",
);

#[derive(Clone, Debug, PartialEq)]
pub struct DraftRequest {
    /// Such as "invitation" or "email to the landlord".
    pub name: String,
    pub invites: bool,
    /// Whether people outside the group will read it.
    pub public: bool,
    /// The recipient, if that is someone outside the group.
    pub to: Option<String>,
    /// The subject, such as "about the broken heating".
    pub about: Option<String>,
}

pub fn read_draft_request(line: &TokenizedLine, span: Range<usize>) -> Option<DraftRequest> {
    let verb = line.skip(span.start, &FILLERS);
    let noun = (verb..span.end).find(|&i| {
        line.matches_at(i, &DOCUMENT_WORDS)
            && !(i == verb
                && line.matches_at(i, &WRITE)
                && i + 1 < span.end
                && line.language == Language::English
                && !line.matches_at(i + 1, &TO_WHOM))
    });
    let asked = line.contains(span.clone(), &WRITE) || line.contains(span.clone(), &BRING);
    let addressed = noun.is_none()
        && matches!(
            line.key(verb),
            "tell" | "notify" | "inform" | "email" | "write" | "invite" | "remind" | "thank" | "announce"
        );
    let noun = noun.filter(|&i| {
        (asked || span.len() <= 6) && !matches!(line.key_before(i), "by" | "via") && line.key(i + 1) != "office"
    });
    let (kind, end) = noun.and_then(|i| line.lookup(i, &DOCUMENT_WORDS)).or(addressed.then_some((1, verb + 1)))?;
    let whom = line
        .match_end(end, &TO_WHOM)
        .filter(|_| line.key(end) != "for")
        .or((addressed && !matches!(line.key(verb), "write" | "announce")).then_some(end));
    let whom = whom.map(|at| {
        let start = line.skip(at, &ARTICLES);
        (
            at,
            start
                ..(start..span.end)
                    .find(|&i| {
                        !line.is_content_word(i)
                            || line.matches_at(i, &ABOUT)
                            || line.matches_at(i, &WRITE)
                            || line.matches_at(i, &FILLERS) && i > start
                    })
                    .unwrap_or(span.end),
        )
    });
    let whom = whom.filter(|(_, name)| !name.is_empty());
    // The "sponsor" of "a sponsor email".
    let kind_of = noun.and_then(|i| i.checked_sub(1)).filter(|&i| {
        line.language == Language::English
            && i > verb
            && line.is_content_word(i)
            && !line.matches_at(i, &WRITE)
            && !line.matches_at(i, &BRING)
            && line.key(i) != "out"
    });
    let invites = kind == 0 || addressed && line.key(verb) == "invite";
    let named = match (noun, line.key(verb)) {
        (Some(i), _) => line.source_text(kind_of.unwrap_or(i)..end).into(),
        (None, "invite") => "invitation".into(),
        (None, "announce") => "announcement".into(),
        (None, "email") => "email".into(),
        (None, "thank") => "thank-you note".into(),
        (None, "write") if whom.is_none() => {
            Some(line.unclaimed_text(end..span.end)).filter(|name| !name.is_empty())?
        }
        (None, _) => "message".to_string(),
    };
    let name =
        whom.as_ref().map_or(named.clone(), |(at, name)| format!("{named} to {}", line.source_text(*at..name.end)));
    let rest = whom.as_ref().map_or(end, |(_, name)| name.end);
    let about = (rest + 1 < span.end && line.matches_at(rest, &ABOUT))
        .then(|| line.unclaimed_text(rest + 1..span.end))
        .filter(|about| !about.is_empty());
    let about = about.map(|_| {
        line.source_text(rest..(rest..span.end).rfind(|&i| line.is_content_word(i)).map_or(span.end, |i| i + 1)).into()
    });
    let to = whom
        .filter(|(_, name)| !invites && !line.contains(name.clone(), &OURSELVES))
        .map(|(_, name)| line.source_text(name).into());
    let to = to.or(kind_of.filter(|&i| line.matches_at(i, &OUTSIDERS)).map(|i| line.source_text(i..i + 1).into()));
    let public = to.is_some() || line.contains(span, &PUBLISHED);
    Some(DraftRequest { name, invites, public, to, about })
}
