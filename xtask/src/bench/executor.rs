//! One fit on two Dask workers, beside the same fit on one thread.

use anyhow::ensure;
use serde_json::json;

use super::{
    number,
    rows::{Comparison, Row},
    tools::Tools,
};

const LINKS: usize = 100_000;
const TRIPS: usize = 2_000;

pub fn rows() -> Vec<Row> {
    let measure = |tools: &Tools, seed: u64| {
        let options = json!({"size": LINKS, "episodes": TRIPS, "seed": seed});
        let found = tools.ask(&json!({"contestant": "executor.city", "options": options}))?;
        let [difference, goals, calls, bytes] =
            ["difference", "goals", "calls", "bytes"].map(|key| number(&found, key));
        let difference = difference?;
        ensure!(difference < 1e-6, "the workers' weights differ by {difference}");
        Ok(Comparison {
            ours: number(&found, "seconds")?,
            peer: "one thread".into(),
            theirs: number(&found, "alone")?,
            agreement: format!(
                "weights within {difference:.0e}; {} goals, {} calls of {} bytes",
                goals?, calls?, bytes?
            ),
        })
    };
    vec![Row { name: format!("two Dask workers, city {LINKS}"), measure: Box::new(measure) }]
}
