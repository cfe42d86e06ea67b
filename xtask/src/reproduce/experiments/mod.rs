//! One module for each experiment.

mod beliefs;
mod clustered;
mod control;
mod coverage;
mod findings;
mod gpirl;
mod lapse;
mod learning;
mod task;
mod transfer;
mod types;

use anyhow::Result;

use super::{section::Section, study::Study, trials::Measure};

pub struct Experiment {
    pub name: &'static str,
    pub title: &'static str,
    /// Whether it runs when no experiment is named.
    pub by_default: bool,
    pub run: fn(&Study) -> Result<Section>,
}

impl Experiment {
    const fn new(
        name: &'static str,
        title: &'static str,
        run: fn(&Study) -> Result<Section>,
    ) -> Self {
        Self { name, title, by_default: true, run }
    }
}

pub const EXPERIMENTS: &[Experiment] = &[
    Experiment::new("task", "The satellite task (Figure 1)", task::run),
    Experiment::new("learning", "Learning rewards and dynamics together (Figure 2)", learning::run),
    Experiment::new("control", "Where the gain comes from", control::run),
    Experiment::new("transfer", "Transfer to a new map", transfer::run),
    Experiment::new("beliefs", "An expert who misjudges the forest", beliefs::run),
    Experiment::new("lapse", "An expert who lapses", lapse::run),
    Experiment::new("types", "Hidden types of expert", types::run),
    Experiment::new(
        "findings",
        "Intervals for ratios, counterfactuals and the discount, and tests",
        findings::run,
    ),
    Experiment::new(
        "gp-talk",
        "Gaussian-process IRL on the triangle and the clique",
        gpirl::talk::run,
    ),
    Experiment::new(
        "gp-objectworld",
        "Gaussian-process IRL on objectworld",
        gpirl::objectworld::run,
    ),
    Experiment::new("gp-warp", "What the warp does", gpirl::warp::run),
    Experiment::new(
        "gp-coverage",
        "Coverage of the Gaussian-process posterior",
        gpirl::coverage::run,
    ),
    Experiment {
        by_default: false,
        ..Experiment::new(
            "gp-exact",
            "The variational posterior beside the exact one",
            gpirl::coverage::run_exact,
        )
    },
    Experiment {
        by_default: false,
        ..Experiment::new("coverage", "Coverage of the 95% intervals", coverage::run)
    },
    Experiment {
        by_default: false,
        ..Experiment::new(
            "clustered",
            "Coverage of sandwich and bootstrap intervals",
            clustered::run,
        )
    },
];

const SHORTFALL: Measure =
    Measure { column: "shortfall", label: "Nats per step below the true model", logarithmic: true };
