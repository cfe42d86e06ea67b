//! The sections of format 2 that hold what follows from the estimates, and what tests of them need.

use irl::{Error, Fingerprint, Inferences, Model, Profile, Test};

use super::{
    sections::{Reader, Role::Diagnostic, Writer},
    stored::Named,
};

/// The hypothesis, the statistic, its degrees of freedom and its p-value.
type StoredTest<'a> = (&'a str, f64, usize, f64);
/// The parameter, the points and the interval's ends.
type StoredProfile<'a> = (&'a str, Vec<(f64, f64)>, [f64; 2]);

pub fn write(file: &mut Writer, model: &Model) -> Result<(), Error> {
    let Inferences { derived, tests, profiles } = &model.inferences;
    let tests: Vec<StoredTest> = tests
        .iter()
        .map(|(name, test)| (&**name, test.statistic, test.degrees_of_freedom, test.p_value))
        .collect();
    let profiles: Vec<StoredProfile> = profiles
        .iter()
        .map(|(name, profile)| (&**name, profile.points.clone(), profile.ends))
        .collect();
    file.put("derived", Diagnostic, Named::of(derived))?;
    file.put("tests", Diagnostic, tests)?;
    file.put("profiles", Diagnostic, profiles)?;
    match &model.record.fingerprint {
        Some(Fingerprint { steps, features, is_penalised }) => {
            file.put("fingerprint", Diagnostic, (steps, features, is_penalised))
        }
        None => Ok(()),
    }
}

pub fn read(file: &mut Reader) -> Result<Inferences, String> {
    let tests: Vec<StoredTest> = file.take("tests")?.unwrap_or_default();
    let profiles: Vec<StoredProfile> = file.take("profiles")?.unwrap_or_default();
    let test = |(name, statistic, degrees_of_freedom, p_value): StoredTest| {
        (name.into(), Test { statistic, degrees_of_freedom, p_value })
    };
    let profile = |(name, points, ends): StoredProfile| (name.into(), Profile { points, ends });
    Ok(Inferences {
        derived: file.take::<Named>("derived")?.unwrap_or_default().restore(),
        tests: tests.into_iter().map(test).collect(),
        profiles: profiles.into_iter().map(profile).collect(),
    })
}

pub fn read_fingerprint(file: &mut Reader) -> Result<Option<Fingerprint>, String> {
    let restore = |(steps, features, is_penalised)| Fingerprint { steps, features, is_penalised };
    Ok(file.take("fingerprint")?.map(restore))
}
