//! `wardroom tokens`: listing, creating and revoking tokens.

use reqwest::Method;
use wardroom_schema::{
    BotId, Person, Text, Timestamp, TokenId,
    time::Period,
    token::{CreatedToken, Grant, NewToken, RevokedToken, Token, TokenKind, TokenList, WorkCounts},
};

use super::{
    args::one_of,
    client::{ApiClient, RemoteArgs},
    screen,
};

/// Turns and rooms issue the other kinds themselves.
const ISSUABLE_KINDS: &[TokenKind] =
    &[TokenKind::Operator, TokenKind::Person, TokenKind::Worker, TokenKind::Runtime, TokenKind::Issuer];

#[derive(clap::Args)]
pub struct TokensArgs {
    #[command(subcommand)]
    action: Option<TokensCommand>,
    /// Only tokens of this kind
    #[arg(long, value_parser = one_of(ISSUABLE_KINDS))]
    kind: Option<TokenKind>,
    /// Only tokens of this name, such as all of one customer's
    #[arg(long)]
    name: Option<Text>,
    /// Print the answer as the API gives it
    #[arg(long, global = true)]
    json: bool,
    #[command(flatten)]
    remote: RemoteArgs,
}

#[derive(clap::Subcommand)]
enum TokensCommand {
    /// Issue a token, and print it this once
    Create {
        #[arg(value_parser = one_of(ISSUABLE_KINDS))]
        kind: TokenKind,
        /// Whose it is. All of a person's tokens have that person's name
        name: Text,
        /// The bots whose turns a worker may take, or with which a customer, or an issuer's customers, may chat
        #[arg(long, value_name = "BOT,...", value_delimiter = ',')]
        bots: Option<Vec<BotId>>,
        /// Who gets a runtime's cards and reports [default: the operator]
        #[arg(long, value_name = "NAME")]
        person: Option<Person>,
        /// How long it works, such as 1h or 90d [default: for ever; for a customer, 1h]
        #[arg(long, value_name = "TIME")]
        expires_in: Option<Period>,
    },
    /// Revoke a token. If its holder has no other, their work ends and their turns are cut
    Revoke {
        id: TokenId,
        /// End this token's work even though its holder has another token
        #[arg(long)]
        stop_work: bool,
    },
}

impl TokensArgs {
    pub fn run(self) -> anyhow::Result<()> {
        let client = self.remote.client()?;
        match self.action {
            None => self.list(&client),
            Some(TokensCommand::Create { kind, name, bots, person, expires_in }) => {
                let created: CreatedToken =
                    client.post(&["tokens"], &NewToken { kind, name, bots, person, expires_in })?;
                if self.json {
                    return screen::print_json(&created);
                }
                screen::note(format!("Created {}. Keep the token: it cannot be shown again.", created.issued.id));
                screen::print(screen::line(&created.issued.token))
            }
            Some(TokensCommand::Revoke { id, stop_work }) => {
                let request = client.request(Method::DELETE, &["tokens", &id.to_string()]);
                let revoked: RevokedToken = client.send(request.query(&[("stop_work", stop_work)]))?;
                if self.json {
                    return screen::print_json(&revoked);
                }
                let mut said = format!("{id} is revoked.");
                if let Some(work) = describe_work(revoked.ended) {
                    said += &format!(" Ended: {work}.");
                }
                if let Some(work) = describe_work(revoked.continuing) {
                    said += &format!(" Still going: {work}. To end that too, repeat this with --stop-work.");
                }
                screen::print(said)
            }
        }
    }

    fn list(&self, client: &ApiClient) -> anyhow::Result<()> {
        let mut list: TokenList = client.get(&["tokens"], &[("name", self.name.as_deref().unwrap_or_default())])?;
        list.tokens.retain(|token| self.kind.is_none_or(|kind| kind == token.grant.kind()));
        if self.json {
            return screen::print_json(&list);
        }
        let time = |at: Option<Timestamp>| at.map_or("-".into(), |at| at.to_string());
        let rows = list.tokens.iter().map(|token| {
            let kind = format!("{}{}", token.grant.kind(), if token.browser { " (browser)" } else { "" });
            let [expires, revoked] = [token.expires_at, token.revoked_at].map(time);
            [token.id.to_string(), token.created_at.to_string(), expires, revoked, kind, holder(token)]
        });
        screen::print_table(["ID", "CREATED", "EXPIRES", "REVOKED", "KIND", "NAME"], rows, None::<TokenId>)
    }
}

/// Lists the counts as a phrase. `None` if there is no work.
fn describe_work(WorkCounts { roots, waits, units, turns }: WorkCounts) -> Option<String> {
    let counts = [(roots, "root"), (waits, "wait"), (units, "unit"), (turns, "turn")].into_iter();
    let phrase = |(count, kind): (usize, &str)| format!("{count} {kind}{}", if count == 1 { "" } else { "s" });
    let phrases: Vec<_> = counts.filter(|(count, _)| *count > 0).map(phrase).collect();
    (!phrases.is_empty()).then(|| phrases.join(", "))
}

fn holder(token: &Token) -> String {
    match &token.grant {
        Grant::Operator { name } => name.to_string(),
        Grant::Person { name, bots: None, .. } => name.to_string(),
        Grant::Person { name, bots: Some(bots), .. } => format!("{name} (a customer of {})", bots.join(", ")),
        Grant::Worker { name, bots } | Grant::Issuer { name, bots } => format!("{name} (for {})", bots.join(", ")),
        Grant::Runtime { name, person } => format!("{name} (for {person})"),
        Grant::Seat { room_id, .. }
        | Grant::Device { room_id, .. }
        | Grant::Watcher { room_id }
        | Grant::Invite { room_id } => room_id.to_string(),
    }
}
