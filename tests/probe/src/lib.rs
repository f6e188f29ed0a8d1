//! A plugin for tests: a row of counters that uses each part of the boundary, and misbehaves on request.

mod courier;

use consort_sdk::gpu::{Arg, Launch, Source};
use consort_sdk::linear::Matrix;
use consort_sdk::manifest::{Command, EngineManifest, Field};
use consort_sdk::sort::CountingSort;
use consort_sdk::{Array, Buffer, Choice, Contents, ElementType, Engine, Error, Host, Param, Params, Path};
use consort_sdk::{Result, Stepping, Support, Time, Value, View};

#[derive(Params)]
struct ProbeParams {
    /// How fast the counters rise
    #[param(unit = "m/s", default = 1.0, min = 0, changeable)]
    speed: f64,
    /// A file of starting heights in metres, one to a line
    start: Option<Path>,
    /// Whether to panic at once
    #[param(default = false)]
    panic: bool,
}

#[derive(Choice)]
enum Misdeed {
    Refuse,
    Panic,
    PanicInTask,
    WrongArguments,
    BadKernel,
    Overrun,
    MissedBarrier,
    MismatchedProduct,
    ShortMatrix,
}

#[derive(Params)]
struct Misbehave {
    /// What to do wrong
    how: Misdeed,
}

#[derive(Params)]
struct Sort {
    /// Each item's bin
    keys: Vec<u32>,
    /// The number of bins
    bins: usize,
}

#[derive(Params)]
struct Wait {
    /// For how long
    #[param(unit = "ms")]
    duration: f64,
}

#[derive(Params)]
struct Repeats {
    /// How often
    count: u32,
}

const KERNELS: &str = "
KERNEL rise(double* heights, u64 count, double by) { if (thread_index() < count) heights[thread_index()] += by; }
KERNEL strand() { if (threadIdx.x > 0) __syncwarp(); }
";

struct Probe {
    host: Host,
    speed: f64,
    now: Time,
    heights: Buffer<f64>,
}

impl Probe {
    fn launch(&mut self, kernel: &str, count: usize, by: f64) -> Result<()> {
        let kernel =
            self.host.compile("probe", &Source::default().file("probe.cu", KERNELS))?.kernel(kernel)?;
        kernel.launch(
            Launch::threads(count),
            &[Arg::update(&mut self.heights), Arg::value(&count), Arg::value(&by)],
        )
    }

    fn rise(&mut self, by: f64) -> Result<()> {
        match self.host.has_gpu() {
            true => self.launch("rise", self.heights.len(), by),
            false => self.heights.update().map(|heights| heights.iter_mut().for_each(|height| *height += by)),
        }
    }

    /// The mean seconds of one call, or of one launch.
    fn time(&mut self, count: u32, launches: bool) -> Result<f64> {
        let source = Source::default().file("probe.cu", KERNELS);
        let kernel = launches.then(|| self.host.compile("probe", &source)?.kernel("rise")).transpose()?;
        let (len, start) = (self.heights.len(), std::time::Instant::now());
        for _ in 0..count {
            match &kernel {
                Some(kernel) => kernel.launch(
                    Launch::threads(len),
                    &[Arg::update(&mut self.heights), Arg::value(&len), Arg::value(&1f64)],
                )?,
                None => _ = self.heights.read()?,
            }
        }
        let seconds = start.elapsed().as_secs_f64() / f64::from(count);
        self.host.synchronize().map(|()| seconds)
    }

    fn misbehave(&mut self, how: Misdeed) -> Result<()> {
        let host = self.host.clone();
        match how {
            Misdeed::Refuse => return Err(Error::input("it would rather not").help("ask nicely")),
            Misdeed::Panic => panic!("asked to"),
            Misdeed::PanicInTask => {
                host.parallel_for(64, |task| assert!(task != 40, "task {task} was asked to"))
            }
            Misdeed::WrongArguments => self.launch("strand", 1, 0.0)?,
            Misdeed::BadKernel => {
                _ = host.compile("broken", &Source::default().file("broken.cu", "\nnonsense;"))?
            }
            Misdeed::Overrun => {
                self.heights = host.buffer("heights", 4)?;
                let source = Source::default()
                    .file("overrun.cu", "KERNEL overrun(double* heights) { heights[4] = 1; }");
                host.compile("overrun", &source)?
                    .kernel("overrun")?
                    .launch(Launch::blocks(1, 1), &[Arg::update(&mut self.heights)])?;
            }
            Misdeed::MismatchedProduct => {
                let row = Matrix::new(&self.heights, 1, 4);
                host.linear_algebra()?.multiply(row, row, &mut host.buffer("a product", 0)?)?;
            }
            Misdeed::ShortMatrix => _ = host.linear_algebra()?.eigensolve(&mut self.heights, 3)?,
            Misdeed::MissedBarrier => {
                host.compile("probe", &Source::default().file("probe.cu", KERNELS))?
                    .kernel("strand")?
                    .launch(Launch::threads(1), &[])?;
            }
        }
        Ok(())
    }
}

impl Engine for Probe {
    type Params = ProbeParams;

    fn manifest() -> EngineManifest {
        EngineManifest::new("probe", "Counters that rise")
            .with_gpu()
            .field(Field::state("height", "counters", "m", "How high each has risen"))
            .field(Field::output("too_long", "counters", "m", "A view past its buffer"))
            .command(Command::new("rise", "Adds a second's worth"))
            .command(Command::new("misbehave", "Does something wrong").takes::<Misbehave>())
            .command(
                Command::new("sort", "The stable order of some keys").takes::<Sort>().returns::<Array>(""),
            )
            .command(
                Command::new(
                    "eigensolve",
                    "For the heights in two rows A: the eigenvalues of AᵀA, its eigenvectors V, and VAᵀ",
                )
                .returns::<Vec<f64>>(""),
            )
            .command(
                Command::new("time_calls", "What a call of the host takes")
                    .takes::<Repeats>()
                    .returns::<f64>("s"),
            )
            .command(
                Command::new("time_launches", "What queuing a kernel takes")
                    .takes::<Repeats>()
                    .returns::<f64>("s"),
            )
            .command(Command::new("wait", "Takes its time, and shows progress").takes::<Wait>())
    }

    fn create(host: Host, params: ProbeParams) -> Result<Self> {
        assert!(!params.panic, "asked to at birth");
        let text = params.start.map_or(Ok("1\n2\n3\n4".to_owned()), |path| host.read_text(&path))?;
        let heights =
            text.lines().map(|line| line.parse().map_err(|_| Error::input(format!("`{line}` is no height"))));
        let heights = host.buffer_from("heights", &heights.collect::<Result<Vec<f64>>>()?)?;
        Ok(Self { host, speed: params.speed, now: Time::default(), heights })
    }

    fn configure(&mut self, params: ProbeParams) -> Result<()> {
        if params.speed > 100.0 {
            return Err(Error::input("too fast"));
        }
        self.speed = params.speed;
        Ok(())
    }

    fn contents(&self) -> Contents {
        Contents::default()
            .stepping(Stepping::Adaptive)
            .support("counters", Support::index(&[("counter", self.heights.len())]))
            .support("pairs", Support::index(&[("pair", self.heights.len() / 2)]))
            .support("matrix", Support::index(&[("row", 2), ("column", self.heights.len() / 2)]))
            .field(Field::state("second", "pairs", "m", "Every second height"))
            .field(Field::state("by_rows", "matrix", "m", "The heights in two rows"))
            .field(Field::state("by_columns", "matrix", "m", "The heights in columns of two"))
    }

    fn field(&mut self, name: &str) -> Result<View> {
        let (heights, count) = (&self.heights, self.heights.len());
        Ok(match name {
            "height" => View::dense(heights, &[count]),
            "second" => View::strided(heights, ElementType::F64, 1, &[count / 2], &[2]),
            "by_rows" => View::dense(heights, &[2, count / 2]),
            "by_columns" => View::strided(heights, ElementType::F64, 0, &[2, count / 2], &[1, 2]),
            _ => View::dense(heights, &[count]).starting_at(1),
        })
    }

    fn advance(&mut self, until: Time) -> Result<Time> {
        let elapsed = until - std::mem::replace(&mut self.now, until);
        self.rise(self.speed * elapsed.seconds()).map(|()| until)
    }

    fn command(&mut self, name: &str, arguments: Value) -> Result<Value> {
        match name {
            "rise" => self.rise(self.speed)?,
            "misbehave" => self.misbehave(Misbehave::from_value(arguments)?.how)?,
            "eigensolve" => {
                let (algebra, size) = (self.host.linear_algebra()?, self.heights.len() / 2);
                let (rows, mut square) =
                    (Matrix::new(&self.heights, 2, size), self.host.buffer("a square", 0)?);
                algebra.multiply(rows.transpose(), rows, &mut square)?;
                // Three quarters of it and half of it again, less a quarter.
                algebra.multiply_add(0.5, rows.transpose(), rows, 0.75, &mut square)?;
                algebra.multiply_add(-0.25, rows.transpose(), rows, 1.0, &mut square)?;
                let values = algebra.eigensolve(&mut square, size)?;
                let mut overlaps = self.host.buffer("a product", 0)?;
                algebra.multiply(Matrix::new(&square, size, size), rows.transpose(), &mut overlaps)?;
                return Ok([&values, square.read()?, overlaps.read()?].concat().into_value());
            }
            "time_calls" | "time_launches" => {
                return self
                    .time(Repeats::from_value(arguments)?.count, name == "time_launches")
                    .map(Value::Float);
            }
            "wait" => {
                let pause = std::time::Duration::from_secs_f64(Wait::from_value(arguments)?.duration / 1e5);
                self.host.parallel_tracked("probe: waiting", 0..100, |_, _| std::thread::sleep(pause))?;
            }
            _ => {
                let Sort { keys, bins } = Sort::from_value(arguments)?;
                let mut sort = CountingSort::new(&self.host, keys.len(), bins, self.host.has_gpu())?;
                sort.keys.overwrite()?.copy_from_slice(&keys);
                sort.run()?;
                let both = [sort.order.read()?, sort.starts.read()?].concat();
                return Ok(Array::new(&both, &[both.len()]).into_value());
            }
        }
        Ok(Value::Null)
    }

    fn save(&mut self) -> Result<Value> {
        Ok(Value::map([
            ("time", self.now.into_value()),
            ("heights", self.heights.read()?.to_vec().into_value()),
        ]))
    }

    fn load(&mut self, mut state: Value) -> Result<()> {
        self.heights = self.host.buffer_from("heights", &state.extract::<Vec<f64>>("heights")?)?;
        self.now = state.extract("time")?;
        Ok(())
    }
}

consort_sdk::export_plugin!("probe", Probe, courier::Courier);
