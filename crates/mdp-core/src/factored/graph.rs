//! A factored model as a graph, in which each step passes through a node for every stage.

use rustc_hash::FxHashMap;

use super::{Key, NONE};
use crate::{Chain, Mdp, structure::Adjacency};

/// A larger model is not written out, even in stages.
const MOST_STAGED_ENTRIES: usize = 1 << 25;

/// A factored model as a plain one whose chance comes one variable at a time.
///
/// It has the same states and pairs, and after them a state with one action for each stop between a
/// pair and its successor. Every step makes as many stops, so shares of time are kept, but a
/// discount is not: this model has none.
#[derive(Debug)]
pub struct Staged {
    /// The plain model.
    pub mdp: Mdp,
    /// The factored entry behind each of its own. A certain one has `NONE`.
    entries: Vec<u32>,
}

impl Staged {
    /// The probability of each of its entries, given those of the factored model.
    pub fn probabilities(&self, factored: &[f64]) -> Vec<f64> {
        self.entries.iter().map(|&entry| *factored.get(entry as usize).unwrap_or(&1.0)).collect()
    }

    /// The same policy, which goes on at each stop.
    pub fn policy(&self, policy: &[f64]) -> Vec<f64> {
        policy.iter().copied().chain(std::iter::repeat(1.0)).take(self.mdp.pairs()).collect()
    }

    /// The stops, successors first, and then `states`.
    pub(crate) fn order(&self, factored: &Mdp, states: &[u32]) -> Vec<u32> {
        let stops = (factored.states() as u32..self.mdp.states() as u32).rev();
        stops.chain(states.iter().copied()).collect()
    }
}

impl Mdp {
    /// This model in stages, if it is factored, has no horizon, and is not too large to write out.
    pub fn staged(&self) -> Option<&Staged> {
        let factored = self.factored.as_deref().filter(|factored| factored.periods.is_none())?;
        let build = || {
            let (mut builder, mut entries) = (Mdp::builder(1.0), Vec::new());
            for state in 0..self.states() {
                if self.is_terminal(state) {
                    builder.terminal();
                } else {
                    builder.state(self.pairs_of(state).map(|pair| self.first_stop(pair)));
                    entries.extend(self.pairs_of(state).map(|_| NONE));
                }
            }
            for links in self.stops() {
                let links = links.inspect(|&(_, entry)| entries.push(entry as u32));
                builder.state([links.map(|(next, _)| next)]);
            }
            Some(Staged { mdp: builder.build().ok()?, entries })
        };
        factored.staged.get_or_init(|| (self.size() <= MOST_STAGED_ENTRIES).then(build)?).as_ref()
    }

    fn first_stop(&self, pair: usize) -> Option<usize> {
        let factored = self.factors();
        let first = if factored.table.stages.is_empty() { 0 } else { self.states() };
        factored.point(pair).map(|_| first + factored.point_of_pair[pair] as usize)
    }

    /// For each stop in turn, where it leads and by which entry.
    fn stops(&self) -> impl Iterator<Item = impl Iterator<Item = (usize, usize)>> {
        let (stages, mut end) = (&self.factors().table.stages, self.states());
        stages.iter().enumerate().flat_map(move |(index, stage)| {
            end += stage.before;
            let first = if index + 1 == stages.len() { 0 } else { end };
            stage.links().map(move |links| links.map(move |(node, entry)| (first + node, entry)))
        })
    }

    /// [`has_rival_traps`](Self::has_rival_traps) for the variables that actions change and chance
    /// does not. The whole graph would be far larger, and a choice between traps shows in these.
    pub(crate) fn has_rival_factored_traps(&self) -> bool {
        let factored = self.factors();
        let key = |state| factored.table.places.keys[self.place(state)];
        let steps = || {
            let from = move |state| self.pairs_of(state).map(move |pair| (state, pair));
            let pairs = (0..self.states()).flat_map(from);
            pairs.filter_map(|(state, pair)| Some((key(state), factored.point(pair)?)))
        };
        let by_chance = factored.table.lotteries.iter().fold(0, |mask, each| mask | each.mask());
        let changing = steps().fold(0, |mask, (from, to)| mask | from ^ to) & !by_chance;
        let (mut ids, mut edges) = (FxHashMap::<Key, u32>::default(), Vec::new());
        for (from, to) in steps() {
            edges.push([from, to].map(|key| {
                let count = ids.len() as u32;
                *ids.entry(key & changing).or_insert(count)
            }));
        }
        edges.sort_unstable();
        edges.dedup();
        let start = |id| edges.partition_point(|&[from, _]| from < id) as u32;
        let starts = (0..=ids.len() as u32).map(start).collect();
        let graph = Adjacency { starts, states: edges.iter().map(|&[_, to]| to).collect() };
        graph.forks_into_traps(|id| !graph.of(id).is_empty())
    }
}

impl Chain<'_> {
    /// Where the chain of a factored model without a horizon can go from each state, and then from each stop.
    pub(crate) fn through_stops(&self) -> Adjacency {
        let Self { mdp, probabilities, policy } = *self;
        let mut onward = Adjacency { starts: vec![0], states: Vec::with_capacity(mdp.size()) };
        for state in 0..mdp.states() {
            let taken = mdp.pairs_of(state).filter(|&pair| policy[pair] > 0.0);
            onward.states.extend(taken.filter_map(|pair| mdp.first_stop(pair)).map(|at| at as u32));
            onward.starts.push(onward.states.len() as u32);
        }
        for links in mdp.stops() {
            let possible = links.filter(|&(_, entry)| probabilities[entry] > 0.0);
            onward.states.extend(possible.map(|(next, _)| next as u32));
            onward.starts.push(onward.states.len() as u32);
        }
        onward
    }
}
