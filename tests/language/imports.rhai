import "modules/shapes" as shapes;
assert(shapes::area(2.m) == 4.m * 1.m && shapes::SIDE == 3.m);
