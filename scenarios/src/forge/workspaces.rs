//! The clones in which bots work.

use serde::Deserialize;
use wardroom_schema::Text;
use wardroom_unit::CollectedWork;

use super::ForgeState;

pub struct MemoryWorkspace {
    unit: String,
    pub branch: String,
    base: Text,
    pub head: Text,
    /// What is checked out in place of the branch.
    stray: Option<Text>,
    dirty: bool,
    /// Whether the unit has asked to have the workspace removed.
    released: bool,
}

/// What a coder does in its workspace.
#[derive(Clone, Copy, Default, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Edit {
    #[default]
    Commit,
    Amend,
    Rebase,
    /// Changes a file, and does not commit it.
    Scribble,
    /// Commits, and then checks out the base.
    Stray,
    Nothing,
}

pub(super) fn path_of(name: &str) -> Text {
    format!("/workspaces/{name}").into()
}

impl ForgeState {
    pub(super) fn prepare(&mut self, name: &str, (branch, head): (&str, &str), base: &str) -> Text {
        // A name is the unit's id, a role and a number.
        let path = path_of(name);
        let unit = name.rsplitn(3, '-').last().unwrap_or(name).to_owned();
        let rival =
            self.workspaces.values().find(|other| other.branch == branch && other.unit != unit && !other.released);
        self.ledger.breaches.extend(rival.map(|rival| format!("{unit} and {} both work on {branch}", rival.unit)));
        self.remove(&path);
        let branch = branch.into();
        let base = base.into();
        let head = head.into();
        self.workspaces.insert(
            path.clone(),
            MemoryWorkspace { unit, branch, base, head, stray: None, dirty: false, released: false },
        );
        path
    }

    /// Applies a coder's edit. Returns `None` if there is no such workspace.
    pub fn edit(&mut self, path: &str, edit: Edit, line: Option<u32>) -> Option<()> {
        let workspace = self.workspaces.get_mut(path)?;
        workspace.stray = None;
        match edit {
            Edit::Stray => {
                (workspace.head, workspace.stray) =
                    (self.graph.commit(&workspace.head, line), Some(workspace.base.clone()))
            }
            Edit::Commit => (workspace.head, workspace.dirty) = (self.graph.commit(&workspace.head, line), false),
            Edit::Amend => workspace.head = self.graph.amend(&workspace.head),
            Edit::Rebase => workspace.head = self.graph.squash_onto(&workspace.head, &workspace.base),
            Edit::Scribble => workspace.dirty = true,
            Edit::Nothing => {}
        }
        Some(())
    }

    pub(super) fn collect(&self, path: &str, from: &str, base: &str) -> Option<CollectedWork> {
        let MemoryWorkspace { head, stray, dirty, .. } = self.workspaces.get(path)?;
        let commit = stray.as_ref().unwrap_or(head);
        Some(CollectedWork {
            commit: commit.clone(),
            descends: self.graph.descends(commit, from),
            in_base: self.graph.descends(base, commit),
            off_branch: !self.graph.descends(commit, head),
            uncommitted: dirty.then(|| "app.rs".into()),
        })
    }

    /// Removes the workspace, or returns why it is kept. Trusts `pushed`, as the real implementation must.
    pub(super) fn release(&mut self, path: &str, pushed: Option<&str>) -> Option<Text> {
        let workspace = self.workspaces.get_mut(path)?;
        workspace.released = true;
        match pushed {
            Some(pushed) if !self.graph.descends(pushed, &workspace.head) => {
                Some("It has commits that were not pushed.".into())
            }
            Some(_) if workspace.dirty => Some("It has changes that were not committed.".into()),
            _ => {
                self.remove(path);
                None
            }
        }
    }

    fn remove(&mut self, path: &str) {
        let Some(MemoryWorkspace { head, dirty, .. }) = self.workspaces.remove(path) else { return };
        if dirty || !self.published.iter().any(|commit| self.graph.descends(commit, &head)) {
            self.ledger.breaches.push(format!("{path} was removed with work that the forge never had"));
        }
    }
}
