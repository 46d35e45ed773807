//! What a unit keeps of a head's checks.

use wardroom_schema::unit::{Check, CheckState, Finding, Severity};

/// About twice the jobs that one GitHub workflow may have.
const MAX_CHECKS: usize = 500;
/// How many failed checks become findings, and so keep their output.
pub(crate) const MAX_FAILED_CHECKS: usize = 20;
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

pub(crate) fn failed_check_finding(n: u32, Check { name, url, output, .. }: &Check) -> Finding {
    let detail: Vec<&str> = [url, output].into_iter().flatten().map(|part| &**part).collect();
    Finding {
        id: format!("check-{n}").into(),
        severity: Severity::Blocking,
        file: Default::default(),
        line: None,
        title: format!("The check {name} failed").into(),
        detail: (!detail.is_empty()).then(|| detail.join("\n").into()),
        human_gated: false,
    }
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
    fn overlong_addresses_and_the_outputs_that_no_coder_gets_are_left_out() {
        let mut failed = checks(MAX_FAILED_CHECKS + 1, CheckState::Failed);
        let mut expected = failed.clone();
        failed[0].url = Some("u".repeat(MAX_CHECK_URL_BYTES + 1).into());
        (expected[0].url, expected[MAX_FAILED_CHECKS].output) = (None, None);
        assert_eq!(bound_checks(failed), expected);
    }
}
