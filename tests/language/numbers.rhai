// Rhai's silent traps give the mathematical answer.
assert(1 / 2 == 0.5 && 7 / 2 == 3.5 && [10, 20, 30][4 / 2] == 30);
let half = 1;
half /= 2;
assert(half == 0.5 && (|| 1 / 4).call() == 0.25);
assert(1e-20 > 0.0 && 1e-20 != 0.0 && 1e-20 > 0 && !(1e-20 <= 0) && max(1e-20, 0.0) == 1e-20);
assert(![0.0].contains(1e-20) && [1e-20] != [0.0] && 1 == 1.0);
assert(2 ** -1 == 0.5 && 10 ** 20 == 1e20 && (-3) ** 2 == 9 && -(3 ** 2) == -9 && 1 - 3 ** 2 == -8);
assert(sqrt(4) == 2 && ln(1) == 0 && log10(1000) == 3 && abs(-2) == 2 && round(2.346, 2) == 2.35);
assert(-1 % 3 == 2 && -0.5 % 2 == 1.5 && 7 % 3 == 1);
assert(9223372036854775807 + 1 > 9e18);
let total = 0;
total += 0.5;
total *= 2.m;
assert(total == 1.m);

// What is no trap still works.
assert("a" + 1 == "a1" && "a" < "b" && 'a' == 'a' && !false && () == () && 1 != ());
assert(["a"] + ["b"] == ["a", "b"] && #{ a: 1 } == #{ a: 1 } && [1, 2].map(|x| x * 2) == [2, 4] && [1, 2].len() == 2);

// SplitMix64's published first output for the seed 1234567.
assert(random(1, 1234567)[0] == (6457827717110365317 >> 11) / 2 ** 53);
assert(random() != random());
