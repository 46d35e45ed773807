//! Validating a pack.

use std::collections::BTreeSet;

use wardroom_core::policy::{InvalidSetting, is_plain_name};
use wardroom_goal::MAX_NEEDS;
use wardroom_schema::{
    Text,
    room::{NeedKind, NeedTemplate, Pack, SetMode, StewardPolicy, Topic},
};

use crate::devices;

const MAX_SETS: usize = 4;
const MAX_POLICIES: usize = 8;
const MAX_TEMPLATES: usize = 8;
const MAX_LIST_ENTRIES: usize = 50;
const MAX_TITLE_CHARS: usize = 80;
const MAX_LINE_CHARS: usize = 300;

/// The path of one TOML table in a pack, such as its second `[[needs]]`.
struct PackSection(Vec<String>);

impl PackSection {
    fn ensure(&self, is_valid: bool, key: &str, why: impl Into<String>) -> Result<(), InvalidSetting> {
        let path = self.0.iter().cloned().chain([key.into()]).collect();
        if is_valid { Ok(()) } else { Err(InvalidSetting { path, why: why.into() }) }
    }

    fn check_line(&self, key: &str, text: &str, longest: usize) -> Result<(), InvalidSetting> {
        let is_valid =
            !text.trim().is_empty() && text.chars().count() <= longest && !text.chars().any(char::is_control);
        self.ensure(is_valid, key, format!("must be one line of 1 to {longest} characters"))
    }

    fn check_lines(&self, key: &str, texts: &[Text]) -> Result<(), InvalidSetting> {
        self.ensure(texts.len() <= MAX_LIST_ENTRIES, key, format!("has at most {MAX_LIST_ENTRIES} entries"))?;
        texts.iter().try_for_each(|text| self.check_line(key, text, MAX_TITLE_CHARS))
    }

    fn check_id<'a>(&self, id: &'a str, taken: &mut BTreeSet<&'a str>) -> Result<(), InvalidSetting> {
        self.ensure(is_plain_name(id), "id", "is 1 to 64 bytes of letters, digits, - and _")?;
        self.ensure(taken.insert(id), "id", format!("{id:?} is taken; choose another"))
    }
}

fn check_each<'a, T>(
    name: &str,
    entries: &'a [T],
    most: usize,
    mut check: impl FnMut(&PackSection, &'a T) -> Result<(), InvalidSetting>,
) -> Result<(), InvalidSetting> {
    entries.iter().enumerate().try_for_each(|(n, entry)| {
        let path = vec![name.into(), n.to_string()];
        if n == most {
            return Err(InvalidSetting { path, why: format!("a pack has at most {most} of these") });
        }
        check(&PackSection(path), entry)
    })
}

/// Validates a pack. An error's path counts the entries of a list from 0.
pub fn check_pack(pack: &Pack) -> Result<(), InvalidSetting> {
    let optional = |section: &PackSection, key, text: &Text| {
        if text.is_empty() { Ok(()) } else { section.check_line(key, text, MAX_LINE_CHARS) }
    };
    let top = PackSection(Vec::new());
    top.check_line("title", &pack.title, MAX_TITLE_CHARS)?;
    optional(&top, "description", &pack.description)?;
    let mut titles = BTreeSet::new();
    check_each("needs", &pack.needs, MAX_NEEDS, |section, NeedTemplate { kind, title, detail, items, set }| {
        section.check_line("title", title, MAX_TITLE_CHARS)?;
        section.ensure(titles.insert(title), "title", "is that of an earlier need")?;
        optional(section, "detail", detail)?;
        section.check_lines("items", items)?;
        let suggests = matches!(kind, NeedKind::Place | NeedKind::List) || (items.is_empty() && set.is_none());
        section.ensure(suggests, "kind", "must be place or list, if the need has `items` or a `set`")?;
        let is_published = |id| pack.compare.iter().any(|set| set.id == id && set.mode == SetMode::Overlap);
        section.ensure(set.clone().is_none_or(is_published), "set", "must be the id of a [[compare]] in overlap mode")
    })?;
    let mut ids = StewardPolicy::ALL.iter().map(|policy| policy.as_str()).collect();
    check_each("policies", &pack.policies, MAX_POLICIES, |section, policy| {
        section.check_id(&policy.id, &mut ids)?;
        section.check_line("explain", &policy.explain, MAX_LINE_CHARS)?;
        let worded = policy.forbid.iter().all(|words| words.contains(char::is_alphanumeric));
        section.ensure(worded && !policy.forbid.is_empty(), "forbid", "must list words or phrases")?;
        section.check_lines("forbid", &policy.forbid)
    })?;
    let mut ids = Topic::ALL.iter().map(|topic| topic.as_str()).collect();
    check_each("compare", &pack.compare, MAX_SETS, |section, set| {
        section.check_id(&set.id, &mut ids)?;
        section.check_line("label", &set.label, MAX_TITLE_CHARS)?;
        section.check_line("question", &set.question, MAX_LINE_CHARS)?;
        section.ensure(
            (2..=32).contains(&set.min_seats),
            "min_seats",
            "is 2 to 32, since one seat's overlap is its whole answer",
        )
    })?;
    let mut ids = BTreeSet::from(["resource", "device"]);
    check_each("devices", &pack.devices, MAX_TEMPLATES, |section, template| {
        section.check_id(&template.id, &mut ids)?;
        section.check_line("label", &template.label, MAX_TITLE_CHARS)?;
        devices::check_template(template).or_else(|(key, why)| section.ensure(false, key, why))
    })
}
