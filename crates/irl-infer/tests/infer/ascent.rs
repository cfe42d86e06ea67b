use std::ops::ControlFlow;

use irl_dense::Matrix;
use irl_infer::{Ascent, Curvature, Infeasible, Objective, Status, Stop, UNWATCHED, ascend};

use crate::assert_close;

type Evaluation = Result<(f64, Vec<f64>), Infeasible>;

struct Function(fn(&[f64]) -> Evaluation);

impl Objective for Function {
    type Error = Infeasible;

    fn evaluate(&mut self, x: &[f64]) -> Evaluation {
        self.0(x)
    }

    fn curvature(&mut self, x: &[f64]) -> Result<Curvature, Infeasible> {
        Ok(Curvature::Dense(Matrix::identity(x.len(), x.len())))
    }
}

fn banana() -> Function {
    Function(|x| {
        let bend = x[1] - x[0] * x[0];
        Ok((
            -(1.0 - x[0]).powi(2) - 10.0 * bend * bend,
            vec![2.0 * (1.0 - x[0]) + 40.0 * x[0] * bend, -20.0 * bend],
        ))
    })
}

#[test]
fn it_follows_a_curved_valley() {
    let optimum = ascend(&mut banana(), vec![-1.2, 1.0], &Ascent::default(), UNWATCHED).unwrap();
    assert_eq!(optimum.status(), Status::Converged);
    assert_close(&optimum.x, &[1.0, 1.0], 1e-3);
}

#[test]
fn it_follows_a_ridge() {
    let mut ridge = Function(|x| {
        let side = (x[0] - x[1]).signum();
        Ok((
            -5.0 * (x[0] - x[1]).abs() - (x[0] - 3.0).powi(2),
            vec![-5.0 * side - 2.0 * (x[0] - 3.0), 5.0 * side],
        ))
    });
    let optimum = ascend(
        &mut ridge,
        vec![0.0, 0.3],
        &Ascent { kinked: true, ..Ascent::default() },
        UNWATCHED,
    )
    .unwrap();
    assert_close(&optimum.x, &[3.0, 3.0], 1e-3);
}

#[test]
fn it_stays_feasible() {
    let mut barrier = Function(|x| {
        if x[0] < 1.0 {
            Ok((20.0 * x[0] + (1.0 - x[0]).ln(), vec![20.0 - 1.0 / (1.0 - x[0])]))
        } else {
            Err(Infeasible)
        }
    });
    assert_close(
        &ascend(&mut barrier, vec![0.0], &Ascent::default(), UNWATCHED).unwrap().x,
        &[0.95],
        1e-4,
    );
}

#[test]
fn it_says_why_it_stopped() {
    let short = Ascent { max_iterations: 2, ..Ascent::default() };
    assert_eq!(
        ascend(&mut banana(), vec![-1.2, 1.0], &short, UNWATCHED).unwrap().status(),
        Status::OutOfIterations
    );
    assert_eq!(
        ascend(&mut banana(), vec![-1.2, 1.0], &short, &|_| ControlFlow::Break(()))
            .unwrap()
            .status(),
        Status::Cancelled
    );
    let mut liar = Function(|x| Ok((-x[0], vec![1.0])));
    assert_eq!(ascend(&mut liar, vec![0.0], &short, UNWATCHED).unwrap().status(), Status::Stalled);
}

#[test]
fn a_failed_search_is_no_maximum_even_among_kinks() {
    let kinked = Ascent { kinked: true, tolerance: 1e-4, ..Ascent::default() };
    let mut liar = Function(|x| Ok((-x[0], vec![1.0])));
    assert_eq!(ascend(&mut liar, vec![0.0], &kinked, UNWATCHED).unwrap().stop, Stop::NoStepGains);

    // The first gradient points off a sharp ridge, along which the objective still rises.
    let mut ridge = Function(|x| {
        let side = if x[1] >= 0.0 { 1e4 } else { -1e4 };
        Ok((-side * x[1] - (x[0] - 3.0).powi(2), vec![-2.0 * (x[0] - 3.0), -side]))
    });
    let optimum = ascend(&mut ridge, vec![0.0, 0.0], &kinked, UNWATCHED).unwrap();
    assert_eq!(optimum.status(), Status::Converged);
    assert!(optimum.value > -0.02, "{optimum:?}");
}

#[test]
fn it_names_an_edge() {
    let mut cliff = Function(|x| if x[0] < 1.0 { Ok((x[0], vec![1.0])) } else { Err(Infeasible) });
    assert_eq!(
        ascend(&mut cliff, vec![0.0], &Ascent::default(), UNWATCHED).unwrap().stop,
        Stop::AtEdge
    );
}
