//! The script and the modules that it imports.

use std::cell::RefCell;
use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};
use std::rc::Rc;

use consort_formats::file::{Input, folder_of};
use consort_host::Origin;
use consort_sdk::Error;
use rhai::{
    AST, Engine, EvalAltResult, FnPtr, GlobalRuntimeState, Module, ModuleResolver, Position, Scope, Shared,
};

use crate::convert::{Outcome, raise};
use crate::session::Session;
use crate::syntax::{Function, Syntax};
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
    syntax: RefCell<BTreeMap<PathBuf, Syntax>>,
    /// The file and the module that each file gets for each name that it imports.
    imported: RefCell<HashMap<(PathBuf, String), Imported>>,
}

/// A module and its file.
type Imported = (PathBuf, Shared<Module>);

impl Sources {
    pub fn new(script: &Path, name: &str) -> Self {
        let (scanner, files, functions, syntax, imported) = Default::default();
        Self { script: script.to_owned(), name: name.to_owned(), scanner, files, functions, syntax, imported }
    }

    pub fn compile(&self, engine: &Engine, path: &Path) -> Outcome<AST> {
        self.compile_input(engine, path, &Input::open(path).map_err(raise)?)
    }

    fn compile_input(&self, engine: &Engine, path: &Path, input: &Input) -> Outcome<AST> {
        let text = input.text().map_err(raise)?;
        // The line that makes a script executable is not Rhai.
        let code = text.strip_prefix("#!").map_or_else(|| text.to_string(), |rest| format!("//{rest}"));
        self.add(engine, &Scope::new(), path, &text, input.sha256.clone(), &code)
    }

    /// Compiles `code`, which is all of a file's `text` or its newest part.
    pub fn add(
        &self,
        engine: &Engine,
        scope: &Scope,
        path: &Path,
        text: &str,
        sha256: String,
        code: &str,
    ) -> Outcome<AST> {
        self.files.borrow_mut().insert(path.to_owned(), (text.into(), sha256));
        self.scanner.reset();
        let mut ast = engine.compile_with_scope(scope, code)?;
        ast.set_source(&*path.to_string_lossy());
        self.functions.borrow_mut().extend(ast.iter_functions().map(|function| function.name.to_owned()));
        self.syntax.borrow_mut().entry(path.to_owned()).or_default().add(&ast);
        Ok(ast)
    }

    pub fn add_again(&self, file: &Path, ast: &AST) {
        self.syntax.borrow_mut().get_mut(file).into_iter().for_each(|own| own.add(ast));
    }

    pub fn forget_after(&self, file: &Path, line: usize) {
        self.syntax.borrow_mut().get_mut(file).into_iter().for_each(|own| own.forget_after(line));
    }

    fn with_syntax<T: Default>(&self, file: &Path, borrower: impl FnOnce(&Syntax) -> T) -> T {
        self.syntax.borrow().get(file).map(borrower).unwrap_or_default()
    }

    /// All the functions of a file.
    pub fn library(&self, file: &Path) -> Shared<Module> {
        self.with_syntax(file, |syntax| syntax.library().clone())
    }

    /// The file that has a call, if `file` has not. For a closure that a module calls, Rhai names the module.
    pub fn true_file(&self, file: &Path, position: Position, name: &str) -> Option<PathBuf> {
        let (syntax, has_it) =
            (self.syntax.borrow(), |own: &Syntax| own.calls.get(&position).is_some_and(|own| own == name));
        let others = syntax.iter().filter(|_| syntax.len() > 1 && !syntax.get(file).is_some_and(has_it));
        others.into_iter().find(|(_, own)| has_it(own)).map(|(file, _)| file.clone())
    }

    pub fn is_statement(&self, file: &Path, call: Position) -> bool {
        self.with_syntax(file, |syntax| syntax.statements.contains(&call))
    }

    pub fn is_loop_variable(&self, file: &Path, name: &str) -> bool {
        self.with_syntax(file, |syntax| syntax.loop_variables.contains(name))
    }

    /// Each alias of a file that stands for a module, and the name that it was imported by.
    pub fn imports(&self, file: &Path) -> BTreeMap<String, String> {
        let all = self.with_syntax(file, |syntax| syntax.imports.clone());
        all.into_iter()
            .filter(|(_, name)| self.imported.borrow().contains_key(&(file.to_owned(), name.clone())))
            .collect()
    }

    /// What an alias stands for in a file.
    pub fn module(&self, file: &Path, alias: &str) -> Option<Imported> {
        let name = self.imports(file).remove(alias)?;
        self.imported.borrow().get(&(file.to_owned(), name)).cloned()
    }

    /// The functions that `alias::name` may mean in a file.
    pub fn functions_in(&self, file: &Path, alias: &str, name: &str) -> Vec<Rc<Function>> {
        let file = if alias.is_empty() {
            Some(file.to_owned())
        } else {
            self.module(file, alias).map(|(file, _)| file)
        };
        file.map(|file| self.with_syntax(&file, |syntax| syntax.functions(&file, name))).unwrap_or_default()
    }

    /// A pointer to a function does not say which file that is in. Those of `file` come first.
    pub fn functions_anywhere(&self, file: &Path, name: &str) -> Vec<Rc<Function>> {
        let others: Vec<_> = self.syntax.borrow().keys().filter(|own| *own != file).cloned().collect();
        let found = std::iter::once(file)
            .chain(others.iter().map(PathBuf::as_path))
            .map(|file| self.functions_in(file, "", name));
        found.into_iter().find(|functions| !functions.is_empty()).unwrap_or_default()
    }

    /// `more` is how many arguments it is to be given, if that is known.
    pub fn pointed_to(
        &self,
        file: &Path,
        pointer: &FnPtr,
        more: Option<usize>,
    ) -> consort_sdk::Result<Rc<Function>> {
        let (mut functions, captured) =
            (self.functions_anywhere(file, pointer.fn_name()), pointer.curry().len());
        functions.retain(|function| function.parameters.len() >= captured);
        functions.sort_by_key(|function| {
            (more != Some(function.parameters.len() - captured), function.parameters.len())
        });
        let name = pointer.fn_name();
        functions.into_iter().next().ok_or_else(|| {
            Error::input(format!("`{name}` is not one of the script's own functions"))
                .help(format!("write |x| {name}(x)"))
        })
    }

    /// The interpreter's state, as a function of `file` needs it.
    pub fn state_for(&self, file: &Path, state: &GlobalRuntimeState) -> GlobalRuntimeState {
        let mut state = state.clone();
        state.lib.insert(0, self.library(file));
        state.source = Some((&*file.to_string_lossy()).into());
        for (alias, _) in self.imports(file) {
            self.module(file, &alias)
                .into_iter()
                .for_each(|(_, module)| state.push_import(alias.clone(), module));
        }
        state
    }

    pub fn text(&self, path: &Path) -> Option<Rc<str>> {
        self.files.borrow().get(path).map(|(text, _)| text.clone())
    }

    /// A file's name in messages.
    pub fn name(&self, path: &Path) -> String {
        // A workflow's modules go by their place beside it, and not in the cache.
        let unpacked_in = self.script.ancestors().nth(2).filter(|_| self.script != Path::new(&self.name));
        let inside = unpacked_in.and_then(|folder| path.strip_prefix(folder).ok()).unwrap_or(path);
        if path == self.script { self.name.clone() } else { inside.display().to_string() }
    }

    /// The script's SHA-256, and the comment at its top.
    pub fn about_script(&self) -> (String, String) {
        let (text, sha256) = self.files.borrow().get(&self.script).cloned().unwrap_or_default();
        let comment =
            text.lines().skip_while(|line| line.starts_with("#!")).map_while(|line| line.strip_prefix("//"));
        (sha256, comment.map(|line| line.strip_prefix(' ').unwrap_or(line)).collect::<Vec<_>>().join("\n"))
    }
}

/// Finds `import "name"` beside the file that imports it, `"plugin:NAME/path"` among a plugin's scripts, and
/// `"consort:name"` among the bundled modules.
pub struct Importer {
    session: Rc<Session>,
    /// None while a module is still running, when importing it again would never end.
    modules: RefCell<HashMap<PathBuf, Option<Imported>>>,
}

impl Importer {
    pub fn new(session: &Rc<Session>) -> Self {
        Self { session: session.clone(), modules: RefCell::default() }
    }

    /// Where a module is, and its contents if it is in the binary.
    fn find(&self, importer: &Path, name: &str) -> consort_sdk::Result<(PathBuf, Option<&'static [u8]>)> {
        let stem = name.strip_suffix(".rhai").unwrap_or(name);
        let bundled = |folder: &str, wanted: &str| {
            let all = self.session.bundled.iter().filter_map(|(path, bytes)| {
                Some((path.strip_prefix(folder)?.strip_prefix('/')?.strip_suffix(".rhai")?, *bytes))
            });
            let found = all.clone().find(|own| own.0 == wanted).map(|own| (stem.into(), Some(own.1)));
            found.ok_or_else(|| Error::unknown("module", wanted, all.map(|own| own.0)))
        };
        match stem.split_once(':') {
            Some(("consort", module)) => bundled("modules", module),
            Some(("plugin", rest)) => {
                let (plugin, path) = rest.split_once('/').unwrap_or((rest, ""));
                match self.session.registry.plugin(plugin)? {
                    own if own.origin == Origin::Bundled => bundled(plugin, path),
                    own => Ok((own.script(&format!("{path}.rhai"))?, None)),
                }
            }
            _ => match importer.parent().and_then(Path::to_str).filter(|own| own.starts_with("plugin:")) {
                Some(folder) => self.find(Path::new(""), &format!("{folder}/{stem}")),
                None => Ok((folder_of(importer).join(format!("{stem}.rhai")), None)),
            },
        }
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
        let importer = importer.map_or(sources.script.as_path(), Path::new);
        let (path, contents) = self.find(importer, name).map_err(|error| {
            Box::new(EvalAltResult::ErrorInModule(name.to_owned(), raise(error), position))
        })?;
        let noted = |found: &Imported| {
            sources.imported.borrow_mut().insert((importer.to_owned(), name.to_owned()), found.clone());
            Ok(found.1.clone())
        };
        let identity = path.canonicalize().unwrap_or_else(|_| path.clone());
        let inside = |error| {
            Box::new(EvalAltResult::ErrorInModule(path.to_string_lossy().into_owned(), error, position))
        };
        match self.modules.borrow().get(&identity) {
            Some(Some(found)) => return noted(found),
            Some(None) => {
                let error =
                    Error::input(format!("the module \"{name}\" imports itself, perhaps through others"));
                return Err(inside(raise(error.help("move what they share into a module of its own"))));
            }
            None => {}
        }
        self.modules.borrow_mut().insert(identity.clone(), None);
        let input = contents
            .map_or_else(|| Input::open(&path), |own| Ok(Input::from_bytes(&path.to_string_lossy(), own)));
        let module = input
            .map_err(raise)
            .and_then(|input| sources.compile_input(engine, &path, &input))
            .and_then(|ast| Module::eval_ast_as_new(Scope::new(), &ast, engine));
        self.modules.borrow_mut().remove(&identity);
        let module: Shared<Module> = module.map_err(inside)?.into();
        self.session.runtime.note_input(&path, &sources.files.borrow()[&path].1);
        self.session.check_inputs().map_err(raise)?;
        self.modules.borrow_mut().insert(identity, Some((path.clone(), module.clone())));
        noted(&(path.clone(), module))
    }
}
