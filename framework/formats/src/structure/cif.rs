//! mmCIF: the atoms and cell of the first data block that has them.

use consort_sdk::Result;

use super::site::{self, Site};
use crate::cell::Cell;
use crate::file::Input;
use crate::{Table, number};

#[derive(Clone, Copy)]
struct Token<'a> {
    text: &'a str,
    line: usize,
    quoted: bool,
}

/// One category's item names, and its values row by row.
#[derive(Default)]
struct Category<'a> {
    names: Vec<&'a str>,
    values: Vec<Token<'a>>,
}

pub fn read(input: &Input) -> Result<Table> {
    let text = input.text()?;
    let atoms = Category::find(input, &text, "_atom_site.")?;
    if atoms.values.is_empty() {
        return Err(input
            .error("there are no `_atom_site` rows")
            .help("check that this is an mmCIF structure"));
    }
    // The authors' names and numbers are those of the PDB file.
    let either = |item: &str| ["auth", "label"].map(|side| atoms.place(&format!("{side}_{item}")));
    let [name, resname, chain, resid] = ["atom_id", "comp_id", "asym_id", "seq_id"].map(either);
    let [id, alternate, insertion, occupancy, bfactor, element, model] = [
        "id",
        "label_alt_id",
        "pdbx_PDB_ins_code",
        "occupancy",
        "B_iso_or_equiv",
        "type_symbol",
        "pdbx_PDB_model_num",
    ]
    .map(|item| [atoms.place(item)]);
    let axes = ["Cartn_x", "Cartn_y", "Cartn_z"].map(|item| (item, [atoms.place(item)]));

    let (mut sites, mut first_model, mut several) = (Vec::new(), None, false);
    for row in atoms.values.chunks(atoms.names.len()) {
        let text = |places: &[Option<usize>]| {
            places.iter().flatten().find_map(|&place| row[place].value()).unwrap_or_default()
        };
        if *first_model.get_or_insert(text(&model)) != text(&model) {
            several = true;
            continue;
        }
        let refuse = |item: &str, text: &str| {
            let cause =
                if text.is_empty() { "is missing".into() } else { format!("`{text}` is not a number") };
            input
                .error_at(row[0].line, format!("the atom's {item} {cause}"))
                .help("check that the row has one value for each `_atom_site` column")
        };
        let value =
            |item, places: &[_]| number::parse(text(places)).ok_or_else(|| refuse(item, text(places)));
        let optional =
            |item, places: &[_]| if text(places).is_empty() { Ok(f64::NAN) } else { value(item, places) };
        let [x, y, z] = axes.map(|(item, places)| value(item, &places));
        sites.push(Site {
            serial: text(&id).parse().unwrap_or(0),
            name: text(&name),
            alternate: text(&alternate),
            resname: text(&resname),
            chain: text(&chain),
            resid: match text(&resid) {
                "" => 0,
                resid => resid.parse().map_err(|_| refuse("seq_id", resid))?,
            },
            insertion: text(&insertion),
            position: [x?, y?, z?],
            occupancy: optional("occupancy", &occupancy)?,
            bfactor: optional("B_iso_or_equiv", &bfactor)?,
            segment: "",
            element: text(&element),
        });
    }
    if several {
        site::warn_of_models(input);
    }
    site::table(input, sites)
}

pub fn cell(input: &Input) -> Result<Option<Cell>> {
    let text = input.text()?;
    let cell = Category::find(input, &text, "_cell.")?;
    let items = ["length_a", "length_b", "length_c", "angle_alpha", "angle_beta", "angle_gamma"];
    let texts = items.map(|item| cell.values.get(cell.place(item)?)?.value());
    if texts[..3] == [None; 3] {
        return Ok(None);
    }
    // The dictionary's default angle is 90°, and a number may end in its uncertainty, as in 49.0(2).
    let parse = |k: usize| number::parse(texts[k].or((k >= 3).then_some("90"))?.split('(').next()?);
    site::cell(std::array::from_fn(|k| parse(k).unwrap_or(f64::NAN))).map_err(|cause| {
        input.error_at(cell.values[0].line, cause).help("check the `_cell` lengths and angles")
    })
}

impl<'a> Token<'a> {
    /// A bare `.` or `?` stands for none.
    fn value(&self) -> Option<&'a str> {
        (self.quoted || !matches!(self.text, "." | "?")).then_some(self.text)
    }

    fn after(&self, prefix: &str) -> Option<&'a str> {
        let (start, rest) = self.text.split_at_checked(prefix.len())?;
        (!self.quoted && start.eq_ignore_ascii_case(prefix)).then_some(rest)
    }
}

impl<'a> Category<'a> {
    /// Whether it is written as a loop or as pairs of name and value.
    fn find(input: &Input, text: &'a str, prefix: &str) -> Result<Self> {
        let (mut found, mut inside, mut last_line) = (Self::default(), false, 0);
        scan(input, text, |token| {
            if let Some(name) = token.after(prefix) {
                found.names.push(name);
                (inside, last_line) = (true, token.line);
            } else if token.after("data_").is_some() && !found.names.is_empty() {
                return false;
            } else if ["_", "loop_", "save_", "stop_"].iter().any(|word| token.after(word).is_some()) {
                inside = false;
            } else if inside {
                found.values.push(token);
                last_line = token.line;
            }
            true
        })?;
        if !found.values.len().is_multiple_of(found.names.len()) {
            return Err(input
                .error_at(last_line, format!("the values of `{prefix}*` end partway through a row"))
                .help("check that the file is whole, and that no row lacks a value"));
        }
        Ok(found)
    }

    fn place(&self, item: &str) -> Option<usize> {
        self.names.iter().position(|name| name.eq_ignore_ascii_case(item))
    }
}

/// Gives each token to `visit`, until that says no more.
fn scan<'a>(input: &Input, text: &'a str, mut visit: impl FnMut(Token<'a>) -> bool) -> Result<()> {
    let mut lines = text.lines().zip(1..);
    while let Some((mut rest, mut line)) = lines.next() {
        let unclosed = |line, what| {
            input.error_at(line, format!("this {what} is never closed")).help("check that the file is whole")
        };
        if let Some(text) = rest.strip_prefix(';') {
            visit(Token { text: text.trim(), line, quoted: true });
            (rest, line) =
                lines.find(|(rest, _)| rest.starts_with(';')).ok_or_else(|| unclosed(line, "text field"))?;
            rest = &rest[1..];
        }
        loop {
            rest = rest.trim_start();
            let (text, quoted);
            (text, rest, quoted) = match rest.chars().next() {
                None | Some('#') => break,
                Some(quote @ ('\'' | '"')) => {
                    // A quote closes only before a blank: 'O5'' is one name.
                    let closes = |&end: &usize| {
                        end > 0 && rest[end + 1..].chars().next().is_none_or(char::is_whitespace)
                    };
                    let end = rest.match_indices(quote).map(|(end, _)| end).find(closes);
                    let end = end.ok_or_else(|| unclosed(line, "quote"))?;
                    (&rest[1..end], &rest[end + 1..], true)
                }
                Some(_) => {
                    let (word, later) = rest.split_once(char::is_whitespace).unwrap_or((rest, ""));
                    (word, later, false)
                }
            };
            if !visit(Token { text, line, quoted }) {
                return Ok(());
            }
        }
    }
    Ok(())
}
