//! Experiments and benchmarks, run as `cargo xtask`. Each command has a module.

mod bench;
mod reproduce;

use clap::Parser;

/// The project's experiments and benchmarks.
#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Command {
    /// Run the papers' experiments, and write a page of figures with the CSV behind each
    Reproduce(reproduce::Options),
    /// Time every feature, beside its peer where it has one, and check that the answers agree
    Bench(bench::Options),
}

fn main() -> anyhow::Result<()> {
    match Command::parse() {
        Command::Reproduce(options) => reproduce::run(&options),
        Command::Bench(options) => bench::run(&options),
    }
}
