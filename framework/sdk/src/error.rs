//! The one error type: a cause, a fix, and whose fault it is.

use std::any::Any;
use std::fmt;

use consort_units::{UnitError, closest};

/// A result with the SDK's [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What kind of failure it is, which decides the exit status and whether an instance lives on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    /// The script, a parameter or an input is wrong.
    Input,
    /// The request was sound, and the work failed.
    Run,
    /// Code broke its own rules. The instance is retired.
    Panic,
    /// The GPU is lost, and the run ends.
    Device,
    /// The user asked to stop.
    Cancelled,
}

/// A failure as the user is to read it. The host adds the engine's name, and the script's file and line.
#[derive(Clone, Debug)]
pub struct Error {
    /// Its kind.
    pub fault: Fault,
    /// The cause, in lower case and with no full stop.
    pub message: String,
    /// What to do about it.
    pub help: Option<String>,
    /// The parameter at fault, so that the message can point at its line.
    pub parameter: Option<String>,
}

impl Error {
    /// [`Error::input`] and [`Error::failed`] are the usual kinds.
    pub fn new(fault: Fault, message: impl Into<String>) -> Self {
        Self { fault, message: message.into(), help: None, parameter: None }
    }

    /// Refuses a wrong request.
    pub fn input(message: impl Into<String>) -> Self {
        Self::new(Fault::Input, message)
    }

    /// Reports that sound work failed.
    pub fn failed(message: impl Into<String>) -> Self {
        Self::new(Fault::Run, message)
    }

    /// Ends a call because the user has asked to stop.
    pub fn cancelled() -> Self {
        Self::new(Fault::Cancelled, "interrupted")
    }

    /// Refuses a name that is not among `known`, and suggests the nearest.
    pub fn unknown<'a>(what: &str, name: &str, known: impl IntoIterator<Item = &'a str>) -> Self {
        const MOST_LISTED: usize = 24;
        let known: Vec<_> = known.into_iter().collect();
        let help = match closest(name, known.iter().copied()) {
            Some(near) => format!("did you mean `{near}`?"),
            None if known.is_empty() => "there are none".to_owned(),
            None if known.len() > MOST_LISTED => {
                format!("choose from {}, …", known[..MOST_LISTED].join(", "))
            }
            None => format!("choose from {}", known.join(", ")),
        };
        Self::input(format!("unknown {what} `{name}`")).help(help)
    }

    /// From what `catch_unwind` caught.
    pub fn from_panic(payload: &(dyn Any + Send)) -> Self {
        let text =
            payload.downcast_ref::<String>().map(String::as_str).or(payload.downcast_ref::<&str>().copied());
        Self::new(Fault::Panic, text.unwrap_or("no message"))
    }

    /// Says what to do about it.
    #[must_use]
    pub fn help(mut self, help: impl Into<String>) -> Self {
        self.help = Some(help.into());
        self
    }

    /// Names the parameter at fault.
    #[must_use]
    pub fn parameter(mut self, name: &str) -> Self {
        self.parameter = Some(name.to_owned());
        self
    }

    /// Puts "`place`: " before the message.
    #[must_use]
    pub fn within(mut self, place: impl fmt::Display) -> Self {
        self.message = format!("{place}: {}", self.message);
        self
    }
}

impl From<UnitError> for Error {
    fn from(error: UnitError) -> Self {
        Self { help: error.help, ..Self::input(error.message) }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.message)?;
        self.help.iter().try_for_each(|help| write!(out, "\nhelp: {help}"))
    }
}

impl std::error::Error for Error {}

/// A size for messages, such as "1.5 GB".
pub fn byte_size(bytes: f64) -> String {
    const UNITS: [&str; 7] = ["B", "kB", "MB", "GB", "TB", "PB", "EB"];
    let step = ((bytes.max(1.0).log10() / 3.0) as usize).min(UNITS.len() - 1);
    let value = bytes / 1000f64.powi(step as i32);
    format!("{value:.*} {}", usize::from(step > 0 && value < 100.0), UNITS[step])
}

/// A number for messages, to seven significant digits.
pub fn rounded(number: f64) -> String {
    let number: f64 = format!("{number:.6e}").parse().unwrap_or(number);
    let is_plain = number == 0.0 || !number.is_finite() || (1e-4..1e7).contains(&number.abs());
    if is_plain { number.to_string() } else { format!("{number:e}") }
}
