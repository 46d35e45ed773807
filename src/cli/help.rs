//! What `--help` shows after the flags: examples, and the exit statuses.

use clap::Command;

/// Each example's description and command line. A command's help shows its own, and the top level shows the first few.
const EXAMPLES: &[(&str, &str)] = &[
    ("Start a server, and print a link to open a room", "wardroom serve"),
    ("Write wardroom.toml, in which to name your bots", "wardroom init"),
    ("Give a bot work, and save its result", r#"wardroom ask lead "Survey src" > report.txt"#),
    (
        "Serve from a system's folders",
        "wardroom serve --data /var/lib/wardroom/data --config /etc/wardroom/wardroom.toml",
    ),
    ("Write it elsewhere", "wardroom init --config /etc/wardroom/wardroom.toml"),
    ("Check wardroom.toml, with the server's environment", "wardroom check"),
    ("Also try each model bot with one small request", "wardroom check --live"),
    ("Sign in to the server on another folder", "wardroom signin --data /var/lib/wardroom/data"),
    ("Start afresh, in a thread of its own", r#"wardroom ask lead "Plan the release" --thread new"#),
    ("List the work that has yet to end", "wardroom roots --live"),
    ("List one bot's failures, for a script", "wardroom roots --bot lead --status failed --json"),
    ("List what waits on you", "wardroom answer"),
    ("Answer an assignment's question", "wardroom answer as_01MAQJ8H6ZV6YTGGZ205ETD226 Friday"),
    ("Approve a card", "wardroom answer cd_01MAQJ8H6ZV6YTGGZ205ETD226-1 --allow"),
    ("Stop a whole tree", "wardroom cancel as_01MAQJ8H6ZV6YTGGZ205ETD226"),
    ("Stop one branch of it", "wardroom cancel as_01MAQJ8H6ZV6YTGGZ205ETD226-2"),
    ("See what a bot does with another result", "wardroom fork sp_01MAQJ8H6ZV6YTGGZ205ETD226-2 --output delivered"),
    (
        "Ask the model again, under other instructions",
        r#"wardroom fork sp_01MAQJ8H6ZV6YTGGZ205ETD226-3 --instructions "Report a parcel's status as it is""#,
    ),
    ("Take a task to a reviewed pull request", r#"wardroom ship acme/shop "Greet the customer by name""#),
    ("Run two units of a plan, and merge them", "wardroom ship acme/shop --plan docs/plan.md --select U1,U3 --merge"),
    ("List one repository's units", "wardroom units --repo acme/shop"),
    ("Follow a unit to its end", "wardroom units follow un_01MAQJ8H6ZV6YTGGZ205ETD226"),
    ("Stop a unit", "wardroom units stop un_01MAQJ8H6ZV6YTGGZ205ETD226"),
    ("Answer its first wait", r#"wardroom units wake un_01MAQJ8H6ZV6YTGGZ205ETD226 1 "Keep the old name""#),
    ("Have an ended unit go on", r#"wardroom units recover un_01MAQJ8H6ZV6YTGGZ205ETD226 "The test server is back""#),
    (
        "Rebase pull request 17, and let the coder resolve a conflict",
        "wardroom units rebase acme/shop 17 --model-rounds 1",
    ),
    ("List the actions that may or may not have happened", "wardroom effects --state uncertain"),
    ("Show one's arguments, and its result or error", "wardroom effects show ef_01MAQJ8H6ZV6YTGGZ205ETD226-1"),
    (
        "Say that one did happen",
        r#"wardroom effects resolve ef_01MAQJ8H6ZV6YTGGZ205ETD226-1 accepted --why "It is in the sent folder""#,
    ),
    ("List the workers' tokens", "wardroom tokens --kind worker"),
    ("Make a token for a person", "wardroom tokens create person Ann"),
    ("Make one for a worker that runs two bots", "wardroom tokens create worker pool --bots lead,scout-1"),
    ("Revoke a token by its id", "wardroom tokens revoke tk_01MAQJ8H6ZV6YTGGZ205ETD226"),
    ("Show who has spent most today", "wardroom spend --by person --since today"),
    ("Show one person's last week, by bot and day", "wardroom spend --person Ann --since 7d"),
    ("Erase a customer", "wardroom erase shop/alice@example.com --yes"),
    ("Show a tree as it stood after event 12", "wardroom replay as_01MAQJ8H6ZV6YTGGZ205ETD226 --until 12"),
    ("Show each request to a model as it was sent", "wardroom replay as_01MAQJ8H6ZV6YTGGZ205ETD226 --full"),
    ("Show a room as its second seat saw it", "wardroom replay rm_01MAQJ8H6ZV6YTGGZ205ETD226 --as st_2"),
    ("Turn an exported tree into a scenario", "wardroom replay --file tree.jsonl --as-scenario > incident.toml"),
    ("Save a tree's history", "wardroom export as_01MAQJ8H6ZV6YTGGZ205ETD226 > tree.jsonl"),
    ("Run one file, and all those in a folder", "wardroom scenario incident.toml scenarios/restart"),
    ("Check a data folder, with or without a server on it", "wardroom verify --data /var/lib/wardroom/data"),
    ("Back up a running server", "wardroom backup wardroom-monday.db --data /var/lib/wardroom/data"),
    ("Restore into a new folder", "wardroom restore wardroom-monday.db --data ./restored"),
    ("Let one restored tree go on", "wardroom release as_01MAQJ8H6ZV6YTGGZ205ETD226"),
    ("The original has been down since the backup", "wardroom release --all"),
    ("Install them for bash", "wardroom completions bash > ~/.local/share/bash-completion/completions/wardroom"),
    ("Install them for fish", "wardroom completions fish > ~/.config/fish/completions/wardroom.fish"),
];
const TOP_LEVEL_EXAMPLE_COUNT: usize = 3;

const EXIT_STATUSES: &str =
    "  0  Success\n  1  A failure, whose reason is on stderr\n  2  A mistake in the command line";

pub fn with_examples(top: Command) -> Command {
    let examples = examples_section(&top, &EXAMPLES[..TOP_LEVEL_EXAMPLE_COUNT]);
    let statuses = section(&top, "Exit status", EXIT_STATUSES);
    top.after_help(format!("{examples}\n\n{statuses}")).mut_subcommands(|command| add_examples(command, &["wardroom"]))
}

fn add_examples(command: Command, above: &[&str]) -> Command {
    let name = command.get_name().to_owned();
    let path = [above, &[&name]].concat();
    let uses_command = |(_, line): &(&str, &str)| line.split(' ').take(path.len()).eq(path.iter().copied());
    let own: Vec<_> = EXAMPLES.iter().copied().filter(uses_command).collect();
    let examples = examples_section(&command, &own);
    let command = if own.is_empty() { command } else { command.after_help(examples) };
    command.mut_subcommands(|action| add_examples(action, &path))
}

fn examples_section(command: &Command, examples: &[(&str, &str)]) -> String {
    let examples: Vec<_> = examples.iter().map(|(what, line)| format!("  # {what}\n  {line}")).collect();
    section(command, "Examples", &examples.join("\n\n"))
}

/// Formats a help section under a styled heading. clap strips the style when colour is off.
fn section(command: &Command, heading: &str, body: &str) -> String {
    let style = command.get_styles().get_header();
    format!("{style}{heading}:{style:#}\n{body}")
}

#[cfg(test)]
mod tests {
    use clap::Parser;

    use super::{super::Cli, *};

    #[test]
    fn every_example_is_a_valid_command_line() {
        for (_, line) in EXAMPLES {
            let words = shlex::split(line).unwrap().into_iter().take_while(|word| word != ">");
            assert_eq!(Cli::try_parse_from(words).err().map(|error| error.to_string()), None, "{line}");
        }
    }
}
