//! Making a new text from sound ones.

use wardroom_scenarios::sim::dice::Dice;

/// What changes its length when its case or form does, draws nothing, or only looks like something else.
const ODD: &str = "\n\n\t \u{a0}\u{2003}\u{2028}\u{200b}\u{ad}\u{feff}\u{202e}\u{301}\u{fe0f}İßſKŉ﷽ﷺ½①١７月😀’“–…";
const NUMBERS: &str = "0 00 1 13 24 29 31 32 60 255 256 9999 65536 999999 2147483648 4294967296 18446744073709551616";

pub struct Mutator<'a> {
    pub samples: Vec<&'a str>,
    /// The words and marks that the parser looks for.
    pub words: Vec<&'a str>,
}

pub fn place(dice: &Dice, length: usize) -> usize {
    dice.between(0, length as u64) as usize
}

impl Mutator<'_> {
    /// A sample after one to eight changes, or now and then a heap of words.
    pub fn text(&self, dice: &Dice) -> String {
        if dice.chance(15) {
            let length = if dice.chance(5) { 600 } else { dice.between(1, 25) };
            let word = |_| [dice.one_of(&self.words), dice.one_of(&[" ", " ", " ", " ", "", "\u{a0}", "\n"])];
            return (0..length).flat_map(word).collect();
        }
        (0..dice.between(1, 8)).fold(dice.one_of(&self.samples).into(), |text, _| self.change(dice, &text))
    }

    pub fn change(&self, dice: &Dice, text: &str) -> String {
        let (before, span, after) = cut(dice, text);
        let odd = || dice.pick(ODD.chars()).unwrap().to_string();
        let middle = match dice.between(0, 10) {
            0 => String::new(),
            1 => span.repeat(dice.between(2, 4) as usize),
            2 => span.to_uppercase(),
            3 => cut(dice, dice.one_of(&self.samples)).1.into(),
            4 => odd() + span,
            5 => odd().repeat(if dice.chance(20) { 500 } else { 3 }) + span,
            6 => {
                let rest = &text[before.len()..];
                let (skipped, rest) = rest.split_at(rest.find(|c: char| c.is_ascii_digit()).unwrap_or(0));
                let number = dice.pick(NUMBERS.split(' ')).unwrap();
                return [before, skipped, number, rest.trim_start_matches(|c: char| c.is_ascii_digit())].concat();
            }
            7 => format!("\n{}{span}", dice.one_of(&self.words)),
            8 => dice.one_of(&self.words).into(),
            _ => format!(" {} {span}", dice.one_of(&self.words)),
        };
        [before, &middle, after].concat()
    }
}

/// Three parts, of which the second is short. Half of the time the cuts fall between words.
fn cut<'a>(dice: &Dice, text: &'a str) -> (&'a str, &'a str, &'a str) {
    let by_words = dice.chance(50);
    let settle = |text: &str, at| {
        let at = text.floor_char_boundary(at);
        if by_words { text[..at].rfind([' ', '\n']).unwrap_or(0) } else { at }
    };
    let (before, rest) = text.split_at(settle(text, place(dice, text.len())));
    let (span, after) = rest.split_at(settle(rest, place(dice, 24)));
    (before, span, after)
}
