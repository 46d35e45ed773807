//! The text that a unit writes: its bots' briefs, its comments and its report.

use serde_json::json;
use wardroom_core::text::{MAX_MESSAGE_BYTES, truncate};
use wardroom_schema::{
    Text,
    runtime::UnitRole,
    unit::{Disposition, Finding, RunAttempt, UnitEnding},
};

use super::{
    UnitTransaction, short_commit,
    state::{Unit, WorkspaceState, WorkspaceStatus},
};

/// Size limits for the details of all of a brief's findings together, and for a whole comment.
pub(crate) const MAX_FINDING_DETAILS_BYTES: usize = 16 * 1024;
const MAX_COMMENT_BYTES: usize = 60_000;

/// The brief for a run. The essential parts come first, since the end may be truncated.
pub(crate) fn of_run(tx: &UnitTransaction, workspace: &WorkspaceState, attempt: RunAttempt) -> Text {
    let unit: &Unit = tx;
    let (repo, branch, base) = (&unit.order.repo.name, unit.branch(), &unit.base);
    let path = workspace.path.as_deref().unwrap_or_default();
    let location = format!(
        "Your workspace, {path}, is a clone of {repo} with the branch {branch} checked out. Its base is origin/{base}."
    );
    let submit = "Commit your work on this branch, and do not push: Wardroom publishes it. Then call submit_work with a title and a description for the pull request, and end your turn.";
    let verb = match workspace.role {
        UnitRole::Code => "Code",
        UnitRole::Resolve => "Resolve",
        UnitRole::Review | UnitRole::Report => "Review",
    };
    let mut parts = vec![
        format!("{verb}: {}", display_name(unit)),
        match workspace.role {
            UnitRole::Code => format!("{location} {submit}"),
            UnitRole::Resolve => format!(
                "{location} The branch conflicts with its base. Rebase it onto that, with the rebase tool if you have one, and keep what both sides meant. {submit}"
            ),
            UnitRole::Review | UnitRole::Report => format!(
                "{location} Review what the branch changes, and change nothing. Read all of its diff, with show_diff if you have \
             that tool, or else with git diff origin/{base}...HEAD. Call submit_review with your \
             verdict and findings, and end your turn. A finding of minor or worse asks for changes. Mark one human_gated if only a \
             person can decide it."
            ),
        },
    ];
    let findings = tx.open_findings(workspace.role);
    if !findings.is_empty() {
        let how = "Give each of these findings one disposition in submit_work: fixed, or declined with a note.";
        parts.push(format!("{how}\n{}", findings_json(&findings)));
    }
    match (attempt, &unit.last_run) {
        (RunAttempt::Again, Some(run)) => parts.push(format!(
            "An earlier run in this workspace was interrupted, so whatever it submitted must be submitted again. See what it left, committed or not, before you go on, and do not repeat what it did: {}",
            json!(tx.draft.read(&run.effects_done))
        )),
        (RunAttempt::Renewed, _) => parts.push("An earlier run did not finish. Go on from its commits.".into()),
        (RunAttempt::Reminded, _) => parts.push(format!(
            "You submitted this work, and it is not yet published. {} Leave the branch checked out with all of the work \
             committed, and delete or ignore what does not belong. You will not be told again.",
            unit.reminder.as_deref().unwrap_or_default()
        )),
        _ => {}
    }
    let messages = unit.requester_messages.iter().rev().map(|message| tx.draft.read(message));
    parts.extend(messages.map(|message| format!("The requester has since said: {message}")));
    parts.push(match &unit.job.task {
        Some(task) => format!("The task:\n{}", tx.draft.read(task)),
        None => format!("The pull request's title: {}", unit.job.title),
    });
    if let (UnitRole::Review, Some(work)) = (workspace.role, &unit.work) {
        if !work.dispositions.is_empty() {
            parts.push(format!(
                "The last findings:\n{}\nThe coder's answers:\n{}",
                findings_json(&tx.draft.read(&unit.findings)),
                json!(tx.draft.read(&work.dispositions))
            ));
        }
        parts.push(format!("The coder's account:\n{}\n{}", work.title, tx.draft.read(&work.description)));
    }
    if let (UnitRole::Code | UnitRole::Resolve, Some(work)) = (workspace.role, &unit.work) {
        let (title, description) = (&work.title, tx.draft.read(&work.description));
        parts.push(format!(
            "The title and description so far. Submit them again, mended if need be:\n{title}\n{description}"
        ));
    }
    if let Some(description) = &unit.job.description {
        parts.push(format!("The pull request's description:\n{}", tx.draft.read(description)));
    }
    truncate(&parts.join("\n\n").into(), MAX_MESSAGE_BYTES)
}

fn display_name(unit: &Unit) -> String {
    unit.job.name.iter().fold(unit.job.title.to_string(), |title, name| format!("{name}. {title}"))
}

/// The findings as one line of JSON, with their details truncated.
fn findings_json(findings: &[Finding]) -> String {
    let max_detail_bytes = MAX_FINDING_DETAILS_BYTES / findings.len().max(1);
    let shortened = |finding: &Finding| Finding {
        detail: finding.detail.as_ref().map(|detail| truncate(detail, max_detail_bytes.max(200))),
        ..finding.clone()
    };
    json!(findings.iter().map(shortened).collect::<Vec<_>>()).to_string()
}

/// Wraps untrusted text in a Markdown code span, where markup, links and mentions have no effect.
pub(crate) fn code_span(words: &str) -> String {
    let line = words.split_whitespace().collect::<Vec<_>>().join(" ");
    let fence = "`".repeat(line.split(|c| c != '`').map(str::len).max().unwrap_or(0) + 1);
    format!("{fence} {line} {fence}")
}

fn comment(heading: String, lines: impl Iterator<Item = String>) -> Text {
    truncate(&lines.fold(heading + "\n", |comment, line| comment + "\n- " + &line).into(), MAX_COMMENT_BYTES)
}

pub(crate) fn review(head: &str, approved: bool, findings: &[Finding]) -> Text {
    let line = |Finding { id, severity, file, line, title, detail, human_gated }: &Finding| {
        let at = format!("{file}{}", line.map(|line| format!(":{line}")).unwrap_or_default());
        let parts =
            [id, &*at, title, detail.as_deref().unwrap_or_default()].into_iter().filter(|part| !part.trim().is_empty());
        let gate = if *human_gated { ", for a person to decide" } else { "" };
        format!("**{severity}{gate}** {}", parts.map(code_span).collect::<Vec<_>>().join(" "))
    };
    let verdict = if approved { "approved" } else { "changes requested" };
    comment(format!("Review of {}: **{verdict}**.", short_commit(head)), findings.iter().map(line))
}

pub(crate) fn dispositions(findings: &[Finding], dispositions: &[Disposition]) -> Text {
    let lines = dispositions.iter().map(|each| {
        let title = findings.iter().find(|finding| finding.id == each.id).map(|finding| &finding.title);
        let parts =
            [Some(&each.id), title, each.note.as_ref()].into_iter().flatten().filter(|part| !part.trim().is_empty());
        format!("**{}** {}", each.disposition, parts.map(|part| code_span(part)).collect::<Vec<_>>().join(" "))
    });
    comment("The findings, as the coder answered them:".into(), lines)
}

/// Report lines for the coder's work that is not in the pull request. An uncertain push is reported separately.
fn unpublished_work_lines(unit: &Unit) -> Vec<String> {
    let unpushed = unit.workspaces.iter().filter(|workspace| {
        workspace.collected != workspace.synced_commit
            && workspace.status != WorkspaceStatus::Removed
            && unit.open_call().is_none()
    });
    let commits = unpushed.filter_map(|WorkspaceState { collected, path, .. }| {
        Some(format!(
            "The coder's commits were left out. They are in {}, whose HEAD is {}.",
            path.as_ref()?,
            short_commit(collected.as_ref()?)
        ))
    });
    let changes = unit.uncommitted.iter().map(|file| format!("Uncommitted changes were left out, such as {file}."));
    commits.chain(changes).collect()
}

pub(crate) fn report(tx: &UnitTransaction, ending: UnitEnding, why: &str) -> Text {
    let unit: &Unit = tx;
    let mut lines = vec![format!("{}: {ending}. {why}", display_name(unit))];
    lines.extend(unit.pull.as_ref().map(|pull| format!("Pull request #{}: {}", pull.number, pull.url)));
    match (&unit.job.branch, &unit.head) {
        (None, _) => lines.extend(tx.draft.work_units().iter().filter_map(|unit| {
            let pull = unit.pull.as_ref().map(|pull| format!(" {}", pull.url)).unwrap_or_default();
            Some(format!("- {}: {}{pull}", display_name(unit), unit.current_ending()?))
        })),
        (Some(branch), Some(head)) => lines.push(format!("{branch} is at {head}. Review rounds: {}.", unit.rounds)),
        (Some(_), None) => {}
    }
    lines.extend(unpublished_work_lines(unit));
    if !ending.has_landed() {
        let open = tx.open_findings(UnitRole::Code).into_iter();
        lines.extend(open.map(|finding| format!("- Open, {}: {}", finding.severity, finding.title)));
    }
    lines.extend(
        unit.uncertain_call().map(|call| format!("{} ({}) may or may not have happened.", call.label, call.id)),
    );
    truncate(&lines.join("\n").into(), MAX_MESSAGE_BYTES)
}

#[cfg(test)]
mod tests {
    use pulldown_cmark::{Event, Parser};

    use super::code_span;

    #[test]
    fn a_bots_words_stay_one_span_of_code() {
        for words in ["@all see [this](http://x) <!-- wardroom -->", "`` ` <b>", "`edge`", "two\n\n# lines"] {
            let markdown = format!("**major** {}", code_span(words));
            let spans: Vec<_> = Parser::new(&markdown)
                .filter_map(|event| if let Event::Code(code) = event { Some(code.to_string()) } else { None })
                .collect();
            assert_eq!(spans, [words.replace("\n\n", " ")]);
        }
    }
}
