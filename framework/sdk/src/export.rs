//! The functions behind [`export_plugin!`](crate::export_plugin). Each catches panics, which must
//! not cross the boundary.

use std::ffi::c_void;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Mutex, Once, PoisonError};

pub use consort_abi::PluginTable;
use consort_abi::{HostRef, Instance, MemoryExtension, RawStr, RawTime, RawValue, RawView, Reply, Status};

use crate::manifest::{EngineManifest, FORMAT, Manifest, Script};
use crate::raw::{answer, read, read_str};
use crate::{Contents, Engine, Error, Host, Param, Params, Result, Time, Value, View};

/// Exports engines from a `cdylib`, as a plugin with a name and the crate's version.
///
/// `export_plugin!("reef", Coral, Algae; scripts = ["bleaching.rhai", "shared/tides.rhai"])` also ships those files of
/// the crate's folder `scripts`: see [`Script`](crate::manifest::Script).
#[macro_export]
macro_rules! export_plugin {
    ($name:literal, $($engine:ty),+ $(,)? $(; scripts = [$($script:literal),* $(,)?] $(,)?)?) => {
        #[cfg(panic = "abort")]
        compile_error!("a plugin's panics must unwind: remove `panic = \"abort\"` from its profile");

        const _: () = {
            struct ThisPlugin;

            impl $crate::export::Plugin for ThisPlugin {
                const NAME: &str = $name;
                const VERSION: &str = env!("CARGO_PKG_VERSION");
                const ENGINES: &[$crate::export::Factory] = &[$($crate::export::Factory::of::<$engine>()),+];
                const SCRIPTS: &[(&str, &str)] =
                    &[$($(($script, include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/scripts/", $script)))),*)?];
            }

            #[unsafe(export_name = "consort_plugin")]
            static TABLE: $crate::export::PluginTable = $crate::export::table::<ThisPlugin>();
        };
    };
}

pub trait Plugin {
    const NAME: &str;
    const VERSION: &str;
    const ENGINES: &[Factory];
    /// Each file's path and text.
    const SCRIPTS: &[(&str, &str)];
}

pub struct Factory {
    manifest: fn() -> EngineManifest,
    create: fn(Host, Value) -> Result<Box<dyn AnyEngine>>,
}

impl Factory {
    pub const fn of<E: Engine>() -> Self {
        Self {
            manifest: || EngineManifest { parameters: E::Params::parameters(), ..E::manifest() },
            create: |host, params| Ok(Box::new(E::create(host, Param::from_value(params)?)?)),
        }
    }
}

/// [`Engine`] without its associated type.
trait AnyEngine {
    fn configure(&mut self, params: Value) -> Result<()>;
    fn contents(&self) -> Contents;
    fn field(&mut self, name: &str) -> Result<View>;
    fn absorb(&mut self, name: &str) -> Result<()>;
    fn advance(&mut self, until: Time) -> Result<Time>;
    fn command(&mut self, name: &str, arguments: Value) -> Result<Value>;
    fn save(&mut self) -> Result<Value>;
    fn load(&mut self, state: Value) -> Result<()>;
    fn memory(&mut self) -> Result<u64>;
}

impl<E: Engine> AnyEngine for E {
    fn configure(&mut self, params: Value) -> Result<()> {
        E::configure(self, Param::from_value(params)?)
    }
    fn contents(&self) -> Contents {
        E::contents(self)
    }
    fn field(&mut self, name: &str) -> Result<View> {
        E::field(self, name)
    }
    fn absorb(&mut self, name: &str) -> Result<()> {
        E::absorb(self, name)
    }
    fn advance(&mut self, until: Time) -> Result<Time> {
        E::advance(self, until)
    }
    fn command(&mut self, name: &str, arguments: Value) -> Result<Value> {
        E::command(self, name, arguments)
    }
    fn save(&mut self) -> Result<Value> {
        E::save(self)
    }
    fn load(&mut self, state: Value) -> Result<()> {
        E::load(self, state)
    }
    fn memory(&mut self) -> Result<u64> {
        E::memory(self)
    }
}

/// Where the last panic happened, which its payload does not say.
static PANIC_PLACE: Mutex<Option<String>> = Mutex::new(None);

pub const fn table<P: Plugin>() -> PluginTable {
    PluginTable {
        abi_major: consort_abi::VERSION[0],
        abi_minor: consort_abi::VERSION[1],
        size: size_of::<PluginTable>(),
        describe: Some(describe::<P>),
        create: Some(create::<P>),
        configure: Some(configure),
        contents: Some(contents),
        field: Some(field),
        absorb: Some(absorb),
        advance: Some(advance),
        command: Some(command),
        save: Some(save),
        load: Some(load),
        destroy: Some(destroy),
        extension: Some(extension),
    }
}

fn watch_for_panics() {
    // A cdylib has its own standard library, so this hook sees only the plugin's panics.
    static HOOK: Once = Once::new();
    HOOK.call_once(|| {
        let standard = std::panic::take_hook();
        std::panic::set_hook(Box::new(move |panic| {
            *PANIC_PLACE.lock().unwrap_or_else(PoisonError::into_inner) =
                panic.location().map(ToString::to_string);
            if std::env::var_os("RUST_BACKTRACE").is_some_and(|setting| setting != "0") {
                standard(panic);
            }
        }));
    });
}

/// # Safety
/// `reply` belongs to the running call.
unsafe fn guard(reply: Reply, body: impl FnOnce() -> Result<Value>) -> Status {
    let answered = || match body() {
        Ok(Value::Null) => Status::OK,
        // SAFETY: the caller's promise.
        other => unsafe { answer(reply, other) },
    };
    catch_unwind(AssertUnwindSafe(answered)).unwrap_or_else(|payload| {
        let mut error = Error::from_panic(&*payload);
        if let Some(place) = PANIC_PLACE.lock().unwrap_or_else(PoisonError::into_inner).take() {
            error.message = format!("{} (at {place})", error.message);
        }
        // SAFETY: the caller's promise.
        unsafe { answer(reply, Err(error)) }
    })
}

/// # Safety
/// As [`guard`]; and `instance` came from `create`, with no other call running on it.
unsafe fn enter(
    instance: Instance,
    reply: Reply,
    body: impl FnOnce(&mut dyn AnyEngine) -> Result<Value>,
) -> Status {
    // SAFETY: the caller's promise.
    unsafe { guard(reply, || body(&mut **instance.cast::<Box<dyn AnyEngine>>())) }
}

fn nothing((): ()) -> Value {
    Value::Null
}

unsafe extern "C" fn describe<P: Plugin>(reply: Reply) -> Status {
    watch_for_panics();
    let manifest = || {
        let engines = P::ENGINES.iter().map(|factory| (factory.manifest)()).collect();
        let scripts = P::SCRIPTS.iter().map(|&(path, text)| Script { path: path.into(), text: text.into() });
        let (name, version) = (P::NAME.into(), P::VERSION.into());
        // Every run reads every manifest, and text is several times quicker to make and read than a tree.
        let text = serde_json::to_string(&Manifest {
            format: FORMAT,
            name,
            version,
            engines,
            scripts: scripts.collect(),
        });
        text.map(Value::Text).map_err(|error| Error::failed(error.to_string()))
    };
    // SAFETY: the boundary's rules.
    unsafe { guard(reply, manifest) }
}

unsafe extern "C" fn create<P: Plugin>(
    engine: RawStr,
    table: HostRef,
    context: *mut c_void,
    parameters: *const RawValue,
    instance: *mut Instance,
    reply: Reply,
) -> Status {
    // SAFETY: by the boundary's rules every pointer is valid for this call.
    unsafe {
        guard(reply, || {
            let name = read_str(engine);
            let factory = P::ENGINES.iter().find(|factory| (factory.manifest)().name == name);
            let factory =
                factory.ok_or_else(|| Error::input(format!("no engine `{name}` in this plugin")))?;
            let engine = (factory.create)(Host::new(table, context)?, read(parameters)?)?;
            *instance = Box::into_raw(Box::new(engine)).cast();
            Ok(Value::Null)
        })
    }
}

unsafe extern "C" fn configure(instance: Instance, parameters: *const RawValue, reply: Reply) -> Status {
    // SAFETY: the boundary's rules.
    unsafe { enter(instance, reply, |engine| engine.configure(read(parameters)?).map(nothing)) }
}

unsafe extern "C" fn contents(instance: Instance, reply: Reply) -> Status {
    // SAFETY: the boundary's rules.
    unsafe { enter(instance, reply, |engine| Value::encode(&engine.contents())) }
}

unsafe extern "C" fn field(instance: Instance, name: RawStr, view: *mut RawView, reply: Reply) -> Status {
    // SAFETY: the boundary's rules.
    unsafe {
        enter(instance, reply, |engine| {
            engine.field(&read_str(name)).map(|found| *view = found.0).map(nothing)
        })
    }
}

unsafe extern "C" fn absorb(instance: Instance, name: RawStr, reply: Reply) -> Status {
    // SAFETY: the boundary's rules.
    unsafe { enter(instance, reply, |engine| engine.absorb(&read_str(name)).map(nothing)) }
}

unsafe extern "C" fn advance(
    instance: Instance,
    until: RawTime,
    reached: *mut RawTime,
    reply: Reply,
) -> Status {
    // SAFETY: the boundary's rules.
    unsafe {
        enter(instance, reply, |engine| {
            engine.advance(until.into()).map(|now| *reached = now.into()).map(nothing)
        })
    }
}

unsafe extern "C" fn command(
    instance: Instance,
    name: RawStr,
    arguments: *const RawValue,
    reply: Reply,
) -> Status {
    // SAFETY: the boundary's rules.
    unsafe { enter(instance, reply, |engine| engine.command(&read_str(name), read(arguments)?)) }
}

unsafe extern "C" fn save(instance: Instance, reply: Reply) -> Status {
    // SAFETY: the boundary's rules.
    unsafe { enter(instance, reply, |engine| engine.save()) }
}

unsafe extern "C" fn load(instance: Instance, state: *const RawValue, reply: Reply) -> Status {
    // SAFETY: the boundary's rules.
    unsafe { enter(instance, reply, |engine| engine.load(read(state)?).map(nothing)) }
}

unsafe extern "C" fn destroy(instance: Instance) {
    // SAFETY: it came from `create`, and the host never uses it again.
    let engine = unsafe { Box::from_raw(instance.cast::<Box<dyn AnyEngine>>()) };
    // Nobody is left to tell of a panic here, and the host frees the buffers anyway.
    let _ = catch_unwind(AssertUnwindSafe(|| drop(engine)));
}

unsafe extern "C" fn estimate(instance: Instance, bytes: *mut u64, reply: Reply) -> Status {
    // SAFETY: the boundary's rules.
    unsafe { enter(instance, reply, |engine| engine.memory().map(|needed| *bytes = needed).map(nothing)) }
}

unsafe extern "C" fn extension(name: RawStr, revision: u32) -> *const c_void {
    static MEMORY: MemoryExtension = MemoryExtension { estimate };
    // SAFETY: the boundary's rules.
    match (&*unsafe { read_str(name) }, revision) {
        (MemoryExtension::NAME, MemoryExtension::REVISION) => (&raw const MEMORY).cast(),
        _ => std::ptr::null(),
    }
}
