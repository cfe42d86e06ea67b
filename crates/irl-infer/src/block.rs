//! Parameters, as named blocks. Each is said once, with its transform and its prior.

use crate::Prior;

/// A number for each parameter, indexed `[block][index]`. In a gradient or a direction, an empty
/// block is zero.
pub type Values = Vec<Vec<f64>>;

/// Parameters of one kind.
#[derive(Clone, Debug, PartialEq)]
pub struct Block {
    /// What they are called.
    pub name: String,
    /// Their values where a fit starts.
    pub start: Vec<f64>,
    /// How free coordinates become values.
    pub transform: Transform,
    /// The name of a block that these are measured against. Linear values are multiples of a
    /// single [positive](Transform::Log) one, and softmax energies are added to another's.
    pub relative_to: Option<String>,
    /// The terms of the log-prior. Without any, it is flat.
    pub priors: Vec<Prior>,
    /// Their part in the fit.
    pub role: Role,
}

/// How free coordinates `x` become values.
#[derive(Clone, Debug, PartialEq)]
pub enum Transform {
    /// `x / unit`, for any real number.
    Linear {
        /// For each value, what makes `x = 1` a moderate size.
        units: Vec<f64>,
    },
    /// `exp x`, for a positive number.
    Log,
    /// `low + (high - low) / (1 + exp -x)`, for a number between two limits.
    Logistic {
        /// The lower limit.
        low: f64,
        /// The upper limit.
        high: f64,
    },
    /// Distributions, one after another. One of `K` outcomes has `K - 1` coordinates: the energies
    /// of the others, less that of the outcome that starts likeliest.
    Softmax {
        /// The number of outcomes of each.
        sizes: Vec<usize>,
    },
}

/// The part that a block plays in a fit.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Role {
    /// Each is checked for running away, and for being confounded with the others.
    Interest,
    /// Estimated with the rest, and not checked.
    Nuisance,
    /// Estimated beforehand, and held at its start. Its error still counts in that of the others.
    FirstStage,
}

impl Block {
    /// Parameters under a flat prior. They are of interest, unless they are distributions.
    pub fn new(name: impl Into<String>, start: Vec<f64>, transform: Transform) -> Self {
        let is_softmax = matches!(transform, Transform::Softmax { .. });
        let (name, role) = (name.into(), if is_softmax { Role::Nuisance } else { Role::Interest });
        Self { name, start, transform, relative_to: None, priors: Vec::new(), role }
    }

    /// Real numbers for which 1 is a moderate size.
    pub fn real(name: impl Into<String>, start: Vec<f64>) -> Self {
        let units = vec![1.0; start.len()];
        Self::new(name, start, Transform::Linear { units })
    }

    /// The same block with further terms in its prior.
    pub fn with_priors(mut self, priors: impl IntoIterator<Item = Prior>) -> Self {
        self.priors.extend(priors);
        self
    }

    /// The same block in another role.
    pub fn with_role(self, role: Role) -> Self {
        Self { role, ..self }
    }
}

/// A block that does not fit together.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the block \"{name}\" {fault}")]
pub struct InvalidBlock {
    /// Its name.
    pub name: String,
    /// What is wrong with it.
    pub fault: &'static str,
}

impl Block {
    /// Checks blocks that did not come from your own code, before they are laid out.
    pub fn check_all(blocks: &[Self]) -> Result<(), InvalidBlock> {
        let invalid = |block: &Self| {
            Some(InvalidBlock { fault: block.fault(blocks)?, name: block.name.clone() })
        };
        blocks.iter().find_map(invalid).map_or(Ok(()), Err)
    }

    fn fault(&self, all: &[Self]) -> Option<&'static str> {
        let Self { name, start, transform, relative_to, priors, role } = self;
        let (size, distributions) = match transform {
            Transform::Linear { units } => (units.len(), None),
            Transform::Softmax { sizes } => (sizes.iter().sum(), Some(sizes.len())),
            _ => (start.len(), None),
        };
        let is_within = |&value: &f64| {
            distributions.map_or(transform.link(value).is_finite(), |_| value >= 0.0)
        };
        let suits = |term: &Prior| match term {
            Prior::Dirichlet { pseudo_counts } => distributions == Some(pseudo_counts.len()),
            Prior::Offsets { .. } => distributions.is_some(),
            Prior::Normal { index, .. } => *index < size,
            other => distributions.is_none() && other.index().is_none_or(|index| index < size),
        };
        let is_anchor = |other: &Self| match (transform, &other.transform) {
            (Transform::Linear { .. }, Transform::Log) => {
                other.start.len() == 1 && other.role != Role::FirstStage
            }
            (own, theirs) => distributions.is_some() && own == theirs,
        };
        let anchor = all.iter().find(|other| Some(&other.name) == relative_to.as_ref());
        let faults = [
            (all.iter().filter(|other| other.name == *name).count() > 1, "has the name of another"),
            (size != start.len(), "has another number of values than its transform"),
            (!start.iter().all(is_within), "starts outside the range of its transform"),
            (!priors.iter().all(suits), "has a prior that does not suit it"),
            (anchor.is_some_and(|other| !is_anchor(other)), "cannot be relative to that block"),
            (
                distributions.is_some() && *role == Role::Interest,
                "holds distributions, which cannot be of interest",
            ),
        ];
        faults.into_iter().find_map(|(holds, fault)| holds.then_some(fault))
    }
}

impl Transform {
    /// A value on the scale that has no limits.
    pub(crate) fn link(&self, value: f64) -> f64 {
        match *self {
            Self::Linear { .. } => value,
            Self::Log => value.ln(),
            Self::Logistic { low, high } => ((value - low) / (high - value)).ln(),
            Self::Softmax { .. } => (value / (1.0 - value)).ln(),
        }
    }

    /// The inverse of [`link`](Self::link).
    pub(crate) fn unlink(&self, x: f64) -> f64 {
        match *self {
            Self::Linear { .. } => x,
            Self::Log => x.exp(),
            Self::Logistic { low, high } => low + (high - low) / (1.0 + (-x).exp()),
            Self::Softmax { .. } => 1.0 / (1.0 + (-x).exp()),
        }
    }

    /// The slope of [`unlink`](Self::unlink), where it gives `value`.
    pub(crate) fn slope(&self, value: f64) -> f64 {
        match *self {
            Self::Linear { .. } => 1.0,
            Self::Log => value,
            Self::Logistic { low, high } => (value - low) * (high - value) / (high - low),
            Self::Softmax { .. } => value * (1.0 - value),
        }
    }
}
