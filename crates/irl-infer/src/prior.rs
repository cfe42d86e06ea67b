//! The log-prior, up to a constant.
//!
//! ```text
//! normal         v ~ N(mean, sd^2)
//! transformed    x ~ N(mean, sd^2)
//! weak           x ~ N(0, 30^2), in a unit that grows if the likelihood's maximum lies far out
//! exchangeable   x ~ N(mean x, sd^2), with a weak prior on that mean
//! Dirichlet      sum over outcomes of pseudo-count * log p
//! offsets        the energies of each distribution ~ N(their mean, sd^2)
//! ```
//!
//! The Dirichlet favours high entropy. The entropy itself would not do: it stays finite as a
//! probability goes to zero, and so lets small samples rule outcomes out.

use std::ops::Range;

use irl_dense::Matrix;

use crate::{Layout, Parameter, Role, Transform, Values};

pub(crate) const WEAK_SD: f64 = 30.0;

/// One term of a block's log-prior.
#[derive(Clone, Debug, PartialEq)]
#[allow(missing_docs, reason = "each variant explains its fields")]
pub enum Prior {
    /// A Gaussian on the value at `index`, in its own units.
    Normal { index: usize, mean: f64, sd: f64 },
    /// A Gaussian on the coordinate at `index`.
    Transformed { index: usize, mean: f64, sd: f64 },
    /// Keeps the linear value at `index` finite, and gives way to any clear maximum of the likelihood.
    Weak { index: usize },
    /// Draws linear values towards their mean. [`choose_spread`](crate::choose_spread) sets the `sd`.
    Exchangeable { sd: f64 },
    /// Adds imagined observations to each outcome: a number for each distribution.
    Dirichlet { pseudo_counts: Vec<f64> },
    /// Draws distributions towards those that they are relative to, by a Gaussian on the energies.
    Offsets { sd: f64 },
}

/// A piece of the prior that is quadratic: `-(precision |y|^2 - shared (sum of y)^2) / 2`, where `y`
/// is some coordinates less `mean`.
struct Quadratic {
    coordinates: Range<usize>,
    mean: f64,
    precision: f64,
    shared: f64,
}

impl Layout {
    /// Each term of the blocks among the first `count` coordinates, with its block.
    fn terms(&self, count: usize) -> impl Iterator<Item = (usize, &Prior)> {
        let blocks = (0..self.blocks.len()).filter(move |&block| self.range(block).end <= count);
        blocks.flat_map(|block| self.blocks[block].priors.iter().map(move |term| (block, term)))
    }

    fn quadratics(&self, block: usize, term: &Prior) -> Vec<Quadratic> {
        let all = self.range(block);
        let single = |index: usize, mean, sd: f64| {
            let coordinates = all.start + index..all.start + index + 1;
            vec![Quadratic { coordinates, mean, precision: sd.powi(-2), shared: 0.0 }]
        };
        match *term {
            Prior::Transformed { index, mean, sd } => single(index, mean, sd),
            Prior::Weak { index } => single(index, 0.0, WEAK_SD),
            Prior::Exchangeable { sd } => {
                let (count, precision) = (all.len().max(1) as f64, sd.powi(-2));
                let shared = (precision - WEAK_SD.powi(-2) / count) / count;
                vec![Quadratic { coordinates: all, mean: 0.0, precision, shared }]
            }
            Prior::Offsets { sd } => {
                let quadratic = |each: &crate::layout::Distribution| {
                    let (precision, size) = (sd.powi(-2), each.outcomes.len());
                    let first = each.free(all.start).next().map_or(0, |(first, _)| first);
                    let (coordinates, shared) = (first..first + size - 1, precision / size as f64);
                    Quadratic { coordinates, mean: 0.0, precision, shared }
                };
                self.distributions(block).iter().map(quadratic).collect()
            }
            Prior::Normal { .. } | Prior::Dirichlet { .. } => Vec::new(),
        }
    }

    /// The log-prior at `x`, whose values are `at`. Its gradient is added to `gradient`.
    pub fn log_prior(&self, x: &[f64], at: &Values, gradient: &mut [f64]) -> f64 {
        let mut total = 0.0;
        for (block, term) in self.terms(x.len()) {
            for Quadratic { coordinates, mean, precision, shared } in self.quadratics(block, term) {
                let sum: f64 = x[coordinates.clone()].iter().map(|x| x - mean).sum();
                for coordinate in coordinates {
                    let slope = shared * sum - precision * (x[coordinate] - mean);
                    total += slope * (x[coordinate] - mean) / 2.0;
                    gradient[coordinate] += slope;
                }
            }
            if let &Prior::Normal { index, mean, sd } = term {
                let excess = (at[block][index] - mean) / sd;
                total -= excess * excess / 2.0;
                for (coordinate, slope) in self.slopes(Parameter { block, index }, at) {
                    gradient[coordinate] -= excess / sd * slope;
                }
            } else if let Prior::Dirichlet { pseudo_counts } = term {
                total += self.dirichlet(block, |number| pseudo_counts[number], at, gradient);
            }
        }
        total
    }

    /// What turns the priors on values, flat ones within limits included, into a density of `x`.
    /// Its gradient is added to `gradient`.
    pub(crate) fn log_jacobian(&self, x: &[f64], gradient: &mut [f64]) -> f64 {
        let mut total = 0.0;
        for (block, own) in
            self.blocks.iter().enumerate().filter(|(_, own)| own.role != Role::FirstStage)
        {
            let stated = own.priors.iter().filter(|term| matches!(term, Prior::Normal { .. }));
            let stated =
                stated.filter_map(Prior::index).map(|index| self.range(block).start + index);
            match own.transform {
                Transform::Linear { .. } | Transform::Log => {
                    let anchor = own.relative_to.as_ref().and_then(|name| self.find(name));
                    let scale = |at| match own.transform {
                        Transform::Log => Some(at),
                        _ => anchor.map(|anchor| self.range(anchor).start),
                    };
                    for at in stated.filter_map(scale) {
                        total += x[at];
                        gradient[at] += 1.0;
                    }
                }
                Transform::Logistic { .. } => {
                    let is_on_value = |at: &usize| {
                        let index = at - self.range(block).start;
                        !own.priors.iter().any(|term| matches!(*term, Prior::Transformed { index: own, .. } if own == index))
                    };
                    for at in self.range(block).filter(is_on_value) {
                        total -= x[at].abs() + 2.0 * (-x[at].abs()).exp().ln_1p();
                        gradient[at] -= (x[at] / 2.0).tanh();
                    }
                }
                Transform::Softmax { .. } if own.priors.is_empty() => {
                    total += self.dirichlet(block, |_| 1.0, &self.values(x), gradient);
                }
                Transform::Softmax { .. } => {}
            }
        }
        total
    }

    fn dirichlet(
        &self,
        block: usize,
        pseudo_count: impl Fn(usize) -> f64,
        at: &Values,
        gradient: &mut [f64],
    ) -> f64 {
        let mut total = 0.0;
        for each in self.distributions(block) {
            let (count, size) = (pseudo_count(each.number), each.outcomes.len() as f64);
            total += count
                * at[block][each.outcomes.clone()].iter().map(|chance| chance.ln()).sum::<f64>();
            for (coordinate, outcome) in each.free(self.range(block).start) {
                gradient[coordinate] += count * (1.0 - size * at[block][outcome]);
            }
        }
        total
    }

    /// The prior's curvature in the first `count` coordinates: a whole matrix for the first `dense`
    /// of them, and the diagonal of the rest.
    pub(crate) fn prior_curvature(
        &self,
        at: &Values,
        dense: usize,
        count: usize,
    ) -> (Matrix, Vec<f64>) {
        let (mut matrix, mut diagonal) = (Matrix::zeros(dense, dense), vec![0.0; count - dense]);
        // Each term adds `own(i)` to the diagonal, and `weight * u(i) u(j)` everywhere.
        let mut add = |weight: f64, members: &[(usize, f64, f64)]| {
            for &(row, own, u) in members.iter().filter(|member| member.0 < count) {
                if row >= dense {
                    diagonal[row - dense] += own + weight * u * u;
                    continue;
                }
                let line = matrix.col_as_slice_mut(row);
                line[row] += own;
                for &(column, _, v) in members.iter().filter(|member| member.0 < dense) {
                    line[column] += weight * u * v;
                }
            }
        };
        for (block, term) in self.terms(count) {
            for Quadratic { coordinates, precision, shared, .. } in self.quadratics(block, term) {
                add(-shared, &coordinates.map(|at| (at, precision, 1.0)).collect::<Vec<_>>());
            }
            if let &Prior::Normal { index, sd, .. } = term {
                let slopes = self.slopes(Parameter { block, index }, at).into_iter();
                add(sd.powi(-2), &slopes.map(|(at, slope)| (at, 0.0, slope)).collect::<Vec<_>>());
            } else if let Prior::Dirichlet { pseudo_counts } = term {
                for each in self.distributions(block) {
                    let total = pseudo_counts[each.number] * each.outcomes.len() as f64;
                    let member = |(coordinate, outcome): (usize, usize)| {
                        (coordinate, total * at[block][outcome], at[block][outcome])
                    };
                    add(
                        -total,
                        &each.free(self.range(block).start).map(member).collect::<Vec<_>>(),
                    );
                }
            }
        }
        (matrix, diagonal)
    }

    /// The prior's curvature in the first `count` coordinates, added to a Fisher matrix of those.
    pub(crate) fn with_prior(&self, at: &Values, mut fisher: Matrix) -> Matrix {
        let count = fisher.nrows();
        irl_dense::add(&mut fisher, self.prior_curvature(at, count, count).0.as_ref());
        fisher
    }

    /// Whether any term holds a value. A term on the whole block holds each.
    pub(crate) fn has_prior(&self, Parameter { block, index }: Parameter) -> bool {
        self.blocks[block].priors.iter().any(|term| term.index().is_none_or(|own| own == index))
    }

    /// Whether a value has a prior in its own units, which makes an interval meaningful without data.
    pub(crate) fn has_stated_prior(&self, Parameter { block, index }: Parameter) -> bool {
        let is_own =
            |term: &Prior| matches!(*term, Prior::Normal { index: own, .. } if own == index);
        self.blocks[block].priors.iter().any(is_own)
    }

    /// The coordinates of interest under a weak prior.
    pub(crate) fn weak_coordinates(&self) -> Vec<usize> {
        let weak = |(block, term): (usize, &Prior)| match term {
            Prior::Weak { index } => Some(self.range(block).start + index),
            _ => None,
        };
        self.terms(self.count_up_to(Role::Interest)).filter_map(weak).collect()
    }

    /// Whether a change of a coordinate's unit would leave every stated prior as it is.
    pub(crate) fn may_rescale(&self, coordinate: usize) -> bool {
        let Parameter { block, index } = self.locate(coordinate);
        let is_on_coordinate = |term: &Prior| match *term {
            Prior::Transformed { index: own, .. } => own == index,
            Prior::Exchangeable { .. } => true,
            _ => false,
        };
        !self.blocks[block].priors.iter().any(is_on_coordinate)
    }

    /// The same layout without the weak priors of some coordinates, which are in ascending order.
    pub(crate) fn without_weak(&self, coordinates: &[usize]) -> Self {
        let mut freed = self.clone();
        for (block, own) in freed.blocks.iter_mut().enumerate() {
            let is_freed =
                |index| coordinates.binary_search(&(self.range(block).start + index)).is_ok();
            own.priors.retain(|term| !matches!(*term, Prior::Weak { index } if is_freed(index)));
        }
        freed
    }
}

impl Prior {
    /// The one value that the term is about, if there is just one.
    pub(crate) fn index(&self) -> Option<usize> {
        match *self {
            Self::Normal { index, .. } | Self::Transformed { index, .. } | Self::Weak { index } => {
                Some(index)
            }
            _ => None,
        }
    }
}
