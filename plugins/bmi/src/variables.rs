//! A model's variables as fields.

use consort_sdk::manifest::{Field, Values};
use consort_sdk::units::Unit;
use consort_sdk::{Buffer, Contents, ElementType, Error, Host, Result, View, bytemuck};

use crate::binding::Model;
use crate::grids::Layout;
use crate::{Settings, units};

pub struct Variable {
    /// None for the positions of nodes.
    name: Option<String>,
    pub field: String,
    values: Buffer<u8>,
    view: View,
    pub is_output: bool,
    /// Whether the model may hold other values than the buffer.
    pub is_stale: bool,
}

impl Variable {
    /// The model would write past the buffer, or read past it.
    fn check_size(&self, model: &Model, name: &str) -> Result<()> {
        match model.variable_number(|table| table.get_var_nbytes, name) {
            Some(bytes) if usize::try_from(bytes) == Ok(self.values.len()) => Ok(()),
            _ => {
                Err(Error::failed(format!("the model's `{name}` has changed its size, which a field cannot")))
            }
        }
    }

    pub fn view(&mut self, model: &Model) -> Result<View> {
        if let Some(name) = self.name.as_ref().filter(|_| self.is_stale) {
            self.check_size(model, name)?;
            // An input need not be readable, and then keeps what it was given.
            let read = model.of_variable(|table| table.get_value, name, self.values.update()?);
            if read.is_none() && self.is_output {
                return Err(Error::failed(format!("the model's `get_value` failed for `{name}`")));
            }
        }
        self.is_stale = false;
        Ok(self.view)
    }

    pub fn send(&mut self, model: &Model) -> Result<()> {
        let name = self.name.as_deref().unwrap_or_default();
        self.check_size(model, name)?;
        let sent = model.of_variable(|table| table.set_value, name, self.values.update()?);
        sent.ok_or_else(|| Error::failed(format!("the model's `set_value` failed for `{name}`")))
    }
}

/// A compiler's options can change the width that a name stands for, so the model's own word on that counts.
fn element_of(name: &str, bytes: Option<std::ffi::c_int>) -> Option<ElementType> {
    let (usual, by_width) = match name {
        "double" | "float64" | "double precision" | "real*8" => (8, [ElementType::F32, ElementType::F64]),
        "float" | "float32" | "real" | "real*4" => (4, [ElementType::F32, ElementType::F64]),
        "int" | "int32" | "integer" => (4, [ElementType::I32, ElementType::I64]),
        "long" | "long long" | "int64" => (8, [ElementType::I32, ElementType::I64]),
        "unsigned int" | "uint32" => (4, [ElementType::U32, ElementType::U64]),
        _ => return None,
    };
    by_width.into_iter().find(|own| own.bytes() as i32 == bytes.filter(|&own| own > 0).unwrap_or(usual))
}

/// Asks a model for all its variables and their grids.
pub fn survey(host: &Host, model: &Model, settings: &Settings) -> Result<(Vec<Variable>, Contents)> {
    let inputs = model.names(|table| table.get_input_item_count, |table| table.get_input_var_names);
    let outputs = model.names(|table| table.get_output_item_count, |table| table.get_output_var_names);
    let (inputs, outputs) =
        inputs.zip(outputs).ok_or_else(|| Error::failed("the model does not name its variables"))?;
    let names = || inputs.iter().chain(outputs.iter().filter(|name| !inputs.contains(name)));
    if let Some((name, _)) = settings.units.0.iter().find(|(name, _)| names().all(|own| own != name)) {
        return Err(Error::unknown("variable", name, names().map(String::as_str)).parameter("units"));
    }
    let (mut variables, mut contents) = (Vec::<Variable>::new(), Contents::default());
    for name in names() {
        let kind = model.variable_text(|table| table.get_var_type, name).unwrap_or_default();
        let bytes = model
            .variable_number(|table| table.get_var_nbytes, name)
            .and_then(|own| usize::try_from(own).ok());
        let Some((element, bytes)) =
            element_of(&kind, model.variable_number(|table| table.get_var_itemsize, name))
                .zip(bytes)
                .filter(|own| own.1 > 0 && own.1 % own.0.bytes() == 0)
        else {
            host.warn(&format!(
                "bmi: `{name}` is left out: its type `{kind}` is no known number, or the model gives sizes that do not fit that"
            ));
            continue;
        };
        let count = bytes / element.bytes();
        let on_nodes =
            model.variable_text(|table| table.get_var_location, name).is_none_or(|own| own == "node");
        let grid = model.variable_number(|table| table.get_var_grid, name).filter(|_| on_nodes);
        let layout =
            grid.map_or(Ok(Layout::List(count)), |grid| Layout::of_nodes(model, grid, count, settings))?;
        if grid.is_some() && count > 1 && matches!(layout, Layout::List(_)) {
            host.warn(&format!(
                "bmi: `{name}` is a plain list, since its grid is not described or has another size"
            ));
        }
        let support = match (&layout, grid) {
            (Layout::List(_), _) | (_, None) => format!("list_of_{count}"),
            (_, Some(grid)) => format!("grid_{}", grid.unsigned_abs()),
        };
        if contents.supports.iter().all(|own| own.0 != support) {
            let field = format!("{support}_position");
            contents = contents.support(&support, layout.support(&field));
            if let Layout::Points(points) = &layout {
                let values = host.buffer_from(&field, bytemuck::cast_slice::<_, u8>(points))?;
                let view = View::strided(&values, ElementType::F64, 0, &[count, 3], &[3, 1]);
                contents = contents.field(
                    Field::output(&field, &support, "m", "Where its nodes are").components(&["x", "y", "z"]),
                );
                variables.push(Variable {
                    name: None,
                    field,
                    values,
                    view,
                    is_output: true,
                    is_stale: false,
                });
            }
        }
        let values = host.buffer(name, bytes)?;
        let view = match layout {
            Layout::Grid(grid) => View::strided(
                &values,
                element,
                0,
                &grid.counts,
                &[1, grid.counts[0], grid.counts[0] * grid.counts[1]],
            ),
            _ => View::strided(&values, element, 0, &[count], &[1]),
        };
        let field = name.replace(|c: char| !c.is_ascii_alphanumeric(), "_");
        if variables.iter().any(|own| own.field == field) {
            return Err(Error::failed(format!("two of the model's variables would be called `{field}`")));
        }
        let is_real = matches!(element, ElementType::F32 | ElementType::F64);
        contents = contents.field(Field {
            input: inputs.contains(name),
            output: outputs.contains(name),
            values: if is_real { Values::Real } else { Values::Whole },
            ..Field::output(
                &field,
                &support,
                &unit_of(host, model, name, settings)?,
                &format!("The model's {name}"),
            )
        });
        variables.push(Variable {
            name: Some(name.clone()),
            field,
            values,
            view,
            is_output: outputs.contains(name),
            is_stale: true,
        });
    }
    Ok((variables, contents))
}

fn unit_of(host: &Host, model: &Model, name: &str, settings: &Settings) -> Result<String> {
    if let Some((_, given)) = settings.units.0.iter().find(|own| own.0 == name) {
        return Unit::parse(given)
            .map(|_| given.clone())
            .map_err(|error| Error::from(error).parameter("units"));
    }
    let own = model.variable_text(|table| table.get_var_units, name).unwrap_or_default();
    Ok(units::translate(&own).unwrap_or_else(|| {
        host.warn(&format!(
            "bmi: the unit `{own}` of `{name}` is unknown, so it has bare numbers; `units` can give another"
        ));
        String::new()
    }))
}
