//! What each cell has. A column takes no memory until some cell's value may differ from its default.

use consort_sdk::manifest::{Field, Values};
use consort_sdk::units::Unit;
use consort_sdk::{Buffer, ElementType, Error, Given, Result, rounded};

use crate::space::AXES;

pub const SUPPORT: &str = "cells";
/// A refused store names an id in 40 bits.
pub const MOST_IDS: i64 = 1 << 40;

#[derive(Clone, Copy, PartialEq)]
pub enum Keeping {
    /// A field with a buffer of its own.
    Field,
    /// A field in the packed positions and diameters.
    Packed,
    /// A field that is computed when it is read, or an action.
    Derived,
    /// No field, but part of the state.
    Hidden,
    /// It moves with the cells, and is never saved.
    Scratch,
}

/// What a mother and her daughter each get.
#[derive(Clone, Copy, PartialEq)]
pub enum Inherit {
    Copy,
    Split,
    /// Each one of a count goes to either cell at random.
    Binomial,
    Reset,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Limit {
    Any,
    AboveZero,
    NotNegative,
    Share,
    /// One of its labels' numbers.
    Label,
}

pub struct Column {
    pub field: Field,
    pub element: ElementType,
    pub keeping: Keeping,
    pub default: [f64; 3],
    pub inherit: Inherit,
    pub limit: Limit,
    /// Whether the script declared it.
    pub is_users: bool,
    pub values: Option<Buffer<u8>>,
}

impl Column {
    pub fn new(name: &str, unit: &str, element: ElementType, help: &str) -> Self {
        let kind = match element {
            ElementType::F32 | ElementType::F64 => Values::Real,
            ElementType::Bool => Values::Flag,
            _ => Values::Whole,
        };
        Self {
            field: Field::input(name, SUPPORT, unit, help).values(kind),
            element,
            keeping: Keeping::Field,
            default: [0.0; 3],
            inherit: Inherit::Copy,
            limit: Limit::Any,
            is_users: false,
            values: None,
        }
    }

    pub fn vector(self) -> Self {
        Self { field: self.field.components(&AXES), ..self }
    }

    pub fn starting(self, default: f64) -> Self {
        Self { default: [default; 3], ..self }
    }

    pub fn limited(self, limit: Limit) -> Self {
        Self { limit, ..self }
    }

    pub fn inherited(self, inherit: Inherit) -> Self {
        Self { inherit, ..self }
    }

    pub fn kept(self, keeping: Keeping) -> Self {
        Self { keeping, ..self }
    }

    pub fn labelled(self, labels: &[String]) -> Self {
        Self { field: Field { labels: labels.to_vec(), ..self.field }, limit: Limit::Label, ..self }
    }

    pub fn read_only(self) -> Self {
        Self { field: Field { input: false, output: true, ..self.field }, ..self }
    }

    pub fn computed(self) -> Self {
        self.read_only().kept(Keeping::Derived)
    }

    pub fn name(&self) -> &str {
        &self.field.name
    }

    pub fn width(&self) -> usize {
        self.field.components.len().max(1)
    }

    pub fn row_bytes(&self) -> usize {
        self.width() * self.element.bytes()
    }

    pub fn is_field(&self) -> bool {
        !matches!(self.keeping, Keeping::Hidden | Keeping::Scratch)
    }

    /// The least and the most that it may hold. They keep what is computed from it finite in single precision.
    pub fn range(&self) -> [f64; 2] {
        match self.limit {
            Limit::Any if self.name() == "position" => [-1e17, 1e17],
            Limit::Any if self.element == ElementType::F32 => [f32::MIN.into(), f32::MAX.into()],
            Limit::Any => [f64::MIN, f64::MAX],
            Limit::AboveZero if self.name() == "diameter" => [1e-6, 1e9],
            Limit::AboveZero => [1e-30, 1e30],
            Limit::NotNegative => [0.0, 1e30],
            Limit::Share => [0.0, 1.0],
            Limit::Label => [0.0, self.field.labels.len() as f64 - 1.0],
        }
    }

    /// The error for a value that it cannot hold.
    pub fn refusal(&self, value: f64) -> Error {
        let ([least, most], unit) = (self.range(), &self.field.unit);
        let shown = |value: f64| format!("{} {unit}", rounded(value)).trim_end().to_owned();
        let rule = match self.limit {
            Limit::Label => format!("the number of one of {}", self.field.labels.join(", ")),
            Limit::AboveZero if value <= 0.0 => "above zero".to_owned(),
            _ if value < least => format!("at least {}", shown(least)),
            _ if value > most => format!("at most {}", shown(most)),
            _ if self.field.values == Values::Flag => "true or false".to_owned(),
            _ => "a whole number".to_owned(),
        };
        Error::input(format!("`{}` must be {rule}, but is {}", self.name(), shown(value)))
    }

    pub fn accepts(&self, value: f64) -> bool {
        let [least, most] = self.range();
        (least..=most).contains(&value)
            && match self.field.values {
                Values::Real => true,
                Values::Whole => {
                    value.fract() == 0.0
                        && value.abs() < if self.element == ElementType::I32 { 2e9 } else { 9e15 }
                }
                Values::Flag => value == 0.0 || value == 1.0,
            }
    }

    /// The numbers that a script's value stands for, in this column's unit.
    pub fn numbers(&self, given: &Given) -> Result<Vec<f64>> {
        let labels = &self.field.labels;
        let place = |word: &String| match labels.iter().position(|label| label == word) {
            Some(place) => Ok(place as f64),
            None => Err(Error::unknown(self.name(), word, labels.iter().map(String::as_str))),
        };
        let numbers = match given {
            Given::Text(word) if !labels.is_empty() => place(word).map(|place| vec![place]),
            Given::Labels { words, rows, .. } if !labels.is_empty() => {
                let places = words.iter().map(place).collect::<Result<Vec<_>>>();
                places.map(|places| rows.iter().map(|&row| places[row as usize]).collect())
            }
            _ => given.numbers(&Unit::parse(&self.field.unit)?),
        };
        numbers.map_err(|error| error.within(format!("`{}`", self.name())))
    }

    /// One cell's value. A vector's z may be left out.
    pub fn value(&self, given: &Given) -> Result<[f64; 3]> {
        let value = match (&self.numbers(given)?[..], self.width()) {
            (&[all], _) => [all; 3],
            (&[x, y], 3) => [x, y, 0.0],
            (&[x, y, z], 3) => [x, y, z],
            (many, width) => {
                return Err(Error::input(format!(
                    "`{}` takes {width} value(s), and has {}",
                    self.name(),
                    many.len()
                )));
            }
        };
        value.into_iter().find(|&part| !self.accepts(part)).map_or(Ok(value), |part| Err(self.refusal(part)))
    }
}

/// The columns that every instance has, with `real` as the type of most.
pub fn built_in(real: ElementType) -> Vec<Column> {
    use ElementType::{Bool, F64, I32, I64, U8};
    use Limit::{AboveZero, NotNegative, Share};
    let (new, of) = (Column::new, |name, unit, help| Column::new(name, unit, real, help));
    let action = |name, help| Column {
        field: Field::action(name, SUPPORT, help),
        ..new(name, "", Bool, help).kept(Keeping::Derived)
    };
    let mut position = of("position", "µm", "The centre").vector().kept(Keeping::Packed);
    position.field.output = true;
    vec![
        new("id", "", I64, "It is never used twice").read_only(),
        position,
        of("diameter", "µm", "10 µm by default, and for `physicell` that of 2494 µm³")
            .starting(10.0)
            .limited(AboveZero)
            .kept(Keeping::Packed),
        new("volume", "µm^3", F64, "The sphere's; setting it sets the diameter")
            .limited(AboveZero)
            .kept(Keeping::Derived),
        new("type", "", I32, "The kind of cell; on a change it takes the new kind's defaults"),
        new("replicate", "", I32, "Counted from 0").read_only().limited(NotNegative),
        new("parent", "", I64, "The mother's id, or −1").read_only().starting(-1.0),
        new("generation", "", I32, "The divisions that led to it").read_only().limited(NotNegative),
        new("born", "min", F64, "When it was added or born").read_only(),
        of("mass", "", "Divides the force; 1 by default, and for `cortex` the volume times `density`")
            .starting(1.0)
            .limited(AboveZero),
        of("adherence", "µm/min", "A force up to this moves nothing").limited(NotNegative),
        of("tractor", "µm/min", "A velocity for the next step only").vector(),
        new("movable", "", Bool, "False for a cell that pushes and stays").starting(1.0),
        of("repulsion", "µm/min", "`physicell`: 10 by default").starting(10.0).limited(NotNegative),
        of("adhesion", "µm/min", "`physicell`: 0.4 by default").starting(0.4).limited(NotNegative),
        of("adhesion_range", "", "`physicell`: in radii; 1.25 by default").starting(1.25).limited(AboveZero),
        of("speed", "µm/min", "Of crawling").limited(NotNegative),
        of("persistence", "min", "The mean time between turns; 1 min by default")
            .starting(1.0)
            .limited(NotNegative),
        of("bias", "", "The share of a new heading that follows `bias_direction` and chemotaxis")
            .limited(Share),
        of("bias_direction", "", "Of any length").vector(),
        of("heading", "", "The direction of crawling; a cell that has none draws one").vector(),
        of("flow", "µm/min", "A velocity that carries it").vector(),
        of("diffusivity", "µm^2/min", "Of a random walk").limited(NotNegative),
        of("growth", "µm^3/min", "The volume that it gains"),
        of("division_rate", "1/min", "Of dividing at random").limited(NotNegative),
        of("death_rate", "1/min", "Of dying at random").limited(NotNegative),
        of("necrosis_rate", "1/min", "Of dying by necrosis").limited(NotNegative),
        of("division_ratio", "", "The daughter's volume over the mother's; 0 draws it from 0.9 to 1.1")
            .limited(NotNegative),
        of("division_axis", "", "From the mother to the daughter; zero draws it").vector(),
        new("role", "", U8, "What a division has made it, until you set it to \"none\"")
            .labelled(&["none", "mother", "daughter"].map(String::from)),
        new("phase", "", I32, "Of the `cycle`"),
        new("phase_age", "min", F64, "The time in that phase").limited(NotNegative),
        new("arrested", "", Bool, "It stops the `cycle`"),
        new("dead", "", Bool, "It shrinks at the rate `clearance`").read_only(),
        new("necrotic", "", Bool, "It died by necrosis").read_only(),
        of("displacement", "µm", "The last step's move, with `keep_displacement`").vector().read_only(),
        new("force", "µm/min", F64, "From the other cells and the bonds, now").vector().computed(),
        new(
            "pressure",
            "",
            F64,
            "PhysiCell's measure of crowding; about 1 in a resting tissue, and 0.5 in a layer",
        )
        .computed(),
        new("contacts", "", I32, "The cells within the law's reach").computed(),
        action("divide", "cell.divide() makes a daughter after the pass"),
        action("die", "cell.die() kills it after the pass, and beats division"),
        action("remove", "cell.remove() takes it away after the pass, dead or alive"),
        of("last move", "", "").vector().kept(Keeping::Hidden).inherited(Inherit::Reset),
        new("former type", "", I32, "").kept(Keeping::Scratch),
        new("bond tag", "", I32, "").kept(Keeping::Scratch).inherited(Inherit::Reset),
        new("ghost mark", "", I32, "").kept(Keeping::Scratch),
        new("next fate", "", U8, "").kept(Keeping::Scratch),
        of("own drift", "", "").vector().kept(Keeping::Scratch),
        of("own jump", "", "").vector().kept(Keeping::Scratch),
    ]
}

pub fn diameter_of(volume: f64) -> f64 {
    (volume / std::f64::consts::FRAC_PI_6).cbrt()
}
