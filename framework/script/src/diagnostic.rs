//! Errors as the user reads them: the line, the cause and the fix.

use std::fmt;
use std::path::{Path, PathBuf};

use consort_sdk::units::{closest, suffixes};
use consort_sdk::{Error, Fault};
use rhai::{EvalAltResult as Rhai, LexError, ParseErrorType as Syntax, Position};

use crate::sources::Sources;

pub struct Diagnostic {
    pub error: Error,
    /// Where it happened, then the calls that led there.
    pub places: Vec<Place>,
}

pub struct Place {
    pub file: String,
    pub line: usize,
    pub column: usize,
    pub text: String,
}

/// An error, and where inside closures it arose.
#[derive(Clone)]
pub struct Traced {
    pub error: Error,
    pub trail: Vec<(PathBuf, Position)>,
}

/// A failure's cause, and the calls that led to it from `file` inwards.
pub fn unwind(
    mut failure: Rhai,
    file: &Path,
    sources: &Sources,
    functions: &[String],
) -> (Error, Vec<(PathBuf, Position)>) {
    let (mut file, mut trail) = (file.to_owned(), Vec::new());
    loop {
        trail.push((file.clone(), failure.position()));
        match failure {
            Rhai::ErrorInFunctionCall(_, source, inner, _) | Rhai::ErrorInModule(source, inner, _) => {
                file = if source.is_empty() { file } else { PathBuf::from(source) };
                failure = *inner;
            }
            Rhai::ErrorTerminated(thrown, _) if thrown.is::<Traced>() => {
                let Traced { error, trail: inner } = thrown.cast();
                return (error, [trail, inner].concat());
            }
            _ => return (explain(failure, sources, functions), trail),
        }
    }
}

impl Diagnostic {
    pub(crate) fn new(failure: Rhai, sources: &Sources, functions: &[String]) -> Self {
        let (mut error, trail) = unwind(failure, &sources.script, sources, functions);
        let mut places: Vec<_> =
            trail.iter().rev().filter_map(|(file, position)| place(sources, file, *position)).collect();
        if let Some((first, (file, _))) = places.first_mut().zip(trail.last()) {
            error
                .parameter
                .iter()
                .zip(sources.text(file))
                .for_each(|(name, text)| first.move_to_key(&text, name));
            error.help = error.help.take().or_else(|| first.hint());
        }
        places.dedup_by(|a, b| (&a.file, a.line) == (&b.file, b.line));
        Self { error, places }
    }

    /// `file:line`, if it has one.
    pub fn place(&self) -> Option<String> {
        self.places.first().map(|place| format!("{}:{}", place.file, place.line))
    }
}

impl From<Error> for Box<Diagnostic> {
    fn from(error: Error) -> Self {
        Box::new(Diagnostic { error, places: Vec::new() })
    }
}

fn place(sources: &Sources, file: &Path, position: Position) -> Option<Place> {
    let (text, line) = (sources.text(file)?, position.line()?);
    // An error at the very end lies past the last line.
    let (index, text) = text.lines().enumerate().take(line).last()?;
    let column = if index + 1 == line { position.position().unwrap_or(1) } else { text.chars().count() + 1 };
    Some(Place { file: sources.name(file), line: index + 1, column, text: text.to_owned() })
}

impl Place {
    /// Moves from a call to `name:` in the map that it was given, if that is in the same statement.
    fn move_to_key(&mut self, text: &str, name: &str) {
        for (index, line) in text.lines().enumerate().skip(self.line - 1) {
            let is_key = |&(at, _): &(usize, &str)| {
                !line[..at].ends_with(|c: char| c.is_alphanumeric() || c == '_')
                    && line[at + name.len()..].trim_start().starts_with(':')
            };
            if let Some((at, _)) = line.match_indices(name).find(is_key) {
                (self.line, self.column, self.text) =
                    (index + 1, line[..at].chars().count() + 1, line.to_owned());
                return;
            }
            if line.contains(';') {
                return;
            }
        }
    }

    /// Advice on habits from other languages, judged by the text at the error.
    fn hint(&self) -> Option<String> {
        let rest: Vec<_> = self.text.chars().skip(self.column.saturating_sub(1)).take(2).collect();
        let hint = match rest[..] {
            ['.', '0'..='9'] => "write a zero before the point: 0.5",
            ['#', second] if second != '{' => "comments start with //",
            ['\'', _] => "text goes in double quotes",
            ['“' | '”' | '„' | '‘' | '’', ..] => "write plain quotation marks: \"",
            ['−' | '–' | '—', ..] => "write a plain minus: -",
            ['\u{a0}' | '\u{200b}' | '\u{202f}', ..] => "this is no plain space, so type it again",
            _ => return None,
        };
        Some(hint.to_owned())
    }
}

fn explain(mut failure: Rhai, sources: &Sources, functions: &[String]) -> Error {
    failure.clear_position();
    match failure {
        Rhai::ErrorRuntime(thrown, _) | Rhai::ErrorTerminated(thrown, _) => {
            thrown.clone().try_cast::<Error>().unwrap_or_else(|| Error::input(thrown.to_string()))
        }
        Rhai::ErrorParsing(syntax, _) => explain_syntax(syntax),
        Rhai::ErrorFunctionNotFound(complaint, _) if complaint.contains("cannot be sorted") => {
            Error::input("`sort` cannot sort these values").help("write list = list.sorted()")
        }
        Rhai::ErrorFunctionNotFound(signature, _) => {
            let (name, types) = signature.split_once(" (").unwrap_or((&signature, ")"));
            let own = sources.functions.borrow();
            let known = || functions.iter().chain(own.iter()).map(String::as_str);
            let bare = name.rsplit("::").next().unwrap_or(name);
            match closest(bare, known()) {
                Some(near) if near != bare => Error::unknown("function", bare, [near]),
                Some(_) => Error::input(format!("`{name}` does not take ({}", plain_types(types)))
                    .help("check the number and order of its arguments"),
                None => Error::input(format!("there is no function {name}({}", plain_types(types))),
            }
        }
        Rhai::ErrorPropertyNotFound(name, _) => {
            Error::input(format!("the map has no `{name}`")).help("`.keys()` lists what it has")
        }
        Rhai::ErrorDotExpr(message, _) => explain_property(&message),
        Rhai::ErrorMismatchDataType(expected, found, _)
        | Rhai::ErrorMismatchOutputType(expected, found, _) => {
            let found = found.rsplit("::").next().unwrap_or_default().to_lowercase();
            let error =
                Error::input(format!("expected {}, found {}", plain_types(&expected), plain_types(&found)));
            match (expected.as_str(), found.as_str()) {
                ("bool", "array") => {
                    error.help("reduce it with .any() or .all(), and join masks with & and |")
                }
                ("i64", "f64") => error.help("make it whole, as with x.floor().to_int()"),
                _ => error,
            }
        }
        Rhai::ErrorStackOverflow(_) => {
            Error::input("functions call each other too deeply").help("check that the recursion ends")
        }
        Rhai::ErrorVariableNotFound(name, _) => explain_syntax(Syntax::VariableUndefined(name)),
        Rhai::ErrorDataRace(..) => {
            Error::input("a closure captures the list or map through which this call is made")
                .help("take the engine or simulation out of it first, as in let sim = model.sim;")
        }
        Rhai::ErrorSystem(..) => Error::new(Fault::Run, failure.to_string()),
        other => Error::input(lower_first(&plain_types(&other.to_string()))),
    }
}

fn explain_syntax(syntax: Syntax) -> Error {
    match syntax {
        Syntax::BadInput(LexError::ImproperSymbol(_, refusal)) if refusal.contains('\n') => {
            let (cause, fix) = refusal.split_once('\n').unwrap_or_default();
            Error::input(cause).help(fix)
        }
        Syntax::VariableUndefined(name) if suffixes().contains(&name) => {
            Error::input(format!("unknown variable `{name}`")).help(format!(
                "a unit follows a number, as in 1.{name} or 1.with_unit(\"kcal/mol\"); a variable needs `let`"
            ))
        }
        Syntax::VariableUndefined(name) => Error::input(format!("unknown variable `{name}`"))
            .help("check its spelling, or declare it with `let`; a `fn` sees only its own arguments"),
        Syntax::AssignmentToInvalidLHS(_) => Error::input("this cannot be assigned to").help(
            "after a call, write selection.set(\"field\", value), or keep the selection in a variable first",
        ),
        Syntax::Reserved(word) => Error::input(format!("`{word}` is reserved in Rhai"))
            .help(format!("choose another name, or as a map's key write \"{word}\"")),
        other => Error::input(lower_first(&other.to_string())),
    }
}

/// Rhai says: Unknown property 'NAME' - a getter is not registered for type 'TYPE'.
fn explain_property(message: &str) -> Error {
    match message.split('\'').collect::<Vec<_>>()[..] {
        [_, name, _, "i64" | "f64" | "array", _] => {
            match closest(name, suffixes().iter().map(String::as_str)) {
                Some(near) => Error::unknown("unit", name, [near]),
                None => Error::input(format!("unknown unit `{name}`"))
                    .help("write a compound unit as .with_unit(\"m/s\"), and a call with its brackets"),
            }
        }
        [_, name, _, kind, _] => {
            Error::input(format!("a value of type {} has no `{name}`", plain_types(kind)))
        }
        _ => Error::input(lower_first(message)),
    }
}

fn plain_types(text: &str) -> String {
    text.replace("&str | ImmutableString | String", "text").replace("i64", "integer").replace("f64", "number")
}

fn lower_first(text: &str) -> String {
    let mut letters = text.chars();
    letters.next().into_iter().flat_map(char::to_lowercase).chain(letters).collect()
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        const WIDEST: usize = 160;
        const MOST_CALLERS: usize = 4;
        write!(out, "error: {}", self.error.message)?;
        if let Some((Place { file, line, column, text }, callers)) = self.places.split_first() {
            let skipped = column.saturating_sub(WIDEST);
            let shown: String = text.replace('\t', " ").chars().skip(skipped).take(2 * WIDEST).collect();
            let (margin, column_shown) = (" ".repeat(line.to_string().len()), column - skipped);
            write!(
                out,
                "\n{margin}--> {file}:{line}:{column}\n{line} | {shown}\n{margin} | {:>column_shown$}",
                "^"
            )?;
            for caller in callers.iter().take(MOST_CALLERS) {
                write!(out, "\n{margin} = reached from {}:{}", caller.file, caller.line)?;
            }
        }
        self.error.help.iter().try_for_each(|help| write!(out, "\nhelp: {help}"))
    }
}
