//! Side remarks in a line: one person's own arrival or departure, who is excluded, and cancellation of the whole plan.

use super::{
    days::Days,
    facts::Facts,
    line::{Line, Words, overlap, stems},
    things::FILLERS,
    tokens::{Role, Shape},
    words::{AFFAIRS, MOVES},
};
use crate::room::text::capitalised;

static COMING: Words = Words::new(
    "late early arrive arrives arriving arrival leave leaves leaving join joins joining come comes coming be_there
      get_there gets_there delayed only_make only_stay
    | komme kommt verspate verspatung | arrive arriverai retard | llego llegare llega | arrivo arrivero ritardo
    | chego chegarei atrasado atrasada | kom komt",
);
static ONE_PERSON: Words = Words::new(
    "i i'll i'm i'd i've im my he she he'll she'll he's she's arriving running_late | ich | je j' | yo llego llegare
    | io arrivo arrivero sono | eu chego chegarei | ik",
);
static ALL_OF_US: Words = Words::new(
    "we we'll we're let's everyone everybody start starts make_it move push | wir | nous on | nosotros | noi | we wij",
);
static UNASKED: Words = Words::new(
    "don't_invite dont_invite do_not_invite not_invite never_invite not_inviting without_inviting uninvite don't_tell
      do_not_tell without_telling don't_mention do_not_mention don't_ask do_not_ask don't_email do_not_email
    | | n'_invitez_pas ne_pas_inviter | no_invitar no_invites no_inviteis | non_invitare | nao_convidar nao_convide",
);
/// Phrases that follow the name, as in "Bob is not invited".
static UNINVITED: Words =
    Words::new("not_invited isn't_invited aren't_invited | nicht_einladen nicht_eingeladen | | | | | niet_uitnodigen");
static CALLED_OFF: Words = Words::new(
    "cancelled canceled cancel cancelling canceling is_off it's_off called_off call_off call_it_off calling_it_off
      not_happening isn't_happening not_going_ahead scrapped
    | abgesagt fallt_aus | annule annulee | cancelado cancelada cancela | annullato annullata | cancelado cancelada
    | afgelast geannuleerd gaat_niet_door",
);
static THE_WHOLE: Words =
    Words::new("it it's everything whole_thing plan plans event | alles es | tout | todo | tutto | tudo | alles");
static PADDING: Words = Words::new(
    "has have been being had am i'm sorry sadly unfortunately whole thing all change tonight's | leider wurde wird
    | ete | ha sido se queda | stata stato | foi esta | helaas",
);
static REASON: Words = Words::new("because due as since so | wegen weil | car | porque por | perche | porque | wegens");
pub static BACK_ON: Words = Words::new("back_on on_again not_cancelled not_canceled isn't_cancelled");

/// Splits a change into the text that concerns the group and the clauses about one person's own times.
pub fn without_own_times(line: &Line) -> (String, Vec<String>) {
    let (mut shared, mut own) = (Vec::new(), Vec::<std::ops::Range<usize>>::new());
    let mut start = 0;
    let mut personal = false;
    while start < line.all().end {
        let turns = |i: usize| line.ends_clause(i) || matches!(line.key(i), "so" | "but" | "and");
        let end = (start..line.all().end).find(|&i| turns(i)).unwrap_or(line.all().end);
        let coming = (start..end).find(|&i| line.is(i, &COMING));
        let subject = start..coming.map_or(end, |i| i + 1);
        let named = subject.clone().any(|i| {
            line.capital(i)
                && line.content(i)
                && (matches!(line.key(i + 1), "is" | "will" | "can" | "has" | "arrives" | "comes" | "joins" | "leaves"))
        });
        let group = line.has(start..coming.unwrap_or(end), &ALL_OF_US)
            || line.has(start..coming.unwrap_or(end), &AFFAIRS)
            || line.has(start..coming.unwrap_or(end), &MOVES);
        let continues = personal;
        personal = !group && (personal || coming.is_some() && (named || line.has(subject, &ONE_PERSON)));
        match own.last_mut() {
            Some(last) if personal && continues => last.end = end,
            _ if personal => own.push(start..end),
            _ => shared.push(line.quote(start..line.all().end.min(end + 1))),
        }
        personal &= !line.ends_sentence(end);
        start = end + 1;
    }
    (shared.join(" "), own.into_iter().map(|span| line.quote(span).into()).collect())
}

/// Reads exclusions such as "Don't invite Bob". Their tokens are claimed, so that they reach no title or draft.
pub fn left_out(line: &mut Line) -> Vec<String> {
    let mut found = Vec::new();
    for i in line.all() {
        let (start, mut end) = match (line.after(i, &UNASKED), line.after(i, &UNINVITED)) {
            _ if !line.free(i) => continue,
            (Some(end), _) => (i, end),
            (_, Some(end)) => {
                let name = line.around(i, |at| line.ends_clause(at) || !line.free(at) || line.key(at) == "but");
                (name.start, end)
            }
            _ => continue,
        };
        // The list of names continues past a comma or an "and".
        let joint = |at: usize| line.key(at) == "," || line.joins(at);
        let more = |at: usize| {
            line.free(at + 1) && (line.capital(at + 1) || matches!(line.key(at + 1), "his" | "her" | "their"))
        };
        while line.free(end) && if joint(end) { more(end) } else { !line.ends_clause(end) } {
            end += 1;
        }
        found.push(format!("{}.", capitalised(line.quote(start..end))));
        let lead = (0..start).rev().take_while(|&at| line.free(at) && line.is(at, &FILLERS)).count();
        line.claim(start - lead..end, Role::Aside);
    }
    found
}

/// Whether a change cancels the whole plan, rather than one day, place or part of it.
pub fn calls_off(line: &Line, known: &Facts) -> bool {
    let topic = stems(&known.topic);
    let parts = known.things.iter().map(|thing| &thing.label).chain(known.money.iter().map(|money| &money.label));
    let parts: Vec<_> =
        parts.chain(known.when.occasions[1..].iter().map(|one| &one.label)).flat_map(|label| stems(label)).collect();
    let series = matches!(known.when.main().days, Some(Days::Series { .. }));
    line.all().any(|i| {
        let Some(end) = line.after(i, &CALLED_OFF) else { return false };
        let clause = line.phrase(i);
        let clause = clause.start..(end..clause.end).find(|&at| line.is(at, &REASON)).unwrap_or(clause.end);
        let words = || clause.clone().filter(|at| !(i..end).contains(at));
        let whole = |at: usize| {
            line.is(at, &THE_WHOLE)
                || overlap(line.key(at), &topic) > 0
                || line.is(at, &AFFAIRS) && overlap(line.key(at), &parts) == 0
        };
        let idle =
            |at: usize| !line.content(at) && line.key(at) != "not" || line.is(at, &FILLERS) || line.is(at, &PADDING);
        let one_day = series && words().any(|at| line.plays(at, Role::Time));
        let bare = words().all(|at| line.free(at) && !line.shaped(at, Shape::Number));
        words().all(|at| whole(at) || idle(at)) && (bare || words().any(whole)) && !one_day
    })
}

/// Whether token `i` is in a phrase that cancels something.
pub fn in_cancellation(line: &Line, i: usize) -> bool {
    line.has(line.phrase(i), &CALLED_OFF)
}
