//! `pooka completions`.

use clap_complete::Shell;

use crate::terminal::say;

#[derive(clap::Args)]
pub struct Arguments {
    /// The shell to write them for
    shell: Shell,
}

pub fn run(arguments: Arguments, mut commands: clap::Command) -> anyhow::Result<()> {
    // The generator panics when a write fails, as one does once `head` has gone.
    let mut script = Vec::new();
    clap_complete::generate(arguments.shell, &mut commands, "pooka", &mut script);
    say(String::from_utf8(script)?);
    Ok(())
}
