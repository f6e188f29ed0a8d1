//! What the text of a script says about its functions and calls. This, `closure`, `lower` and `tokens`
//! are all that use Rhai's internals.

use std::cell::RefCell;
use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::rc::Rc;

use rhai::{AST, ASTFlags, ASTNode, Expr, FnCallExpr, ImmutableString, Module, Position, Shared, Stmt};

pub struct Function {
    pub file: PathBuf,
    /// A closure's captured variables come first.
    pub parameters: Vec<String>,
    pub body: Vec<Stmt>,
    /// What its own body calls, and the closures that it makes, each with its module's alias.
    pub calls: Vec<(String, String)>,
    pub properties: Vec<String>,
    /// Each with its module's alias.
    pub constants: Vec<(String, String)>,
    /// Whether it assigns, throws or asserts.
    pub has_effect: bool,
}

/// One step of `a.b[c].d()`.
#[derive(Clone, Copy)]
pub enum Link<'a> {
    Property(&'a ImmutableString, Position),
    Index(&'a Expr),
    Method(&'a FnCallExpr, Position),
}

/// A chain's start and its steps.
pub fn chain(expression: &Expr) -> (&Expr, Vec<Link<'_>>) {
    let (Expr::Dot(first, ..) | Expr::Index(first, ..)) = expression else { return (expression, Vec::new()) };
    let (mut links, mut parent, mut rest) = (Vec::new(), expression, &first.rhs);
    loop {
        let is_last_index = matches!(parent, Expr::Index(_, flags, _) if flags.contains(ASTFlags::BREAK));
        let (step, next) = match rest {
            Expr::Dot(pair, ..) | Expr::Index(pair, ..) if !is_last_index => (&pair.lhs, Some(&pair.rhs)),
            last => (last, None),
        };
        links.push(match (parent, step) {
            (Expr::Dot(..), Expr::Property(property, position)) => Link::Property(&property.2, *position),
            (Expr::Dot(..), Expr::MethodCall(call, position)) => Link::Method(call, *position),
            _ => Link::Index(step),
        });
        let Some(next) = next else { return (&first.lhs, links) };
        (parent, rest) = (rest, next);
    }
}

#[derive(Default)]
pub struct Syntax {
    library: AST,
    functions: RefCell<HashMap<String, Vec<Rc<Function>>>>,
    pub loop_variables: HashSet<String>,
    /// The name of the call at each place.
    pub calls: HashMap<Position, ImmutableString>,
    /// The calls whose values nothing uses.
    pub statements: HashSet<Position>,
    /// Each alias, and the name that `import` gives.
    pub imports: Vec<(String, String)>,
}

impl Syntax {
    pub fn add(&mut self, ast: &AST) {
        if ast.has_functions() {
            self.library.combine(ast.clone_functions_only());
            self.functions.take();
        }
        ast.walk(&mut |path| {
            if let Some(
                ASTNode::Stmt(Stmt::FnCall(call, position))
                | ASTNode::Expr(Expr::FnCall(call, position) | Expr::MethodCall(call, position)),
            ) = path.last()
            {
                self.calls.insert(*position, call.name.clone());
            }
            match path.last() {
                Some(ASTNode::Stmt(Stmt::For(parts, _))) => {
                    self.loop_variables
                        .extend([&parts.0].into_iter().chain(&parts.1).map(|ident| ident.name.to_string()));
                }
                Some(ASTNode::Stmt(Stmt::Import(parts, _))) => {
                    if let Expr::StringConstant(name, _) = &parts.0 {
                        self.imports.retain(|own| own.0 != parts.1.name || own.1 != *name);
                        self.imports.push((parts.1.name.to_string(), name.to_string()));
                    }
                }
                _ if is_used(path) => {}
                Some(ASTNode::Stmt(Stmt::FnCall(_, position))) => _ = self.statements.insert(*position),
                Some(ASTNode::Stmt(Stmt::Expr(expression))) => match chain(expression) {
                    (Expr::FnCall(_, position), links) if links.is_empty() => {
                        _ = self.statements.insert(*position)
                    }
                    (_, links) => {
                        if let Some(Link::Method(_, position)) = links.last() {
                            self.statements.insert(*position);
                        }
                    }
                },
                _ => {}
            }
            true
        });
    }

    /// For the lines after `line`, which other text is to take.
    pub fn forget_after(&mut self, line: usize) {
        self.calls.retain(|position, _| position.line() <= Some(line));
        self.statements.retain(|position| position.line() <= Some(line));
    }

    pub fn library(&self) -> &Shared<Module> {
        self.library.as_ref()
    }

    /// Those of a name, with any number of parameters.
    pub fn functions(&self, file: &Path, name: &str) -> Vec<Rc<Function>> {
        let read = |parameters: Vec<String>| {
            // Rhai shows a function's body only to a walk.
            let mut one = self.library.clone_functions_only();
            one.retain_functions(|_, _, own, count| own == name && count == parameters.len());
            let mut function = Function {
                file: file.to_owned(),
                parameters,
                body: Vec::new(),
                calls: Vec::new(),
                properties: Vec::new(),
                constants: Vec::new(),
                has_effect: false,
            };
            one.walk(&mut |path| {
                if let [ASTNode::Stmt(statement)] = path {
                    function.body.push((*statement).clone());
                }
                match path.last() {
                    Some(
                        ASTNode::Stmt(Stmt::FnCall(call, _))
                        | ASTNode::Expr(Expr::FnCall(call, _) | Expr::MethodCall(call, _)),
                    ) => {
                        function.calls.push((alias_of(call).to_owned(), call.name.to_string()));
                        function.has_effect |= call.name == "assert";
                    }
                    Some(ASTNode::Expr(Expr::Variable(variable, ..))) if !variable.2.is_empty() => {
                        function.constants.push((variable.2.root().to_owned(), variable.1.to_string()));
                    }
                    Some(ASTNode::Stmt(Stmt::Assignment(_))) => function.has_effect = true,
                    Some(ASTNode::Stmt(Stmt::Return(_, flags, _))) => {
                        function.has_effect |= flags.contains(ASTFlags::BREAK)
                    }
                    Some(ASTNode::Expr(Expr::DynamicConstant(value, _))) => {
                        function.calls.extend(
                            value
                                .read_lock::<rhai::FnPtr>()
                                .map(|pointer| (String::new(), pointer.fn_name().to_owned())),
                        );
                    }
                    Some(ASTNode::Expr(Expr::Property(property, _))) => {
                        function.properties.push(property.2.to_string())
                    }
                    _ => {}
                }
                true
            });
            Rc::new(function)
        };
        let all = || {
            let named = self.library.iter_functions().filter(|function| function.name == name);
            named
                .map(|function| read(function.params.iter().map(|&parameter| parameter.to_owned()).collect()))
                .collect()
        };
        self.functions.borrow_mut().entry(name.to_owned()).or_insert_with(all).clone()
    }
}

/// The module that a call names, or nothing.
pub fn alias_of(call: &FnCallExpr) -> &str {
    if call.namespace.is_empty() { "" } else { call.namespace.root() }
}

/// Whether a statement gives the value of a block or an `if` that is assigned, returned or passed on.
fn is_used(path: &[ASTNode]) -> bool {
    let ends =
        |block: &[Stmt], statement: &Stmt| block.last().is_some_and(|last| std::ptr::eq(last, statement));
    match path {
        [.., parent, ASTNode::Expr(Expr::Stmt(block)), ASTNode::Stmt(statement)] => {
            ends(block.statements(), statement)
                && !matches!(parent, ASTNode::Stmt(Stmt::Switch(..) | Stmt::Expr(_)))
        }
        [.., ASTNode::Stmt(Stmt::If(flow, _)), ASTNode::Stmt(statement)] => {
            (ends(flow.body.statements(), statement) || ends(flow.branch.statements(), statement))
                && is_used(&path[..path.len() - 1])
        }
        _ => false,
    }
}
