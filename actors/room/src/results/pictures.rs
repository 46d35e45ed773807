//! Pictures for draft needs: detecting a request for one, writing its prompt, and publishing it.

use std::sync::LazyLock;

use regex::Regex;
use wardroom_core::write::Write;
use wardroom_schema::{
    Text,
    chain::Digest,
    room::{Act, Image, Letter, Medium, Need, NeedKind, Sender},
};

use super::{
    calls::StepJob,
    clerk::RoomTransaction,
    table::{Task, WorkState},
    text::{clip, pattern},
};

const NOUNS: &str = "picture|image|poster|flyer|logo|illustration|drawing|banner|artwork|plakat|affiche|cartel|cartaz";
static NOUN: LazyLock<Regex> = LazyLock::new(|| pattern(&format!(r"(?i)\b({NOUNS})s?\b")));
/// Matches a request to make a picture. "Bring a picture frame" and "hang the poster" do not match.
static PICTURE_REQUEST: LazyLock<Regex> = LazyLock::new(|| {
    let verbs = "draw|design|paint|make|create|generate|need|want|with|and";
    let end = r"($|[.,;:!?)]| (of|for|to|with|showing|that|and|too)\b)";
    pattern(&format!(r"(?i)\b({verbs}) (us )?(an?|our|the|some) (\w+ ){{0,2}}?(?<noun>{NOUNS})s?{end}"))
});
/// The oldest image models take 1,000 characters.
const MAX_PROMPT_CHARS: usize = 900;

pub struct Picture {
    pub bytes: Vec<u8>,
    pub media_type: &'static str,
    pub width: u32,
    pub height: u32,
}

/// What a goal calls the picture that it asks for.
pub fn requested_noun(goal: &str) -> Option<String> {
    Some(PICTURE_REQUEST.captures(goal)?["noun"].to_lowercase())
}

/// Whether a need asks for a picture. What follows its title's colon is the occasion, and is ignored.
pub fn is_wanted(need: &Need) -> bool {
    need.kind == NeedKind::Draft && NOUN.is_match(need.title.split(':').next().unwrap_or_default())
}

pub fn prompt(work: &WorkState, need: &Need) -> Text {
    let noun = NOUN.find(&need.title).map_or("picture".into(), |noun| noun.as_str().to_lowercase());
    let changes: String = work.changes.iter().rev().map(|change| format!(" A change: {}", change.text)).collect();
    let words = format!("Draw the {noun} that this plan asks for.{changes} The plan: {}", work.charter.goal);
    clip(&words.split_whitespace().collect::<Vec<_>>().join(" "), MAX_PROMPT_CHARS).into()
}

/// Stores the picture or records the failure, and returns the call's public result.
pub fn publish(tx: &mut RoomTransaction, job: StepJob, drawn: Result<Picture, String>) -> String {
    let room = tx.public.room;
    let (_, need) = tx.work().holder_and_need(job);
    match drawn {
        Ok(Picture { bytes, media_type, width, height }) => {
            let hash = Digest::of(&bytes);
            tx.emit_public(
                Sender::Host,
                Act::Drawn { need, picture: Some(Medium { hash, width, height }), failed: None },
            );
            tx.write([Write::InsertRoomMedia { room, hash, media_type, bytes }]);
            "Drew the picture".into()
        }
        Err(why) => {
            tx.emit_public(Sender::Host, Act::Drawn { need, picture: None, failed: Some(why.as_str().into()) });
            format!("No picture: {why}")
        }
    }
}

pub fn image_result(work: &WorkState, task: &Task, Letter { subject, body }: Letter) -> Image {
    let picture = task.picture.as_ref().and_then(|drawn| drawn.as_ref().ok());
    let why = match &task.picture {
        Some(Ok(_)) => None,
        Some(Err(why)) => Some(format!("There is no picture: {why}.").into()),
        None => Some("There is no picture: this server has no image model (`image` under [rooms]).".into()),
    };
    Image {
        hash: picture.map(|picture| picture.hash),
        alt: format!("A generated picture for: {subject}").into(),
        prompt: prompt(work, &task.need),
        width: picture.map(|picture| picture.width),
        height: picture.map(|picture| picture.height),
        why,
        words: body,
    }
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
