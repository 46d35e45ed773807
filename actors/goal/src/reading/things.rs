//! The items to bring and the tasks to do that a line names.

use std::ops::Range;

use wardroom_schema::room::Provenance;

use super::draft_request::{DraftRequest, WRITE, read_draft_request};
use crate::{
    lexicon::{
        line::{Language, TokenizedLine, Vocabulary},
        tokens::{TokenRole, TokenShape},
        words::{
            AND, ARTICLES, COMMON, DOCUMENT_WORDS, FUNCTION_WORDS, GOAL_KINDS, LIST_WORDS, MONEY_WORDS, PLACE_WORDS,
            RAISE, TIME_WORDS,
        },
    },
    prices::money::{EACH, FOR, LIMIT},
    text::capitalised,
    timing::days::{PERIODS, number_at},
};

/// Verbs whose objects are items to bring.
pub static BRING: Vocabulary = Vocabulary::new(
    "bring brings bringing need needs needed buy buys add including includes covering don't_forget
    | brauchen braucht benotigen bringt bringen mitbringen kaufen besorgen
    | apporter apporte apportez amener acheter faut besoin prevoir
    | traer trae traed llevar comprar necesitamos hace_falta | portare porta portate comprare serve servono
    | trazer traz levar comprar precisamos | meenemen neem neemt kopen nodig",
);
static DROP: Vocabulary = Vocabulary::new(
    "no don't_need do_not_need no_longer_need no_need_for drop remove skip forget cancel scrap don't_bring
      do_not_bring without instead_of
    | kein keine keinen ohne statt | pas_de plus_de sans | sin no_traer | niente senza | sem | geen zonder",
);
/// Verbs that begin a job.
pub static DO: Vocabulary = Vocabulary::new(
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
pub static FILLERS: Vocabulary = Vocabulary::new(
    "we we'll i i'll you they someone somebody everyone everybody people please also then still must should will can
      to need_to needs_to have_to has_to want_to let's lets help_us help_me need_someone_to we're we'd_like_to
      going_to first finally but so
    | wir bitte jeder alle jemand noch auch wollen mussen | il nous on chacun doit merci_de merci_d'
    | hay_que tenemos_que cada_uno queremos vamos_a | ognuno dobbiamo bisogna vogliamo ci
    | vamos temos_que temos_de queremos cada_um | we wij iedereen graag moeten willen hebben",
);
pub static PLAN: Vocabulary = Vocabulary::new(
    "plan planning organise organize organising organizing arrange host hosting throw throwing set_up coordinate
      schedule hold sort_out start run do_a have_a
    | planen plane organisieren organisiere | organiser organisons planifier preparer
    | organizar planear planificar | organizzare organizziamo | organizar planejar planear
    | organiseer organiseren plan plannen",
);
/// Words that mark a clause as a statement, rather than a list item.
static STATEMENT_WORDS: Vocabulary = Vocabulary::new(
    "is are was has have can't cannot won't doesn't don't isn't will it it's we i no not keep must should if because
      who
    | ist sind hat kann nicht | est sont pas | es son no | sono non | sao nao | is zijn niet",
);

#[derive(Clone, Debug, PartialEq)]
pub struct GoalItem {
    pub label: String,
    /// The person to whom the text assigns the item.
    pub who: Option<String>,
    /// Something to do, not something to bring.
    pub is_task: bool,
    pub origin: Provenance,
}

#[derive(Default)]
pub struct GoalRequests {
    pub things: Vec<GoalItem>,
    pub dropped: Vec<String>,
    pub draft_requests: Vec<DraftRequest>,
    /// Remarks that no reader claimed, such as "two of us are vegan".
    pub notes: Vec<String>,
}

/// The verb and the start of the object in "Mike books the hotel" or "Mike will book the hotel".
fn assigned_task(line: &TokenizedLine, span: Range<usize>) -> Option<(&str, usize)> {
    let at = line.skip_key(span.start + 1, "will");
    let action = if at > span.start + 1 { line.key(at) } else { line.key(at).strip_suffix('s')? };
    let named =
        line.is_capitalised(span.start) && line.is_content_word(span.start) && !line.matches_at(span.start, &COMMON);
    (named && DO.contains_word(action) && line.matches_at(at + 1, &ARTICLES) && at + 2 < span.end)
        .then_some((action, at + 1))
}

/// The start of the "gift" in "we have £150 for a gift". An amount among several has a row of its own instead.
pub fn purchased_item_start(line: &TokenizedLine, span: Range<usize>) -> Option<usize> {
    static VAGUE: Vocabulary = Vocabulary::new("whole everything all us lot night nights year rest");
    let paid = span.clone().rfind(|&i| line.has_role(i, TokenRole::Money))?;
    let amounts = line
        .indices()
        .filter(|&i| line.has_role(i, TokenRole::Money) && !line.has_role(i + 1, TokenRole::Money))
        .count();
    let at = line.skip(line.match_end(paid + 1, &FOR)?, &ARTICLES);
    let thing = line.is_content_word(at)
        && (!line.is_capitalised(at) || line.key(at).ends_with("'s"))
        && ![&GOAL_KINDS, &PERIODS, &EACH, &VAGUE].iter().any(|words| line.matches_at(at, words));
    let spent = (amounts == 1 || line.contains(span.clone(), &LIMIT)) && !line.contains(line.indices(), &RAISE);
    (thing && spent && at < span.end).then_some(at)
}

/// Whether a phrase that contains a time is still an item, like the last one in "pizza and cola on Friday".
fn is_dated_item(line: &TokenizedLine, span: Range<usize>) -> bool {
    static HAPPENS: Vocabulary =
        Vocabulary::new("arrive meet leave start come be rsvp reply finish end eat go doors stay");
    let head = line.skip(span.start, &ARTICLES);
    let counted = number_at(line, head).is_some() && line.is_content_word(head + 1);
    let event = line.matches_at(head, &HAPPENS) || line.matches_at(head, &GOAL_KINDS) && !line.key(head).ends_with('s');
    counted
        || line.matches_at(span.start.wrapping_sub(1), &AND)
            && line.is_content_word(head)
            && !event
            && !line.contains(span, &HAPPENS)
}

/// The list, if any, that the next phrases of a sentence continue.
#[derive(Clone, Copy, PartialEq)]
enum ListContext {
    Nothing,
    Things,
    Dropped,
}

pub fn read(line: &TokenizedLine, origin: Provenance) -> GoalRequests {
    let mut requests = GoalRequests::default();
    let mut run = ListContext::Nothing;
    let mut who = None;
    let mut bullet = false;
    // Bare nouns in a row, which are a list if there are enough of them.
    let mut loose = Vec::new();
    let mut start = 0;
    while start < line.indices().end {
        let fresh = start == 0 || line.key_before(start) == "\n";
        let mut first = start;
        if fresh {
            let numbered = line.integer(start).is_some() && matches!(line.key(start + 1), "." | ")");
            bullet = numbered || matches!(line.key(start), "-" | "*" | "•" | "·" | "[" | "☐" | "+");
            first += if numbered { 2 } else { usize::from(bullet) };
        }
        // A bullet is one item, whatever its "and"s.
        let ends = |&i: &usize| {
            line.ends_clause(i)
                || line.has_role(i, TokenRole::Aside)
                || !bullet && line.is_unclaimed(i) && line.matches_at(i, &AND)
        };
        let end = (first..line.indices().end).find(ends).unwrap_or(line.indices().end).max(first);
        let span =
            (first..end).find(|&i| !line.has_shape(i, TokenShape::Mark) || !line.is_unclaimed(i)).unwrap_or(end)..end;
        let opening = start == 0 && origin == Provenance::Goal && !bullet;
        let aside = line.key_before(start) == "(";
        let verb = line.skip(span.start, &FILLERS).min(end);
        let cue = (verb..end).find(|&i| line.matches_at(i, &BRING) && !(opening && line.key(i + 1) == "to"));
        // Of "water the plants and feed the cat", the first job is also the topic.
        let one_of_two = opening
            && !line.matches_at(verb, &PLAN)
            && !line.contains(span.clone(), &GOAL_KINDS)
            && line.matches_at(end, &AND)
            && line.matches_at(end + 1, &DO);
        let dropping = (span.start..end)
            .find_map(|i| Some((i, line.match_end(i, &DROP)?)))
            .filter(|(i, _)| origin == Provenance::Change || *i == verb && cue.is_some());
        let sentence = line.span_around(verb, |i| line.ends_sentence(i));
        // German and Dutch put the verb after the things.
        let verb_last = matches!(line.language, Language::German | Language::Dutch)
            && !opening
            && line.matches_at(sentence.end.wrapping_sub(1), &BRING);
        let facts = span.clone().any(|i| !line.is_unclaimed(i));
        let mut add = |span: Range<usize>, job: bool, who: &Option<String>| {
            let head = line.skip(if job { span.start + 1 } else { span.start }, &FUNCTION_WORDS);
            let talk =
                [&MONEY_WORDS, &PLACE_WORDS, &TIME_WORDS, &LIST_WORDS].iter().any(|words| line.matches_at(head, words))
                    && !line.is_content_word(head + 1);
            let last = span.end
                - usize::from(
                    span.len() > 1
                        && matches!(line.key_before(span.end), "mit" | "mee" | "too" | "please" | "instead" | "each"),
                );
            let label = capitalised(&line.unclaimed_text(span.start..last));
            let new = requests.things.iter().all(|thing| !thing.label.eq_ignore_ascii_case(&label));
            if !talk && !label.is_empty() && new {
                requests.things.push(GoalItem { label, who: who.clone(), is_task: job, origin });
            }
        };
        if span.is_empty() {
        } else if let Some(request) = read_draft_request(line, span.clone()) {
            if bullet {
                add(span.clone(), true, &None);
            }
            if requests.draft_requests.len() < 2
                && requests.draft_requests.iter().all(|known| known.name != request.name)
            {
                requests.draft_requests.push(request);
            }
        } else if let Some((at, after)) = dropping {
            if let Some(cue) = cue.filter(|&cue| cue + 1 < at) {
                add(cue + 1..at, false, &None);
            }
            requests.dropped.push(line.unclaimed_text(after..end));
            run = ListContext::Dropped;
        } else if let Some(cue) =
            cue.filter(|&cue| !(opening && cue == verb && !line.matches_at(end, &AND) && line.key(end) != ","))
        {
            let named = cue > verb
                && cue - verb <= 3
                && line.is_capitalised(verb)
                && line.is_content_word(verb)
                && !line.matches_at(verb, &COMMON)
                && !opening
                && !verb_last;
            who = named.then(|| line.source_text(verb..verb + 1).to_string());
            let after = line.skip(line.match_end(cue, &BRING).unwrap_or(end), &FILLERS).min(end);
            add(
                if verb_last && after == end { verb..cue } else { after..end },
                line.matches_at(after, &DO) && line.key_before(after) == "to",
                &who,
            );
            run = ListContext::Things;
        } else if (one_of_two || line.matches_at(verb, &DO) && !opening)
            && (verb + 1..end).any(|i| line.is_content_word(i))
            && !line.contains(verb + 1..verb + 3, &STATEMENT_WORDS)
            && line.key(verb + 1) != "of"
            && line.key(end) != ":"
        {
            add(verb..end, true, &None);
            (run, who) = (ListContext::Things, None);
        } else if let Some((action, object)) = assigned_task(line, verb..end).filter(|_| !opening) {
            let object = if facts { line.unclaimed_text(object..end) } else { line.source_text(object..end).into() };
            let label = capitalised(&format!("{action} {object}"));
            requests.things.push(GoalItem {
                label,
                who: Some(line.source_text(verb..verb + 1).into()),
                is_task: true,
                origin,
            });
            run = ListContext::Nothing;
        } else if let Some(at) = purchased_item_start(line, span.clone()) {
            add(at..end, false, &None);
            (run, who) = (ListContext::Things, None);
        } else if line.key(end) == ":" && !bullet {
        } else if run == ListContext::Dropped && !facts && !line.contains(span.clone(), &STATEMENT_WORDS) {
            requests.dropped.push(line.unclaimed_text(span.clone()));
        } else if bullet && !(facts && line.key(end) == ":") && line.key_before(start) != ":" && !aside
            || (run == ListContext::Things || verb_last)
                && !aside
                && span.len() <= 8
                && !line.contains(span.clone(), &STATEMENT_WORDS)
                && (!span.clone().any(|i| line.has_role(i, TokenRole::Time) || line.has_role(i, TokenRole::HeadCount))
                    || is_dated_item(line, span.clone()))
                && !(facts && line.contains(span.clone(), &MONEY_WORDS))
        {
            if !(facts
                && (line.contains(span.clone(), &LIMIT)
                    || span.clone().all(|i| {
                        !line.is_content_word(i)
                            || line.matches_at(i, &EACH)
                            || line.matches_at(i.wrapping_sub(1), &EACH)
                    })))
            {
                add(verb..end, false, &who);
            }
        } else if !opening
            && span.len() <= 2
            && span.clone().all(|i| {
                line.is_content_word(i)
                    && !line.matches_at(i, &STATEMENT_WORDS)
                    && (span.start == line.clause(i).start && loose.is_empty() || !line.is_capitalised(i))
            })
            && (line.key(end) == "," || line.matches_at(end, &AND) || !loose.is_empty())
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
            && requests.notes.len() < 8
            && !line.matches_at(start.wrapping_sub(1), &AND)
            && !line.contains(span.clone(), &MONEY_WORDS)
        {
            let clause = span.start..line.clause(span.start).end;
            if clause
                .clone()
                .all(|i| line.is_unclaimed(i) && !line.matches_at(i, &BRING) && !line.matches_at(i, &WRITE))
            {
                requests.notes.push(capitalised(line.source_text(clause)));
            }
        }
        if line.key(end) == ":" && run == ListContext::Nothing {
            let rest = end + 1..line.span_around(end + 1, |i| line.ends_sentence(i)).end;
            let several =
                rest.clone().any(|i| line.is_unclaimed(i) && (line.key(i) == "," || line.matches_at(i, &AND)));
            let other = [&PLACE_WORDS, &TIME_WORDS, &MONEY_WORDS, &DOCUMENT_WORDS]
                .iter()
                .any(|words| line.matches_at(verb, words));
            if (several || rest.is_empty() || line.contains(span, &LIST_WORDS)) && !other && origin == Provenance::Goal
            {
                run = ListContext::Things;
            }
        } else if line.ends_sentence(end)
            && !(line.key(end) == "\n"
                && (line.key_before(end) == ":" || fresh && run == ListContext::Things && cue.is_none()))
        {
            (run, who, bullet) = (ListContext::Nothing, None, false);
        }
        if line.ends_sentence(end) {
            loose.clear();
        }
        start = end + 1;
    }
    requests
}
