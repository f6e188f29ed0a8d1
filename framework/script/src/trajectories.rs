//! Trajectories, their frames, and `trajectory_writer`.

use std::any::TypeId;
use std::cell::RefCell;
use std::path::Path;
use std::rc::Rc;
use std::sync::Arc;

use consort_formats::cell::Cell;
use consort_formats::file::format_of;
use consort_formats::trajectory::{DcdWriter, Frame, Stream, Trajectory};
use consort_formats::vector::angstrom;
use consort_formats::{Array, Data, Datum};
use consort_output::RunFolder;
use consort_sdk::{Error, Param, Result, Value};
use rhai::{Dynamic, Module};

use crate::arrays::{Rows, rows};
use crate::bindings::{Bindings, Call, any, data, known};
use crate::convert::{Outcome, count, options, raise, text, to_datum, to_dynamic};
use crate::files::in_folder;
use crate::molecules::positions;

/// Evenly spaced frames of a file.
#[derive(Clone)]
pub struct TrajectoryHandle {
    file: Arc<Trajectory>,
    first: usize,
    stride: usize,
    len: usize,
}

#[derive(Clone)]
pub struct FrameHandle(Arc<Frame>);

#[derive(Clone)]
struct WriterHandle(Rc<Writer>);

pub struct Writer {
    name: String,
    state: RefCell<Writing>,
}

impl Writer {
    pub fn save(&self) -> Result<Value> {
        Ok(match &*self.state.borrow() {
            Writing::Waiting => Value::Null,
            Writing::Open(writer) => writer.save()?.into_value(),
            Writing::Closed => Value::Bool(false),
        })
    }

    pub fn load(&self, folder: &Path, saved: Value) -> Result<()> {
        self.state.replace(match saved {
            Value::Bool(_) => Writing::Closed,
            open => Writing::Open(DcdWriter::reopen(&folder.join(&self.name), Param::from_value(open)?)?),
        });
        Ok(())
    }
}

enum Writing {
    /// The header needs the first frame.
    Waiting,
    Open(DcdWriter),
    Closed,
}

fn array(positions: Vec<[f32; 3]>) -> Array {
    let shape = [positions.len(), 3];
    Array::new(Data::F32(positions.into_flattened()), &shape).with_unit(angstrom())
}

impl FrameHandle {
    /// In Å.
    pub fn positions(&self) -> &[[f32; 3]] {
        &self.0.positions
    }

    /// A copy of the positions, n × 3.
    pub fn array(&self) -> Array {
        array(self.positions().to_vec())
    }

    /// A property, or the positions of some atoms.
    fn index(&self, selector: &Dynamic) -> Result<Datum> {
        if let Ok(name) = selector.as_immutable_string_ref() {
            return self.property(&name);
        }
        let positions = self.positions();
        Ok(match rows(selector, positions.len())? {
            Rows::One(atom) => array(vec![positions[atom]]).row(0),
            Rows::Many(atoms) => Datum::Array(array(atoms.iter().map(|&atom| positions[atom]).collect())),
        })
    }

    fn property(&self, name: &str) -> Result<Datum> {
        match name {
            "index" => Ok(Datum::Integer(self.0.index as i64)),
            "position" => Ok(Datum::Array(self.array())),
            "cell" => Ok(self.0.cell.map_or(Datum::Null, |cell| Datum::Array(cell.array()))),
            _ => Err(Error::unknown("property", name, ["index", "position", "cell"])),
        }
    }
}

impl TrajectoryHandle {
    pub fn new(file: Trajectory) -> Self {
        Self { first: 0, stride: 1, len: file.frames(), file: Arc::new(file) }
    }

    fn index(&self, selector: &Dynamic) -> Result<Dynamic> {
        if let Ok(name) = selector.as_immutable_string_ref() {
            return match name.as_str() {
                "len" => Ok((self.len as i64).into()),
                "atoms" => Ok((self.file.atoms() as i64).into()),
                _ => Err(Error::unknown("property", &name, ["len", "atoms"])),
            };
        }
        let Rows::One(place) = rows(selector, self.len)? else {
            return Err(Error::input("a trajectory is indexed by one number")
                .help("for several, write trajectory.frames(#{ first: 0, last: 9 })"));
        };
        Ok(Dynamic::from(FrameHandle(Arc::new(self.file.frame(self.first + place * self.stride)?))))
    }

    /// `last` is included, and either end may count back from −1.
    fn frames(&self, given: Option<&Datum>) -> Result<Self> {
        let [first, last, stride] = options(given, ["first", "last", "stride"])?;
        let place = |name: &str, given: &Datum| {
            let checked = |index: i64| {
                let place = usize::try_from(if index < 0 { index + self.len as i64 } else { index });
                place.ok().filter(|&place| place < self.len).ok_or_else(|| {
                    Error::input(format!("there is no frame {index} among {}, counted from 0", self.len))
                })
            };
            let place = (*given != Datum::Null).then(|| checked(given.integer()?));
            place.transpose().map_err(|error| error.within(format!("`{name}`")).parameter(name))
        };
        let (first, last) = (place("first", &first)?.unwrap_or(0), place("last", &last)?);
        let stride = if stride == Datum::Null { 1 } else { count(&stride)? };
        if stride == 0 {
            return Err(Error::input("`stride` must be at least 1").parameter("stride"));
        } else if last.is_some_and(|last| last < first) {
            return Err(Error::input("`last` comes before `first`").parameter("last"));
        }
        let span = last.map_or(self.len, |last| last + 1) - first;
        Ok(Self {
            file: self.file.clone(),
            first: self.first + first * self.stride,
            stride: self.stride.saturating_mul(stride),
            len: span.div_ceil(stride),
        })
    }

    fn stream(self) -> Box<dyn Iterator<Item = Outcome<Dynamic>>> {
        let Self { file, first, stride, len } = self;
        match Stream::new(file, (0..len).map(move |place| first + place * stride)) {
            Ok(frames) => {
                Box::new(frames.map(|frame| frame.map(FrameHandle).map(Dynamic::from).map_err(raise)))
            }
            Err(error) => Box::new(std::iter::once(Err(raise(error)))),
        }
    }
}

pub fn register(bindings: &mut Bindings) {
    let [trajectory, frame, writer] =
        [TypeId::of::<TrajectoryHandle>(), TypeId::of::<FrameHandle>(), TypeId::of::<WriterHandle>()];
    // Unlike other loops, this one can fail partway.
    let mut loops = Module::new();
    loops.set_iter_result(trajectory, |handle| handle.cast::<TrajectoryHandle>().stream());
    bindings
        .engine
        .register_global_module(loops.into())
        .register_type_with_name::<TrajectoryHandle>("trajectory")
        .register_type_with_name::<FrameHandle>("frame")
        .register_type_with_name::<WriterHandle>("trajectory writer");

    bindings.raw("index$get$", &[trajectory, any()], |_, arguments| {
        known::<TrajectoryHandle>(arguments[0]).index(arguments[1])
    });
    bindings.raw("len", &[trajectory], |_, arguments| {
        Ok((known::<TrajectoryHandle>(arguments[0]).len as i64).into())
    });
    for types in [&[trajectory][..], &[trajectory, any()]] {
        bindings.raw("frames", types, |_, arguments| {
            known::<TrajectoryHandle>(arguments[0]).frames(data(&arguments[1..])?.first()).map(Dynamic::from)
        });
    }
    bindings.raw("index$get$", &[frame, any()], |_, arguments| {
        known::<FrameHandle>(arguments[0]).index(arguments[1]).map(to_dynamic)
    });
    for name in ["to_string", "to_debug", "print", "debug"] {
        bindings.raw(name, &[trajectory], |_, arguments| {
            let TrajectoryHandle { file, len, .. } = known(arguments[0]);
            Ok(format!("trajectory of {len} frames of {} atoms", file.atoms()).into())
        });
        bindings.raw(name, &[frame], |_, arguments| {
            let FrameHandle(frame) = known(arguments[0]);
            Ok(format!("frame {} of {} atoms", frame.index, frame.positions.len()).into())
        });
    }

    bindings.raw("trajectory_writer", &[any()], |call, arguments| {
        let name = to_datum(arguments[0])?;
        let name = text(&name)?;
        RunFolder::check_name(name)?;
        if format_of(Path::new(name)) != "dcd" || name.to_lowercase().ends_with(".gz") {
            return Err(Error::input(format!("cannot write {name}: trajectories are written as DCD"))
                .help("end the name in .dcd"));
        }
        let writer = Rc::new(Writer { name: name.into(), state: Writing::Waiting.into() });
        // One that a callback makes ends with the callback.
        call.session
            .checkpoints
            .writers
            .borrow_mut()
            .extend(call.session.journal.is_outermost().then(|| Rc::downgrade(&writer)));
        Ok(Dynamic::from(WriterHandle(writer)))
    });
    for types in [&[writer, any()][..], &[writer, any(), any()]] {
        bindings.raw("add", types, |call, arguments| {
            call.session.once("a frame", || add(call, arguments).map(|()| Datum::Null)).map(to_dynamic)
        });
    }
    bindings.raw("close", &[writer], |call, arguments| {
        let WriterHandle(writer) = known(arguments[0]);
        let close = || {
            // A later checkpoint counts on its frames.
            writer.save()?;
            if matches!(writer.state.replace(Writing::Closed), Writing::Waiting)
                && call.session.folder.borrow().is_some()
            {
                tracing::warn!("{} was given no frames, and is not written", writer.name);
            }
            Ok(Datum::Null)
        };
        call.session.once("close", close).map(to_dynamic)
    });
}

/// A frame brings its own cell, unless another is given.
fn add(call: &Call, arguments: &[&mut Dynamic]) -> Result<()> {
    let WriterHandle(writer) = known(arguments[0]);
    let Writer { name, state } = &*writer;
    let cell = match data(&arguments[2..])?.first() {
        None => arguments[1].read_lock::<FrameHandle>().and_then(|frame| frame.0.cell),
        Some(Datum::Null) => None,
        Some(cell) => Some(Cell::from_datum(cell)?),
    };
    let positions: Vec<_> = positions(arguments[1])?.iter().map(|at| at.map(|value| value as f32)).collect();
    let mut state = state.borrow_mut();
    let add = |path: &Path| match &mut *state {
        Writing::Waiting => {
            let mut writer = DcdWriter::create(path, positions.len(), cell.is_some())?;
            writer.add(&positions, cell.as_ref()).map(|()| *state = Writing::Open(writer))
        }
        Writing::Open(writer) => writer.add(&positions, cell.as_ref()),
        Writing::Closed => {
            Err(Error::input(format!("{name} has been closed")).help("close it after the last frame"))
        }
    };
    in_folder(call, "writing", |folder| folder.write(name, add))
}
