//! A model that writes at a steady pace, and stamps each chunk with the time at which it leaves.

use std::{
    cell::Cell,
    net::SocketAddr,
    rc::Rc,
    time::{Duration, Instant},
};

use anyhow::Result;
use serde_json::json;
use tokio::{
    io::AsyncWriteExt,
    net::{TcpListener, TcpStream},
    sync::watch,
    time::{MissedTickBehavior, interval},
};

use crate::model_wire::{STREAM_HEAD, chunk, model_frame, read_request};

/// Comes before a stamp, which is this many digits of microseconds.
pub const STAMP_MARK: u8 = b'~';
pub const STAMP_DIGITS: usize = 10;

#[derive(Clone, Copy)]
pub struct Pace {
    pub chunks: usize,
    pub chunk_bytes: usize,
    /// `None` sends the answer whole, and not as a stream.
    pub interval: Option<Duration>,
}

pub struct PacedProvider {
    address: SocketAddr,
    /// Stamps count from here.
    pub epoch: Instant,
    pub pace: Cell<Pace>,
    /// Answers wait while this is false.
    pub is_open: watch::Sender<bool>,
}

impl PacedProvider {
    pub async fn start(pace: Pace) -> Result<Rc<Self>> {
        let listener = TcpListener::bind("127.0.0.1:0").await?;
        let address = listener.local_addr()?;
        let provider =
            Rc::new(Self { address, epoch: Instant::now(), pace: pace.into(), is_open: watch::Sender::new(true) });
        let serving = provider.clone();
        tokio::task::spawn_local(async move {
            while let Ok((socket, _)) = listener.accept().await {
                tokio::task::spawn_local(serving.clone().serve(socket));
            }
        });
        Ok(provider)
    }

    /// The configuration of the bot `help`, which uses it.
    pub fn configuration(&self, slots: usize) -> String {
        let address = self.address;
        format!(
            "models.main = {{ base_url = 'http://{address}/v1', model = 'paced' }}\n\
             [bots.help]\nengine = 'model'\nmodel = 'main'\nslots = {slots}\n"
        )
    }

    fn stamped_words(&self, bytes: usize) -> String {
        let stamp = format!("{}{:0STAMP_DIGITS$}", char::from(STAMP_MARK), self.epoch.elapsed().as_micros());
        format!("{stamp:.<bytes$}")
    }

    /// Ends when the server closes the connection.
    async fn serve(self: Rc<Self>, mut socket: TcpStream) -> Result<()> {
        socket.set_nodelay(true)?;
        loop {
            read_request(&mut socket).await?;
            self.is_open.subscribe().wait_for(|is_open| *is_open).await?;
            let Pace { chunks, chunk_bytes, interval: pause } = self.pace.get();
            let Some(pause) = pause else {
                let message = json!({"role": "assistant", "content": self.stamped_words(chunk_bytes).repeat(chunks)});
                let body = json!({"choices": [{"index": 0, "message": message, "finish_reason": "stop"}]}).to_string();
                socket
                    .write_all(format!("HTTP/1.1 200 OK\r\ncontent-length: {}\r\n\r\n{body}", body.len()).as_bytes())
                    .await?;
                continue;
            };
            socket.write_all(STREAM_HEAD).await?;
            let mut ticks = interval(pause);
            ticks.set_missed_tick_behavior(MissedTickBehavior::Burst);
            for _ in 0..chunks {
                ticks.tick().await;
                socket
                    .write_all(model_frame(json!({"content": self.stamped_words(chunk_bytes)}), None).as_bytes())
                    .await?;
            }
            let end = format!("{}{}0\r\n\r\n", model_frame(json!({}), Some("stop")), chunk(&"[DONE]"));
            socket.write_all(end.as_bytes()).await?;
        }
    }
}
