//! Experiments and benchmarks, run as `cargo xtask`. Each command has a module.

mod reproduce;

use clap::Parser;

/// The project's experiments and benchmarks.
#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Command {
    /// Run the papers' experiments, and write a page of figures with the CSV behind each
    Reproduce(reproduce::Options),
}

fn main() -> anyhow::Result<()> {
    match Command::parse() {
        Command::Reproduce(options) => reproduce::run(&options),
    }
}
