// A step of the lattice: each occupied site reacts, and its molecules are scattered straight to their new sites.
//
// A site's first molecule hops at once if its spare word rules out a reaction. The others wait in the block's queue,
// so that every lane has one to hop.

struct Turn {
    // Steps since the control block's own, and which buffers and counters this one reads.
    u32 offset, phase;
    // A launch may cover only a slab's outer spans, or its inner ones: blocks from `low` on pass over so many.
    u32 low, skipped;
};

// Each step starts where the last one ended, with what is still in the cache.
INLINE u32 span_of(const Turn& turn) {
    const u32 block = turn.phase % 2 ? gridDim.x - 1 - blockIdx.x : blockIdx.x;
    return block + (PARTITIONED && block >= turn.low ? turn.skipped : 0);
}

// A step on several ranks is four short launches. This lets the next, which waits in `follow_closely`, be made ready meanwhile.
INLINE void admit_next() {
#if __CUDA_ARCH__ >= 900
    if (PARTITIONED) asm volatile("griddepcontrol.launch_dependents;");
#endif
}

constexpr u32 PER_THREAD = 16 / sizeof(Word), SPAN = LOADS * BLOCK * PER_THREAD, MOST_SUSPECTS = 512, MOST_SINGLES = LAYOUT == LIST ? 1024 : 1280, MOST_RUNS = 128, SHORTEST_RUN = 9, MOST_QUICK = 24;

struct Queue {
    u32 single_count, run_count, occupied_count, suspect_count;
    // A site, and a rank above a species. A run has a site, a species and a range of ranks.
    Pack<u32, 2> singles[MOST_SINGLES];
    Pack<u32, 4> runs[MOST_RUNS];
};

INLINE void move(const Model& m, u32 phase, u32 site, u32 species, const Pack<u32, 4>& words) {
    if (const u32 gate = hop(m, site, species, words)) tally_gate(m, gate, species, true);
    else deposit(m, phase + 1, site, species);
}

__device__ __noinline__ void move_now(const Model& m, u32 step, u32 phase, u32 site, u32 species, u32 first, u32 last) {
    for (u32 rank = first; rank < last; rank++) move(m, phase, site, species, draw(m.key, site, step, HOP, species, rank));
}

// Queues the molecules of a species whose ranks are from `first` up to `last`.
INLINE void send(const Model& m, Queue& queue, u32 step, u32 phase, u32 site, u32 species, u32 first, u32 last) {
    if (last - first >= SHORTEST_RUN) {
        const u32 place = atomicAdd(&queue.run_count, 1u);
        if (place < MOST_RUNS) return void(queue.runs[place] = {{site, species, first, last}});
    } else if (first < last) {
        for (u32 place = atomicAdd(&queue.single_count, last - first); first < last && place < MOST_SINGLES; first++) queue.singles[place++] = {{site, first << 16 | species}};
    }
    if (first < last) move_now(m, step, phase, site, species, first, last);
}

INLINE void drain(const Model& m, Queue& queue, u32 step, u32 phase) {
    for (u32 n = threadIdx.x; n < min(queue.single_count, MOST_SINGLES); n += BLOCK) {
        const Pack<u32, 2> own = queue.singles[n];
        if (own[0] != NONE) move(m, phase, own[0], own[1] & 0xffff, draw(m.key, own[0], step, HOP, own[1] & 0xffff, own[1] >> 16));
    }
    for (u32 n = warp_index(); n < min(queue.run_count, MOST_RUNS); n += BLOCK / 32) {
        const Pack<u32, 4> own = queue.runs[n];
        for (u64 rank = own[2] + lane_index(); rank < own[3]; rank += 32) move_now(m, step, phase, own[0], own[1], rank, rank + 1);
    }
}

// Hops a site's first molecule, unless its spare word is below `bound`.
INLINE bool move_first(const Model& m, u32 step, u32 phase, u32 site, u32 species, float bound) {
    const Pack<u32, 4> words = draw(m.key, site, step, HOP, species, 0);
    if (!((float)words[3] >= bound)) return false;
    move(m, phase, site, species, words);
    return true;
}

INLINE void react_and_send(const Model& m, Queue& queue, u32 step, u32 phase, u32 site, Word word) {
    Bag bag;
    each_held(m, phase, site, word, [&](u32 species, u32 count) { bag.add(m, phase, species, count); });
    if (LAYOUT == SLOTS && word > SLOT_COUNT) m.slots[phase % 2][local(m, site)].last = 0;
    react(m, bag, site, step, phase);
    bag.each([&](u32 species, u32 count) { send(m, queue, step, phase, site, species, 0, count); });
}

// Room for so many singles, or NONE. The quick paths call nothing, since a call would spill their registers.
INLINE u32 reserve(Queue& queue, u32 count) {
    const u32 first = atomicAdd(&queue.single_count, count);
    if (first + count <= MOST_SINGLES) return first;
    for (u32 place = first; place < MOST_SINGLES; place++) queue.singles[place][0] = NONE;
    return NONE;
}

INLINE u32 lowest_species(Word word) { return (sizeof(Word) == 8 && (u32)word == 0 ? 31 + __ffs((u64)word >> 32) : __ffs(word) - 1) / (u32)FIELD; }

// This and `move_listed` hop a site's molecules, unless it may react or is crowded.
INLINE bool move_packed(const Model& m, Queue& queue, u32 step, u32 phase, u32 site, Word word) {
    u32 count = 0;
#pragma unroll
    for (u32 species = 0; species < KINDS; species++) count += min(count_in(word, species), MOST_QUICK);
    // A carry may have left a bit that is no species'.
    if (count == 0 || count >= MOST_QUICK || local(m, site) >= site_count(m)) return count == 0 || local(m, site) >= site_count(m);
    const u32 first = lowest_species(word);
    const Pack<u32, 4> words = draw(m.key, site, step, HOP, first, 0);
    if (!((float)words[3] >= packed_bound(m.bounds, word))) return false;
    u32 place = count > 1 ? reserve(queue, count - 1) : 0;
    if (place == NONE) return false;
    move(m, phase, site, first, words);
    for (word -= (Word)1 << first * FIELD; --count > 0;) {
        const u32 species = lowest_species(word);
        word -= (Word)1 << species * FIELD;
        queue.singles[place++] = {{site, (count_in(word, species) + (species == first)) << 16 | species}};
    }
    return true;
}

// A set of species that may seem to have more than it does, if there are over 64.
struct Sieve {
    u64 low = 0, high = 0;

    INLINE void add(u32 species) { low |= 1ull << species % 64, high |= KINDS > 64 ? 1ull << species / 64 % 64 : 0; }
    INLINE bool has(u32 species) const { return low >> species % 64 & (KINDS > 64 ? high >> species / 64 % 64 : 1) & 1; }
    INLINE bool meets(const Sieve& other) const { return low & other.low && (KINDS <= 64 || high & other.high); }
};

INLINE bool move_listed(const Model& m, Queue& queue, u32 step, u32 phase, u32 site, Word word) {
    auto each = [&](auto visit) { each_held(m, phase, site, word, [&](u32 species, u32) { visit(species); }); };
    u32 count = 0, first = NONE;
    Sieve present, repeated, wanted;
    float bound = 0;
    each([&](u32 species) {
        const Partner own = m.partners[species];
        if (present.has(species)) repeated.add(species);
        present.add(species);
        if (own.species != NONE) wanted.add(own.species);
        else if (own.bound > 0) wanted = {~0ull, ~0ull};
        count++, first = min(first, species), bound += m.traits[species].alone;
    });
    if (count >= MOST_QUICK) return false;
    if (count > 1 && present.meets(wanted)) {
        each([&](u32 species) {
            const Partner own = m.partners[species];
            if (own.species == NONE) bound += own.bound * (count - 1);
            else if (present.has(own.species)) each([&](u32 other) { bound += other == own.species ? own.bound : 0; });
        });
    }
    if (!((float)draw(m.key, site, step, HOP, first, 0)[3] >= bound)) return false;
    u32 place = reserve(queue, count), seen = 0;
    if (place == NONE) return false;
    each([&](u32 species) {
        u32 rank = 0, other = 0;
        if (repeated.has(species)) each([&](u32 theirs) { rank += other++ < seen && theirs == species; });
        queue.singles[place + seen++] = {{site, rank << 16 | species}};
    });
    if (LAYOUT == SLOTS && word > SLOT_COUNT) m.slots[phase % 2][local(m, site)].last = 0;
    return true;
}

typedef Pack<Word, PER_THREAD> Words;

INLINE Words* words_of_thread(const Model& m, u32 phase, u32 span) { return (Words*)m.words[phase % 2] + (u64)span * (LOADS * BLOCK) + threadIdx.x; }

INLINE void step_sites(const Model& m, Queue& queue, u32 step, u32 phase, u32 span, const Words (&given)[LOADS]) {
    __shared__ Words packs[LOADS * BLOCK];
    __shared__ u16 places[SPAN], suspects[MOST_SUSPECTS];
    // On the place of a suspect that their list has no room for.
    constexpr u32 MARK = 0x8000;
    const Word* words = (Word*)packs;
    const u32 first = first_site(m) + span * SPAN;
    u32 occupied = 0;
#pragma unroll
    for (u32 load = 0; load < LOADS; load++) {
        u32 own = 0;
#pragma unroll
        for (u32 k = 0; k < PER_THREAD; k++) own |= (given[load][k] != 0) << k;
        if (own) packs[load * BLOCK + threadIdx.x] = given[load], words_of_thread(m, phase, span)[load * BLOCK] = {};
        occupied |= own << load * PER_THREAD;
    }
    for (u32 place = occupied ? atomicAdd(&queue.occupied_count, (u32)__popc(occupied)) : 0; occupied; occupied &= occupied - 1) {
        const u32 bit = __ffs(occupied) - 1;
        places[place++] = (bit / PER_THREAD * BLOCK + threadIdx.x) * PER_THREAD + bit % PER_THREAD;
    }
    __syncthreads();

    for (u32 start = 32 * warp_index(), count = queue.occupied_count; start < count; start += BLOCK) {
        if (start + lane_index() < count) {
            const u32 place = places[start + lane_index()], site = first + place;
            bool is_done;
            if constexpr (LAYOUT == PACKED) is_done = move_packed(m, queue, step, phase, site, words[place]);
            else if (const u32 species = m.slots[phase % 2][local(m, site)].species[0]; words[place] == 1) is_done = move_first(m, step, phase, site, species, m.traits[species].alone);
            else is_done = move_listed(m, queue, step, phase, site, words[place]);
            if (!is_done) {
                const u32 n = atomicAdd(&queue.suspect_count, 1u);
                if (n < MOST_SUSPECTS) suspects[n] = place;
                else places[start + lane_index()] |= MARK;
            }
        }
        // Lanes would otherwise stay apart.
        __syncwarp();
    }
    __syncthreads();
    if (queue.suspect_count > 0) {
        for (u32 n = threadIdx.x; n < min(queue.suspect_count, MOST_SUSPECTS); n += BLOCK) react_and_send(m, queue, step, phase, first + suspects[n], words[suspects[n]]);
        for (u32 n = threadIdx.x; queue.suspect_count > MOST_SUSPECTS && n < queue.occupied_count; n += BLOCK)
            if (places[n] & MARK) react_and_send(m, queue, step, phase, first + (places[n] ^ MARK), words[places[n] ^ MARK]);
        __syncthreads();
    }
    drain(m, queue, step, phase);
}

// The thread of a site's earliest molecule has the site.
INLINE void step_list(const Model& m, Queue& queue, u32 step, u32 phase, u32 count, Node own) {
    for (u32 n = thread_index();; own = m.nodes[phase % 2][min(n, m.capacity - 1)]) {
        if (n < count && own.before == 0) {
            const Word last = m.words[phase % 2][local(m, own.site)];
            const float alone = m.traits[own.species].alone;
            m.words[phase % 2][local(m, own.site)] = 0;
            const bool is_done = last == n + 1 ? move_first(m, step, phase, own.site, own.species, alone) : move_listed(m, queue, step, phase, own.site, last);
            if (!is_done) react_and_send(m, queue, step, phase, own.site, last);
        }
        __syncthreads();
        drain(m, queue, step, phase);
        if ((u64)n - threadIdx.x + gridDim.x * BLOCK >= count) return;
        n += gridDim.x * BLOCK;
        __syncthreads();
        if (threadIdx.x == 0) queue.single_count = queue.run_count = 0;
        __syncthreads();
    }
}

KERNEL __launch_bounds__(BLOCK, LAYOUT == LIST || LOADS == 4 ? 4 : 6) step(const __grid_constant__ Model m, const Turn turn) {
    follow_closely();
    admit_next();
    __shared__ Queue queue;
    const Control& control = *m.control;
    const u32 step = control.step + turn.offset, count = control.listed[turn.phase % 3];
    Words given[LOADS];
#pragma unroll
    for (u32 load = 0; load < LOADS && LAYOUT != LIST; load++) given[load] = words_of_thread(m, turn.phase, span_of(turn))[load * BLOCK];
    const Node own = LAYOUT == LIST ? m.nodes[turn.phase % 2][min((u32)thread_index(), m.capacity - 1)] : Node{};
    if (threadIdx.x == 0) queue.single_count = queue.run_count = queue.occupied_count = queue.suspect_count = 0;
    if (__syncthreads_or(control.fault != 0)) return;
    if (thread_index() == 0) m.control->listed[(turn.phase + 2) % 3] = m.control->used[(turn.phase + 2) % 3] = 0;
    if constexpr (LAYOUT == LIST) step_list(m, queue, step, turn.phase, count, own);
    else step_sites(m, queue, step, turn.phase, span_of(turn), given);
}

// Before a step: the sources' tokens for it, and the reservoirs' molecules for the next. The twin of `lattice/inlets.rs`.
KERNEL feed(const __grid_constant__ Model m, const Turn turn) {
    follow_closely();
    constexpr u32 IN_SITE = 6, IN_BRICK = 7, BRICK = 16, COUNT_DRAW = 255;
    if (thread_index() >= m.inlet_count || m.control->fault) return;
    const Inlet inlet = m.inlets[thread_index()];
    const u32 step = m.control->step + turn.offset, way = inlet.index >> 8 & 7;
    const Pack<u32, 4> first = draw(m.key, inlet.site, step, INLET, inlet.species, inlet.index | COUNT_DRAW);
    double term = inlet.none, sum = inlet.none;
    for (u32 rank = 0; uniform(first[0], first[1]) > sum && rank < COUNT_DRAW && term > 1e-30; term = mul(term, inlet.mean) / ++rank, sum = add(sum, term)) {
        const Pack<u32, 4> words = draw(m.key, inlet.site, step, INLET, inlet.species, inlet.index | rank);
        u32 site = inlet.site, gate = 0;
        if (way == IN_BRICK) {
#pragma unroll
            for (int axis = 0; axis < 3; axis++) site += ((u64)words[axis] * min(count_along(axis) - inlet.site / stride_along(axis) % count_along(axis), BRICK) >> 32) * stride_along(axis);
            if (local(m, site) >= site_count(m) || !m.happens[m.rules[m.traits[inlet.species].rules[0]].types + type_of(m, site)]) continue;
        } else if ((gate = hop(m, site, inlet.species, words, way == IN_SITE ? 0 : way / 2 + 1)) == inlet.gate) {
            continue;
        }
        tally_gate(m, inlet.gate, inlet.species, false);
        if (gate) tally_gate(m, gate, inlet.species, true);
        else deposit(m, turn.phase + (way != IN_BRICK), site, inlet.species);
    }
}

// Sets the clock and clears the tallies, or else moves the clock on.
KERNEL begin_batch(const __grid_constant__ Model m, u32 step, u32 is_first) {
    for (u32 n = threadIdx.x; is_first && n < TALLY_COPIES * TALLIES; n += BLOCK) m.control->tallies[n] = 0;
    if (threadIdx.x == 0) m.control->step = is_first ? step : m.control->step + step, m.control->collected = 0;
    if (threadIdx.x == 0 && is_first) m.control->migrated = 0;
}

// After a step: the molecules that the two neighbouring ranks have sent, in boxes like its own.
KERNEL arrive(const __grid_constant__ Model m, u32 phase, const u64* inbox) {
    follow_closely();
    admit_next();
    const u64 *box = inbox + blockIdx.y * (m.mail_room + 1), count = min(*box, m.mail_room), n = (u64)blockIdx.x * BLOCK + threadIdx.x;
    if (n < count) deposit(m, phase + 1, box[1 + n] >> 16, box[1 + n] & 0xffff);
    if (n > 0) return;
    u64& sent = m.outbox[blockIdx.y * (m.mail_room + 1)];
    atomicAdd((u64*)&m.control->migrated, count - sent);
    sent = 0;
}

// A molecule here is its site above 16 bits for its species.
KERNEL scatter(const __grid_constant__ Model m, u32 phase, const u64* molecules, u32 count) {
    if (thread_index() < count) deposit(m, phase, molecules[thread_index()] >> 16, molecules[thread_index()] & 0xffff);
}

KERNEL __launch_bounds__(BLOCK) collect(const __grid_constant__ Model m, u32 phase, u64* molecules, u32 room) {
    if constexpr (LAYOUT == LIST) {
        for (u64 n = thread_index(); n < room; n += gridDim.x * BLOCK) molecules[n] = (u64)m.nodes[phase % 2][n].site << 16 | m.nodes[phase % 2][n].species;
    } else {
        __shared__ u64 start;
        auto each = [&](auto visit) {
            for (u64 site = thread_index() * PER_THREAD, end = site + PER_THREAD; site < end && site < site_count(m); site++)
                if (const Word word = m.words[phase % 2][site])
                    each_held(m, phase, first_site(m) + site, word, [&](u32 species, u32 count) { visit((first_site(m) + site) << 16 | species, count); });
        };
        u32 own = 0, total;
        each([&](u64, u32 count) { own += count; });
        u64 place = block_exclusive_scan(own, total);
        if (threadIdx.x == 0) start = atomicAdd(&m.control->collected, (u64)total);
        __syncthreads();
        place += start;
        each([&](u64 molecule, u32 count) {
            for (; count > 0 && place < room; count--) molecules[place++] = molecule;
        });
    }
}
