//! Vaults: the data that only one seat may read. The room's actor holds them all, and hands each feed its own.

use std::{
    collections::{BTreeMap, VecDeque},
    fmt,
    sync::Arc,
};

use wardroom_core::write::Write;
use wardroom_schema::{
    NeedId, SeatId, SlotId, Text,
    room::{BriefAnswer, Notice, Papers, Topic, Voice},
};

use super::{
    chat::{ChatEntry, MAX_CHAT_LINES_SHOWN},
    window::{MAX_LINES_SHOWN, push_bounded},
    work_state::WorkState,
};

#[derive(Clone, Default)]
pub struct Vault {
    /// The latest private lines, at most `MAX_LINES_SHOWN`.
    pub lines: VecDeque<Arc<Notice>>,
    /// A chat room keeps its latest private lines here instead.
    pub(crate) chat_lines: VecDeque<Arc<ChatEntry>>,
    pub papers: Arc<Papers>,
}

impl Vault {
    /// A seat's vault from what is stored of it. `lines` are oldest first, each with the `seq` of its event.
    pub fn restore(work: &WorkState, seat: SeatId, lines: Vec<(u32, Notice)>, papers: Papers) -> Self {
        let mut vault = Self { papers: Arc::new(papers), ..Self::default() };
        for (seq, notice) in lines {
            vault.push_line(work, seat, seq, notice);
        }
        vault
    }

    fn push_line(&mut self, work: &WorkState, seat: SeatId, seq: u32, notice: Notice) {
        if work.is_chat() {
            let entry = ChatEntry::private(work, seat, seq, notice);
            push_bounded(&mut self.chat_lines, Arc::new(entry), MAX_CHAT_LINES_SHOWN);
        } else {
            push_bounded(&mut self.lines, Arc::new(notice), MAX_LINES_SHOWN);
        }
    }

    pub fn times(&self) -> Option<&[SlotId]> {
        if let BriefAnswer::Times(slots) = self.papers.answers.get(Topic::Times.as_str())? { Some(slots) } else { None }
    }

    pub fn limit(&self) -> Option<u32> {
        if let BriefAnswer::Limit(minutes) = self.papers.answers.get(Topic::Limit.as_str())? {
            Some(*minutes)
        } else {
            None
        }
    }

    pub fn preference(&self) -> Option<NeedId> {
        if let BriefAnswer::Preference(need) = self.papers.answers.get(Topic::Preference.as_str())? {
            Some(*need)
        } else {
            None
        }
    }

    pub fn note(&self) -> Option<&Text> {
        if let BriefAnswer::Note(note) = self.papers.answers.get(Topic::Note.as_str())? { Some(note) } else { None }
    }

    pub fn values(&self, set: &str) -> Option<&[Text]> {
        if let BriefAnswer::Values(values) = self.papers.answers.get(set)? { Some(values) } else { None }
    }

    /// The lines that the person wrote, without their agent's.
    pub fn own_lines(&self) -> impl Iterator<Item = &Notice> {
        self.lines.iter().map(|line| &**line).filter(|line| line.from == Voice::You)
    }

    /// The texts that no model may repeat to others. The person's limit is left out: it is one of a few numbers, so
    /// stopping a line that happened to hold it would tell everyone what it is.
    pub fn secrets(&self) -> impl Iterator<Item = &Text> {
        let values = self.papers.answers.keys().filter_map(|id| self.values(id)).flatten();
        let readings = self.papers.inputs.iter().map(|input| &input.text);
        self.note().into_iter().chain(self.own_lines().map(|line| &line.text)).chain(values).chain(readings)
    }
}

#[derive(Clone, Default)]
pub struct Vaults(Arc<BTreeMap<SeatId, Arc<Vault>>>);

impl fmt::Debug for Vaults {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("Vaults").finish_non_exhaustive()
    }
}

impl Vaults {
    pub fn new(vaults: impl IntoIterator<Item = (SeatId, Vault)>) -> Self {
        Self(Arc::new(vaults.into_iter().map(|(seat, vault)| (seat, Arc::new(vault))).collect()))
    }

    pub fn get(&self, seat: SeatId) -> Option<&Arc<Vault>> {
        self.0.get(&seat)
    }

    /// The seat's vault, or an empty one if it has none.
    pub fn get_or_empty(&self, seat: SeatId) -> Arc<Vault> {
        self.get(seat).cloned().unwrap_or_default()
    }

    pub fn apply_write(&mut self, work: &WorkState, write: &Write) {
        match write {
            Write::AppendVaultLine { seat, seq, notice, .. } => {
                self.vault_mut(*seat).push_line(work, *seat, *seq, notice.clone());
            }
            Write::SetVaultPapers { seat, papers, .. } => self.vault_mut(*seat).papers = papers.clone(),
            Write::EraseVaults { seat: Some(seat), .. } => drop(Arc::make_mut(&mut self.0).remove(seat)),
            Write::EraseVaults { seat: None, .. } => *self = Self::default(),
            _ => {}
        }
    }

    fn vault_mut(&mut self, seat: SeatId) -> &mut Vault {
        Arc::make_mut(Arc::make_mut(&mut self.0).entry(seat).or_default())
    }
}
