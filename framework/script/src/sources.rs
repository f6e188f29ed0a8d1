//! The script and the modules that it imports.

use std::cell::RefCell;
use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use consort_formats::file::{Input, folder_of};
use consort_sdk::Error;
use rhai::{AST, Engine, EvalAltResult, Module, ModuleResolver, Position, Scope, Shared};

use crate::convert::{Outcome, raise};
use crate::session::Session;
use crate::tokens::Scanner;

/// Each file's text, kept for messages. Rhai knows a file by its path.
pub struct Sources {
    pub script: PathBuf,
    name: String,
    pub scanner: Rc<Scanner>,
    /// Text and SHA-256.
    files: RefCell<HashMap<PathBuf, (Rc<str>, String)>>,
    /// The functions that the files define.
    pub functions: RefCell<Vec<String>>,
}

impl Sources {
    pub fn new(script: &Path, name: &str) -> Self {
        let (scanner, files, functions) = Default::default();
        Self { script: script.to_owned(), name: name.to_owned(), scanner, files, functions }
    }

    pub fn compile(&self, engine: &Engine, path: &Path) -> Outcome<AST> {
        let input = Input::open(path).map_err(raise)?;
        let text: Rc<str> = input.text().map_err(raise)?.into();
        self.files.borrow_mut().insert(path.to_owned(), (text.clone(), input.sha256));
        self.scanner.reset();
        // The line that makes a script executable is not Rhai.
        let mut ast = engine
            .compile(text.strip_prefix("#!").map_or_else(|| text.to_string(), |rest| format!("//{rest}")))?;
        ast.set_source(&*path.to_string_lossy());
        self.functions.borrow_mut().extend(ast.iter_functions().map(|function| function.name.to_owned()));
        Ok(ast)
    }

    pub fn text(&self, path: &Path) -> Option<Rc<str>> {
        self.files.borrow().get(path).map(|(text, _)| text.clone())
    }

    /// A file's name in messages.
    pub fn name(&self, path: &Path) -> String {
        if path == self.script { self.name.clone() } else { path.display().to_string() }
    }

    /// The script's SHA-256, and the comment at its top.
    pub fn about_script(&self) -> (String, String) {
        let (text, sha256) = self.files.borrow().get(&self.script).cloned().unwrap_or_default();
        let comment =
            text.lines().skip_while(|line| line.starts_with("#!")).map_while(|line| line.strip_prefix("//"));
        (sha256, comment.map(|line| line.strip_prefix(' ').unwrap_or(line)).collect::<Vec<_>>().join("\n"))
    }
}

/// Finds `import "name"` beside the file that imports it.
pub struct Importer {
    session: Rc<Session>,
    /// None while a module is still running, when importing it again would never end.
    modules: RefCell<HashMap<PathBuf, Option<Shared<Module>>>>,
}

impl Importer {
    pub fn new(session: &Rc<Session>) -> Self {
        Self { session: session.clone(), modules: RefCell::default() }
    }
}

impl ModuleResolver for Importer {
    fn resolve(
        &self,
        engine: &Engine,
        importer: Option<&str>,
        name: &str,
        position: Position,
    ) -> Outcome<Shared<Module>> {
        let sources = &self.session.sources;
        let file = if name.ends_with(".rhai") { name.to_owned() } else { format!("{name}.rhai") };
        let path = folder_of(importer.map_or(&sources.script, Path::new)).join(file);
        let identity = path.canonicalize().unwrap_or_else(|_| path.clone());
        let inside = |error| {
            Box::new(EvalAltResult::ErrorInModule(path.to_string_lossy().into_owned(), error, position))
        };
        match self.modules.borrow().get(&identity) {
            Some(Some(module)) => return Ok(module.clone()),
            Some(None) => {
                let error =
                    Error::input(format!("the module \"{name}\" imports itself, perhaps through others"));
                return Err(inside(raise(error.help("move what they share into a module of its own"))));
            }
            None => {}
        }
        self.modules.borrow_mut().insert(identity.clone(), None);
        let module = sources
            .compile(engine, &path)
            .and_then(|ast| Module::eval_ast_as_new(Scope::new(), &ast, engine));
        self.modules.borrow_mut().remove(&identity);
        let module: Shared<Module> = module.map_err(inside)?.into();
        self.session.runtime.note_input(&path, &sources.files.borrow()[&path].1);
        self.modules.borrow_mut().insert(identity, Some(module.clone()));
        Ok(module)
    }
}
