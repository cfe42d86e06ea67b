//! Triangular solves and updates that take several columns of a factor at a time.
//!
//! A column is *nested* with the next if it has that one's rows, and that one's own. Most of a large
//! factor lies in runs of such columns (supernodes), which share one list of rows. A *panel* of them
//! reads each row's index and each component of the solution once for all its columns.

use std::ops::Range;

use irl_kernels::{LANES, add_scaled, gather, lanes, vectorised};
use prefetch_index::prefetch_index;

use crate::{structure::Adjacency, workspace::Buffer};

/// The columns of a panel.
pub(super) const WIDTH: usize = 4;
/// The entries that lie within a panel's own rows.
const CORNER: usize = WIDTH * (WIDTH - 1) / 2;

/// How far ahead of a solve its values are fetched from memory.
const AHEAD: usize = 512;

/// The pattern of `L` by columns, which is also that of `U` by rows.
#[derive(Clone, Debug)]
pub(super) struct Columns {
    /// Where each column's values start.
    pub starts: Vec<u32>,
    /// Where each column's rows end in `rows`. Nested columns end together.
    ends: Vec<u32>,
    rows: Vec<u32>,
    /// Whether each column is the first of a panel. Runs are cut into panels from their end.
    is_panel: Vec<bool>,
}

impl Columns {
    pub fn new(whole: Adjacency) -> Self {
        let count = whole.starts.len() - 1;
        let is_nested = |column: usize| {
            let rows = whole.of(column);
            rows.first() == Some(&(column as u32 + 1))
                && rows.len() == whole.of(column + 1).len() + 1
        };
        let (mut ends, mut rows) = (Vec::with_capacity(count), Vec::new());
        for column in 0..count {
            if column == 0 || !is_nested(column - 1) {
                rows.extend(whole.of(column));
            }
            ends.push(rows.len() as u32);
        }
        let (mut is_panel, mut run) = (vec![false; count], 0);
        for column in (0..count).rev() {
            run = if is_nested(column) { run % WIDTH + 1 } else { 1 };
            is_panel[column] = run == WIDTH;
        }
        Self { starts: whole.starts, ends, rows, is_panel }
    }

    /// A column's rows.
    #[inline(always)]
    pub fn of(&self, column: usize) -> &[u32] {
        self.last(column, self.span(column, 1).len())
    }

    /// The last `count` of them.
    #[inline(always)]
    pub fn last(&self, column: usize, count: usize) -> &[u32] {
        let end = self.ends[column] as usize;
        &self.rows[end - count..end]
    }

    /// Where the values of some columns lie.
    #[inline(always)]
    fn span(&self, first: usize, count: usize) -> Range<usize> {
        self.starts[first] as usize..self.starts[first + count] as usize
    }

    /// The number of nested columns from `first` on that lie in whole panels before `end`.
    #[inline(always)]
    pub fn run(&self, first: usize, end: usize) -> usize {
        let mut next = first;
        while self.is_panel[next] && next + WIDTH <= end && self.ends[next] == self.ends[first] {
            next += WIDTH;
        }
        next - first
    }

    /// Stores each panel as its corner and then row by row, so that a solve reads one steady stream.
    pub fn interleave(&self, values: &mut [f64]) {
        let mut old = Vec::new();
        for first in (0..self.is_panel.len()).filter(|&first| self.is_panel[first]) {
            let span = self.span(first, WIDTH);
            values[span.clone()].clone_into(&mut old);
            let column = |own: usize| {
                old[self.starts[first + own] as usize - span.start..].split_at(WIDTH - 1 - own)
            };
            let columns = [column(0), column(1), column(2), column(3)];
            let (corner, below) = values[span.clone()].split_at_mut(CORNER);
            corner
                .iter_mut()
                .zip(columns.iter().flat_map(|own| own.0))
                .for_each(|(new, old)| *new = *old);
            for (at, row) in below.as_chunks_mut().0.iter_mut().enumerate() {
                *row = lanes::<WIDTH>(|own| columns[own].1[at]);
            }
        }
    }

    /// An interleaved panel's corner, and its rows below that with their values.
    #[inline(always)]
    fn panel<'a>(
        &'a self,
        values: &'a [f64],
        first: usize,
    ) -> ([f64; CORNER], impl DoubleEndedIterator<Item = (&'a u32, &'a [f64; WIDTH])>) {
        let (corner, below) = values[self.span(first, WIDTH)].split_at(CORNER);
        let below = below.as_chunks().0;
        (lanes(|at| corner[at]), self.last(first, below.len()).iter().zip(below))
    }

    /// Applies `(I - L)^-1`, whose values are interleaved.
    #[inline(always)]
    pub fn forward<const N: usize>(&self, values: &[f64], x: &mut [[f64; N]]) {
        let is_zero = |x: &[f64]| x.iter().fold(true, |all, &x| all & (x == 0.0));
        let mut turn = 0;
        while turn < x.len() {
            if !self.is_panel[turn] {
                let known = x[turn];
                if !is_zero(&known) {
                    prefetch_index(values, self.starts[turn] as usize + AHEAD);
                    for (&later, &value) in self.of(turn).iter().zip(&values[self.span(turn, 1)]) {
                        add_scaled(&mut x[later as usize], value, &known);
                    }
                }
                turn += 1;
                continue;
            }
            if !is_zero(x[turn..turn + WIDTH].as_flattened()) {
                let (([pq, pr, ps, qr, qs, rs], rows), p) = (self.panel(values, turn), x[turn]);
                let q: [f64; N] = lanes(|k| x[turn + 1][k] + pq * p[k]);
                let r: [f64; N] = lanes(|k| x[turn + 2][k] + pr * p[k] + qr * q[k]);
                let s: [f64; N] = lanes(|k| x[turn + 3][k] + ps * p[k] + qs * q[k] + rs * r[k]);
                (x[turn + 1], x[turn + 2], x[turn + 3]) = (q, r, s);
                let mut coming = self.starts[turn] as usize + AHEAD;
                prefetch_index(values, coming);
                for (&row, &[a, b, c, d]) in rows {
                    coming += WIDTH;
                    prefetch_index(values, coming);
                    let x = &mut x[row as usize];
                    *x = lanes(|k| x[k] + ((a * p[k] + b * q[k]) + (c * r[k] + d * s[k])));
                }
            }
            turn += WIDTH;
        }
    }

    /// Whether each turn is one of `turns`, or above one in the elimination tree. A turn's solution
    /// depends on no others.
    pub fn with_ancestors(&self, turns: impl Iterator<Item = usize>) -> Vec<bool> {
        let mut is_needed = vec![false; self.ends.len()];
        for mut turn in turns {
            while !std::mem::replace(&mut is_needed[turn], true) {
                turn = self.of(turn).first().map_or(turn, |&parent| parent as usize);
            }
        }
        is_needed
    }

    /// Applies `(I - U)^-1 E^-1`, whose values are interleaved, for all turns or those that are `needed`.
    #[inline(always)]
    pub fn backward<const N: usize>(
        &self,
        values: &[f64],
        inverse_pivots: &[f64],
        needed: Option<&[bool]>,
        x: &mut [[f64; N]],
    ) {
        let mut end = x.len();
        while end > 0 {
            // A panel's last turn is needed if any is, so a panel is skipped whole or not at all.
            if needed.is_some_and(|is_needed| !is_needed[end - 1]) {
                end -= 1;
                continue;
            }
            let mut coming = (self.starts[end] as usize).wrapping_sub(AHEAD);
            prefetch_index(values, coming);
            prefetch_index(values, coming.wrapping_add(LANES));
            prefetch_index(&*x, end.wrapping_sub(AHEAD / N));
            let Some(first) = end.checked_sub(WIDTH).filter(|&first| self.is_panel[first]) else {
                end -= 1;
                let later = gather(&values[self.span(end, 1)], self.of(end), x);
                x[end] = lanes(|k| inverse_pivots[end] * x[end][k] + later[k]);
                continue;
            };
            let scaled = |turn: usize| -> [f64; N] { lanes(|k| inverse_pivots[turn] * x[turn][k]) };
            let (mut p, mut q, mut r, mut s) =
                (scaled(first), scaled(first + 1), scaled(first + 2), scaled(first + 3));
            let ([pq, pr, ps, qr, qs, rs], rows) = self.panel(values, first);
            for (&row, &[a, b, c, d]) in rows.rev() {
                coming = coming.wrapping_sub(WIDTH);
                prefetch_index(values, coming);
                let known = x[row as usize];
                add_scaled(&mut p, a, &known);
                add_scaled(&mut q, b, &known);
                add_scaled(&mut r, c, &known);
                add_scaled(&mut s, d, &known);
            }
            x[first + 3] = s;
            x[first + 2] = lanes(|k| r[k] + rs * s[k]);
            let r = x[first + 2];
            x[first + 1] = lanes(|k| q[k] + qs * s[k] + qr * r[k]);
            let q = x[first + 1];
            x[first] = lanes(|k| p[k] + ps * s[k] + pr * r[k] + pq * q[k]);
            end = first;
        }
    }
}

/// For each of the two `triangles`, adds to its `sums` a multiple of some entries of each column.
pub(super) fn combine(
    triangles: [&[f64]; 2],
    columns: &[(Range<usize>, [f64; 2]); WIDTH],
    sums: &mut [Buffer<f64>; 2],
) {
    vectorised(
        #[inline(always)]
        || {
            for (side, (values, sums)) in triangles.into_iter().zip(sums).enumerate() {
                let of = |own: usize| (&values[columns[own].0.clone()], columns[own].1[side]);
                let [(a, p), (b, q), (c, r), (d, s)] = [of(0), of(1), of(2), of(3)];
                for ((((sum, a), b), c), d) in sums.iter_mut().zip(a).zip(b).zip(c).zip(d) {
                    *sum += (a * p + b * q) + (c * r + d * s);
                }
            }
        },
    );
}
