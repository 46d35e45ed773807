//! Checks requests against the types in OpenAI's and Anthropic's Python SDKs, if `SDK_PYTHON` names a Python that has
//! `requirements.txt` of this folder. `.ci/run` sets it.

use std::{
    env,
    io::{BufRead, BufReader, Write},
    process::{Child, Command, Stdio},
    sync::{LazyLock, Mutex},
};

use serde_json::{Value, json};

use super::Api;

/// One program serves every test, since it takes seconds to start. It ends when its input closes.
static CHECKER: LazyLock<Option<Mutex<Child>>> = LazyLock::new(|| {
    let mut command = Command::new(env::var_os("SDK_PYTHON")?);
    command.args(["-c", include_str!("sdk_types.py")]).stdin(Stdio::piped()).stdout(Stdio::piped());
    Some(Mutex::new(command.spawn().expect("SDK_PYTHON starts")))
});

fn check(kind: &str, value: &Value) -> Result<(), String> {
    let Some(checker) = &*CHECKER else { return Ok(()) };
    let mut checker = checker.lock().unwrap();
    let mut verdict = String::new();
    checker.stdin.as_mut().unwrap().write_all(format!("{}\n", json!([kind, value])).as_bytes()).unwrap();
    BufReader::new(checker.stdout.as_mut().unwrap()).read_line(&mut verdict).unwrap();
    if verdict == "valid\n" { Ok(()) } else { Err(format!("the SDK's types say {verdict:?}")) }
}

/// Waits for the program to start, so that no request's timeout counts that time.
pub(super) fn prepare() {
    check("Responses", &json!({})).ok();
}

pub(super) fn check_request(api: Api, body: &Value) -> Result<(), String> {
    check(&format!("{api:?}"), body)
}

#[test]
fn the_types_tell_right_from_wrong_and_allow_the_stand_ins_own_events() {
    if CHECKER.is_none() {
        return;
    }
    let user = json!({"role": "user", "content": "Hello"});
    for (api, field, limit) in [
        (Api::ChatCompletions, "messages", "max_completion_tokens"),
        (Api::Responses, "input", "max_output_tokens"),
        (Api::Messages, "messages", "max_tokens"),
    ] {
        let body = |message: &Value, limit: &str| json!({"model": "m", "stream": true, field: [message], limit: 100});
        assert_eq!(check_request(api, &body(&user, limit)), Ok(()));
        assert!(check_request(api, &body(&user, "max_words")).is_err());
        assert!(
            check_request(api, &body(&json!({"role": "user", "content": "Hello", "channel": "x"}), limit)).is_err()
        );
        assert!(check_request(api, &body(&json!({"role": "user", "content": [{"type": "words"}]}), limit)).is_err());
    }
    for calls in [vec![], vec![("look".into(), json!({}))]] {
        let stream = super::frames::answer(Api::Responses, "Hello", &calls, None);
        for event in stream.lines().filter_map(|line| line.strip_prefix("data: ")) {
            assert_eq!(check("ResponsesEvent", &serde_json::from_str(event).unwrap()), Ok(()), "{event}");
        }
    }
}
