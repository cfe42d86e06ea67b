//! The terminal: results on standard output, and all else on standard error.

use std::{
    io::{self, BufWriter, IsTerminal, Write},
    ops::ControlFlow,
    sync::mpsc::{self, RecvTimeoutError},
    time::{Duration, Instant},
};

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};
use irl::{Error, Monitor, Progress, Spelling, Warning, printable};
use irl_io::Output;
use serde::Serialize;
use serde_json::{Serializer, ser::Formatter};

/// Work that ends sooner than this shows no progress.
const PATIENCE: Duration = Duration::from_millis(500);

#[derive(Clone, Copy, clap::Args)]
#[command(next_help_heading = "General")]
pub struct Flags {
    /// Print one JSON object in place of a table
    #[arg(long, global = true)]
    pub json: bool,
    /// Show no progress and no notes; warnings and errors remain
    #[arg(long, short, global = true)]
    pub quiet: bool,
    /// Log each iteration; twice, each solve
    #[arg(long, short, global = true, action = clap::ArgAction::Count)]
    pub verbose: u8,
    /// The number of threads, which changes no result (default: one for each core)
    #[arg(long, global = true, value_name = "N")]
    pub threads: Option<u16>,
}

impl Flags {
    /// Sets up the process's threads and logging.
    pub fn start(self) -> Result<Console, Error> {
        const MOST_THREADS: u16 = 1024;
        if let Some(threads) = self.threads.filter(|threads| !(1..=MOST_THREADS).contains(threads))
        {
            return Err(Error::input(format!("--threads is {threads}; give 1 to {MOST_THREADS}")));
        }
        let pool = rayon::ThreadPoolBuilder::new().num_threads(self.threads.unwrap_or(0).into());
        pool.use_current_thread()
            .build_global()
            .map_err(|error| Error::input(format!("cannot start threads: {error}")))?;
        if self.verbose > 0 {
            let level =
                if self.verbose == 1 { tracing::Level::DEBUG } else { tracing::Level::TRACE };
            let logger = tracing_subscriber::fmt().with_max_level(level).with_writer(io::stderr);
            logger.without_time().log_internal_errors(false).init();
        }
        Ok(Console { flags: self, started: Instant::now() })
    }
}

/// How long a command took.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Seconds {
    /// Reading and validating the input.
    read: f64,
    /// Everything between the validated problem and the result.
    pub compute: f64,
}

pub struct Console {
    flags: Flags,
    started: Instant,
}

impl Console {
    /// Runs work, with a progress bar if it is long and someone is watching.
    pub fn watch<T>(&self, stage: &'static str, work: impl FnOnce(Monitor) -> T) -> T {
        if self.flags.quiet || self.flags.verbose > 0 || !io::stderr().is_terminal() {
            return work(irl::UNWATCHED);
        }
        let style = |template| {
            ProgressStyle::with_template(template)
                .unwrap_or_else(|_| ProgressStyle::default_spinner())
        };
        let (spinning, filling) =
            (style("{spinner} {msg} ({elapsed})"), style("{bar:30} {pos}/{len} {msg} ({elapsed})"));
        let bar = ProgressBar::hidden().with_style(spinning.clone()).with_message(stage);
        let monitor = |&Progress { stage, done, total, objective }: &Progress| {
            bar.set_style(if total.is_some() { filling.clone() } else { spinning.clone() });
            bar.set_length(total.unwrap_or(done) as u64);
            bar.set_position(done as u64);
            bar.set_message(match objective {
                Some(objective) => format!("{stage}: iteration {done}, objective {objective:.3}"),
                None => stage.into(),
            });
            ControlFlow::Continue(())
        };
        let (working, ended) = mpsc::channel::<()>();
        std::thread::scope(|scope| {
            let bar = &bar;
            scope.spawn(move || {
                if ended.recv_timeout(PATIENCE) == Err(RecvTimeoutError::Timeout) {
                    bar.set_draw_target(ProgressDrawTarget::stderr());
                    while ended.recv_timeout(PATIENCE / 5) == Err(RecvTimeoutError::Timeout) {
                        bar.tick();
                    }
                    bar.finish_and_clear();
                }
            });
            let _hung_up_on_return = working;
            work(&monitor)
        })
    }

    /// Runs the computation that follows the reading, and times both.
    pub fn compute<T>(
        &self,
        stage: &'static str,
        work: impl FnOnce(Monitor) -> Result<T, Error>,
    ) -> Result<(T, Seconds), Error> {
        let read = self.started.elapsed().as_secs_f64();
        self.watch(stage, |monitor| {
            let started = Instant::now();
            let result = work(monitor)?;
            Ok((result, Seconds { read, compute: started.elapsed().as_secs_f64() }))
        })
    }

    /// Prints the result in the form that was asked for.
    pub fn print<Object: Serialize>(
        &self,
        text: impl FnOnce() -> String,
        object: impl FnOnce() -> Object,
        seconds: Option<Seconds>,
    ) -> Result<(), Error> {
        #[derive(Serialize)]
        struct Timed<Object> {
            #[serde(flatten)]
            object: Object,
            #[serde(skip_serializing_if = "Option::is_none")]
            seconds: Option<Seconds>,
        }
        // A table or a model that went to standard output must stay whole there.
        let mut out = BufWriter::<Box<dyn Write>>::new(match Output::has_taken_standard_output() {
            true => Box::new(io::stderr().lock()),
            false => Box::new(io::stdout().lock()),
        });
        let written = match self.flags.json {
            true => Timed { object: object(), seconds }
                .serialize(&mut Serializer::with_formatter(&mut out, Printable))
                .map_err(io::Error::from)
                .and_then(|()| writeln!(out)),
            false => out.write_all(text().as_bytes()),
        };
        match written.and_then(|()| out.flush()) {
            // Whoever closed the pipe has all they wanted.
            Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
                Err(Error::input(format!("standard output cannot be written: {error}")))
            }
            _ => Ok(()),
        }
    }

    pub fn note(&self, note: &str) {
        if !self.flags.quiet {
            say("note", note);
        }
    }

    pub fn warn(&self, warnings: &[String]) {
        warnings.iter().for_each(|warning| say("warning", warning));
    }

    pub fn warn_of(&self, warnings: &[Warning]) {
        warnings.iter().for_each(|warning| say("warning", &warning.spelt(Spelling::Flags)));
    }

    pub fn fail(error: &Error) {
        error.spelt(Spelling::Flags).lines().for_each(|line| say("error", line));
    }
}

fn say(kind: &str, message: &str) {
    // If standard error is closed there is no one to tell.
    let _ = writeln!(io::stderr(), "{kind}: {}", printable(message));
}

/// JSON that also escapes the control characters that the format allows, since terminals obey them.
struct Printable;

impl Formatter for Printable {
    fn write_string_fragment<Out: ?Sized + Write>(
        &mut self,
        out: &mut Out,
        text: &str,
    ) -> io::Result<()> {
        let mut written = 0;
        for (at, control) in text.char_indices().filter(|(_, letter)| letter.is_control()) {
            write!(out, "{}\\u{:04x}", &text[written..at], u32::from(control))?;
            written = at + control.len_utf8();
        }
        out.write_all(&text.as_bytes()[written..])
    }
}
