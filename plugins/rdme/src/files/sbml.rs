//! The core of SBML, levels 2 and 3.

use std::collections::{BTreeMap, HashMap, HashSet};

use consort_sdk::{Error, Host, Result};
use roxmltree::{Document, Node};

use super::mathml::{Scope, at, child, children, number, unsupported, wrong};
use super::{Model, schema};
use crate::network::expr::{Expr, Op};
use crate::network::{Event, Network, Reaction};

const MOLE: f64 = 6.022_140_76e23;

/// The items of one of an element's lists.
fn list<'a, 'b>(owner: Node<'a, 'b>, name: &str) -> impl Iterator<Item = Node<'a, 'b>> + use<'a, 'b> {
    child(owner, name)
        .into_iter()
        .flat_map(children)
        .filter(|own| !matches!(own.tag_name().name(), "notes" | "annotation"))
}

fn text<'a>(node: Node<'a, '_>, name: &str) -> Result<&'a str> {
    node.attribute(name)
        .map(str::trim)
        .ok_or_else(|| wrong(node, format!("<{}> has no `{name}`", node.tag_name().name())))
}

fn value(node: Node, name: &str, usual: f64) -> Result<f64> {
    node.attribute(name).map_or(Ok(usual), |text| number(node, text))
}

fn flag(node: Node, name: &str, usual: bool) -> bool {
    node.attribute(name).map_or(usual, |text| matches!(text.trim(), "true" | "1"))
}

struct Reader<'a, 'b> {
    model: Node<'a, 'b>,
    scope: Scope<'a, 'b>,
    network: Network,
    /// For each name that can be set: its species or constant, and that for one of what the name means.
    targets: BTreeMap<&'a str, (Expr, Expr)>,
    /// The species that reactions leave alone.
    fixed: HashSet<&'a str>,
    /// The litres of each species' compartment.
    volumes: HashMap<usize, Expr>,
}

pub fn read(host: &Host, source: &str) -> Result<Model> {
    consort_sdk::xml::check_depth(source)?;
    let document = Document::parse(source).map_err(|error| {
        if error == roxmltree::Error::DtdDetected {
            return Error::input("it has a <!DOCTYPE>, which SBML does not use").help("delete that");
        }
        Error::input(format!("it is neither HDF5 nor well-formed XML: {error}"))
            .help("check that it is a whole SBML or .lm file")
    })?;
    let root = document.root_element();
    let model = child(root, "model")
        .filter(|_| root.tag_name().name() == "sbml")
        .ok_or_else(|| wrong(root, "it has no <sbml> with a <model>"))?;
    if !matches!(root.attribute("level"), Some("2" | "3")) {
        return Err(unsupported(root, "this level of SBML", "save the model at level 2 or 3"));
    } else if let Some(package) =
        root.attributes().find(|own| own.name() == "required" && own.value() == "true")
    {
        return Err(unsupported(
            root,
            &format!("the package {}", package.namespace().unwrap_or_default()),
            "save the model as plain SBML",
        ));
    } else if let Some(own) = model.descendants().find(|own| own.has_attribute("conversionFactor")) {
        return Err(unsupported(own, "`conversionFactor`", "put it in the kinetic laws"));
    }
    schema::check(model)?;
    let (scope, network, targets, fixed, volumes) = Default::default();
    let mut reader = Reader { model, scope, network, targets, fixed, volumes };
    reader.scope.time_unit = reader.unit(model.attribute("timeUnits"), "time")?.unwrap_or(1.0);
    let substance = reader.unit(model.attribute("substanceUnits"), "substance")?;
    if substance.is_none() && list(model, "listOfSpecies").any(|own| !own.has_attribute("substanceUnits")) {
        host.warn("the SBML model gives no unit of substance, so its amounts are taken as molecules");
    }
    reader.declarations(substance.unwrap_or(1.0))?;
    reader.rules()?;
    let extent = reader.unit(model.attribute("extentUnits"), "substance")?.or(substance).unwrap_or(1.0);
    list(model, "listOfReactions")
        .try_for_each(|own| reader.reaction(own, extent, root.attribute("level") == Some("2")))?;
    list(model, "listOfEvents").try_for_each(|own| reader.event(own))?;
    let are_plain = [
        reader.scope.time_unit,
        extent,
        substance.unwrap_or(1.0),
        reader.unit(model.attribute("volumeUnits"), "volume")?.unwrap_or(1.0),
    ] == [1.0; 4];
    reader.network.constants.iter_mut().for_each(|own| own.is_foreign = !are_plain);
    Ok(Model { network: reader.network, space: None, settings: vec![("time_unit", reader.scope.time_unit)] })
}

impl<'a, 'b> Reader<'a, 'b> {
    /// A unit in molecules, litres or seconds. Level 2 has `usual` ones, which a model may define.
    fn unit(&self, name: Option<&str>, usual: &str) -> Result<Option<f64>> {
        let base = |kind: &str| match kind {
            "item" | "dimensionless" | "litre" | "liter" | "second" => Some(1.0),
            "mole" | "avogadro" => Some(MOLE),
            "metre" | "meter" => Some(10.0),
            _ => None,
        };
        let name = name.unwrap_or(usual);
        let Some(definition) =
            list(self.model, "listOfUnitDefinitions").find(|own| own.attribute("id") == Some(name))
        else {
            return if name == usual || base(name).is_some() {
                Ok(base(name))
            } else {
                Err(wrong(self.model, format!("the unit `{name}` is not known"))
                    .help("define it in <listOfUnitDefinitions>, from moles, items, litres or seconds"))
            };
        };
        let part = |own: Node| {
            let size = base(text(own, "kind")?).ok_or_else(|| {
                unsupported(own, &format!("a {usual} in this unit"), "use moles, items, litres and seconds")
            })?;
            Ok((size * value(own, "multiplier", 1.0)? * 10f64.powf(value(own, "scale", 0.0)?))
                .powf(value(own, "exponent", 1.0)?))
        };
        list(definition, "listOfUnits").map(part).product::<Result<f64>>().map(Some)
    }

    fn constant(&mut self, node: Node<'a, 'b>, attribute: &str, usual: f64) -> Result<Expr> {
        let name = text(node, "id")?;
        if !self.scope.rules.contains_key(name) {
            self.network
                .define(name, false, value(node, attribute, usual)?.into())
                .map_err(|error| at(node, error))?;
            let own = self.network.meaning(name)?;
            self.scope.symbols.insert(name, own.clone());
            self.targets.insert(name, (own, 1.0.into()));
        }
        Ok(self.scope.symbols.get(name).cloned().unwrap_or(Expr::Time))
    }

    fn declarations(&mut self, substance: f64) -> Result<()> {
        let model = self.model;
        for own in list(model, "listOfFunctionDefinitions") {
            self.scope.functions.insert(text(own, "id")?, own);
        }
        for own in list(model, "listOfRules").filter(|own| own.tag_name().name() == "assignmentRule") {
            self.scope.rules.insert(text(own, "variable")?, own);
        }
        list(model, "listOfParameters")
            .try_for_each(|own| self.constant(own, "value", f64::NAN).map(drop))?;
        let (mut sizes, is_single) = (HashMap::new(), list(model, "listOfCompartments").count() == 1);
        for own in list(model, "listOfCompartments") {
            let (name, mut size) = (text(own, "id")?, self.constant(own, "size", 1.0)?);
            let litres = self
                .unit(own.attribute("units").or(model.attribute("volumeUnits")), "volume")?
                .unwrap_or(1.0);
            if let Some(&rule) = self.scope.rules.get(name) {
                size = self.scope.formula(rule, &[])?;
            } else if let (Expr::Constant(place), true) = (&size, is_single) {
                self.network.volume = Some((*place, litres));
            }
            sizes.insert(
                name,
                (
                    size.clone(),
                    if own.has_attribute("size") { size * litres.into() } else { f64::NAN.into() },
                ),
            );
        }
        let mut derived = Vec::new();
        for own in list(model, "listOfSpecies") {
            let (name, is_amount) = (text(own, "id")?, flag(own, "hasOnlySubstanceUnits", false));
            let molecules = Expr::from(
                own.attribute("substanceUnits")
                    .map_or(Ok(None), |name| self.unit(Some(name), "substance"))?
                    .unwrap_or(substance),
            );
            let compartment =
                sizes.get(text(own, "compartment")?).or(sizes.values().next().filter(|_| is_single));
            let (size, litres) = compartment
                .cloned()
                .ok_or_else(|| wrong(own, format!("the compartment of `{name}` is not declared")))?;
            let per_unit = if is_amount { molecules.clone() } else { molecules.clone() * size.clone() };
            if let Some(&rule) = self.scope.rules.get(name) {
                derived.push((name, rule, per_unit));
                self.fixed.insert(name);
                continue;
            }
            let initial = match own.has_attribute("initialConcentration") {
                true => size * value(own, "initialConcentration", 0.0)?.into(),
                false => value(own, "initialAmount", f64::NAN)?.into(),
            };
            self.network.define(name, true, initial * molecules).map_err(|error| at(own, error))?;
            let count = self.network.meaning(name)?;
            self.scope.symbols.insert(
                name,
                if per_unit == 1.0.into() { count.clone() } else { count.clone() / per_unit.clone() },
            );
            self.targets.insert(name, (count, per_unit));
            self.volumes.insert(self.network.find_species(name)?, litres);
            self.fixed.extend(
                (flag(own, "boundaryCondition", false) || flag(own, "constant", false)).then_some(name),
            );
        }
        for (name, rule, per_unit) in derived {
            self.network.derived.push((name.to_owned(), self.scope.formula(rule, &[])? * per_unit));
        }
        Ok(())
    }

    /// What an element's formula sets, and to what.
    fn assignment(&self, node: Node, attribute: &str) -> Result<(Expr, Expr)> {
        let name = text(node, attribute)?;
        let unknown = || {
            at(node, Error::unknown("species, parameter or compartment", name, self.targets.keys().copied()))
        };
        let (target, per_unit) = self.targets.get(name).cloned().ok_or_else(unknown)?;
        Ok((target, self.scope.formula(node, &[])? * per_unit))
    }

    fn rules(&mut self) -> Result<()> {
        for own in list(self.model, "listOfInitialAssignments") {
            match self.assignment(own, "symbol")? {
                (Expr::Species(place), value) => self.network.species[place].initial = value,
                (Expr::Constant(place), value) => self.network.constants[place].initial = value,
                _ => unreachable!("only those are targets"),
            }
        }
        let rules = || list(self.model, "listOfRules");
        if let Some(own) = rules().find(|own| own.tag_name().name() == "algebraicRule") {
            return Err(unsupported(
                own,
                "an algebraic rule",
                "solve it for one variable, as an assignment rule",
            ));
        }
        let rates: Vec<_> = rules()
            .filter(|own| own.tag_name().name() == "rateRule")
            .map(|own| Ok((own, self.assignment(own, "variable")?)))
            .collect::<Result<_>>()?;
        for (own, (target, rate)) in &rates {
            let is_moving = |leaf: &Expr| *leaf == Expr::Time || rates.iter().any(|other| other.1.0 == *leaf);
            if self.targets[text(*own, "variable")?].1.has(&is_moving) {
                return Err(unsupported(
                    *own,
                    "a rate rule for a concentration in a growing compartment",
                    "give the rate of its amount",
                ));
            }
            self.network.rate_rules.push((target.clone(), rate.clone() / self.scope.time_unit.into()));
        }
        Ok(())
    }

    fn side(&self, reaction: Node, name: &str) -> Result<Vec<(usize, u32)>> {
        let mut side = Vec::new();
        for own in list(reaction, name) {
            let (species, times) = (text(own, "species")?, value(own, "stoichiometry", 1.0)?);
            let is_ruled = own.attribute("id").is_some_and(|id| self.scope.rules.contains_key(id));
            if child(own, "stoichiometryMath").is_some()
                || is_ruled
                || times.fract() != 0.0
                || !(0.0..=1e6).contains(&times)
            {
                return Err(unsupported(
                    own,
                    "a stoichiometry that is fractional, negative or a formula",
                    "scale the reaction to whole numbers",
                ));
            } else if !self.fixed.contains(species) && times > 0.0 {
                side.push((
                    self.network.find_species(species).map_err(|error| at(own, error))?,
                    times as u32,
                ));
            }
        }
        Ok(side)
    }

    fn reaction(&mut self, node: Node, extent: f64, is_level_2: bool) -> Result<()> {
        let name = text(node, "id")?;
        if flag(node, "fast", false) {
            return Err(unsupported(
                node,
                &format!("the `fast` reaction `{name}`"),
                "give it a large rate constant",
            ));
        }
        let kinetics =
            child(node, "kineticLaw").ok_or_else(|| wrong(node, format!("`{name}` has no kinetic law")))?;
        let locals = list(kinetics, "listOfLocalParameters").chain(list(kinetics, "listOfParameters"));
        let locals = locals
            .map(|own| Ok((text(own, "id")?, number(own, text(own, "value")?)?.into())))
            .collect::<Result<Vec<_>>>()?;
        let (law, left, right) = (
            self.scope.formula(kinetics, &locals)?,
            self.side(node, "listOfReactants")?,
            self.side(node, "listOfProducts")?,
        );
        let compartment =
            left.iter().chain(&right).next().map_or(f64::NAN.into(), |own| self.volumes[&own.0].clone());
        let mut ways = vec![(name.to_owned(), [&left[..], &right], law.clone())];
        if let Some([forwards, backwards]) = split(&law).filter(|_| flag(node, "reversible", is_level_2)) {
            ways = vec![
                (name.to_owned(), [&left, &right], forwards),
                (format!("{name}, backwards"), [&right, &left], backwards),
            ];
        }
        // The first version of level 2 lets a law have units of its own.
        let own_unit = |attribute, usual| {
            kinetics.attribute(attribute).map_or(Ok(None), |name| self.unit(Some(name), usual))
        };
        let scale = own_unit("substanceUnits", "substance")?.unwrap_or(extent)
            / own_unit("timeUnits", "time")?.unwrap_or(self.scope.time_unit);
        for (name, sides, law) in ways {
            let own = Reaction::new(name, sides, law * scale.into());
            self.network.reactions.push(Reaction { compartment: Some(compartment.clone()), ..own });
        }
        Ok(())
    }

    fn event(&mut self, node: Node) -> Result<()> {
        let name = node
            .attribute("id")
            .map_or_else(|| format!("event_{}", self.network.events.len() + 1), str::to_owned);
        if let Some(own) = ["delay", "priority"].into_iter().find_map(|tag| child(node, tag)) {
            return Err(unsupported(
                own,
                &format!("the {} of the event `{name}`", own.tag_name().name()),
                "events happen at once, in the order of their list",
            ));
        }
        let trigger =
            child(node, "trigger").ok_or_else(|| wrong(node, format!("`{name}` has no trigger")))?;
        self.network.events.push(Event {
            name,
            trigger: self.scope.formula(trigger, &[])?,
            fires_at_start: !flag(trigger, "initialValue", true),
            assignments: list(node, "listOfEventAssignments")
                .map(|own| self.assignment(own, "variable"))
                .collect::<Result<_>>()?,
            stops: false,
        });
        Ok(())
    }
}

/// The two parts of a law that is a difference, perhaps times or over something. A count less a number is not one.
fn split(law: &Expr) -> Option<[Expr; 2]> {
    let Expr::Apply(op, operands) = law else { return None };
    match (op, &operands[..]) {
        (Op::Subtract, [_, Expr::Number(_)]) => None,
        (Op::Subtract, [a, b]) => Some([a.clone(), b.clone()]),
        (Op::Divide, [a, b]) => split(a).map(|parts| parts.map(|part| part / b.clone())),
        (Op::Multiply, [a, b]) => [(a, b), (b, a)]
            .into_iter()
            .find_map(|(a, b)| split(a).map(|parts| parts.map(|part| part * b.clone()))),
        _ => None,
    }
}
