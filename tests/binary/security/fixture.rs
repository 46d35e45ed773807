//! A server on which Ann has one of everything, with a token of each kind for her and for someone else.

use std::collections::BTreeMap;

use base64::prelude::{BASE64_STANDARD, Engine};
use img_parts::png::PngChunk;
use serde_json::{Value, json};

use crate::{
    model_engine::loopback::{Exchange, Loopback},
    rooms::party::{Party, items},
    support::{OPERATOR, TestServer, eventually, text},
};

const SECRET: &str = "the-secret-of-the-hooks";
/// In all of Ann's work, and so in any answer that shows it.
pub const PRIVATE: &str = "Zanzibar";

const CONFIG: &str = r#"
limits = { seat_rate = 0, worker_lease = "1h" }
bots = { a = {}, own = { slots = 256 }, coder = {}, reviewer = {} }
ship = { coder = "coder", reviewer = "reviewer" }
rooms.image = "painter"
models.painter = { base_url = "OUTSIDE", model = "painter" }
forges.main = { kind = "gitea", url = "OUTSIDE", token_env = "SECRET" }
watches.shop = { secret_env = "SECRET", forge = "main", repo = "acme/shop" }
webhooks.ci = { bot = "a", secret_env = "SECRET" }
routines.yearly = { bot = "a", cron = "0 0 29 2 *", prompt = "Zanzibar", person = "Ann" }
"#;

/// A forge with one pull request, and a model that draws.
fn outside(mut exchange: Exchange) {
    let end = |branch| json!({"ref": branch, "sha": "1".repeat(40), "repo": {"id": 1}});
    let answer = match &*exchange.path {
        "/api/v1/repos/acme/shop" => json!({"default_branch": "main"}),
        "/api/v1/repos/acme/shop/pulls/1" => json!({
            "number": 1, "state": "open", "title": PRIVATE, "html_url": "/1", "head": end("work"), "base": end("main"),
        }),
        "/images/generations" => {
            let chunk = |kind: &[u8; 4], data: &'static [u8]| PngChunk::new(*kind, data.into()).encoder().bytes();
            let header = chunk(b"IHDR", b"\0\0\0\x01\0\0\0\x01\x08\0\0\0\0");
            let png = [&b"\x89PNG\r\n\x1a\n"[..], &header, &chunk(b"IEND", b"")].concat();
            json!({"data": [{"b64_json": BASE64_STANDARD.encode(png)}]})
        }
        _ => return exchange.reply(503, "", &json!({})),
    };
    exchange.reply(200, "", &answer);
}

#[derive(Clone, Default)]
pub struct Belongings {
    /// By their kind.
    pub tokens: BTreeMap<&'static str, String>,
    /// By the word that comes before one in a path.
    pub ids: BTreeMap<&'static str, String>,
}

impl Belongings {
    fn of(server: &TestServer, person: &str) -> Self {
        let issue = |token| server.issue(token).0;
        let tokens = [
            ("person", server.person(person)),
            ("customer", issue(json!({"kind": "person", "name": person, "bots": ["a", "own"]}))),
            ("issuer", issue(json!({"kind": "issuer", "name": person, "bots": ["a"]}))),
            ("worker", issue(json!({"kind": "worker", "name": person, "bots": ["own"]}))),
            ("runtime", issue(json!({"kind": "runtime", "name": "ci", "person": person}))),
        ];
        Self { tokens: tokens.into(), ids: BTreeMap::new() }
    }

    /// A job of the runtime's, and so the person's too, whose turn runs with an effect begun and a card open.
    pub fn begin_tree(&mut self, server: &TestServer, words: &str) {
        let job = json!({"bot_ids": ["own"], "message": words, "thread": "new"});
        server.post(&self.tokens["runtime"], "/v1/jobs", job).ok();
        let claim = json!({"bots": ["own"], "wait": 30});
        let claim = || server.post(&self.tokens["worker"], "/v1/turns/claim", claim.clone()).ok()["turns"][0].take();
        let turn = std::iter::repeat_with(claim).find(|turn| turn["fork_of"].is_null()).unwrap();
        let effect = server.in_turn(&turn, "effects", json!({"label": words})).ok();
        let step = server.in_turn(&turn, "steps", json!({"key": "0", "kind": "custom", "name": words})).ok();
        let card = server.in_turn(&turn, "cards", json!({"kind": "approval", "title": words})).ok();
        self.tokens.insert("turn", text(&turn["token"]));
        let ids = [
            ("roots", &turn["root_id"]),
            ("assignments", &turn["assignment_id"]),
            ("threads", &turn["thread_id"]),
            ("turns", &turn["id"]),
            ("effects", &effect["id"]),
            ("steps", &step["id"]),
            ("cards", &card["id"]),
        ];
        self.ids.extend(ids.map(|(word, id)| (word, text(id))));
    }

    /// A room whose two seats are taken.
    pub fn open_room<'a>(&mut self, server: &'a TestServer, words: &str) -> Party<'a> {
        let new =
            json!({"goal": format!("Dinner on Friday in {words}. Design a poster for it."), "name": "A", "seats": 2});
        let opened = server.post(&self.tokens["person"], "/v1/rooms", new).ok();
        let [id, owner, watcher, invite] =
            ["room_id", "token", "watch_token", "invite"].map(|field| text(&opened[field]));
        let guest = server.post("", "/v1/room/join", json!({"invite": invite, "name": "B"})).ok();
        self.tokens.extend([("seat", owner.clone()), ("watcher", watcher.clone()), ("invite", invite.clone())]);
        self.ids.extend([("rooms", id.clone()), ("seats", text(&guest["seat"]))]);
        Party { server, id, seats: vec![owner, text(&guest["token"])], invite, watcher }
    }

    /// A chat room in which `words` have been said, in place of this person's plan room.
    pub fn open_chat(&mut self, server: &TestServer, words: &str) {
        let opened = server.post(&self.tokens["person"], "/v1/rooms", json!({"kind": "chat", "name": "A"})).ok();
        self.tokens.extend([("seat", text(&opened["token"])), ("watcher", text(&opened["watch_token"]))]);
        self.ids.insert("rooms", text(&opened["room_id"]));
        server.post(&self.tokens["seat"], "/v1/room/say", json!({"text": words})).ok();
    }

    /// A token to be revoked, and a sign-in code to be used.
    pub fn issue_spares(&mut self, server: &TestServer) {
        let spare = server.post(&self.tokens["issuer"], "/v1/tokens", json!({"kind": "person", "name": "Spare"})).ok();
        self.ids.insert("tokens", text(&spare["id"]));
        let link = text(&server.post(OPERATOR, "/v1/signin/links", json!({})).ok()["url"]);
        self.tokens.insert("code", link.split_once("#signin=").unwrap().1.into());
    }

    /// A path with its parameters filled in, and whether it then names something of this person's.
    pub fn fill(&self, path: &str) -> (String, bool) {
        let (mut parts, mut is_owned) = (Vec::new(), false);
        for part in path.split('/') {
            parts.push(match parts.last().copied().filter(|_| part.starts_with('{')) {
                None => part,
                Some("bots" | "agents" | "agent") => "a",
                Some("stop") => "t",
                Some("tools") => "list_bots",
                Some("hooks" | "signals") => "ci",
                Some("watches") => "shop",
                Some("people") => "Ann%2FNobody",
                Some("web") => "shared/api.js",
                Some(word) => {
                    is_owned = true;
                    self.ids.get(word).unwrap_or_else(|| panic!("nobody in the cast has any {word}, for {path}"))
                }
            });
        }
        (parts.join("/"), is_owned)
    }
}

/// Gives its id and its token.
fn install_device(party: &Party, label: &str) -> (String, String) {
    let form = json!({"template": "device", "label": label, "fields": [{"id": "heat", "unit": "C", "threshold": 8}]});
    let id = text(&party.post(0, "devices", form).ok()["id"]);
    let manifest = find(&party.view(0)["devices"], "id", &id).unwrap()["manifest"].take();
    let token = text(&party.post(0, &format!("devices/{id}/approve"), json!({"manifest": manifest})).ok()["token"]);
    (id, token)
}

fn find(list: &Value, field: &str, value: &str) -> Option<Value> {
    items(list).iter().find(|item| item[field] == value).cloned()
}

pub struct SecurityFixture {
    pub server: TestServer,
    pub ann: Belongings,
    /// His worker takes the same bot's turns as Ann's, and his runtime has the same name. His device is in her room.
    pub bob: Belongings,
    _outside: Loopback,
}

impl SecurityFixture {
    pub fn assemble() -> Self {
        let outside = Loopback::start(outside);
        let mut server = TestServer::start(&CONFIG.replace("OUTSIDE", &format!("http://{}", outside.address)));
        server.restart_with(|command| command.env("SECRET", SECRET));
        let [mut ann, mut bob] = ["Ann", "Bob"].map(|person| Belongings::of(&server, person));
        ann.begin_tree(&server, PRIVATE);
        bob.begin_tree(&server, "Leeds");
        bob.open_room(&server, "Leeds").play_until("brief");

        let party = ann.open_room(&server, PRIVATE);
        party.play_until("live");
        let picture = eventually(|| find(&party.view(0)["results"], "kind", "image"));
        let [(device, token), (_, other)] = ["Fridge", "Oven"].map(|label| install_device(&party, label));
        bob.tokens.insert("device", other);
        let unit = server.post(&ann.tokens["runtime"], "/v1/units", json!({"repo": "acme/shop", "pr": 1})).ok();
        ann.tokens.extend([("device", token), ("operator", OPERATOR.into()), ("secret", SECRET.into())]);
        ann.ids.extend([
            ("results", text(&picture["id"])),
            ("media", text(&picture["data"]["hash"])),
            ("devices", device),
            ("units", text(&unit["id"])),
            ("routines", "yearly".into()),
        ]);
        ann.issue_spares(&server);
        Self { server, ann, bob, _outside: outside }
    }
}
