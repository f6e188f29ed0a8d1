//! A script's own force law, bound to the cells' columns.

use std::f64::consts::FRAC_PI_6;

use consort_expr::pairs::{Input, PairFunction, variable};
use consort_expr::{Bound, Op};
use consort_sdk::{Buffer, ElementType, Error, Result};

use crate::columns::Keeping;
use crate::population::Population;

pub struct CustomLaw {
    function: PairFunction,
    /// By slot, the arrays that it captured.
    tables: Vec<Buffer<f64>>,
}

impl CustomLaw {
    pub fn new(all: &Population, function: PairFunction) -> Result<Self> {
        let table = |input: &Input| {
            all.host.buffer_from("a captured array", if let Input::Numbers(own) = input { own } else { &[] })
        };
        let own = Self { tables: function.inputs.iter().map(table).collect::<Result<_>>()?, function };
        own.bind(all).map(|_| own)
    }

    /// Whether it reads a field that the engine's own steps change without a word to the mechanics.
    pub fn reads_what_drifts(&self) -> bool {
        let drifts = |name: &str| name.starts_with("phase") || name.ends_with("_content");
        self.function.inputs.iter().any(|input| matches!(input, Input::Field { name, .. } if drifts(name)))
    }

    pub fn bind(&self, all: &Population) -> Result<Bound> {
        let (sheet, PairFunction { program, inputs, uniforms }) = (all.sheet(0), &self.function);
        let unusable = |name: &str| {
            Error::input(format!("a force law cannot read `{name}`"))
                .help("copy it to a column of your own, in a rule")
        };
        let field = |slot: usize, side: usize| {
            let Input::Field { name, component } = &inputs[slot] else {
                return Err(unusable("an array for each cell"));
            };
            let diameter = sheet.add(Op::Variable(variable::SIZES[side]));
            let volume = FRAC_PI_6 * diameter * diameter * diameter;
            let column = all.find(name).map(|place| &all.columns[place]).ok_or_else(|| unusable(name))?;
            Ok(match (name.as_str(), all.strided(name, *component), all.density) {
                ("diameter", ..) => diameter,
                ("volume", ..) => volume,
                ("mass", given, Some(density)) => {
                    let load = |own| if side == 0 { sheet.load(own) } else { sheet.other(own) };
                    let given = given.map_or(sheet.constant(0.0), load);
                    given.above(0.0).choose(given, volume * sheet.number(density))
                }
                _ if column.keeping != Keeping::Field || name == "displacement" => {
                    return Err(unusable(name));
                }
                (_, Some(values), _) if side == 0 => sheet.load(values),
                (_, Some(values), _) => sheet.other(values),
                _ => all.on(&sheet).part(name, *component),
            })
        };
        let force = sheet.inline(program, |op| match op {
            Op::Uniform(index) => Ok(Some(sheet.number(uniforms[index]))),
            Op::Load(slot, _) => field(slot, 0).map(Some),
            Op::Other(slot) => field(slot, 1).map(Some),
            Op::Gather(slot, index) => {
                let table = &self.tables[slot];
                Ok(Some(sheet.pick(table.strided(ElementType::F64, 0, 1), table.len(), sheet.at(index))))
            }
            Op::Variable(index) if index != variable::DISTANCE => Err(unusable("position")),
            _ => Ok(None),
        })?;
        sheet.bind(&force)
    }
}
