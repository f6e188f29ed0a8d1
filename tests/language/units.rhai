assert(1.nm == 10.angstrom && 1.h == 60.min && 1.km + 500.m == 1.5.km && 2.um > 1999.nm);
assert(10.um / 2.s == 5.with_unit("um/s") && 1.nm / 1.angstrom == 10 && sqrt(9.m * 4.m) == 6.m);
assert((2.cm ** 3).value("mL") == 8 && 1.mM.value("mol/m^3") == 1 && (1.m).unit == "m");
assert(abs(cos(60.deg) - 0.5) < 1e-15 && `${1.5.nm}` == "1.5 nm" && (1 / 3).s.digits(2) == "0.33 s");

// Published factors.
let potential = 1.with_unit("e/A");
assert(abs(potential.value("V") - 14.39964547) < 1e-8 && abs(potential.value("kT/e", 298.15.K) - 560.4593) < 1e-4);
assert(abs((potential * 1.e).value("kcal/mol") - 332.063713) < 1e-6 && abs(1.kT.value("meV", 300.K) - 25.852) < 1e-3);
assert(abs((1.nM * 1.um ** 3) - 0.602214076) < 1e-15);
assert(0.3.nm == 3.angstrom && 3.angstrom == 0.3.nm && 1.1.m == 110.cm && !(0.3.nm < 3.angstrom));
assert(abs((coulomb_constant() * 1.e / 1.angstrom).value("V") - 14.39964547) < 1e-8);
