use crate::{fails, passes};

#[test]
fn cells_are_taken_in_every_form() {
    passes(
        &[],
        r#"same(cell_vectors([1, 2, 3].nm), [[10, 0, 0], [0, 20, 0], [0, 0, 30]].angstrom);
        let right = [[2, 0, 0], [1, sqrt(3), 0], [1, sqrt(1 / 3), sqrt(8 / 3)]].angstrom;
        for cell in [[2, 2, 2, 60, 60, 60], [0.2.nm, 2, 2, 60.deg, (PI() / 3).rad, 60], right, right.flatten()] {
            near(cell_vectors(cell), right, 1e-12.angstrom);
        }"#,
    );
    fails(&[], "cell_vectors([1, 1, 1, 10, 10, 90])", "has no volume");
    fails(&[], "cell_vectors([1, 1])", "three lengths");
}

#[test]
fn molecules_are_joined_across_a_skewed_cell() {
    let start = r#"let cell = [[10, 0, 0], [5, 9, 0], [2, 3, 8]].angstrom;
        let whole = [[9, 8, 7], [11, 10, 9], [10, 9, 8], [1, 1, 1]].angstrom;
        let cut = whole - [[0, 0, 0], [17, 12, 8], [-5, 9, 0], [0, 0, 0]].angstrom;"#;
    for atoms in ["#{ bonded_to: [-1, 2, 0, -1] }", "#{ resid: [1, 1, 1, 2] }"] {
        passes(&[], &format!("{start} near(make_whole(cut, {atoms}, cell), whole, 1e-12.angstrom);"));
    }
    for (rest, words) in [
        ("#{ bonded_to: [1, 2, 1, -1] }, cell", "does not lead to the root"),
        ("#{ bonded_to: [-1, 7, 0, -1] }, cell", "does not lead to the root"),
        ("#{ resid: [1] }, cell", "4 positions, and the structure has 1"),
        ("#{ resid: [1, 1, 1, 2] }, ()", "no cell"),
    ] {
        fails(&[], &format!("{start} make_whole(cut, {rest})"), words);
    }
}

#[test]
fn fit_undoes_a_rigid_motion_but_not_a_reflection() {
    passes(
        &[],
        r#"let a = random([20, 3]).nm; let tiny = 1e-12.nm;
        let turned = stack([a.z, 0.6 * a.x - 0.8 * a.y, 0.8 * a.x + 0.6 * a.y]) + [1, 2, 3].nm;
        near(fit(turned, a), a, tiny);
        near(fit(a * [-1, -1, 1], a), a, tiny);
        assert(rmsd(fit(a * [-1, 1, 1], a), a) > 0.1.nm);
        assert(abs(rmsd(a, a + [3, 4, 0].nm) - 5.nm) < tiny);
        let mask = arange(20) < 5;
        let other = select(stack([mask, mask, mask]), a, 2 * a);
        near(fit(turned, other, mask), a, tiny);
        near(fit(turned, a[mask], mask), a, tiny);"#,
    );
    fails(&[], "rmsd(zeros([2, 3]).nm, zeros([3, 3]).nm)", "cannot pair 2 atoms with 3");
}
