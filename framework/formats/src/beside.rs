//! Files that belong to another and lie beside it.

use std::path::{Path, PathBuf};

use consort_geo::Crs;
use consort_sdk::Result;

use crate::Datum;
use crate::file::{Input, folder_of, format_of};

/// Opens a file on a reader's behalf, so that the run can record it.
pub type Open<'a> = &'a dyn Fn(&Path) -> Result<Input>;

/// The file `name` in the folder of `main`, in any letter case and perhaps gzipped.
pub fn find(main: &Path, name: &str) -> Option<PathBuf> {
    let exact = main.with_file_name(name);
    let others = || {
        let wanted = name.to_lowercase();
        let names =
            folder_of(main).read_dir().ok()?.filter_map(|entry| entry.ok()?.file_name().into_string().ok());
        let alike = names.filter(|own| {
            own.to_lowercase().strip_prefix(&wanted).is_some_and(|end| matches!(end, "" | ".gz"))
        });
        alike.min().map(|own| main.with_file_name(own))
    };
    if exact.is_file() { Some(exact) } else { others() }
}

/// `dem.prj` for `dem.asc` or `dem.asc.gz`.
pub fn name(main: &Path, extension: &str) -> String {
    let zipped = main.extension().is_some_and(|own| own.eq_ignore_ascii_case("gz"));
    let plain = if zipped { main.with_extension("") } else { main.to_owned() };
    format!("{}.{extension}", plain.file_stem().unwrap_or_default().display())
}

/// The coordinate system in the `.prj` file, if there is one.
pub fn read_prj(main: &Input, open: Open) -> Result<Option<Crs>> {
    let Some(path) = find(&main.path, &name(&main.path, "prj")) else { return Ok(None) };
    let input = open(&path)?;
    let text = input.text()?;
    if text.trim().is_empty() {
        tracing::warn!("{} is empty, so there is no coordinate system", path.display());
        return Ok(None);
    }
    Crs::parse(&text).map(Some).map_err(|error| error.within(path.display()))
}

/// The name and the contents of the `.prj` that goes with an output, if it needs one.
pub fn prj_for(output: &Path, datum: &Datum) -> Result<Option<(PathBuf, String)>> {
    let text = match (&*format_of(output), datum) {
        ("asc", Datum::Array(map)) => map.grid.as_ref().and_then(|grid| grid.crs.clone()),
        ("2dm", Datum::Map(mesh)) => {
            mesh.iter().find(|(key, crs)| key == "crs" && *crs != Datum::Null).map(|(_, crs)| crs.to_string())
        }
        _ => None,
    };
    let Some(crs) = text.as_deref().map(Crs::parse).transpose()? else { return Ok(None) };
    let wkt = crs.wkt();
    if wkt.is_none() {
        tracing::warn!("{} has no .prj: Consort cannot spell {crs} as WKT", output.display());
    }
    Ok(wkt.map(|wkt| (output.with_extension("prj"), wkt)))
}
