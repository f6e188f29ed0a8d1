//! Writes a network as straight-line code for `kernels/rdme/pool.cu`.

use std::fmt::Write;

use consort_sdk::gpu::{Arg, Kernel, Launch, Source};
use consort_sdk::{Buffer, Host, Result};

use super::direct::Window;
use super::program::{MOST_ROUNDS, Program};

const BLOCK: usize = 128;
/// About as many as a large card runs at once. Each takes one replicate after another.
const MOST_THREADS: usize = 132 * 512;

pub struct Gpu {
    kernel: Kernel,
    /// The next replicate to take, and whether one has gone wrong.
    progress: Buffer<u32>,
}

fn network_code(program: &Program) -> Result<String, std::fmt::Error> {
    let mut code = "INLINE double add_up(const Column& n, const Values& values, double time, Sums& sums) {\ndouble total = 0;\n".to_owned();
    for (number, own) in program.propensities.iter().enumerate() {
        writeln!(code, "sums[{number}] = total = add(total, checked({}));", own.code())?;
    }
    code +=
        "return total;\n}\n__device__ const Pack<double, SPECIES + SPECIES % 2> CHANGES[REACTIONS + 1] = {\n";
    for changes in &program.changes {
        let row = (0..program.species)
            .map(|row| changes.iter().find(|own| own.0 == row).map_or(0.0, |own| own.1).to_string());
        writeln!(code, "{{{{{}}}}},", row.collect::<Vec<_>>().join(", "))?;
    }
    code += "};\nINLINE void fire(Column& n, u32 chosen) {\nconst auto changes = CHANGES[chosen];\n";
    (0..program.species).try_for_each(|row| writeln!(code, "n[{row}] += changes[{row}];"))?;
    code += "}\nINLINE double next_deadline(const Column& n, const Values& values, double time) {\ndouble next = ENDLESS;\n";
    program
        .deadlines
        .iter()
        .try_for_each(|own| writeln!(code, "if ({0} > time) next = fmin(next, {0});", own.code()))?;
    code += "return next;\n}\nINLINE bool fire_events(Column& n, const Values& values, double now, double time) {\nbool any = false;\n";
    let mut settings = String::new();
    for (number, own) in program.events.iter().enumerate() {
        let row = program.trigger_row(number);
        writeln!(
            code,
            "const bool holds{number} = {} != 0, fires{number} = holds{number} && n[{row}] == 0;",
            own.trigger.code()
        )?;
        writeln!(code, "n[{row}] = holds{number}, any |= fires{number};")?;
        writeln!(settings, "if (fires{number}) {{ if (n[{0}] < 0) n[{0}] = now;", row + 1)?;
        for (k, (row, _)) in own.assignments.iter().enumerate() {
            write!(settings, "n[{row}] = value{number}_{k}; ")?;
        }
        settings += if own.stops { "n[CLOCK] = ENDLESS; }\n" } else { "}\n" };
    }
    code += "if (!any) return false;\ntime = now;\n";
    for (number, own) in program.events.iter().enumerate() {
        own.assignments
            .iter()
            .enumerate()
            .try_for_each(|(k, own)| writeln!(code, "const double value{number}_{k} = {};", own.1.code()))?;
    }
    Ok(code + &settings + "return true;\n}\n")
}

impl Gpu {
    /// The values go in the kernel's arguments, which have room for so many.
    pub const MOST_VALUES: usize = 400;

    pub fn new(host: &Host, program: &Program) -> Result<Self> {
        let source = Source::default()
            .define("BLOCK", BLOCK)
            .define("SPECIES", program.species)
            .define("CLOCK", program.clock_row())
            .define("REACTIONS", program.propensities.len())
            .define("VALUES", program.values.len().max(1))
            .define("NEEDS_CHECKS", program.needs_checks)
            .define("INSTANTS", 1 + usize::from(!program.deadlines.is_empty()))
            .define("MOST_ROUNDS", MOST_ROUNDS)
            .file("rdme/math.cuh", include_str!("../../../../kernels/rdme/math.cuh"))
            .file("rdme/pool.cu", include_str!("../../../../kernels/rdme/pool.cu"))
            .file("the network", &network_code(program).expect("a string takes any text"));
        Ok(Self {
            kernel: host.compile("rdme/pool", &source)?.kernel("run_replicates")?,
            progress: host.buffer("the replicates' progress", 2)?,
        })
    }

    /// It gives whether all went well. One that did not is left as it was.
    pub fn run(
        &mut self,
        host: &Host,
        program: &Program,
        window: &Window,
        state: &mut Buffer<f64>,
    ) -> Result<bool> {
        let (count, times) = (
            (state.len() / program.rows()) as u32,
            [
                window.until.to_bits(),
                window.most_events.to_bits(),
                window.horizon.to_bits(),
                window.trusted_draws(),
            ],
        );
        let values = if program.values.is_empty() { &[0.0] } else { &program.values[..] };
        let key = crate::math::round_keys(window.key);
        host.clear(&mut self.progress)?;
        let arguments = [
            Arg::update(state),
            Arg::value(&count),
            Arg::value(&key),
            Arg::value(&times),
            Arg::bytes(consort_sdk::bytemuck::cast_slice(values)),
            Arg::update(&mut self.progress),
        ];
        self.kernel.launch(
            Launch::blocks((count as usize).min(MOST_THREADS).div_ceil(BLOCK), BLOCK as u32),
            &arguments,
        )?;
        Ok(self.progress.peek(1)? == 0)
    }
}
