//! `wardroom signin`: a fresh link for a browser.

use wardroom_schema::{runtime::Empty, token::SignInLink};

use super::{client::RemoteArgs, screen};

#[derive(clap::Args)]
pub struct SignInArgs {
    #[command(flatten)]
    remote: RemoteArgs,
}

impl SignInArgs {
    pub fn run(self) -> anyhow::Result<()> {
        let link: SignInLink = self.remote.client()?.post(&["signin", "links"], &Empty {})?;
        screen::note(format!("This link signs one browser in as the operator, until {}.", link.expires_at));
        screen::print(screen::line(&link.url))
    }
}
