//! The GPU, behind one interface. CUDA's libraries are loaded at run time, if they are there.

mod compiler;
mod cuda;
#[cfg(feature = "testing")]
mod emulator;
mod libraries;
mod nvrtc;
mod solvers;
mod target;

use std::ffi::c_void;
use std::fmt;
use std::rc::Rc;
use std::str::FromStr;
use std::sync::atomic::AtomicU64;

use consort_sdk::{Error, Result};
use smallvec::SmallVec;

pub use cuda::{GpuInfo, gpus};
pub use nvrtc::Nvrtc;
pub use solvers::Solvers;
use target::Target;

/// An address in the device's memory.
pub type Address = u64;

/// A device's own number for a module, a function, a graph or a mark.
pub type Id = usize;

/// Each kernel's name, and the size of each of its parameters.
pub type Signatures = Vec<(String, Vec<usize>)>;

/// Waits for a copy, on any thread.
pub type Wait = Box<dyn FnOnce() -> Result<()> + Send>;

pub struct Module {
    pub id: Id,
    pub signatures: Signatures,
}

/// Work to queue.
#[derive(Clone)]
#[expect(clippy::large_enum_variant, reason = "nearly all are launches, which should not allocate")]
pub enum Operation {
    Clear { address: Address, bytes: usize },
    Launch { function: Id, blocks: [u32; 3], threads: [u32; 3], shared_bytes: u32, arguments: Arguments },
}

/// A kernel's arguments, each aligned for any type.
#[derive(Clone, Default)]
pub struct Arguments {
    words: SmallVec<[u128; 8]>,
    sizes: SmallVec<[usize; 8]>,
}

impl Arguments {
    pub fn push(&mut self, bytes: &[u8]) {
        let start = self.words.len();
        self.words.resize(start + bytes.len().div_ceil(16), 0);
        bytemuck::cast_slice_mut(&mut self.words[start..])[..bytes.len()].copy_from_slice(bytes);
        self.sizes.push(bytes.len());
    }

    /// A pointer to each, for reading only.
    fn pointers(&self) -> SmallVec<[*mut c_void; 16]> {
        let starts =
            self.sizes.iter().scan(0, |next, size| Some(std::mem::replace(next, *next + size.div_ceil(16))));
        starts.map(|start| self.words[start..].as_ptr().cast_mut().cast()).collect()
    }
}

/// One context and one stream of work. Work runs in the order in which it was queued.
pub trait Device {
    fn name(&self) -> String;
    fn free_memory(&self) -> u64;
    /// Memory that reads as zeros, or none if there is no room.
    fn allocate(&self, bytes: usize) -> Result<Option<Address>>;
    fn free(&self, address: Address);
    /// Locks host memory for copies at full speed, if it can. Unpin it before freeing it.
    fn pin(&self, memory: &mut [u8]) -> bool;
    fn unpin(&self, memory: &mut [u8]);
    /// Where kernels reach pinned memory, if they can.
    fn map(&self, memory: &mut [u8]) -> Option<Address>;
    /// Queues a copy.
    ///
    /// # Safety
    /// `from` must stay allocated and unchanged until the queue has passed the copy.
    unsafe fn upload(&self, to: Address, from: &[u8]) -> Result<()>;
    /// Copies, after all that was queued, and waits.
    fn download(&self, from: Address, to: &mut [u8]) -> Result<()>;
    /// A point in the queue: all that has been queued so far.
    fn mark(&self) -> Result<Id>;
    fn wait_for(&self, mark: Id) -> Result<()>;
    fn free_mark(&self, mark: Id);
    /// Copies in parts, each up to its end once its mark has been reached, and waits for those copies alone.
    fn download_marked(&self, from: Address, to: &mut [u8], parts: &[(usize, Id)]) -> Result<()>;
    /// Starts a copy after all that was queued, beside the work that follows.
    ///
    /// # Safety
    /// Both sides must stay allocated and untouched until the result has been called.
    unsafe fn download_behind(&self, from: Address, to: &mut [u8]) -> Result<Wait>;
    /// A new word of the host's memory, at 0, that kernels can set, so that asking costs no copy. It is never freed.
    fn shared_word(&self) -> Result<&'static AtomicU64>;
    fn compile(&self, name: &str, source: &str) -> Result<Module>;
    /// One of the kernels that the module's signatures name.
    fn function(&self, module: Id, name: &str) -> Result<Id>;
    fn queue(&self, operation: &Operation) -> Result<()>;
    fn graph(&self, operations: &[Operation]) -> Result<Id>;
    fn queue_graph(&self, graph: Id) -> Result<()>;
    fn free_graph(&self, graph: Id);
    fn synchronize(&self) -> Result<()>;
    /// Whether all that was queued is done. It does not wait.
    fn is_idle(&self) -> Result<bool>;
    /// Starts the libraries for dense matrices, if this kind of device can have them.
    fn solvers(&self) -> Option<Result<Solvers>> {
        None
    }
}

/// What `--device` asks for.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Request {
    Auto,
    Cpu,
    Cuda(usize),
}

impl FromStr for Request {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text {
            "auto" => Some(Self::Auto),
            "cpu" => Some(Self::Cpu),
            "cuda" => Some(Self::Cuda(0)),
            _ => text.strip_prefix("cuda:").and_then(|number| number.parse().ok()).map(Self::Cuda),
        }
        .ok_or_else(|| "choose auto, cpu, cuda or cuda:N".to_owned())
    }
}

/// The device that a request led to; none means the CPU.
pub struct Selection {
    pub device: Option<Rc<dyn Device>>,
    /// Why `auto` fell back to the CPU.
    pub reason: Option<String>,
}

impl fmt::Display for Selection {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.device {
            Some(device) => out.write_str(&device.name()),
            None => out.write_str("cpu"),
        }
    }
}

/// The vectors that the CPU's paths use, such as AVX2.
pub fn vectors() -> Result<String> {
    match std::env::var("CONSORT_SIMD").as_deref() {
        Err(_) | Ok("" | "avx2") => {
            let level = format!("{:?}", consort_sdk::simd::level());
            Ok(level.split('(').next().unwrap_or_default().to_uppercase())
        }
        Ok(other) => {
            Err(Error::input(format!("CONSORT_SIMD is `{other}`")).help("set it to avx2, or unset it"))
        }
    }
}

pub fn select(request: Request) -> Result<Selection> {
    select_next(request, 0)
}

/// For a rank that has so many before it on its machine: the GPUs are dealt round, from the one that is asked for.
pub fn select_next(request: Request, earlier: usize) -> Result<Selection> {
    vectors().and(Target::chosen())?;
    let open = |first: usize| {
        let count = (earlier > 0).then(|| cuda::gpus().ok()).flatten().map_or(0, |own| own.1.len());
        open(if first < count { (first + earlier) % count } else { first })
    };
    match request {
        Request::Cpu => Ok(Selection { device: None, reason: None }),
        Request::Cuda(number) => match open(number) {
            Ok(device) => Ok(Selection { device: Some(device), reason: None }),
            Err(error) => {
                let help = error.help.iter().map(|help| format!("{help}; or ")).collect::<String>();
                Err(Error::input(format!("cannot use a GPU: {}", error.message))
                    .help(help + "run with --device cpu"))
            }
        },
        Request::Auto => Ok(match open(0) {
            Ok(device) => Selection { device: Some(device), reason: None },
            Err(error) => Selection { device: None, reason: Some(error.message) },
        }),
    }
}

fn open(number: usize) -> Result<Rc<dyn Device>> {
    #[cfg(feature = "testing")]
    if std::env::var_os("CONSORT_EMULATE_GPU").is_some() {
        return Ok(Rc::new(emulator::Emulator::default()));
    }
    Ok(Rc::new(cuda::Cuda::open(number)?))
}
