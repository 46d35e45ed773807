//! Extracts a goal's topic.

use super::{
    line::{Line, Tongue},
    money::LIMIT,
    things::{BRING, DO, FILLERS, PLAN, bought},
    tokens::{Role, Shape},
    words::{AND, FROM, MONEY_TALK},
    writing::WRITE,
};
use crate::room::text::capitalised;

/// The goal's topic in its own words, without the facts that a change might replace.
pub fn read(line: &Line) -> String {
    let mut start = 0;
    while start < line.all().end {
        let clause = start..(start..line.all().end).find(|&i| line.ends_clause(i)).unwrap_or(line.all().end);
        let opening =
            clause.clone().find(|&i| !line.shaped(i, Shape::Mark) && !line.plays(i, Role::Heads)).unwrap_or(start);
        let first = line.skip(opening, &FILLERS);
        let first = line.skip(if line.is(first + 1, &PLAN) { line.past(first, "help") } else { first }, &PLAN);
        let first = if line.key(first) == "need" { first + 1 } else { first };
        let aside = |&i: &usize| {
            let job = line.is(i, &AND)
                && [&DO, &WRITE, &BRING].iter().any(|words| line.is(line.skip(i + 1, &FILLERS), words));
            let limit = line.is(i, &MONEY_TALK) || matches!(line.key(i), "under" | "max" | "up" | "each" | "per");
            let paid = limit && (i.saturating_sub(3)..i + 4).any(|at| line.plays(at, Role::Money));
            let until = line.key(i) == "until" && (i..i + 5).any(|at| line.plays(at, Role::Time));
            job || paid
                || until
                || line.is(i, &BRING) && line.key(i + 1) != "to"
                || line.tongue != Tongue::English && line.is(i, &PLAN)
        };
        let span = first..(first + 1..clause.end).find(aside).unwrap_or(clause.end);
        let topic = match span.clone().find(|&i| line.plays(i, Role::Money)) {
            Some(at) if matches!(line.key_before(at), "raise" | "collect") => {
                let end = (at..span.end).find(|&i| line.free(i)).unwrap_or(span.end);
                let end = line.past(end, "each").min(clause.end);
                let until = (end..clause.end).find(aside).unwrap_or(clause.end);
                let lead = (end..until).take_while(|&i| line.free(i) && !line.content(i)).count();
                let cause = line.rest(end + lead..until);
                let lead = if cause.is_empty() || line.shaped(end + lead, Shape::Mark) || !line.free(end + lead) {
                    ""
                } else {
                    line.quote(end..end + lead)
                };
                [line.quote(first..at), "money", lead, &cause].join(" ").replace("  ", " ")
            }
            _ if let Some(at) = bought(line, span.clone()).filter(|_| line.is(first, &LIMIT)) => {
                line.rest(at..span.end)
            }
            _ => line.rest(span.clone()),
        };
        // "Drive" says little without its "from Munich to Prague".
        let route: Vec<_> = span.filter(|&i| line.plays(i, Role::Place)).collect();
        let topic = match route[..] {
            [from, _, _, .., to] if !topic.contains(' ') && line.is(from, &FROM) && to - from < route.len() => {
                format!("{topic} {}", line.quote(from..to + 1))
            }
            _ => topic,
        };
        let idle = matches!(&*topic.to_lowercase(), "" | "goal" | "hi" | "hey" | "ok" | "hi all" | "hey all");
        let money = start > 0 && line.is(first, &MONEY_TALK);
        if !idle && !money {
            return capitalised(topic.trim());
        }
        start = clause.end + 1;
    }
    capitalised(&line.quote(line.all()).replace('\n', " "))
}
