use serde_json::json;
use wardroom_core::{Fault, Log, policy::Policy};
use wardroom_runtime::{
    access::Caller,
    shell::{read_state, snapshot_of},
};
use wardroom_schema::{
    chain::Digest,
    runtime::Claim,
    unit::{ForgeCall, MergeMethod, Ship},
};
use wardroom_store::MemoryDatabase;
use wardroom_unit::Shipment;

use crate::{
    forge::{self, CODER, REPO},
    rig::{EPOCH, Rig, reliable_disk, shipments},
    story::{play, story_forge::StoryForge},
};

/// A story has no idempotency keys, and few seeds repeat a submission just as its unit ends.
#[test]
fn a_submission_that_is_repeated_under_its_key_gets_its_first_answer() {
    let mut policy = Policy::default();
    forge::configure(&mut policy);
    let rig = Rig::new(&MemoryDatabase::new().unwrap(), policy, EPOCH, 0, reliable_disk).unwrap();
    let services = &rig.services;
    let operator = &Caller::Operator;
    let units = services.unit_service(StoryForge::new().forge);
    let story = async {
        let ship = Ship { repo: REPO.into(), task: Some("Greet".into()), ..Ship::default() };
        let id = units.ship(operator, ship, services.context.idempotency_keys().unkeyed()).await?.id;
        let claim = Claim { steps: None, bots: vec![CODER.into()], max: None, wait: Some(1.0) };
        let turn =
            services.turns.claim(operator, claim, services.context.idempotency_keys().unkeyed()).await?.turns[0].id;
        let submit = async || {
            let idempotency_key =
                services.context.idempotency_keys().keyed("client", "route", "key", Digest::of("body")).await?;
            services
                .tools
                .call_tool(&Caller::Turn(turn), turn, "submit_work", json!({"title": "Greet"}), idempotency_key)
                .await
        };
        let first = submit().await?;
        units.stop(operator, id).await?;
        let second = submit().await?;
        Ok::<_, Fault>((first, second))
    };
    rig.run(services.boot()).unwrap();
    let drivers = services.unit_service(units.outside.clone());
    rig.run(async { drop(actix::spawn(async move { drivers.run().await })) });
    let (first, second) = rig.run(story).unwrap();
    assert_eq!((&first["ok"], &second), (&json!(true), &first));
}

/// A story file cannot hold texts of this size, or look at a snapshot.
#[test]
fn long_texts_reach_their_readers_whole_and_stay_out_of_a_units_log_and_snapshot() {
    let long = |name: &str, bytes: usize| format!("{name} begins {} {name} ends", "x".repeat(bytes));
    let (task, account, answer) = (long("task", 20_000), long("account", 30_000), long("answer", 4_000));
    let (title, detail, note, failure) =
        (long("title", 400), long("detail", 4_000), long("note", 500), long("failure", 100_000));
    let list = |item: &dyn Fn(u32) -> String| (1..=20).map(item).collect::<Vec<_>>().join(", ");
    let findings = list(&|n| {
        format!(r#"{{ id = "F{n}", severity = "major", title = "{title}", detail = "{detail}", human_gated = true }}"#)
    });
    let dispositions = list(&|n| format!(r#"{{ id = "F{n}", disposition = "declined", note = "{note}" }}"#));
    let story = format!(
        r#"about = "Every text is long."
steps = [
  {{ ship = "{task}", as = "u" }},
  {{ codes = "u", given.has = "task ends", then = "stays" }},
  {{ run = "u", as = "code" }},
  {{ turn = "code", calls = "submit_work", with = {{ title = "Greet", description = "{account}" }} }},
  {{ next = "pull.create", meets = "rate_limit", times = 3 }},
  {{ turn = "code", completes = "Done" }},
  {{ wait = "10m" }},
  {{ run = "u", as = "review" }},
  {{ turn = "review", calls = "submit_review", with = {{ verdict = "request_changes", findings = [{findings}] }} }},
  {{ turn = "review", completes = "Done" }},
  {{ restart = true }},
  {{ expect_unit = "u", state = "idle", wait.why.has = "title ends", findings.count = 20 }},
  {{ wake = "u", wait = 1, text = "{answer}" }},
  {{ wake = "u", wait = 1, text = "{answer}" }},
  {{ codes = "u", given.has = "answer ends", then = "stays" }},
  {{ run = "u", as = "fix" }},
  {{ turn = "fix", calls = "submit_work", with = {{ title = "Greet", description = "{account}", dispositions = [{dispositions}] }} }},
  {{ turn = "fix", completes = "Done" }},
  {{ run = "u", as = "second" }},
  {{ turn = "second", fails = "{failure}" }},
  {{ expect_unit = "u", ending = "no_verdict", report.has = "title ends" }},
]"#
    );
    let store = play(&story).unwrap().store();
    let (id, whole) = shipments(&store).unwrap().remove(0);
    assert_eq!(whole.iter().filter(|link| link.json.contains("account ends")).count(), 2 + 4);
    let stored = store.audit().unchecked_links(Log::Units, &id.to_string()).unwrap();
    assert!(stored.iter().all(|link| link.json.len() < 5_000));
    let loaded = read_state::<Shipment>(&store, id, None).unwrap();
    let snapshot = snapshot_of(&loaded.state, loaded.head).state;
    assert!(snapshot.len() < 16_000, "{snapshot}");
}

#[test]
fn a_merge_that_format_1_stored_is_read_as_a_merge_commit() {
    let stored: ForgeCall = serde_json::from_str(r#"{"call":"merge","pr":1,"head":"c1"}"#).unwrap();
    assert_eq!(stored, ForgeCall::Merge { pr: 1, head: "c1".into(), method: MergeMethod::Merge });
}
