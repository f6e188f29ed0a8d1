//! What started this process, by the variables that launchers set.

/// A launcher that has started several ranks.
pub struct Launcher {
    pub name: &'static str,
    pub count: usize,
    /// The MPI libraries that suit it best.
    pub(super) libraries: &'static [&'static str],
}

const OPEN_MPI: &[&str] = &["libmpi.so.40"];
const MPICH: &[&str] = &["libmpi.so.12", "libmpich.so.12"];

impl Launcher {
    pub fn find() -> Option<Self> {
        let all = [
            ("Open MPI's mpirun", "OMPI_COMM_WORLD_SIZE", OPEN_MPI),
            ("a launcher of MPICH's kind", "PMI_SIZE", MPICH),
            ("srun", "SLURM_STEP_NUM_TASKS", &[]),
        ];
        let found = all.into_iter().find_map(|(name, variable, libraries)| {
            Some(Self { name, count: std::env::var(variable).ok()?.parse().ok()?, libraries })
        });
        found.filter(|own| own.count > 1)
    }

    /// In the order in which they are tried.
    pub(super) fn candidates(&self) -> Vec<String> {
        let usual =
            [self.libraries, &["libmpi.so"], OPEN_MPI, MPICH, &["libmpi_abi.so.1", "libmpi_abi.so.0"]]
                .concat();
        std::env::var("CONSORT_MPI")
            .map_or_else(|_| usual.into_iter().map(str::to_owned).collect(), |own| vec![own])
    }
}
