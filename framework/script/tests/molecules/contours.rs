use crate::{fails, passes};

/// `x`, `y` and `z` are bare Å, on a grid that spans 8 × 4 × 2 Å. The picture has 65 pixels to an Å.
const GRID: &str = r#"let grid = |values| values.on_grid([-4, -2, -1].angstrom, 0.1.angstrom);
    let at = grid.call(zeros([81, 41, 21])).positions().value("A");
    let x = grid.call(at.x); let y = grid.call(at.y); let z = grid.call(at.z);"#;

fn report(files: &[(&str, &[u8])], script: &str) -> String {
    std::fs::read_to_string(passes(files, &format!("{GRID} {script}")).path().join("out/report.html"))
        .unwrap()
}

/// Each level's title, and its points in pixels.
fn lines(page: &str) -> Vec<(&str, Vec<[f64; 2]>)> {
    let line = |rest| {
        let (path, rest) = str::split_once(rest, " d=\"")?.1.split_once("\"><title>")?;
        let numbers: Vec<f64> = path.split(['M', ' ']).skip(1).map(|word| word.parse().unwrap()).collect();
        Some((rest.split_once('<')?.0, numbers.as_chunks().0.to_vec()))
    };
    page.split("<path class=\"contour").skip(1).map(|rest| line(rest).unwrap()).collect()
}

fn titles(page: &str) -> Vec<&str> {
    lines(page).into_iter().map(|(title, _)| title).collect()
}

#[test]
fn a_sphere_is_cut_in_a_circle_around_its_atom() {
    let page = report(
        &[],
        r#"let r = sqrt((x - 1) * (x - 1) + (y - 0.5) * (y - 0.5) + z * z).V;
        let atoms = table(#{ element: ["O", "H", "N"], x: [1, 0, 9].angstrom, y: [0.5, 0, 0].angstrom, z: [0.3, -0.3, 0.3].angstrom });
        contour("r", r, #{ at: 0.025.nm, levels: [650].mV, atoms: atoms });"#,
    );
    let [("0.65", points)] = &lines(&page)[..] else { panic!("{page}") };
    // The circle's radius is 0.6 Å.
    assert!(points.iter().all(|[x, y]| ((x - 325.0).hypot(y - 97.5) - 39.0).abs() < 0.4));
    assert!(page.contains("z = 0.25 Å") && page.contains("levels [V]"));
    assert!(page.contains("x=\"325.0\" y=\"97.5\">O<") && page.matches("class=\"atom\"").count() == 1);
}

#[test]
fn levels_are_round_and_of_both_signs() {
    let linear = report(&[], r#"contour("y", y + x, #{ normal: "x", levels: 4 })"#);
    assert_eq!(titles(&linear), ["-1", "0", "1"]);
    assert!(linear.contains("x = 0 Å") && linear.matches("<path class=\"contour negative\"").count() == 1);
    let log = report(&[], r#"contour("x", x, #{ scale: "log", levels: 4 })"#);
    assert_eq!(titles(&log), ["-2", "-1", "-0.5", "-0.2", "0.2", "0.5", "1", "2"]);
    assert!(report(&[], r#"contour("none", x * 0, #{ scale: "log" })"#).contains("No level is crossed"));
}

#[test]
fn a_skewed_grid_is_drawn_in_true_positions() {
    // Each value is its node's x, from 0 to 4 Å.
    let cube = "\n\n0 0 0 0\n-3 1 0 0\n-3 1 1 0\n-2 0 0 1\n0 0 1 1 2 2\n1 1 2 2 3 3\n2 2 3 3 4 4\n";
    let page = report(&[("a.cube", cube.as_bytes())], r#"contour("x", read("a.cube"), #{ levels: [1.5] })"#);
    let [(_, points)] = &lines(&page)[..] else { panic!("{page}") };
    assert!(points.len() > 3 && points.iter().all(|[x, _]| *x == 195.0));
}

#[test]
fn a_periodic_grid_shows_the_images_of_atoms() {
    let page = report(
        &[],
        r#"let space = simulation().grid(#{ counts: [4, 4, 4], spacing: 1.angstrom, periodic: true, centring: "node" });
        space.add_field("v", 1.V);
        contour("v", space.v, #{ atoms: #{ number: [8], x: [-3].angstrom, y: [9].angstrom, z: [-2].angstrom } });"#,
    );
    assert!(page.contains("x=\"130.0\" y=\"390.0\">O<") && page.matches("class=\"atom\"").count() == 1);
}

#[test]
fn wrong_requests_are_refused() {
    for (call, words) in [
        (r#"contour(x, "x")"#, "the title comes first"),
        (r#"contour("a", [1, 2])"#, "numbers on a grid"),
        (r#"contour("a", x, #{ at: 3.angstrom })"#, "from -1 to 1 Å"),
        (r#"contour("a", x, #{ at: 1.s })"#, "`at`: cannot convert"),
        (r#"contour("a", x, #{ levels: 0 })"#, "1 to 64 levels"),
        (r#"contour("a", x, #{ levels: [1].V })"#, "`levels`: cannot convert"),
        (r#"contour("a", x, #{ normal: "w" })"#, "unknown choice `w`"),
        (r#"contour("a", grid.call(zeros([5, 5, 1])), #{ normal: "x" })"#, "only one node along z"),
        (r#"contour("a", x); contour("a", y)"#, "reported already"),
    ] {
        fails(&[], &format!("{GRID} {call}"), words);
    }
}
