//! `--json`: talking to a program that has started us, in lines of JSON on standard output.

mod serve;
mod wire;

use std::fs::File;
use std::io::{BufWriter, Write, stderr, stdout};
use std::os::fd::{AsFd, AsRawFd};
use std::path::Path;
use std::sync::{Mutex, Once, OnceLock, PoisonError};

use consort_formats::{Array, npy};
use consort_host::monitor;
use consort_script::Diagnostic;
use consort_sdk::{Error, Fault, Result};
use serde_json::{Value as Json, json};

pub use serve::serve;

/// It rises only if a client of the last one could misread a message.
const PROTOCOL: u32 = 1;

static CHANNEL: OnceLock<Mutex<BufWriter<File>>> = OnceLock::new();

/// Takes standard output for messages alone. What plugins print there goes to standard error.
pub fn connect() -> Result<()> {
    let channel = stdout().as_fd().try_clone_to_owned();
    let channel = channel.map_err(|error| Error::failed(format!("cannot use standard output: {error}")))?;
    let descriptor = channel.as_raw_fd();
    // SAFETY: it only changes what a descriptor stands for.
    unsafe { libc::dup2(libc::STDERR_FILENO, libc::STDOUT_FILENO) };
    widen(descriptor);
    CHANNEL.get_or_init(|| Mutex::new(BufWriter::new(channel.into())));
    send(&json!({ "protocol": PROTOCOL, "version": env!("CARGO_PKG_VERSION") }), &[]);
    std::thread::spawn(move || {
        let mut watched = libc::pollfd { fd: descriptor, events: 0, revents: 0 };
        // SAFETY: it is given one struct, and the descriptor is never closed. It returns when the other end is.
        while unsafe { libc::poll(&mut watched, 1, -1) } < 1 {}
        abandoned();
    });
    Ok(())
}

/// Lets a pipe hold more, so that large arrays cross with few switches between the processes.
fn widen(descriptor: i32) {
    // SAFETY: it takes no pointer, and fails harmlessly on anything but a pipe.
    unsafe { libc::fcntl(descriptor, libc::F_SETPIPE_SZ, 1 << 20) };
}

pub fn is_connected() -> bool {
    CHANNEL.get().is_some()
}

static GONE: Once = Once::new();

fn abandoned() {
    monitor::request_stop();
    GONE.call_once(|| {
        _ = writeln!(stderr(), "consort: the program that started this one has gone, so it stops")
    });
}

/// Sends a message and the arrays that it names, if there is a client.
fn send(message: &Json, arrays: &[Array]) {
    let Some(channel) = CHANNEL.get() else { return };
    let mut out = channel.lock().unwrap_or_else(PoisonError::into_inner);
    let sent = writeln!(out, "{message}")
        .and_then(|()| arrays.iter().try_for_each(|own| npy::encode(&mut *out, own)));
    if sent.and_then(|()| out.flush()).is_err() {
        abandoned();
    }
}

/// `kind` is `print`, `log` or `warning`.
pub fn tell(kind: &str, text: &str) {
    send(&json!({ kind: text }), &[]);
}

/// Says where the results are, if there are any.
pub fn name_folder(folder: Option<&Path>) {
    let whole = folder.map(|own| std::path::absolute(own).unwrap_or_else(|_| own.to_owned()));
    send(&json!({ "folder": whole.map(|own| own.to_string_lossy().into_owned()) }), &[]);
}

pub fn report(failure: &Diagnostic) {
    let Error { fault, message, help, .. } = &failure.error;
    let kind = match fault {
        Fault::Input => "input",
        Fault::Cancelled => "interrupted",
        _ => "failed",
    };
    let places = failure.places.iter();
    let places: Vec<_> = places
        .map(|own| json!({ "file": own.file, "line": own.line, "column": own.column, "text": own.text }))
        .collect();
    let error = json!({ "kind": kind, "message": message, "help": help, "places": places, "text": failure.to_string() });
    send(&json!({ "error": error }), &[]);
}
