//! The fit against exact posteriors, on benchmark worlds, and on awkward problems.

mod awkward;
mod benchmarks;
mod exact;
mod goal_directed;
mod mixture;
mod queries;

use bench_env::World;
use gpirl_vi::{Fit, Kernel, KernelFit, Settings};
use irl_grad::{Environment, Features, Status};
use mdp_core::Demonstrations;

fn features(world: &World) -> Features {
    Features::by_state(&world.mdp, world.features.columns(), world.features.values.clone()).unwrap()
}

fn environment<'a>(world: &'a World, features: &'a Features) -> Environment<'a> {
    Environment { mdp: &world.mdp, dynamics: &world.dynamics, features }
}

/// A fit that must converge.
fn fit(world: &World, demonstrations: &Demonstrations, settings: &Settings) -> Fit {
    let fit =
        gpirl_vi::fit(environment(world, &features(world)), demonstrations, settings).unwrap();
    assert_eq!(fit.status, Status::Converged);
    fit
}

/// The kernel held at a variance of 5 and a precision of 1.
fn held() -> Settings {
    Settings { kernel: KernelFit::Held(Kernel::new(5.0, &[1.0])), ..Settings::default() }
}
