use std::sync::Arc;

use consort_formats::trajectory::{Stream, Trajectory};

use crate::{fails, never_panics, passes};

const CUBE: [f64; 6] = [10.0, 0.0, 10.0, 0.0, 0.0, 10.0];

/// Three atoms. In frame f, atom n lies at 100f + 10n + (0, 1, 2); a fixed one is the middle one.
fn dcd(big_endian: bool, marker: usize, fixed: bool, cell: [f64; 6], frames: u32) -> Vec<u8> {
    let word = |value: u64, width: usize| match big_endian {
        true => value.to_be_bytes()[8 - width..].to_vec(),
        false => value.to_le_bytes()[..width].to_vec(),
    };
    let words = |values: &[u32]| values.iter().flat_map(|&value| word(value.into(), 4)).collect::<Vec<_>>();
    let mut control = [0; 20];
    (control[0], control[8], control[10], control[19]) = (999, fixed.into(), 1, 24);
    let mut records = vec![[b"CORD".to_vec(), words(&control)].concat(), words(&[0]), words(&[3])];
    records.extend(fixed.then(|| words(&[1, 3])));
    for frame in 0..frames {
        records.push(cell.iter().flat_map(|value| word(value.to_bits(), 8)).collect());
        for axis in 0..3 {
            let atoms = (0..3).filter(|&atom| !(fixed && frame > 0 && atom == 1));
            records.push(words(
                &atoms.map(|atom| ((100 * frame + 10 * atom + axis) as f32).to_bits()).collect::<Vec<_>>(),
            ));
        }
    }
    let marked = |body: Vec<u8>| {
        [word(body.len() as u64, marker), body.clone(), word(body.len() as u64, marker)].concat()
    };
    records.into_iter().flat_map(marked).collect()
}

/// In frame f, atom n lies at (n, f, 0.5) nm.
fn xtc(atoms: usize, frames: usize) -> Vec<u8> {
    let mut writer = molly::XTCWriter::new(std::io::Cursor::new(Vec::new()));
    for frame in 0..frames {
        let positions = (0..atoms).flat_map(|atom| [atom as f32, frame as f32, 0.5]).collect();
        let boxvec = [3.0, 0.0, 0.0, 1.0, 4.0, 0.0, 0.0, 0.0, 5.0];
        writer.write_frame(&molly::Frame { positions, boxvec, ..Default::default() }).unwrap();
    }
    writer.file.into_inner()
}

#[test]
fn every_dialect_of_dcd_gives_its_positions() {
    for case in 0..8 {
        let (big_endian, marker, fixed) = (case & 1 == 1, if case & 2 == 0 { 4 } else { 8 }, case & 4 != 0);
        let middle = if fixed { 10 } else { 210 };
        passes(
            &[("a.dcd", &dcd(big_endian, marker, fixed, CUBE, 3))],
            &format!(
                r#"let t = read("a.dcd"); assert(t.len == 3 && t.atoms == 3);
                same(t[-1].position.x, [200, {middle}, 220].angstrom); same(t[1].position[2], [120, 121, 122].angstrom);"#
            ),
        );
    }
}

#[test]
fn every_convention_gives_its_cell() {
    let hexagonal = "[[10, 0, 0], [10, sqrt(300), 0], [0, 0, 30]]";
    for (cell, right) in [
        ([10.0, 0.5, 20.0, 0.0, 0.0, 30.0], hexagonal),
        ([10.0, 60.0, 20.0, 90.0, 90.0, 30.0], hexagonal),
        ([10.0, -2.0, 20.0, 3.0, 4.0, 30.0], "[[10, -2, 3], [-2, 20, 4], [3, 4, 30]]"),
    ] {
        passes(
            &[("a.dcd", &dcd(false, 4, false, cell, 1))],
            &format!(
                r#"let frame = read("a.dcd")[0]; near(frame.cell.value("A"), {right}, 1e-12);
                let out = trajectory_writer("b.dcd"); out.add(frame); out.close();
                near(read(output("b.dcd"))[0].cell.value("A"), {right}, 1e-12);"#
            ),
        );
    }
    passes(&[("a.dcd", &dcd(false, 4, false, [0.0; 6], 1))], r#"assert(read("a.dcd")[0].cell == ());"#);
}

#[test]
fn xtc_is_read_packed_or_plain() {
    for atoms in [3, 40] {
        passes(
            &[("a.xtc", &xtc(atoms, 4))],
            r#"let t = read("a.xtc"); assert(t.len == 4);
            for frame in t { near(frame.position[2], [2, frame.index, 0.5].nm, 1e-5.nm); }
            same(t[0].cell[1], [10, 40, 0].angstrom);"#,
        );
    }
}

#[test]
fn loops_take_the_frames_asked_for_and_kept_frames_stay() {
    let files = [("a.dcd", &dcd(false, 4, false, CUBE, 30)[..])];
    passes(
        &files,
        r#"let t = read("a.dcd"); let kept = [];
        for frame in t { kept.push(frame); }
        same(kept.map(|frame| frame.position[0].x), (100 * arange(30)).angstrom);
        let seen = [];
        for frame in t.frames(#{ first: 2, last: 20, stride: 3 }).frames(#{ stride: 2 }) { seen.push(frame.index); }
        same(seen, [2, 8, 14, 20]);
        same(t[2][-1], [220, 221, 222].angstrom);
        same(t[2][[1, 0]], [[210, 211, 212], [200, 201, 202]].angstrom);
        for frame in t { break; }"#,
    );
    fails(&files, r#"read("a.dcd")[0][3]"#, "no index 3 among 3");
    fails(&files, r#"read("a.dcd").frames(#{ last: 30 })"#, "no frame 30 among 30");
    fails(&files, r#"read("a.dcd").frames(#{ stride: 0 })"#, "at least 1");
}

#[test]
fn a_stream_reuses_its_buffers() {
    let folder = passes(&[("a.dcd", &dcd(false, 4, false, CUBE, 200))], "");
    let file = Arc::new(Trajectory::dcd(&folder.path().join("a.dcd")).unwrap());
    let (mut places, mut decoys) = (std::collections::HashSet::new(), Vec::new());
    for frame in Stream::new(file, 0..200).unwrap() {
        let frame = frame.unwrap();
        places.insert(frame.positions.as_ptr());
        // These would take the place of any buffer that was freed.
        decoys.push(frame.positions.clone());
    }
    assert!(places.len() <= 5);
}

#[test]
fn cut_files_give_whole_frames_and_damaged_ones_an_error() {
    for (name, bytes) in [("a.dcd", dcd(true, 4, true, CUBE, 5)), ("a.xtc", xtc(40, 5))] {
        let script = format!(r#"let n = 0; for frame in read("{name}") {{ n += 1; }} assert(n == 4);"#);
        passes(&[(name, &bytes[..bytes.len() - 5])], &script);
        never_panics(name, &bytes, "for frame in file { frame.index; }");
    }
    let mut bytes = dcd(false, 4, false, CUBE, 5);
    *bytes.last_mut().unwrap() = 7;
    fails(&[("a.dcd", &bytes)], r#"for frame in read("a.dcd") { frame.index; }"#, "frame 4 is damaged");
}

#[test]
fn the_writer_refuses_what_would_not_read_back() {
    let start = r#"let out = trajectory_writer("a.dcd"); let one = [[1, 2, 3]].nm;"#;
    passes(
        &[],
        &format!(r#"{start} out.add(one); out.close(); same(read(output("a.dcd"))[0].position, one);"#),
    );
    for (script, words) in [
        ("out.add(one); out.add(concat(one, one));", "2 atoms, and the first had 1"),
        ("out.add(one); out.add(one, [9, 9, 9]);", "only some of the frames"),
        ("out.add(one); out.close(); out.add(one);", "has been closed"),
        ("out.add(one, [0, 9, 0, 0, 0, 9, 9, 0, 0]);", "orientation"),
    ] {
        fails(&[], &format!("{start} {script}"), words);
    }
}
