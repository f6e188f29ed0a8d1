//! Times a compiled `a = b*c + d` over 64M values against the same loop in Rust, on the same threads.

use std::time::Instant;

use consort_expr::cpu::{Column, Pass};
use consort_expr::{Binary, Domain, Graph, Layout, Op, Store};
use consort_sdk::{Element, vectorized};
use rayon::prelude::*;

const COUNT: usize = 1 << 26;

fn median_seconds(mut work: impl FnMut()) -> f64 {
    let mut times = [0; 9].map(|_| {
        let start = Instant::now();
        work();
        start.elapsed().as_secs_f64()
    });
    times.sort_by(f64::total_cmp);
    times[4]
}

fn compare<T: Element + PartialEq + std::ops::Mul<Output = T> + std::ops::Add<Output = T>>() {
    let [mut b, mut c, mut d] =
        [3, 5, 7].map(|period| (0..COUNT).map(|n| T::from_f64((n % period) as f64)).collect::<Vec<_>>());
    let [mut native, mut compiled] = [0; 2].map(|_| vec![T::from_f64(1.0); COUNT]);
    let by_hand = median_seconds(|| {
        native.par_chunks_mut(1 << 15).enumerate().for_each(|(chunk, a)| {
            let [b, c, d] = [&b, &c, &d].map(|all| &all[chunk << 15..][..a.len()]);
            vectorized!(_ => (0..a.len()).for_each(|n| a[n] = b[n] * c[n] + d[n]));
        });
    });

    let (mut graph, domain) = (Graph::default(), Domain { counts: [1, 1, COUNT], periodic: [false; 3] });
    let [x, y, z] = [1, 2, 3].map(|slot| graph.add(Op::Load(slot, [0; 3])));
    let product = graph.binary(Binary::Multiply, x, y);
    let store = Store {
        slot: Some(0),
        value: graph.binary(Binary::Add, product, z),
        when: graph.flag(true),
        checked: true,
    };
    let (program, layout) = (graph.program(&[store], &[]), Layout::even(T::TYPE, domain.counts, 1));
    let columns =
        [(&mut compiled, false), (&mut b, true), (&mut c, true), (&mut d, true)].map(|(values, is_still)| {
            // SAFETY: each vector has the layout's values and outlives the pass, which writes only the first.
            Some(unsafe { Column::new(values.as_mut_ptr().cast(), layout, is_still) })
        });
    let pass = Pass { program: &program, domain, columns: &columns, uniforms: &[], key: 0 };
    let in_blocks = median_seconds(|| assert!(pass.store().is_none()));
    assert!(native == compiled);
    let threads = rayon::current_num_threads();
    println!(
        "{:?}, {threads} threads: {:.1} ms compiled, {:.1} ms in Rust: {:.2} times",
        T::TYPE,
        1e3 * in_blocks,
        1e3 * by_hand,
        in_blocks / by_hand
    );
}

fn main() {
    compare::<f64>();
    compare::<f32>();
}
