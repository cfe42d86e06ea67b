//! Inference on targets with known answers.

mod ascent;
mod layout;
mod sampling;
mod search;

#[track_caller]
fn assert_close(a: &[f64], b: &[f64], tolerance: f64) {
    let is_close = |(a, b): (&f64, &f64)| (a - b).abs() <= tolerance * (1.0 + a.abs());
    assert!(a.len() == b.len() && a.iter().zip(b).all(is_close), "{a:?}\n{b:?}");
}
