//! The places that a line names.

use wardroom_schema::room::Provenance;

use super::{
    line::{Line, Tongue, Words},
    tokens::{Role, Shape},
    words::{AFFAIRS, ARTICLES, FROM, IS_OFF, LINKS, MONEY_TALK, MOVES, NOT, OR, PLACE_TALK, WRITINGS},
};

static AT: Words = Words::new(
    "at in near on | in im bei beim am an auf | a au aux chez dans en sur | en | a al alla all' in da nel presso
    | em no na | in bij op | @",
);
static WITHIN: Words = Words::new("in near to | in nach | a en | en | a in | em | in naar");
static TO: Words = Words::new("to into | nach ins zum zur | a au vers | a al | a al | para ao a | naar");
static GOING: Words = Words::new(
    "go going drive driving fly flying ride walk head heading visit outing tour train weekend switch switching
    | fahren fahrt | aller week_-_end | ir vamos | andare | ir vamos | gaan",
);
static VENUES: Words = Words::new(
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
static NOWHERE: Words = Words::new(
    "i english german french spanish italian portuguese dutch japanese chinese python rust java javascript q spring
      summer autumn fall winter christmas easter halloween thanksgiving advance total least most github linux
      windows android ios pdf
    | hohe wert voraus sommer winter herbst fruhling abend morgen nachmittag vormittag ende anfang wochenende
      geburtstag ordnung",
);
static INSIDE: Words = Words::new(
    "of the upon | am der | de du des la le d' l' | de del la los | di del della | de do da dos | van de den | & -",
);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Part {
    /// Where the main occasion happens, or one of the places where it might.
    Venue,
    /// Offered with "or", or with "maybe".
    Option,
    /// Where a move or a journey begins.
    Start,
    /// Where something other than the main occasion happens.
    Aside,
    RuledOut,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Place {
    pub name: String,
    pub part: Part,
    pub origin: Provenance,
    /// A town or the like, in which a venue has yet to be found.
    pub is_area: bool,
    /// The index of the token that introduces the place.
    pub at: usize,
}

impl Place {
    pub fn is_possible(&self) -> bool {
        self.part != Part::RuledOut
    }

    pub fn is_a_home(&self) -> bool {
        let last = self.name.rsplit(' ').next().unwrap_or_default();
        matches!(last, "home" | "place" | "house" | "flat" | "apartment" | "Hause" | "maison" | "casa" | "huis")
    }
}

/// The end of the name of a place that starts at `i`. A name in lower case counts only if it is `expected`.
fn name(line: &Line, i: usize, expected: bool) -> Option<usize> {
    let start = if line.capital(i) && !line.capital(i + 1) { i } else { line.after(i, &ARTICLES).unwrap_or(i) };
    let numbered = line.whole(start).is_some() && line.capital(start + 1);
    let start = start + usize::from(numbered);
    if !line.content(start) || [&NOWHERE, &MONEY_TALK, &WRITINGS].iter().any(|words| line.is(start, words)) {
        return None;
    }
    let words = (start..start + 4).take_while(|&at| line.content(at) || line.key(at) == "-" && line.glued(at));
    let mut end = words.clone().filter(|&at| line.is(at, &VENUES)).last().map(|at| at + 1);
    let proper = |at: usize| line.free(at) && line.capital(at) && line.key(at) != "i" && !line.is(at, &MONEY_TALK);
    if end.is_none() && (proper(start) || line.key(start).ends_with("'s") && words.count() == 1) {
        end = Some(start + 1);
    }
    let mut end = end.or((expected && start == i).then_some(start + 1))?;
    while end < start + 8 {
        let pair = line.key(i) == "the" && line.key(end) == "and" && !line.content(end + 2); // The Fox and Hounds.
        let inside = line.skip(end + usize::from(pair), &INSIDE);
        let spaced = line.key(end) == "-" && !line.glued(end);
        let house = line.figure(end).is_some_and(|n| n.len() < 4) && (!line.content(end + 1) || line.glued(end + 1));
        end = match () {
            _ if proper(inside)
                && !spaced
                && (line.tongue != Tongue::German || inside > end || !line.is(end - 1, &VENUES)) =>
            {
                inside + 1
            }
            _ if house || line.free(end) && line.glued(end) && line.shaped(end, Shape::Word) => end + 1,
            _ => break,
        };
    }
    Some(end)
}

pub fn read(line: &mut Line, origin: Provenance) -> Vec<Place> {
    let mut found = Vec::<Place>::new();
    let mut last_end = usize::MAX;
    for i in line.all() {
        if !line.free(i) {
            continue;
        }
        let earlier = line.clause(i).start..i;
        let travels = |at: usize| {
            line.is(at, &GOING) || line.is(at, &MOVES) || matches!(line.value(at, &AFFAIRS), Some((2 | 3, _)))
        };
        let chained = last_end == i || last_end.checked_add(1) == Some(i) && line.key(last_end) == ",";
        let labelled = line.led_by(i + 1, &PLACE_TALK)
            && matches!(line.key(i), ":" | "is" | "now" | "ist")
            && line.key(i + 1) != "now";
        let (mut part, expected) = match () {
            _ if chained
                && (line.is(i, &OR)
                    || line.key(i) == ","
                        && line.has(i..line.around(i, |at| line.ends_sentence(at)).end.min(i + 6), &OR)) =>
            {
                (Part::Option, false)
            }
            _ if chained && line.key(i) == "," => continue,
            _ if labelled => (Part::Venue, true),
            _ if line.is(i, &TO) && (last_end == i || earlier.clone().any(travels)) => {
                (Part::Venue, line.key_before(i) == "trip" && !line.content(i + 2) && !line.is(i + 2, &ARTICLES))
            }
            _ if line.is(i, &AT) && line.key(i) != "on" => (Part::Venue, false),
            _ if line.key(i) == "on" && (i + 1..i + 4).any(|at| line.is(at, &VENUES)) => (Part::Venue, false),
            _ if line.is(i, &FROM)
                && (line.tongue == Tongue::English && earlier.clone().any(travels)
                    || name(line, i + 1, false)
                        .is_some_and(|end| line.is(end, &TO) && name(line, end + 1, false).is_some())) =>
            {
                (Part::Start, false)
            }
            _ if line.key(i) == "but" && line.key_before(i) == "anywhere" => (Part::RuledOut, false),
            _ if (origin == Provenance::Change || line.key(i + 1).ends_with("'s") && !line.content(i + 2))
                && line.before(i + 1, &NOT).is_some()
                && line.capital(i + 1) =>
            {
                (Part::RuledOut, false)
            }
            _ => {
                // "Luigi's is closed."
                if let Some(end) = name(line, i, false)
                    .filter(|&end| earlier.is_empty() && line.is(end, &IS_OFF) && !line.is(end - 1, &AFFAIRS))
                {
                    found.push(Place {
                        name: line.quote(i..end).into(),
                        part: Part::RuledOut,
                        origin,
                        is_area: false,
                        at: i,
                    });
                    line.claim(i..end, Role::Place);
                }
                continue;
            }
        };
        let start = if part == Part::Option { line.skip(i + 1, &AT) } else { i + 1 };
        let Some(end) = name(line, start, expected) else { continue };
        let hedged = earlier.clone().any(|at| {
            matches!(line.key(at), "maybe" | "perhaps" | "possibly" | "probably" | "somewhere" | "vielleicht")
        });
        if line.led_by(i, &NOT) || part == Part::Start && origin == Provenance::Change {
            part = Part::RuledOut;
        } else if hedged && part == Part::Venue {
            part = Part::Option;
        }
        // "Chez Marie" and "bei Anna" are places; Marie and Anna are not.
        let kept = matches!(line.key(i), "chez" | "bei" | "bij" | "near")
            || line.key(i) == "da" && line.tongue == Tongue::Italian;
        let name = line.quote(if kept { i } else { start }..end).to_string();
        match found.last_mut().filter(|_| chained) {
            Some(last) if part == Part::Option && last.part == Part::RuledOut => part = Part::RuledOut,
            Some(last) if part == Part::Option => last.part = Part::Option,
            // "At Luigi's in Soho" is one place.
            Some(last) if part == Part::Venue && last.part != Part::Start && last_end == i && line.is(i, &LINKS) => {
                last.name = format!("{} {}", last.name, line.quote(i..end));
                line.claim(i..end, Role::Place);
                last_end = end;
                continue;
            }
            _ => {}
        }
        if found.len() < 12 && found.iter().all(|place| place.name != name) {
            let is_area = line.is(i, &WITHIN) && !line.has(start..end, &VENUES) && !line.key(start).ends_with("'s");
            found.push(Place { name, part, origin, is_area, at: i });
        }
        line.claim(i..end, Role::Place);
        last_end = end;
    }
    found
}
