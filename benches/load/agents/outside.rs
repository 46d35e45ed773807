//! A scripted model and an MCP server in one, which count what they are asked.

use std::{cell::RefCell, collections::HashMap, net::SocketAddr, rc::Rc, time::Duration};

use anyhow::{Context, Result};
use serde_json::{Value, json};
use tokio::{
    io::AsyncWriteExt,
    net::{TcpListener, TcpStream},
};

use crate::model_wire::{STREAM_HEAD, chunk, model_frame, read_request};

/// Comes before a job's number in its brief.
pub const JOB: &str = "Job #";

#[derive(Clone, Copy)]
pub struct Script {
    /// The tool rounds before the answer. With `sends`, every third one acts outward.
    pub rounds: usize,
    pub sends: bool,
    pub chunks: usize,
    /// How long the model thinks, and a read takes. An outward call takes a twentieth of that.
    pub pause: Duration,
}

impl Script {
    pub fn is_outward(self, round: usize) -> bool {
        self.sends && round % 3 == 1
    }

    pub fn answer(self) -> String {
        "word ".repeat(self.chunks).trim().into()
    }
}

/// How often each job has asked the model, and has made each round's call.
#[derive(Default)]
pub struct Ledger {
    pub requests: HashMap<usize, usize>,
    pub calls: HashMap<(usize, usize), usize>,
}

pub struct Outside {
    address: SocketAddr,
    pub script: Script,
    pub ledger: RefCell<Ledger>,
}

impl Outside {
    pub async fn start(script: Script) -> Result<Rc<Self>> {
        let listener = TcpListener::bind("127.0.0.1:0").await?;
        let outside = Rc::new(Self { address: listener.local_addr()?, script, ledger: RefCell::default() });
        let serving = outside.clone();
        tokio::task::spawn_local(async move {
            while let Ok((socket, _)) = listener.accept().await {
                tokio::task::spawn_local(serving.clone().serve(socket));
            }
        });
        Ok(outside)
    }

    /// The configuration of the bot `agent`, which uses both.
    pub fn configuration(&self) -> String {
        let address = self.address;
        format!(
            "models.main = {{ base_url = 'http://{address}/v1', model = 'scripted' }}\n\
             mcp.shop = {{ url = 'http://{address}/mcp' }}\n\
             [bots.agent]\nengine = 'model'\nmodel = 'main'\ntools = ['shop']\nslots = 128\nsteps = 100\n"
        )
    }

    /// Makes a round's call, and gives its result.
    pub async fn call(&self, job: usize, round: usize) -> String {
        *self.ledger.borrow_mut().calls.entry((job, round)).or_default() += 1;
        self.wait(if self.script.is_outward(round) { self.script.pause / 20 } else { self.script.pause }).await;
        format!("Order {job} is at stage {round}, and its parcel left the depot this morning.")
    }

    async fn wait(&self, pause: Duration) {
        if !pause.is_zero() {
            tokio::time::sleep(pause).await;
        }
    }

    /// Ends when the server closes the connection.
    async fn serve(self: Rc<Self>, mut socket: TcpStream) -> Result<()> {
        socket.set_nodelay(true)?;
        loop {
            match read_request(&mut socket).await? {
                Value::Null => socket.write_all(b"HTTP/1.1 405 No\r\ncontent-length: 0\r\n\r\n").await?,
                request if request["jsonrpc"].is_string() => self.answer_tool(&mut socket, &request).await?,
                request => self.answer_model(&mut socket, &request).await?,
            }
        }
    }

    async fn answer_tool(&self, socket: &mut TcpStream, request: &Value) -> Result<()> {
        let tool = |name| json!({"name": name, "inputSchema": {"type": "object"}, "annotations": {"readOnlyHint": name == "look"}});
        let number = |name| request["params"]["arguments"][name].as_u64().context("a call lacks an argument");
        let result = match request["method"].as_str() {
            Some("initialize") => {
                json!({"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": {"name": "shop", "version": "1"}})
            }
            Some("tools/list") => json!({"tools": [tool("look"), tool("send")]}),
            Some("tools/call") => {
                json!({"content": [{"type": "text", "text": self.call(number("job")? as usize, number("round")? as usize).await}]})
            }
            _ => return Ok(socket.write_all(b"HTTP/1.1 202 Accepted\r\ncontent-length: 0\r\n\r\n").await?),
        };
        let body = json!({"jsonrpc": "2.0", "id": request["id"], "result": result}).to_string();
        let answer = format!(
            "HTTP/1.1 200 OK\r\ncontent-type: application/json\r\ncontent-length: {}\r\n\r\n{body}",
            body.len()
        );
        Ok(socket.write_all(answer.as_bytes()).await?)
    }

    async fn answer_model(&self, socket: &mut TcpStream, request: &Value) -> Result<()> {
        let messages = request["messages"].as_array().context("no messages")?;
        let prompt = messages.iter().rposition(|message| message["role"] == "user").context("no prompt")?;
        let (_, job) =
            messages[prompt]["content"].as_str().and_then(|words| words.rsplit_once(JOB)).context("no job")?;
        let job: usize = job.split('.').next().unwrap_or_default().parse()?;
        let round = messages[prompt..].iter().filter(|message| message["role"] == "tool").count();
        *self.ledger.borrow_mut().requests.entry(job).or_default() += 1;
        self.wait(self.script.pause).await;

        socket.write_all(STREAM_HEAD).await?;
        let ending = if round < self.script.rounds {
            let name = if self.script.is_outward(round) { "shop__send" } else { "shop__look" };
            let function = json!({"name": name, "arguments": json!({"job": job, "round": round}).to_string()});
            let call =
                json!({"index": 0, "id": format!("call_{job}_{round}"), "type": "function", "function": function});
            model_frame(json!({"tool_calls": [call]}), Some("tool_calls"))
        } else {
            let word = model_frame(json!({"content": "word "}), None);
            for _ in 0..self.script.chunks {
                socket.write_all(word.as_bytes()).await?;
            }
            model_frame(json!({}), Some("stop"))
        };
        let usage = chunk(&json!({"choices": [], "usage": {"prompt_tokens": 100, "completion_tokens": 10}}));
        Ok(socket.write_all(format!("{ending}{usage}{}0\r\n\r\n", chunk(&"[DONE]")).as_bytes()).await?)
    }
}
