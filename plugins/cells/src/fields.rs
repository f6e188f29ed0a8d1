//! Showing columns as fields, and taking them back.
//!
//! A column that is kept and has no limits is shown where it lies. Any other is shown as a copy, so a value
//! that is refused never reaches the cells.

use std::collections::{BTreeMap, BTreeSet};
use std::f64::consts::FRAC_PI_6;

use consort_expr::Val;
use consort_sdk::{Buffer, ElementType, Host, Result, Strided, View};

use crate::columns::{Column, Keeping, Limit};
use crate::engine::Cells;
use crate::fates::Fate;
use crate::mechanics::{OBSERVED, RESTING_CROWDING};
use crate::population::Cell;

const ACTIONS: [(&str, Fate); 3] = [("divide", Fate::Divide), ("die", Fate::Die), ("remove", Fate::Remove)];
const SIZES: [&str; 2] = ["diameter", "volume"];

pub struct Shown {
    copies: BTreeMap<String, Buffer<u8>>,
    observed: Buffer<u8>,
    /// The copies that are up to date. The observations go by the empty name.
    current: BTreeSet<String>,
    /// The copies that a pass may have written. Some of them depend on each other, and are taken together.
    lent: BTreeSet<String>,
}

impl Shown {
    pub fn new(host: &Host) -> Result<Self> {
        let (copies, current, lent) = Default::default();
        Ok(Self { copies, observed: host.buffer("", 0)?, current, lent })
    }

    pub fn forget(&mut self) {
        self.current.clear();
        self.lent.clear();
    }
}

impl Cells {
    fn shown_element(&self, column: &Column) -> ElementType {
        if column.name() == "position" { ElementType::F64 } else { column.element }
    }

    fn copy(&self, name: &str, part: usize) -> Strided<'_> {
        let column = self.all.column(name);
        self.shown.copies[name].strided(self.shown_element(column), part, column.width())
    }

    fn lies_open(&self, column: &Column) -> bool {
        match column.keeping {
            Keeping::Packed => column.name() == "position" && self.all.origin == [0.0; 3],
            _ if self.types.columns().any(|name| name == column.name()) => false,
            _ => column.values.is_some() && (column.limit == Limit::Any || !column.field.input),
        }
    }

    /// Brings up to date what [`Cells::value`] needs for a field.
    pub fn prepare(&mut self, name: &str) -> Result<()> {
        if matches!(name, "force" | "pressure" | "contacts") && !self.shown.current.contains("") {
            self.mechanics.observe(&mut self.all, &mut self.bonds, &self.params, &mut self.shown.observed)?;
            self.shown.current.insert(String::new());
        }
        Ok(())
    }

    /// Any field of the cells, component by component.
    pub fn value<'a>(&'a self, cell: Cell<'a>, name: &str) -> Vec<Val<'a>> {
        let (column, substances) = (self.all.column(name), &self.substances);
        let observed = |part| cell.sheet.load(self.shown.observed.strided(ElementType::F64, part, OBSERVED));
        let of = |what: &str| substances.each.iter().find(|own| own.column(what) == name);
        match (name, of("local"), of("gradient")) {
            ("force", ..) => (0..3).map(observed).collect(),
            ("pressure", ..) => vec![observed(3) / RESTING_CROWDING],
            ("contacts", ..) => vec![observed(4)],
            ("outside", ..) if !column.is_users => vec![substances.voxels.is_outside(cell)],
            (_, Some(substance), _) => vec![substances.level(cell, substance, self.params.sampling)],
            (.., Some(substance)) => substances.gradient(cell, substance).into(),
            _ if column.field.action => vec![cell.sheet.constant(0.0)],
            _ => (0..column.width()).map(|part| cell.part(name, part)).collect(),
        }
    }

    pub fn show(&mut self, name: &str) -> Result<View> {
        if let Some(view) = self.substances.view(name).filter(|_| self.all.find(name).is_none()) {
            return Ok(view);
        }
        let (count, column) = (self.all.count, self.all.column(name));
        let (width, element) = (column.width(), self.shown_element(column));
        let view = |buffer: &Buffer<u8>, element, stride| match width {
            1 => View::strided(buffer, element, 0, &[count], &[stride]),
            _ => View::strided(buffer, element, 0, &[count, width], &[stride, 1]),
        };
        match &column.values {
            Some(values) if self.lies_open(column) => return Ok(view(values, element, width)),
            None if self.lies_open(column) => return Ok(view(&self.all.points, column.element, 4)),
            _ => {}
        }
        if !self.shown.current.contains(name) {
            if !self.shown.copies.contains_key(name) {
                self.shown.copies.insert(name.to_owned(), self.all.host.buffer("", 0)?);
            }
            let copy = self.shown.copies.get_mut(name).expect("it was just made");
            copy.make_room(&format!("a copy of the cells' `{name}`"), count * width * element.bytes())?;
            self.prepare(name)?;
            let sheet = self.all.sheet(0);
            for (part, value) in self.value(self.all.on(&sheet), name).into_iter().enumerate() {
                sheet.store(self.copy(name, part), value, 1.0);
            }
            sheet.run()?;
            self.shown.current.insert(name.to_owned());
            self.shown.lent.insert(name.to_owned());
        }
        Ok(view(&self.shown.copies[name], element, width))
    }

    pub fn take_back(&mut self, name: &str) -> Result<()> {
        self.shown.current.clear();
        let Some(place) = self.all.find(name) else {
            self.substances.each.iter_mut().for_each(|own| own.has_pins |= own.column("pinned") == name);
            return Ok(());
        };
        self.all.changes.edited();
        // The type, the mass and the size each change what the next is compared with.
        let is_typed = self.types.columns().any(|own| own == name);
        let is_size = SIZES.contains(&name);
        let earlier = [
            ("type", name == "type" || is_typed || (is_size && self.types.columns().next().is_some())),
            ("mass", name == "mass" || (is_size && self.all.density.is_some())),
        ];
        let mut taken = earlier.into_iter().try_for_each(|(own, is_due)| {
            if is_due && self.shown.lent.remove(own) { self.replace(own) } else { Ok(()) }
        });
        taken = taken.and_then(|()| match name {
            "type" | "mass" => Ok(()),
            _ if is_size => self.resize(),
            _ if self.all.columns[place].field.action => self.act(),
            _ => self.replace(name),
        });
        taken.inspect_err(|_| self.shown.forget())
    }

    fn replace(&mut self, name: &str) -> Result<()> {
        if !self.lies_open(self.all.column(name)) {
            let (sheet, column) = (self.all.sheet(0), self.all.column(name));
            if column.limit != Limit::Any {
                self.all.on(&sheet).check(name, sheet.load(self.copy(name, 0)), &[])?;
            }
            let retypes = name == "type" && self.types.columns().next().is_some();
            if retypes {
                self.types.remember(&mut self.all)?;
            } else if name != "position" {
                self.all.keep(&[name])?;
            }
            let (all, sheet) = (&self.all, self.all.sheet(0));
            let (cell, given) = (all.on(&sheet), |part: usize| sheet.load(self.copy(name, part)));
            match name {
                "position" => (0..3)
                    .for_each(|k| sheet.store(all.packed(k), given(k) - sheet.number(all.origin[k]), 1.0)),
                "mass" => cell.set(name, given(0), !cell.shows(name, 0, given(0))),
                _ => {
                    (0..all.column(name).width()).for_each(|part| cell.set_part(name, part, given(part), 1.0))
                }
            }
            sheet.run()?;
            if retypes {
                let pending: Vec<_> =
                    self.shown.lent.iter().map(|name| (name.as_str(), &self.shown.copies[name])).collect();
                self.types.apply(&mut self.all, &pending)?;
            }
        }
        match name {
            "position" => self.confine()?,
            "tractor" => self.has_tractor = true,
            "adhesion_range" => self.all.changes.replaced(),
            "repulsion" | "adhesion" | "mass" => self.all.changes.resized(0.0),
            _ => {}
        }
        Ok(())
    }

    /// A volume counts where it is not the old diameter's, so a size that was left alone keeps its bits.
    fn resize(&mut self) -> Result<()> {
        let [has_diameter, has_volume] = SIZES.map(|name| self.shown.lent.remove(name));
        if !(has_diameter || has_volume) {
            return Ok(());
        }
        let sheet = self.all.sheet(0);
        let (cell, given) = (self.all.on(&sheet), |name| sheet.load(self.copy(name, 0)));
        let mut diameter = if has_diameter { given("diameter") } else { cell.get("diameter") };
        if has_volume {
            diameter = given("volume")
                .equals(cell.get("volume"))
                .choose(diameter, (given("volume") / FRAC_PI_6).cbrt());
        }
        let growth = match cell.check("diameter", diameter, &[diameter - cell.get("diameter")]) {
            Err(error) if has_volume => return cell.check("volume", given("volume"), &[]).and(Err(error)),
            checked => checked?[0],
        };
        cell.set_diameter(diameter, 1.0);
        sheet.run()?;
        self.all.changes.resized(growth);
        Ok(())
    }

    fn act(&mut self) -> Result<()> {
        let asked: Vec<_> = ACTIONS.into_iter().filter(|(name, _)| self.shown.lent.contains(*name)).collect();
        self.shown.forget();
        if asked.is_empty() {
            return Ok(());
        }
        self.all.keep(&["next fate"])?;
        let sheet = self.all.sheet(0);
        let fates = asked.into_iter().map(|(name, fate)| fate.when(sheet.load(self.copy(name, 0))));
        self.all.on(&sheet).set("next fate", fates.fold(sheet.constant(0.0), Val::max), 1.0);
        sheet.run()?;
        self.meet_fates()
    }
}
