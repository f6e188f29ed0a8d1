//! An engine on two ranks, of which the first sends parcels, and the second is slow to read them.

use consort_sdk::gpu::{Arg, Launch, Source};
use consort_sdk::manifest::{Command, EngineManifest};
use consort_sdk::ranks::{Parcel, Ranks, Team};
use consort_sdk::{Choice, Contents, Engine, Error, Host, Param, Params, Result, Value, View};

const KERNELS: &str = "
INLINE void linger() {
#ifdef __CUDA_ARCH__
    for (const long long start = clock64(); clock64() - start < 40000000;) {}
#endif
}
KERNEL fill(u8* outbox, u64 bytes, u64 round) {
    for (u64 i = threadIdx.x; i < bytes; i += blockDim.x) outbox[i] = (i + round) % 251;
}
KERNEL compare(const u8* inbox, u64 bytes, u64 round, u32* right) {
    follow_closely();
    linger();
    for (u64 i = threadIdx.x; i < bytes; i += blockDim.x) atomicAdd(right, (u32)(inbox[i] == (i + round) % 251));
}
KERNEL stray(u8* nowhere) {
    linger();
    *nowhere = 1;
}";

#[derive(Choice, PartialEq)]
enum Mishap {
    InGraph,
    StrayKernel,
}

#[derive(Params)]
pub struct Delivery {
    /// The size of each parcel
    bytes: usize,
    /// How many there are
    rounds: u64,
    /// What the sender does wrong before the last
    mishap: Option<Mishap>,
}

pub struct Courier {
    host: Host,
    ranks: Ranks,
    delivery: Delivery,
}

impl Engine for Courier {
    type Params = Delivery;

    fn manifest() -> EngineManifest {
        EngineManifest::new("courier", "Parcels from one rank to another")
            .with_gpu()
            .with_partitions()
            .command(Command::new("deliver", "How many bytes came as they were sent").returns::<u32>(""))
    }

    fn create(host: Host, delivery: Delivery) -> Result<Self> {
        Ok(Self { ranks: host.join_ranks()?, host, delivery })
    }

    fn contents(&self) -> Contents {
        Contents::default()
    }

    fn field(&mut self, _: &str) -> Result<View> {
        Err(Error::failed("it has no fields"))
    }

    fn command(&mut self, _: &str, _: Value) -> Result<Value> {
        let Self { host, ranks, delivery: Delivery { bytes, rounds, mishap } } = &*self;
        let module = host.compile("courier", &Source::default().file("courier.cu", KERNELS))?;
        let (mut outbox, mut inbox) = (host.buffer::<u8>("out", *bytes)?, host.buffer::<u8>("in", *bytes)?);
        let (mut right, block) = (host.buffer::<u32>("right", 1)?, Launch::blocks(1, 32));
        let parcels = [Parcel { rank: 1 - ranks.rank(), offset: 0, bytes: *bytes }];
        // A post that has arrived before the first reading must not vouch for it.
        host.clear(&mut outbox)?;
        ranks.start_exchange(&outbox, &[])?;
        for round in 1..=*rounds {
            let (bytes, turn) = (Arg::value(bytes), Arg::value(&round));
            if ranks.rank() == 1 {
                ranks.finish_exchange(&outbox, &mut inbox, &parcels)?;
                module
                    .kernel("compare")?
                    .launch(block, &[Arg::read(&inbox), bytes, turn, Arg::update(&mut right)])?;
                continue;
            }
            module.kernel("fill")?.launch(block, &[Arg::overwrite(&mut outbox), bytes, turn])?;
            match mishap.as_ref().filter(|_| round == *rounds) {
                Some(Mishap::InGraph) => host.graph().run(|| ranks.start_exchange(&outbox, &parcels))?,
                Some(Mishap::StrayKernel) => module.kernel("stray")?.launch(block, &[Arg::value(&0u64)])?,
                None => {}
            }
            ranks.start_exchange(&outbox, &parcels)?;
            ranks.finish_exchange(&outbox, &mut inbox, &[])?;
        }
        // A kernel may still be reading it.
        drop(inbox);
        ranks.merged(right.peek(0)?, |a, b| a + b).map(Param::into_value)
    }
}
