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

use std::{mem::take, sync::OnceLock};

use faer::{
    dyn_stack::{MemBuffer, MemStack},
    sparse::{SymbolicSparseColMatRef, linalg::amd},
};

use super::{
    Matrix, invert,
    panels::{self, Columns, WIDTH},
};
use irl_kernels::{LANES, vectorised};
use prefetch_index::prefetch_index;

use crate::{
    Chain,
    structure::Adjacency,
    workspace::{Buffer, Workspace},
};

/// The chance with which an undiscounted chain is taken to end at each step, so that it has a limit.
pub(crate) const LEAST_LEAK: f64 = 1e-150;

/// How far ahead a solution is fetched from memory, as it is put back in order.
const STATES_AHEAD: usize = 32;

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
    by_column: Columns,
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
            Fill { by_row: by_column.reversed(), by_column: Columns::new(by_column) }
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

        let mut triangles =
            [(); 2].map(|()| workspace.filled(0.0, by_column.starts[count] as usize));
        let [lower, upper] = triangles.each_mut().map(|triangle| &mut triangle[..]);
        let (mut pivots, mut leak_of_turn) =
            (workspace.filled(1.0, count), workspace.filled(1.0, count));
        // For each earlier turn, where the current one stands in its column.
        let mut cursors = workspace.collect(by_column.starts.iter().copied());
        // Column `k` of `L`, beside row `k` of `U`.
        let mut pending = workspace.filled([0.0; 2], count);
        let pending = &mut pending[..];
        // The same, for what one run of nested columns adds.
        let mut of_run = [(); 2].map(|()| workspace.filled(0.0, count));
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
            let mut earlier = by_row.of(turn);
            // Passes a column, and returns the rest of it with its multiples for `L` and for `U`.
            let mut pass = |earlier: usize| {
                let here = cursors[earlier] as usize;
                cursors[earlier] += 1;
                let (left, up) = (lower[here] * pivots[earlier], upper[here] * pivots[earlier]);
                pivot -= left * upper[here];
                leak += lower[here] * leak_of_turn[earlier];
                (here + 1..by_column.starts[earlier + 1] as usize, [up, left])
            };
            while let Some(first) = earlier.first().map(|&first| first as usize) {
                let run = by_column.run(first, turn);
                earlier = &earlier[run.max(1)..];
                if run == 0 {
                    let (rest, [up, left]) = pass(first);
                    if up != 0.0 || left != 0.0 {
                        let factors = lower[rest.clone()].iter().zip(&upper[rest.clone()]);
                        for (&later, (lower, upper)) in
                            by_column.last(first, rest.len()).iter().zip(factors)
                        {
                            let target = &mut pending[later as usize];
                            *target = [target[0] + lower * up, target[1] + upper * left];
                        }
                    }
                    continue;
                }
                let mut rows = 0;
                for panel in (first..first + run).step_by(WIDTH) {
                    let columns = [pass(panel), pass(panel + 1), pass(panel + 2), pass(panel + 3)];
                    if columns.iter().any(|(_, multiples)| *multiples != [0.0; 2]) {
                        rows = columns[0].0.len();
                        panels::combine([lower, upper], &columns, &mut of_run);
                    }
                }
                let [below, beside] = of_run.each_mut().map(|sums| &mut sums[..rows]);
                for ((&later, below), beside) in
                    by_column.last(first, rows).iter().zip(below).zip(beside)
                {
                    let target = &mut pending[later as usize];
                    *target = [target[0] + take(below), target[1] + take(beside)];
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
                let [below, beside] = take(&mut pending[later as usize]);
                (lower[at], upper[at]) = (below * inverse, beside * inverse);
            }
            (pivots[turn], leak_of_turn[turn]) = (pivot, leak);
        }
        triangles.iter_mut().for_each(|values| by_column.interleave(values));
        pivots.iter_mut().for_each(|pivot| *pivot = pivot.recip());
        Some(Self { plan, triangles, inverse_pivots: pivots, workspace })
    }

    pub fn solve<const N: usize>(&self, b: &mut [[f64; N]], states: &[u32], transposed: bool) {
        self.solve_for(b, states, transposed, states);
    }

    /// The same, but only the `wanted` states get their solution. A few cost little more than half.
    pub fn solve_for<const N: usize>(
        &self,
        b: &mut [[f64; N]],
        states: &[u32],
        transposed: bool,
        wanted: &[u32],
    ) {
        let (columns, rank) = (&self.plan.fill().by_column, &self.plan.rank);
        let [first, second] =
            [transposed, !transposed].map(|side| &self.triangles[usize::from(side)]);
        let mut x = self.workspace.aligned([0.0; LANES], (rank.len() * N).div_ceil(LANES));
        let x = &mut x.as_flattened_mut().as_chunks_mut::<N>().0[..rank.len()];
        let turns = wanted.iter().map(|&state| rank[state as usize] as usize);
        let needed = (2 * wanted.len() < states.len()).then(|| columns.with_ancestors(turns));
        vectorised(
            #[inline(always)]
            || {
                states
                    .iter()
                    .for_each(|&state| x[rank[state as usize] as usize] = b[state as usize]);
                columns.forward(first, x);
                columns.backward(second, &self.inverse_pivots, needed.as_deref(), x);
                for (at, &state) in wanted.iter().enumerate() {
                    if let Some(&coming) = wanted.get(at + STATES_AHEAD) {
                        prefetch_index(&*x, rank[coming as usize] as usize);
                    }
                    b[state as usize] = x[rank[state as usize] as usize];
                }
            },
        );
    }
}
