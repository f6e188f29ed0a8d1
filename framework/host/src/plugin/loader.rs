//! Loads one library, and says in a few words why not if it cannot.

use std::fmt;
use std::fs::File;
use std::path::{Path, PathBuf};

use abi_stable::StableAbi;
use abi_stable::abi_stability::abi_checking::check_layout_compatibility;
use abi_stable::library::{AbiHeaderRef, LibHeader};
use consort_abi::{PLUGIN_SYMBOL, PluginRef};
use consort_formats::file::unreadable;
use consort_sdk::manifest::Manifest;
use consort_sdk::raw::ask;
use consort_sdk::{Error, Result};
use elf::endian::AnyEndian;
use elf::{ElfBytes, abi};
use libloading::os::unix::{Library, RTLD_LOCAL, RTLD_NOW};

/// Where a plugin came from.
#[derive(Clone, Debug, PartialEq)]
pub enum Origin {
    Bundled,
    File(PathBuf),
}

impl fmt::Display for Origin {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Bundled => out.write_str("bundled"),
            Self::File(path) => path.display().fmt(out),
        }
    }
}

/// A loaded library. It is never unloaded: its threads' destructors might run after that.
pub struct Plugin {
    pub manifest: Manifest,
    pub origin: Origin,
    /// The version of the boundary that it was built against.
    pub abi: String,
    pub(crate) table: PluginRef,
}

const REBUILD: &str = "build it again against this version of consort-sdk";

impl Plugin {
    pub fn load(path: &Path, origin: Origin) -> Result<Self> {
        let file = File::open(path).map_err(|error| unreadable(path, &error))?;
        let load = || {
            inspect(&file)?;
            let header = open(path)?;
            let table = core_table(header)?;
            // SAFETY: the table's layout has been checked, and the reply is used inside its call.
            let manifest = ask(|reply| unsafe { table.describe()(reply) })?;
            let manifest = super::validate::manifest(manifest)
                .map_err(|error| error.within("its manifest is faulty"))?;
            Ok(Self { manifest, origin, abi: header.version_strings().version.to_string(), table })
        };
        load().map_err(|error: Error| error.within(format!("cannot load the plugin {}", path.display())))
    }
}

/// Reads the file's own account of itself. `dlopen` dies on a truncated library, and would run a
/// foreign one's initialisers.
fn inspect(file: &File) -> Result<()> {
    const MACHINE: u16 = if cfg!(target_arch = "aarch64") { abi::EM_AARCH64 } else { abi::EM_X86_64 };
    let not_a_library =
        || Error::input("it is not a shared library").help("give the .so file that building the plugin made");
    let truncated = || Error::input("the file is truncated or damaged").help("copy or build it again");
    // SAFETY: the map is only read, and `dlopen` will rely as much on the file not changing.
    let bytes = unsafe { memmap2::Mmap::map(file) }.map_err(|_| not_a_library())?;
    if !bytes.starts_with(&abi::ELFMAGIC) {
        return Err(not_a_library());
    }
    let elf = ElfBytes::<AnyEndian>::minimal_parse(&bytes).map_err(|_| truncated())?;
    if elf.ehdr.e_machine != MACHINE {
        let (own, ours) = (elf::to_str::e_machine_to_human_str(elf.ehdr.e_machine), std::env::consts::ARCH);
        let message =
            format!("it is built for {}, and this machine is {ours}", own.unwrap_or("another processor"));
        return Err(Error::input(message).help("build it on this machine"));
    }
    if elf.segments().ok_or_else(not_a_library)?.iter().any(|segment| elf.segment_data(&segment).is_err()) {
        return Err(truncated());
    }
    // A library stripped of its section headers is left for `dlsym` to judge.
    if let Some((symbols, names)) = elf.dynamic_symbol_table().map_err(|_| truncated())?
        && !symbols.iter().any(|symbol| {
            !symbol.is_undefined()
                && names.get(symbol.st_name as usize).is_ok_and(|name| name == PLUGIN_SYMBOL)
        })
    {
        return Err(foreign());
    }
    Ok(())
}

fn foreign() -> Error {
    Error::input(format!("it is not a Consort plugin: it does not export `{PLUGIN_SYMBOL}`"))
        .help("a plugin is a cdylib that calls consort_sdk::export_plugin!")
}

fn open(path: &Path) -> Result<&'static LibHeader> {
    // A bare name would make `dlopen` search the system's folders.
    let path = std::path::absolute(path).map_err(|error| unreadable(path, &error))?;
    // SAFETY: plugins are native code that the user chose to trust.
    let library = unsafe { Library::open(Some(&path), RTLD_NOW | RTLD_LOCAL) }.map_err(|error| {
        let cause = std::error::Error::source(&error).map_or_else(|| error.to_string(), ToString::to_string);
        Error::input(cause).help("install what it needs, or build it on this machine")
    })?;
    // SAFETY: the symbol is a header, whose magic string `upgrade` checks, and it is never unloaded.
    let header = *unsafe { library.get::<AbiHeaderRef>(PLUGIN_SYMBOL) }.map_err(|_| foreign())?;
    library.into_raw();
    header.upgrade().map_err(|_| Error::input("its header is of another kind or version").help(REBUILD))
}

fn core_table(header: &'static LibHeader) -> Result<PluginRef> {
    let (own, ours) = (header.version_strings().version.as_str(), consort_abi::VERSION);
    let unfit = || {
        Error::input(format!("it is built for ABI {own}, which does not fit this host's {ours}"))
            .help(REBUILD)
    };
    header.init_root_module().or_else(|_| {
        // abi_stable refuses tables shorter than ours, yet an older plugin has just those. It fits
        // if our layout extends its own.
        check_layout_compatibility(header.layout().ok_or_else(unfit)?, PluginRef::LAYOUT)
            .map_err(|_| unfit())?;
        // SAFETY: the layouts agree as far as the plugin's goes, and later functions read as absent.
        unsafe { header.init_root_module_with_unchecked_layout() }.map_err(|_| unfit())
    })
}
