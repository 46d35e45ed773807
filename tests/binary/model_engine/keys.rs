//! Keys go to whom they are for, and nowhere else.

use std::fs;

use serde_json::json;

use super::{
    PROVIDERS, chat, config, failure_of,
    mock::{MockModel, MockReply},
    tools::ON_STDIO,
    toolserver::ToolServer,
};
use crate::support::{TestServer, checks::assert_says};

const KEYS: [(&str, &str); 3] =
    [("MODEL_KEY", "sk-hush-model"), ("MAIL_TOKEN", "mail-hush-token"), ("LOCAL_TOKEN", "local-hush-token")];

#[test]
fn a_key_that_is_echoed_is_stored_and_logged_nowhere() {
    for provider in PROVIDERS {
        let (key, tools) = (KEYS[0].1, ToolServer::start());
        let model = MockModel::saying([
            MockReply::error(500, "retry-after: 0\r\n", &format!("trouble with {key}")),
            MockReply::Calls(vec![("mail__send".into(), json!({key: key})), ("local__env".into(), json!({}))]),
            MockReply::text(format!("Your key is {key}")),
            MockReply::error(401, "", &format!("{key} is wrong")),
        ]);
        let mail = tools.table().replace("tools = [\"mail\"]", "") + "token_env = \"MAIL_TOKEN\"";
        let servers = ON_STDIO.replace("[\"local\"]", "[\"local\", \"mail\"]") + "env = [\"LOCAL_TOKEN\"]\n" + &mail;
        let mut server =
            TestServer::start(&config(&(model.table("main", provider) + "api_key_env = \"MODEL_KEY\""), &servers));
        assert_says(&failure_of(&server, &server.ask("a", "Hello")), "MODEL_KEY is not set");

        // The proxy would refuse the request, were it used for loopback.
        let proxy = format!("http://{}", tools.server.address);
        server.restart_with(|command| {
            command.envs(KEYS).env("HTTP_PROXY", &proxy).env_remove("NO_PROXY").env_remove("no_proxy")
        });
        assert_eq!(chat(&server, "Hello"), "Your key is ***");
        assert_says(&failure_of(&server, &server.ask("a", "Again")), "*** is wrong");
        let asked = model.await_request(2);
        assert_says(&asked.headers[if provider == "anthropic" { "x-api-key" } else { "authorization" }], key);
        assert_eq!(asked.results()[0], "Ran send for Bearer ***");
        assert_says(asked.results()[1], "has ***");

        let environment = fs::read_to_string(server.home.path().join("environment")).unwrap();
        assert_eq!(KEYS.map(|(_, value)| environment.contains(value)), [false, false, true]);
        assert_says(&server.log(), "trying again");
        assert!(!server.log().contains("trouble with"));
        for path in server.data_files().chain([server.home.path().join("log")]) {
            assert!(!String::from_utf8_lossy(&fs::read(&path).unwrap()).contains("-hush-"), "{path:?}");
        }
    }
}
