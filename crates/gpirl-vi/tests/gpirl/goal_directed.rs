//! Experts who head straight for a goal, whose likelihood has walls, and discounts close to 1.

use gpirl_vi::{Fit, Kernel, KernelFit, Settings};
use irl_grad::{Environment, Expert, Features, Parameters, Status, log_likelihood};
use mdp_core::{Demonstrations, Dynamics, Mdp, Solver, Step, Task, random_stream};
use rand::{RngExt, seq::IndexedRandom};

/// A binary tree with the actions left, right, back and stay. The root is home, and one leaf has water.
struct Maze {
    mdp: Mdp,
    dynamics: Dynamics,
    features: Features,
    water: usize,
}

impl Maze {
    fn new(levels: u32, discount: f64) -> Self {
        let states: usize = (1 << levels) - 1;
        let water = states - states / 5;
        let (mut builder, mut table) = (Mdp::builder(discount), Vec::new());
        for state in 0..states {
            let child = |side| Some(2 * state + side).filter(|&child| child < states);
            let moves = [child(1), child(2), Some(state.max(1).div_ceil(2) - 1), None];
            builder.state(moves.map(|next| [next.unwrap_or(state)]));
            let flags = [child(1).is_none(), state == 0, state == water].map(f64::from);
            table.extend([f64::from((state + 1).ilog2())].into_iter().chain(flags));
        }
        let mdp = builder.build().unwrap();
        let dynamics = Dynamics::known(&mdp, vec![1.0; mdp.entries()]).unwrap();
        Self { features: Features::by_state(&mdp, 4, table).unwrap(), mdp, dynamics, water }
    }

    fn environment(&self) -> Environment<'_> {
        Environment { mdp: &self.mdp, dynamics: &self.dynamics, features: &self.features }
    }

    /// Episodes that go to the water and stay. Those of an animal that `returns` then go home.
    fn walks(&self, episodes: usize, lapse: f64, returns: bool, seed: u64) -> Demonstrations {
        let mut rng = random_stream(seed, 0);
        let towards = |state: usize, goal: usize| {
            let below = (goal + 1).ilog2().checked_sub((state + 1).ilog2() + 1);
            match below.map(|levels| (goal + 1) >> levels) {
                _ if state == goal => 3,
                Some(child) if child / 2 == state + 1 => child % 2,
                _ => 2,
            }
        };
        let episode = |_| {
            let mut state = 0;
            let step = |time| {
                let goal = if returns && time >= 12 { 0 } else { self.water };
                let action = if rng.random_bool(lapse) {
                    rng.random_range(0..4)
                } else {
                    towards(state, goal)
                };
                let (from, pair) = (state, 4 * state + action);
                state = self.mdp.successors_of(pair)[0] as usize;
                Step::new(from, pair, state)
            };
            (0..22).map(step).collect::<Vec<_>>()
        };
        Demonstrations::from_episodes((0..episodes).map(episode))
    }

    fn bits(&self, fit: &Fit, data: &Demonstrations) -> f64 {
        let expert = Expert::boltzmann(Settings::default().backup);
        let by_row = self.features.reward_per_row();
        let environment = Environment { features: &by_row, ..self.environment() };
        let nats = log_likelihood(environment, &expert, &fit.parameters, data).unwrap().choices;
        nats / 2f64.ln() / data.choices() as f64
    }

    /// Checks that every seed converges, to like held-out scores of at least `floor` bits.
    fn assert_seeds_agree(&self, lapse: f64, returns: bool, floor: f64) {
        let [training, held_out] = [1, 2].map(|seed| self.walks(100, lapse, returns, seed));
        let scores = [0, 1].map(|seed| {
            let settings = Settings { seed, ..Settings::default() };
            let fit = gpirl_vi::fit(self.environment(), &training, &settings).unwrap();
            assert_eq!(fit.status, Status::Converged, "{lapse} {seed}");
            assert!(fit.elbo.value > fit.trace[0].elbo - 3.0 * fit.elbo.std_error - 1.0);
            self.bits(&fit, &held_out)
        });
        let (low, high) =
            (scores.into_iter().fold(0.0, f64::min), scores.into_iter().fold(-2.0, f64::max));
        assert!(low > floor && high - low < 0.05, "{scores:?}");
    }
}

#[test]
fn animals_that_stay_at_the_water_score_as_well_as_is_possible() {
    for discount in [0.99, 0.999_999] {
        // At a leaf three actions stay, and 18 of the 22 choices are made there.
        let best = -3f64.log2() * 18.0 / 22.0;
        Maze::new(5, discount).assert_seeds_agree(0.0, false, best - 0.01);
    }
}

#[test]
fn animals_that_no_reward_explains_score_better_than_a_uniform_choice() {
    for (discount, lapse) in [(0.99, 0.0), (0.99, 0.05), (0.999_999, 0.02)] {
        Maze::new(5, discount).assert_seeds_agree(lapse, true, -1.8);
    }
}

#[test]
fn a_fit_that_scores_worse_than_a_uniform_choice_has_not_converged() {
    // The second state has many actions, so without rewards the soft expert prefers it. These
    // choices avoid it, and the kernel allows no reward that could say so.
    let mut builder = Mdp::builder(0.9);
    builder.state([[0], [1]]).state([[1]; 8]);
    let mdp = builder.build().unwrap();
    let dynamics = Dynamics::known(&mdp, vec![1.0; 10]).unwrap();
    let features = Features::by_state(&mdp, 1, vec![0.0, 1.0]).unwrap();
    let environment = Environment { mdp: &mdp, dynamics: &dynamics, features: &features };
    let data = Demonstrations::from_episodes([[Step::new(0, 0, 0); 10]]);
    let status = |variance| {
        let kernel = KernelFit::Held(Kernel::new(variance, &[1.0]));
        gpirl_vi::fit(environment, &data, &Settings { kernel, ..Settings::default() })
            .unwrap()
            .status
    };
    assert_eq!([status(1e-6), status(25.0)], [Status::Stalled, Status::Converged]);
}

#[test]
fn random_problems_converge_at_discounts_close_to_one() {
    for seed in 0..12 {
        let mut rng = random_stream(seed, 7);
        let states = rng.random_range(4..16);
        let mut builder = Mdp::builder([0.9999, 0.999_999][seed as usize % 2]);
        let mut probabilities = Vec::new();
        for state in 0..states {
            // A third of the problems have two traps, whose rewards count a million times.
            let is_trap = seed % 3 == 0 && state < 2;
            let mut successors = || {
                let first = rng.random_range(0..states);
                match (is_trap, rng.random_bool(0.5)) {
                    (true, _) => vec![state],
                    (false, true) => vec![first],
                    (false, false) => vec![first, (first + 1) % states],
                }
            };
            let actions = [successors(), successors(), successors()];
            probabilities
                .extend(actions.iter().flat_map(|to| vec![1.0 / to.len() as f64; to.len()]));
            builder.state(actions);
        }
        let mdp = builder.build().unwrap();
        let dynamics = Dynamics::known(&mdp, probabilities).unwrap();
        let table = (0..2 * states).map(|_| rng.random_range(-2.0..2.0)).collect();
        let features = Features::by_state(&mdp, 2, table).unwrap();
        let environment = Environment { mdp: &mdp, dynamics: &dynamics, features: &features };
        let expert = Expert::boltzmann(Settings::default().backup);
        let truth = Parameters::new(vec![1.0, -0.5], Vec::new());
        let rewards = features.rewards(&truth.weights);
        let chances = dynamics.probabilities(&[]);
        let mut solver = Solver::new(&mdp);
        let solution = solver.solve(&Task::new(&chances, &rewards, expert.backup)).unwrap();
        let policy = expert.policy(&mdp, &solution.q, &truth);
        let step = |turn: usize| {
            let pairs: Vec<usize> = mdp.pairs_of(turn % states).collect();
            let pair = *pairs.choose_weighted(&mut rng, |&pair| policy[pair]).unwrap();
            [Step::new(
                turn % states,
                pair,
                *mdp.successors_of(pair).choose(&mut rng).unwrap() as usize,
            )]
        };
        let data = Demonstrations::from_episodes((0..600).map(step));

        let fit = gpirl_vi::fit(environment, &data, &Settings::default()).unwrap();
        let best = log_likelihood(environment, &expert, &truth, &data).unwrap().choices;
        println!("{seed} {:?} {:?} {} {best}", fit.status, fit.elbo, fit.log_likelihood.choices);
        assert_eq!(fit.status, Status::Converged, "problem {seed}");
        assert!(fit.log_likelihood.choices > best - 5.0, "problem {seed}");
    }
}
