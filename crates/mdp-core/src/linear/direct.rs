//! Sparse `M = (I - L) E (I - U)` in a minimum-degree order, without pivoting.
//!
//! `M` has no positive entry off its diagonal, which gives three things that a general LU lacks.
//! The fill pattern is the same for every policy, so it is planned once. `L` and `U` are sums of
//! non-negative terms, so tiny components of a solution keep their relative accuracy. And all
//! pivots `E` are positive exactly when `I + N + N^2 + ...` converges, which tests for finite values.

use std::sync::OnceLock;

use faer::{
    dyn_stack::{MemBuffer, MemStack},
    sparse::{SymbolicSparseColMatRef, linalg::amd},
};

use super::{Matrix, invert};
use irl_kernels::{add_scaled, gather, lanes, vectorised};

use crate::structure::Adjacency;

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
    triangles: [Vec<f64>; 2],
    inverse_pivots: Vec<f64>,
}

impl<'m> Factors<'m> {
    /// Computes row `k` of `L` and column `k` of `U` together, from the rows before them.
    /// `None` unless every pivot is positive.
    pub fn new(plan: &'m Elimination, matrix: &Matrix) -> Option<Self> {
        let Fill { by_row, by_column } = plan.fill();
        let count = plan.rank.len();
        let turn_of = |row: usize| plan.rank[matrix.order[row] as usize] as usize;
        let mut row_of_turn = vec![None; count];
        (0..matrix.order.len()).for_each(|row| row_of_turn[turn_of(row)] = Some(row));
        let transposed = matrix.transposed();

        let mut factors = vec![[0.0; 2]; by_column.states.len()];
        let mut inverse_pivots = vec![1.0; count];
        let mut filled = by_column.starts.clone();
        // Column `k` of `U`, beside row `k` of `L`.
        let mut pending = vec![[0.0; 2]; count];
        for turn in 0..count {
            let mut pivot = 1.0;
            if let Some(row) = row_of_turn[turn] {
                pivot = matrix.diagonal[row];
                for (side, source) in [&transposed, matrix].into_iter().enumerate() {
                    for (other, value) in
                        source.row(row).filter(|&(other, _)| turn_of(other) < turn)
                    {
                        pending[turn_of(other)][side] += value;
                    }
                }
            }
            for &earlier in by_row.of(turn) {
                let earlier = earlier as usize;
                let [up, left] = std::mem::take(&mut pending[earlier]);
                let done = by_column.starts[earlier] as usize..filled[earlier] as usize;
                if up != 0.0 || left != 0.0 {
                    for (&later, [lower, upper]) in
                        by_column.states[done.clone()].iter().zip(&factors[done.clone()])
                    {
                        let target = &mut pending[later as usize];
                        *target = [target[0] + lower * up, target[1] + upper * left];
                    }
                }
                factors[done.end] = [left * inverse_pivots[earlier], up * inverse_pivots[earlier]];
                pivot -= left * factors[done.end][1];
                filled[earlier] += 1;
            }
            inverse_pivots[turn] = invert(pivot)?;
        }
        let triangles = [0, 1].map(|side| factors.iter().map(|both| both[side]).collect());
        Some(Self { plan, triangles, inverse_pivots })
    }

    pub fn solve<const N: usize>(&self, b: &mut [[f64; N]], states: &[u32], transposed: bool) {
        let pattern = &self.plan.fill().by_column;
        let (first, second) =
            (&self.triangles[usize::from(transposed)], &self.triangles[usize::from(!transposed)]);
        let rank = &self.plan.rank;
        let mut x = vec![[0.0; N]; rank.len()];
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
                        gather(&second[pattern.starts[turn] as usize..], pattern.of(turn), &x);
                    x[turn] = lanes(|k| self.inverse_pivots[turn] * x[turn][k] + later[k]);
                }
                states
                    .iter()
                    .for_each(|&state| b[state as usize] = x[rank[state as usize] as usize]);
            },
        );
    }
}
