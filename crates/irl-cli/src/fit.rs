//! `irl fit`.

use std::path::PathBuf;

use irl::{Error, FitOptions, Model, Spelling};
use irl_io::{Output, ProblemFile};

use crate::console::{Console, Flags};

#[derive(clap::Args)]
pub struct Arguments {
    /// A problem file, or its folder
    problem: PathBuf,
    /// Save the model, if the fit converges
    #[arg(long, value_name = "MODEL")]
    out: Option<PathBuf>,
    /// Write a page of estimates, checks and maps
    #[arg(long, value_name = "FILE.html")]
    report: Option<PathBuf>,
    #[command(flatten)]
    options: FitOptions,
}

pub fn run(arguments: Arguments, flags: Flags) -> Result<(), Error> {
    let mut file = ProblemFile::open(&arguments.problem)?;
    let mut inputs = file.inputs();
    file.hold_out(&arguments.options);
    inputs.extend(file.tables.held_out.clone());
    let run = file.run.clone();
    let (json, quiet) = (flags.json || run.json, flags.quiet || run.quiet);
    let console = Flags { json, quiet, threads: flags.threads.or(run.threads), ..flags }.start()?;

    let output = |path: Option<PathBuf>| path.map(|path| Output::new(path, &inputs)).transpose();
    let (out, report) =
        (output(arguments.out.or(run.out))?, output(arguments.report.or(run.report))?);
    if out.as_ref().zip(report.as_ref()).is_some_and(|(out, report)| out.clashes_with(report)) {
        return Err(Error::input("--out and --report name the same file; give each its own"));
    }
    if report.is_none() {
        (file.tables.positions, file.backdrop) = (None, None);
    }

    let options = arguments.options.or(&file.definition.fit);
    let keep = options.keep();
    // These columns are then read as strictly as any other that has a role.
    file.definition.fit.type_shares = options.type_shares;
    let problem = console.watch("reading", |_| file.read(keep))?;
    problem.notes().iter().for_each(|note| console.note(note));
    let (model, seconds) =
        console.compute("fitting", |monitor| irl::fit(&problem, &arguments.options, monitor))?;

    // Each output is tried whatever became of the others, and none hides that the fit failed.
    let printed =
        console.print(|| model.summary(), || model.json_spelt(Spelling::Flags), Some(seconds));
    console.warn_of(&model.record.warnings);
    let saved = out.map(|out| save(&model, &out, &console));
    let reported = report.map(|report| {
        let page = irl_report::report_spelt(&problem, &model, Spelling::Flags)?;
        report.write(|out| out.write_all(page.as_bytes()))
    });
    let failure = model.record.failure.as_ref().map(|why| why.spelt(Spelling::Flags));
    let failure = failure.map(|why| Error::NoSolution(format!("the fit did not converge: {why}")));
    let unwritten = [Some(printed), saved, reported].into_iter().flatten().filter_map(Result::err);
    let mut errors: Vec<Error> = unwritten.chain(failure).collect();
    let last = errors.pop();
    errors.iter().for_each(Console::fail);
    last.map_or(Ok(()), Err)
}

fn save(model: &Model, out: &Output, console: &Console) -> Result<(), Error> {
    if model.converged() {
        return irl_io::save_model(model, out);
    }
    console.note("the model was not saved, because the fit did not converge");
    Ok(())
}
