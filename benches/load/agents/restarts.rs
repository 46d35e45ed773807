//! Running turns of workers and of models, through ten restarts.

use std::{cell::RefCell, rc::Rc, time::Duration};

use anyhow::{Context, Result, bail, ensure};
use serde_json::{Value, json};

use super::{
    await_record, begin,
    outside::{JOB, Outside, Script},
};
use crate::{
    BenchOptions,
    client::BenchClient,
    figures::{Runs, millis, show},
    process::{OPERATOR, Wardroom},
};

const RESTARTS: usize = 10;
/// A turn takes some three times as long as the server runs in all before its last restart.
const SCRIPT: Script = Script { rounds: 30, sends: true, chunks: 20, pause: Duration::from_millis(200) };
const UPTIME: Duration = Duration::from_millis(330);

/// A client of whichever server is running.
type Connection = Rc<RefCell<Rc<BenchClient>>>;

pub async fn both_kinds(options: &BenchOptions) -> Result<()> {
    through_restarts(options, true).await?;
    through_restarts(options, false).await
}

/// Posts until a server answers, as a worker does.
async fn post(connection: &Connection, path: &str, body: Value) -> Result<Value> {
    loop {
        let client = connection.borrow().clone();
        let read = |status, body: &[u8]| Ok((status, serde_json::from_slice::<Value>(body)?));
        match client.send("POST", OPERATOR, path, &body.to_string(), read).await {
            Ok((200, answer)) => return Ok(answer),
            Ok((503, _)) | Err(_) => tokio::time::sleep(Duration::from_millis(10)).await,
            Ok((status, problem)) => bail!("{path} answered {status}: {problem}"),
        }
    }
}

async fn work(connection: Connection, outside: Rc<Outside>, turn: Value) -> Result<()> {
    let job = turn["brief"].as_str().and_then(|brief| brief.strip_prefix(JOB)?.split('.').next()?.parse().ok());
    let (job, script): (usize, _) = (job.context("no job")?, outside.script);
    let path = format!("/v1/turns/{}", turn["id"].as_str().unwrap_or_default());
    for round in 0..2 * script.rounds {
        let step = json!({"key": round.to_string(), "kind": "tool", "name": "call", "input": round, "outward": script.is_outward(round)});
        let step = post(&connection, &format!("{path}/steps"), step).await?;
        if step["state"] == "running" {
            let ended = json!({"output": outside.call(job, round).await});
            post(&connection, &format!("{path}/steps/{}", step["id"].as_str().unwrap_or_default()), ended).await?;
        }
    }
    post(&connection, &format!("{path}/end"), json!({"kind": "completed", "text": script.answer()})).await.map(drop)
}

async fn through_restarts(options: &BenchOptions, is_orderly: bool) -> Result<()> {
    let (script, restarts) = if options.bench { (SCRIPT, RESTARTS) } else { (Script { rounds: 3, ..SCRIPT }, 1) };
    let outside = Outside::start(script).await?;
    let mut server = Wardroom::start(&(outside.configuration() + "[bots.worker]\nslots = 128"))?;
    let mut roots = Vec::new();
    for job in 0..options.size(100) {
        roots.push(begin(&server, ["agent", "worker"][job % 2], "new", job).await?);
    }
    let connect = |server: &Wardroom| Rc::new(BenchClient::new(server.client.address()));
    let connection = Rc::new(RefCell::new(connect(&server)));
    let claimed = post(&connection, "/v1/turns/claim", json!({"bots": ["worker"], "max": 128, "steps": true})).await?;
    let start = |turn: &Value| tokio::task::spawn_local(work(connection.clone(), outside.clone(), turn.clone()));
    let workers: Vec<_> = claimed["turns"].as_array().into_iter().flatten().map(start).collect();
    ensure!(workers.len() == roots.len() / 2, "the worker did not get all its turns");

    let (mut stops, mut running) = (Runs::default(), 0);
    for _ in 0..restarts {
        tokio::time::sleep(UPTIME).await;
        let live: Value = server.client.get(OPERATOR, "/v1/roots?live=true&limit=500").await?;
        running = live["roots"].as_array().map_or(0, Vec::len);
        if is_orderly {
            stops.0.push(millis(server.stop().await?));
        }
        server.restart()?;
        connection.replace(connect(&server));
    }
    for worker in workers {
        worker.await??;
    }

    let (mut acting, mut cut_twice) = (0, 0);
    for (job, root) in roots.iter().enumerate() {
        let record = await_record(&server, root).await?;
        let page: Value = server.client.get(OPERATOR, &format!("/v1/roots/{root}/steps")).await?;
        let steps = page["steps"].as_array().context("no steps")?;
        check_repeats(&outside, job, steps)?;
        match record["outcome_detail"].as_str() {
            None => ensure!(record["result"] == script.answer(), "{record}"),
            Some(_) if steps.iter().any(|step| step["outward"] == true && step["interrupted"] == true) => acting += 1,
            Some(detail) if detail.contains("cut twice") => cut_twice += 1,
            Some(_) => bail!("a turn failed that could have continued: {record}"),
        }
    }
    ensure!(!is_orderly || acting + cut_twice == 0, "an orderly restart failed a turn");
    let what = format!("{} turns, {restarts} {}", roots.len(), if is_orderly { "stops" } else { "kills" });
    show(&format!("{what}: running at the last"), running as f64);
    show(&format!("{what}: failed in an outward call"), f64::from(acting));
    show(&format!("{what}: failed, cut twice"), f64::from(cut_twice));
    if is_orderly {
        show(&format!("{what}: to exit, ms"), stops);
    }
    server.verify().map(drop)
}

/// Checks a job's steps against what the outside saw of it.
fn check_repeats(outside: &Outside, job: usize, steps: &[Value]) -> Result<()> {
    let ledger = outside.ledger.borrow();
    let calls = ledger.calls.iter().filter(|((of, _), _)| *of == job).map(|((_, round), count)| (*round, *count));
    ensure!(
        calls.clone().all(|(round, count)| count == 1 || !outside.script.is_outward(round)),
        "job {job} acted twice"
    );
    let made = calls.map(|(_, count)| count).sum::<usize>() + ledger.requests.get(&job).unwrap_or(&0);
    let finished = steps.iter().filter(|step| step["interrupted"] == false).count();
    ensure!(made <= steps.len() && finished <= 2 * outside.script.rounds + 1, "job {job} took a finished step again");
    Ok(())
}
