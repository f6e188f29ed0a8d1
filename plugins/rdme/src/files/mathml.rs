//! SBML's formulas, with its functions and assignment rules written out.

use std::cell::Cell;
use std::collections::BTreeMap;

use consort_sdk::{Error, Result};
use roxmltree::Node;

use crate::network::expr::{Expr, Op};

/// SBML's own value.
const AVOGADRO: f64 = 6.022_141_79e23;
const DEEPEST: usize = 128;
const MOST_TERMS: usize = 2_000_000;
const MOST_OPERANDS: usize = 2_000;

pub fn children<'a, 'b>(node: Node<'a, 'b>) -> impl Iterator<Item = Node<'a, 'b>> {
    node.children().filter(Node::is_element)
}

pub fn child<'a, 'b>(node: Node<'a, 'b>, name: &str) -> Option<Node<'a, 'b>> {
    children(node).find(|own| own.tag_name().name() == name)
}

pub fn at(node: Node, error: Error) -> Error {
    error.within(format!("line {}", node.document().text_pos_at(node.range().start).row))
}

pub fn wrong(node: Node, message: impl Into<String>) -> Error {
    at(node, Error::input(message))
}

pub fn unsupported(node: Node, what: &str, remedy: &str) -> Error {
    wrong(node, format!("{what} is not supported")).help(remedy)
}

pub fn number(node: Node, text: &str) -> Result<f64> {
    text.trim().parse().map_err(|_| {
        wrong(node, format!("\"{}\" is no number", text.trim())).help("write one such as 0.25 or 1e-3")
    })
}

/// The pieces of text that stand in an element, between its comments and children.
fn words<'a>(node: Node<'a, '_>) -> impl Iterator<Item = &'a str> {
    node.children()
        .filter(Node::is_text)
        .filter_map(|own| own.text())
        .map(str::trim)
        .filter(|own| !own.is_empty())
}

fn word<'a>(node: Node<'a, '_>) -> &'a str {
    words(node).next().unwrap_or_default()
}

fn check_no_text(node: Node) -> Result<()> {
    words(node).next().map_or(Ok(()), |text| {
        Err(wrong(node, format!("`{text}` stands bare in <{}>", node.tag_name().name()))
            .help("formulas are MathML: put a name in <ci>, and a number in <cn>"))
    })
}

#[derive(Default)]
pub struct Scope<'a, 'b> {
    pub symbols: BTreeMap<&'a str, Expr>,
    /// The elements that hold their `math`.
    pub rules: BTreeMap<&'a str, Node<'a, 'b>>,
    pub functions: BTreeMap<&'a str, Node<'a, 'b>>,
    /// In seconds.
    pub time_unit: f64,
    pub terms: Cell<usize>,
}

pub type Locals<'a> = [(&'a str, Expr)];

impl Scope<'_, '_> {
    /// That of an element's `math`.
    pub fn formula(&self, owner: Node, locals: &Locals) -> Result<Expr> {
        self.read(Self::body(owner)?, locals, 0)
    }

    fn body<'a, 'b>(owner: Node<'a, 'b>) -> Result<Node<'a, 'b>> {
        let math = child(owner, "math");
        math.map(check_no_text).transpose()?;
        match math.into_iter().flat_map(children).collect::<Vec<_>>()[..] {
            [] => Err(wrong(owner, format!("<{}> has no formula", owner.tag_name().name()))),
            [body] => Ok(body),
            [_, second, ..] => {
                Err(wrong(second, "<math> has a second formula").help("join them with <apply>"))
            }
        }
    }

    fn read(&self, node: Node, locals: &Locals, depth: usize) -> Result<Expr> {
        if depth > DEEPEST || self.terms.replace(self.terms.get() + 1) > MOST_TERMS {
            return Err(wrong(node, "the formulas are too large or too deep, or one is defined by itself"));
        }
        let (text, read) = (word(node), |own: Node| self.read(own, locals, depth + 1));
        let parts: Vec<_> = children(node).collect();
        if !matches!(node.tag_name().name(), "cn" | "ci" | "csymbol") {
            check_no_text(node)?;
        }
        Ok(match node.tag_name().name() {
            "cn" if node.attribute("base").is_some_and(|base| base != "10") => {
                return Err(unsupported(node, "a number in another base", "write it in base 10"));
            }
            "cn" => {
                let numbers = words(node).map(|own| number(node, own));
                match (node.attribute("type"), &numbers.collect::<Result<Vec<_>>>()?[..]) {
                    (Some("rational"), [a, b]) => a / b,
                    (Some("e-notation"), [a, b]) => number(node, &format!("{a}e{b}"))?,
                    (_, [one]) => *one,
                    _ => return Err(wrong(node, "<cn> holds no number")),
                }
                .into()
            }
            "ci" => {
                match (locals.iter().find(|own| own.0 == text), self.rules.get(text), self.symbols.get(text))
                {
                    (Some((_, own)), ..) | (_, None, Some(own)) => {
                        own.each_leaf(&mut |_| self.terms.set(self.terms.get() + 1));
                        own.clone()
                    }
                    (_, Some(&rule), _) => self.read(Self::body(rule)?, &[], depth + 1)?,
                    _ => return Err(at(node, Error::unknown("name", text, self.symbols.keys().copied()))),
                }
            }
            "csymbol" => match node.attribute("definitionURL").and_then(|url| url.rsplit('/').next()) {
                Some("time") => Expr::Time,
                Some("avogadro") => AVOGADRO.into(),
                other => {
                    return Err(unsupported(
                        node,
                        &format!("the symbol `{}`", other.unwrap_or(text)),
                        "write the model without it",
                    ));
                }
            }
            .in_unit(self.time_unit),
            "true" => 1.0.into(),
            "false" => 0.0.into(),
            "pi" => std::f64::consts::PI.into(),
            "exponentiale" => std::f64::consts::E.into(),
            "infinity" => f64::INFINITY.into(),
            "semantics" | "degree" | "logbase" | "otherwise" if !parts.is_empty() => read(parts[0])?,
            _ if parts.len() > MOST_OPERANDS => {
                return Err(wrong(node, "an operator has at most 2,000 operands"));
            }
            "piecewise" if parts.iter().rev().skip(1).any(|own| own.tag_name().name() == "otherwise") => {
                return Err(
                    wrong(node, "<otherwise> is not the last of its <piecewise>").help("put one, at the end")
                );
            }
            "piecewise" => {
                parts.iter().rev().try_fold(Expr::from(f64::NAN), |rest, &part| {
                    match children(part).collect::<Vec<_>>()[..] {
                        [value, test] => Ok(Op::Choose.of([read(test)?, read(value)?, rest])),
                        _ => read(part),
                    }
                })?
            }
            "apply" if !parts.is_empty() => {
                if parts[0].tag_name().name() == "csymbol" {
                    read(parts[0])?;
                }
                let operands = parts[1..].iter().map(|&own| read(own)).collect::<Result<Vec<_>>>()?;
                if parts[0].tag_name().name() == "ci" {
                    self.call(parts[0], operands, depth)?
                } else {
                    apply(parts[0], operands, self.time_unit)?
                }
            }
            other => return Err(unsupported(node, &format!("<{other}>"), "write the formula without it")),
        })
    }

    fn call(&self, callee: Node, operands: Vec<Expr>, depth: usize) -> Result<Expr> {
        let name = word(callee);
        let function = self
            .functions
            .get(name)
            .ok_or_else(|| at(callee, Error::unknown("function", name, self.functions.keys().copied())))?;
        let body = Self::body(*function)?;
        let mut parts: Vec<_> = children(child(body, "lambda").unwrap_or(body)).collect();
        let (Some(body), true) = (parts.pop(), parts.len() == operands.len()) else {
            return Err(wrong(
                callee,
                format!("`{name}` takes {} arguments, and has {}", parts.len(), operands.len()),
            ));
        };
        let names = parts.iter().map(|&own| child(own, "ci").map_or("", word));
        self.read(body, &names.zip(operands).collect::<Vec<_>>(), depth + 1)
    }
}

impl Expr {
    /// The model's time, from the clock's.
    fn in_unit(self, seconds: f64) -> Self {
        if self == Self::Time && seconds != 1.0 { self / seconds.into() } else { self }
    }
}

fn apply(operator: Node, operands: Vec<Expr>, time_unit: f64) -> Result<Expr> {
    let name = operator.tag_name().name();
    let fold = |op: Op, all: Vec<Expr>, none: f64| {
        all.into_iter().reduce(|a, b| op.of([a, b])).unwrap_or(none.into())
    };
    // The clock's own time is compared, so that a solver can stop exactly there.
    let compare = |op: Op, both: [&Expr; 2]| match both.map(|own| *own == Expr::Time.in_unit(time_unit)) {
        [false, false] => op.of(both.map(Expr::clone)),
        are_time => {
            op.of([0, 1].map(|k| if are_time[k] { Expr::Time } else { both[k].clone() * time_unit.into() }))
        }
    };
    let chain = |op: Op, is_turned: bool| {
        fold(
            Op::And,
            operands
                .windows(2)
                .map(|pair| compare(op, [&pair[usize::from(is_turned)], &pair[usize::from(!is_turned)]]))
                .collect(),
            1.0,
        )
    };
    let (of, not) = (|n: usize| operands[n].clone(), |own: Expr| Op::Not.of([own]));
    Ok(match (name, operands.len()) {
        ("plus", _) => fold(Op::Add, operands, 0.0),
        ("times", _) => fold(Op::Multiply, operands, 1.0),
        ("and", _) => fold(Op::And, operands, 1.0),
        ("or", _) => fold(Op::Or, operands, 0.0),
        ("xor", _) => operands.into_iter().fold(0.0.into(), |a, b| Op::Equals.of([a, not(b)])),
        ("min", 1..) => fold(Op::Min, operands, 0.0),
        ("max", 1..) => fold(Op::Max, operands, 0.0),
        ("lt", 2..) => chain(Op::Below, false),
        ("gt", 2..) => chain(Op::Below, true),
        ("leq", 2..) => chain(Op::AtMost, false),
        ("geq", 2..) => chain(Op::AtMost, true),
        ("eq", 2..) => chain(Op::Equals, false),
        ("neq", 2) => not(chain(Op::Equals, false)),
        ("implies", 2) => Op::Or.of([not(of(0)), of(1)]),
        ("minus", 1) => Expr::from(-1.0) * of(0),
        ("minus", 2) => of(0) - of(1),
        ("divide", 2) => of(0) / of(1),
        ("power", 2) => Op::Power.of([of(0), of(1)]),
        ("root", 1) => Op::Sqrt.of([of(0)]),
        ("root", 2) => Op::Power.of([of(1), Expr::from(1.0) / of(0)]),
        ("log", 1) => Op::Ln.of([of(0)]) / std::f64::consts::LN_10.into(),
        ("log", 2) => Op::Ln.of([of(1)]) / Op::Ln.of([of(0)]),
        ("ceiling", 1) => Expr::from(0.0) - Op::Floor.of([Expr::from(0.0) - of(0)]),
        ("not", 1) => not(of(0)),
        ("exp", 1) => Op::Exp.of([of(0)]),
        ("ln", 1) => Op::Ln.of([of(0)]),
        ("abs", 1) => Op::Abs.of([of(0)]),
        ("floor", 1) => Op::Floor.of([of(0)]),
        (_, count) => {
            return Err(unsupported(
                operator,
                &format!("<{name}> of {count} values"),
                "write the formula without it",
            ));
        }
    })
}
