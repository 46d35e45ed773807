//! `[notify]`, against a receiver that the test answers for by hand.

use std::{
    collections::BTreeMap,
    io::{BufRead, BufReader, Read, Write},
    net::{TcpListener, TcpStream},
};

use base64::prelude::{BASE64_STANDARD, Engine};
use hmac::{Hmac, KeyInit, Mac};
use serde_json::Value;
use sha2::Sha256;
use wardroom_store::Store;

use crate::support::{OPERATOR, TestServer, eventually};

const KEY: &[u8] = b"twenty-four bytes of key";

struct Post {
    socket: TcpStream,
    id: String,
    notice: Value,
}

impl Post {
    /// The next post, which must be to the configured path and rightly signed.
    fn take(listener: &TcpListener) -> Self {
        let (socket, _) = eventually(|| listener.accept().ok());
        socket.set_nonblocking(false).unwrap();
        let mut reader = BufReader::new(&socket);
        let head: Vec<_> = (&mut reader).lines().map(Result::unwrap).take_while(|line| !line.is_empty()).collect();
        assert_eq!(head[0], "POST /wardroom HTTP/1.1");
        let headers: BTreeMap<_, _> = head.iter().filter_map(|line| line.split_once(": ")).collect();
        let body = std::io::read_to_string(reader.take(headers["content-length"].parse().unwrap())).unwrap();

        let (id, seconds) = (headers["webhook-id"], headers["webhook-timestamp"]);
        let mac = Hmac::<Sha256>::new_from_slice(KEY).unwrap().chain_update(format!("{id}.{seconds}.{body}"));
        assert_eq!(headers["webhook-signature"], format!("v1,{}", BASE64_STANDARD.encode(mac.finalize().into_bytes())));
        assert_eq!(seconds.len(), 10, "{seconds} is not in seconds");
        Self { socket, id: id.into(), notice: serde_json::from_str(&body).unwrap() }
    }

    /// Gives its id and its notice.
    fn answer(mut self, status: u16) -> (String, Value) {
        let rest = "location: /elsewhere\r\ncontent-length: 0\r\nconnection: close";
        self.socket.write_all(format!("HTTP/1.1 {status} X\r\n{rest}\r\n\r\n").as_bytes()).unwrap();
        (self.id, self.notice)
    }
}

#[test]
fn each_notice_is_posted_in_order_until_it_is_taken() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    listener.set_nonblocking(true).unwrap();
    let url = format!("http://{}/wardroom", listener.local_addr().unwrap());
    let secret = format!("whsec_{}", BASE64_STANDARD.encode(KEY));
    let restart = |server: &mut TestServer| server.restart_with(|command| command.env("NOTIFY_SECRET", &secret));
    let mut server = TestServer::start("bots.lead = {}");
    restart(&mut server);
    for words in ["One", "Two", "Three"] {
        server.ask("lead", words);
        server.complete(&server.claim("lead"), "Done");
    }
    let notices = server.get(OPERATOR, "/v1/notices").ok()["notices"].take();
    server.reload(&format!("bots.lead = {{}}\nnotify = {{ url = '{url}', secret_env = 'NOTIFY_SECRET' }}")).ok();

    let first = Post::take(&listener).answer(500);
    assert_eq!(first.1, notices[0]);
    assert_eq!(Post::take(&listener).answer(307), first);
    assert_eq!(Post::take(&listener).answer(204), first);

    let unanswered = Post::take(&listener);
    eventually(|| (Store::open(&server.data()).unwrap().notices().last_posted() == Ok(1)).then_some(()));
    restart(&mut server);
    assert_eq!(Post::take(&listener).answer(200), (unanswered.id, notices[1].clone()));
    assert_eq!(Post::take(&listener).answer(200).1, notices[2]);
}
