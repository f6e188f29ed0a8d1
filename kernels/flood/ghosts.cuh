// Copies cells to a bag for other ranks or, with TAKES, from one. The place NONE stands for the rates that bound the step.
//
// What is sent is what the turn's stage has made, or the water as it stands if no step is under way. It is taken into
// the same copy, though the step may have ended since.
KERNEL move_ghosts(const __grid_constant__ Model m, const Turn turn, const u32* places, u32 count, Real* bag) {
    if (thread_index() >= count) return;
    Control& c = *m.control.at;
    const bool takes = turn.duties & TAKES;
    const u32 place = places[thread_index()], copy = takes ? c.posted : c.is_running ? output_copy(c.parity, turn, 0) : c.parity;
    if (!takes && thread_index() == 0) c.posted = copy;
    Real* own = bag + thread_index() * (3 + m.solute_count);
    auto move = [&](u32 part, Real* all) {
        if (all && takes) all[place] = own[part];
        else if (all) own[part] = all[place];
    };
    if (place == NONE && takes) {
        atomicMax(&c.next_fastest, magnitude(own[0])), atomicMax(&c.next_mixing, magnitude(own[1]));
    } else if (place == NONE) {
        own[0] = __uint_as_float(c.next_fastest), own[1] = __uint_as_float(c.next_mixing);
    } else if (turn.duties & GROUND) {
        move(0, m.beds), move(1, m.manning), move(2, m.rainfall);
    } else {
        for (u32 part = 0; part < 3 + m.solute_count; part++) move(part, part < 3 ? water(m, copy, part) : amounts(m, copy, part - 3));
    }
}
