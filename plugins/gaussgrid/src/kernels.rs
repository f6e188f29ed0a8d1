//! The engines' kernels, compiled when they are first used.

use std::collections::HashMap;

use bytemuck::Pod;
use consort_sdk::gpu::{Arg, Kernel, Launch, Source};
use consort_sdk::{Buffer, Host, Result};

macro_rules! files {
    ($($name:literal),*) => { [$(($name, include_str!(concat!("../../../kernels/gaussgrid/", $name)))),*] };
}

const HEADERS: [(&str, &str); 5] = files!("terms.cuh", "targets.cuh", "plan.cuh", "tile.cuh", "product.cuh");
const MODULES: [(&str, &str); 12] = files!(
    "blocks.cu",
    "collocate.cu",
    "esp.cu",
    "fields.cu",
    "forces.cu",
    "hartree.cu",
    "integrate.cu",
    "place.cu",
    "products.cu",
    "transfer.cu",
    "vectors.cu",
    "xc.cu"
);

pub struct Kernels {
    host: Host,
    /// By name and constants.
    compiled: HashMap<(&'static str, String), Kernel>,
}

impl Kernels {
    pub fn new(host: &Host) -> Self {
        Self { host: host.clone(), compiled: HashMap::new() }
    }

    /// Queues a kernel, named as `module/kernel`. The module comes after the headers that its first lines need.
    pub fn launch(
        &mut self,
        name: &'static str,
        constants: &Source,
        launch: Launch,
        arguments: &[Arg],
    ) -> Result<()> {
        let key = (name, constants.text().to_owned());
        if let Some(kernel) = self.compiled.get(&key) {
            return kernel.launch(launch, arguments);
        }
        let (module, kernel) = name.split_once('/').expect("a kernel's name has its module");
        let own =
            MODULES.iter().find(|file| file.0.strip_suffix(".cu") == Some(module)).expect("it is listed");
        let needs = own.1.lines().find(|line| line.starts_with("// Needs")).unwrap_or_default();
        let source = (HEADERS.iter().filter(|header| needs.contains(header.0)).chain([own]))
            .fold(constants.clone(), |source, (file, text)| source.file(&format!("gaussgrid/{file}"), text));
        let kernel = self.host.compile(&format!("gaussgrid/{module}"), &source)?.kernel(kernel)?;
        self.compiled.entry(key).or_insert(kernel).launch(launch, arguments)
    }
}

/// Puts values at the start of a buffer, which grows if it must.
pub fn fill<T: Pod>(buffer: &mut Buffer<T>, label: &str, values: &[T]) -> Result<()> {
    buffer.make_room(label, values.len())?;
    buffer.overwrite()?[..values.len()].copy_from_slice(values);
    Ok(())
}
