//! Units: products of symbols, their algebra and their conversions.

use std::fmt;
use std::sync::Arc;

use crate::constants::BOLTZMANN;
use crate::dimension::WHOLE;
use crate::parse::{self, Factors};
use crate::{Dimension, UnitError, symbols};

/// A product of unit symbols. The default is no unit at all.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Unit(Arc<Factors>);

impl Unit {
    pub fn parse(text: &str) -> Result<Self, UnitError> {
        parse::factors(text).map(|factors| Self(Arc::new(factors)))
    }

    /// True for a bare number. `mol` and `deg` have no dimension, yet are units.
    pub fn is_none(&self) -> bool {
        self.0.is_empty()
    }

    pub fn dimension(&self) -> Dimension {
        self.0.iter().fold(Dimension::NONE, |total, (symbol, power)| total.times(symbol.dimension, *power))
    }

    /// For messages: "a length (nm)".
    pub fn describe(&self) -> String {
        match self.dimension().name() {
            Some(name) if self.is_none() => name.to_owned(),
            Some(name) => format!("{name} ({self})"),
            None => format!("a value in {self}"),
        }
    }

    /// What to multiply a value in this unit by to have it in `target`.
    pub fn factor_to(&self, target: &Self) -> Result<f64, UnitError> {
        self.factor_at(target, None)
    }

    /// As [`Unit::factor_to`], with `kT` taken at a temperature in kelvin.
    pub fn factor_at(&self, target: &Self, temperature: Option<f64>) -> Result<f64, UnitError> {
        let (own_thermal, own) = self.dimension().without_thermal();
        let (target_thermal, wanted) = target.dimension().without_thermal();
        if own != wanted {
            let message = format!("cannot convert {} to {}", self.describe(), target.describe());
            let help = if own.times(Dimension::of(3, 1, -2, -2), WHOLE) == wanted {
                Some("multiply it by coulomb_constant() first".to_owned())
            } else {
                (own.times(Dimension::CHARGE, WHOLE) == wanted)
                    .then(|| format!("did you mean \"{target}/e\"?"))
            };
            return Err(UnitError { message, help });
        }
        let mut ratio = (*self.0).clone();
        for (symbol, power) in target.0.iter() {
            parse::multiply(&mut ratio, symbol.clone(), -power);
        }
        match (own_thermal - target_thermal, temperature) {
            (0, _) => Ok(size(&ratio)),
            (power, Some(kelvin)) => Ok(size(&ratio) * raise(BOLTZMANN * kelvin, power)),
            (_, None) => Err(UnitError::new(
                format!("converting {self} to {target} needs a temperature"),
                format!("state it, as in .to(\"{target}\", 298.15.K)"),
            )),
        }
    }

    /// The unit of a product, and a factor for its value: `nm` times `Å` is 0.1 `nm^2`.
    pub fn times(&self, other: &Self) -> (Self, f64) {
        if self.is_none() || other.is_none() {
            return (if self.is_none() { other } else { self }.clone(), 1.0);
        }
        let mut product = (*self.0).clone();
        let mut factor = 1.0;
        for (symbol, power) in other.0.iter() {
            let alike = |(present, _): &&(symbols::Symbol, i32)| {
                present.dimension == symbol.dimension && symbol.dimension != Dimension::NONE
            };
            let kept = self.0.iter().find(alike).map_or(symbol, |(present, _)| present);
            factor *= size(&[(symbol.clone(), *power), (kept.clone(), -power)]);
            parse::multiply(&mut product, kept.clone(), *power);
        }
        let product = Self(Arc::new(product));
        if product.dimension() == Dimension::NONE && product.0.len() > 1 {
            return (Self::default(), factor * size(&product.0));
        }
        (product, factor)
    }

    pub fn inverse(&self) -> Self {
        Self(Arc::new(self.0.iter().map(|(symbol, power)| (symbol.clone(), -power)).collect()))
    }

    pub fn pow(&self, exponent: f64) -> Result<Self, UnitError> {
        let mut raised = Factors::new();
        for (symbol, power) in self.0.iter() {
            let power = parse::twelfths(f64::from(*power) * exponent).ok_or_else(|| {
                UnitError::new(
                    format!("cannot raise {self} to the power {exponent}"),
                    format!("take the bare number first, with .value(\"{self}\")"),
                )
            })?;
            parse::multiply(&mut raised, symbol.clone(), power);
        }
        Ok(Self(Arc::new(raised)))
    }
}

fn raise(base: f64, twelfths: i32) -> f64 {
    if twelfths % WHOLE == 0 {
        base.powi(twelfths / WHOLE)
    } else {
        base.powf(f64::from(twelfths) / f64::from(WHOLE))
    }
}

/// The size of a product in SI. Dividing last keeps ratios such as min/h correctly rounded.
fn size(factors: &[(symbols::Symbol, i32)]) -> f64 {
    let (mut above, mut below, mut decades) = (1.0, 1.0, 0);
    for (symbol, power) in factors {
        *(if *power > 0 { &mut above } else { &mut below }) *= raise(symbol.mantissa, power.abs());
        decades += symbol.decade * power;
    }
    *(if decades > 0 { &mut above } else { &mut below }) *= raise(10.0, decades.abs());
    above / below
}

impl fmt::Display for Unit {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let [(symbol, WHOLE)] = self.0.as_slice() {
            return out.pad(&symbol.name);
        }
        let term = |symbol: &symbols::Symbol, power: i32| {
            let name =
                if symbol.name.contains('/') { format!("({})", symbol.name) } else { symbol.name.clone() };
            let common = [12, 6, 4, 3, 2].into_iter().find(|divisor| power % divisor == 0).unwrap_or(1);
            match (power / common, WHOLE / common) {
                (1, 1) => name,
                (whole, 1) => format!("{name}^{whole}"),
                (top, bottom) => format!("{name}^({top}/{bottom})"),
            }
        };
        let above: Vec<_> =
            self.0.iter().filter(|f| f.1 > 0).map(|(symbol, power)| term(symbol, *power)).collect();
        let mut text = if above.is_empty() && !self.is_none() { "1".to_owned() } else { above.join("*") };
        for (symbol, power) in self.0.iter().filter(|f| f.1 < 0) {
            text = format!("{text}/{}", term(symbol, -power));
        }
        // A true charge per length must not read back as a potential.
        if symbols::electrostatic(&text).is_some() {
            text = self.0.iter().map(|(symbol, power)| term(symbol, *power)).collect::<Vec<_>>().join("*");
        }
        out.pad(&text)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn unit(text: &str) -> Unit {
        Unit::parse(text).unwrap()
    }

    #[test]
    fn potentials_match_published_factors() {
        for (target, right) in [
            ("V", 14.399_645_47),
            ("kcal/mol/e", 332.063_713),
            ("kJ/mol/e", 1_389.354_576),
            ("Ha/e", 0.529_177_211),
        ] {
            let factor = unit("e/A").factor_to(&unit(target)).unwrap();
            assert!((factor / right - 1.0).abs() < 2e-9, "{target}: {factor}");
        }
        let thermal = unit("e/Å").factor_at(&unit("kT/e"), Some(298.15)).unwrap();
        assert!((thermal - 560.4593).abs() < 1e-4);
        assert!(unit("e/A").factor_to(&unit("kT/e")).unwrap_err().message.contains("temperature"));
    }

    #[test]
    fn decimal_conversions_are_exact() {
        for (from, to, right) in
            [("nm", "Å", 10.0), ("Å", "nm", 0.1), ("h", "min", 60.0), ("mM", "mol/m^3", 1.0)]
        {
            assert_eq!(unit(from).factor_to(&unit(to)).unwrap(), right, "{from} to {to}");
        }
    }

    #[test]
    fn spellings_agree() {
        for text in ["m^2/s", "m²/s", "m2 s-1", "m**2 * s**-1", "m·m/(s)", "m² s⁻¹"] {
            assert_eq!(unit(text), unit("m^2/s"), "{text}");
        }
    }

    #[test]
    fn text_reads_back_as_the_same_unit() {
        let line_charge = unit("e").times(&unit("1/Å")).0;
        let work = unit("e/A").times(&unit("e")).0;
        assert_ne!(line_charge.dimension(), Dimension::POTENTIAL);
        assert_eq!(work.dimension(), Dimension::ENERGY);
        for original in [line_charge, work, unit("s/m^(1/3)"), unit("1/µm"), unit("kcal/mol/Å"), unit("")] {
            assert_eq!(unit(&original.to_string()), original);
        }
    }

    #[test]
    fn malformed_text_is_refused() {
        for text in
            ["m/", "m^", "(m", "m)", "/s", "m^(1/0)", "m^1e9", "10 m", "furlong", "m^0.1", "((m^99)^99)^99"]
        {
            assert!(Unit::parse(text).is_err(), "{text}");
        }
    }
}
