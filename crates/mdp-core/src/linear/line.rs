//! An order of the states in which every step is short, apart from those to a few hubs.
//!
//! Wear, stock and progress are such lines. A hub is a state that much of the line can jump to, as
//! when a machine is replaced or a job is given up.

use irl_kernels::vectorised;

use crate::{Mdp, structure::Adjacency};

const SAMPLES: usize = 16;
const MOST_HUBS: usize = 32;
/// The actions whose steps alone are searched for a line.
const MOST_GUIDES: usize = 4;
/// No line is worth having whose steps pass over more states than this.
const WIDEST: usize = 256;

#[derive(Clone, Debug)]
pub(crate) struct Line {
    /// The state at each position. The hubs come last.
    pub order: Vec<u32>,
    pub position: Vec<u32>,
    /// The position of the first hub.
    pub border: usize,
    /// How many numbers the factors hold, about.
    pub numbers: usize,
}

impl Line {
    /// The states' own order or else a breadth-first one, if eliminating along it beats iterating.
    pub fn find(mdp: &Mdp) -> Option<Self> {
        let states = mdp.states();
        let mut samples: Vec<usize> =
            (0..SAMPLES).map(|sample| (2 * sample + 1) * states / (2 * SAMPLES)).collect();
        samples.dedup();
        let (mut last_seen, mut neighbours) = (vec![0u8; states], Vec::new());
        for (mark, &state) in (1..).zip(&samples) {
            let is_new =
                |&next: &u32| std::mem::replace(&mut last_seen[next as usize], mark) != mark;
            let distinct = mdp.successors_of_state(state).iter().copied().filter(is_new);
            let distinct: Vec<u32> = distinct.take(WIDEST).collect();
            neighbours.push((distinct.len() < WIDEST).then_some(distinct)?);
        }
        let mut reached = neighbours.concat();
        // In nanoseconds for each state, as is the cost of eliminating.
        let iterating = 60.0 + 4.0 * reached.len() as f64 / samples.len() as f64;
        reached.sort_unstable();
        let popular = reached.chunk_by(|a, b| a == b).filter(|same| same.len() > SAMPLES / 4);
        let mut hubs: Vec<u32> = popular.map(|same| same[0]).collect();
        if hubs.len() > MOST_HUBS {
            hubs.clear();
        }
        let is_cheap = |&(&state, neighbours): &(&usize, &Vec<u32>)| {
            let steps = || neighbours.iter().filter(|next| !hubs.contains(next));
            let back = steps().map(|&next| state.saturating_sub(next as usize)).max().unwrap_or(0);
            let on = steps().map(|&next| (next as usize).saturating_sub(state)).max().unwrap_or(0);
            cost(back.min(on), back.max(on) + hubs.len()) <= iterating
        };
        let judge = |order| Self::new(order, &hubs).directed(mdp, iterating);
        let own = || (0..states as u32).filter(|state| !hubs.contains(state)).collect();
        let is_promising =
            2 * samples.iter().zip(&neighbours).filter(is_cheap).count() > samples.len();
        let in_own_order = is_promising.then(|| judge(own())).flatten();
        // Where some actions jump, the short steps of another still show the line.
        let actions = mdp.pairs_of(samples[0]).len();
        let guides = (0..actions.min(MOST_GUIDES)).filter(|_| actions > 1).map(Some);
        let mut searches = [None].into_iter().chain(guides).map(|action| Search { mdp, action });
        in_own_order.or_else(|| searches.find_map(|search| judge(search.order(&hubs, &samples)?)))
    }

    pub fn has_hubs(&self) -> bool {
        self.border < self.order.len()
    }

    fn new(mut order: Vec<u32>, hubs: &[u32]) -> Self {
        let border = order.len();
        order.extend(hubs);
        let mut position = vec![0; order.len()];
        (0..).zip(&order).for_each(|(at, &state)| position[state as usize] = at);
        Self { order, position, border, numbers: 0 }
    }

    /// This line or its reverse, whichever is cheaper, if that is below `limit` for each state.
    fn directed(mut self, mdp: &Mdp, limit: f64) -> Option<Self> {
        let (border, hubs) = (self.border, self.order.len() - self.border);
        let is_unmoved = hubs == 0 && self.order.is_sorted();
        let mut spans = vec![(0, 0); border];
        vectorised(
            #[inline(always)]
            || {
                for ((at, &state), span) in (0u32..).zip(&self.order).zip(&mut spans) {
                    let (mut first, mut last) = (at, at);
                    for &next in mdp.successors_of_state(state as usize) {
                        let next = if is_unmoved { next } else { self.position[next as usize] };
                        first = first.min(next);
                        last = last.max(if next < border as u32 { next } else { 0 });
                    }
                    *span = (first, last);
                }
            },
        );
        // Elimination fills a row as far as any row before it reaches.
        let (mut onwards, mut backwards, mut furthest, mut earliest) = (0.0, 0.0, 0, border);
        for (at, &(first, last)) in spans.iter().enumerate() {
            furthest = furthest.max(last as usize);
            onwards += cost(at - first as usize, furthest - at + hubs);
        }
        for (at, &(first, last)) in spans.iter().enumerate().rev() {
            earliest = earliest.min(first as usize);
            backwards += cost(last as usize - at, at - earliest + hubs);
        }
        let widths = spans.iter().map(|(first, last)| (last - first) as usize + hubs);
        self.numbers = widths.sum::<usize>() + hubs * self.order.len();
        if backwards < onwards {
            self.order[..border].reverse();
            let on_line = self.position.iter_mut().filter(|at| (**at as usize) < border);
            on_line.for_each(|at| *at = border as u32 - 1 - *at);
        }
        (f64::min(onwards, backwards) <= limit * border as f64).then_some(self)
    }
}

/// Eliminating, storing and solving a row with so many columns before and after its diagonal.
#[inline]
fn cost(before: usize, after: usize) -> f64 {
    let (before, after) = (before as f64, after as f64);
    before * (4.0 + after / 8.0) + after
}

/// A breadth-first search along the steps of one action, or of all.
struct Search<'m> {
    mdp: &'m Mdp,
    action: Option<usize>,
}

impl Search<'_> {
    fn steps(&self, state: usize) -> &[u32] {
        let pairs = self.mdp.pairs_of(state);
        match self.action {
            Some(action) => self.mdp.successors_of((pairs.start + action).min(pairs.end - 1)),
            None => self.mdp.successors_of_state(state),
        }
    }

    /// The states but the `hubs`, by their distance from one end of each connected part. `None` if
    /// the states at one distance are many, or if other actions leave the line. Short searches from
    /// the `samples` mostly show that.
    fn order(&self, hubs: &[u32], samples: &[usize]) -> Option<Vec<u32>> {
        const TRIAL_STATES: usize = 500;
        let states = self.mdp.states();
        let mut is_hub = vec![false; states];
        hubs.iter().for_each(|&hub| is_hub[hub as usize] = true);
        let (mut seen, mut part, mut keeps_to_line) = (is_hub.clone(), Vec::new(), false);
        for &root in samples.iter().step_by(4) {
            part.clear();
            self.spread(root, None, TRIAL_STATES, &mut seen, &mut part)?;
            keeps_to_line |= part.get(part.len() / 2).is_some_and(|&middle| {
                self.mdp.successors_of_state(middle as usize).iter().all(|&to| seen[to as usize])
            });
        }
        let own;
        let before = Some(match self.action {
            None => self.mdp.predecessors(),
            Some(_) if keeps_to_line => {
                own = Adjacency::of_lists((0..states).map(|state| self.steps(state))).reversed();
                &own
            }
            Some(_) => return None,
        });
        let (mut seen, mut placed, mut order) = (is_hub.clone(), is_hub, Vec::new());
        for root in 0..states {
            part.clear();
            self.spread(root, before, states, &mut seen, &mut part)?;
            if let Some(&end) = part.last() {
                self.spread(end as usize, before, states, &mut placed, &mut order)?;
            }
        }
        Some(order)
    }

    /// Adds to `order` what `root` leads to, and with `before` what leads to it, for `most` states.
    fn spread(
        &self,
        root: usize,
        before: Option<&Adjacency>,
        most: usize,
        seen: &mut [bool],
        order: &mut Vec<u32>,
    ) -> Option<()> {
        const WIDEST_LEVEL: usize = 5;
        let (first, mut served) = (order.len(), order.len());
        if !std::mem::replace(&mut seen[root], true) {
            order.push(root as u32);
        }
        while served < order.len() && served - first <= most {
            let state = order[served] as usize;
            served += 1;
            for &next in self.steps(state).iter().chain(before.map_or(&[][..], |all| all.of(state)))
            {
                if !std::mem::replace(&mut seen[next as usize], true) {
                    order.push(next);
                }
            }
            // From the middle of a line, a search spreads both ways.
            if order.len() - served > 2 * WIDEST_LEVEL {
                return None;
            }
        }
        Some(())
    }
}
