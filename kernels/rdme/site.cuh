// What happens in one site, and to one molecule: the twin of `plugins/rdme/src/lattice/site.rs`.

INLINE u32 type_of(const Model& m, u32 site) { return TYPES > 1 ? __ldg(m.types + site) : 0; }

INLINE double potential(const Model& m, u32 species, u32 site) {
    const Pack<double, 2> own = m.drifts[species];
    const u32 place = PARTITIONED ? site - m.window_first + (site < m.window_first ? (u32)SITES : 0) : site;
    return add(mul(own[0], m.potentials[place]), own[1] > 0 ? m.potentials[(u64)own[1] * (PARTITIONED ? m.window_count : SITES) + place] : 0);
}

INLINE u32 threshold(double chance) { return fmin(add(mul(chance, 0x1p32), 0.5), 4294967295.0); }

// A molecule's hops along the axes from `first` on, with a word for each. It gives the gate that it leaves by, or zero.
INLINE u32 hop(const Model& m, u32& site, u32 species, const Pack<u32, 4>& words, int first = 0) {
    const u32 matrix = __ldg(&m.traits[species].matrix), start = site;
    u32 type = type_of(m, site);
#pragma unroll
    for (int axis = 0; axis < 3; axis++) {
        if (axis < first) continue;
        const u32 last = count_along(axis) - 1, stride = stride_along(axis), at = axis < 2 ? start / stride % count_along(axis) : start / stride;
        // Without drift no chance is above a half, so the word's top bit says which way it might go.
#pragma unroll
        for (int way = 0; way <= DRIFTS; way++) {
            const bool is_up = DRIFTS ? way : words[axis] >> 31, is_at_face = at == (is_up ? last : 0);
            const u32 gate = !is_at_face ? WRAPS : is_up ? face_gate(2 * axis + 1) : face_gate(2 * axis);
            const u32 length = !is_at_face ? stride : gate == WRAPS ? -last * stride : 0, next = is_up ? site + length : site - length;
            const u32 next_type = type_of(m, next), place = matrix + type * TYPES + next_type;
            u32 limit = __ldg(m.thresholds + place);
            if (DRIFTS && m.chances[place] > 0) limit = threshold(mul(m.chances[place], bernoulli(add(potential(m, species, next), -potential(m, species, site)))));
            if (gate == REFLECTS || (is_up ? ~words[axis] : words[axis]) >= limit) continue;
            if (gate != WRAPS) return gate;
            site = next, type = next_type;
            break;
        }
        if (HAS_GATED_TYPES && m.type_gates[type] & 1) break;
    }
    return HAS_GATED_TYPES ? m.type_gates[type] / 2 : 0;
}

// For a network of FEW rules, these two are written out.
#if !FEW
// Adds up the propensities in their order, as far as the first rule that takes the sum above `target`, or whose rate
// is negative or no number. It gives that rule, or else NONE.
INLINE u32 add_up(const Model& m, const Bag& bag, u32 type, double target, double& total) {
    total = 0;
    for (u32 k = 0; k < bag.length; k++) {
        if (bag.at(k)[1] == 0 || (HAS_TOKENS && bag.at(k)[0] >= SPECIES)) continue;
        const Traits traits = m.traits[bag.at(k)[0]];
        for (u32 number = traits.rules[0]; number < traits.rules[1]; number++) {
            const Rule rule = m.rules[number];
            if (bag.count(rule.partner) == 0 || !m.happens[rule.types + type]) continue;
            double rate = rule.formula == NONE ? rule.rate : 1;
            for (u32 term = 0; term < rule.term_counts[0]; term++) {
                const Pack<int, 2> need = m.terms[rule.first_term + term];
                const u32 count = bag.count(need[0]);
                for (u32 less = 0; less < need[1]; less++) rate = mul(rate, (double)(max(count, less) - less));
            }
            if (rule.formula != NONE && rate > 0) rate = formula(bag, m.values, rule.formula);
            total = add(total, rate);
            if (total > target || !(rate >= 0)) return number;
        }
    }
    return NONE;
}

// Makes a rule's changes, and gives its reaction.
INLINE u32 fire(const Model& m, Bag& bag, u32 phase, u32 number) {
    const Rule rule = m.rules[number];
    for (u32 term = 0; term < rule.term_counts[1]; term++) {
        const Pack<int, 2> change = m.terms[rule.first_term + rule.term_counts[0] + term];
        bag.add(m, phase, change[0], change[1]);
    }
    return rule.reaction;
}
#endif

// Gillespie's direct method for one step, with the tokens' births at uniform times. After a fault the bag is empty.
INLINE void react(const Model& m, Bag& bag, u32 site, u32 step, u32 phase) {
    u32 lowest = NONE;
    bag.each([&](u32 species, u32 count) { lowest = count ? min(lowest, species) : lowest; });
    const u32 type = type_of(m, site), spare = draw(m.key, site, step, HOP, lowest, 0)[3];
    double time = 0, total, part;
    bool has_reacted = false;
    for (u32 event = 0;; event++) {
        const Pack<u32, 4> words = draw(m.key, site, step, REACTION, 0, event);
        u32 number = add_up(m, bag, type, 0x1.fffffffffffffp1023, total), unborn = 0;
        if (number != NONE) return bag.clear(), fail(m, BAD_RATE, m.rules[number].reaction, site);
        if (SINGLE_EVENT && has_reacted) total = 0;
        if (HAS_TOKENS) bag.each([&](u32 species, u32 count) { unborn += species >= SPECIES ? count : 0; });
        // Most waits are plainly too long.
        const u32 high = event == 0 ? spare : words[0];
        if (unborn == 0 && (total == 0 || high >= total * m.step * WORD_BOUND)) return;
        double delay = wait(uniform(high, words[1]), total);
        if (HAS_TOKENS && unborn > 0) {
            const Pack<u32, 4> own = draw(m.key, site, step, BIRTH, 0, event);
            const double birth = mul(m.step - time, 1 - same_exp(ln_positive(uniform(own[0], own[1])) / unborn));
            u32 rank = mul(uniform(own[2], own[3]), (double)unborn), token = NONE;
            bag.each([&](u32 species, u32 count) {
                if (species >= SPECIES && token == NONE) rank < count ? token = species : rank -= count;
            });
            if (birth <= delay) delay = birth, number = m.traits[token].rules[0];
        } else if (add(time, delay) > m.step) {
            return;
        }
        if (number == NONE) has_reacted = true, number = add_up(m, bag, type, mul(uniform(words[2], words[3]), total), part);
        if (event >= m.max_events) return bag.clear(), fail(m, RUNS_AWAY, m.rules[number].reaction, site);
        time = add(time, delay);
        tally(m, fire(m, bag, phase, number));
    }
}
