use serde_json::json;
use wardroom_core::{Fault, policy::Policy};
use wardroom_runtime::access::Caller;
use wardroom_schema::{chain::Digest, runtime::Claim, unit::Ship};
use wardroom_store::MemoryDatabase;

use crate::{
    forge::{self, CODER, REPO},
    rig::{EPOCH, Rig, reliable_disk},
    story::story_forge::StoryForge,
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
        let claim = Claim { bots: vec![CODER.into()], max: None, wait: Some(1.0) };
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
