//! A revocation wakes the trees that it concerns, and no others.

use serde_json::json;
use wardroom_schema::{RootId, runtime::Outcome};

use super::{TestRuntime, parse, settle};
use crate::access::Caller;

impl TestRuntime {
    async fn person(&self, name: &str) -> Caller {
        let key = self.services.context.idempotency_keys().unkeyed();
        let new = parse(json!({"kind": "person", "name": name}));
        let issued = self.services.token_admin.issue_token(&Caller::Operator, new, key).await.unwrap().issued;
        self.services.context.tokens().identify(&issued.token).unwrap().unwrap()
    }

    async fn begin(&self, caller: &Caller) -> RootId {
        let key = self.services.context.idempotency_keys().unkeyed();
        let message = parse(json!({"text": "Work", "thread": "new"}));
        self.services.trees.message(caller, "a".into(), message, key).await.unwrap().id.root
    }
}

#[test]
fn a_revocation_wakes_only_the_trees_that_its_token_started() {
    TestRuntime::run(async |runtime| {
        let admin = &runtime.services.token_admin;
        let callers = [runtime.person("Ann").await, runtime.person("Bo").await, runtime.person("Cy").await];
        for (caller, roots) in callers.iter().zip([0, 2, 20]) {
            for _ in 0..roots {
                runtime.begin(caller).await;
            }
        }
        for (caller, roots) in callers.iter().zip([0, 2, 20]) {
            settle().await;
            let revoked = admin.revoke_token(caller.token_id().unwrap(), false).await.unwrap();
            assert_eq!(json!(revoked.ended.roots), roots);
            assert_eq!(admin.actors.registry().awake_count(), roots);
        }
        assert!(runtime.services.is_idle());
    });
}

#[test]
fn a_revocation_ends_a_tree_whose_first_commit_is_in_flight() {
    TestRuntime::run(async |runtime| {
        let admin = &runtime.services.token_admin;
        let ann = runtime.person("Ann").await;
        let stall = runtime.stall_next_append();
        let revoke = async {
            settle().await;
            admin.revoke_token(ann.token_id().unwrap(), false).await.unwrap()
        };
        let release = async {
            settle().await;
            settle().await;
            drop(stall);
        };
        let (root, revoked, ()) = futures_util::future::join3(runtime.begin(&ann), revoke, release).await;
        assert_eq!(revoked.ended.roots, 1);
        let outcome = admin.actors.decide(root, |tx| Ok(tx.record(0).outcome)).await;
        assert_eq!(outcome, Ok(Some(Outcome::Refused)));
    });
}
