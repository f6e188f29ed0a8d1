//! GeoJSON, as a list of shapes with their properties.

use consort_geo::Crs;
use consort_sdk::units::Unit;
use consort_sdk::{Error, Result};
use serde_json::Value as Json;

use crate::file::Input;
use crate::make::map_of;
use crate::text::excerpt;
use crate::{Array, Data, Datum, Quantity, json};

struct Shape {
    geometry: &'static str,
    parts: Vec<Vec<[f64; 2]>>,
    properties: Datum,
}

pub fn read(input: &Input) -> Result<Datum> {
    // The JSON reader's error names the line.
    let root: Json = serde_json::from_str(&input.text()?)
        .map_err(|error| json::read(input).err().unwrap_or_else(|| input.error(error)))?;
    let path = input.path.display();
    let features = match (&*kind(&root), &root["features"]) {
        ("featurecollection", Json::Array(features)) => &features[..],
        ("featurecollection", other) => return Err(misfit("a list of `features`", other).within(path)),
        _ => std::slice::from_ref(&root),
    };
    let (mut shapes, mut empty) = (Vec::new(), 0);
    for (feature, number) in features.iter().zip(1..) {
        let (before, bare) = (shapes.len(), kind(feature) != "feature" && feature.get("geometry").is_none());
        let properties =
            feature.get("properties").filter(|own| own.is_object()).map_or(Datum::Map(Vec::new()), plain);
        add(if bare { feature } else { &feature["geometry"] }, &properties, &mut shapes)
            .map_err(|error| error.within(format!("{path}: feature {number}")))?;
        empty += usize::from(shapes.len() == before);
    }
    if empty > 0 {
        tracing::warn!("{path}: {empty} of {} features have no geometry, and are left out", features.len());
    }

    let mut points = shapes.iter().flat_map(|shape| shape.parts.iter().flatten());
    let outside = points.find(|[x, y]| x.abs() > 360.0 || y.abs() > 90.0);
    let crs = match (declared_crs(&root["crs"]).map_err(|error| error.within(&path))?, outside) {
        (Some(crs), Some([x, y])) if crs.is_geographic() => {
            return Err(input
                .error(format!("its `crs` is in degrees, but ({x}, {y}) is not a longitude and a latitude"))
                .help("give it its true system: ogr2ogr -a_srs EPSG:CODE OUT.geojson IN.geojson"));
        }
        (None, Some(_)) => {
            tracing::warn!("{path} has no `crs` and is not in degrees: its coordinates are taken as metres");
            None
        }
        (crs, _) => Some(crs.unwrap_or_else(Crs::wgs84)),
    };
    let unit = Unit::parse(if crs.as_ref().is_some_and(Crs::is_geographic) { "deg" } else { "m" })?;
    let factor = crs.as_ref().map_or(1.0, Crs::metres_per_unit);
    let part = |points: &Vec<[f64; 2]>| {
        let values = points.as_flattened().iter().map(|value| value * factor).collect();
        Datum::Array(Array::new(Data::F64(values), &[points.len(), 2]).with_unit(unit.clone()))
    };
    let shape = |shape: Shape| {
        map_of([
            ("geometry", Datum::Text(shape.geometry.into())),
            ("parts", Datum::List(shape.parts.iter().map(part).collect())),
            ("crs", crs.as_ref().map_or(Datum::Null, |crs| Datum::Text(crs.text().into()))),
            ("properties", shape.properties),
        ])
    };
    Ok(Datum::List(shapes.into_iter().map(shape).collect()))
}

fn kind(object: &Json) -> String {
    object["type"].as_str().unwrap_or_default().to_lowercase()
}

fn misfit(expected: &str, found: &Json) -> Error {
    Error::input(format!("expected {expected}, found `{}`", excerpt(&found.to_string())))
        .help("check that this is GeoJSON; `ogr2ogr OUT.geojson IN` converts other formats")
}

/// The member that the standard of 2008 had, and GDAL still writes.
fn declared_crs(member: &Json) -> Result<Option<Crs>> {
    let crs = match (member, &member["properties"]["name"], &member["properties"]["code"]) {
        (Json::Null, ..) => return Ok(None),
        (Json::String(name), ..) | (_, Json::String(name), _) => Crs::parse(name),
        (.., Json::Number(code)) => Crs::parse(&format!("EPSG:{code}")),
        _ => Err(misfit("a `crs` with a name such as EPSG:32756", member)),
    };
    crs.map(Some)
}

/// Unlike a `.json` file, properties give `value` and `unit` no meaning.
fn plain(json: &Json) -> Datum {
    match json {
        Json::Null => Datum::Null,
        Json::Bool(flag) => Datum::Bool(*flag),
        Json::Number(number) => {
            let real = || Datum::Number(Quantity::plain(number.as_f64().unwrap_or(f64::NAN)));
            number.as_i64().map_or_else(real, Datum::Integer)
        }
        Json::String(text) => Datum::Text(text.clone()),
        Json::Array(items) => Datum::List(items.iter().map(plain).collect()),
        Json::Object(entries) => map_of(entries.iter().map(|(name, item)| (name, plain(item)))),
    }
}

fn add(object: &Json, properties: &Datum, shapes: &mut Vec<Shape>) -> Result<()> {
    // Also how many lists lie around a position, and the fewest positions in a part.
    let (geometry, depth, fewest) = match &*kind(object) {
        _ if object.is_null() => return Ok(()),
        "geometrycollection" => {
            return list(&object["geometries"])?
                .iter()
                .try_for_each(|member| add(member, properties, shapes));
        }
        "point" => ("point", 0, 1),
        "multipoint" => ("point", 1, 1),
        "linestring" => ("line", 1, 2),
        "multilinestring" => ("line", 2, 2),
        "polygon" => ("polygon", 2, 3),
        "multipolygon" => ("polygon", 3, 3),
        _ => return Err(misfit("a geometry such as a Polygon", object)),
    };
    let mut parts = Vec::new();
    collect(&object["coordinates"], depth, fewest, &mut parts)?;
    shapes.extend((!parts.is_empty()).then(|| Shape { geometry, parts, properties: properties.clone() }));
    Ok(())
}

fn collect(coordinates: &Json, depth: usize, fewest: usize, parts: &mut Vec<Vec<[f64; 2]>>) -> Result<()> {
    let position = |json: &Json| match (json[0].as_f64(), json[1].as_f64()) {
        (Some(x), Some(y)) => Ok([x, y]),
        _ => Err(misfit("a position [x, y]", json)),
    };
    match (list(coordinates)?, depth) {
        ([], _) => {}
        (_, 0) => parts.push(vec![position(coordinates)?]),
        (items, 1) if items.len() < fewest => {
            return Err(misfit(&format!("{fewest} positions or more"), coordinates));
        }
        (items, 1) if fewest > 1 => parts.push(items.iter().map(position).collect::<Result<_>>()?),
        (items, _) => items.iter().try_for_each(|item| collect(item, depth - 1, fewest, parts))?,
    }
    Ok(())
}

fn list(json: &Json) -> Result<&[Json]> {
    json.as_array().map(Vec::as_slice).ok_or_else(|| misfit("a list", json))
}
