//! The C binding of BMI 2.0, and a model behind it.
//!
//! Each `unsafe` call rests on the same facts: the user has put the library where models may be loaded from, it
//! follows the binding, and each pointer is to as much room as the binding or the model itself asks for.

use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::path::Path;

use consort_sdk::{Error, Result};
use libloading::os::unix::{Library, RTLD_GLOBAL, RTLD_LOCAL, RTLD_NOW};

/// The room that the binding gives a name.
const NAME_BYTES: usize = 2048;

type Plain = Option<unsafe extern "C" fn(*mut Table) -> c_int>;
type With<A> = Option<unsafe extern "C" fn(*mut Table, A) -> c_int>;
type OfModel<T> = With<*mut T>;
type OfVariable<T> = Option<unsafe extern "C" fn(*mut Table, *const c_char, *mut T) -> c_int>;
type OfGrid<T> = Option<unsafe extern "C" fn(*mut Table, c_int, *mut T) -> c_int>;
/// A function that the adapter never calls.
type Unused = *const c_void;

/// `struct Bmi`. Models leave null what they lack.
#[repr(C)]
pub struct Table {
    data: *mut c_void,
    initialize: With<*const c_char>,
    update: Plain,
    update_until: With<f64>,
    finalize: Plain,
    get_component_name: Unused,
    pub get_input_item_count: OfModel<c_int>,
    pub get_output_item_count: OfModel<c_int>,
    pub get_input_var_names: OfModel<*mut c_char>,
    pub get_output_var_names: OfModel<*mut c_char>,
    pub get_var_grid: OfVariable<c_int>,
    pub get_var_type: OfVariable<c_char>,
    pub get_var_units: OfVariable<c_char>,
    pub get_var_itemsize: OfVariable<c_int>,
    pub get_var_nbytes: OfVariable<c_int>,
    pub get_var_location: OfVariable<c_char>,
    pub get_current_time: OfModel<f64>,
    get_start_time: Unused,
    pub get_end_time: OfModel<f64>,
    get_time_units: OfModel<c_char>,
    pub get_time_step: OfModel<f64>,
    pub get_value: OfVariable<u8>,
    get_value_ptr: Unused,
    get_value_at_indices: Unused,
    pub set_value: OfVariable<u8>,
    set_value_at_indices: Unused,
    pub get_grid_rank: OfGrid<c_int>,
    pub get_grid_size: OfGrid<c_int>,
    get_grid_type: OfGrid<c_char>,
    pub get_grid_shape: OfGrid<c_int>,
    pub get_grid_spacing: OfGrid<f64>,
    pub get_grid_origin: OfGrid<f64>,
    pub get_grid_x: OfGrid<f64>,
    pub get_grid_y: OfGrid<f64>,
    pub get_grid_z: OfGrid<f64>,
    /// The seven on unstructured grids, and room for a model whose binding is longer.
    rest: [Unused; 64],
}

/// Picks one of the table's functions.
type Pick<F> = fn(&Table) -> F;

/// An initialised model. Its questions give none if it lacks the function, or that fails.
pub struct Model(*mut Table);

fn text(fill: impl FnOnce(&mut [c_char]) -> Option<()>) -> Option<String> {
    // One more, which ends a name that fills its room.
    let mut room = vec![0; NAME_BYTES + 1];
    fill(&mut room)?;
    Some(word(&room))
}

fn word(room: &[c_char]) -> String {
    let bytes = CStr::from_bytes_until_nul(consort_sdk::bytemuck::cast_slice(room)).unwrap_or_default();
    bytes.to_string_lossy().trim().to_owned()
}

fn succeeded(status: c_int) -> Option<()> {
    (status == 0).then_some(())
}

impl Model {
    /// The library is never unloaded, as a plugin's is not.
    pub fn open(library: &Path, register: &str, config: Option<&str>) -> Result<Self> {
        // SAFETY: see the module. Some models use the maths library without linking to it.
        let (_, opened) = unsafe {
            (
                Library::open(Some("libm.so.6"), RTLD_NOW | RTLD_GLOBAL).map(Library::into_raw),
                Library::open(Some(library), RTLD_NOW | RTLD_LOCAL),
            )
        };
        let opened = opened.map_err(|error| {
            let cause =
                std::error::Error::source(&error).map_or_else(|| error.to_string(), ToString::to_string);
            Error::input(cause).help("install what the model needs, or build it on this machine")
        })?;
        // SAFETY: see the module.
        let function = *unsafe { opened.get::<unsafe extern "C" fn(*mut Table) -> *mut Table>(register) }
            .map_err(|_| {
                Error::input(format!("{} has no function `{register}`", library.display()))
                    .help("give its name as `register`; `nm -D` lists a library's functions")
            })?;
        opened.into_raw();
        let config = config.map(CString::new).transpose().map_err(|_| Error::input("`config` is no path"))?;
        // SAFETY: see the module. Zeros are a table of null pointers, and it is freed here or by `drop`.
        unsafe {
            let table = Box::into_raw(Box::new(std::mem::zeroed::<Table>()));
            function(table);
            let path = config.as_ref().map_or(std::ptr::null(), |path| path.as_ptr());
            if (*table).initialize.is_some_and(|initialize| initialize(table, path) == 0) {
                return Ok(Self(table));
            }
            drop(Box::from_raw(table));
        }
        Err(Error::input("the model's `initialize` failed")
            .help("check its `config` file, and what it printed"))
    }

    fn pick<F>(&self, pick: Pick<F>) -> F {
        // SAFETY: the table lives as long as this, and the model changes it only inside its calls.
        pick(unsafe { &*self.0 })
    }

    pub fn update(&mut self) -> Option<()> {
        // SAFETY: see the module.
        succeeded(unsafe { self.pick(|table| table.update)?(self.0) })
    }

    pub fn update_until(&mut self, time: f64) -> Option<()> {
        // SAFETY: see the module.
        succeeded(unsafe { self.pick(|table| table.update_until)?(self.0, time) })
    }

    fn fill<T>(&self, pick: Pick<OfModel<T>>, room: &mut [T]) -> Option<()> {
        // SAFETY: see the module.
        succeeded(unsafe { self.pick(pick)?(self.0, room.as_mut_ptr()) })
    }

    /// `room` must be as large as the model says that the answer is.
    pub fn of_variable<T>(&self, pick: Pick<OfVariable<T>>, name: &str, room: &mut [T]) -> Option<()> {
        let name = CString::new(name).ok()?;
        // SAFETY: see the module.
        succeeded(unsafe { self.pick(pick)?(self.0, name.as_ptr(), room.as_mut_ptr()) })
    }

    fn fill_for_grid<T>(&self, pick: Pick<OfGrid<T>>, grid: c_int, room: &mut [T]) -> Option<()> {
        // SAFETY: see the module.
        succeeded(unsafe { self.pick(pick)?(self.0, grid, room.as_mut_ptr()) })
    }

    /// `count` must be as many as the model says that there are.
    pub fn of_grid<T: Clone + Default>(
        &self,
        pick: Pick<OfGrid<T>>,
        grid: c_int,
        count: usize,
    ) -> Option<Vec<T>> {
        let mut room = vec![T::default(); count];
        self.fill_for_grid(pick, grid, &mut room).map(|()| room)
    }

    pub fn number<T: Copy + Default>(&self, pick: Pick<OfModel<T>>) -> Option<T> {
        let mut room = [T::default()];
        self.fill(pick, &mut room).map(|()| room[0])
    }

    pub fn variable_number(&self, pick: Pick<OfVariable<c_int>>, name: &str) -> Option<c_int> {
        let mut room = [0];
        self.of_variable(pick, name, &mut room).map(|()| room[0])
    }

    pub fn variable_text(&self, pick: Pick<OfVariable<c_char>>, name: &str) -> Option<String> {
        text(|room| self.of_variable(pick, name, room))
    }

    pub fn grid_type(&self, grid: c_int) -> Option<String> {
        text(|room| self.fill_for_grid(|table| table.get_grid_type, grid, room))
    }

    pub fn time_units(&self) -> Option<String> {
        text(|room| self.fill(|table| table.get_time_units, room))
    }

    pub fn names(
        &self,
        count: Pick<OfModel<c_int>>,
        names: Pick<OfModel<*mut c_char>>,
    ) -> Option<Vec<String>> {
        let count = usize::try_from(self.number(count).unwrap_or(0)).ok().filter(|&count| count < 100_000)?;
        let mut rooms = vec![vec![0; NAME_BYTES + 1]; count];
        if count > 0 {
            self.fill(names, &mut rooms.iter_mut().map(Vec::as_mut_ptr).collect::<Vec<_>>())?;
        }
        Some(rooms.iter().map(|room| word(room)).collect())
    }
}

impl Drop for Model {
    fn drop(&mut self) {
        // SAFETY: see the module. The table came from a box, and nothing uses it after this.
        unsafe {
            self.pick(|table| table.finalize).map(|finalize| finalize(self.0));
            drop(Box::from_raw(self.0));
        }
    }
}
