//! Finding NVIDIA's libraries, and the functions in them.

use std::path::{Path, PathBuf};

use consort_sdk::{Error, Result};
use libloading::Library;

use crate::cache::folder_setting;

/// # Safety
/// `F` is the function's type, and it is used only while the library is loaded.
pub unsafe fn symbol<F: Copy>(library: &Library, path: &Path, name: &str) -> Result<F> {
    // SAFETY: the caller's promise.
    unsafe { library.get::<F>(name) }
        .map(|symbol| *symbol)
        .map_err(|_| Error::failed(format!("{} has no {name}", path.display())))
}

/// Where to look, in order. The empty path is the system's own search.
pub fn folders() -> Vec<PathBuf> {
    let mut folders = vec![PathBuf::new()];
    let toolkits = ["CUDA_HOME", "CUDA_PATH"].into_iter().filter_map(folder_setting);
    folders.extend(
        toolkits.chain(["/usr/local/cuda".into(), "/opt/cuda".into()]).map(|root| root.join("lib64")),
    );
    // The wheel puts the program in an environment's `bin`, and that need not be active.
    let own = std::env::current_exe().ok().and_then(|path| Some(path.parent()?.parent()?.to_owned()));
    let own = own.filter(|root| root.join("bin/consort").is_file());
    for environment in
        own.into_iter().chain(["VIRTUAL_ENV", "CONDA_PREFIX"].into_iter().filter_map(folder_setting))
    {
        let libraries = environment.join("lib");
        let pythons = libraries.read_dir().into_iter().flatten().flatten();
        for python in pythons.filter(|entry| entry.file_name().to_string_lossy().starts_with("python3")) {
            let wheels = python.path().join("site-packages/nvidia");
            let packages = ["cu13", "cuda_nvrtc", "cublas", "cusolver", "cusparse", "nvjitlink"];
            folders.extend(packages.map(|package| wheels.join(package).join("lib")));
        }
        folders.push(libraries);
    }
    folders
}
