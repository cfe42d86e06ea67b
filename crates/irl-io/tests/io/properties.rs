//! Labels and order change no result, and no damage causes a panic.

use irl::{Agent, FitOptions, Model, Overrides, SimulateOptions, SolveOptions, UNWATCHED};
use proptest::{collection::vec, prelude::*, sample::Index, test_runner::RngSeed};
use rand::{SeedableRng, rngs::ChaCha8Rng, seq::SliceRandom};

use crate::{Files, fingerprint, fixture, read, trips, with_tables};

pub fn seeded(cases: u32) -> ProptestConfig {
    ProptestConfig {
        cases,
        rng_seed: RngSeed::Fixed(0),
        failure_persistence: None,
        ..Default::default()
    }
}

const LABELS: [&str; 13] = [
    "new", "good", "worn", "poor", "failing", "run", "service", "wear", "repair", "same", "worse",
    "full", "partial",
];

fn renamed_and_shuffled(files: &Files, names: &[String], seed: u64) -> Files {
    let mut rng = ChaCha8Rng::seed_from_u64(seed);
    let rename = |cell: &str| match LABELS.iter().position(|&label| label == cell) {
        Some(index) => format!("\"{}\"", names[index].replace('"', "\"\"")),
        None => cell.into(),
    };
    with_tables(files, |text| {
        let mut rows: Vec<String> = text
            .lines()
            .map(|row| row.split(',').map(rename).collect::<Vec<_>>().join(","))
            .collect();
        rows[1..].shuffle(&mut rng);
        rows.join("\n").into()
    })
}

/// Overwrites or inserts bytes that mean something to some parser.
fn damage() -> impl Strategy<Value = Vec<(Index, usize, Vec<u8>)>> {
    let words = [
        "",
        ",",
        ";",
        "\"",
        "\n",
        "\r",
        "-",
        "0",
        "1",
        "2",
        "3",
        "1e308",
        "NA",
        "港",
        "=",
        "[",
        "go",
        "\nhorizon = 3\n",
        "\nrecorded_actions = false\n",
    ];
    let word = proptest::sample::select(words.to_vec()).prop_map(|word| word.as_bytes().to_vec());
    vec((any::<Index>(), 0..4usize, prop_oneof![4 => word, 1 => vec(any::<u8>(), 0..3)]), 1..3)
}

fn apply(bytes: &mut Vec<u8>, damage: Vec<(Index, usize, Vec<u8>)>) {
    for (place, length, new) in damage {
        let start = place.index(bytes.len() + 1);
        bytes.splice(start..(start + length).min(bytes.len()), new);
    }
}

/// Everything that a user can do with a model. Errors are fine.
fn exercise(problem: &irl::Problem, model: &Model) {
    let _ = (model.summary(), model.json());
    let Ok(agent) = Agent::new(problem, Some(model), &Overrides::default()) else { return };
    let goal = problem.goals().first().map(|&goal| problem.state_label(goal as usize).into());
    let solved = agent.solve(&SolveOptions {
        intervals: false,
        goal,
        long_run: true,
        occupancy: true,
        start: None,
    });
    let _ = (solved.map(|solved| (solved.table(), solved.summary(true))), agent.evaluate());
    let _ =
        agent.simulate(&SimulateOptions { episodes: 2, steps: 3, ..Default::default() }, UNWATCHED);
}

proptest! {
    #![proptest_config(seeded(24))]

    #[test]
    fn renaming_and_reordering_change_no_result(
        names in proptest::collection::hash_set("[0-9]{1,2}|NA|[=@+\\-][a-z]|[a-zé港][ ,;\"/a-z]{0,3}[a-z]", LABELS.len())
            .prop_map(|names| { let mut names = Vec::from_iter(names); names.sort(); names }).prop_shuffle(),
        seed: u64,
    ) {
        let files = fixture("machines");
        let [before, after] = [read(&files), read(&renamed_and_shuffled(&files, &names, seed))].map(Result::unwrap);
        prop_assert!((fingerprint(&before).unwrap() - fingerprint(&after).unwrap()).abs() < 1e-4);
        let [before, after] = [before, after].map(|problem| irl::fit(&problem, &FitOptions::default(), UNWATCHED).unwrap());
        for ((_, before), (_, after)) in before.weights().iter().zip(after.weights()) {
            let std_errors = [before, after].map(|weight| weight.interval.unwrap().std_error);
            prop_assert!((before.value - after.value).abs() < 0.01 * std_errors[0]);
            prop_assert!((std_errors[0] / std_errors[1] - 1.0).abs() < 0.01);
        }
    }
}

proptest! {
    #![proptest_config(seeded(1000))]

    #[test]
    fn damaged_problems_are_read_or_refused(with_goals: bool, file: Index, damage in damage()) {
        let mut files = if with_goals { trips() } else { fixture("garden") };
        apply(&mut file.get_mut(&mut files).1, damage);
        if let Ok(problem) = read(&files) && let Ok(model) = irl::fit(&problem, &FitOptions::default(), UNWATCHED) {
            exercise(&problem, &model);
        }
    }

    /// The checksum is mended, so that the damage reaches the decoder and what follows it.
    #[test]
    fn damaged_models_are_used_or_refused(file: Index, damage in damage()) {
        static PROBLEM: std::sync::LazyLock<irl::Problem> = std::sync::LazyLock::new(|| read(&fixture("machines")).unwrap());
        let mut bytes = file.get(&fixture("models")).1.clone();
        bytes.truncate(bytes.len() - 4);
        apply(&mut bytes, damage);
        bytes.extend(crc32fast::hash(&bytes).to_le_bytes());
        if let Ok(model) = irl_io::model_from_bytes(&bytes) {
            exercise(&PROBLEM, &model);
        }
    }
}
