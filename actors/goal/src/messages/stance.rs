//! Reads which needs a whisper asks for, and which it backs out of.

use wardroom_schema::{
    NeedId,
    room::{Intent, Need},
};

use super::change::{REFUSES, named_needs};
use crate::lexicon::line::{Language, TokenizedLine, Vocabulary};

static TAKES: Vocabulary = Vocabulary::new(
    "i'd_rather i_would_rather i'll i_will i_can i_could i_prefer i'd_prefer i'd_like i'd_love i_want happy_to
      glad_to let_me give_me i_volunteer put_me_down i_don't_mind i_wouldn't_mind leave
    | ich_ubernehme ich_mache ich_kann lieber gern gerne | je_prends je_prefere je_peux je_m'occupe
    | prefiero me_encargo puedo | preferisco mi_occupo posso | prefiro posso fico_com | ik_doe ik_kan liever",
);
static CONTRAST_WORDS: Vocabulary =
    Vocabulary::new("but though however rather_than instead_of if | aber | mais | pero | ma | mas | maar");
static AGREES: Vocabulary = Vocabulary::new(
    "agree agreed yes fine ok okay sounds_good works_for_me | einverstanden ja | d'_accord oui | de_acuerdo vale
    | d'_accordo | concordo | akkoord",
);
static DISAGREES: Vocabulary = Vocabulary::new(
    "disagree don't_agree do_not_agree not_ok not_fine unfair not_fair object | nicht_einverstanden | pas_d'_accord",
);

pub struct Stance {
    pub intent: Intent,
    pub takes: Vec<NeedId>,
    pub drops: Vec<NeedId>,
}

/// What a whisper does to its speaker's own offers.
pub fn stance(text: &str, needs: &[Need]) -> Stance {
    let line = TokenizedLine::new(text, Language::English);
    let (mut takes, mut drops) = (Vec::new(), Vec::new());
    let question = line.indices().any(|i| line.key(i) == "?");
    let mut start = 0;
    let mut taking = None;
    while start < line.indices().end {
        let turns = |i: usize| {
            line.ends_clause(i)
                || line.matches_at(i, &CONTRAST_WORDS)
                || matches!(line.key(i), "not" | "than")
                    && line.is_content_word(i - 1)
                    && !line.matches_at(i - 1, &TAKES)
                    && !matches!(line.key(i - 1), "rather" | "do" | "can" | "will" | "i'm" | "am" | "prefer")
                || line.key(i) == "i" && line.is_conjunction(i - 1)
        };
        let end = (start + 1..line.indices().end).find(|&i| turns(i)).unwrap_or(line.indices().end);
        let willing = (start..end).any(|i| line.key(i) == "mind");
        // "Ben should do the budget" and "the budget is not enough" say nothing of the speaker's own offers.
        let theirs = (start..end).any(|i| {
            matches!(
                line.key(i),
                "you" | "he" | "she" | "they" | "should" | "is" | "are" | "think" | "know" | "understand" | "sure"
            )
        }) || line.key(start) == "if";
        let others = line.language == Language::English
            && (start + 1..end).any(|i| {
                line.matches_at(i, &REFUSES)
                    && line.is_capitalised(i - 1)
                    && !line.key(i - 1).starts_with("i'")
                    && !matches!(line.key(i - 1), "i" | "please")
            });
        let theirs = theirs || others;
        taking = match () {
            _ if (line.contains(start..end, &REFUSES) || line.key(start) == "than") && !willing => {
                (!theirs).then_some(false)
            }
            _ if line.contains(start..end, &TAKES)
                && !theirs
                && (line.key(start) != "leave" || line.key(end - 1) == "me") =>
            {
                Some(true)
            }
            // "I can do the list, the budget and the invitation."
            _ => taking
                .filter(|_| line.key(start) == "," && end - start <= 6 && !theirs && !line.is_capitalised(start + 1)),
        };
        match taking {
            Some(true) => takes.extend(named_needs(&line, start..end, needs)),
            Some(false) => drops.extend(named_needs(&line, start..end, needs)),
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
        _ if line.contains(line.indices(), &DISAGREES) => Intent::Disagree,
        _ if line.contains(line.indices(), &AGREES) && !line.contains(line.indices(), &CONTRAST_WORDS) => Intent::Agree,
        _ => Intent::Caveat,
    };
    Stance { intent, takes, drops }
}
