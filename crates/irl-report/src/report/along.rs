//! Observed against predicted shares of each action, along states that are numbers.

use std::collections::BTreeMap;

use irl::{Interval, Problem};
use maud::{Markup, html};

use super::{choices::Group, player::Choice, survey::Survey};
use crate::{Axis, Chart, Mark, Point, Series};

const MOST_ACTIONS: usize = 4;
const MOST_BINS: f64 = 24.0;

/// Neighbouring states, with sums that are weighted by their occasions.
#[derive(Clone, Copy, Default)]
struct Bin {
    group: Group,
    place: f64,
    band: [f64; 2],
}

/// `intervals` are those of the policy, by pair, or are empty.
pub fn shares(problem: &Problem, survey: &Survey, intervals: &[Option<Interval>]) -> Markup {
    let charts = places(problem)
        .map(|places| charts(problem, survey, &places, intervals))
        .unwrap_or_default();
    html! {
        @if !charts.is_empty() {
            h2 { "Choices along the state" }
            div.panels { @for chart in charts { (chart.draw()) } }
            p.note {
                "Neighbouring states are pooled where there are many. Bars are 95% intervals if choices are independent."
                @if !intervals.is_empty() { " The band is the model's own 95% interval." }
            }
        }
    }
}

/// Each state's number, unless some are not numbers or they only name places on a map.
fn places(problem: &Problem) -> Option<Vec<f64>> {
    let is_line =
        problem.positions().is_none() && problem.goals().is_empty() && problem.states().len() > 2;
    (is_line && (2..=MOST_ACTIONS).contains(&problem.actions().len())).then_some(())?;
    let place = |(state, label): (usize, &str)| {
        let number = label.parse().ok().filter(|number: &f64| number.is_finite());
        number.or((!problem.has_choice(state, None)).then_some(f64::NAN))
    };
    problem.states().iter().enumerate().map(place).collect()
}

fn charts(
    problem: &Problem,
    survey: &Survey,
    places: &[f64],
    intervals: &[Option<Interval>],
) -> Vec<Chart> {
    let place = |state: usize| places[problem.place_of(state)];
    let visited = || survey.tallies.iter().map(|tally| place(tally.state));
    let (first, last) = (visited().fold(f64::MAX, f64::min), visited().fold(f64::MIN, f64::max));
    let mut width = ((last - first) / MOST_BINS).max(f64::MIN_POSITIVE);
    if visited().all(|place| place.fract() == 0.0) {
        width = width.ceil();
    }
    let mut actions: Vec<BTreeMap<u64, Bin>> = vec![BTreeMap::new(); problem.actions().len()];
    for tally in &survey.tallies {
        let Choice::Pair(pair) = tally.choice else { continue };
        let Some(action) = problem.action_of(pair) else { continue };
        let bin = actions[action].entry(((place(tally.state) - first) / width) as u64).or_default();
        let ends =
            intervals.get(pair).copied().flatten().map_or([f64::NAN; 2], |at| [at.low, at.high]);
        bin.group.add(tally);
        bin.place += tally.occasions * place(tally.state);
        bin.band = [0, 1].map(|end| bin.band[end] + tally.occasions * ends[end]);
    }
    let mut actions: Vec<_> =
        problem.actions().iter().zip(actions).filter(|(_, bins)| bins.len() > 1).collect();
    // Of two actions, the commoner only mirrors the other.
    if let [(_, a), (_, b)] = &actions[..]
        && problem.actions().len() == 2
    {
        let seen = |bins: &BTreeMap<u64, Bin>| bins.values().map(|bin| bin.group.seen).sum::<f64>();
        actions.remove(usize::from(seen(b) > seen(a)));
    }
    actions.iter().map(|(action, bins)| chart(action, bins)).collect()
}

fn chart(action: &str, bins: &BTreeMap<u64, Bin>) -> Chart {
    let observed = |bin: &Bin| Point { x: bin.place / bin.group.occasions, ..bin.group.point() };
    let predicted = |bin: &Bin| {
        let band =
            Some(bin.band.map(|end| end / bin.group.occasions)).filter(|band| band[0].is_finite());
        Point { y: bin.group.point().x, band, ..observed(bin) }
    };
    Chart {
        title: format!("Share of {}", irl::quoted(action)),
        x: Axis::linear("State"),
        y: Axis::linear("Share of choices"),
        series: vec![
            Series::new("observed", Mark::Dots(0), bins.values().map(observed)),
            Series::new("predicted", Mark::Line(1), bins.values().map(predicted)),
        ],
    }
}
