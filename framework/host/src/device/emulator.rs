//! A device for tests, which runs kernels on the CPU through `kernels/emulator.hpp` and a C++
//! compiler. Where NVRTC is installed, each kernel must compile with that too.

use std::cell::{LazyCell, RefCell};
use std::collections::{BTreeSet, HashMap};
use std::ffi::c_void;
use std::path::Path;
use std::process::Command;
use std::sync::atomic::AtomicU64;

use consort_formats::file::{unwritable, write_bytes};
use consort_sdk::{Error, Fault, Result};
use libloading::Library;

use super::{Address, Device, Id, Module, Nvrtc, Operation, Target, Wait, compiler};

const SHIM: &str = include_str!("../../../../kernels/emulator.hpp");
/// Ranks that are threads build and load the same libraries, and so share the shim's variables.
static ALONE: std::sync::Mutex<()> = std::sync::Mutex::new(());

const FLAGS: &str = "-std=c++17 -O1 -fPIC -ffp-contract=off -fno-strict-aliasing -U_FORTIFY_SOURCE -w";
/// Without `-Bsymbolic`, a kernel that shares a name with a function of libc would call that.
const LINKING: &str = "-shared -Wl,-Bsymbolic";
/// Tests of a full GPU give less.
static MEMORY: std::sync::LazyLock<u64> = std::sync::LazyLock::new(|| {
    std::env::var("CONSORT_EMULATED_BYTES").ok().and_then(|own| own.parse().ok()).unwrap_or(4 << 30)
});

/// Words on each side of an allocation. A stray read of them gives NaN, and a stray write shows.
const GUARD: usize = 16;
const POISON: u8 = 0xff;

type Launcher = unsafe extern "C" fn(*const [u32; 3], *mut *mut c_void) -> bool;

struct Allocation {
    words: Vec<u128>,
    bytes: usize,
}

pub struct Emulator {
    nvrtc: LazyCell<Option<Nvrtc>>,
    allocations: RefCell<HashMap<Address, Allocation>>,
    modules: RefCell<Vec<Library>>,
    functions: RefCell<Vec<(String, Launcher)>>,
    graphs: RefCell<Vec<Vec<Operation>>>,
}

impl Default for Emulator {
    fn default() -> Self {
        let (allocations, modules, functions, graphs) = Default::default();
        Self { nvrtc: LazyCell::new(|| Nvrtc::find(i32::MAX).ok()), allocations, modules, functions, graphs }
    }
}

impl Allocation {
    fn is_intact(&self) -> bool {
        let (before, rest) = bytemuck::cast_slice::<_, u8>(&self.words).split_at(16 * GUARD);
        before.iter().chain(&rest[self.bytes..]).all(|&byte| byte == POISON)
    }
}

/// It stands for any card, and by default an H100.
fn target() -> Target {
    Target { architecture: Target::chosen().ok().flatten().unwrap_or(90), is_portable: false }
}

/// The name in each `KERNEL [__launch_bounds__(..)] name(`.
fn kernel_names(source: &str) -> impl Iterator<Item = &str> {
    source.lines().filter_map(|line| {
        let rest = line.strip_prefix("KERNEL ")?;
        let rest = if rest.starts_with("__launch_bounds__") { rest.split_once(") ")?.1 } else { rest };
        Some(rest.split_once('(')?.0)
    })
}

/// Runs the compiler. Other processes see its product whole or not at all.
fn build(name: &str, compiler: &mut Command, product: &Path) -> Result<()> {
    let built = product.with_extension(std::process::id().to_string());
    let output = compiler.args(FLAGS.split(' ')).arg("-o").arg(&built).output();
    let output = output.map_err(|error| Error::failed(format!("cannot run c++: {error}")))?;
    if !output.status.success() {
        return Err(compiler::rejection(name, &output.stderr));
    }
    std::fs::rename(built, product).map_err(|error| unwritable(product, &error))
}

fn parameter_sizes(library: &Library, kernel: &str) -> Vec<usize> {
    let mut sizes = vec![0; 4096];
    // SAFETY: the signature is that of the shim's EMULATE, and no kernel has 4,096 parameters.
    let count = unsafe {
        let fill = library.get::<unsafe extern "C" fn(*mut usize) -> usize>(format!("sizes_of_{kernel}"));
        fill.map_or(0, |fill| fill(sizes.as_mut_ptr()))
    };
    sizes[..count].to_vec()
}

impl Device for Emulator {
    fn name(&self) -> String {
        "emulated GPU".into()
    }

    fn free_memory(&self) -> u64 {
        *MEMORY - self.allocations.borrow().values().map(|allocation| allocation.bytes as u64).sum::<u64>()
    }

    fn allocate(&self, bytes: usize) -> Result<Option<Address>> {
        if bytes as u64 > self.free_memory() {
            return Ok(None);
        }
        let mut words = vec![u128::MAX; bytes.div_ceil(16) + 2 * GUARD];
        let inside: &mut [u8] = bytemuck::cast_slice_mut(&mut words[GUARD..]);
        inside[..bytes].fill(0);
        let address = inside.as_mut_ptr() as Address;
        self.allocations.borrow_mut().insert(address, Allocation { words, bytes });
        Ok(Some(address))
    }

    fn free(&self, address: Address) {
        self.allocations.borrow_mut().remove(&address);
    }

    fn pin(&self, _: &mut [u8]) -> bool {
        false
    }

    fn unpin(&self, _: &mut [u8]) {}

    fn map(&self, memory: &mut [u8]) -> Option<Address> {
        Some(memory.as_mut_ptr() as Address)
    }

    unsafe fn upload(&self, to: Address, from: &[u8]) -> Result<()> {
        // SAFETY: the store copies only within its allocations.
        unsafe { std::ptr::copy_nonoverlapping(from.as_ptr(), to as *mut u8, from.len()) };
        Ok(())
    }

    fn download(&self, from: Address, to: &mut [u8]) -> Result<()> {
        // SAFETY: the store copies only within its allocations.
        unsafe { std::ptr::copy_nonoverlapping(from as *const u8, to.as_mut_ptr(), to.len()) };
        Ok(())
    }

    fn mark(&self) -> Result<Id> {
        Ok(0)
    }

    fn wait_for(&self, _: Id) -> Result<()> {
        Ok(())
    }

    fn free_mark(&self, _: Id) {}

    fn download_marked(&self, from: Address, to: &mut [u8], _: &[(usize, Id)]) -> Result<()> {
        self.download(from, to)
    }

    unsafe fn download_behind(&self, from: Address, to: &mut [u8]) -> Result<Wait> {
        self.download(from, to).map(|()| Box::new(|| Ok(())) as Wait)
    }

    fn shared_word(&self) -> Result<&'static AtomicU64> {
        Ok(Box::leak(Box::default()))
    }

    fn compile(&self, name: &str, source: &str) -> Result<Module> {
        let _alone = ALONE.lock();
        let real =
            self.nvrtc.as_ref().map(|nvrtc| compiler::compile(nvrtc, name, source, target())).transpose()?;
        // A kernel may be written twice, on the two sides of an #if.
        let kernels: BTreeSet<_> = kernel_names(source).collect();
        let launchers: String = kernels.iter().map(|kernel| format!("EMULATE({kernel})\n")).collect();
        let cpp = format!("{}\n{launchers}", compiler::with_prelude(source));
        let library = compiler::cache_path(name, &cpp, &format!("{FLAGS} {LINKING} {SHIM}"), "so")
            .ok_or_else(|| Error::failed("set CONSORT_CACHE"))?;
        if !library.exists() {
            let shim = compiler::cache_path("emulator", SHIM, FLAGS, "hpp").unwrap_or_default();
            // Parsing the standard headers takes longer than most kernels, so it is done once.
            let parsed = shim.with_extension("hpp.gch");
            if !parsed.exists() {
                write_bytes(&shim, SHIM)?;
                build(name, Command::new("c++").args(["-x", "c++-header"]).arg(&shim), &parsed)?;
            }
            let text = library.with_extension("cpp");
            write_bytes(&text, cpp)?;
            build(
                name,
                Command::new("c++").args(LINKING.split(' ')).arg("-include").arg(&shim).arg(&text),
                &library,
            )?;
        }
        // SAFETY: the library was built above, and has no initialisers.
        let library = unsafe { Library::new(&library) }.map_err(|error| Error::failed(error.to_string()))?;
        // NVRTC's account is preferred, since that is what a real launch is checked against.
        let own = || {
            kernel_names(source)
                .map(|kernel| (kernel.to_owned(), parameter_sizes(&library, kernel)))
                .collect()
        };
        let signatures = real.map_or_else(own, |real| real.signatures);
        self.modules.borrow_mut().push(library);
        Ok(Module { id: self.modules.borrow().len() - 1, signatures })
    }

    fn function(&self, module: Id, name: &str) -> Result<Id> {
        let library = &self.modules.borrow()[module];
        // SAFETY: the signature is that of the shim's EMULATE, and the library outlives its functions.
        let launcher = *unsafe { library.get::<Launcher>(format!("launch_{name}")) }
            .map_err(|error| Error::failed(error.to_string()))?;
        self.functions.borrow_mut().push((name.to_owned(), launcher));
        Ok(self.functions.borrow().len() - 1)
    }

    fn queue(&self, operation: &Operation) -> Result<()> {
        match operation {
            // SAFETY: the store clears only whole allocations.
            Operation::Clear { address, bytes } => unsafe {
                std::ptr::write_bytes(*address as *mut u8, 0, *bytes)
            },
            Operation::Launch { function, blocks, threads, shared_bytes, arguments } => {
                target().check_shared(*shared_bytes)?;
                let (name, launcher) = &self.functions.borrow()[*function];
                let fault =
                    |cause: &str| Err(Error::new(Fault::Device, format!("the kernel `{name}` {cause}")));
                let _alone = ALONE.lock();
                // SAFETY: the store checked the arguments' sizes and the launch's shape. The kernel
                // itself is trusted, as all of a plugin is.
                if !unsafe { launcher([*blocks, *threads].as_ptr(), arguments.pointers().as_mut_ptr()) } {
                    return fault("has threads that wait for others that never come");
                }
                if !self.allocations.borrow().values().all(Allocation::is_intact) {
                    return fault("wrote outside its buffers");
                }
            }
        }
        Ok(())
    }

    fn graph(&self, operations: &[Operation]) -> Result<Id> {
        self.graphs.borrow_mut().push(operations.to_vec());
        Ok(self.graphs.borrow().len() - 1)
    }

    fn queue_graph(&self, graph: Id) -> Result<()> {
        self.graphs.borrow()[graph].iter().try_for_each(|operation| self.queue(operation))
    }

    fn free_graph(&self, graph: Id) {
        self.graphs.borrow_mut()[graph].clear();
    }

    fn synchronize(&self) -> Result<()> {
        Ok(())
    }

    fn is_idle(&self) -> Result<bool> {
        Ok(true)
    }
}
