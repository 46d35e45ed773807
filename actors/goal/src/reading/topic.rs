//! Extracts a goal's topic.

use super::{
    draft_request::WRITE,
    things::{BRING, DO, FILLERS, PLAN, purchased_item_start},
};
use crate::{
    lexicon::{
        line::{Language, TokenizedLine},
        tokens::{TokenRole, TokenShape},
        words::{AND, FROM, MONEY_WORDS},
    },
    prices::money::LIMIT,
    text::capitalised,
};

/// The goal's topic in its own words, without the facts that a change might replace.
pub fn read(line: &TokenizedLine) -> String {
    let mut start = 0;
    while start < line.indices().end {
        let clause = start..(start..line.indices().end).find(|&i| line.ends_clause(i)).unwrap_or(line.indices().end);
        let opening = clause
            .clone()
            .find(|&i| !line.has_shape(i, TokenShape::Mark) && !line.has_role(i, TokenRole::HeadCount))
            .unwrap_or(start);
        let first = line.skip(opening, &FILLERS);
        let first =
            line.skip(if line.matches_at(first + 1, &PLAN) { line.skip_key(first, "help") } else { first }, &PLAN);
        let first = if line.key(first) == "need" { first + 1 } else { first };
        let aside = |&i: &usize| {
            let job = line.matches_at(i, &AND)
                && [&DO, &WRITE, &BRING].iter().any(|words| line.matches_at(line.skip(i + 1, &FILLERS), words));
            let limit =
                line.matches_at(i, &MONEY_WORDS) || matches!(line.key(i), "under" | "max" | "up" | "each" | "per");
            let paid = limit && (i.saturating_sub(3)..i + 4).any(|at| line.has_role(at, TokenRole::Money));
            let until = line.key(i) == "until" && (i..i + 5).any(|at| line.has_role(at, TokenRole::Time));
            job || paid
                || until
                || line.matches_at(i, &BRING) && line.key(i + 1) != "to"
                || line.language != Language::English && line.matches_at(i, &PLAN)
        };
        let span = first..(first + 1..clause.end).find(aside).unwrap_or(clause.end);
        let topic = match span.clone().find(|&i| line.has_role(i, TokenRole::Money)) {
            Some(at) if matches!(line.key_before(at), "raise" | "collect") => {
                let end = (at..span.end).find(|&i| line.is_unclaimed(i)).unwrap_or(span.end);
                let end = line.skip_key(end, "each").min(clause.end);
                let until = (end..clause.end).find(aside).unwrap_or(clause.end);
                let lead = (end..until).take_while(|&i| line.is_unclaimed(i) && !line.is_content_word(i)).count();
                let cause = line.unclaimed_text(end + lead..until);
                let lead = if cause.is_empty()
                    || line.has_shape(end + lead, TokenShape::Mark)
                    || !line.is_unclaimed(end + lead)
                {
                    ""
                } else {
                    line.source_text(end..end + lead)
                };
                [line.source_text(first..at), "money", lead, &cause].join(" ").replace("  ", " ")
            }
            _ if let Some(at) = purchased_item_start(line, span.clone()).filter(|_| line.matches_at(first, &LIMIT)) => {
                line.unclaimed_text(at..span.end)
            }
            _ => line.unclaimed_text(span.clone()),
        };
        // "Drive" says little without its "from Munich to Prague".
        let route: Vec<_> = span.filter(|&i| line.has_role(i, TokenRole::Place)).collect();
        let topic = match route[..] {
            [from, _, _, .., to] if !topic.contains(' ') && line.matches_at(from, &FROM) && to - from < route.len() => {
                format!("{topic} {}", line.source_text(from..to + 1))
            }
            _ => topic,
        };
        let idle = matches!(&*topic.to_lowercase(), "" | "goal" | "hi" | "hey" | "ok" | "hi all" | "hey all");
        let money = start > 0 && line.matches_at(first, &MONEY_WORDS);
        if !idle && !money {
            return capitalised(topic.trim());
        }
        start = clause.end + 1;
    }
    capitalised(&line.source_text(line.indices()).replace('\n', " "))
}
