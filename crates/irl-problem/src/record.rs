//! Demonstrated moves, checked against the transitions and counted.

use irl_table::listed;
use mdp_core::{Demonstrations, Recorder, Step};

use crate::{Definition, Keep, chain::Sink, layout::Move, structure::Structure};

const BATCH: usize = 1024;

pub(crate) struct Record<'a> {
    structure: &'a Structure,
    definition: &'a Definition,
    recorder: Recorder,
    /// Steps are counted in batches, so that their cache misses overlap.
    pending: Vec<(usize, Step, f64)>,
}

impl<'a> Record<'a> {
    pub fn new(structure: &'a Structure, definition: &'a Definition, keep: Keep) -> Self {
        let recorder = match keep {
            Keep::Episodes => Recorder::keeping_episodes(),
            Keep::Counts => Recorder::counting(),
        };
        Self { structure, definition, recorder, pending: Vec::new() }
    }

    pub fn finish(mut self) -> Demonstrations {
        self.flush();
        self.recorder.finish()
    }

    fn flush(&mut self) {
        self.pending.drain(..).for_each(|(episode, step, weight)| {
            self.recorder.record_weighted(episode, step, weight)
        });
    }

    /// The pair chosen, if the move is one that the problem allows.
    #[inline(always)]
    fn check(&self, made: &Move) -> Result<Option<usize>, String> {
        let Structure { vocabulary, mdp, action_of_pair, .. } = self.structure;
        let (state, action) = (made.state, made.action.get());
        let (next, goal) = (made.next.get(), made.goal.get());
        let pairs = mdp.pairs_of(state as usize);
        if goal == Some(state) || mdp.is_terminal(state as usize) {
            let why = if goal == Some(state) { "is the episode's goal" } else { "has no actions" };
            return Err(format!(
                "state {} {why}, yet the episode goes on; end it on this row, with no action",
                vocabulary.state(state)
            ));
        }
        let unavailable = |action| {
            let available =
                pairs.clone().map(|at| vocabulary.actions.get(action_of_pair[at] as usize));
            let subject = vocabulary.pair(state, action);
            format!("{subject} is unavailable; the transitions offer {}", listed(available))
        };
        let pair = action
            .map(|action| self.structure.pair(state, action).ok_or_else(|| unavailable(action)))
            .transpose()?;
        let Some(next) = next else { return Ok(pair) };
        let taken = pair.map_or(pairs, |pair| pair..pair + 1);
        // Without an early exit, which the processor could not predict.
        let leads_there =
            |pair| mdp.successors_of(pair).iter().fold(false, |found, &at| found | (at == next));
        if !taken.clone().any(leads_there) {
            let subject = match action {
                Some(action) => vocabulary.pair(state, action),
                None => format!("state {}", vocabulary.state(state)),
            };
            let mut reached: Vec<u32> =
                taken.flat_map(|at| mdp.successors_of(at)).copied().collect();
            reached.sort_unstable();
            reached.dedup();
            return Err(format!(
                "{subject} cannot lead to {}, only to {}; correct the row, or add the transition",
                vocabulary.state(next),
                listed(reached.iter().map(|&state| vocabulary.states.get(state as usize)))
            ));
        }
        if goal != Some(next) && self.structure.is_destination(next) {
            return Err(format!(
                "state {} has no actions and is not this episode's goal; make it the goal, or give \
                 it transitions",
                vocabulary.state(next)
            ));
        }
        Ok(pair)
    }
}

impl Sink for Record<'_> {
    #[inline(always)]
    fn take(&mut self, made: &Move) -> Result<(), String> {
        let pair = self.check(made)?;
        let (layer, next_layer) = match self.definition.horizon {
            None => (0, 0),
            Some(horizon) if (made.period as usize) < horizon => (made.period, made.period + 1),
            Some(horizon) => {
                return Err(format!(
                    "this is choice {} of its episode, past the horizon of {horizon}; raise the \
                     horizon, or cut the episode",
                    u64::from(made.period) + 1
                ));
            }
        };
        let mdp = &self.structure.mdp;
        let (states, pairs) = (mdp.states() as u32, mdp.pairs() as u32);
        let step = Step {
            goal: made.goal.get(),
            state: layer * states + made.state,
            pair: pair.map(|pair| layer * pairs + pair as u32),
            next: made.next.get().map(|next| next_layer * states + next),
            forced: made.forced,
        };
        self.pending.push((made.episode as usize, step, made.weight));
        if self.pending.len() == BATCH {
            self.flush();
        }
        Ok(())
    }
}
