//! A commit graph over one imagined file. Two changes to a line conflict, and a change near another alters its patch.

use std::collections::{BTreeMap, BTreeSet};

use wardroom_schema::Text;

/// How many lines a patch shows on each side of a change.
const CONTEXT_LINES: u32 = 3;

struct Commit {
    parent: Option<Text>,
    lines: BTreeSet<u32>,
    /// The path and text of the file that this commit writes, if any.
    file: Option<(String, String)>,
}

/// Commits by id. The ids are `c0`, `c1` and so on, in order of creation.
pub struct CommitGraph(BTreeMap<Text, Commit>);

impl CommitGraph {
    pub const ROOT: &str = "c0";

    pub fn new() -> Self {
        Self([(Self::ROOT.into(), Commit { parent: None, lines: BTreeSet::new(), file: None })].into())
    }

    fn add(&mut self, parent: &str, lines: BTreeSet<u32>, file: Option<(String, String)>) -> Text {
        let id: Text = format!("c{}", self.0.len()).into();
        self.0.insert(id.clone(), Commit { parent: Some(parent.into()), lines, file });
        id
    }

    /// Adds a commit that changes `line`, or by default a line far from all others.
    pub fn commit(&mut self, parent: &str, line: Option<u32>) -> Text {
        self.add(parent, [line.unwrap_or(1000 * self.0.len() as u32)].into(), None)
    }

    pub fn write(&mut self, parent: &str, path: &str, text: String) -> Text {
        self.add(parent, BTreeSet::new(), Some((path.into(), text)))
    }

    /// Adds a commit with the same parent and changed lines as `commit`.
    pub fn amend(&mut self, commit: &str) -> Text {
        let Commit { parent, lines, .. } = &self.0[commit];
        self.add(&parent.clone().unwrap_or(commit.into()), lines.clone(), None)
    }

    /// Adds all the changes of `head` as one commit on `onto`.
    pub fn squash_onto(&mut self, head: &str, onto: &str) -> Text {
        self.add(onto, self.changes(head, onto), None)
    }

    fn ancestry<'a>(&'a self, commit: &'a str) -> impl Iterator<Item = &'a str> {
        std::iter::successors(Some(commit), |id| self.0[*id].parent.as_deref())
    }

    pub fn descends(&self, commit: &str, from: &str) -> bool {
        self.ancestry(commit).any(|id| id == from)
    }

    pub fn file(&self, commit: &str, path: &str) -> Option<String> {
        let mut files = self.ancestry(commit).filter_map(|id| self.0[id].file.as_ref());
        files.find(|(written, _)| written == path).map(|(_, text)| text.clone())
    }

    /// The lines that were changed on the way to `head`, and not on the way to `other`.
    fn changes(&self, head: &str, other: &str) -> BTreeSet<u32> {
        let own = self.ancestry(head).take_while(|id| !self.descends(other, id));
        own.flat_map(|id| &self.0[id].lines).copied().collect()
    }

    fn changes_overlap(&self, one: &str, other: &str, within: u32) -> bool {
        let theirs = self.changes(other, one);
        self.changes(one, other).iter().any(|line| theirs.iter().any(|their| line.abs_diff(*their) <= within))
    }

    pub fn conflict(&self, one: &str, other: &str) -> bool {
        self.changes_overlap(one, other, 0)
    }

    pub fn keeps_patch(&self, head: &str, onto: &str) -> bool {
        !self.changes_overlap(head, onto, CONTEXT_LINES)
    }
}
