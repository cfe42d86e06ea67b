//! What a Gaussian-process reward depends on, and where it is unsure.

use irl::{KernelFeature, Posterior, Process};
use maud::{Markup, html};

use super::{counted, table};
use crate::{fixed, significant};

const MOST_FEATURES: usize = 20;

pub fn tables(process: &Process) -> Markup {
    let mut features: Vec<&KernelFeature> = process.features.iter().collect();
    features.sort_by(|a, b| b.relevance.total_cmp(&a.relevance));
    html! {
        p {
            "The reward is a Gaussian process on " (counted(process.inducing.len(), "inducing point"))
            ". Its evidence lower bound is " (fixed(process.elbo, 2)) " nats, with a Monte Carlo error of "
            (fixed(process.elbo_std_error, 2)) "."
        }
        div.panels {
            @if !features.is_empty() {
                (table(html! { th.label { "Feature" } th { "Relevance" } th { "Step at" } th { "Width" } }, html! {
                    @for feature in features.iter().take(MOST_FEATURES) {
                        tr {
                            th { (feature.name) }
                            td { (fixed(feature.relevance, 3)) }
                            td { @if feature.width.is_some() { (significant(feature.centre, 3)) } }
                            td { @if let Some(width) = feature.width { (significant(width, 2)) } }
                        }
                    }
                }))
            }
            (table(html! { th.label { "Least certain state" } th { "Doubt" } }, html! {
                @for (state, doubt) in &process.least_certain { tr { th { (state) } td { (fixed(*doubt, 3)) } } }
            }))
        }
        p.note {
            "Relevance is a feature's share of the distance between states, as the kernel measures it. Doubt is the "
            "share of probability that a policy drawn from the posterior puts on other actions than the mean policy does."
            @if features.len() > MOST_FEATURES { " The JSON has all " (counted(features.len(), "feature")) "." }
        }
    }
}

/// The posterior standard deviation of each state's reward, averaged over its actions.
pub fn reward_sd(posterior: &Posterior) -> Vec<f64> {
    let (mdp, features) = (posterior.problem.mdp(), posterior.problem.environment().features);
    let of_state = |state| {
        let rows = mdp.pairs_of(state).filter_map(|pair| features.row_of(pair));
        rows.clone().map(|row| posterior.rewards[row].sd).sum::<f64>() / rows.count() as f64
    };
    (0..mdp.states()).map(of_state).collect()
}
