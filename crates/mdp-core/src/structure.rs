//! What the solvers learn about a model's graph, worked out on first use and then shared.

use std::sync::OnceLock;

use crate::{
    Mdp,
    linear::{Elimination, Line},
    parts::Part,
    routes::Network,
    workspace::Workspace,
};

/// A list of states for each state.
#[derive(Clone, Debug)]
pub(crate) struct Adjacency {
    pub starts: Vec<u32>,
    pub states: Vec<u32>,
}

impl Adjacency {
    pub fn of_lists<'a>(lists: impl Iterator<Item = &'a [u32]>) -> Self {
        let mut all = Self { starts: vec![0], states: Vec::new() };
        for list in lists {
            all.states.extend_from_slice(list);
            all.starts.push(all.states.len() as u32);
        }
        all
    }

    #[inline]
    pub fn of(&self, state: usize) -> &[u32] {
        &self.states[self.starts[state] as usize..self.starts[state + 1] as usize]
    }

    /// The same edges, pointing the other way. Each list comes out sorted.
    pub fn reversed(&self) -> Self {
        let count = self.starts.len() - 1;
        let mut starts = bucket_ends(count, &self.states);
        let mut states = vec![0; self.states.len()];
        for from in (0..count).rev() {
            for &to in self.of(from) {
                starts[to as usize] -= 1;
                states[starts[to as usize] as usize] = from as u32;
            }
        }
        Self { starts, states }
    }

    /// The strongly connected components that `roots` lead to, by Tarjan's search. Each comes after
    /// those that it leads to, and within it a state comes after its successors as far as it can.
    pub fn components(&self, roots: impl Iterator<Item = u32>) -> Self {
        const DONE: u32 = u32::MAX;
        // For each state 0, then the earliest entry that it is known to lead back to, then `DONE`.
        let (mut earliest, mut entries) = (vec![0; self.starts.len() - 1], 0);
        let mut components = Self { starts: vec![0], states: Vec::new() };
        let (mut path, mut waiting) = (Vec::new(), Vec::new());
        for root in roots {
            let mut found = (earliest[root as usize] == 0).then_some(root);
            loop {
                if let Some(state) = found {
                    entries += 1;
                    earliest[state as usize] = entries;
                    path.push((
                        state as usize,
                        entries,
                        waiting.len(),
                        self.of(state as usize).iter(),
                    ));
                }
                let Some((state, entry, first, edges)) = path.last_mut() else { break };
                found = edges.find(|&&next| earliest[next as usize] == 0).copied();
                if found.is_none() {
                    let reached = self.of(*state).iter().map(|&next| earliest[next as usize]);
                    earliest[*state] = reached.fold(*entry, u32::min);
                    waiting.push(*state as u32);
                    if earliest[*state] == *entry {
                        waiting[*first..]
                            .iter()
                            .for_each(|&member| earliest[member as usize] = DONE);
                        components.states.extend(waiting.drain(*first..));
                        components.starts.push(components.states.len() as u32);
                    }
                    path.pop();
                }
            }
        }
        components
    }

    /// The strongly connected components that no edge leaves.
    pub fn closed_components(&self) -> Vec<Vec<u32>> {
        let components = self.components(0..self.starts.len() as u32 - 1);
        let mut is_earlier = vec![false; components.states.len()];
        let is_closed = |members: &&[u32]| {
            let mut edges = members.iter().flat_map(|&state| self.of(state as usize));
            let leaves = edges.any(|&next| is_earlier[next as usize]);
            members.iter().for_each(|&state| is_earlier[state as usize] = true);
            !leaves
        };
        let all = (0..components.starts.len() - 1).map(|at| components.of(at));
        all.filter(is_closed).map(|members| members.iter().rev().copied().collect()).collect()
    }

    /// Whether some state leads to two components that no edge leaves, and that pass `is_trap`.
    pub fn forks_into_traps(&self, is_trap: impl Fn(usize) -> bool) -> bool {
        let components = self.components(0..self.starts.len() as u32 - 1);
        // For each state of an earlier component, the one trap that it leads to, if any.
        let mut fates: Vec<Option<Option<usize>>> = vec![None; components.states.len()];
        for component in 0..components.starts.len() - 1 {
            let members = components.of(component);
            let edges = members.iter().flat_map(|&state| self.of(state as usize));
            let mut exits = edges.filter_map(|&next| fates[next as usize]).peekable();
            let is_closed = exits.peek().is_none();
            let mut traps = exits.flatten();
            let fate = traps.next();
            if traps.any(|other| Some(other) != fate) {
                return true;
            }
            let fate = fate.or((is_closed && is_trap(members[0] as usize)).then_some(component));
            members.iter().for_each(|&state| fates[state as usize] = Some(fate));
        }
        false
    }
}

/// Where each bucket ends when `keys` are sorted into `buckets`, and then the total.
pub(crate) fn bucket_ends(buckets: usize, keys: &[u32]) -> Vec<u32> {
    let mut ends = vec![0; buckets + 1];
    keys.iter().for_each(|&key| ends[key as usize] += 1);
    let mut total = 0;
    for end in &mut ends {
        total += *end;
        *end = total;
    }
    ends
}

/// Where each state can go in one step, whatever the action.
#[derive(Clone, Debug)]
pub(crate) struct Neighbours {
    /// Each other state once.
    pub lists: Adjacency,
    /// For each entry, 0 if it stays in its state, or else 1 + its successor's place in the list.
    pub slots: Vec<u32>,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Structure {
    neighbours: OnceLock<Neighbours>,
    predecessors: OnceLock<Adjacency>,
    elimination: OnceLock<Option<Elimination>>,
    line: OnceLock<Option<Line>>,
    parts: OnceLock<Vec<Part>>,
    overlap: OnceLock<bool>,
    network: OnceLock<Network>,
    acyclic: OnceLock<bool>,
    rival_traps: OnceLock<bool>,
    well_mixed: OnceLock<bool>,
    workspace: Workspace,
}

/// A cache takes no part in comparing models.
impl PartialEq for Structure {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl Mdp {
    pub(crate) fn workspace(&self) -> &Workspace {
        &self.structure.workspace
    }

    /// The successors of all of a state's actions, with repeats.
    #[inline]
    pub fn successors_of_state(&self, state: usize) -> &[u32] {
        &self.successors[self.entries_in(state..state + 1)]
    }

    /// Each state's distinct successors, telling `note` the slot of each entry.
    fn list_neighbours(&self, mut note: impl FnMut(u32)) -> Adjacency {
        // For each state, 1 + where it was last listed.
        let mut listed_at = vec![0; self.states()];
        let (mut starts, mut states) =
            (Vec::with_capacity(self.states() + 1), Vec::with_capacity(self.entries() / 2));
        for state in 0..self.states() {
            let first = states.len() as u32;
            starts.push(first);
            for &next in self.successors_of_state(state) {
                let listed_at = &mut listed_at[next as usize];
                if *listed_at <= first && next as usize != state {
                    states.push(next);
                    *listed_at = states.len() as u32;
                }
                note(listed_at.saturating_sub(first));
            }
        }
        starts.push(states.len() as u32);
        Adjacency { starts, states }
    }

    pub(crate) fn neighbours(&self) -> &Neighbours {
        self.structure.neighbours.get_or_init(|| {
            let mut slots = Vec::with_capacity(self.entries());
            Neighbours { lists: self.list_neighbours(|slot| slots.push(slot)), slots }
        })
    }

    /// For each state, the other states from which some action can reach it.
    pub(crate) fn predecessors(&self) -> &Adjacency {
        self.structure.predecessors.get_or_init(|| match self.structure.neighbours.get() {
            Some(neighbours) => neighbours.lists.reversed(),
            None => self.list_neighbours(drop).reversed(),
        })
    }

    /// The plan for direct factorisations, unless their factors would be too large to hold.
    pub(crate) fn elimination(&self) -> Option<&Elimination> {
        self.structure.elimination.get_or_init(|| Elimination::plan(self.predecessors())).as_ref()
    }

    /// The parts that are better solved apart. Most models have none.
    pub(crate) fn parts(&self) -> &[Part] {
        self.structure.parts.get_or_init(|| Part::all_of(self))
    }

    /// The line along which eliminating is cheaper than iterating, if there is one.
    pub(crate) fn line(&self) -> Option<&Line> {
        let find = || if self.is_acyclic() { None } else { Line::find(self) };
        self.structure.line.get_or_init(find).as_ref()
    }

    /// Whether a pair has so many successors that copying them costs more than all else.
    pub(crate) fn has_long_rows(&self) -> bool {
        self.entries() > 64 * self.pairs()
    }

    /// Whether the actions of a state tend to have some of their successors in common, but not all.
    pub(crate) fn actions_overlap(&self) -> bool {
        const SAMPLES: usize = 16;
        *self.structure.overlap.get_or_init(|| {
            let (mut listed, mut distinct) = (0, 0);
            for state in (1..=SAMPLES).map(|sample| sample * self.states() / (SAMPLES + 1)) {
                let mut lists: Vec<_> =
                    self.pairs_of(state).map(|pair| self.successors_of(pair)).collect();
                lists.dedup();
                let mut successors = lists.concat();
                listed += successors.len();
                successors.sort_unstable();
                successors.dedup();
                distinct += successors.len();
            }
            3 * distinct <= 2 * listed
        })
    }

    /// The graph of a deterministic model, as route choice needs it.
    pub(crate) fn network(&self) -> &Network {
        self.structure.network.get_or_init(|| Network::new(self))
    }

    /// Whether some state can lead to two *traps*: sets of states in which an episode, once there,
    /// goes on for ever whatever it does.
    pub fn has_rival_traps(&self) -> bool {
        *self.structure.rival_traps.get_or_init(|| {
            if self.is_factored() {
                return self.has_rival_factored_traps();
            }
            if !self.parts().is_empty() {
                return self.parts().iter().any(|part| part.mdp.has_rival_traps());
            }
            !self.all_lead_to_one()
                && self.neighbours().lists.forks_into_traps(|state| !self.is_terminal(state))
        })
    }

    /// Whether a few passes show that every state can lead to one hub. That is far quicker than finding
    /// the components, and is enough for dense models, and for most that mix.
    fn all_lead_to_one(&self) -> bool {
        const PASSES: usize = 4;
        let mut hub = self.states() / 2;
        for step in 0..16 {
            let next = self.successors_of_state(hub);
            hub = next.get(step * 7 % next.len().max(1)).map_or(hub, |&next| next as usize);
        }
        let (mut leads, mut left) = (vec![false; self.states()], Vec::from_iter(0..self.states()));
        leads[hub] = true;
        for _ in 0..PASSES {
            left.retain(|&state| {
                let mut successors = self.successors_of_state(state).iter();
                leads[state] = leads[state] || successors.any(|&next| leads[next as usize]);
                !leads[state]
            });
            left.reverse();
        }
        left.is_empty()
    }

    /// Whether every step leads to a later state, as in an unrolled model.
    pub fn is_acyclic(&self) -> bool {
        if self.is_factored() {
            return self.horizon().is_some();
        }
        let moves_on =
            |state| self.successors_of_state(state).iter().all(|&next| next as usize > state);
        *self.structure.acyclic.get_or_init(|| (0..self.states()).all(moves_on))
    }

    /// Whether a few steps reach many states, as in a random graph and unlike on a map.
    pub(crate) fn is_well_mixed(&self) -> bool {
        const STEPS: usize = 6;
        const MANY: usize = 1000;
        *self.structure.well_mixed.get_or_init(|| {
            let many = MANY.min(self.states() / 2);
            let mut seen = vec![false; self.states()];
            let (mut reached, mut expanded) = (vec![self.states() as u32 / 2], 0);
            for _ in 0..STEPS {
                for index in std::mem::replace(&mut expanded, reached.len())..reached.len() {
                    let successors = self.successors_of_state(reached[index] as usize).iter();
                    reached.extend(
                        successors
                            .filter(|&&next| !std::mem::replace(&mut seen[next as usize], true)),
                    );
                    if reached.len() > many {
                        return true;
                    }
                }
            }
            false
        })
    }

    /// The states to `keep`, from the highest value down, which is roughly against the flow of a
    /// good policy: a sweep in this order mostly meets successors that it has already updated.
    /// Only a map needs that, so other models are not sorted.
    pub(crate) fn upstream_order(&self, values: &[f64], keep: impl Fn(usize) -> bool) -> Vec<u32> {
        let kept = (0..self.states()).filter(|&state| keep(state));
        if self.is_acyclic() || self.is_factored() {
            return kept.rev().map(|state| state as u32).collect();
        }
        if self.line().is_some() || self.is_well_mixed() {
            return kept.map(|state| state as u32).collect();
        }
        // One integer that sorts by value, with the state in place of the value's last bits.
        let state_bits = self.states().next_power_of_two() as u64 - 1;
        let key = |state: usize| {
            let bits = (-values[state]).to_bits();
            (bits ^ (((bits as i64 >> 63) as u64) | 1 << 63)) & !state_bits | state as u64
        };
        let mut keys = self.workspace().empty(self.states());
        keys.extend(kept.map(key));
        keys.sort_unstable();
        keys.iter().map(|key| (key & state_bits) as u32).collect()
    }
}
