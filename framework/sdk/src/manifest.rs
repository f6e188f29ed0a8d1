//! What a plugin declares. Validation, script bindings and `consort describe` all derive from it.

use serde::{Deserialize, Serialize};

use crate::{Param, Params, Value};

/// The version of the manifest's layout.
pub const FORMAT: u32 = 1;

/// All that a plugin declares. [`export_plugin!`](crate::export_plugin) makes it.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Manifest {
    /// [`FORMAT`], as the plugin knew it.
    pub format: u32,
    /// Letters, digits and underscores. No other loaded plugin may have it.
    pub name: String,
    /// A semantic version, such as `1.2.0`, which scripts can require.
    pub version: String,
    /// One or more.
    pub engines: Vec<EngineManifest>,
    /// The files that it ships.
    #[serde(default)]
    pub scripts: Vec<Script>,
}

/// A text file that a plugin ships.
///
/// `NAME.rhai` is the workflow `PLUGIN/NAME`, and `check/ENGINE.rhai` an engine's case for `consort plugin check`.
/// Modules and example data go under `shared/`; any script may `import "plugin:PLUGIN/shared/NAME"`.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Script {
    /// A relative path.
    pub path: String,
    /// All that the file holds.
    pub text: String,
}

/// All that is known of an engine before an instance is made.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct EngineManifest {
    /// What `sim.add` takes. No other loaded engine may have it.
    pub name: String,
    /// One line on what it does.
    pub help: String,
    /// Whether it has a GPU path.
    pub gpu: bool,
    /// Whether an instance may be split among [ranks](crate::ranks).
    pub partitions: bool,
    /// What it is made from.
    pub parameters: Vec<Parameter>,
    /// Those that every instance has. [`Contents`](crate::Contents) may add more.
    pub fields: Vec<Field>,
    /// What scripts can call on an instance.
    pub commands: Vec<Command>,
}

impl EngineManifest {
    /// The SDK fills in the parameters from [`Engine::Params`](crate::Engine::Params).
    pub fn new(name: &str, help: &str) -> Self {
        Self { name: name.to_owned(), help: help.to_owned(), ..Self::default() }
    }

    /// Declares a GPU path. Without one, the host keeps its fields on the CPU.
    #[must_use]
    pub fn with_gpu(self) -> Self {
        Self { gpu: true, ..self }
    }

    /// Declares that it can be split among ranks.
    #[must_use]
    pub fn with_partitions(self) -> Self {
        Self { partitions: true, ..self }
    }

    /// Declares a field.
    #[must_use]
    pub fn field(mut self, field: Field) -> Self {
        self.fields.push(field);
        self
    }

    /// Declares a command.
    #[must_use]
    pub fn command(mut self, command: Command) -> Self {
        self.commands.push(command);
        self
    }
}

/// The shape of a parameter, an argument or a result.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case", deny_unknown_fields)]
pub enum Kind {
    /// True or false.
    Bool,
    /// A whole number.
    Integer,
    /// A real number, in the parameter's unit.
    Number,
    /// A string.
    Text,
    /// A file's name, which the host resolves.
    Path,
    /// One of some words.
    Choice {
        /// The words.
        options: Vec<String>,
    },
    /// A list of numbers crosses as an array.
    List {
        /// The kind of each.
        item: Box<Kind>,
        /// How many there must be, if that is fixed.
        length: Option<usize>,
    },
    /// Three items, or one that stands for all three.
    PerAxis {
        /// The kind of each.
        item: Box<Kind>,
    },
    /// Numbers of any shape.
    Array,
    /// A map with known keys.
    Record {
        /// Its entries.
        members: Vec<Parameter>,
    },
    /// A record of equally long lists. Columns that it does not name are left out.
    Table {
        /// Each is a list.
        columns: Vec<Parameter>,
    },
    /// A map whose keys the script chooses.
    Named {
        /// The kind of each value.
        item: Box<Kind>,
    },
    /// Whatever the script gives, with its units: see [`Given`](crate::Given). It may be large, so one that
    /// is optional and not changeable is given to `create` alone.
    Any,
    /// A table with any columns, which cross in the same way.
    AnyTable,
    /// A closure of two of the engine's points and their distance, which crosses as a compiled program.
    /// It names the instance's fields, so it must be changeable: it is first given after `create`.
    PairFunction,
}

/// A parameter, an argument, a member of a record or a column of a table.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Parameter {
    /// Its key in a script.
    pub name: String,
    /// One line for `consort describe`.
    pub help: String,
    /// Its shape.
    pub kind: Kind,
    /// The unit of its numbers, default and range; empty for none.
    #[serde(default)]
    pub unit: String,
    /// Whether it may be left out, though it has no default.
    #[serde(default)]
    pub optional: bool,
    /// What it is if left out; null for no default.
    #[serde(default)]
    pub default: Value,
    /// The least that is allowed.
    pub min: Option<f64>,
    /// The most that is allowed.
    pub max: Option<f64>,
    /// A lower bound that is itself not allowed.
    pub above: Option<f64>,
    /// Whether a script may set it after the engine is made.
    #[serde(default)]
    pub changeable: bool,
}

impl Parameter {
    /// One of a Rust type, with no unit, default or range.
    pub fn of<T: Param>(name: &str, help: &str) -> Self {
        Self {
            name: name.to_owned(),
            help: help.to_owned(),
            kind: T::kind(),
            unit: String::new(),
            optional: T::OPTIONAL,
            default: Value::Null,
            min: None,
            max: None,
            above: None,
            changeable: false,
        }
    }

    /// Sets its unit.
    #[must_use]
    pub fn unit(self, unit: &str) -> Self {
        Self { unit: unit.to_owned(), ..self }
    }

    /// Sets its default, in that unit.
    #[must_use]
    pub fn default_to<T: Param>(self, default: T) -> Self {
        Self { default: default.into_value(), ..self }
    }

    /// Sets the least that is allowed.
    #[must_use]
    pub fn min(self, min: impl Into<f64>) -> Self {
        Self { min: Some(min.into()), ..self }
    }

    /// Sets the most that is allowed.
    #[must_use]
    pub fn max(self, max: impl Into<f64>) -> Self {
        Self { max: Some(max.into()), ..self }
    }

    /// Sets a lower bound that is itself not allowed.
    #[must_use]
    pub fn above(self, above: impl Into<f64>) -> Self {
        Self { above: Some(above.into()), ..self }
    }

    /// Lets a script set it later, which calls [`Engine::configure`](crate::Engine::configure).
    #[must_use]
    pub fn changeable(self) -> Self {
        Self { changeable: true, ..self }
    }
}

/// What a field's values are, whatever their width.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Values {
    /// `f32` or `f64`.
    #[default]
    Real,
    /// Integers.
    Whole,
    /// True or false.
    Flag,
}

/// Values on a support.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Field {
    /// A script reaches it as `engine.name`.
    pub name: String,
    /// One line for `consort describe`.
    pub help: String,
    /// The name of a support in the instance's contents. Without that support there is no such field.
    pub support: String,
    /// Such as `mol/m^3`; empty for none. The host converts to and from it.
    pub unit: String,
    /// Real, whole or flags.
    pub values: Values,
    /// The names of its components; empty for a scalar.
    pub components: Vec<String>,
    /// An amount that adds up over elements, such as a charge, and not a level, such as a potential.
    pub extensive: bool,
    /// The host may write it.
    pub input: bool,
    /// The engine computes it.
    pub output: bool,
    /// It takes amounts to add or withdraw, and then holds the amounts that the engine granted.
    pub requests: bool,
    /// What the whole numbers 0, 1, … stand for, if they are kinds and not counts.
    pub labels: Vec<String>,
    /// A flag that a closure raises by calling it, as in `cell.divide()`. It reads as false. The host
    /// tells the engine of it after all else that the pass wrote, so the engine may then add or remove elements.
    pub action: bool,
}

impl Field {
    /// One that the engine computes, and scripts only read.
    pub fn output(name: &str, support: &str, unit: &str, help: &str) -> Self {
        let [name, support, unit, help] = [name, support, unit, help].map(str::to_owned);
        Self { name, support, unit, help, output: true, ..Self::default() }
    }

    /// One that scripts and couplings write, and the engine only reads.
    pub fn input(name: &str, support: &str, unit: &str, help: &str) -> Self {
        Self { input: true, output: false, ..Self::output(name, support, unit, help) }
    }

    /// An extensive input through which any number of writers add to, or withdraw from, what the engine holds.
    pub fn requests(name: &str, support: &str, unit: &str, help: &str) -> Self {
        Self { requests: true, ..Self::input(name, support, unit, help).extensive() }
    }

    /// Something that a closure can ask of an element.
    pub fn action(name: &str, support: &str, help: &str) -> Self {
        Self { action: true, ..Self::input(name, support, "", help).values(Values::Flag) }
    }

    /// Both an input and an output.
    pub fn state(name: &str, support: &str, unit: &str, help: &str) -> Self {
        Self { input: true, ..Self::output(name, support, unit, help) }
    }

    /// Gives each element several values, which make the view's last axis.
    #[must_use]
    pub fn components(self, names: &[&str]) -> Self {
        Self { components: names.iter().map(|&name| name.to_owned()).collect(), ..self }
    }

    /// Says that they are whole numbers or flags.
    #[must_use]
    pub fn values(self, values: Values) -> Self {
        Self { values, ..self }
    }

    /// Makes it an amount, which mappings conserve.
    #[must_use]
    pub fn extensive(self) -> Self {
        Self { extensive: true, ..self }
    }
}

/// Something that a script can ask an instance to do.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Command {
    /// A script calls it as `engine.name(..)`.
    pub name: String,
    /// One line for `consort describe`.
    pub help: String,
    /// In the order in which a script gives them.
    pub arguments: Vec<Parameter>,
    /// What it gives back, if anything.
    pub result: Option<Parameter>,
    /// It does no heavy work, so `consort check` may run it.
    pub quick: bool,
}

impl Command {
    /// One with no arguments and no result.
    pub fn new(name: &str, help: &str) -> Self {
        Self { name: name.to_owned(), help: help.to_owned(), ..Self::default() }
    }

    /// Declares its arguments: the members of a struct, in their order.
    #[must_use]
    pub fn takes<Arguments: Params>(self) -> Self {
        Self { arguments: Arguments::parameters(), ..self }
    }

    /// `unit` is that of a number or an array; a record or a table declares its own.
    #[must_use]
    pub fn returns<T: Param>(self, unit: &str) -> Self {
        Self { result: Some(Parameter::of::<T>("result", "").unit(unit)), ..self }
    }

    /// Says that it does no heavy work.
    #[must_use]
    pub fn quick(self) -> Self {
        Self { quick: true, ..self }
    }
}
