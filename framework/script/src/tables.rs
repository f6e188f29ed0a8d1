//! Tables: columns, rows, filtering, sorting, grouping and joining.

use std::any::TypeId;

use consort_formats::{Array, Data, Datum, Table};
use consort_sdk::{Error, Result};
use rhai::Dynamic;

use crate::arithmetic::is_single;
use crate::arrays::{Rows, compare_rows, index, order, rows};
use crate::bindings::{Bindings, any, known};
use crate::convert::{items, options, text, to_datum, to_dynamic};
use crate::statistics::Statistic;

pub fn register(bindings: &mut Bindings) {
    let table = TypeId::of::<Table>();
    bindings.engine.register_type_with_name::<Table>("table");
    bindings.iterate(|table: Table| (0..table.rows()).map(move |number| row(&table, number)));
    bindings.raw("index$get$", &[table, any()], |_, arguments| {
        pick(&known(arguments[0]), arguments[1]).map(to_dynamic)
    });
    bindings.changing("index$set$", &[table, any(), any()], |_, arguments| {
        let name = arguments[1].as_immutable_string_ref().map(|name| name.to_string());
        let name =
            name.map_err(|_| Error::input("a table is changed by column").help("write table.charge[3] = …"))?;
        set(known(arguments[0]), &name, &to_datum(arguments[2])?)
            .map(|changed| *arguments[0] = Dynamic::from(changed))
    });
    bindings.raw("filter", &[any(), any()], |_, arguments| {
        if arguments[1].is_fnptr() {
            return Err(
                Error::input("`filter` takes a mask here").help("write table.filter(table.charge > 0.e)")
            );
        }
        match to_datum(arguments[0])? {
            Datum::Table(table) => pick(&table, arguments[1]),
            other => index(&other.array()?, arguments[1]),
        }
        .map(to_dynamic)
    });
    bindings.function("table", 0..=1, |given| {
        given.first().map_or(Ok(Table::default()), Datum::table).map(Datum::Table)
    });
    bindings.function("len", 1..=1, |given| match &given[0] {
        Datum::Table(table) => Ok(Datum::Integer(table.rows() as i64)),
        other if is_single(other) => Err(other.mismatch("an array or a table")),
        other => Ok(Datum::Integer(other.array()?.rows() as i64)),
    });
    bindings.function("concat", 2..=2, |given| match given {
        [Datum::Table(top), Datum::Table(bottom)] => concat(top, bottom).map(Datum::Table),
        [Datum::List(first), Datum::List(second)] => {
            Ok(Datum::List([first.clone(), second.clone()].concat()))
        }
        _ => Array::concatenate(&[given[0].array()?, given[1].array()?]).map(Datum::Array),
    });

    let mut define = |name, arity: usize, body: fn(Table, &[Datum]) -> Result<Table>| {
        let types = [vec![table], vec![any(); arity]].concat();
        bindings.typed(name, &types, move |given| body(given[0].table()?, &given[1..]).map(Datum::Table));
    };
    define("with_column", 2, |table, given| set(table, text(&given[0])?, &given[1]));
    define("select", 1, |table, given| {
        Table::new(names(&given[0])?.into_iter().zip(columns(&table, &given[0])?.into_iter().cloned()))
    });
    define("rename", 2, |table, given| {
        let (old, new) = (text(&given[0])?, text(&given[1])?);
        if table.column(old).and(Ok(table.columns().iter().any(|(name, _)| name == new && name != old)))? {
            return Err(Error::input(format!("the table already has a column `{new}`")));
        }
        let renamed = table.columns().iter().enumerate().map(|(place, (name, column))| {
            (if Some(place) == table.position(old) { new } else { name }, column.clone())
        });
        Table::new(renamed)
    });
    for arity in 1..=2 {
        define("sorted", arity, |table, given| {
            let mut rows = order(&columns(&table, &given[0])?)?;
            match options(given.get(1), ["descending"])? {
                [Datum::Bool(true)] => rows.reverse(),
                [Datum::Bool(false) | Datum::Null] => {}
                [other] => return Err(other.mismatch("true or false")),
            }
            Ok(table.take(&rows))
        });
    }
    define("group", 2, |table, given| group(&table, &given[0], &given[1]));
    define("join", 2, |table, given| join(&table, &given[0].table()?, &given[1]));
    bindings.typed("sort", &[table, any()], |_| {
        Err(Error::input("a table is not sorted in place").help("write table = table.sorted(\"name\")"))
    });
    bindings.typed("columns", &[table], |given| {
        Ok(Datum::List(
            given[0].table()?.columns().iter().map(|(name, _)| Datum::Text(name.clone())).collect(),
        ))
    });
    bindings.typed("contains", &[table, any()], |given| {
        Ok(Datum::Bool(given[0].table()?.position(text(&given[1])?).is_some()))
    });
}

fn row(table: &Table, row: usize) -> Datum {
    Datum::Map(table.columns().iter().map(|(name, column)| (name.clone(), column.value(row))).collect())
}

fn pick(table: &Table, selector: &Dynamic) -> Result<Datum> {
    if let Ok(name) = selector.as_immutable_string_ref() {
        return match table.column(&name) {
            Err(_) if name.as_str() == "len" => Ok(Datum::Integer(table.rows() as i64)),
            column => column.cloned().map(Datum::Array),
        };
    }
    Ok(match rows(selector, table.rows())? {
        Rows::One(number) => row(table, number),
        Rows::Many(rows) => Datum::Table(table.take(&rows)),
    })
}

/// A single value fills the column.
fn set(mut table: Table, name: &str, values: &Datum) -> Result<Table> {
    let column = if is_single(values) && !table.columns().is_empty() {
        values.array()?.take(&vec![0; table.rows()])
    } else {
        values.array()?
    };
    let name = table.position(name).map_or(name, |place| &table.columns()[place].0).to_owned();
    table.set(&name, column).map(|()| table)
}

fn names(datum: &Datum) -> Result<Vec<String>> {
    items(datum).iter().map(|name| text(name).map(str::to_owned)).collect()
}

fn columns<'a>(table: &'a Table, named: &Datum) -> Result<Vec<&'a Array>> {
    names(named)?.iter().map(|name| table.column(name)).collect()
}

fn concat(top: &Table, bottom: &Table) -> Result<Table> {
    if top.columns().is_empty() {
        return Ok(bottom.clone());
    }
    bottom.columns().iter().try_for_each(|(name, _)| top.column(name).map(drop))?;
    let joined = |(name, column): &(String, Array)| {
        let both = Array::concatenate(&[column.clone(), bottom.column(name)?.clone()]);
        Ok((name.clone(), both.map_err(|error| error.within(format!("`{name}`")))?))
    };
    Table::new(top.columns().iter().map(joined).collect::<Result<Vec<_>>>()?)
}

/// The rows that share each key, in order of first appearance.
fn groups(keys: &[&Array]) -> Result<Vec<Vec<usize>>> {
    let same = |&a: &usize, &b: &usize| keys.iter().all(|key| compare_rows(key, a, b).is_eq());
    let mut groups: Vec<_> = order(keys)?.chunk_by(same).map(<[usize]>::to_vec).collect();
    groups.sort_by_key(|rows| rows[0]);
    Ok(groups)
}

/// A row for each key. `wanted` maps a column to a statistic; with `"count"` it names a new column.
fn group(table: &Table, by: &Datum, wanted: &Datum) -> Result<Table> {
    let Datum::Map(wanted) = wanted else {
        return Err(wanted.mismatch("a map such as #{ charge: \"sum\" }"));
    };
    let keys = columns(table, by)?;
    let groups = groups(&keys)?;
    let firsts: Vec<_> = groups.iter().map(|rows| rows[0]).collect();
    let mut grouped = Table::new(names(by)?.into_iter().zip(keys.iter().map(|key| key.take(&firsts))))?;
    for (name, how) in wanted {
        if grouped.position(name).is_some() {
            return Err(Error::input(format!("`{name}` is a key, so it cannot hold a statistic"))
                .help("for a count, choose a new name"));
        }
        let column = match text(how)? {
            "count" => Array::column(Data::Integer(groups.iter().map(|rows| rows.len() as i64).collect())),
            "first" => table.column(name)?.take(&firsts),
            how => Statistic::named(how)?.of_groups(table.column(name)?, &groups)?,
        };
        grouped.set(name, column)?;
    }
    Ok(grouped)
}

/// Each pair of rows with equal keys, in the order of the left table.
fn join(left: &Table, right: &Table, on: &Datum) -> Result<Table> {
    let pairs = columns(left, on)?.into_iter().zip(columns(right, on)?);
    let keys = pairs
        .map(|(ours, theirs)| Array::concatenate(&[ours.clone(), theirs.clone()]))
        .collect::<Result<Vec<_>>>()?;
    let mut matches = Vec::new();
    for rows in groups(&keys.iter().collect::<Vec<_>>())? {
        let (ours, theirs) = rows.split_at(rows.partition_point(|&row| row < left.rows()));
        consort_formats::memory::room_for(
            "the joined table",
            &[matches.len() + ours.len() * theirs.len()],
            64,
        )?;
        matches.extend(ours.iter().flat_map(|&a| theirs.iter().map(move |&b| (a, b - left.rows()))));
    }
    matches.sort_unstable();
    let (ours, theirs): (Vec<_>, Vec<_>) = matches.into_iter().unzip();
    let (mut joined, on) = (left.take(&ours), names(on)?);
    for (name, column) in
        right.columns().iter().filter(|(name, _)| !on.iter().any(|key| key.eq_ignore_ascii_case(name)))
    {
        if left.position(name).is_some() {
            return Err(Error::input(format!("both tables have a column `{name}`"))
                .help("rename one, or leave it out with select"));
        }
        joined.set(name, column.take(&theirs))?;
    }
    Ok(joined)
}
