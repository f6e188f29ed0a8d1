//! The terminal: messages, warnings and progress. Results go to standard output, the rest to
//! standard error.

use std::fmt;
use std::io::{IsTerminal, Write, stderr, stdout};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use consort_host::monitor;
use consort_sdk::Result;
use indicatif::{ProgressBar, ProgressStyle};
use tracing::field::Field;
use tracing::level_filters::LevelFilter;
use tracing::{Event, Level, Subscriber};
use tracing_subscriber::layer::{Context, Layer, SubscriberExt};

use crate::client;
use crate::profile::Profile;

/// Quick tasks show nothing.
const BAR_AFTER: Duration = Duration::from_millis(250);
const FIRST_LINE_AFTER: Duration = Duration::from_secs(1);
const LONGEST_BETWEEN_LINES: Duration = Duration::from_secs(60);

struct Task {
    name: String,
    start: Instant,
    bar: Option<ProgressBar>,
    /// When the next plain line is due. The gaps double, so that a long run's log stays short.
    next_line: Duration,
}

static TASK: Mutex<Option<Task>> = Mutex::new(None);
static WARNINGS: Mutex<Vec<String>> = Mutex::new(Vec::new());

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// As `println!`, but it steps around the bar, and a closed pipe is no panic.
macro_rules! say {
    ($($format:tt)*) => { $crate::console::print(&format!($($format)*)) };
}
pub(crate) use say;

pub fn print(line: &str) {
    write_line(stdout(), "print", line);
}

pub fn complain(line: &str) {
    write_line(stderr(), "log", line);
}

fn write_line(mut out: impl Write, kind: &str, line: &str) {
    if monitor::is_silent() {
        return;
    } else if client::is_connected() {
        return client::tell(kind, line);
    }
    let bar = lock(&TASK).as_ref().and_then(|task| task.bar.clone());
    let mut write = || drop(writeln!(out, "{line}"));
    match bar {
        Some(bar) => bar.suspend(write),
        None => write(),
    }
}

/// Prints rows with their columns aligned.
pub fn table(indent: usize, rows: &[Vec<String>]) {
    let width = |column: usize| {
        rows.iter()
            .filter(|row| column + 1 < row.len())
            .map(|row| row[column].chars().count())
            .max()
            .unwrap_or(0)
    };
    for row in rows {
        let cells: Vec<_> =
            row.iter().enumerate().map(|(column, cell)| format!("{cell:0$}", width(column))).collect();
        say!("{:indent$}{}", "", cells.join("  ").trim_end());
    }
}

/// A quiet run shows only warnings, errors and what its script prints.
pub fn start(quiet: bool, profiled: bool) -> Result<Option<Profile>> {
    let level = match std::env::var("CONSORT_LOG") {
        Ok(level) if level == "debug" => LevelFilter::DEBUG,
        _ if quiet => LevelFilter::WARN,
        _ => LevelFilter::INFO,
    };
    let (profile, trace) = profiled.then(Profile::start).transpose()?.unzip();
    // Only a profile wants the spans, which cost nothing without one.
    let most = if profiled { LevelFilter::TRACE } else { level };
    let _ = tracing::subscriber::set_global_default(
        tracing_subscriber::registry().with(most).with(trace).with(Messages(level)),
    );
    if !quiet {
        let on_terminal = stderr().is_terminal() && !client::is_connected();
        monitor::listen(move |name, fraction| progress(name, fraction, on_terminal));
    }
    Ok(profile)
}

pub fn warnings() -> Vec<String> {
    lock(&WARNINGS).clone()
}

struct Messages(LevelFilter);

impl<S: Subscriber> Layer<S> for Messages {
    fn on_event(&self, event: &Event<'_>, _: Context<'_, S>) {
        if *event.metadata().level() > self.0 || monitor::is_silent() {
            return;
        }
        let mut message = String::new();
        event.record(&mut |_: &Field, value: &dyn fmt::Debug| message = format!("{value:?}"));
        if *event.metadata().level() > Level::WARN {
            return complain(&message);
        }
        // A loop may give one warning thousands of times.
        if !lock(&WARNINGS).contains(&message) {
            if client::is_connected() {
                client::tell("warning", &message);
            } else {
                complain(&format!("warning: {message}"));
            }
            lock(&WARNINGS).push(message);
        }
    }
}

impl Drop for Task {
    fn drop(&mut self) {
        self.bar.iter().for_each(ProgressBar::finish_and_clear);
    }
}

fn progress(name: &str, fraction: f64, on_terminal: bool) {
    let mut current = lock(&TASK);
    if fraction >= 1.0 {
        current.take_if(|task| task.name == name);
        return;
    }
    // A task inside another is part of its progress.
    let task = current.get_or_insert_with(|| Task {
        name: name.to_owned(),
        start: Instant::now(),
        bar: None,
        next_line: FIRST_LINE_AFTER,
    });
    let elapsed = task.start.elapsed();
    if task.name != name || fraction == 0.0 || elapsed < if on_terminal { BAR_AFTER } else { task.next_line }
    {
        return;
    }
    let status = format!(
        "{:.0}%, {} left",
        100.0 * fraction,
        duration(elapsed.as_secs_f64() * (1.0 - fraction) / fraction)
    );
    if on_terminal {
        let bar = task.bar.get_or_insert_with(|| {
            let style =
                ProgressStyle::with_template("{prefix} {bar:30} {msg}").expect("the template is valid");
            ProgressBar::new(1000).with_style(style).with_prefix(name.to_owned())
        });
        bar.set_position((1000.0 * fraction) as u64);
        bar.set_message(status);
    } else {
        task.next_line = elapsed + elapsed.min(LONGEST_BETWEEN_LINES);
        drop(current);
        complain(&format!("{name}: {status}"));
    }
}

fn duration(seconds: f64) -> String {
    match seconds.ceil() as u64 {
        whole @ ..60 => format!("{whole} s"),
        whole @ ..3600 => format!("{} min {} s", whole / 60, whole % 60),
        whole => format!("{} h {} min", whole / 3600, whole / 60 % 60),
    }
}
