//! Powers of the base dimensions.

/// Exponents count twelfths, so that square and cube roots are exact.
pub(crate) const WHOLE: i32 = 12;

/// Powers of length, mass, time, charge, temperature and thermal energy.
///
/// `kT` is a dimension of its own until a temperature turns it into an energy.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Dimension([i32; 6]);

impl Dimension {
    pub const NONE: Self = Self::of(0, 0, 0, 0);
    pub const LENGTH: Self = Self::of(1, 0, 0, 0);
    pub const MASS: Self = Self::of(0, 1, 0, 0);
    pub const TIME: Self = Self::of(0, 0, 1, 0);
    pub const CHARGE: Self = Self::of(0, 0, 0, 1);
    pub const FORCE: Self = Self::of(1, 1, -2, 0);
    pub const ENERGY: Self = Self::of(2, 1, -2, 0);
    pub const POTENTIAL: Self = Self::of(2, 1, -2, -1);
    pub const FIELD: Self = Self::of(1, 1, -2, -1);
    pub const PRESSURE: Self = Self::of(-1, 1, -2, 0);
    pub const TEMPERATURE: Self = Self([0, 0, 0, 0, WHOLE, 0]);
    pub const THERMAL: Self = Self([0, 0, 0, 0, 0, WHOLE]);

    pub(crate) const fn of(length: i32, mass: i32, time: i32, charge: i32) -> Self {
        Self([length * WHOLE, mass * WHOLE, time * WHOLE, charge * WHOLE, 0, 0])
    }

    /// `self` times a symbol's dimension, whose powers are whole, raised to `twelfths`.
    pub(crate) fn times(self, symbol: Self, twelfths: i32) -> Self {
        Self(std::array::from_fn(|i| self.0[i] + symbol.0[i] / WHOLE * twelfths))
    }

    /// The power of `kT` in twelfths, and the dimension with each `kT` taken as an energy.
    pub(crate) fn without_thermal(self) -> (i32, Self) {
        let power = self.0[5];
        (power, self.times(Self::THERMAL, -power).times(Self::ENERGY, power))
    }

    /// What a person calls it, such as "a length".
    pub fn name(self) -> Option<&'static str> {
        const NAMES: [(Dimension, &str); 16] = [
            (Dimension::NONE, "a plain number"),
            (Dimension::LENGTH, "a length"),
            (Dimension::MASS, "a mass"),
            (Dimension::TIME, "a time"),
            (Dimension::CHARGE, "a charge"),
            (Dimension::FORCE, "a force"),
            (Dimension::ENERGY, "an energy"),
            (Dimension::POTENTIAL, "a potential"),
            (Dimension::FIELD, "an electric field"),
            (Dimension::PRESSURE, "a pressure"),
            (Dimension::TEMPERATURE, "a temperature"),
            (Dimension::of(2, 0, 0, 0), "an area"),
            (Dimension::of(3, 0, 0, 0), "a volume"),
            (Dimension::of(1, 0, -1, 0), "a speed"),
            (Dimension::of(0, 0, -1, 0), "a rate"),
            (Dimension::of(-3, 0, 0, 0), "a concentration"),
        ];
        let (_, plain) = self.without_thermal();
        NAMES.iter().find(|(dimension, _)| *dimension == plain).map(|&(_, name)| name)
    }
}
