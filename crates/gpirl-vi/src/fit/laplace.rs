//! The Laplace approximation: the mode of `log p(choices | offset + A z) - |z|^2 / 2`, with the
//! precision `I + A' F A` there.

use irl_dense::{Matrix, View, dot};
use irl_grad::{Ascent, Curvature, Objective, Status, ascend};

use super::Run;
use crate::{Error, Rewards, conditional::Conditional, elbo::Evidence, gaussian::Gaussian};

struct Mode<'a, 'b> {
    evidence: &'a mut Evidence<'b>,
    conditional: &'a Conditional,
}

impl Mode<'_, '_> {
    fn precision(&mut self, z: &[f64]) -> Result<Matrix, irl_grad::Error> {
        self.evidence.score(self.conditional.mean(z))?;
        Ok(self.evidence.information(self.conditional)? + Matrix::identity(z.len(), z.len()))
    }
}

impl Objective for Mode<'_, '_> {
    fn evaluate(&mut self, z: &[f64]) -> Result<(f64, Vec<f64>), irl_grad::Error> {
        let score = self.evidence.score(self.conditional.mean(z))?;
        let pulled = self.conditional.pull_back(View::from_column_major_slice(
            &score.gradient,
            score.gradient.len(),
            1,
        ));
        let gradient = pulled.col_as_slice(0).iter().zip(z).map(|(slope, z)| slope - z);
        Ok((score.value - dot(z, z) / 2.0, gradient.collect()))
    }

    fn curvature(&mut self, z: &[f64]) -> Result<Curvature, irl_grad::Error> {
        self.precision(z).map(Curvature::Dense)
    }
}

impl Run<'_> {
    /// Climbs from rewards like the `earlier` ones if their values are finite, or else from the prior's mean.
    pub(super) fn laplace(
        &mut self,
        conditional: Conditional,
        earlier: Option<&[f64]>,
    ) -> Result<Rewards, Error> {
        let count = conditional.inducing.len();
        let mut mode = Mode { evidence: &mut self.evidence, conditional: &conditional };
        let whitened = |rewards: &[f64]| {
            let u: Vec<f64> =
                conditional.inducing_rows().iter().map(|&row| rewards[row] - self.offset).collect();
            conditional
                .factor
                .solve_lower(View::from_column_major_slice(&u, count, 1))
                .col_as_slice(0)
                .to_vec()
        };
        let start = earlier.map(whitened).filter(|z| mode.evaluate(z).is_ok());
        // Only a start: the later stages decide whether the fit has converged.
        let ascent = Ascent {
            tolerance: 0.5,
            max_iterations: 50,
            stage: "finding the mode",
            ..Ascent::default()
        };
        let summit =
            ascend(&mut mode, start.unwrap_or_else(|| vec![0.0; count]), &ascent, self.monitor)?;
        let precision = mode.precision(&summit.x)?;
        if summit.status == Status::Cancelled {
            self.status = Status::Cancelled;
        }
        self.evidence.refuge = conditional.mean(&summit.x);
        Ok(Rewards { q: Gaussian::new(summit.x, precision)?, conditional })
    }
}
