//! Posts notices to `[notify]`: one at a time, in order, each retried until it is accepted.

use std::{convert::Infallible, time::Duration};

use anyhow::anyhow;
use reqwest::{Client, Url, header, redirect};
use serde::Deserialize;
use tokio::sync::watch;
use wardroom_runtime::{Notices, RuntimeContext, access::Caller, long_poll::MAX_POLL_TIMEOUT};
use wardroom_schema::{
    chain::Digest,
    notice::{NoticeQuery, NumberedNotice},
};

use crate::{net::is_loopback, standard_webhooks::WebhookSigner};

const REQUEST_TIMEOUT: Duration = Duration::from_secs(15);
const INITIAL_RETRY_DELAY: Duration = Duration::from_millis(250);
const MAX_RETRY_DELAY: Duration = Duration::from_secs(300);

/// The `[notify]` table.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Notify {
    pub url: String,
    pub secret_env: String,
}

/// Runs until the server stops. A reload starts it over, so a corrected URL is tried at once.
pub async fn run(notices: Notices, context: RuntimeContext, mut changes: watch::Receiver<Option<Notify>>) {
    let mut posted = None;
    while context.is_ready() {
        let settings = changes.borrow_and_update().clone();
        let posting = async {
            if let Some(notify) = &settings {
                let Err(why) = post_all(&notices, &context, notify, &mut posted).await;
                if context.is_ready() {
                    tracing::error!("notices are kept, and not posted: {why}");
                }
            }
            std::future::pending().await
        };
        tokio::select! {
            () = posting => {}
            _ = changes.changed() => {}
        }
    }
}

/// Why a post must be retried, and the delay that the receiver asked for.
struct PostFailure {
    why: String,
    retry_after: Duration,
}

struct NoticeReceiver {
    client: Client,
    url: Url,
    signer: WebhookSigner,
}

/// `posted` is the last notice that the receiver accepted, which may be ahead of the journal's cursor.
async fn post_all(
    notices: &Notices,
    context: &RuntimeContext,
    notify: &Notify,
    posted: &mut Option<u64>,
) -> anyhow::Result<Infallible> {
    let receiver = NoticeReceiver::new(notify)?;
    let mut pause = INITIAL_RETRY_DELAY;
    while context.is_ready() {
        let before = *posted;
        let failure = post_page(notices, context, &receiver, posted).await.err();
        if failure.is_none() || *posted != before {
            pause = INITIAL_RETRY_DELAY;
        }
        if let Some(PostFailure { why, retry_after }) = failure {
            let wait = pause.max(retry_after).min(MAX_RETRY_DELAY);
            tracing::warn!("a notice will be posted again in {wait:?}: {why}");
            tokio::time::sleep(wait).await;
            pause = (pause * 2).min(MAX_RETRY_DELAY);
        }
    }
    Err(anyhow!("the server is stopping"))
}

async fn post_page(
    notices: &Notices,
    context: &RuntimeContext,
    receiver: &NoticeReceiver,
    posted: &mut Option<u64>,
) -> Result<(), PostFailure> {
    let after = posted.map_or_else(|| notices.last_posted(), Ok).map_err(PostFailure::new)?;
    *posted = Some(after);
    let query = NoticeQuery { after: Some(after), wait: Some(MAX_POLL_TIMEOUT.as_secs_f64()), limit: None };
    for notice in notices.list(&Caller::Operator, query).await.map_err(PostFailure::new)?.notices {
        receiver.post(&notice, context.world().now().0 / 1000).await?;
        *posted = Some(notice.seq);
        // The next post does not wait for this: losing it only repeats a post, under the same id.
        notices.mark_posted(notice.seq);
    }
    Ok(())
}

impl PostFailure {
    fn new(why: impl ToString) -> Self {
        Self { why: why.to_string(), retry_after: Duration::ZERO }
    }
}

impl NoticeReceiver {
    fn new(Notify { url, secret_env }: &Notify) -> anyhow::Result<Self> {
        let url = Url::parse(url)?;
        let signer = WebhookSigner::from_variable(secret_env).map_err(anyhow::Error::msg)?;
        let client = Client::builder().redirect(redirect::Policy::none()).timeout(REQUEST_TIMEOUT);
        let client = client.user_agent(concat!("wardroom/", env!("CARGO_PKG_VERSION")));
        // A proxy's loopback is not this machine's.
        let local = is_loopback(url.as_str());
        Ok(Self { client: if local { client.no_proxy() } else { client }.build()?, url, signer })
    }

    async fn post(&self, notice: &NumberedNotice, seconds: i64) -> Result<(), PostFailure> {
        let body = serde_json::to_string(notice).map_err(PostFailure::new)?;
        // A number alone would come again from another data folder, or after a restore.
        let id = format!("nt_{}_{}", notice.seq, hex::encode(&Digest::of(&body).0[..8]));
        let request = self.client.post(self.url.clone()).header(header::CONTENT_TYPE, "application/json");
        let request = request.header("webhook-signature", self.signer.sign(&id, seconds, &body));
        let sent = request.header("webhook-id", id).header("webhook-timestamp", seconds).body(body).send().await;
        // The URL may hold a key of the receiver's.
        let response = sent.map_err(|error| PostFailure::new(format!("{:#}", anyhow!(error.without_url()))))?;
        if response.status().is_success() {
            return Ok(());
        }
        let retry_after_secs =
            response.headers().get(header::RETRY_AFTER).and_then(|value| value.to_str().ok()?.parse().ok());
        let retry_after = Duration::from_secs(retry_after_secs.unwrap_or(0));
        Err(PostFailure { why: format!("the receiver answered {}", response.status()), retry_after })
    }
}
