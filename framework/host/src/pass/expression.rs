//! A value for each element: a field, or something computed from fields.

use std::rc::Rc;

use consort_expr::{Binary, Node, Unary};
use consort_formats::{Array, Data, Datum, Statistics};
use consort_sdk::manifest::Values;
use consort_sdk::units::Unit;
use consort_sdk::{ElementType, Points, Result, Support};
use rayon::slice::ParallelSliceMut;

use super::{Extent, Formula, Pass, Reduction, Scratch, Source};
use crate::{Elements, FieldData, Member};

/// Makes an expression afresh, with what its closures capture now.
pub type Recipe = Rc<dyn Fn() -> Result<Expression>>;

#[derive(Clone)]
pub struct Expression {
    pub formula: Formula,
    /// One for each component.
    pub values: Vec<Node>,
    /// Which elements count.
    pub when: Node,
    pub unit: Unit,
    /// Empty for a scalar.
    pub components: Vec<String>,
    pub kind: Values,
    pub extensive: bool,
    /// The sources that its values are, if they are read as they lie.
    pub plain: Option<Vec<Source>>,
}

/// Some rows or all, in the order of their ids.
fn in_order_of(ids: &[i64], rows: Option<Vec<usize>>) -> Vec<usize> {
    const VACANT: usize = usize::MAX;
    let (count, row) =
        (rows.as_ref().map_or(ids.len(), Vec::len), |n: usize| rows.as_ref().map_or(n, |own| own[n]));
    let (least, most) =
        ids.iter().fold((i64::MAX, i64::MIN), |(least, most), &id| (least.min(id), most.max(id)));
    // Ids are usually counted out, and then each has a place to go to without sorting.
    if most.abs_diff(least) < 2 * count as u64 {
        let mut places = vec![VACANT; most.abs_diff(least) as usize + 1];
        (0..count).map(row).for_each(|row| places[ids[row].abs_diff(least) as usize] = row);
        places.retain(|&row| row != VACANT);
        if places.len() == count {
            return places;
        }
    }
    let mut pairs: Vec<_> = (0..count).map(row).map(|row| (ids[row], row)).collect();
    pairs.par_sort_unstable();
    pairs.into_iter().map(|own| own.1).collect()
}

impl Expression {
    pub fn of_field(member: &Rc<Member>, name: &str) -> Result<Self> {
        let (field, mut formula) = (member.declaration(name)?, Formula::new(&Elements::of(member, name)?));
        Ok(Self {
            values: formula.load_field(member, name)?,
            when: formula.graph.flag(true),
            formula,
            unit: Unit::parse(&field.unit)?,
            components: field.components,
            kind: field.values,
            extensive: field.extensive,
            plain: Some(Source::of_field(member, name)?),
        })
    }

    /// Values that are kept in scratch memory, and are otherwise `like` some others.
    pub(crate) fn of_scratch(scratch: &Rc<Scratch>, like: &Self) -> Result<Self> {
        let over = if let Extent::Of(own) = &scratch.extent { own } else { like.over() };
        let (mut formula, sources) = (Formula::new(over), scratch.sources());
        let values = sources.iter().map(|own| formula.load(own, [0; 3])).collect::<Result<_>>()?;
        Ok(Self { values, when: formula.graph.flag(true), formula, plain: Some(sources), ..like.clone() })
    }

    pub fn over(&self) -> &Elements {
        &self.formula.over
    }

    pub fn is_filtered(&self) -> bool {
        self.formula.graph.value(self.when) != Some(1.0)
    }

    /// How many elements count.
    pub fn count(&self) -> Result<usize> {
        match self.is_filtered() {
            true => Reduction::new(&[self.formula.pass("", &[self.when; 2])], false)
                .map(|reduction| reduction.count()),
            false => self.over().domain().map(|domain| domain.size()),
        }
    }

    /// A pass for each component, which gives it and whether it counts.
    pub(crate) fn terms(&self) -> Vec<Pass> {
        self.values.iter().map(|&value| self.formula.pass("", &[value, self.when])).collect()
    }

    /// Lends the statistics of all its components together.
    pub fn reduce<T>(&self, borrower: impl FnOnce(&Reduction) -> Result<T>) -> Result<T> {
        borrower(&Reduction::new(&self.terms(), self.plain.is_some() && !self.is_filtered())?)
    }

    /// Counts in equal bins. Each has its lower edge, `low + (high − low) · n / bins`, and the last also `high`.
    pub fn histogram(mut self, low: f64, high: f64, bins: usize) -> Result<Vec<u64>> {
        let [low, high, count] = [low, high, bins as f64].map(|number| self.formula.number(number));
        let graph = &mut self.formula.graph;
        let (span, last) =
            (graph.binary(Binary::Subtract, high, low), graph.with(Binary::Subtract, count, 1.0));
        for value in &mut self.values {
            let (offset, within) =
                (graph.binary(Binary::Subtract, *value, low), graph.binary(Binary::AtMost, *value, high));
            let scaled = graph.binary(Binary::Multiply, offset, count);
            let scaled = graph.binary(Binary::Divide, scaled, span);
            let bin = graph.unary(Unary::Floor, scaled);
            // Rounding may have put it beside the bin whose edges hold it.
            let next = graph.with(Binary::Add, bin, 1.0);
            let [is_below, is_below_next] = [bin, next].map(|number| {
                let part = graph.binary(Binary::Multiply, span, number);
                let part = graph.binary(Binary::Divide, part, count);
                let edge = graph.binary(Binary::Add, low, part);
                graph.binary(Binary::Less, *value, edge)
            });
            let back = graph.binary(Binary::Add, is_below, is_below_next);
            let bin = graph.binary(Binary::Subtract, next, back);
            let bin = graph.binary(Binary::Min, bin, last);
            *value = graph.select(within, bin, count);
        }
        self.terms().iter().try_fold(vec![0; bins], |total, pass| {
            Ok(total.iter().zip(pass.tally(bins)?).map(|(a, b)| a + b).collect())
        })
    }

    /// The type that keeps its values whole. It may compute them to find out.
    pub fn element(&self) -> Result<ElementType> {
        Ok(match self.plain.as_deref() {
            Some([source, ..]) => source.locate()?.layout.element,
            // Whole numbers may hide a NaN, or be too large for an integer.
            _ if self.kind == Values::Flag => ElementType::Bool,
            _ => ElementType::F64,
        })
    }

    /// A pass that writes it to scratch memory, with NaN for the elements that do not count.
    pub(crate) fn writer(&self, element: ElementType) -> Result<(Pass, Rc<Scratch>)> {
        self.writer_for("", element)
    }

    /// `label` names it where its formula's checks fail.
    pub(super) fn writer_for(&self, label: &str, element: ElementType) -> Result<(Pass, Rc<Scratch>)> {
        let (mut formula, scratch) =
            (self.formula.clone(), Scratch::on(self.over(), "a computed field", element, self.values.len()));
        let nan = formula.graph.constant(f64::NAN);
        let values: Vec<_> =
            self.values.iter().map(|&value| formula.graph.select(self.when, value, nan)).collect();
        formula.store_all(&scratch.sources(), &values)?;
        Ok((formula.pass(label, &[]), scratch))
    }

    /// The field that it reads as it lies, with all its components, if that is all it does.
    fn whole_field(&self) -> Result<Option<FieldData<'_>>> {
        match self.plain.as_deref() {
            Some([Source::Field(member, name, _), ..])
                if member.declaration(name)?.components.len() == self.components.len() =>
            {
                member.field(name).map(Some)
            }
            _ => Ok(None),
        }
    }

    /// Every element's value, in the order in which they are kept.
    fn everywhere(&self, factor: f64, unit: Unit) -> Result<Array> {
        let (over, grid) = (self.over(), self.over().grid()?);
        if let Some(field) = self.whole_field()? {
            return field.to_array(factor, unit, grid.as_ref());
        }
        let mut all = self.clone();
        all.when = all.formula.graph.flag(true);
        let (pass, scratch) = all.writer(self.element()?)?;
        pass.run()?;
        let shape = (over.with_support(Support::shape)?, over.portion()?);
        let data = FieldData::dense(
            &over.member.runtime,
            scratch.buffer()?,
            scratch.element,
            shape,
            self.components.len(),
        );
        let array = data.to_array(factor, unit, grid.as_ref())?;
        Ok(match array.data() {
            Data::F64(values)
                if self.kind == Values::Whole
                    && values.iter().all(|value| value.fract() == 0.0 && value.abs() < 9e15) =>
            {
                array.with_data(Data::Integer(values.iter().map(|&value| value as i64).collect()))
            }
            _ => array,
        })
    }

    /// The elements that count, in the order of their ids; none if that is all, as they lie.
    pub fn rows(&self) -> Result<Option<Vec<usize>>> {
        let mut rows = None;
        if self.is_filtered() {
            let mask = Self {
                values: vec![self.when],
                components: Vec::new(),
                kind: Values::Flag,
                plain: None,
                ..self.clone()
            };
            if let Data::Bool(flags) = mask.everywhere(1.0, Unit::default())?.data() {
                rows = Some(
                    flags
                        .iter()
                        .enumerate()
                        .filter(|(_, flag)| **flag)
                        .map(|(row, _)| row)
                        .collect::<Vec<_>>(),
                );
            }
        }
        if let Support::Points(Points { ids: Some(ids), .. }) = self.over().support()?
            && let Data::Integer(ids) = self.over().member.array(&ids)?.data()
            && !ids.is_sorted()
        {
            rows = Some(in_order_of(ids, rows));
        }
        Ok(rows)
    }

    /// A copy of some [`Expression::rows`], times `factor`, in `unit`.
    pub fn array_of(&self, rows: Option<&[usize]>, factor: f64, unit: Unit) -> Result<Array> {
        let all = self.everywhere(factor, unit)?;
        let Some(rows) = rows else { return Ok(all) };
        let mut shape = vec![all.size() / self.values.len()];
        shape.extend((!self.components.is_empty()).then_some(self.values.len()));
        Ok(all.reshape(&shape)?.take(rows))
    }

    pub fn array(&self) -> Result<Array> {
        self.array_of(self.rows()?.as_deref(), 1.0, self.unit.clone())
    }

    /// One row of its array, where possible without a copy of the others. `pick` takes how many there are.
    pub fn row(&self, pick: impl Fn(usize) -> Result<usize>) -> Result<Datum> {
        if let Some(rows) = self.rows()? {
            return Ok(self.array_of(Some(&[rows[pick(rows.len())?]]), 1.0, self.unit.clone())?.row(0));
        } else if let Some(field) = self.whole_field()?
            && let Some(row) = field.row(&pick)?
        {
            return Ok(row.to_array(1.0, self.unit.clone(), None)?.row(0));
        }
        let all = self.everywhere(1.0, self.unit.clone())?;
        Ok(all.row(pick(all.rows())?))
    }

    /// The positions of the same elements.
    pub fn positions(&self) -> Result<Self> {
        let mut formula = self.formula.clone();
        let ((position, unit), components) = (formula.position()?, ["x", "y", "z"].map(str::to_owned).into());
        Ok(Self {
            formula,
            values: position.into(),
            unit,
            components,
            kind: Values::Real,
            extensive: false,
            plain: None,
            ..*self
        })
    }

    /// Their ids.
    pub fn ids(&self) -> Result<Self> {
        let (mut formula, (unit, components)) = (self.formula.clone(), Default::default());
        Ok(Self {
            values: vec![formula.id()?],
            formula,
            unit,
            components,
            kind: Values::Whole,
            extensive: false,
            plain: None,
            ..*self
        })
    }

    /// Its values times each element's volume or area.
    pub fn weighted(mut self) -> Result<Self> {
        let (measure, unit) = self.formula.measure()?;
        let ((unit, factor), graph) = (self.unit.times(&unit), &mut self.formula.graph);
        let weight = graph.with(Binary::Multiply, measure, factor);
        self.values.iter_mut().for_each(|value| *value = graph.binary(Binary::Multiply, *value, weight));
        Ok(Self { unit, kind: Values::Real, extensive: true, plain: None, ..self })
    }
}
