//! Programs of two points: how one crosses to an engine, and how it runs on the CPU.

use consort_sdk::manifest::Kind;
use consort_sdk::{ElementType, Error, Param, Result, Value};

use crate::cpu::{Block, Column, Pass};
use crate::{Binary, Domain, Graph, Layout, Node, Op, Program, Unary};

/// The numbers of [`Op::Variable`]. The last two are for an engine's own use.
pub mod variable {
    /// The other's element number.
    pub const OTHER: usize = 0;
    /// The x of the other's nearest image, which y and z follow.
    pub const POSITION: usize = 1;
    pub const DISTANCE: usize = 4;
    pub const SIZES: [usize; 2] = [5, 6];
    pub const COUNT: usize = 7;
}

const FORMAT: i64 = 1;

/// What a slot of a [`PairFunction`] stands for.
#[derive(Clone, Debug)]
pub enum Input {
    Field {
        name: String,
        component: usize,
    },
    /// A captured array.
    Numbers(Vec<f64>),
}

/// A script's closure of two points and their distance, as an engine's parameter. Its one output is in the
/// parameter's unit.
pub struct PairFunction {
    pub program: Program,
    pub inputs: Vec<Input>,
    pub uniforms: Vec<f64>,
}

/// An operation crosses as its name and its whole arguments.
fn spell(op: Op) -> Result<Value> {
    let (name, arguments) = match op {
        Op::Constant(bits) => ("Constant", vec![bits as usize]),
        Op::Uniform(index) => ("Uniform", vec![index]),
        Op::Variable(index) => ("Variable", vec![index]),
        Op::Load(slot, [0, 0, 0]) => ("Load", vec![slot]),
        Op::Other(slot) => ("Other", vec![slot]),
        Op::Gather(slot, a) => ("Gather", vec![slot, a.0]),
        Op::Unary(function, a) => (function.name(), vec![a.0]),
        Op::Binary(function, a, b) => (function.name(), vec![a.0, b.0]),
        Op::Select(a, b, c) => ("Select", vec![a.0, b.0, c.0]),
        _ => return Err(Error::input("a closure that an engine keeps cannot draw random numbers")),
    };
    let arguments = arguments.into_iter().map(|argument| Value::Integer(argument as i64));
    Ok(Value::List(std::iter::once(name.to_owned().into_value()).chain(arguments).collect()))
}

fn read(spelt: &Value, nodes: &[Node], [slots, uniforms]: [usize; 2]) -> Option<Op> {
    let Value::List(items) = spelt else { return None };
    let Value::Text(name) = items.first()? else { return None };
    let whole =
        |n: usize| if let Value::Integer(whole) = items.get(n)? { Some(*whole as usize) } else { None };
    let (node, below) = (|n| nodes.get(whole(n)?).copied(), |limit| whole(1).filter(|&index| index < limit));
    Some(match (name.as_str(), items.len()) {
        ("Constant", _) => Op::Constant(whole(1)? as u64),
        ("Uniform", _) => Op::Uniform(below(uniforms)?),
        ("Variable", _) => Op::Variable(below(variable::COUNT)?),
        ("Load", _) => Op::Load(below(slots)?, [0; 3]),
        ("Other", _) => Op::Other(below(slots)?),
        ("Gather", _) => Op::Gather(below(slots)?, node(2)?),
        ("Select", _) => Op::Select(node(1)?, node(2)?, node(3)?),
        (_, 2) => Op::Unary(Unary::named(name)?, node(1)?),
        _ => Op::Binary(Binary::named(name)?, node(1)?, node(2)?),
    })
}

impl PairFunction {
    /// It fails for a program that cannot cross.
    pub fn encode(&self) -> Result<Value> {
        let input = |input: &Input| match input.clone() {
            Input::Field { name, component } => {
                Value::map([("field", name.into_value()), ("component", component.into_value())])
            }
            Input::Numbers(numbers) => Value::map([("numbers", numbers.into_value())]),
        };
        Ok(Value::map([
            ("format", Value::Integer(FORMAT)),
            ("operations", Value::List(self.program.ops.iter().map(|&op| spell(op)).collect::<Result<_>>()?)),
            ("result", self.program.outputs[0].0.into_value()),
            ("inputs", Value::List(self.inputs.iter().map(input).collect())),
            ("uniforms", self.uniforms.clone().into_value()),
        ]))
    }
}

impl Param for PairFunction {
    fn kind() -> Kind {
        Kind::PairFunction
    }

    fn from_value(mut value: Value) -> Result<Self> {
        let unknown =
            || Error::input("the closure uses what this engine does not know").help("update its plugin");
        if value.extract::<i64>("format")? != FORMAT {
            return Err(unknown());
        }
        let input = |mut input: Value| match input.extract("field")? {
            Some(name) => Ok(Input::Field { name, component: input.extract("component")? }),
            None => input.extract("numbers").map(Input::Numbers),
        };
        let inputs =
            value.extract::<Vec<Value>>("inputs")?.into_iter().map(input).collect::<Result<Vec<_>>>()?;
        let (uniforms, mut graph, mut nodes) =
            (value.extract::<Vec<f64>>("uniforms")?, Graph::default(), Vec::new());
        for spelt in value.extract::<Vec<Value>>("operations")? {
            nodes.push(graph.add(read(&spelt, &nodes, [inputs.len(), uniforms.len()]).ok_or_else(unknown)?));
        }
        let result = *nodes.get(value.extract::<usize>("result")?).ok_or_else(unknown)?;
        Ok(Self { program: graph.program(&[], &[result]), inputs, uniforms })
    }

    fn into_value(self) -> Value {
        self.encode().unwrap_or_default()
    }
}

/// A program of two points, turned into one whose elements are pairs.
pub struct OnPairs {
    program: Program,
    slots: usize,
}

/// Some pairs: the first's element number, and each variable that the program [uses](OnPairs::uses).
#[derive(Default)]
pub struct PairRows {
    pub own: Vec<f64>,
    pub variables: [Vec<f64>; variable::COUNT],
}

impl OnPairs {
    pub fn new(program: &Program, slots: usize) -> Self {
        let program = program.rewritten(|graph, op| {
            let [own, other] =
                [variable::COUNT, variable::OTHER].map(|k| graph.add(Op::Load(slots + k, [0; 3])));
            graph.add(match op {
                Op::Element => return own,
                Op::Variable(index) => Op::Load(slots + index, [0; 3]),
                Op::Load(slot, _) => Op::Gather(slot, own),
                Op::Other(slot) => Op::Gather(slot, other),
                op => op,
            })
        });
        Self { program, slots }
    }

    pub fn uses(&self, variable: usize) -> bool {
        self.program.any(|op| op == Op::Load(self.slots + variable, [0; 3]))
    }

    /// Gives `visit` the outputs for the pairs, block by block in order, on this thread.
    pub fn evaluate(
        &self,
        rows: &PairRows,
        columns: &[Option<Column>],
        (uniforms, key): (&[f64], u64),
        mut visit: impl FnMut(&Block),
    ) {
        let counts = [1, 1, rows.own.len()];
        let column = |values: &Vec<f64>| {
            // SAFETY: the rows are borrowed and as long as the layout, and the program has no stores.
            (values.len() == counts[2]).then(|| unsafe {
                Column::new(
                    values.as_ptr().cast_mut().cast(),
                    Layout::even(ElementType::F64, counts, 1),
                    true,
                )
            })
        };
        assert!(self.program.stores.is_empty() && columns.len() == self.slots);
        let columns: Vec<_> =
            columns.iter().copied().chain(rows.variables.iter().chain([&rows.own]).map(column)).collect();
        let domain = Domain { counts, periodic: [false; 3] };
        let pass = Pass { program: &self.program, domain, columns: &columns, uniforms, key };
        (0..pass.tasks()).for_each(|task| pass.run_task(task, &mut visit));
    }
}
