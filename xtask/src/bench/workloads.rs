//! What is timed, and against whom.

use serde_json::{Value, json};

/// What a workload does with its problem.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Job {
    Solve,
    Fit,
    Read,
    Simulate,
    Report,
}

/// Who else does the job.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Peer {
    Quantecon,
    /// One solve of the true model, as a yardstick for a whole fit.
    QuanteconSolve,
    Econirl,
    Scipy,
    ScipyRoutes,
    Pandas,
    Algorithm1,
}

/// A change to the problem that `irl example` writes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Twist {
    ShuffledStates,
    KnownDynamics,
    Horizon(usize),
    /// The demonstrations come from an expert at this temperature.
    Expert(f64),
    RewardPerState,
}

#[derive(Clone, Debug)]
pub struct Workload {
    pub name: String,
    pub world: &'static str,
    pub size: usize,
    pub episodes: usize,
    pub twist: Option<Twist>,
    pub job: Job,
    /// Keywords, which are also the command's flags.
    pub options: Value,
    pub peer: Option<Peer>,
}

fn workload(
    label: &str,
    job: Job,
    (world, size, episodes): (&'static str, usize, usize),
    options: Value,
) -> Workload {
    Workload {
        name: format!("{label} {world} {size}"),
        world,
        size,
        episodes,
        twist: None,
        job,
        options,
        peer: None,
    }
}

impl Workload {
    fn against(self, peer: Peer) -> Self {
        Self { peer: Some(peer), ..self }
    }

    fn with(self, twist: Twist, words: &str) -> Self {
        Self { name: format!("{}, {words}", self.name), twist: Some(twist), ..self }
    }
}

pub fn all() -> Vec<Workload> {
    [solves(), fits(), features()].concat()
}

fn solves() -> Vec<Workload> {
    let solve = |world, size| {
        workload("solve", Job::Solve, (world, size, 0), json!({ "backup": "max" }))
            .against(Peer::Quantecon)
    };
    vec![
        solve("grid", 32),
        solve("grid", 64),
        solve("grid", 128),
        solve("grid", 256),
        solve("grid", 512),
        solve("random-graph", 65_536),
        solve("buses", 20_000).with(Twist::KnownDynamics, "the chain"),
        solve("grid", 256).with(Twist::ShuffledStates, "shuffled"),
        solve("maze", 255),
        solve("dense", 500),
        solve("many-actions", 2_000),
    ]
}

fn fits() -> Vec<Workload> {
    let mdce =
        |problem| workload("mdce", Job::Fit, problem, json!({ "method": "mdce", "prior": "none" }));
    let joint = |size| {
        workload(
            "serd-sp",
            Job::Fit,
            ("satellite", size, 200),
            json!({ "method": "serd-sp", "temperature": "learn", "temperature_prior": [2, 1] }),
        )
    };
    vec![
        mdce(("grid", 32, 200)).against(Peer::Econirl),
        mdce(("grid", 64, 200)).against(Peer::Scipy),
        mdce(("grid", 64, 200)).with(Twist::ShuffledStates, "shuffled").against(Peer::Scipy),
        mdce(("grid", 32, 200)).with(Twist::Expert(0.02), "cold expert").against(Peer::Scipy),
        mdce(("maze", 63, 200)).against(Peer::Scipy),
        mdce(("dense", 500, 200)).against(Peer::Scipy),
        mdce(("many-actions", 1_000, 200)).against(Peer::Scipy),
        mdce(("city", 7_500, 2_000)).against(Peer::ScipyRoutes),
        mdce(("city", 100_000, 2_000)),
        joint(32).against(Peer::Algorithm1),
        joint(256).against(Peer::QuanteconSolve),
        joint(1024),
    ]
}

/// Each remaining feature, at a small and a large size.
fn features() -> Vec<Workload> {
    let fit = |label, problem, options| workload(label, Job::Fit, problem, options);
    let mdce = || json!({ "method": "mdce" });
    let mut all = Vec::new();
    for (size, scale) in [(16, 1), (64, 10)] {
        let (satellite, grid) = (("satellite", size, 200), ("grid", size, 200));
        all.extend([
            fit("serd-sp", satellite, json!({ "method": "serd-sp" })),
            fit("serd-sp, no errors,", satellite, json!({ "method": "serd-sp", "errors": "none" })),
            fit(
                "serd-sp, sandwich,",
                satellite,
                json!({ "method": "serd-sp", "errors": "sandwich" }),
            ),
            fit("mdce, bootstrap,", satellite, json!({ "method": "mdce", "errors": "bootstrap" })),
            fit("reirl", satellite, json!({ "method": "reirl" })),
            fit("gpirl", ("objectworld", size, 32), json!({ "method": "gpirl" })),
            fit("mdce", grid, mdce()).with(Twist::Horizon(50), "horizon 50"),
            fit("mdce", grid, mdce()).with(Twist::RewardPerState, "a reward per state"),
            fit("mdce", ("many-features", size, 200 * scale), mdce()),
            workload(
                "simulate",
                Job::Simulate,
                ("grid", size, 0),
                json!({ "episodes": 1000 * scale * scale, "steps": 50 }),
            ),
            workload("report", Job::Report, ("grid", size * size / 16, 200), mdce()),
        ]);
    }
    for (label, episodes) in [("read 1 million rows,", 20_000), ("read 10 million rows,", 200_000)]
    {
        all.push(
            workload(label, Job::Read, ("grid", 32, episodes), json!({})).against(Peer::Pandas),
        );
    }
    all
}
