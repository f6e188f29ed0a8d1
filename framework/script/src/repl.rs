//! A script that is typed a piece at a time.

use std::rc::Rc;

use consort_host::monitor;
use consort_sdk::units::suffixes;
use rhai::{AST, Dynamic, Engine, LexError, ParseErrorType, Scope};

use crate::convert::{Outcome, raise};
use crate::selection::Selection;
use crate::session::Session;
use crate::{Diagnostic, Finished, Job};

const KEYWORDS: [&str; 11] =
    ["let", "const", "if", "else", "for", "while", "fn", "import", "true", "false", "print"];

pub struct Repl {
    scope: Scope<'static>,
    /// The imports so far, on one line, which each later piece begins with.
    imports: String,
    /// All that has been typed. It counts as one file, so that a message can show an earlier line.
    history: String,
    session: Rc<Session>,
    engine: Rc<Engine>,
}

impl Repl {
    pub fn start(job: Job) -> Self {
        let (session, engine) = Session::start(job);
        Self { scope: Scope::new(), imports: String::new(), history: String::new(), session, engine }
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

    /// Runs some statements, and gives the last one's value as text unless it is nothing.
    pub fn evaluate(&mut self, text: &str) -> Result<Option<String>, Box<Diagnostic>> {
        monitor::forget_stop();
        self.session.is_fatal.set(false);
        let session = self.session.clone();
        let result = session.runtime.timed("script", || self.run(text));
        monitor::forget_stop();
        // What was recorded can be opened at once.
        let flushed = session.folder.borrow_mut().as_mut().map_or(Ok(()), |folder| folder.flush());
        result
            .and_then(|shown| flushed.map(|()| shown).map_err(raise))
            .map_err(|failure| session.diagnose(*failure))
    }

    fn run(&mut self, text: &str) -> Outcome<Option<String>> {
        let (sources, padded) = (
            &self.session.sources,
            format!("{}{}{text}", self.imports, "\n".repeat(self.history.lines().count())),
        );
        self.history += text.trim_end_matches('\n');
        self.history.push('\n');
        let own =
            sources.add(&self.engine, &self.scope, &sources.script, &self.history, String::new(), &padded)?;
        self.session
            .parameters
            .borrow_mut()
            .expect(sources.scanner.parameter_names(), self.session.mode)
            .map_err(raise)?;
        let mut ast = AST::new(own.statements().iter().cloned(), sources.library(&sources.script));
        ast.set_source(&*sources.script.to_string_lossy());
        let value: Dynamic = self.engine.eval_ast_with_scope(&mut self.scope, &ast)?;
        self.imports = sources
            .imports(&sources.script)
            .iter()
            .map(|(alias, name)| format!("import {name:?} as {alias};"))
            .collect();
        if value.is_unit() || text.trim_end().ends_with(';') {
            return Ok(None);
        }
        let mut scope = Scope::new();
        scope.push_dynamic("value", value);
        self.engine.eval_with_scope(&mut scope, "`${value}`").map(Some)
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
