//! Mappings: a field on one support, as an expression on another.
//!
//! A level, such as a temperature, keeps its values. An amount, such as an energy, keeps its total.

mod amount;
mod frame;
mod level;
mod locator;
mod matrix;
mod mesh;
mod overlap;

use std::cell::RefCell;
use std::rc::Rc;

use consort_expr::{Binary, Node};
use consort_formats::Quantity;
use consort_geo::{Crs, Transform};
use consort_sdk::manifest::Values;
use consort_sdk::{Error, Points, Result, Support};

use crate::Elements;
use crate::pass::{Expression, Formula, Source, Weights};
pub(crate) use amount::{Parcels, Sums};
pub use frame::Frame;
pub use level::sample_at;
use matrix::Matrix;
pub(crate) use mesh::Mesh;

#[derive(Clone, Copy, PartialEq)]
pub enum Mapping {
    /// Element for element.
    Alias,
    /// From a grid, at the target's positions.
    Sample,
    /// The transpose of sampling.
    Deposit,
    /// By the volume that cells share.
    Remap,
    /// Through the cell of a mesh that each position is in.
    Locate,
    /// An amount goes as it would by default, in whole numbers.
    Integer,
}

impl Mapping {
    pub const NAMES: [(&str, Self); 6] = [
        ("alias", Self::Alias),
        ("sample", Self::Sample),
        ("deposit", Self::Deposit),
        ("remap", Self::Remap),
        ("locate", Self::Locate),
        ("integer", Self::Integer),
    ];

    pub fn name(self) -> &'static str {
        Self::NAMES.iter().find(|own| own.1 == self).map_or("", |own| own.0)
    }
}

/// What becomes of an element that the other support does not reach.
#[derive(Clone, Default, PartialEq)]
pub enum Outside {
    #[default]
    Refuse,
    Nearest,
    /// It keeps its value, or gives nothing.
    Skip,
    /// It gets this level.
    Value(Quantity),
}

/// How to map. What is left out follows from the supports.
#[derive(Clone, Default)]
pub struct Route {
    pub mapping: Option<Mapping>,
    pub weights: Option<Weights>,
    pub gradient: bool,
    pub outside: Outside,
    pub frame: Option<Frame>,
    /// What messages call it.
    pub label: String,
    /// It sets its random draws apart from others'.
    pub salt: f64,
    matrix: Rc<RefCell<Option<Rc<Matrix>>>>,
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    /// Along x, y and z.
    Grid,
    Skewed,
    Mesh,
    Points,
    Index,
}

impl Elements {
    fn kind(&self) -> Result<Kind> {
        self.with_support(|support| match support {
            Support::Grid(grid) if grid.spacing().is_some() => Kind::Grid,
            Support::Grid(_) => Kind::Skewed,
            Support::Mesh { .. } => Kind::Mesh,
            Support::Points(_) => Kind::Points,
            Support::Index { .. } => Kind::Index,
        })
    }

    fn crs(&self) -> Result<Option<Crs>> {
        let text = self.with_support(|support| match support {
            Support::Grid(grid) => grid.crs.clone(),
            Support::Mesh { crs, .. } | Support::Points(Points { crs, .. }) => crs.clone(),
            Support::Index { .. } => None,
        });
        text?.as_deref().map(Crs::parse).transpose()
    }

    /// Which of them have data, unless all do. It is read once.
    fn mask(&self) -> Result<Option<Source>> {
        let (member, contents) = (&self.member, self.member.contents()?);
        let Some((_, name)) = contents.masks.iter().find(|own| *own.0 == *self.support) else {
            return Ok(None);
        };
        if member.masks.borrow().iter().all(|own| own.0 != self.support) {
            let flags: Vec<_> = member
                .without_stepping(|| member.array(name))?
                .numbers()?
                .iter()
                .map(|&own| own as u8)
                .collect();
            member
                .masks
                .borrow_mut()
                .push((self.support.clone(), Source::of_values(&member.runtime, "a mask", &flags)?));
        }
        Ok(member.masks.borrow().iter().find(|own| own.0 == self.support).map(|own| own.1.clone()))
    }

    /// Refuses at each launch of a formula to line these up with others that are not as many.
    fn line_up(&self, others: &Self, formula: &mut Formula) -> Result<()> {
        let sides = [self.clone(), others.clone()];
        let size = |own: &Self| own.with_support(|support| support.shape().iter().product::<usize>());
        let check = move || match [size(&sides[0])?, size(&sides[1])?] {
            [a, b] if a == b => Ok(0.0),
            [a, b] => Err(Error::input(format!(
                "{} and {} no longer line up: they have {a} and {b} elements",
                sides[0].title(),
                sides[1].title()
            ))),
        };
        formula.uniform(check).map(drop)
    }

    /// Such as "the grid of plate".
    fn title(&self) -> String {
        let kind = match self.kind() {
            Ok(Kind::Grid | Kind::Skewed) => "grid",
            Ok(Kind::Mesh) => "mesh",
            Ok(Kind::Points) => "points",
            _ => &self.support,
        };
        format!("the {kind} of {}", self.member.name)
    }
}

impl Route {
    pub fn new(label: String, salt: f64) -> Self {
        Self { label, salt, ..Self::default() }
    }

    /// How often its weights have been worked out.
    pub(crate) fn edition(&self) -> u64 {
        self.matrix.borrow().as_ref().map_or(0, |matrix| matrix.edition)
    }

    /// Whether a grid is not as it was for an edition of the weights.
    pub(crate) fn has_changed_since(&self, edition: u64) -> bool {
        self.matrix.borrow().as_ref().is_some_and(|matrix| matrix.edition != edition || !matrix.is_current())
    }

    /// The mapping, which is never [`Mapping::Integer`]. It refuses options that do not go with it.
    pub fn choose(&self, source: &Expression, to: &Elements, is_amount: bool) -> Result<Mapping> {
        use Kind::*;
        let from = source.over();
        self.check_crs(from, to)?;
        let (kinds, is_real) = ((from.kind()?, to.kind()?), source.kind == Values::Real);
        let can_remap = matches!(kinds, (Grid, Grid | Mesh) | (Mesh, Grid));
        let interpolates = self.weights.is_some() || self.gradient || self.outside == Outside::Nearest;
        let mapping = match self.mapping {
            Some(Mapping::Deposit | Mapping::Integer) if !is_amount => {
                return Err(Error::input("the target is a level, and only an amount can take a deposit")
                    .help("couple to an extensive input"));
            }
            Some(mapping) if mapping != Mapping::Integer => mapping,
            _ if self.frame.is_none() && !self.gradient && from.coincides_with(to)? => Mapping::Alias,
            _ if can_remap && !interpolates && (is_amount || (kinds.0 == Mesh && is_real)) => Mapping::Remap,
            _ if if is_amount { kinds.1 } else { kinds.0 } == Mesh => Mapping::Locate,
            _ if is_amount => Mapping::Deposit,
            _ => Mapping::Sample,
        };
        // The side that has values between its elements, and the one that gives the positions.
        let ((spread, kind), (placed, placed_kind)) =
            if is_amount { ((to, kinds.1), (from, kinds.0)) } else { ((from, kinds.0), (to, kinds.1)) };
        let alias = "if their elements correspond one to one, give mapping: \"alias\"";
        let refuse = |cause: String, help: &str| Err(Error::input(cause).help(help));
        match mapping {
            Mapping::Alias => self.check_alias(from, to),
            _ if is_amount && mapping == Mapping::Sample || !is_amount && source.extensive => refuse(
                "an amount cannot be sampled, since that would not keep its total".into(),
                "map its density or concentration; or, to keep the amount, add the target with extensive: true",
            ),
            Mapping::Remap if !can_remap => refuse(
                format!("{} cannot be remapped onto {}", from.title(), to.title()),
                "that takes a grid along x, y and z, and another or a mesh",
            ),
            Mapping::Remap if interpolates => refuse(
                "a remap goes by shared volume, and has no `weights`, `gradient` or nearest element".into(),
                "leave those out, or choose another mapping",
            ),
            Mapping::Remap => Ok(()),
            Mapping::Locate if kind != Mesh => refuse(
                format!("only a mesh has cells to locate in, and not {}", spread.title()),
                "leave `mapping` out",
            ),
            Mapping::Sample if !matches!(kind, Grid | Skewed) => refuse(
                format!("only a grid can be sampled, and not {}", spread.title()),
                &format!("points can deposit into an amount, such as an energy; or, {alias}"),
            ),
            Mapping::Deposit if !matches!(kind, Grid | Skewed) => refuse(
                format!(
                    "this is an amount, which only a grid or a mesh can take, and not {}",
                    spread.title()
                ),
                &format!("to sample it, take its density or concentration; or, {alias}"),
            ),
            _ if placed_kind == Index => refuse(format!("{} have no positions", placed.title()), alias),
            _ => Ok(()),
        }?;
        self.check_options(source, mapping, is_amount).map(|()| mapping)
    }

    fn check_alias(&self, from: &Elements, to: &Elements) -> Result<()> {
        let [a, b] = [from.with_support(Support::shape)?, to.with_support(Support::shape)?];
        let is_a_list =
            (a.len() == 1 || b.len() == 1) && a.iter().product::<usize>() == b.iter().product::<usize>();
        if a != b && !is_a_list {
            Err(Error::input(format!("an alias needs equal shapes, and these are {a:?} and {b:?}")))
        } else if !from.is(to) && (from.is_reordered()? || to.is_reordered()?) {
            Err(Error::input("points that an engine reorders have no order to line up by")
                .help("go through a grid"))
        } else if self.gradient || self.frame.is_some() {
            Err(Error::input("an alias takes no `gradient` or `frame`"))
        } else {
            Ok(())
        }
    }

    fn check_options(&self, source: &Expression, mapping: Mapping, is_amount: bool) -> Result<()> {
        let (weights, is_partial) = (self.weights_for(source), source.is_filtered() && !is_amount);
        let (option, cause) = match mapping {
            _ if is_amount && self.gradient => ("gradient", "an amount has no gradient"),
            _ if is_amount && matches!(self.outside, Outside::Value(_)) => (
                "outside",
                "only a level can have a value outside; for an amount give \"skip\" or \"nearest\"",
            ),
            _ if self.gradient && !source.components.is_empty() => {
                ("gradient", "only a single value has a gradient; take one component, as in field.x")
            }
            _ if self.gradient && weights == Weights::Nearest => {
                ("gradient", "it needs linear or cubic `weights`")
            }
            Mapping::Locate if is_amount && self.weights.is_some_and(|own| own != Weights::Nearest) => {
                ("weights", "in a mesh an amount goes to the cell that it is in")
            }
            Mapping::Locate if weights == Weights::Cubic => ("weights", "a mesh has no cubic weights"),
            Mapping::Sample if is_partial && weights == Weights::Cubic => {
                ("weights", "cubic ones need data everywhere")
            }
            Mapping::Sample | Mapping::Locate if is_partial && self.outside == Outside::Nearest => (
                "outside",
                "a selection, or a source with gaps, has no nearest element; give a value, or \"skip\"",
            ),
            _ => return Ok(()),
        };
        Err(Error::input(format!("`{option}`: {cause}")).parameter(option))
    }

    /// A frame is the script's word on how the two lie.
    fn check_crs(&self, from: &Elements, to: &Elements) -> Result<()> {
        match from.crs()?.zip(to.crs()?).filter(|_| self.frame.is_none()) {
            Some((a, b))
                if a.text() != b.text() && !Transform::new(&a, &b).is_ok_and(|own| own.is_identity()) =>
            {
                Err(Error::input(format!(
                    "{} is in the coordinate system {a}, and {} in {b}",
                    from.title(),
                    to.title()
                ))
                .help("reproject one of them, as gdalwarp does; or give a `frame`"))
            }
            _ => Ok(()),
        }
    }

    /// Labels and flags have nothing between them.
    fn weights_for(&self, source: &Expression) -> Weights {
        self.weights.unwrap_or(if source.kind == Values::Real || self.gradient {
            Weights::Linear
        } else {
            Weights::Nearest
        })
    }

    /// Which of the elements for which `when` holds take part, given those that are `inside` some others.
    fn admit(&self, formula: &mut Formula, when: Node, inside: Node, others: &str) -> Result<Node> {
        if self.outside == Outside::Refuse && formula.graph.value(inside) != Some(1.0) {
            formula.require(
                inside,
                when,
                Error::failed(format!("it lies outside {others}")).help(OUTSIDE_HELP),
            )?;
        }
        Ok(if self.outside == Outside::Nearest {
            when
        } else {
            formula.graph.binary(Binary::And, when, inside)
        })
    }

    /// A field on other elements.
    pub fn onto(&self, source: &Expression, to: &Elements, is_amount: bool) -> Result<Expression> {
        if is_amount {
            self.amount(source, to).map(|own| own.0)
        } else if self.outside == Outside::Skip {
            Err(Error::input("`outside`: there is no earlier value to keep")
                .help("give a value")
                .parameter("outside"))
        } else {
            self.level(source, to)
        }
    }
}

const OUTSIDE_HELP: &str = "say what happens there: outside: \"skip\", \"nearest\" or, for a level, a value";
