//! The problem file: a [`Definition`], and the paths of its tables.

use std::{
    fs::File,
    io::Read,
    path::{Path, PathBuf},
};

use irl::{
    Chance, Definition, Error, Fault, FitOptions, HeldOut, Keep, Model, Place, Problem, Tables,
};
use serde::Deserialize;
use toml::{
    Spanned,
    de::{DeTable, DeValue, Deserializer, ValueDeserializer},
};

use crate::{
    CsvFile, in_file, picture,
    text::{self, line_at},
    unreadable,
};

const MOST_BYTES: u64 = 64 << 20;
const BACKSLASH: &str =
    "between double quotes a backslash starts an escape; write / in a path, on any system";

/// Reads a problem file and its tables, keeping all that any fit may need.
pub fn read_problem(path: impl AsRef<Path>) -> Result<Problem, Error> {
    ProblemFile::open(path)?.read(Keep::Episodes)
}

/// A problem file whose tables are still to be read.
#[derive(Clone, Debug)]
pub struct ProblemFile {
    /// What the file says besides paths.
    pub definition: Definition,
    /// The tables' paths.
    pub tables: Tables<PathBuf>,
    /// The path of the picture under the positions.
    pub backdrop: Option<PathBuf>,
    /// The keys of `[fit]` that concern the command and not the estimates.
    pub run: RunOptions,
    path: PathBuf,
    lines: Vec<(String, u32)>,
}

/// The flags of `irl fit` that change no estimate.
#[derive(Clone, Debug, Default)]
#[allow(missing_docs, reason = "each field is the flag of its name")]
pub struct RunOptions {
    pub out: Option<PathBuf>,
    pub report: Option<PathBuf>,
    pub threads: Option<u16>,
    pub json: bool,
    pub quiet: bool,
}

impl ProblemFile {
    /// Reads the file itself or, given a folder, the `problem.toml` in it.
    pub fn open(path: impl AsRef<Path>) -> Result<Self, Error> {
        let path = path.as_ref();
        let path = &if path.is_dir() { path.join(crate::folder::PROBLEM) } else { path.into() };
        let mut bytes = Vec::new();
        File::open(path)
            .and_then(|file| text::decode(file, None).take(MOST_BYTES).read_to_end(&mut bytes))
            .map_err(|error| unreadable(path, error))?;
        if bytes.len() as u64 == MOST_BYTES {
            return Err(in_file(
                path,
                format!("larger than the limit of {MOST_BYTES} bytes for a problem file"),
            )
            .into());
        }
        let text = str::from_utf8(&bytes).map_err(|error| {
            Fault::new(
                path.display(),
                Some(line_at(&bytes, error.valid_up_to())),
                text::NOT_UNICODE,
            )
        })?;
        Self::parse(path, text).map_err(|error| {
            let line =
                error.span().filter(|span| span.end > 0).map(|span| line_at(&bytes, span.start));
            let shown =
                line.and_then(|line| text.lines().nth(line as usize - 1)).unwrap_or_default();
            let shown: String =
                shown.trim().chars().filter(|letter| !letter.is_control()).take(80).collect();
            let paths =
                "`transitions`, `features`, `demonstrations`, `positions`, `scales`, `demand`, `backdrop`";
            let cause = error.message().replace(" field `", " key `");
            // The paths are taken out before serde lists the keys that it expects.
            let cause = cause.replace("one of `discount`", &format!("one of `discount`, {paths}"));
            let cause: String =
                cause.chars().filter(|letter| !letter.is_control()).take(400).collect();
            let is_escape =
                shown.contains('\\') && (cause.contains("escape") || cause.contains("unicode"));
            let cause = if is_escape { BACKSLASH.into() } else { cause };
            let message = if shown.is_empty() { cause } else { format!("in `{shown}`: {cause}") };
            Fault::new(path.display(), line, message).into()
        })
    }

    fn parse(path: &Path, text: &str) -> Result<Self, toml::de::Error> {
        let mut document = DeTable::parse(text)?;
        let root = document.get_mut();
        let lines = key_lines(root, text);
        let folder = path.parent().unwrap_or(Path::new(""));
        let take_path = |table: &mut DeTable, key| {
            take(table, key).map(|path| path.map(|TypedPath(path)| folder.join(path)))
        };

        let mut run = RunOptions::default();
        if let Some(DeValue::Table(fit)) = root.get_mut("fit").map(Spanned::get_mut) {
            // Keys may be spelt as their flags are.
            for (mut key, value) in std::mem::take(fit) {
                let underscored = key.get_ref().replace('-', "_");
                if !fit.contains_key(&*underscored) {
                    *key.get_mut() = underscored.into();
                } else {
                    *key.get_mut() = format!("{underscored} (given twice)").into();
                }
                fit.insert(key, value);
            }
            run = RunOptions {
                out: take_path(fit, "out")?,
                report: take_path(fit, "report")?,
                threads: take(fit, "threads")?,
                json: take(fit, "json")?.unwrap_or_default(),
                quiet: take(fit, "quiet")?.unwrap_or_default(),
            };
        }
        let tables = Tables {
            transitions: take_path(root, "transitions")?,
            features: take_path(root, "features")?,
            demonstrations: take_path(root, "demonstrations")?,
            positions: take_path(root, "positions")?,
            scales: take_path(root, "scales")?,
            demand: take_path(root, "demand")?,
            ..Tables::default()
        };
        let backdrop = take_path(root, "backdrop")?;
        let definition = Definition::deserialize(Deserializer::from(document))?;
        let mut file = Self { definition, tables, backdrop, run, path: path.into(), lines };
        for (name, variable) in &file.definition.variables {
            if let Some(Chance::Known(table)) = &variable.chance {
                file.tables.chances.push((name.clone(), folder.join(table)));
            }
        }
        if let Some(HeldOut::Table(name)) = &file.definition.fit.held_out {
            file.tables.held_out = Some(folder.join(name));
        }
        Ok(file)
    }

    /// Lets options overrule the file on what is held out. A table is then read with the rest.
    pub fn hold_out(&mut self, options: &FitOptions) {
        match &options.held_out {
            Some(HeldOut::Table(name)) => self.tables.held_out = Some(name.into()),
            Some(HeldOut::Share(_)) => self.tables.held_out = None,
            None => {}
        }
    }

    /// This file and all that it names, none of which an output may replace.
    pub fn inputs(&self) -> Vec<PathBuf> {
        self.tables.iter().chain(&self.backdrop).chain([&self.path]).cloned().collect()
    }

    /// Reads and validates the tables.
    pub fn read(&self, keep: Keep) -> Result<Problem, Error> {
        self.read_for(None, keep)
    }

    /// The same, [for a model](Problem::for_model) that will be applied to the problem.
    pub fn read_for(&self, model: Option<&Model>, keep: Keep) -> Result<Problem, Error> {
        let table = |path: &Option<PathBuf>| path.as_ref().map(CsvFile::new);
        let tables = Tables {
            transitions: table(&self.tables.transitions),
            features: table(&self.tables.features),
            demonstrations: table(&self.tables.demonstrations),
            held_out: table(&self.tables.held_out),
            positions: table(&self.tables.positions),
            scales: table(&self.tables.scales),
            demand: table(&self.tables.demand),
            chances: self
                .tables
                .chances
                .iter()
                .map(|(name, path)| (name.clone(), CsvFile::new(path)))
                .collect(),
            order: self.tables.order.clone(),
        };
        let problem = Problem::for_model(
            self.definition.clone(),
            tables,
            keep,
            model.and_then(|model| model.description.as_ref()),
        )
        .map_err(|error| self.locate(error))?;
        let backdrop = self.backdrop.as_deref().map(picture::open).transpose()?;
        match backdrop {
            Some(picture) => Ok(problem.with_backdrop(picture::small_backdrop(&picture)?)),
            None => Ok(problem),
        }
    }

    /// Gives faults in the definition their lines in this file.
    fn locate(&self, mut error: Error) -> Error {
        if let Error::Input(faults) = &mut error {
            for fault in faults {
                let key = match &fault.place {
                    Place::Key(key) => key.to_string(),
                    Place::Entry(key, name) => format!("{key}.{name}"),
                    _ => continue,
                };
                let line = self
                    .lines
                    .iter()
                    .find(|(name, _)| name == key.trim_end_matches('.'))
                    .map(|&(_, line)| line);
                fault.place = Place::Source(self.path.display().to_string(), line);
            }
        }
        error
    }
}

/// The line of each key, and of each entry of a table as `key.entry`.
fn key_lines(root: &DeTable, text: &str) -> Vec<(String, u32)> {
    let mut starts = Vec::new();
    for (key, value) in root {
        starts.push((key.span().start, key.get_ref().to_string()));
        // There may be a start for each of millions of states.
        let entries = value.get_ref().as_table().into_iter().flat_map(DeTable::keys);
        starts.extend(
            entries.take(irl::limits::FEATURES).map(|entry| {
                (entry.span().start, format!("{}.{}", key.get_ref(), entry.get_ref()))
            }),
        );
    }
    starts.sort_unstable();
    let (mut reached, mut line) = (0, 1);
    let number = |(start, key)| {
        line += line_at(&text.as_bytes()[reached..], start - reached) - 1;
        reached = start;
        (key, line)
    };
    starts.into_iter().map(number).collect()
}

/// A path in which no backslash was taken for an escape, as it is in `"data\trips.csv"`.
#[derive(Deserialize)]
#[serde(try_from = "String")]
struct TypedPath(String);

impl TryFrom<String> for TypedPath {
    type Error = &'static str;

    fn try_from(path: String) -> Result<Self, Self::Error> {
        if path.contains(char::is_control) { Err(BACKSLASH) } else { Ok(Self(path)) }
    }
}

fn take<'a, T: Deserialize<'a>>(
    table: &mut DeTable<'a>,
    key: &str,
) -> Result<Option<T>, toml::de::Error> {
    table.remove(key).map(|value| T::deserialize(ValueDeserializer::from(value))).transpose()
}
