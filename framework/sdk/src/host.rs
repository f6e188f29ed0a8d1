//! An engine's way to the host.

use consort_abi::{Context, HostRef, RawStr, Reply, Status, level};

use crate::raw::{ask, lend_str};
use crate::{Error, Param, Path, Result, Value};

/// The host's services for one instance. It stays on the engine's thread; tasks that run in
/// parallel get their data as slices.
#[derive(Clone)]
pub struct Host {
    pub(crate) table: HostRef,
    /// Always safe to pass: the host looks it up, and refuses it once the instance is gone.
    pub(crate) context: Context,
    gpu: bool,
    threads: usize,
    ranks: usize,
    seed: u64,
}

fn environment(table: HostRef, context: Context) -> Result<Value> {
    ask(|reply| {
        // SAFETY: any context may be passed, and the reply is used inside its call.
        unsafe { (table.environment)(context, reply) };
        Status::OK
    })
}

impl Host {
    #[doc(hidden)]
    pub fn new(table: HostRef, context: Context) -> Result<Self> {
        let mut environment = environment(table, context)?;
        let (gpu, threads) = (environment.extract("gpu")?, environment.extract("threads")?);
        let (ranks, seed) = (environment.extract("ranks")?, environment.extract::<i64>("seed")? as u64);
        Ok(Self { table, context, gpu, threads, ranks, seed })
    }

    /// Whether this run uses a GPU. If so, an engine that declares a GPU path takes it.
    pub fn has_gpu(&self) -> bool {
        self.gpu
    }

    /// The bytes that are free on the GPU now.
    pub fn gpu_memory(&self) -> Result<u64> {
        environment(self.table, self.context)?.extract("gpu_memory")
    }

    /// How many [`Host::parallel_for`] uses.
    pub fn threads(&self) -> usize {
        self.threads
    }

    /// How many the run has. See [`Host::join_ranks`].
    pub fn rank_count(&self) -> usize {
        self.ranks
    }

    /// The run's seed.
    pub fn seed(&self) -> u64 {
        self.seed
    }

    /// Tells the user, on the terminal and in the report.
    pub fn warn(&self, message: &str) {
        self.log(level::WARNING, message);
    }

    /// Tells the user, unless the run is quiet.
    pub fn info(&self, message: &str) {
        self.log(level::INFO, message);
    }

    /// Shown when `CONSORT_LOG=debug`.
    pub fn debug(&self, message: &str) {
        self.log(level::DEBUG, message);
    }

    fn log(&self, level: u32, message: &str) {
        // SAFETY: the context is valid, and the text outlives the call.
        unsafe { (self.table.log)(self.context, level, lend_str(message)) }
    }

    /// An error if the user has asked to stop.
    pub fn check_cancelled(&self) -> Result<()> {
        // SAFETY: the context is valid.
        if unsafe { (self.table.cancelled)(self.context) } { Err(Error::cancelled()) } else { Ok(()) }
    }

    /// Whether `advance` should return after the step that it has just finished. It is then called
    /// again, perhaps after a checkpoint. Asking costs about as much as reading the clock, or with
    /// several ranks a message to each.
    pub fn should_yield(&self) -> bool {
        // SAFETY: the context is valid.
        unsafe { (self.table.should_yield)(self.context) }
    }

    /// A file's text, whatever its compression, encoding and line ends.
    pub fn read_text(&self, path: &Path) -> Result<String> {
        String::from_value(self.read(self.table.read_text, path)?)
    }

    /// A file's bytes, whatever its compression.
    pub fn read_bytes(&self, path: &Path) -> Result<Vec<u8>> {
        crate::Array::from_value(self.read(self.table.read_bytes, path)?).map(|bytes| bytes.to_vec())
    }

    fn read(
        &self,
        function: unsafe extern "C" fn(Context, RawStr, Reply) -> Status,
        path: &Path,
    ) -> Result<crate::Value> {
        let mut answer = crate::raw::Answer::default();
        // SAFETY: the context is valid, and the path outlives the call.
        self.check(unsafe { function(self.context, lend_str(&path.0), answer.reply()) })?;
        answer.finish(Status::OK)
    }

    /// Turns the status of a host function into its error.
    pub(crate) fn check(&self, status: Status) -> Result<()> {
        if status == Status::OK {
            return Ok(());
        }
        let failed = ask(|reply| {
            // SAFETY: the context is valid.
            unsafe { (self.table.last_error)(self.context, reply) };
            status
        });
        failed.map(|_: Value| ())
    }
}
