//! The items to bring and the tasks to do that a line names.

use std::ops::Range;

use wardroom_schema::room::Provenance;

use super::{
    days::{PERIODS, count},
    line::{Line, Tongue, Words},
    money::{EACH, FOR, LIMIT, RAISE},
    tokens::{Role, Shape},
    words::{AFFAIRS, AND, ARTICLES, COMMON, LINKS, LIST_TALK, MONEY_TALK, PLACE_TALK, TIME_TALK, WRITINGS},
    writing::{WRITE, Writing, writing},
};
use crate::room::text::capitalised;

/// Verbs whose objects are items to bring.
pub static BRING: Words = Words::new(
    "bring brings bringing need needs needed buy buys add including includes covering don't_forget
    | brauchen braucht benotigen bringt bringen mitbringen kaufen besorgen
    | apporter apporte apportez amener acheter faut besoin prevoir
    | traer trae traed llevar comprar necesitamos hace_falta | portare porta portate comprare serve servono
    | trazer traz levar comprar precisamos | meenemen neem neemt kopen nodig",
);
static DROP: Words = Words::new(
    "no don't_need do_not_need no_longer_need no_need_for drop remove skip forget cancel scrap don't_bring
      do_not_bring without instead_of
    | kein keine keinen ohne statt | pas_de plus_de sans | sin no_traer | niente senza | sem | geen zonder",
);
/// Verbs that begin a job.
pub static DO: Words = Words::new(
    "book rent hire reserve order get pack clean cook bake make prepare print find pick choose decide arrange
      organise organize sort set call ask check collect fix test update tag publish deploy review finish build
      design recruit sell borrow return paint decorate load unload carry assemble install migrate run read cover
      practise practice record confirm agree split share drive feed walk cancel change sign register submit create
      plan take put hand bump merge cut freeze mow plant gather
    | buche reserviere miete bestelle | reserver louer commander nettoyer cuisiner trouver choisir imprimer
    | reservar alquilar pedir limpiar cocinar buscar elegir imprimir
    | prenotare noleggiare ordinare pulire cucinare trovare scegliere
    | reservar alugar encomendar limpar cozinhar escolher | boek huur bestel reserveer regel",
);
pub static FILLERS: Words = Words::new(
    "we we'll i i'll you they someone somebody everyone everybody people please also then still must should will can
      to need_to needs_to have_to has_to want_to let's lets help_us help_me need_someone_to we're we'd_like_to
      going_to first finally but so
    | wir bitte jeder alle jemand noch auch wollen mussen | il nous on chacun doit merci_de merci_d'
    | hay_que tenemos_que cada_uno queremos vamos_a | ognuno dobbiamo bisogna vogliamo ci
    | vamos temos_que temos_de queremos cada_um | we wij iedereen graag moeten willen hebben",
);
pub static PLAN: Words = Words::new(
    "plan planning organise organize organising organizing arrange host hosting throw throwing set_up coordinate
      schedule hold sort_out start run do_a have_a
    | planen plane organisieren organisiere | organiser organisons planifier preparer
    | organizar planear planificar | organizzare organizziamo | organizar planejar planear
    | organiseer organiseren plan plannen",
);
/// Words that mark a clause as a statement, rather than a list item.
static STATES: Words = Words::new(
    "is are was has have can't cannot won't doesn't don't isn't will it it's we i no not keep must should if because
      who
    | ist sind hat kann nicht | est sont pas | es son no | sono non | sao nao | is zijn niet",
);

#[derive(Clone, Debug, PartialEq)]
pub struct Thing {
    pub label: String,
    /// The person to whom the text assigns the item.
    pub who: Option<String>,
    /// Something to do, not something to bring.
    pub job: bool,
    pub origin: Provenance,
}

#[derive(Default)]
pub struct Asked {
    pub things: Vec<Thing>,
    pub dropped: Vec<String>,
    pub writings: Vec<Writing>,
    /// Remarks that no reader claimed, such as "two of us are vegan".
    pub notes: Vec<String>,
}

/// The verb and the start of the object in "Mike books the hotel" or "Mike will book the hotel".
fn given(line: &Line, span: Range<usize>) -> Option<(&str, usize)> {
    let at = line.past(span.start + 1, "will");
    let action = if at > span.start + 1 { line.key(at) } else { line.key(at).strip_suffix('s')? };
    let named = line.capital(span.start) && line.content(span.start) && !line.is(span.start, &COMMON);
    (named && DO.knows(action) && line.is(at + 1, &ARTICLES) && at + 2 < span.end).then_some((action, at + 1))
}

/// The start of the "gift" in "we have £150 for a gift". An amount among several has a row of its own instead.
pub fn bought(line: &Line, span: Range<usize>) -> Option<usize> {
    static VAGUE: Words = Words::new("whole everything all us lot night nights year rest");
    let paid = span.clone().rfind(|&i| line.plays(i, Role::Money))?;
    let amounts = line.all().filter(|&i| line.plays(i, Role::Money) && !line.plays(i + 1, Role::Money)).count();
    let at = line.skip(line.after(paid + 1, &FOR)?, &ARTICLES);
    let thing = line.content(at)
        && (!line.capital(at) || line.key(at).ends_with("'s"))
        && ![&AFFAIRS, &PERIODS, &EACH, &VAGUE].iter().any(|words| line.is(at, words));
    let spent = (amounts == 1 || line.has(span.clone(), &LIMIT)) && !line.has(line.all(), &RAISE);
    (thing && spent && at < span.end).then_some(at)
}

/// Whether a phrase that contains a time is still an item, like the last one in "pizza and cola on Friday".
fn dated_thing(line: &Line, span: Range<usize>) -> bool {
    static HAPPENS: Words = Words::new("arrive meet leave start come be rsvp reply finish end eat go doors stay");
    let head = line.skip(span.start, &ARTICLES);
    let counted = count(line, head).is_some() && line.content(head + 1);
    let event = line.is(head, &HAPPENS) || line.is(head, &AFFAIRS) && !line.key(head).ends_with('s');
    counted || line.is(span.start.wrapping_sub(1), &AND) && line.content(head) && !event && !line.has(span, &HAPPENS)
}

/// The list, if any, that the next phrases of a sentence continue.
#[derive(Clone, Copy, PartialEq)]
enum Run {
    Nothing,
    Things,
    Dropped,
}

pub fn read(line: &Line, origin: Provenance) -> Asked {
    let mut asked = Asked::default();
    let mut run = Run::Nothing;
    let mut who = None;
    let mut bullet = false;
    // Bare nouns in a row, which are a list if there are enough of them.
    let mut loose = Vec::new();
    let mut start = 0;
    while start < line.all().end {
        let fresh = start == 0 || line.key_before(start) == "\n";
        let mut first = start;
        if fresh {
            let numbered = line.whole(start).is_some() && matches!(line.key(start + 1), "." | ")");
            bullet = numbered || matches!(line.key(start), "-" | "*" | "•" | "·" | "[" | "☐" | "+");
            first += if numbered { 2 } else { usize::from(bullet) };
        }
        // A bullet is one item, whatever its "and"s.
        let ends = |&i: &usize| {
            line.ends_clause(i) || line.plays(i, Role::Aside) || !bullet && line.free(i) && line.is(i, &AND)
        };
        let end = (first..line.all().end).find(ends).unwrap_or(line.all().end).max(first);
        let span = (first..end).find(|&i| !line.shaped(i, Shape::Mark) || !line.free(i)).unwrap_or(end)..end;
        let opening = start == 0 && origin == Provenance::Goal && !bullet;
        let aside = line.key_before(start) == "(";
        let verb = line.skip(span.start, &FILLERS).min(end);
        let cue = (verb..end).find(|&i| line.is(i, &BRING) && !(opening && line.key(i + 1) == "to"));
        // Of "water the plants and feed the cat", the first job is also the topic.
        let one_of_two = opening
            && !line.is(verb, &PLAN)
            && !line.has(span.clone(), &AFFAIRS)
            && line.is(end, &AND)
            && line.is(end + 1, &DO);
        let dropping = (span.start..end)
            .find_map(|i| Some((i, line.after(i, &DROP)?)))
            .filter(|(i, _)| origin == Provenance::Change || *i == verb && cue.is_some());
        let sentence = line.around(verb, |i| line.ends_sentence(i));
        // German and Dutch put the verb after the things.
        let verb_last = matches!(line.tongue, Tongue::German | Tongue::Dutch)
            && !opening
            && line.is(sentence.end.wrapping_sub(1), &BRING);
        let facts = span.clone().any(|i| !line.free(i));
        let mut add = |span: Range<usize>, job: bool, who: &Option<String>| {
            let head = line.skip(if job { span.start + 1 } else { span.start }, &LINKS);
            let talk = [&MONEY_TALK, &PLACE_TALK, &TIME_TALK, &LIST_TALK].iter().any(|words| line.is(head, words))
                && !line.content(head + 1);
            let last = span.end
                - usize::from(
                    span.len() > 1
                        && matches!(line.key_before(span.end), "mit" | "mee" | "too" | "please" | "instead" | "each"),
                );
            let label = capitalised(&line.rest(span.start..last));
            let new = asked.things.iter().all(|thing| !thing.label.eq_ignore_ascii_case(&label));
            if !talk && !label.is_empty() && new {
                asked.things.push(Thing { label, who: who.clone(), job, origin });
            }
        };
        if span.is_empty() {
        } else if let Some(writing) = writing(line, span.clone()) {
            if bullet {
                add(span.clone(), true, &None);
            }
            if asked.writings.len() < 2 && asked.writings.iter().all(|known| known.name != writing.name) {
                asked.writings.push(writing);
            }
        } else if let Some((at, after)) = dropping {
            if let Some(cue) = cue.filter(|&cue| cue + 1 < at) {
                add(cue + 1..at, false, &None);
            }
            asked.dropped.push(line.rest(after..end));
            run = Run::Dropped;
        } else if let Some(cue) =
            cue.filter(|&cue| !(opening && cue == verb && !line.is(end, &AND) && line.key(end) != ","))
        {
            let named = cue > verb
                && cue - verb <= 3
                && line.capital(verb)
                && line.content(verb)
                && !line.is(verb, &COMMON)
                && !opening
                && !verb_last;
            who = named.then(|| line.quote(verb..verb + 1).to_string());
            let after = line.skip(line.after(cue, &BRING).unwrap_or(end), &FILLERS).min(end);
            add(
                if verb_last && after == end { verb..cue } else { after..end },
                line.is(after, &DO) && line.key_before(after) == "to",
                &who,
            );
            run = Run::Things;
        } else if (one_of_two || line.is(verb, &DO) && !opening)
            && (verb + 1..end).any(|i| line.content(i))
            && !line.has(verb + 1..verb + 3, &STATES)
            && line.key(verb + 1) != "of"
            && line.key(end) != ":"
        {
            add(verb..end, true, &None);
            (run, who) = (Run::Things, None);
        } else if let Some((action, object)) = given(line, verb..end).filter(|_| !opening) {
            let object = if facts { line.rest(object..end) } else { line.quote(object..end).into() };
            let label = capitalised(&format!("{action} {object}"));
            asked.things.push(Thing { label, who: Some(line.quote(verb..verb + 1).into()), job: true, origin });
            run = Run::Nothing;
        } else if let Some(at) = bought(line, span.clone()) {
            add(at..end, false, &None);
            (run, who) = (Run::Things, None);
        } else if line.key(end) == ":" && !bullet {
        } else if run == Run::Dropped && !facts && !line.has(span.clone(), &STATES) {
            asked.dropped.push(line.rest(span.clone()));
        } else if bullet && !(facts && line.key(end) == ":") && line.key_before(start) != ":" && !aside
            || (run == Run::Things || verb_last)
                && !aside
                && span.len() <= 8
                && !line.has(span.clone(), &STATES)
                && (!span.clone().any(|i| line.plays(i, Role::Time) || line.plays(i, Role::Heads))
                    || dated_thing(line, span.clone()))
                && !(facts && line.has(span.clone(), &MONEY_TALK))
        {
            if !(facts
                && (line.has(span.clone(), &LIMIT)
                    || span
                        .clone()
                        .all(|i| !line.content(i) || line.is(i, &EACH) || line.is(i.wrapping_sub(1), &EACH))))
            {
                add(verb..end, false, &who);
            }
        } else if !opening
            && span.len() <= 2
            && span.clone().all(|i| {
                line.content(i)
                    && !line.is(i, &STATES)
                    && (span.start == line.clause(i).start && loose.is_empty() || !line.capital(i))
            })
            && (line.key(end) == "," || line.is(end, &AND) || !loose.is_empty())
        {
            loose.push(span.clone());
            if loose.len() >= 3 && line.ends_sentence(end) {
                for span in &loose {
                    add(span.clone(), false, &None);
                }
            }
        } else if !opening
            && !facts
            && span.len() > 1
            && asked.notes.len() < 8
            && !line.is(start.wrapping_sub(1), &AND)
            && !line.has(span.clone(), &MONEY_TALK)
        {
            let clause = span.start..line.clause(span.start).end;
            if clause.clone().all(|i| line.free(i) && !line.is(i, &BRING) && !line.is(i, &WRITE)) {
                asked.notes.push(capitalised(line.quote(clause)));
            }
        }
        if line.key(end) == ":" && run == Run::Nothing {
            let rest = end + 1..line.around(end + 1, |i| line.ends_sentence(i)).end;
            let several = rest.clone().any(|i| line.free(i) && (line.key(i) == "," || line.is(i, &AND)));
            let other = [&PLACE_TALK, &TIME_TALK, &MONEY_TALK, &WRITINGS].iter().any(|words| line.is(verb, words));
            if (several || rest.is_empty() || line.has(span, &LIST_TALK)) && !other && origin == Provenance::Goal {
                run = Run::Things;
            }
        } else if line.ends_sentence(end)
            && !(line.key(end) == "\n" && (line.key_before(end) == ":" || fresh && run == Run::Things && cue.is_none()))
        {
            (run, who, bullet) = (Run::Nothing, None, false);
        }
        if line.ends_sentence(end) {
            loose.clear();
        }
        start = end + 1;
    }
    asked
}
