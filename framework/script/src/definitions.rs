//! A Rhai definition file, from which editors complete and explain names.

use std::fmt::Write;

use consort_host::{Registry, Runtime};
use consort_sdk::units::suffixes;

use crate::session::{self, Job, Mode, Session};

const FUNCTIONS: &str = include_str!("../consort.d.rhai");

/// Our functions, the units, and each loaded engine's commands, fields and changeable parameters.
pub fn definitions(registry: &Registry) -> String {
    let mut text = format!("{FUNCTIONS}\n// Units that follow a number\n\n");
    for suffix in suffixes() {
        _ = writeln!(text, "fn get {suffix}(number: ?) -> Quantity;");
    }
    for engine in registry.engines() {
        let engine = engine.manifest();
        let mut define = |help: &str, unit: &str, signature: String| {
            let unit = if unit.is_empty() { String::new() } else { format!(" [{unit}]") };
            _ = writeln!(text, "\n/// {}: {}{unit}\nfn {signature};", engine.name, help.replace('\n', " "));
        };
        for command in &engine.commands {
            let arguments: String =
                command.arguments.iter().map(|own| format!(", {}: ?", own.name)).collect();
            define(&command.help, "", format!("{}(engine: Engine{arguments}) -> ?", command.name));
        }
        for field in engine.fields.iter().filter(|own| !own.action) {
            define(&field.help, &field.unit, format!("get {}(engine: Engine) -> Field", field.name));
        }
        for own in engine.parameters.iter().filter(|own| own.changeable) {
            define(&own.help, &own.unit, format!("set {}(engine: Engine, value: ?)", own.name));
        }
    }
    text
}

/// The name of each function that scripts have, and how many arguments it takes. A test holds the definitions to them.
#[doc(hidden)]
pub fn registered_functions() -> Vec<(String, usize)> {
    let (session, _) = Session::start(Job {
        script: "".into(),
        name: String::new(),
        mode: Mode::Check,
        settings: Vec::new(),
        runtime: Runtime::new(None, 1),
        registry: Registry::default().into(),
        folder: None,
        restart: None,
        print: |_| (),
        bundled: &[],
    });
    session::bind(rhai::Engine::new_raw(), &session).signatures
}
