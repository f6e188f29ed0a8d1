//! The fields that an instance declares.

use crate::input::unit;
use crate::model::drivers::SoluteName;
use consort_sdk::manifest::{Field, Values};
use consort_sdk::units::Unit;

const XY: [&str; 2] = ["x", "y"];

pub fn built_in() -> Vec<Field> {
    let (state, output) = (
        |name, unit, help| Field::state(name, "cells", unit, help),
        |name, unit, help| Field::output(name, "cells", unit, help),
    );
    vec![
        state("depth", "m", "Of the water"),
        state("level", "m", "Of the water's surface, or of a dry cell's bed"),
        state("velocity", "m/s", "The mean over the depth").components(&XY),
        output("speed", "m/s", "The velocity's size"),
        Field::input("bed", "cells", "m", "Its elevation; a change keeps the depth"),
        Field::input("manning", "cells", "", "Manning's n"),
        Field::input("rainfall", "cells", "m/s", "A source of water, besides a `rain` that is no raster"),
        Field::requests(
            "water",
            "cells",
            "m^3",
            "Water to add, clean and at rest, or to withdraw with its solutes",
        ),
        output("max_depth", "m", "The greatest depth so far"),
        output("max_level", "m", "The bed plus the greatest depth"),
        output("max_speed", "m/s", "The greatest speed so far"),
        output("max_hazard", "m^2/s", "The greatest h(|U| + 0.5 m/s) so far"),
        output("arrival", "s", "When it was first deeper than `flood_depth`, or −1 s"),
        output("duration", "s", "For how long it has been"),
        output("infiltrated", "m", "The depth that has soaked in"),
        output("inside", "", "False where a raster has no data; all else is zero there").values(Values::Flag),
        Field::output("gauge_position", "gauges", "m", "Where each gauge is").components(&["x", "y", "z"]),
        Field::output("gauge_depth", "gauges", "m", "The depth at each gauge"),
        Field::output("gauge_level", "gauges", "m", "The level at each gauge"),
        Field::output("gauge_velocity", "gauges", "m/s", "The velocity at each gauge").components(&XY),
        Field::output(
            "discharge",
            "ledger",
            "m^3/s",
            "In the last step, for each of the ledger's own entries: into the domain, or forwards",
        ),
    ]
}

pub fn of_mesh() -> [Field; 2] {
    [
        Field::output("nodes", "nodes", "m", "Their positions in plan, with z = 0")
            .components(&["x", "y", "z"]),
        Field::output("corners", "cells", "", "Each cell's nodes")
            .components(&["a", "b", "c", "d"])
            .values(Values::Whole),
    ]
}

/// The unit of a concentration times a volume.
pub fn amount_unit(concentration: &Unit) -> Unit {
    let own = if concentration.is_none() { unit("m^3") } else { unit(&format!("({concentration})*m^3")) };
    ["kg", "mol"]
        .map(unit)
        .into_iter()
        .find(|usual| !own.is_none() && own.dimension() == usual.dimension() && own.factor_to(usual).is_ok())
        .unwrap_or(own)
}

/// From a concentration times cubic metres to that unit.
pub fn amount_factor(concentration: &Unit) -> f64 {
    if concentration.is_none() {
        1.0
    } else {
        unit(&format!("({concentration})*m^3")).factor_to(&amount_unit(concentration)).unwrap_or(1.0)
    }
}

pub fn of_solute((name, unit): &SoluteName) -> [Field; 3] {
    [
        Field::state(name, "cells", &unit.to_string(), "Its concentration, or zero in a dry cell"),
        Field::requests(
            &format!("{name}_amount"),
            "cells",
            &amount_unit(unit).to_string(),
            "An amount to add, or to withdraw",
        ),
        Field::output(&format!("{name}_dispersion"), "cells", "m^2/s", "K").components(&["along", "across"]),
    ]
}

pub fn at_gauges((name, unit): &SoluteName) -> Field {
    Field::output(&format!("gauge_{name}"), "gauges", &unit.to_string(), "Its concentration at each gauge")
}
