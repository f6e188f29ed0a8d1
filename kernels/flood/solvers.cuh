// The flux through one wall, in its own frame: u is along the normal, from left to right, and v along the wall.

struct Side {
    Real h, u, v;
};

// The mass goes from left to right. `left` and `right` are the momentum that each side loses, less what its
// own pressure would take, which adds up to nothing around a cell.
struct Flux {
    Real mass, left[2], right[2];
};

// HLL on Chen and Noelle's step, which is `dz` up from left to right.
INLINE Flux hll(Real g, const Side& l, const Side& r, Real dz) {
    const Real above_left = l.h - positive(dz), above_right = r.h + negative(dz), hl = positive(above_left), hr = positive(above_right);
    const Real cl = root(g * hl), cr = root(g * hr), ul = hl > 0 ? l.u : r.u - 2 * cr, ur = hr > 0 ? r.u : l.u + 2 * cl;
    const Real slowest = negative(lesser(ul - cl, ur - cr)), fastest = positive(greater(ul + cl, ur + cr));
    const Real inverse = reciprocal(fastest - slowest + TINY), right_share = -slowest * inverse;
    // Neither part is negative, so a dry side gives exactly nothing.
    const Real from_left = fastest * inverse * hl * (l.u - slowest), from_right = right_share * hr * (fastest - r.u);
    const Real mass = from_left - from_right, pressure = g / 2 * (hl + hr) * (hr - hl);
    const Real normal = from_left * l.u - from_right * r.u + right_share * pressure, along = mass * (mass > 0 ? l.v : r.v);
    return {mass, {normal + g * l.h * negative(above_right), along}, {pressure - normal - g * r.h * negative(above_left), -along}};
}

// Two cells' slopes can leave a sill at their wall where the bed has none, which would pond thin water on a hillside.
// This is what to add to the left level and take from the right to be rid of it. `step` and `rise` are the cells'
// differences in bed and level, and `lift` and `heave` what the slopes add to them. Level water needs none.
INLINE Real unsill(Real step, Real rise, Real lift, Real heave) {
    const Real way = rise < 0 ? 1 : -1, sill = way * lift + negative(way * step);
    return way / 2 * positive(lesser(lesser(sill, way * heave), 2 * fabs(rise)));
}

constexpr Real WET = 1e-12;

// Peka2D's scheme, whose momentum is less each side's whole own flux. `drag` is n²Ū²d/h^(4/3), and `speed` Ū.
INLINE Flux roe(Real g, const Side& l, const Side& r, Real dz, Real root_left, Real root_right, Real drag, Real speed, bool& is_solid) {
    const bool left_is_wet = l.h >= WET, right_is_wet = r.h >= WET, is_wet = left_is_wet && right_is_wet;
    if (!left_is_wet && !right_is_wet) return {};
    const Real share = root_left * reciprocal(root_left + root_right), u = r.u + share * (l.u - r.u), v = r.v + share * (l.v - r.v);
    const Real mean = (l.h + r.h) / 2, square = g * mean, inverse = inverse_sqrt(square), c = square * inverse, half_inverse = inverse / 2;
    const Real dh = r.h - l.h, ql = l.h * l.u, skew = (r.h * r.u - ql - u * dh) * half_inverse;
    const Real slow = u - c, fast = u + c, slow_size = dh / 2 - skew, fast_size = dh / 2 + skew, shear = u * (r.h * r.v - l.h * l.v - v * dh);

    const Real lower = dz >= 0 ? l.h : r.h, step = lesser(fabs(dz), lower);
    Real thrust = g * (lower - step / 2) * step;
    if ((dh + dz) * dz > 0 && u * dz > 0) thrust = greater(thrust, square * fabs(dz));
    Real source = copysign(thrust * half_inverse, dz);
    const Real middle = ql + slow_size * slow - source, doubt = 8 * EPSILON * c * mean;
    if (!is_wet) is_solid |= left_is_wet ? middle < (dz > l.h ? doubt : 0) : middle > (-dz > r.h ? -doubt : 0);
    else source += copysign(lesser(lesser(square * drag, 5 * mean * fabs(u) * speed) * half_inverse, fabs(middle)), middle);

    Real slow_fixed = slow, fast_fixed = fast;
    // Peka2D leaves a sonic wall alone if its mean is supercritical, and so lets a false drop grow at a crest.
    if (is_wet && (l.u * l.u > g * l.h || r.u * r.u > g * r.h)) {
        const Real cl = root(g) * root_left, cr = root(g) * root_right, al = l.u - cl, ar = r.u - cr, bl = l.u + cl, br = r.u + cr;
        const bool is_slow = al < 0 && ar > 0;
        const Real fixed = (is_slow ? al * (ar - slow) : br * (fast - bl)) * reciprocal(is_slow ? ar - al : br - bl);
        if (is_slow && fixed < 0) slow_fixed = fixed;
        if (!is_slow && bl < 0 && br > 0 && fixed > 0) fast_fixed = fixed;
    }
    if (is_wet && slow * fast < 0) {
        const Real least = slow_fixed * (l.h + slow_size) + (fast - fast_fixed) * fast_size;
        const Real most = fast_fixed * (r.h - fast_size) - (slow - slow_fixed) * slow_size;
        if (least <= most) source = lesser(greater(source, least), most);
    }
    const Real slow_wave = slow_fixed * slow_size - source, fast_wave = fast_fixed * fast_size + source;
    const Real slow_left = (slow_fixed < 0 ? slow_wave : 0) + negative(slow - slow_fixed) * slow_size;
    const Real fast_left = (fast_fixed < 0 ? fast_wave : 0) + negative(fast - fast_fixed) * fast_size;
    const Real slow_right = slow * slow_size - source - slow_left, fast_right = fast * fast_size + source - fast_left;
    return {ql + slow_left + fast_left,
            {slow_left * slow + fast_left * fast, (slow_left + fast_left) * v + (u < 0 ? shear : 0)},
            {slow_right * slow + fast_right * fast, (slow_right + fast_right) * v + (u < 0 ? 0 : shear)}};
}

// From a value's differences to a cell's neighbours, its limited differences to the walls' middles. A slope is the
// weights of a neighbour in the gradient, and the way to the wall's middle.
INLINE void reconstruct(const Pack<float, 4> (&slopes)[SIDES], const Real (&differences)[SIDES], Real (&faces)[SIDES]) {
#if RASTER
    for (int axis = 0; axis < 2; axis++) {
        const Real ahead = differences[axis], behind = -differences[axis + 2], least = lesser(fabs(ahead), fabs(behind));
        faces[axis] = ahead * behind > 0 ? copysign(lesser(least, fabs(ahead + behind) / 4), ahead) : 0, faces[axis + 2] = -faces[axis];
    }
#else
    Real x = 0, y = 0, up = 0, down = 0, highest = 0, lowest = 0;
#pragma unroll
    for (int k = 0; k < SIDES; k++)
        x += slopes[k][0] * differences[k], y += slopes[k][1] * differences[k], up = greater(up, differences[k]), down = lesser(down, differences[k]);
#pragma unroll
    for (int k = 0; k < SIDES; k++)
        faces[k] = x * slopes[k][2] + y * slopes[k][3], highest = greater(highest, faces[k]), lowest = lesser(lowest, faces[k]);
    const bool top_binds = up * lowest > down * highest;
    const Real share = lesser((top_binds ? up : -down) * reciprocal((top_binds ? highest : -lowest) + TINY), 1);
#pragma unroll
    for (int k = 0; k < SIDES; k++) faces[k] *= share;
#endif
}
