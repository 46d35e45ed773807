//! Side remarks in a line: one person's own arrival or departure, who is excluded, and cancellation of the whole plan.

use std::ops::Range;

use super::{facts::GoalFacts, things::FILLERS};
use crate::{
    lexicon::{
        line::{TokenizedLine, Vocabulary, shared_stem_count, stems},
        tokens::{TokenRole, TokenShape},
        words::{GOAL_KINDS, MOVES},
    },
    text::capitalised,
    timing::days::Days,
};

static ARRIVAL_WORDS: Vocabulary = Vocabulary::new(
    "late early arrive arrives arriving arrival leave leaves leaving join joins joining come comes coming be_there
      get_there gets_there delayed only_make only_stay
    | komme kommt verspate verspatung | arrive arriverai retard | llego llegare llega | arrivo arrivero ritardo
    | chego chegarei atrasado atrasada | kom komt",
);
static ONE_PERSON: Vocabulary = Vocabulary::new(
    "i i'll i'm i'd i've im my he she he'll she'll he's she's arriving running_late | ich | je j' | yo llego llegare
    | io arrivo arrivero sono | eu chego chegarei | ik",
);
static ALL_OF_US: Vocabulary = Vocabulary::new(
    "we we'll we're let's everyone everybody start starts make_it move push | wir | nous on | nosotros | noi | we wij",
);
static DO_NOT_INVITE: Vocabulary = Vocabulary::new(
    "don't_invite dont_invite do_not_invite not_invite never_invite not_inviting without_inviting uninvite don't_tell
      do_not_tell without_telling don't_mention do_not_mention don't_ask do_not_ask don't_email do_not_email
    | | n'_invitez_pas ne_pas_inviter | no_invitar no_invites no_inviteis | non_invitare | nao_convidar nao_convide",
);
/// Phrases that follow the name, as in "Bob is not invited".
static UNINVITED: Vocabulary = Vocabulary::new(
    "not_invited isn't_invited aren't_invited | nicht_einladen nicht_eingeladen | | | | | niet_uitnodigen",
);
static CALLED_OFF: Vocabulary = Vocabulary::new(
    "cancelled canceled cancel cancelling canceling is_off it's_off called_off call_off call_it_off calling_it_off
      not_happening isn't_happening not_going_ahead scrapped
    | abgesagt fallt_aus | annule annulee | cancelado cancelada cancela | annullato annullata | cancelado cancelada
    | afgelast geannuleerd gaat_niet_door",
);
static WHOLE_PLAN: Vocabulary =
    Vocabulary::new("it it's everything whole_thing plan plans event | alles es | tout | todo | tutto | tudo | alles");
static PADDING: Vocabulary = Vocabulary::new(
    "has have been being had am i'm sorry sadly unfortunately whole thing all change tonight's | leider wurde wird
    | ete | ha sido se queda | stata stato | foi esta | helaas",
);
static REASON: Vocabulary =
    Vocabulary::new("because due as since so | wegen weil | car | porque por | perche | porque | wegens");
pub static BACK_ON: Vocabulary = Vocabulary::new("back_on on_again not_cancelled not_canceled isn't_cancelled");

/// Splits a change into the text that concerns the group and the clauses about one person's own times.
pub fn split_personal_times(line: &TokenizedLine) -> (String, Vec<String>) {
    let mut shared = Vec::new();
    let mut own = Vec::<Range<usize>>::new();
    let mut start = 0;
    let mut personal = false;
    while start < line.indices().end {
        let turns = |i: usize| line.ends_clause(i) || matches!(line.key(i), "so" | "but" | "and");
        let end = (start..line.indices().end).find(|&i| turns(i)).unwrap_or(line.indices().end);
        let coming = (start..end).find(|&i| line.matches_at(i, &ARRIVAL_WORDS));
        let subject = start..coming.map_or(end, |i| i + 1);
        let named = subject.clone().any(|i| {
            line.is_capitalised(i)
                && line.is_content_word(i)
                && (matches!(line.key(i + 1), "is" | "will" | "can" | "has" | "arrives" | "comes" | "joins" | "leaves"))
        });
        let group = line.contains(start..coming.unwrap_or(end), &ALL_OF_US)
            || line.contains(start..coming.unwrap_or(end), &GOAL_KINDS)
            || line.contains(start..coming.unwrap_or(end), &MOVES);
        let continues = personal;
        personal = !group && (personal || coming.is_some() && (named || line.contains(subject, &ONE_PERSON)));
        match own.last_mut() {
            Some(last) if personal && continues => last.end = end,
            _ if personal => own.push(start..end),
            _ => shared.push(line.source_text(start..line.indices().end.min(end + 1))),
        }
        personal &= !line.ends_sentence(end);
        start = end + 1;
    }
    (shared.join(" "), own.into_iter().map(|span| line.source_text(span).into()).collect())
}

/// Reads exclusions such as "Don't invite Bob". Their tokens are claimed, so that they reach no title or draft.
pub fn read_exclusions(line: &mut TokenizedLine) -> Vec<String> {
    let mut found = Vec::new();
    for i in line.indices() {
        let (start, mut end) = match (line.match_end(i, &DO_NOT_INVITE), line.match_end(i, &UNINVITED)) {
            _ if !line.is_unclaimed(i) => continue,
            (Some(end), _) => (i, end),
            (_, Some(end)) => {
                let name =
                    line.span_around(i, |at| line.ends_clause(at) || !line.is_unclaimed(at) || line.key(at) == "but");
                (name.start, end)
            }
            _ => continue,
        };
        // The list of names continues past a comma or an "and".
        let joint = |at: usize| line.key(at) == "," || line.is_conjunction(at);
        let more = |at: usize| {
            line.is_unclaimed(at + 1)
                && (line.is_capitalised(at + 1) || matches!(line.key(at + 1), "his" | "her" | "their"))
        };
        while line.is_unclaimed(end) && if joint(end) { more(end) } else { !line.ends_clause(end) } {
            end += 1;
        }
        found.push(format!("{}.", capitalised(line.source_text(start..end))));
        let lead = (0..start).rev().take_while(|&at| line.is_unclaimed(at) && line.matches_at(at, &FILLERS)).count();
        line.claim(start - lead..end, TokenRole::Aside);
    }
    found
}

/// Whether a change cancels the whole plan, rather than one day, place or part of it.
pub fn cancels_plan(line: &TokenizedLine, known: &GoalFacts) -> bool {
    let topic = stems(&known.topic);
    let parts = known.things.iter().map(|thing| &thing.label).chain(known.money.iter().map(|money| &money.label));
    let parts: Vec<_> = parts
        .chain(known.when.occasions[1..].iter().map(|occasion| &occasion.label))
        .flat_map(|label| stems(label))
        .collect();
    let series = matches!(known.when.main().days, Some(Days::Series { .. }));
    line.indices().any(|i| {
        let Some(end) = line.match_end(i, &CALLED_OFF) else { return false };
        let clause = line.phrase(i);
        let clause = clause.start..(end..clause.end).find(|&at| line.matches_at(at, &REASON)).unwrap_or(clause.end);
        let words = || clause.clone().filter(|at| !(i..end).contains(at));
        let whole = |at: usize| {
            line.matches_at(at, &WHOLE_PLAN)
                || shared_stem_count(line.key(at), &topic) > 0
                || line.matches_at(at, &GOAL_KINDS) && shared_stem_count(line.key(at), &parts) == 0
        };
        let idle = |at: usize| {
            !line.is_content_word(at) && line.key(at) != "not"
                || line.matches_at(at, &FILLERS)
                || line.matches_at(at, &PADDING)
        };
        let one_day = series && words().any(|at| line.has_role(at, TokenRole::Time));
        let bare = words().all(|at| line.is_unclaimed(at) && !line.has_shape(at, TokenShape::Number));
        words().all(|at| whole(at) || idle(at)) && (bare || words().any(whole)) && !one_day
    })
}

/// Whether token `i` is in a phrase that cancels something.
pub fn in_cancellation(line: &TokenizedLine, i: usize) -> bool {
    line.contains(line.phrase(i), &CALLED_OFF)
}
