//! BiCGSTAB, preconditioned by an incomplete LU factorisation that changes only the diagonal.
//!
//! With `M = D - L - U`, the pivots are `E(i) = D(i) - sum over j < i of L(i,j) U(j,i) / E(j)`.
//! Once each row is divided by its pivot, the preconditioned operator costs one pass over the
//! matrix (Eisenstat's trick):
//!
//! ```text
//! (I - L)^-1 M (I - U)^-1 v = t + (I - L)^-1 (v + (D - 2I) t),    t = (I - U)^-1 v
//! ```

use super::{Matrix, SMALLEST_PIVOT};
use crate::kernels::{gather, lanes, vectorised};

const MOST_ITERATIONS: usize = 20_000;
/// Longer rows are not searched for `U(j,i)`: that is quadratic work, and their entries are small.
const LONGEST_SEARCHED_ROW: usize = 32;

#[derive(Debug)]
struct Triangle {
    starts: Vec<u32>,
    columns: Vec<u32>,
    values: Vec<f64>,
}

impl Triangle {
    fn with_capacity(rows: usize, entries: usize) -> Self {
        let mut starts = Vec::with_capacity(rows + 1);
        starts.push(0);
        Self { starts, columns: Vec::with_capacity(entries), values: Vec::with_capacity(entries) }
    }

    #[inline(always)]
    fn row(&self, row: usize) -> (&[f64], &[u32]) {
        let entries = self.starts[row] as usize..self.starts[row + 1] as usize;
        (&self.values[entries.clone()], &self.columns[entries])
    }

    #[inline(always)]
    fn times<const N: usize>(&self, row: usize, x: &[[f64; N]]) -> [f64; N] {
        let (values, columns) = self.row(row);
        gather(values, columns, x)
    }

    /// Closes the row being written, multiplied by `scale`.
    fn end_row(&mut self, scale: f64) {
        let first = self.starts[self.starts.len() - 1] as usize;
        self.values[first..].iter_mut().for_each(|value| *value *= scale);
        self.starts.push(self.columns.len() as u32);
    }
}

#[derive(Debug)]
pub(super) struct Preconditioned {
    lower: Triangle,
    upper: Triangle,
    inverse_pivots: Vec<f64>,
    /// `D - 2I`, after scaling.
    remainder: Vec<f64>,
    /// BiCGSTAB's shadow residual. The usual choice, the first residual, breaks down when sparse.
    shadow: Vec<f64>,
}

impl Preconditioned {
    /// `None` if a pivot vanishes, which happens only if `M` is singular.
    pub fn new(matrix: &Matrix) -> Option<Self> {
        let rows = matrix.diagonal.len();
        let [mut lower, mut upper] =
            [(); 2].map(|()| Triangle::with_capacity(rows, matrix.columns.len()));
        let mut inverse_pivots = Vec::with_capacity(rows);
        for row in 0..rows {
            let mut pivot = matrix.diagonal[row];
            for (column, value) in matrix.row(row) {
                if column < row {
                    let (values, columns) = upper.row(column);
                    if columns.len() <= LONGEST_SEARCHED_ROW {
                        let back = values
                            .iter()
                            .zip(columns)
                            .map(|(&u, &to)| if to as usize == row { u } else { 0.0 });
                        pivot -= value * back.sum::<f64>();
                    }
                }
                let side = if column < row { &mut lower } else { &mut upper };
                side.columns.push(column as u32);
                side.values.push(value);
            }
            inverse_pivots.push((pivot > SMALLEST_PIVOT).then(|| pivot.recip())?);
            lower.end_row(inverse_pivots[row]);
            upper.end_row(inverse_pivots[row]);
        }
        let remainder = matrix
            .diagonal
            .iter()
            .zip(&inverse_pivots)
            .map(|(d, inverse)| d * inverse - 2.0)
            .collect();
        let scramble = |row: u64| {
            (row + 1)
                .wrapping_mul(0x9E37_79B9_7F4A_7C15)
                .rotate_left(29)
                .wrapping_mul(0xBF58_476D_1CE4_E5B9)
        };
        let shadow = (0..rows as u64)
            .map(|row| (scramble(row) >> 40) as f64 / f64::from(1 << 24) - 0.25)
            .collect();
        Some(Self { lower, upper, inverse_pivots, remainder, shadow })
    }

    /// Solves in place, where row `i` is `b[order[i]]`. On `false`, `b` is unchanged.
    pub fn solve<const N: usize>(
        &self,
        b: &mut [[f64; N]],
        order: &[u32],
        tolerance: f64,
        keep_going: impl Fn(usize) -> bool,
    ) -> bool {
        vectorised(
            #[inline(always)]
            || {
                let mut residual = vec![[0.0; N]; order.len()];
                for (row, &state) in order.iter().enumerate() {
                    let below = self.lower.times(row, &residual);
                    residual[row] =
                        lanes(|k| self.inverse_pivots[row] * b[state as usize][k] + below[k]);
                }
                let Some(mut x) = self.bicgstab(residual, tolerance, keep_going) else {
                    return false;
                };
                for (row, &state) in order.iter().enumerate().rev() {
                    let above = self.upper.times(row, &x);
                    x[row] = lanes(|k| x[row][k] + above[k]);
                    b[state as usize] = x[row];
                }
                true
            },
        )
    }

    /// Each lane runs its own iteration. One that has converged stands still.
    #[inline(always)]
    fn bicgstab<const N: usize>(
        &self,
        mut r: Vec<[f64; N]>,
        tolerance: f64,
        keep_going: impl Fn(usize) -> bool,
    ) -> Option<Vec<[f64; N]>> {
        let rows = r.len();
        let zeros = || vec![[0.0; N]; rows];
        let (mut x, mut p, mut v, mut t, mut scratch) =
            (zeros(), zeros(), zeros(), zeros(), zeros());
        let shadow = &self.shadow[..rows];
        let (mut rho, mut norm) = ([0.0; N], [0.0; N]);
        for (r, shadow) in r.iter().zip(shadow) {
            rho = lanes(|k| rho[k] + shadow * r[k]);
            norm = lanes(|k| norm[k] + r[k] * r[k]);
        }
        let target: [f64; N] = lanes(|k| tolerance * tolerance * norm[k]);
        let (mut beta, mut omega) = ([0.0; N], [0.0; N]);
        for iteration in 0..MOST_ITERATIONS {
            if (0..N).all(|k| norm[k] <= target[k] && norm[k].is_finite()) {
                return Some(x);
            }
            if norm.iter().any(|norm| !norm.is_finite()) || !keep_going(iteration) {
                break;
            }
            let ratio = |above: [f64; N], below: [f64; N]| -> [f64; N] {
                lanes(|k| {
                    if norm[k] > target[k] && below[k] != 0.0 { above[k] / below[k] } else { 0.0 }
                })
            };

            for ((p, r), v) in p.iter_mut().zip(&r).zip(&v) {
                *p = lanes(|k| r[k] + beta[k] * (p[k] - omega[k] * v[k]));
            }
            let mut shadow_v = [0.0; N];
            self.apply(&p, &mut v, &mut scratch, |row, v| {
                shadow_v = lanes(|k| shadow_v[k] + shadow[row] * v[k])
            });
            let alpha = ratio(rho, shadow_v);
            for (r, v) in r.iter_mut().zip(&v) {
                *r = lanes(|k| r[k] - alpha[k] * v[k]);
            }

            let (mut t_r, mut t_t) = ([0.0; N], [0.0; N]);
            self.apply(&r, &mut t, &mut scratch, |row, t| {
                t_r = lanes(|k| t_r[k] + t[k] * r[row][k]);
                t_t = lanes(|k| t_t[k] + t[k] * t[k]);
            });
            omega = ratio(t_r, t_t);
            let (mut next_rho, mut next_norm) = ([0.0; N], [0.0; N]);
            for ((((x, r), p), t), shadow) in x.iter_mut().zip(&mut r).zip(&p).zip(&t).zip(shadow) {
                *x = lanes(|k| x[k] + alpha[k] * p[k] + omega[k] * r[k]);
                *r = lanes(|k| r[k] - omega[k] * t[k]);
                next_rho = lanes(|k| next_rho[k] + shadow * r[k]);
                next_norm = lanes(|k| next_norm[k] + r[k] * r[k]);
            }
            beta = ratio(lanes(|k| next_rho[k] * alpha[k]), lanes(|k| rho[k] * omega[k]));
            (rho, norm) = (next_rho, next_norm);
        }
        None
    }

    /// Applies the preconditioned operator, and shows each finished row to `observe`.
    #[inline(always)]
    fn apply<const N: usize>(
        &self,
        input: &[[f64; N]],
        output: &mut [[f64; N]],
        scratch: &mut [[f64; N]],
        mut observe: impl FnMut(usize, [f64; N]),
    ) {
        let rows = input.len();
        let (output, scratch, remainder) =
            (&mut output[..rows], &mut scratch[..rows], &self.remainder[..rows]);
        for row in (0..rows).rev() {
            let above = self.upper.times(row, scratch);
            scratch[row] = lanes(|k| input[row][k] + above[k]);
        }
        for row in 0..rows {
            let (t, below) = (scratch[row], self.lower.times(row, scratch));
            scratch[row] = lanes(|k| input[row][k] + remainder[row] * t[k] + below[k]);
            output[row] = lanes(|k| t[k] + scratch[row][k]);
            observe(row, output[row]);
        }
    }
}
