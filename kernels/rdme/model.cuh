// The lattice's tables, whose twins are in `plugins/rdme/src/lattice`, and the three ways to hold its molecules:
//
// PACKED  A site's word has a field of bits for each species' count.
// SLOTS   The word counts the site's molecules. The first few have slots, and the rest are in a list of its own.
// LIST    The word is one more than the place of the site's last molecule, which leads to the one before.

enum { PACKED, SLOTS, LIST };
enum Fault : u64 { NO_ROOM = 1, NO_ARENA, NO_MAIL_ROOM, RUNS_AWAY, BAD_RATE };

typedef WORD Word;
constexpr u32 NONE = ~0u, REFLECTS = NONE, WRAPS = NONE - 1, SLOT_COUNT = 6;
constexpr float WORD_BOUND = 4294967296.0 * 1.0001;
constexpr bool HAS_TOKENS = KINDS > SPECIES;

INLINE constexpr u32 count_along(int axis) {
    constexpr u32 ALL[3] = {COUNTS};
    return ALL[axis];
}
INLINE constexpr u32 stride_along(int axis) { return (axis > 0 ? count_along(0) : 1) * (axis > 1 ? count_along(1) : 1); }
INLINE constexpr u32 face_gate(int face) {
    constexpr u32 ALL[6] = {FACE_GATES};
    return ALL[face];
}
constexpr u64 SITES = (u64)stride_along(2) * count_along(2);

struct alignas(16) Traits {
    u32 matrix;
    float alone;
    u32 rules[2];
};

struct alignas(8) Partner {
    u32 species;
    float bound;
};

struct alignas(16) Rule {
    double rate;
    u32 partner, types, first_term;
    u16 term_counts[2];
    u32 formula, reaction;
};

struct Inlet {
    double mean, none;
    u32 site, species, index, gate;
};

struct alignas(16) Node {
    u32 site, species, before;
};

struct alignas(16) Slots {
    u16 species[SLOT_COUNT];
    u32 last;
};

struct Control {
    // The kind, above the reaction, above the site.
    u64 fault;
    u64 collected;
    u32 step;
    // By phase: the list's length, and what crowded sites have taken of the arena.
    u32 listed[3], used[3];
    u32 padding[3];
    // The molecules that have come from other ranks in this batch, less those that have gone.
    long long migrated;
    u64 tallies[TALLY_COPIES * TALLIES + 1];
};

struct Model {
    Key key;
    double step;
    u32 capacity, arena_room, max_events, inlet_count;
    // This rank's sites, and those whose potentials it has.
    u32 first, count, window_first, window_count;
    // For the rank below and then the one above: how many molecules leave for it, and room for so many.
    u64 *outbox, mail_room;
    const u8* types;
    const double* potentials;
    const Traits* traits;
    const Pack<double, 2>* drifts;
    const double* chances;
    const u32 *thresholds, *type_gates;
    const Rule* rules;
    const Pack<int, 2>* terms;
    const u8* happens;
    const double* values;
    const float* bounds;
    const Inlet* inlets;
    const Partner* partners;
    Control* control;
    Pack<u32, 2>* arena;
    Word* words[2];
    Slots* slots[2];
    Node* nodes[2];
};

// The lowest kind of fault stays, since a lack of room may cause the others.
INLINE void fail(const Model& m, Fault kind, u32 reaction = 0, u32 site = 0) {
    const u64 own = kind << 56 | (u64)reaction << 32 | site;
    for (u64 seen = 0, found; (found = atomicCAS(&m.control->fault, seen, own)) != seen && found > own;) seen = found;
}

INLINE void tally(const Model& m, u32 place) { atomicAdd(&m.control->tallies[blockIdx.x % TALLY_COPIES * TALLIES + place], 1ull); }
INLINE void tally_gate(const Model& m, u32 gate, u32 species, bool leaves) { tally(m, RULES + 2 * (gate * KINDS + species) + leaves); }

INLINE u32 count_in(Word word, u32 species) { return word >> species * FIELD & (1u << FIELD) - 1; }

// A site's place in the words and the slots.
INLINE u32 local(const Model& m, u32 site) { return PARTITIONED ? site - m.first : site; }
INLINE u32 first_site(const Model& m) { return PARTITIONED ? m.first : 0; }
INLINE u64 site_count(const Model& m) { return PARTITIONED ? m.count : SITES; }

// Puts a molecule in a site for the step that has this phase.
INLINE void deposit(const Model& m, u32 phase, u32 whole_site, u32 species) {
    Word* words = m.words[phase % 2];
    const u32 site = local(m, whole_site);
    if (PARTITIONED && site >= m.count) {
        u64* box = m.outbox + (whole_site - m.window_first >= stride_along(2)) * (m.mail_room + 1);
        const u64 place = atomicAdd(box, 1ull);
        return place < m.mail_room ? void(box[1 + place] = (u64)whole_site << 16 | species) : fail(m, NO_MAIL_ROOM);
    }
    if (LAYOUT == PACKED) {
        if (sizeof(Word) == 8) atomicAdd((u64*)words + site, 1ull << species * FIELD);
        else atomicAdd((u32*)words + site / (sizeof(Word) == 2 ? 2 : 1), 1u << species * FIELD + (sizeof(Word) == 2 ? site % 2 * 16 : 0));
        return;
    }
    u32* last = (u32*)words + site;
    if (LAYOUT == SLOTS) {
        Slots& own = m.slots[phase % 2][site];
        const u32 rank = atomicAdd(last, 1u);
        if (rank < SLOT_COUNT) return void(own.species[rank] = species);
        last = &own.last;
    }
    const u32 place = atomicAdd(&m.control->listed[phase % 3], 1u);
    if (place >= m.capacity) return fail(m, NO_ROOM);
    m.nodes[phase % 2][place] = {whole_site, species, atomicExch(last, place + 1)};
}

INLINE u32 changed(u32 count, int change) { return change > 0 ? min(count, NONE - change) + change : count + change; }

#if FEW
// A site's count of each species. A reaction is a long wait for its whole block, and in registers it takes a fraction of the steps.
struct Bag {
    u32 counts[KINDS] = {};

    INLINE double operator[](u32 species) const { return counts[species]; }
    INLINE void clear() { *this = {}; }

    // Visits the species that it may have, in order, with their counts.
    template <class Visit> INLINE void each(Visit visit) const {
#pragma unroll
        for (u32 species = 0; species < KINDS; species++) visit(species, counts[species]);
    }

    INLINE void add(const Model&, u32, u32 species, int change) {
#pragma unroll
        for (u32 own = 0; own < KINDS; own++) counts[own] += own == species ? change : 0;
    }
};
#else
// A site's species in order, with their counts. One with many moves to the arena.
struct Bag {
    static constexpr u32 ROOM = KINDS < 12 ? KINDS + 1 : 12;
    Pack<u32, 2> own[ROOM], *entries = own;
    u32 length = 0, room = ROOM;

    INLINE Pack<u32, 2>& at(u32 place) { return KINDS > ROOM ? entries[place] : own[place]; }
    INLINE Pack<u32, 2> at(u32 place) const { return KINDS > ROOM ? entries[place] : own[place]; }

    INLINE u32 place_of(u32 species) const {
        u32 low = 0;
        for (u32 high = length; low < high;)
            if (at((low + high) / 2)[0] < species) low = (low + high) / 2 + 1;
            else high = (low + high) / 2;
        return low;
    }

    INLINE u32 count(u32 species) const {
        const u32 place = place_of(species);
        return place < length && at(place)[0] == species ? at(place)[1] : 0;
    }
    INLINE double operator[](u32 species) const { return count(species); }
    INLINE void clear() { length = 0; }

    template <class Visit> INLINE void each(Visit visit) const {
        for (u32 k = 0; k < length; k++) visit(at(k)[0], at(k)[1]);
    }

    INLINE void add(const Model& m, u32 phase, u32 species, int change) {
        const u32 place = place_of(species);
        if (place < length && at(place)[0] == species) return void(at(place)[1] = changed(at(place)[1], change));
        if (KINDS > ROOM && length == room) {
            const u32 first = atomicAdd(&m.control->used[phase % 3], 2 * room);
            if ((u64)first + 2 * room > m.arena_room) return fail(m, NO_ARENA);
            for (u32 k = 0; k < length; k++) m.arena[first + k] = at(k);
            entries = m.arena + first, room *= 2;
        }
        // After a lack of room, a reactant may be missing.
        if (change < 0) return;
        for (u32 k = length++; k > place; k--) at(k) = at(k - 1);
        at(place) = {{species, (u32)change}};
    }
};
#endif

// Visits the species of a site's molecules, with how many: each one by itself, unless they are packed.
template <class Visit> INLINE void each_held(const Model& m, u32 phase, u32 site, Word word, Visit visit) {
    u32 last = word;
    if (LAYOUT == PACKED) {
        for (u32 species = 0; species < KINDS; species++)
            if (count_in(word, species)) visit(species, count_in(word, species));
        return;
    } else if (LAYOUT == SLOTS) {
        const Slots own = m.slots[phase % 2][local(m, site)];
#pragma unroll
        for (u32 k = 0; k < SLOT_COUNT; k++)
            if (k < word) visit(own.species[k], 1);
        last = word > SLOT_COUNT ? own.last : 0;
    }
    // The next one is on its way while this one is visited.
    for (Node own = last ? m.nodes[phase % 2][last - 1] : Node{}; last;) {
        const u32 species = own.species;
        if ((last = own.before)) own = m.nodes[phase % 2][last - 1];
        visit(species, 1);
    }
}
