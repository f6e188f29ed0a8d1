//! Memory for what passes work out on the way.

use std::rc::Rc;

use consort_abi::Handle;
use consort_sdk::ranks::Rows;
use consort_sdk::{Array, ElementType, Param, Result, Value};

use super::Source;
use crate::ranks::Portion;
use crate::store::Storage;
use crate::{Elements, Runtime};

/// Values that belong to no member.
pub struct Scratch {
    pub(crate) storage: Storage,
    pub(crate) extent: Extent,
    pub(crate) element: ElementType,
    pub(crate) width: usize,
}

pub(crate) enum Extent {
    /// This rank's share of them.
    Of(Elements),
    /// All of them, on every rank.
    Whole(Elements),
    Fixed(usize),
}

impl Scratch {
    pub(crate) fn new(
        runtime: &Rc<Runtime>,
        label: &str,
        extent: Extent,
        element: ElementType,
        width: usize,
    ) -> Rc<Self> {
        Rc::new(Self { storage: Storage::new(runtime, label), extent, element, width })
    }

    pub(crate) fn on(elements: &Elements, label: &str, element: ElementType, width: usize) -> Rc<Self> {
        Self::new(&elements.member.runtime, label, Extent::Of(elements.clone()), element, width)
    }

    pub(crate) fn counts(&self) -> Result<[usize; 3]> {
        Ok(match &self.extent {
            Extent::Of(elements) => elements.own_domain()?.counts,
            Extent::Whole(elements) => elements.domain()?.counts,
            Extent::Fixed(size) => [1, 1, *size],
        })
    }

    pub(crate) fn bytes(&self) -> Result<usize> {
        Ok(self
            .counts()?
            .iter()
            .fold(self.width * self.element.bytes(), |bytes, &count| bytes.saturating_mul(count)))
    }

    pub(crate) fn buffer(&self) -> Result<Handle> {
        self.storage.sized(self.bytes()?)
    }

    pub(crate) fn sources(self: &Rc<Self>) -> Vec<Source> {
        (0..self.width).map(|component| Source::Scratch(self.clone(), component)).collect()
    }

    pub(crate) fn portion(&self) -> Result<Option<Portion>> {
        if let Extent::Of(elements) = &self.extent { elements.portion() } else { Ok(None) }
    }

    /// This rank's values, which must be `f64`.
    pub(crate) fn rows(&self) -> Result<Rows> {
        let all = self.storage.numbers()?;
        match self.portion()?.filter(|_| self.storage.buffer().is_some()) {
            Some(portion) => portion.rows(self.element, &[self.width], bytemuck::cast_slice(&all)),
            None => Ok(Rows::all(Array::new(&all, &[all.len()]))),
        }
    }

    pub(crate) fn set_rows(&self, rows: &Rows) -> Result<()> {
        self.storage
            .set_numbers(&bytemuck::pod_collect_to_vec(&Portion::share_of(self.portion()?.as_ref(), rows)))
    }

    pub(crate) fn save(&self) -> Result<Value> {
        self.rows().map(Rows::into_value)
    }

    /// Null leaves it empty, and so zeros at its next use.
    pub(crate) fn load(&self, saved: Value) -> Result<()> {
        match Option::<Rows>::from_value(saved)?.filter(|rows| !rows.shape.contains(&0)) {
            Some(rows) => self.set_rows(&rows),
            None => {
                self.storage.empty();
                Ok(())
            }
        }
    }
}
