//! Watches a script's tokens go by. It refuses two spellings that Rhai reads unlike mathematics,
//! and lists the script's parameters before it runs.

use std::cell::RefCell;
use std::rc::Rc;

use rhai::{Engine, LexError, Token};

#[derive(Default)]
pub struct Scanner(RefCell<State>);

#[derive(Default)]
struct State {
    /// Whether the operand now being read began with a minus sign.
    negated: bool,
    /// The same for each enclosing bracket.
    outer: Vec<bool>,
    /// How much of `param(` has just been read.
    matched: usize,
    parameter_names: Vec<String>,
}

pub fn register(engine: &mut Engine, scanner: Rc<Scanner>) {
    #[expect(deprecated, reason = "Rhai marks its unstable interfaces so, and its version is pinned")]
    engine.on_parse_token(move |token, _, _| match scanner.0.borrow_mut().read(&token) {
        None => token,
        Some(refusal) => {
            Token::LexError(Box::new(LexError::ImproperSymbol(String::new(), refusal.to_owned())))
        }
    });
}

impl Scanner {
    pub fn reset(&self) {
        self.0.take();
    }

    pub fn is_inside_brackets(&self) -> bool {
        !self.0.borrow().outer.is_empty()
    }

    /// The names in `param("name", …)` in the file last compiled.
    pub fn parameter_names(&self) -> Vec<String> {
        self.0.borrow().parameter_names.clone()
    }
}

impl State {
    /// A refusal is a cause and, on the next line, a fix.
    fn read(&mut self, token: &Token) -> Option<&'static str> {
        self.matched = match (self.matched, token) {
            (_, Token::Identifier(name)) if name.as_str() == "param" => 1,
            (1, Token::LeftParen) => 2,
            (2, Token::StringConstant(name)) => {
                self.parameter_names.push(name.to_string());
                0
            }
            _ => 0,
        };
        match token {
            Token::XOr | Token::XOrAssign => {
                return Some("`^` is not a power in Rhai\nwrite x ** 2; for exclusive or, write a != b");
            }
            Token::PowerOf if self.negated => {
                return Some(
                    "Rhai would read -x ** n as (-x) ** n\nwrite -(x ** n), or (-x) ** n if you mean that",
                );
            }
            Token::UnaryMinus => self.negated = true,
            Token::IntegerConstant(value) => self.negated |= *value < 0,
            Token::FloatConstant(value) => self.negated |= value.0.is_sign_negative(),
            Token::LeftParen | Token::LeftBracket | Token::LeftBrace | Token::MapStart => {
                self.outer.push(std::mem::take(&mut self.negated));
            }
            Token::RightParen | Token::RightBracket => self.negated = self.outer.pop().unwrap_or(false),
            Token::RightBrace => {
                self.outer.pop();
                self.negated = false;
            }
            Token::Identifier(_) | Token::Reserved(_) | Token::Period | Token::DoubleColon => {}
            _ => self.negated = false,
        }
        None
    }
}
