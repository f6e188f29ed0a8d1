//! Loads one library, and says in a few words why not if it cannot.

use std::cell::OnceCell;
use std::fmt;
use std::fs::File;
use std::path::{Path, PathBuf};

use consort_abi::{PLUGIN_SYMBOL, PluginTable};
use consort_formats::file::{sha256, unreadable};
use consort_sdk::manifest::Manifest;
use consort_sdk::raw::ask;
use consort_sdk::{Error, Fault, Result};
use elf::endian::AnyEndian;
use elf::{ElfBytes, abi};
use libloading::os::unix::{Library, RTLD_LOCAL, RTLD_NOW};

use super::{table, validate};
use crate::cache::{self, Unpacked};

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
    pub(crate) table: PluginTable,
    scripts: OnceCell<Unpacked>,
}

impl Plugin {
    pub fn load(path: &Path, origin: Origin) -> Result<Self> {
        let file = File::open(path).map_err(|error| unreadable(path, &error))?;
        let load = || {
            inspect(&file)?;
            let table = open(path)?;
            let describe = table::needed(table.describe, "describe")?;
            // SAFETY: the table is of our version, and the reply is used inside its call.
            let manifest = ask(|reply| unsafe { describe(reply) }).and_then(validate::manifest);
            let manifest = manifest.map_err(|error| {
                let help = error
                    .help
                    .clone()
                    .unwrap_or("mend it and build the plugin again, or tell its authors".into());
                Error { fault: Fault::Input, ..error.within("its manifest is faulty").help(help) }
            })?;
            for engine in &manifest.engines {
                let changes = engine.parameters.iter().any(|own| own.changeable);
                changes.then(|| table::needed(table.configure, "configure")).transpose()?;
                (!engine.commands.is_empty()).then(|| table::needed(table.command, "command")).transpose()?;
            }
            let abi = format!("{}.{}", table.abi_major, table.abi_minor);
            Ok(Self { manifest, origin, abi, table, scripts: OnceCell::new() })
        };
        load().map_err(|error: Error| error.within(format!("cannot load the plugin {}", path.display())))
    }

    /// Where one of the files that it ships lies, once they are unpacked.
    pub fn script(&self, path: &str) -> Result<PathBuf> {
        let Manifest { name, scripts, .. } = &self.manifest;
        if scripts.iter().all(|own| own.path != path) {
            return Err(
                Error::unknown("script", path, scripts.iter().map(|own| own.path.as_str())).within(name)
            );
        } else if let Some(unpacked) = self.scripts.get() {
            return Ok(unpacked.path.join(path));
        }
        let files: Vec<_> = scripts.iter().map(|own| (own.path.as_str(), own.text.as_bytes())).collect();
        let folder = format!("{name}-{:.16}", sha256(format!("{scripts:?}").as_bytes()));
        let unpacked = cache::unpack(&folder, &files)?;
        Ok(self.scripts.get_or_init(|| unpacked).path.join(path))
    }

    /// Refuses a version outside a range, which is written as for Cargo.
    pub fn require(&self, range: &str) -> Result<()> {
        let Manifest { name, version, .. } = &self.manifest;
        let wanted = semver::VersionReq::parse(range).map_err(|error| {
            Error::input(format!("`{range}` is no range of versions: {error}"))
                .help("write it as \"1.2\", \">=1.2\" or \"=1.2.3\"")
        })?;
        if semver::Version::parse(version).is_ok_and(|own| wanted.matches(&own)) {
            return Ok(());
        }
        Err(Error::input(format!(
            "the script needs {name} {wanted}, and this is {version} ({})",
            self.origin
        ))
        .help(match self.origin {
            Origin::Bundled => "use a Consort that has such a version",
            Origin::File(_) => "get such a version, and `consort plugin install --force` it",
        }))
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
        .help("a plugin is a cdylib that calls consort_sdk::export_plugin!, or in C defines that table")
}

fn open(path: &Path) -> Result<PluginTable> {
    // A bare name would make `dlopen` search the system's folders.
    let path = std::path::absolute(path).map_err(|error| unreadable(path, &error))?;
    // SAFETY: plugins are native code that the user chose to trust.
    let library = unsafe { Library::open(Some(&path), RTLD_NOW | RTLD_LOCAL) }.map_err(|error| {
        let cause = std::error::Error::source(&error).map_or_else(|| error.to_string(), ToString::to_string);
        let cause = cause.trim_start_matches(&format!("{}: ", path.display()));
        match cause.split_once(": cannot open shared object file") {
            Some((needed, _)) => Error::input(format!("it needs the library {needed}, which is not found"))
                .help("install that, or add its folder to LD_LIBRARY_PATH"),
            None if cause.contains("undefined symbol") => Error::input(cause)
                .help("link the plugin to the library that has it, in the version that it was written for"),
            None => Error::input(cause).help("install what it needs, or build it on this machine"),
        }
    })?;
    // SAFETY: a symbol of that name is a table, and it is never unloaded.
    unsafe {
        let exported = *library.get::<*const PluginTable>(PLUGIN_SYMBOL).map_err(|_| foreign())?;
        library.into_raw();
        table::read(exported)
    }
}
