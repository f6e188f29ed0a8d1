//! Refuses the slips in an SBML model that the reader would pass over, and so run another model than was meant.

use std::collections::BTreeSet;

use consort_sdk::{Error, Result};
use roxmltree::Node;

use super::mathml::{at, children, wrong};

/// What any element may have.
const COMMON: [&str; 4] = ["id", "name", "metaid", "sboTerm"];
const FLAGS: [&str; 6] =
    ["boundaryCondition", "constant", "fast", "hasOnlySubstanceUnits", "initialValue", "reversible"];

/// The elements that one may hold, in any version, where the reader looks for them by name.
fn parts_of(tag: &str) -> Option<&'static str> {
    Some(match tag {
        "model" => {
            "listOfFunctionDefinitions listOfUnitDefinitions listOfCompartmentTypes listOfSpeciesTypes \
             listOfCompartments listOfSpecies listOfParameters listOfInitialAssignments listOfRules \
             listOfConstraints listOfReactions listOfEvents"
        }
        "unitDefinition" => "listOfUnits",
        "listOfRules" => "algebraicRule assignmentRule rateRule",
        "reaction" => "listOfReactants listOfProducts listOfModifiers kineticLaw",
        "speciesReference" => "stoichiometryMath",
        "kineticLaw" => "math listOfParameters listOfLocalParameters",
        "event" => "trigger delay priority listOfEventAssignments",
        _ => return None,
    })
}

/// The same for attributes, where one that is missing has a default.
fn attributes_of(tag: &str) -> Option<&'static str> {
    Some(match tag {
        "model" => "substanceUnits timeUnits volumeUnits areaUnits lengthUnits extentUnits conversionFactor",
        "unit" => "kind exponent scale multiplier offset",
        "compartment" => "size units spatialDimensions constant outside compartmentType",
        "species" => {
            "compartment initialAmount initialConcentration substanceUnits spatialSizeUnits \
             hasOnlySubstanceUnits boundaryCondition constant charge speciesType conversionFactor"
        }
        "reaction" => "reversible fast compartment",
        "speciesReference" => "species stoichiometry constant",
        "trigger" => "initialValue persistent",
        _ => return None,
    })
}

pub fn check(model: Node) -> Result<()> {
    let (mut waiting, mut names, mut rules) = (vec![model], BTreeSet::new(), Vec::new());
    while let Some(node) = waiting.pop() {
        check_attributes(node)?;
        waiting.extend(parts(node)?.into_iter().rev());
        let is_global = node.parent_element().and_then(|list| list.parent_element()) == Some(model);
        match (node.tag_name().name(), node.attribute("id").map(str::trim)) {
            ("species" | "parameter" | "compartment" | "functionDefinition", Some(id))
                if is_global && !names.insert(id) =>
            {
                return Err(wrong(node, format!("`{id}` is declared twice")).help("give each its own `id`"));
            }
            ("speciesReference", id) => names.extend(id),
            ("assignmentRule" | "rateRule", _) => rules.push(node),
            _ => {}
        }
    }
    let mut ruled = BTreeSet::new();
    for rule in rules {
        let Some(name) = rule.attribute("variable").map(str::trim) else { continue };
        if !names.contains(name) {
            return Err(at(rule, Error::unknown("variable", name, names)));
        } else if !ruled.insert(name) {
            return Err(wrong(rule, format!("`{name}` has two rules")).help("keep one"));
        }
    }
    Ok(())
}

/// An element's own parts, without its notes or what packages add.
fn parts<'a, 'b>(node: Node<'a, 'b>) -> Result<Vec<Node<'a, 'b>>> {
    let (tag, mut seen) = (node.tag_name(), BTreeSet::new());
    let is_core = |own: &Node| {
        own.tag_name().namespace() == tag.namespace()
            && !matches!(own.tag_name().name(), "notes" | "annotation")
    };
    let parts: Vec<_> = children(node).filter(is_core).collect();
    let Some(known) = parts_of(tag.name()).map(str::split_whitespace) else { return Ok(parts) };
    for &part in &parts {
        let name = part.tag_name().name();
        if !known.clone().any(|own| own == name) {
            return Err(at(part, Error::unknown("element", name, known)));
        } else if !tag.name().starts_with("listOf") && !seen.insert(name) {
            return Err(wrong(part, format!("<{}> has a second <{name}>", tag.name())).help("join the two"));
        }
    }
    Ok(parts)
}

fn check_attributes(node: Node) -> Result<()> {
    let Some(known) = attributes_of(node.tag_name().name()) else { return Ok(()) };
    let known = known.split_whitespace().chain(COMMON);
    for own in node.attributes().filter(|own| own.namespace().is_none()) {
        let (name, value) = (own.name(), own.value().trim());
        if !known.clone().any(|own| own == name) {
            return Err(at(node, Error::unknown("attribute", name, known)));
        } else if FLAGS.contains(&name) && !matches!(value, "true" | "false" | "1" | "0") {
            return Err(wrong(node, format!("`{name}` is \"{value}\"")).help("write \"true\" or \"false\""));
        }
    }
    if node.has_attribute("initialAmount") && node.has_attribute("initialConcentration") {
        return Err(
            wrong(node, "a species has both `initialAmount` and `initialConcentration`").help("keep one")
        );
    }
    Ok(())
}
