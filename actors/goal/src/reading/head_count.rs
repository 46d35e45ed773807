//! The head count that a line names.

use crate::{
    lexicon::{
        currencies::is_currency,
        line::{TokenizedLine, Vocabulary},
        tokens::{TokenRole, TokenShape},
        words::NOT,
    },
    timing::days::number_at,
};

static PEOPLE: Vocabulary = Vocabulary::new(
    "people persons guests friends adults kids children of_us players attendees participants students volunteers
      colleagues members ppl
    | personen leute gaste kinder freunde | personnes invites amis enfants | personas invitados amigos ninos
    | persone invitati amici | pessoas convidados amigos | personen mensen gasten vrienden | 人 名 명",
);
static GROUP: Vocabulary = Vocabulary::new(
    "for party_of group_of team_of we_are we're we_are_now we're_now headcount | fur wir_sind
    | pour nous_sommes nous_serons on_est | para somos seremos | per siamo_in saremo_in | para somos
    | voor we_zijn_met",
);

/// Reads a head count, such as "for 8" or "12 guests".
pub fn read(line: &mut TokenizedLine) -> Option<u32> {
    let mut found = None;
    for i in line.indices() {
        let Some(n) = number_at(line, i).filter(|n| (2..10_000).contains(n)) else { continue };
        let ends = !line.is_content_word(i + 1)
            && !line.has_shape(i + 1, TokenShape::Number)
            && !is_currency(line, i + 1)
            && !matches!(line.key(i + 1), "-" | "%");
        let group = line.match_ending_at(i, &GROUP).filter(|_| ends && n < 1000);
        let people = line.match_end(i + 1, &PEOPLE);
        // "We need 6 volunteers" and "2 people are vegan" do not count the group.
        let asked = (line.span_around(i, |at| line.ends_sentence(at)).start..i)
            .any(|at| matches!(line.key(at), "need" | "recruit" | "brauchen"));
        let wanted = asked
            && (line.is_conjunction(i.wrapping_sub(1))
                || matches!(line.key_before(i), "need" | "recruit" | "brauchen" | ","));
        let some = people.is_some_and(|end| {
            matches!(line.key(end), "are" | "can't" | "have")
                && !matches!(line.key(end + 1), "coming" | "going" | "joining")
        });
        let needed = group.is_none() && (wanted || some);
        if (group.is_some() || people.is_some()) && !needed && !is_currency(line, i.wrapping_sub(1)) {
            // "4 adults and 3 kids" are seven.
            let more = line.is_conjunction(i.wrapping_sub(1)) && line.has_role(i.wrapping_sub(2), TokenRole::HeadCount);
            if !line.is_preceded_by(i, &NOT) && (more || found.is_none()) {
                found = Some(found.unwrap_or(0) + n as u32).filter(|n| *n < 10_000);
            }
            line.claim(group.unwrap_or(i)..people.unwrap_or(i + 1), TokenRole::HeadCount);
        }
    }
    found
}
