//! The task that takes a recording's frames.

mod calls;
mod payload;
mod reading;
mod trial_frames;

use std::cell::{Cell, RefCell};
use std::collections::HashSet;
use std::rc::{Rc, Weak};

use consort_formats::Datum;
use consort_host::mapping::sample_at;
use consort_host::pass::{Expression, Frames};
use consort_host::time::Activity;
use consort_host::{Elements, Member};
use consort_output::RunFolder;
use consort_output::record::{Declaration, Formats, Frame, Layout, Payload, Places, Recording, Relief};
use consort_sdk::units::Unit;
use consort_sdk::{ElementType, Error, Param, Points, Result, Support, Time, Value};

pub use self::calls::register;
use self::payload::{Copied, Leased, cells, integers, triples};
pub use self::reading::RecordingHandle;
use self::trial_frames::{MOST_VALUES, TrialFrames};
use super::actions::Callback;
use super::{Sim, spell_date};
use crate::convert::to_datum;
use crate::fields::FieldHandle;
use crate::session::Session;

/// What is recorded, and whether the frames are aimed at it yet.
type Prepared = (Expression, Cell<Option<ElementType>>);
/// A frame: where it goes, its values, their bytes, and where its points are.
type Taken = (Recording, Box<dyn Payload>, usize, Option<Places>);

enum Subject {
    Field(FieldHandle),
    /// A field at some points, with their labels.
    Probes(FieldHandle, Elements, Vec<String>),
    Value(Callback),
}

struct Recorder {
    session: Rc<Session>,
    simulation: Weak<Sim>,
    name: String,
    /// Recorders with the same one share a time axis.
    clock: String,
    formats: Formats,
    relief: Option<Relief>,
    precision: Option<ElementType>,
    subject: Subject,
    prepared: RefCell<Option<Prepared>>,
    frames: Frames,
    opened: RefCell<Option<Opened>>,
    has_frames: Rc<Cell<bool>>,
    in_trial: RefCell<TrialFrames>,
}

/// The recording that frames go to, which its first frame declares.
#[derive(Clone)]
struct Opened {
    branch: usize,
    recording: Recording,
    unit: Unit,
    shape: Vec<usize>,
}

/// The elements' names, if their engine gives each one of its own.
fn element_names(expression: &Expression) -> Result<Option<Vec<String>>> {
    let over = expression.over();
    let (contents, shape) = (over.member.contents()?, over.with_support(Support::shape)?);
    let names = contents.labels.iter().find(|own| *own.0 == *over.support).map(|own| &own.1);
    let fits = |names: &&Vec<String>| {
        shape == [names.iter().collect::<HashSet<_>>().len()] && shape == [names.len()]
    };
    Ok(names.filter(fits).filter(|_| !expression.is_filtered()).cloned())
}

impl Recorder {
    fn is_in_trial(&self) -> bool {
        self.simulation.upgrade().is_some_and(|own| !own.writes_frames())
            || !self.in_trial.borrow().seconds.is_empty()
    }

    /// Keeps a frame in memory, if it is small and its elements stay the same.
    fn keep_frame(&self, now: Time) -> Result<()> {
        self.has_frames.set(true);
        let frame = match (&self.subject, &*self.prepared.borrow()) {
            (Subject::Value(callback), _) => to_datum(&callback.call(now)?)?,
            (subject, prepared) => {
                let expression = &prepared.as_ref().expect("a task is prepared before it is done").0;
                let is_kept = expression.over().with_support(|support| {
                    let is_ragged = matches!(support, Support::Points(Points { ids: Some(_), .. }))
                        || expression.is_filtered();
                    let size = support.shape().iter().product::<usize>() * expression.values.len();
                    size <= MOST_VALUES && (!is_ragged || matches!(subject, Subject::Probes(..)))
                })?;
                if !is_kept {
                    return Ok(());
                }
                Datum::Array(expression.array_of(None, 1.0, expression.unit.clone())?)
            }
        };
        self.in_trial.borrow_mut().push(now.seconds(), frame);
        Ok(())
    }

    fn in_folder<T>(&self, work: impl FnOnce(&mut RunFolder) -> Result<T>) -> Result<T> {
        work(
            self.session
                .folder
                .borrow_mut()
                .as_mut()
                .ok_or_else(|| Error::failed("there is no run folder"))?,
        )
    }

    /// The recording for a frame of this unit and shape, which is declared if there is none yet.
    fn open(
        &self,
        unit: &Unit,
        shape: &[usize],
        describe: impl FnOnce() -> Result<(Layout, ElementType, Vec<String>, String)>,
    ) -> Result<Opened> {
        let simulation = self.simulation.upgrade().ok_or_else(|| Error::failed("the simulation is gone"))?;
        let branch = simulation.branch.get();
        simulation.has_frames.set(true);
        self.has_frames.set(true);
        if let Some(opened) = self.opened.borrow().clone().filter(|opened| opened.branch == branch) {
            let changed = || Error::input(format!("its shape was {:?}, and is now {shape:?}", opened.shape));
            return if opened.shape == shape { Ok(opened.clone()) } else { Err(changed()) };
        }
        let group = [
            simulation.group.get().cloned().filter(|group| !group.is_empty()),
            (branch > 0).then(|| format!("branch_{}", branch + 1)),
        ];
        let ((layout, element, components, help), calendar) =
            (describe()?, simulation.calendar.map(|own| spell_date(own.start)).transpose()?);
        let (group, name, clock) = (
            group.into_iter().flatten().collect::<Vec<_>>().join("/"),
            self.name.clone(),
            self.clock.clone(),
        );
        let declaration = Declaration {
            group,
            name,
            help,
            unit: unit.clone(),
            element,
            components,
            layout,
            clock,
            calendar,
            formats: self.formats,
            relief: self.relief.clone(),
        };
        let recording = match self.session.runtime.ranks.is_first() {
            true => self.in_folder(|folder| folder.declare(declaration))?,
            false => Recording(0),
        };
        Ok(self
            .opened
            .borrow_mut()
            .insert(Opened { branch, recording, unit: unit.clone(), shape: shape.to_vec() })
            .clone())
    }

    fn layout(&self, expression: &Expression) -> Result<Layout> {
        let member = &expression.over().member;
        if let Subject::Probes(.., labels) = &self.subject {
            return Ok(Layout::Labelled(labels.clone()));
        } else if let Some(names) = element_names(expression)?.filter(|_| !self.formats.vtk) {
            return Ok(Layout::Labelled(names));
        }
        Ok(match expression.over().support()? {
            Support::Grid(grid) => Layout::Grid(grid),
            Support::Index { axes } => Layout::Index(axes),
            Support::Points(Points { ids, .. }) => Layout::Points {
                length: expression.positions()?.unit,
                ragged: ids.is_some() || expression.is_filtered(),
            },
            Support::Mesh { nodes, corners, .. } => {
                let (nodes, corners) = (member.array(&nodes)?, member.array(&corners)?);
                Layout::Mesh { length: nodes.unit.clone(), corners: cells(corners)?, nodes: triples(nodes)? }
            }
        })
    }

    fn field_frame(&self, source: &FieldHandle) -> Result<Taken> {
        let prepared = self.prepared.borrow();
        let (expression, aimed) = prepared.as_ref().expect("a task is prepared before it is done");
        let is_points = matches!(self.subject, Subject::Field(_))
            && expression.over().with_support(|support| matches!(support, Support::Points(_)))?;
        if aimed.get().is_none() {
            // Only reals have a NaN for the elements that are left out.
            let own = Some(expression.element()?)
                .filter(|&own| own == ElementType::F32 || !expression.is_filtered() || is_points)
                .unwrap_or(ElementType::F64);
            let widened =
                if is_points && !matches!(own, ElementType::F32 | ElementType::F64 | ElementType::Bool) {
                    ElementType::I64
                } else {
                    own
                };
            aimed.set(Some(self.precision.unwrap_or(widened)));
            (!is_points)
                .then(|| self.frames.aim_at(expression, self.precision.unwrap_or(widened)))
                .transpose()?;
        }
        let (element, shape) = (
            aimed.get().unwrap_or(ElementType::F64),
            if is_points { Vec::new() } else { expression.over().with_support(Support::shape)? },
        );
        let opened = self.open(&expression.unit, &shape, || {
            let help = source
                .name()
                .map(|name| source.of.member.declaration(name))
                .transpose()?
                .map(|field| {
                    let labels: Vec<_> =
                        field.labels.iter().enumerate().map(|(n, label)| format!("{n}: {label}")).collect();
                    if labels.is_empty() { field.help } else { labels.join(", ") }
                })
                .unwrap_or_default();
            Ok((self.layout(expression)?, element, expression.components.clone(), help))
        })?;
        if opened.unit != expression.unit {
            return Err(Error::input(format!(
                "its unit was {}, and is now {}",
                opened.unit, expression.unit
            ))
            .help("convert it in the closure, with .to(unit)"));
        } else if !is_points {
            return self
                .frames
                .take()
                .map(|lease| (lease.size(), lease))
                .map(|(size, lease)| (opened.recording, Box::new(Leased(lease)) as _, size, None));
        }
        let rows = expression.rows()?;
        let column = |own: &Expression| own.array_of(rows.as_deref(), 1.0, own.unit.clone());
        let (values, ids) =
            (Copied::new(column(expression)?, element)?, integers(column(&expression.ids()?)?)?);
        let positions = column(&expression.positions()?)?;
        let diameters = match expression.formula.points()?.diameters {
            Some(name) => {
                let own = Expression::of_field(&expression.over().member, &name)?;
                let factor = own.unit.factor_to(&positions.unit)?;
                own.array_of(rows.as_deref(), factor, positions.unit.clone())?.into_numbers()?
            }
            None => Vec::new(),
        };
        let (size, places) = (values.size(), Places { ids, positions: triples(positions)?, diameters });
        Ok((opened.recording, Box::new(values), size, Some(places)))
    }

    fn value_frame(&self, value: &Datum) -> Result<Taken> {
        let array = value
            .array()
            .ok()
            .filter(|array| !array.is_text())
            .ok_or_else(|| value.mismatch("a number, a bool or an array to record"))?;
        let (shape, element) = (
            if crate::arithmetic::is_single(value) { &[][..] } else { array.shape() },
            self.precision.unwrap_or(ElementType::F64),
        );
        let opened = self.open(&array.unit, shape, || {
            let layout = match (array.grid.as_deref().filter(|_| shape.len() == 3), shape) {
                (Some(grid), _) => Layout::Grid(grid.clone()),
                (_, []) => Layout::Scalar,
                _ => Layout::Index(shape.iter().map(|&count| (String::new(), count)).collect()),
            };
            Ok((layout, element, Vec::new(), String::new()))
        })?;
        let values = Copied::new(array.to(&opened.unit)?, element)?;
        let size = values.size();
        Ok((opened.recording, Box::new(values), size, None))
    }
}

impl Activity for Recorder {
    fn prepare(&self) -> Result<Vec<Rc<Member>>> {
        let (source, points) = match &self.subject {
            Subject::Value(callback) => return callback.prepare(),
            Subject::Field(field) => (field.expression()?, None),
            Subject::Probes(field, points, _) => (field.expression()?, Some(points)),
        };
        if self.formats.vtk
            && source.over().with_support(|support| matches!(support, Support::Index { .. }))?
        {
            return Err(Error::input("VTK needs a grid, a mesh or points").parameter("format"));
        }
        let (members, sampled) =
            (source.formula.members(), points.map(|points| sample_at(&source, points)).transpose()?);
        self.prepared.replace(Some((sampled.unwrap_or(source), Cell::default())));
        Ok(members)
    }

    fn perform(&self, now: Time) -> Result<()> {
        self.session.runtime.timed("recording", || {
            if self.is_in_trial() {
                return self.keep_frame(now);
            }
            let (recording, values, size, points) = match &self.subject {
                Subject::Field(field) | Subject::Probes(field, ..) => self.field_frame(field)?,
                Subject::Value(callback) => self.value_frame(&to_datum(&callback.call(now)?)?)?,
            };
            if !self.session.runtime.ranks.is_first() {
                return Ok(());
            }
            self.in_folder(|folder| {
                folder.append(recording, Frame { seconds: now.seconds(), size, values, points })
            })
        })
    }

    fn save(&self) -> Result<Value> {
        let saved = |Opened { branch, recording, unit, shape }: Opened| {
            Value::map([
                ("branch", branch.into_value()),
                ("recording", recording.0.into_value()),
                ("unit", unit.to_string().into_value()),
                ("shape", shape.into_value()),
            ])
        };
        Ok(self.opened.borrow().clone().map(saved).unwrap_or_default())
    }

    fn load(&self, saved: Value) -> Result<()> {
        let opened = |mut saved: Value| -> Result<Opened> {
            let (recording, unit) =
                (Recording(saved.extract("recording")?), Unit::parse(&saved.extract::<String>("unit")?)?);
            Ok(Opened { branch: saved.extract("branch")?, recording, unit, shape: saved.extract("shape")? })
        };
        self.in_trial.take();
        Option::from_value(saved)?.map(opened).transpose().map(|opened| drop(self.opened.replace(opened)))
    }

    fn memory(&self) -> u64 {
        let values = |(expression, ..): &Prepared| {
            Some(
                expression.over().support().ok()?.shape().iter().product::<usize>() * expression.values.len(),
            )
        };
        Frames::memory(
            self.prepared.borrow().as_ref().and_then(values).unwrap_or(0)
                * self.precision.map_or(8, ElementType::bytes),
        ) as u64
    }
}
