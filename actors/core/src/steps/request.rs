//! A model request as it was sent. Each repeats most of the one before, so only the difference is stored, and a thread's
//! bytes grow in line with its length.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use wardroom_schema::{StepId, runtime::ContentRef};

use super::{read_content, unless_erased};
use crate::{BodyReader, Fault, Result};

/// The field of a request's body that lists its conversation, which is `input` in OpenAI's Responses API.
pub fn conversation_field(body: &Value) -> &'static str {
    if body["messages"].is_null() { "input" } else { "messages" }
}

/// A request's conversation, and the step that holds it.
pub struct SentRequest {
    pub step_id: StepId,
    pub content: ContentRef,
    pub messages: Vec<Value>,
}

#[derive(Serialize, Deserialize)]
pub struct RecordedRequest {
    settings: RequestSettings,
    previous: Option<(StepId, ContentRef)>,
    /// What follows any messages that `settings` has.
    messages: Vec<MessageRun>,
}

/// A request's body without its conversation.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum RequestSettings {
    /// One long string, which is therefore stored once for all who send it.
    Json(String),
    /// Those of this earlier request of the same turn, which has its own.
    SameAs(ContentRef),
}

impl RequestSettings {
    fn body_with(&self, bodies: &BodyReader, conversation: Vec<Value>) -> Result<Value> {
        let earlier;
        let settings = match self {
            Self::Json(_) => self,
            Self::SameAs(request) => {
                earlier = read_content::<RecordedRequest>(bodies, *request)?;
                &earlier.settings
            }
        };
        let Self::Json(json) = settings else { return Err(Fault::Bug) };
        let mut body: Value = serde_json::from_str(json).map_err(|_| Fault::Bug)?;
        let field = conversation_field(&body);
        body.get_mut(field).and_then(Value::as_array_mut).ok_or(Fault::Bug)?.extend(conversation);
        Ok(body)
    }
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum MessageRun {
    New(Value),
    /// `count` messages of the previous request, from its number `from`.
    Kept {
        from: usize,
        count: usize,
    },
}

impl RecordedRequest {
    pub fn new(settings: RequestSettings, messages: &[Value], previous: Option<&SentRequest>) -> Self {
        let earlier = previous.map_or(&[][..], |previous| &previous.messages);
        let mut places = None;
        let mut runs = Vec::new();
        // Matches only move forward. Otherwise a message that recurs would tie every request to the first.
        let mut next = 0;
        for message in messages {
            let found = match earlier.get(next) {
                Some(expected) if expected == message => Some(next),
                Some(_) => {
                    let places = places.get_or_insert_with(|| places_of(earlier));
                    places.get(message).and_then(|places| places.iter().copied().find(|&place| place > next))
                }
                None => None,
            };
            match (found, runs.last_mut()) {
                (Some(place), Some(MessageRun::Kept { from, count })) if *from + *count == place => *count += 1,
                (Some(from), _) => runs.push(MessageRun::Kept { from, count: 1 }),
                (None, _) => runs.push(MessageRun::New(message.clone())),
            }
            next = found.map_or(next, |place| place + 1);
        }
        Self { settings, previous: previous.map(|previous| (previous.step_id, previous.content)), messages: runs }
    }

    pub fn previous_id(&self) -> Option<StepId> {
        self.previous.map(|(id, _)| id)
    }

    pub fn previous_content(&self) -> Option<ContentRef> {
        self.previous.map(|(_, content)| content)
    }

    /// How many messages it has, and how many of those the previous request had too.
    pub fn message_counts(&self) -> (usize, usize) {
        let kept = self.messages.iter().filter(|run| matches!(run, MessageRun::Kept { .. }));
        (self.messages.iter().map(MessageRun::len).sum(), kept.map(MessageRun::len).sum())
    }

    /// The whole body.
    pub fn body(&self, bodies: &BodyReader) -> Result<Value> {
        self.settings.body_with(bodies, self.conversation(bodies)?)
    }

    /// The body, less the messages that the previous request had too.
    pub fn into_shortened_body(self, bodies: &BodyReader) -> Result<Value> {
        self.settings.body_with(bodies, new_messages(self.messages))
    }

    /// The messages, each read from the request that first sent it. One whose tree has been deleted is `{"erased": true}`.
    pub fn conversation(&self, bodies: &BodyReader) -> Result<Vec<Value>> {
        let (length, _) = self.message_counts();
        let mut messages = vec![json!({"erased": true}); length];
        let mut missing = self.fill(&mut messages, (0..length).zip(0..).collect());
        let mut previous = self.previous_content();
        while let Some(content) = previous.filter(|_| !missing.is_empty())
            && let Some(request) = unless_erased(read_content::<Self>(bodies, content))?
        {
            missing = request.fill(&mut messages, missing);
            previous = request.previous_content();
        }
        Ok(messages)
    }

    /// `wanted` pairs places in `messages` with places in this request, in order. Fills those that are new here, and
    /// returns the rest, paired with their places in the previous request.
    fn fill(&self, messages: &mut [Value], wanted: Vec<(usize, usize)>) -> Vec<(usize, usize)> {
        let mut wanted = wanted.into_iter().peekable();
        let mut missing = Vec::new();
        let mut start = 0;
        for run in &self.messages {
            while let Some((slot, place)) = wanted.next_if(|(_, place)| *place < start + run.len()) {
                match run {
                    MessageRun::New(message) => messages[slot] = message.clone(),
                    MessageRun::Kept { from, .. } => missing.push((slot, from + place - start)),
                }
            }
            start += run.len();
        }
        missing
    }
}

impl MessageRun {
    fn len(&self) -> usize {
        match self {
            Self::New(_) => 1,
            Self::Kept { count, .. } => *count,
        }
    }
}

fn new_messages(runs: Vec<MessageRun>) -> Vec<Value> {
    runs.into_iter().filter_map(|run| if let MessageRun::New(message) = run { Some(message) } else { None }).collect()
}

fn places_of(messages: &[Value]) -> HashMap<&Value, Vec<usize>> {
    let mut places = HashMap::<_, Vec<_>>::new();
    for (place, message) in messages.iter().enumerate() {
        places.entry(message).or_default().push(place);
    }
    places
}

#[cfg(test)]
mod tests {
    use std::sync::{Arc, Mutex};

    use wardroom_schema::{Person, body::BodyContent, chain::Digest};

    use super::*;
    use crate::steps::pack_content;

    #[derive(Clone, Default)]
    struct Stored(Arc<Mutex<HashMap<Digest, String>>>);

    impl Stored {
        fn reader(&self) -> BodyReader {
            let stored = self.clone();
            BodyReader::new(move |digest| {
                let json = stored.0.lock().unwrap().get(&digest).cloned().ok_or(Fault::not_found("text"))?;
                Ok(BodyContent { owner: Person::operator(), json })
            })
        }

        fn send(&self, words: &str, previous: Option<&SentRequest>) -> SentRequest {
            let messages: Vec<_> = words.split(' ').map(Value::from).collect();
            let request =
                RecordedRequest::new(RequestSettings::Json(r#"{"messages":["system"]}"#.into()), &messages, previous);
            let (content, bodies) = pack_content(&Person::operator(), 0, json!(request));
            self.0.lock().unwrap().extend(bodies.into_iter().map(|(name, body)| (name.digest, body.json)));
            SentRequest { step_id: "sp_00000000000000000000000000-1".parse().unwrap(), content, messages }
        }

        fn read(&self, sent: &SentRequest) -> RecordedRequest {
            read_content(&self.reader(), sent.content).unwrap()
        }
    }

    #[test]
    fn each_request_comes_back_whole_and_stores_only_what_is_new() {
        let stored = Stored::default();
        let mut previous = None;
        // Appending, changing the middle, cutting the start, repeating a message, and starting over.
        for (words, new) in [("a", 1), ("a ok b", 2), ("a ok B ok c", 3), ("B ok c ok d", 2), ("x", 1)] {
            let sent = stored.send(words, previous.as_ref());
            let expected: Vec<_> = ["system"].into_iter().chain(words.split(' ')).collect();
            assert_eq!(stored.read(&sent).body(&stored.reader()).unwrap(), json!({"messages": expected}));
            assert_eq!(new_messages(stored.read(&sent).messages).len(), new, "{words}");
            previous = Some(sent);
        }
    }

    #[test]
    fn a_message_of_a_deleted_request_is_marked() {
        let stored = Stored::default();
        let first = stored.send("a", None);
        let second = stored.send("a b", Some(&first));
        stored.0.lock().unwrap().remove(&first.content.digest);
        assert_eq!(stored.read(&second).conversation(&stored.reader()).unwrap(), [json!({"erased": true}), json!("b")]);
    }
}
