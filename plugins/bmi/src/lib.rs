//! `bmi`: a model with the C binding of the CSDMS Basic Model Interface 2.0, as an engine.

mod binding;
mod clock;
mod grids;
mod units;
mod variables;

use std::path::PathBuf;

use consort_sdk::manifest::EngineManifest;
use consort_sdk::{Contents, Engine, Error, Host, Named, Params, Path, Result, Time, Value, View};

use binding::Model;
use clock::Clock;
use variables::Variable;

/// A model is native code, so a script alone cannot have one loaded.
const FOLDERS: &str = "CONSORT_BMI_PATH";

#[derive(Params)]
struct Settings {
    /// The model's name: its library is libbmi_NAME.so, libbmiNAME.so or libNAME.so, in a folder of CONSORT_BMI_PATH
    model: String,
    /// The function that fills the model's table; by default register_bmi_NAME
    register: Option<String>,
    /// The file for the model's `initialize`
    config: Option<Path>,
    /// The time step; by default the model's own
    #[param(unit = "s", min = 1e-18)]
    step: Option<Time>,
    /// Let the model land on any time, by its `update_until`
    #[param(default = false)]
    adaptive: bool,
    /// The unit of the model's time, in place of what it says
    time_unit: Option<String>,
    /// Units by variable, in place of what the model says
    units: Named<String>,
    /// One unit of the model's coordinates
    #[param(unit = "m", default = 1.0, above = 0.0)]
    length: f64,
    /// The spacing of uniform grids from x on, in place of what the model says
    #[param(unit = "m", above = 0.0)]
    spacing: Option<Vec<f64>>,
    /// Their first node, likewise
    #[param(unit = "m")]
    origin: Option<Vec<f64>>,
    /// Their coordinate system, such as EPSG:32617
    crs: Option<String>,
}

struct Bmi {
    host: Host,
    model: Model,
    clock: Clock,
    contents: Contents,
    variables: Vec<Variable>,
}

fn library_of(model: &str) -> Result<PathBuf> {
    if model.is_empty() || !model.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c)) {
        return Err(Error::input(format!("`{model}` is no model's name"))
            .help(format!("give a bare name, and put the library's folder in {FOLDERS}")));
    }
    let (setting, files) = (
        std::env::var_os(FOLDERS).unwrap_or_default(),
        ["libbmi_", "libbmi", "lib"].map(|own| format!("{own}{model}.so")),
    );
    // An empty entry would mean the working folder.
    let folders = std::env::split_paths(&setting).filter(|folder| !folder.as_os_str().is_empty());
    let found =
        folders.flat_map(|folder| files.clone().map(|file| folder.join(file))).find(|path| path.is_file());
    found.ok_or_else(|| {
        Error::input(format!("no folder of {FOLDERS} has {}", files.join(", or ")))
            .help(format!("check the model's name, and that {FOLDERS} names the folder of its library"))
    })
}

impl Bmi {
    fn place_of(&self, field: &str) -> Result<usize> {
        let names = self.variables.iter().map(|own| own.field.as_str());
        names.clone().position(|own| own == field).ok_or_else(|| Error::unknown("variable", field, names))
    }
}

impl Engine for Bmi {
    type Params = Settings;

    fn manifest() -> EngineManifest {
        EngineManifest::new(
            "bmi",
            "A model with the CSDMS Basic Model Interface; its variables become fields",
        )
    }

    fn create(host: Host, settings: Settings) -> Result<Self> {
        let library = library_of(&settings.model).map_err(|error| error.parameter("model"))?;
        let register =
            settings.register.clone().unwrap_or_else(|| format!("register_bmi_{}", settings.model));
        if !register.starts_with("register_bmi") {
            return Err(Error::input("the name of a model's function starts with `register_bmi`")
                .parameter("register"));
        }
        // That records it among the run's inputs, and some models crash on a file that is not there.
        settings.config.iter().try_for_each(|path| {
            host.read_bytes(path).map(drop).map_err(|error| error.parameter("config"))
        })?;
        let model = Model::open(&library, &register, settings.config.as_ref().map(|path| path.0.as_str()))?;
        let (clock, (variables, contents)) =
            (Clock::of(&model, &settings)?, variables::survey(&host, &model, &settings)?);
        Ok(Self { host, model, contents: contents.stepping(clock.stepping).settled(), clock, variables })
    }

    fn contents(&self) -> Contents {
        self.contents.clone()
    }

    fn field(&mut self, name: &str) -> Result<View> {
        let place = self.place_of(name)?;
        self.variables[place].view(&self.model)
    }

    fn absorb(&mut self, name: &str) -> Result<()> {
        let place = self.place_of(name)?;
        self.variables[place].send(&self.model)?;
        // Any output may follow an input at once.
        self.variables.iter_mut().filter(|own| own.is_output).for_each(|own| own.is_stale = true);
        Ok(())
    }

    fn advance(&mut self, until: Time) -> Result<Time> {
        self.variables.iter_mut().for_each(|own| own.is_stale = true);
        while self.clock.now < until {
            self.clock.step(&mut self.model, until)?;
            if self.host.should_yield() {
                break;
            }
        }
        Ok(self.clock.now)
    }

    fn save(&mut self) -> Result<Value> {
        Err(Error::input("the Basic Model Interface has no way to save a model's state")
            .help("a run with such a model cannot be resumed, nor have checkpoints, snapshots, trials or iterated couplings"))
    }
}

consort_sdk::export_plugin!("bmi", Bmi);
