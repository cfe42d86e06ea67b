//! Choosing inducing points.
//!
//! The variance `D` that the inducing points leave unexplained costs the ELBO about
//! `sum over rows of F_ii D_i / 2`. A pivoted Cholesky factorisation takes, each time, the row with
//! the largest such term.

use irl_dense::{Matrix, apply};

use crate::{Error, Inducing, Kernel, error::require, kernel::Table};

/// Every row counts as having this share of the mean information, so that none is ignored.
const FLOOR: f64 = 0.05;

impl Inducing {
    /// The number of inducing points in a table of `rows`.
    pub(crate) fn count(&self, rows: usize) -> Result<usize, Error> {
        let most = Self::MOST.min(Self::MOST_ENTRIES / rows.max(1));
        let count = match self {
            Self::Automatic => Self::USUAL.min(most).min(rows),
            Self::AtMost(cap) => rows.min(*cap),
            Self::Rows(chosen) => {
                let mut is_free = vec![true; rows];
                for &row in chosen {
                    require(is_free.get_mut(row).is_some_and(std::mem::take), || {
                        format!(
                            "inducing row {row} is given twice, or is not one of the {rows} rows"
                        )
                    })?;
                }
                chosen.len()
            }
        };
        require((1..=most).contains(&count), || {
            format!("there are {count} inducing points; with {rows} rewards, give 1 to {most}")
        })?;
        Ok(count)
    }
}

/// The `count` rows that explain most, given the `information` that the data hold on each. The
/// rows that are `kept` come first.
pub(crate) fn choose(
    kernel: &Kernel,
    table: Table,
    information: &[f64],
    kept: &[usize],
    count: usize,
) -> Vec<usize> {
    let floor = (FLOOR * information.iter().sum::<f64>() / table.rows as f64).max(1e-12);
    let points = kernel.points(table);
    let mut left = vec![kernel.own_variance(); table.rows];
    let mut factor = Matrix::zeros(table.rows, count);
    let mut chosen = Vec::with_capacity(count);
    for step in 0..count {
        let cost = |row: &usize| (information[*row] + floor) * left[*row];
        let best = || (0..table.rows).max_by(|a, b| cost(a).total_cmp(&cost(b)));
        let Some(pivot) = kept.get(step).copied().or_else(best) else { break };
        let known: Vec<f64> = factor.row(pivot).iter().take(step).copied().collect();
        let explained = apply(factor.subcols(0, step), &known);
        let covariances = kernel.between(points.as_ref(), points.subcols(pivot, 1));
        let sd = left[pivot].sqrt();
        for (row, entry) in factor.col_as_slice_mut(step).iter_mut().enumerate() {
            *entry = (covariances[(row, 0)] - explained[row]) / sd;
            left[row] -= *entry * *entry;
        }
        left[pivot] = f64::NEG_INFINITY;
        chosen.push(pivot);
    }
    chosen
}
