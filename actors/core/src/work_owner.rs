//! Whose share of the server a piece of work counts against.

use wardroom_schema::{
    Person, Text,
    runtime::{Lineage, Origin, Via},
};

/// A person, or an outsider whose work is that person's. An outsider has a share apart, so it cannot use up theirs.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct WorkOwner {
    pub person: Person,
    /// Empty for work on the person's own authority.
    pub outsider: Text,
}

impl WorkOwner {
    pub fn of(origin: &Origin) -> Self {
        let outsider = match &origin.lineage {
            // Anyone with an invite can add a guest, so these share one name. The operator names every other owner.
            Lineage::Outside { via: via @ (Via::Guest | Via::Room), .. } => via.as_str().into(),
            Lineage::Outside { via: Via::Api | Via::Webhook, .. } | Lineage::Person | Lineage::Routine { .. } => {
                (&*origin.outsider()).into()
            }
        };
        Self { person: origin.person.clone(), outsider }
    }

    pub fn is_operator(&self) -> bool {
        self.person.is_operator() && self.outsider.is_empty()
    }
}
