//! Filling in the long texts that an answer refers to. A large answer is filled a chunk at a time, so its memory does not
//! follow its size.

use bytes::Bytes;
use serde::{Serialize, de::DeserializeOwned};
use wardroom_core::{BodyReader, Fault, Result};
use wardroom_schema::body::{BodyRef, GAP, Gap, JsonWithGaps};
use wardroom_store::Store;
use wardroom_tree::text::compose_paragraph;

use crate::read_threads::ReadThreads;

/// Gaps that add up to no more than this are filled at once, on the caller's thread. That is two whole results.
const MAX_BYTES_FILLED_AT_ONCE: usize = 600 << 10;
/// A chunk ends with the first gap that takes it past this.
const CHUNK_BYTES: usize = 128 << 10;

/// The service that reads bodies for answers.
#[derive(Clone)]
pub struct LongTexts(ReadThreads);

impl LongTexts {
    /// Large answers get half of the cores between them, however many are being sent.
    pub(crate) fn new(store: Store) -> Self {
        Self(ReadThreads::new(store, std::thread::available_parallelism().map_or(1, |cores| cores.get().div_ceil(2))))
    }

    pub(crate) fn threads(&self) -> &ReadThreads {
        &self.0
    }

    /// Fills the gaps of a small answer. A large one comes back as it was.
    pub fn fill_if_small(&self, json: JsonWithGaps) -> Result<JsonWithGaps> {
        let bytes = json.gaps.iter().map(Gap::source_bytes).sum::<usize>();
        if json.gaps.is_empty() || bytes > MAX_BYTES_FILLED_AT_ONCE {
            return Ok(json);
        }
        let mut text = String::with_capacity(json.text.len() + bytes + bytes / 16);
        GapFiller::new(json).write(&mut text, usize::MAX, self.0.store().bodies())?;
        Ok(JsonWithGaps { text, gaps: Vec::new() })
    }

    /// Fails unless a body can be read.
    pub(crate) async fn check(&self, reference: BodyRef) -> Result<()> {
        let is_short = reference.size() <= CHUNK_BYTES;
        let read = move |store: &Store| store.bodies().content(&reference).map(drop);
        if is_short { read(self.0.store()) } else { self.0.run(read).await }
    }

    pub fn chunks(&self, json: JsonWithGaps) -> AnswerChunks {
        AnswerChunks { texts: self.clone(), rest: Some(GapFiller::new(json)) }
    }

    /// `value` as a client would read it, with every text whole. All of that is then in memory, so this is for values
    /// that hold a bounded number of texts.
    pub fn whole<T: DeserializeOwned, V: Serialize>(
        &self,
        value: &V,
    ) -> impl Future<Output = Result<T>> + Send + use<T, V> {
        let (texts, json) = (self.clone(), JsonWithGaps::of(value));
        async move {
            let mut chunks = texts.chunks(texts.fill_if_small(json)?);
            let mut whole = Vec::new();
            while let Some(chunk) = chunks.next().await? {
                whole.extend_from_slice(&chunk);
            }
            serde_json::from_slice(&whole).map_err(|_| Fault::Bug)
        }
    }
}

/// What is left to send of an answer.
pub struct AnswerChunks {
    texts: LongTexts,
    rest: Option<GapFiller>,
}

impl AnswerChunks {
    /// The next chunk, which is never empty, or `None` at the end.
    pub async fn next(&mut self) -> Result<Option<Bytes>> {
        let Some(mut rest) = self.rest.take().filter(|rest| rest.written < rest.text.len()) else { return Ok(None) };
        if rest.gaps.len() == 0 {
            return Ok(Some(Bytes::from(rest.text).slice(rest.written..)));
        }
        let fill = self.texts.0.run(move |store| {
            let mut chunk = String::new();
            rest.write(&mut chunk, CHUNK_BYTES, store.bodies()).map(|()| (chunk, rest))
        });
        let (chunk, rest) = fill.await?;
        self.rest = Some(rest);
        Ok(Some(chunk.into()))
    }
}

struct GapFiller {
    text: String,
    written: usize,
    gaps: std::vec::IntoIter<Gap>,
}

impl GapFiller {
    fn new(JsonWithGaps { text, gaps }: JsonWithGaps) -> Self {
        Self { text, written: 0, gaps: gaps.into_iter() }
    }

    /// Writes on until `output` has `enough` bytes, or all is written.
    fn write(&mut self, output: &mut String, enough: usize, bodies: &BodyReader) -> Result<()> {
        while output.len() < enough {
            let rest = &self.text[self.written..];
            let Some((before, gap)) = rest.find(GAP).zip(self.gaps.next()) else {
                output.push_str(rest);
                self.written = self.text.len();
                break;
            };
            output.push_str(&rest[..before]);
            self.written += before + GAP.len_utf8();
            match gap {
                Gap::Body(reference) => output.push_str(&bodies.content(&reference)?.json),
                Gap::Paragraph(paragraphs, n) => {
                    let quoted = serde_json::to_string(&compose_paragraph(&paragraphs[n], bodies)?);
                    let quoted = quoted.expect("a text is JSON");
                    output.push_str(&quoted[1..quoted.len() - 1]);
                }
            }
        }
        Ok(())
    }
}
