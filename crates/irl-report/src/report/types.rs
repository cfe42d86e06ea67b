//! Several types of expert: their shares, what each wants, and who acted when.

use irl::{Agent, Error, Model, Population, Problem};
use maud::{Markup, html};

use super::{
    counted,
    estimates::{Kind, estimates},
    table,
};
use crate::{fixed, significant};

const MOST_WEIGHTS: usize = 8;
const MOST_EPISODES: usize = 8;
const MOST_STEPS: usize = 120;
/// Okabe and Ito's colours, which can be told apart without colour vision.
const COLOURS: [&str; 8] =
    ["#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#f0e442", "#000000"];

fn colour(number: usize) -> &'static str {
    COLOURS[number % COLOURS.len()]
}

pub fn tables(model: &Model) -> Markup {
    let Some(population) = &model.population else { return html! {} };
    let (types, does_switch) = (&population.types, !population.switching.is_empty());
    let headings = html! {
        th.label { "Type" } th { "Share of " (if does_switch { "steps" } else { "episodes" }) }
        @if does_switch {
            th { "Dwell time, steps" }
            @for to in 1..=types.len() { th { "To type " (to) } }
        }
    };
    let rows = html! {
        @for (number, own) in types.iter().enumerate() {
            tr {
                th { span style={ "color:" (colour(number)) } { "■ " } (number + 1) }
                td {
                    (fixed(own.share.value, 3))
                    @if let Some(ends) = own.share.interval { " (" (fixed(ends.low, 3)) " to " (fixed(ends.high, 3)) ")" }
                }
                @if let Some(steps) = population.dwell(number) { td { (significant(steps, 3)) } }
                @for rate in &own.switches { td { (fixed(rate.value, 4)) } }
            }
        }
    };
    html! {
        h2 { "Types" }
        (table(headings, rows))
        @if !population.switching_by_state.is_empty() {
            p.note { "The chances of switching are averaged over states. The JSON has those of each." }
        }
        div.panels { @for number in 0..types.len() { (own_estimates(model, population, number)) } }
        @if population.features.len() > MOST_WEIGHTS {
            p.note {
                "These are each type's " (MOST_WEIGHTS) " largest of " (counted(population.features.len(), "weight"))
                ". The JSON has them all."
            }
        }
    }
}

fn own_estimates(model: &Model, population: &Population, number: usize) -> Markup {
    let mut weights = population.behaviour(number);
    let others = weights.split_off(population.features.len());
    if weights.len() > MOST_WEIGHTS {
        weights.sort_by(|a, b| b.1.value.abs().total_cmp(&a.1.value.abs()));
        weights.truncate(MOST_WEIGHTS);
    }
    let mut rows = Vec::from_iter(
        weights.iter().chain(&others).map(|(own, estimate)| (model.name_of(own), *estimate)),
    );
    rows.extend(
        population.chances(number).into_iter().filter(|(name, _)| name.starts_with("share.")),
    );
    let rows = Vec::from_iter(rows.iter().map(|(name, estimate)| (&**name, *estimate)));
    estimates(&format!("Type {}", number + 1), &rows, Kind::Number)
}

/// The first few episodes, with the chances of the types stacked at each step.
pub fn episodes(problem: &Problem, agent: &Agent) -> Result<Markup, Error> {
    let first = problem
        .demonstrations()
        .and_then(|all| all.select(0..all.episode_count().min(MOST_EPISODES)));
    let Some(first) = first else { return Ok(html! {}) };
    let (count, mut strips) = (agent.types().len(), Vec::new());
    agent.explain(&first, |found| strips.push(found.smoothed))?;
    let longest = strips.iter().map(|strip| strip.len() / count).max().unwrap_or(1).min(MOST_STEPS);
    // Each type is drawn down to its own edge, and the earlier ones over it.
    let outline = |strip: &[f64], number: usize| {
        let edge = |(step, row): (usize, &[f64])| {
            format!("V{:.2}H{}", row[..=number].iter().sum::<f64>(), step + 1)
        };
        format!(
            "M0 0{}V0Z",
            String::from_iter(strip.chunks(count).take(longest).enumerate().map(edge))
        )
    };
    Ok(html! {
        h2 { "Who acted when" }
        @for (index, strip) in strips.iter().enumerate() {
            svg viewBox={ "0 0 " (longest) " 1" } preserveAspectRatio="none" role="img"
                aria-label={ "The chances of the types in episode " (index + 1) }
                style="display:block;width:100%;height:26px;margin:6px 0" {
                @for number in (0..count).rev() { path d=(outline(strip, number)) fill=(colour(number)) {} }
            }
        }
        p.note {
            "The first " (counted(strips.len(), "episode")) ", for up to " (counted(longest, "step")) " from left to right. "
            "The height of each colour is the chance of its type, given the whole episode: "
            @for number in 0..count { span style={ "color:" (colour(number)) } { " ■ " } (number + 1) } "."
        }
    })
}
