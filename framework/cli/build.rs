//! Builds the bundled plugins, and embeds them and the ready-made scripts in the binary.

use std::error::Error;
use std::fmt::Write;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

/// Each is the package `consort-NAME`.
const PLUGINS: [&str; 7] = ["bmi", "cells", "flood", "gaussgrid", "heat", "msm", "rdme"];
const SOURCES: [&str; 10] = [
    "plugins",
    "kernels",
    "scripts",
    "framework/abi",
    "framework/expr",
    "framework/geo",
    "framework/sdk",
    "framework/units",
    "Cargo.toml",
    "Cargo.lock",
];

fn main() -> Result<(), Box<dyn Error>> {
    SOURCES.iter().for_each(|source| println!("cargo::rerun-if-changed={source}"));
    let (root, out) = (PathBuf::from(env::var("CARGO_MANIFEST_DIR")?), PathBuf::from(env::var("OUT_DIR")?));
    let built = build_plugins(&out)?;
    let mut plugins = Vec::new();
    for library in PLUGINS.map(|name| format!("libconsort_{name}.so")) {
        // A copy, which another build that shares the folder cannot change under the compiler.
        fs::copy(built.join(&library), out.join(&library))?;
        plugins.push(out.join(library));
    }
    let scripts = root.join("scripts");
    let code = bundle("PLUGINS", &out, &plugins)? + &bundle("SCRIPTS", &scripts, &files_under(&scripts)?)?;
    Ok(fs::write(out.join("bundles.rs"), code)?)
}

/// Plugins are always optimised, so every profile shares one folder beside their own.
fn build_plugins(out: &Path) -> Result<PathBuf, Box<dyn Error>> {
    let standard_layout = out.ancestors().nth(2).is_some_and(|folder| folder.ends_with("build"));
    let folder = out.ancestors().nth(4).filter(|_| standard_layout).unwrap_or(out).join("plugins");
    let target = env::var("TARGET")?;
    // The tests build their own plugin in the same way.
    println!("cargo::rustc-env=CONSORT_TARGET={target}");
    let mut cargo = Command::new(env::var("CARGO")?);
    cargo.args(["build", "--release", "--locked", "--target", &target, "--target-dir"]).arg(&folder);
    cargo.args(PLUGINS.map(|name| format!("--package=consort-{name}")));
    // The first would make this a clippy run; the second would wait for the lock that our own build holds.
    cargo.env_remove("RUSTC_WORKSPACE_WRAPPER").env("CARGO_BUILD_BUILD_DIR", &folder);
    if !cargo.status()?.success() {
        return Err("the bundled plugins did not build".into());
    }
    Ok(folder.join(target).join("release"))
}

fn files_under(folder: &Path) -> std::io::Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for entry in folder.read_dir()? {
        let path = entry?.path();
        // The benchmarks' Python tools run from a checkout.
        if path.extension().is_none_or(|kind| kind != "py" && kind != "pyc") {
            files.extend(if path.is_dir() { files_under(&path)? } else { vec![path] });
        }
    }
    files.sort();
    Ok(files)
}

/// A `Bundle` constant, with a folder name that changes whenever its files do.
fn bundle(name: &str, root: &Path, files: &[PathBuf]) -> Result<String, Box<dyn Error>> {
    let (mut hasher, mut entries) = (DefaultHasher::new(), String::new());
    for file in files {
        let inside = file.strip_prefix(root)?;
        (inside, fs::read(file)?).hash(&mut hasher);
        write!(entries, "({inside:?}, include_bytes!({file:?})),")?;
    }
    let folder = format!("{}-{:016x}", name.to_lowercase(), hasher.finish());
    Ok(format!("pub static {name}: Bundle = Bundle {{ folder: {folder:?}, files: &[{entries}] }};\n"))
}
