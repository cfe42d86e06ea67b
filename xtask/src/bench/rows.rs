//! Rows that measure themselves, for jobs that are not one command on an example's folder.
//!
//! A group of them is a file with a function that lists its rows, and a line in [`GROUPS`].

use anyhow::Result;

use super::{three_digits, tools::Tools};

/// Every group, in the order of the table.
const GROUPS: &[fn() -> Vec<Row>] = &[
    super::flows::rows,
    super::executor::rows,
    super::panels::rows,
    super::switching::rows,
    super::gpirl::rows,
    super::routes::rows,
];

/// One job, done by us and by a peer.
pub struct Row {
    /// A filter on the command line picks rows by this.
    pub name: String,
    pub measure: Box<Measure>,
}

/// Takes the seed, and fails if the answers disagree.
type Measure = dyn Fn(&Tools, u64) -> Result<Comparison>;

/// What a [`Row`] found. Times are in seconds.
pub struct Comparison {
    pub ours: f64,
    pub peer: String,
    pub theirs: f64,
    /// How well the answers agree, and anything else that was measured.
    pub agreement: String,
}

pub const HEADER: &str =
    "| Workload | Ours | Peer | Its time | Ratio | Agreement |\n|---|--:|---|--:|--:|---|";

pub fn all() -> Vec<Row> {
    GROUPS.iter().flat_map(|group| group()).collect()
}

impl Comparison {
    pub fn cells(self) -> Vec<String> {
        let Self { ours, peer, theirs, agreement } = self;
        let ratio = three_digits(theirs / ours);
        vec![three_digits(1e3 * ours), peer, three_digits(1e3 * theirs), ratio, agreement]
    }
}
