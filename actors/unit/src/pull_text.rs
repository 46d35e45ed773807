//! A pull request's title and description. Wardroom keeps those that it wrote up to date, and overwrites nobody else's.
//!
//! The description's marker holds a digest of both, so any unit that has the pull request can tell if someone edited them.

use wardroom_schema::{
    Body,
    chain::Digest,
    unit::{ForgeCall, SubmitWork},
};

use super::{Pull, UnitTransaction, effects::MARKER_PREFIX};

/// The digest ignores spacing, since a forge may trim a title or change the ends of lines.
fn text_digest(title: &str, description: &str) -> String {
    let [title, description] = [title, description].map(|text| text.split_whitespace().collect::<Vec<_>>().join(" "));
    Digest::of_parts(&[&*title, &*description]).to_string()[..12].into()
}

/// The description without its marker, if it and the title are still as Wardroom wrote them.
fn unedited_description(pull: &Pull) -> Option<&str> {
    let (description, marker) = pull.body.rsplit_once(MARKER_PREFIX)?;
    let (_, digest) = marker.trim_end().strip_suffix(" -->")?.rsplit_once(' ')?;
    (digest == text_digest(&pull.title, description)).then_some(description)
}

impl UnitTransaction<'_, '_> {
    fn pull_body(&self, title: &str, description: &str) -> Body {
        self.with_marker(description, Some(&text_digest(title, description)))
    }

    pub(crate) fn open_pull_call(&self, work: &SubmitWork) -> ForgeCall {
        ForgeCall::OpenPull {
            branch: self.branch().clone(),
            base: self.base.clone(),
            title: work.title.clone(),
            body: self.pull_body(&work.title, &self.draft.read(&work.description)),
        }
    }

    /// The call that gives `pull` the coder's new title and description. A blank description keeps the last one.
    pub(crate) fn update_pull_call(&self, pull: &Pull, work: &SubmitWork) -> Option<ForgeCall> {
        let published = unedited_description(pull)?;
        let submitted = self.draft.read(&work.description);
        let description = if submitted.trim().is_empty() { published } else { &submitted };
        let is_new = text_digest(&work.title, description) != text_digest(&pull.title, published);
        is_new.then(|| ForgeCall::UpdatePull {
            pr: pull.link.number,
            title: work.title.clone(),
            body: self.pull_body(&work.title, description),
        })
    }
}
