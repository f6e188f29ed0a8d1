//! A script that is typed a piece at a time.

use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use consort_formats::Datum;
use consort_host::{check_name, monitor};
use consort_sdk::Error;
use consort_sdk::units::suffixes;
use rhai::{AST, Dynamic, Engine, LexError, ParseErrorType, Scope};

use crate::convert::{Outcome, is_data, raise, to_datum, to_dynamic};
use crate::selection::Selection;
use crate::session::Session;
use crate::{Diagnostic, Finished, Job};

const KEYWORDS: [&str; 11] =
    ["let", "const", "if", "else", "for", "while", "fn", "import", "true", "false", "print"];

/// Rhai counts no more.
const MOST_LINES: usize = 65_000;

pub struct Repl {
    scope: Scope<'static>,
    /// The imports so far, on one line, which each later piece begins with.
    imports: String,
    /// The pieces so far. They count as one file, so that a message can show an earlier line.
    history: String,
    /// The last line of each.
    ends: Vec<usize>,
    /// A program's pieces that have functions, closures or imports, since it may send each thousands of times.
    compiled: HashMap<String, AST>,
    session: Rc<Session>,
    engine: Rc<Engine>,
}

/// What a piece gives to a program.
pub enum Value {
    Data(Datum),
    /// Something that cannot leave the interpreter, as it prints.
    Other(String),
}

impl Repl {
    pub fn start(job: Job) -> Self {
        let ((session, engine), (scope, imports, history, ends, compiled)) =
            (Session::start(job), Default::default());
        Self { scope, imports, history, ends, compiled, session, engine }
    }

    /// Whether the text stops inside brackets or a statement, so that more lines should follow.
    pub fn is_unfinished(&self, text: &str) -> bool {
        self.session.sources.scanner.reset();
        let Err(error) = self.engine.compile_with_scope(&self.scope, format!("{}{text}", self.imports))
        else {
            return false;
        };
        match error.err_type() {
            ParseErrorType::UnexpectedEOF | ParseErrorType::BadInput(LexError::UnterminatedString)
                if !text.ends_with("\n\n") =>
            {
                true
            }
            ParseErrorType::MissingToken(..) => {
                self.session.sources.scanner.is_inside_brackets()
                    && error.position().line() >= Some(text.lines().count())
                    && !text.ends_with("\n\n")
            }
            _ => false,
        }
    }

    /// Runs what a person has typed, and gives the last statement's value as text unless it is nothing.
    pub fn evaluate(&mut self, text: &str) -> Result<Option<String>, Box<Diagnostic>> {
        monitor::forget_stop();
        self.attempt(|own| {
            let ast = own.compile(text);
            own.remember(text);
            let value = own.run(&ast?, text)?;
            (!value.is_unit()).then(|| own.show(value)).transpose()
        })
    }

    /// Runs what a program has sent, with some variables that last only as long. Lines count from the start of their piece.
    pub fn compute(&mut self, text: &str, lent: Vec<(String, Datum)>) -> Result<Value, Box<Diagnostic>> {
        lent.iter().try_for_each(|own| check_name(&own.0))?;
        let (first, count) = (self.scope.len(), lent.len());
        lent.into_iter().for_each(|(name, value)| _ = self.scope.push_dynamic(name, to_dynamic(value)));
        let result = self.attempt(|own| {
            let ast = own.compile_once(text)?;
            own.engine.eval_ast_with_scope(&mut own.scope, &ast).and_then(|value| {
                match value_of(value, text) {
                    value if is_data(&value, 0) => to_datum(&value).map(Value::Data).map_err(raise),
                    other => own.show(other).map(Value::Other),
                }
            })
        });
        if count > 0 {
            let entries = std::mem::take(&mut self.scope).into_iter().enumerate();
            for (_, (name, value, _)) in entries.filter(|own| !(first..first + count).contains(&own.0)) {
                self.scope.push_dynamic(name, value);
            }
        }
        self.tidy(first);
        result.map_err(|mut failure| {
            let name = self.session.sources.name(&self.session.sources.script);
            for place in failure.places.iter_mut().filter(|own| own.file == name) {
                place.line -= self.ends.iter().rfind(|&&end| end < place.line).unwrap_or(&0);
            }
            failure
        })
    }

    /// Assigns to a variable, which is made if there is none.
    pub fn set(&mut self, name: &str, value: Datum) -> consort_sdk::Result<()> {
        check_name(name)?;
        if self.scope.is_constant(name) == Some(true) {
            return Err(Error::input(format!("`{name}` is a constant")));
        } else if let Some(mut shared) = self.scope.get_mut(name).and_then(|own| own.write_lock::<Dynamic>())
        {
            *shared = to_dynamic(value);
            return Ok(());
        }
        self.scope.push_dynamic(name, to_dynamic(value));
        Ok(())
    }

    fn attempt<T>(&mut self, work: impl FnOnce(&mut Self) -> Outcome<T>) -> Result<T, Box<Diagnostic>> {
        let session = self.session.clone();
        session.is_fatal.set(false);
        let result = session.runtime.timed("script", || work(self));
        monitor::forget_stop();
        // What was recorded can be opened at once.
        let flushed = session.folder.borrow_mut().as_mut().map_or(Ok(()), |folder| folder.flush());
        result
            .and_then(|value| flushed.map(|()| value).map_err(raise))
            .map_err(|failure| session.diagnose(*failure))
    }

    fn lines(&self) -> usize {
        self.ends.last().copied().unwrap_or(0)
    }

    fn remember(&mut self, text: &str) {
        let text = text.trim_end_matches('\n');
        self.ends.push(self.lines() + text.split('\n').count());
        self.history.extend([text, "\n"]);
    }

    /// Gives a piece's statements, as if it followed the history.
    fn compile(&self, text: &str) -> Outcome<AST> {
        let (sources, lines) = (&self.session.sources, self.lines());
        if lines + text.lines().count() > MOST_LINES {
            return Err(raise(
                Error::input(format!(
                    "the interpreter holds over {MOST_LINES} lines of functions and closures"
                ))
                .help("pass values as variables, so that the text stays the same"),
            ));
        }
        let (whole, padded) =
            (self.history.clone() + text, format!("{}{}{text}", self.imports, "\n".repeat(lines)));
        sources.forget_after(&sources.script, lines);
        let mut ast =
            sources.add(&self.engine, &self.scope, &sources.script, &whole, String::new(), &padded)?;
        let names = sources.scanner.parameter_names();
        self.session.parameters.borrow_mut().expect(names, self.session.mode).map_err(raise)?;
        ast.set_source(&*sources.script.to_string_lossy());
        Ok(ast)
    }

    fn with_library(&self, ast: &AST) -> AST {
        let sources = &self.session.sources;
        let mut whole = AST::new(ast.statements().iter().cloned(), sources.library(&sources.script));
        whole.set_source(&*sources.script.to_string_lossy());
        whole
    }

    /// The history gets only the pieces that later ones may need.
    fn compile_once(&mut self, text: &str) -> Outcome<AST> {
        let key = format!("{}\n{text}", self.imports);
        if let Some(ast) = self.compiled.get(&key) {
            // Other pieces may have taken the names of its functions and modules.
            if text.contains("import") || ast.iter_functions().any(|own| !own.name.contains('$')) {
                self.session.sources.add_again(&self.session.sources.script, ast);
            }
            return Ok(self.with_library(ast));
        }
        let ast = self.compile(text)?;
        let whole = self.with_library(&ast);
        if ast.has_functions() || text.contains("import") {
            self.remember(text);
            self.compiled.insert(key, ast);
        }
        Ok(whole)
    }

    fn run(&mut self, ast: &AST, text: &str) -> Outcome<Dynamic> {
        let (first, ast) = (self.scope.len(), self.with_library(ast));
        let value = self.engine.eval_ast_with_scope(&mut self.scope, &ast);
        self.tidy(first);
        value.map(|value| value_of(value, text))
    }

    /// Notes what a piece has imported, and frees what its variables, from the `first` on, have hidden.
    fn tidy(&mut self, first: usize) {
        let (sources, all) = (&self.session.sources, self.scope.len());
        let imports = sources.imports(&sources.script);
        self.imports = imports.iter().map(|(alias, name)| format!("import {name:?} as {alias};")).collect();
        if all > first && self.scope.iter_raw().map(|own| own.0).collect::<HashSet<_>>().len() < all {
            self.scope = self.scope.clone_visible();
        }
    }

    fn show(&self, value: Dynamic) -> Outcome<String> {
        let mut scope = Scope::new();
        scope.push_dynamic("value", value);
        self.engine.eval_with_scope(&mut scope, "`${value}`")
    }

    /// Where the word that `line` ends in starts, and what it might become.
    pub fn complete(&self, line: &str) -> (usize, Vec<String>) {
        fn last_word(text: &str) -> &str {
            &text[text.trim_end_matches(|c: char| c.is_alphanumeric() || c == '_').len()..]
        }
        let word = last_word(line);
        let before = &line[..line.len() - word.len()];
        let functions =
            self.session.functions().iter().cloned().chain(self.session.sources.functions.borrow().clone());
        let mut names: Vec<String> = match before.strip_suffix('.').map(last_word) {
            None if before.ends_with("add(\"") => {
                self.session.registry.engines().map(|engine| engine.manifest().name.clone()).collect()
            }
            None => self
                .scope
                .iter_raw()
                .map(|(name, ..)| name.to_owned())
                .chain(KEYWORDS.map(str::to_owned))
                .chain(functions)
                .collect(),
            Some(number) if number.starts_with(|c: char| c.is_ascii_digit()) => suffixes().to_vec(),
            Some(owner) => match self.scope.get(owner).map(Dynamic::flatten_clone) {
                Some(value) if value.is::<Selection>() => {
                    let member = value.cast::<Selection>().member;
                    let manifest =
                        member.engine.as_ref().map(|engine| engine.manifest().clone()).unwrap_or_default();
                    let fields = member
                        .contents()
                        .map(|contents| contents.fields.clone())
                        .unwrap_or_default()
                        .into_iter()
                        .map(|field| field.name);
                    let declared = manifest
                        .parameters
                        .into_iter()
                        .map(|own| own.name)
                        .chain(manifest.commands.into_iter().map(|own| own.name));
                    fields.chain(declared).chain(crate::engines::method_names().map(str::to_owned)).collect()
                }
                Some(value) if value.is::<crate::time::SimulationHandle>() => {
                    crate::time::SIMULATION_WORDS.map(str::to_owned).into()
                }
                Some(value) if value.is_map() => {
                    value.cast::<rhai::Map>().keys().map(ToString::to_string).collect()
                }
                Some(value) if value.is::<consort_formats::Table>() => value
                    .cast::<consort_formats::Table>()
                    .columns()
                    .iter()
                    .map(|(name, _)| name.clone())
                    .chain(functions)
                    .collect(),
                _ => functions.collect(),
            },
        };
        names.retain(|name| name.starts_with(word) && !name.contains('$'));
        names.sort();
        names.dedup();
        (before.len(), names)
    }

    pub fn finish(&self) -> Finished {
        self.session.finish(Ok(()))
    }
}

/// A piece that ends in a semicolon gives nothing.
fn value_of(value: Dynamic, text: &str) -> Dynamic {
    if text.trim_end().ends_with(';') { Dynamic::UNIT } else { value }
}
