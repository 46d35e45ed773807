//! What a room's pack adds to its needs and policies.

use wardroom_goal::MAX_NEEDS;
use wardroom_schema::{
    NeedId, Text,
    room::{Need, NeedKind, NeedTemplate, Pack, Source, StewardPolicy},
};

use super::work_state::WorkState;

impl WorkState {
    pub fn pack(&self) -> Option<&Pack> {
        self.charter.pack.as_deref()
    }

    /// Merges the pack's needs with those read from the goal. The pack's come first, and replace any of the same kind.
    /// A goal may ask for several drafts, so those stay.
    pub fn merge_pack_needs(&self, read: Vec<Need>, source: Source) -> Vec<(Need, Source)> {
        let templates = self.pack().map_or(&[][..], |pack| &pack.needs);
        let own = templates.iter().map(|NeedTemplate { kind, title, detail, .. }| {
            (Need { id: NeedId(0), kind: *kind, title: title.clone(), detail: detail.clone() }, Source::Rules)
        });
        let covered = |need: &Need| {
            templates
                .iter()
                .any(|own| own.title == need.title || (own.kind == need.kind && need.kind != NeedKind::Draft))
        };
        let all = own.chain(read.into_iter().filter(|need| !covered(need)).map(|need| (need, source)));
        all.take(MAX_NEEDS).zip(1..).map(|((need, source), n)| (Need { id: NeedId(n), ..need }, source)).collect()
    }

    /// What the pack suggests for a need: the shared values of the set that the need names, and the pack's own items.
    pub fn suggestions(&self, need: &Need) -> (Vec<Text>, &[Text]) {
        let template = self.pack().and_then(|pack| pack.needs.iter().find(|own| own.title == need.title));
        let Some(NeedTemplate { items, set, .. }) = template else { return (Vec::new(), &[]) };
        let shared = self.sets.iter().find(|shown| Some(&shown.id) == set.as_ref());
        (shared.and_then(|shown| shown.values.clone()).unwrap_or_default(), items)
    }

    pub fn explain_policy(&self, policy: &str) -> Text {
        let of_pack = || Some(self.pack()?.policies.iter().find(|own| &*own.id == policy)?.explain.clone());
        policy.parse().ok().map(|core: StewardPolicy| core.explain().into()).or_else(of_pack).unwrap_or_default()
    }
}
