//! Conversions between owned values and the boundary's borrowed ones. The host uses them too;
//! engines never need to.

use std::borrow::Cow;
use std::ffi::c_void;

use consort_abi::{RawStr, RawTime, RawValue, Reply, Status, kind};

use crate::{Array, ElementType, Error, Fault, Result, Time, Value};

/// Deeper trees are refused, so that a faulty one cannot overflow the stack.
const DEEPEST: usize = 100;

pub fn lend_str(text: &str) -> RawStr {
    RawStr { data: text.as_ptr(), len: text.len() }
}

/// # Safety
/// `data` points to `len` values that stay unchanged for `'a`, or `len` is zero.
pub unsafe fn slice<'a, T>(data: *const T, len: usize) -> &'a [T] {
    // SAFETY: the caller's promise; C passes null for an empty array.
    if len == 0 { &[] } else { unsafe { std::slice::from_raw_parts(data, len) } }
}

/// # Safety
/// `text` is valid for `'a`.
#[inline]
pub unsafe fn read_str<'a>(text: RawStr) -> Cow<'a, str> {
    // SAFETY: the caller's promise.
    let bytes = unsafe { slice(text.data, text.len) };
    if bytes.is_ascii() {
        // SAFETY: ASCII is UTF-8, and far quicker to recognise in a short name.
        unsafe { str::from_utf8_unchecked(bytes) }.into()
    } else {
        String::from_utf8_lossy(bytes)
    }
}

/// Calls `borrower` with the borrowed form of `value`.
pub fn lend<R>(value: &Value, borrower: impl FnOnce(&RawValue) -> R) -> R {
    let mut lists = Vec::new();
    borrower(&node(value, &mut lists))
}

fn leaf(kind: u32, bits: u64, data: &[u8]) -> RawValue {
    let items = std::ptr::null();
    let start = if matches!(kind, kind::TEXT | kind::ARRAY) { data.as_ptr() } else { std::ptr::null() };
    RawValue { kind, element: 0, bits, data: start, data_len: data.len(), items, item_count: 0 }
}

/// `lists` keeps every node's children alive.
fn node(value: &Value, lists: &mut Vec<Vec<RawValue>>) -> RawValue {
    let (parent, items): (_, Vec<_>) = match value {
        Value::Null => return leaf(kind::NULL, 0, &[]),
        Value::Bool(flag) => return leaf(kind::BOOL, u64::from(*flag), &[]),
        Value::Integer(number) => return leaf(kind::INTEGER, *number as u64, &[]),
        Value::Float(number) => return leaf(kind::FLOAT, number.to_bits(), &[]),
        Value::Text(text) => return leaf(kind::TEXT, 0, text.as_bytes()),
        Value::List(items) => {
            (leaf(kind::LIST, 0, &[]), items.iter().map(|item| node(item, lists)).collect())
        }
        Value::Map(entries) => (
            leaf(kind::MAP, 0, &[]),
            entries
                .iter()
                .flat_map(|(key, item)| [leaf(kind::TEXT, 0, key.as_bytes()), node(item, lists)])
                .collect(),
        ),
        Value::Array(array) => (
            RawValue { element: array.element() as u32, ..leaf(kind::ARRAY, 0, array.bytes()) },
            array.shape().iter().map(|&count| leaf(kind::INTEGER, count as u64, &[])).collect(),
        ),
    };
    let parent = RawValue { items: items.as_ptr(), item_count: items.len(), ..parent };
    lists.push(items);
    parent
}

/// Copies a borrowed tree.
///
/// # Safety
/// `raw` and every pointer under it are valid.
pub unsafe fn read(raw: *const RawValue) -> Result<Value> {
    // SAFETY: the caller's promise.
    unsafe { raw.as_ref().and_then(|raw| copy(raw, 0)) }
        .ok_or_else(|| Error::failed("a malformed value crossed the plugin boundary"))
}

unsafe fn copy(raw: &RawValue, depth: usize) -> Option<Value> {
    // SAFETY: `read`'s caller vouches for the whole tree.
    let (data, items) = unsafe { (slice(raw.data, raw.data_len), slice(raw.items, raw.item_count)) };
    // SAFETY: likewise.
    let child = |item| if depth < DEEPEST { unsafe { copy(item, depth + 1) } } else { None };
    Some(match raw.kind {
        kind::NULL => Value::Null,
        kind::BOOL => Value::Bool(raw.bits != 0),
        kind::INTEGER => Value::Integer(raw.bits as i64),
        kind::FLOAT => Value::Float(f64::from_bits(raw.bits)),
        kind::TEXT => Value::Text(str::from_utf8(data).ok()?.to_owned()),
        kind::LIST => Value::List(items.iter().map(child).collect::<Option<_>>()?),
        kind::MAP => {
            let entries = items.chunks(2).map(|pair| match child(&pair[0])? {
                Value::Text(key) => Some((key, child(pair.get(1)?)?)),
                _ => None,
            });
            Value::Map(entries.collect::<Option<_>>()?)
        }
        kind::ARRAY => {
            let shape: Vec<_> = items.iter().map(|count| count.bits as usize).collect();
            Value::Array(Array::from_bytes(ElementType::from_code(raw.element)?, &shape, data)?)
        }
        _ => return None,
    })
}

/// A manifest or contents as a tree. A plugin may give either as the text of JSON.
pub fn description(value: Value) -> Result<Value> {
    let Value::Text(text) = value else { return Ok(value) };
    serde_json::from_str(&text).map_err(|error| {
        // A C macro puts it all on one line.
        let line = text.lines().nth(error.line().saturating_sub(1)).unwrap_or_default().as_bytes();
        let before = &line[error.column().saturating_sub(40).min(line.len())..error.column().min(line.len())];
        Error::input(format!("it is not JSON: {error}, after `{}`", String::from_utf8_lossy(before)))
    })
}

const STATUSES: [(Fault, Status); 5] = [
    (Fault::Input, Status::REFUSED),
    (Fault::Run, Status::FAILED),
    (Fault::Panic, Status::PANICKED),
    (Fault::Device, Status::DEVICE_FAULT),
    (Fault::Cancelled, Status::CANCELLED),
];

pub fn status_of(fault: Fault) -> Status {
    STATUSES.iter().find(|pair| pair.0 == fault).map_or(Status::FAILED, |pair| pair.1)
}

pub fn fault_of(status: Status) -> Fault {
    STATUSES.iter().find(|pair| pair.1 == status).map_or(Fault::Run, |pair| pair.0)
}

/// Sends a result or an error to `reply`, and gives the status that goes with it.
///
/// # Safety
/// `reply` belongs to a call that is still running.
pub unsafe fn answer(reply: Reply, result: Result<Value>) -> Status {
    let (status, value) = match result {
        Ok(value) => (Status::OK, value),
        Err(Error { fault, message, help, parameter }) => {
            let entries = [("message", Some(message)), ("help", help), ("parameter", parameter)];
            (
                status_of(fault),
                Value::map(entries.map(|(key, text)| (key, text.map_or(Value::Null, Value::Text)))),
            )
        }
    };
    if value != Value::Null {
        // SAFETY: the caller's promise; the tree outlives the call.
        lend(&value, |raw| unsafe { (reply.send)(reply.receiver, raw) });
    }
    status
}

/// Makes a call that takes a reply, and gives what it sent.
pub fn ask(call: impl FnOnce(Reply) -> Status) -> Result<Value> {
    let mut answer = Answer::default();
    let status = call(answer.reply());
    answer.finish(status)
}

/// Where a call's reply goes. Most calls send none.
#[derive(Default)]
pub struct Answer(Option<Box<Result<Value>>>);

impl Answer {
    /// It is valid until this is moved.
    #[inline]
    pub fn reply(&mut self) -> Reply {
        unsafe extern "C" fn receive(receiver: *mut c_void, value: *const RawValue) {
            // SAFETY: the receiver is an answer, and the sender lends a valid tree.
            unsafe { (*receiver.cast::<Answer>()).0 = Some(Box::new(read(value))) };
        }
        Reply { receiver: std::ptr::from_mut(self).cast(), send: receive }
    }

    #[inline]
    pub fn finish(self, status: Status) -> Result<Value> {
        match self.0 {
            None if status == Status::OK => Ok(Value::Null),
            sent => conclude(status, sent.map_or(Ok(Value::Null), |own| *own)),
        }
    }
}

fn conclude(status: Status, sent: Result<Value>) -> Result<Value> {
    if status == Status::OK {
        return sent;
    }
    let mut details = sent.unwrap_or_default();
    let mut text = |key| details.extract::<String>(key).ok();
    Err(Error {
        fault: fault_of(status),
        message: text("message").unwrap_or_else(|| format!("failed with status {} and no message", status.0)),
        help: text("help"),
        parameter: text("parameter"),
    })
}

impl From<Time> for RawTime {
    fn from(time: Time) -> Self {
        Self { low: time.0 as u64, high: (time.0 >> 64) as i64 }
    }
}

impl From<RawTime> for Time {
    fn from(raw: RawTime) -> Self {
        Self((i128::from(raw.high) << 64) | i128::from(raw.low))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn cross(result: Result<Value>) -> Result<Value> {
        // SAFETY: the reply is used inside its call.
        ask(|reply| unsafe { answer(reply, result) })
    }

    #[test]
    fn every_kind_of_value_crosses_unchanged() {
        let list = vec![Value::Null, Value::Bool(true), Value::Integer(-3), Value::Float(1e-300)];
        let tree = Value::map([
            ("list", Value::List(list)),
            ("Å", Value::Text("µ".into())),
            ("array", Value::Array(Array::new(&[1u16, 2, 3], &[3, 1]))),
            ("empty", Value::Array(Array::new::<f64>(&[], &[0, 3]))),
        ]);
        assert_eq!(cross(Ok(tree.clone())).unwrap(), tree);
    }

    #[test]
    fn an_error_keeps_its_parts() {
        let error = cross(Err(Error::input("cause").help("fix").parameter("step"))).unwrap_err();
        assert_eq!((error.fault, error.to_string()), (Fault::Input, "cause\nhelp: fix".to_owned()));
        assert_eq!(error.parameter.as_deref(), Some("step"));
    }

    #[test]
    fn an_unknown_kind_is_an_error() {
        // SAFETY: the node holds no pointers.
        assert!(unsafe { read(&leaf(99, 0, &[])) }.is_err());
    }
}
