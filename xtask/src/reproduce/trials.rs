//! Results by method, number of episodes and seed, as charts and tables.

use anyhow::Result;
use irl_report::{Axis, Chart, Mark, Point, Series};

use super::{
    section::{Cell, Table},
    study::in_parallel,
};

/// What one method made of one training set.
#[derive(Clone)]
pub struct Trial<T> {
    pub method: &'static str,
    pub mark: Mark,
    pub episodes: usize,
    pub seed: usize,
    pub converged: bool,
    pub result: T,
}

/// Something measured on each trial.
#[derive(Clone, Copy)]
pub struct Measure {
    /// Its heading in a CSV file.
    pub column: &'static str,
    /// Its name on an axis.
    pub label: &'static str,
    pub logarithmic: bool,
}

/// Trials with a number for each measure.
pub struct Trials {
    measures: Vec<Measure>,
    trials: Vec<Trial<Vec<f64>>>,
}

impl Trials {
    /// Takes the measures of every trial. One that does not apply to a method is NaN.
    pub fn measure<T: Sync, const N: usize>(
        trials: &[Trial<T>],
        measures: [Measure; N],
        take: impl Fn(&Trial<T>) -> Result<[f64; N]> + Sync,
    ) -> Result<Self> {
        let trials = in_parallel("scoring", trials, |trial| {
            let Trial { method, mark, episodes, seed, converged, .. } = *trial;
            Ok(Trial { method, mark, episodes, seed, converged, result: take(trial)?.to_vec() })
        })?;
        Ok(Self { measures: measures.to_vec(), trials })
    }

    /// Each method's median and quartiles over seeds, against the number of episodes.
    pub fn chart(&self, title: &str, measure: Measure) -> Chart {
        Chart {
            title: title.into(),
            x: Axis::logarithmic("Demonstrated episodes").with_ticks(self.episodes()),
            y: Axis { logarithmic: measure.logarithmic, ..Axis::linear(measure.label) },
            series: self.series(measure),
        }
    }

    /// A level line across a chart.
    pub fn reference(&self, label: &str, level: f64) -> Series {
        Series::new(
            label,
            Mark::Reference,
            self.episodes().map(|episodes| Point::new(episodes, level)),
        )
    }

    /// Each method's median over seeds, with a row for each number of episodes.
    pub fn medians(&self, measure: Measure) -> Table {
        let series = self.series(measure);
        let headings = ["episodes"].into_iter().chain(series.iter().map(|series| &*series.label));
        let mut table = Table::new(&format!("{}, median", measure.label), headings);
        for (row, episodes) in self.episodes().enumerate() {
            let medians = series.iter().map(|series| Cell::Number(series.points[row].y));
            table.push([Cell::text(episodes)].into_iter().chain(medians));
        }
        table
    }

    /// Every trial, for a CSV file.
    pub fn table(&self) -> Table {
        let columns = self.measures.iter().map(|measure| measure.column);
        let mut table =
            Table::new("", ["method", "episodes", "seed", "converged"].into_iter().chain(columns));
        for Trial { method, episodes, seed, converged, result, .. } in &self.trials {
            let labels =
                [Cell::text(method), Cell::text(episodes), Cell::text(seed), Cell::text(converged)];
            table.push(labels.into_iter().chain(result.iter().copied().map(Cell::Number)));
        }
        table
    }

    /// A sentence on how many fits converged. The others are in the results all the same.
    pub fn convergence(&self) -> String {
        let (all, failed) =
            (self.trials.len(), self.trials.iter().filter(|trial| !trial.converged).count());
        match failed {
            0 => format!("All {all} fits converged."),
            _ => format!(
                "{failed} of {all} fits did not converge; they are included as they stopped."
            ),
        }
    }

    fn episodes(&self) -> impl Iterator<Item = f64> {
        self.trials
            .chunk_by(|a, b| a.episodes == b.episodes)
            .map(|trials| trials[0].episodes as f64)
    }

    fn series(&self, measure: Measure) -> Vec<Series> {
        let column = self.measures.iter().position(|other| other.column == measure.column);
        let column = column.expect("only a measure that was taken is shown");
        let mut series: Vec<Series> = Vec::new();
        for first in self.trials.iter().filter(|trial| !trial.result[column].is_nan()) {
            if series.iter().any(|series| series.label == first.method) {
                continue;
            }
            let point = |episodes| {
                let alike = |trial: &&Trial<_>| {
                    trial.method == first.method && trial.episodes as f64 == episodes
                };
                let by_seed: Vec<f64> =
                    self.trials.iter().filter(alike).map(|trial| trial.result[column]).collect();
                Point::quartiles(episodes, &by_seed)
            };
            series.push(Series::new(first.method, first.mark, self.episodes().map(point)));
        }
        series
    }
}
