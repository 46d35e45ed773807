//! Validating a pack, and applying it to a room's needs and to what may be said there.

use std::collections::BTreeSet;

use wardroom_core::policy::{Mistake, is_plain_name};
use wardroom_schema::{
    NeedId, Text,
    room::{Need, NeedKind, NeedTemplate, Pack, SetMode, Source, StewardPolicy, Topic},
};

use super::{devices, steward, table::Table};

pub const MOST_NEEDS: usize = 6;
const MOST_SETS: usize = 4;
const MOST_POLICIES: usize = 8;
const MOST_TEMPLATES: usize = 8;
const MOST_WORDS: usize = 50;
const LONGEST_TITLE: usize = 80;
const LONGEST_LINE: usize = 300;

/// The path of one TOML table in a pack, such as its second `[[needs]]`.
struct Part(Vec<String>);

impl Part {
    fn unless(&self, sound: bool, key: &str, why: impl Into<String>) -> Result<(), Mistake> {
        let path = self.0.iter().cloned().chain([key.into()]).collect();
        if sound { Ok(()) } else { Err(Mistake { path, why: why.into() }) }
    }

    fn line(&self, key: &str, text: &str, longest: usize) -> Result<(), Mistake> {
        let sound = !text.trim().is_empty() && text.chars().count() <= longest && !text.chars().any(char::is_control);
        self.unless(sound, key, format!("must be one line of 1 to {longest} characters"))
    }

    fn lines(&self, key: &str, texts: &[Text]) -> Result<(), Mistake> {
        self.unless(texts.len() <= MOST_WORDS, key, format!("has at most {MOST_WORDS} entries"))?;
        texts.iter().try_for_each(|text| self.line(key, text, LONGEST_TITLE))
    }

    fn id<'a>(&self, id: &'a str, taken: &mut BTreeSet<&'a str>) -> Result<(), Mistake> {
        self.unless(is_plain_name(id), "id", "is 1 to 64 bytes of letters, digits, - and _")?;
        self.unless(taken.insert(id), "id", format!("{id:?} is taken; choose another"))
    }
}

fn each<'a, T>(
    name: &str,
    entries: &'a [T],
    most: usize,
    mut check: impl FnMut(&Part, &'a T) -> Result<(), Mistake>,
) -> Result<(), Mistake> {
    entries.iter().enumerate().try_for_each(|(n, entry)| {
        let path = vec![name.into(), n.to_string()];
        if n == most {
            return Err(Mistake { path, why: format!("a pack has at most {most} of these") });
        }
        check(&Part(path), entry)
    })
}

/// Validates a pack. An error's path counts the entries of a list from 0.
pub fn check_pack(pack: &Pack) -> Result<(), Mistake> {
    let optional =
        |part: &Part, key, text: &Text| if text.is_empty() { Ok(()) } else { part.line(key, text, LONGEST_LINE) };
    let top = Part(Vec::new());
    top.line("title", &pack.title, LONGEST_TITLE)?;
    optional(&top, "description", &pack.description)?;
    let mut titles = BTreeSet::new();
    each("needs", &pack.needs, MOST_NEEDS, |part, NeedTemplate { kind, title, detail, items, set }| {
        part.line("title", title, LONGEST_TITLE)?;
        part.unless(titles.insert(title), "title", "is that of an earlier need")?;
        optional(part, "detail", detail)?;
        part.lines("items", items)?;
        let suggests = matches!(kind, NeedKind::Place | NeedKind::List) || (items.is_empty() && set.is_none());
        part.unless(suggests, "kind", "must be place or list, if the need has `items` or a `set`")?;
        let is_published = |id| pack.compare.iter().any(|set| set.id == id && set.mode == SetMode::Overlap);
        part.unless(set.clone().is_none_or(is_published), "set", "must be the id of a [[compare]] in overlap mode")
    })?;
    let mut ids = StewardPolicy::ALL.iter().map(|policy| policy.as_str()).collect();
    each("policies", &pack.policies, MOST_POLICIES, |part, policy| {
        part.id(&policy.id, &mut ids)?;
        part.line("explain", &policy.explain, LONGEST_LINE)?;
        let worded = policy.forbid.iter().all(|words| words.contains(char::is_alphanumeric));
        part.unless(worded && !policy.forbid.is_empty(), "forbid", "must list words or phrases")?;
        part.lines("forbid", &policy.forbid)
    })?;
    let mut ids = Topic::ALL.iter().map(|topic| topic.as_str()).collect();
    each("compare", &pack.compare, MOST_SETS, |part, set| {
        part.id(&set.id, &mut ids)?;
        part.line("label", &set.label, LONGEST_TITLE)?;
        part.line("question", &set.question, LONGEST_LINE)?;
        part.unless(
            (2..=32).contains(&set.min_seats),
            "min_seats",
            "is 2 to 32, since one seat's overlap is its whole answer",
        )
    })?;
    let mut ids = BTreeSet::from(["resource", "device"]);
    each("devices", &pack.devices, MOST_TEMPLATES, |part, template| {
        part.id(&template.id, &mut ids)?;
        part.line("label", &template.label, LONGEST_TITLE)?;
        devices::check_template(template).or_else(|(key, why)| part.unless(false, key, why))
    })
}

impl Table {
    pub fn pack(&self) -> Option<&Pack> {
        self.charter.pack.as_deref()
    }

    /// Merges the pack's needs with those read from the goal. The pack's come first, and replace any of the same kind.
    /// A goal may ask for several drafts, so those stay.
    pub fn with_packs_needs(&self, read: Vec<Need>, source: Source) -> Vec<(Need, Source)> {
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
        all.take(MOST_NEEDS).zip(1..).map(|((need, source), n)| (Need { id: NeedId(n), ..need }, source)).collect()
    }

    /// What the pack suggests for a need: the shared values of the set that the need names, and the pack's own items.
    pub fn suggestions(&self, need: &Need) -> (Vec<Text>, &[Text]) {
        let template = self.pack().and_then(|pack| pack.needs.iter().find(|own| own.title == need.title));
        let Some(NeedTemplate { items, set, .. }) = template else { return (Vec::new(), &[]) };
        let shared = self.sets.iter().find(|shown| Some(&shown.id) == set.as_ref());
        (shared.and_then(|shown| shown.values.clone()).unwrap_or_default(), items)
    }

    /// The id of the policy that forbids `text` in this room, if one does.
    pub fn breach(&self, text: &str) -> Option<Text> {
        if steward::contact(text).is_some() {
            return Some(StewardPolicy::ContactDetails.as_str().into());
        }
        let mut policies = self.pack()?.policies.iter();
        policies.find(|policy| steward::mentions(text, &policy.forbid)).map(|policy| policy.id.clone())
    }

    pub fn explain(&self, policy: &str) -> Text {
        let of_pack = || Some(self.pack()?.policies.iter().find(|own| &*own.id == policy)?.explain.clone());
        policy.parse().ok().map(|core: StewardPolicy| core.explain().into()).or_else(of_pack).unwrap_or_default()
    }
}
