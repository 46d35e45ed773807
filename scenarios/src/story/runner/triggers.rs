//! The steps that look at routines' runs and at notices.

use serde_json::{Value, json};
use wardroom_runtime::access::Caller;
use wardroom_schema::{Text, notice::NoticeQuery, routine::RunQuery};

use super::play::{StoryRunner, StoryStepResult};
use crate::story::pattern;

impl StoryRunner {
    /// The pattern lists the runs oldest first, as a story does everything.
    pub fn expect_runs(&self, routine: &Text, expected: &Value) -> StoryStepResult {
        let mut runs = self.services.routines.runs(&Caller::Operator, routine, RunQuery::default())?.runs;
        runs.reverse();
        pattern::check("are", expected, &json!(runs))?;
        Ok(Value::Null)
    }

    pub fn latest_run(&self, routine: &Text) -> StoryStepResult {
        let runs = self.services.routines.runs(&Caller::Operator, routine, RunQuery::default())?.runs;
        Ok(json!({ "id": runs.iter().find_map(|run| run.root_id).ok_or(format!("{routine} has started no run"))? }))
    }

    pub async fn expect_notices(&self, reader: String, expected: &Value) -> StoryStepResult {
        let page = self.services.notices.list(&self.caller(Some(reader))?, NoticeQuery::default()).await?;
        pattern::check("are", expected, &json!(page.notices))?;
        Ok(Value::Null)
    }
}
