//! Building a command's answer, and storing it for a repeat of the request.

use serde::Serialize;
use serde_json::{Value, json};
use wardroom_core::Result;
use wardroom_schema::{Refusal, runtime::Receipt};
use wardroom_tree::TreeTransaction;

use crate::access::IdempotencyKey;

/// Runs a command, and stores its answer under the request's idempotency key in the same transaction.
pub(crate) fn run_and_save_answer<T: Serialize>(
    tx: &mut TreeTransaction,
    idempotency_key: &IdempotencyKey,
    command: impl FnOnce(&mut TreeTransaction) -> Result<T, Refusal>,
) -> Result<T> {
    let answer = command(tx)?;
    tx.draft.write(idempotency_key.save_answer(&answer));
    Ok(answer)
}

/// A tool's answer for work that was handed out.
pub(crate) fn receipts(receipts: &[Receipt]) -> Value {
    json!({ "ok": true, "receipts": receipts })
}
