//! Random numbers that a seed fixes.

use rand::{SeedableRng, rngs::ChaCha8Rng};

/// One of the independent random streams of a seed, the same on every platform.
///
/// Giving each episode or replicate its own stream keeps results independent of the thread count.
pub fn random_stream(seed: u64, stream: u64) -> ChaCha8Rng {
    let mut rng = ChaCha8Rng::seed_from_u64(seed);
    rng.set_stream(stream);
    rng
}
