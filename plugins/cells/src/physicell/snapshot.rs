//! A MultiCellDS snapshot: an XML file that names MATLAB v4 matrices, with a column for each cell or voxel.

use consort_sdk::units::Unit;
use consort_sdk::{Array, Error, Given, Host, Named, Path, Result};
use roxmltree::{Document, Node};

use super::{Import, at, names, number};
use crate::params::{CellsParams, SubstanceParams};
use crate::types::MOST_TYPES;

/// PhysiCell's labels, with the first of their rows, and our columns.
const OF_CELLS: [(&str, usize, &str); 12] = [
    ("ID", 0, "id"),
    ("position", 0, "position"),
    ("total_volume", 0, "volume"),
    ("dead", 0, "dead"),
    ("death_rates", 0, "death_rate"),
    ("death_rates", 1, "necrosis_rate"),
    ("cell_cell_adhesion_strength", 0, "adhesion"),
    ("cell_cell_repulsion_strength", 0, "repulsion"),
    ("relative_maximum_adhesion_distance", 0, "adhesion_range"),
    ("persistence_time", 0, "persistence"),
    ("migration_bias", 0, "bias"),
    ("motility_vector", 0, "heading"),
];
const OF_SUBSTANCES: [(&str, &str); 6] = [
    ("secretion_rates", "secretion"),
    ("uptake_rates", "uptake"),
    ("saturation_densities", "saturation"),
    ("net_export_rates", "export"),
    ("internalized_total_substrates", "content"),
    ("chemotactic_sensitivities", "chemotaxis"),
];
/// Custom data follow the last of these that a version has.
const LAST_STANDARD: [&str; 3] = ["damage_repair_rate", "transformation_rates", "motility_reserved"];

struct Matrix {
    rows: usize,
    values: Vec<f64>,
}

impl Matrix {
    fn row(&self, row: usize) -> Vec<f64> {
        self.values.iter().skip(row).step_by(self.rows).copied().collect()
    }
}

struct Snapshot<'a> {
    host: &'a Host,
    path: &'a str,
}

impl Snapshot<'_> {
    fn error(&self, node: Node, cause: impl std::fmt::Display) -> Error {
        at(self.path, node.document().text_pos_at(node.range().start).row as usize, cause)
    }

    fn find<'a>(&self, within: Node<'a, 'a>, tag: &str) -> Result<Node<'a, 'a>> {
        let missing = || {
            self.error(within, format!("<{}> has no <{tag}>", within.tag_name().name()))
                .help("give the XML file of a PhysiCell snapshot")
        };
        within.descendants().find(|node| node.has_tag_name(tag)).ok_or_else(missing)
    }

    fn numbers(&self, within: Node, tag: &str) -> Result<Vec<f64>> {
        let node = self.find(within, tag)?;
        let numbers: Option<Vec<_>> =
            node.text().unwrap_or_default().split_whitespace().map(number).collect();
        numbers
            .filter(|own| !own.is_empty())
            .ok_or_else(|| self.error(node, format!("expected numbers in <{tag}>")))
    }

    fn whole(&self, node: Node, attribute: &str) -> Result<usize> {
        let whole = node.attribute(attribute).and_then(|text| text.trim().parse::<u32>().ok());
        whole
            .map(|own| own as usize)
            .ok_or_else(|| self.error(node, format!("expected a whole number as `{attribute}`")))
    }

    /// The matrix in the file that a node names, which lies beside the XML.
    fn matrix(&self, node: Node) -> Result<Matrix> {
        let name = std::path::Path::new(self.find(node, "filename")?.text().unwrap_or_default().trim());
        let path = std::path::Path::new(self.path)
            .with_file_name(name.file_name().unwrap_or_default())
            .display()
            .to_string();
        let bytes = self.host.read_bytes(&Path(path.clone()))?;
        let words: Vec<_> =
            bytes.as_chunks().0.iter().take(5).map(|word| u32::from_le_bytes(*word) as usize).collect();
        let [0, rows @ (1..), columns, 0, name] = words[..] else {
            return Err(Error::input(format!("{path}: this is no MATLAB version 4 matrix of doubles")));
        };
        match bytes.get(20 + name..).filter(|values| Some(values.len()) == (8 * rows).checked_mul(columns)) {
            Some(values) => Ok(Matrix {
                rows,
                values: values.as_chunks().0.iter().map(|value| f64::from_le_bytes(*value)).collect(),
            }),
            None => Err(Error::input(format!("{path}: its size does not fit its {rows} × {columns} values"))
                .help("copy it again")),
        }
    }

    /// Gives the parameters the grid and the substances that they lack, and names those in the file's order.
    fn substances(&self, domain: Node, params: &mut CellsParams) -> Result<Vec<String>> {
        let (corners, matrix) =
            (self.numbers(domain, "bounding_box")?, self.matrix(self.find(domain, "data")?)?);
        let [x, y, z] = ["x_coordinates", "y_coordinates", "z_coordinates"]
            .map(|tag| self.numbers(domain, tag).map(|own| own.len()));
        let (counts @ [nx, ny, nz], mut names) = ([x?, y?, z?], Vec::new());
        let variables: Vec<_> = domain.descendants().filter(|node| node.has_tag_name("variable")).collect();
        if corners.len() != 6
            || matrix.rows != 4 + variables.len()
            || matrix.values.len() != matrix.rows * nx * ny * nz
        {
            return Err(self.error(domain, "the grid and the substances do not fit the matrix of levels"));
        } else if params.dimensions == 2 && nz > 1 {
            return Err(
                self.error(domain, format!("this snapshot has {nz} layers of voxels, and `dimensions` is 2"))
            );
        }
        params.low.get_or_insert_with(|| Array::new(&corners[..3], &[3]));
        params.high.get_or_insert_with(|| Array::new(&corners[3..], &[3]));
        params.spacing.get_or_insert_with(|| {
            Array::new(&[0, 1, 2].map(|k| (corners[k + 3] - corners[k]) / counts[k] as f64), &[3])
        });
        for (row, variable) in (4..).zip(variables) {
            let (name, levels) =
                (names::word(variable.attribute("name").unwrap_or_default()), matrix.row(row));
            let turned: Vec<_> =
                (0..levels.len()).map(|n| levels[(n % nz * ny + n / nz % ny) * nx + n / nz / ny]).collect();
            let initial = Given::array(Array::new(&turned, &counts), Unit::default());
            let [diffusivity, decay] =
                ["diffusion_coefficient", "decay_rate"].map(|tag| match self.numbers(variable, tag)?[0] {
                    rate if rate >= 0.0 => Ok(rate),
                    _ => Err(self.error(variable, format!("<{tag}> is negative"))),
                });
            match params.substances.0.iter_mut().find(|own| own.0 == name) {
                Some((_, given)) => {
                    (given.diffusivity, given.decay) =
                        (given.diffusivity.or(Some(diffusivity?)), given.decay.or(Some(decay?)));
                    if given.initial == Given::Nothing {
                        given.initial = initial;
                    }
                }
                None => {
                    let own = SubstanceParams {
                        diffusivity: Some(diffusivity?),
                        decay: Some(decay?),
                        initial,
                        boundary: Given::Nothing,
                        faces: Named(Vec::new()),
                    };
                    params.substances.0.push((name.clone(), own));
                }
            }
            names.push(name);
        }
        Ok(names)
    }
}

pub fn read(host: &Host, path: &str, params: &mut CellsParams) -> Result<Import> {
    let (own, text) = (Snapshot { host, path }, host.read_text(&Path(path.to_owned()))?);
    consort_sdk::xml::check_depth(&text).map_err(|error| error.within(path))?;
    let document = Document::parse(&text)
        .map_err(|error| at(path, error.pos().row as usize, format!("this is not XML: {error}")))?;
    let root = document.root_element();
    let substances = own.substances(own.find(own.find(root, "microenvironment")?, "domain")?, params)?;
    let is_ours =
        |node: &Node| node.has_tag_name("simplified_data") && node.attribute("source") == Some("PhysiCell");
    let data = root
        .descendants()
        .find(is_ours)
        .ok_or_else(|| own.error(root, "there is no <simplified_data> from PhysiCell"))?;
    let (matrix, mut labels) = (own.matrix(data)?, Vec::new());
    for label in data.descendants().filter(|node| node.has_tag_name("label")) {
        let (first, size) = (own.whole(label, "index")?, own.whole(label, "size")?);
        if first + size > matrix.rows {
            return Err(own.error(
                label,
                format!("this label lies beyond the {} rows of the cells' matrix", matrix.rows),
            ));
        }
        labels.push((label.text().unwrap_or_default().trim(), first, size));
    }
    let row = |name: &str, part: usize| {
        labels.iter().find(|own| own.0 == name && part < own.2).map(|own| matrix.row(own.1 + part))
    };
    let needed =
        |name: &str, part| row(name, part).ok_or_else(|| own.error(data, format!("no label is `{name}`")));
    [("ID", 0), ("position", 2), ("total_volume", 0)]
        .into_iter()
        .try_for_each(|(name, part)| needed(name, part).map(drop))?;

    let mut columns = Vec::new();
    for (label, first, name) in OF_CELLS {
        let parts = 0..if matches!(name, "position" | "heading") { 3 } else { 1 };
        columns.extend(parts.filter_map(|part| Some((name.to_owned(), part, row(label, first + part)?))));
    }
    for ((label, ending), (place, name)) in OF_SUBSTANCES
        .iter()
        .flat_map(|own| substances.iter().enumerate().map(move |substance| (own, substance)))
    {
        columns.extend(row(label, place).map(|values| (format!("{name}_{ending}"), 0, values)));
    }
    // These count only while a flag is raised.
    for (label, flag, name) in
        [("migration_speed", "is_motile", "speed"), ("current_death_model", "dead", "necrotic")]
    {
        let product = |(values, flags): (Vec<f64>, Vec<f64>)| {
            values.iter().zip(flags).map(|(value, flag)| value * flag).collect()
        };
        columns.extend(row(label, 0).zip(row(flag, 0)).map(|both| (name.to_owned(), 0, product(both))));
    }
    columns.extend(row("damage", 0).map(|values| ("damage".to_owned(), 0, values)));
    let custom = labels
        .iter()
        .rposition(|label| LAST_STANDARD.contains(&label.0))
        .map_or(labels.len(), |last| last + 1);
    for &(name, first, size) in &labels[custom..] {
        let name =
            |part: usize| if size == 1 { format!("custom:{name}") } else { format!("custom:{name}_{part}") };
        columns.extend((0..size).map(|part| (name(part), 0, matrix.row(first + part))));
    }

    let (mut kinds, mut types) = (needed("cell_type", 0)?, Vec::new());
    for node in data.descendants().filter(|node| node.has_tag_name("type")) {
        types.push((own.whole(node, "ID")? as f64, node.text().unwrap_or_default().trim().to_owned()));
    }
    let has_named_types = !types.is_empty();
    if !has_named_types {
        let highest = kinds.iter().copied().fold(0.0, f64::max).min(MOST_TYPES as f64) as usize;
        types.extend((0..=highest).map(|kind| (kind as f64, kind.to_string())));
    }
    for kind in &mut kinds {
        *kind = types
            .iter()
            .position(|own| own.0 == *kind)
            .ok_or_else(|| own.error(data, format!("a cell has the unknown type {kind}")))?
            as f64;
    }
    let towards: Option<Vec<_>> =
        (0..types.len()).map(|other| row("cell_adhesion_affinities", other)).collect();
    if let Some(towards) = towards.filter(|_| {
        params.types.is_none() && params.law.is_none_or(|law| law == crate::params::Law::Physicell)
    }) {
        // Each type's first cell speaks for it.
        let of = |n: usize| {
            kinds
                .iter()
                .position(|&kind| kind == (n / types.len()) as f64)
                .map_or(1.0, |cell| towards[n % types.len()][cell].max(0.0))
        };
        params.affinity.get_or_insert_with(|| {
            Array::new(&(0..types.len().pow(2)).map(of).collect::<Vec<_>>(), &[types.len(); 2])
        });
    }
    columns.push(("type".to_owned(), 0, kinds));
    if let Some((name, ..)) = columns.iter().find(|own| own.2.iter().any(|value| !value.is_finite())) {
        return Err(Error::input(format!("{path}: a cell's `{name}` is not finite")));
    }
    Ok(Import {
        path: path.to_owned(),
        types: types.into_iter().map(|own| own.1).collect(),
        columns,
        lines: Vec::new(),
        has_named_types,
    })
}
