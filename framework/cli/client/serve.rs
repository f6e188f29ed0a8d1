//! `consort repl --json`: answers each request on standard input with a value or an error.

use std::io::{BufRead, Read, stdin};

use consort_formats::{Array, Datum, npy};
use consort_host::monitor;
use consort_script::{Repl, Value};
use consort_sdk::{Error, Result};
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::{Map, Value as Json, json};

use super::{GONE, report, send, widen, wire};
use crate::Failure;

/// Of a request's line. Bulk data goes in arrays.
const MOST_BYTES: u64 = 256 << 20;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Request {
    #[serde(default)]
    set: Map<String, Json>,
    #[serde(default)]
    with: Map<String, Json>,
    #[serde(default)]
    eval: String,
    #[serde(default, rename = "arrays")]
    _arrays: IgnoredAny,
}

#[derive(Default, Deserialize)]
struct Frame {
    #[serde(default)]
    arrays: Vec<u64>,
}

/// It ends with its input, or fails once it cannot tell where the next request starts.
pub fn serve(repl: &mut Repl) -> Result<()> {
    let (mut input, mut line) = (stdin().lock(), Vec::new());
    widen(libc::STDIN_FILENO);
    send(&json!({ "value": null }), &[]);
    loop {
        line.clear();
        let read = input.by_ref().take(MOST_BYTES).read_until(b'\n', &mut line);
        // An interrupt that came after the last answer is not meant for this request.
        monitor::forget_stop();
        if read.map_err(broken)? == 0 || GONE.is_completed() {
            return Ok(());
        } else if line.len() as u64 == MOST_BYTES {
            return Err(Error::input("a request is over 256 MiB long").help("send numbers as arrays"));
        } else if line.trim_ascii().is_empty() {
            continue;
        }
        // The arrays are read whatever else is wrong, or they would be taken for requests.
        let lengths = match serde_json::from_slice::<Frame>(&line) {
            Err(error) if line.windows(8).any(|own| own == b"\"arrays\"") => return Err(malformed(error)),
            frame => frame.unwrap_or_default().arrays,
        };
        let arrays = lengths.into_iter().map(|length| array(&mut input, length)).collect::<Result<_>>()?;
        answer(repl, &line, arrays).unwrap_or_else(|failure| report(&failure));
    }
}

fn broken(error: std::io::Error) -> Error {
    Error::failed(format!("cannot read standard input: {error}"))
}

fn malformed(error: serde_json::Error) -> Error {
    Error::input(format!("not a request: {error}")).help("send a line such as {\"eval\": \"1 + 1\"}")
}

/// One that is faulty is still read to its end.
fn array(input: &mut impl Read, length: u64) -> Result<Result<Array>> {
    let mut own = input.take(length);
    let array = npy::decode(&mut own, length).and_then(|datum| datum.array());
    std::io::copy(&mut own, &mut std::io::sink()).map_err(broken)?;
    if own.limit() == 0 { Ok(array) } else { Err(Error::input("standard input ends within an array")) }
}

fn answer(repl: &mut Repl, line: &[u8], arrays: Vec<Result<Array>>) -> Result<(), Failure> {
    let Request { set, with, eval, .. } = serde_json::from_slice(line).map_err(malformed)?;
    let arrays = arrays.into_iter().collect::<Result<Vec<_>>>()?;
    let (set, with) = (wire::decode_all(set, &arrays)?, wire::decode_all(with, &arrays)?);
    // The script then has the only copy, and can change it in place.
    drop(arrays);
    set.into_iter().try_for_each(|(name, value)| repl.set(&name, value))?;
    let mut arrays = Vec::new();
    let value = match if eval.is_empty() { Value::Data(Datum::Null) } else { repl.compute(&eval, with)? } {
        Value::Data(datum) => wire::encode(&datum, &mut arrays),
        Value::Other(text) => json!({ "type": "other", "text": text }),
    };
    let message = match arrays.is_empty() {
        true => json!({ "value": value }),
        false => json!({ "value": value, "arrays": wire::lengths(&arrays) }),
    };
    send(&message, &arrays);
    Ok(())
}
