// The Min system of E. coli, in a capsule 4 µm long and 1 µm wide. The rates are those of Lattice Microbes' example.
fn model(spacing) {
    let across = ceil(1.um / spacing).to_int() + 1;
    let ends = [-1.5, 1.5].map(|z| [0, 0, z].um);
    let capsule = |radius| cylinder(ends[0], ends[1], radius) | ball(ends[0], radius) | ball(ends[1], radius);
    let free = #{ within: ["cytoplasm", "membrane"], placed: "cytoplasm" };
    let fast = 2.5.with_unit("um^2/s");
    let slow = 0.01.with_unit("um^2/s");
    // The membrane is two sites thick, so a molecule spends longer in a coarser one.
    let thinness = 16.nm / spacing;
    #{
        counts: [across, across, 4 * across], spacing: spacing, low: [-0.5, -0.5, -2] * across * spacing,
        types: [#{ name: "outside", kind: "wall" }, #{ name: "membrane", within: capsule.call(500.nm) }, #{ name: "cytoplasm", within: capsule.call(500.nm - 2 * spacing) }],
        species: #{ Datp: free + #{ initial: 1758 }, Dadp: free + #{ initial: 1758 }, E: free + #{ initial: 914 }, Dm: #{ within: "membrane" }, DEm: #{ within: "membrane" } },
        diffusivity: #{ Datp: fast, Dadp: fast, E: fast, Dm: slow, DEm: slow },
        reactions: [
            #{ equation: "Dadp -> Datp", k: 0.5 / 1.s },
            #{ equation: "Datp -> Dm", k: 0.78 * thinness / 1.s, within: "membrane" },
            #{ equation: "Datp + Dm -> 2 Dm", k: 9e6 / (1.M * 1.s) },
            #{ equation: "Dm + E -> DEm", k: 5.56e7 / (1.M * 1.s) },
            #{ equation: "DEm -> Dadp + E", k: 0.7 / 1.s },
        ],
    }
}

// The lag, of those up to half the span, at which the lead of one pole over the other best repeats after it has reversed.
fn period(lead, every) {
    let own = lead - lead.mean();
    let likeness = array(arange(floor(own.len / 2)).to_list().map(|lag| (own[arange(own.len - lag)] * own[arange(own.len - lag) + lag]).sum()));
    let reversed = likeness.argmin();
    if likeness[reversed] < 0 { select(arange(likeness.len) > reversed, likeness, likeness.min()).argmax() * every }
}
