//! Reward, value, policy and visits over the states' positions.

use irl::{Agent, Error, Plan, PosteriorOptions, Problem};
use maud::{Markup, html};

use super::{counted, survey::Survey};
use crate::{Backdrop, ColourScale, Layout, Map, Palette, Picture, headings};

/// More starts than this would hide the map.
const MOST_STARTS: usize = 12;

pub fn maps(problem: &Problem, agent: &Agent, survey: &Survey, with_uncertainty: bool) -> Markup {
    let Some(positions) = positions(problem) else { return html! {} };
    let (mdp, plan) = (problem.environment().mdp, &survey.plan);
    let arrows = headings(mdp, &agent.probabilities(), &plan.policy, &positions);
    let rewards = mean_rewards(problem, plan);
    let certainty = by_state(problem, likeliest, &plan.policy);
    let values = &plan.values[..arrows.len()];

    let canvas = Canvas::new(problem, positions);
    let goals = &Vec::from_iter(survey.goal.map(|goal| goal as usize));
    let starts = if survey.starts.len() <= MOST_STARTS { &survey.starts[..] } else { &[] };

    let value_scale = ColourScale::linear("Value", Palette::Viridis, values.iter().copied());
    let policy_scale =
        ColourScale::linear("Probability of the likeliest action", Palette::Viridis, [0.0, 1.0]);
    let visits = [&survey.observed_visits, &survey.predicted_visits];
    let visit_scale = ColourScale::logarithmic(
        "Steps taken",
        Palette::Heat,
        visits.into_iter().flatten().map(|steps| steps.max(0.1)),
    );
    let [surveyed, all] = survey.goals;
    // Only a Gaussian-process model has a posterior.
    let goal = survey.goal.map(|goal| problem.state_label(goal as usize).into());
    let options = PosteriorOptions { goal, ..Default::default() };
    let posterior = with_uncertainty.then(|| agent.posterior(&options).ok()).flatten();
    html! {
        h2 { "Maps" }
        div.panels {
            (canvas.plain("Reward", reward_label(problem), Palette::Viridis, &rewards))
            (Map { starts, goals, ..canvas.map("Value", values, &value_scale) }.draw())
            (Map { arrows: &arrows, goals, ..canvas.map("Policy", &certainty, &policy_scale) }.draw())
            @if let Some(posterior) = &posterior {
                (canvas.plain("Uncertainty of the reward", "Posterior sd", Palette::Heat, &super::process::reward_sd(posterior)))
                (canvas.plain("Uncertainty of the policy", "Doubt", Palette::Heat, &posterior.total_variation))
            }
            @if all > 0 {
                (canvas.map("Observed visits", &survey.observed_visits, &visit_scale).draw())
                (canvas.map("Predicted visits", &survey.predicted_visits, &visit_scale).draw())
            }
        }
        p.note {
            "Arrows show the mean direction of the next step. Predicted visits are those of the model, played "
            "from the demonstrations' first states. "
            @if let Some(goal) = survey.goal {
                "Value and policy are for the most frequent goal, " (problem.state_label(goal as usize)) ". "
            }
            @if problem.definition().horizon.is_some() { "Value and policy are those of the first step. " }
            @if surveyed < all { "Visits cover the " (surveyed) " most frequent of " (counted(all, "goal")) ". " }
            "A cell that holds several states shows their mean."
        }
    }
}

/// The reward of each type, on one scale.
pub fn of_types(problem: &Problem, agent: &Agent) -> Result<Markup, Error> {
    let Some(positions) = positions(problem) else { return Ok(html! {}) };
    let goal = problem.goals_by_frequency().first().copied();
    let of_type = |own: &Agent| Ok(mean_rewards(problem, &own.plan(goal)?));
    let rewards = agent.types().iter().map(of_type).collect::<Result<Vec<_>, Error>>()?;
    let scale = ColourScale::linear(reward_label(problem), Palette::Viridis, rewards.concat());
    let canvas = Canvas::new(problem, positions);
    Ok(html! {
        h2 { "Maps" }
        div.panels {
            @for (index, own) in rewards.iter().enumerate() {
                (canvas.map(&format!("Reward of type {}", index + 1), own, &scale).draw())
            }
        }
    })
}

fn positions(problem: &Problem) -> Option<Vec<[f64; 2]>> {
    Some(problem.positions()?.iter().map(|at| at.unwrap_or([f64::NAN; 2])).collect())
}

fn by_state(problem: &Problem, of_pairs: fn(&[f64]) -> f64, by_pair: &[f64]) -> Vec<f64> {
    let mdp = problem.environment().mdp;
    (0..problem.states().len()).map(|state| of_pairs(&by_pair[mdp.pairs_of(state)])).collect()
}

fn mean_rewards(problem: &Problem, plan: &Plan) -> Vec<f64> {
    let mut rewards =
        by_state(problem, |own| own.iter().sum::<f64>() / own.len() as f64, &plan.rewards);
    // A destination earns nothing, which is no reward to set the scale by.
    problem.mdp().destinations().iter().for_each(|&state| rewards[state as usize] = f64::NAN);
    rewards
}

fn reward_label(problem: &Problem) -> &'static str {
    if problem.features_by_action() { "Reward, mean over actions" } else { "Reward" }
}

/// The largest probability, or NaN where no choice is made.
fn likeliest(policy: &[f64]) -> f64 {
    policy.iter().copied().filter(|&chance| chance > 0.0).fold(f64::NAN, f64::max)
}

/// What all the maps of a report share.
struct Canvas<'a> {
    layout: Layout,
    backdrop: Option<Backdrop<'a>>,
}

impl<'p> Canvas<'p> {
    fn new(problem: &'p Problem, positions: Vec<[f64; 2]>) -> Self {
        Self {
            layout: Layout::new(positions),
            backdrop: problem.backdrop().map(|picture| Backdrop {
                bytes: &picture.jpeg,
                media_type: "image/jpeg",
                size: [picture.width, picture.height].map(f64::from),
            }),
        }
    }

    fn map<'a>(&'a self, title: &'a str, values: &'a [f64], scale: &'a ColourScale) -> Map<'a> {
        Map { backdrop: self.backdrop, ..Map::new(title, &self.layout, values, scale) }
    }

    /// A value for each state, on a scale of its own.
    fn plain(&self, title: &str, label: &str, palette: Palette, values: &[f64]) -> Picture {
        self.map(title, values, &ColourScale::linear(label, palette, values.iter().copied())).draw()
    }
}
