//! A card at the terminal: how it is shown, and what a typed line decides.

use wardroom_schema::runtime::{Card, CardContext, CardKind, Decision};

use super::screen;

/// All that the person needs in order to decide, as lines that are safe to print. Nothing is cut.
pub fn render(card: &Card) -> Vec<String> {
    let wants = match card.kind {
        CardKind::Approval => "asks for approval",
        CardKind::Question => "asks",
        CardKind::Action => "asks you to do something",
    };
    let mut lines = vec![screen::line(&format!("{} {wants} ({}):", card.bot, card.id))];
    lines.extend(screen::quoted(card.title.whole()));
    if !card.args.is_empty() {
        lines.extend(screen::quoted(&format!("{:#}", card.args.whole())));
    }
    lines.extend(
        card.choices.whole().iter().zip(1..).map(|(choice, number)| format!("  {number}. {}", screen::line(choice))),
    );
    lines.extend(card.context.iter().flat_map(|context| render_context(context)));
    lines
}

/// Who asked and why, for an approver.
fn render_context(CardContext { origin, metadata, earlier, requests, follow_ups }: &CardContext) -> Vec<String> {
    let through = if origin.is_outside() { format!(", from {}", origin.outsider()) } else { String::new() };
    let mut lines = vec![screen::line(&format!("It is work for {}{through}.", origin.person))];
    for message in earlier {
        lines.push("Earlier in the conversation:".into());
        lines.extend(screen::quoted(message.brief.whole()));
        if let Some(reply) = &message.result {
            lines.push("The reply:".into());
            lines.extend(screen::quoted(reply.whole()));
        }
    }
    for request in requests {
        lines.push(screen::line(&format!("{} was asked:", request.bot)));
        lines.extend(screen::quoted(request.brief.whole()));
        lines.extend(request.reason.iter().flat_map(|reason| screen::quoted(&format!("Reason: {reason}"))));
    }
    for words in follow_ups {
        lines.push(screen::line(&format!("{} added:", origin.person)));
        lines.extend(screen::quoted(words.whole()));
    }
    if let Some(metadata) = metadata {
        lines.push("Its sender labelled it:".into());
        lines.extend(metadata.pairs().flat_map(|(key, value)| screen::quoted(&format!("{key}: {value}"))));
    }
    lines
}

/// The `wardroom answer` command line that decides the card.
pub fn answer_command(card: &Card, flags: &str) -> String {
    let decision = match card.kind {
        CardKind::Approval | CardKind::Action => "--allow (or --deny)",
        CardKind::Question => "TEXT",
    };
    format!("wardroom answer{flags} {} {decision}", card.id)
}

/// The input prompt for a card. The one choice of a question that was `asked_in_text` is its default.
pub fn prompt(card: &Card, asked_in_text: bool) -> &'static str {
    match card.kind {
        CardKind::Approval => "Allow it? Type yes or no.",
        CardKind::Action => "Type yes once it is done, no if it will not be, or a reply.",
        CardKind::Question if card.choices.is_empty() => "Type your answer.",
        CardKind::Question if asked_in_text => "Type your answer, or press Enter for the one above.",
        CardKind::Question => "Type a choice's number, or your own answer.",
    }
}

/// Parses a typed line as a decision on the card. `None` if the line decides nothing.
pub fn parse_decision(card: &Card, asked_in_text: bool, line: &str) -> Option<Decision> {
    let line = line.trim();
    let allow = match line.to_lowercase().as_str() {
        "y" | "yes" => Some(true),
        "n" | "no" => Some(false),
        _ => None,
    };
    // "1" in answer to "How many?" is no choice's number, and a choice that is itself a number means that number.
    let numbered =
        || if asked_in_text { None } else { card.choices.whole().get(line.parse::<usize>().ok()?.checked_sub(1)?) };
    let default = || if asked_in_text && line.is_empty() { card.choices.whole().first() } else { None };
    let choice = card.choices.whole().iter().find(|choice| ***choice == *line).or_else(numbered).or_else(default);
    match (card.kind, allow, choice) {
        (CardKind::Approval | CardKind::Action, Some(_), _) => Some(Decision { allow, ..Decision::default() }),
        (CardKind::Approval, None, _) => None,
        (_, _, Some(choice)) => Some(Decision { choice: Some(choice.clone()), ..Decision::default() }),
        (_, _, None) => (!line.is_empty()).then(|| Decision::in_words(line.into())),
    }
}
