//! `irl compare`.

use std::path::PathBuf;

use irl::{Error, Spelling};

use crate::console::Console;

#[derive(clap::Args)]
pub struct Arguments {
    /// Models saved by `irl fit --out`; each is tested against the one before, if they are nested
    #[arg(required = true)]
    models: Vec<PathBuf>,
    /// The form of the table
    #[arg(long, value_enum, default_value_t = Format::Text)]
    format: Format,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Text,
    Markdown,
    Latex,
    Csv,
}

pub fn run(
    Arguments { models: paths, format }: &Arguments,
    console: &Console,
) -> Result<(), Error> {
    let models = paths.iter().map(irl_io::load_model).collect::<Result<Vec<_>, _>>()?;
    let name = |path: &PathBuf| {
        let is_unique =
            paths.iter().filter(|other| other.file_stem() == path.file_stem()).count() == 1;
        path.file_stem().filter(|_| is_unique).unwrap_or(path.as_os_str()).display().to_string()
    };
    let comparison = irl::compare(paths.iter().map(name).zip(&models).collect());
    comparison.notes().iter().for_each(|note| console.note(note));
    let text = match format {
        Format::Text => comparison.summary(),
        Format::Markdown => comparison.markdown(),
        Format::Latex => comparison.latex(),
        Format::Csv => {
            let mut bytes = Vec::new();
            irl_io::write_csv(&comparison.table(), &mut bytes).map_err(Error::input)?;
            String::from_utf8_lossy(&bytes).into_owned()
        }
    };
    console.print(|| text, || comparison.json(Spelling::Flags), None)
}
