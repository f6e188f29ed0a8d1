//! Grids, points, meshes and fields that a script makes itself.

use std::any::TypeId;
use std::rc::Rc;

use consort_formats::{Array, Data, Datum, Table};
use consort_host::time::Simulation;
use consort_host::{Elements, Member, element_for};
use consort_sdk::manifest::{Field, Values};
use consort_sdk::units::Unit;
use consort_sdk::{Centring, ElementType, Error, Grid, Points, Result, Support};
use rhai::Dynamic;

use crate::arrays::{AXES, component_names};
use crate::bindings::{Bindings, Call, any, data, known};
use crate::convert::{choice, count, flag, items, options, text, to_datum, to_dynamic};
use crate::fields::{Derivation, FieldHandle};
use crate::lower::Term;
use crate::selection::{Assigned, Selection};
use crate::session::Session;
use crate::time::SimulationHandle;

const KINDS: [Values; 3] = [Values::Real, Values::Whole, Values::Flag];

type Builder = fn(&Member, &[Datum]) -> Result<()>;

pub fn register(bindings: &mut Bindings) {
    for (kind, needed, build) in [("grid", 1, grid as Builder), ("points", 1, points), ("mesh", 2, mesh)] {
        for arity in needed..=needed + 1 {
            bindings.raw(
                kind,
                &[vec![TypeId::of::<SimulationHandle>()], vec![any(); arity]].concat(),
                move |call, arguments| {
                    let (simulation, like) = (
                        known::<SimulationHandle>(arguments[0]).get()?,
                        arguments[1].read_lock::<FieldHandle>().map(|field| field.clone()),
                    );
                    simulation.may_arrange(&format!("make a {kind}"))?;
                    let mut given = match like.filter(|_| kind == "grid") {
                        Some(field) => {
                            [vec![call.session.once("grid", || grid_of(&field))?], data(&arguments[2..])?]
                                .concat()
                        }
                        None => data(&arguments[1..])?,
                    };
                    let name = given.drain(needed..).next();
                    // It is built apart first, so that a refused one leaves nothing behind.
                    build(&*Simulation::new(&call.session.runtime).add(kind, None, None)?, &given)?;
                    let member = simulation.core.add(kind, name.as_ref().map(text).transpose()?, None)?;
                    build(&member, &given)?;
                    Ok(Dynamic::from(Selection::whole(call.session, &simulation, member, Some(kind))))
                },
            );
        }
    }
}

/// An empty array that has a field's grid.
fn grid_of(field: &FieldHandle) -> Result<Datum> {
    let mut marker = Array::column(Data::F64(Vec::new()));
    marker.grid = Some(
        field
            .elements()?
            .grid()?
            .ok_or_else(|| Error::input(format!("{} lies on no grid", field.label())))?
            .into(),
    );
    Ok(Datum::Array(marker))
}

/// One value for all three axes, or two or three of which a missing z is `third`.
fn per_axis<T: Copy>(given: &Datum, third: Option<T>, read: impl Fn(&Datum) -> Result<T>) -> Result<[T; 3]> {
    match items(given).iter().map(read).collect::<Result<Vec<_>>>()?[..] {
        [all] => Ok([all; 3]),
        [x, y] => Ok([x, y, third.unwrap_or(x)]),
        [x, y, z] => Ok([x, y, z]),
        _ => Err(given.mismatch("one to three values")),
    }
}

fn length_unit(unit: &Unit) -> Result<Unit> {
    consort_host::binding::factor(unit, &Unit::parse("m")?, None).map(|_| unit.clone())
}

fn grid(member: &Member, given: &[Datum]) -> Result<()> {
    if let Datum::Array(Array { grid: Some(grid), .. }) = &given[0] {
        member.add_support("grid", Support::Grid((**grid).clone()));
        return Ok(());
    }
    let [counts, spacing, origin, periodic, centring] =
        options(given.first(), ["counts", "spacing", "origin", "periodic", "centring"])?;
    let named = |name: &'static str| move |error: Error| error.within(format!("`{name}`")).parameter(name);
    let unit = spacing.array().and_then(|spacing| length_unit(&spacing.unit)).map_err(named("spacing"))?;
    let length = |datum: &Datum| {
        datum
            .quantity()
            .and_then(|own| Ok(own.value * consort_host::binding::factor(&own.unit, &unit, Some(own.value))?))
    };
    let flat = items(&counts).len() == 2;
    let (counts, spacing) = (
        per_axis(&counts, Some(1), count).map_err(named("counts"))?,
        per_axis(&spacing, None, length).map_err(named("spacing"))?,
    );
    let centring = choice(&centring, "centring", [("cell", Centring::Cell), ("node", Centring::Node)])?
        .unwrap_or(Centring::Cell);
    let origin = match origin {
        Datum::Null => spacing.map(|step| if centring == Centring::Cell { 0.5 * step } else { 0.0 }),
        given => per_axis(&given, Some(0.0), length).map_err(named("origin"))?,
    };
    if counts.iter().any(|count| !(1..1 << 31).contains(count))
        || !spacing.iter().all(|&step| step > 0.0)
        || !spacing.iter().chain(&origin).all(|value| value.is_finite())
    {
        return Err(Error::input(
            "a grid needs 1 to 2 billion elements along each axis, a spacing above zero and a finite origin",
        ));
    }
    let periodic = per_axis(&periodic, Some(false), |own| flag(own, "periodic"))?;
    member.add_support(
        "grid",
        Support::Grid(Grid {
            centring,
            periodic,
            flat,
            ..Grid::regular(origin, spacing, counts, &unit.to_string())
        }),
    );
    Ok(())
}

/// A table's x, y and perhaps z as vectors, in the unit of x.
fn positions(table: &Table) -> Result<Array> {
    let unit = length_unit(&table.column("x")?.unit).map_err(|error| error.within("`x`"))?;
    let axis = |name| match table.column(name) {
        Err(_) if name == "z" => Ok(vec![0.0; table.rows()]),
        column => Ok(column?.to(&unit)?.numbers()?.into_owned()),
    };
    let axes = AXES.into_iter().map(axis).collect::<Result<Vec<_>>>()?;
    Ok(Array::new(
        Data::F64((0..table.rows()).flat_map(|row| axes.iter().map(move |axis| axis[row])).collect()),
        &[table.rows(), 3],
    )
    .with_unit(unit))
}

fn as_table(given: &Datum) -> Result<Table> {
    match given {
        Datum::List(rows) if !matches!(rows.first(), Some(Datum::Map(_))) => {
            Datum::Array(given.array()?).table()
        }
        other => other.table(),
    }
}

fn kind_of(values: &Array) -> Values {
    match values.data() {
        Data::Bool(_) => Values::Flag,
        Data::Integer(_) if values.unit.is_none() => Values::Whole,
        _ => Values::Real,
    }
}

/// The columns that become fields, with those fields' names.
fn data_columns(table: &Table) -> impl Iterator<Item = (&str, &Array)> {
    let columns = table.columns().iter().filter(|(name, column)| {
        !(column.is_text() || AXES.iter().any(|axis| name.eq_ignore_ascii_case(axis)))
    });
    columns.map(|(name, column)| (if name == "id" { "given_id" } else { name.as_str() }, column))
}

fn points(member: &Member, given: &[Datum]) -> Result<()> {
    let table = as_table(&given[0])?;
    let ids = Some("id".to_owned());
    member.add_support(
        "points",
        Support::Points(Points { count: 0, positions: "position".into(), ids, ..Points::default() }),
    );
    member.add_field(
        Field::output("id", "points", "", "Counted from 0, and never used twice").values(Values::Whole),
        ElementType::I64,
    )?;
    let position =
        Field::state("position", "points", &positions(&table)?.unit.to_string(), "Where the points are");
    member.add_field(position.components(&AXES), ElementType::F64)?;
    for (name, column) in data_columns(&table) {
        member.add_field(
            Field::state(name, "points", &column.unit.to_string(), "").values(kind_of(column)),
            element_for(kind_of(column)),
        )?;
    }
    append(member, &table)
}

fn append(member: &Member, table: &Table) -> Result<()> {
    let (contents, mut used) = (member.contents()?, Vec::new());
    let parts = |field: &Field| {
        field.components.iter().map(|part| format!("{}_{part}", field.name)).collect::<Vec<_>>()
    };
    contents
        .fields
        .iter()
        .for_each(|field| used.extend(parts(field).into_iter().chain([field.name.clone()])));
    if let Some((name, _)) = data_columns(table).find(|(name, _)| used.iter().all(|own| own != name)) {
        return Err(Error::unknown("field", name, used.iter().map(String::as_str)).within(&member.name));
    }
    let column = |name: &str| {
        data_columns(table).find(|(own, _)| *own == name).map(|(_, column)| Datum::Array(column.clone()))
    };
    let kept: Vec<_> = (0..contents.supports.first().map_or(0, |(_, support)| support.shape()[0])).collect();
    member.replace_points(&kept, table.rows(), |field| {
        match parts(field).iter().map(|part| column(part)).collect::<Option<Vec<_>>>() {
            _ if field.name == "position" => positions(table).map(Some),
            Some(parts) if !parts.is_empty() => Ok(Some(Datum::List(parts).array()?.transpose(&[1, 0]))),
            _ => column(&field.name).map(|column| column.array()).transpose(),
        }
    })
}

/// Points that belong to no simulation, at which to sample.
pub fn loose_points(session: &Session, given: &Datum) -> Result<Elements> {
    let (member, places) =
        (Simulation::new(&session.runtime).add("points", None, None)?, positions(&as_table(given)?)?);
    points(&member, &[Datum::Array(places)])?;
    Ok(Elements { member, support: "points".into() })
}

fn mesh(member: &Member, given: &[Datum]) -> Result<()> {
    let (nodes, cells, mut corners) = (positions(&as_table(&given[0])?)?, items(&given[1]), Vec::new());
    for (number, cell) in cells.iter().enumerate() {
        let mut own = items(cell).iter().map(Datum::integer).collect::<Result<Vec<_>>>()?;
        own.pop_if(|last| *last == -1);
        if !(3..=4).contains(&own.len()) || own.iter().any(|&node| !(0..nodes.rows() as i64).contains(&node))
        {
            return Err(Error::input(format!(
                "cell {number} is {cell}, and needs three or four of the {} nodes, counted from 0",
                nodes.rows()
            )));
        }
        corners.extend(own.into_iter().chain([-1]).take(4));
    }
    member.add_support(
        "mesh",
        Support::Mesh { count: cells.len(), nodes: "nodes".into(), corners: "corners".into(), crs: None },
    );
    member.add_support("nodes", Support::points(nodes.rows(), "nodes"));
    member.add_field(
        Field::output("nodes", "nodes", &nodes.unit.to_string(), "Where the nodes are").components(&AXES),
        ElementType::F64,
    )?;
    member.add_field(
        Field::output("corners", "mesh", "", "Each cell's nodes")
            .components(&["a", "b", "c", "d"])
            .values(Values::Whole),
        ElementType::I64,
    )?;
    member.fill("nodes", &nodes)?;
    member.fill("corners", &Array::new(Data::Integer(corners), &[cells.len(), 4]))
}

pub fn add_points(call: &Call, _: &str, selection: Selection, arguments: &[&mut Dynamic]) -> Result<Dynamic> {
    let table = as_table(&to_datum(arguments[1])?)?;
    call.session
        .once("add points", || append(&selection.member, &table).map(|()| Datum::Null))
        .map(to_dynamic)
}

/// Gives how many went.
pub fn remove_points(selection: &Selection) -> Result<Dynamic> {
    let remove = || {
        let ones = selection.ones()?;
        if selection.member.declaration("remove").is_ok_and(|field| field.action) {
            let count = selection.may_use(&ones.formula).and_then(|()| ones.count())?;
            let mut lowering = selection.lowering(ones.over(), true)?;
            lowering.write(&selection.member, "remove", &Term::literal(true))?;
            return selection
                .perform(&lowering.into_operation()?, "remove")
                .map(|()| Datum::Integer(count as i64));
        }
        let all = 0..ones.over().support()?.shape()[0];
        let gone = selection
            .may_use(&ones.formula)
            .and_then(|()| ones.rows())?
            .unwrap_or_else(|| all.clone().collect());
        let kept: Vec<_> = all.filter(|row| gone.binary_search(row).is_err()).collect();
        selection.member.replace_points(&kept, 0, |_| Ok(None)).map(|()| Datum::Integer(gone.len() as i64))
    };
    selection.session.once("remove points", remove).map(to_dynamic)
}

pub fn add_field(call: &Call, _: &str, selection: Selection, arguments: &[&mut Dynamic]) -> Result<Dynamic> {
    let (session, name, start) = (call.session, to_datum(arguments[1])?, Assigned::new(call, arguments, 2)?);
    session.may_arrange("add a field")?;
    selection.simulation.upgrade().map(|own| own.may_arrange("add a field")).transpose()?;
    let [precision, extensive] = options(data(&arguments[3..])?.first(), ["precision", "extensive"])?;
    if !selection.filters.is_empty() {
        return Err(Error::input("a field belongs to all the elements")
            .help("add it first, and then set it for the selection"));
    }
    // Its support, unit, components and kind.
    let sample = session.once("a new field", || {
        let (elements, example, components) = match &start {
            Assigned::Datum(datum) => {
                let (elements, array) = (selection.elements(None)?, datum.array()?);
                let shape = elements.support()?.shape();
                let width = match array.shape().strip_prefix(&shape[..]).filter(|_| {
                    !matches!(datum, Datum::List(_)) || array.shape().len() > 1 || array.rows() > 3
                }) {
                    Some(rest) => rest.first().copied(),
                    None => (!crate::arithmetic::is_single(datum))
                        .then_some(array.shape()[array.shape().len() - 1]),
                };
                array.numbers()?;
                (
                    elements,
                    (kind_of(&array), array.unit.clone()),
                    width.map(component_names).unwrap_or_default(),
                )
            }
            Assigned::Field(field) => field
                .expression()
                .and_then(|own| Ok((selection.elements(None)?, (own.kind, own.unit), own.components)))?,
            Assigned::Closure(closure) => selection
                .field(Derivation::Map(Rc::clone(closure), None))
                .expression()
                .map(|own| (own.over().clone(), (own.kind, own.unit), own.components))?,
        };
        let kind = Datum::Integer(KINDS.iter().take_while(|&&kind| kind != example.0).count() as i64);
        let words = [elements.support.to_string(), example.1.to_string()].into_iter().chain(components);
        Ok(Datum::List(words.map(Datum::Text).chain([kind]).collect()))
    })?;
    let mut sample = items(&sample);
    let kind = KINDS[count(&sample.pop().unwrap_or_default())?];
    let words: Vec<_> = sample.iter().map(Datum::to_string).collect();
    let (element, kind) =
        match choice(&precision, "precision", [("f32", ElementType::F32), ("f64", ElementType::F64)])? {
            Some(element) if kind != Values::Flag => (element, Values::Real),
            _ => (element_for(kind), kind),
        };
    let field = Field::state(text(&name)?, &words[0], &words[1], "").values(kind);
    selection.member.add_field(
        Field { components: words[2..].to_vec(), extensive: flag(&extensive, "extensive")?, ..field },
        element,
    )?;
    let label = format!("add_field ({})", call.place());
    session.once("set", || selection.assign(text(&name)?, &start, &label).map(|()| Datum::Null))?;
    Ok(Dynamic::from(selection.named(text(&name)?)))
}
