//! The head count that a line names.

use super::{
    currencies::is_currency,
    days::count,
    line::{Line, Words},
    tokens::{Role, Shape},
    words::NOT,
};

static PEOPLE: Words = Words::new(
    "people persons guests friends adults kids children of_us players attendees participants students volunteers
      colleagues members ppl
    | personen leute gaste kinder freunde | personnes invites amis enfants | personas invitados amigos ninos
    | persone invitati amici | pessoas convidados amigos | personen mensen gasten vrienden | 人 名 명",
);
static GROUP: Words = Words::new(
    "for party_of group_of team_of we_are we're we_are_now we're_now headcount | fur wir_sind
    | pour nous_sommes nous_serons on_est | para somos seremos | per siamo_in saremo_in | para somos
    | voor we_zijn_met",
);

/// Reads a head count, such as "for 8" or "12 guests".
pub fn read(line: &mut Line) -> Option<u32> {
    let mut found = None;
    for i in line.all() {
        let Some(n) = count(line, i).filter(|n| (2..10_000).contains(n)) else { continue };
        let ends = !line.content(i + 1)
            && !line.shaped(i + 1, Shape::Number)
            && !is_currency(line, i + 1)
            && !matches!(line.key(i + 1), "-" | "%");
        let group = line.before(i, &GROUP).filter(|_| ends && n < 1000);
        let people = line.after(i + 1, &PEOPLE);
        // "We need 6 volunteers" and "2 people are vegan" do not count the group.
        let asked = (line.around(i, |at| line.ends_sentence(at)).start..i)
            .any(|at| matches!(line.key(at), "need" | "recruit" | "brauchen"));
        let wanted = asked
            && (line.joins(i.wrapping_sub(1)) || matches!(line.key_before(i), "need" | "recruit" | "brauchen" | ","));
        let some = people.is_some_and(|end| {
            matches!(line.key(end), "are" | "can't" | "have")
                && !matches!(line.key(end + 1), "coming" | "going" | "joining")
        });
        let needed = group.is_none() && (wanted || some);
        if (group.is_some() || people.is_some()) && !needed && !is_currency(line, i.wrapping_sub(1)) {
            // "4 adults and 3 kids" are seven.
            let more = line.joins(i.wrapping_sub(1)) && line.plays(i.wrapping_sub(2), Role::Heads);
            if !line.led_by(i, &NOT) && (more || found.is_none()) {
                found = Some(found.unwrap_or(0) + n as u32).filter(|n| *n < 10_000);
            }
            line.claim(group.unwrap_or(i)..people.unwrap_or(i + 1), Role::Heads);
        }
    }
    found
}
