//! The likelihood of the choices made on the way to one goal, as a function of `z` where they were made.
//!
//! ```text
//! a recorded action      log pi(a | s)
//! an unrecorded action   log sum over a of pi(a | s) P_real(s' | s, a)
//! ```

use std::ops::Range;

use mdp_core::{Step, random_stream};
use rand::RngExt;

use super::{Call, goals::Group, transitions::explain};
use crate::{Choice, Error, Primitives, Scale};

/// A state in which choices were seen.
pub(super) struct Site {
    steps: Range<usize>,
    /// Its open pairs, as positions in [`Choices::pairs`].
    pub slots: Range<usize>,
}

impl Site {
    /// Its place, and the scale there.
    pub fn scale(&self, call: &Call) -> (usize, Scale) {
        let (mdp, state) = (call.environment.mdp, call.steps[self.steps.start].state as usize);
        (mdp.place(state), Scale::of(mdp, &call.expanded.scales, state))
    }
}

pub(super) struct Choices<'a> {
    pub call: &'a Call<'a>,
    goal: Option<u32>,
    pub sites: Vec<Site>,
    /// The open pairs of every site. The four lists below are indexed alike.
    pub pairs: Vec<u32>,
    /// Divided by the site's scale.
    z: Vec<f64>,
    log_policy: Vec<f64>,
    pub policy: Vec<f64>,
    /// How often each was chosen. An unrecorded choice is shared among the actions that explain it.
    counts: Vec<f64>,
    /// The outcomes that explain unrecorded choices, with the slope in their real probability.
    outcome_slopes: Vec<(usize, f64)>,
    pub log_likelihood: f64,
}

/// A site of a factored model has its successors listed only while they are fewer than this.
const MOST_SUCCESSORS: usize = 256;

/// An action by which an unrecorded choice can lead to a successor.
pub(super) struct Way {
    pub slot: usize,
    pub chance: f64,
}

impl<'a> Choices<'a> {
    pub fn new(
        call: &'a Call<'a>,
        group: &Group,
        z_of: impl Fn(usize) -> f64,
    ) -> Result<Self, Error> {
        let mut sites = Vec::with_capacity(group.visits.len());
        let (mut pairs, mut z) = (Vec::with_capacity(group.pairs), Vec::with_capacity(group.pairs));
        for steps in group.visits.iter().cloned() {
            if call.weights[steps.clone()].iter().all(|&weight| weight == 0.0) {
                continue;
            }
            let (first, step) = (pairs.len(), &call.steps[steps.start]);
            for pair in call.environment.mdp.pairs_of(step.state as usize) {
                let value = z_of(pair);
                if value.is_finite() {
                    pairs.push(pair as u32);
                    z.push(value);
                }
            }
            if pairs.len() == first {
                return Err(Error::unreachable(step));
            }
            sites.push(Site { steps, slots: first..pairs.len() });
        }
        for site in sites.iter().filter(|_| !call.at.scales.is_empty()) {
            let Scale(scale) = site.scale(call).1;
            z[site.slots.clone()].iter_mut().for_each(|z| *z /= scale);
        }
        let ends = Vec::from_iter(sites.iter().map(|site| site.slots.end));
        let [log_policy, policy] = call.expert.policy_map.policies(&z, &ends, &call.at.policy);
        let (goal, counts, outcome_slopes) = (group.goal, Vec::new(), Vec::new());
        Self {
            call,
            goal,
            sites,
            pairs,
            z,
            log_policy,
            policy,
            counts,
            outcome_slopes,
            log_likelihood: 0.0,
        }
        .scored()
    }

    fn scored(self) -> Result<Self, Error> {
        let (mut counts, mut outcome_slopes, mut log_likelihood) =
            (vec![0.0; self.z.len()], Vec::new(), 0.0);
        for site in &self.sites {
            for (_, step, weight) in self.seen(site) {
                let log = self.log_probability(site, step, |slot, share| {
                    counts[slot] += weight * share;
                    if let (None, Some(next)) = (step.pair, step.next) {
                        explain(self.call, self.pairs[slot], next, |outcome, slope| {
                            outcome_slopes.push((outcome, weight * share * slope))
                        });
                    }
                });
                log_likelihood += weight * log.ok_or_else(|| Error::unreachable(&step))?;
            }
        }
        Ok(Self { counts, outcome_slopes, log_likelihood, ..self })
    }

    /// A step's log-probability, after telling `credit` the share of it that is due to each slot.
    /// `None` if it is impossible.
    #[inline]
    fn log_probability(
        &self,
        site: &Site,
        step: Step,
        mut credit: impl FnMut(usize, f64),
    ) -> Option<f64> {
        if let Some(pair) = step.pair {
            let slot = self.slot(site, pair)?;
            credit(slot, 1.0);
            return Some(self.log_policy[slot]);
        }
        // Relative to the likeliest way, so that a very cold policy does not underflow.
        let next = step.next?;
        let ways = || self.ways(site, next);
        let likeliest = ways().map(|way| self.log_policy[way.slot]).reduce(f64::max)?;
        let weight = |way: &Way| (self.log_policy[way.slot] - likeliest).exp() * way.chance;
        let sum: f64 = ways().map(|way| weight(&way)).sum();
        ways().for_each(|way| credit(way.slot, weight(&way) / sum));
        Some(likeliest + sum.ln())
    }

    /// The index and the log-probability of each step.
    pub fn log_probabilities(&self) -> impl Iterator<Item = (usize, f64)> {
        self.sites.iter().flat_map(move |site| {
            let log = move |step| self.log_probability(site, step, |_, _| ());
            self.seen(site).filter_map(move |(index, step, _)| Some((index, log(step)?)))
        })
    }

    /// Replaces the counts by noise whose gradient has about the Fisher matrix as its covariance.
    pub fn randomise(&mut self, seed: u64) {
        let mut rng = random_stream(seed, self.goal.map_or(0, |goal| u64::from(goal) + 1));
        self.outcome_slopes.clear();
        for Site { slots, .. } in &self.sites {
            let visits: f64 = self.counts[slots.clone()].iter().sum();
            for slot in slots.clone() {
                self.counts[slot] =
                    (visits * self.policy[slot]).sqrt() * if rng.random() { 1.0 } else { -1.0 };
            }
        }
    }

    /// Replaces each slot's count by the one that the policy expects, times its `factor`.
    pub fn count_expected(&mut self, factor: impl Fn(usize) -> f64) {
        for site in &self.sites {
            let visits: f64 = self.seen(site).map(|(_, _, weight)| weight).sum();
            for slot in site.slots.clone() {
                self.counts[slot] = visits * self.policy[slot] * factor(slot);
            }
        }
    }

    /// The slope in each `z`, and the parts of the gradient that do not pass through `z`.
    pub fn slopes(&self) -> (Vec<f64>, Primitives) {
        let Call { at, expert, .. } = self.call;
        let (mut by_z, mut policy) = (vec![0.0; self.z.len()], vec![0.0; at.policy.len()]);
        let mut scales = vec![0.0; at.scales.len()];
        for site in &self.sites {
            let (counts, by_z) = (&self.counts[site.slots.clone()], &mut by_z[site.slots.clone()]);
            expert.policy_map.gradient(self.choice(site), counts, by_z, &mut policy);
            if !scales.is_empty() {
                let (place, scale) = site.scale(self.call);
                scales[place] += scale.pull_back(self.choice(site).z, by_z);
            }
        }
        let mut real = vec![0.0; if self.outcome_slopes.is_empty() { 0 } else { at.real.len() }];
        self.outcome_slopes.iter().for_each(|&(outcome, slope)| real[outcome] += slope);
        (by_z, Primitives { scales, policy, real, ..Primitives::default() })
    }

    pub fn choice(&self, site: &Site) -> Choice<'_> {
        let (z, probabilities) = (&self.z[site.slots.clone()], &self.policy[site.slots.clone()]);
        Choice { z, parameters: &self.call.at.policy, probabilities }
    }

    #[inline]
    pub fn slot(&self, site: &Site, pair: u32) -> Option<usize> {
        let open = &self.pairs[site.slots.clone()];
        // That is its place unless a pair before it is closed.
        let likely = pair.wrapping_sub(open[0]) as usize;
        let at = if open.get(likely) == Some(&pair) {
            likely
        } else {
            open.binary_search(&pair).ok()?
        };
        Some(site.slots.start + at)
    }

    /// The index, step and weight of each choice seen at a site.
    pub fn seen(&self, site: &Site) -> impl Iterator<Item = (usize, Step, f64)> + use<'a> {
        let Call { steps, weights, .. } = *self.call;
        let all = site.steps.clone().map(|index| (index, steps[index], weights[index]));
        all.filter(|(_, step, weight)| step.is_choice() && *weight > 0.0)
    }

    pub fn ways(&self, site: &Site, next: u32) -> impl Iterator<Item = Way> {
        let mdp = self.call.environment.mdp;
        let leads = move |&slot: &usize| mdp.leads_to(self.pairs[slot] as usize, next as usize);
        let way =
            move |slot| Way { slot, chance: explain(self.call, self.pairs[slot], next, |_, _| ()) };
        site.slots.clone().filter(leads).map(way).filter(|way| way.chance > 0.0)
    }

    /// The distinct successors of a site, unless its draws have too many combinations.
    pub fn successors(&self, site: &Site) -> Option<Vec<u32>> {
        let (mdp, mut successors) = (self.call.environment.mdp, Vec::new());
        for pair in self.pairs[site.slots.clone()].iter().map(|&pair| pair as usize) {
            let sizes = mdp.draws(pair).map(|draw| draw.results.len());
            if mdp.is_factored() && sizes.fold(1, usize::saturating_mul) >= MOST_SUCCESSORS {
                return None;
            }
            successors.extend(
                mdp.moves(&self.call.expanded.probabilities, pair).map(|(next, _)| next as u32),
            );
        }
        successors.sort_unstable();
        successors.dedup();
        Some(successors)
    }
}
