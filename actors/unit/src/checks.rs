//! What a unit keeps of a head's checks.

use wardroom_schema::unit::{Check, CheckState, Finding, Severity};

use super::{ChecksVerdict, HeadChecks, Pull, briefs::MAX_FINDING_DETAILS_BYTES};

/// About twice the jobs that one GitHub workflow may have.
const MAX_CHECKS: usize = 500;
/// How many failed checks become findings, and so keep their output.
pub const MAX_FAILED_CHECKS: usize = 20;
/// A longer address is left out, since a part of one leads nowhere.
const MAX_CHECK_URL_BYTES: usize = 2048;

/// Cuts a forge's list to size, and keeps its order. Skipped checks are left out first, then passed ones and then pending
/// ones, so what is left gives the same verdict as the whole.
pub(crate) fn bound_checks(checks: Vec<Check>) -> Vec<Check> {
    let mut ranked: Vec<_> = checks.into_iter().enumerate().collect();
    ranked.sort_by_key(|(_, check)| match check.state {
        CheckState::Failed => 0,
        CheckState::Pending => 1,
        CheckState::Passed => 2,
        CheckState::Skipped => 3,
    });
    ranked.truncate(MAX_CHECKS);
    for (rank, (_, check)) in ranked.iter_mut().enumerate() {
        check.url.take_if(|url| url.len() > MAX_CHECK_URL_BYTES);
        if rank >= MAX_FAILED_CHECKS {
            check.output = None;
        }
    }
    ranked.sort_by_key(|(place, _)| *place);
    ranked.into_iter().map(|(_, check)| check).collect()
}

impl HeadChecks {
    /// Whether every check that was read has passed or was skipped.
    pub fn have_settled(&self) -> bool {
        self.checks.iter().all(|check| matches!(check.state, CheckState::Passed | CheckState::Skipped))
    }

    /// Why checks that the token cannot read may not have passed, once those that it can read have.
    pub(crate) fn doubt(&self, pull: &Pull) -> Option<&'static str> {
        match pull.checks_verdict {
            _ if !self.is_partial || !self.have_settled() => None,
            ChecksVerdict::Passed | ChecksVerdict::Withheld => None,
            ChecksVerdict::NotPassed => Some(
                "the forge still says that some check has not passed. That may be one which the token cannot read, or only \
                 a cancelled or failed run that a newer one replaced",
            ),
            ChecksVerdict::Unknown => Some("the forge has not said whether any others have passed"),
        }
    }
}

/// Stands among a head's checks while there is a doubt about those that cannot be read.
pub(crate) fn unreadable_checks(pull: &Pull) -> Check {
    Check {
        name: "Any checks that the token cannot read".into(),
        state: CheckState::Pending,
        url: Some(pull.link.url.clone()),
        output: None,
    }
}

/// The findings of the failed checks, cut to fit in a brief beside `others` other findings.
pub(crate) fn failed_check_findings(checks: &[Check], others: usize) -> Vec<Finding> {
    let failed: Vec<_> =
        checks.iter().filter(|check| check.state == CheckState::Failed).take(MAX_FAILED_CHECKS).collect();
    let max_detail_bytes = MAX_FINDING_DETAILS_BYTES / (failed.len() + others).max(1);
    let finding = |(n, Check { name, url, output, .. }): (u32, &Check)| {
        let detail: Vec<&str> = [url, output].into_iter().flatten().map(|part| &**part).collect();
        Finding {
            id: format!("check-{n}").into(),
            severity: Severity::Blocking,
            file: Default::default(),
            line: None,
            title: format!("The check {name} failed").into(),
            detail: (!detail.is_empty()).then(|| cut_middle(detail.join("\n"), max_detail_bytes).into()),
            human_gated: false,
        }
    };
    (1..).zip(failed).map(finding).collect()
}

/// Keeps a text's start, and more of its end, which is where a log says what went wrong.
fn cut_middle(text: String, max_bytes: usize) -> String {
    const GAP: &str = "\n…\n";
    if text.len() <= max_bytes {
        return text;
    }
    let third = max_bytes.saturating_sub(GAP.len()) / 3;
    [&text[..text.floor_char_boundary(third)], &text[text.ceil_char_boundary(text.len() - 2 * third)..]].join(GAP)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn checks(count: usize, state: CheckState) -> Vec<Check> {
        let output = (state == CheckState::Failed).then(|| "It broke.".into());
        vec![Check { name: "ci".into(), state, url: Some("https://ci.test/1".into()), output }; count]
    }

    #[test]
    fn the_checks_that_decide_are_kept_however_many_come_before_them() {
        use CheckState::{Failed, Passed, Pending, Skipped};
        for (many, deciding) in [(Skipped, Passed), (Passed, Pending), (Pending, Failed)] {
            let kept = bound_checks([checks(2 * MAX_CHECKS, many), checks(1, deciding)].concat());
            assert_eq!(kept, [checks(MAX_CHECKS - 1, many), checks(1, deciding)].concat());
        }
    }

    #[test]
    fn many_long_outputs_keep_their_ends_and_fit_in_a_brief() {
        let mut failed = checks(MAX_FAILED_CHECKS, CheckState::Failed);
        for check in &mut failed {
            check.output = Some(format!("{}the cause", "é".repeat(2000)).into());
        }
        let details: Vec<_> = failed_check_findings(&failed, 5).into_iter().filter_map(|found| found.detail).collect();
        assert_eq!(details.len(), MAX_FAILED_CHECKS);
        for detail in details {
            assert!(detail.starts_with("https://ci.test/1\n") && detail.ends_with("the cause"), "{detail}");
            assert!(detail.len() <= MAX_FINDING_DETAILS_BYTES / (MAX_FAILED_CHECKS + 5));
        }
    }

    #[test]
    fn overlong_addresses_and_the_outputs_that_no_coder_gets_are_left_out() {
        let mut failed = checks(MAX_FAILED_CHECKS + 1, CheckState::Failed);
        let mut expected = failed.clone();
        failed[0].url = Some("u".repeat(MAX_CHECK_URL_BYTES + 1).into());
        (expected[0].url, expected[MAX_FAILED_CHECKS].output) = (None, None);
        assert_eq!(bound_checks(failed), expected);
    }
}
