//! The level rule: work runs at the greater of its bot's own level and the level inherited from a Chief.

use wardroom_core::policy::{Bot, Capabilities};
use wardroom_schema::runtime::{Level, LevelSource, Origin};

/// `chief` is the highest level among the Chiefs through whom the work came.
pub(crate) fn level(bot: &Bot, origin: &Origin, chief: Option<Level>) -> (Level, LevelSource) {
    let (level, source) = uncapped_level(bot, origin, chief);
    match origin.fork {
        // From `auto` up, an engine may act outward without asking.
        Some(_) if level > Level::Edits => (highest_supported(Level::Edits, bot.capabilities), LevelSource::Own),
        Some(_) | None => (level, source),
    }
}

fn uncapped_level(bot: &Bot, origin: &Origin, chief: Option<Level>) -> (Level, LevelSource) {
    if origin.is_outside() {
        return (bot.outside_level, LevelSource::Own);
    }
    match chief.map(|chief| (chief, highest_supported(chief, bot.capabilities))) {
        Some((chief, inherited)) if inherited > bot.level => {
            (inherited, if inherited == chief { LevelSource::Chief } else { LevelSource::EngineCap })
        }
        Some(_) | None => (bot.level, LevelSource::Own),
    }
}

/// The level that a turn is told. Approvers lower it at each turn, since a reload may name them at any time.
pub(crate) fn turn_level(bot: &Bot, level: Level) -> Level {
    if bot.approvers.is_some() && level > Level::Edits {
        highest_supported(Level::Edits, bot.capabilities)
    } else {
        level
    }
}

/// The highest level up to `wanted` that the engine supports.
fn highest_supported(wanted: Level, engine: Capabilities) -> Level {
    [(Level::Full, engine.full), (Level::Auto, engine.native_reviewer), (Level::Edits, engine.edits)]
        .into_iter()
        .find_map(|(level, supported)| (supported && level <= wanted).then_some(level))
        .unwrap_or(Level::Ask)
}
