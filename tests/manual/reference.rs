//! Makes the pages in `docs/reference` from the manifests, the workflows, the definitions and the command line.

use std::fmt::Write;

use crate::harness::{ROOT, Sandbox, under};

const NOTICE: &str = "<!-- Generated: CONSORT_TEST_UPDATE=1 tests/run reference -->\n";

pub fn the_reference_is_up_to_date(sandbox: Sandbox) {
    let says = |arguments: &str| sandbox.run(arguments).succeeds(&[]).stdout;
    let list = says("list");
    let engine = |name: &&str| (name.to_string(), says(&format!("describe {name} --markdown")));
    let mut pages: Vec<_> = under(&list, "Engines").iter().map(engine).collect();
    let workflows = under(&list, "Workflows").into_iter().map(|name| {
        let help = says(&format!("run {name} --help"));
        let (about, rest) = help.split_once("Usage:").unwrap();
        format!("\n## {name}\n\n{about}```text\n{}```\n", rest.split_once("\n\n").unwrap().1)
    });
    pages.push(("workflows".into(), format!("# Workflows\n{}", workflows.collect::<String>())));
    pages.push(("commands".into(), format!("# Commands\n{}", commands(&says, ""))));
    pages.push(("functions".into(), functions(&says("definitions"))));
    for (name, page) in pages {
        let (path, page) = (ROOT.join(format!("docs/reference/{name}.md")), format!("{NOTICE}{page}"));
        if super::may_update() {
            std::fs::write(&path, &page).unwrap();
        }
        assert!(std::fs::read_to_string(&path).is_ok_and(|own| own == page), "{name}.md is stale. {NOTICE}");
    }
}

fn commands(says: &dyn Fn(&str) -> String, command: &str) -> String {
    let help = says(&format!("{command} -h"));
    let inner = under(&help, "Commands:").into_iter().map(|own| commands(says, &format!("{command} {own}")));
    let lines: Vec<_> = help.trim_end().lines().map(str::trim_end).collect();
    format!("\n## consort{command}\n\n```text\n{}\n```\n{}", lines.join("\n"), inner.collect::<String>())
}

/// A row for each comment, with the fullest of the signatures under it.
fn functions(definitions: &str) -> String {
    let mut page =
        "# Functions\n\nThe first argument may also stand before a dot, and options may be left out.\n"
            .to_owned();
    let own =
        definitions.split("// Units that follow").next().unwrap().split_once("module static;").unwrap().1;
    let mut help = None;
    for line in own.lines() {
        if let Some(text) = line.strip_prefix("/// ") {
            help = Some(text);
        } else if let Some(heading) = line.strip_prefix("// ") {
            _ = write!(page, "\n## {heading}\n\n| Call | Gives or does |\n|---|---|\n");
        } else if let Some(((name, rest), help)) =
            line.get(3..).and_then(|own| own.split_once('(')).zip(help.take())
        {
            let arguments: Vec<_> = rest.split(", ").filter_map(|own| Some(own.split_once(':')?.0)).collect();
            _ = writeln!(page, "| `{name}({})` | {help} |", arguments.join(", "));
        }
    }
    page
}
