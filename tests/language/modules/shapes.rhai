export const SIDE = 3.m;
fn area(side) { side ** 2 }
