//! What every command owes a shell: help, completions, exit statuses, colour and progress.

use std::process::Command;

use crate::{
    commands::printed,
    support::{TestServer, checks::assert_says},
};

fn wardroom(args: &[&str]) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_wardroom"));
    command.args(args).env_remove("CLICOLOR_FORCE");
    command
}

fn help(path: &[&str]) -> String {
    printed(wardroom(path).arg("--help").output().unwrap())
}

/// The commands that a help lists.
fn commands(help: &str) -> Vec<&str> {
    let listed = help.lines().skip_while(|line| *line != "Commands:").skip(1).take_while(|line| !line.is_empty());
    listed.filter_map(|line| line.split_whitespace().next()).filter(|name| *name != "help").collect()
}

/// Gives how many helps it read.
fn assert_examples(path: &[&str]) -> usize {
    let help = help(path);
    let examples = help.split_once("\nExamples:\n").unwrap_or_else(|| panic!("{path:?} has no example")).1;
    assert_says(examples, &format!("  wardroom {}", path.join(" ")));
    1 + commands(&help).into_iter().map(|name| assert_examples(&[path, &[name]].concat())).sum::<usize>()
}

#[test]
fn every_command_has_an_example() {
    assert!(assert_examples(&[]) > 20);
}

#[test]
fn every_shells_script_names_every_command_and_no_hidden_one() {
    let help = help(&[]);
    for shell in ["bash", "elvish", "fish", "powershell", "zsh"] {
        let script = printed(wardroom(&["completions", shell]).output().unwrap());
        commands(&help).into_iter().chain(["as-scenario"]).for_each(|word| assert_says(&script, word));
        assert!(!script.contains("tether"), "{shell}");
    }
}

#[test]
fn bash_completes_a_command_a_flag_and_a_value() {
    let script = printed(wardroom(&["completions", "bash"]).output().unwrap());
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, script).unwrap();
    let press_tab = r#"source "$0"; COMP_WORDS=(wardroom "$@") COMP_CWORD=$#
        _wardroom wardroom "${COMP_WORDS[$#]}" "${COMP_WORDS[$# - 1]}"; echo "${COMPREPLY[@]}""#;
    for (typed, completed) in [("ver", "verify"), ("replay --unt", "--until"), ("effects --state unc", "uncertain")] {
        let output = Command::new("bash").args(["-c", press_tab]).arg(file.path()).args(typed.split(' ')).output();
        assert_eq!(printed(output.unwrap()).trim(), completed);
    }
}

#[test]
fn the_status_tells_a_failure_from_a_mistake_in_the_command_line() {
    let empty = tempfile::tempdir().unwrap();
    for (args, status) in [
        (&["--version"][..], 0),
        (&["help", "ask"], 0),
        (&["verify"], 1),
        (&["roots"], 1),
        (&["check"], 1),
        (&[], 2),
        (&["verfy"], 2),
        (&["ask", "lead"], 2),
        (&["cancel", "nonsense"], 2),
        (&["completions", "cmd"], 2),
    ] {
        let output = wardroom(args).current_dir(&empty).output().unwrap();
        let found = (output.status.code(), output.stdout.is_empty(), output.stderr.is_empty());
        assert_eq!(found, (Some(status), status != 0, status == 0), "{args:?}: {output:?}");
    }
}

#[test]
fn help_and_completions_end_quietly_on_a_closed_pipe() {
    for args in [&["--help"][..], &["ship", "--help"], &["completions", "zsh"]] {
        let closed = std::io::pipe().unwrap().1;
        let output = wardroom(args).stdout(closed).output().unwrap();
        assert!(output.status.success() && output.stderr.is_empty(), "{output:?}");
    }
}

/// All that a terminal is sent. util-linux's `script` plays the terminal.
#[cfg(target_os = "linux")]
fn on_a_terminal(server: &TestServer, args: &str, no_color: &str) -> String {
    let mut script = Command::new("script");
    script.args(["--quiet", "--command", &format!("\"$WARDROOM\" {args}"), "/dev/null"]).current_dir(&server.home);
    script.env_clear().envs([("WARDROOM", env!("CARGO_BIN_EXE_wardroom")), ("TERM", "xterm"), ("NO_COLOR", no_color)]);
    printed(script.output().unwrap())
}

#[cfg(target_os = "linux")]
#[test]
fn only_a_terminal_gets_colour_and_no_color_turns_it_off() {
    let server = TestServer::start("");
    for args in ["--help", "ask --help", "verfy"] {
        assert_says(&on_a_terminal(&server, args, ""), "\u{1b}[1m");
        let plain = on_a_terminal(&server, args, "1");
        assert!(plain.contains("Usage:") && !plain.contains('\u{1b}'), "{plain:?}");
    }
    assert!(!help(&["ask"]).contains('\u{1b}'));
}

#[cfg(target_os = "linux")]
#[test]
fn only_a_terminal_gets_progress_and_it_is_wiped_before_the_result() {
    let server = TestServer::start("");
    let story = "about = 'A restart'\nsteps = [{ restart = true }]";
    std::fs::write(server.home.path().join("story.toml"), story).unwrap();
    for (args, progress) in [("verify", "Verifying"), ("check", "Asking"), ("scenario story.toml", "0/1")] {
        let piped = server.run(&args.split(' ').collect::<Vec<_>>());
        assert!(piped.stderr.is_empty(), "{piped:?}");
        let shown = on_a_terminal(&server, args, "");
        let (wiped, left) = shown.rsplit_once("\u{1b}[2K").unwrap_or_else(|| panic!("nothing is wiped in {shown:?}"));
        assert_says(wiped, progress);
        assert_eq!(left.replace('\r', ""), printed(piped));
    }
}
