//! The places that a line names.

use wardroom_schema::room::Provenance;

use crate::lexicon::{
    line::{Language, TokenizedLine, Vocabulary},
    tokens::{TokenRole, TokenShape},
    words::{
        ARTICLES, DOCUMENT_WORDS, FROM, FUNCTION_WORDS, GOAL_KINDS, IS_OFF, MONEY_WORDS, MOVES, NOT, OR, PLACE_WORDS,
    },
};

static AT: Vocabulary = Vocabulary::new(
    "at in near on | in im bei beim am an auf | a au aux chez dans en sur | en | a al alla all' in da nel presso
    | em no na | in bij op | @",
);
static WITHIN: Vocabulary = Vocabulary::new("in near to | in nach | a en | en | a in | em | in naar");
static TO: Vocabulary = Vocabulary::new("to into | nach ins zum zur | a au vers | a al | a al | para ao a | naar");
static GOING: Vocabulary = Vocabulary::new(
    "go going drive driving fly flying ride walk head heading visit outing tour train weekend switch switching
    | fahren fahrt | aller week_-_end | ir vamos | andare | ir vamos | gaan",
);
static VENUES: Vocabulary = Vocabulary::new(
    "home house place flat apartment office park garden backyard yard beach lake river library school hall centre
      center church pub bar cafe restaurant gym pool court field pitch studio room kitchen cabin cottage campsite
      hotel hostel museum cinema theatre theater station airport mountains coast woods rooftop clubhouse club
      campus playground market square shelter warehouse garage street road avenue lane st rd ave zoom teams discord
      skype meet cafeteria canteen lab farm zoo stadium
    | hause park garten buro see strand | maison parc jardin bureau plage salle restaurant lac bibliotheque
    | casa parque jardin oficina playa restaurante biblioteca
    | casa parco giardino ufficio spiaggia ristorante pizzeria trattoria
    | casa parque jardim escritorio praia restaurante | huis park tuin kantoor strand restaurant",
);
/// Capitalised words that can follow "in" or "at" but are not places.
static NON_PLACES: Vocabulary = Vocabulary::new(
    "i english german french spanish italian portuguese dutch japanese chinese python rust java javascript q spring
      summer autumn fall winter christmas easter halloween thanksgiving advance total least most github linux
      windows android ios pdf
    | hohe wert voraus sommer winter herbst fruhling abend morgen nachmittag vormittag ende anfang wochenende
      geburtstag ordnung",
);
static NAME_CONNECTORS: Vocabulary = Vocabulary::new(
    "of the upon | am der | de du des la le d' l' | de del la los | di del della | de do da dos | van de den | & -",
);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum PlaceRole {
    /// Where the main occasion happens, or one of the places where it might.
    Venue,
    /// Offered with "or", or with "maybe".
    Option,
    /// Where a move or a journey begins.
    Start,
    /// Where something other than the main occasion happens.
    Secondary,
    RuledOut,
}

#[derive(Clone, Debug, PartialEq)]
pub struct NamedPlace {
    pub name: String,
    pub role: PlaceRole,
    pub origin: Provenance,
    /// A town or the like, in which a venue has yet to be found.
    pub is_area: bool,
    /// The index of the token that introduces the place.
    pub at: usize,
}

impl NamedPlace {
    pub fn is_possible(&self) -> bool {
        self.role != PlaceRole::RuledOut
    }

    pub fn is_a_home(&self) -> bool {
        let last = self.name.rsplit(' ').next().unwrap_or_default();
        matches!(last, "home" | "place" | "house" | "flat" | "apartment" | "Hause" | "maison" | "casa" | "huis")
    }
}

/// The end of the name of a place that starts at `i`. A name in lower case counts only if it is `expected`.
fn name_end(line: &TokenizedLine, i: usize, expected: bool) -> Option<usize> {
    let start = if line.is_capitalised(i) && !line.is_capitalised(i + 1) {
        i
    } else {
        line.match_end(i, &ARTICLES).unwrap_or(i)
    };
    let numbered = line.integer(start).is_some() && line.is_capitalised(start + 1);
    let start = start + usize::from(numbered);
    if !line.is_content_word(start)
        || [&NON_PLACES, &MONEY_WORDS, &DOCUMENT_WORDS].iter().any(|words| line.matches_at(start, words))
    {
        return None;
    }
    let words =
        (start..start + 4).take_while(|&at| line.is_content_word(at) || line.key(at) == "-" && line.is_attached(at));
    let mut end = words.clone().filter(|&at| line.matches_at(at, &VENUES)).last().map(|at| at + 1);
    let proper = |at: usize| {
        line.is_unclaimed(at) && line.is_capitalised(at) && line.key(at) != "i" && !line.matches_at(at, &MONEY_WORDS)
    };
    if end.is_none() && (proper(start) || line.key(start).ends_with("'s") && words.count() == 1) {
        end = Some(start + 1);
    }
    let mut end = end.or((expected && start == i).then_some(start + 1))?;
    while end < start + 8 {
        let pair = line.key(i) == "the" && line.key(end) == "and" && !line.is_content_word(end + 2); // The Fox and Hounds.
        let inside = line.skip(end + usize::from(pair), &NAME_CONNECTORS);
        let spaced = line.key(end) == "-" && !line.is_attached(end);
        let house = line.number_text(end).is_some_and(|n| n.len() < 4)
            && (!line.is_content_word(end + 1) || line.is_attached(end + 1));
        end = match () {
            _ if proper(inside)
                && !spaced
                && (line.language != Language::German || inside > end || !line.matches_at(end - 1, &VENUES)) =>
            {
                inside + 1
            }
            _ if house || line.is_unclaimed(end) && line.is_attached(end) && line.has_shape(end, TokenShape::Word) => {
                end + 1
            }
            _ => break,
        };
    }
    Some(end)
}

pub(crate) fn read(line: &mut TokenizedLine, origin: Provenance) -> Vec<NamedPlace> {
    let mut found = Vec::<NamedPlace>::new();
    let mut last_end = usize::MAX;
    for i in line.indices() {
        if !line.is_unclaimed(i) {
            continue;
        }
        let earlier = || line.clause(i).start..i;
        let travels = |at: usize| {
            line.matches_at(at, &GOING)
                || line.matches_at(at, &MOVES)
                || matches!(line.lookup(at, &GOAL_KINDS), Some((2 | 3, _)))
        };
        let chained = last_end == i || last_end.checked_add(1) == Some(i) && line.key(last_end) == ",";
        let labelled = line.is_preceded_by(i + 1, &PLACE_WORDS)
            && matches!(line.key(i), ":" | "is" | "now" | "ist")
            && line.key(i + 1) != "now";
        let (mut role, expected) = match () {
            _ if chained
                && (line.matches_at(i, &OR)
                    || line.key(i) == ","
                        && line.contains(i..line.span_around(i, |at| line.ends_sentence(at)).end.min(i + 6), &OR)) =>
            {
                (PlaceRole::Option, false)
            }
            _ if chained && line.key(i) == "," => continue,
            _ if labelled => (PlaceRole::Venue, true),
            _ if line.matches_at(i, &TO) && (last_end == i || earlier().any(travels)) => (
                PlaceRole::Venue,
                line.key_before(i) == "trip" && !line.is_content_word(i + 2) && !line.matches_at(i + 2, &ARTICLES),
            ),
            _ if line.matches_at(i, &AT) && line.key(i) != "on" => (PlaceRole::Venue, false),
            _ if line.key(i) == "on" && (i + 1..i + 4).any(|at| line.matches_at(at, &VENUES)) => {
                (PlaceRole::Venue, false)
            }
            _ if line.matches_at(i, &FROM)
                && (line.language == Language::English && earlier().any(travels)
                    || name_end(line, i + 1, false)
                        .is_some_and(|end| line.matches_at(end, &TO) && name_end(line, end + 1, false).is_some())) =>
            {
                (PlaceRole::Start, false)
            }
            _ if line.key(i) == "but" && line.key_before(i) == "anywhere" => (PlaceRole::RuledOut, false),
            _ if (origin == Provenance::Change || line.key(i + 1).ends_with("'s") && !line.is_content_word(i + 2))
                && line.match_ending_at(i + 1, &NOT).is_some()
                && line.is_capitalised(i + 1) =>
            {
                (PlaceRole::RuledOut, false)
            }
            _ => {
                // "Luigi's is closed."
                if let Some(end) = name_end(line, i, false).filter(|&end| {
                    earlier().is_empty() && line.matches_at(end, &IS_OFF) && !line.matches_at(end - 1, &GOAL_KINDS)
                }) {
                    found.push(NamedPlace {
                        name: line.source_text(i..end).into(),
                        role: PlaceRole::RuledOut,
                        origin,
                        is_area: false,
                        at: i,
                    });
                    line.claim(i..end, TokenRole::Place);
                }
                continue;
            }
        };
        let start = if role == PlaceRole::Option { line.skip(i + 1, &AT) } else { i + 1 };
        let Some(end) = name_end(line, start, expected) else { continue };
        let hedged = earlier().any(|at| {
            matches!(line.key(at), "maybe" | "perhaps" | "possibly" | "probably" | "somewhere" | "vielleicht")
        });
        if line.is_preceded_by(i, &NOT) || role == PlaceRole::Start && origin == Provenance::Change {
            role = PlaceRole::RuledOut;
        } else if hedged && role == PlaceRole::Venue {
            role = PlaceRole::Option;
        }
        // "Chez Marie" and "bei Anna" are places; Marie and Anna are not.
        let keeps_preposition = matches!(line.key(i), "chez" | "bei" | "bij" | "near")
            || line.key(i) == "da" && line.language == Language::Italian;
        let name = line.source_text(if keeps_preposition { i } else { start }..end).to_string();
        match found.last_mut().filter(|_| chained) {
            Some(last) if role == PlaceRole::Option && last.role == PlaceRole::RuledOut => role = PlaceRole::RuledOut,
            Some(last) if role == PlaceRole::Option => last.role = PlaceRole::Option,
            // "At Luigi's in Soho" is one place.
            Some(last)
                if role == PlaceRole::Venue
                    && last.role != PlaceRole::Start
                    && last_end == i
                    && line.matches_at(i, &FUNCTION_WORDS) =>
            {
                last.name = format!("{} {}", last.name, line.source_text(i..end));
                line.claim(i..end, TokenRole::Place);
                last_end = end;
                continue;
            }
            _ => {}
        }
        if found.len() < 12 && found.iter().all(|place| place.name != name) {
            let is_area =
                line.matches_at(i, &WITHIN) && !line.contains(start..end, &VENUES) && !line.key(start).ends_with("'s");
            found.push(NamedPlace { name, role, origin, is_area, at: i });
        }
        line.claim(i..end, TokenRole::Place);
        last_end = end;
    }
    found
}
