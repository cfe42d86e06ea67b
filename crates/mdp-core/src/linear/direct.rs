//! Sparse `M = (I - L) E (I - U)` in a minimum-degree order, without pivoting.
//!
//! `M` has no positive entry off its diagonal, which gives three things that a general LU lacks.
//! The fill pattern is the same for every policy, so it is planned once. `L` and `U` are sums of
//! non-negative terms, so tiny components of a solution keep their relative accuracy. And all
//! pivots `E` are positive exactly when `I + N + N^2 + ...` converges, which tests for finite values.
//!
//! Only the pivots are differences. For a Markov chain they too can be sums, of the chances to leave
//! a state (Grassmann, Taksar and Heyman), and then no episode is too long to be accurate:
//!
//! ```text
//! E(k) = leak(k) + sum over j of E(k) U(k,j),    leak = (I - L)^-1 (the chance to end at once)
//! ```

use std::sync::OnceLock;

use faer::{
    dyn_stack::{MemBuffer, MemStack},
    sparse::{SymbolicSparseColMatRef, linalg::amd},
};

use super::{Matrix, invert};
use irl_kernels::{add_scaled, gather, lanes, vectorised};

use crate::{
    Chain,
    structure::Adjacency,
    workspace::{Buffer, Workspace},
};

/// The chance with which an undiscounted chain is taken to end at each step, so that it has a limit.
pub(crate) const LEAST_LEAK: f64 = 1e-150;

/// About 2.4 GB of factors.
const LARGEST_FILL: f64 = 1e8;

/// The order in which to eliminate a model's states, and what that will cost in multiplications.
#[derive(Clone, Debug)]
pub(crate) struct Elimination {
    pub factor_cost: f64,
    pub solve_cost: f64,
    /// Each state's turn.
    rank: Vec<u32>,
    predecessors: Adjacency,
    fill: OnceLock<Fill>,
}

/// The pattern of `L`, which is also that of `U` transposed.
#[derive(Clone, Debug)]
struct Fill {
    by_row: Adjacency,
    by_column: Adjacency,
}

impl Elimination {
    pub fn plan(predecessors: &Adjacency) -> Option<Self> {
        let Adjacency { starts, states } = predecessors;
        let count = starts.len() - 1;
        let pattern = SymbolicSparseColMatRef::new_checked(count, count, starts, None, states);
        let (mut order, mut rank) = (vec![0; count], vec![0; count]);
        let mut memory = MemBuffer::try_new(amd::order_scratch::<u32>(count, states.len())).ok()?;
        let cost = amd::order(
            &mut order,
            &mut rank,
            pattern,
            amd::Control::default(),
            MemStack::new(&mut memory),
        )
        .ok()?;
        (cost.n_div < LARGEST_FILL).then(|| Self {
            factor_cost: 1.2 * cost.n_mult_subs_ldl + 10.0 * cost.n_div,
            solve_cost: 2.0 * cost.n_div + 4.0 * count as f64,
            rank,
            predecessors: predecessors.clone(),
            fill: OnceLock::new(),
        })
    }

    /// Row `k` of `L` holds every node on the elimination tree's paths from its neighbours up to `k`.
    fn fill(&self) -> &Fill {
        self.fill.get_or_init(|| {
            let count = self.rank.len();
            let successors = self.predecessors.reversed();
            let mut order = vec![0; count];
            self.rank.iter().enumerate().for_each(|(state, &turn)| order[turn as usize] = state);
            let (mut parent, mut last_visitor) = (vec![u32::MAX; count], vec![u32::MAX; count]);
            let mut by_row = Adjacency { starts: vec![0], states: Vec::new() };
            for (row, &state) in (0..).zip(&order) {
                for &neighbour in successors.of(state).iter().chain(self.predecessors.of(state)) {
                    let mut node = self.rank[neighbour as usize];
                    while node < row
                        && std::mem::replace(&mut last_visitor[node as usize], row) != row
                    {
                        by_row.states.push(node);
                        parent[node as usize] = parent[node as usize].min(row);
                        node = parent[node as usize];
                    }
                }
                by_row.starts.push(by_row.states.len() as u32);
            }
            let by_column = by_row.reversed();
            Fill { by_row: by_column.reversed(), by_column }
        })
    }
}

#[derive(Debug)]
pub(crate) struct Factors<'m> {
    plan: &'m Elimination,
    /// `L` by columns and `U` by rows, on one pattern.
    triangles: [Buffer<f64>; 2],
    inverse_pivots: Buffer<f64>,
    workspace: Workspace,
}

impl<'m> Factors<'m> {
    /// `None` unless every pivot is positive.
    pub fn new(plan: &'m Elimination, matrix: &Matrix) -> Option<Self> {
        Self::eliminate(plan, matrix, None)
    }

    /// The factors of a chain on `states`, which it must never leave. `None` if they are too large.
    pub fn without_subtraction(chain: &Chain<'m>, discount: f64, states: &[u32]) -> Option<Self> {
        let (plan, matrix) =
            (chain.mdp.elimination()?, Matrix::new(chain, discount, states.into()));
        let leak = |&state: &u32| match chain.steps(state as usize).next() {
            Some(_) => (1.0 - discount).max(LEAST_LEAK),
            None => 1.0,
        };
        Self::eliminate(plan, &matrix, Some(&states.iter().map(leak).collect::<Vec<_>>()))
    }

    /// Computes column `k` of `L` and row `k` of `U` together, from those before them.
    fn eliminate(plan: &'m Elimination, matrix: &Matrix, leaks: Option<&[f64]>) -> Option<Self> {
        let Fill { by_row, by_column } = plan.fill();
        let count = plan.rank.len();
        let turn_of = |row: usize| plan.rank[matrix.order[row] as usize] as usize;
        let workspace = matrix.workspace.clone();
        let mut row_of_turn = workspace.filled(None, count);
        (0..matrix.order.len()).for_each(|row| row_of_turn[turn_of(row)] = Some(row));
        let transposed = matrix.transposed();

        let mut triangles = [(); 2].map(|()| workspace.filled(0.0, by_column.states.len()));
        let [lower, upper] = triangles.each_mut().map(|triangle| &mut triangle[..]);
        let (mut pivots, mut leak_of_turn) =
            (workspace.filled(1.0, count), workspace.filled(1.0, count));
        // For each earlier turn, where the current one stands in its column.
        let mut cursors = workspace.collect(by_column.starts.iter().copied());
        // Column `k` of `L`, beside row `k` of `U`.
        let mut pending = workspace.filled([0.0; 2], count);
        let pending = &mut pending[..];
        for turn in 0..count {
            let (mut pivot, mut leak) = (1.0, 1.0);
            if let Some(row) = row_of_turn[turn] {
                (pivot, leak) = (matrix.diagonal[row], leaks.map_or(0.0, |leaks| leaks[row]));
                for (side, source) in [&transposed, matrix].into_iter().enumerate() {
                    for (other, value) in
                        source.row(row).filter(|&(other, _)| turn_of(other) > turn)
                    {
                        pending[turn_of(other)][side] += value;
                    }
                }
            }
            for earlier in by_row.of(turn).iter().map(|&earlier| earlier as usize) {
                let here = cursors[earlier] as usize;
                cursors[earlier] += 1;
                let (left, up) = (lower[here] * pivots[earlier], upper[here] * pivots[earlier]);
                if up != 0.0 || left != 0.0 {
                    let rest = here + 1..by_column.starts[earlier + 1] as usize;
                    let factors = lower[rest.clone()].iter().zip(&upper[rest.clone()]);
                    for (&later, (lower, upper)) in by_column.states[rest].iter().zip(factors) {
                        let target = &mut pending[later as usize];
                        *target = [target[0] + lower * up, target[1] + upper * left];
                    }
                    pivot -= left * upper[here];
                    leak += lower[here] * leak_of_turn[earlier];
                }
            }
            let later = by_column.of(turn);
            let inverse = if leaks.is_some() {
                pivot = leak + later.iter().map(|&later| pending[later as usize][1]).sum::<f64>();
                pivot.recip()
            } else {
                invert(pivot)?
            };
            for (&later, at) in later.iter().zip(by_column.starts[turn] as usize..) {
                let [below, beside] = std::mem::take(&mut pending[later as usize]);
                (lower[at], upper[at]) = (below * inverse, beside * inverse);
            }
            (pivots[turn], leak_of_turn[turn]) = (pivot, leak);
        }
        pivots.iter_mut().for_each(|pivot| *pivot = pivot.recip());
        Some(Self { plan, triangles, inverse_pivots: pivots, workspace })
    }

    pub fn solve<const N: usize>(&self, b: &mut [[f64; N]], states: &[u32], transposed: bool) {
        let pattern = &self.plan.fill().by_column;
        let (first, second) =
            (&self.triangles[usize::from(transposed)], &self.triangles[usize::from(!transposed)]);
        let rank = &self.plan.rank;
        let mut x = self.workspace.filled([0.0; N], rank.len());
        let x = &mut x[..];
        vectorised(
            #[inline(always)]
            || {
                states
                    .iter()
                    .for_each(|&state| x[rank[state as usize] as usize] = b[state as usize]);
                for turn in 0..x.len() {
                    let known = x[turn];
                    if known.iter().any(|&value| value != 0.0) {
                        for (&later, &value) in
                            pattern.of(turn).iter().zip(&first[pattern.starts[turn] as usize..])
                        {
                            add_scaled(&mut x[later as usize], value, &known);
                        }
                    }
                }
                for turn in (0..x.len()).rev() {
                    let later =
                        gather(&second[pattern.starts[turn] as usize..], pattern.of(turn), x);
                    x[turn] = lanes(|k| self.inverse_pivots[turn] * x[turn][k] + later[k]);
                }
                states
                    .iter()
                    .for_each(|&state| b[state as usize] = x[rank[state as usize] as usize]);
            },
        );
    }
}
