//! Runs the `consort` binary in a folder of its own.

use std::env::{var, var_os};
use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use std::sync::LazyLock;

use libtest_mimic::{Completion, Trial};
use tempfile::TempDir;

/// The repository's root, where cargo starts tests.
pub static ROOT: LazyLock<PathBuf> = LazyLock::new(|| std::env::current_dir().unwrap());

/// Built here, and so perhaps run elsewhere: `CONSORT_TEST_BINARIES` names a folder that has
/// `consort` and `libconsort_probe.so`.
fn carried(name: &str) -> Option<PathBuf> {
    var_os("CONSORT_TEST_BINARIES").map(|folder| ROOT.join(folder).join(name))
}

pub static BINARY: LazyLock<PathBuf> =
    LazyLock::new(|| carried("consort").unwrap_or_else(|| env!("CARGO_BIN_EXE_consort").into()));

/// Kept between runs, since compiling kernels takes longer than most tests.
static CACHE: LazyLock<PathBuf> = LazyLock::new(|| BINARY.with_file_name("test-cache"));

pub static PROBE: LazyLock<PathBuf> = LazyLock::new(|| {
    carried("libconsort_probe.so").unwrap_or_else(|| {
        // The folder that the bundled plugins were built in already has the SDK.
        let (folder, target) = (BINARY.ancestors().nth(2).unwrap().join("plugins"), env!("CONSORT_TARGET"));
        let mut cargo = Command::new(var("CARGO").unwrap_or_else(|_| "cargo".into()));
        cargo.args([
            "build",
            "--quiet",
            "--release",
            "--locked",
            "--package=consort-probe",
            "--target",
            target,
            "--target-dir",
        ]);
        assert!(cargo.arg(&folder).env("CARGO_BUILD_BUILD_DIR", &folder).status().unwrap().success());
        folder.join(target).join("release/libconsort_probe.so")
    })
});

/// What a test cannot run without.
#[derive(Clone, Copy, PartialEq)]
pub enum Need {
    Gpu,
    Cpp,
    Nvrtc,
    Data,
    Python,
    /// Debian's Open MPI and MPICH.
    Mpi,
    /// The models of conda-forge's package.
    Sedflux,
    /// Leave to take minutes.
    Time,
}

impl Need {
    fn lack(self) -> Option<&'static str> {
        static DOCTOR: LazyLock<String> = LazyLock::new(|| Sandbox::new().run("doctor").stdout);
        let (met, reason) = match self {
            Self::Gpu => (DOCTOR.contains("runs on cuda"), "no GPU"),
            Self::Cpp => (Command::new("c++").arg("--version").output().is_ok(), "no C++ compiler"),
            Self::Nvrtc => (DOCTOR.contains("libnvrtc.so"), "no NVRTC"),
            Self::Data => (var_os("CONSORT_TEST_DATA").is_some(), "CONSORT_TEST_DATA is not set"),
            Self::Python => (var_os("CONSORT_TEST_PYTHON").is_some(), "CONSORT_TEST_PYTHON is not set"),
            Self::Mpi => {
                let has = |name| Command::new(name).arg("--version").output().is_ok();
                (has("mpirun.openmpi") && has("mpirun.mpich"), "no Open MPI and MPICH")
            }
            Self::Sedflux => (var_os("CONSORT_TEST_SEDFLUX").is_some(), "CONSORT_TEST_SEDFLUX is not set"),
            Self::Time => (var_os("CONSORT_TEST_LONG").is_some(), "CONSORT_TEST_LONG is not set"),
        };
        (!met).then_some(reason)
    }
}

pub fn trial(name: impl Into<String>, needs: &[Need], test: impl FnOnce(Sandbox) + Send + 'static) -> Trial {
    let needs = needs.to_vec();
    Trial::ignorable_test(name, move || {
        if let Some(reason) = needs.iter().find_map(|need| need.lack()) {
            // CI has no GPU and may have no data, but it must not lose its other checks unseen.
            assert!(
                var_os("CI").is_none()
                    || needs
                        .iter()
                        .all(|need| matches!(need, Need::Gpu | Need::Data | Need::Sedflux | Need::Time)
                            || need.lack().is_none()),
                "{reason}"
            );
            return Ok(Completion::ignored_with(format!("skipped: {reason}")));
        }
        test(Sandbox::new());
        Ok(Completion::Completed)
    })
}

/// Trials named after functions, which take a [`Sandbox`].
macro_rules! named_trials {
    ($($function:ident $([$($need:ident),*])?),* $(,)?) => {
        vec![$($crate::harness::trial(
            concat!(module_path!(), "::", stringify!($function)).trim_start_matches("product::"),
            &[$($($crate::harness::Need::$need),*)?],
            $function,
        )),*]
    };
}
pub(crate) use named_trials;

pub struct Sandbox {
    folder: TempDir,
    environment: Vec<(&'static str, PathBuf)>,
}

pub struct Ran {
    pub status: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Sandbox {
    pub fn new() -> Self {
        Self { folder: TempDir::new().unwrap(), environment: Vec::new() }
    }

    pub fn with(mut self, name: &'static str, value: impl Into<PathBuf>) -> Self {
        self.environment.push((name, value.into()));
        self
    }

    /// Makes `--device cuda` the emulated GPU.
    pub fn emulating(self) -> Self {
        self.with("CONSORT_EMULATE_GPU", "1")
    }

    pub fn with_probe(self) -> Self {
        self.with("CONSORT_PLUGIN_PATH", &*PROBE)
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        std::fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        std::fs::write(self.path(name), contents).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.path(name)).unwrap_or_else(|error| panic!("{name}: {error}"))
    }

    pub fn command(&self, program: &Path) -> Command {
        let mut command = Command::new(program);
        command
            .current_dir(self.folder.path())
            .env("CONSORT_CACHE", &*CACHE)
            .env("XDG_DATA_HOME", self.path("data"));
        for inherited in ["CONSORT_PLUGIN_PATH", "CONSORT_EMULATE_GPU", "CONSORT_LOG", "RUST_BACKTRACE"] {
            command.env_remove(inherited);
        }
        command.envs(self.environment.clone());
        command
    }

    /// Runs `consort` with arguments that hold no spaces.
    pub fn run(&self, arguments: &str) -> Ran {
        self.command(&BINARY).args(arguments.split_whitespace()).output().unwrap().into()
    }

    /// The tests' Python, with its packages.
    pub fn python(&self) -> Command {
        self.command(var("CONSORT_TEST_PYTHON").unwrap().as_ref())
    }

    /// Runs commands as a user would, with `consort` and the sandbox's `bin` on the path.
    pub fn shell(&self, commands: &str) -> Ran {
        let [own, built] = [self.path("bin"), BINARY.with_file_name("")];
        let mut bash = self.command("bash".as_ref());
        bash.env("PATH", format!("{}:{}:{}", own.display(), built.display(), var("PATH").unwrap()));
        // What the SDK builds to is kept between runs.
        bash.env("CARGO_BUILD_BUILD_DIR", BINARY.with_file_name("test-builds"))
            .env_remove("CARGO_TARGET_DIR");
        bash.args(["-euc", commands]).output().unwrap().into()
    }

    /// Makes a git repository of the checkout as it is.
    pub fn commit_checkout(&self, name: &str) {
        let commands = format!(
            "git init -q {name}; git -C '{0}' ls-files -z | tar -C '{0}' --null -cT - | tar -xC {name}
            git -C {name} add -f .; git -C {name} -c user.name=test -c user.email=test@localhost commit -qm copy",
            ROOT.display()
        );
        self.shell(&commands).succeeds(&[]);
    }

    /// Runs a script's text as `s.rhai`.
    pub fn script(&self, text: &str, arguments: &str) -> Ran {
        self.write("s.rhai", text);
        self.run(&format!("run s.rhai {arguments}"))
    }
}

impl From<Output> for Ran {
    fn from(output: Output) -> Self {
        let [stdout, stderr] =
            [output.stdout, output.stderr].map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
        Self { status: output.status.code(), stdout, stderr }
    }
}

impl Ran {
    /// It succeeded, and printed each fragment.
    #[track_caller]
    pub fn succeeds(self, fragments: &[&str]) -> Self {
        self.ends(0, fragments)
    }

    /// It ended with `status` and a short message that has each fragment.
    #[track_caller]
    pub fn fails(self, status: i32, fragments: &[&str]) -> Self {
        assert!(
            self.stderr.lines().count() <= 10 && !self.stderr.contains("panicked at"),
            "not a short message:\n{}",
            self.stderr
        );
        self.ends(status, fragments)
    }

    #[track_caller]
    fn ends(self, status: i32, fragments: &[&str]) -> Self {
        let all = format!("{}{}", self.stdout, self.stderr);
        assert!(self.status == Some(status), "status {:?}, and not {status}:\n{all}", self.status);
        for fragment in fragments {
            assert!(all.contains(fragment), "`{fragment}` is not in:\n{all}");
        }
        self
    }
}

/// A number in a run's summary.
pub fn reported(sandbox: &Sandbox, folder: &str, name: &str) -> f64 {
    serde_json::from_str::<serde_json::Value>(&sandbox.read(&format!("{folder}/summary.json"))).unwrap()[name]
        ["value"]
        .as_f64()
        .unwrap()
}

pub fn column(sandbox: &Sandbox, file: &str, place: usize) -> Vec<f64> {
    sandbox
        .read(file)
        .lines()
        .skip(1)
        .map(|line| line.split(',').nth(place).unwrap().parse().unwrap())
        .collect()
}

pub fn copy_folder(from: &Path, to: &Path) {
    std::fs::create_dir_all(to).unwrap();
    for entry in from.read_dir().unwrap().map(Result::unwrap) {
        match entry.path().is_dir() {
            true => copy_folder(&entry.path(), &to.join(entry.file_name())),
            false => drop(std::fs::copy(entry.path(), to.join(entry.file_name())).unwrap()),
        }
    }
}

/// The first words of the lines under a heading that are indented by two.
pub fn under<'a>(text: &'a str, heading: &str) -> Vec<&'a str> {
    let lines = text.lines().skip_while(|line| !line.starts_with(heading)).skip(1);
    let rows = lines.take_while(|line| !line.is_empty()).filter_map(|line| line.strip_prefix("  "));
    rows.filter_map(|row| row.split(' ').next()).filter(|own| !matches!(*own, "" | "help")).collect()
}

/// The real files, for a test with [`Need::Data`].
pub fn real_data() -> PathBuf {
    ROOT.join(var("CONSORT_TEST_DATA").unwrap())
}
