//! The user's MPI, loaded at run time: Open MPI, MPICH and its kin, or the standard ABI.
//!
//! Each `unsafe` call rests on the same facts: the signature is the standard's, every pointer is to something that outlives
//! the call or its request, and only this thread calls. A handle is a pointer or an `int`, and both pass as a word.

use std::cell::{Cell, RefCell};
use std::ffi::{c_int, c_void};
use std::ptr::null_mut;

use consort_sdk::{Error, Result};
use libloading::os::unix::{Library, RTLD_GLOBAL, RTLD_NOW};

use super::launcher::Launcher;
use super::{Link, wait_for};

type Word = usize;
/// Larger than any library's.
type Status = [u64; 8];

/// The tags of a message's pieces, and of what goes straight between GPUs.
const PIECE: c_int = 0;
const DIRECT: c_int = 1;
/// A count is an `int`. A piece that is this long has another after it.
const PIECE_BYTES: usize = 1 << 30;

struct Functions {
    send: unsafe extern "C" fn(*const c_void, c_int, Word, c_int, c_int, Word, *mut Word) -> c_int,
    probe: unsafe extern "C" fn(c_int, c_int, Word, *mut c_int, *mut Status) -> c_int,
    count: unsafe extern "C" fn(*const Status, Word, *mut c_int) -> c_int,
    receive: unsafe extern "C" fn(*mut c_void, c_int, Word, c_int, c_int, Word, *mut Status) -> c_int,
    test: unsafe extern "C" fn(*mut Word, *mut c_int, *mut Status) -> c_int,
    abort: unsafe extern "C" fn(Word, c_int) -> c_int,
    finalize: unsafe extern "C" fn() -> c_int,
}

pub struct Mpi {
    /// The library's file.
    pub name: String,
    functions: Functions,
    world: Word,
    byte: Word,
    place: [usize; 2],
    is_direct: bool,
    /// The sends that are under way, each with its bytes.
    sending: RefCell<Vec<(Word, Vec<u8>)>>,
    /// Those from the device. After a failure, some may never be received.
    direct_sends: Cell<usize>,
}

fn check(status: c_int) -> Result<()> {
    if status == 0 { Ok(()) } else { Err(Error::failed(format!("MPI failed with the error {status}"))) }
}

impl Mpi {
    /// `is_direct` is the user's word that the library takes addresses on a GPU.
    pub fn start(launcher: &Launcher, is_direct: bool) -> Result<Self> {
        let (names, help) = (
            launcher.candidates(),
            "load the module of the MPI that this launcher is from, or name its library in CONSORT_MPI; for separate runs give --ranks 1",
        );
        // SAFETY: it is the user's MPI. Open MPI's own plugins need its symbols to be global.
        let mut opened =
            names.iter().map(|name| (name, unsafe { Library::open(Some(name), RTLD_NOW | RTLD_GLOBAL) }));
        let (name, library) =
            opened.find_map(|(name, own)| Some((name, Box::leak(Box::new(own.ok()?))))).ok_or_else(|| {
                let (launcher, count, name) = (launcher.name, launcher.count, &names[0]);
                Error::input(format!(
                    "{launcher} has started {count} ranks, and no MPI library such as {name} can be loaded"
                ))
                .help(help)
            })?;
        macro_rules! symbol {
            ($name:literal) => {
                *library.get($name).map_err(|_| {
                    Error::input(format!("{name} has no {}, and so is no MPI", $name)).help(help)
                })?
            };
        }
        type Query = unsafe extern "C" fn(Word, *mut c_int) -> c_int;
        let (mut version, mut place, mut level) = ([0; 2], [0; 2], 0);
        // SAFETY: see the module.
        let own = unsafe {
            let address = |name: &str| library.get::<*mut c_void>(name).ok().map(|own| own.into_raw().addr());
            if let Ok(ask) =
                library.get::<unsafe extern "C" fn(*mut c_int, *mut c_int) -> c_int>("MPI_Abi_get_version")
            {
                ask(&mut version[0], &mut version[1]);
            }
            // The last is MPI_THREAD_FUNNELED.
            let (world, byte, funnelled) = match address("ompi_mpi_comm_world").zip(address("ompi_mpi_byte"))
            {
                _ if version[0] >= 1 => (0x101, 0x247, 1024),
                Some((world, byte)) => (world, byte, 1),
                None => (0x4400_0000, 0x4c00_010d, 1),
            };
            let start: unsafe extern "C" fn(*mut c_int, *mut c_void, c_int, *mut c_int) -> c_int =
                symbol!("MPI_Init_thread");
            let queries: [Query; 2] = [symbol!("MPI_Comm_rank"), symbol!("MPI_Comm_size")];
            let functions = Functions {
                send: symbol!("MPI_Isend"),
                probe: symbol!("MPI_Iprobe"),
                count: symbol!("MPI_Get_count"),
                receive: symbol!("MPI_Recv"),
                test: symbol!("MPI_Test"),
                abort: symbol!("MPI_Abort"),
                finalize: symbol!("MPI_Finalize"),
            };
            check(start(null_mut(), null_mut(), funnelled, &mut level))?;
            queries.iter().zip(&mut place).try_for_each(|(ask, answer)| check(ask(world, answer)))?;
            let (name, place, sending) = (name.clone(), place.map(|own| own as usize), RefCell::default());
            Self { name, functions, world, byte, place, is_direct, sending, direct_sends: Cell::new(0) }
        };
        match own.place[1] {
            count if count == launcher.count => Ok(own),
            count => Err(Error::input(format!(
                "{} has started {} ranks, and {name} sees {count}: they are not from the same MPI",
                launcher.name, launcher.count
            ))
            .help(help)),
        }
    }

    /// # Safety
    /// The bytes must stay as they are until the request is done.
    unsafe fn begin_send(&self, to: usize, tag: c_int, data: *const c_void, len: usize) -> Result<Word> {
        let (mut request, len) = (0, len.try_into().map_err(|_| Error::failed("a halo has over 2 GB"))?);
        // SAFETY: see the module, and the caller's promise.
        check(unsafe {
            (self.functions.send)(data, len, self.byte, to as c_int, tag, self.world, &mut request)
        })?;
        Ok(request)
    }

    fn is_done(&self, request: &mut Word) -> bool {
        let mut is_done = 0;
        // SAFETY: see the module.
        unsafe { (self.functions.test)(request, &mut is_done, &mut Status::default()) != 0 || is_done != 0 }
    }

    /// # Safety
    /// `data` has room for `len` bytes.
    unsafe fn take(&self, from: usize, tag: c_int, data: *mut c_void, len: usize) -> Result<()> {
        let (from, len) = (from as c_int, len as c_int);
        // SAFETY: see the module, and the caller's promise.
        check(unsafe {
            (self.functions.receive)(data, len, self.byte, from, tag, self.world, &mut Status::default())
        })
    }

    /// # Safety
    /// The address has so many bytes on the device, which stay as they are until [`Mpi::wait`].
    pub(super) unsafe fn send_from_device(&self, to: usize, address: u64, len: usize) -> Result<Word> {
        self.direct_sends.update(|count| count + 1);
        // SAFETY: the caller's promise.
        unsafe { self.begin_send(to, DIRECT, std::ptr::with_exposed_provenance(address as usize), len) }
    }

    /// # Safety
    /// The address has room for so many bytes on the device, and no kernel uses them.
    pub(super) unsafe fn receive_on_device(&self, from: usize, address: u64, len: usize) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { self.take(from, DIRECT, std::ptr::with_exposed_provenance_mut(address as usize), len) }
    }

    pub(super) fn wait(&self, mut request: Word) -> Result<()> {
        self.direct_sends.update(|count| count - 1);
        wait_for(|| Ok(self.is_done(&mut request).then_some(())))
    }

    /// Frees what has been sent, and says whether that is all.
    fn has_sent(&self) -> bool {
        let mut sending = self.sending.borrow_mut();
        sending.retain_mut(|(request, _)| !self.is_done(request));
        sending.is_empty()
    }
}

impl Link for Mpi {
    fn place(&self) -> [usize; 2] {
        self.place
    }

    fn send(&self, to: usize, message: Vec<u8>) -> Result<()> {
        let piece = |start: usize| &message[start..message.len().min(start + PIECE_BYTES)];
        let pieces = match message.len() < PIECE_BYTES {
            true => vec![message],
            false => (0..=message.len()).step_by(PIECE_BYTES).map(|start| piece(start).to_vec()).collect(),
        };
        pieces.into_iter().try_for_each(|piece| {
            // SAFETY: the piece is kept with its request.
            let request = unsafe { self.begin_send(to, PIECE, piece.as_ptr().cast(), piece.len()) }?;
            self.sending.borrow_mut().push((request, piece));
            Ok(())
        })
    }

    fn receive(&self, from: usize) -> Result<Vec<u8>> {
        let mut message = Vec::new();
        self.has_sent();
        loop {
            let (mut status, mut len, start) = (Status::default(), 0, message.len());
            // SAFETY: see the module. The message gets the room that the piece needs.
            unsafe {
                wait_for(|| {
                    let mut has_come = 0;
                    check((self.functions.probe)(
                        from as c_int,
                        PIECE,
                        self.world,
                        &mut has_come,
                        &mut status,
                    ))?;
                    Ok((has_come != 0).then_some(()))
                })?;
                check((self.functions.count)(&status, self.byte, &mut len))?;
                message.resize(start + len as usize, 0);
                self.take(from, PIECE, message[start..].as_mut_ptr().cast(), len as usize)?;
            }
            if (len as usize) < PIECE_BYTES {
                return Ok(message);
            }
        }
    }

    fn direct(&self) -> Option<&Mpi> {
        self.is_direct.then_some(self)
    }

    /// Not every launcher ends the other ranks when one just exits.
    fn close(&self, is_sound: bool) {
        let is_sound = is_sound
            && self.direct_sends.get() == 0
            && wait_for(|| Ok(self.has_sent().then_some(()))).is_ok();
        // SAFETY: see the module. Nothing is called after this.
        unsafe { if is_sound { (self.functions.finalize)() } else { (self.functions.abort)(self.world, 1) } };
    }
}
