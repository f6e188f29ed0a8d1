//! cuBLAS and cuSOLVER. They are bound here for the reason that NVRTC is.

use std::ffi::{c_int, c_void};
use std::mem::ManuallyDrop;
use std::path::{Path, PathBuf};
use std::ptr::null_mut;

use consort_dense::Gemm;
use consort_sdk::{Error, Result};
use libloading::Library;

use super::Address;
use super::libraries::{folders, symbol};

type Opaque = *mut c_void;

/// Eigenvectors too, and from the lower triangle.
const WITH_VECTORS: c_int = 1;
const LOWER: c_int = 0;

/// A library, which is never unloaded: its handles and its queued work may outlive the run.
struct Found {
    library: ManuallyDrop<Library>,
    path: PathBuf,
}

/// Both libraries. Their handles last until the process ends, as the context does.
pub struct Solvers {
    blas: Found,
    solver: Found,
    handles: [Opaque; 2],
}

fn find(name: &str, version: i32) -> Option<Found> {
    folders().into_iter().find_map(|folder| {
        let path = folder.join(format!("lib{name}.so.{version}"));
        // SAFETY: the initialisers of NVIDIA's libraries have no preconditions.
        unsafe { Library::new(&path) }.ok().map(|library| Found { library: ManuallyDrop::new(library), path })
    })
}

/// Calls a function of a library, and checks its status.
macro_rules! call {
    ($found:expr, $name:ident($($argument:expr => $type:ty),*)) => {{
        type Function = unsafe extern "C" fn($($type),*) -> c_int;
        let (Found { library, path }, name) = (&$found, stringify!($name));
        // SAFETY: the signatures are those of cublas_api.h and cusolverDn.h. Every use passes the libraries' own
        // handles, live locals, and device memory of the sizes that it states.
        match unsafe { symbol::<Function>(library, path, name)?($($argument),*) } {
            0 => Ok(()),
            status => Err(Error::failed(format!("{name} failed with status {status}"))),
        }
    }};
}

impl Solvers {
    /// Those of the newest CUDA from 12 to `newest`, the driver's.
    pub fn find(newest: i32) -> Result<Self> {
        let found = (12..=newest.min(20)).rev().find_map(|major| {
            // They open these by name, which fails outside the system's search path unless they are loaded.
            for (name, version) in [("nvJitLink", major), ("cublasLt", major), ("cusparse", 12)] {
                find(name, version);
            }
            // cuSOLVER's number is one behind CUDA's.
            let (blas, solver) = (find("cublas", major)?, find("cusolver", major - 1)?);
            Some(Self { blas, solver, handles: [null_mut(); 2] })
        });
        found.ok_or_else(|| {
            let wheel = if newest == 12 { "nvidia-cusolver-cu12" } else { "nvidia-cusolver" };
            Error::input(
                "cuBLAS and cuSOLVER were not found, so matrices are multiplied and diagonalised on the CPU",
            )
            .help(format!(
                "install the CUDA toolkit, or `pip install {wheel}` in the active virtual environment"
            ))
        })
    }

    pub fn path(&self) -> &Path {
        &self.solver.path
    }

    /// Makes them work in the thread's context, on this stream.
    pub(super) fn start(mut self, stream: Opaque) -> Result<Self> {
        let [mut blas, mut solver] = self.handles;
        call!(self.blas, cublasCreate_v2(&mut blas => &mut Opaque))?;
        call!(self.blas, cublasSetStream_v2(blas => Opaque, stream => Opaque))?;
        call!(self.solver, cusolverDnCreate(&mut solver => &mut Opaque))?;
        call!(self.solver, cusolverDnSetStream(solver => Opaque, stream => Opaque))?;
        self.handles = [blas, solver];
        Ok(self)
    }

    pub fn multiply(&self, gemm: &Gemm, [a, b, c]: [Address; 3]) -> Result<()> {
        let [m, n, k] = [gemm.m, gemm.n, gemm.k].map(|count| count as c_int);
        let [turn_a, turn_b] = gemm.transposed.map(c_int::from);
        let [rows_a, rows_b] = gemm.stored().map(|[rows, _]| rows.max(1) as c_int);
        call!(self.blas, cublasDgemm_v2(
            self.handles[0] => Opaque, turn_a => c_int, turn_b => c_int, m => c_int, n => c_int, k => c_int,
            &gemm.alpha => &f64, a => Address, rows_a => c_int, b => Address, rows_b => c_int,
            &gemm.beta => &f64, c => Address, m => c_int
        ))
    }

    /// The doubles of room that [`Self::eigensolve`] needs.
    pub fn room(&self, size: c_int, [matrix, values]: [Address; 2]) -> Result<c_int> {
        let mut room = 0;
        call!(self.solver, cusolverDnDsyevd_bufferSize(
            self.handles[1] => Opaque, WITH_VECTORS => c_int, LOWER => c_int, size => c_int,
            matrix => Address, size => c_int, values => Address, &mut room => &mut c_int
        ))?;
        Ok(room)
    }

    /// It leaves a 32-bit zero at `outcome` if it succeeds.
    pub fn eigensolve(
        &self,
        size: c_int,
        room: c_int,
        [matrix, values, work, outcome]: [Address; 4],
    ) -> Result<()> {
        call!(self.solver, cusolverDnDsyevd(
            self.handles[1] => Opaque, WITH_VECTORS => c_int, LOWER => c_int, size => c_int,
            matrix => Address, size => c_int, values => Address, work => Address, room => c_int, outcome => Address
        ))
    }
}
