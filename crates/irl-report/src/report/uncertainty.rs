//! How sure a model is: its draws, its profile likelihoods, and its widest intervals for the policy.

use irl::{Form, Interval, Model, Problem, Profile, Spread, printable};
use maud::{Markup, html};

use super::{
    counted,
    player::{Choice, Tally},
    survey::Survey,
    table,
};
use crate::{Axis, Chart, Mark, Point, Series, fixed};

const MOST_CHARTS: usize = 5;
const BINS: usize = 20;
const MOST_DOTS: usize = 300;
const WIDEST: usize = 8;
/// The fall in log-likelihood at the ends of a 95% interval.
const FALL: f64 = 1.9207;

/// `intervals` are those of the policy for the survey's goal, by pair, or are empty.
pub fn policy(problem: &Problem, survey: &Survey, intervals: &[Option<Interval>]) -> Markup {
    let with_interval = |tally: &Tally| match tally.choice {
        Choice::Pair(pair) if tally.is_likeliest && tally.goal == survey.goal => {
            Some((tally.state, problem.action_of(pair)?, tally.chance, (*intervals.get(pair)?)?))
        }
        _ => None,
    };
    let mut rows: Vec<_> = survey.tallies.iter().filter_map(with_interval).collect();
    rows.sort_by(|a, b| (b.3.high - b.3.low).total_cmp(&(a.3.high - a.3.low)));
    let headings = html! {
        th.label { "Least certain visited state" } th.label { "Likeliest action" } th { "Probability" } th { "95% interval" }
    };
    html! {
        @if !rows.is_empty() {
            h2 { "How sure the policy is" }
            (table(headings, html! {
                @for &(state, action, chance, interval) in rows.iter().take(WIDEST) {
                    tr {
                        th {
                            (problem.state_label(state))
                            @if problem.definition().horizon.is_some() { ", step " (problem.period_of(state)) }
                        }
                        th { (problem.actions().get(action)) }
                        td { (fixed(chance, 3)) }
                        td { (fixed(interval.low, 3)) " to " (fixed(interval.high, 3)) }
                    }
                }
            }))
            @if let Some(goal) = survey.goal { p.note { "For the goal " (problem.state_label(goal as usize)) "." } }
        }
    }
}

pub fn draws(model: &Model) -> Markup {
    let Some(spread) = model.spread.as_ref().filter(|spread| spread.draws().len() > 0) else {
        return html! {};
    };
    let shown = spread.parameters().iter().take(MOST_CHARTS);
    let names: Vec<String> = shown.map(|one| printable(&model.name_of(one))).collect();
    html! {
        h2 { @if spread.is_posterior() { "Draws from the posterior" } @else { "Bootstrap replicates" } }
        div.panels {
            @for (place, name) in names.iter().enumerate() { (histogram(spread, place, name).draw()) }
            @if let [first, second, ..] = &names[..] { (scatter(spread, first, second).draw()) }
        }
        p.note {
            @if let Some(sampling) = model.record.sampling {
                (counted(sampling.draws, "draw")) ", with a worst R-hat of " (fixed(sampling.r_hat, 3)) ", at least "
                (fixed(sampling.effective_samples, 0)) " effective samples and " (counted(sampling.divergences, "divergence"))
                ". Chains that have mixed lie on top of each other. "
            }
            @if spread.parameters().len() > MOST_CHARTS {
                "These are the first " (MOST_CHARTS) " of " (counted(spread.parameters().len(), "parameter")) "."
            }
        }
    }
}

fn histogram(spread: &Spread, place: usize, name: &str) -> Chart {
    let values: Vec<f64> = spread.draws().map(|draw| draw[place]).collect();
    let (low, high) =
        values.iter().fold((f64::MAX, f64::MIN), |(low, high), &at| (low.min(at), high.max(at)));
    let width = ((high - low) / BINS as f64).max(f64::MIN_POSITIVE);
    let chains = if let Form::Posterior { chains } = spread.form() { chains } else { 1 };
    let series = |(chain, values): (usize, &[f64])| {
        let mut counts = [0.0; BINS];
        values
            .iter()
            .for_each(|value| counts[(((value - low) / width) as usize).min(BINS - 1)] += 1.0);
        let point = |bin: usize| {
            Point::new(low + (bin as f64 + 0.5) * width, counts[bin] / values.len() as f64)
        };
        let label = if chains > 1 { format!("chain {}", chain + 1) } else { String::new() };
        Series::new(&label, Mark::Line(chain), (0..BINS).map(point))
    };
    Chart {
        title: name.into(),
        x: Axis::linear("Value"),
        y: Axis::linear("Share of draws"),
        series: values.chunks(values.len() / chains).enumerate().map(series).collect(),
    }
}

fn scatter(spread: &Spread, first: &str, second: &str) -> Chart {
    let draws = spread.draws().step_by(spread.draws().len().div_ceil(MOST_DOTS));
    Chart {
        title: "The first two together".into(),
        x: Axis::linear(first),
        y: Axis::linear(second),
        series: vec![Series::new(
            "",
            Mark::Dots(0),
            draws.map(|draw| Point::new(draw[0], draw[1])),
        )],
    }
}

pub fn profiles(model: &Model) -> Markup {
    let chart = |name: &str, Profile { points, .. }: &Profile| {
        let top = model.record.log_likelihood.total();
        let points: Vec<_> =
            points.iter().copied().filter(|(_, height)| top - height < 4.0 * FALL).collect();
        let ends = points.first().into_iter().chain(points.last());
        Chart {
            title: printable(name),
            x: Axis::linear("Value at which it is held"),
            y: Axis::linear("Log-likelihood less that of the fit"),
            series: vec![
                Series::new(
                    "profile",
                    Mark::Line(0),
                    points.iter().map(|&(value, height)| Point::new(value, height - top)),
                ),
                Series::new(
                    "95% interval",
                    Mark::Reference,
                    ends.map(|&(value, _)| Point::new(value, -FALL)),
                ),
            ],
        }
    };
    html! {
        @if !model.inferences.profiles.is_empty() {
            h2 { "Profile likelihoods" }
            div.panels { @for (name, profile) in &model.inferences.profiles { (chart(name, profile).draw()) } }
        }
    }
}
