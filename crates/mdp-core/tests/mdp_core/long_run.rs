//! Long-run shares on chains that are not one well-connected whole.

use mdp_core::{Chain, Mdp, random_stream};
use rand::{RngExt, seq::SliceRandom};

use crate::models::distance;

/// The long run of a chain with one action in each state. A state without steps is terminal.
fn long_run(rows: &[Vec<(usize, f64)>], start: &[(usize, f64)]) -> Vec<f64> {
    let mut builder = Mdp::builder(0.9);
    for row in rows {
        match row.is_empty() {
            true => builder.terminal(),
            false => builder.state([row.iter().map(|&(next, _)| next)]),
        };
    }
    let probabilities: Vec<f64> = rows.iter().flatten().map(|&(_, chance)| chance).collect();
    let (mdp, policy, mut shares) =
        (builder.build().unwrap(), vec![1.0; rows.len()], vec![0.0; rows.len()]);
    start.iter().for_each(|&(state, share)| shares[state] = share);
    Chain::new(&mdp, &probabilities, &policy).unwrap().long_run(&shares).unwrap()
}

#[test]
fn large_unconnected_parts_keep_their_shares_of_the_starts() {
    // Each part mixes four permutations, so its own long run is uniform.
    let (size, mut rng, mut rows) = (20_000, random_stream(1, 0), Vec::new());
    for part in 0..3 {
        let orders = [(); 4].map(|()| {
            let mut order = Vec::from_iter(part * size..(part + 1) * size);
            order.shuffle(&mut rng);
            order
        });
        rows.extend((0..size).map(|at| orders.iter().map(|order| (order[at], 0.25)).collect()));
    }
    let shares = long_run(&rows, &[(0, 0.5), (size, 0.3), (2 * size, 0.2)]);
    let expected = [0.5, 0.3, 0.2].map(|share| vec![share / size as f64; size]).concat();
    assert!(distance(&shares, &expected) < 1e-12);
}

#[test]
fn barely_connected_parts_share_by_their_flows() {
    for rare in [1e-3, 1e-8, 1e-11, 1e-14, 1e-40] {
        let rows = [
            vec![(1, 1.0)],
            vec![(0, 1.0 - rare), (2, rare)],
            vec![(2, 1.0 - 3.0 * rare), (0, 3.0 * rare)],
        ];
        assert!(distance(&long_run(&rows, &[(0, 1.0)]), &[3.0 / 7.0, 3.0 / 7.0, 1.0 / 7.0]) < 1e-7);
    }
}

#[test]
fn two_deep_wells_are_equally_likely() {
    let step = |at: usize| {
        let down = if at < 50 { 0.9 } else { 0.1 };
        vec![(at.saturating_sub(1), down), ((at + 1).min(99), 1.0 - down)]
    };
    let shares = long_run(&Vec::from_iter((0..100).map(step)), &[(0, 1.0)]);
    assert!((shares[0] - 4.0 / 9.0).abs() < 1e-9 && (shares[99] - 4.0 / 9.0).abs() < 1e-9);
}

#[test]
fn traps_take_all_the_time_however_rarely_they_are_entered() {
    for rare in [0.1, 1e-20] {
        let rows = [
            vec![(1, rare), (2, 3.0 * rare), (3, 1.0 - 4.0 * rare)],
            vec![(1, 1.0)],
            vec![(2, 1.0)],
            vec![],
        ];
        assert!(distance(&long_run(&rows, &[(0, 1.0)]), &[0.0, 0.25, 0.75, 0.0]) < 1e-12);
    }
}

#[test]
fn any_small_chain_matches_the_average_of_its_steps() {
    for seed in 0..200 {
        let (states, mut rng) = (12, random_stream(seed, 0));
        let mut row = |state| {
            let ways = rng.random_range(usize::from(state == 0 || seed % 2 == 0)..3);
            (0..ways).map(|_| (rng.random_range(0..states), 1.0 / ways as f64)).collect()
        };
        let rows: Vec<Vec<(usize, f64)>> = (0..states).map(&mut row).collect();
        let mut now = vec![0.0; states];
        now[0] = 1.0;
        // Staying half the time removes periods, and changes no share.
        for _ in 0..50_000 {
            let mut next: Vec<f64> = now.iter().map(|share| share / 2.0).collect();
            for (row, share) in rows.iter().zip(&now) {
                for &(to, chance) in row {
                    next[if rows[to].is_empty() { 0 } else { to }] += chance * share / 2.0;
                }
            }
            if distance(&std::mem::replace(&mut now, next), &now) < 1e-14 {
                break;
            }
        }
        assert!(distance(&long_run(&rows, &[(0, 1.0)]), &now) < 1e-8, "{seed}");
    }
}
