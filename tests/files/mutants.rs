//! Damages each sample at random. Whatever comes of that is read or refused: no panic, crash or hang.
//!
//! `CONSORT_TEST_MUTANTS` is how many there are of each file, and `CONSORT_TEST_SEED` picks them.

use std::collections::BTreeMap;

use consort_sdk::random::philox;
use libtest_mimic::Trial;

use super::reader::{Answer, Reader};
use super::samples::{self, PHRASES, REAL, SAMPLES};
use crate::harness::{BINARY, Need, Ran, Sandbox, real_data, trial};
use crate::released;

const WORDS: &str = "0 -1 1 2 3 7 64 65536 99999 2147483647 2147483648 4294967295 4294967296 9223372036854775807 \
    18446744073709551616 -9223372036854775808 1e30 -1e30 1e308 1e-308 1e-30 1e999 nan inf 0.5 -0 . - é 𝛑 ( ) [ ] { } \" ' # , ; = *";
/// Without its first brace, so that no mutant is a blank line, which gets no answer.
const REQUEST: &str = r#""eval": "a", "set": {"a": {"type": "map", "entries": {"b": {"type": "number", "value": "inf", "unit": "nm"},
    "c": {"type": "table", "columns": {"x": [1, 2.5], "t": {"type": "texts", "shape": [2], "values": ["p", "q"]}}}}}}}"#;
const INTEGERS: [u64; 10] = [0, 1, 2, 255, 65535, 1 << 24, (1 << 31) - 1, 1 << 31, 1 << 62, u64::MAX];

pub fn trials() -> Vec<Trial> {
    let mut trials = Vec::new();
    for sample in SAMPLES.iter().chain(PHRASES) {
        trials.push(trial(format!("files::mutants::{}", sample.files[0]), &[], move |sandbox| {
            samples::copy_all(&sandbox.path(""));
            for file in sample.files.iter().filter(|file| sandbox.path(file).is_file()) {
                survive(&sandbox, file, |_| (), |reader, _| reader.ask(sample.script, sample.files[0]));
            }
        }));
    }
    trials.push(trial("files::mutants::script", &[], |sandbox| {
        samples::copy_all(&sandbox.path(""));
        survive(
            &sandbox,
            "module.rhai",
            |_| (),
            |reader, bytes| {
                reader.ask(&String::from_utf8_lossy(bytes).replace("export const result =", ""), "")
            },
        );
    }));
    for sample in REAL {
        trials.push(trial(format!("files::mutants::{}", sample.files[0]), &[Need::Data], move |sandbox| {
            sandbox.write(sample.files[0], std::fs::read(real_data().join(sample.files[0])).unwrap());
            survive(
                &sandbox,
                sample.files[0],
                |_| (),
                |reader, _| reader.ask(sample.script, sample.files[0]),
            );
        }));
    }
    trials.push(trial("files::mutants::request", &[], |sandbox| {
        sandbox.write("request", REQUEST);
        let line = |bytes: &[u8]| format!("{{{}", String::from_utf8_lossy(bytes).replace('\n', " "));
        survive(&sandbox, "request", |_| (), |reader, bytes| reader.request(&line(bytes)));
    }));
    trials.push(trial("files::mutants::settings", &[], |sandbox| {
        sandbox.write(
            "s.rhai",
            r#"param("a", [0, 0].nm); param("b", 1.s); param("c", 1); param("d", 1.0); param("e", "");"#,
        );
        sandbox.write("settings", "a=1,-2.5e1um\nb=0.5..90min:3:log\nc=1..9\nd=1,2.5\ne=x,y;z");
        survive(&sandbox, "settings", |_| (), |_, bytes| sweep(&sandbox, &String::from_utf8_lossy(bytes)));
    }));
    for engine in released::ENGINES {
        trials.push(trial(format!("files::mutants::checkpoint_of_{engine}"), &[], move |sandbox| {
            released::unpack(&sandbox, engine);
            std::fs::copy(sandbox.path(engine).join("checkpoint.consort"), sandbox.path("saved")).unwrap();
            let whole = sandbox.read(&format!("{engine}.rhai"));
            let model = whole.split_once("let sim").unwrap().1.split("\n\n").next().unwrap();
            let script = format!("let sim{model}\nsim.start_from(path);");
            survive(&sandbox, "saved", seal, |reader, _| reader.ask(&script, "saved"));
        }));
    }
    trials
}

/// Takes the first line as `--set`, and the others as `--vary`. The folder is refused only once they have been read.
fn sweep(sandbox: &Sandbox, text: &str) -> Answer {
    let flags = std::iter::once("set").chain(std::iter::repeat("vary"));
    let mut command = sandbox.command(&BINARY);
    // Each value takes a millisecond to check. With so many replicates, a long range has too many members at once.
    command.args(["sweep", "s.rhai", "--latin=2", "--replicates=1000", "--out=."]);
    command.args(flags.zip(text.replace('\0', "").lines()).map(|(flag, line)| format!("--{flag}={line}")));
    match Ran::from(command.output().unwrap()) {
        ran if ran.status != Some(2) => Answer::Broke(ran.stderr),
        ran if ran.stderr.contains("holds no sweep") => Answer::Read(String::new(), Vec::new()),
        ran => Answer::Refused(ran.stderr),
    }
}

/// Gives a damaged checkpoint the length and the checksum that let it through to what reads its body.
fn seal(bytes: &mut Vec<u8>) {
    bytes.resize(bytes.len().max(24), 0);
    let (checksum, length) = (crc32fast::hash(&bytes[24..]), bytes.len() as u64 - 24);
    bytes[12..24].copy_from_slice(&[&checksum.to_le_bytes()[..], &length.to_le_bytes()].concat());
}

fn setting(name: &str, default: u32) -> u32 {
    std::env::var(name).map_or(default, |own| own.parse().expect(name))
}

fn survive(
    sandbox: &Sandbox,
    file: &str,
    mend: fn(&mut Vec<u8>),
    read: impl Fn(&mut Reader, &[u8]) -> Answer,
) {
    let (sound, mut reader) = (std::fs::read(sandbox.path(file)).unwrap(), Reader::new(sandbox));
    let answer = read(&mut reader, &sound);
    assert!(matches!(answer, Answer::Read(..)), "{file}: {answer:?}");
    let (count, seed) = (setting("CONSORT_TEST_MUTANTS", 200), setting("CONSORT_TEST_SEED", 1));
    let (mut refused, mut faults) = (0, BTreeMap::new());
    for number in 0..count {
        let mut draws = Draws { key: [seed, number], taken: 0 };
        let mut bytes = sound.clone();
        (0..1 + draws.below(4) * draws.below(2)).for_each(|_| mutate(&mut bytes, &mut draws));
        mend(&mut bytes);
        sandbox.write(file, &bytes);
        match read(&mut reader, &bytes) {
            Answer::Read(..) => {}
            Answer::Refused(_) | Answer::Failed(_) => refused += 1,
            Answer::Broke(how) => {
                let kept =
                    BINARY.with_file_name(format!("mutants/{seed}-{number}-{}", file.replace('/', "-")));
                let kind: String = how.chars().filter(|own| !own.is_ascii_digit()).take(120).collect();
                faults.entry(kind).or_insert_with(|| {
                    std::fs::create_dir_all(kept.parent().unwrap()).unwrap();
                    std::fs::write(&kept, &bytes).unwrap();
                    format!("{}: {how}\n", kept.display())
                });
                if faults.len() > 4 || faults.contains_key("it hung") {
                    break;
                }
            }
        }
        // An interpreter keeps only so many lines.
        if number % 2000 == 1999 {
            reader.stop();
        }
    }
    sandbox.write(file, sound);
    assert!(faults.is_empty(), "{}", faults.into_values().collect::<String>());
    assert!(refused > 0, "no mutant of {file} was refused, so perhaps it is not read");
    println!("{file}: {count} mutants, of which {refused} were refused");
}

struct Draws {
    key: [u32; 2],
    taken: u32,
}

impl Draws {
    fn below(&mut self, limit: usize) -> usize {
        self.taken += 1;
        philox([self.taken, 0, 0, 0], self.key)[0] as usize % limit.max(1)
    }
}

fn mutate(bytes: &mut Vec<u8>, draws: &mut Draws) {
    // Binary files are mostly padding, so a place is taken near a byte that says something.
    let telling: Vec<_> = (0..bytes.len()).filter(|&at| !matches!(bytes[at], 0 | b' ' | 255)).collect();
    if telling.is_empty() {
        return;
    }
    let around = |at: usize, is_part: fn(&u8) -> bool| {
        let before = bytes[..at].iter().rev().take_while(|own| is_part(own)).count();
        at - before..at + bytes[at..].iter().take_while(|own| is_part(own)).count()
    };
    let [at, other] = [(); 2].map(|()| telling[draws.below(telling.len())]);
    let digits: Vec<_> = telling.iter().filter(|&&at| bytes[at].is_ascii_digit()).collect();
    let in_word = |own: &u8| own.is_ascii_alphanumeric() || b"._-".contains(own);
    let line = |at| {
        Some(around(at, |&own| own != b'\n')).map(|own| own.start..bytes.len().min(own.end + 1)).unwrap()
    };
    let words: Vec<_> = WORDS.split(' ').collect();
    let word = words[draws.below(words.len())].as_bytes().to_vec();
    let (place, new) = match draws.below(if bytes.contains(&0) { 20 } else { 12 }) {
        0 => (at..bytes.len(), Vec::new()),
        1 => (at..bytes.len().min(at + 1 + draws.below(8)), Vec::new()),
        2 => (at..at, word),
        3 => (line(at), Vec::new()),
        4 => (line(at).start..line(at).start, bytes[line(other)].to_vec()),
        5 => (around(at, in_word), bytes[around(other, in_word)].to_vec()),
        6 => (around(at, in_word), word),
        7..=9 => (around(digits.get(draws.below(digits.len())).map_or(at, |own| **own), in_word), word),
        10 | 12 | 13 => (at..at + 1, vec![bytes[at] ^ (1 << draws.below(8))]),
        11 | 14 => (at..at + 1, vec![draws.below(256) as u8]),
        _ => {
            let width = 1 << draws.below(4);
            let mut value = INTEGERS[draws.below(INTEGERS.len())].to_le_bytes()[..width].to_vec();
            if draws.below(3) == 0 {
                value.reverse();
            }
            let start = if draws.below(2) == 0 { at } else { at - at % width };
            (start..bytes.len().min(start + width), value)
        }
    };
    bytes.splice(place, new);
}
