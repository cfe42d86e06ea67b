//! The likelihood of episodes whose expert is of one of `K` hidden types.
//!
//! With `p(k, t)` the probability that type `k` gives the choice in row `t`:
//!
//! ```text
//! one type throughout   L = sum over k of share(k) product over t of p(k, t)
//! switching             L = share' P(1) A(1) P(2) A(2) ... P(T) 1,    P(t) = diag p(., t)
//! ```
//!
//! `A(t)` is the switching matrix of the state in row `t`, times the general matrix for each period
//! of a gap that follows. The slopes of `log L` in the logarithms of all these probabilities are
//! expected counts, given the whole episode, and the forward-backward algorithm finds them.
//!
//! An episode whose rows all have one weight counts that many times. Otherwise each row's
//! probability is raised to its weight.

use std::collections::BTreeMap;

use irl_kernels::{add_scaled, exp_in_place, lanes, vectorised};
use mdp_core::Demonstrations;

/// The most types.
pub const MOST_TYPES: usize = 32;
/// Forward probabilities are scaled up when their sum falls below this.
const SMALL: f64 = 1e-20;

/// The rows of each episode, laid out for the likelihood.
#[derive(Clone, Debug)]
pub struct Sequences {
    /// How many times each episode counts.
    pub weights: Vec<f64>,
    starts: Vec<usize>,
    /// Steps, each with the power that its probability is raised to. Without switching they are
    /// each episode's distinct steps in turn, and with it those that `rows` refer to.
    terms: Vec<(u32, f64)>,
    rows: Vec<Row>,
    /// The switching matrices, and the squarings of the general one that the gaps need.
    matrices: usize,
    squarings: usize,
}

/// A switch by a matrix, and then a term. An episode's first row has no switch.
#[derive(Clone, Copy, Debug)]
struct Row {
    matrix: u32,
    term: u32,
}

/// The chances of the types, or anything of the same shape.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct TypeTables {
    /// At the start of an episode, indexed `[episode, type]`. One row serves for all.
    pub first: Vec<f64>,
    /// Indexed `[matrix, from, to]`, with the general matrix first. Empty without switching.
    pub switching: Vec<f64>,
}

/// What the episodes say of their types.
#[derive(Clone, Debug, PartialEq)]
pub struct Responsibilities {
    /// Of one copy of each episode.
    pub log_likelihoods: Vec<f64>,
    /// The expected count of each distinct step, indexed `[type][step]`.
    pub steps: Vec<Vec<f64>>,
    /// The expected starts and switches.
    pub counts: TypeTables,
}

/// How many times an episode counts, given the weights of its rows.
pub fn episode_weight(mut rows: impl Iterator<Item = (usize, f64)>) -> f64 {
    let first = rows.next().map_or(1.0, |(_, weight)| weight);
    if rows.all(|(_, weight)| weight == first) { first } else { 1.0 }
}

impl Sequences {
    /// For types that last a whole episode. `None` unless the episodes were kept.
    pub fn lasting(demonstrations: &Demonstrations) -> Option<Self> {
        let (mut all, mut steps) = (Self::empty(0), Vec::new());
        for rows in demonstrations.weighted_episodes()? {
            let weight = episode_weight(rows.clone());
            steps.extend(rows);
            steps.sort_by_key(|&(step, _)| step);
            all.terms.extend(steps.chunk_by(|a, b| a.0 == b.0).map(|same| {
                (same[0].0 as u32, same.iter().map(|(_, own)| own / weight).sum::<f64>())
            }));
            steps.clear();
            all.starts.push(all.terms.len());
            all.weights.push(weight);
        }
        Some(all)
    }

    /// For types that switch, by the one of so many `matrices` that the state just left has.
    pub fn switching(
        demonstrations: &Demonstrations,
        matrices: usize,
        matrix_of_state: impl Fn(usize) -> usize,
    ) -> Option<Self> {
        let (mut all, steps) = (Self::empty(matrices), demonstrations.steps());
        // The first term stands for a period unseen, and the next ones for each step, once.
        all.terms.push((0, 0.0));
        all.terms.extend((0..steps.len() as u32).map(|step| (step, 1.0)));
        let mut others = BTreeMap::new();
        for (episode, rows) in demonstrations.weighted_episodes()?.enumerate() {
            let (weight, mut matrix) = (episode_weight(rows.clone()), 0);
            let mut gaps = demonstrations.circumstances().gaps_of(episode).iter().peekable();
            for ((step, own), row) in rows.zip(0..) {
                let periods = gaps.next_if(|gap| gap.after == row).map_or(0, |gap| gap.periods);
                let bits = (u32::BITS - periods.leading_zeros()) as usize;
                for bit in (0..bits).filter(|bit| row > 0 && periods >> bit & 1 == 1) {
                    all.rows.push(Row { matrix, term: 0 });
                    (matrix, all.squarings) = ((matrices + bit) as u32, all.squarings.max(bits));
                }
                let term = match own / weight {
                    1.0 => step + 1,
                    power => *others.entry((step, power.to_bits())).or_insert_with(|| {
                        all.terms.push((step as u32, power));
                        all.terms.len() - 1
                    }),
                };
                all.rows.push(Row { matrix, term: term as u32 });
                matrix = matrix_of_state(steps[step].state as usize) as u32;
            }
            all.starts.push(all.rows.len());
            all.weights.push(weight);
        }
        Some(all)
    }

    fn empty(matrices: usize) -> Self {
        let (weights, terms, rows) = Default::default();
        Self { weights, starts: vec![0], terms, rows, matrices, squarings: 0 }
    }

    /// The terms that one evaluation goes through.
    pub fn size(&self) -> usize {
        self.starts[self.weights.len()]
    }

    /// Weighs the types, given the log-probability of each choice, indexed `[type][step]`, with
    /// each episode counted `weights` times.
    ///
    /// # Panics
    /// With more than [`MOST_TYPES`], or tables of another shape than the episodes need.
    pub fn weigh(
        &self,
        logs: &[Vec<f64>],
        chances: &TypeTables,
        weights: &[f64],
    ) -> Responsibilities {
        match logs.len() {
            ..=2 => self.weigh_in::<2>(logs, chances, weights),
            3..=4 => self.weigh_in::<4>(logs, chances, weights),
            5..=8 => self.weigh_in::<8>(logs, chances, weights),
            _ => self.weigh_in::<MOST_TYPES>(logs, chances, weights),
        }
    }

    /// The same, with the types padded to `N` lanes.
    fn weigh_in<const N: usize>(
        &self,
        logs: &[Vec<f64>],
        chances: &TypeTables,
        weights: &[f64],
    ) -> Responsibilities {
        let (types, steps) = (logs.len(), logs[0].len());
        let logs: Vec<[f64; N]> =
            (0..steps).map(|step| lanes(|k| logs.get(k).map_or(0.0, |own| own[step]))).collect();
        let first: Vec<[f64; N]> = chances.first.chunks_exact(types).map(padded).collect();
        let mut sums = Sums {
            log_likelihoods: Vec::with_capacity(weights.len()),
            steps: vec![[0.0; N]; steps],
            first: vec![[0.0; N]; first.len()],
        };
        let switching = match self.matrices {
            0 => {
                self.mix(&logs, &first, weights, &mut sums);
                Vec::new()
            }
            _ => self.chain(types, &logs, &first, &chances.switching, weights, &mut sums),
        };
        let first = sums.first.iter().flat_map(|row| &row[..types]).copied().collect();
        Responsibilities {
            log_likelihoods: sums.log_likelihoods,
            steps: (0..types).map(|k| sums.steps.iter().map(|row| row[k]).collect()).collect(),
            counts: TypeTables { first, switching },
        }
    }

    fn mix<const N: usize>(
        &self,
        logs: &[[f64; N]],
        first: &[[f64; N]],
        weights: &[f64],
        sums: &mut Sums<N>,
    ) {
        let log_first: Vec<_> = first.iter().map(|row| row.map(f64::ln)).collect();
        for (episode, (&[start, end], &weight)) in
            self.starts.array_windows().zip(weights).enumerate()
        {
            let (terms, own) = (&self.terms[start..end], episode % first.len());
            let mut joint = log_first[own];
            terms
                .iter()
                .for_each(|&(step, power)| add_scaled(&mut joint, power, &logs[step as usize]));
            let highest = joint.iter().copied().fold(f64::NEG_INFINITY, f64::max);
            let relative = joint.map(|log| (log - highest).exp());
            let total: f64 = relative.iter().sum();
            sums.log_likelihoods.push(highest + total.ln());
            add_scaled(&mut sums.first[own], weight / total, &relative);
            for &(step, power) in terms {
                add_scaled(&mut sums.steps[step as usize], power * weight / total, &relative);
            }
        }
    }

    /// Returns the expected switches.
    fn chain<const N: usize>(
        &self,
        types: usize,
        logs: &[[f64; N]],
        first: &[[f64; N]],
        switching: &[f64],
        weights: &[f64],
        sums: &mut Sums<N>,
    ) -> Vec<f64> {
        let mut matrices: Vec<Square<N>> = Vec::with_capacity(self.matrices + self.squarings);
        matrices.extend(switching.chunks_exact(types * types).map(|matrix| {
            std::array::from_fn(|from| {
                padded(matrix.chunks_exact(types).nth(from).unwrap_or_default())
            })
        }));
        let powers = std::iter::successors(Some(matrices[0]), |power| Some(product(power, power)));
        matrices.extend(powers.take(self.squarings));

        // Each term is measured against its likeliest type, so that none underflows.
        let (mut terms, mut levels) = (Vec::new(), Vec::new());
        for &(step, power) in &self.terms {
            let own = logs[step as usize].map(|log| power * log);
            let level = own[..types].iter().copied().fold(f64::NEG_INFINITY, f64::max);
            terms.push(lanes::<N>(|k| if k < types { own[k] - level } else { 0.0 }));
            levels.push(level);
        }
        exp_in_place(terms.as_flattened_mut());
        let mut chain = Chain {
            transposed: matrices.iter().map(transpose).collect(),
            by_matrix: vec![[[0.0; N]; N]; matrices.len()],
            by_term: vec![[0.0; N]; terms.len()],
            forward: Vec::new(),
            scales: Vec::new(),
            matrices,
            terms,
            levels,
        };
        for (episode, (&[start, end], &weight)) in
            self.starts.array_windows().zip(weights).enumerate()
        {
            let (rows, own) = (&self.rows[start..end], episode % first.len());
            let (log_likelihood, starts) = vectorised(
                #[inline(always)]
                || (chain.forward(rows, &first[own]), chain.backward(rows, weight)),
            );
            sums.log_likelihoods.push(log_likelihood);
            add_scaled(&mut sums.first[own], 1.0, &starts);
        }
        for (&(step, power), counts) in self.terms.iter().zip(&chain.by_term) {
            add_scaled(&mut sums.steps[step as usize], power, counts);
        }

        let Chain { matrices, transposed, mut by_matrix, .. } = chain;
        for power in (self.matrices..matrices.len()).rev() {
            let (slopes, root) = (by_matrix[power], &transposed[power - 1]);
            if power == self.matrices {
                add(&mut by_matrix[0], &slopes);
            } else {
                add(&mut by_matrix[power - 1], &product(&slopes, root));
                add(&mut by_matrix[power - 1], &product(root, &slopes));
            }
        }
        let mut counts = Vec::with_capacity(switching.len());
        for (matrix, slopes) in matrices.iter().zip(&by_matrix).take(self.matrices) {
            for from in 0..types {
                counts.extend((0..types).map(|to| matrix[from][to] * slopes[from][to]));
            }
        }
        counts
    }
}

type Square<const N: usize> = [[f64; N]; N];

struct Sums<const N: usize> {
    log_likelihoods: Vec<f64>,
    steps: Vec<[f64; N]>,
    first: Vec<[f64; N]>,
}

/// The forward-backward algorithm's tables, sums and workspace.
struct Chain<const N: usize> {
    matrices: Vec<Square<N>>,
    transposed: Vec<Square<N>>,
    terms: Vec<[f64; N]>,
    levels: Vec<f64>,
    /// The slopes in each matrix, and the expected counts of each term.
    by_matrix: Vec<Square<N>>,
    by_term: Vec<[f64; N]>,
    /// The forward probabilities of one episode, and the rows at which they were scaled up.
    forward: Vec<[f64; N]>,
    scales: Vec<(usize, f64)>,
}

impl<const N: usize> Chain<N> {
    /// Returns the episode's log-likelihood.
    #[inline(always)]
    fn forward(&mut self, rows: &[Row], first: &[f64; N]) -> f64 {
        self.forward.resize(rows.len(), [0.0; N]);
        self.scales.clear();
        let (mut now, mut log) = (*first, 0.0);
        for (index, (row, kept)) in rows.iter().zip(&mut self.forward).enumerate() {
            if index > 0 {
                now = apply(&now, &self.matrices[row.matrix as usize]);
            }
            now = times(&now, &self.terms[row.term as usize]);
            log += self.levels[row.term as usize];
            let total: f64 = now.iter().sum();
            if total < SMALL || index + 1 == rows.len() {
                now = times(&now, &[total.recip(); N]);
                log += total.ln();
                self.scales.push((index, total.recip()));
            }
            *kept = now;
        }
        log
    }

    /// Adds the episode's expected counts to the sums, and returns those of its first type.
    #[inline(always)]
    fn backward(&mut self, rows: &[Row], weight: f64) -> [f64; N] {
        let (mut later, mut scale) = ([weight; N], self.scales.pop());
        for (index, row) in rows.iter().enumerate().rev() {
            let counts = times(&self.forward[index], &later);
            add_scaled(&mut self.by_term[row.term as usize], 1.0, &counts);
            if index == 0 {
                return counts;
            }
            later = times(&later, &self.terms[row.term as usize]);
            if let Some((_, factor)) = scale.filter(|&(at, _)| at == index) {
                (later, scale) = (times(&later, &[factor; N]), self.scales.pop());
            }
            let (slopes, before) =
                (&mut self.by_matrix[row.matrix as usize], &self.forward[index - 1]);
            for from in 0..N {
                add_scaled(&mut slopes[from], before[from], &later);
            }
            later = apply(&later, &self.transposed[row.matrix as usize]);
        }
        [0.0; N]
    }
}

fn padded<const N: usize>(row: &[f64]) -> [f64; N] {
    lanes(|lane| row.get(lane).copied().unwrap_or(0.0))
}

#[inline(always)]
fn times<const N: usize>(a: &[f64; N], b: &[f64; N]) -> [f64; N] {
    lanes(|lane| a[lane] * b[lane])
}

/// `row' matrix`, in two sums that need not wait for each other.
#[inline(always)]
fn apply<const N: usize>(row: &[f64; N], matrix: &Square<N>) -> [f64; N] {
    let (mut even, mut odd) = (times(&[row[0]; N], &matrix[0]), times(&[row[1]; N], &matrix[1]));
    for half in 1..N / 2 {
        add_scaled(&mut even, row[2 * half], &matrix[2 * half]);
        add_scaled(&mut odd, row[2 * half + 1], &matrix[2 * half + 1]);
    }
    lanes(|lane| even[lane] + odd[lane])
}

fn product<const N: usize>(a: &Square<N>, b: &Square<N>) -> Square<N> {
    a.map(|row| apply(&row, b))
}

fn transpose<const N: usize>(matrix: &Square<N>) -> Square<N> {
    std::array::from_fn(|row| lanes(|column| matrix[column][row]))
}

fn add<const N: usize>(sum: &mut Square<N>, term: &Square<N>) {
    sum.iter_mut().zip(term).for_each(|(sum, row)| add_scaled(sum, 1.0, row));
}
