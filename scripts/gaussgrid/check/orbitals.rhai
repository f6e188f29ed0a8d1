// An orbital's square sums to one.
let ammonia = simulation().add("orbitals", #{ wavefunction: "../shared/ammonia.molden", spacing: 0.6.bohr });
assert(abs(ammonia.amplitude.map(|own| own * own).sum() * 0.6 ** 3 - 1) < 0.05, "the highest orbital is not normalised");
