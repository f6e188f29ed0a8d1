//! Smeared point charges in open space, by McMurchie and Davidson's recursion with a charge in each lane.

use std::array::from_fn;
use std::f64::consts::PI;

use consort_sdk::manifest::Field;
use consort_sdk::simd::SimdFloat;
use consort_sdk::{Buffer, Contents, Error, Host, Params, Result, Support, Value, View, rounded, vectorized};

use super::{Gradients, Link, Potential, Product};
use crate::boys;
use crate::cell::{FARTHEST, Vector, XYZ};
use crate::grid::Pairs;
use crate::kernels::fill;
use crate::lanes::{Lanes, Row, Simd, all};
use crate::polynomial::{HIGHEST_DEGREE, INDICES, above, at, terms};

const LARGEST: f64 = 1e6;
/// An atom's image is refused, or warned of, if it is closer than these to an atom, in bohr.
const ALONE: [f64; 2] = [6.0, 10.0];

#[derive(Params, Clone)]
pub struct ChargeTable {
    /// Position
    #[param(unit = "bohr", min = -FARTHEST, max = FARTHEST)]
    pub x: Vec<f64>,
    /// Position
    #[param(unit = "bohr", min = -FARTHEST, max = FARTHEST)]
    pub y: Vec<f64>,
    /// Position
    #[param(unit = "bohr", min = -FARTHEST, max = FARTHEST)]
    pub z: Vec<f64>,
    /// The charge
    #[param(unit = "e", min = -LARGEST, max = LARGEST)]
    pub charge: Vec<f64>,
    /// Its density falls as exp(−r²/charge_radius²). Zero, the default, is a bare point
    #[param(unit = "bohr", min = 0, max = 1e4)]
    pub charge_radius: Option<Vec<f64>>,
}

#[derive(Clone, Copy)]
pub struct Charge {
    pub place: Vector,
    pub charge: f64,
    pub charge_radius: f64,
}

/// An electron's energy among them.
pub struct Charges {
    /// Their gradients come after those of so many atoms.
    atoms: usize,
    /// Eight at a time: x, y, z, charge, and the square of the radius.
    groups: Vec<[Row; 5]>,
}

/// The charges that surround an engine's atoms, and their fields.
pub struct Embedding {
    pub charges: Vec<Charge>,
    pub potential: Charges,
    has_warned: bool,
    position: Buffer<f64>,
    charge: Buffer<f64>,
    force: Buffer<f64>,
}

impl Embedding {
    pub fn fields() -> [Field; 3] {
        [
            Field::input("charge_position", "charges", "bohr", "Where the surrounding charges are")
                .components(&XYZ),
            Field::input("charge", "charges", "e", "Their charges").extensive(),
            Field::output(
                "charge_force",
                "charges",
                "Ha/bohr",
                "Minus the gradient of energy() by their places",
            )
            .components(&XYZ)
            .extensive(),
        ]
    }

    pub fn new(host: &Host, table: Option<&ChargeTable>, atoms: usize) -> Result<Self> {
        let charges = table.iter().flat_map(|table| {
            (0..table.x.len()).map(|row| Charge {
                place: [table.x[row], table.y[row], table.z[row]],
                charge: table.charge[row],
                charge_radius: table.charge_radius.as_ref().map_or(0.0, |column| column[row]),
            })
        });
        let [position, charge, force] = [(); 3].map(|()| host.buffer("the charges", 0));
        let mut embedding = Self {
            charges: charges.collect(),
            potential: Charges { atoms, groups: Vec::new() },
            has_warned: false,
            position: position?,
            charge: charge?,
            force: force?,
        };
        embedding.lay_out().map(|()| embedding)
    }

    pub fn is_empty(&self) -> bool {
        self.charges.is_empty()
    }

    /// The charges see no images, so they would miss the electrons between atoms that meet across the cell's faces.
    pub fn check_alone(&mut self, host: &Host, pairs: &Pairs) -> Result<()> {
        let Some(([a, b], distance)) = pairs.closest_across().filter(|_| !self.is_empty()) else {
            return Ok(());
        };
        let cause = format!(
            "`charges` needs a molecule that is whole and alone, but atoms {} and {} are {} bohr apart across the cell's faces",
            a + 1,
            b + 1,
            rounded(distance)
        );
        let fix =
            format!("do not wrap the atoms into the cell, and widen it until that is {} bohr", ALONE[1]);
        if distance < ALONE[0] {
            return Err(Error::input(cause)
                .help(format!("{fix}; a periodic system takes a potential on the grid instead")));
        } else if distance < ALONE[1] && !std::mem::replace(&mut self.has_warned, true) {
            host.warn(&format!("{cause}: {fix}"));
        }
        Ok(())
    }

    fn lay_out(&mut self) -> Result<()> {
        let columns =
            |own: &Charge| [own.place[0], own.place[1], own.place[2], own.charge, own.charge_radius.powi(2)];
        let group = |some: &[Charge]| {
            from_fn(|column| Row(from_fn(|lane| some.get(lane).map_or(0.0, |own| columns(own)[column]))))
        };
        self.potential.groups = self.charges.chunks(8).map(group).collect();
        fill(
            &mut self.position,
            "the charges",
            &Vec::from_iter(self.charges.iter().flat_map(|own| own.place)),
        )?;
        fill(&mut self.charge, "the charges", &Vec::from_iter(self.charges.iter().map(|own| own.charge)))
    }

    /// Takes new places and charges, or leaves all as it was.
    fn take(&mut self, places: &[f64], charges: &[f64]) -> Result<()> {
        let is_within = |values: &[f64], most: f64| values.iter().all(|value| value.abs() <= most);
        let is_sound = is_within(places, FARTHEST) && is_within(charges, LARGEST);
        for (own, (place, charge)) in
            self.charges.iter_mut().zip(places.as_chunks().0.iter().zip(charges)).filter(|_| is_sound)
        {
            (own.place, own.charge) = (*place, *charge);
        }
        self.lay_out()?;
        let cause =
            format!("the charges must be finite, at most {LARGEST:e} e, and within {FARTHEST:e} bohr");
        if is_sound { Ok(()) } else { Err(Error::input(cause)) }
    }

    /// Takes note that one of its fields has been written.
    pub fn absorb(&mut self) -> Result<()> {
        let (places, charges) = (self.position.read()?.to_vec(), self.charge.read()?.to_vec());
        self.take(&places, &charges)
    }

    pub fn contents(&self, contents: Contents) -> Contents {
        if self.is_empty() {
            contents
        } else {
            contents.support("charges", Support::points(self.charges.len(), "charge_position"))
        }
    }

    /// One of its input fields.
    pub fn view(&self, name: &str) -> Option<View> {
        match name {
            "charge_position" => Some(View::dense(&self.position, &[self.charges.len(), 3])),
            "charge" => Some(View::dense(&self.charge, &[self.charges.len()])),
            _ => None,
        }
    }

    pub fn forces(&mut self, gradients: &Gradients) -> Result<View> {
        gradients.forces(self.potential.atoms..gradients.places.len(), &mut self.force)
    }

    pub fn save(&mut self) -> Result<Value> {
        Ok(Value::map([
            ("position", Value::vector(self.position.read()?)),
            ("charge", Value::vector(self.charge.read()?)),
        ]))
    }

    pub fn load(&mut self, mut state: Value) -> Result<()> {
        let (places, charges): (Vec<f64>, Vec<f64>) = (state.extract("position")?, state.extract("charge")?);
        if [places.len(), charges.len()] != [3 * self.charges.len(), self.charges.len()] {
            return Err(Error::input("the state is for another number of charges"));
        }
        self.take(&places, &charges)
    }
}

impl Charges {
    /// Adds the integrals of the product's Hermite Gaussians up to a degree. Given their weights, it adds each charge's gradient.
    #[inline(always)]
    fn sum<S: Simd>(
        &self,
        simd: S,
        product: &Product,
        degree: usize,
        sums: &mut [f64],
        mut react: Option<(&[f64], &mut [Vector])>,
    ) {
        let (mut room, exponent) = (vec![all(simd, 0.0); 2 * terms(degree)], product.exponent);
        let ((values, totals), table, asymptote) =
            (room.split_at_mut(terms(degree)), &**boys::TABLE, boys::asymptote(degree));
        for (number, [x, y, z, charge, square]) in self.groups.iter().enumerate() {
            let [px, py, pz] = product.centre;
            let apart =
                [all(simd, px) - x.load(simd), all(simd, py) - y.load(simd), all(simd, pz) - z.load(simd)];
            let share = all(simd, 1.0) / square.load(simd).mul_add(exponent, 1.0);
            let argument = apart[0].mul_add(apart[0], apart[1].mul_add(apart[1], apart[2] * apart[2]))
                * share
                * exponent;
            let mut scales = [charge.load(simd) * share.sqrt() * (-2.0 * PI / exponent); HIGHEST_DEGREE];
            for order in 0..degree {
                scales[order + 1] = scales[order] * share * (-2.0 * exponent);
            }
            let [mut function, decay] = boys::of_order(simd, table, asymptote, degree, argument);
            for order in (0..degree + 1).rev() {
                raise(&mut values[..terms(degree - order)], &apart);
                (values[0], function) =
                    (function * scales[order], boys::lower(order, argument, function, decay));
            }
            for (total, value) in totals.iter_mut().zip(&*values) {
                *total += *value;
            }
            let Some((density, gradients)) = &mut react else { continue };
            for axis in 0..3 {
                let mut pull = all(simd, 0.0);
                for (&weight, &powers) in density.iter().zip(&INDICES.powers) {
                    pull = values[above(powers, axis)].mul_add(weight, pull);
                }
                gradients[8 * number..]
                    .iter_mut()
                    .zip(Row::of(pull).0)
                    .for_each(|(own, pull)| own[axis] -= pull);
            }
        }
        for (sum, total) in sums.iter_mut().zip(totals) {
            *sum += Row::of(*total).0.iter().sum::<f64>();
        }
    }

    fn integrate(
        &self,
        product: &Product,
        degree: usize,
        moments: &mut [f64],
        react: Option<(&[f64], &mut [Vector])>,
    ) {
        let mut sums = vec![0.0; moments.len()];
        vectorized!(simd => self.sum(simd, product, degree, &mut sums, react));
        each_hermite(product.exponent, degree, |term, hermite, factor| {
            moments[term] += factor * sums[hermite]
        });
    }
}

/// Takes the derivatives of one order of Boys's function to those, one degree higher, of the order below.
#[inline(always)]
fn raise<S: Simd>(values: &mut [Lanes<S>], apart: &[Lanes<S>; 3]) {
    for term in (1..values.len()).rev() {
        let mut powers = INDICES.powers[term];
        let axis = usize::from(powers[0] == 0) + usize::from(powers[0] + powers[1] == 0);
        powers[axis] -= 1;
        values[term] = values[at(powers)] * apart[axis];
        if let Some(below) = powers[axis].checked_sub(1) {
            powers[axis] = below;
            values[term] = values[at(powers)].mul_add((below + 1) as f64, values[term]);
        }
    }
}

/// Visits each term up to a degree with each derivative of its Gaussian that it holds, and how much of that.
fn each_hermite(exponent: f64, degree: usize, mut visit: impl FnMut(usize, usize, f64)) {
    let mut lines = [[0.0; HIGHEST_DEGREE]; HIGHEST_DEGREE];
    lines[0][0] = 1.0;
    for (power, order) in (0..degree).flat_map(|power| (0..=power).map(move |order| (power, order))) {
        lines[power + 1][order + 1] += lines[power][order] / (2.0 * exponent);
        lines[power + 1][order.saturating_sub(1)] += lines[power][order] * order as f64;
    }
    let orders = |power: usize| (power % 2..=power).step_by(2);
    for (term, &[x, y, z]) in INDICES.powers[..terms(degree)].iter().enumerate() {
        for (i, j) in orders(x).flat_map(|i| orders(y).map(move |j| (i, j))) {
            orders(z).for_each(|k| visit(term, at([i, j, k]), lines[x][i] * lines[y][j] * lines[z][k]));
        }
    }
}

impl Potential for Charges {
    type Near = ();

    fn near(&self, link: &Link) -> Option<()> {
        (!link.is_image && !self.groups.is_empty()).then_some(())
    }

    fn moments(&self, (): &(), product: &Product, degree: usize, moments: &mut [f64]) {
        self.integrate(product, degree, moments, None);
    }

    fn react(
        &self,
        (): &(),
        product: &Product,
        density: &[f64],
        moments: &mut [f64],
        gradients: &mut Gradients,
    ) {
        let mut hermites = vec![0.0; density.len()];
        each_hermite(product.exponent, product.degree, |term, hermite, factor| {
            hermites[hermite] += factor * density[term]
        });
        self.integrate(
            product,
            product.degree + 1,
            moments,
            Some((&hermites, &mut gradients.places[self.atoms..])),
        );
    }
}
