//! Running a command under `wardroom tether`, so that it ends with the server however that dies.

use std::{
    io,
    path::Path,
    process::{Output, Stdio},
};

use tokio::io::AsyncReadExt;

use crate::process::{locate, spawn_tethered};

/// It is given only the variables that were set on `command`. Dropping the future ends it too.
pub async fn output(command: &std::process::Command) -> io::Result<Output> {
    let folder = command.get_current_dir().unwrap_or(Path::new("."));
    let program = locate(&[command.get_program().to_string_lossy().into()], folder)?;
    let variables = command.get_envs().filter_map(|(name, value)| Some((name, value?)));
    let (tether, mut lifeline) = spawn_tethered(&program, folder, |tether| {
        tether.args(command.get_args()).envs(variables).stdin(Stdio::null())
    })?;
    let mut stderr = Vec::new();
    let (output, _) = tokio::try_join!(tether.wait_with_output(), lifeline.read_to_end(&mut stderr))?;
    Ok(Output { stderr, ..output })
}
