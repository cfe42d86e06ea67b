//! Observed against predicted choices: by action, by probability, and where they differ most.

use irl::Problem;
use maud::{Markup, html};

use super::{
    amount, counted,
    player::{Choice, Tally},
    survey::Survey,
    table,
};
use crate::{Axis, Chart, Mark, Point, Series, fixed};

const MOST_ACTIONS: usize = 10;
const SURPRISES: usize = 6;
const MOST_GROUPS: f64 = 16.0;
/// A group of the calibration chart is expected to hold at least this many choices.
const SMALLEST_GROUP: f64 = 5.0;

pub fn choices(problem: &Problem, survey: &Survey) -> Markup {
    let [surveyed, all] = survey.goals;
    html! {
        @if !survey.tallies.is_empty() {
            h2 { "Observed and predicted choices" }
            div.panels {
                (calibration(&survey.tallies).draw())
                div {
                    (by_action(problem, &survey.tallies))
                    (surprises(problem, &survey.tallies))
                }
            }
            p.note {
                "The chart groups choices by their predicted probability; bars are 95% intervals if choices are "
                "independent. It leaves out the likeliest choice in each state, which the others determine. "
                @if surveyed < all {
                    "This section covers the " (surveyed) " most frequent of " (counted(all, "goal")) "."
                }
            }
        }
    }
}

#[derive(Clone, Copy, Default)]
pub struct Group {
    pub occasions: f64,
    pub seen: f64,
    expected: f64,
}

impl Group {
    pub fn add(&mut self, tally: &Tally) {
        self.occasions += tally.occasions;
        self.seen += tally.seen;
        self.expected += tally.expected();
    }

    /// The observed share against the predicted one, with Wilson's 95% interval.
    pub fn point(self) -> Point {
        const Z: f64 = 1.96;
        let Self { occasions, seen, expected } = self;
        let spread = Z * (seen * (1.0 - seen / occasions) + Z * Z / 4.0).sqrt();
        let band = [-spread, spread].map(|side| (seen + Z * Z / 2.0 + side) / (occasions + Z * Z));
        Point { x: expected / occasions, y: seen / occasions, band: Some(band) }
    }
}

fn calibration(tallies: &[Tally]) -> Chart {
    let mut sorted: Vec<&Tally> = tallies.iter().filter(|tally| !tally.is_likeliest).collect();
    sorted.sort_by(|a, b| b.chance.total_cmp(&a.chance));
    let expected: f64 = sorted.iter().map(|tally| tally.expected()).sum();
    let group_size = (expected / MOST_GROUPS).max(SMALLEST_GROUP);
    let mut groups: Vec<Group> = Vec::new();
    for equals in sorted.chunk_by(|a, b| a.chance == b.chance) {
        if groups.last().is_none_or(|group| group.expected >= group_size) {
            groups.push(Group::default());
        }
        let last = groups.len() - 1;
        equals.iter().for_each(|tally| groups[last].add(tally));
    }
    let points: Vec<Point> = groups.into_iter().map(Group::point).collect();
    let highest = points.iter().map(|point| point.x.max(point.y)).fold(0.0, f64::max);
    Chart {
        title: "Calibration".into(),
        x: Axis::linear("Predicted probability of a choice"),
        y: Axis::linear("Observed share"),
        series: vec![
            Series::new("groups of choices", Mark::Dots(0), points),
            Series::new(
                "perfect prediction",
                Mark::Reference,
                [0.0, highest].map(|at| Point::new(at, at)),
            ),
        ],
    }
}

fn by_action(problem: &Problem, tallies: &[Tally]) -> Markup {
    let mut actions: Vec<_> =
        problem.actions().iter().map(|name| (name, Group::default())).collect();
    for tally in tallies {
        if let Choice::Pair(pair) = tally.choice
            && let Some(action) = problem.action_of(pair)
        {
            actions[action].1.add(tally);
        }
    }
    actions.retain(|(_, group)| group.occasions > 0.0);
    actions.sort_by(|a, b| b.1.seen.total_cmp(&a.1.seen));
    let heading = if actions.len() > MOST_ACTIONS { "Most frequent actions" } else { "Action" };
    html! {
        @if !actions.is_empty() {
            (table(html! { th.label { (heading) } th { "Observed" } th { "Predicted" } }, html! {
                @for (name, group) in actions.iter().take(MOST_ACTIONS) {
                    tr { th { (name) } td { (amount(group.seen)) } td { (fixed(group.expected, 1)) } }
                }
            }))
        }
    }
}

/// The choices that were made more often than predicted, by their share of the Poisson deviance.
fn surprises(problem: &Problem, tallies: &[Tally]) -> Markup {
    let deviance = |tally: &Tally| {
        tally.seen * (tally.seen / tally.expected()).ln() - tally.seen + tally.expected()
    };
    let mut surprising: Vec<&Tally> =
        tallies.iter().filter(|tally| tally.seen > tally.expected()).collect();
    surprising.sort_by(|a, b| deviance(b).total_cmp(&deviance(a)));
    let headings = html! {
        th.label { "Biggest surprises, in state" } th.label { "Choice" } th { "Observed" } th { "Predicted" }
    };
    let rows = html! {
        @for tally in surprising.iter().take(SURPRISES) {
            tr {
                th {
                    (problem.state_label(tally.state))
                    @if problem.definition().horizon.is_some() { ", step " (problem.period_of(tally.state)) }
                    @if let Some(goal) = tally.goal { ", bound for " (problem.state_label(goal as usize)) }
                }
                th {
                    @match tally.choice {
                        Choice::Pair(pair) => (problem.action_of(pair).map_or("", |action| problem.actions().get(action))),
                        Choice::Move(next) => { "to " (problem.state_label(next)) }
                    }
                }
                td { (amount(tally.seen)) }
                td { (fixed(tally.expected(), 2)) }
            }
        }
    };
    html! { @if !surprising.is_empty() { (table(headings, rows)) } }
}
