//! What the kernels are given. A `cell` here is a place in the tiles, and levels are above the model's datum.

use consort_sdk::gpu::Both;

use super::shared::{Lent, RealPairs, Reals, Twin, shared};

shared! {
    const NONE: u32 = u32::MAX;
    /// The two bits above these hold a side.
    const CELL_BITS: u32 = (1 << 30) - 1;
    /// The bed of a cell that is not in the domain.
    const OUTSIDE: f32 = 1e30;
    /// The lengths of local steps, each twice the last.
    const LEVELS: u32 = 5;
    /// Of dispersion, in one step.
    const MOST_SUBSTEPS: u32 = 64;
    /// Beds this close to a dry boundary's lowest share its inflow.
    const LEVEL_BED: f64 = 1e-4;
    /// The least n for a normal depth.
    const SMOOTHEST: f64 = 1e-3;
    /// The difference in level, in units of q/√(gh), that changes a drowned weir's flow by q in one stage.
    const WEIR_LAG: f64 = 4.0;
    /// The speed below which dispersion has no direction.
    const STILL: f64 = 1e-6;

    // A tile is asleep, awake, or has woken its neighbours too.
    const AWAKE: u32 = 1;
    const HAS_WOKEN: u32 = 2;

    // A turn's duties.
    const BOOKS: u32 = 1;
    const ENDS: u32 = 2;
    const BEGINS: u32 = 4;
    /// It steps the tiles that wait for the ghosts, and not the others.
    const AT_GHOSTS: u32 = 8;
    /// It moves the ghosts' bed, roughness and rainfall, and not their water; it moves them in, and not out.
    const GROUND: u32 = 16;
    const TAKES: u32 = 32;

    // A tile needs no ghost, has some in its halo, or is made of them.
    const INNER: u32 = 0;
    const OUTER: u32 = 1;
    const GHOSTLY: u32 = 2;

    // Why the steps have halted.
    const COLLAPSED: u32 = 1;
    const NEEDS_SUBSTEPS: u32 = 2;

    // The kinds of driver. Those up to `RATING` look at all their walls, and those from `RAIN` on have none.
    const INFLOW: u32 = 0;
    const LEVEL: u32 = 1;
    const SUPERCRITICAL: u32 = 2;
    const RATING: u32 = 3;
    const FREE: u32 = 4;
    const FROUDE: u32 = 5;
    const NORMAL_DEPTH: u32 = 6;
    const WEIR: u32 = 7;
    const SECTION: u32 = 8;
    const RAIN: u32 = 9;
    const SOURCE: u32 = 10;
    const CULVERT: u32 = 11;

    const NO_INFILTRATION: u32 = 0;
    const GREEN_AMPT: u32 = 1;
    const HORTON: u32 = 2;
    const SCS: u32 = 3;
    ---
    /// Where in a step a kernel runs.
    struct Turn {
        substep: u32,
        stage: u32,
        duties: u32,
    }

    /// The clock, which stays on the device. Rates are the bits of an `f32`, so that integers find their maximum.
    struct Control {
        time: f64,
        until: f64,
        /// The finest tiles' step, and the whole cycle's.
        step: f64,
        span: f64,
        steps: u64,
        is_running: u32,
        is_last: u32,
        halt: u32,
        /// The copy that holds the water.
        parity: u32,
        /// It counts stages.
        stamp: u32,
        /// The tiles that take part in this stage, and in the next.
        active: u32,
        woken: u32,
        recalled: u32,
        /// The blocks that have mended their tiles.
        finished: u32,
        /// The most cells that a wave crosses in a second.
        fastest: u32,
        next_fastest: u32,
        /// The same for dispersion.
        mixing: u32,
        next_mixing: u32,
        substeps: u32,
        /// The highest level that a cycle of local steps may have, and that this one has.
        depth: u32,
        depth_now: u32,
        /// The copy whose ghosts are on their way.
        posted: u32,
        padding: u32,
    }

    struct Rules {
        gravity: Both,
        dry_depth: Both,
        manning: Both,
        /// A raster's.
        spacing: [Both; 2],
        inverse_area: Both,
        inverse_width: f32,
        flood_depth: f32,
        cfl: f64,
        /// The step that rain on dry ground allows.
        longest: f64,
        max_step: f64,
        min_step: f64,
        /// The most withdrawals that share a cell.
        overlap: f64,
        infiltration: u32,
        /// The substeps of dispersion that are queued for each step.
        substeps: u32,
    }

    struct Tile {
        first_neighbour: u32,
        neighbours: u32,
        first_opening: u32,
        openings: u32,
        /// It may gain water from outside, and never sleeps.
        is_fed: u32,
        /// It takes the finest steps.
        is_driven: u32,
        /// Its narrowest cell's.
        inverse_width: f32,
        part: u32,
        /// From its places on this rank to those in the whole.
        shift: u32,
    }

    /// Rows of a place and a value, joined by lines.
    struct Curve {
        first: u32,
        count: u32,
        period: f64,
    }

    /// A boundary, a structure, a section or a source.
    struct Driver {
        kind: u32,
        /// Of its openings, or of its members; a culvert has two sets of those.
        first: u32,
        counts: [u32; 2],
        is_measured: u32,
        is_one_way: u32,
        /// A discharge, a rating or a rate of rain; a water level or a crest.
        value: Curve,
        level: Curve,
        /// A Froude number, a slope, a weir's coefficient or a culvert's section.
        number: f64,
        /// A culvert's, over the velocity head.
        losses: f64,
        invert: f64,
        areas: [f64; 2],
        /// Its narrowest cell's.
        inverse_width: f64,
    }

    /// What has been gained and lost, and what rounding has left out of each.
    struct Tally {
        sums: [f64; 2],
        rests: [f64; 2],
    }

    /// What a driver does in this stage, and what it has found at its one or two ends.
    struct Flow {
        discharge: f64,
        level: f64,
        /// The sum of its walls' shares, by their depths if it `is_shared` and else among the lowest.
        weight: f64,
        is_shared: u64,
        deepest: f64,
        lowest: [f64; 2],
        volumes: [f64; 2],
        wet: [f64; 2],
        levels: [f64; 2],
        /// The last step's discharge.
        latest: f64,
        tally: Tally,
    }

    /// A driver's solute.
    struct Carried {
        concentration: f64,
        tally: Tally,
    }

    /// A driver's wall. On a boundary both cells are the same.
    struct Opening {
        cells: [u32; 2],
        driver: u32,
        side: u32,
        normal: [f64; 2],
        length: f64,
        /// The share of it that lies along a weir's line.
        along: f64,
    }

    /// The flux that an opening is given, and the last step's discharge from its first cell.
    struct Crossing {
        mass: f64,
        left: [f64; 2],
        right: [f64; 2],
        latest: f64,
        tally: Tally,
    }

    /// What the cells that have the same sources get: a depth in a second, for each level; the share of their
    /// water that they lose in a second; and the cycle's mean rain.
    struct Gain {
        rates: [f64; 5],
        drain: f64,
        rain: f64,
    }

    struct Solute {
        decay: f64,
        along: f64,
        across: f64,
        in_rain: f64,
        disperses: u32,
        is_turbulent: u32,
    }

    /// The buffers are described in [`super::Buffers`].
    struct Model {
        rules: Rules,
        /// The cells of all tiles, and of one more that is outside.
        slots: u32,
        solute_count: u32,
        driver_count: u32,
        opening_count: u32,
        zone_count: u32,
        /// The slots that one rank alone would have.
        all_slots: u32,
        water: Reals,
        beds: Reals,
        manning: Reals,
        rainfall: Reals,
        inverse_areas: Reals,
        amounts: Reals,
        fluxes: Reals,
        concentrations: Reals,
        pending: Reals,
        soil: Reals,
        normals: RealPairs,
        control: Lent<Control>,
        inverse_widths: Lent<f32>,
        peaks: Lent<[f32; 4]>,
        times: Lent<[f32; 2]>,
        halos: Lent<u32>,
        pairs: Lent<u32>,
        offsets: Lent<[f32; 2]>,
        near: Lent<[u16; 4]>,
        slopes: Lent<[f32; 4]>,
        faces: Lent<[f32; 4]>,
        across: Lent<u32>,
        mixes_with: Lent<u32>,
        tiles: Lent<Tile>,
        neighbours: Lent<u32>,
        attached: Lent<[u32; 2]>,
        awake: Lent<u32>,
        active: Lent<u32>,
        outer: Lent<u32>,
        recalled: Lent<u32>,
        recalled_at: Lent<u32>,
        overdrawn_at: Lent<u32>,
        shares: Lent<f32>,
        levels: Lent<u8>,
        paces: Lent<[f32; 2]>,
        drivers: Lent<Driver>,
        flows: Lent<Flow>,
        carried: Lent<Carried>,
        curves: Lent<Curve>,
        rows: Lent<[f64; 2]>,
        openings: Lent<Opening>,
        crossings: Lent<Crossing>,
        passed: Lent<f64>,
        spilt: Lent<Tally>,
        members: Lent<u32>,
        zones: Lent<u16>,
        zone_starts: Lent<u32>,
        zone_drivers: Lent<u32>,
        gains: Lent<Gain>,
        loads: Lent<f64>,
        solutes: Lent<Solute>,
        extras: Lent<[f32; 4]>,
        stirring: Lent<[f32; 4]>,
        soaked: Lent<[f64; 2]>,
        losses: Lent<[f64; 2]>,
    }
}
