//! `consort completions`.

use clap::builder::PossibleValuesParser;
use clap::{Arg, Command, CommandFactory, ValueHint};
use clap_complete::Shell;
use consort_host::Registry;

use crate::console::say;
use crate::{Arguments, workflows};

/// Bash falls back on files only if no word fits, so a workflow's name would hide a script's.
const WITH_SCRIPTS: &str = r#"
_consort_and_scripts() {
    _consort "$@"
    if [[ $COMP_CWORD == 2 && ${COMP_WORDS[1]} =~ ^(run|check|sweep|converge)$ && ${#COMPREPLY[@]} != 0 ]]; then
        mapfile -t -O ${#COMPREPLY[@]} COMPREPLY < <(compgen -f -X '!*.rhai' -- "$2"; compgen -d -S / -- "$2")
    fi
}
complete -F _consort_and_scripts -o bashdefault -o default consort"#;

pub fn print(shell: Shell, registry: &Registry) {
    let names = Names {
        engines: registry.engines().map(|own| own.manifest().name.clone()).collect(),
        workflows: workflows::all(registry).into_iter().map(|own| own.0).collect(),
        // Others offer either the words or the files.
        has_files_too: shell == Shell::Bash,
    };
    let mut text = Vec::new();
    clap_complete::generate(shell, &mut names.offer(Arguments::command()), "consort", &mut text);
    say!("{}", String::from_utf8_lossy(&text).trim_end());
    match shell {
        Shell::Bash => say!("{WITH_SCRIPTS}"),
        Shell::Fish => say!(
            "complete -c consort -n '__fish_seen_subcommand_from run check sweep converge new' -a '{}'",
            names.workflows.join(" ")
        ),
        _ => {}
    }
}

struct Names {
    engines: Vec<String>,
    workflows: Vec<String>,
    has_files_too: bool,
}

impl Names {
    fn offer(&self, command: Command) -> Command {
        let one_of =
            |argument: Arg, words: &[String]| argument.value_parser(PossibleValuesParser::new(words));
        let command = command.mut_args(|own| match own.get_id().as_str() {
            "engine" => one_of(own, &self.engines),
            "workflow" => one_of(own, &self.workflows),
            "script" if self.has_files_too => one_of(own, &self.workflows),
            "device" => one_of(own, &["auto", "cpu", "cuda"].map(String::from)),
            "out" => own.value_hint(ValueHint::DirPath),
            _ => own,
        });
        command.mut_subcommands(|own| self.offer(own))
    }
}
