//! The supports and fields that a script makes itself.

use std::rc::Rc;

use consort_abi::access;
use consort_formats::{Array, Data};
use consort_sdk::manifest::{Field, Values};
use consort_sdk::ranks::Rows;
use consort_sdk::units::Unit;
use consort_sdk::{Contents, ElementType, Error, Param, Points, Result, Support, Value};

use crate::plugin::check_name;
use crate::ranks::Portion;
use crate::store::Storage;
use crate::{FieldData, Member, Runtime};

#[derive(Default)]
pub(crate) struct Own {
    supports: Vec<(String, Support)>,
    fields: Vec<OwnField>,
    /// The id of the next point, so that none is used twice.
    next_id: i64,
}

struct OwnField {
    field: Field,
    element: ElementType,
    storage: Storage,
    /// Its support's shape when it was last filled.
    shape: Vec<usize>,
    portion: Option<Portion>,
}

impl OwnField {
    fn bytes(&self) -> usize {
        self.portion
            .as_ref()
            .map_or(&self.shape, |own| &own.own)
            .iter()
            .fold(self.element.bytes() * self.field.components.len().max(1), |bytes, &count| {
                bytes.saturating_mul(count)
            })
    }

    fn data<'a>(&self, runtime: &'a Runtime) -> Result<FieldData<'a>> {
        let buffer = self.storage.sized(self.bytes())?;
        Ok(FieldData::dense(
            runtime,
            buffer,
            self.element,
            (self.shape.clone(), self.portion.clone()),
            self.field.components.len(),
        ))
    }
}

impl Own {
    pub fn has(&self, name: &str) -> bool {
        self.fields.iter().any(|own| own.field.name == name)
    }

    pub fn added_to(&self, mut contents: Rc<Contents>) -> Rc<Contents> {
        if !(self.supports.is_empty() && self.fields.is_empty()) {
            let all = Rc::make_mut(&mut contents);
            all.supports.extend(self.supports.iter().cloned());
            all.fields.extend(self.fields.iter().map(|own| own.field.clone()));
        }
        contents
    }

    /// None for a field that is an engine's.
    pub fn data<'a>(
        &self,
        runtime: &'a Runtime,
        field: &Field,
        support: &Support,
    ) -> Option<Result<FieldData<'a>>> {
        let own = self.fields.iter().find(|own| own.field.name == field.name)?;
        let changed = || {
            Error::input(format!(
                "`{}` was made for the shape {:?}, and its support has changed since",
                field.name, own.shape
            ))
        };
        Some(if own.shape == support.shape() { own.data(runtime) } else { Err(changed()) })
    }

    pub fn bytes(&self) -> u64 {
        self.fields.iter().map(|own| own.bytes() as u64).sum()
    }

    pub fn save(&self, runtime: &Runtime) -> Result<Value> {
        let fields = self.fields.iter().map(|own| {
            let saved = [
                ("values", own.data(runtime)?.rows()?.into_value()),
                ("unit", own.field.unit.clone().into_value()),
            ];
            Ok((own.field.name.clone(), Value::map(saved)))
        });
        Ok(Value::map([
            ("next_id", Value::Integer(self.next_id)),
            ("fields", Value::Map(fields.collect::<Result<_>>()?)),
        ]))
    }

    /// Gives its points another count. Their fields must then be filled.
    fn resize(&mut self, rows: usize) {
        if let [(_, Support::Points(Points { count, .. }))] = &mut self.supports[..] {
            *count = rows;
            self.fields.iter_mut().for_each(|own| own.shape = vec![rows]);
        }
    }
}

impl Member {
    pub fn add_support(&self, name: &str, support: Support) {
        self.own.borrow_mut().supports.push((name.to_owned(), support));
        self.forget_contents();
    }

    /// Adds a field of zeros, on one of its supports.
    pub fn add_field(&self, field: Field, element: ElementType) -> Result<()> {
        check_name(&field.name)?;
        let (contents, name) = (self.contents()?, &field.name);
        if contents.fields.iter().any(|other| other.name == *name)
            || self.engine.as_ref().is_some_and(|engine| engine.declared_parameter(name).is_some())
        {
            return Err(
                Error::input(format!("{} already has `{name}`", self.name)).help("choose another name")
            );
        }
        let supports = contents.supports.iter();
        let unknown =
            || Error::unknown("support", &field.support, supports.clone().map(|(name, _)| name.as_str()));
        let (_, support) = supports.clone().find(|(name, _)| *name == field.support).ok_or_else(unknown)?;
        if self.engine.is_some() && matches!(support, Support::Points(Points { ids: Some(_), .. })) {
            return Err(Error::input(format!(
                "{} reorders its points, so it must keep their fields itself",
                self.name
            ))
            .help("give it in a parameter, as `cells` takes columns: #{ age: 0.s }"));
        }
        let own = OwnField {
            storage: Storage::new(&self.runtime, &format!("the field `{name}`")),
            element,
            shape: support.shape(),
            portion: self.portion(&field.support)?,
            field,
        };
        own.data(&self.runtime)?;
        self.own.borrow_mut().fields.push(own);
        self.forget_contents();
        Ok(())
    }

    /// Marks one of the script's own fields of `f64` as having no values yet.
    pub(crate) fn blank(&self, name: &str) -> Result<()> {
        let buffer = self.field(name)?.buffer;
        self.runtime
            .store()
            .on_host(buffer, access::OVERWRITE)
            .map(|bytes| bytemuck::cast_slice_mut(bytes).fill(f64::NAN))
    }

    /// Writes one of the script's own fields, even one that is no input.
    pub fn fill(&self, name: &str, values: &Array) -> Result<()> {
        let unit = Unit::parse(&self.declaration(name)?.unit)?;
        self.field(name)?
            .write(&values.numbers()?, values.shape(), &values.unit, &unit)
            .map_err(|error| error.within(format!("`{name}`")))?;
        self.absorb(name)
    }

    /// Keeps some rows of a script's own points, and adds `count` more. `given` has a field's values for
    /// the new rows, or none for zeros. Nothing changes unless everything can.
    pub fn replace_points(
        &self,
        kept: &[usize],
        count: usize,
        given: impl Fn(&Field) -> Result<Option<Array>>,
    ) -> Result<()> {
        let (contents, first_id) = (self.contents()?, self.own.borrow().next_id);
        let ([(_, Support::Points(Points { ids: Some(ids), .. }))], None) =
            (&contents.supports[..], &self.engine)
        else {
            return Err(Error::input(format!("{} is not a set of points that the script made", self.name)));
        };
        let staged = Member::new(&self.runtime, self.name.clone(), None, &self.clock)?;
        staged.add_support(&contents.supports[0].0, contents.supports[0].1.clone());
        staged.own.borrow_mut().resize(kept.len() + count);
        for field in &contents.fields {
            let old = self.array(&field.name)?.take(kept);
            let shape = [&[count], &old.shape()[1..]].concat();
            let new = match given(field)? {
                _ if field.name == *ids => Array::column(Data::Integer((first_id..).take(count).collect())),
                Some(new) if new.shape() == shape => new,
                Some(new) => {
                    return Err(Error::input(format!(
                        "`{}` needs the shape {shape:?}, and has {:?}",
                        field.name,
                        new.shape()
                    )));
                }
                None => Array::new(Data::F64(vec![0.0; shape.iter().product()]), &shape)
                    .with_unit(old.unit.clone()),
            };
            let blame = |error: Error| error.within(format!("`{}`", field.name));
            crate::binding::factor(&new.unit, &old.unit, None).map_err(blame)?;
            staged.add_field(field.clone(), self.field(&field.name)?.element)?;
            staged.fill(&field.name, &Array::concatenate(&[old, new]).map_err(blame)?)?;
        }
        staged.own.borrow_mut().next_id = first_id + count as i64;
        self.own.swap(&staged.own);
        self.forget_contents();
        Ok(())
    }

    /// Refuses a saved member that has other points, and lacks one of the fields on them.
    pub fn check_load(&self, saved: &Value) -> Result<()> {
        let (fields, own) = (saved.get("own").and_then(|own| own.get("fields")), self.own.borrow());
        let saved_values = |name: &str| Rows::from_value(fields?.get(name)?.get("values")?.clone()).ok();
        let (Some(ids), None, Some(newer)) = (
            saved_values("id"),
            &self.engine,
            own.fields.iter().find(|own| saved_values(&own.field.name).is_none()),
        ) else {
            return Ok(());
        };
        match own
            .fields
            .iter()
            .find(|own| own.field.name == "id")
            .map(|own| own.data(&self.runtime)?.rows())
            .transpose()?
        {
            Some(own_ids) if own_ids.values == ids.values => Ok(()),
            _ => Err(Error::input(format!(
                "{} had other points then, and no `{}`",
                self.name, newer.field.name
            ))
            .help("add the field first, or afterwards")),
        }
    }

    /// A field that was not saved keeps its values.
    pub(crate) fn load_own(&self, mut saved: Value) -> Result<()> {
        let (mut fields, mut own) = (saved.take("fields"), self.own.borrow_mut());
        own.next_id = saved.extract("next_id")?;
        if let Some(positions) = fields.get("position").and_then(|position| position.get("values")) {
            own.resize(Rows::from_value(positions.clone())?.count());
        }
        self.forget_contents();
        for own in &own.fields {
            let Some(mut saved) = fields.extract::<Option<Value>>(&own.field.name)? else { continue };
            let (rows, unit): (Rows, String) = (saved.extract("values")?, saved.extract("unit")?);
            let (element, width) = (rows.values.element(), own.field.components.len());
            if (element, &rows.shape, &unit)
                != (own.element, &[&own.shape[..], &[width][..width.min(1)]].concat(), &own.field.unit)
            {
                let (name, shape) = (&own.field.name, rows.shape);
                return Err(Error::input(format!(
                    "the saved `{name}` is different: {shape:?} of {element:?} [{unit}]"
                )));
            }
            let buffer = own.storage.sized(own.bytes())?;
            self.runtime
                .store()
                .on_host(buffer, access::OVERWRITE)?
                .copy_from_slice(&Portion::share_of(own.portion.as_ref(), &rows));
        }
        Ok(())
    }
}

/// The element type in which values of a kind are kept.
pub fn element_for(values: Values) -> ElementType {
    match values {
        Values::Real => ElementType::F64,
        Values::Whole => ElementType::I64,
        Values::Flag => ElementType::Bool,
    }
}
