// What the studies share: their check against theory, and some closed forms.

// Reports a result beside theory's, and warns if they are too far apart.
fn check(name, found, right, tolerance) {
    report(name, found);
    report(`${name}_theory`, right);
    if abs(found - right) > tolerance { warn(`${name} is ${found.digits(6)}, and theory has ${right.digits(6)} ± ${tolerance.digits(2)}`); }
}

// The multiple of a period that is nearest to a time, and at least one.
fn whole(time, period) { max(1, round(time / period)) * period }

// By its series, whose terms are all above zero.
fn erf(x) {
    if x > 6 { return 1.0; }
    let term = x;
    let sum = 0.0;
    for n in 1..200 { sum += term; term *= 2 * x * x / (2 * n + 1); }
    2 / sqrt(PI()) * exp(-x * x) * sum
}

// Where a function that rises between two ends passes zero.
fn root(function, low, high) {
    for n in 0..60 { if function.call((low + high) / 2) > 0 { high = (low + high) / 2; } else { low = (low + high) / 2; } }
    low
}
