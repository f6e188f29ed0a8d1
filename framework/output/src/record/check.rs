//! What a declaration must meet before anything is written for it.

use std::collections::HashSet;

use consort_sdk::units::Unit;
use consort_sdk::{Error, Result};

use super::mesh::corners_of;
use super::{Declaration, Layout, calendar};

const LONGEST_NAME: usize = 120;
/// Of an array over plain axes, in a CSV file.
const MOST_COLUMNS: usize = 1024;

impl Declaration {
    pub(crate) fn check(&self) -> Result<()> {
        check_name(&self.name)?;
        if self.name == "time" {
            return Err(Error::input("`time` names the time axis").help("give the recording another name"));
        }
        self.check_parts().map_err(|error| error.within(format!("cannot record `{}`", self.name)))
    }

    fn check_parts(&self) -> Result<()> {
        for part in self.group.split('/').filter(|_| !self.group.is_empty()) {
            check_name(part)?;
            if part == "vtk" {
                return Err(Error::input("`vtk` names the folder of VTK files").help("choose another group"));
            }
        }
        self.calendar.as_deref().map(calendar::parse).transpose()?;
        distinct("component", &self.components)?;
        let values = self.shape().iter().try_fold(self.width(), |size, &count| size.checked_mul(count));
        let values = match values {
            Some(0) => return Err(Error::input("it has no values")),
            Some(values) if values < 1 << 48 => values,
            _ => return Err(Error::input("it has more values than any disk holds")),
        };
        let (vtk, csv) = match &self.layout {
            Layout::Scalar => (false, true),
            Layout::Labelled(labels) => distinct("label", labels).map(|()| (false, true))?,
            Layout::Index(axes) => {
                axes.iter()
                    .filter(|(name, _)| !name.is_empty())
                    .try_for_each(|(name, _)| check_name(name))?;
                (false, values <= MOST_COLUMNS)
            }
            Layout::Grid(grid) => {
                Unit::parse(&grid.unit)?;
                if !grid.steps.iter().flatten().chain(&grid.origin).all(|number| number.is_finite()) {
                    return Err(Error::input("its grid's origin or steps are not finite"));
                }
                (true, false)
            }
            Layout::Points { .. } => (true, true),
            Layout::Mesh { nodes, corners, .. } => {
                let sound = |cell| corners_of(cell).iter().all(|&node| (node as usize) < nodes.len());
                if let Some(cell) = corners.iter().position(|cell| !sound(cell)) {
                    return Err(Error::input(format!(
                        "cell {cell} does not join 3 or 4 of the mesh's nodes"
                    )));
                }
                (true, false)
            }
        };
        if self.formats.vtk && !vtk {
            return Err(Error::input("VTK needs a grid, a mesh or points").help("record it as Zarr or CSV"));
        }
        if self.formats.csv && !csv {
            return Err(Error::input(format!(
                "CSV holds numbers, probes, points and plain arrays of up to {MOST_COLUMNS} values"
            ))
            .help("record it as Zarr, or record a sum or probes of it"));
        }
        Ok(())
    }
}

/// A name must serve for a file and for a Zarr array.
fn check_name(name: &str) -> Result<()> {
    if name.is_empty()
        || name.len() > LONGEST_NAME
        || name.starts_with('.')
        || name.starts_with("__")
        || name == "zarr.json"
        || name.contains(|c: char| c.is_control() || "/\\".contains(c))
    {
        return Err(Error::input(format!(
            "`{}` cannot name a recording, an axis or a group",
            name.escape_debug()
        ))
        .help(format!("use up to {LONGEST_NAME} letters, digits and underscores")));
    }
    Ok(())
}

fn distinct(what: &str, names: &[String]) -> Result<()> {
    let mut seen = HashSet::new();
    match names.iter().find(|name| !seen.insert(*name)) {
        Some(name) => {
            Err(Error::input(format!("the {what} `{name}` comes twice")).help("give each its own name"))
        }
        None => Ok(()),
    }
}
