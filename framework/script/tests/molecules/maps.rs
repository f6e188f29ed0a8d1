use crate::{fails, never_panics, passes};

const MAP: &str =
    r#"let map = arange(42).reshape([2, 3, 7]).with_unit("e/A").on_grid([1, -2, 3].angstrom, 0.5.angstrom);"#;

const DX: &str = "# from elsewhere\nobject 1 class gridpositions counts 2 1 2\norigin 1 2 3\n\
    delta 0.5 0 0\ndelta 0 1 0\ndelta 0 0 2\nobject 2 class gridconnections counts 2 1 2\n\
    object 3 class array type \"double\" rank 0 items 4 ";

#[test]
fn maps_come_back_with_their_grid_and_unit() {
    let folder = passes(
        &[],
        &format!(
            r#"{MAP}
            for name in ["a.dx", "a.cube", "a.mrc", "a.ccp4"] {{
                write(name, map);
                let back = read(output(name));
                // Six digits of values up to 41.
                near(back, map, 1e-4.with_unit("e/A"));
                near(back.positions(), map.positions(), 1e-8.angstrom);
            }}
            write("b.mrc", map.on_grid([0.1, 0, 0].angstrom, 0.3.angstrom));
            near(read(output("b.mrc")).origin, [0.1, 0, 0].angstrom, 1e-8.angstrom);"#
        ),
    );
    let file = |name: &str| std::fs::read(folder.path().join("out").join(name)).unwrap();
    // One e/Å is 0.5291772 Ha/e, and the second value in x is 21.
    assert!(String::from_utf8(file("a.cube")).unwrap().lines().nth(6).unwrap().contains(" 5.29177E-01 "));
    assert_eq!(file("a.mrc")[1028..1032], 21f32.to_le_bytes());
    for name in ["a.dx", "a.cube", "a.mrc"] {
        never_panics(name, &file(name), "");
    }
}

#[test]
fn a_cube_in_kt_needs_a_temperature() {
    fails(&[], &format!(r#"{MAP} write("a.cube", map.to("kT/e", 300.K))"#), "needs a temperature");
}

#[test]
fn dx_is_read_as_text_or_binary_of_either_width() {
    let values = [1f32, 2.0, 3.0, 4.0];
    for (heading, body) in [
        ("data follows\n", b"1 2 3\n4".to_vec()),
        ("binary data follows\n", values.map(f32::to_le_bytes).concat()),
        ("binary data follows\n", values.map(|value| f64::from(value).to_le_bytes()).concat()),
    ] {
        let file = [DX.as_bytes(), heading.as_bytes(), &body, b"\nobject \"a map\" class field\n"].concat();
        passes(
            &[("a.dx", &file)],
            r#"let map = read("a.dx", #{ units: "V" });
            assert(map[1][0][0] == 3.V); same(map.spacing, [0.5, 1, 2].angstrom);"#,
        );
    }
    fails(
        &[("a.dx", format!("{DX}data follows\n1 2 3").as_bytes())],
        r#"read("a.dx")"#,
        "4 nodes, and 3 values",
    );
    fails(&[("a.dx", format!("{DX}data follows\n1 2 3\nx").as_bytes())], r#"read("a.dx")"#, "a.dx:10: `x`");
}

#[test]
fn mrc_axis_order_start_and_byte_order_are_honoured() {
    // Columns run along z, rows along x and sections along y.
    let mut words = [0u32; 256];
    words[..10].copy_from_slice(&[4, 2, 3, 2, 30, 10, 20, 2, 3, 4]);
    words[10..16].copy_from_slice(&[2.0, 6.0, 12.0, 90.0, 90.0, 90.0].map(f32::to_bits));
    words[16..19].copy_from_slice(&[3, 1, 2]);
    let words = words.into_iter().chain((0..24).map(|value| (value as f32).to_bits()));
    passes(
        &[("a.map", &words.flat_map(u32::to_be_bytes).collect::<Vec<_>>())],
        r#"let map = read("a.map"); same(map.shape, [2, 3, 4]); same(map.origin, [10, 40, 90].angstrom);
        same([map[0][0][1], map[1][0][0], map[0][1][0]], [1, 4, 8]);"#,
    );
}
