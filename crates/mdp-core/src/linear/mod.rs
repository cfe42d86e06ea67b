//! The one linear system behind Newton steps, derivatives and occupancies.
//!
//! ```text
//! M = I - discount * P_w,    P_w(s, s') = sum over a of w(s, a) P(s' | s, a)
//! ```
//!
//! Under a horizon `M` is triangular, and along a [`Line`] it is banded. Otherwise there are three
//! [tactics](Tactic), each dearer to set up than the last. Which one suits is not known beforehand,
//! so a solve keeps to one until it has spent about what the next would cost.

mod band;
mod direct;
mod in_turn;
mod iterative;
mod krylov;
mod line;
mod matrix;
mod matrix_free;
mod mixing;
mod panels;

use std::sync::{
    Arc, OnceLock,
    atomic::{AtomicUsize, Ordering::Relaxed},
};

use band::Band;
pub(crate) use direct::{Elimination, Factors, LEAST_LEAK};
use in_turn::InTurn;
use iterative::Preconditioned;
pub(crate) use krylov::{Deflation, Stop, bicgstab};
pub(crate) use line::Line;
pub(crate) use matrix::Matrix;
use matrix_free::MatrixFree;
use mixing::Mixing;

use irl_kernels::{LANES, Lanes, lanes};
use rayon::prelude::*;

use crate::{Chain, Mdp, Work, parts::Part, shared_rows::SharedRows};

/// A pivot below this means that episodes practically never end.
const SMALLEST_PIVOT: f64 = 1e-14;
/// The iterations that a tight solve is assumed to need until it shows otherwise.
const USUAL_ITERATIONS: usize = 12;
/// Planning a factorisation, in multiplications per pair of the model or, if that is more, per entry.
const PLANNING_COST: [usize; 2] = [150, 30];
/// The entries for each state that a tree may have, and the most that more multiply that cost by.
const TREE_DEGREE: usize = 4;
const MOST_TANGLE: usize = 10;
/// Plain iteration goes on for this long, and for as long again with each digit that it gains.
const PLAIN_ITERATIONS: f64 = 12.0;

fn invert(pivot: f64) -> Option<f64> {
    (pivot > SMALLEST_PIVOT).then(|| pivot.recip())
}

/// `M` is singular, or so nearly that no solution was found, or a vector is not one of its size.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the policy's linear system has no finite solution")]
pub struct Singular;

/// A way to solve with a general matrix.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Tactic {
    /// BiCGSTAB alone, which is tried only on well-mixed graphs.
    #[default]
    Plain,
    /// BiCGSTAB with an incomplete factorisation: on a map of the whole, or else part by part.
    Preconditioned,
    /// A complete factorisation, which wins on trees and small maps, and with many right-hand sides.
    Direct,
}

/// The matrix `M` of one policy, ready to solve with. All vectors are indexed by state.
///
/// Solves stop when the residual has fallen to `tolerance` times its first size. They may run from
/// several threads at once, and each gives the same answer whatever the others do.
#[derive(Debug)]
pub struct System<'m> {
    mdp: &'m Mdp,
    states: Vec<u32>,
    form: Form<'m>,
    shared: Option<Arc<SharedRows>>,
    /// The work that is expected of this system, in single right-hand sides.
    load: f64,
    first_tactic: Tactic,
    /// The matrix of a mixing chain and its parts, once plain iteration has failed.
    written_out: OnceLock<(Matrix, Option<InTurn>)>,
    preconditioned: OnceLock<Option<Preconditioned>>,
    factors: OnceLock<Option<Factors<'m>>>,
    iterations: AtomicUsize,
}

#[derive(Debug)]
enum Form<'m> {
    Failing,
    /// A system for each of the model's parts.
    Apart(Vec<System<'m>>),
    Factored(Box<MatrixFree<'m>>),
    Banded(Band<'m>),
    Mixing(Mixing),
    Ordered(Matrix),
}

impl<'m> System<'m> {
    /// The system of `policy` on the states in `order`. Other states count as zero, and their
    /// places in a vector are left alone. On a map, iteration is fastest when successors come
    /// first, and in an acyclic model they must.
    pub(crate) fn new(
        mdp: &'m Mdp,
        probabilities: &[f64],
        policy: &[f64],
        discount: f64,
        order: Vec<u32>,
    ) -> Self {
        let shared = SharedRows::find(mdp, probabilities).map(Arc::new);
        Self::sharing(mdp, probabilities, shared, policy, discount, order)
    }

    /// The same, when the rows that pairs share have been looked for.
    pub(crate) fn sharing(
        mdp: &'m Mdp,
        probabilities: &[f64],
        shared: Option<Arc<SharedRows>>,
        policy: &[f64],
        discount: f64,
        order: Vec<u32>,
    ) -> Self {
        let chain = &Chain { mdp, probabilities, policy };
        let form = if mdp.is_factored() {
            Form::Factored(Box::new(MatrixFree::new(mdp, *chain, discount, &order)))
        } else if let Some(line) = mdp.line() {
            let band = Band::new(line, chain, shared.as_deref(), discount, &order);
            band.map_or(Form::Failing, Form::Banded)
        } else if !mdp.is_acyclic() && mdp.is_well_mixed() {
            Form::Mixing(Mixing::new(chain, shared.clone(), discount, &order))
        } else {
            Form::Ordered(Matrix::new(chain, discount, order.clone()))
        };
        Self { states: order, form, shared, ..Self::failing(mdp) }
    }

    /// The system of a model, from that of each of its parts.
    pub(crate) fn joined(mdp: &'m Mdp, systems: Vec<Self>) -> Self {
        let parts = systems.iter().zip(mdp.parts());
        let states =
            parts.flat_map(|(own, part)| own.states.iter().map(|&at| part.states[at as usize]));
        Self { states: states.collect(), form: Form::Apart(systems), ..Self::failing(mdp) }
    }

    /// A system with which every solve fails.
    pub(crate) fn failing(mdp: &'m Mdp) -> Self {
        Self {
            mdp,
            states: Vec::new(),
            form: Form::Failing,
            shared: None,
            load: 1.0,
            first_tactic: Tactic::Plain,
            written_out: OnceLock::new(),
            preconditioned: OnceLock::new(),
            factors: OnceLock::new(),
            iterations: AtomicUsize::new(0),
        }
    }

    /// Skips the tactics that an earlier system of this model had to give up.
    pub(crate) fn starting_with(self, first_tactic: Tactic) -> Self {
        Self { first_tactic, ..self }
    }

    /// The dearest tactic that a solve has come to.
    pub(crate) fn tactic(&self) -> Tactic {
        if let Form::Factored(operator) = &self.form {
            return operator.tactic();
        }
        let direct = self.factors.get().map(|_| Tactic::Direct);
        direct.or(self.written_out.get().map(|_| Tactic::Preconditioned)).unwrap_or_default()
    }

    /// Announces how many right-hand sides will follow, over which a factorisation can be spread.
    pub fn expect(&mut self, right_hand_sides: usize) {
        const COST_OF_A_BLOCK: f64 = 2.0;
        self.load = 1.0 + COST_OF_A_BLOCK * right_hand_sides.div_ceil(LANES) as f64;
        let iterating = match &mut self.form {
            Form::Apart(systems) => {
                return systems.iter_mut().for_each(|own| own.expect(right_hand_sides));
            }
            Form::Mixing(mixing) => (USUAL_ITERATIONS / 2) as f64 * mixing.iteration_cost(),
            Form::Ordered(matrix) => USUAL_ITERATIONS as f64 * matrix.iteration_cost(),
            _ => return,
        };
        if self.factorising_pays(iterating) {
            self.first_tactic = Tactic::Direct;
        }
    }

    /// Whether it is a map's, or has a horizon. Only then is it much cheaper on fewer states.
    pub fn is_local(&self) -> bool {
        match &self.form {
            Form::Apart(systems) => systems.iter().any(Self::is_local),
            form => matches!(form, Form::Ordered(_)),
        }
    }

    /// The states that the system covers.
    pub fn states(&self) -> &[u32] {
        &self.states
    }

    /// Replaces `b` by the solution of `M x = b`.
    pub fn solve(&self, b: &mut [f64], tolerance: f64) -> Result<(), Singular> {
        self.solve_lanes::<1>(b.as_chunks_mut().0, false, tolerance)
    }

    /// Replaces `b` by the solution of `M' x = b`.
    pub fn solve_transposed(&self, b: &mut [f64], tolerance: f64) -> Result<(), Singular> {
        self.solve_lanes::<1>(b.as_chunks_mut().0, true, tolerance)
    }

    /// [`solve`](Self::solve) for several right-hand sides, at about twice the cost of one.
    pub fn solve_block(&self, b: &mut [Lanes], tolerance: f64) -> Result<(), Singular> {
        self.solve_used_lanes(b, false, tolerance)
    }

    /// [`solve_transposed`](Self::solve_transposed) for several right-hand sides.
    pub fn solve_block_transposed(&self, b: &mut [Lanes], tolerance: f64) -> Result<(), Singular> {
        self.solve_used_lanes(b, true, tolerance)
    }

    /// [`Mdp::arrivals`] under this system's `probabilities`, which reads a shared row only once.
    pub fn arrivals(
        &self,
        probabilities: &[f64],
        amounts: impl Iterator<Item = (usize, f64)>,
    ) -> Vec<f64> {
        let Some(shared) = &self.shared else { return self.mdp.arrivals(probabilities, amounts) };
        let (mut by_row, mut arrivals) = (vec![[0.0]; shared.len()], vec![0.0; self.mdp.states()]);
        amounts.for_each(|(pair, amount)| by_row[shared.row_of_pair[pair] as usize][0] += amount);
        shared.spread(&by_row, arrivals.as_chunks_mut().0);
        arrivals
    }

    /// `P values` for any pair, if pairs share rows and so had better be taken all at once.
    pub fn shared_expectations(&self, values: &[Lanes]) -> Option<impl Fn(usize) -> Lanes> {
        let shared = self.shared.as_ref()?;
        let means = shared.expect(values);
        Some(move |pair: usize| means[shared.row_of_pair[pair] as usize])
    }

    /// The work done with this system so far.
    pub fn work(&self) -> Work {
        let factorisations = match &self.form {
            Form::Apart(systems) => {
                return systems.iter().map(Self::work).fold(Work::default(), Work::beside);
            }
            Form::Factored(operator) => return operator.work(),
            Form::Banded(_) => 1,
            _ => usize::from(self.factors.get().is_some()),
        };
        Work { linear_iterations: self.iterations.load(Relaxed), factorisations, ..Work::default() }
    }

    /// Iteration is bound by memory, so it leaves out the last lanes where they are zero.
    fn solve_used_lanes(
        &self,
        b: &mut [Lanes],
        transposed: bool,
        tolerance: f64,
    ) -> Result<(), Singular> {
        const HALF: usize = LANES / 2;
        let iterates =
            !self.mdp.is_acyclic() && !matches!(self.form, Form::Banded(_) | Form::Factored(_));
        let fits =
            |lanes: usize| iterates && b.iter().all(|row| row[lanes..].iter().all(|&x| x == 0.0));
        match [1, HALF].into_iter().find(|&lanes| fits(lanes)) {
            Some(1) => self.solve_first_lanes::<1>(b, transposed, tolerance),
            Some(_) => self.solve_first_lanes::<HALF>(b, transposed, tolerance),
            None => self.solve_lanes(b, transposed, tolerance),
        }
    }

    fn solve_first_lanes<const N: usize>(
        &self,
        b: &mut [Lanes],
        transposed: bool,
        tolerance: f64,
    ) -> Result<(), Singular> {
        let mut narrow = self.mdp.workspace().collect(b.iter().map(|row| lanes::<N>(|k| row[k])));
        self.solve_lanes(&mut narrow, transposed, tolerance)?;
        b.iter_mut().zip(&*narrow).for_each(|(row, x)| row[..N].copy_from_slice(x));
        Ok(())
    }

    fn solve_lanes<const N: usize>(
        &self,
        b: &mut [[f64; N]],
        transposed: bool,
        tolerance: f64,
    ) -> Result<(), Singular> {
        if b.len() < self.mdp.states() {
            return Err(Singular);
        }
        let (matrix, in_turn) = match &self.form {
            Form::Failing => return Err(Singular),
            Form::Apart(systems) => {
                let solve = |(system, part): (&Self, &Part)| {
                    let own = part.states.iter().map(|&state| b[state as usize]);
                    let mut own = system.mdp.workspace().collect(own);
                    system.solve_lanes(&mut own, transposed, tolerance).map(|()| own)
                };
                let solved: Vec<_> = systems.par_iter().zip(self.mdp.parts()).map(solve).collect();
                for (own, part) in solved.into_iter().zip(self.mdp.parts()) {
                    part.states.iter().zip(&*own?).for_each(|(&state, x)| b[state as usize] = *x);
                }
                return Ok(());
            }
            Form::Factored(operator) => {
                return operator.solve(b, transposed, tolerance, self.first_tactic);
            }
            Form::Banded(band) => {
                band.solve(b, &self.states, transposed);
                return Ok(());
            }
            Form::Ordered(matrix) if self.mdp.is_acyclic() => {
                matrix.substitute(b, transposed);
                return Ok(());
            }
            Form::Ordered(matrix) => (matrix, None),
            Form::Mixing(mixing) => {
                let gives_up = &|iterations, digits| {
                    self.iterations.fetch_add(1, Relaxed);
                    iterations as f64 >= PLAIN_ITERATIONS * (1.0 + digits)
                };
                if self.first_tactic == Tactic::Plain
                    && mixing.solve(b, &self.states, transposed, Stop { tolerance, gives_up })
                {
                    return Ok(());
                }
                let (matrix, in_turn) = self.written_out.get_or_init(|| {
                    let (matrix, ends) = mixing.matrix(&self.states);
                    let in_turn = InTurn::new(&matrix, &ends);
                    (matrix, in_turn)
                });
                (matrix, Some(in_turn.as_ref().ok_or(Singular)?))
            }
        };
        if self.first_tactic < Tactic::Direct {
            let gives_up = &|iterations, _| {
                self.iterations.fetch_add(1, Relaxed);
                self.factorising_pays(iterations as f64 * matrix.iteration_cost())
            };
            let stop = Stop { tolerance, gives_up };
            let has_converged = match in_turn {
                Some(in_turn) => in_turn.solve(matrix, b, transposed, stop),
                None => {
                    let whole = self.preconditioned.get_or_init(|| Preconditioned::new(matrix));
                    whole.as_ref().ok_or(Singular)?.solve(matrix, b, transposed, stop)
                }
            };
            if has_converged {
                return Ok(());
            }
        }
        let factors = self.factors.get_or_init(|| Factors::new(self.mdp.elimination()?, matrix));
        factors.as_ref().ok_or(Singular)?.solve(b, &self.states, transposed);
        Ok(())
    }

    /// Whether it beats `iterating`, which is the multiplications for one right-hand side.
    fn factorising_pays(&self, iterating: f64) -> bool {
        let (spent, [per_pair, per_entry]) = (self.load * iterating, PLANNING_COST);
        let planning = (per_pair * self.mdp.pairs()).max(per_entry * self.mdp.entries());
        // Where a graph mixes and is no tree, the factors fill in, and merely ordering them is dear.
        let density = self.mdp.entries() / (TREE_DEGREE * self.mdp.states());
        let tangle = if self.mdp.is_well_mixed() { density.clamp(1, MOST_TANGLE) } else { 1 };
        spent > (tangle * planning) as f64
            && !self.mdp.is_acyclic()
            && self
                .mdp
                .elimination()
                .is_some_and(|plan| spent > plan.factor_cost + self.load * plan.solve_cost)
    }
}
