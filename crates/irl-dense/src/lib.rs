#![doc = include_str!("../README.md")]

// `faer`'s shorter calls take their threads from a global setting, which any other crate can change.
use faer::{
    Accum, Par,
    diag::Diag,
    dyn_stack::{MemBuffer, MemStack},
    linalg::{
        cholesky::llt::factor::{cholesky_in_place, cholesky_in_place_scratch},
        evd::{ComputeEigenvectors, self_adjoint_evd, self_adjoint_evd_scratch},
        matmul::{
            matmul,
            triangular::{self, BlockStructure},
        },
        triangular_solve,
    },
};

/// An owned matrix, indexed `[(row, column)]`.
pub type Matrix = faer::Mat<f64>;
/// A borrowed matrix, which transposes and slices for free.
pub type View<'a> = faer::MatRef<'a, f64>;

/// Views a table indexed `[row, column]` as a matrix.
pub fn rows(table: &[f64], columns: usize) -> View<'_> {
    View::from_row_major_slice(table, table.len().checked_div(columns).unwrap_or(0), columns)
}

/// `A B`.
pub fn product(a: View, b: View) -> Matrix {
    let mut product = Matrix::zeros(a.nrows(), b.ncols());
    matmul(product.as_mut(), Accum::Replace, a, b, 1.0, Par::Seq);
    product
}

/// `A x`.
pub fn apply(a: View, x: &[f64]) -> Vec<f64> {
    product(a, View::from_column_major_slice(x, x.len(), 1)).col_as_slice(0).to_vec()
}

/// `A' A`.
pub fn gram(a: View) -> Matrix {
    let (full, lower) = (BlockStructure::Rectangular, BlockStructure::TriangularLower);
    let mut gram = Matrix::zeros(a.ncols(), a.ncols());
    triangular::matmul(
        gram.as_mut(),
        lower,
        Accum::Replace,
        a.transpose(),
        full,
        a,
        full,
        1.0,
        Par::Seq,
    );
    for column in 0..a.ncols() {
        for row in 0..column {
            gram[(row, column)] = gram[(column, row)];
        }
    }
    gram
}

/// Adds `B` to `A`.
pub fn add(a: &mut Matrix, b: View) {
    faer::zip!(a.as_mut(), b).for_each(|faer::unzip!(a, b)| *a += *b);
}

/// `sum += scale * x`.
#[inline]
pub fn add_multiple(sum: &mut [f64], scale: f64, x: &[f64]) {
    sum.iter_mut().zip(x).for_each(|(sum, x)| *sum += scale * x);
}

/// `x . y`.
#[inline]
pub fn dot(x: &[f64], y: &[f64]) -> f64 {
    irl_kernels::weighted_sum::<1>(&x[..x.len().min(y.len())], y.as_chunks().0)[0]
}

/// The eigenvalues of a symmetric matrix in ascending order, and its eigenvectors as columns.
/// `None` if the matrix is not finite.
pub fn eigen(symmetric: View) -> Option<(Vec<f64>, Matrix)> {
    let size = symmetric.is_all_finite().then_some(symmetric.nrows())?;
    let (mut values, mut vectors) = (Diag::zeros(size), Matrix::zeros(size, size));
    let needs = self_adjoint_evd_scratch::<f64>(
        size,
        ComputeEigenvectors::Yes,
        Par::Seq,
        Default::default(),
    );
    let scratch = &mut MemBuffer::new(needs);
    let (out, stack) = (Some(vectors.as_mut()), MemStack::new(scratch));
    self_adjoint_evd(symmetric, values.as_mut(), out, Par::Seq, stack, Default::default()).ok()?;
    Some((values.column_vector().iter().copied().collect(), vectors))
}

/// The factor `L` of a positive definite matrix `A = L L'`.
#[derive(Clone, Debug)]
pub struct Cholesky(Matrix);

impl Cholesky {
    /// Factorises a matrix, reading its lower triangle. `None` if it is not positive definite.
    pub fn new(matrix: View) -> Option<Self> {
        let mut factor = Matrix::zeros(matrix.nrows(), matrix.ncols());
        factor.copy_from_triangular_lower(matrix);
        let needs = cholesky_in_place_scratch::<f64>(matrix.nrows(), Par::Seq, Default::default());
        let (plain, scratch) = (Default::default(), &mut MemBuffer::new(needs));
        cholesky_in_place(
            factor.as_mut(),
            plain,
            Par::Seq,
            MemStack::new(scratch),
            Default::default(),
        )
        .ok()?;
        // The factorisation may use the upper triangle as workspace.
        (0..factor.ncols()).for_each(|column| factor.col_as_slice_mut(column)[..column].fill(0.0));
        Some(Self(factor))
    }

    /// `L`.
    pub fn lower(&self) -> View<'_> {
        self.0.as_ref()
    }

    /// `L^-1 B`.
    pub fn solve_lower(&self, b: View) -> Matrix {
        let mut solution = b.to_owned();
        triangular_solve::solve_lower_triangular_in_place(
            self.lower(),
            solution.as_mut(),
            Par::Seq,
        );
        solution
    }

    /// `L'^-1 B`.
    pub fn solve_upper(&self, b: View) -> Matrix {
        let mut solution = b.to_owned();
        triangular_solve::solve_upper_triangular_in_place(
            self.lower().transpose(),
            solution.as_mut(),
            Par::Seq,
        );
        solution
    }

    /// `A^-1 b`.
    pub fn solve(&self, b: &[f64]) -> Vec<f64> {
        let half = self.solve_lower(View::from_column_major_slice(b, b.len(), 1));
        self.solve_upper(half.as_ref()).col_as_slice(0).to_vec()
    }

    /// `A^-1`.
    pub fn inverse(&self) -> Matrix {
        gram(self.solve_lower(Matrix::identity(self.0.nrows(), self.0.nrows()).as_ref()).as_ref())
    }

    /// `log det A`.
    pub fn log_determinant(&self) -> f64 {
        (0..self.0.nrows()).map(|i| 2.0 * self.0[(i, i)].ln()).sum()
    }
}
