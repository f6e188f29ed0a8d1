//! What a script can ask a lattice.

use consort_sdk::manifest::Command;
use consort_sdk::ranks::Team;
use consort_sdk::{AnyTable, Array, Error, Given, Param, Params, Result, Value, rounded};

use super::Lattice;
use super::params::{Kind, TypeParams};
use super::setup::SiteLaw;
use crate::files::lm::{self, Frame, Row, Space};
use crate::values::{column, labels, table, unit};

#[derive(Params)]
struct Batch {
    /// Its name
    species: String,
    /// How many molecules
    count: usize,
    /// A type of site, a region, or a list of those; by default anywhere that it can be
    within: Given,
}

#[derive(Params)]
struct At {
    /// Its name
    species: String,
    /// One for each molecule: an array, or a table of x, y and z
    positions: Given,
}

#[derive(Params)]
struct Layers {
    /// Each has a type's `name`, and `within`, `around` or `share`
    layers: Vec<TypeParams>,
}

#[derive(Params)]
struct Which {
    /// By default all
    species: Option<String>,
}

#[derive(Params)]
struct Keeping {
    /// Whether to keep the molecules and the types too, or only the counts
    #[param(default = true)]
    lattice: bool,
}

#[derive(Params)]
struct Slots {
    /// The most molecules in a site. Lattice Microbes is built for 8 or 16
    #[param(default = 16, min = 1, max = 65_536)]
    slots: usize,
}

#[derive(Params)]
struct Summary {
    /// So far
    steps: u64,
    /// Each one's length
    #[param(unit = "s")]
    step: f64,
    /// Of all species
    molecules: usize,
    /// How the steps hold them
    layout: String,
    /// Of the buffers that the steps use
    bytes: usize,
}

pub fn all() -> Vec<Command> {
    let table = |name, help| Command::new(name, help).returns::<AnyTable>("").quick();
    vec![
        table("census", "Each species' `count`, and its count in each type of site"),
        table("molecules", "Each molecule's species, and its site's centre").takes::<Which>(),
        table("tallies", "How often each reaction has happened"),
        table("ledger", "What has entered and left by each open face, absorbing type and reservoir"),
        table("balance", "For each species, what has changed its count, and the error"),
        table("site_types", "Each type's number of sites, and the types that it shares a face with"),
        Command::new("add", "Adds molecules at random").takes::<Batch>(),
        Command::new("remove", "Takes molecules at random, or what there is, and gives how many")
            .takes::<Batch>()
            .returns::<usize>(""),
        Command::new("add_at", "Adds a molecule at each position, and gives whether it can be there")
            .takes::<At>()
            .returns::<Given>(""),
        Command::new("remove_at", "Takes a molecule at each position, and gives whether there was one")
            .takes::<At>()
            .returns::<Given>(""),
        Command::new("paint", "Lays types over the sites, all at once").takes::<Layers>().quick(),
        Command::new("keep_frame", "Keeps the state as it is, for `lm`").takes::<Keeping>(),
        Command::new("lm", "The bytes of a .lm file, with the model as it is and the frames that were kept")
            .takes::<Slots>()
            .returns::<Given>(""),
        Command::new("model_settings", "The times that its `model` gives").returns::<Given>("").quick(),
        Command::new("summary", "The steps so far, and how they are taken").returns::<Summary>("").quick(),
    ]
}

fn counts(values: impl IntoIterator<Item = impl TryInto<i64>>) -> Given {
    column(&values.into_iter().map(|own| own.try_into().unwrap_or(i64::MAX)).collect::<Vec<_>>(), "")
}

fn positions(given: &Given) -> Result<Vec<[f64; 3]>> {
    if let Given::Table(AnyTable(columns)) = given {
        let lacking = || Error::input("the table needs the columns x, y and z");
        let [x, y, z] = ["x", "y", "z"]
            .map(|name| columns.iter().find(|own| own.0 == name).ok_or_else(lacking)?.1.numbers(&unit("m")));
        return Ok(x?.into_iter().zip(y?).zip(z?).map(|((x, y), z)| [x, y, z]).collect());
    }
    let all = given.numbers(&unit("m"))?;
    match (all.as_chunks(), given) {
        (_, Given::Numbers { values, .. }) if values.shape().last() != Some(&3) && !all.is_empty() => {
            Err(given.mismatch("positions of three lengths"))
        }
        ((points, []), _) => Ok(points.to_vec()),
        _ => Err(given.mismatch("positions of three lengths")),
    }
}

impl Lattice {
    fn by_type(&mut self) -> Result<Vec<u64>> {
        self.collect()?;
        let sizes = [self.setup.species.len(), self.setup.kinds.len()];
        let mut all = self.survey.by_type(&mut self.held, &mut self.types, sizes)?;
        self.slab.ranks.sum(&mut all).map(|()| all)
    }

    pub fn totals(&mut self) -> Result<Vec<u64>> {
        Ok(self.by_type()?.chunks(self.setup.kinds.len()).map(|own| own.iter().sum()).collect())
    }

    fn census(&mut self) -> Result<AnyTable> {
        let (all, types) = (self.by_type()?, self.setup.kinds.len());
        let each = self
            .setup
            .type_names
            .iter()
            .enumerate()
            .map(|(kind, name)| (name.as_str(), counts(all.iter().copied().skip(kind).step_by(types))));
        let totals = counts(all.chunks(types).map(|own| own.iter().sum::<u64>()));
        Ok(table(
            [("species", labels(self.setup.network.species_names())), ("count", totals)]
                .into_iter()
                .chain(each),
        ))
    }

    fn molecules(&mut self, species: Option<usize>) -> Result<AnyTable> {
        let (shape, all) = (self.setup.shape, self.all_molecules()?);
        let all = all.iter().filter(|own| species.is_none_or(|species| own.species() as usize == species));
        let [x, y, z] = [0, 1, 2].map(|k| {
            column(&all.clone().map(|own| shape.centre(shape.index(own.site()))[k]).collect::<Vec<_>>(), "m")
        });
        let names = Given::Labels {
            words: self.setup.network.species_names(),
            rows: all.map(|own| own.species()).collect(),
            flaw: None,
        };
        Ok(table([("species", names), ("x", x), ("y", y), ("z", z)]))
    }

    fn ledger(&self, tallies: &[u64]) -> AnyTable {
        let (tables, names) = (&self.tables, self.setup.network.species_names());
        let rows = (1..tables.gate_names.len() as u32)
            .flat_map(|gate| (0..tables.species).map(move |species| (gate, species)));
        let [entered, left] = [false, true].map(|leaves| {
            counts(rows.clone().map(|(gate, species)| tallies[tables.tally(gate, species, leaves)]))
        });
        let words = |words: &[String], of: fn((u32, u32)) -> u32| Given::Labels {
            words: words.to_vec(),
            rows: rows.clone().map(of).collect(),
            flaw: None,
        };
        table([
            ("name", words(&tables.gate_names, |own| own.0)),
            ("species", words(&names, |own| own.1)),
            ("inflow", entered),
            ("outflow", left),
        ])
    }

    fn balance(&mut self) -> Result<AnyTable> {
        let (totals, (tallies, edited)) = (self.totals()?, self.books()?);
        let gains = self.tables.gains(&tallies);
        let rows = totals.iter().zip(&gains).zip(&edited).zip(&self.start).map(
            |(((&count, gains), edited), &start)| {
                let parts = [start, gains[0], gains[1], gains[2], edited[0], -edited[1]];
                [
                    start,
                    gains[0],
                    gains[1],
                    -gains[2],
                    edited[0],
                    edited[1],
                    count as i64,
                    count as i64 - parts.iter().sum::<i64>(),
                ]
            },
        );
        let names = ["start", "reacted", "inflow", "outflow", "added", "removed", "count", "error"];
        let columns =
            names.into_iter().enumerate().map(|(k, name)| (name, counts(rows.clone().map(|row| row[k]))));
        Ok(table([("species", labels(self.setup.network.species_names()))].into_iter().chain(columns)))
    }

    fn site_types(&mut self) -> Result<AnyTable> {
        let (setup, types, count) = (&self.setup, self.types.read()?, self.setup.kinds.len());
        let (mut sites, mut touches) = (vec![0u64; count], vec![vec![false; count]; count]);
        for (site, &kind) in (0..).zip(types) {
            sites[usize::from(kind)] += 1;
            for other in [[1, 0, 0], [0, 1, 0], [0, 0, 1]]
                .into_iter()
                .filter(|_| count > 1)
                .filter_map(|by| setup.shape.beside(setup.shape.index(site), by, setup.periodic()))
            {
                let (a, b) = (usize::from(kind), usize::from(types[other as usize]));
                (touches[a][b], touches[b][a]) = (a != b, a != b);
            }
        }
        let listed = |own: &Vec<bool>| {
            setup
                .type_names
                .iter()
                .zip(own)
                .filter(|own| *own.1)
                .map(|own| own.0.as_str())
                .collect::<Vec<_>>()
                .join(", ")
        };
        Ok(table([
            ("name", labels(setup.type_names.clone())),
            ("sites", counts(sites)),
            ("touches", labels(touches.iter().map(listed).collect())),
        ]))
    }

    fn exchange_at(&mut self, At { species, positions: given }: At, change: i64) -> Result<Given> {
        let (species, shape, periodic) =
            (self.setup.network.find_species(&species)?, self.setup.shape, self.setup.periodic());
        let outside = |point: [f64; 3]| {
            Error::input(format!("[{}] m lies outside the lattice", point.map(rounded).join(", ")))
        };
        let mut requests = positions(&given)?
            .into_iter()
            .map(|point| Ok((shape.locate(point, periodic).ok_or_else(|| outside(point))?, change)))
            .collect::<Result<Vec<_>>>()?;
        self.request(species as u32, &mut requests)?;
        let flags: Vec<_> = requests.iter().map(|own| u8::from(own.1 != 0)).collect();
        Ok(Given::array(
            Array::from_bytes(consort_sdk::ElementType::Bool, &[flags.len()], &flags)
                .expect("each flag is a byte"),
            unit(""),
        ))
    }

    fn lm(&mut self, slots: usize) -> Result<Given> {
        let molecules = self.all_molecules()?;
        let (setup, pairs) = (&self.setup, self.setup.kinds.len().pow(2));
        let (shape, periodic) = (setup.shape, setup.periodic());
        let is_at_face = |site: u32| {
            (0..3).any(|k| !periodic[k] && [0, shape.counts[k] - 1].contains(&shape.index(site)[k]))
        };
        let meets_face = (0..)
            .zip(self.types.read()?)
            .any(|(site, &kind)| setup.kinds[usize::from(kind)] != Kind::Wall && is_at_face(site));
        if meets_face || self.tables.gate_names.len() > 1 || !self.tables.drifts.is_empty() {
            self.host.warn("rdme: a .lm file has only periodic faces, and no absorbing sites, reservoirs or drift, so it differs from this model");
        }
        let space = Space {
            shape: setup.shape,
            type_names: setup.type_names.clone(),
            types: self.types.read()?.to_vec(),
            diffusion: (0..pairs)
                .flat_map(|pair| setup.species.iter().map(move |own| setup.classes[own.class][pair]))
                .collect(),
            molecules,
        };
        let rows = setup.network.reactions.iter().zip(&setup.laws).zip(&setup.happens).map(
            |((own, law), happens)| Row {
                name: own.name.clone(),
                reactants: own.reactants.clone(),
                changes: own.changes.clone(),
                coefficient: if let SiteLaw::MassAction(rate) = law { *rate } else { f64::NAN },
                happens: happens.clone(),
            },
        );
        lm::write(
            &space,
            &setup.network.species_names(),
            &rows.collect::<Vec<_>>(),
            &self.frames,
            self.tables.step,
            slots,
        )
        .map(|bytes| column(&bytes, ""))
    }

    pub fn answer(&mut self, name: &str, arguments: Value) -> Result<Value> {
        Ok(match name {
            "census" => self.census()?.into_value(),
            "molecules" => {
                let species = Which::from_value(arguments)?
                    .species
                    .map(|name| self.setup.network.find_species(&name))
                    .transpose()?;
                self.molecules(species)?.into_value()
            }
            "tallies" => {
                let names: Vec<_> = self.setup.network.reactions.iter().map(|own| own.name.clone()).collect();
                let events = counts(self.books()?.0[..names.len()].iter().copied());
                table([("reaction", labels(names)), ("events", events)]).into_value()
            }
            "ledger" => self.ledger(&self.books()?.0).into_value(),
            "balance" => self.balance()?.into_value(),
            "site_types" => self.site_types()?.into_value(),
            "add" | "remove" => {
                let Batch { species, count, within } = Batch::from_value(arguments)?;
                let species = self.setup.network.find_species(&species)? as u32;
                if name == "add" {
                    self.add(species, count, &within).map(|()| Value::Null)?
                } else {
                    self.remove(species, count, &within)?.into_value()
                }
            }
            "add_at" | "remove_at" => self
                .exchange_at(At::from_value(arguments)?, if name == "add_at" { 1 } else { -1 })?
                .into_value(),
            "paint" => {
                let layers = Layers::from_value(arguments)?.layers;
                if layers.iter().any(|own| own.kind.is_some() || !own.concentrations.0.is_empty()) {
                    return Err(Error::input("a type's `kind` and `concentrations` cannot change"));
                }
                self.painted(&layers).and_then(|types| self.retype(&types)).map(|()| Value::Null)?
            }
            "keep_frame" => {
                let mut frame = Frame {
                    time: self.now().seconds(),
                    counts: self.totals()?,
                    molecules: Vec::new(),
                    types: Vec::new(),
                };
                if Keeping::from_value(arguments)?.lattice {
                    (frame.molecules, frame.types) = (self.all_molecules()?, self.types.read()?.to_vec());
                }
                self.frames.push(frame);
                Value::Null
            }
            "lm" => self.lm(Slots::from_value(arguments)?.slots)?.into_value(),
            "model_settings" => self.model.show_settings().into_value(),
            _ => {
                self.collect()?;
                let ranks = &self.slab.ranks;
                let layout =
                    String::from_utf8_lossy(&ranks.gather(self.stepper.layout().as_bytes())?[0]).into_owned();
                let bytes = ranks.total(self.bytes())?;
                Summary {
                    steps: self.steps,
                    step: self.tables.step,
                    molecules: ranks.total(self.held.count)?,
                    layout,
                    bytes,
                }
                .into_value()
            }
        })
    }
}
