//! One interpreter that reads many files, under a cap on memory and time.

use std::io::{BufRead, BufReader, Read, Write};
use std::process::{Child, ChildStdin, Stdio};
use std::sync::mpsc::{Receiver, RecvTimeoutError, channel};
use std::time::Duration;

use serde_json::{Value, json};

use crate::harness::{BINARY, Sandbox};

const KIB: u32 = 2 << 20;
const PATIENCE: Duration = Duration::from_secs(30);

#[derive(Debug, PartialEq)]
pub enum Answer {
    /// The message with the value, and its arrays.
    Read(String, Vec<u8>),
    /// What a terminal would show.
    Refused(String),
    /// The work began, and failed with a message of its own.
    Failed(String),
    /// A panic, a crash or a hang.
    Broke(String),
}

pub struct Reader<'a> {
    sandbox: &'a Sandbox,
    process: Option<(Child, ChildStdin, Receiver<Answer>)>,
}

impl<'a> Reader<'a> {
    pub fn new(sandbox: &'a Sandbox) -> Self {
        Self { sandbox, process: None }
    }

    fn start(&self) -> (Child, ChildStdin, Receiver<Answer>) {
        let capped = format!("ulimit -v {KIB}; exec \"$0\" repl --json --device cpu --threads 1 2>stderr");
        let mut shell = self.sandbox.command("sh".as_ref());
        shell.args(["-c", &capped]).arg(&*BINARY).stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut child = shell.spawn().unwrap();
        let (input, mut output) = (child.stdin.take().unwrap(), BufReader::new(child.stdout.take().unwrap()));
        let (sender, answers) = channel();
        std::thread::spawn(move || {
            std::iter::from_fn(|| next(&mut output)).try_for_each(|own| sender.send(own))
        });
        assert!(matches!(answers.recv(), Ok(Answer::Read(..))), "{}", self.sandbox.read("stderr"));
        (child, input, answers)
    }

    /// What `script` gives, where `path` is a variable.
    pub fn ask(&mut self, script: &str, path: &str) -> Answer {
        self.request(&json!({ "eval": script, "with": { "path": path } }).to_string())
    }

    pub fn request(&mut self, line: &str) -> Answer {
        let (child, mut input, answers) = self.process.take().unwrap_or_else(|| self.start());
        _ = writeln!(input, "{line}");
        let answer = answers.recv_timeout(PATIENCE).unwrap_or_else(|lack| match lack {
            RecvTimeoutError::Timeout => Answer::Broke("it hung".into()),
            RecvTimeoutError::Disconnected => {
                Answer::Broke(format!("it died: {}", self.sandbox.read("stderr")))
            }
        });
        self.process = Some((child, input, answers));
        if matches!(answer, Answer::Broke(_)) {
            self.stop();
        }
        answer
    }

    pub fn stop(&mut self) {
        if let Some((mut child, ..)) = self.process.take() {
            _ = child.kill();
            _ = child.wait();
        }
    }
}

impl Drop for Reader<'_> {
    fn drop(&mut self) {
        self.stop();
    }
}

fn next(output: &mut impl BufRead) -> Option<Answer> {
    loop {
        let line = output.lines().next()?.ok()?;
        let message: Value = serde_json::from_str(&line).ok()?;
        if let Some(text) = message["error"]["text"].as_str().map(str::to_owned) {
            return Some(match message["error"]["kind"] == "input" {
                _ if text.contains("panicked") || text.contains("itself failed") => Answer::Broke(text),
                true => Answer::Refused(text),
                false => Answer::Failed(text),
            });
        } else if message.get("value").is_some() {
            let lengths = message["arrays"].as_array().into_iter().flatten();
            let mut arrays = Vec::new();
            output.take(lengths.filter_map(Value::as_u64).sum()).read_to_end(&mut arrays).ok()?;
            return Some(Answer::Read(line, arrays));
        }
    }
}
