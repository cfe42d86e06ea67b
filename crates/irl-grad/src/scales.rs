//! How large features are: over the whole model, and over the actions that the expert took.

use mdp_core::{Mdp, Step};

use crate::Features;

/// A value this many ranges beyond those that were earned is an outlier.
const OUTLYING: f64 = 10.0;
const MOST_SLACK: f64 = 1e30;

/// The least and the greatest value of a feature.
#[derive(Clone, Copy)]
struct Bounds(f64, f64);

impl Bounds {
    /// The range, or the magnitude of a constant other than zero.
    fn scale(self) -> Option<f64> {
        [self.1 - self.0, self.1.abs()].into_iter().find(|scale| scale.is_normal())
    }
}

impl Features {
    /// The unit of each feature: its range, or its magnitude if it is constant, or else 1.
    pub fn scales(&self) -> Vec<f64> {
        self.bounds(|_| true).into_iter().map(|bounds| bounds.scale().unwrap_or(1.0)).collect()
    }

    /// How many times wider each feature's [scale](Self::scales) is than it would be over the actions
    /// that were taken. An outlier that the expert avoids makes this large.
    pub fn slack(&self, mdp: &Mdp, steps: &[Step]) -> Vec<f64> {
        let ratio = |(all, earned): (f64, Bounds)| {
            earned.scale().map_or(1.0, |own| (all / own).clamp(1.0, MOST_SLACK))
        };
        self.scales().into_iter().zip(self.earned_bounds(mdp, steps)).map(ratio).collect()
    }

    /// The same features, with each outlier drawn in.
    pub(crate) fn without_outliers(&self, mdp: &Mdp, steps: &[Step]) -> Self {
        let limits = |bounds: Bounds| match bounds.scale() {
            Some(scale) => Bounds(bounds.0 - OUTLYING * scale, bounds.1 + OUTLYING * scale),
            None => Bounds(f64::NEG_INFINITY, f64::INFINITY),
        };
        let limits: Vec<Bounds> = self.earned_bounds(mdp, steps).into_iter().map(limits).collect();
        let values = self.table().unwrap_or_default().iter().zip(limits.iter().cycle());
        let drawn_in = values.clone().map(|(value, limits)| value.clamp(limits.0, limits.1));
        let has_outlier =
            values.zip(drawn_in.clone()).any(|((value, _), drawn_in)| *value != drawn_in);
        let changed = has_outlier.then(|| self.with_table(self.columns(), drawn_in.collect()).ok());
        changed.flatten().unwrap_or_else(|| self.clone())
    }

    fn earned_bounds(&self, mdp: &Mdp, steps: &[Step]) -> Vec<Bounds> {
        let mut is_earned = vec![false; self.rows()];
        for step in steps {
            let may_lead = |&pair: &usize| {
                step.next.is_some_and(|next| mdp.successors_of(pair).contains(&next))
            };
            let recorded = step.pair.map(|pair| pair as usize);
            let taken = recorded.or_else(|| mdp.pairs_of(step.state as usize).find(may_lead));
            taken
                .and_then(|pair| self.row_of(pair))
                .into_iter()
                .for_each(|row| is_earned[row] = true);
        }
        self.bounds(|row| is_earned[row])
    }

    fn bounds(&self, counts: impl Fn(usize) -> bool) -> Vec<Bounds> {
        if self.is_tabular() {
            return vec![Bounds(0.0, 1.0); self.columns()];
        }
        let mut bounds = vec![Bounds(f64::INFINITY, f64::NEG_INFINITY); self.columns()];
        for values in (0..self.rows()).filter(|&row| counts(row)).filter_map(|row| self.row(row)) {
            for (Bounds(low, high), &value) in bounds.iter_mut().zip(values) {
                (*low, *high) = (low.min(value), high.max(value));
            }
        }
        bounds
    }
}
