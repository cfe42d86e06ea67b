//! A Gaussian-process reward, by label.

use irl_options::Covariance;

/// A posterior over reward functions of the features.
#[derive(Clone, Debug, PartialEq)]
pub struct Process {
    /// The rewards of the problem that was fitted.
    pub rewards: Vec<RewardEstimate>,
    /// Whether those are less their average, since choices could not reveal a constant.
    pub centred: bool,
    /// The states whose policy is least certain, the worst first, each with its
    /// [total variation](crate::Posterior::total_variation).
    pub least_certain: Vec<(String, f64)>,
    /// The lower bound on the log evidence of the choices.
    pub elbo: f64,
    /// Its Monte Carlo standard error.
    pub elbo_std_error: f64,
    /// How each feature enters the most probable kernel.
    pub features: Vec<KernelFeature>,
    /// The prior variance of the part of a reward that follows the features smoothly.
    pub variance: f64,
    /// The prior variance of the part that follows them roughly.
    pub rough_variance: f64,
    /// The prior variance of the part that is each reward's own.
    pub independent_variance: f64,
    /// The inducing points.
    pub inducing: Vec<RewardLabel>,
    /// Their features, indexed `[point][feature]`.
    pub inducing_features: Vec<f64>,
    /// The prior mean of every reward.
    pub offset: f64,
    /// What the posterior is an equal mixture of. A model of format 1 has none: it is one Gaussian,
    /// with the kernel above and `mean`, and is scored by its mean reward.
    pub components: Vec<Component>,
    /// The whitened mean at the inducing points, if there are no components.
    pub mean: Vec<f64>,
    /// The posterior precision there, as `gpirl_vi::Posterior` holds it.
    pub precision: Vec<f64>,
    /// How the other rewards are drawn, given those.
    pub covariance: Covariance,
}

/// One component of a [`Process`], as `gpirl_vi::Component` holds it.
#[derive(Clone, Debug, PartialEq)]
pub struct Component {
    /// The smooth, the rough and the independent variance of its kernel.
    pub variances: [f64; 3],
    /// The precision, the centre and the width of each [feature](KernelFeature).
    pub inputs: Vec<(f64, f64, Option<f64>)>,
    /// The whitened mean at the inducing points.
    pub mean: Vec<f64>,
    /// What its rewards were multiplied by.
    pub scale: f64,
    /// The probability of each outcome of the model's dynamics in turn. Empty if those are held.
    pub dynamics: Vec<f64>,
}

/// What earns a reward: a state, with an action if features belong to actions.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct RewardLabel {
    /// The state.
    pub state: String,
    /// The action. A terminal state has none.
    pub action: Option<String>,
}

/// The posterior of one reward.
#[derive(Clone, Debug, PartialEq)]
pub struct RewardEstimate {
    /// What earns it.
    pub label: RewardLabel,
    /// Its mean.
    pub mean: f64,
    /// Its standard deviation.
    pub sd: f64,
}

/// How one feature enters the kernel.
#[derive(Clone, Debug, PartialEq)]
pub struct KernelFeature {
    /// Its name.
    pub name: String,
    /// Its share of the distance between states, as the kernel measures it.
    pub relevance: f64,
    /// The inverse square of its length scale.
    pub precision: f64,
    /// What is subtracted from it.
    pub centre: f64,
    /// What it is measured in.
    pub unit: f64,
    /// The width of its logistic warp, if it has one.
    pub width: Option<f64>,
}
