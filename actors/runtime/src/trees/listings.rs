//! Listing roots, cards and effects from the indexes, so that a page costs the same whatever the size of its trees.
//! These reads block.

use serde::de::DeserializeOwned;
use wardroom_core::{
    Fault, Result,
    index::{IndexTable, tables},
};
use wardroom_schema::{
    CardId, RootId,
    body::from_stored_json,
    runtime::{Card, CardPage, EffectQuery, Record, RootPage, RootQuery, Status},
    unit::{AnyEffect, EffectPage},
};
use wardroom_store::unindexed_statuses;
use wardroom_tree::{Tree, TreeTransaction};

use super::TreeReads;
use crate::{
    access::Caller,
    listing::{ListedRow, Listing},
    paging::{page, page_size, person_filter},
    shell::read_state,
};

/// A Chief is shown at most so many open questions, from among the oldest `MAX_QUESTIONS_CONSIDERED`.
const MAX_LISTED_QUESTIONS: usize = 20;
const MAX_QUESTIONS_CONSIDERED: u32 = 100;

impl TreeReads {
    pub fn roots(&self, caller: &Caller, mut query: RootQuery) -> Result<RootPage> {
        let size = page_size(query.limit, 50, 500)?;
        if let Some(person) = person_filter(caller)?
            && *query.person.get_or_insert(person.clone()) != person
        {
            return Ok(RootPage { roots: Vec::new(), next: None, hits: None, index_behind: None });
        }
        let RootQuery { since, until, after, .. } = query;
        let statuses = unindexed_statuses(&query);
        let page = Listing { q: query.q.as_ref(), since, until, after: after.map(|root| root.key()), size }.page(
            &self.context,
            caller,
            |range, limit| self.context.store().trees().roots(&query, range, limit),
            |&root| self.has_each_status(root, &statuses),
        )?;
        let roots = page.rows.into_iter().filter_map(|root| self.root(root).transpose());
        let mut roots = roots.collect::<Result<Vec<_>>>()?;
        // A tree may have moved on since the index was read.
        roots.retain(|root| query.status.is_none_or(|status| status == root.status));
        self.show_hold_ups(&mut roots);
        Ok(RootPage { roots, next: page.next, hits: page.hits, index_behind: page.index_behind })
    }

    fn has_each_status(&self, root: RootId, statuses: &[Status]) -> Result<bool> {
        let has_each = |tree: &Tree| {
            statuses.iter().all(|&status| tree.nodes.iter().any(|node| node.status() == status)).then_some(())
        };
        Ok(statuses.is_empty() || self.folded(root, has_each)?.is_some())
    }

    pub(super) fn root(&self, root: RootId) -> Result<Option<Record>> {
        let Some(mut record) = self.listed(&tables::ROOT_RECORDS, root, 0, |tree| Some(tree.listed_record()))? else {
            return Ok(None);
        };
        let trees = self.context.store().trees();
        record.effects = trees.effects_of_root(root)?;
        trees.count_into(root, record.tree.get_or_insert_default())?;
        Ok(Some(record))
    }

    pub fn effects(&self, caller: &Caller, query: EffectQuery) -> Result<EffectPage> {
        let size = page_size(query.limit, 100, 500)?;
        let (ids, next) =
            page(self.context.store().trees().effects(&query, person_filter(caller)?.as_ref(), size + 1)?, size);
        let mut effects = Vec::new();
        for id in ids {
            let effect =
                self.listed(&tables::EFFECT_RECORDS, id.root, id.n, |tree| tree.find_effect(id).ok().cloned())?;
            effects.extend(effect.filter(|effect| query.state.is_none_or(|state| state == effect.state)));
        }
        Ok(EffectPage { effects: effects.into_iter().map(AnyEffect::Turn).collect(), next })
    }

    /// The cards that wait on this person.
    pub fn cards(&self, caller: &Caller, after: Option<CardId>, limit: Option<u32>) -> Result<CardPage> {
        let size = page_size(limit, 100, 500)?;
        let (person, approves_for) = (person_filter(caller)?, caller.approves_for(&self.context.policy()));
        let (ids, next) =
            page(self.context.store().trees().open_cards(person.as_ref(), &approves_for, after, size + 1)?, size);
        let cards = ids.into_iter().filter_map(|id| self.open_card(id).transpose());
        let cards = cards.map(|card| self.with_earlier_messages(card?));
        Ok(CardPage { cards: cards.collect::<Result<_>>()?, next })
    }

    /// The open questions that an assignment may answer in the person's place. There are none unless it is a Chief's.
    /// This runs on the actors' thread, so it reads the index alone.
    pub(crate) fn questions_for(&self, tx: &TreeTransaction, n: u32) -> Result<Vec<Card>> {
        if tx.check_speaks_for_person(n).is_err() {
            return Ok(Vec::new());
        }
        let open = self.context.store().trees().questions_for_chiefs(&tx.origin.person, MAX_QUESTIONS_CONSIDERED)?;
        let answerable = open.into_iter().filter(|(_, bot)| tx.check_may_answer_for_person(n, bot).is_ok());
        let cards = answerable.filter_map(|(id, _)| self.indexed(&tables::CARD_RECORDS, id.root, id.n).transpose());
        cards.take(MAX_LISTED_QUESTIONS).collect()
    }

    fn open_card(&self, id: CardId) -> Result<Option<Card>> {
        let card = |tree: &Tree| tree.find_card(id).ok().map(|raised| raised.card.clone());
        Ok(self.listed(&tables::CARD_RECORDS, id.root, id.n, card)?.filter(|card| card.state.awaits_answer()))
    }

    /// Row `n` of `table`, or else what `from_tree` finds in the tree.
    fn listed<T: DeserializeOwned>(
        &self,
        table: &IndexTable,
        root: RootId,
        n: u32,
        from_tree: impl FnOnce(&Tree) -> Option<T>,
    ) -> Result<Option<T>> {
        match self.indexed(table, root, n)? {
            Some(indexed) => Ok(Some(indexed)),
            None => self.folded(root, from_tree),
        }
    }

    /// What `from_tree` finds in the tree. A damaged tree is logged and left out.
    fn folded<T>(&self, root: RootId, from_tree: impl FnOnce(&Tree) -> Option<T>) -> Result<Option<T>> {
        match read_state(self.context.store(), root, None) {
            Ok(loaded) => Ok(from_tree(&loaded.state)),
            Err(fault) if fault.is_retryable() => Err(fault),
            Err(Fault::Damaged { .. } | Fault::Refused(_)) => Ok(None),
            Err(fault) => {
                tracing::error!(%fault, "a listing leaves this tree out; run `wardroom verify`");
                Ok(None)
            }
        }
    }

    /// `None` if the row is missing or unreadable, or its tree is known to be damaged.
    fn indexed<T: DeserializeOwned>(&self, table: &IndexTable, root: RootId, n: u32) -> Result<Option<T>> {
        let store = self.context.store();
        if store.streams().is_damaged(&root.to_string()) {
            return Ok(None);
        }
        let json = store.trees().record(table, root, n).or_else(Fault::skip_damaged)?;
        Ok(json.and_then(|json| from_stored_json(&json).ok()))
    }
}
