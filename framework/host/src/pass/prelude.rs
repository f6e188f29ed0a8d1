//! Work that fills scratch memory before each pass that reads it.

use std::cell::RefCell;
use std::rc::Rc;

use consort_expr::Node;
use consort_sdk::{ElementType, Result};

use super::{Expression, Formula, Scratch, Source};

pub(super) struct Prelude {
    pub outputs: Vec<Rc<Scratch>>,
    /// It says what the work reads.
    pub input: Formula,
    pub work: Box<dyn Fn() -> Result<()>>,
}

impl Formula {
    pub(crate) fn after(
        &mut self,
        input: &Self,
        outputs: Vec<Rc<Scratch>>,
        work: impl Fn() -> Result<()> + 'static,
    ) {
        self.is_timed |= input.is_timed;
        self.preludes.push(Rc::new(Prelude { outputs, input: input.clone(), work: Box::new(work) }));
    }

    /// Sources that hold another's values when this runs: a field's own, or else a dense copy.
    pub fn stage(&mut self, label: &str, values: &Expression) -> Result<Vec<Source>> {
        if let Some(sources) = values.plain.clone().filter(|_| !values.is_filtered()) {
            return Ok(sources);
        }
        let (pass, scratch) = values.writer_for(label, ElementType::F64)?;
        self.after(&values.formula, vec![scratch.clone()], move || pass.run());
        Ok(scratch.sources())
    }

    /// The same values, each kept in its type, which are worked out again only when what they read has been written.
    pub(crate) fn remembered(&mut self, label: &str, values: &[(Node, ElementType)]) -> Result<Vec<Node>> {
        let kept: Vec<_> =
            values.iter().map(|own| Scratch::on(&self.over, "where points lie", own.1, 1)).collect();
        let sources: Vec<_> = kept.iter().flat_map(Scratch::sources).collect();
        let mut own = Self { stores: Vec::new(), blame: Vec::new(), ..self.clone() };
        own.store_all(&sources, &values.iter().map(|own| own.0).collect::<Vec<_>>())?;
        let (pass, memory) = (own.pass(label, &[]), RefCell::default());
        self.after(&own, kept, move || pass.run_if_changed(&memory));
        sources.iter().map(|source| self.load(source, [0; 3])).collect()
    }

    /// It, and the formulas that come before it.
    pub(super) fn with_preludes(&self) -> Vec<&Self> {
        std::iter::once(self).chain(self.preludes.iter().flat_map(|own| own.input.with_preludes())).collect()
    }
}
