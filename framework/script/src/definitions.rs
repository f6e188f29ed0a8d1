//! A Rhai definition file, from which editors complete and explain names.

use std::fmt::Write;

use consort_host::Registry;
use consort_sdk::units::suffixes;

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

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use consort_host::Runtime;

    use super::*;
    use crate::session::{self, Job, Mode, Session};

    /// Rhai has these too, and ours only mend them.
    const MENDED: [&str; 8] = ["ceiling", "debug", "log", "print", "sleep", "sort", "to_debug", "to_string"];

    #[test]
    fn each_function_is_defined_as_it_is_registered() {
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
        let registered = session::bind(rhai::Engine::new_raw(), &session).signatures;
        let registered: BTreeSet<_> =
            registered.iter().map(|(name, arity)| (name.as_str(), *arity)).collect();
        let signatures = FUNCTIONS.lines().filter_map(|line| line.strip_prefix("fn ")?.split_once('('));
        let defined: BTreeSet<_> = signatures.map(|(name, rest)| (name, rest.matches(':').count())).collect();
        let differing: Vec<_> = defined
            .symmetric_difference(&registered)
            .filter(|own| !MENDED.contains(&own.0))
            .map(|own| (own, if defined.contains(own) { "only defined" } else { "only registered" }))
            .collect();
        assert!(differing.is_empty(), "{differing:?}");
    }
}
