//! A CUDA GPU, through the driver's interface.

use std::cell::RefCell;
use std::ffi::{CStr, CString};
use std::ptr::null_mut;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use consort_sdk::{Error, Fault, Result};
use cudarc::driver::sys::{self, CUdevice_attribute as Attribute, CUresult};
use foldhash::HashSet;

use super::compiler::{self, Compiled};
use super::{Address, Device, Id, Module, Nvrtc, Operation, Solvers, Target, Wait};

/// Calls the driver and checks its answer.
macro_rules! driver {
    ($function:ident($($argument:expr),*)) => {{
        // SAFETY: every use passes pointers to live locals, and handles that the driver gave
        // this context. `gpus` has found the library first.
        let status = unsafe { sys::$function($($argument),*) };
        check(status, stringify!($function))
    }};
}

fn check(status: CUresult, call: &str) -> Result<()> {
    if status == CUresult::CUDA_SUCCESS {
        return Ok(());
    }
    let mut text = std::ptr::null();
    // SAFETY: the driver gives a static string, or leaves the pointer null.
    let cause = unsafe {
        let _ = sys::cuGetErrorString(status, &mut text);
        if text.is_null() { c"unknown error" } else { CStr::from_ptr(text) }
    };
    Err(Error::new(
        Fault::Device,
        format!("{} (CUDA error {} in {call})", cause.to_string_lossy(), status as u32),
    ))
}

pub struct GpuInfo {
    pub name: String,
    /// The compute capability without its point, such as 90.
    pub architecture: u32,
    pub memory: u64,
}

/// The driver's CUDA version and its GPUs.
pub fn gpus() -> Result<((i32, i32), Vec<GpuInfo>)> {
    // SAFETY: it only tries to open the driver's library. Without that, every other call would panic.
    if !unsafe { sys::is_culib_present() } {
        return Err(Error::input("no NVIDIA driver was found").help("install one for CUDA 12 or later"));
    }
    let (mut version, mut count) = (0, 0);
    driver!(cuDriverGetVersion(&mut version))?;
    let version = (version / 1000, version % 1000 / 10);
    if version.0 < 12 {
        let message = format!("the NVIDIA driver is for CUDA {}.{}", version.0, version.1);
        return Err(Error::input(message).help("update it to one for CUDA 12 or later"));
    }
    driver!(cuInit(0)).map_err(|error| error.help("see what nvidia-smi says, and CUDA_VISIBLE_DEVICES"))?;
    driver!(cuDeviceGetCount(&mut count))?;
    let describe = |number| {
        let (mut device, mut name, mut major, mut minor, mut memory) = (0, [0u8; 256], 0, 0, 0);
        driver!(cuDeviceGet(&mut device, number))?;
        driver!(cuDeviceGetName(name.as_mut_ptr().cast(), 255, device))?;
        driver!(cuDeviceGetAttribute(
            &mut major,
            Attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR,
            device
        ))?;
        driver!(cuDeviceGetAttribute(
            &mut minor,
            Attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR,
            device
        ))?;
        driver!(cuDeviceTotalMem_v2(&mut memory, device))?;
        let name = CStr::from_bytes_until_nul(&name).unwrap_or_default().to_string_lossy().into_owned();
        Ok(GpuInfo { name, architecture: (10 * major + minor) as u32, memory: memory as u64 })
    };
    Ok((version, (0..count).map(describe).collect::<Result<_>>()?))
}

/// Its context is current on the thread that opened it, which it cannot leave. The context lasts
/// until the process ends.
pub struct Cuda {
    number: usize,
    info: GpuInfo,
    nvrtc: Nvrtc,
    target: Target,
    /// The functions that may be started while the kernel before them ends. Graphs can do that from CUDA 12.3 on.
    followers: Option<RefCell<HashSet<Id>>>,
    /// Making an event costs as much as recording it.
    spare_marks: RefCell<Vec<sys::CUevent>>,
    stream: sys::CUstream,
    /// For copies that overlap the work on `stream`.
    copy_stream: sys::CUstream,
    context: sys::CUcontext,
}

impl Cuda {
    pub fn open(number: usize) -> Result<Self> {
        let (version @ (major, _), gpus) = gpus()?;
        let count = gpus.len();
        let missing = || {
            Error::input(format!(
                "there is no cuda:{number}: this machine shows {count} GPU(s), counted from 0"
            ))
        };
        let info = gpus.into_iter().nth(number).ok_or_else(missing)?;
        let nvrtc = Nvrtc::find(major)?;
        let oldest = if nvrtc.version.0 >= 13 { 75 } else { 70 };
        if info.architecture < oldest {
            return Err(Error::input(format!("{} is too old for NVRTC {}", info.name, nvrtc.version.0))
                .help("Consort needs compute capability 7.0 with NVRTC 12, or 7.5 with NVRTC 13"));
        }
        let (mut device, mut context, mut streams) = (0, null_mut(), [null_mut(); 2]);
        driver!(cuDeviceGet(&mut device, number as i32))?;
        driver!(cuDevicePrimaryCtxRetain(&mut context, device))?;
        driver!(cuCtxSetCurrent(context))?;
        for stream in &mut streams {
            driver!(cuStreamCreate(stream, sys::CUstream_flags::CU_STREAM_NON_BLOCKING as u32))?;
        }
        Ok(Self {
            number,
            target: Target::for_card(info.architecture)?,
            followers: (version >= (12, 3)).then(RefCell::default),
            spare_marks: RefCell::default(),
            info,
            nvrtc,
            stream: streams[0],
            copy_stream: streams[1],
            context,
        })
    }
}

impl Device for Cuda {
    fn name(&self) -> String {
        format!("cuda:{} ({})", self.number, self.info.name)
    }

    fn free_memory(&self) -> u64 {
        let (mut free, mut total) = (0, 0);
        driver!(cuMemGetInfo_v2(&mut free, &mut total)).map_or(0, |()| free as u64)
    }

    fn allocate(&self, bytes: usize) -> Result<Option<Address>> {
        let mut address = 0;
        // SAFETY: `address` outlives the call.
        match unsafe { sys::cuMemAlloc_v2(&mut address, bytes.max(1)) } {
            CUresult::CUDA_ERROR_OUT_OF_MEMORY => return Ok(None),
            status => check(status, "cuMemAlloc")?,
        }
        self.queue(&Operation::Clear { address, bytes }).map(|()| Some(address))
    }

    fn free(&self, address: Address) {
        // Freeing fails only after a fault that has been reported.
        let _ = self.synchronize().and(driver!(cuMemFree_v2(address)));
    }

    fn pin(&self, memory: &mut [u8]) -> bool {
        driver!(cuMemHostRegister_v2(
            memory.as_mut_ptr().cast(),
            memory.len(),
            sys::CU_MEMHOSTREGISTER_DEVICEMAP
        ))
        .is_ok()
    }

    fn unpin(&self, memory: &mut [u8]) {
        let _ = driver!(cuMemHostUnregister(memory.as_mut_ptr().cast()));
    }

    fn map(&self, memory: &mut [u8]) -> Option<Address> {
        let mut address = 0;
        driver!(cuMemHostGetDevicePointer_v2(&mut address, memory.as_mut_ptr().cast(), 0)).ok()?;
        Some(address)
    }

    unsafe fn upload(&self, to: Address, from: &[u8]) -> Result<()> {
        driver!(cuMemcpyHtoDAsync_v2(to, from.as_ptr().cast(), from.len(), self.stream))
    }

    fn download(&self, from: Address, to: &mut [u8]) -> Result<()> {
        driver!(cuMemcpyDtoHAsync_v2(to.as_mut_ptr().cast(), from, to.len(), self.stream))
            .and(self.synchronize())
    }

    fn mark(&self) -> Result<Id> {
        let mut event = self.spare_marks.borrow_mut().pop().unwrap_or(null_mut());
        if event.is_null() {
            driver!(cuEventCreate(&mut event, sys::CUevent_flags::CU_EVENT_DISABLE_TIMING as u32))?;
        }
        driver!(cuEventRecord(event, self.stream)).map(|()| event as Id)
    }

    fn wait_for(&self, mark: Id) -> Result<()> {
        driver!(cuEventSynchronize(mark as sys::CUevent))
    }

    fn free_mark(&self, mark: Id) {
        self.spare_marks.borrow_mut().push(mark as sys::CUevent);
    }

    fn download_marked(&self, from: Address, to: &mut [u8], parts: &[(usize, Id)]) -> Result<()> {
        let mut start = 0;
        let queued = parts.iter().try_for_each(|&(end, mark)| {
            let (source, part) = (from + start as u64, &mut to[std::mem::replace(&mut start, end)..end]);
            driver!(cuStreamWaitEvent(self.copy_stream, mark as sys::CUevent, 0))?;
            driver!(cuMemcpyDtoHAsync_v2(part.as_mut_ptr().cast(), source, part.len(), self.copy_stream))
        });
        queued.and(driver!(cuStreamSynchronize(self.copy_stream)))
    }

    unsafe fn download_behind(&self, from: Address, to: &mut [u8]) -> Result<Wait> {
        use sys::CUevent_flags::{CU_EVENT_BLOCKING_SYNC, CU_EVENT_DISABLE_TIMING};
        let (ready, mut done) = (self.mark()?, null_mut());
        let ordered = driver!(cuStreamWaitEvent(self.copy_stream, ready as sys::CUevent, 0));
        self.free_mark(ready);
        ordered?;
        driver!(cuEventCreate(&mut done, CU_EVENT_BLOCKING_SYNC as u32 | CU_EVENT_DISABLE_TIMING as u32))?;
        driver!(cuMemcpyDtoHAsync_v2(to.as_mut_ptr().cast(), from, to.len(), self.copy_stream))?;
        driver!(cuEventRecord(done, self.copy_stream))?;
        let (context, done) = (self.context as Id, done as Id);
        Ok(Box::new(move || {
            driver!(cuCtxSetCurrent(context as sys::CUcontext))?;
            driver!(cuEventSynchronize(done as sys::CUevent))
                .and(driver!(cuEventDestroy_v2(done as sys::CUevent)))
        }))
    }

    fn shared_word(&self) -> Result<&'static AtomicU64> {
        let mut word = null_mut();
        driver!(cuMemHostAlloc(&mut word, size_of::<u64>(), sys::CU_MEMHOSTALLOC_DEVICEMAP))?;
        // SAFETY: the memory is aligned and never freed. Kernels reach it at the same address.
        let word = unsafe { AtomicU64::from_ptr(word.cast()) };
        word.store(0, Relaxed);
        Ok(word)
    }

    fn compile(&self, name: &str, source: &str) -> Result<Module> {
        let Compiled { code, signatures, followers } =
            compiler::compile(&self.nvrtc, name, source, self.target)?;
        let mut module = null_mut();
        driver!(cuModuleLoadData(&mut module, code.as_ptr().cast())).map_err(|error| {
            error.within(name).help("the driver may be older than NVRTC: see `consort doctor`")
        })?;
        for (known, name) in
            self.followers.iter().flat_map(|known| followers.iter().map(move |name| (known, name)))
        {
            known.borrow_mut().insert(self.function(module as Id, name)?);
        }
        Ok(Module { id: module as Id, signatures })
    }

    fn function(&self, module: Id, name: &str) -> Result<Id> {
        let (symbol, mut function) = (CString::new(name).unwrap_or_default(), null_mut());
        driver!(cuModuleGetFunction(&mut function, module as sys::CUmodule, symbol.as_ptr()))
            .map(|()| function as Id)
    }

    fn queue(&self, operation: &Operation) -> Result<()> {
        match operation {
            Operation::Clear { address, bytes } => {
                driver!(cuMemsetD8Async(*address, 0, (*bytes).max(1), self.stream))
            }
            Operation::Launch { function, blocks, threads, shared_bytes, arguments } => {
                let follows = self.followers.as_ref().is_some_and(|known| known.borrow().contains(function));
                let function = *function as sys::CUfunction;
                if *shared_bytes > 48 << 10 {
                    self.target.check_shared(*shared_bytes)?;
                    let limit = sys::CUfunction_attribute::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
                    driver!(cuFuncSetAttribute(function, limit, *shared_bytes as i32))?;
                }
                let mut early = sys::CUlaunchAttribute {
                    id: sys::CUlaunchAttributeID::CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION,
                    pad: [0; 4],
                    value: sys::CUlaunchAttributeValue { programmaticStreamSerializationAllowed: 1 },
                };
                let launch = sys::CUlaunchConfig {
                    gridDimX: blocks[0],
                    gridDimY: blocks[1],
                    gridDimZ: blocks[2],
                    blockDimX: threads[0],
                    blockDimY: threads[1],
                    blockDimZ: threads[2],
                    sharedMemBytes: *shared_bytes,
                    hStream: self.stream,
                    attrs: &mut early,
                    numAttrs: follows.into(),
                };
                driver!(cuLaunchKernelEx(&launch, function, arguments.pointers().as_mut_ptr(), null_mut()))
            }
        }
    }

    fn graph(&self, operations: &[Operation]) -> Result<Id> {
        let (mut graph, mut executable) = (null_mut(), null_mut());
        driver!(cuStreamBeginCapture_v2(
            self.stream,
            sys::CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_THREAD_LOCAL
        ))?;
        let queued = operations.iter().try_for_each(|operation| self.queue(operation));
        queued.and(driver!(cuStreamEndCapture(self.stream, &mut graph)))?;
        let made = driver!(cuGraphInstantiateWithFlags(&mut executable, graph, 0));
        made.and(driver!(cuGraphDestroy(graph))).map(|()| executable as Id)
    }

    fn queue_graph(&self, graph: Id) -> Result<()> {
        driver!(cuGraphLaunch(graph as sys::CUgraphExec, self.stream))
    }

    fn free_graph(&self, graph: Id) {
        let _ = driver!(cuGraphExecDestroy(graph as sys::CUgraphExec));
    }

    fn synchronize(&self) -> Result<()> {
        driver!(cuStreamSynchronize(self.stream))
    }

    fn is_idle(&self) -> Result<bool> {
        // SAFETY: the stream is this context's.
        match unsafe { sys::cuStreamQuery(self.stream) } {
            CUresult::CUDA_ERROR_NOT_READY => Ok(false),
            status => check(status, "cuStreamQuery").map(|()| true),
        }
    }

    fn solvers(&self) -> Option<Result<Solvers>> {
        Some(gpus().and_then(|((major, _), _)| Solvers::find(major)?.start(self.stream.cast())))
    }
}
