//! `init` and `check`.

use std::{fs, net::TcpListener};

use crate::{
    commands::{complaint, printed},
    support::{TestServer, checks::assert_says},
};

#[test]
fn init_writes_a_file_that_passes_and_never_overwrites_one() {
    let server = TestServer::start("[bots.mine]");
    assert_says(&complaint(server.run(&["init"])), "wardroom.toml is already there");
    assert_eq!(fs::read_to_string(server.home.path().join("wardroom.toml")).unwrap(), "[bots.mine]");
    printed(server.run(&["init", "--config", "new.toml"]));
    assert_says(&printed(server.run(&["check", "--config", "new.toml"])), "new.toml is valid");
    assert_says(&complaint(server.run(&["check", "--config", "absent.toml"])), "absent.toml");
}

#[test]
fn check_names_all_that_is_missing_and_passes_a_server_that_is_only_down() {
    let server = TestServer::start("");
    let down = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    let model = format!("[models.main]\nbase_url = \"http://{down}/v1\"\nmodel = \"m\"\n");
    server.configure(&model);
    assert_says(&String::from_utf8_lossy(&server.run(&["check"]).stderr), "Not checked");
    printed(server.run(&["check"]));

    let agent = "[bots.a]\nengine = \"acp\"\ncommand = [\"no-such-agent\"]\nfolder = \".\"\n";
    let hook = "[webhooks.ci]\nbot = \"a\"\nsecret_env = \"UNSET_HOOK_SECRET\"\n";
    server.configure(&format!("{model}api_key_env = \"UNSET_MODEL_KEY\"\n{agent}{hook}"));
    let said = complaint(server.run(&["check"]));
    for missing in ["UNSET_MODEL_KEY", "no-such-agent", "UNSET_HOOK_SECRET", "3 problems"] {
        assert_says(&said, missing);
    }
    server.configure("[bots.a]\nengine = \"model\"\nmodel = \"absent\"");
    assert_says(&complaint(server.run(&["check"])), "line 3: bots.a.model: there is no [models.absent]");
}
