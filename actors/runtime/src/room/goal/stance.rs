//! Reads which needs a whisper asks for, and which it backs out of.

use wardroom_schema::{
    NeedId,
    room::{Intent, Need},
};

use super::{
    change::{REFUSES, named},
    line::{Line, Tongue, Words},
};

static TAKES: Words = Words::new(
    "i'd_rather i_would_rather i'll i_will i_can i_could i_prefer i'd_prefer i'd_like i'd_love i_want happy_to
      glad_to let_me give_me i_volunteer put_me_down i_don't_mind i_wouldn't_mind leave
    | ich_ubernehme ich_mache ich_kann lieber gern gerne | je_prends je_prefere je_peux je_m'occupe
    | prefiero me_encargo puedo | preferisco mi_occupo posso | prefiro posso fico_com | ik_doe ik_kan liever",
);
static TURNS: Words = Words::new("but though however rather_than instead_of if | aber | mais | pero | ma | mas | maar");
static AGREES: Words = Words::new(
    "agree agreed yes fine ok okay sounds_good works_for_me | einverstanden ja | d'_accord oui | de_acuerdo vale
    | d'_accordo | concordo | akkoord",
);
static DISAGREES: Words = Words::new(
    "disagree don't_agree do_not_agree not_ok not_fine unfair not_fair object | nicht_einverstanden | pas_d'_accord",
);

pub struct Stance {
    pub intent: Intent,
    pub takes: Vec<NeedId>,
    pub drops: Vec<NeedId>,
}

/// What a whisper does to its speaker's own offers.
pub fn stance(text: &str, needs: &[Need]) -> Stance {
    let line = Line::new(text, Tongue::English);
    let (mut takes, mut drops) = (Vec::new(), Vec::new());
    let question = line.all().any(|i| line.key(i) == "?");
    let mut start = 0;
    let mut taking = None;
    while start < line.all().end {
        let turns = |i: usize| {
            line.ends_clause(i)
                || line.is(i, &TURNS)
                || matches!(line.key(i), "not" | "than")
                    && line.content(i - 1)
                    && !line.is(i - 1, &TAKES)
                    && !matches!(line.key(i - 1), "rather" | "do" | "can" | "will" | "i'm" | "am" | "prefer")
                || line.key(i) == "i" && line.joins(i - 1)
        };
        let end = (start + 1..line.all().end).find(|&i| turns(i)).unwrap_or(line.all().end);
        let willing = (start..end).any(|i| line.key(i) == "mind");
        // "Ben should do the budget" and "the budget is not enough" say nothing of the speaker's own offers.
        let theirs = (start..end).any(|i| {
            matches!(
                line.key(i),
                "you" | "he" | "she" | "they" | "should" | "is" | "are" | "think" | "know" | "understand" | "sure"
            )
        }) || line.key(start) == "if";
        let others = line.tongue == Tongue::English
            && (start + 1..end).any(|i| {
                line.is(i, &REFUSES)
                    && line.capital(i - 1)
                    && !line.key(i - 1).starts_with("i'")
                    && !matches!(line.key(i - 1), "i" | "please")
            });
        let theirs = theirs || others;
        taking = match () {
            _ if (line.has(start..end, &REFUSES) || line.key(start) == "than") && !willing => {
                (!theirs).then_some(false)
            }
            _ if line.has(start..end, &TAKES)
                && !theirs
                && (line.key(start) != "leave" || line.key(end - 1) == "me") =>
            {
                Some(true)
            }
            // "I can do the list, the budget and the invitation."
            _ => taking.filter(|_| line.key(start) == "," && end - start <= 6 && !theirs && !line.capital(start + 1)),
        };
        match taking {
            Some(true) => takes.extend(named(&line, start..end, needs)),
            Some(false) => drops.extend(named(&line, start..end, needs)),
            None => {}
        }
        start = end;
    }
    let only = |these: &[NeedId], those: &[NeedId]| -> Vec<_> {
        needs.iter().map(|need| need.id).filter(|id| these.contains(id) && !those.contains(id)).collect()
    };
    let (takes, drops) = (only(&takes, &drops), only(&drops, &takes));
    let intent = match () {
        _ if !takes.is_empty() => Intent::Trade,
        _ if !drops.is_empty() => Intent::Caveat,
        _ if question => Intent::Ask,
        _ if line.has(line.all(), &DISAGREES) => Intent::Disagree,
        _ if line.has(line.all(), &AGREES) && !line.has(line.all(), &TURNS) => Intent::Agree,
        _ => Intent::Caveat,
    };
    Stance { intent, takes, drops }
}
