//! `consort plugin new`: one of the examples, under another name.

use std::path::{Path, PathBuf};

use clap::{Args, ValueEnum};
use consort_formats::file::write_bytes;
use consort_sdk::{Error, Result};

use crate::bundle::{self, SCRIPTS};
use crate::console::say;

#[derive(Args)]
pub struct Options {
    /// The name of the plugin and of its engine, in snake_case
    name: String,
    /// The folder to make [default: the name]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// The language
    #[arg(long, value_enum, default_value = "rust")]
    lang: Language,
    /// For Rust, a checkout of Consort or its git URL [default: the checkout that this was built from]
    #[arg(long, value_name = "PATH|URL")]
    sdk: Option<String>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Language {
    Rust,
    C,
}

macro_rules! files {
    ($example:literal: $($path:literal),*) => {
        [$(($path, include_str!(concat!("../../../plugins/examples/", $example, "/", $path)))),*]
    };
}

const RUST: [(&str, &str); 5] = files!(
    "starter": "src/lib.rs", "src/step.cu", "scripts/demo.rhai", "scripts/shared/shapes.rhai", "scripts/check/starter.rhai"
);
const C: [(&str, &str); 4] = files!("c": "Makefile", "starter.c", "demo.rhai", "check.rhai");
const HEADER: &str = include_str!("../../abi/consort.h");

/// Rust's keywords and crates, and the types that the example imports.
const RESERVED: &str = "abstract as async await become box break const continue crate do dyn else enum extern false final fn for gen \
    if impl in let loop macro match mod move mut override priv pub ref return self static struct super trait true try type typeof \
    unsafe unsized use virtual where while yield alloc core std test consort consort_sdk arg array buffer centring contents engine \
    engine_manifest error field grid host kernel launch ok err some none option param params result settings sized source stepping \
    support time value view";

/// How Cargo is to find the SDK.
fn sdk(given: Option<&str>) -> Result<String> {
    let place = given.unwrap_or(env!("CARGO_MANIFEST_DIR"));
    if place.contains("://") {
        return Ok(format!("git = {}", serde_json::Value::from(place)));
    }
    let folders = [Path::new(place).join("framework/sdk"), place.into()];
    let found = folders
        .iter()
        .find(|own| own.join("src/export.rs").is_file())
        .and_then(|own| own.canonicalize().ok());
    found.map(|own| format!("path = {}", serde_json::Value::from(own.to_string_lossy()))).ok_or_else(|| {
        Error::input(format!("{place} is no checkout of Consort"))
            .help("give --sdk the path of one, or its git URL")
    })
}

fn check_free(name: &str) -> Result<()> {
    let is_word =
        |word: &str| !word.is_empty() && word.chars().all(|c| c.is_ascii_lowercase() || c.is_ascii_digit());
    if !name.starts_with(|c: char| c.is_ascii_lowercase()) || !name.split('_').all(is_word) {
        return Err(Error::input(format!("`{name}` is not a name in snake_case"))
            .help("use small letters, digits and underscores, as in gray_scott"));
    }
    let (registry, _) = bundle::load_plugins(&[])?;
    let is_taken = registry.plugin(name).is_ok()
        || registry.engine(name).is_ok()
        || SCRIPTS.files.iter().any(|own| Path::new(own.0).starts_with(name))
        || RESERVED.split(' ').any(|word| word == name);
    if is_taken {
        Err(Error::input(format!("the name `{name}` is taken")).help("choose another"))
    } else {
        Ok(())
    }
}

pub fn new(Options { name, out, lang, sdk: place }: &Options) -> Result<()> {
    check_free(name)?;
    let folder = out.clone().unwrap_or_else(|| name.into());
    if folder.exists() && !folder.read_dir().is_ok_and(|mut entries| entries.next().is_none()) {
        return Err(Error::input(format!("{} exists already", folder.display()))
            .help("choose another folder with --out"));
    }
    let (example, own, build, library) = match lang {
        Language::Rust => {
            let manifest = format!(
                "[package]\nname = \"{name}\"\nversion = \"0.1.0\"\nedition = \"2024\"\n\n[lib]\ncrate-type = [\"cdylib\"]\n\n\
                 [dependencies]\nconsort-sdk = {{ {} }}\n\n# It belongs to no workspace around it.\n[workspace]\n",
                sdk(place.as_deref())?
            );
            let own = vec![("Cargo.toml", manifest), (".gitignore", "/runs\n/target\n".to_owned())];
            (&RUST[..], own, "cargo build --release", format!("target/release/lib{name}.so"))
        }
        Language::C => (
            &C[..],
            vec![("consort.h", HEADER.to_owned())],
            "make",
            format!("lib{name}.so --case check.rhai"),
        ),
    };
    let capitalised: String = name.split('_').map(|word| word[..1].to_uppercase() + &word[1..]).collect();
    let renamed = |text: &str| text.replace("starter", name).replace("Starter", &capitalised);
    let files = example.iter().map(|(path, text)| (renamed(path), renamed(text)));
    for (path, text) in own.into_iter().map(|(path, text)| (path.to_owned(), text)).chain(files) {
        write_bytes(&folder.join(&path), text)?;
        say!("wrote {}", folder.join(path).display());
    }
    say!("next: cd {} && {build} && consort plugin check {library}", folder.display());
    Ok(())
}
