//! Decides whether a member's line announces a change, and which needs the change affects.

use std::ops::Range;

use jiff::tz::TimeZone;
use wardroom_schema::{
    NeedId, Timestamp,
    room::{Need, NeedKind},
};

use crate::{
    lexicon::{
        line::{Language, TokenizedLine, Vocabulary, stems},
        tokens::TokenShape,
        words::{DOCUMENT_WORDS, GOAL_KINDS, IS_OFF, LIST_WORDS, MONEY_WORDS, PLACE_WORDS, TIME_WORDS},
    },
    reading::facts::GoalFacts,
};

/// Headings that announce a change only when a colon or a dash follows them.
static HEADINGS: Vocabulary = Vocabulary::new(
    "change changed correction new_plan new_date new_time new_place new_venue new_budget | anderung neuer_termin
    | changement | cambio | cambio modifica | mudanca alteracao | wijziging",
);
static OPENINGS: Vocabulary = Vocabulary::new(
    "change_of_plan change_of_plans plans_have_changed plans_changed the_plan_has_changed | plananderung
    | changement_de_programme changement_de_plan | cambio_de_planes cambio_de_plan | cambio_di_programma
    | mudanca_de_planos",
);
static GREETINGS: Vocabulary = Vocabulary::new(
    "ok okay so sorry fyi heads_up hey hi all everyone folks update small quick big | achtung | attention",
);
static CHANGED: Vocabulary = Vocabulary::new(
    "is_now are_now is_moved moves_to moved_to moved_from moves_from has_moved has_changed changed_to is_postponed
      been_postponed postponed_to rescheduled pushed_to pushed_back now_starts now_costs went_up_to increased_to
      reduced_to cut_to we're_now
    | ist_jetzt verschoben verlegt | est_maintenant est_deplace est_reporte passe_a
    | ahora_es es_ahora se_pasa_al se_aplaza | e_spostata e_spostato ora_e | agora_e passou_para foi_adiado
    | is_nu verplaatst",
);
/// Phrases that mark a line as not meant for the room, even under a change heading.
static PRIVATE: Vocabulary = Vocabulary::new(
    "don't_tell do_not_tell dont_tell between_us between_you_and_me keep_this keep_it_quiet keep_it_to secret
      secretly private privately confidential off_the_record don't_share do_not_share don't_say do_not_say
      don't_mention do_not_mention don't_announce note_to_self just_for_you not_yet nobody_knows only_you don't_let
      don't_post
    | unter_uns geheim vertraulich sag_nichts nicht_weitersagen | entre_nous ne_dis confidentiel
    | entre_nosotros no_digas no_le_digas secreto | tra_noi non_dire segreto
    | entre_nos nao_conte nao_diga segredo | onder_ons geheim niet_vertellen | ? ¿",
);
static UNSURE: Vocabulary = Vocabulary::new(
    "if maybe might perhaps could would should suppose wonder wondering worried worry afraid hope wish think guess
      unless whether probably possibly heard apparently rumour rumor seems in_case not_sure i'd hate glad annoyed
      honestly
    | vielleicht wenn falls konnte glaube | peut_-_etre si pourrait | quizas si tal_vez creo | forse se
    | talvez se acho | misschien als",
);
static WITHDRAWS: Vocabulary = Vocabulary::new(
    "i_can't i_cant i_cannot i_can_not i_can_no_longer i_won't i_will_not i'm_out i_am_out i_have_to_drop
      i_need_to_drop i'm_dropping i_have_to_pull_out i'm_pulling_out i_withdraw count_me_out i'm_not_able
      i'm_unable i'm_no_longer i_am_no_longer i_have_to_back_out someone_else take_me_off i'm_not_doing
    | ich_kann_nicht nicht_mehr ich_falle_aus | je_ne_peux | no_puedo | non_posso | nao_posso
    | ik_kan_niet niet_meer",
);
static ANY_MORE: Vocabulary =
    Vocabulary::new("any_more anymore no_longer after_all | nicht_mehr | plus | ya_no | piu | mais | niet_meer");
pub static REFUSES: Vocabulary = Vocabulary::new(
    "not can't cant cannot won't don't dont never no rather_than instead_of hate unable except anything_but drop
      someone_else take_me_off
    | nicht kein keine ungern | pas | no | non | nao | niet geen",
);

pub struct ChangeImpact {
    pub touched: Vec<NeedId>,
    pub withdraws: bool,
    pub moves_the_time: bool,
}

/// Reads a change with no goal, at a fixed time and zone: which kinds of fact it holds does not depend on those.
fn standalone_facts(text: &str) -> GoalFacts {
    const SOME_DAY: Timestamp = Timestamp(1_800_000_000_000);
    GoalFacts::of_goal("", &TimeZone::UTC, SOME_DAY).of_change(text, &TimeZone::UTC, SOME_DAY)
}

fn vocabulary_of(kind: NeedKind) -> &'static Vocabulary {
    match kind {
        NeedKind::Place => &PLACE_WORDS,
        NeedKind::Schedule => &TIME_WORDS,
        NeedKind::Budget => &MONEY_WORDS,
        NeedKind::List => &LIST_WORDS,
        NeedKind::Draft => &DOCUMENT_WORDS,
    }
}

/// Whether a line clearly announces that something agreed has changed. A false positive would publish a private line,
/// so any doubtful case returns false.
pub fn announces_change(text: &str) -> bool {
    let line = TokenizedLine::new(text, Language::English);
    if line.contains(line.indices(), &PRIVATE) {
        return false;
    }
    let start = line
        .indices()
        .find(|&i| {
            line.has_shape(i, TokenShape::Word) && !line.matches_at(i, &GREETINGS) && line.key(i) != "up"
                || line.matches_at(i, &OPENINGS)
        })
        .unwrap_or(0);
    let heading = line
        .match_end(start, &HEADINGS)
        .filter(|&end| line.key(end) == ":" || line.key(end) == "-" && !line.is_attached(end + 1));
    let heading = line.match_end(start, &OPENINGS).filter(|&end| line.ends_clause(end)).or(heading);
    if heading.is_some_and(|end| line.key(end) == ":" && end + 1 < line.indices().end) {
        return true;
    }
    if line.contains(line.indices(), &UNSURE) {
        return false;
    }
    // Without a heading, a second clause is likely to be a reason, which may be private.
    let clause = line.clause(start);
    let is_only_clause = (clause.end..line.indices().end).all(|i| {
        !line.is_content_word(i) || line.matches_at(i, &GREETINGS) || matches!(line.key(i), "not" | "instead")
    });
    let reasoned = line.indices().any(|i| {
        matches!(
            line.key(i),
            "because" | "since" | "cos" | "weil" | "parce" | "porque" | "perche" | "omdat" | "and" | "but"
        )
    });
    let personal = line.indices().any(|i| {
        matches!(line.key(i), "my" | "i" | "me" | "mein" | "meine" | "mon" | "mi" | "meu" | "mijn" | "his" | "her")
    });
    let facts = standalone_facts(text);
    let job = [&PLACE_WORDS, &MONEY_WORDS, &LIST_WORDS, &DOCUMENT_WORDS, &TIME_WORDS]
        .iter()
        .any(|words| line.contains(clause.clone(), words));
    let shared =
        job || line.contains(clause.clone(), &GOAL_KINDS) || matches!(line.key(start), "it" | "it's" | "we" | "we're");
    let stated =
        facts.when.has_time_info() || !facts.money.is_empty() || !facts.places.is_empty() || facts.head_count.is_some();
    let denied = clause.clone().take_while(|&i| !line.matches_at(i, &CHANGED)).any(|i| line.matches_at(i, &REFUSES));
    let changed = line.contains(clause.clone(), &CHANGED) && stated && shared && !personal && !denied;
    let doing = job
        || clause.clone().any(|i| {
            matches!(line.key(i), "do" | "bring" | "write" | "book" | "make" | "host") && line.key(i + 1) != "this"
        });
    let afford = clause
        .clone()
        .any(|i| matches!(line.key(i), "afford" | "stand" | "pay" | "bear" | "face" | "trust" | "deal" | "cope"));
    let withdraws = line.contains(clause.clone(), &WITHDRAWS) && line.contains(clause, &ANY_MORE) && doing && !afford;
    heading.is_some_and(|end| end + 1 < line.indices().end) || is_only_clause && !reasoned && (changed || withdraws)
}

/// The needs that a span names: by a word that only one title has, or by their kind.
pub fn named_needs(line: &TokenizedLine, span: Range<usize>, needs: &[Need]) -> Vec<NeedId> {
    static VERBS: Vocabulary = Vocabulary::new("set settle work out share make find get take");
    // A list's things are in its detail.
    let things = |need: &Need| if need.kind == NeedKind::List { stems(&need.detail) } else { Vec::new() };
    let titles: Vec<_> = needs.iter().map(|need| [stems(&need.title), things(need)].concat()).collect();
    let mut words: Vec<_> = span
        .clone()
        .filter(|&i| !line.matches_at(i, &VERBS) && !line.matches_at(i, &GOAL_KINDS))
        .flat_map(|i| stems(line.key(i)))
        .collect();
    words.retain(|word| titles.iter().filter(|title| title.contains(word)).count() == 1);
    let titled: Vec<_> = needs
        .iter()
        .zip(&titles)
        .filter(|(_, title)| words.iter().any(|word| title.contains(word)))
        .map(|(need, _)| need)
        .collect();
    let by_kind = |need: &Need| {
        let spoken = line.contains(span.clone(), vocabulary_of(need.kind))
            || need.kind == NeedKind::Draft && span.clone().any(|i| matches!(line.key(i), "write" | "writing"));
        spoken && titled.iter().all(|other| other.kind != need.kind)
    };
    needs.iter().filter(|need| titled.contains(need) || by_kind(need)).map(|need| need.id).collect()
}

/// Which of the live needs a change touches, and whether its speaker, who holds `own`, is backing out of them.
pub fn read_change(text: &str, needs: &[Need], own: &[NeedId]) -> ChangeImpact {
    use NeedKind::*;
    let line = TokenizedLine::new(text, Language::English);
    let facts = standalone_facts(text);
    let named = named_needs(&line, line.indices(), needs);
    let stated: [(bool, &[NeedKind]); 6] = [
        (facts.when.has_time_info() || facts.when.length.is_some(), &[Schedule, Draft]),
        (!facts.money.is_empty() || facts.head_count.is_some(), &[Budget, Draft]),
        (!facts.places.is_empty(), &[Place, Schedule, Draft]),
        (
            !facts.things.is_empty() || !facts.dropped.is_empty() && !line.contains(line.indices(), &IS_OFF),
            &[List, Draft],
        ),
        (!facts.unparsed_changes.is_empty() || !facts.exclusions.is_empty(), &[Schedule, Draft]),
        (facts.cancelled, &[Place, Schedule, Budget, List, Draft]),
    ];
    let held = |id: &NeedId| own.contains(id);
    let all = || needs.iter().map(|need| need.id);
    if line.contains(line.indices(), &WITHDRAWS) {
        // "I can't do Friday" rules out a day, and does not withdraw from a task.
        let other = !named.is_empty() || stated[..3].iter().any(|(said, _)| *said);
        let given_up: Vec<_> = all().filter(|id| held(id) && (!other || named.contains(id))).collect();
        if !given_up.is_empty() {
            return ChangeImpact { touched: given_up, withdraws: true, moves_the_time: false };
        }
    }
    // An unparsed change is quoted in schedules and drafts, unless it is only about a draft's wording.
    let unparsed =
        stated.iter().all(|(said, _)| !said) && needs.iter().any(|need| need.kind != Draft && named.contains(&need.id));
    let quotes = |need: &Need| {
        unparsed && matches!(need.kind, Schedule | Draft)
            || stated.iter().any(|(said, kinds)| *said && kinds.contains(&need.kind))
    };
    let touched: Vec<_> =
        needs.iter().filter(|need| named.contains(&need.id) || quotes(need)).map(|need| need.id).collect();
    let touched = if touched.is_empty() { all().collect() } else { touched };
    ChangeImpact { touched, withdraws: false, moves_the_time: facts.when.has_time_info() }
}
