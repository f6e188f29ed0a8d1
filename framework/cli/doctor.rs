//! `consort doctor`: what was found, and how to get what is missing.

use std::path::PathBuf;

use consort_formats::memory;
use consort_host::device::{self, Nvrtc, Request, Solvers};
use consort_host::{cache, user_plugin_folder};
use consort_sdk::{Error, Result, byte_size};

use crate::{bundle, console};

pub fn doctor(extra_plugins: &[PathBuf]) -> Result<()> {
    let mut rows = Vec::new();
    let mut show = |topic: &str, finding: Result<String>| match finding {
        Ok(found) => rows.push(vec![topic.to_owned(), found]),
        Err(Error { message, help, .. }) => {
            rows.push(vec![topic.to_owned(), message]);
            rows.extend(help.map(|help| vec![String::new(), format!("help: {help}")]));
        }
    };
    show("consort", Ok(env!("CARGO_PKG_VERSION").to_owned()));
    let threads = std::thread::available_parallelism().map_or(1, usize::from);
    let free = byte_size(memory::available() as f64);
    show(
        "CPU",
        device::vectors().map(|vectors| format!("{threads} threads, {vectors}, {free} of memory free")),
    );

    let driver = device::gpus();
    show(
        "driver",
        driver.as_ref().map(|((major, minor), _)| format!("CUDA {major}.{minor}")).map_err(Error::clone),
    );
    for (number, gpu) in driver.iter().flat_map(|(_, gpus)| gpus).enumerate() {
        show(
            &format!("cuda:{number}"),
            Ok(format!("{}, sm_{}, {}", gpu.name, gpu.architecture, byte_size(gpu.memory as f64))),
        );
    }
    let newest = driver.map_or(i32::MAX, |((major, _), _)| major);
    let nvrtc = Nvrtc::find(newest);
    show(
        "NVRTC",
        nvrtc.map(|nvrtc| format!("{}.{} at {}", nvrtc.version.0, nvrtc.version.1, nvrtc.path.display())),
    );
    show("cuSOLVER", Solvers::find(newest).map(|solvers| format!("at {}", solvers.path().display())));
    show("auto", device::select(Request::Auto).map(|selection| format!("runs on {selection}")));

    let usable = cache::folder().filter(|folder| {
        std::fs::create_dir_all(folder).and_then(|()| tempfile::tempfile_in(folder)).is_ok()
    });
    let no_cache = || {
        Error::input("none that can be written, so kernels compile at every run")
            .help("set CONSORT_CACHE to a folder")
    };
    show("cache", usable.map(|folder| folder.display().to_string()).ok_or_else(no_cache));
    if let Some(folder) = user_plugin_folder() {
        show("plugin folder", Ok(folder.display().to_string()));
    }
    let (registry, failures) =
        bundle::load_plugins(extra_plugins).unwrap_or_else(|error| (Default::default(), vec![error]));
    for plugin in registry.plugins() {
        show(
            "plugin",
            Ok(format!(
                "{} {}, ABI {}, {}",
                plugin.manifest.name, plugin.manifest.version, plugin.abi, plugin.origin
            )),
        );
    }
    let broken = failures.len();
    failures.into_iter().for_each(|failure| show("plugin", Err(failure)));
    console::table(0, &rows);
    // A missing GPU is no fault, but a broken plugin stops every other command.
    if broken == 0 { Ok(()) } else { Err(Error::input(format!("{broken} plugin(s) cannot be loaded"))) }
}
