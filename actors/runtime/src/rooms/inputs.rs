//! Service methods around the request that extracts the text of a recording or a photo.

use wardroom_core::Result;
use wardroom_room::{
    ServiceCost,
    lines::{self, InputRequest},
};
use wardroom_schema::room::{InputRead, Question};

use super::service::Rooms;
use crate::metrics::METRICS;

impl Rooms {
    /// Counts the request that is about to be made, and returns the question that the input answers, if any.
    pub async fn begin_input(&self, request: InputRequest) -> Result<Option<Question>> {
        self.check_spend(request.room)?;
        self.transact_as(request.room, request.seat, move |tx| {
            tx.check_storage()?;
            lines::begin_input(tx, &request)
        })
        .await
    }

    /// A refusal is returned after the commit, so that the cost is recorded either way.
    pub async fn finish_input(
        &self,
        request: InputRequest,
        words: Result<String, String>,
        ms: u64,
        cost: ServiceCost,
    ) -> Result<InputRead> {
        METRICS.record_cost(&cost);
        let context = self.context.clone();
        let finished = self.transact(request.room, move |tx| {
            tx.write(context.charge_service(&tx.opener, &cost));
            Ok(lines::finish_input(tx, &request, words, ms, cost))
        });
        Ok(finished.await??)
    }
}
