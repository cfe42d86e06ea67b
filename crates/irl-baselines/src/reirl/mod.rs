//! Relative entropy IRL (Boularias, Kober and Peters, 2011).
//!
//! Among distributions over paths that match the demonstrated features, REIRL takes the one closest
//! to a base measure `U`. With `f` a path's discounted features, its weights maximise the dual
//!
//! ```text
//! sum over demonstrated paths of [ w . f(path) - log Z(its start, goal and length) ]
//! Z = mean over paths drawn from a policy pi of  U(path) / pi(path) exp(w . f(path))
//! log U(path) = sum over steps t of (discount^t - 1) log(number of actions)
//! ```
//!
//! The dynamics cancel in the ratio, and are needed only to draw paths. `U` is the uniform policy
//! with the soft backup's bonus for having many actions, which is a constant unless that number or
//! the length of an episode varies.
//!
//! The weights do not define a policy. To give the method its best, they become the reward of a
//! soft-optimal expert, at the multiple that best explains the demonstrations. That expert then draws
//! the next round's paths, and the round that explains the demonstrations best is kept.

mod dual;
mod paths;
mod samples;
mod scale;

use dual::Dual;
use irl_grad::{
    Ascent, Environment, Error, Expert, Likelihood, LogLikelihood, Monitor, Parameters, Progress,
    Status, UNWATCHED, ascend,
};
use mdp_core::{Backup, Demonstrations, Mdp};
use paths::Paths;
use samples::Proposal;
use scale::Scale;

/// How much to sample.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Settings {
    /// The paths drawn in each round. Demonstrations with many different starts get more.
    pub samples: usize,
    /// The number of times that paths are drawn and the dual is maximised.
    pub rounds: u32,
    /// The seed of the draws.
    pub seed: u64,
}

impl Default for Settings {
    fn default() -> Self {
        Self { samples: 1000, rounds: 4, seed: 0 }
    }
}

/// The result of [`fit`].
#[derive(Clone, Debug, PartialEq)]
pub struct Fit {
    /// The scaled weights and the counted dynamics, for a Boltzmann expert with the soft backup.
    pub parameters: Parameters,
    /// The log-likelihood of the demonstrations under that expert.
    pub log_likelihood: LogLikelihood,
    /// How the best round ended, unless the fit was cancelled.
    pub status: Status,
    /// The number of rounds.
    pub iterations: usize,
    /// The best log-likelihood of the choices after each round.
    pub trace: Vec<f64>,
}

/// Fits weights to demonstrations whose episodes were kept. Unknown dynamics are counted first.
pub fn fit(
    environment: Environment,
    demonstrations: &Demonstrations,
    settings: &Settings,
    monitor: Monitor,
) -> Result<Fit, Error> {
    let Environment { mdp, dynamics, features } = environment;
    let mut likelihood =
        Likelihood::new(environment, &Expert::boltzmann(Backup::Soft), demonstrations)?;
    likelihood.dynamics_gradient = false;
    let paths = Paths::new(environment, demonstrations)?;
    let outcomes = environment.count_dynamics(demonstrations, 1.0)?;
    let probabilities = &dynamics.probabilities(&outcomes);

    let (mut best, mut trace) = (None::<Fit>, Vec::new());
    let mut failure = Error::Setting("reirl needs at least one round".into());
    for round in 0..settings.rounds {
        let rewards = best
            .as_ref()
            .map_or_else(|| impatience(mdp), |best| features.rewards(&best.parameters.weights));
        let proposal = Proposal { environment, probabilities, rewards, seed: settings.seed, round };
        match fit_round(
            &proposal,
            &paths,
            settings.samples,
            &outcomes,
            &mut likelihood,
            best.as_ref(),
        ) {
            Ok(fit)
                if best.as_ref().is_none_or(|best| {
                    fit.log_likelihood.choices > best.log_likelihood.choices
                }) =>
            {
                best = Some(fit)
            }
            Ok(_) => {}
            Err(error) if error.is_infeasible() => failure = error,
            Err(error) => return Err(error),
        }
        let Some(best) = &mut best else { continue };
        trace.push(best.log_likelihood.choices);
        let (done, total) = (round as usize + 1, Some(settings.rounds as usize));
        best.iterations = done;
        if monitor(&Progress { stage: "sampling", done, total, objective: trace.last().copied() })
            .is_break()
        {
            best.status = Status::Cancelled;
            break;
        }
    }
    best.map(|best| Fit { trace, ..best }).ok_or(failure)
}

fn fit_round(
    proposal: &Proposal,
    paths: &Paths,
    samples: usize,
    outcomes: &[f64],
    likelihood: &mut Likelihood,
    best: Option<&Fit>,
) -> Result<Fit, Error> {
    let scales = proposal.environment.features.scales();
    let size = |weights: &[f64]| {
        weights
            .iter()
            .zip(&scales)
            .map(|(weight, scale)| (weight * scale).abs())
            .fold(0.0, f64::max)
    };
    let mut dual = Dual { groups: proposal.draw(paths, samples)?, scales: &scales };
    let matched = ascend(
        &mut dual,
        vec![0.0; scales.len()],
        &Ascent { tolerance: 1e-5, ..Ascent::default() },
        UNWATCHED,
    )?;
    let weights = dual.weights(&matched.x);
    let found = size(&weights).max(f64::MIN_POSITIVE);
    let unit =
        Parameters::new(weights.iter().map(|weight| weight / found).collect(), outcomes.to_vec());
    let mut scale = Scale { likelihood, unit };
    let scaled = scale.fit(best.map_or(1.0, |best| size(&best.parameters.weights)))?;
    let parameters = scale.parameters(scaled.x[0]);
    Ok(Fit {
        log_likelihood: likelihood.value(&parameters)?,
        parameters,
        status: if matched.status() == Status::Converged {
            scaled.status()
        } else {
            matched.status()
        },
        iterations: 0,
        trace: Vec::new(),
    })
}

/// Rewards for the first round: a cost for each step that just outweighs the bonus for choice. The
/// policy is then uniform, except that it drifts towards an end where there is one.
fn impatience(mdp: &Mdp) -> Vec<f64> {
    const COST: f64 = 0.5;
    let rewards = |state| {
        let reward = if mdp.is_terminal(state) {
            0.0
        } else {
            -COST - (mdp.pairs_of(state).len() as f64).ln()
        };
        mdp.pairs_of(state).map(move |_| reward)
    };
    (0..mdp.states()).flat_map(rewards).collect()
}
