//! Blocks, branches, loops and assignments. Each runs for the elements that are active.

use consort_expr::{Binary, Node, Unary};
use consort_sdk::{Error, Result};
use rhai::{ASTFlags, Expr, FlowControl, Stmt};

use super::term::plain;
use super::{Lock, Lowering, MOST_CHECKS, MOST_TURNS, Term, Variable, unsupported};
use crate::convert::{items, to_dynamic};
use crate::fields::FieldHandle;
use crate::syntax::{Link, chain};

impl Lowering {
    pub(super) fn block(&mut self, statements: &[Stmt]) -> Result<Term> {
        let (outer, mut last) = (self.frame().variables.len(), Term::nothing());
        for statement in statements {
            if self.formula.graph.value(self.active) == Some(0.0) {
                break;
            }
            let result = self.statement(statement);
            last = self.at(statement.position(), result)?;
        }
        self.frame().variables.truncate(outer);
        Ok(last)
    }

    fn declare(&mut self, name: &str, value: Term) {
        let scope = self.active;
        self.frame().variables.push(Variable { name: name.to_owned(), value, scope, lock: None });
    }

    fn statement(&mut self, statement: &Stmt) -> Result<Term> {
        let bounded = "write a `for` with a fixed bound, and `break` out of it";
        match statement {
            Stmt::Expr(expression) => return self.expression(expression),
            Stmt::FnCall(call, position) => return self.call(call, None, *position),
            Stmt::Block(block) => return self.block(block.statements()),
            Stmt::If(flow, _) => return self.branch(flow),
            Stmt::Noop(_) => {}
            Stmt::Share(names) => {
                for (name, _) in names.iter() {
                    let variable = self
                        .frame()
                        .variables
                        .iter_mut()
                        .rfind(|variable| variable.name == name.name.as_str());
                    variable
                        .into_iter()
                        .for_each(|variable| variable.lock = variable.lock.or(Some(Lock::Shared)));
                }
            }
            Stmt::Var(parts, ..) => {
                self.expression(&parts.1).map(|value| self.declare(&parts.0.name, value))?
            }
            Stmt::Assignment(parts) => {
                let (operator, sides) = &**parts;
                let mut value = self.expression(&sides.rhs)?;
                if let Some((.., symbol)) = operator.get_op_assignment_info() {
                    self.is_updating = true;
                    let old = self.expression(&sides.lhs);
                    self.is_updating = false;
                    let old = old?;
                    value = self.function(symbol, vec![old, value])?;
                }
                self.assign(&sides.lhs, value)?;
            }
            Stmt::For(parts, _) => {
                self.unroll(&parts.0.name, parts.1.as_ref().map(|counter| counter.name.as_str()), &parts.2)?
            }
            Stmt::BreakLoop(None, flags, _) => {
                let (active, kind) = (self.leave(), usize::from(!flags.contains(ASTFlags::BREAK)));
                let open = self
                    .frames
                    .last_mut()
                    .and_then(|frame| frame.loops.last_mut())
                    .ok_or_else(|| unsupported("a jump out of a closure"))?;
                open[kind] = self.formula.graph.binary(Binary::Or, open[kind], active);
            }
            Stmt::Return(value, flags, _) => {
                let value = value.as_ref().map_or(Ok(Term::nothing()), |value| self.expression(value))?;
                if flags.contains(ASTFlags::BREAK) {
                    let never = self.formula.graph.flag(false);
                    self.require(never, Error::failed(value.datum("what is thrown")?.to_string()))?;
                    self.leave();
                } else {
                    let (active, earlier) = (self.leave(), self.frame().returned.take());
                    let returned =
                        earlier.map_or(value.clone(), |earlier| self.merge(active, value, earlier));
                    self.frame().returned = Some(returned);
                }
            }
            Stmt::While(..) | Stmt::Do(..) => {
                return Err(Error::input("a loop that may never end cannot be compiled").help(bounded));
            }
            Stmt::Switch(..) => return Err(unsupported("`switch`").help("write `if` and `else if`")),
            Stmt::TryCatch(..) => return Err(unsupported("`try`")),
            _ => return Err(unsupported("this statement")),
        }
        Ok(Term::nothing())
    }

    /// Fails the run at the first active element for which a condition does not hold.
    pub(super) fn require(&mut self, condition: Node, complaint: Error) -> Result<()> {
        if !self.may_write {
            return Err(Error::input("only a closure given to `each` can throw or assert"));
        } else if self.formula.store_count() == MOST_CHECKS {
            return Err(Error::input(format!(
                "a closure can throw or assert in at most {MOST_CHECKS} places, with its loops unrolled"
            )));
        }
        self.formula.require(condition, self.active, complaint)
    }

    /// Makes no element active, and gives those that were.
    fn leave(&mut self) -> Node {
        std::mem::replace(&mut self.active, self.formula.graph.flag(false))
    }

    /// Runs `work` for the active elements for which a condition holds. Gives its value, those of them
    /// that are still active, and whether that is all of them.
    pub(super) fn only_where(
        &mut self,
        condition: Node,
        work: impl FnOnce(&mut Self) -> Result<Term>,
    ) -> Result<(Term, Node, bool)> {
        let start = self.formula.graph.binary(Binary::And, self.active, condition);
        let outer = std::mem::replace(&mut self.active, start);
        let value = work(self);
        let end = std::mem::replace(&mut self.active, outer);
        Ok((value?, end, end == start))
    }

    fn branch(&mut self, flow: &FlowControl) -> Result<Term> {
        let condition = self.expression(&flow.expr)?;
        if let Some(holds) = condition.as_known::<bool>() {
            return self.block(if holds { flow.body.statements() } else { flow.branch.statements() });
        }
        let holds = self.flag(&condition);
        let holds = self.at(flow.expr.start_position(), holds)?;
        let fails = self.formula.graph.unary(Unary::Not, holds);
        let (yes, yes_end, all_yes) = self.only_where(holds, |own| own.block(flow.body.statements()))?;
        let (no, no_end, all_no) = self.only_where(fails, |own| own.block(flow.branch.statements()))?;
        if !(all_yes && all_no) {
            self.active = self.formula.graph.binary(Binary::Or, yes_end, no_end);
        }
        Ok(match [yes_end, no_end].map(|end| self.formula.graph.value(end) == Some(0.0)) {
            [true, _] => no,
            [_, true] => yes,
            _ => self.merge(holds, yes, no),
        })
    }

    fn unroll(&mut self, name: &str, counter: Option<&str>, flow: &FlowControl) -> Result<()> {
        let over = self.expression(&flow.expr)?;
        let turns: Vec<Term> = match (&over, over.as_known::<std::ops::Range<i64>>()) {
            (_, Some(range)) => range.take(MOST_TURNS + 1).map(Term::literal).collect(),
            (Term::Vector(items, _), _) => items.clone(),
            (Term::Known(known), _) if known.value.is_array() => known
                .value
                .clone()
                .cast::<rhai::Array>()
                .into_iter()
                .map(|item| Term::known(item, known.is_literal))
                .collect(),
            (Term::Known(known), _) if known.value.is::<consort_formats::Array>() => {
                items(&plain(&known.value).unwrap_or_default())
                    .into_iter()
                    .map(|item| Term::known(to_dynamic(item), false))
                    .collect()
            }
            _ => match (over.as_known::<consort_formats::Table>(), self.resolve(&over)?) {
                (Some(table), _) => (0..table.rows() as i64)
                    .take(MOST_TURNS + 1)
                    .map(|row| self.index(&over, &Term::literal(row)))
                    .collect::<Result<_>>()?,
                (_, Term::Vector(items, _)) => items,
                (_, other) => return Err(other.mismatch("a range, a list, an array or a table")),
            },
        };
        let (entry, never, outer) =
            (self.active, self.formula.graph.flag(false), self.frame().variables.len());
        let returned = |own: &mut Self| own.frame().returned.is_some();
        self.frame().loops.push([never; 2]);
        for (turn, value) in turns.into_iter().enumerate() {
            if self.formula.graph.value(self.active) == Some(0.0) {
                break;
            }
            self.turns += 1;
            self.declare(name, value);
            counter.iter().for_each(|counter| self.declare(counter, Term::literal(turn as i64)));
            self.block(flow.body.statements())?;
            self.frame().variables.truncate(outer);
            let skipped =
                self.frame().loops.last_mut().map_or(never, |open| std::mem::replace(&mut open[1], never));
            self.active = self.formula.graph.binary(Binary::Or, self.active, skipped);
        }
        let left = self.frame().loops.pop().map_or(never, |open| open[0]);
        self.active =
            if returned(self) { self.formula.graph.binary(Binary::Or, self.active, left) } else { entry };
        Ok(())
    }

    fn assign(&mut self, target: &Expr, value: Term) -> Result<()> {
        let (root, links) = chain(target);
        let name = match root {
            Expr::Variable(variable, ..) if variable.2.is_empty() => variable.1.as_str(),
            Expr::ThisPtr(_) => "this",
            _ => return Err(unsupported("this assignment")),
        };
        let old = self.expression(root)?;
        let Some(new) = self.replace(&old, &links, value)? else { return Ok(()) };
        let (active, variables) = (self.active, &self.frame().variables);
        let place = variables
            .iter()
            .rposition(|variable| variable.name == name)
            .ok_or_else(|| unsupported("this assignment"))?;
        let Variable { scope, lock, .. } = variables[place];
        if let Some(lock) = lock {
            return Err(match lock {
                Lock::Captured => {
                    Error::input(format!("the elements cannot all change the captured `{name}`"))
                        .help("to add something up, write elements.map(|element| …).sum()")
                }
                Lock::This => {
                    Error::input("a compiled function cannot change `this`").help("return the new value")
                }
                Lock::Shared => {
                    Error::input(format!("`{name}` cannot change once a closure has captured it"))
                        .help("give it to the closure as an argument")
                }
            });
        }
        let new = if scope == active { new } else { self.merge(active, new, old) };
        self.frame().variables[place].value = new;
        Ok(())
    }

    /// `whole` with the part that `links` lead to replaced; or none, if that part was a field's.
    fn replace(&mut self, whole: &Term, links: &[Link], value: Term) -> Result<Option<Term>> {
        let Some((first, rest)) = links.split_first() else { return Ok(Some(value)) };
        let key = match first {
            Link::Property(name, _) => Term::literal((*name).clone()),
            Link::Index(index) => self.expression(index)?,
            Link::Method(..) => return Err(unsupported("this assignment")),
        };
        let part = self.index(whole, &key);
        let field = match (whole, whole.as_known::<FieldHandle>(), &key) {
            (Term::Element(elements, offset), ..) => {
                Some((elements.member.clone(), key.datum("a field's name")?.to_string(), *offset))
            }
            (Term::Other, ..) => {
                return Err(Error::input("an element cannot set its neighbour's fields")
                    .help("let each element read from its neighbours"));
            }
            (_, Some(field), Term::Element(_, offset)) => {
                Some((field.of.member.clone(), field.settable_name()?, *offset))
            }
            _ => None,
        };
        // A map may gain a key.
        let part = if matches!(whole, Term::Record(_)) && rest.is_empty() { Term::nothing() } else { part? };
        let Some(part) = self.replace(&part, rest, value)? else { return Ok(None) };
        match (field, self.resolve(whole)?) {
            (Some((member, name, [0, 0, 0])), _) => self.write(&member, &name, &part).map(|()| None),
            (Some(_), _) => Err(Error::input("an element cannot set its neighbour's fields")
                .help("let each element read from its neighbours")),
            (_, Term::Vector(mut items, names)) => {
                let place = self.place_in(items.len(), &names, &key)?;
                items[place] = part;
                Ok(Some(Term::Vector(items, names)))
            }
            (_, Term::Record(mut entries)) => {
                let name = key.datum("a key")?.to_string();
                entries.retain(|(own, _)| *own != name);
                entries.insert(entries.partition_point(|(own, _)| *own < name), (name, part));
                Ok(Some(Term::Record(entries)))
            }
            _ => Err(Error::input(
                "a compiled closure can set only its own variables and its element's fields",
            )
            .help("set the rest in a callback")),
        }
    }
}
