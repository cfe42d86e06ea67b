#![doc = include_str!("../README.md")]

mod elementary;
mod random;

pub use elementary::{exp, ln};
pub use random::random_stream;

/// How many right-hand sides a linear solve carries at once.
pub const LANES: usize = 8;

/// One number for each of [`LANES`] right-hand sides.
pub type Lanes = [f64; LANES];

/// Runs `work` compiled for the widest vector instructions that this processor has.
/// Only what is inlined into it gains, so mark the closure `#[inline(always)]`.
#[inline(always)]
pub fn vectorised<T>(work: impl FnOnce() -> T) -> T {
    pulp::Arch::new().dispatch(work)
}

/// `sum += scale * x`, lane by lane.
#[inline(always)]
pub fn add_scaled<const N: usize>(sum: &mut [f64; N], scale: f64, x: &[f64; N]) {
    *sum = lanes(|lane| sum[lane] + scale * x[lane]);
}

/// Call this in a loop over rows of this `length`. The compiler would otherwise vectorise across the
/// rows, with gathers and scatters, where each row is a vector already.
#[inline(always)]
pub fn row_by_row(length: usize) {
    if length > 1 {
        std::hint::black_box(());
    }
}

/// An array from the value of each lane.
#[inline(always)]
pub fn lanes<const N: usize>(lane: impl Fn(usize) -> f64) -> [f64; N] {
    let mut all = [0.0; N];
    for (index, value) in all.iter_mut().enumerate() {
        *value = lane(index);
    }
    all
}

/// `sum over i of weights[i] * x[indices[i]]`, lane by lane.
#[inline(always)]
pub fn gather<const N: usize>(weights: &[f64], indices: &[u32], x: &[[f64; N]]) -> [f64; N] {
    let weights = &weights[..indices.len()];
    let term = |i: usize| {
        let (weight, x) = (weights[i], &x[indices[i] as usize]);
        lanes(|lane| weight * x[lane])
    };
    let add = |a: [f64; N], b: [f64; N]| lanes(|lane| a[lane] + b[lane]);
    // Most rows are this short, and a loop's set-up would cost more than their arithmetic.
    match indices.len() {
        0 => [0.0; N],
        1 => term(0),
        2 => add(term(0), term(1)),
        3 => add(add(term(0), term(1)), term(2)),
        4 => add(add(term(0), term(1)), add(term(2), term(3))),
        5 => add(add(add(term(0), term(1)), add(term(2), term(3))), term(4)),
        length => {
            let (mut even, mut odd) = ([0.0; N], [0.0; N]);
            for i in (0..length - 3).step_by(4) {
                even = add(even, add(term(i), term(i + 1)));
                odd = add(odd, add(term(i + 2), term(i + 3)));
            }
            (length - length % 4..length).fold(add(even, odd), |sum, i| add(sum, term(i)))
        }
    }
}

/// `sum over i of probabilities[i] * values[successors[i]]`.
#[inline(always)]
pub fn expectation(probabilities: &[f64], successors: &[u32], values: &[f64]) -> f64 {
    gather::<1>(probabilities, successors, values.as_chunks().0)[0]
}

/// `x . y`, for long vectors.
#[inline]
pub fn dot(x: &[f64], y: &[f64]) -> f64 {
    vectorised(
        #[inline(always)]
        || weighted_sum::<1>(x, y.as_chunks().0)[0],
    )
}

/// `sum over i of weights[i] * x[i]`, lane by lane.
#[inline(always)]
pub fn weighted_sum<const N: usize>(weights: &[f64], x: &[[f64; N]]) -> [f64; N] {
    let (x, mut sum, mut done) = (&x[..weights.len()], [0.0; N], 0);
    if N == 1 && weights.len() >= LONG {
        let mut sums = [0.0; LONG];
        let chunks = weights.as_chunks::<LONG>().0.iter();
        for (weights, x) in chunks.zip(x.as_flattened().as_chunks::<LONG>().0) {
            sums = lanes(|k| sums[k] + weights[k] * x[k]);
        }
        (sum[0], done) = (across(sums, |a, b| a + b), weights.len() / LONG * LONG);
    }
    for (&weight, x) in weights[done..].iter().zip(&x[done..]) {
        add_scaled(&mut sum, weight, x);
    }
    sum
}

/// From this length on, a reduction keeps as many partial results, which fill the vector registers.
const LONG: usize = 16;

#[inline(always)]
fn across(parts: [f64; LONG], join: impl Fn(f64, f64) -> f64) -> f64 {
    let half: [f64; 8] = lanes(|k| join(parts[k], parts[k + 8]));
    let quarter: [f64; 4] = lanes(|k| join(half[k], half[k + 4]));
    join(join(quarter[0], quarter[2]), join(quarter[1], quarter[3]))
}

#[inline(always)]
fn reduce(numbers: &[f64], start: f64, join: impl Fn(f64, f64) -> f64) -> f64 {
    let (chunks, rest) = numbers.as_chunks::<LONG>();
    let mut result = start;
    if let Some((first, later)) = chunks.split_first() {
        let mut parts = *first;
        for chunk in later {
            parts = lanes(|k| join(parts[k], chunk[k]));
        }
        result = across(parts, &join);
    }
    rest.iter().fold(result, |result, &number| join(result, number))
}

/// The sum of some numbers.
#[inline(always)]
pub fn total(numbers: &[f64]) -> f64 {
    reduce(numbers, 0.0, |a, b| a + b)
}

/// The greatest of some numbers, or minus infinity if there are none.
#[inline(always)]
pub fn greatest(numbers: &[f64]) -> f64 {
    reduce(numbers, f64::NEG_INFINITY, larger)
}

/// The logarithm of the sum of the exponentials of some numbers, which may be minus infinity.
pub fn log_sum(logs: impl Iterator<Item = f64>) -> f64 {
    let add = |a: f64, b: f64| a.max(b) + (-(a - b).abs()).exp().ln_1p();
    logs.filter(|log| log.is_finite()).reduce(add).unwrap_or(f64::NEG_INFINITY)
}

/// `a.max(b)` in one instruction. It is `a` if either is NaN.
#[inline(always)]
pub fn larger(a: f64, b: f64) -> f64 {
    if b > a { b } else { a }
}

/// Runs `work` on `width`, which the compiler knows if it is small. Loops of that length then unroll.
/// Mark the closure `#[inline(always)]`.
#[inline(always)]
pub fn unrolled<T>(width: usize, work: impl FnOnce(usize) -> T) -> T {
    match width {
        0 => work(0),
        1 => work(1),
        2 => work(2),
        3 => work(3),
        4 => work(4),
        5 => work(5),
        6 => work(6),
        8 => work(8),
        _ => work(width),
    }
}

/// `table weights`, for as many rows as `products` has. The table is indexed `[row, column]`.
pub fn weigh_rows(table: &[f64], weights: &[f64], products: &mut [f64]) {
    vectorised(
        #[inline(always)]
        || {
            unrolled(
                weights.len(),
                #[inline(always)]
                |width| {
                    for (product, row) in products.iter_mut().zip(table.chunks_exact(width.max(1)))
                    {
                        *product = weighted_sum::<1>(&weights[..width], row.as_chunks().0)[0];
                    }
                },
            );
        },
    );
}

/// Adds `table' amounts` to `totals`.
pub fn add_rows(table: &[f64], amounts: &[f64], totals: &mut [f64]) {
    vectorised(
        #[inline(always)]
        || {
            unrolled(
                totals.len(),
                #[inline(always)]
                |width| {
                    for (amount, row) in amounts.iter().zip(table.chunks_exact(width.max(1))) {
                        totals[..width].iter_mut().zip(row).for_each(|(sum, x)| *sum += amount * x);
                    }
                },
            );
        },
    );
}

/// Replaces each number, which must be finite and at least 1, by its logarithm.
pub fn ln_in_place(numbers: &mut [f64]) {
    const ROOT_HALF: u64 = std::f64::consts::FRAC_1_SQRT_2.to_bits();
    const TWO_TO_52: f64 = (1u64 << 52) as f64;
    // ln m = 2 atanh((m - 1) / (m + 1)), as a series in the square of that ratio.
    const SERIES: [f64; 11] = {
        let (mut terms, mut degree) = ([0.0; 11], 0);
        while degree < terms.len() {
            terms[degree] = 2.0 / (2 * degree + 1) as f64;
            degree += 1;
        }
        terms
    };
    vectorised(
        #[inline(always)]
        || {
            for x in numbers {
                let power = x.to_bits().wrapping_sub(ROOT_HALF) >> 52;
                let mantissa = f64::from_bits(x.to_bits().wrapping_sub(power << 52));
                let exponent = f64::from_bits(TWO_TO_52.to_bits() | power) - TWO_TO_52;
                let ratio = (mantissa - 1.0) / (mantissa + 1.0);
                let square = ratio * ratio;
                let series = SERIES.iter().rev().fold(0.0, |sum, term| sum * square + term);
                *x = exponent * std::f64::consts::LN_2 + ratio * series;
            }
        },
    );
}

/// Replaces each log-probability by its exponential, in a loop that vectorises.
pub fn exp_in_place(numbers: &mut [f64]) {
    vectorised(
        #[inline(always)]
        || {
            for x in numbers {
                *x = exp(*x);
            }
        },
    );
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn exp_matches_the_standard_library() {
        let inputs: Vec<f64> = (0..60_000).map(|i| -f64::from(i) * 0.00999).collect();
        let mut outputs = inputs.clone();
        exp_in_place(&mut outputs);
        for (x, y) in inputs.iter().zip(outputs) {
            assert!((y / x.exp() - 1.0).abs() < 4.0 * f64::EPSILON, "exp({x}) = {y}");
        }
        let mut edges = [0.0, -1e300, f64::NEG_INFINITY];
        exp_in_place(&mut edges);
        assert_eq!(edges, [1.0, 0.0, 0.0]);
    }

    #[test]
    fn ln_matches_the_standard_library() {
        let inputs: Vec<f64> = (1..60_000).map(|i| 1.0 + 1e-12 * 1.001f64.powi(i)).collect();
        let mut outputs = [&inputs[..], &[1.0]].concat();
        ln_in_place(&mut outputs);
        assert_eq!(outputs.pop(), Some(0.0));
        for (x, y) in inputs.iter().zip(outputs) {
            assert!((y / x.ln() - 1.0).abs() < 4.0 * f64::EPSILON, "ln({x}) = {y}");
        }
    }

    #[test]
    fn reductions_read_every_number() {
        for (length, place) in (1..50).flat_map(|length| (0..length).map(move |at| (length, at))) {
            let mut numbers = vec![-2.0; length];
            numbers[place] = -1.0;
            assert_eq!((greatest(&numbers), total(&numbers)), (-1.0, 1.0 - 2.0 * length as f64));
        }
    }

    #[test]
    fn gather_sums_rows_of_every_length() {
        let values: Vec<f64> = (0..20).map(f64::from).collect();
        for length in 0..20u32 {
            let indices: Vec<u32> = (0..length).rev().collect();
            let expected: f64 = (0..length).map(|i| f64::from(i * (length - 1 - i))).sum();
            assert_eq!(expectation(&values, &indices, &values), expected);
            let gathered: Vec<f64> = indices.iter().copied().map(f64::from).collect();
            assert_eq!(dot(&values[..gathered.len()], &gathered), expected);
        }
    }
}
