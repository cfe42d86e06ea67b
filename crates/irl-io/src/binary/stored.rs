//! The small pieces that model files of every format are made of. They are read field by field,
//! in order, so none of them may ever change.

use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize)]
pub struct Estimate {
    value: f64,
    held: bool,
    /// The standard error, and the interval's ends.
    interval: Option<[f64; 3]>,
}

impl From<irl::Estimate> for Estimate {
    fn from(irl::Estimate { value, held, interval }: irl::Estimate) -> Self {
        Self { value, held, interval: interval.map(|at| [at.std_error, at.low, at.high]) }
    }
}

impl From<Estimate> for irl::Estimate {
    fn from(Estimate { value, held, interval }: Estimate) -> Self {
        let interval =
            interval.map(|[std_error, low, high]| irl::Interval { std_error, low, high });
        Self { value, held, interval }
    }
}

/// Estimates, each with its name.
#[derive(Default, Serialize, Deserialize)]
pub struct Named<'a>(#[serde(borrow)] Vec<(&'a str, Estimate)>);

impl<'a> Named<'a> {
    pub fn of(all: &'a [(String, irl::Estimate)]) -> Self {
        Self(all.iter().map(|(name, estimate)| (&**name, (*estimate).into())).collect())
    }

    pub fn restore(self) -> Vec<(String, irl::Estimate)> {
        self.0.into_iter().map(|(name, estimate)| (name.into(), estimate.into())).collect()
    }
}

/// Outcome models, each with its name.
#[derive(Default, Serialize, Deserialize)]
pub struct Dynamics<'a>(#[serde(borrow)] Vec<(&'a str, Named<'a>)>);

impl<'a> Dynamics<'a> {
    pub fn of(models: &'a [irl::OutcomeModel]) -> Self {
        Self(models.iter().map(|model| (&*model.name, Named::of(&model.outcomes))).collect())
    }

    pub fn restore(self) -> Vec<irl::OutcomeModel> {
        let model = |(name, outcomes): (&str, Named)| irl::OutcomeModel {
            name: name.into(),
            outcomes: outcomes.restore(),
        };
        self.0.into_iter().map(model).collect()
    }
}

/// Of the choices, and of the transitions.
#[derive(Serialize, Deserialize)]
pub struct LogLikelihood(f64, f64);

impl From<irl::LogLikelihood> for LogLikelihood {
    fn from(parts: irl::LogLikelihood) -> Self {
        Self(parts.choices, parts.transitions)
    }
}

impl From<LogLikelihood> for irl::LogLikelihood {
    fn from(LogLikelihood(choices, transitions): LogLikelihood) -> Self {
        Self { choices, transitions }
    }
}

/// Of the model, of a uniform choice, and of a count table.
#[derive(Serialize, Deserialize)]
pub struct Bits(f64, f64, Option<f64>);

impl From<irl::Bits> for Bits {
    fn from(bits: irl::Bits) -> Self {
        Self(bits.model, bits.uniform, bits.counts)
    }
}

impl From<Bits> for irl::Bits {
    fn from(Bits(model, uniform, counts): Bits) -> Self {
        Self { model, uniform, counts }
    }
}

#[derive(Serialize, Deserialize)]
pub struct RewardLabel<'a> {
    state: &'a str,
    action: Option<&'a str>,
}

impl<'a> From<&'a irl::RewardLabel> for RewardLabel<'a> {
    fn from(label: &'a irl::RewardLabel) -> Self {
        Self { state: &label.state, action: label.action.as_deref() }
    }
}

impl From<RewardLabel<'_>> for irl::RewardLabel {
    fn from(label: RewardLabel) -> Self {
        Self { state: label.state.into(), action: label.action.map(String::from) }
    }
}

#[derive(Serialize, Deserialize)]
pub struct RewardEstimate<'a> {
    #[serde(borrow)]
    label: RewardLabel<'a>,
    mean: f64,
    sd: f64,
}

impl<'a> From<&'a irl::RewardEstimate> for RewardEstimate<'a> {
    fn from(reward: &'a irl::RewardEstimate) -> Self {
        Self { label: (&reward.label).into(), mean: reward.mean, sd: reward.sd }
    }
}

impl From<RewardEstimate<'_>> for irl::RewardEstimate {
    fn from(RewardEstimate { label, mean, sd }: RewardEstimate) -> Self {
        Self { label: label.into(), mean, sd }
    }
}

#[derive(Serialize, Deserialize)]
pub struct KernelFeature<'a> {
    name: &'a str,
    relevance: f64,
    precision: f64,
    centre: f64,
    unit: f64,
    width: Option<f64>,
}

impl<'a> From<&'a irl::KernelFeature> for KernelFeature<'a> {
    fn from(feature: &'a irl::KernelFeature) -> Self {
        let irl::KernelFeature { ref name, relevance, precision, centre, unit, width } = *feature;
        Self { name, relevance, precision, centre, unit, width }
    }
}

impl From<KernelFeature<'_>> for irl::KernelFeature {
    fn from(feature: KernelFeature) -> Self {
        let KernelFeature { name, relevance, precision, centre, unit, width } = feature;
        Self { name: name.into(), relevance, precision, centre, unit, width }
    }
}

/// Each item as its counterpart in the file, or in memory.
pub fn converted<Item: Into<Other>, Other>(items: impl IntoIterator<Item = Item>) -> Vec<Other> {
    items.into_iter().map(Into::into).collect()
}

/// Labelled numbers that own their labels.
pub fn owned(numbers: Vec<(&str, f64)>) -> Vec<(String, f64)> {
    numbers.into_iter().map(|(label, number)| (label.into(), number)).collect()
}
