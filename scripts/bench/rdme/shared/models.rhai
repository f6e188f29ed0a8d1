// A + B ⇌ C at its equilibrium, with so many molecules in a site and so many partings a second.
fn binding(side, density, parting) {
    let each = round(side ** 3 * density / 3);
    #{
        counts: side, faces: "periodic", species: #{ A: each, B: each, C: each },
        reactions: [#{ equation: "A + B <-> C", c: [3 * parting / density, parting] / 1.s }],
    }
}

fn min_system() {
    import "../../../rdme/shared/min" as min;
    min::model(16.nm)
}

// A ball with so many groups of four species and four reactions.
fn crowded_ball(groups) {
    let species = #{};
    let reactions = [];
    for n in 0..groups {
        for name in ["a", "b", "c", "d"] { species[`${name}${n}`] = 20; }
        for own in [[`a${n} + b${n} -> c${n}`, 3000], [`c${n} -> a${n} + b${n}`, 1], [`c${n} -> d${n}`, 1], [`d${n} -> a${n} + b${n}`, 1]] {
            reactions.push(#{ equation: own[0], c: own[1] / 1.s });
        }
    }
    #{
        counts: [64, 64, 128], diffusivity: 1.28.with_unit("um^2/s"), species: species, reactions: reactions,
        types: [#{ name: "outside", kind: "wall" }, #{ name: "cell", within: ball([32, 32, 64] * 16.nm, 20 * 16.nm) }],
    }
}
