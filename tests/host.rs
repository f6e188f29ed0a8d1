//! Parts of the host that need no script. They are here so that the host is compiled only once.

use consort_host::checkpoint::{read, write};
use consort_host::time::Timing;
use consort_sdk::{Array, Time, Value};
use libtest_mimic::Trial;

use crate::harness::{Sandbox, named_trials};

pub fn trials() -> Vec<Trial> {
    named_trials![every_changed_byte_and_every_cut_is_refused, the_next_time_is_that_of_a_search]
}

fn every_changed_byte_and_every_cut_is_refused(sandbox: Sandbox) {
    let path = sandbox.path("checkpoint.consort");
    let list =
        vec![Value::Null, Value::Bool(true), Value::Integer(-3), Value::Float(0.1), Value::Text("é".into())];
    let tree =
        Value::map([("list", Value::List(list)), ("array", Value::Array(Array::new(&[1.5f32; 6], &[2, 3])))]);
    write(&path, &tree).unwrap();
    assert_eq!(read(&path).unwrap(), tree);
    let whole = std::fs::read(&path).unwrap();
    for place in 0..whole.len() {
        let mut changed = whole.clone();
        changed[place] ^= 0x40;
        for bytes in [&changed[..], &whole[..place]] {
            std::fs::write(&path, bytes).unwrap();
            assert!(read(&path).is_err(), "byte {place}");
        }
    }
}

fn the_next_time_is_that_of_a_search(_: Sandbox) {
    let repeating = Timing::At { times: vec![Time(13), Time(15)], repeat: Some(Time(7)) };
    let window = Timing::Every { period: Time(4), from: Some(Time(6)), until: Some(Time(18)) };
    for now in 0..40 {
        assert_eq!(
            repeating.at_or_after(Time(now)),
            (now..).find(|time| [6, 1].contains(&(time % 7))).map(Time)
        );
        assert_eq!(
            window.at_or_after(Time(now)),
            [6, 10, 14, 18].into_iter().find(|&time| time >= now).map(Time)
        );
    }
}
