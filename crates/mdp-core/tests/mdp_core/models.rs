use mdp_core::{Backup, Mdp, Task, random_stream};
use rand::{Rng, RngExt};

pub struct Model {
    pub mdp: Mdp,
    pub probabilities: Vec<f64>,
    pub rewards: Vec<f64>,
}

impl Model {
    pub fn task(&self, backup: Backup) -> Task<'_> {
        Task::new(&self.probabilities, &self.rewards, backup)
    }

    /// Successors lie within `reach` of their state. The last `terminals` states end episodes.
    pub fn random(seed: u64, states: usize, reach: usize, terminals: usize, discount: f64) -> Self {
        let mut rng = random_stream(seed, 0);
        let mut builder = Mdp::builder(discount);
        for state in 0..states - terminals {
            let near = state.saturating_sub(reach)..(state + reach + 1).min(states);
            let actions: Vec<Vec<usize>> = (0..rng.random_range(1..=4))
                .map(|_| {
                    (0..rng.random_range(1..=7)).map(|_| rng.random_range(near.clone())).collect()
                })
                .collect();
            builder.state(actions);
        }
        for _ in 0..terminals {
            builder.terminal();
        }
        Self::with_random_numbers(builder.build().unwrap(), &mut rng)
    }

    /// Forty actions in each state, which lead to three states each or, if `dense`, to all.
    pub fn crowded(seed: u64, states: usize, dense: bool, discount: f64) -> Self {
        let (mut rng, mut builder) = (random_stream(seed, 0), Mdp::builder(discount));
        for _ in 0..states {
            builder.state((0..40).map(|_| match dense {
                true => Vec::from_iter(0..states),
                false => (0..3).map(|_| rng.random_range(0..states)).collect(),
            }));
        }
        Self::with_random_numbers(builder.build().unwrap(), &mut rng)
    }

    fn with_random_numbers(mdp: Mdp, rng: &mut impl Rng) -> Self {
        let mut probabilities = Vec::new();
        for pair in 0..mdp.pairs() {
            let row: Vec<f64> = mdp.entries_of(pair).map(|_| rng.random_range(0.05..1.0)).collect();
            probabilities.extend(row.iter().map(|weight| weight / row.iter().sum::<f64>()));
        }
        let rewards = (0..mdp.pairs()).map(|_| rng.random_range(-3.0..3.0)).collect();
        Self { mdp, probabilities, rewards }
    }

    /// Four slippery moves and staying, on a wavy field with one prize.
    pub fn grid(size: usize, discount: f64) -> Self {
        let mut builder = Mdp::builder(discount);
        let (mut probabilities, mut rewards) = (Vec::new(), Vec::new());
        for state in 0..size * size {
            let (x, y) = (state % size, state / size);
            let around =
                [(x, y.saturating_sub(1)), (x + 1, y), (x, y + 1), (x.saturating_sub(1), y)]
                    .map(|(x, y)| x.min(size - 1) + y.min(size - 1) * size);
            let moves =
                (0..4).map(|way| vec![around[way], around[(way + 1) % 4], around[(way + 3) % 4]]);
            builder.state(moves.chain([vec![state]]));
            probabilities.extend([0.8, 0.1, 0.1].repeat(4));
            probabilities.push(1.0);
            let field = (x as f64 * 9.0 / size as f64).sin() * (y as f64 * 7.0 / size as f64).cos();
            rewards
                .extend([3.0 * field + if (x, y) == (size / 3, size / 4) { 6.0 } else { 0.0 }; 5]);
        }
        Self { mdp: builder.build().unwrap(), probabilities, rewards }
    }

    /// One backup, written straight from the definition.
    pub fn back_up(&self, task: &Task, values: &[f64]) -> Vec<f64> {
        let q = |pair: usize| {
            let entries = self.mdp.entries_of(pair).zip(self.mdp.successors_of(pair));
            let future: f64 = entries
                .map(|(entry, &next)| task.probabilities[entry] * values[next as usize])
                .sum();
            task.rewards[pair] + self.mdp.discount() * future
        };
        let value = |state: usize| {
            let best = self.mdp.pairs_of(state).map(q).fold(f64::MIN, f64::max);
            let total: f64 = self
                .mdp
                .pairs_of(state)
                .map(|pair| ((q(pair) - best) / task.temperature).exp())
                .sum();
            match task.backup {
                _ if task.goal == Some(state as u32) => 0.0,
                Backup::Max => best,
                Backup::Soft => best + task.temperature * total.ln(),
            }
        };
        (0..self.mdp.states()).map(value).collect()
    }

    pub fn iterate(&self, task: &Task, sweeps: usize) -> Vec<f64> {
        (0..sweeps).fold(vec![0.0; self.mdp.states()], |values, _| self.back_up(task, &values))
    }
}

pub fn distance(a: &[f64], b: &[f64]) -> f64 {
    assert_eq!(a.len(), b.len());
    a.iter().zip(b).map(|(a, b)| (a - b).abs()).max_by(f64::total_cmp).unwrap()
}
