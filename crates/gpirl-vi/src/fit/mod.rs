//! The fit, in three stages: a Laplace approximation, natural-gradient steps on the Fisher matrix
//! while the kernel is learned, and steps on the ELBO's own gradient under the final kernel.
//! The short chains of a [mixture], or those of the [exact](crate::exact) posterior, start from that.
//!
//! Steps come from few draws, so any of them may be bad. A change is kept only if the ELBO is no
//! lower after it than before, on the same fresh random numbers.

mod finish;
mod laplace;
mod learner;
mod mixture;
mod sites;
mod walker;
mod walls;
mod warm_up;

use irl_dense::apply;
use irl_grad::{
    Environment, Expert, Features, Likelihood, LogLikelihood, Monitor, Parameters, Progress,
    Status, UNWATCHED,
};
use irl_infer::Diagnostics;
use learner::Learner;
use mdp_core::{Demonstrations, random_stream};
use rand::{Rng, rngs::ChaCha8Rng};
use walls::Walls;

use crate::{
    Component, Error, Inducing, Kernel, KernelFit, Model, Posterior, Rewards, Settings,
    conditional::Conditional,
    dynamics::Counts,
    elbo::{Draws, Evidence, GROUP, Noise},
    exact::Density,
    gaussian::Gaussian,
    inducing::choose,
    kernel::{Table, variance},
    prior::Prior,
};

/// The most that one step moves a mean reward, in units of the temperature.
const LONGEST_MOVE: f64 = 3.0;
/// The groups of draws in a row that must cross no wall, and the most that are tried.
const CLEAR_GROUPS: [usize; 2] = [8, 400];
/// How far a converged fit may score below a uniform choice, in nats, as Monte Carlo error can make it.
const UNIFORM_SLACK: f64 = 1.0;

/// A fitted posterior, and how the fit went.
#[derive(Clone, Debug)]
pub struct Fit {
    /// The posterior, for storing and for other problems.
    pub posterior: Posterior,
    /// What it says of this problem's rows.
    pub rewards: Rewards,
    /// The row that each inducing point is.
    pub inducing: Vec<usize>,
    /// The most probable kernel.
    pub kernel: Kernel,
    /// How far each feature lowers the log correlation of two rewards, on average.
    pub relevance: Vec<f64>,
    /// The mean reward of each row as the weights, with the temperature and the counted dynamics.
    pub parameters: Parameters,
    /// The log-likelihood at the mean reward.
    pub log_likelihood: LogLikelihood,
    /// The lower bound on the log evidence of the choices, given the most probable kernel.
    pub elbo: Estimate,
    /// The share of the last draws that had no finite value, and were moved until they had.
    pub unbounded_share: f64,
    /// Whether the draws can be trusted, if the exact posterior was sampled.
    pub sampling: Option<Diagnostics>,
    /// Why the fit stopped.
    pub status: Status,
    /// Each stochastic step.
    pub trace: Vec<Snapshot>,
}

/// A Monte Carlo estimate.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Estimate {
    /// The estimate.
    pub value: f64,
    /// Its standard error.
    pub std_error: f64,
}

impl Estimate {
    /// The mean of independent values.
    fn of(values: &[f64]) -> Self {
        let count = values.len() as f64;
        let std_error = (variance(values.iter().copied()) / (count - 1.0).max(1.0)).sqrt();
        Self { value: values.iter().sum::<f64>() / count, std_error }
    }

    /// The mean of the differences between paired values.
    fn of_gain(before: &[f64], after: &[f64]) -> Self {
        Self::of(
            &after.iter().zip(before).map(|(after, before)| after - before).collect::<Vec<_>>(),
        )
    }
}

/// Where one step began. Steps that were undone are listed too.
#[derive(Clone, Debug, PartialEq)]
pub struct Snapshot {
    /// The ELBO, from this step's draws alone.
    pub elbo: f64,
    /// The kernel.
    pub kernel: Kernel,
    /// The mean reward at each inducing point of that step.
    pub inducing_means: Vec<f64>,
}

/// Fits a posterior over the rewards of the rows of the environment's features.
pub fn fit(
    environment: Environment,
    demonstrations: &Demonstrations,
    settings: &Settings,
) -> Result<Fit, Error> {
    fit_watched(environment, demonstrations, settings, UNWATCHED)
}

/// [`fit`], with a monitor that hears of progress and may cancel.
pub fn fit_watched(
    environment: Environment,
    demonstrations: &Demonstrations,
    settings: &Settings,
    monitor: Monitor,
) -> Result<Fit, Error> {
    environment.mdp.on_pool(|| estimate(environment, demonstrations, settings, monitor))
}

fn estimate(
    environment: Environment,
    demonstrations: &Demonstrations,
    settings: &Settings,
    monitor: Monitor,
) -> Result<Fit, Error> {
    let table = Table::new(environment.features);
    let count = settings.check(table.rows)?;
    let expert = Expert::boltzmann(settings.backup);
    let counts = Counts::new(environment, demonstrations)?;
    let mut parameters =
        start(environment, &expert, demonstrations, counts.mean.clone(), settings.temperature)?;
    let prior = Prior::new(table, settings);
    prior.start.check(table.columns)?;
    let is_learned = !matches!(settings.kernel, KernelFit::Held(_));

    let by_row = environment.features.reward_per_row();
    let mut likelihood =
        Likelihood::new(Environment { features: &by_row, ..environment }, &expert, demonstrations)?;
    let probabilities = environment.dynamics.probabilities(&parameters.real);
    let uniform = irl_baselines::uniform(environment.mdp, &probabilities, demonstrations);
    let mut run = Run {
        table,
        settings,
        monitor,
        offset: parameters.weights[0],
        is_start: settings.draws.is_some() || is_learned && settings.model == Model::Mixture,
        evidence: Evidence::new(likelihood.clone(), parameters.clone(), settings.backup),
        rng: random_stream(settings.seed, 0),
        walls: Walls::default(),
        trace: Vec::new(),
        status: Status::Converged,
    };
    let learner = is_learned.then(|| Learner::new(prior.clone()));
    let mut fitted = run.warm_up(prior.start.clone(), learner, count)?;
    fitted.conditional.set_covariance(settings.covariance)?;
    let goals = demonstrations.steps().chunk_by(|a, b| a.goal == b.goal).count();
    let transitions = goals * environment.mdp.size();
    let (fitted, elbo, unbounded_share) = run.finish(fitted, transitions)?;

    let (kernel, inducing) =
        (fitted.conditional.kernel.clone(), fitted.conditional.inducing_rows());
    let mut posterior = Posterior {
        offset: run.offset,
        inducing: table.select(&inducing),
        components: vec![Component {
            kernel: kernel.clone(),
            mean: fitted.q.mean.clone(),
            scale: 1.0,
            dynamics: Vec::new(),
        }],
        precision: fitted.q.lower_precision(),
        covariance: settings.covariance,
    };
    let mut sampling = None;
    if let Some(draws) = settings.draws.filter(|_| run.is_running()) {
        let density = Density {
            table,
            offset: run.offset,
            prior: &prior,
            counts: &counts,
            surrogate: run.sites(&fitted)?.surrogate,
            likelihood: likelihood.clone(),
            parameters: parameters.clone(),
        };
        run.status = Status::Cancelled;
        if let Some((components, diagnostics)) =
            density.sample(&prior.standardise(&kernel), draws, settings.seed, monitor)?
        {
            run.status = if diagnostics.are_good() { Status::Converged } else { Status::Unmixed };
            (posterior.components, posterior.precision, sampling) =
                (components, Vec::new(), Some(diagnostics));
            parameters.real = mean_dynamics(&posterior.components);
            parameters.believed = parameters.real.clone();
        }
    } else if run.is_start && run.is_running() {
        let components = run.mixture(fitted, elbo.value, &prior, &counts, transitions)?;
        if !components.is_empty() {
            (posterior.components, posterior.precision) = (components, Vec::new());
        }
    }
    let places: Vec<_> = inducing.iter().copied().map(Some).collect();
    let rewards = posterior.predict(environment.features, &places)?;

    parameters.weights = rewards.mean();
    let log_likelihood = likelihood.value(&parameters)?;
    if run.is_running() && log_likelihood.choices < uniform - UNIFORM_SLACK {
        run.status = Status::Stalled;
    }
    Ok(Fit {
        relevance: kernel.relevance(table),
        kernel,
        log_likelihood,
        posterior,
        rewards,
        inducing,
        parameters,
        elbo,
        unbounded_share,
        sampling,
        status: run.status,
        trace: run.trace,
    })
}

fn mean_dynamics(components: &[Component]) -> Vec<f64> {
    let mean = |at: usize| {
        components.iter().map(|each| each.dynamics[at]).sum::<f64>() / components.len() as f64
    };
    (0..components[0].dynamics.len()).map(mean).collect()
}

/// One reward for all rows under which values are finite.
fn start(
    environment: Environment,
    expert: &Expert,
    demonstrations: &Demonstrations,
    counted: Vec<f64>,
    temperature: f64,
) -> Result<Parameters, Error> {
    let features = environment.features;
    let constant: Features = features.with_table(1, vec![1.0; features.rows()])?;
    let mut likelihood = Likelihood::new(
        Environment { features: &constant, ..environment },
        expert,
        demonstrations,
    )?;
    let mut parameters = Parameters { temperature, ..Parameters::new(vec![0.0], counted) };
    likelihood.find_feasible(&mut parameters, |_| false)?;
    likelihood.value(&parameters)?;
    Ok(Parameters { weights: constant.row_rewards(&parameters.weights), ..parameters })
}

/// What the stages share.
struct Run<'a> {
    table: Table<'a>,
    settings: &'a Settings,
    monitor: Monitor<'a>,
    offset: f64,
    /// Whether chains go on from the Gaussian fit, which then need not be precise.
    is_start: bool,
    evidence: Evidence<'a>,
    rng: ChaCha8Rng,
    walls: Walls,
    trace: Vec<Snapshot>,
    /// `Converged` until something else stops the fit.
    status: Status,
}

impl Run<'_> {
    /// The inducing points that the user gave, or else the best `count` that begin with the `kept`.
    fn place(
        &mut self,
        kernel: &Kernel,
        kept: &[usize],
        count: usize,
    ) -> Result<Vec<usize>, Error> {
        Ok(match &self.settings.inducing {
            Inducing::Rows(rows) => rows.clone(),
            _ if count == self.table.rows => (0..count).collect(),
            _ => {
                let information = self.evidence.information_by_row(&mut self.rng)?;
                choose(kernel, self.table, &information, kept, count)
            }
        })
    }

    fn conditional(&self, kernel: Kernel, rows: &[usize]) -> Result<Conditional, Error> {
        Conditional::within(kernel, self.offset, self.table, rows)
    }

    /// Scores the draws that `seed` names. One seed gives like draws of like posteriors.
    fn draw(
        &mut self,
        conditional: &Conditional,
        q: &Gaussian,
        groups: usize,
        seed: u64,
    ) -> Result<Draws, Error> {
        let noise = Noise::new(conditional, groups, &mut random_stream(seed, 0));
        self.evidence.sample(conditional, q, noise)
    }

    /// Estimates of the ELBO, to compare with others from the same `seed`.
    fn bounds(
        &mut self,
        conditional: &Conditional,
        q: &Gaussian,
        groups: usize,
        seed: u64,
    ) -> Result<Vec<f64>, Error> {
        let noise = Noise::new(conditional, groups, &mut random_stream(seed, 0));
        Ok(group_means(&self.evidence.bounds(conditional, q, &noise)?).collect())
    }

    /// Narrows `q` until its draws stop crossing walls.
    fn clear_of_walls(
        &mut self,
        conditional: &Conditional,
        mut q: Gaussian,
    ) -> Result<Gaussian, Error> {
        // A likelihood that has shown no wall is not searched for long.
        let mut clear = if self.walls.count() == 0 { CLEAR_GROUPS[0] - 2 } else { 0 };
        for _ in 0..CLEAR_GROUPS[1] {
            if clear == CLEAR_GROUPS[0] || !self.is_running() {
                break;
            }
            let (known, seed) = (self.walls.count(), self.rng.next_u64());
            let draws = self.draw(conditional, &q, 1, seed)?;
            self.walls.detect(conditional, &q, &draws);
            clear += 1;
            if self.walls.count() > known {
                (q, clear) = (q.narrowed(&self.walls.information(conditional, known))?, 0);
            }
        }
        Ok(q)
    }

    fn is_running(&self) -> bool {
        self.status == Status::Converged
    }

    /// Records a step, and says whether it may be taken.
    fn may_step(
        &mut self,
        stage: &'static str,
        conditional: &Conditional,
        q: &Gaussian,
        elbo: f64,
    ) -> bool {
        let done = self.trace.len();
        tracing::debug!(stage, done, elbo);
        if (self.monitor)(&Progress { stage, done, total: None, objective: Some(elbo) }).is_break()
        {
            self.status = Status::Cancelled;
        } else if self.is_running() && done >= self.settings.max_iterations {
            self.status = Status::OutOfIterations;
        }
        if self.is_running() {
            let inducing_means = apply(conditional.factor.lower(), &q.mean)
                .iter()
                .map(|u| self.offset + u)
                .collect();
            self.trace.push(Snapshot { elbo, kernel: conditional.kernel.clone(), inducing_means });
        }
        self.is_running()
    }

    /// Adds `step` to the mean, shortened if it would move some reward far.
    fn shift(&self, conditional: &Conditional, q: &mut Gaussian, step: &[f64]) {
        let reach = conditional
            .mean(step)
            .iter()
            .map(|moved| (moved - self.offset).abs())
            .fold(0.0, f64::max);
        let share = (LONGEST_MOVE * self.settings.temperature / reach).min(1.0);
        q.mean.iter_mut().zip(step).for_each(|(mean, step)| *mean += share * step);
    }
}

/// The mean of each group of draws. Groups are independent, and their members are not.
fn group_means(bounds: &[f64]) -> impl Iterator<Item = f64> {
    bounds.chunks_exact(GROUP).map(|group| group.iter().sum::<f64>() / GROUP as f64)
}
