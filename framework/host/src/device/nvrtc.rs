//! NVIDIA's run-time compiler. It is bound here because cudarc finds neither other major versions
//! nor the copy in NVIDIA's Python wheels.

use std::ffi::{CString, c_char, c_int, c_void};
use std::path::{Path, PathBuf};
use std::ptr::{null, null_mut};

use consort_sdk::{Error, Result};
use libloading::Library;

use super::Target;
use super::libraries::{folders, symbol};
use crate::cache::folder_setting;

type Program = *mut c_void;

pub struct Nvrtc {
    library: Library,
    /// NVRTC opens this by name, which fails outside the system's search path unless it is loaded.
    _builtins: Option<Library>,
    pub path: PathBuf,
    pub version: (i32, i32),
}

impl Nvrtc {
    /// The first NVRTC found whose major version is from 12 to `newest`, the driver's.
    pub fn find(newest: i32) -> Result<Self> {
        let help = format!(
            "install the CUDA toolkit, or `pip install {}` in the active virtual environment, or set \
             CONSORT_NVRTC to the library or its folder",
            if newest == 12 { "nvidia-cuda-nvrtc-cu12" } else { "nvidia-cuda-nvrtc" }
        );
        let in_folder = |folder: PathBuf| {
            (12..=newest.min(20)).rev().map(move |major| folder.join(format!("libnvrtc.so.{major}")))
        };
        let chosen = folder_setting("CONSORT_NVRTC");
        let candidates: Vec<_> = match &chosen {
            Some(folder) if folder.is_dir() => in_folder(folder.clone()).collect(),
            Some(file) => vec![file.clone()],
            None => folders().into_iter().flat_map(in_folder).collect(),
        };
        let usable = |nvrtc: &Self| (12..=newest).contains(&nvrtc.version.0);
        candidates.iter().filter_map(|path| Self::load(path)).find(usable).ok_or_else(|| {
            let place = chosen.map(|path| format!(" at {}", path.display())).unwrap_or_default();
            Error::input(format!("no usable NVRTC (CUDA's kernel compiler) was found{place}")).help(help)
        })
    }

    fn load(path: &Path) -> Option<Self> {
        // SAFETY: NVRTC's initialisers have no preconditions.
        let library = unsafe { Library::new(path) }.ok()?;
        let mut nvrtc = Self { library, _builtins: None, path: path.to_owned(), version: (0, 0) };
        let (mut major, mut minor) = (0, 0);
        // SAFETY: the signature is that of nvrtc.h.
        unsafe {
            nvrtc.symbol::<unsafe extern "C" fn(&mut c_int, &mut c_int) -> c_int>("nvrtcVersion").ok()?(
                &mut major, &mut minor,
            )
        };
        nvrtc.version = (major, minor);
        // SAFETY: that library holds only data.
        nvrtc._builtins =
            unsafe { Library::new(path.with_file_name(format!("libnvrtc-builtins.so.{major}.{minor}"))) }
                .ok();
        Some(nvrtc)
    }

    /// # Safety
    /// `F` is the function's type.
    unsafe fn symbol<F: Copy>(&self, name: &str) -> Result<F> {
        // SAFETY: the caller's promise; callers use the pointer only while they borrow the library.
        unsafe { symbol(&self.library, &self.path, name) }
    }

    /// The newest architecture that it compiles for, such as 90.
    fn newest_architecture(&self) -> Result<u32> {
        type Fill = unsafe extern "C" fn(*mut c_int) -> c_int;
        let mut count = 0;
        // SAFETY: the signatures are those of nvrtc.h, and the list has room for `count` numbers.
        let list = unsafe {
            self.symbol::<Fill>("nvrtcGetNumSupportedArchs")?(&mut count);
            let mut list = vec![0; count as usize];
            self.symbol::<Fill>("nvrtcGetSupportedArchs")?(list.as_mut_ptr());
            list
        };
        Ok(list.into_iter().max().unwrap_or(0) as u32)
    }

    /// The PTX, and the code to load: machine code or, if it is to be portable or the GPU is newer than NVRTC,
    /// the PTX again, which the driver finishes.
    pub(super) fn compile(&self, name: &str, source: &str, target: Target) -> Result<(Vec<u8>, Vec<u8>)> {
        type Create = unsafe extern "C" fn(
            &mut Program,
            *const c_char,
            *const c_char,
            c_int,
            *const c_void,
            *const c_void,
        ) -> c_int;
        type Compile = unsafe extern "C" fn(Program, c_int, *const *const c_char) -> c_int;
        let (newest, Target { architecture, is_portable }) = (self.newest_architecture()?, target);
        let (target, product) = if architecture <= newest && !is_portable {
            (format!("sm_{architecture}"), "CUBIN")
        } else {
            (format!("compute_{}", architecture.min(newest)), "PTX")
        };
        let text =
            |text: &str| CString::new(text).map_err(|_| Error::failed(format!("{name} holds a zero byte")));
        let (source, label, target) = (text(source)?, text(name)?, text(&format!("-arch={target}"))?);
        let options =
            [target.as_ptr(), c"-std=c++17".as_ptr(), c"-lineinfo".as_ptr(), c"-default-device".as_ptr()];
        let mut program = null_mut();
        // SAFETY: the signatures are those of nvrtc.h, the texts outlive the calls, and the program
        // is used only between its making and its destruction.
        unsafe {
            if self.symbol::<Create>("nvrtcCreateProgram")?(
                &mut program,
                source.as_ptr(),
                label.as_ptr(),
                0,
                null(),
                null(),
            ) != 0
            {
                return Err(Error::failed(format!("NVRTC cannot start on {name}")));
            }
            let status = self.symbol::<Compile>("nvrtcCompileProgram")?(
                program,
                options.len() as c_int,
                options.as_ptr(),
            );
            let result = match status {
                0 => self.output(program, "PTX").and_then(|ptx| Ok((ptx, self.output(program, product)?))),
                _ => self
                    .output(program, "ProgramLog")
                    .and_then(|log| Err(super::compiler::rejection(name, &log))),
            };
            self.symbol::<unsafe extern "C" fn(&mut Program) -> c_int>("nvrtcDestroyProgram")?(&mut program);
            result
        }
    }

    /// # Safety
    /// `program` is alive, and `what` is `CUBIN`, `PTX` or `ProgramLog`.
    unsafe fn output(&self, program: Program, what: &str) -> Result<Vec<u8>> {
        let mut size = 0;
        // SAFETY: the signatures are those of nvrtc.h, and `bytes` has the room asked for.
        unsafe {
            self.symbol::<unsafe extern "C" fn(Program, &mut usize) -> c_int>(&format!(
                "nvrtcGet{what}Size"
            ))?(program, &mut size);
            let mut bytes = vec![0; size];
            self.symbol::<unsafe extern "C" fn(Program, *mut u8) -> c_int>(&format!("nvrtcGet{what}"))?(
                program,
                bytes.as_mut_ptr(),
            );
            Ok(bytes)
        }
    }
}
