//! Which of a head's check runs count. GitHub goes on listing one after a newer run has taken its place.
//!
//! A name alone identifies nothing: two apps, two workflows, or one workflow on a push and on a pull request may each have a
//! `test`, and one's success must not hide another's failure.

use wardroom_schema::unit::CheckState;

use super::runs::{CheckRun, Progress, WorkflowRun};

/// The check runs that count. A job is named after its workflow, and a run whose state no job shows is a check itself.
pub(super) fn current(all: Vec<CheckRun>, runs: &[WorkflowRun]) -> Vec<CheckRun> {
    let latest: Vec<_> = all.iter().filter(|check| !was_made_again(check, &all)).collect();
    let outside_runs = latest.iter().filter(|check| !runs.iter().any(|run| check.is_in(run)));
    let mut current: Vec<_> = outside_runs.copied().cloned().collect();
    for run in runs {
        let successors: Vec<_> = runs.iter().filter(|other| succeeds(other, run)).collect();
        // A successor that is under way may not have all of its jobs yet.
        if successors.iter().any(|successor| successor.state() == CheckState::Pending) {
            continue;
        }
        let ran_again = successors.iter().any(|successor| successor.state() != CheckState::Skipped);
        let jobs: Vec<_> = latest.iter().copied().filter(|check| check.is_in(run)).collect();
        let (skipped_later, run_later): (Vec<&CheckRun>, Vec<_>) = (latest.iter().copied())
            .filter(|check| successors.iter().any(|successor| check.is_in(successor)))
            .partition(|check| check.progress.state() == CheckState::Skipped);
        // A job that never starts is listed once, under another name than its matrix or its called workflow would give.
        // So a skipped job whose name this run lacks may be any of its jobs.
        let skips_unknown_job = skipped_later.iter().any(|skipped| !has_name(&jobs, skipped));
        // A job that one event skips, such as a deployment, would have been skipped in that event's cancelled run too.
        let has_other_cause = !successors.iter().any(|successor| has_same_cause(successor, run));
        let is_replaced = |job: &CheckRun| {
            let may_be_skipped = has_other_cause && (skips_unknown_job || has_name(&skipped_later, job));
            has_name(&run_later, job) || (ran_again && job.progress.is_cancelled() && !may_be_skipped)
        };
        // A run that was cancelled before it had jobs may have been the only one whose event runs the skipped job.
        let may_have_lost_job = skips_unknown_job && has_other_cause;
        if (!ran_again || may_have_lost_job) && !jobs_show_state(run, &jobs) {
            current.push(whole_run(run));
        }
        current.extend(jobs.into_iter().filter(|job| !is_replaced(job)).map(|job| job_of(run, job)));
    }
    current
}

fn has_name(jobs: &[&CheckRun], named: &CheckRun) -> bool {
    jobs.iter().any(|job| job.name == named.name)
}

/// Another app's failure stands until that app has really checked again, or is doing so.
fn was_made_again(check: &CheckRun, all: &[CheckRun]) -> bool {
    let needs_new_result = check.progress.state() == CheckState::Failed && !check.is_actions_job();
    all.iter().filter(|newer| is_rerun_of(newer, check)).any(|newer| match newer.progress.state() {
        CheckState::Skipped if needs_new_result => false,
        CheckState::Pending if needs_new_result => !all.iter().any(|newest| is_rerun_of(newest, newer)),
        _ => true,
    })
}

/// Whether `newer` is the same check made again. For Actions that is another attempt within one workflow run, and not
/// a job of the same name that ran beside it.
fn is_rerun_of(newer: &CheckRun, older: &CheckRun) -> bool {
    let is_later_attempt = || {
        (&newer.check_suite["id"], newer.run_id) == (&older.check_suite["id"], older.run_id)
            && older.progress.is_finished()
            && (newer.started_at.is_none() || newer.started_at >= older.completed_at)
    };
    newer.id > older.id
        && newer.name == older.name
        && newer.app["id"] == older.app["id"]
        && (!older.is_actions_job() || is_later_attempt())
}

/// Whether `newer` ran the same workflow later, for the same cause. A concurrency group also cancels a push's run in favour of its
/// pull request's, so any cause will do after a cancelled run.
fn succeeds(newer: &WorkflowRun, older: &WorkflowRun) -> bool {
    newer.workflow_id == older.workflow_id
        && (&newer.run_started_at, newer.id) > (&older.run_started_at, older.id)
        && (has_same_cause(newer, older) || older.progress.is_cancelled())
}

fn has_same_cause(one: &WorkflowRun, other: &WorkflowRun) -> bool {
    one.event == other.event && one.head_branch == other.head_branch
}

/// A run may be between two jobs, or fail before it has any.
fn jobs_show_state(run: &WorkflowRun, jobs: &[&CheckRun]) -> bool {
    match run.state() {
        CheckState::Passed | CheckState::Skipped => !jobs.is_empty(),
        state => jobs.iter().any(|job| [state, CheckState::Pending].contains(&job.progress.state())),
    }
}

fn workflow_name(run: &WorkflowRun) -> &str {
    run.name.as_deref().unwrap_or("Workflow")
}

fn whole_run(run: &WorkflowRun) -> CheckRun {
    CheckRun {
        name: workflow_name(run).into(),
        progress: if run.state() == CheckState::Pending { Progress::default() } else { run.progress.clone() },
        html_url: run.html_url.clone(),
        ..CheckRun::default()
    }
}

/// A cancelled job is pending while its run is, since what cancelled it may not show yet.
fn job_of(run: &WorkflowRun, job: &CheckRun) -> CheckRun {
    let is_undecided = job.progress.is_cancelled() && !run.progress.is_finished();
    CheckRun {
        name: format!("{} / {}", workflow_name(run), job.name).into(),
        progress: if is_undecided { Progress::default() } else { job.progress.clone() },
        ..job.clone()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, from_value, json};

    use super::*;

    fn with_progress(mut value: Value, conclusion: &str) -> Value {
        match conclusion {
            "running" => value["status"] = "in_progress".into(),
            _ => (value["status"], value["conclusion"]) = ("completed".into(), conclusion.into()),
        }
        value
    }

    fn states(checks: Vec<CheckRun>, runs: &[WorkflowRun]) -> String {
        let states =
            current(checks, runs).into_iter().map(|check| format!("{} {}", check.name, check.progress.state()));
        states.collect::<Vec<_>>().join(", ")
    }

    /// Each run, oldest first, is written `WORKFLOW EVENT CONCLUSION JOB=CONCLUSION…`. A run's jobs run side by side.
    fn of_runs(written: &[&str]) -> String {
        let mut runs = Vec::new();
        let mut jobs = Vec::new();
        for (id, line) in written.iter().enumerate() {
            let words: Vec<_> = line.split(' ').collect();
            let run = json!({"id": id, "workflow_id": words[0].as_bytes()[0], "name": words[0], "event": words[1]});
            runs.push(from_value(with_progress(run, words[2])).unwrap());
            for (name, conclusion) in words[3..].iter().map(|job| job.split_once('=').unwrap()) {
                let job = json!({"id": jobs.len(), "run_id": id, "name": name, "started_at": "1", "completed_at": "2"});
                jobs.push(from_value(with_progress(job, conclusion)).unwrap());
            }
        }
        states(jobs, &runs)
    }

    #[test]
    fn a_newer_run_of_a_workflow_replaces_an_older_one() {
        for older in [
            "A pr failure test=failure",
            "A pr cancelled test=cancelled test(${{matrix}})=cancelled",
            "A push cancelled test=cancelled",
            "A pr startup_failure",
        ] {
            assert_eq!(of_runs(&[older, "A pr success test=success"]), "A / test passed", "{older}");
            assert_eq!(of_runs(&[older, "A pr running"]), "A pending", "{older}");
        }
        assert_eq!(of_runs(&["A pr success test=success", "A pr cancelled test=cancelled"]), "A / test failed");
    }

    #[test]
    fn a_job_of_the_same_name_elsewhere_hides_no_failure() {
        let failed = "A pr failure test=failure";
        assert_eq!(of_runs(&[failed, "B pr success test=success"]), "A / test failed, B / test passed");
        assert_eq!(of_runs(&[failed, "A push success test=success"]), "A / test failed, A / test passed");
        assert_eq!(of_runs(&["A pr failure test=failure test=success"]), "A / test failed, A / test passed");
    }

    #[test]
    fn a_newer_run_that_skips_a_job_does_not_replace_it() {
        for older in ["A pr failure test=failure", "A pr cancelled test=cancelled"] {
            assert_eq!(of_runs(&[older, "A pr skipped test=skipped"]), "A / test failed, A / test skipped");
        }
    }

    #[test]
    fn a_cancelled_job_counts_if_another_events_run_may_have_skipped_it() {
        let newer = "A pr success lint=success test=skipped";
        for (older, kept) in [
            ("A push cancelled lint=success test=cancelled", "A / test failed, "),
            ("A pr cancelled lint=cancelled test=cancelled", ""),
            ("A push cancelled lint=success test(linux)=cancelled", "A / test(linux) failed, "),
            ("A push cancelled", "A failed, "),
            ("A pr cancelled", ""),
            ("A push cancelled lint(${{matrix}})=cancelled test=skipped", "A / test skipped, "),
        ] {
            assert_eq!(of_runs(&[older, newer]), format!("{kept}A / lint passed, A / test skipped"), "{older}");
        }
    }

    #[test]
    fn an_app_that_skips_a_check_does_not_undo_its_failure() {
        let in_turn = |conclusions: &[&str]| {
            let check = |(id, conclusion): (usize, &&str)| {
                from_value(with_progress(json!({"id": id, "name": "test", "app": {"id": 7}}), conclusion)).unwrap()
            };
            states(conclusions.iter().enumerate().map(check).collect(), &[])
        };
        assert_eq!(in_turn(&["failure", "skipped"]), "test failed, test skipped");
        assert_eq!(in_turn(&["cancelled", "running", "skipped"]), "test failed, test skipped");
        assert_eq!(in_turn(&["failure", "skipped", "success"]), "test passed");
        assert_eq!(in_turn(&["failure", "running"]), "test pending");
        assert_eq!(in_turn(&["running", "skipped"]), "test skipped");
    }

    #[test]
    fn a_run_counts_where_its_jobs_do_not_show_its_state() {
        assert_eq!(of_runs(&["A pr running build=success"]), "A pending, A / build passed");
        assert_eq!(of_runs(&["A pr running build=cancelled"]), "A pending, A / build pending");
        assert_eq!(of_runs(&["A pr startup_failure"]), "A failed");
        assert_eq!(of_runs(&["A pr action_required"]), "A pending");
    }

    #[test]
    fn with_no_workflow_runs_only_the_same_app_or_a_later_attempt_replaces_a_check() {
        let pair = |(app, slug): (u32, &str), other_app: u32, other_suite: u32| {
            let check = |id: u32, app: u32, suite: u32, conclusion| {
                let check = json!({
                    "id": id, "name": "test", "app": {"id": app, "slug": slug}, "check_suite": {"id": suite},
                    "started_at": format!("{id}0"), "completed_at": format!("{id}5"),
                });
                from_value(with_progress(check, conclusion)).unwrap()
            };
            states(vec![check(2, other_app, other_suite, "success"), check(1, app, 1, "failure")], &[])
        };
        assert_eq!(pair((7, "circleci"), 7, 2), "test passed");
        assert_eq!(pair((7, "circleci"), 8, 2), "test passed, test failed");
        assert_eq!(pair((9, "github-actions"), 9, 1), "test passed");
        assert_eq!(pair((9, "github-actions"), 9, 2), "test passed, test failed");
    }
}
