//! `run_command`, which runs a shell under the program that `[ship] sandbox` names.

use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use serde::Deserialize;
use tokio::{io::AsyncReadExt, process::ChildStdout};
use wardroom_core::policy::ShipSettings;

use super::{Workspace, paging::PAGE_BYTES};
use crate::{process::ChildProcess, timeout::timeout};

/// Stands for the workspace's path in the sandbox's arguments.
const WORKSPACE_PLACEHOLDER: &str = "{workspace}";
/// Of a longer output, the start and the end are kept. A build's first error and a test run's summary are there.
const HEAD_BYTES: usize = PAGE_BYTES / 3;
const TAIL_BYTES: usize = PAGE_BYTES - HEAD_BYTES;

pub struct Sandbox {
    prefix: Vec<String>,
    timeout: Duration,
}

impl Sandbox {
    pub fn configured(ship: &ShipSettings) -> Option<Self> {
        Some(Self { prefix: ship.sandbox.clone()?, timeout: ship.command_timeout.0 })
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct RunCommand {
    command: String,
}

#[derive(Default)]
struct ClippedOutput {
    kept: Vec<u8>,
    left_out: usize,
}

impl ClippedOutput {
    async fn read_all(&mut self, mut output: ChildStdout) {
        let mut chunk = vec![0; 64 << 10];
        while let Ok(read @ 1..) = output.read(&mut chunk).await {
            self.kept.extend_from_slice(&chunk[..read]);
            if let Some(excess) = self.kept.len().checked_sub(HEAD_BYTES + TAIL_BYTES) {
                self.kept.drain(HEAD_BYTES..HEAD_BYTES + excess);
                self.left_out += excess;
            }
        }
    }

    fn text(&self) -> String {
        // A byte that is no UTF-8 becomes one byte, so that the text is no longer than what was kept.
        let text = |bytes| String::from_utf8_lossy(bytes).replace([char::REPLACEMENT_CHARACTER, '\0'], "?");
        if self.left_out == 0 {
            return text(&self.kept);
        }
        let (head, tail) = self.kept.split_at(HEAD_BYTES);
        format!("{}\n[{} bytes are left out here.]\n{}", text(head), self.left_out, text(tail))
    }
}

impl Workspace {
    /// Whatever the command started has ended by the time that this returns, so nothing races with the other tools.
    pub(super) async fn run_command(&self, args: RunCommand) -> Result<String> {
        let sandbox = self.sandbox.as_ref().context("No sandbox is configured.")?;
        let root = self.root.to_string_lossy();
        let mut command: Vec<_> =
            sandbox.prefix.iter().map(|part| part.replace(WORKSPACE_PLACEHOLDER, &root)).collect();
        command.extend(["sh".into(), "-c".into(), format!("exec 2>&1; {}", args.command)]);
        self.repository.distrust();
        let (mut process, input, stdout) = ChildProcess::start(&command, &self.root, &[])?;
        drop(input);
        let mut output = ClippedOutput::default();
        let finished = timeout(sandbox.timeout, async {
            output.read_all(stdout).await;
            while process.wait_for_exit().await.is_none() {}
        });
        if finished.await.is_err() {
            process.kill().await;
            let seconds = sandbox.timeout.as_secs_f32();
            return Err(anyhow!("It was stopped after {seconds} seconds. Its output until then:\n{}", output.text()));
        }
        // The report also has what the sandbox itself complained of.
        Ok(format!("The command ran, and {}.\n{}", process.exit_report().await, output.text()).trim_end().into())
    }
}
