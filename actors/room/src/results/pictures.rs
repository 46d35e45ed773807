//! Pictures for draft needs: writing the prompt, and publishing what was drawn.

use wardroom_core::write::Write;
use wardroom_goal::{picture_requests::noun_in_title, text::clip};
use wardroom_schema::{
    Text,
    chain::Digest,
    room::{Act, Image, Letter, Medium, Need, Sender},
};

use crate::{
    state::{
        calls::StepJob,
        work_state::{Task, WorkState},
    },
    transaction::RoomTransaction,
};

/// The oldest image models take 1,000 characters.
const MAX_PROMPT_CHARS: usize = 900;

pub struct Picture {
    pub bytes: Vec<u8>,
    pub media_type: &'static str,
    pub width: u32,
    pub height: u32,
}

pub fn prompt(work: &WorkState, need: &Need) -> Text {
    let noun = noun_in_title(need).unwrap_or("picture".into());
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
