//! Random closures give the same values compiled as interpreted.
//!
//! Branches, loops and arithmetic must agree to the bit. Other maths comes last in each function, so that
//! a GPU's different last digit cannot tip a comparison, and must agree to 1e-12.

use libtest_mimic::Trial;

use crate::harness::{Need, Sandbox, trial};

const FUNCTIONS_PER_KERNEL: usize = 8;

pub fn trials() -> Vec<Trial> {
    vec![
        trial("compiled::closures::cpu", &[], |sandbox| compare(sandbox, "cpu", 40)),
        trial("compiled::closures::emulated", &[Need::Cpp], |sandbox| {
            compare(sandbox.emulating(), "cuda", 4)
        }),
        trial("compiled::closures::cuda", &[Need::Gpu], |sandbox| compare(sandbox, "cuda", 16)),
    ]
}

struct Writer {
    state: u64,
    numbers: Vec<String>,
    /// How many earlier functions it may call.
    helpers: usize,
    loops: usize,
}

impl Writer {
    fn below(&mut self, count: usize) -> usize {
        self.state = self.state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (self.state >> 33) as usize % count
    }

    fn pick(&mut self, choices: &[&str]) -> String {
        choices[self.below(choices.len())].to_owned()
    }

    fn variable(&mut self) -> String {
        let place = self.below(self.numbers.len());
        self.numbers[place].clone()
    }

    /// It stays finite, and so raises no error in the interpreter.
    fn number(&mut self, depth: usize) -> String {
        if depth == 0 {
            return match self.below(3) {
                0 => self.pick(&["2", "0.375", "(-1.5)", "0.1", "k", "table[p.n]", "table[-1 - p.n]", "p.n"]),
                _ => self.variable(),
            };
        }
        let (a, b) = (self.number(depth - 1), self.number(depth - 1));
        match self.below(14) {
            0..=2 => format!("({a} {} {b})", self.pick(&["+", "-"])),
            3 => format!("clamp({a} * {b}, -100, 100)"),
            4 => format!("({a} / (1 + abs({b})))"),
            5 => format!("({a} % {})", self.pick(&["3", "(-0.7)"])),
            6 => format!("{}({a}, {b})", self.pick(&["min", "max"])),
            7 => format!("{}({a})", self.pick(&["floor", "ceil", "round", "sign", "abs", "-"])),
            8 => format!("sqrt(abs({a}))"),
            9 => format!("(if {} {{ {a} }} else {{ {b} }})", self.flag(depth - 1)),
            10 => format!("(p.length * {a} + ({b}).cm).value(\"m\")"),
            11 => format!("clamp({a}, -9, 9) ** 2"),
            12 if self.helpers > 0 => format!(
                "f{}(#{{ a: {a}, b: {b}, n: p.n, length: p.length, on: !p.on }}, k, table)",
                self.below(self.helpers)
            ),
            _ => format!("norm([{a}, {b}, 1.0])"),
        }
    }

    fn flag(&mut self, depth: usize) -> String {
        match self.below(if depth == 0 { 4 } else { 6 }) {
            0 => self.pick(&["p.on", "(k > 1)", "(p.length <= 3.cm)", "(p.n in [1, 3])"]),
            1..=3 => format!(
                "({} {} {})",
                self.number(depth),
                self.pick(&["<", "<=", ">", ">=", "==", "!="]),
                self.number(0)
            ),
            4 => format!("({} {} {})", self.flag(depth - 1), self.pick(&["&&", "||"]), self.flag(depth - 1)),
            _ => format!("!{}", self.flag(depth - 1)),
        }
    }

    fn block(&mut self, depth: usize) -> String {
        let (outer, count) = (self.numbers.len(), 1 + self.below(3));
        let text = (0..count).map(|_| self.statement(depth)).collect();
        self.numbers.truncate(outer);
        text
    }

    fn statement(&mut self, depth: usize) -> String {
        match self.below(if depth == 0 { 4 } else { 8 }) {
            0 => {
                let (name, value) = (format!("v{}", self.below(4)), self.number(2));
                self.numbers.push(name.clone());
                format!("let {name} = {value};\n")
            }
            1 | 2 => {
                format!("{} {} {};\n", self.pick(&["x", "y"]), self.pick(&["=", "+=", "-="]), self.number(2))
            }
            3 if self.loops > 0 => {
                format!("if {} {{ {}; }}\n", self.flag(0), self.pick(&["break", "continue"]))
            }
            3 => format!("if {} && {} {{ return {}; }}\n", self.flag(0), self.flag(0), self.number(1)),
            4 => format!("if {} {{ {} }}\n", self.flag(1), self.block(depth - 1)),
            5 => format!(
                "if {} {{ {} }} else {{ {} }}\n",
                self.flag(1),
                self.block(depth - 1),
                self.block(depth - 1)
            ),
            _ => {
                self.numbers.push("i".into());
                self.loops += 1;
                let (range, body) = (self.pick(&["0..3", "1..=2", "[0.5, 2]"]), self.block(depth - 1));
                let exit = if self.below(3) == 0 {
                    format!("if {} {{ return x; }}", self.flag(0))
                } else {
                    String::new()
                };
                self.loops -= 1;
                self.numbers.pop();
                format!("for i in {range} {{ {body} {exit} }}\n")
            }
        }
    }
}

fn compare(sandbox: Sandbox, device: &str, kernels: usize) {
    let mut writer = Writer {
        state: 2026,
        numbers: ["p.a", "p.b", "x", "y"].map(str::to_owned).into(),
        helpers: 0,
        loops: 0,
    };
    let mut script = r#"
        let count = 70;
        let rows = table(#{ x: zeros(count).m, y: zeros(count).m, a: random(count) * 8 - 4, b: round(random(count) * 6) / 2,
            n: arange(count) % 5, length: (arange(count) % 7 * 10).mm, on: random(count) < 0.5 });
        let points = simulation().points(rows);
        let k = 1.25;
        let table = array([0.5, -2, 7, 0, 1e-3]);
        let other_maths = |x| [exp(-abs(x)), ln(2 + abs(x)), sin(x), cos(x), tanh(x), atan2(x, 2), cbrt(x), (1 + abs(x)) ** 0.3, hypot(x, 3)];
        "#
    .to_owned();
    for number in 0..kernels * FUNCTIONS_PER_KERNEL {
        // The first two are small, since the others inline them.
        let (is_helper, first) = (number < 2, number + 1 - FUNCTIONS_PER_KERNEL.min(number + 1));
        writer.helpers = if is_helper { 0 } else { 2 };
        let body = if is_helper { writer.block(0) } else { writer.block(2) + writer.block(1).as_str() };
        script += &format!("fn f{number}(p, k, table) {{ let x = p.a; let y = p.b; {body} x - y }}\n");
        if (number + 1) % FUNCTIONS_PER_KERNEL == 0 {
            let calls: Vec<_> = (first..=number).map(|own| format!("f{own}(p, k, table)")).collect();
            script += &format!(
                r#"let all = |p| [{}];
                let right = []; for row in rows {{ right.push(all.call(row)); }}
                let same = points.map(all) == array(right);
                assert(same.all(), `f{first} and on: ${{same.along(0, "min")}}`);
                "#,
                calls.join(", ")
            );
        }
    }
    script += r#"let right = []; for row in rows { right.push(other_maths.call(f2(row, k, table))); }
        let gap = abs(points.map(|p| other_maths.call(f2(p, k, table))) - array(right)) / (1 + abs(array(right)));
        assert(gap.max() <= if device() == "cpu" { 0 } else { 1e-12 }, gap.max());"#;
    sandbox.script(&script, &format!("--device {device}")).succeeds(&[]);
}
