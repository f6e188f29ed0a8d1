// Where to cut a molecule's map.

// Of the planes through an atom and across an axis, the one that has most atoms near it.
fn fullest(atoms, axes) {
    let best = #{ score: 0 };
    for axis in axes {
        let places = atoms[axis].value("bohr");
        for place in places.to_list() {
            let score = exp(-4 * (places - place) ** 2).sum();
            if score > best.score + 1e-9 { best = #{ score: score, normal: axis, at: place.bohr }; }
        }
    }
    best
}

// Its place, or () for the middle if it misses a small or periodic grid.
fn place_in(plane, values) {
    let axis = "xyz".index_of(plane.normal);
    let steps = values.grid.steps.transpose()[axis] * (array(values.grid.counts) - 1);
    let along = values.origin[axis] + array([min(steps, 0.m).sum(), max(steps, 0.m).sum()]);
    if plane.at >= along.min() && plane.at <= along.max() { plane.at }
}
